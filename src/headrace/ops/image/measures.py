"""How alike two images are, and how rough one is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Tensor, convert_to_tensor, dims, name_scope, value_of
from headrace.ops import array, math, nn
from headrace.ops.image import layout
from headrace.ops.image.color_spaces import convert_image_dtype


def _comparable(a: Any, b: Any, max_val: Any) -> tuple[Tensor, Tensor, Tensor]:
    """Two images and their range, on the scale of floats."""
    a, b = layout.as_images(a), layout.as_images(b)
    if a.dims is not None and b.dims is not None:
        dims.merge(a.dims[-3:], b.dims[-3:])
    a, b, top = (
        convert_image_dtype(x, dtypes.float32) for x in (a, b, math.cast(max_val, a.dtype))
    )
    return a, b, top


def psnr(a: Any, b: Any, max_val: Any, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio of each pair of images, in decibels."""
    with name_scope(name, "PSNR", [a, b]):
        a, b, top = _comparable(a, b, max_val)
        error = math.reduce_mean(math.squared_difference(a, b), [-3, -2, -1])
        return (2 * math.log(top) - math.log(error)) * float(10 / np.log(10))


def _as_batch(x: Tensor) -> Tensor:
    return array.reshape(x, array.concat([[-1], array.shape(x)[-3:]], 0))


def _with_batch_of(like: Tensor, x: Tensor) -> Tensor:
    return array.reshape(x, array.concat([array.shape(like)[:-3], array.shape(x)[1:]], 0))


def _blurred(x: Tensor, size: int, sigma: float) -> Tensor:
    """The mean under a Gaussian window at each place where that fits, an axis at a time."""
    bell = math.exp(-0.5 * math.square((math.range(0.0, size) - (size - 1) / 2) / sigma))
    bell = array.tile((bell / math.reduce_sum(bell))[:, None, None], [1, array.shape(x)[-1], 1])
    batch = _as_batch(x)
    for window in bell[:, None], bell[None]:
        batch = nn.depthwise_conv2d_native(batch, window, [1, 1, 1, 1], "VALID")
    return _with_batch_of(x, batch)


def _similarities(
    a: Tensor, b: Tensor, top: Tensor, size: int, sigma: float, k1: float, k2: float
) -> tuple[Tensor, Tensor]:
    """For each channel, the SSIM, and the same without its term for luminance."""
    least: Any = math.reduce_min(array.shape(a)[-3:-1])
    least = least if value_of(least) is None else value_of(least)
    a = layout.checked(
        a, (least >= size, f"SSIM needs at least {size} pixels a side at each scale.")
    )
    mean_a, mean_b = _blurred(a, size, sigma), _blurred(b, size, sigma)
    cross, squares = 2 * mean_a * mean_b, math.square(mean_a) + math.square(mean_b)
    c1, c2 = math.square(k1 * top), math.square(k2 * top)
    covariance = 2 * _blurred(a * b, size, sigma) - cross
    variances = _blurred(math.square(a) + math.square(b), size, sigma) - squares
    structure = (covariance + c2) / (variances + c2)
    whole = structure * (cross + c1) / (squares + c1)
    return math.reduce_mean(whole, [-3, -2]), math.reduce_mean(structure, [-3, -2])


def ssim(
    img1: Any,
    img2: Any,
    max_val: Any,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """The structural similarity of each pair of images (Wang et al., 2004)."""
    with name_scope(None, "SSIM", [img1, img2]):
        inputs = _comparable(img1, img2, max_val)
        return math.reduce_mean(_similarities(*inputs, filter_size, filter_sigma, k1, k2)[0], -1)


def _halved(x: Tensor) -> Tensor:
    # Averaging what a window has of an odd edge is the same as repeating that edge.
    return _with_batch_of(x, nn.avg_pool(_as_batch(x), [1, 2, 2, 1], [1, 2, 2, 1], "SAME"))


def ssim_multiscale(
    img1: Any,
    img2: Any,
    max_val: Any,
    power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """`ssim` over scales that halve, each raised to its factor (Wang et al., 2003)."""
    with name_scope(None, "MS-SSIM", [img1, img2]):
        a, b, top = _comparable(img1, img2, max_val)
        product: Any = 1.0
        for scale, power in enumerate(power_factors):
            if scale:
                a, b = _halved(a), _halved(b)
            whole, structure = _similarities(a, b, top, filter_size, filter_sigma, k1, k2)
            product *= nn.relu(whole if scale == len(power_factors) - 1 else structure) ** power
        return math.reduce_mean(product, -1)


def _differences(images: Tensor) -> tuple[Tensor, Tensor]:
    return images[..., 1:, :, :] - images[..., :-1, :, :], images[..., 1:, :] - images[..., :-1, :]


def total_variation(images: Any, name: str | None = None) -> Tensor:
    """For each image, the sum of the absolute differences between neighbouring pixels."""
    with name_scope(name, "total_variation", [images]):
        down, across = _differences(layout.one_or_batch(images))
        return math.reduce_sum(abs(down), [-3, -2, -1]) + math.reduce_sum(abs(across), [-3, -2, -1])


def image_gradients(image: Any) -> tuple[Tensor, Tensor]:
    """The differences to the pixel below and to the one on the right; zero at the far edges."""
    image = convert_to_tensor(image)
    if image.shape.ndims != 4:
        raise ValueError(
            f"image_gradients expects a 4D tensor [batch, h, w, d], not {image.shape}."
        )
    down, across = _differences(image)
    none, after = [0, 0], [0, 1]
    return array.pad(down, [none, after, none, none]), array.pad(across, [none, none, after, none])


def sobel_edges(image: Any) -> Tensor:
    """The vertical and horizontal Sobel responses of a batch, along a new last axis."""
    x = array.pad(image, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
    down, across = x[:, 2:] - x[:, :-2], x[:, :, 2:] - x[:, :, :-2]
    down = down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:]
    return array.stack([down, across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]], -1)
