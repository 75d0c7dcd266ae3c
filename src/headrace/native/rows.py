"""Taking and changing the rows of a table. Any index is safe."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from headrace.native import functions, memory
from headrace.native.kernels import kernel
from headrace.native.translator import routine

_AHEAD = 16  # rows


@routine
def _combine_row(to: Any, row: Any, width: Any, combine: Any) -> None:
    lanes = functions.lanes(to.dtype)
    whole = width & -lanes
    for at in range(0, whole, lanes):
        to.store(at, combine(to.load(at, lanes), row.load(at, lanes)))
    if width - whole >= 3:
        rest = memory.first_lanes(width - whole, lanes)
        to.store(whole, combine(to.load(whole, lanes, rest), row.load(whole, lanes, rest)), rest)
    else:
        for at in range(whole, width):
            to.store(at, combine(to.load(at), row.load(at)))


@routine
def _prefetch_row(row: Any, width: Any) -> None:
    """Even a short one may lie across two lines of the cache."""
    row.prefetch(0)
    row.prefetch(width - 1)


def _replace(old: Any, new: Any) -> Any:
    return new


@kernel
def _take(
    start: Any, stop: Any, table: Any, indices: Any, result: Any, count: Any, rows: Any, width: Any,
    step: Any, *, dtype: np.dtype, index_type: np.dtype,
) -> None:  # fmt: skip
    """From several tables in turn, whose rows are `step` apart. An index outside is clipped."""
    listed, to = memory.at(indices, index_type), memory.at(result, dtype)
    for outer in range(start // count, (stop + count - 1) // count):
        source, made = memory.at(table, dtype)[outer * rows * step :], to[outer * count * width :]
        first, last = max(start - outer * count, 0), min(stop - outer * count, count)
        if width == 1:
            for i in range(first, last):
                made[i] = source[max(min(listed[i], rows - 1), 0) * step]
        else:
            for i in range(first, last):
                _prefetch_row(source[listed[min(i + _AHEAD, last - 1)] * step :], width)
                row = max(min(listed[i], rows - 1), 0)
                _combine_row(made[i * width :], source[row * step :], width, _replace)


@kernel
def _scatter(
    start: Any, stop: Any, updates: Any, indices: Any, table: Any, count: Any, rows: Any,
    width: Any, shares: Any, *, dtype: np.dtype, index_type: np.dtype, combine: Any,
) -> None:  # fmt: skip
    """In order. Each row is in one of `shares`, a power of two. An index outside is dropped."""
    listed, to, source = (
        memory.at(indices, index_type),
        memory.at(table, dtype),
        memory.at(updates, dtype),
    )
    for i in range(count):
        row = listed[i]
        _prefetch_row(to[listed[min(i + _AHEAD, count - 1)] * width :], width)
        if 0 <= row < rows and start <= (row >> 2) & (shares - 1) < stop:
            _combine_row(to[row * width :], source[i * width :], width, combine)


@functools.cache
def take_task(size: int, index_type: np.dtype) -> int:
    return _take.address([int] * 7, dtype=np.dtype(f"i{size}"), index_type=index_type)


@functools.cache
def scatter_task(dtype: np.dtype, index_type: np.dtype, combine: Any) -> int:
    options = {"dtype": dtype, "index_type": index_type, "combine": combine or _replace}
    return _scatter.address([int] * 7, **options)
