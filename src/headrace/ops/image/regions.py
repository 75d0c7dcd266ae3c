"""`crop_and_resize`: boxes cut from a batch, all at one size."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from headrace.graph import Array, Dims, Fact, Namespace, Op, Operation, Tensor, as_dims, dims
from headrace.ops import array
from headrace.ops.common import either, require
from headrace.ops.image import layout
from headrace.ops.math.segments import combine_rows

_BOXES = "boxes: float32, box_ind: int32"
_METHOD = "method: 'bilinear' | 'nearest' = 'bilinear'"


class _Axis(NamedTuple):
    """Where the crops sample along one axis, shaped to broadcast against them."""

    low: Array
    high: Array
    fraction: Array
    is_inside: Array
    #: How far each sample lies from the box's first edge to its second.
    progress: Array


def _axes(
    xp: Namespace, boxes: Array, shape: Any, crop: Any, method: str, for_boxes: bool = False
) -> list[_Axis]:
    axes = []
    for axis, count in enumerate(map(int, crop)):
        first, last, end = boxes[:, axis, None], boxes[:, axis + 2, None], int(shape[axis + 1]) - 1
        steps: Array = np.arange(count, dtype=np.float32)
        if count > 1:
            # The boxes' gradient jumps where a sample lies on a pixel, so rounding matters.
            if for_boxes:
                spacing = (last - first) * np.float32(end / (count - 1))
            else:
                spacing = xp.kept((last - first) * end) / xp.kept(xp.full_like(first, count - 1))
            positions = xp.kept(first * end) + xp.kept(steps * xp.kept(spacing))
            progress = steps / (count - 1)
            if xp.traced:
                # Fused arithmetic on an accelerator can push a sample on the edge just outside.
                edge = xp.clip(positions, 0, end)
                positions = xp.where(xp.abs(positions - edge) <= 2e-7 * end, edge, positions)
        else:
            positions, progress = (first + last) * 0.5 * end, steps + 0.5
        form = (-1, count, 1, 1) if axis == 0 else (-1, 1, count, 1)
        positions = positions.reshape(len(boxes), *form[1:])
        is_inside = (positions >= 0) & (positions <= end)
        positions = xp.where(is_inside, positions, 0)
        if method == "nearest":
            positions = xp.floor(positions + 0.5)
        low, high = xp.floor(positions), xp.ceil(positions)
        places = low.astype(np.int64), high.astype(np.int64)
        axes.append(_Axis(*places, positions - low, is_inside, progress.reshape(form)))
    return axes


def _corners(xp: Namespace, sources: Array, shape: Any, y: _Axis, x: _Axis) -> list[Array]:
    """The numbers, in the flattened batch, of the four pixels around each sample."""
    batch, height, width = map(int, shape[:3])
    xp.check(
        xp.all((sources >= 0) & (sources < batch)), "box_index has values outside [0, batch_size)"
    )
    tops = sources.astype(np.int64).reshape(-1, 1, 1, 1) * height
    return [((tops + row) * width + col)[..., 0] for row in y[:2] for col in x[:2]]


def _read(xp: Namespace, images: Array, corners: list[Array]) -> list[Array]:
    pixels = images.reshape(-1, images.shape[3])
    return [xp.take(pixels, at, axis=0, mode="clip").astype(np.float32) for at in corners]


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
    require(xp, size.min() > 0, f"crop dimensions must be positive, not {size}")
    y, x = _axes(xp, boxes, images.shape, size, method)
    a, b, c, d = _read(xp, images, _corners(xp, sources, images.shape, y, x))
    top, bottom = a + (b - a) * x.fraction, c + (d - c) * x.fraction
    crops = top + (bottom - top) * y.fraction
    return xp.where(y.is_inside & x.is_inside, crops, np.float32(extrapolation_value))


CropAndResizeGradImage = Op(
    f"CropAndResizeGradImage(grads: float32, {_BOXES}, image_size: int32, *, T: floats, {_METHOD})"
    " -> output: T",
    static=["image_size"],
)
CropAndResizeGradImage.shape(lambda grad, boxes, sources, size: dims.with_rank(as_dims(size), 4))


@CropAndResizeGradImage.kernel
def _for_images(
    xp: Namespace, grad: Array, boxes: Array, sources: Array, shape: Array, *, method: str
) -> Array:
    y, x = _axes(xp, boxes, shape, grad.shape[1:3], method)
    grad = xp.where(y.is_inside & x.is_inside, grad, 0)
    shares = [
        grad * u * v for u in (1 - y.fraction, y.fraction) for v in (1 - x.fraction, x.fraction)
    ]
    corners = xp.stack(_corners(xp, sources, shape, y, x))
    return combine_rows(xp, xp.stack(shares), corners, int(shape[:3].prod())).reshape(
        shape.tolist()
    )


CropAndResizeGradBoxes = Op(
    f"CropAndResizeGradBoxes(grads: float32, image: T, {_BOXES}, *, T: reals, {_METHOD})"
    " -> output: float32"
)
CropAndResizeGradBoxes.shape(lambda grad, images, boxes, sources: boxes.dims)


@CropAndResizeGradBoxes.kernel
def _for_boxes(xp: Namespace, grad: Array, images: Array, boxes: Array, sources: Array) -> Array:
    y, x = _axes(xp, boxes, images.shape, grad.shape[1:3], "bilinear", for_boxes=True)
    a, b, c, d = _read(xp, images, _corners(xp, sources, images.shape, y, x))
    grad = xp.where(y.is_inside & x.is_inside, grad, 0)
    down = grad * ((c - a) * (1 - x.fraction) + (d - b) * x.fraction) * (images.shape[1] - 1)
    across = grad * ((b - a) * (1 - y.fraction) + (d - c) * y.fraction) * (images.shape[2] - 1)
    edges = (
        down * (1 - y.progress),
        across * (1 - x.progress),
        down * y.progress,
        across * x.progress,
    )
    return xp.stack([edge.sum(axis=(1, 2, 3)) for edge in edges], 1)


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
