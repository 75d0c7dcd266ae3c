"""Rows of coordinates as single numbers, and back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from headrace.native import functions, memory
from headrace.native.kernels import kernel
from headrace.native.translator import unrolled

_FAILED, _UNSORTED = 1, 2


@kernel
def _flatten(indices: Any, layout: Any, out: Any, *, rank: int) -> Any:
    sizes, steps = [layout[axis] for axis in range(rank)], [layout[rank + n] for n in range(rank)]
    faults, before = 0, -1
    for at in range(len(out)):
        place = 0
        for axis in unrolled(rank):
            index = indices[at * rank + axis]
            faults |= int((index < 0) | (index >= sizes[axis])) * _FAILED
            place += index * steps[axis]
        faults |= int(place <= before) * _UNSORTED
        out[at] = before = place
    return faults


def flattened(
    indices: np.ndarray, sizes: Sequence[int], steps: Iterable[int]
) -> tuple[np.ndarray | None, bool]:
    """`indices @ steps`, or None if a row is outside `sizes`; and whether those ascend strictly."""
    out, layout = np.empty(len(indices), np.int64), np.array([*sizes, *steps], np.int64)
    assert len(layout) == 2 * indices.shape[1]
    faults = _flatten(np.ascontiguousarray(indices), layout, out, rank=indices.shape[1])
    return None if faults & _FAILED else out, not faults


@kernel
def _make_keys(indices: Any, out: Any, *, rank: int) -> Any:
    memory.clear(out, len(out))
    room = 2.0**62
    for axis in range(rank):
        least, most = indices[axis], indices[axis]
        for at in range(axis, len(indices), rank):
            least, most = min(least, indices[at]), max(most, indices[at])
        room /= float(most - least) + 1
        if most - least < 0 or room < 1:
            return _FAILED
        for at in range(len(out)):
            out[at] = out[at] * (most - least + 1) + (indices[at * rank + axis] - least)
    for at in range(1, len(out)):
        if out[at] < out[at - 1]:
            return _UNSORTED
    return 0


def sort_keys(indices: np.ndarray) -> tuple[np.ndarray | None, bool]:
    """Numbers that compare as the rows do, or None if int64 is too short; and whether sorted."""
    out = np.empty(len(indices), np.int64)
    fault = len(out) and _make_keys(np.ascontiguousarray(indices), out, rank=indices.shape[1])
    return None if fault == _FAILED else out, not fault


@kernel
def _find(flags: Any, out: Any) -> None:
    found, whole = 0, len(flags) & -64
    for first in range(0, whole, 64):
        bits = functions.as_bits(flags.load(first, 64))
        while bits:
            out[found] = first + functions.lowest_bit(bits)
            found += 1
            bits &= bits - 1
    for at in range(whole, len(flags)):
        if flags[at]:
            out[found] = at
            found += 1


def true_places(flags: np.ndarray) -> np.ndarray:
    """`np.flatnonzero`, without a branch for each element."""
    out = np.empty(np.count_nonzero(flags), np.int64)
    _find(flags, out)
    return out


@kernel
def _unflatten(places: Any, sizes: Any, out: Any, *, rank: int) -> None:
    for at in range(len(places)):
        rest = places[at].view(np.uint64)
        for axis in tuple(range(rank - 1, 0, -1)):
            rest, out[at * rank + axis] = divmod(rest, sizes[axis].view(np.uint64))
        out[at * rank] = rest


def unflattened(places: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """The coordinates of places, none negative, in a shape of at least one axis."""
    out = np.empty((len(places), len(sizes)), np.int64)
    _unflatten(places, np.array(sizes, np.int64), out, rank=len(sizes))
    return out
