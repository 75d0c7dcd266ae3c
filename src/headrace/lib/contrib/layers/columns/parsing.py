"""Parsing the features that contrib's columns read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from headrace.lib.columns.base import make_parse_example_spec
from headrace.lib.contrib.layers.columns.models import transform_features
from headrace.ops import array, basics
from headrace.ops.io import features as parsing
from headrace.ops.io.features import FixedLenFeature, FixedLenSequenceFeature


def create_feature_spec_for_parsing(feature_columns: Any) -> dict[str, Any]:
    """The `features` argument of `parse_example` that gives these columns what they read."""
    is_named = isinstance(feature_columns, Mapping)
    columns = feature_columns.values() if is_named else feature_columns
    # Where two columns read one feature differently, the later wins.
    return {k: v for column in columns for k, v in make_parse_example_spec([column]).items()}


def make_place_holder_tensors_for_base_features(feature_columns: Any) -> dict[str, Any]:
    """A placeholder for a batch of each feature that the columns read."""
    return {
        key: basics.placeholder(feature.dtype, [None, *feature.shape], f"Placeholder_{key}")
        if isinstance(feature, FixedLenFeature)
        else array.sparse_placeholder(feature.dtype, name=f"Placeholder_{key}")
        for key, feature in create_feature_spec_for_parsing(feature_columns).items()
    }


def parse_feature_columns_from_examples(
    serialized: Any,
    feature_columns: Iterable[Any],
    name: str | None = None,
    example_names: Any = None,
) -> dict[Any, Any]:
    """The parsed features by name, and what each column makes of them by column."""
    spec = create_feature_spec_for_parsing(feature_columns)
    features = parsing.parse_example(serialized, spec, name, example_names)
    return {**features, **transform_features(features, feature_columns)}


def parse_feature_columns_from_sequence_examples(
    serialized: Any,
    context_feature_columns: Any,
    sequence_feature_columns: Any,
    name: str | None = None,
    example_name: Any = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The context and the sequences of one `SequenceExample`."""
    context = create_feature_spec_for_parsing(context_feature_columns or ())
    steps = create_feature_spec_for_parsing(sequence_feature_columns or ())
    for key, feature in steps.items():
        if isinstance(feature, FixedLenFeature):
            may_lack = feature.default_value is not None
            steps[key] = FixedLenSequenceFeature(feature.shape, feature.dtype, may_lack)
    return parsing.parse_single_sequence_example(
        serialized, context or None, steps or None, example_name, name
    )
