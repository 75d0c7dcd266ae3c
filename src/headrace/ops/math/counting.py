"""Counting values into bins."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Tensor,
    control_dependencies,
    convert_to_tensor,
    dims,
    lowerable,
    name_scope,
)
from headrace.native import histograms, segments
from headrace.ops import array, debugging
from headrace.ops.basics import identity
from headrace.ops.common import known_int
from headrace.ops.math.arithmetic import maximum, minimum
from headrace.ops.math.casts import cast
from headrace.ops.math.clipping import clip_by_value
from headrace.ops.math.reductions import reduce_max
from headrace.ops.math.segments import combine_rows, unsorted_segment_sum
from headrace.ops.math.unary import floor
from headrace.ops.natively import natively

_COUNTABLE = "indices | float32 | float64"


@lowerable
def combine_scalars(xp: Namespace, data: Array, ids: Array, count: int, mode: str = "add") -> Array:
    """`combine_rows`, where there is an id for each element."""
    return combine_rows(xp, data, ids, count, mode)


@natively(combine_scalars)
def _combine_natively(data: Array, ids: Array, count: int, mode: str = "add") -> Array:
    return segments.combined(data.ravel(), count, ids.ravel(), mode=mode)


Bincount = Op(
    f"Bincount(arr: int32, size: int32, weights: T, *, T: {_COUNTABLE}) -> bins: T",
    static=("size",),
    offsets=("size",),
    is_native=True,
)


def _bins_shape(count: Fact, name: str, least: int) -> Dims:
    value = known_int(count, f"Shape of {name}")
    if value is not None and value < least:
        raise ValueError(f"Requires {name} >= {least}, but it is {value}")
    return (value,)


@Bincount.shape
def _bincount_shape(arr: Fact, size: Fact, weights: Fact) -> Dims:
    if dims.product(weights.dims):
        dims.merge(arr.dims, weights.dims)
    return _bins_shape(size, "size", 0)


@Bincount.kernel
def _bincount(xp: Namespace, arr: Array, size: Array, weights: Array) -> Array:
    xp.check((arr >= 0).all(), "Input arr must be non-negative!")
    weights = weights if weights.size else xp.ones(arr.shape, weights.dtype)
    return combine_scalars(xp, weights, arr, int(size))


def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
) -> Tensor:
    """How often each integer from 0 up occurs in `arr`, or the sum of its `weights`."""
    with name_scope(None, "bincount", [arr, weights]):
        arr = convert_to_tensor(arr, dtypes.int32, "arr")
        size = maximum(reduce_max(arr), -1) + 1
        if minlength is not None:
            size = maximum(size, minlength)
        if maxlength is not None:
            size = minimum(size, maxlength)
        if weights is not None:
            return unsorted_segment_sum(weights, arr, size)
        return Bincount(arr, size, convert_to_tensor([], dtype))


HistogramFixedWidth = Op(
    f"HistogramFixedWidth(values: T, value_range: T, nbins: int32, *, T: {_COUNTABLE}, "
    "dtype: indices = int32) -> out: dtype",
    static=("nbins",),
    is_native=True,
)


@HistogramFixedWidth.shape
def _histogram_shape(values: Fact, value_range: Fact, nbins: Fact) -> Dims:
    dims.merge(value_range.dims, (2,))
    return _bins_shape(nbins, "nbins", 1)


@HistogramFixedWidth.kernel
def _histogram(xp: Namespace, values: Array, value_range: Array, nbins: Array) -> Array:
    low, high, count = value_range[0], value_range[1], int(nbins)
    xp.check(
        low < high,
        "value_range should satisfy value_range[0] < value_range[1], but got {}".format,
        value_range,
    )
    return _binned(xp, values, low, (high - low).astype(np.float64) / count, count)


@lowerable
def _binned(xp: Namespace, values: Array, low: Array, width: Array, count: int) -> Array:
    offsets = (xp.fmax(values, low) - low).astype(np.float64)
    bins = xp.fmin(offsets / width, count - 1).astype(np.int32)
    return combine_rows(xp, xp.ones(values.shape, np.int64), bins, count)


natively(_binned)(histograms.binned)


def histogram_fixed_width(
    values: Any,
    value_range: Any,
    nbins: Any = 100,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Counts in `nbins` equal bins. Values outside the range go to the first or last."""
    name = name or "histogram_fixed_width"
    return HistogramFixedWidth(values, value_range, nbins, dtype=dtype, name=name)


def histogram_fixed_width_bins(
    values: Any,
    value_range: Any,
    nbins: Any = 100,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """The bin that `histogram_fixed_width` would give each value."""
    with name_scope(name, "histogram_fixed_width_bins", [values, value_range, nbins]):
        values = convert_to_tensor(values, name="values")
        bounds = convert_to_tensor(value_range, values.dtype.base_dtype, "value_range")
        shares = (values - bounds[0]) / (bounds[1] - bounds[0])
        count = cast(convert_to_tensor(nbins, dtypes.int32, "nbins"), shares.dtype)
        bins = cast(clip_by_value(floor(count * shares), 0, count - 1), dtype)
        return identity(bins, "Reshape_1")


Bucketize = Op(
    f"Bucketize(input: T, *, T: {_COUNTABLE}, boundaries: list[float]) -> output: int32",
    elementwise=True,
)


@Bucketize.shape
def _bucketize_shape(input: Fact, *, boundaries: list[float]) -> Dims:
    if not isinstance(input, Tensor) and boundaries != sorted(boundaries):
        raise ValueError("Expected sorted boundaries")
    return input.dims


@Bucketize.kernel
def _bucketize(xp: Namespace, input: Array, *, boundaries: list[float]) -> Array:
    edges = np.asarray(boundaries, np.float32).astype(np.float64)
    return xp.searchsorted(edges, input.astype(np.float64), side="right")


def bucketize(input: Any, boundaries: Sequence[float], name: str | None = None) -> Tensor:
    """For each value, how many of the sorted `boundaries` are at or below it."""
    return Bucketize(input, boundaries=boundaries, name=name)


def _class_vector(values: Any, name: str) -> Tensor:
    """One int64 class for each example, from a vector or a column."""
    classes = cast(convert_to_tensor(values, name=name), dtypes.int64)
    if not any(classes.shape.is_compatible_with(shape) for shape in ([None], [None, 1])):
        raise ValueError(
            f"Shape of `{name}` must be rank 1 but is {classes.shape}. Turn scores or one-hot "
            "rows into classes with tf.argmax."
        )
    return array.reshape(classes, array.shape(classes)[:1])


def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    weights: Any = None,
) -> Tensor:
    """Counts, or sums of `weights`, with a row for each label and a column for each prediction."""
    with name_scope(name, "confusion_matrix", [predictions, labels, num_classes, weights]):
        given = {"labels": labels, "predictions": predictions}
        classes = {role: _class_vector(values, role) for role, values in given.items()}
        pairs = array.stack(list(classes.values()), axis=1)
        size = reduce_max(pairs) + 1 if num_classes is None else cast(num_classes, dtypes.int64)
        checks = []
        for role, values in classes.items():
            message = f"`{role}` contains negative values"
            checks.append(debugging.assert_non_negative(values, message=message))
            if num_classes is not None:
                checks.append(debugging.assert_less(values, size, message=f"`{role}` out of bound"))
        if weights is None:
            weights = array.ones_like(classes["labels"], dtype)
        with control_dependencies(checks):
            shape = array.stack([size, size])
            return array.scatter_nd(pairs, cast(weights, dtype), shape, "SparseTensorDenseAdd")
