"""Reducing the rows of a tensor in groups that `segment_ids` names."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any, Protocol

import ml_dtypes
import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    convert_to_tensor,
    dims,
    name_scope,
)
from headrace.graph.kernels import scatter_in_place
from headrace.ops import array
from headrace.ops.common import known_int, widened
from headrace.ops.math.arithmetic import masked, maximum
from headrace.ops.math.casts import cast
from headrace.ops.math.division import truncated_quotient
from headrace.ops.math.elementwise import is_integer, published
from headrace.ops.math.logic import equal
from headrace.ops.math.unary import sqrt


def combine_rows(xp: Namespace, data: Array, ids: Array, count: int, mode: str = "add") -> Array:
    """The rows of `data` combined by `ids`, as `xp.scatter` has it. Negative ids are dropped."""
    row = data.shape[ids.ndim :]
    limits: Any = (np.iinfo if is_integer(data) else ml_dtypes.finfo)(data.real.dtype)
    neutral = {"add": 0, "mul": 1, "max": limits.min, "min": limits.max}[mode]
    data = widened(data)
    if not count or not data.size:
        return xp.full((count, *row), neutral, data.dtype)
    if xp.traced:
        ids = xp.where(ids < 0, count, ids)
        return xp.scatter(xp.full((count, *row), neutral, data.dtype), ids, data, mode)
    # NumPy scatters many times faster into a vector than into rows.
    width = prod(row)
    starts = np.where(ids < 0, count, ids).astype(np.intp).reshape(-1, 1) * width
    result = np.full(count * width, neutral, data.dtype)
    scatter_in_place(result, (starts + np.arange(width)).ravel(), data.ravel(), mode)
    return result.reshape(count, *row)


def row_counts(xp: Namespace, ids: Array, count: int, like: Array) -> Array:
    """How many rows each segment has, shaped to broadcast against `like`."""
    counts = combine_rows(xp, xp.ones(ids.shape, np.int32), ids, count)
    return counts.reshape(count, *[1] * (like.ndim - 1))


def segment_count(num_segments: Fact) -> int | None:
    count = known_int(num_segments, "Shape of num_segments")
    if count is not None and count < 0:
        raise ValueError(f"num_segments must not be negative, but is {count}")
    return count


def _unsorted_shape(data: Fact, segment_ids: Fact, num_segments: Fact) -> Dims:
    count = segment_count(num_segments)
    if data.dims is None or segment_ids.dims is None:
        return None
    rank = len(segment_ids.dims)
    dims.with_rank_at_least(data.dims, rank)
    dims.merge(data.dims[:rank], segment_ids.dims)
    return (count, *data.dims[rank:])


def _unsorted(name: str, types: str, mode: str) -> Op:
    op = Op(
        f"UnsortedSegment{name}(data: T, segment_ids: Tindices, num_segments: Tnumsegments, *, "
        f"T: {types}, Tindices: indices, Tnumsegments: indices = int32) -> output: T",
        static=("num_segments",),
    )
    op.shape(_unsorted_shape)

    @op.kernel
    def kernel(xp: Namespace, data: Array, ids: Array, num_segments: Array) -> Array:
        count = num_segments.item()
        if data.size and not xp.is_within(ids, count):
            greatest, position = ids.max(), ids.argmax()

            def describe(position: Array, id: Array) -> str:
                return f"segment_ids[{position}] = {id} is out of range [0, {count})"

            xp.check(greatest < count, describe, position, greatest)
        return combine_rows(xp, data, ids, count, mode)

    return op


UnsortedSegmentSum = _unsorted("Sum", "numbers", "add")
UnsortedSegmentProd = _unsorted("Prod", "numbers", "mul")
UnsortedSegmentMax = _unsorted("Max", "reals", "max")
UnsortedSegmentMin = _unsorted("Min", "reals", "min")


def sorted_count(ids: Array) -> int:
    """The number of segments that sorted `ids` name. ValueError if they are not sorted."""
    if not ids.size:
        return 0
    if (ids[1:] < ids[:-1]).any():
        raise ValueError("segment ids are not increasing: use tf.unsorted_segment_sum or its kin")
    if ids[0] < 0:
        raise ValueError(f"segment ids must be >= 0, but the first is {ids[0]}")
    return int(ids[-1]) + 1


def known_sorted_count(segment_ids: Fact) -> int | None:
    dims.with_rank(segment_ids.dims, 1, "Shape of segment_ids")
    ids = None if isinstance(segment_ids, Tensor) else segment_ids.value
    return None if ids is None else sorted_count(ids)


def _sorted_shape(data: Fact, segment_ids: Fact) -> Dims:
    count = known_sorted_count(segment_ids)
    shape = dims.with_rank_at_least(data.dims, 1)
    if shape is None:
        return None
    dims.merge(shape[:1], segment_ids.dims)
    return (count, *shape[1:])


def _sorted(name: str, types: str, mode: str) -> Op:
    op = Op(
        f"Segment{name}(data: T, segment_ids: Tindices, *, T: {types}, Tindices: indices)"
        " -> output: T",
        static=("segment_ids",),
        offsets=("segment_ids",),
    )
    op.shape(_sorted_shape)

    @op.kernel
    def kernel(xp: Namespace, data: Array, ids: Array) -> Array:
        count = sorted_count(ids)
        result = combine_rows(xp, data, ids, count, mode)
        if name in ("Sum", "Prod"):
            return result
        rows = row_counts(xp, ids, count, result)
        if name != "Mean":
            return xp.where(rows > 0, result, 0)
        rows = xp.maximum(rows, 1).astype(result.dtype)
        return truncated_quotient(xp, result, rows) if is_integer(data) else result / rows

    return op


SegmentSum = _sorted("Sum", "numbers", "add")
SegmentMean = _sorted("Mean", "numbers", "add")
SegmentProd = _sorted("Prod", "numbers", "mul")
SegmentMax = _sorted("Max", "reals", "max")
SegmentMin = _sorted("Min", "reals", "min")


def _with_trailing_ones(x: Tensor, like: Tensor) -> Tensor:
    """`x`, whose axes are the first of `like`, reshaped to broadcast against it."""
    if x.dims is None or like.dims is None:
        ones = array.ones([array.rank(like) - array.rank(x)], dtypes.int32)
        return array.reshape(x, array.concat([array.shape(x), ones], 0))
    for _ in like.dims[len(x.dims) :]:
        x = array.expand_dims(x, -1)
    return x


def _to_rows(op: Operation, per_segment: Any) -> Tensor:
    """For each row of the op's data, the entry of its segment; zero for a dropped row."""
    data, ids = op.inputs[:2]
    if not op.type.startswith("Unsorted"):
        return array.gather(per_segment, ids)
    return masked(_with_trailing_ones(ids >= 0, data), array.gather(per_segment, maximum(ids, 0)))


def _per_segment(op: Operation, rows: Tensor, like: Op | None = None) -> Tensor:
    """`rows` reduced over the op's own segments: summed, or as the op `like` does it."""
    summing = UnsortedSegmentSum if op.type.startswith("Unsorted") else SegmentSum
    return (like or summing)(rows, *op.inputs[1:])


def _segment_gradient(*ops: Op) -> Callable[[Callable[..., Tensor]], None]:
    def register(rule: Callable[..., Tensor]) -> None:
        def gradient(op: Operation, grad: Any) -> list[Tensor | None]:
            return [rule(op, convert_to_tensor(grad)), *[None] * (len(op.inputs) - 1)]

        for op in ops:
            op.gradient(gradient)

    return register


_segment_gradient(SegmentSum, UnsortedSegmentSum)(_to_rows)


@_segment_gradient(SegmentMean)
def _mean_gradient(op: Operation, grad: Tensor) -> Tensor:
    rows = _per_segment(op, array.ones_like(op.inputs[1], grad.dtype))
    return _to_rows(op, grad / _with_trailing_ones(rows, grad))


@_segment_gradient(SegmentMax, SegmentMin, UnsortedSegmentMax, UnsortedSegmentMin)
def _extreme_gradient(op: Operation, grad: Tensor) -> Tensor:
    """Ties share the gradient equally."""
    chosen = equal(op.inputs[0], _to_rows(op, op.outputs[0]))
    ties = _per_segment(op, cast(chosen, grad.dtype))
    return masked(chosen, _to_rows(op, grad / maximum(ties, 1)))


@_segment_gradient(SegmentProd, UnsortedSegmentProd)
def _product_gradient(op: Operation, grad: Tensor) -> Tensor:
    is_zero = cast(equal(op.inputs[0], 0), grad.dtype)
    nonzero = op.inputs[0] + is_zero
    no_other_zero = equal(_to_rows(op, _per_segment(op, is_zero)), is_zero)
    product = _per_segment(op, nonzero, op.definition)
    return masked(no_other_zero, _to_rows(op, grad * product) / nonzero)


class Sorted(Protocol):
    def __call__(self, data: Any, segment_ids: Any, name: str | None = None) -> Tensor: ...


class Unsorted(Protocol):
    def __call__(
        self, data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
    ) -> Tensor: ...


def _sorted_function(op: Op, public_name: str, what: str) -> Sorted:
    def function(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
        return op(data, segment_ids, name=name)

    return published(function, public_name, f"The {what} of each run of rows with one sorted id.")


def _unsorted_function(op: Callable[..., Tensor], public_name: str, what: str) -> Unsorted:
    def function(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
        return op(data, segment_ids, num_segments, name=name)

    doc = f"For each id, the {what} of its rows. Rows with a negative id are dropped."
    return published(function, public_name, doc)


def _scaled_sum(default_name: str, divisor: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    def build(data: Any, segment_ids: Any, num_segments: Any, name: str | None) -> Tensor:
        with name_scope(name, default_name, [data, segment_ids, num_segments]):
            data, ids = convert_to_tensor(data), convert_to_tensor(segment_ids)
            total = UnsortedSegmentSum(data, ids, num_segments)
            rows = UnsortedSegmentSum(array.ones_like(ids, data.dtype), ids, num_segments)
            return total / _with_trailing_ones(divisor(maximum(rows, 1)), total)

    return build


segment_sum = _sorted_function(SegmentSum, "segment_sum", "sum")
segment_mean = _sorted_function(SegmentMean, "segment_mean", "mean")
segment_prod = _sorted_function(SegmentProd, "segment_prod", "product")
segment_max = _sorted_function(SegmentMax, "segment_max", "maximum")
segment_min = _sorted_function(SegmentMin, "segment_min", "minimum")
unsorted_segment_sum = _unsorted_function(UnsortedSegmentSum, "unsorted_segment_sum", "sum")
unsorted_segment_prod = _unsorted_function(UnsortedSegmentProd, "unsorted_segment_prod", "product")
unsorted_segment_max = _unsorted_function(UnsortedSegmentMax, "unsorted_segment_max", "maximum")
unsorted_segment_min = _unsorted_function(UnsortedSegmentMin, "unsorted_segment_min", "minimum")
unsorted_segment_mean = _unsorted_function(
    _scaled_sum("UnsortedSegmentMean", lambda rows: rows), "unsorted_segment_mean", "mean"
)
unsorted_segment_sqrt_n = _unsorted_function(
    _scaled_sum("UnsortedSegmentSqrtN", sqrt),
    "unsorted_segment_sqrt_n",
    "sum over the root of the number",
)
