"""How to parse a canned model's features together with its labels and weights."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from headrace.base import dtypes
from headrace.lib.columns.base import make_parse_example_spec
from headrace.lib.estimator.canned.heads.base import as_weight_column
from headrace.lib.signatures import like
from headrace.ops.io.features import FixedLenFeature


def regressor_parse_example_spec(
    feature_columns: Iterable[Any],
    label_key: str,
    label_dtype: Any = dtypes.float32,
    label_default: Any = None,
    label_dimension: int = 1,
    weight_column: Any = None,
) -> dict[str, Any]:
    """`make_parse_example_spec`, with `label_dimension` labels and the weight."""
    spec = make_parse_example_spec(feature_columns)
    if label_key in spec:
        raise ValueError(f"label should not be used as feature. label_key: {label_key}")
    spec[label_key] = FixedLenFeature((label_dimension,), label_dtype, label_default)
    if weight_column is None:
        return spec
    column = as_weight_column(weight_column)
    if column.key in spec:
        raise ValueError(
            f"weight_column should not be used as feature. weight_column: {column.key}"
        )
    return spec | column.parse_example_spec


@like(regressor_parse_example_spec, "label_dimension", label_dtype=dtypes.int64)
def classifier_parse_example_spec(**given: Any) -> dict[str, Any]:
    """`make_parse_example_spec`, with the label and the weight."""
    return regressor_parse_example_spec(**given)
