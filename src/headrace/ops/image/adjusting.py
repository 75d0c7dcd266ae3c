"""Changing an image's brightness, contrast and colour, by a given or a random amount."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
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
    convert_to_tensor,
    dims,
    lowerable,
    name_scope,
)
from headrace.graph.batching import unchanged
from headrace.native import pixels
from headrace.ops import array, math, random
from headrace.ops.common import widened
from headrace.ops.image import codecs, color_spaces, layout
from headrace.ops.image.color_spaces import (
    convert_image_dtype,
    each_pixel,
    from_hue_and_range,
    hue_and_range,
)


def _adjustment(name: str, amount: str, is_color: bool) -> Op:
    op = Op(f"{name}(images: T, {amount}: float32, *, T: float16 | float32 = float32) -> output: T")

    @op.shape
    def shape(images: Fact, by: Fact) -> Dims:
        dims.with_rank(by.dims, 0, f"{amount} must be scalar: its shape")
        dims.with_rank_at_least(images.dims, 3)
        return color_spaces.three_channels(images) if is_color else images.dims

    op.batched(unchanged)
    return op


AdjustContrast = _adjustment("AdjustContrastv2", "contrast_factor", is_color=False)
AdjustHue = _adjustment("AdjustHue", "delta", is_color=True)
AdjustSaturation = _adjustment("AdjustSaturation", "scale", is_color=True)


@lowerable
def _contrasted(xp: Namespace, images: Array, factor: Array) -> Array:
    """There is one factor, or one for each item along the first axis."""
    factor = factor.reshape(factor.shape + (1,) * (images.ndim - factor.ndim))
    # An axis at a time: one running float32 sum over a whole image drifts.
    height, width = images.shape[-3:-1]
    mean = xp.sum(xp.sum(images, -3, keepdims=True) / height, -2, keepdims=True) / width
    return (images - mean) * factor + mean


@_contrasted.on("numpy")
def _of_few_channels(xp: Namespace, images: Array, factor: Array) -> Array:
    return pixels.contrasted(images, factor) if images.shape[-1] <= 4 else NotImplemented


AdjustContrast.kernel(lambda xp, images, factor: _contrasted(xp, widened(images), factor))


@AdjustContrast.gradient
def _contrast_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    images, factor = op.inputs
    deviation = images - math.reduce_mean(images, [-3, -2], True)
    return [
        AdjustContrast(grad, factor),
        math.cast(math.reduce_sum(grad * deviation), factor.dtype),
    ]


def turned(xp: Namespace, red: Array, green: Array, blue: Array, delta: Array) -> list[Array]:
    hue, value, chroma = hue_and_range(xp, red, green, blue)
    return from_hue_and_range(xp, hue + delta - xp.floor(hue + delta), value, chroma)


def saturated(xp: Namespace, red: Array, green: Array, blue: Array, scale: Array) -> list[Array]:
    """A hue stays as it is if each channel's distance from the greatest is multiplied alike."""
    value, chroma = color_spaces.value_and_chroma(xp, red, green, blue)
    strength = xp.clip(color_spaces.saturation(xp, value, chroma) * scale, 0, 1)
    growth = strength * value / xp.where(chroma > 0, chroma, 1)
    return [value - (value - channel) * growth for channel in (red, green, blue)]


AdjustHue.kernel(lambda xp, images, delta: each_pixel(xp, images, turned, delta))
AdjustSaturation.kernel(lambda xp, images, scale: each_pixel(xp, images, saturated, scale))

Standardize = Op("Standardize(images: T, *, T: float16 | float32) -> output: T", is_own=True)
Standardize.shape(lambda images: dims.with_rank_at_least(images.dims, 3))
Standardize.batched(unchanged)
_IMAGE_AXES = [-1, -2, -3]


@lowerable
def _standardized(xp: Namespace, images: Array) -> Array:
    axes, count = tuple(_IMAGE_AXES), xp.known(prod(images.shape[-3:]), int).astype(np.float32)
    deviations = images - xp.sum(images, axes, keepdims=True) / count
    spread = xp.sqrt(xp.sum(deviations * deviations, axes, keepdims=True) / count)
    return deviations / xp.maximum(spread, 1 / xp.sqrt(count))


_standardized.on("numpy")(lambda xp, images: pixels.standardized(images))
Standardize.kernel(lambda xp, images: _standardized(xp, widened(images)))


def _variance_and_least(images: Tensor) -> tuple[Tensor, Tensor]:
    count = math.cast(math.reduce_prod(array.shape(images)[-3:]), images.dtype)
    return math.reduce_variance(images, _IMAGE_AXES, True), 1 / count


@Standardize.portable
def _standardized_in_parts(op: Operation, images: Tensor) -> Tensor:
    spread = math.sqrt(math.maximum(*_variance_and_least(images)))
    return (images - math.reduce_mean(images, _IMAGE_AXES, True)) / spread


@Standardize.gradient
def _standardized_gradient(op: Operation, grad: Tensor) -> Tensor:
    (result,), (variance, least) = op.outputs, _variance_and_least(op.inputs[0])
    pull = math.reduce_mean(grad * result, _IMAGE_AXES, True) * math.cast(
        variance >= least, grad.dtype
    )
    centered = grad - math.reduce_mean(grad, _IMAGE_AXES, True)
    return (centered - result * pull) * math.rsqrt(math.maximum(variance, least))


def _in_floats(
    change: Callable[[Tensor], Tensor], image: Any, name: str | None, default_name: str
) -> Tensor:
    """`change` of the image as floats from 0 to 1, back in the image's own dtype."""
    with name_scope(name, default_name, [image]):
        image = convert_to_tensor(image, name="image")
        dtype = image.dtype.base_dtype
        if dtype not in (dtypes.float16, dtypes.float32):
            image = convert_image_dtype(image, dtypes.float32)
        return convert_image_dtype(change(image), dtype, saturate=True)


def adjust_brightness(image: Any, delta: Any) -> Tensor:
    """`delta` added to every value, on the scale of floats."""
    return _in_floats(lambda x: x + math.cast(delta, x.dtype), image, None, "adjust_brightness")


def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    """Each value's distance from the mean of its channel, multiplied."""
    return _in_floats(lambda x: AdjustContrast(x, contrast_factor), images, None, "adjust_contrast")


def adjust_gamma(image: Any, gamma: Any = 1, gain: Any = 1) -> Tensor:
    """`gain * image ** gamma`, on the scale of floats."""
    condition = gamma >= 0, "Gamma should be a non-negative real number."
    return _in_floats(
        lambda x: gain * layout.checked(x, condition) ** gamma, image, None, "adjust_gamma"
    )


def adjust_hue(image: Any, delta: Any, name: str | None = None) -> Tensor:
    """Each hue moved by `delta` of a whole turn."""
    return _in_floats(lambda x: AdjustHue(x, delta), image, name, "adjust_hue")


def adjust_saturation(image: Any, saturation_factor: Any, name: str | None = None) -> Tensor:
    """Each saturation multiplied, up to 1."""
    return _in_floats(
        lambda x: AdjustSaturation(x, saturation_factor), image, name, "adjust_saturation"
    )


def adjust_jpeg_quality(image: Any, jpeg_quality: Any, name: str | None = None) -> Tensor:
    """The image after a trip through JPEG at a quality from 0 to 100."""
    with name_scope(name, "adjust_jpeg_quality", [image]):
        image = convert_to_tensor(image, name="image")
        saved = convert_image_dtype(image, dtypes.uint8)
        saved = codecs.decode_jpeg(codecs.EncodeJpegVariableQuality(saved, jpeg_quality))
        saved.set_shape(image.shape)
        return convert_image_dtype(saved, image.dtype.base_dtype)


def per_image_standardization(image: Any) -> Tensor:
    """Each image with mean 0 and variance 1, in its own dtype: cast integers to floats first."""
    return _in_floats(Standardize, layout.as_images(image), None, "per_image_standardization")


def _factor(lower: float, upper: float, seed: int | None) -> Tensor:
    if upper <= lower:
        raise ValueError("upper must be > lower.")
    if lower < 0:
        raise ValueError("lower must be non-negative.")
    return random.random_uniform([], lower, upper, seed=seed)


def _delta(max_delta: float, seed: int | None) -> Tensor:
    if max_delta < 0:
        raise ValueError("max_delta must be non-negative.")
    return random.random_uniform([], -max_delta, max_delta, seed=seed)


def random_brightness(image: Any, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_brightness` by up to `max_delta` either way."""
    return adjust_brightness(image, _delta(max_delta, seed))


def random_contrast(image: Any, lower: float, upper: float, seed: int | None = None) -> Tensor:
    """`adjust_contrast` by a factor between `lower` and `upper`."""
    return adjust_contrast(image, _factor(lower, upper, seed))


def random_hue(image: Any, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_hue` by up to `max_delta` either way."""
    if max_delta > 0.5:
        raise ValueError("max_delta must be <= 0.5.")
    return adjust_hue(image, _delta(max_delta, seed))


def random_saturation(image: Any, lower: float, upper: float, seed: int | None = None) -> Tensor:
    """`adjust_saturation` by a factor between `lower` and `upper`."""
    return adjust_saturation(image, _factor(lower, upper, seed))


def random_jpeg_quality(
    image: Any, min_jpeg_quality: int, max_jpeg_quality: int, seed: int | None = None
) -> Tensor:
    """`adjust_jpeg_quality` at a quality drawn on each run."""
    if not 0 <= min_jpeg_quality < max_jpeg_quality <= 100:
        raise ValueError("jpeg encoding range must be between 0 and 100, with the least first.")
    quality = random.random_uniform([], min_jpeg_quality, max_jpeg_quality, dtypes.int32, seed)
    return adjust_jpeg_quality(image, quality)
