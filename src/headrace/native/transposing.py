"""Transposing, a square of vectors at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.native import functions, memory
from headrace.native.code import Value
from headrace.native.kernels import Later, kernel
from headrace.native.memory import first_lanes
from headrace.native.translator import routine, unrolled

#: The side of the blocks that are done in turn, so that whole lines are read and written.
BLOCK = 64


def _square(vectors: Sequence[Value]) -> Sequence[Value]:
    """Each round swaps blocks of twice the size across the diagonal."""
    lanes, rows, size = len(vectors), list(vectors), 1
    while size < lanes:
        low = [lane + (lanes - size) * bool(lane & size) for lane in range(lanes)]
        for row in (row for row in range(lanes) if not row & size):
            x, y = rows[row], rows[row + size]
            rows[row], rows[row + size] = (x.shuffled(y, [i + s for i in low]) for s in (0, size))
        size *= 2
    return rows


@routine
def strip(to: Any, down: Any, source: Any, across: Any, rows: Any, width: Any, lanes: int) -> None:
    """`to[i * down + j] = source[j * across + i]` for a vector of `j`, of which `width` count."""
    lines = [source[min(lane, width - 1) * across :] for lane in unrolled(lanes)]
    for top in range(0, rows, lanes):
        left = first_lanes(rows - top, lanes)
        square = _square([line.load(top, lanes, left) for line in lines])
        for lane in unrolled(lanes)[::-1]:  # those past the end are overwritten by the last
            to.store(min(top + lane, rows - 1) * down, square[lane])


@kernel
def _transpose(
    start: Any, stop: Any, source: Any, result: Any, rows: Any, columns: Any, down: Any,
    across: Any, rank: Any, *, dtype: np.dtype,
) -> None:  # fmt: skip
    """The words go on with the size and the two steps of each other axis, the fastest first.

    There is at least a vector of columns. The last overlaps the one before.
    """
    lanes, axes = functions.lanes(dtype), memory.arguments()[7:]
    high, wide = (rows + (BLOCK - 1)) // BLOCK, max(columns // BLOCK, 1)
    for number in range(start, stop):
        rest, block = divmod(number, high * wide)
        upright, sideways = divmod(block, wide)
        top, end = upright * BLOCK, columns if sideways == wide - 1 else (sideways + 1) * BLOCK
        x, y = memory.at(source, dtype)[top:], memory.at(result, dtype)[top * down :]
        for axis in range(rank):
            rest, position = divmod(rest, axes[3 * axis])
            x, y = x[position * axes[3 * axis + 1] :], y[position * axes[3 * axis + 2] :]
        for column in range(sideways * BLOCK, end, lanes):
            at = min(column, columns - lanes)
            strip(y[at:], down, x[at * across :], across, min(BLOCK, rows - top), lanes, lanes)


def task(itemsize: int) -> Later:
    return _transpose.entry(dtype=np.dtype(f"f{itemsize}"))
