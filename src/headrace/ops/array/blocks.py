"""Moving blocks of space into the batch or the depth, and back."""

from __future__ import annotations

import math as scalar_math
from typing import Any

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
    as_dims,
    constant,
    convert_to_tensor,
    dims,
    name_scope,
)
from headrace.ops.array import filling, joining, padding
from headrace.ops.common import either


def _divided(size: dims.Size, parts: dims.Size) -> dims.Size:
    if size is None or parts is None:
        return None
    if size % parts:
        raise ValueError(f"Dimension size must be evenly divisible by {parts} but is {size}")
    return size // parts


def _spatial(x: Fact, block: Dims, borders: Fact) -> list[tuple[Any, Any, Any]]:
    """For each spatial axis its size, its block's, and the sum of its two borders."""
    if block is None:
        raise ValueError("block_shape must have known size.")
    if any(size is not None and size < 1 for size in block):
        raise ValueError(f"block_shape must be positive, but is {dims.show(block)}")
    dims.merge(borders.dims, (len(block), 2))
    dims.with_rank_at_least(x.dims, len(block) + 1)
    widths = as_dims(borders) or ()
    if len(widths) != 2 * len(block):
        widths = (None, None) * len(block)
    if any(width is not None and width < 0 for width in widths):
        raise ValueError("paddings and crops cannot be negative")
    totals = [
        None if a is None or b is None else a + b
        for a, b in zip(widths[::2], widths[1::2], strict=True)
    ]
    return list(zip((x.dims or ())[1:], block, totals, strict=False))


def _batched_dims(x: Fact, block: Dims, paddings: Fact) -> Dims:
    axes = _spatial(x, block, paddings)
    if x.dims is None:
        return None
    sizes = [None if None in (size, pad) else _divided(size + pad, by) for size, by, pad in axes]
    return (dims.product((x.dims[0], dims.product(block))), *sizes, *x.dims[1 + len(axes) :])


def _spread_dims(x: Fact, block: Dims, crops: Fact) -> Dims:
    axes = _spatial(x, block, crops)
    if x.dims is None:
        return None
    sizes = [None if None in axis else axis[0] * axis[1] - axis[2] for axis in axes]
    if any(size is not None and size < 0 for size in sizes):
        raise ValueError("Negative dimension size: the crops are wider than the result")
    return (_divided(x.dims[0], dims.product(block)), *sizes, *x.dims[1 + len(axes) :])


def _to_batch(xp: Namespace, x: Array, block: list[int], paddings: Array) -> Array:
    count = len(block)
    rest = x.shape[1 + count :]
    widths = [(0, 0), *paddings.tolist(), *[(0, 0)] * len(rest)]
    x = padding.pad_array(xp, x, widths, np.zeros((), x.dtype))
    grid = [size // by for size, by in zip(x.shape[1:], block, strict=False)]
    pairs = [size for pair in zip(grid, block, strict=True) for size in pair]
    cut = x.reshape((x.shape[0], *pairs, *rest))
    moved = xp.moveaxis(cut, range(2, 2 * count + 1, 2), range(count))
    return moved.reshape((x.shape[0] * scalar_math.prod(block), *grid, *rest))


def _to_space(xp: Namespace, x: Array, block: list[int], crops: Array) -> Array:
    count, batch = len(block), x.shape[0] // scalar_math.prod(block)
    cut = x.reshape((*block, batch, *x.shape[1:]))
    moved = xp.moveaxis(cut, range(count), range(2, 2 * count + 1, 2))
    space = [size * by for size, by in zip(x.shape[1:], block, strict=False)]
    kept = [slice(a, size - b) for size, (a, b) in zip(space, crops.tolist(), strict=True)]
    return moved.reshape((batch, *space, *x.shape[1 + count :]))[(slice(None), *kept)]


_BLOCK = "input: T, block_shape: Tblock_shape"
SpaceToBatchND = Op(
    f"SpaceToBatchND({_BLOCK}, paddings: Tpaddings, *, Tblock_shape: indices = int32,"
    " Tpaddings: indices = int32) -> output: T",
    static=["block_shape", "paddings"],
)
SpaceToBatchND.shape(lambda x, block, paddings: _batched_dims(x, as_dims(block), paddings))
SpaceToBatchND.kernel(lambda xp, x, block, paddings: _to_batch(xp, x, block.tolist(), paddings))
SpaceToBatchND.gradient(lambda op, grad: (BatchToSpaceND(grad, *op.inputs[1:]), None, None))

BatchToSpaceND: Op = Op(
    f"BatchToSpaceND({_BLOCK}, crops: Tcrops, *, Tblock_shape: indices = int32,"
    " Tcrops: indices = int32) -> output: T",
    static=["block_shape", "crops"],
)
BatchToSpaceND.shape(lambda x, block, crops: _spread_dims(x, as_dims(block), crops))
BatchToSpaceND.kernel(lambda xp, x, block, crops: _to_space(xp, x, block.tolist(), crops))
BatchToSpaceND.gradient(lambda op, grad: (SpaceToBatchND(grad, *op.inputs[1:]), None, None))

# The forms for square blocks of images, which older GraphDefs hold.
SpaceToBatch = Op(
    "SpaceToBatch(input: T, paddings: Tpaddings, *, Tpaddings: indices = int32, block_size: int)"
    " -> output: T",
    static=["paddings"],
)
SpaceToBatch.shape(lambda x, pads, *, block_size: _batched_dims(x, (block_size,) * 2, pads))
SpaceToBatch.kernel(lambda xp, x, pads, *, block_size: _to_batch(xp, x, [block_size] * 2, pads))
SpaceToBatch.gradient(lambda op, g: (batch_to_space(g, op.inputs[1], op.attrs["block_size"]), None))

BatchToSpace = Op(
    "BatchToSpace(input: T, crops: Tidx, *, block_size: int, Tidx: indices = int32) -> output: T",
    static=["crops"],
)
BatchToSpace.shape(lambda x, crops, *, block_size: _spread_dims(x, (block_size,) * 2, crops))
BatchToSpace.kernel(lambda xp, x, crops, *, block_size: _to_space(xp, x, [block_size] * 2, crops))
BatchToSpace.gradient(lambda op, g: (space_to_batch(g, op.inputs[1], op.attrs["block_size"]), None))


def space_to_batch_nd(
    input: Any, block_shape: Any, paddings: Any, name: str | None = None
) -> Tensor:
    """Pad the spatial axes, cut them into blocks, and make each place in a block a batch entry."""
    return SpaceToBatchND(input, block_shape, paddings, name=name)


def batch_to_space_nd(input: Any, block_shape: Any, crops: Any, name: str | None = None) -> Tensor:
    """The inverse of `space_to_batch_nd`."""
    return BatchToSpaceND(input, block_shape, crops, name=name)


def _square(op: Op, input: Any, borders: Any, size: Any, shape: Any, name: str | None) -> Tensor:
    size = either("block_shape", shape, "block_size", size)
    result = op(input, np.array([size, size], np.int64), borders, name=name)
    result.set_shape([None] * 4)
    return result


def space_to_batch(
    input: Any,
    paddings: Any,
    block_size: int | None = None,
    name: str | None = None,
    block_shape: int | None = None,
) -> Tensor:
    """`space_to_batch_nd` for images and square blocks."""
    return _square(SpaceToBatchND, input, paddings, block_size, block_shape, name)


def batch_to_space(
    input: Any, crops: Any, block_size: int, name: str | None = None, block_shape: int | None = None
) -> Tensor:
    """`batch_to_space_nd` for images and square blocks."""
    return _square(BatchToSpaceND, input, crops, block_size, block_shape, name)


def required_space_to_batch_paddings(
    input_shape: Any, block_shape: Any, base_paddings: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The paddings that make `block_shape` divide `input_shape`, and the crops that undo them."""
    with name_scope(name, "required_space_to_batch_paddings", [input_shape, block_shape]):
        sizes = convert_to_tensor(input_shape, dtypes.int32, "input_shape")
        block = convert_to_tensor(block_shape, dtypes.int32, "block_shape")
        block.shape.assert_is_fully_defined()
        (count,) = dims.with_rank(dims.merge(block.dims, sizes.dims), 1)
        if base_paddings is None:
            base_paddings = filling.zeros([count, 2], dtypes.int32)
        base = convert_to_tensor(base_paddings, dtypes.int32, "base_paddings")
        base.shape.assert_is_compatible_with([count, 2])
        if not count:
            return base, constant(np.zeros((0, 2), np.int32))
        extra = joining.unstack(-(sizes + base[:, 0] + base[:, 1]) % block, count)
        rows = [[base[axis, 0], base[axis, 1] + more] for axis, more in enumerate(extra)]
        return joining.stack(rows, name="paddings"), joining.stack(
            [[0, more] for more in extra], name="crops"
        )


_DEPTH = "(input: T, *, block_size: int, data_format: 'NHWC' | 'NCHW' = 'NHWC') -> output: T"
SpaceToDepth = Op(f"SpaceToDepth{_DEPTH}")
DepthToSpace = Op(f"DepthToSpace{_DEPTH}")


def _image_dims(x: Fact, block_size: int, data_format: str) -> dict[str, dims.Size]:
    if block_size < 2:
        raise ValueError(f"block_size must be at least 2, but is {block_size}")
    return dict(zip(data_format, dims.with_rank(x.dims, 4), strict=True))


@SpaceToDepth.shape
def _deepened_shape(x: Fact, *, block_size: int, data_format: str) -> Dims:
    sizes = _image_dims(x, block_size, data_format)
    sizes |= {axis: _divided(sizes[axis], block_size) for axis in "HW"}
    sizes["C"] = dims.product((sizes["C"], block_size**2))
    return tuple(sizes.values())


@DepthToSpace.shape
def _widened_shape(x: Fact, *, block_size: int, data_format: str) -> Dims:
    sizes = _image_dims(x, block_size, data_format)
    sizes |= {axis: dims.product((sizes[axis], block_size)) for axis in "HW"}
    sizes["C"] = _divided(sizes["C"], block_size**2)
    return tuple(sizes.values())


def _reordered(x: Array, source: str, target: str) -> Array:
    return x.transpose([source.index(axis) for axis in target])


@SpaceToDepth.kernel
def _to_depth(xp: Namespace, x: Array, *, block_size: int, data_format: str) -> Array:
    x, by = _reordered(x, data_format, "NHWC"), block_size
    batch, height, width, depth = x.shape
    cut = x.reshape(batch, height // by, by, width // by, by, depth).swapaxes(2, 3)
    deep = cut.reshape(batch, height // by, width // by, by * by * depth)
    return _reordered(deep, "NHWC", data_format)


@DepthToSpace.kernel
def _from_depth(xp: Namespace, x: Array, *, block_size: int, data_format: str) -> Array:
    x, by = _reordered(x, data_format, "NHWC"), block_size
    batch, height, width, depth = x.shape
    cut = x.reshape(batch, height, width, by, by, depth // by**2).swapaxes(2, 3)
    wide = cut.reshape(batch, height * by, width * by, depth // by**2)
    return _reordered(wide, "NHWC", data_format)


@SpaceToDepth.gradient
@DepthToSpace.gradient
def _depth_gradient(op: Operation, grad: Tensor) -> Tensor:
    inverse = DepthToSpace if op.definition is SpaceToDepth else SpaceToDepth
    return inverse(grad, block_size=op.attrs["block_size"], data_format=op.attrs["data_format"])


def space_to_depth(
    input: Any, block_size: int, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    """Each square block of pixels as one pixel with all their channels."""
    return SpaceToDepth(input, block_size=block_size, data_format=data_format, name=name)


def depth_to_space(
    input: Any, block_size: int, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    """The inverse of `space_to_depth`: a pixel shuffle."""
    return DepthToSpace(input, block_size=block_size, data_format=data_format, name=name)
