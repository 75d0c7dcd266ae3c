"""Which source pixels, at what weights, make each pixel along one axis of a resized image.

By default pixel `i` samples at `i * scale` from the corner. Positions are worked out in float32,
since a position that rounds the other way would choose another pixel.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from headrace.graph import Array, Namespace
from headrace.graph.kernels import NUMPY
from headrace.native import resampling
from headrace.native.resampling import Blends

_CUBIC_STEPS = 1024  # TensorFlow reads its cubic weights from a table of this size


class Taps(NamedTuple):
    """Both are `[size after, pixels read]`."""

    places: Array
    weights: Array

    def matrix(self, xp: Namespace, before: int) -> Array:
        after = self.places.shape[0]
        index = xp.broadcast_arrays(xp.arange(after)[:, None], self.places)
        return xp.scatter(xp.zeros((after, before), np.float32), (*index,), self.weights, "add")


#: Given `xp`, the sizes before and after, `align_corners` and `half_pixel_centers`. NumPy will do
#: for `xp` unless a size is a symbol.
Sampler = Callable[[Namespace, int, int, bool, bool], Taps]


def _blends(
    xp: Namespace, sampler: Sampler, before: int, after: int, alignment: Any, is_transposed: bool
) -> Blends:
    places, weights = sampler(xp, before, after, *alignment)
    made = Blends(xp.arange(after + 1) * places.shape[1], places.ravel(), weights.ravel())
    return resampling.transposed(made, before) if is_transposed else made


_fixed_blends = functools.lru_cache(maxsize=2048)(functools.partial(_blends, NUMPY))


def blends(
    xp: Namespace,
    sampler: Sampler,
    before: Any,
    after: Any,
    alignment: Any,
    is_transposed: bool = False,
) -> list[Blends]:
    """The taps down and across, for generated code. Transposed ones lead back to `before`."""
    return [
        _fixed_blends(sampler, old, new, alignment, is_transposed)
        if type(old) is type(new) is int
        else _blends(xp, sampler, old, new, alignment, is_transposed)
        for old, new in zip(before, after, strict=True)
    ]


def _scale(xp: Namespace, before: int, after: int, align_corners: bool) -> Array:
    shorter = int(align_corners and after > 1)
    old, new = (xp.known(size - shorter, np.int64).astype(np.float32) for size in (before, after))
    return old / new


def _positions(
    xp: Namespace, before: int, after: int, align_corners: bool, centered: bool
) -> Array:
    """From the edge of the image."""
    half = np.float32(0.5 if centered else 0)
    return (xp.arange(after, dtype=np.float32) + half) * _scale(xp, before, after, align_corners)


def _inside(xp: Namespace, places: Array, before: int) -> Array:
    return xp.clip(places, 0, before - 1).astype(np.int32)


def nearest(xp: Namespace, before: int, after: int, align_corners: bool, centered: bool) -> Taps:
    positions = _positions(xp, before, after, align_corners, centered)
    places = xp.floor(positions.astype(np.float64) + (0.5 if align_corners else 0))
    return Taps(_inside(xp, places[:, None], before), xp.ones((after, 1), np.float32))


def linear(xp: Namespace, before: int, after: int, align_corners: bool, centered: bool) -> Taps:
    positions = _positions(xp, before, after, align_corners, centered) - 0.5 * centered
    fraction = positions - xp.floor(positions)
    places = xp.stack([xp.floor(positions), xp.ceil(positions)], 1)
    return Taps(_inside(xp, places, before), xp.stack([1 - fraction, fraction], 1))


def cubic(xp: Namespace, before: int, after: int, align_corners: bool, centered: bool) -> Taps:
    positions = _positions(xp, before, after, align_corners, centered)[:, None] - 0.5 * centered
    offsets = np.arange(-1, 3)
    places = xp.floor(positions) + offsets
    x = xp.abs(xp.rint((positions - xp.floor(positions)) * _CUBIC_STEPS) / _CUBIC_STEPS - offsets)
    a = -0.5 if centered else -0.75
    weights = xp.where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1, (((x - 5) * x + 8) * x - 4) * a)
    if centered:
        weights = weights * (places == _inside(xp, places, before))
        weights /= weights.sum(axis=1, keepdims=True)
    return Taps(_inside(xp, places, before), weights.astype(np.float32))


def area(xp: Namespace, before: int, after: int, align_corners: bool, centered: bool) -> Taps:
    scale = _scale(xp, before, after, align_corners)
    if not scale:  # one pixel, stretched between aligned corners
        return nearest(xp, before, after, align_corners, centered)
    edges = np.arange(after + 1, dtype=np.float32)[:, None] * scale
    starts, ends = edges[:-1], edges[1:]
    places = np.floor(starts) + np.arange((np.ceil(ends) - np.floor(starts)).max())
    covered = np.maximum(np.minimum(places + 1, ends) - np.maximum(places, starts), 0)
    return Taps(_inside(xp, places, before), (covered / scale).astype(np.float32))
