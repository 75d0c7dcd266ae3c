"""Repeating elements: broadcasting, tiling and grids."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Op,
    Operation,
    Tensor,
    as_dims,
    constant_value,
    convert_to_tensor,
    dims,
    name_scope,
    value_of,
)
from headrace.graph.batching import Site, led_by
from headrace.ops import math
from headrace.ops.array import filling, gathering, joining, reshaping, selecting, shapes

BroadcastTo = Op(
    "BroadcastTo(input: T, shape: Tidx, *, Tidx: indices = int32) -> output: T",
    static=["shape"],
    rearranges="input",
    idle_in_same_shape=True,
)
BroadcastTo.kernel(lambda xp, x, shape: xp.broadcast_to(x, shape.tolist()))
BroadcastTo.gradient(lambda op, grad: (sum_to_shape_of(grad, op.inputs[0]), None))


@BroadcastTo.shape
def _broadcast_shape(x: Fact, shape: Fact) -> Dims:
    wanted = shapes.requested_dims(shape)
    if wanted is None or x.dims is None:
        return wanted
    needed = (None,) * (len(wanted) - len(x.dims)) + tuple(None if n == 1 else n for n in x.dims)
    try:
        return dims.merge(wanted, needed)
    except ValueError:
        raise ValueError(
            f"Unable to broadcast tensor of shape {dims.show(x.dims)} to tensor of shape "
            f"{dims.show(wanted)}"
        ) from None


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """`input` repeated along its missing axes, and those of size 1, to fill `shape`."""
    return BroadcastTo(input, shape, name=name)


def sum_to_shape_of(grad: Any, x: Tensor) -> Tensor:
    """The gradient of `x`, given that of what `x` was broadcast to."""
    grad = convert_to_tensor(grad)
    if x.dims == ():
        return math.reduce_sum(grad)
    if dims.is_full(x.dims) and x.dims == grad.dims:
        return grad
    sizes = shapes.shape(x)
    _, axes = math.BroadcastGradientArgs(shapes.shape(grad), sizes)
    return reshaping.reshape(math.reduce_sum(grad, axes), sizes)


Tile = Op(
    "Tile(input: T, multiples: Tmultiples, *, Tmultiples: indices = int32) -> output: T",
    static=["multiples"],
    rearranges="input",
    idle_in_same_shape=True,
)
Tile.kernel(lambda xp, x, multiples: xp.tile(x, multiples.tolist()))


@Tile.batched
def _batched_tile(site: Site, x: Array, multiples: Array) -> Any:
    return site.kernel(x, led_by(1, multiples))


@Tile.shape
def _tile_shape(x: Fact, multiples: Fact) -> Dims:
    dims.with_rank(multiples.dims, 1, "multiples")
    counts = as_dims(multiples)
    if counts is None:
        return x.dims and dims.unknown(len(x.dims))
    if any(count is not None and count < 0 for count in counts):
        raise ValueError(f"Expected multiples >= 0, but got {dims.show(counts)}")
    pairs = zip(dims.with_rank(x.dims, len(counts)), counts, strict=True)
    return tuple(0 if 0 in pair else dims.product(pair) for pair in pairs)


@Tile.gradient
def _tile_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, None]:
    x, multiples = op.inputs
    pairs = joining.stack([multiples, shapes.shape(x, out_type=multiples.dtype)], 1)
    copies = reshaping.reshape(grad, reshaping.reshape(pairs, [-1]))
    return math.reduce_sum(copies, math.range(0, shapes.size(pairs), 2)), None


def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    """`input` laid end to end, `multiples[i]` times along axis `i`."""
    return Tile(input, multiples, name=name)


def repeat(input: Any, repeats: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """Each element along `axis` so many times in a row, as in NumPy; by default flattened."""
    if axis is None:
        input, axis = reshaping.reshape(input, [-1]), 0
    if not isinstance(axis, int):
        raise TypeError(f"axis must be an int; got {type(axis).__name__}")
    with name_scope(name, "Repeat", [input, repeats]):
        x = convert_to_tensor(input, name="data")
        repeats = math.cast(convert_to_tensor(repeats, name="repeats"), dtypes.int32)
        repeats.shape.with_rank_at_most(1)
        if x.dims == ():
            x = reshaping.expand_dims(x, 0)
        if x.dims is not None:
            axis = dims.axis(axis, len(x.dims))
        length = shapes.size_along(x, axis)
        if dims.product(repeats.dims) == 1:
            return _repeat_evenly(x, reshaping.reshape(repeats, [], "count"), axis, length)
        if isinstance(length, int) and repeats.dims:
            dims.merge_sizes(length, repeats.dims[0])
        counts = broadcast_to(repeats, [length])
        if value_of(counts) is not None:
            sources: Any = np.repeat(np.arange(int(counts.shape[0])), constant_value(counts))
        else:
            sources = selecting.where(filling.sequence_mask(counts))[:, 0]
        return gathering.gather(x, sources, axis=axis)


def _repeat_evenly(x: Tensor, count: Tensor, axis: int, length: Any) -> Tensor:
    sizes = shapes.shape(x)
    before, after = sizes[:axis], sizes[axis:][1:]
    column = reshaping.expand_dims(x, axis + 1 if axis >= 0 else axis)
    copies = broadcast_to(column, joining.concat([before, [length, count], after], 0))
    return reshaping.reshape(copies, joining.concat([before, [length * count], after], 0))


def meshgrid(*args: Any, **kwargs: Any) -> list[Tensor]:
    """A coordinate grid for each vector. `indexing` is "xy" (the default) or "ij"."""
    indexing, name = kwargs.pop("indexing", "xy"), kwargs.pop("name", "meshgrid")
    if kwargs:
        raise TypeError(f"'{next(iter(kwargs))}' is an invalid keyword argument for this function")
    if indexing not in ("xy", "ij"):
        raise ValueError("indexing parameter must be either 'xy' or 'ij'")
    with name_scope(name, "meshgrid", args):
        vectors = [convert_to_tensor(vector) for vector in args]
        axes = list(range(len(vectors)))
        if indexing == "xy":
            axes[:2] = axes[1::-1]
        sizes = [shapes.size(vectors[axis]) for axis in axes]
        lines = [
            reshaping.reshape(vector, [-1 if other == axis else 1 for other in sorted(axes)])
            for vector, axis in zip(vectors, axes, strict=True)
        ]
        return [broadcast_to(line, sizes, "mul") for line in lines]
