"""Pooling over up to three axes, and its gradients. The axes after those are done as vectors.

Each pixel of a result is made from a box of others: those that its window covers, or for a gradient
the windows that cover it. So it is written once, and threads may divide the pixels anywhere.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.native import code, functions, memory
from headrace.native.code import INT, WORD, Value, counting, select
from headrace.native.kernels import kernel
from headrace.native.launching import block_lanes, launcher
from headrace.native.translator import routine

_GRADIENTS = "to first", "to all", "to each"
_WINNER = np.dtype("int32")
_SHORT = 3


class Axis(NamedTuple):
    length: Any
    size: int = 1
    stride: int = 1
    #: The padding before it.
    low: Any = 0
    places: Any = 1

    @property
    def moves(self) -> bool:
        return (self.size, self.stride) != (1, 1)


class Geometry(NamedTuple):
    images: Any
    axes: Sequence[Axis]
    channels: Any

    def shape(self, is_pooled: bool) -> tuple[Any, ...]:
        sizes = (axis.places if is_pooled else axis.length for axis in self.axes)
        return self.images, *sizes, self.channels


def geometry_of(axes: Sequence[Axis]) -> Geometry | None:
    """None unless the window moves along three neighbouring axes at most, of a small image."""
    moving = [at for at, axis in enumerate(axes) if axis.moves] or [0]
    first, end = moving[0], moving[-1] + 1
    images, channels = (math.prod(a.length for a in part) for part in (axes[:first], axes[end:]))
    own = axes[first:end]
    if len(own) > 3 or math.prod(axis.length for axis in own) >= 2**31:
        return None
    return Geometry(images, own, channels) if math.prod(a.places for a in axes) else None


class _Span(NamedTuple):
    """One axis of a box. If its `count` is Python's, loops along it are written out."""

    first: Any
    count: Any
    follows_padding: Any = False


def _is_regular(axis: Axis, is_gradient: bool) -> bool:
    """Whether the boxes are known to be all of one short length along it."""
    if type(axis.length) is not int or axis.low or axis.size > _SHORT:
        return False
    end = (axis.places - 1) * axis.stride + axis.size
    return axis.size == axis.stride and end == axis.length if is_gradient else end <= axis.length


def _span(axis: Axis, at: Value, is_gradient: bool, is_regular: bool) -> _Span:
    if is_gradient:
        last = ((at + (0 if is_regular else axis.low)).to(WORD) // axis.stride).to(INT)
        if is_regular:
            return _Span(last, 1)
        past = _at_least(at + axis.low - (axis.size - axis.stride), 0).to(WORD) // axis.stride
        return _Span(past.to(INT), _at_most(last + 1, axis.places) - past.to(INT))
    if is_regular:
        return _Span(at * axis.stride, axis.size)
    start = at * axis.stride - axis.low
    first = _at_least(start, 0)
    return _Span(first, _at_most(start + axis.size, axis.length) - first, start < 0)


def _at_least(x: Value, limit: Any) -> Value:
    return select(x < limit, limit, x)


def _at_most(x: Value, limit: Any) -> Value:
    return select(x > limit, limit, x)


def _pixels(box: Sequence[_Span], sizes: Sequence[Any], outer: Any = 0) -> Iterator[Value]:
    """Nested loops through the box, which give the number of each pixel in its image."""
    if not box:
        yield outer
        return
    first, count = outer * sizes[0] + box[0].first, box[0].count
    if type(count) is int:
        for step in range(count):
            yield from _pixels(box[1:], sizes[1:], first + step)
    else:
        with code.Loop(first, first + count) as loop:
            yield from _pixels(box[1:], sizes[1:], loop.index)


def _corner(box: Sequence[_Span], sizes: Sequence[Any]) -> Any:
    return _corner(box[:-1], sizes[:-1]) * sizes[-1] + box[-1].first if box else 0


def _coordinates(number: Any, sizes: Sequence[Any]) -> tuple[Any, ...]:
    """The first has no limit."""
    if not sizes:
        return (number,)
    outer, inner = divmod(number, sizes[-1])
    return *_coordinates(outer, sizes[:-1]), inner


@routine
def _winner(x: Any, box: Any, sizes: Any, channels: Any, lanes: int, may_be_padding: bool) -> Any:
    first = _corner(box, sizes)
    best, winner = x.load(first * channels, lanes), first.to(_WINNER).spread(lanes)
    # As in the plain form, where padding is minus infinity.
    if may_be_padding and sum([span.follows_padding * 1 for span in box]):
        winner = select(best > -math.inf, winner, -1)
    for pixel in _pixels(box, sizes):
        value = x.load(pixel * channels, lanes)
        winner = select(value > best, pixel.to(_WINNER), winner)
        best = functions.maximum(best, value)
    return winner


@routine
def _combined(
    x: Any, marks: Any, own: Any, box: Any, sizes: Any, channels: Any, how: str, lanes: int
) -> Any:
    """With `marks`, only the elements whose mark is `own` count."""
    total = memory.zeros(x.dtype, lanes) - (math.inf if how == "max" else 0)
    for pixel in _pixels(box, sizes):
        value = x.load(pixel * channels, lanes)
        if how == "max":
            total = functions.maximum(total, value)
        elif own is None:
            total += value
        else:
            total += select(marks.load(pixel * channels, lanes) == own, value, 0)
    return total


@kernel
def _pool(
    start: Any, stop: Any, source: Any, marks: Any, like: Any, out: Any, channels: Any, *given: Any,
    how: str, lanes: int, windows: Any, regular: Any,
) -> None:  # fmt: skip
    """`marks` has the shape of `source`, and `like` that of `out`. A long window's size is 0."""
    axes = [
        Axis(given[4 * n], window[0] or given[4 * n + 1], window[1], *given[4 * n + 2 :][:2])
        for n, window in enumerate(windows)
    ]
    is_gradient = how in _GRADIENTS
    sizes = [axis.places if is_gradient else axis.length for axis in axes]
    made = [axis.length if is_gradient else axis.places for axis in axes]
    area, width = math.prod(sizes), made[-1]
    for row in range(start // width, (stop - 1) // width + 1):
        where = _coordinates(row, made[:-1])
        outer = [
            _span(axis, where[n + 1], is_gradient, regular[n]) for n, axis in enumerate(axes[:-1])
        ]
        image, earlier = where[0] * area * channels, where[0] * math.prod(made)
        for number in range(max(start, row * width), min(stop, (row + 1) * width)):
            box = (*outer, _span(axes[-1], number - row * width, is_gradient, regular[-1]))
            count = math.prod([span.count for span in box])
            for block in range(0, channels, lanes):
                channel = min(block, channels - lanes)
                x, seen, at = (
                    source[image + channel :],
                    marks[image + channel :],
                    number * channels + channel,
                )
                if how == "share":
                    out[at] = like.load(at, lanes) / count
                elif how == "winner":
                    out[at] = _winner(x, box, sizes, channels, lanes, True)
                elif how == "place":
                    found = int(_winner(x, box, sizes, channels, lanes, False)) * channels
                    out[at] = found + (image + channel) + counting(INT, range(lanes))
                else:
                    own = (
                        like.load(at, lanes) if how == "to all"
                        else np.int32(number - earlier) if how == "to first" else None
                    )  # fmt: skip
                    total = _combined(x, seen, own, box, sizes, channels, how, lanes)
                    out[at] = total / count if how == "mean" else total


def _launched(
    how: str, geometry: Geometry, source: Any, marks: Any = None, like: Any = None
) -> Any:
    """`source` stands in for the arrays that are not used."""
    images, axes, channels = geometry
    shape = geometry.shape(is_pooled=how not in _GRADIENTS)
    run = launcher(source, marks, like)
    source = run.contiguous(source)
    others = [source if array is None else run.contiguous(array) for array in (marks, like)]
    out = run.empty(shape, {"winner": _WINNER, "place": INT}.get(how, source.dtype))
    taps = math.prod(axis.places * (1 if how == "share" else axis.size) for axis in axes)
    work = images * taps * (channels + 8)
    run.spread(
        _pool, math.prod(shape[:-1]), work, source, *others, out, channels,
        *(number for axis in axes for number in (axis.length, axis.size, *axis[3:])),
        how=how, lanes=block_lanes(channels, source.dtype, 2 if how in ("winner", "place") else 4),
        windows=tuple((axis.size * (axis.size <= _SHORT), axis.stride) for axis in axes),
        regular=tuple(_is_regular(axis, how in _GRADIENTS) for axis in axes),
    )  # fmt: skip
    return out


def maxima(geometry: Geometry, x: Any) -> Any:
    return _launched("max", geometry, x)


def means(geometry: Geometry, x: Any) -> Any:
    return _launched("mean", geometry, x)


def places(geometry: Geometry, x: Any) -> Any:
    """Where the first maximum of each window lies in the flattened `x`."""
    return _launched("place", geometry, x)


def to_first_maxima(geometry: Geometry, x: Any, grad: Any) -> Any:
    return _launched("to first", geometry, grad, _launched("winner", geometry, x))


def to_all_maxima(geometry: Geometry, x: Any, y: Any, grad: Any) -> Any:
    return _launched("to all", geometry, grad, y, x)


def shared_out(geometry: Geometry, grad: Any) -> Any:
    return _launched("to each", geometry, _launched("share", geometry, grad))
