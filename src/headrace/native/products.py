"""Products of a few rows and a matrix."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.native import memory, panels, target
from headrace.native.code import Value
from headrace.native.functions import multiply_add
from headrace.native.kernels import kernel
from headrace.native.memory import Registers, first_lanes
from headrace.native.panels import Tile
from headrace.native.translator import routine, unrolled

#: With no more rows than this, reading the right side is all the work.
FEW_ROWS = 3


@routine
def _scaled_rows(a: Any, b: Any, c: Any, columns: Any, depth: Any, steps: Any, tile: Tile) -> None:
    """A row times a matrix whose rows are contiguous. It reads several of those at once."""
    lanes, group = tile.lanes, unrolled(8)
    memory.clear(c, columns)
    for k in range(0, depth, len(group)):
        if depth - k >= len(group):
            _add_rows(
                [a[(k + i) * steps[1]] for i in group],
                b[k * steps[2] :],
                steps[2],
                c,
                columns,
                lanes,
            )
        else:
            for last in range(k, depth):
                _add_rows([a[last * steps[1]]], b[last * steps[2] :], 0, c, columns, lanes)


@routine
def _add_rows(numbers: Any, b: Any, step: Any, c: Any, columns: Any, lanes: int) -> None:
    whole = columns & -lanes
    for at in range(0, whole, lanes):
        c.store(at, _weighted(numbers, b, step, c, at, lanes, None))
    if whole < columns:
        mask = first_lanes(columns - whole, lanes)
        c.store(whole, _weighted(numbers, b, step, c, whole, lanes, mask), mask)


def _weighted(numbers: Any, b: Any, step: Any, c: Any, at: Any, lanes: int, mask: Any) -> Value:
    total = c.load(at, lanes, mask)
    for index, number in enumerate(numbers):
        total = multiply_add(number, b.load(step * index + at, lanes, mask), total)
    return total


@routine
def _dots(a: Any, b: Any, c: Any, columns: Any, depth: Any, steps: Any, tile: Tile) -> None:
    """A contiguous row times a matrix whose columns are contiguous."""
    lanes, group = tile.lanes, unrolled(4)
    whole = depth & -lanes
    mask = first_lanes(depth - whole, lanes)
    for first in range(0, columns, len(group)):
        places = [min(first + i, columns - 1) for i in group]
        lines = [b[place * steps[3] :] for place in places]
        sums = Registers(
            [a.load(whole, lanes, mask) * line.load(whole, lanes, mask) for line in lines]
        )
        for k in range(0, whole, lanes):
            part = a.load(k, lanes)
            for i in group:
                sums[i] = multiply_add(part, lines[i].load(k, lanes), sums[i])
        for i in group:
            c[places[i]] = sums[i].folded(Value.__add__)


@kernel
def _thin(
    start: Any, stop: Any, left: Any, right: Any, result: Any, rows: Any, columns: Any, depth: Any,
    a_down: Any, a_across: Any, b_down: Any, b_across: Any,
    inner_batch: Any, a_outer: Any, a_inner: Any, b_outer: Any, b_inner: Any,
    strips: Any, *, tile: Tile, method: Any,
) -> None:  # fmt: skip
    """Each matrix of the result is cut into `strips` of columns."""
    steps = a_down, a_across, b_down, b_across
    for matrix in range(start // strips, (stop + strips - 1) // strips):
        first, last = max(start - matrix * strips, 0), min(stop - matrix * strips, strips)
        begin, end = first * tile.columns, min(last * tile.columns, columns)
        outer, inner = divmod(matrix, inner_batch)
        a = memory.at(left, tile.dtype)[outer * a_outer + inner * a_inner :]
        b = memory.at(right, tile.dtype)[outer * b_outer + inner * b_inner + begin * b_across :]
        c = memory.at(result, tile.dtype)[matrix * rows * columns + begin :]
        for row in range(rows):
            method(a[row * a_down :], b, c[row * columns :], end - begin, depth, steps, tile)


_METHODS = {"rows": _scaled_rows, "dots": _dots}


def launch(
    dtype: np.dtype, method: str, sizes: Sequence[Any], a: Sequence[Any], b: Sequence[Any]
) -> tuple[Any, Any, Any, list[Any]]:
    """The task, its count, its work, and the words that follow the three addresses.

    `sizes` are two of the batch, and then the rows, columns and depth. `a` and `b` each have four
    steps, and one of the last two is 1. The result is contiguous, and not empty.
    """
    tile = panels.tile_for(dtype, target.current())
    outer, inner, rows, columns, depth = sizes
    strips = (columns + (tile.columns - 1)) // tile.columns
    words = [rows, columns, depth, *a[2:], *b[2:], inner, *a[:2], *b[:2], strips]
    work = outer * inner * (rows + 8) * columns * depth // tile.lanes
    return _thin.entry(tile=tile, method=_METHODS[method]), outer * inner * strips, work, words
