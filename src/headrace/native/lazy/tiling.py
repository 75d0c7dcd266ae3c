"""Winograd's method for any convolution that it speeds up, as one of stride one over a plane.

The phases of a stride become channels, and those of a dilation become images. The taps along an
axis that is not transformed become channels too.
"""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from headrace.native import functions, spectra, winograd
from headrace.native.code import BOOL
from headrace.native.lazy import building, contracting, sliding
from headrace.native.lazy.arrays import Array, view_of
from headrace.native.lazy.nodes import Call, Joined, Kernel, View, trace
from headrace.native.lazy.sizes import example
from headrace.native.lazy.sliding import COPYING, Slide, count, padded, part
from headrace.native.spectra import Scheme

VARIABLE = "HEADRACE_WINOGRAD"
#: Fewer cycles than this, saved on each run, do not repay generating the transforms.
_WORTHWHILE = 50_000
#: Cycles to transform a vector at one point, and to move one that the second cache cannot keep.
_TRANSFORMING, _STREAMING = 4.0, 4.0


class _Axis(NamedTuple):
    slide: Slide
    scheme: Scheme
    #: How many images and how many times the channels it makes, and how far apart the latter lie.
    phases: int
    folds: int
    gap: int

    @property
    def places(self) -> Any:
        return (self.slide.places + (self.phases - 1)) // self.phases

    @property
    def length(self) -> Any:
        return self.places + (self.scheme.taps - 1)

    @property
    def is_plain(self) -> bool:
        return self.phases == self.folds == self.slide.stride == 1


def _choices(slide: Slide, may_transform: bool) -> list[_Axis]:
    found = [_Axis(slide, Scheme(1, 1), 1, slide.taps, slide.dilation)]
    taps = -(-slide.taps // slide.stride)
    if may_transform and taps > 1 and 1 in (slide.stride, slide.dilation):
        schemes = (Scheme(n, taps) for n in range(2, spectra.MOST_POINTS - taps + 2))
        found += [_Axis(slide, scheme, slide.dilation, slide.stride, 1) for scheme in schemes]
    return found


class Tiling:
    """Of a convolution that makes `columns` channels."""

    def __init__(self, axes: Sequence[_Axis], x: Array, columns: Any) -> None:
        self._axes, self._dtype, self._batch = axes, x.dtype, x.shape[0]
        self._channels, self._columns = x.shape[-1], columns
        self._is_plain = all(axis.is_plain for axis in axes)
        self._schemes: Any = (Scheme(1, 1), *(axis.scheme for axis in axes))[-2:]
        self.depth = math.prod(axis.folds for axis in axes) * self._channels
        self.cycles = self._estimate()

    def _estimate(self) -> float:
        axes, lanes, size = self._axes, functions.lanes(self._dtype), self._dtype.itemsize
        depth, columns = example(self.depth), example(self._columns)
        if min(depth, columns) < lanes:
            return math.inf
        images = count([self._batch, *(axis.phases for axis in axes)])
        tiles = images * count([-(-example(a.places) // a.scheme.outputs) for a in axes])
        points = math.prod(scheme.points for scheme in self._schemes)
        cycles = points * sliding.multiplying(-(-tiles // 6) * 6, depth, columns, self._dtype)
        vectors = -(-depth // lanes) + -(-columns // lanes)
        cycles += tiles * (points * vectors * _TRANSFORMING + 100)
        weights = points * depth * columns / lanes
        cycles += weights * (
            _TRANSFORMING + _STREAMING * (1 + tiles / 48) * (weights * lanes * size > 1 << 18)
        )
        cycles += (
            2
            * COPYING
            * count([axis.slide.taps for axis in axes])
            * count([self._channels, columns])
        )
        if not self._is_plain:
            cycles += 2 * COPYING * images * depth * count([axis.length for axis in axes])
        if any(axis.phases > 1 for axis in axes):
            cycles += COPYING * images * columns * count([axis.places for axis in axes])
        return cycles

    def _planes(self, x: Array) -> tuple[View, winograd.Geometry]:
        axes = self._axes
        befores = [axis.slide.before for axis in axes]
        if not self._is_plain:
            reaches = [
                (a.length - 1) * a.phases * a.slide.stride
                + (a.phases - 1)
                + (a.folds - 1) * a.gap
                + 1
                for a in axes
            ]
            x, befores = sliding.framed(x, befores, reaches), [0] * len(axes)
            numbered = list(enumerate(axes, 1))
            x = sliding.strided(
                x,
                [
                    (0, self._batch, 1),
                    *((n, a.phases, 1) for n, a in numbered),
                    *((n, a.length, a.phases * a.slide.stride) for n, a in numbered),
                    *((n, a.folds, a.gap) for n, a in numbered),
                    (-1, self._channels, 1),
                ],
            )
            sizes = [axis.length for axis in axes]
        else:
            sizes = list(x.shape[1:-1])
            if len(axes) > 2:  # planes of padding are images too
                x = sliding.framed(x, [befores[0], 0, 0], [axes[0].length, *sizes[1:]])
        places = [axis.places for axis in axes]
        images = math.prod([self._batch, *(axis.phases for axis in axes), *places[:-2]])
        taken, made = [*[1, *sizes][-2:], self.depth], [*[1, *places][-2:], self._columns]
        shape = winograd.Geometry._make([images, *taken, *made, *[0, *befores][-2:]])
        return building.contiguous(x.view_), shape

    def _interleaving(self) -> list[int]:
        """The order that takes `[batch, *phases, *places, channels]` to that of the pixels."""
        rank = len(self._axes)
        return [0, *(n + shift for n in range(1, rank + 1) for shift in (rank, 0)), 2 * rank + 1]

    def _filter_order(self) -> list[int]:
        """That which takes `[tap, fold, ..., channels, panels, columns]` to the kernels' own."""
        end = 2 * len(self._axes)
        return [end + 1, *range(0, end, 2), *range(1, end, 2), end, end + 2]

    def _split_filter(self, plan: winograd.Plan) -> list[Any]:
        taps = (size for axis in self._axes for size in (axis.scheme.taps, axis.folds))
        return [*taps, self._channels, plan.panels, plan.tile.columns]

    def forward(self, x: Array, filters: Array) -> Array:
        axes, (planes, shape) = self._axes, self._planes(x)
        plan = winograd.Plan(self._dtype, self._schemes, shape, False)
        spare = [axis.scheme.taps * axis.folds - axis.slide.taps for axis in axes]
        spare += [0, plan.panels * plan.tile.columns - self._columns]
        filters = padded(filters, [(0, width) for width in spare]).reshape(self._split_filter(plan))
        given = building.contiguous(filters.transpose(self._filter_order()).view_)
        if not plan.is_whole:
            size, taps = (plan.panels, plan.points, self.depth, plan.tile.columns), given
            given = building.once(
                ("spectrum", taps, self._schemes),
                lambda: Kernel(
                    self._dtype, size, [taps], lambda to: Call(*plan.filter_launch(taps, to, 0))
                ),
            )
        made = [self._batch, *(a.phases for a in axes), *(a.places for a in axes), self._columns]
        is_interleaved = any(axis.phases > 1 for axis in axes)
        if not is_interleaved:
            del made[1 : len(axes) + 1]
        node = self._checked(
            made, [planes, given], lambda y, flag: plan.launch(planes, given, y, flag)
        )
        node.matrix = math.prod(made[:-1]), self._columns
        y = Array(node.whole)
        if is_interleaved:
            whole = [self._batch, *(a.phases * a.places for a in axes), self._columns]
            y = y.transpose(self._interleaving()).reshape(whole)
            for number, axis in enumerate(axes, 1):
                y = part(y, number, 0, axis.slide.places)
        return y

    def filter_gradient(self, x: Array, grad: Array) -> Array:
        axes, (planes, shape) = self._axes, self._planes(x)
        plan = winograd.Plan(self._dtype, self._schemes, shape, True)
        grad = padded(grad, [(0, a.phases * a.places - a.slide.places) for a in axes], 1)
        split = [self._batch, *(n for a in axes for n in (a.places, a.phases)), self._columns]
        slopes = building.contiguous(
            grad.reshape(split).transpose(_inverse(self._interleaving())).view_
        )
        made = [self._split_filter(plan)[axis] for axis in self._filter_order()]
        if plan.is_whole:
            node = self._checked(
                made, [planes, slopes], lambda to, flag: plan.launch(planes, to, slopes, flag)
            )
        else:
            size = plan.strips, plan.panels, plan.points, self.depth, plan.tile.columns
            parts = Kernel(
                self._dtype,
                size,
                [planes, slopes],
                lambda to: Call(*plan.launch(planes, to, slopes, 0)),
            )
            total = building.contiguous(contracting.summed(parts.whole))
            node = self._checked(
                made, [total], lambda to, flag: plan.filter_launch(to, total, flag)
            )
        whole = [
            *(a.scheme.taps * a.folds for a in axes),
            self._channels,
            plan.panels * plan.tile.columns,
        ]
        result = Array(node.whole).transpose(_inverse(self._filter_order())).reshape(whole)
        for number, axis in enumerate(axes):
            result = part(result, number, 0, axis.slide.taps)
        return part(result, -1, 0, self._columns)

    def _checked(self, shape: Sequence[Any], inputs: list[View], launch: Any) -> Kernel:
        """`launch(result, flag)` clears the flag if it meets a number that is not finite."""
        flag = Joined(BOOL, ())
        node = Kernel(self._dtype, tuple(shape), inputs, lambda to: Call(*launch(to, flag.whole)))
        node.after, flag.after = [building.copied(view_of(True)).into(flag.whole)], [node]
        trace.get().checks.append(flag.whole)
        return node


def _inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _is_allowed() -> bool:
    asked = os.environ.get(VARIABLE) or "1"
    if asked not in ("0", "1"):
        raise ValueError(f"{VARIABLE} is {asked!r}; set it to 0 or 1.")
    return asked == "1" and not trace.get().is_direct


def cheaper(cycles: float, x: Array, columns: Any, slides: Sequence[Slide]) -> Tiling | None:
    """The best, if it beats a direct convolution that takes so long."""
    if cycles <= _WORTHWHILE or not _is_allowed():
        return None
    choices = [_choices(slide, number >= len(slides) - 2) for number, slide in enumerate(slides)]
    found = [
        Tiling(axes, x, columns)
        for axes in itertools.product(*choices)
        # Fewer transforms are generated if both axes have as many points.
        if len({axis.scheme.points for axis in axes} - {1}) == 1
    ]
    best = min(found, key=lambda tiling: tiling.cycles, default=None)
    if best is None or best.cycles + _WORTHWHILE >= cycles:
        return None
    # For sizes that vary, this makes the conditions.
    return best if all(size >= functions.lanes(x.dtype) for size in (best.depth, columns)) else None
