"""Segment reductions of chosen rows: a gather and a sorted segment op in one."""

from __future__ import annotations

import functools
from typing import Any, Protocol

import numpy as np

from headrace.graph import Array, Dims, Fact, Namespace, Op, Operation, Tensor, dims, lowerable
from headrace.native import segments as native_segments
from headrace.ops import array
from headrace.ops.common import check_indices, widened
from headrace.ops.math import segments
from headrace.ops.math.elementwise import published
from headrace.ops.math.segments import (
    UnsortedSegmentSum,
    combine_rows,
    known_sorted_count,
    row_counts,
    segment_count,
    sorted_count,
)
from headrace.ops.natively import natively

_CHOICE = "indices: Tidx, segment_ids: int32"


def _rows_shape(count: int | None, data: Fact, indices: Fact, segment_ids: Fact) -> Dims:
    dims.merge(dims.with_rank(indices.dims, 1, "Shape of indices"), segment_ids.dims)
    shape = dims.with_rank_at_least(data.dims, 1)
    return shape and (count, *shape[1:])


def _sized_shape(data: Fact, indices: Fact, segment_ids: Fact, count: Fact) -> Dims:
    return _rows_shape(segment_count(count), data, indices, segment_ids)


@lowerable
def _averaged(xp: Namespace, per_segment: Array, ids: Array, divisor: str) -> Array:
    rows = xp.maximum(row_counts(xp, ids, per_segment.shape[0], per_segment), 1)
    rows = rows.astype(per_segment.dtype)
    return per_segment / (rows if divisor == "count" else xp.sqrt(rows))


natively(_averaged, fuses=True)(native_segments.averaged)


def _scaled(xp: Namespace, kind: str, per_segment: Array, ids: Array) -> Array:
    if kind == "Sum":
        return per_segment
    return _averaged(xp, per_segment, ids, "count" if kind == "Mean" else "root")


def _take(xp: Namespace, rows: Array, indices: Array, name: str) -> Array:
    check_indices(xp, indices, rows.shape[0], name)
    return xp.take(widened(rows), indices, axis=0, mode="clip")


@lowerable
def _sums(xp: Namespace, data: Array, count: int, ids: Array, indices: Array) -> Array:
    check_indices(xp, ids, count, "segment_ids")
    xp.check((ids[1:] >= ids[:-1]).all(), "segment ids are not increasing")
    return combine_rows(xp, _take(xp, data, indices, "indices"), ids, count)


natively(_sums, fuses=True)(functools.partial(native_segments.combined, is_sorted=True))


@lowerable
def _spread(xp: Namespace, grad: Array, height: int, indices: Array, ids: Array) -> Array:
    check_indices(xp, indices, height)
    return combine_rows(xp, _take(xp, grad, ids, "segment_ids"), indices, height)


natively(_spread, fuses=True)(native_segments.combined)


def _add_native_form(op: Op, mode: str, is_mean: bool = False) -> None:
    """To a sorted segment op, which is one of these that chooses every row."""
    assert op.numpy_kernel
    op.is_native = True

    @natively(op.numpy(lowerable(op.numpy_kernel.function)))
    def form(data: Array, ids: Array) -> Array:
        if not ids.size or ids[-1] < 0 or (is_mean and data.dtype.kind != "f"):
            return None
        result = native_segments.combined(data, int(ids[-1]) + 1, ids, mode=mode, is_sorted=True)
        if result is not None and mode in ("max", "min"):
            result[np.bincount(ids) == 0] = 0
        return (
            native_segments.averaged(result, ids, "count")
            if is_mean and result is not None
            else result
        )


_add_native_form(segments.SegmentSum, "add")
_add_native_form(segments.SegmentMean, "add", is_mean=True)
_add_native_form(segments.SegmentProd, "mul")
_add_native_form(segments.SegmentMax, "max")
_add_native_form(segments.SegmentMin, "min")


def _gradient_op(kind: str) -> Op:
    op = Op(
        f"SparseSegment{kind}Grad(grad: T, {_CHOICE}, output_dim0: int32, *, T: floats, "
        "Tidx: indices = int32) -> output: T",
        static=("output_dim0",),
    )
    op.shape(_sized_shape)

    @op.kernel
    def kernel(xp: Namespace, grad: Array, indices: Array, ids: Array, height: Array) -> Array:
        return _spread(xp, _scaled(xp, kind, widened(grad), ids), height.item(), indices, ids)

    return op


def _ops(kind: str, types: str) -> tuple[Op, Op]:
    """The op that counts the segments from their ids, and the one that is told the number."""
    attrs = f"T: {types}, Tidx: indices = int32"
    counting = Op(
        f"SparseSegment{kind}(data: T, {_CHOICE}, *, {attrs}) -> output: T",
        static=("segment_ids",),
        offsets=("segment_ids",),
        is_native=True,
    )
    told = Op(
        f"SparseSegment{kind}WithNumSegments(data: T, {_CHOICE}, num_segments: Tnumsegments, *, "
        f"{attrs}, Tnumsegments: indices = int32) -> output: T",
        static=("num_segments",),
    )
    counting.shape(lambda data, rows, ids: _rows_shape(known_sorted_count(ids), data, rows, ids))
    told.shape(_sized_shape)
    backward = None if kind == "Sum" else _gradient_op(kind)

    @told.kernel
    def reduce(xp: Namespace, data: Array, indices: Array, ids: Array, count: Any) -> Array:
        return _scaled(xp, kind, _sums(xp, data, count.item(), ids, indices), ids)

    counting.kernel(
        lambda xp, data, rows, ids: reduce(xp, data, rows, ids, np.int64(sorted_count(ids)))
    )

    @counting.gradient
    @told.gradient
    def gradient(op: Operation, grad: Any) -> list[Tensor | None]:
        data, indices, ids = op.inputs[:3]
        height = array.shape(data)[0]
        if backward is None:
            for_data = UnsortedSegmentSum(array.gather(grad, ids), indices, height)
        else:
            for_data = backward(grad, indices, ids, height)
        return [for_data, *[None] * (len(op.inputs) - 1)]

    return counting, told


class SparseSegments(Protocol):
    def __call__(
        self,
        data: Any,
        indices: Any,
        segment_ids: Any,
        name: str | None = None,
        num_segments: Any = None,
    ) -> Tensor: ...


def _function(kind: str, types: str, public_name: str, what: str) -> SparseSegments:
    counting, told = _ops(kind, types)

    def function(
        data: Any, indices: Any, segment_ids: Any, name: str | None = None, num_segments: Any = None
    ) -> Tensor:
        if num_segments is None:
            return counting(data, indices, segment_ids, name=name)
        return told(data, indices, segment_ids, num_segments, name=name)

    doc = f"For each of the sorted `segment_ids`, the {what} of its rows of `data[indices]`."
    return published(function, public_name, doc)


sparse_segment_sum = _function("Sum", "reals", "sparse_segment_sum", "sum")
sparse_segment_mean = _function("Mean", "floats", "sparse_segment_mean", "mean")
sparse_segment_sqrt_n = _function(
    "SqrtN", "floats", "sparse_segment_sqrt_n", "sum over the root of the number"
)
