"""Cropping, padding, flipping and turning images."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor, convert_to_tensor, is_tensor, name_scope, value_of
from headrace.ops import array, control, math, random
from headrace.ops.image import layout


def _with_size(result: Tensor, image: Tensor, height: Any, width: Any) -> Tensor:
    assert image.dims is not None
    known = [None if is_tensor(size) else size for size in (height, width)]
    result.set_shape([*image.dims[:-3], *known, image.dims[-1]])
    return result


def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """The window of the target size whose top left corner is at the offsets."""
    with name_scope(None, "crop_to_bounding_box", [image]):
        image = layout.one_or_batch(image)
        *batch, height, width, _ = layout.sizes(image)
        image = layout.checked(
            image,
            (offset_width >= 0, "offset_width must be >= 0."),
            (offset_height >= 0, "offset_height must be >= 0."),
            (target_width > 0, "target_width must be > 0."),
            (target_height > 0, "target_height must be > 0."),
            (width >= target_width + offset_width, "width must be >= target + offset."),
            (height >= target_height + offset_height, "height must be >= target + offset."),
        )
        start = [*[0] * len(batch), offset_height, offset_width, 0]
        window = array.slice(image, start, [*[-1] * len(batch), target_height, target_width, -1])
        return _with_size(window, image, target_height, target_width)


def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """The image at the offsets, among zeros of the target size."""
    with name_scope(None, "pad_to_bounding_box", [image]):
        image = layout.one_or_batch(image)
        *batch, height, width, _ = layout.sizes(image)
        below, right = target_height - offset_height - height, target_width - offset_width - width
        image = layout.checked(
            image,
            (offset_height >= 0, "offset_height must be >= 0"),
            (offset_width >= 0, "offset_width must be >= 0"),
            (right >= 0, "width must be <= target - offset"),
            (below >= 0, "height must be <= target - offset"),
        )
        margins = [*[[0, 0]] * len(batch), [offset_height, below], [offset_width, right], [0, 0]]
        return _with_size(array.pad(image, margins), image, target_height, target_width)


def _not_negative(size: Any) -> Any:
    return math.maximum(size, 0) if is_tensor(size) else max(size, 0)


def resize_image_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    """The centre of the image at the target size, padded evenly with zeros where it is smaller."""
    with name_scope(None, "resize_image_with_crop_or_pad", [image]):
        image = layout.checked(
            layout.one_or_batch(image),
            (target_width > 0, "target_width must be > 0."),
            (target_height > 0, "target_height must be > 0."),
        )
        targets, crop_at, kept, pad_at = [target_height, target_width], [], [], []
        for size, target in zip(layout.sizes(image)[-3:-1], targets, strict=True):
            excess = _not_negative(size - target)
            crop_at.append(excess // 2)
            kept.append(size - excess)
            pad_at.append(_not_negative(target - size) // 2)
        return pad_to_bounding_box(crop_to_bounding_box(image, *crop_at, *kept), *pad_at, *targets)


def central_crop(image: Any, central_fraction: float) -> Tensor:
    """The middle `central_fraction` of the height and of the width."""
    with name_scope(None, "central_crop", [image]):
        if not 0 < central_fraction <= 1:
            raise ValueError("central_fraction must be within (0, 1]")
        if central_fraction == 1:
            return convert_to_tensor(image, name="image")
        image = layout.one_or_batch(image)
        margins, kept = [], []
        for size in layout.sizes(image)[-3:-1]:
            whole: Any = math.cast(size, dtypes.float64) if is_tensor(size) else size
            margin = (whole - whole * central_fraction) / 2
            margins.append(math.cast(margin, dtypes.int32) if is_tensor(size) else int(margin))
            kept.append(size - 2 * margins[-1])
        return crop_to_bounding_box(image, *margins, *kept)


def flip_left_right(image: Any) -> Tensor:
    """The mirror image."""
    with name_scope(None, "flip_left_right", [image]):
        return array.reverse(layout.one_or_batch(image), [-2])


def flip_up_down(image: Any) -> Tensor:
    """The image upside down."""
    with name_scope(None, "flip_up_down", [image]):
        return array.reverse(layout.one_or_batch(image), [-3])


def _random_flip(image: Any, axis: int, seed: int | None, name: str) -> Tensor:
    with name_scope(None, name, [image]) as scope:
        image = layout.one_or_batch(image)
        # The two forms read a draw in opposite ways, as seeded TensorFlow programs do.
        if image.shape.ndims == 3:
            flips = random.random_uniform([], seed=seed) < 0.5
            result = control.cond(
                flips, lambda: array.reverse(image, [axis]), lambda: image, name=scope
            )
        else:
            flips = random.random_uniform([layout.sizes(image)[0], 1, 1, 1], seed=seed) > 0.5
            result = array.where_v2(flips, array.reverse(image, [axis]), image, name=scope)
        result.set_shape(image.shape)
        return result


def random_flip_left_right(image: Any, seed: int | None = None) -> Tensor:
    """Each image, mirrored half of the time."""
    return _random_flip(image, -2, seed, "random_flip_left_right")


def random_flip_up_down(image: Any, seed: int | None = None) -> Tensor:
    """Each image, upside down half of the time."""
    return _random_flip(image, -3, seed, "random_flip_up_down")


def transpose(image: Any, name: str | None = None) -> Tensor:
    """The image with its height and width exchanged."""
    with name_scope(name, "transpose", [image]):
        image = layout.one_or_batch(image)
        return array.transpose(image, [1, 0, 2] if image.shape.ndims == 3 else [0, 2, 1, 3])


def rot90(image: Any, k: Any = 1, name: str | None = None) -> Tensor:
    """The image after `k` quarter turns anticlockwise."""
    with name_scope(name, "rot90", [image, k]):
        image = layout.one_or_batch(image)
        k = convert_to_tensor(k, dtypes.int32, name="k")
        k.shape.assert_has_rank(0)
        turns = [
            lambda: image,
            lambda: transpose(array.reverse(image, [-2])),
            lambda: array.reverse(image, [-3, -2]),
            lambda: array.reverse(transpose(image), [-2]),
        ]
        known = value_of(k)
        return control.switch_case(k % 4, turns) if known is None else turns[known % 4]()


def extract_patches(
    images: Any, sizes: Any, strides: Any, rates: Any, padding: str, name: str | None = None
) -> Tensor:
    """Each window of a batch, flattened along the last axis."""
    return array.extract_image_patches(images, sizes, strides, rates, padding, name)


def extract_glimpse(
    input: Any,
    size: Any,
    offsets: Any,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    name: str | None = None,
) -> Tensor:
    """A window of `size` around a point in each image, with noise where it overhangs.

    The noise is uniform over the image's range of values, or normal with its mean and spread.
    """
    with name_scope(name, "ExtractGlimpse", [input, size, offsets]):
        images = convert_to_tensor(input, dtypes.float32)
        size, centers = convert_to_tensor(size), convert_to_tensor(offsets, dtypes.float32)
        extent = array.shape(images)[1:3]
        span = math.cast(extent, dtypes.float32)
        centers = centers * span if normalized else centers
        centers = (centers + span) / 2 if centered else centers
        corners = math.cast(centers - math.cast(size, dtypes.float32) / 2, dtypes.int32)
        steps = array.stack(
            array.meshgrid(math.range(size[0]), math.range(size[1]), indexing="ij"), -1
        )
        places = corners[:, None, None] + steps
        inside = math.minimum(math.maximum(places, 0), extent - 1)
        windows = array.gather_nd(images, inside, batch_dims=1)
        low, high = (f(images, [1, 2, 3], True) for f in (math.reduce_min, math.reduce_max))
        if uniform_noise:
            noise = low + (high - low) * random.random_uniform(array.shape(windows))
        else:
            mean, spread = (f(images, [1, 2], True) for f in (math.reduce_mean, math.reduce_std))
            noise = mean + spread * random.random_normal(array.shape(windows))
            noise = math.minimum(math.maximum(noise, low), high)
        result = array.where_v2(
            math.reduce_all(math.equal(places, inside), -1, True), windows, noise
        )
        result.set_shape(layout.resized_dims(images, size))
        return result
