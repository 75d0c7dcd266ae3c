"""`crop_and_resize`: boxes cut from a batch, all at one size."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

import numpy as np

from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    as_dims,
    dims,
    lowerable,
)
from headrace.native import crops
from headrace.native.crops import Grid
from headrace.ops import array
from headrace.ops.common import either, require, widened
from headrace.ops.image import layout
from headrace.ops.math.segments import combine_rows

_NO_SUCH_IMAGE = "box_index has values outside [0, batch_size)"
_BOXES = "boxes: float32, box_ind: int32"
_METHOD = "method: 'bilinear' | 'nearest' = 'bilinear'"


class _Axis(NamedTuple):
    """Where the crops sample along one axis, shaped to broadcast against them."""

    low: Array
    high: Array
    fraction: Array
    is_inside: Array


def _grid(
    xp: Namespace, boxes: Array, sources: Array, shape: Any, crop: Any, method: str | None
) -> Grid:
    """Each box's image, and the rows and columns that it samples. No method is for the boxes."""
    require(xp, shape[0] or not sources.size, _NO_SUCH_IMAGE)
    xp.check(xp.all((sources >= 0) & (sources < shape[0])), _NO_SUCH_IMAGE)
    rows, columns = (
        _positions(
            xp, boxes[:, axis, None], boxes[:, axis + 2, None], shape[axis + 1], count, method
        )
        for axis, count in enumerate(crop)
    )
    # Compiled code goes on after a check has failed.
    return xp.clip(sources, 0, shape[0] - 1) if xp.traced else sources, rows, columns


def _last_place(xp: Namespace, size: int) -> Array:
    return xp.known(size - 1, np.int64).astype(np.float32)


def _positions(
    xp: Namespace, first: Array, last: Array, size: int, count: int, method: str | None
) -> Array:
    end = _last_place(xp, size)
    if count == 1:
        positions = (first + last) * 0.5 * end
    else:
        # The boxes' gradient jumps where a sample lies on a pixel, so rounding matters.
        if method is None:
            spacing = (last - first) * (end / (count - 1))
        else:
            spacing = xp.kept((last - first) * end) / xp.kept(xp.full_like(first, count - 1))
        steps = xp.arange(count, dtype=np.float32)
        positions = xp.kept(first * end) + xp.kept(steps * xp.kept(spacing))
        if xp.traced and not xp.is_lazy:
            # Fused arithmetic on an accelerator can push a sample on the edge just outside.
            edge = xp.clip(positions, 0, end)
            positions = xp.where(xp.abs(positions - edge) <= 2e-7 * end, edge, positions)
    if method == "nearest":
        return xp.where((positions >= 0) & (positions <= end), xp.floor(positions + 0.5), -1)
    return positions


def _axes(xp: Namespace, grid: Grid, shape: Any) -> list[_Axis]:
    axes = []
    for positions, size in (
        (grid[1][:, :, None, None], shape[1]),
        (grid[2][:, None, :, None], shape[2]),
    ):
        is_inside = (positions >= 0) & (positions <= size - 1)
        inside = xp.where(is_inside, positions, 0)
        low, high = xp.floor(inside), xp.ceil(inside)
        axes.append(_Axis(low.astype(np.int64), high.astype(np.int64), inside - low, is_inside))
    return axes


def _corners(grid: Grid, shape: Any, y: _Axis, x: _Axis) -> list[Array]:
    """The numbers, in the flattened batch, of the four pixels around each sample."""
    tops = grid[0].astype(np.int64).reshape(-1, 1, 1, 1) * shape[1]
    return [((tops + row) * shape[2] + col)[..., 0] for row in y[:2] for col in x[:2]]


def _read(xp: Namespace, images: Array, corners: list[Array]) -> list[Array]:
    pixels = images.reshape(-1, images.shape[3])
    return [xp.take(pixels, at, axis=0, mode="clip").astype(np.float32) for at in corners]


@lowerable
def _sampled(xp: Namespace, images: Array, grid: Grid, filler: float) -> Array:
    y, x = _axes(xp, grid, images.shape)
    a, b, c, d = _read(xp, images, _corners(grid, images.shape, y, x))
    top, bottom = a + (b - a) * x.fraction, c + (d - c) * x.fraction
    return xp.where(
        y.is_inside & x.is_inside, top + (bottom - top) * y.fraction, np.float32(filler)
    )


@lowerable
def _scattered(xp: Namespace, grad: Array, grid: Grid, shape: list[int]) -> Array:
    y, x = _axes(xp, grid, shape)
    grad = xp.where(y.is_inside & x.is_inside, grad, 0)
    shares = [
        grad * u * v for u in (1 - y.fraction, y.fraction) for v in (1 - x.fraction, x.fraction)
    ]
    corners = xp.stack(_corners(grid, shape, y, x))
    return combine_rows(xp, xp.stack(shares), corners, prod(shape[:3])).reshape(shape)


@lowerable
def _slopes(xp: Namespace, grad: Array, images: Array, grid: Grid) -> list[Array]:
    """The gradients of the grid's rows and columns."""
    y, x = _axes(xp, grid, images.shape)
    a, b, c, d = _read(xp, images, _corners(grid, images.shape, y, x))
    down = grad * ((c - a) * (1 - x.fraction) + (d - b) * x.fraction)
    across = grad * ((b - a) * (1 - y.fraction) + (d - c) * y.fraction)
    is_inside = y.is_inside & x.is_inside
    return [xp.where(is_inside, down, 0).sum((2, 3)), xp.where(is_inside, across, 0).sum((1, 3))]


_sampled.on("numpy", "native")(lambda xp, images, *rest: crops.sampled(widened(images), *rest))
_scattered.on("numpy", "native")(lambda xp, *given: crops.scattered(*given))
_slopes.on("numpy", "native")(
    lambda xp, grad, images, grid: crops.slopes(grad, widened(images), grid)
)

CropAndResize = Op(
    f"CropAndResize(image: T, {_BOXES}, crop_size: int32, *, T: reals, {_METHOD},"
    " extrapolation_value: float = 0.0) -> crops: float32",
    static=["crop_size"],
)


@CropAndResize.shape
def _crops_shape(images: Fact, boxes: Fact, sources: Fact, size: Fact) -> Dims:
    count, corners = dims.with_rank(boxes.dims, 2, "Shape of boxes")
    dims.merge_sizes(corners, 4)
    count = dims.merge_sizes(count, dims.with_rank(sources.dims, 1, "Shape of box_ind")[0])
    return (count, *(layout.resized_dims(images, size) or ())[1:])


@CropAndResize.kernel
def _crop(
    xp: Namespace,
    images: Array,
    boxes: Array,
    sources: Array,
    size: Array,
    *,
    method: str,
    extrapolation_value: float,
) -> Array:
    require(xp, min(size := size.tolist()) > 0, f"crop dimensions must be positive, not {size}")
    require(xp, all(images.shape[1:3]), "image dimensions must be positive")
    grid = _grid(xp, boxes, sources, images.shape, size, method)
    return _sampled(xp, images, grid, extrapolation_value)


CropAndResizeGradImage = Op(
    f"CropAndResizeGradImage(grads: float32, {_BOXES}, image_size: int32, *, T: floats, {_METHOD})"
    " -> output: T",
    static=["image_size"],
)


def _check_gradient(grad: Fact, boxes: Fact, sources: Fact, images: Dims) -> None:
    count, _, _, channels = dims.with_rank(grad.dims, 4, "Shape of grads")
    dims.merge(boxes.dims, (count, 4))
    dims.merge(sources.dims, (count,))
    dims.merge(images, (None, None, None, channels))


@CropAndResizeGradImage.shape
def _images_shape(grad: Fact, boxes: Fact, sources: Fact, size: Fact) -> Dims:
    _check_gradient(grad, boxes, sources, shape := dims.with_rank(as_dims(size), 4))
    return shape


@CropAndResizeGradImage.kernel
def _for_images(
    xp: Namespace, grad: Array, boxes: Array, sources: Array, shape: Array, *, method: str
) -> Array:
    shape = shape.tolist()
    return _scattered(xp, grad, _grid(xp, boxes, sources, shape, grad.shape[1:3], method), shape)


CropAndResizeGradBoxes = Op(
    f"CropAndResizeGradBoxes(grads: float32, image: T, {_BOXES}, *, T: reals, {_METHOD})"
    " -> output: float32"
)


@CropAndResizeGradBoxes.shape
def _boxes_shape(grad: Fact, images: Fact, boxes: Fact, sources: Fact) -> Dims:
    _check_gradient(grad, boxes, sources, images.dims)
    return boxes.dims


@CropAndResizeGradBoxes.kernel
def _for_boxes(xp: Namespace, grad: Array, images: Array, boxes: Array, sources: Array) -> Array:
    grid = _grid(xp, boxes, sources, images.shape, grad.shape[1:3], None)
    firsts, lasts = [], []
    for slopes, size in zip(_slopes(xp, grad, images, grid), images.shape[1:3], strict=True):
        # How far each sample lies from the box's first edge to its second.
        count, end = slopes.shape[1], _last_place(xp, size)
        progress = xp.arange(count, dtype=np.float32) / (count - 1) if count > 1 else 0.5
        firsts.append((slopes * ((1 - progress) * end)).sum(1))
        lasts.append((slopes * (progress * end)).sum(1))
    return xp.stack(firsts + lasts, 1)


@CropAndResize.gradient
def _crop_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    images, boxes, sources, _ = op.inputs
    for_images = None
    if images.dtype.is_floating:
        for_images = CropAndResizeGradImage(
            grad, boxes, sources, array.shape(images), T=images.dtype, method=op.attrs["method"]
        )
    # Boxes get the bilinear gradient under either method, which lets "nearest" train too.
    return [for_images, CropAndResizeGradBoxes(grad, images, boxes, sources), None, None]


def crop_and_resize(
    image: Any,
    boxes: Any,
    box_ind: Any = None,
    crop_size: Any = None,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: str | None = None,
    box_indices: Any = None,
) -> Tensor:
    """Each box, `[y1, x1, y2, x2]` from 0 to 1, of its image, with aligned corners."""
    sources = either("box_indices", box_indices, "box_ind", box_ind)
    options = {"method": method, "extrapolation_value": extrapolation_value}
    return CropAndResize(image, boxes, sources, crop_size, name=name, **options)
