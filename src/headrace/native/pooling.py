"""Pooling over up to three axes, and its gradients. The axes after those are done as vectors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.native import functions, pool
from headrace.native.code import counting, select
from headrace.native.kernels import kernel
from headrace.native.translator import routine

_AXES = 0, 1, 2
#: These give an array like the input, and so one thread does all of an image.
_GRADIENTS = "to first", "to all", "to each"


class Axis(NamedTuple):
    length: int
    size: int = 1
    stride: int = 1
    #: The padding before it.
    low: int = 0
    places: int = 1


class Geometry(NamedTuple):
    images: int
    channels: int
    axes: np.ndarray
    rows: int
    taps: int
    work: int


def geometry_of(axes: Sequence[Axis]) -> Geometry | None:
    """None unless the window moves along three neighbouring axes at most, of a small image."""
    moving = [at for at, axis in enumerate(axes) if axis[1:4] != (1, 1, 0)] or [0]
    first, end = moving[0], moving[-1] + 1
    images, channels = (math.prod(a.length for a in part) for part in (axes[:first], axes[end:]))
    own = [Axis(1)] * (3 - end + first) + list(axes[first:end])
    work = math.prod(axis.places * min(axis.size, axis.length) for axis in axes)
    if len(own) > 3 or not work or channels * math.prod(axis.length for axis in own) >= 2**31:
        return None
    taps = math.prod(min(axis.size, axis.length) for axis in own)
    return Geometry(images, channels, np.array(own), own[0].places * own[1].places, taps, work)


@routine
def _covered(axis: Any, place: Any) -> Any:
    first = place * axis.stride - axis.low
    return max(first, 0), min(first + axis.size, axis.length), first < 0


@routine
def _list_taps(axes: Any, places: Any, channels: Any, taps: Any) -> Any:
    """Gives their number, and whether padding comes before the first."""
    deep, high, wide = [_covered(axes[n], places[n]) for n in _AXES]
    count = 0
    for z in range(deep[0], deep[1]):
        for y in range(high[0], high[1]):
            for x in range(wide[0], wide[1]):
                taps[count] = ((z * axes[1].length + y) * axes[2].length + x) * channels
                count += 1
    return count, deep[2] | high[2] | wide[2]


@routine
def _window(x: Any, taps: Any, count: Any, is_padded: Any, given: Any, out: Any, form: Any) -> Any:
    how, lanes = form
    if how == "to each":
        share = given.load(0, lanes) / count
        for tap in range(count):
            out[taps[tap]] = out.load(taps[tap], lanes) + share
    elif how == "mean":
        total = x.load(taps[0], lanes)
        for tap in range(1, count):
            total += x.load(taps[tap], lanes)
        out[0] = total / count
    else:
        best, winner = x.load(taps[0], lanes), taps.load(0).spread(lanes)
        if how == "to first":  # as in the plain form, where padding is minus infinity
            winner = select(~(best > -math.inf) & is_padded, -1, winner)
        for tap in range(1, count):
            value = x.load(taps[tap], lanes)
            winner = select(value > best, taps.load(tap), winner)
            best = functions.maximum(best, value)
        if how == "max":
            out[0] = best
        elif how == "place":
            return winner
        else:
            for tap in range(count):
                won = (
                    x.load(taps[tap], lanes) == best
                    if how == "to all"
                    else winner == taps.load(tap)
                )
                out[taps[tap]] = out.load(taps[tap], lanes) + select(won, given.load(0, lanes), 0)


@kernel
def _pool(
    start: Any,
    stop: Any,
    x: Any,
    grad: Any,
    out: Any,
    sizes: Any,
    channels: Any,
    room: Any,
    most: Any,
    *,
    form: Any,
) -> None:
    (how, lanes), taps = form, room[start * most :]
    axes = [Axis(*[sizes[5 * n + field] for field in range(5)]) for n in _AXES]
    rows, size = axes[0].places * axes[1].places, math.prod([a.length for a in axes]) * channels
    each = rows if how in _GRADIENTS else 1
    for number in range(start * each, stop * each):
        image, row = divmod(number, rows)
        depth, height = divmod(row, axes[1].places)
        for place in range(axes[2].places):
            count, is_padded = _list_taps(axes, (depth, height, place), channels, taps)
            for channel in range(0, channels, lanes or 1):
                whole = image * size + channel
                pooled = (number * axes[2].places + place) * channels + channel
                result = out[whole if how in _GRADIENTS else pooled :]
                found = _window(x[whole:], taps, count, is_padded, grad[pooled:], result, form)
                if how == "place":
                    offsets = counting(np.dtype(np.int64), range(lanes)) if lanes else 0
                    result[0] = found + whole + offsets


def pooled(
    how: str, geometry: Geometry, x: np.ndarray, grad: np.ndarray, shape: Sequence[int]
) -> np.ndarray:
    """The "max" or "mean" of each window, or the flat "place" of its first maximum.

    Or `grad` added "to first" or "to all" of its maxima, or shared out "to each" of its elements.
    `shape` is the result's. The arrays are floats, and either may stand in for an unused one.
    """
    is_gradient = how in _GRADIENTS
    out = (np.zeros if is_gradient else np.empty)(shape, np.int64 if how == "place" else x.dtype)
    count = geometry.images * (1 if is_gradient else geometry.rows)
    lanes = math.gcd(geometry.channels, 16)
    pool.spread(
        _pool,
        count,
        geometry.work,
        np.ascontiguousarray(x),
        np.ascontiguousarray(grad),
        out,
        geometry.axes,
        geometry.channels,
        np.empty(count * (geometry.taps + 16), np.int32),
        geometry.taps + 16,
        form=(how, lanes if lanes > 1 else 0),
    )
    return out
