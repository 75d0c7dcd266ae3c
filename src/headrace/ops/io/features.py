"""Describing the features of a record, and building the ops that parse them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.base import dtypes
from headrace.base.shapes import as_shape
from headrace.graph import SparseTensor, Tensor, constant, convert_to_tensor, is_tensor, name_scope
from headrace.ops import array, sparse
from headrace.ops.io import examples

Features = Mapping[str, Any]


class FixedLenFeature(NamedTuple):
    """A dense feature. Without a `default_value`, every record must have it."""

    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(NamedTuple):
    """Any number of dense blocks of this shape. In a batch, `default_value` pads the short ones."""

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """Any number of values, parsed to a `SparseTensor`."""

    dtype: Any


class SparseFeature(NamedTuple):
    """A `SparseTensor` of this `size`, whose indices and values are features of their own."""

    index_key: Any
    value_key: str
    dtype: Any
    size: Any
    already_sorted: bool = False


def _index_keys(feature: SparseFeature) -> list[str]:
    return [feature.index_key] if isinstance(feature.index_key, str) else list(feature.index_key)


class _Request:
    """Features, sorted by key and checked, in the form in which the ops take them."""

    def __init__(self, features: Features | None, allowed: tuple[type, ...]) -> None:
        self.features = dict(sorted((features or {}).items()))
        self.sparse: dict[str, Any] = {}
        self.dense: dict[str, Any] = {}
        self.shapes: list[tuple[Any, ...]] = []
        for key, feature in self.features.items():
            if not isinstance(feature, allowed):
                kinds = ", ".join(kind.__name__ for kind in allowed)
                word = "Unsupported" if isinstance(feature, _EVERY_KIND) else "Invalid feature"
                raise ValueError(f"{word} {key}:{feature}. Here a feature is one of: {kinds}.")
            self._add(key, feature)
        if both := sorted(self.sparse.keys() & self.dense.keys()):
            raise ValueError(f"Dense and sparse keys must not intersect; intersection: {both}")

    def _add(self, key: str, feature: Any) -> None:
        if not feature.dtype:
            raise ValueError(f"Missing type for feature {key}.")
        if isinstance(feature, VarLenFeature):
            self._add_sparse(key, feature.dtype)
        elif isinstance(feature, SparseFeature):
            for field in ("index_key", "value_key", "size"):
                if not getattr(feature, field):
                    raise ValueError(f"Missing {field} for SparseFeature {feature}.")
            for index_key in sorted(_index_keys(feature)):
                self._add_sparse(index_key, dtypes.int64)
            self._add_sparse(feature.value_key, feature.dtype)
        else:
            self.shapes.append(_known_shape(key, feature))
            self.dense[key] = feature

    def _add_sparse(self, key: str, dtype: Any) -> None:
        if self.sparse.setdefault(key, dtype) != dtype:
            raise ValueError(f"Conflicting type {self.sparse[key]} vs {dtype} for feature {key}.")

    @property
    def sparse_types(self) -> list[Any]:
        return list(self.sparse.values())

    @property
    def dense_types(self) -> list[Any]:
        return [feature.dtype for feature in self.dense.values()]

    def op_shapes(self) -> list[tuple[Any, ...]]:
        """Outside a feature list, a sequence has an unknown first size."""
        return [
            (None, *shape) if isinstance(feature, FixedLenSequenceFeature) else shape
            for feature, shape in zip(self.dense.values(), self.shapes, strict=True)
        ]

    def defaults(self) -> list[Tensor]:
        pairs = zip(self.dense.items(), self.shapes, strict=True)
        return [_default(key, feature, shape) for (key, feature), shape in pairs]

    def optional_lists(self) -> list[str]:
        for key, feature in self.dense.items():
            if feature.default_value is not None:
                raise ValueError(f"The feature list {key} cannot have a default_value.")
        return [key for key, feature in self.dense.items() if feature.allow_missing]

    def results(self, groups: Sequence[Sequence[Tensor]]) -> dict[str, Any]:
        """What was asked for, from the op's sparse indices, values and shapes, and dense values."""
        parts = dict(zip(self.sparse, map(SparseTensor, *groups[:3]), strict=True))
        found = {**parts, **dict(zip(self.dense, groups[3], strict=True))}
        for key, feature in self.features.items():
            if isinstance(feature, SparseFeature):
                found[key] = _merged(feature, parts)
        return {key: value for key, value in found.items() if key in self.features}


_EVERY_KIND = (FixedLenFeature, FixedLenSequenceFeature, VarLenFeature, SparseFeature)


def _known_shape(key: str, feature: Any) -> tuple[Any, ...]:
    if feature.shape is None:
        raise ValueError(f"Missing shape for feature {key}.")
    shape = as_shape(feature.shape).as_tuple()
    if isinstance(feature, FixedLenFeature) and shape and shape[0] is None:
        raise ValueError(
            f"First dimension of shape for feature {key} unknown. Consider using "
            "FixedLenSequenceFeature."
        )
    if shape is None or None in shape:
        raise ValueError(
            f"All dimensions of shape for feature {key} need to be known but received "
            f"{feature.shape}."
        )
    return shape


def _default(key: str, feature: Any, shape: tuple[Any, ...]) -> Tensor:
    value, dtype = feature.default_value, dtypes.as_dtype(feature.dtype)
    is_padding = isinstance(feature, FixedLenSequenceFeature)
    if is_padding and not feature.allow_missing:
        raise ValueError(
            "Unsupported: FixedLenSequenceFeature requires allow_missing to be True. To parse a "
            f"feature list such as {key} may be, use parse_single_sequence_example."
        )
    if value is None:
        nothing = "" if dtype is dtypes.string else 0
        return constant(nothing if is_padding else np.empty(0, dtype.numpy), dtype)
    if is_tensor(value) and not is_padding:
        return convert_to_tensor(value, dtype)
    tensor = convert_to_tensor(value, dtype, "key_" + re.sub(r"[^A-Za-z0-9_.\-/]", "_", key))
    return array.reshape(tensor, constant([] if is_padding else shape, dtypes.int32))


def _merged(feature: SparseFeature, parts: dict[str, SparseTensor]) -> SparseTensor:
    ids: Any = [parts[key] for key in _index_keys(feature)]
    return sparse.sparse_merge(
        ids[0] if isinstance(feature.index_key, str) else ids,
        parts[feature.value_key],
        feature.size,
        already_sorted=feature.already_sorted,
    )


def _request(features: Features) -> _Request:
    if not features:
        raise ValueError(f"Missing: features was {features}. Name at least one feature to parse.")
    return _Request(features, _EVERY_KIND)


def _or_no_names(names: Any) -> Any:
    return np.empty(0, object) if names is None else names


def parse_example(
    serialized: Any, features: Features, name: str | None = None, example_names: Any = None
) -> dict[str, Any]:
    """A tensor for each feature of a vector of `Example` records, with the batch as first axis."""
    request = _request(features)
    with name_scope(name, "ParseExample", [serialized, example_names]):
        outputs = examples.ParseExample(
            serialized,
            _or_no_names(example_names),
            list(request.sparse),
            list(request.dense),
            request.defaults(),
            sparse_types=request.sparse_types,
            dense_shapes=request.op_shapes(),
            name=name,
        )
    return request.results(outputs)


def parse_single_example(
    serialized: Any, features: Features, name: str | None = None, example_names: Any = None
) -> dict[str, Any]:
    """A tensor for each feature of one `Example` record."""
    request = _request(features)
    with name_scope(name, "ParseSingleExample", [serialized, example_names]):
        if example_names is not None:  # only the op for batches takes names
            one, label = (array.expand_dims(item, 0) for item in (serialized, example_names))
            batch = parse_example(one, features, name, label)
            return {key: _only(value) for key, value in batch.items()}
        outputs = examples.ParseSingleExample(
            serialized,
            request.defaults(),
            num_sparse=len(request.sparse),
            sparse_keys=list(request.sparse),
            dense_keys=list(request.dense),
            sparse_types=request.sparse_types,
            dense_shapes=request.op_shapes(),
            name=name,
        )
    return request.results(outputs)


def _only(batch: Any) -> Any:
    if isinstance(batch, SparseTensor):
        return SparseTensor(batch.indices[:, 1:], batch.values, batch.dense_shape[1:])
    return array.squeeze(batch, [0])


def _sequence_requests(
    context_features: Features | None, sequence_features: Features | None
) -> tuple[_Request, _Request, dict[str, Any]]:
    """And the attributes that both ops take."""
    if not (context_features or sequence_features):
        raise ValueError("Missing features. Pass context_features, sequence_features or both.")
    context = _Request(context_features, (FixedLenFeature, VarLenFeature))
    lists = _Request(sequence_features, (FixedLenSequenceFeature, VarLenFeature))
    attrs = {
        "context_sparse_types": context.sparse_types,
        "context_dense_shapes": context.shapes,
        "feature_list_sparse_types": lists.sparse_types,
        "feature_list_dense_types": lists.dense_types,
        "feature_list_dense_shapes": lists.shapes,
    }
    return context, lists, attrs


def parse_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Tensor]]:
    """The context, the padded feature lists and their lengths, of a vector of records."""
    context, lists, attrs = _sequence_requests(context_features, sequence_features)
    for prefix, request in (("context", context), ("feature_list", lists)):
        for kind, keys in (("sparse", request.sparse), ("dense", request.dense)):
            attrs |= {f"{prefix}_{kind}_keys": list(keys), f"N{prefix}_{kind}": len(keys)}
    with name_scope(name, "ParseSequenceExample", [serialized]):
        outputs = examples.ParseSequenceExample(
            serialized,
            _or_no_names(example_names),
            context.defaults(),
            feature_list_dense_missing_assumed_empty=lists.optional_lists(),
            name=name,
            **attrs,
        )
        lengths = dict(zip(lists.dense, outputs[8], strict=True))
        return context.results(outputs[:4]), lists.results(outputs[4:8]), lengths


def parse_single_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The context and the feature lists of one `SequenceExample` record."""
    context, lists, attrs = _sequence_requests(context_features, sequence_features)
    with name_scope(name, "ParseSingleSequenceExample", [serialized]):
        outputs = examples.ParseSingleSequenceExample(
            serialized,
            np.array(lists.optional_lists(), object),
            *map(list, (context.sparse, context.dense, lists.sparse, lists.dense)),
            context.defaults(),
            "" if example_name is None else example_name,
            name=name,
            **attrs,
        )
        return context.results(outputs[:4]), lists.results(outputs[4:])
