"""Columns of numbers: as they are, in buckets, and in sequences."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.base.shapes import TensorShape
from headrace.graph import Tensor
from headrace.graph.sparse import as_sparse
from headrace.lib.columns.bags import Bags, Grid, Listed, joined
from headrace.lib.columns.base import (
    CategoricalColumn,
    DenseColumn,
    FeatureColumn,
    Features,
    SequenceDenseColumn,
    TensorSequenceLengthPair,
    check_key,
)
from headrace.ops import array, math
from headrace.ops.io.features import FixedLenFeature, VarLenFeature

Normalizer = Callable[[Any], Any] | None


def as_floats(key: str, feature: Any, normalizer: Normalizer) -> Any:
    feature = feature if normalizer is None else normalizer(feature)
    if feature.dtype is dtypes.string:
        raise ValueError(
            f"The feature {key!r} holds strings, but its column takes numbers. Parse it as a "
            "number, or give it a categorical column."
        )
    return math.cast(feature, dtypes.float32)


def dense_floats(key: str, inputs: Features, normalizer: Normalizer) -> Tensor:
    feature = inputs.get(key)
    if not isinstance(feature, Tensor):
        raise ValueError(
            "The corresponding Tensor of numerical column must be a Tensor. SparseTensor is not "
            f"supported. key: {key}"
        )
    return as_floats(key, feature, normalizer)


@dataclass(frozen=True)
class _OfNumbers(FeatureColumn):
    key: str
    shape: tuple[int, ...]
    default_value: Any
    dtype: DType
    normalizer_fn: Normalizer

    @property
    def name(self) -> str:
        return self.key

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape(self.shape)


class NumericColumn(_OfNumbers, DenseColumn):
    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.key: FixedLenFeature(self.shape, self.dtype, self.default_value)}

    def transform(self, inputs: Features) -> Tensor:
        return dense_floats(self.key, inputs, self.normalizer_fn)

    def dense(self, inputs: Features, weight_collections: Any = None, trainable: Any = None) -> Any:
        return inputs.get(self)


@dataclass(frozen=True)
class BucketizedColumn(DenseColumn, CategoricalColumn):
    source_column: Any
    boundaries: tuple[float, ...]

    @property
    def name(self) -> str:
        return f"{self.source_column.name}_bucketized"

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self.source_column.parse_example_spec

    @property
    def variable_shape(self) -> TensorShape:
        return self.source_column.variable_shape.concatenate([len(self.boundaries) + 1])

    @property
    def num_buckets(self) -> int:
        return self.variable_shape.num_elements() or 0

    def transform(self, inputs: Features) -> Tensor:
        return math.bucketize(inputs.get(self.source_column), self.boundaries)

    def dense(self, inputs: Features, weight_collections: Any = None, trainable: Any = None) -> Any:
        return array.one_hot(inputs.get(self), len(self.boundaries) + 1)

    def identify(self, inputs: Features) -> Bags:
        # Each number of an example has its own range of ids.
        starts = np.arange(0, self.num_buckets, len(self.boundaries) + 1, dtype=np.int32)
        buckets = joined(inputs.get(self))
        buckets.set_shape([None, len(starts)])
        return Grid(buckets + starts if len(starts) > 1 else buckets)


class SequenceNumericColumn(_OfNumbers, SequenceDenseColumn):
    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.key: VarLenFeature(self.dtype)}

    def transform(self, inputs: Features) -> Any:
        complaint = f"Input must be a SparseTensor, but the feature {self.key!r} is dense."
        feature = as_sparse(inputs.get(self.key), complaint)
        return feature if self.normalizer_fn is None else self.normalizer_fn(feature)

    def sequence(
        self, inputs: Features, weight_collections: Any = None, trainable: Any = None
    ) -> TensorSequenceLengthPair:
        feature = inputs.get(self)
        steps = array.sparse_tensor_to_dense(feature, self.default_value)
        steps = array.reshape(steps, [array.shape(steps)[0], -1, *self.shape])
        lengths = Listed.of(feature).lengths()
        if feature.shape.ndims == 2:  # the steps lie end to end
            lengths = -(-lengths // self.variable_shape.num_elements())
        return TensorSequenceLengthPair(steps, lengths)


def _checked_shape(shape: Any, key: str) -> tuple[int, ...]:
    sizes = tuple(shape) if isinstance(shape, Sequence | TensorShape | np.ndarray) else (shape,)
    sizes = tuple(getattr(size, "value", size) for size in sizes)
    for size in sizes:
        if not isinstance(size, numbers.Integral):
            raise TypeError(f"shape dimensions must be integer. shape: {shape}, key: {key}")
        if size < 1:
            raise ValueError(f"shape dimensions must be greater than 0. shape: {shape}, key: {key}")
    return tuple(map(int, sizes))


def check_number_type(dtype: DType, key: str) -> None:
    if not (dtype.is_integer or dtype.is_floating):
        raise ValueError(f"dtype must be convertible to float. dtype: {dtype}, key: {key}")


def _check_numeric(key: str, dtype: DType, normalizer_fn: Any) -> None:
    check_key(key)
    check_number_type(dtype, key)
    if normalizer_fn is not None and not callable(normalizer_fn):
        raise TypeError(f"normalizer_fn must be a callable. Given: {normalizer_fn}")


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def checked_default(default_value: Any, shape: tuple[int, ...], dtype: DType, key: str) -> Any:
    """The default for one example, as nested tuples."""
    if default_value is None:
        return None
    given = np.array(default_value, object)
    if given.ndim and given.shape != shape:
        raise ValueError(
            f"The shape of default_value must be equal to given shape. default_value: "
            f"{default_value}, shape: {shape}, key: {key}"
        )
    kind = numbers.Real if dtype.is_floating else numbers.Integral
    if not all(isinstance(value, kind) for value in given.flat):
        raise TypeError(
            f"default_value must be compatible with dtype. default_value: {default_value}, "
            f"dtype: {dtype}, key: {key}"
        )
    return _tuples(np.broadcast_to(given, shape).tolist())


def numeric_column(
    key: str,
    shape: Any = (1,),
    default_value: Any = None,
    dtype: Any = dtypes.float32,
    normalizer_fn: Normalizer = None,
) -> NumericColumn:
    """Numbers of this shape for each example. `default_value` stands in when parsing finds none."""
    shape, dtype = _checked_shape(shape, key), dtypes.as_dtype(dtype)
    _check_numeric(key, dtype, normalizer_fn)
    default = checked_default(default_value, shape, dtype, key)
    return NumericColumn(key, shape, default, dtype, normalizer_fn)


def sequence_numeric_column(
    key: str,
    shape: Any = (1,),
    default_value: Any = 0.0,
    dtype: Any = dtypes.float32,
    normalizer_fn: Normalizer = None,
) -> SequenceNumericColumn:
    """Numbers of this shape for each step, from a sparse feature. `default_value` pads."""
    shape, dtype = _checked_shape(shape, key), dtypes.as_dtype(dtype)
    _check_numeric(key, dtype, normalizer_fn)
    return SequenceNumericColumn(key, shape, default_value, dtype, normalizer_fn)


def checked_boundaries(boundaries: Any, name: str) -> tuple[float, ...]:
    is_list = isinstance(boundaries, list | tuple) and boundaries
    if not is_list or any(low >= high for low, high in itertools.pairwise(boundaries)):
        raise ValueError(
            f"boundaries must be a sorted list, not empty and with no repeats. The column {name!r} "
            f"has {boundaries!r}."
        )
    return tuple(boundaries)


def bucketized_column(source_column: Any, boundaries: Sequence[float]) -> BucketizedColumn:
    """The bucket of each number. A bucket includes its lower boundary."""
    if not isinstance(source_column, NumericColumn):
        raise ValueError(
            "source_column must be a column generated with numeric_column(). "
            f"Given: {source_column}"
        )
    if len(source_column.shape) > 1:
        raise ValueError(f"source_column must be one-dimensional column. Given: {source_column}")
    return BucketizedColumn(source_column, checked_boundaries(boundaries, source_column.name))
