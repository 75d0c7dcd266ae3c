"""Which source pixels, at what weights, make each pixel along one axis of a resized image.

By default pixel `i` samples at `i * scale` from the corner. Positions are worked out in float32,
since a position that rounds the other way would choose another pixel.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from headrace.native.resampling import Blends

_CUBIC_STEPS = 1024  # TensorFlow reads its cubic weights from a table of this size


class Taps(NamedTuple):
    """Both are `[size after, pixels read]`."""

    places: np.ndarray
    weights: np.ndarray

    def matrix(self, before: int) -> np.ndarray:
        matrix = np.zeros((len(self.places), before), np.float32)
        np.add.at(matrix, (np.arange(len(matrix))[:, None], self.places), self.weights)
        return matrix


#: Given the sizes before and after, `align_corners` and `half_pixel_centers`.
Sampler = Callable[[int, int, bool, bool], Taps]


@functools.lru_cache(maxsize=2048)
def blends(sampler: Sampler, before: int, *others: Any, transposed: bool = False) -> Blends:
    """The taps, for generated code. Those of the transpose lead back to `before` pixels."""
    taps = sampler(before, *others)
    width, places, weights = taps.places.shape[1], taps.places.ravel(), taps.weights.ravel()
    if not transposed:
        return Blends(np.arange(0, places.size + 1, width), places, weights, width)
    order, counts = places.argsort(kind="stable"), np.bincount(places, minlength=before)
    starts = np.concatenate([[0], counts.cumsum()])
    return Blends(starts, (order // width).astype(np.int32), weights[order], int(counts.max()))


def _scale(before: int, after: int, align_corners: bool) -> np.float32:
    shorter = int(align_corners and after > 1)
    return np.float32(before - shorter) / np.float32(after - shorter)


def _positions(before: int, after: int, align_corners: bool, centered: bool) -> np.ndarray:
    half = np.float32(0.5 if centered else 0)
    return (np.arange(after, dtype=np.float32) + half) * _scale(before, after, align_corners) - half


def _inside(places: np.ndarray, before: int) -> np.ndarray:
    return np.clip(places, 0, before - 1).astype(np.int32)


def nearest(before: int, after: int, align_corners: bool, centered: bool) -> Taps:
    half = np.float32(0.5 if centered else 0)
    positions = (np.arange(after, dtype=np.float32) + half) * _scale(before, after, align_corners)
    places = np.floor(positions.astype(np.float64) + (0.5 if align_corners else 0))
    return Taps(_inside(places[:, None], before), np.ones((after, 1), np.float32))


def linear(before: int, after: int, align_corners: bool, centered: bool) -> Taps:
    positions = _positions(before, after, align_corners, centered)
    fraction = positions - np.floor(positions)
    places = np.stack([np.floor(positions), np.ceil(positions)], 1)
    return Taps(_inside(places, before), np.stack([1 - fraction, fraction], 1))


def cubic(before: int, after: int, align_corners: bool, centered: bool) -> Taps:
    positions = _positions(before, after, align_corners, centered)[:, None]
    offsets = np.arange(-1, 3)
    places = np.floor(positions) + offsets
    x = np.abs(np.rint((positions - np.floor(positions)) * _CUBIC_STEPS) / _CUBIC_STEPS - offsets)
    a = -0.5 if centered else -0.75
    weights = np.where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1, (((x - 5) * x + 8) * x - 4) * a)
    if centered:
        weights = weights * (places == _inside(places, before))
        weights /= weights.sum(axis=1, keepdims=True)
    return Taps(_inside(places, before), weights.astype(np.float32))


def area(before: int, after: int, align_corners: bool, centered: bool) -> Taps:
    scale = _scale(before, after, align_corners)
    if not scale:  # one pixel, stretched between aligned corners
        return nearest(before, after, align_corners, centered)
    edges = np.arange(after + 1, dtype=np.float32)[:, None] * scale
    starts, ends = edges[:-1], edges[1:]
    places = np.floor(starts) + np.arange((np.ceil(ends) - np.floor(starts)).max())
    covered = np.maximum(np.minimum(places + 1, ends) - np.maximum(places, starts), 0)
    return Taps(_inside(places, before), (covered / scale).astype(np.float32))
