"""Categorical columns made from others: weighted, crossed, and in sequences."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.graph import SparseTensor, Tensor
from headrace.lib.columns import categorical
from headrace.lib.columns.bags import Bags, Listed, crossed
from headrace.lib.columns.base import CategoricalColumn, Features
from headrace.lib.columns.numeric import check_number_type
from headrace.ops import math, strings
from headrace.ops.io.features import VarLenFeature


@dataclass(frozen=True)
class WeightedCategoricalColumn(CategoricalColumn):
    categorical_column: CategoricalColumn
    weight_feature_key: str
    dtype: DType

    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_weighted_by_{self.weight_feature_key}"

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        spec, key = self.categorical_column.parse_example_spec, self.weight_feature_key
        if key in spec:
            raise ValueError(f"Parse config {spec[key]} already exists for {key}.")
        return {**spec, key: VarLenFeature(self.dtype)}

    @property
    def num_buckets(self) -> int:
        return self.categorical_column.num_buckets

    def identify(self, inputs: Features) -> Bags:
        weights = inputs.get(self.weight_feature_key)
        if weights.dtype.base_dtype is not self.dtype:
            raise ValueError(
                f"Bad dtype, expected {self.dtype}, but got {weights.dtype} in the weights "
                f"{self.weight_feature_key!r}."
            )
        if not self.dtype.is_floating:
            weights = math.cast(weights, dtypes.float32)
        return inputs.ids(self.categorical_column).weighted(weights)


def crossing_input(inputs: Features, key: str) -> Bags | Tensor:
    """A raw feature, as `crossed` takes it."""
    feature = inputs.get(key)
    return Listed.of(feature) if isinstance(feature, SparseTensor) else feature


@dataclass(frozen=True)
class CrossedColumn(CategoricalColumn):
    keys: tuple[Any, ...]
    hash_bucket_size: int
    hash_key: int | None

    def _leaves(self) -> Iterator[Any]:
        for key in self.keys:
            yield from key._leaves() if isinstance(key, CrossedColumn) else [key]

    @property
    def name(self) -> str:
        return "_X_".join(sorted(getattr(key, "name", key) for key in self._leaves()))

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        spec: dict[str, Any] = {}
        for key in self.keys:
            is_raw = isinstance(key, str)
            spec |= {key: VarLenFeature(dtypes.string)} if is_raw else key.parse_example_spec
        return spec

    @property
    def num_buckets(self) -> int:
        return self.hash_bucket_size

    def identify(self, inputs: Features) -> Bags:
        parts = []
        for key in self._leaves():
            parts.append(crossing_input(inputs, key) if isinstance(key, str) else inputs.ids(key))
            if getattr(parts[-1], "weights", None) is not None:
                raise ValueError(
                    "crossed_column does not support weight_tensor, but the given column populates "
                    f"weight_tensor. Given column: {key.name}"
                )
        return crossed(
            parts, lambda x: strings.sparse_cross_hashed(x, self.num_buckets, self.hash_key)
        )


@dataclass(frozen=True)
class SequenceCategoricalColumn(CategoricalColumn):
    categorical_column: CategoricalColumn

    @property
    def name(self) -> str:
        return self.categorical_column.name

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self.categorical_column.parse_example_spec

    @property
    def num_buckets(self) -> int:
        return self.categorical_column.num_buckets

    def identify(self, inputs: Features) -> Bags:
        return inputs.ids(self.categorical_column).joined(3)

    def transform(self, inputs: Features) -> Any:
        return inputs.get(self.categorical_column)


def weighted_categorical_column(
    categorical_column: CategoricalColumn, weight_feature_key: str, dtype: Any = dtypes.float32
) -> WeightedCategoricalColumn:
    """A column's ids, each with the weight at the same place in another feature."""
    if dtype is None:
        raise ValueError(f"dtype None is not convertible to float. key: {weight_feature_key}")
    check_number_type(dtype := dtypes.as_dtype(dtype), weight_feature_key)
    return WeightedCategoricalColumn(categorical_column, weight_feature_key, dtype)


def crossed_column(
    keys: Sequence[Any], hash_bucket_size: int, hash_key: int | None = None
) -> CrossedColumn:
    """Every choice of one value from each of `keys`, columns or feature names, hashed."""
    if not hash_bucket_size or hash_bucket_size < 1:
        raise ValueError(f"hash_bucket_size must be > 1. hash_bucket_size: {hash_bucket_size}")
    if not keys or len(keys) < 2:
        raise ValueError(f"keys must be a list with length > 1. Given: {keys}")
    for key in keys:
        if not isinstance(key, str | CategoricalColumn):
            raise ValueError(
                f"Unsupported key type. Cross feature names or categorical columns. Given: {key}"
            )
        if isinstance(key, categorical.HashedCategoricalColumn):
            raise ValueError(
                "categorical_column_with_hash_bucket is not supported for crossing: hashing twice "
                f"adds collisions. Cross the feature's name, {key.name!r}, instead."
            )
    return CrossedColumn(tuple(keys), hash_bucket_size, hash_key)


def _in_sequence(make: Callable[..., CategoricalColumn]) -> Callable[..., CategoricalColumn]:
    @functools.wraps(make)
    def column(*args: Any, **kwargs: Any) -> CategoricalColumn:
        return SequenceCategoricalColumn(make(*args, **kwargs))

    column.__name__ = column.__qualname__ = f"sequence_{make.__name__}"
    column.__module__ = __name__
    column.__doc__ = f"`{make.__name__}`, with the second axis as time."
    return column


sequence_categorical_column_with_hash_bucket = _in_sequence(
    categorical.categorical_column_with_hash_bucket
)
sequence_categorical_column_with_identity = _in_sequence(
    categorical.categorical_column_with_identity
)
sequence_categorical_column_with_vocabulary_file = _in_sequence(
    categorical.categorical_column_with_vocabulary_file
)
sequence_categorical_column_with_vocabulary_list = _in_sequence(
    categorical.categorical_column_with_vocabulary_list
)
