"""Converting pixels between dtypes and between colour spaces."""

from __future__ import annotations

from collections.abc import Callable, Sequence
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
    convert_to_tensor,
    dims,
    lowerable,
    name_scope,
)
from headrace.graph.batching import unchanged
from headrace.native import pixels
from headrace.ops import array, basics, math
from headrace.ops.common import widened

_LUMA = [0.2989, 0.5870, 0.1140]
_TO_YIQ = [
    [0.299, 0.59590059, 0.2115],
    [0.587, -0.27455667, -0.52273617],
    [0.114, -0.32134392, 0.31119955],
]
_FROM_YIQ = [
    [1, 1, 1],
    [0.95598634, -0.27201283, -1.10674021],
    [0.6208248, -0.64720424, 1.70423049],
]
_TO_YUV = [
    [0.299, -0.14714119, 0.61497538],
    [0.587, -0.28886916, -0.51496512],
    [0.114, 0.43601035, -0.10001026],
]
_FROM_YUV = [[1, 1, 1], [0, -0.394642334, 2.03206185], [1.13988303, -0.58062185, 0]]


def convert_image_dtype(
    image: Any, dtype: Any, saturate: bool = False, name: str | None = None
) -> Tensor:
    """The image in another dtype, rescaled: floats span [0, 1), integers their positive range."""
    image, dtype = convert_to_tensor(image, name="image"), dtypes.as_dtype(dtype)
    source = image.dtype.base_dtype
    if dtype is source:
        return basics.identity(image, name=name)
    if not (dtype.is_floating or dtype.is_integer):
        raise AttributeError("dtype must be either floating point or integer")
    cast = math.saturate_cast if saturate else math.cast
    with name_scope(name, "convert_image", [image]) as scope:
        if source.is_integer and dtype.is_integer:
            before, after = int(source.max) + 1, int(dtype.max) + 1
            if before > after:
                return cast(image // (before // after), dtype, name=scope)
            return math.multiply(cast(image, dtype), after // before, name=scope)
        if source.is_integer:
            return math.multiply(math.cast(image, dtype), 1 / source.max, name=scope)
        if dtype.is_integer:
            return cast(image * (dtype.max + 0.5), dtype, name=scope)
        return math.cast(image, dtype, name=scope)


def rgb_to_grayscale(images: Any, name: str | None = None) -> Tensor:
    """The brightness of each pixel, in one channel."""
    with name_scope(name, "rgb_to_grayscale", [images]) as scope:
        images = convert_to_tensor(images, name="images")
        gray = math.tensordot(convert_image_dtype(images, dtypes.float32), _LUMA, [-1, -1])
        return convert_image_dtype(array.expand_dims(gray, -1), images.dtype.base_dtype, name=scope)


def grayscale_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """One channel, three times over."""
    with name_scope(name, "grayscale_to_rgb", [images]) as scope:
        images = convert_to_tensor(images, name="images")
        if images.dims is not None and (len(images.dims) < 2 or images.dims[-1] not in (1, None)):
            raise ValueError(
                f"Last dimension of a grayscale image should be size 1: {images.shape}"
            )
        result = array.concat([images] * 3, -1, name=scope)
        result.set_shape(images.shape[:-1].concatenate([3]))
        return result


def _mixed(images: Any, matrix: Any) -> Tensor:
    images = convert_to_tensor(images, name="images")
    return math.tensordot(images, convert_to_tensor(matrix, images.dtype.base_dtype), 1)


def rgb_to_yiq(images: Any) -> Tensor:
    """Pixels from 0 to 1, in the colour space of NTSC."""
    return _mixed(images, _TO_YIQ)


def yiq_to_rgb(images: Any) -> Tensor:
    """The inverse of `rgb_to_yiq`."""
    return _mixed(images, _FROM_YIQ)


def rgb_to_yuv(images: Any) -> Tensor:
    """Pixels from 0 to 1, in the colour space of PAL."""
    return _mixed(images, _TO_YUV)


def yuv_to_rgb(images: Any) -> Tensor:
    """The inverse of `rgb_to_yuv`."""
    return _mixed(images, _FROM_YUV)


def three_channels(images: Fact) -> Dims:
    shape = dims.with_rank_at_least(images.dims, 1)
    if shape and shape[-1] not in (3, None):
        raise ValueError(f"input must have 3 channels but instead has {shape[-1]} channels")
    return shape and (*shape[:-1], 3)


#: `change(xp, *channels, amount)` gives a pixel's three channels.
Change = Callable[..., Sequence[Array]]


@lowerable
def each_pixel(xp: Namespace, images: Array, change: Change, amount: Array) -> Array:
    """There is one amount, or one for each item along the first axis."""
    amount = amount.reshape(amount.shape + (1,) * (images.ndim - 1 - amount.ndim))
    return xp.stack(change(xp, *(widened(images[..., at]) for at in range(3)), amount), -1)


@each_pixel.on("numpy")
def _in_vectors(xp: Namespace, images: Array, change: Change, amount: Array) -> Array:
    return pixels.recolored(widened(images), change, amount)


def value_and_chroma(xp: Namespace, red: Array, green: Array, blue: Array) -> tuple[Array, Array]:
    """Each pixel's greatest channel, and how far below that its least is."""
    value = xp.maximum(xp.maximum(red, green), blue)
    return value, value - xp.minimum(xp.minimum(red, green), blue)


def hue_and_range(xp: Namespace, red: Array, green: Array, blue: Array) -> tuple[Array, ...]:
    """Each pixel's hue from 0 to 1, its value and its chroma."""
    value, chroma = value_and_chroma(xp, red, green, blue)
    is_red, is_green = red == value, green == value
    lead = xp.where(is_red, green - blue, xp.where(is_green, blue - red, red - green))
    sixths = lead / xp.where(chroma > 0, chroma, 1)
    hue = xp.where(is_red, sixths, xp.where(is_green, sixths + 2, sixths + 4)) / 6
    return xp.where(hue < 0, hue + 1, hue), value, chroma


def from_hue_and_range(xp: Namespace, hue: Array, value: Array, chroma: Array) -> list[Array]:
    sixths = hue * 6
    ramps = xp.abs(sixths - 3) - 1, 2 - xp.abs(sixths - 2), 2 - xp.abs(sixths - 4)
    return [value - chroma * (1 - xp.clip(ramp, 0, 1)) for ramp in ramps]


def saturation(xp: Namespace, value: Array, chroma: Array) -> Array:
    return xp.where(value > 0, chroma / xp.where(value > 0, value, 1), 0)


def _to_hsv(xp: Namespace, red: Array, green: Array, blue: Array, _: Array) -> Sequence[Array]:
    hue, value, chroma = hue_and_range(xp, red, green, blue)
    return hue, saturation(xp, value, chroma), value


def _to_rgb(xp: Namespace, hue: Array, strength: Array, value: Array, _: Array) -> Sequence[Array]:
    return from_hue_and_range(xp, hue, value, strength * value)


def _conversion(name: str, change: Change) -> Op:
    op, unused = Op(f"{name}(images: T, *, T: floats = float32) -> output: T"), np.zeros((), "f")
    op.shape(three_channels)
    op.kernel(lambda xp, images: each_pixel(xp, images, change, unused))
    op.batched(unchanged)
    return op


RGBToHSV, HSVToRGB = _conversion("RGBToHSV", _to_hsv), _conversion("HSVToRGB", _to_rgb)


def rgb_to_hsv(images: Any, name: str | None = None) -> Tensor:
    """Hue, saturation and value, all from 0 to 1."""
    return RGBToHSV(images, name=name)


def hsv_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """The inverse of `rgb_to_hsv`."""
    return HSVToRGB(images, name=name)
