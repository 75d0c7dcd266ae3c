"""Convolutions and their gradients, as products of patches that are read where they lie.

Filters are `[*taps, channels of a group, columns]`. With as many groups as channels and columns, a
convolution is depthwise, and its vectors run across the groups.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.native import functions
from headrace.native.lazy import building, contracting, library, sliding, tiling
from headrace.native.lazy.arrays import Array
from headrace.native.lazy.nodes import Joined, Node
from headrace.native.lazy.sizes import example, fixed, largest
from headrace.native.lazy.sliding import COPYING, Slide, count, padded, part, patches

#: Each is an operand of the loop that adds them.
_MOST_SPREAD_TAPS = 12


def _direct_cycles(x: Array, columns: Any, slides: Sequence[Slide]) -> float:
    places = count([x.shape[0], *(slide.places for slide in slides)])
    depth = count([x.shape[-1], *(slide.taps for slide in slides)])
    padding = COPYING * count(x.shape) * any(example(slide.before) > 0 for slide in slides)
    return sliding.multiplying(places, depth, example(columns), x.dtype) + padding


def _is_narrow(x: Array, columns: Any, slides: Sequence[Slide]) -> bool:
    """Whether most of each vector of columns would be idle, and the channels could fill it."""
    is_plain = all(slide.stride == 1 for slide in slides)
    return is_plain and 2 * example(columns) <= min(
        functions.lanes(x.dtype), example(x.shape[-1]) // 2
    )


def _by_groups(x: Array, groups: int) -> Array:
    """With a first axis for them, taken from the last."""
    each, others = x.shape[-1] // groups, [(n, size, 1) for n, size in enumerate(x.shape[:-1])]
    return sliding.strided(x, [(-1, groups, each), *others, (-1, each, 1)])


def _matrix(x: Array) -> Array:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _fill(target: Array, seen: Array, filters: Array, groups: int) -> Node:
    rank = target.ndim - 1
    is_depthwise = groups > 1 and filters.shape[-2:] == (1, groups)
    filters = _matrix(filters)
    if groups > 1 and not is_depthwise:
        target, seen, filters = (_by_groups(x, groups) for x in (target, seen, filters))
    return contracting.contracted_into(target.view_, seen.view_, filters.view_, rank, is_depthwise)


def _repeated(x: Array, times: int) -> Array:
    """Each channel."""
    return library.full((*x.shape, times), x[..., None]).reshape(*x.shape[:-1], x.shape[-1] * times)


def forward(x: Array, filters: Array, slides: Sequence[Slide]) -> Array:
    (depth, columns), rank = filters.shape[-2:], len(slides) + 1
    groups = 1 if depth == x.shape[-1] else fixed(x.shape[-1] // depth)
    if groups == 1:
        cycles, axes = _spread_axes(x, columns, slides)
        if tiles := tiling.cheaper(cycles, x, columns, slides):
            return tiles.forward(x, filters)
        if axes:
            return _taps_as_columns(x, filters, slides, axes)
        return Array(contracting.contracted(patches(x, slides).view_, _matrix(filters).view_, rank))
    if depth == 1:
        seen = patches(_repeated(x, columns // groups), slides)
        return Array(contracting.contracted(seen.view_, _matrix(filters).view_, rank, True))
    joined = Joined(x.dtype, (x.shape[0], *(slide.places for slide in slides), columns))
    joined.after = [_fill(Array(joined.whole), patches(x, slides), filters, groups)]
    return Array(joined.whole)


def _spread_axes(x: Array, columns: Any, slides: Sequence[Slide]) -> tuple[float, tuple[int, ...]]:
    """The axes along which each tap had better have columns of its own, and the cycles then."""

    def cycles(axes: tuple[int, ...]) -> float:
        if not axes:
            return _direct_cycles(x, columns, slides)
        taps = count([slides[axis].taps for axis in axes])
        seen = [x.shape[n + 1] if n in axes else slide.places for n, slide in enumerate(slides)]
        rows, wide = count([x.shape[0], *seen]), taps * example(columns)
        depth = count([x.shape[-1], *(slide.taps for slide in slides)]) // taps
        return sliding.multiplying(rows, depth, wide, x.dtype) + 5 * COPYING * rows * wide

    movable = [n for n, slide in enumerate(slides) if slide.taps > 1 and slide.stride == 1]
    ways = [axes for n in range(len(movable) + 1) for axes in itertools.combinations(movable, n)]
    return min(
        (cycles(axes), axes)
        for axes in ways
        if count([slides[axis].taps for axis in axes]) <= _MOST_SPREAD_TAPS
    )


def _taps_as_columns(
    x: Array, filters: Array, slides: Sequence[Slide], axes: Sequence[int]
) -> Array:
    """For few columns. Those of each tap along some axes are then shifted and added."""
    rank, unmoved = len(slides), [Slide(1, 1, 1, 0, size) for size in x.shape[1:-1]]
    kept = [unmoved[n] if n in axes else slide for n, slide in enumerate(slides)]
    moved = filters.transpose(*(n for n in range(rank + 1) if n not in axes), *axes, rank + 1)
    wide = *(slides[axis].taps for axis in axes), filters.shape[-1]
    matrix = moved.reshape(math.prod(moved.shape[: -len(wide)]), math.prod(wide))
    terms = Array(contracting.contracted(patches(x, kept).view_, matrix.view_, rank + 1))
    rest = [
        slide if n in axes else Slide(1, 1, 1, 0, slide.places) for n, slide in enumerate(slides)
    ]
    seen = patches(terms, rest).reshape(x.shape[0], *(s.places for s in slides), *wide[:-1], *wide)
    first, *others = (seen[(..., *tap, *tap, slice(None))] for tap in np.ndindex(wide[:-1]))
    return sum(others, first)


def _backwards(slide: Slide, size: Any) -> Slide:
    """For a stride of one: from each place of the input, over all the results that saw it."""
    return slide._replace(before=slide.span - 1 - slide.before, places=size)


def _flipped(filters: Array, groups: int = 1) -> Array:
    """The filter that takes a result's channels back to the input's."""
    *taps, depth, columns = filters.shape
    split = library.flip(filters, range(len(taps))).reshape(*taps, depth, groups, columns // groups)
    return split.swapaxes(-1, -3).reshape(*taps, columns // groups, groups * depth)


def filter_gradient(x: Array, grad: Array, slides: Sequence[Slide], groups: int) -> Array:
    groups = fixed(groups)
    rank, columns, depth = len(slides), grad.shape[-1], x.shape[-1] // groups
    if groups == 1:
        if tiles := tiling.cheaper(_direct_cycles(x, columns, slides), x, columns, slides):
            return tiles.filter_gradient(x, grad)
        if _is_narrow(x, columns, slides):
            return _flipped(filter_gradient(grad, x, list(map(_backwards, slides, x.shape[1:])), 1))
    is_depthwise = groups > 1 and depth == 1
    seen = patches(_repeated(x, columns // groups) if is_depthwise else x, slides)
    places, taps, slopes = range(rank + 1), range(rank + 1, 2 * rank + 1), _matrix(grad)
    if is_depthwise:
        seen = seen.transpose(*taps, *places, seen.ndim - 1)
        return Array(contracting.contracted(seen.view_, slopes.view_, rank, True))[..., None, :]
    seen = _by_groups(seen, groups).transpose(0, *(1 + n for n in (*taps, seen.ndim - 1, *places)))
    result = Array(contracting.contracted(seen.view_, _by_groups(slopes, groups).view_, rank + 1))
    return library.moveaxis(result, 0, -2).reshape(*result.shape[1:-1], columns)


def input_gradient(
    filters: Array, grad: Array, slides: Sequence[Slide], shape: Sequence[Any]
) -> Array:
    """No zeros are put between the gradient's places: each phase of a stride has its own taps."""
    depth, columns = filters.shape[-2:]
    groups = 1 if depth == shape[-1] else fixed(shape[-1] // depth)
    if groups > 1 and depth == 1 and columns != groups:
        wide = input_gradient(filters, grad, slides, (*shape[:-1], columns))
        return wide.reshape(*shape, columns // groups).sum(-1)
    filters = _flipped(filters, groups)
    if all(slide.stride == 1 for slide in slides):
        return forward(grad, filters, list(map(_backwards, slides, shape[1:])))
    if groups == 1 and (merged := _phases_as_columns(grad, filters, slides, shape)) is not None:
        return merged
    return _phase_by_phase(grad, filters, slides, shape, groups)


class _Phase(NamedTuple):
    """The places of the input, a stride apart, that the same taps of a flipped filter reach."""

    first_place: Any
    taps: range
    #: Over the gradient.
    slide: Slide


def _phase(slide: Slide, size: Any, remainder: int) -> _Phase:
    stride, dilation, before = slide.stride, slide.dilation, slide.span - 1 - slide.before
    # With zeros between its places, the gradient would be convolved with that much padding.
    own = [tap for tap in range(slide.taps) if (remainder + tap * dilation) % stride == 0]
    first, common = (remainder + before) % stride, math.gcd(stride, dilation)
    taps = range(own[0], slide.taps, stride // common) if own else range(0)
    start = (first - before + taps.start * dilation) // stride
    places = (size - first + (stride - 1)) // stride
    return _Phase(first, taps, Slide(len(taps), 1, dilation // common, -start, places))


def _phase_by_phase(
    grad: Array, filters: Array, slides: Sequence[Slide], shape: Sequence[Any], groups: int
) -> Array:
    axes = [
        [phase for n in range(slide.stride) if (phase := _phase(slide, size, n)).slide.places > 0]
        for slide, size in zip(slides, shape[1:], strict=False)
    ]
    seeing = [[phase.slide for phase in phases if phase.taps] for phases in axes]
    befores = [largest(0, *(slide.before for slide in each)) for each in seeing]
    ends = [largest(0, *(slide.reach - slide.before for slide in each)) for each in seeing]
    grad = sliding.framed(grad, befores, [n + end for n, end in zip(befores, ends, strict=True)])
    joined, fillers = Joined(grad.dtype, tuple(shape)), list[Node]()
    for phases in itertools.product(*axes):
        target, own, source = Array(joined.whole), filters, grad
        for axis, (first, taps, slide) in enumerate(phases):
            target = part(target, axis + 1, first, slide.places, slides[axis].stride)
            own = part(own, axis, taps.start, len(taps), taps.step)
            source = part(source, axis + 1, befores[axis] - slide.before, slide.reach)
        if all(phase.taps for phase in phases):
            seen = sliding.seen(source, [phase.slide for phase in phases])
            fillers.append(_fill(target, seen, own, groups))
        else:
            zeros = library.zeros(target.shape, grad.dtype).view_
            fillers.append(building.copied(zeros).into(target.view_))
    joined.after = fillers
    return Array(joined.whole)


def _phases_as_columns(
    grad: Array, filters: Array, slides: Sequence[Slide], shape: Sequence[Any]
) -> Array | None:
    """One convolution for all the phases, if that is faster: it may be wider, or Winograd's."""
    if any(slide.dilation > 1 for slide in slides):
        return None
    strides, merged, widths, starts = [slide.stride for slide in slides], [], [], []
    for slide, size in zip(slides, shape[1:], strict=False):
        stride, taps = slide.stride, -(-slide.taps // slide.stride)
        spare = taps * stride - slide.taps
        # Spare taps at the filter's start can make the input begin with the first phase.
        early = -slide.before % stride if type(slide.before) is int else 0
        early = early if early <= spare else 0
        skipped, start = (slide.before + early) // stride, (slide.before + early) % stride
        merged.append(
            Slide(taps, 1, 1, taps - 1 - skipped, (start + size + (stride - 1)) // stride)
        )
        widths.append((spare - early, early))
        starts.append(start)
    channels, columns = shape[-1], math.prod(strides) * shape[-1]
    cycles, _ = _spread_axes(grad, columns, merged)
    tiles = tiling.cheaper(cycles, grad, columns, merged)
    depth = count(filters.shape[:-1]) // math.prod(strides)
    apart = sliding.multiplying(count(shape[:-1]), depth, example(channels), grad.dtype)
    if (tiles.cycles if tiles else cycles) + COPYING * (
        count(shape) + 2 * count(filters.shape)
    ) >= apart:
        return None
    rank, split = (
        len(slides),
        [n for pair in zip(merged, strides, strict=True) for n in (pair[0].taps, pair[1])],
    )
    filters = library.flip(
        padded(filters, widths).reshape(*split, *filters.shape[-2:]), range(1, 2 * rank, 2)
    )
    filters = filters.transpose(*range(0, 2 * rank + 1, 2), *range(1, 2 * rank + 2, 2))
    y = forward(grad, filters.reshape(*filters.shape[: rank + 1], columns), merged)
    pairs = (n + shift for n in range(1, rank + 1) for shift in (0, rank))
    y = y.reshape(*y.shape[:-1], *strides, channels).transpose(0, *pairs, 2 * rank + 1)
    y = y.reshape(
        shape[0], *(slide.places * n for slide, n in zip(merged, strides, strict=True)), channels
    )
    for axis, start in enumerate(starts, 1):
        y = part(y, axis, start, shape[axis])
    return y
