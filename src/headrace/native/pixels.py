"""Passes over images that work on each pixel's channels, or on each image's mean."""

from __future__ import annotations

import math
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.native import code, functions, memory, pool
from headrace.native.code import DOUBLE, FLOAT, Type, Value
from headrace.native.kernels import kernel
from headrace.native.translator import routine

#: As much of NumPy as a function of colours may use.
VECTORS = types.SimpleNamespace(
    where=code.select,
    maximum=functions.maximum,
    minimum=functions.minimum,
    abs=abs,
    floor=functions.floor,
    clip=lambda x, least, most: code.select(x < least, least, code.select(x > most, most, x)),
)
_PIXELS_IN_PART = 2048
#: A float32 sum takes this many vectors before it is added to one in float64.
_RUN = 32


def planes(pixels: Value, depth: int) -> list[Value]:
    """A vector for each channel."""
    count = pixels.type.lanes
    return [pixels.shuffled(pixels, range(first, count, depth)) for first in range(depth)]


def interleaved(channels: Sequence[Value]) -> Value:
    """Up to four vectors, as one of whole pixels."""
    count, depth = channels[0].type.lanes, len(channels)
    a, b, c, d = [*channels, *[channels[-1]] * (4 - depth)]
    both = range(2 * count)
    order = [channel * count + pixel for pixel in range(count) for channel in range(depth)]
    return a.shuffled(b, both).shuffled(c.shuffled(d, both), order)


def _changed(pixels: Value, change: Callable[..., Sequence[Value]], amount: Value) -> Value:
    return interleaved(change(VECTORS, *planes(pixels, 3), amount))


@kernel
def _recolor(
    start: Any, stop: Any, source: Any, amounts: Any, parts: Any, target: Any, *, change: Any
) -> None:
    lanes, size = 3 * functions.lanes(source.dtype), len(source) // len(amounts)
    for part in range(start, stop):
        image, number = divmod(part, parts)
        first = image * size + number * 3 * _PIXELS_IN_PART
        last = min(first + 3 * _PIXELS_IN_PART, (image + 1) * size)
        amount, spare = amounts[image], memory.stack(lanes, source.dtype)
        for i in range(first, last, lanes):
            here, there = source[i:], target[i:]
            if last - i < lanes:
                memory.clear(spare, lanes)
                memory.copy(spare, here, last - i)
                here, there = spare, spare
            there.store(0, _changed(here.load(0, lanes), change, amount))
            if last - i < lanes:
                memory.copy(target[i:], spare, last - i)


def recolored(images: np.ndarray, change: Callable[..., Any], amounts: np.ndarray) -> np.ndarray:
    """`change(xp, *channels, amount)` of each pixel of three. Each amount has an equal share."""
    result = np.empty(images.shape, images.dtype)
    if result.size:
        parts = -(-images.size // (3 * amounts.size * _PIXELS_IN_PART))
        given = np.ascontiguousarray(images), np.ascontiguousarray(amounts), parts, result
        pool.spread(_recolor, amounts.size * parts, 2 * images.size, *given, change=change)
    return result


@routine
def _sums(image: Any, size: Any, lanes: int, term: Any, center: Any) -> Any:
    """Each lane's sum of `term(x - center)`."""
    whole, total = size - size % lanes, code.constant(0, Type(DOUBLE, lanes))
    for first in range(0, whole, _RUN * lanes):
        run = code.constant(0, Type(FLOAT, lanes))
        for i in range(first, min(first + _RUN * lanes, whole), lanes):
            run += term(image.load(i, lanes) - center)
        total += run.to(DOUBLE)
    sums = memory.stack(lanes, DOUBLE)
    sums.store(0, total)
    for i in range(whole, size):
        sums[i - whole] += term(image[i] - center)
    return sums


def _same(x: Value) -> Value:
    return x


def _square(x: Value) -> Value:
    return x * x


@routine
def contrast(image: Any, size: Any, depth: int, factor: Any, out: Any) -> None:
    """Each value's distance from the mean of its channel, multiplied."""
    lanes = depth * functions.lanes(FLOAT)
    means, whole = memory.stack(lanes, FLOAT), size - size % lanes
    sums = _sums(image, size, lanes, _same, 0.0)
    for lane in range(depth, lanes):
        sums[lane % depth] += sums[lane]
    for lane in range(lanes):
        means[lane] = sums[lane % depth] / (size // depth)
    mean = means.load(0, lanes)
    for i in range(0, whole, lanes):
        out.store(i, (image.load(i, lanes) - mean) * factor + mean)
    for i in range(whole, size):
        out[i] = (image[i] - means[i - whole]) * factor + means[i - whole]


@routine
def standardize(image: Any, size: Any, depth: int, unused: Any, out: Any) -> None:
    """The image less its mean, over its deviation or `1 / sqrt(size)` if that is more."""
    lanes = 4 * functions.lanes(FLOAT)
    whole = size - size % lanes
    total = _sums(image, size, lanes, _same, 0.0).load(0, lanes).folded(Value.__add__)
    mean = np.float32(total / size)
    squares = _sums(image, size, lanes, _square, mean).load(0, lanes).folded(Value.__add__)
    spread = np.float32(max(math.sqrt(squares / size), 1 / math.sqrt(size)))
    for i in range(0, whole, lanes):
        out.store(i, (image.load(i, lanes) - mean) / spread)
    for i in range(whole, size):
        out[i] = (image[i] - mean) / spread


@kernel
def _each_image(
    start: Any, stop: Any, source: Any, amounts: Any, size: Any, target: Any, *, change: Any,
    depth: int,
) -> None:  # fmt: skip
    sharing = len(source) // size // len(amounts)
    for number in range(start, stop):
        first = number * size
        change(source[first:], size, depth, amounts[number // sharing], target[first:])


def _changed_whole(images: np.ndarray, change: routine, amounts: Any, depth: int) -> np.ndarray:
    result, size = np.empty(images.shape, FLOAT), math.prod(images.shape[-3:])
    if result.size:
        given = np.ascontiguousarray(images), np.ascontiguousarray(amounts), size, result
        count = images.size // size
        pool.spread(_each_image, count, 2 * images.size, *given, change=change, depth=depth)
    return result


def contrasted(images: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Each factor has an equal share of the images, which are float32 with a few channels."""
    return _changed_whole(images, contrast, factors, images.shape[-1])


def standardized(images: np.ndarray) -> np.ndarray:
    return _changed_whole(images, standardize, np.zeros(1, FLOAT), 1)
