"""Resizing images."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Namespace,
    Op,
    Operation,
    Tensor,
    as_dims,
    convert_to_tensor,
    lowerable,
    name_scope,
)
from headrace.graph.batching import Site
from headrace.native import resampling
from headrace.ops import array, math
from headrace.ops.common import named, require, widened
from headrace.ops.image import cropping, layout, sampling
from headrace.ops.image.sampling import Sampler, Taps

_ALIGNMENT = "align_corners: bool = False, half_pixel_centers: bool = False"


def _along(xp: Namespace, images: Array, axis: int, taps: Taps, sampler: Sampler) -> Array:
    read = [xp.take(images, places, axis=axis, mode="clip") for places in taps.places.T]
    if sampler is sampling.nearest:
        return read[0]
    weights = taps.weights.T.reshape(len(read), -1, *[1] * (3 - axis))
    if sampler is sampling.linear:  # in this form a flat region stays exactly flat
        first, second = (x.astype(np.float32) for x in read)
        return first + (second - first) * weights[1]
    return sum(x.astype(np.float32) * weight for x, weight in zip(read, weights, strict=True))


@lowerable
def _resized(xp: Namespace, images: Array, size: Any, sampler: Sampler, alignment: Any) -> Array:
    for axis in 2, 1:
        sizes = images.shape[axis], size[axis - 1]
        taps = sampler(xp.for_sizes(*sizes), *sizes, *alignment)
        images = _along(xp, images, axis, taps, sampler)
    return images


@_resized.on("numpy", "native")
def _in_one_pass(
    xp: Namespace, images: Array, size: Any, sampler: Sampler, alignment: Any
) -> Array:
    images = xp.asarray(images)
    down, across = sampling.blends(xp, sampler, images.shape[1:3], size, alignment)
    if sampler is sampling.nearest:
        return resampling.picked(images, down.places, across.places)
    return resampling.blended(widened(images), down, across, sampler is sampling.linear)


def _alignment(xp: Namespace, op: Operation) -> tuple[bool, bool]:
    corners, centered = op.attrs["align_corners"], op.attrs.get("half_pixel_centers", False)
    require(
        xp,
        not (corners and centered),
        "If half_pixel_centers is True, align_corners must be False.",
    )
    return corners, centered


def _for_all_records(site: Site, images: Array, size: Array) -> Array:
    resized = site.kernel(images.reshape(-1, *images.shape[2:]), size)
    return resized.reshape(*images.shape[:2], *resized.shape[1:])


def _resizing(name: str, sampler: Sampler, result: str, attrs: str = _ALIGNMENT) -> Op:
    definition = Op(
        f"{name}(images: T, size: int32, *, T: reals, {attrs}) -> resized_images: {result}",
        static=["size"],
    )
    definition.shape(layout.resized_dims)
    definition.batched(_for_all_records)

    @definition.kernel
    def kernel(xp: Namespace, images: Array, size: Array, *, op: Operation) -> Array:
        size = size.tolist()
        require(xp, all(n > 0 for n in size), f"output dimensions must be positive, not {size}")
        require(xp, all(images.shape[1:]), "input image must be of non-zero size")
        return _resized(xp, images, size, sampler, _alignment(xp, op))

    return definition


ResizeBilinear = _resizing("ResizeBilinear", sampling.linear, "float32")
ResizeBicubic = _resizing("ResizeBicubic", sampling.cubic, "float32")
ResizeNearestNeighbor = _resizing("ResizeNearestNeighbor", sampling.nearest, "T")
ResizeArea = _resizing("ResizeArea", sampling.area, "float32", "align_corners: bool = False")


@lowerable
def _spread(xp: Namespace, grad: Array, size: Any, sampler: Sampler, op: Operation) -> Array:
    """The transpose of resizing from `size`."""
    grad = widened(grad)
    for axis in 1, 2:
        before = size[axis - 1]
        table = xp.for_sizes(before, grad.shape[axis])
        matrix = sampler(table, before, grad.shape[axis], *_alignment(xp, op)).matrix(table, before)
        grad = xp.moveaxis(xp.tensordot(grad, matrix.astype(grad.dtype), (axis, 0)), -1, axis)
    return grad


@_spread.on("numpy", "native")
def _gathered_back(xp: Namespace, grad: Array, size: Any, sampler: Sampler, op: Operation) -> Array:
    grad, alignment = xp.asarray(widened(grad)), _alignment(xp, op)
    if grad.dtype.kind != "f" or not grad.size or any(n <= 0 for n in size):
        return NotImplemented
    blends = sampling.blends(xp, sampler, size, grad.shape[1:3], alignment, is_transposed=True)
    return resampling.collected(grad, *blends)


def _options(op: Operation) -> dict[str, Any]:
    return {name: op.attrs[name] for name in ("align_corners", "half_pixel_centers")}


def _differentiate(forward: Op, sampler: Sampler) -> None:
    backward = Op(
        f"{forward.name}Grad(grads: float32, original_image: T, *, T: floats, {_ALIGNMENT})"
        " -> output: T",
        shape_only=["original_image"],
    )
    backward.shape(lambda grad, images: images.dims)
    backward.kernel(lambda xp, grad, x, *, op: _spread(xp, grad, x.shape[1:3], sampler, op))

    @forward.gradient
    def gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
        images = op.inputs[0]
        return [backward(grad, images, **_options(op)) if images.dtype.is_floating else None, None]

    backward.gradient(
        lambda op, grad: [forward(grad, array.shape(op.inputs[0])[1:3], **_options(op)), None]
    )


_differentiate(ResizeBilinear, sampling.linear)
_differentiate(ResizeBicubic, sampling.cubic)

ResizeNearestNeighborGrad = Op(
    f"ResizeNearestNeighborGrad(grads: T, size: int32, *, T: reals, {_ALIGNMENT}) -> output: T",
    static=["size"],
)
ResizeNearestNeighborGrad.shape(layout.resized_dims)
ResizeNearestNeighborGrad.kernel(
    lambda xp, grad, size, *, op: _spread(xp, grad, size.tolist(), sampling.nearest, op)
)


@ResizeNearestNeighbor.gradient
@ResizeNearestNeighborGrad.gradient
def _nearest_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    is_forward = op.definition is ResizeNearestNeighbor
    transposed = ResizeNearestNeighborGrad if is_forward else ResizeNearestNeighbor
    return [transposed(grad, array.shape(op.inputs[0])[1:3], **_options(op)), None]


def _resizer(op: Op, public_name: str, how: str) -> Callable[..., Tensor]:
    def resize(
        images: Any,
        size: Any,
        align_corners: bool = False,
        name: str | None = None,
        half_pixel_centers: bool = False,
    ) -> Tensor:
        alignment = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
        return op(images, size, name=name, **alignment)

    return named(resize, public_name, f"A batch at `size`, {how}.")


resize_bilinear = _resizer(
    ResizeBilinear, "resize_bilinear", "in float32, each pixel interpolated from four"
)
resize_bicubic = _resizer(
    ResizeBicubic, "resize_bicubic", "in float32, each pixel interpolated from sixteen"
)
resize_nearest_neighbor = _resizer(
    ResizeNearestNeighbor, "resize_nearest_neighbor", "in its own dtype, each pixel copied from one"
)


def resize_area(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None
) -> Tensor:
    """A batch at `size`, in float32, each pixel the mean of the area that it covers."""
    return ResizeArea(images, size, align_corners=align_corners, name=name)


class ResizeMethod:
    """How `resize_images` samples."""

    BILINEAR = 0
    NEAREST_NEIGHBOR = 1
    BICUBIC = 2
    AREA = 3


_METHODS = dict(enumerate([ResizeBilinear, ResizeNearestNeighbor, ResizeBicubic, ResizeArea]))


def _as_floats(*numbers: Any) -> list[Tensor]:
    return [math.cast(number, dtypes.float32) for number in numbers]


def resize_images(
    images: Any,
    size: Any,
    method: int = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """An image or a batch at `size`, or as large as fits in it at the same aspect ratio.

    What is known to have that size already is returned as it is, in its own dtype.
    """
    with name_scope(name, "resize", [images, size]):
        images = convert_to_tensor(images, name="images")
        if images.dims is None:
            raise ValueError(
                "'images' contains no shape. Give its rank with set_shape([None, None, 3]), or "
                "decode it with decode_image(..., expand_animations=False)."
            )
        if len(images.dims) not in (3, 4):
            raise ValueError(f"'images' must have either 3 or 4 dimensions, not {images.shape}.")
        try:
            size = convert_to_tensor(size, dtypes.int32, name="size")
        except (TypeError, ValueError) as error:
            raise ValueError(f"'size' must be a 1-D int32 Tensor: {error}") from None
        if not size.shape.is_compatible_with([2]):
            raise ValueError("'size' must be a 1-D Tensor of 2 elements: new_height, new_width")
        if method not in _METHODS:
            raise ValueError(f"Resize method is not implemented: {method!r}. Use a ResizeMethod.")
        if preserve_aspect_ratio:
            current, limit = _as_floats(array.shape(images)[-3:-1], size)
            size = math.cast(math.round(math.reduce_min(limit / current) * current), dtypes.int32)
        if None not in images.dims[-3:-1] and as_dims(size) == images.dims[-3:-1]:
            return images
        return layout.on_batch(
            lambda batch: _METHODS[method](batch, size, align_corners=align_corners), images
        )


def resize_image_with_pad(
    image: Any,
    target_height: Any,
    target_width: Any,
    method: int = ResizeMethod.BILINEAR,
    align_corners: bool = False,
) -> Tensor:
    """The image as large as fits at its aspect ratio, centred among zeros."""
    with name_scope(None, "resize_image_with_pad", [image]):
        image = layout.checked(
            layout.one_or_batch(image),
            (target_width > 0, "target_width must be > 0."),
            (target_height > 0, "target_height must be > 0."),
        )
        current, target = _as_floats(array.shape(image)[-3:-1], [target_height, target_width])
        exact = current / math.reduce_max(current / target)
        size = math.cast(exact, dtypes.int32)
        offset = math.maximum(math.cast(math.floor((target - exact) / 2), dtypes.int32), 0)
        resized = resize_images(image, size, method, align_corners)
        return cropping.pad_to_bounding_box(
            resized, offset[0], offset[1], target_height, target_width
        )
