"""The axes of an image, `[height, width, channels]`, and of a batch of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.graph import Dims, Fact, Tensor, as_dims, convert_to_tensor, dims
from headrace.ops import array, basics, debugging


def as_images(image: Any) -> Tensor:
    """`image`, which must have at least three axes, none of them empty."""
    image = convert_to_tensor(image, name="image")
    if image.dims is not None and len(image.dims) < 3:
        raise ValueError(
            f"'image' must be at least three-dimensional, but has shape {image.shape}. For one "
            "channel, add an axis with tf.expand_dims(image, -1)."
        )
    if image.dims is not None and 0 in image.dims[-3:]:
        raise ValueError(f"all dims of 'image.shape' must be > 0: {image.shape}")
    return image


def one_or_batch(image: Any) -> Tensor:
    """An image or a batch. What has no known rank is taken for one image."""
    image = convert_to_tensor(image, name="image")
    if image.dims is None:
        image = array.ensure_shape(image, [None] * 3)
    elif len(image.dims) not in (3, 4):
        raise ValueError(
            f"'image' must have either 3 or 4 dimensions, but has shape {image.shape}."
        )
    return as_images(image)


def on_batch(function: Callable[[Tensor], Tensor], image: Tensor) -> Tensor:
    """`function` of a batch, applied to a batch or to one image."""
    if image.shape.ndims == 4:
        return function(image)
    return array.squeeze(function(array.expand_dims(image, 0)), [0])


def sizes(image: Tensor) -> list[Any]:
    """The size of each axis of a tensor of known rank: a number if known, otherwise a scalar."""
    assert image.dims is not None
    shape: Any = None if dims.is_full(image.dims) else array.shape(image)
    return [shape[axis] if size is None else size for axis, size in enumerate(image.dims)]


def checked(image: Tensor, *conditions: tuple[Any, str]) -> Tensor:
    """`image`, if each condition holds. ValueError for those that are already known to fail."""
    assertions = []
    for holds, message in conditions:
        if isinstance(holds, Tensor):
            assertions.append(debugging.Assert(holds, [message]))
        elif not holds:
            raise ValueError(message)
    return basics.with_dependencies(assertions, image) if assertions else image


def resized_dims(images: Fact, size: Fact) -> Dims:
    """The shape rule of an op that gives a batch the height and width in `size`."""
    batch, _, _, channels = dims.with_rank(images.dims, 4)
    dims.merge(size.dims, (2,))
    height, width = (n if n is None or n >= 0 else None for n in as_dims(size) or (None, None))
    return batch, height, width, channels
