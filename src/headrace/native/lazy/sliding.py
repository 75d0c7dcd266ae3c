"""How a filter slides over images of `[batch, *space, channels]`, and what it sees there."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from headrace.native import functions
from headrace.native.lazy import building, views
from headrace.native.lazy.arrays import Array
from headrace.native.lazy.sizes import example, largest, same

#: Estimates are in cycles of a core that starts two multiplications of vectors in each. This is
#: for an element that is copied.
COPYING = 0.5


class Slide(NamedTuple):
    """Along one axis. Tap `t` of place `p` sees `p * stride + t * dilation - before`."""

    taps: int
    stride: int
    dilation: int
    before: Any
    places: Any

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def reach(self) -> Any:
        return (self.places - 1) * self.stride + self.span


def count(sizes: Sequence[Any]) -> int:
    """For estimates."""
    return math.prod(map(example, sizes))


def multiplying(rows: float, depth: int, columns: int, dtype: Any) -> float:
    """An estimate for a product. A lone vector of columns waits for its loads."""
    vectors = -(-columns // functions.lanes(dtype))
    return rows * (depth + 6) * (vectors + 0.25 * (vectors % 2)) / 2


def part(x: Array, axis: int, start: Any, length: Any, stride: int = 1) -> Array:
    return Array(views.part(x.view_, axis, start, length, stride))


def padded(x: Array, widths: Sequence[tuple[Any, Any]], first: int = 0) -> Array:
    """With zeros, along the axes from that one."""
    every = [*[(0, 0)] * first, *widths, *[(0, 0)] * (x.ndim - first - len(widths))]
    return Array(building.padded(x.view_, every))


def _margins(size: Any, before: Any, length: Any) -> tuple[Any, Any]:
    """Whether a stride leaves some over changes with the size, so that makes no condition."""
    after = length - before - size
    if same(before, 0) and example(after) <= 0 and after <= 0:
        return 0, 0
    return largest(before, 0), largest(after, 0)


def framed(x: Array, befores: Sequence[Any], lengths: Sequence[Any]) -> Array:
    """That much of each spatial axis, from before its start. Its channels are contiguous."""
    pairs = zip(x.shape[1:], befores, lengths, strict=False)
    widths = [_margins(*each) for each in pairs]
    x = Array(building.stored(padded(x, widths, 1).view_))
    if not (same(x.view_.steps[-1], 1) or same(x.shape[-1], 1)):
        x = Array(building.contiguous(x.view_))
    for axis, (before, length) in enumerate(zip(befores, lengths, strict=True), 1):
        x = part(x, axis, widths[axis - 1][0] - before, length)
    return x


def strided(x: Array, axes: Sequence[tuple[int, Any, int]]) -> Array:
    """Each new axis has a size, and goes along one of `x` with a stride."""
    steps = [0 if same(size, 1) else x.view_.steps[axis] * stride for axis, size, stride in axes]
    return Array(x.view_._replace(shape=tuple(size for _, size, _ in axes), steps=tuple(steps)))


def patches(x: Array, slides: Sequence[Slide]) -> Array:
    """`[batch, *places, *taps, channels]`, which is no copy but for the padding."""
    return seen(framed(x, [slide.before for slide in slides], [s.reach for s in slides]), slides)


def seen(x: Array, slides: Sequence[Slide]) -> Array:
    """The same, of images that begin with their padding."""
    places = [(axis, slide.places, slide.stride) for axis, slide in enumerate(slides, 1)]
    taps = [(axis, slide.taps, slide.dilation) for axis, slide in enumerate(slides, 1)]
    return strided(x, [(0, x.shape[0], 1), *places, *taps, (-1, x.shape[-1], 1)])
