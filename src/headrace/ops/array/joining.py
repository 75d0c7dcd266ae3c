"""Joining tensors along an axis, and cutting them apart."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.shapes import Dimension
from headrace.graph import (
    Array,
    Dims,
    Fact,
    IndexedSlices,
    Namespace,
    Op,
    Operation,
    Tensor,
    as_sizes,
    convert_to_tensor,
    dims,
    name_scope,
    value_of,
)
from headrace.graph.batching import Site, shifted
from headrace.ops import basics, math
from headrace.ops.array import gathering, reshaping, selecting, shapes
from headrace.ops.common import merge_inputs


def resized(old: dims.Ranked, axis: int, size: dims.Size) -> dims.Ranked:
    return (*old[:axis], size, *old[axis + 1 :])


ConcatV2 = Op(
    "ConcatV2(values: N * T, axis: Tidx, *, Tidx: indices = int32) -> output: T",
    static=["axis"],
    rearranges="values",
)
ConcatV2.kernel(lambda xp, values, axis: xp.concatenate(values, axis.item()))


@ConcatV2.batched
def _batched_concat(site: Site, values: list[Array], axis: Array) -> Any:
    return site.kernel(values, shifted(axis)) if values[0].ndim > 1 else NotImplemented


@ConcatV2.shape
def _concat_shape(values: list[Fact], axis: Fact) -> Dims:
    dims.with_rank(axis.dims, 0, "axis")
    rank = next((len(value.dims) for value in values if value.dims is not None), None)
    if rank == 0:
        raise ValueError("Can't concatenate scalars (use tf.stack instead)")
    if rank is None:
        return None
    parts = [dims.with_rank(value.dims, rank) for value in values]
    position = value_of(axis)
    if position is None:
        return dims.unknown(rank)
    index = dims.axis(position.item(), rank)
    sizes = [size for part in parts if (size := part[index]) is not None]
    total = sum(sizes) if len(sizes) == len(parts) else None
    others = [resized(part, index, None) for part in parts]
    merged = merge_inputs(axis, others, "ConcatOp : Dimensions of inputs should match")
    return merged and resized(merged, index, total)


@ConcatV2.gradient
def _concat_gradient(op: Operation, grad: Any) -> list[Any]:
    *values, axis = op.inputs
    position: Any = value_of(axis)
    position = axis if position is None else int(position)
    sizes = [shapes.size_along(value, position) for value in values]
    joined = op.outputs[0].dims
    if isinstance(grad, IndexedSlices) and isinstance(position, int) and (joined or position >= 0):
        if position == 0 or (joined and position == -len(joined)):
            starts = itertools.accumulate(sizes, initial=0)
            parts = [_rows_of(grad, *part) for part in zip(values, starts, sizes, strict=False)]
        else:
            pieces = split(grad.values, sizes, position)
            parts = [
                IndexedSlices(piece, grad.indices, shapes.shape(value))
                for piece, value in zip(pieces, values, strict=True)
            ]
        return [*parts, None]
    # TensorFlow misreads an axis that an exported branch takes from outside.
    return [*split(grad, sizes, math.cast(position, dtypes.int32)), None]


def _rows_of(grad: IndexedSlices, part: Tensor, start: Any, count: Any) -> IndexedSlices:
    """The share of `grad` that falls on `part`, whose `count` rows begin at `start`."""
    rows = grad.indices - math.cast(start, grad.indices.dtype)
    inside = (rows >= 0) & (rows < math.cast(count, rows.dtype))
    kept = reshaping.reshape(selecting.where(inside), [-1])
    slices = IndexedSlices(
        gathering.gather(grad.values, kept), gathering.gather(rows, kept), shapes.shape(part)
    )
    # How many rows are kept depends on data, and so splits a step. Their sum need not.
    slices.as_dense = lambda: _dense_rows(grad, start, count)
    return slices


def _dense_rows(grad: IndexedSlices, start: Any, count: Any) -> Tensor:
    if grad.as_dense:
        return grad.as_dense()[start : start + count]
    rows = grad.indices - math.cast(start, grad.indices.dtype)
    rows = selecting.where_v2(rows < math.cast(count, rows.dtype), rows, -1)
    return math.unsorted_segment_sum(grad.values, rows, count)


def concat(values: Any, axis: Any, name: str | None = "concat") -> Tensor:
    """The tensors end to end along an axis that they already have."""
    if not isinstance(values, list | tuple):
        values = [values]
    if not values:
        raise ValueError("tf.concat needs at least one tensor, but the list is empty.")
    if len(values) > 1:
        return ConcatV2(values, axis, name=name)
    with name_scope(name, "concat", values):
        convert_to_tensor(axis, dtypes.int32, "concat_dim").shape.assert_has_rank(0)
        return basics.identity(convert_to_tensor(values[0]), name)


ConcatOffset = Op("ConcatOffset(concat_dim: int32, shape: N * int32) -> offset: N * int32")
ConcatOffset.shape(lambda axis, sizes: [vector.dims for vector in sizes])


@ConcatOffset.kernel
def _concat_offset(xp: Namespace, axis: Array, sizes: list[Array]) -> list[Array]:
    along = xp.arange(len(sizes[0])) == axis % len(sizes[0])
    steps = [xp.where(along, vector, 0) for vector in sizes]
    return list(itertools.accumulate(steps[:-1], initial=xp.zeros_like(steps[0])))


Pack = Op("Pack(values: N * T, *, axis: int = 0) -> output: T", rearranges="values")
Pack.kernel(lambda xp, values, *, axis: xp.stack(values, axis))
Pack.gradient(lambda op, grad: unstack(grad, len(op.inputs), op.attrs["axis"]))


def _axis_among(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"axis = {axis} not in [{-rank}, {rank})")
    return axis % rank


@Pack.shape
def _pack_shape(values: list[Fact], *, axis: int) -> Dims:
    given = [value.dims for value in values]
    each = merge_inputs(values[0], given, "Shapes of all inputs must match") if values else None
    if each is None:
        return None
    axis = _axis_among(axis, len(each) + 1)
    return (*each[:axis], len(values), *each[axis:])


def stack(values: Any, axis: int = 0, name: str | None = "stack") -> Tensor:
    """Tensors of one shape, side by side along a new axis."""
    if axis == 0:
        return convert_to_tensor(values, name=name or "stack")
    return Pack(list(values) if isinstance(values, np.ndarray) else values, axis=axis, name=name)


ParallelConcat = Op("ParallelConcat(values: N * T, *, shape: shape) -> output: T")
ParallelConcat.shape(lambda values, *, shape: shape)
ParallelConcat.kernel(lambda xp, values: xp.concatenate(values))


def parallel_stack(values: Sequence[Any], name: str | None = "parallel_stack") -> Tensor:
    """`stack` along the first axis, for fully known shapes. It has no gradient."""
    with name_scope(name, "parallel_stack", values):
        rows = [reshaping.expand_dims(value, 0) for value in values]
        each = dims.merge(*(row.dims for row in rows))
        if each is None or None in each:
            raise ValueError("All input shapes must be fully defined. Use tf.stack instead.")
        return ParallelConcat(rows, shape=(len(rows), *each[1:]))


Unpack = Op("Unpack(value: T, *, num: int, axis: int = 0) -> output: num * T", rearranges="value")
Unpack.gradient(lambda op, *grads: Pack(grads, axis=op.attrs["axis"]))


@Unpack.shape
def _unpack_shape(x: Fact, *, num: int, axis: int) -> list[Dims]:
    if x.dims is None:
        return [None] * num
    axis = dims.axis(axis, len(x.dims))
    if x.dims[axis] not in (None, num):
        raise ValueError(f"Dimension must be {num} but is {x.dims[axis]}")
    return [x.dims[:axis] + x.dims[axis + 1 :]] * num


@Unpack.kernel
def _unpack(xp: Namespace, x: Array, *, num: int, axis: int) -> list[Array]:
    if xp.traced and num:
        return list(xp.unstack(x, axis=axis))
    moved = xp.moveaxis(x, axis, 0)
    return [moved[index, ...] for index in range(num)]


@Pack.batched
@Unpack.batched
def _batched_pack(site: Site, values: Any) -> Any:
    return site.kernel(values, axis=int(shifted(site.op.attrs["axis"])))


def unstack(
    value: Any, num: int | None = None, axis: int = 0, name: str | None = "unstack"
) -> list[Tensor]:
    """The slices along an axis, as a list. `num` is needed where that size is unknown."""
    if num is None:
        value = convert_to_tensor(value)
        if value.dims is not None:
            num = value.dims[_axis_among(axis, len(value.dims))]
        if num is None:
            raise ValueError(f"Cannot infer num from shape {value.shape}. Pass `num`.")
    return Unpack(value, num=num, axis=axis, name=name)


Split = Op(
    "Split(split_dim: int32, value: T, *, num_split: int) -> output: num_split * T",
    static=["split_dim"],
    rearranges="value",
)
Split.kernel(lambda xp, axis, x, *, num_split: xp.split(x, num_split, axis.item()))
Split.gradient(lambda op, *grads: (None, concat(grads, op.inputs[0])))


@Split.batched
def _batched_split(site: Site, axis: Array, x: Array) -> Any:
    return site.kernel(shifted(axis), x)


SplitV = Op(
    "SplitV(value: T, size_splits: Tlen, split_dim: int32, *, num_split: int,"
    " Tlen: indices = int64) -> output: num_split * T",
    static=["size_splits", "split_dim"],
    rearranges="value",
)
SplitV.gradient(lambda op, *grads: (concat(grads, op.inputs[2]), None, None))


@Split.shape
def _split_shape(axis: Fact, x: Fact, *, num_split: int) -> list[Dims]:
    if num_split < 1:
        raise ValueError(f"The number of splits must be at least 1, but is {num_split}")
    position = value_of(axis)
    if x.dims is None or position is None:
        return [x.dims and dims.unknown(len(x.dims))] * num_split
    index = dims.axis(position.item(), len(x.dims))
    total = x.dims[index]
    if total is not None and total % num_split:
        problem = f"Dimension size must be evenly divisible by {num_split} but is {total}"
        if not isinstance(x, Tensor):
            problem = f"Number of ways to split should evenly divide the split dimension. {problem}"
        raise ValueError(problem)
    return [resized(x.dims, index, None if total is None else total // num_split)] * num_split


def _split_sizes(wanted: dims.Ranked, total: dims.Size) -> list[Any]:
    """`wanted` with its -1, if it has one, worked out."""
    if wanted.count(-1) > 1 or any(size is not None and size < -1 for size in wanted):
        raise ValueError(f"Sizes must be non-negative, but for one -1: got {dims.show(wanted)}")
    rest = None
    if total is not None and None not in wanted:
        rest = total - sum(size for size in wanted if size and size > 0)
        if rest < 0 or (rest and -1 not in wanted):
            raise ValueError(f"Sum of output sizes {dims.show(wanted)} must match the size {total}")
    return [rest if size == -1 else size for size in wanted]


@SplitV.shape
def _split_v_shape(x: Fact, sizes: Fact, axis: Fact, *, num_split: int) -> list[Dims]:
    position = value_of(axis)
    if x.dims is None or position is None:
        return [x.dims and dims.unknown(len(x.dims))] * num_split
    index = dims.axis(position.item(), len(x.dims))
    dims.merge(sizes.dims, (num_split,))
    wanted = as_sizes(sizes) or (None,) * num_split
    return [resized(x.dims, index, size) for size in _split_sizes(wanted, x.dims[index])]


@SplitV.kernel
def _split_v(xp: Namespace, x: Array, sizes: Array, axis: Array) -> list[Array]:
    ends = itertools.accumulate(_split_sizes(tuple(sizes.tolist()), x.shape[axis.item()]))
    return xp.split(x, list(ends)[:-1], axis.item())


@SplitV.batched
def _batched_uneven_split(site: Site, x: Array, sizes: Array, axis: Array) -> Any:
    return site.kernel(x, sizes, shifted(axis))


def split(
    value: Any,
    num_or_size_splits: Any,
    axis: Any = 0,
    num: int | None = None,
    name: str | None = "split",
) -> list[Tensor]:
    """Cut along an axis into so many equal parts, or into parts of the listed sizes."""
    if isinstance(num_or_size_splits, numbers.Integral | Dimension):
        return Split(axis, value, num_split=num_or_size_splits, name=name)
    sizes = convert_to_tensor(num_or_size_splits)
    if sizes.dims == ():
        raise ValueError(
            "Rank-0 tensors are not supported as the num_or_size_splits argument to split. Pass "
            f"a Python int or a list of sizes, not {num_or_size_splits}."
        )
    if num is None and (num := sizes.dims[0] if sizes.dims else None) is None:
        raise ValueError(f"Cannot infer num from shape {sizes.shape}. Pass `num`.")
    return SplitV(value, sizes, axis, num_split=num, name=name)
