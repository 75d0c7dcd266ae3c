"""Matrix products of floats, of any size and with either side transposed."""

from __future__ import annotations

import array
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.native import demand, functions, memory, pool, target, workers
from headrace.native.code import INT, Value
from headrace.native.functions import multiply_add
from headrace.native.kernels import address_of, kernel
from headrace.native.memory import Registers, first_lanes
from headrace.native.translator import routine

#: A block of the left side stays in the second cache, and a panel of the right in the first.
_BLOCK_BYTES, _PANEL_BYTES = 192 << 10, 16 << 10
#: With no more rows than this, reading the right side is all the work.
FEW_ROWS = 3
#: BLAS does this many multiplications in the caller's thread.
_UNTHREADED = 1 << 18


class _Tile(NamedTuple):
    """The part of the result that the registers hold."""

    dtype: np.dtype
    lanes: int
    rows: int
    vectors: int
    columns: int
    depth: int
    block: int


@functools.cache
def _tile(dtype: np.dtype, chosen: target.Target) -> _Tile:
    lanes = chosen.vector_bytes // dtype.itemsize
    rows, vectors = (6, 2) if chosen.registers < 32 else (12, 2) if lanes > 4 else (8, 3)
    depth = min(256, max(128, _PANEL_BYTES // (vectors * chosen.vector_bytes)))
    block = _BLOCK_BYTES // (depth * dtype.itemsize) // rows * rows
    return _Tile(dtype, lanes, rows, vectors, vectors * lanes, depth, block)


def _unrolled(count: int) -> tuple[int, ...]:
    return tuple(range(count))


def _zero(tile: _Tile) -> Value:
    return memory.zeros(tile.dtype, tile.lanes)


@kernel
def _panel(
    left: Any, row_step: Any, depth_step: Any, tile_step: Any, right: Any, right_step: Any,
    result: Any, result_step: Any, rows: Any, columns: Any, depth: Any, adds: Any,
    *, tile: _Tile, vectors: int,
) -> None:  # fmt: skip
    """All the rows, times a few columns. Rows past the end repeat the last, and are not stored."""
    lanes, across, down = tile.lanes, _unrolled(vectors), _unrolled(tile.rows)
    a, b = memory.at(left, tile.dtype), memory.at(right, tile.dtype)
    spilled = memory.stack(tile.rows * tile.columns, tile.dtype)
    for top in range(0, rows, tile.rows):
        height = min(tile.rows, rows - top)
        lines = [a[min(row, height - 1) * row_step :] for row in down]
        c = memory.at(result, tile.dtype)[top * result_step :]
        sums = Registers([_zero(tile)] * (tile.rows * vectors))
        for row in down:
            c.prefetch(row * result_step + vectors * lanes - 1)
        for k in range(depth):
            factors = [b.load(k * right_step + v * lanes, lanes) for v in across]
            for row in down:
                number = lines[row][k * depth_step].spread(lanes)
                for v in across:
                    sums[row * vectors + v] = multiply_add(
                        number, factors[v], sums[row * vectors + v]
                    )
        if height == tile.rows and columns == vectors * lanes:
            if adds:
                for row in down:
                    for v in across:
                        sums[row * vectors + v] += c.load(row * result_step + v * lanes, lanes)
            for row in down:
                for v in across:
                    c.store(row * result_step + v * lanes, sums[row * vectors + v])
        else:
            for place in _unrolled(tile.rows * vectors):
                spilled.store(place * lanes, sums[place])
            for line in range(height):
                _put(
                    c[line * result_step :], spilled[line * vectors * lanes :], columns, adds, lanes
                )
        a = a[tile_step:]


@routine
def _put(to: Any, source: Any, count: Any, adds: Any, lanes: int) -> None:
    for at in range(0, count, lanes):
        part = source.load(at, lanes)
        if count - at >= lanes:
            to.store(at, part + to.load(at, lanes) if adds else part)
        else:
            mask = first_lanes(count - at, lanes)
            to.store(at, part + to.load(at, lanes, mask) if adds else part, mask)


def _transposed(vectors: Sequence[Value]) -> Sequence[Value]:
    """A square of them. Each round swaps blocks of twice the size across the diagonal."""
    lanes, rows, size = len(vectors), list(vectors), 1
    while size < lanes:
        low = [lane + (lanes - size) * bool(lane & size) for lane in range(lanes)]
        for row in (row for row in range(lanes) if not row & size):
            x, y = rows[row], rows[row + size]
            rows[row], rows[row + size] = (x.shuffled(y, [i + s for i in low]) for s in (0, size))
        size *= 2
    return rows


@routine
def _pack_right(
    to: Any, b: Any, depth: Any, width: Any, down: Any, across: Any, tile: _Tile
) -> None:
    """Whole vectors for each step of the depth. What lies past `width` is of no account."""
    lanes = tile.lanes
    if across == 1 and width == tile.columns:
        for k in range(depth):
            for v in _unrolled(tile.vectors):
                to.store(k * tile.columns + v * lanes, b.load(k * down + v * lanes, lanes))
        return
    for first in range(0, width, lanes):
        if across == 1:
            mask = first_lanes(width - first, lanes)
            for k in range(depth):
                to.store(k * tile.columns + first, b.load(k * down + first, lanes, mask))
        else:
            lines = [b[min(first + lane, width - 1) * across :] for lane in _unrolled(lanes)]
            for k in range(0, depth, lanes):
                left = first_lanes(depth - k, lanes)
                square = _transposed([line.load(k, lanes, left) for line in lines])
                for lane in _unrolled(lanes):
                    to.store((k + lane) * tile.columns + first, square[lane])


@routine
def _pack_left(to: Any, a: Any, height: Any, depth: Any, step: Any, tile: _Tile) -> None:
    """From a transposed side. Each store runs over into the place of the next."""
    lanes = 1 << (tile.rows - 1).bit_length()
    for first in range(0, depth, 16):
        place = 0
        for top in range(0, height, tile.rows):
            mask = first_lanes(height - top, lanes)
            for k in range(first, min(first + 16, depth)):
                to.store(place + k * tile.rows, a.load(k * step + top, lanes, mask))
            place += (tile.depth + 1) * tile.rows


@routine
def _blocked(
    a: Any, b: Any, c: Any, rows: Any, columns: Any, depth: Any, steps: Any, wide: Any, narrow: Any,
    tile: _Tile,
) -> Any:  # fmt: skip
    a_down, a_across, b_down, b_across, c_down = steps
    size, room = tile.dtype.itemsize, 0
    if a_across != 1:
        room = memory.external(
            "malloc", INT, (tile.depth + 1) * (min(rows, tile.block) + tile.rows) * size
        )
        if not room:
            return 1
    packed = memory.stack((tile.depth + tile.lanes) * tile.columns, tile.dtype)
    words = memory.stack(12, INT)
    most = _even_share(depth, tile.depth, 1)
    tallest = _even_share(rows, tile.block, tile.rows)
    for top in range(0, rows, tallest):
        height = min(tallest, rows - top)
        for first in range(0, max(depth, 1), max(most, 1)):
            deep, left = min(most, depth - first), a[top * a_down + first * a_across :]
            if room:
                _pack_left(memory.at(room, tile.dtype), left, height, deep, a_across, tile)
                words[0], words[1], words[2] = room, 1, tile.rows
                words[3] = (tile.depth + 1) * tile.rows
            else:
                words[0], words[1], words[2], words[3] = left.address, a_down, 1, a_down * tile.rows
            for column in range(0, columns, tile.columns):
                width, right = (
                    min(tile.columns, columns - column),
                    b[first * b_down + column * b_across :],
                )
                if height <= 2 * tile.rows and b_across == 1 and width == tile.columns:
                    words[4], words[5] = right.address, b_down
                else:
                    _pack_right(packed, right, deep, width, b_down, b_across, tile)
                    words[4], words[5] = packed.address, tile.columns
                words[6], words[7] = c[top * c_down + column :].address, c_down
                words[8], words[9], words[10], words[11] = height, width, deep, first
                if width > (tile.vectors - 1) * tile.lanes:
                    memory.invoke(wide, words)
                else:
                    for done in range(0, width, tile.lanes):
                        words[9] = min(tile.lanes, width - done)
                        memory.invoke(narrow, words)
                        words[4] += tile.lanes * size
                        words[6] += tile.lanes * size
    memory.external("free", None, room)
    return 0


def _even_share(total: Value, most: int, multiple: int) -> Any:
    parts = (total + (most - 1)) // most
    return ((total + parts - 1) // parts + (multiple - 1)) // multiple * multiple


@routine
def _scaled_rows(a: Any, b: Any, c: Any, columns: Any, depth: Any, steps: Any, tile: _Tile) -> None:
    """A row times a matrix whose rows are contiguous. It reads several of those at once."""
    lanes, group = tile.lanes, _unrolled(8)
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
def _dots(a: Any, b: Any, c: Any, columns: Any, depth: Any, steps: Any, tile: _Tile) -> None:
    """A contiguous row times a matrix whose columns are contiguous."""
    lanes, group = tile.lanes, _unrolled(4)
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
def _product(
    start: Any, stop: Any, left: Any, right: Any, result: Any, rows: Any, columns: Any, depth: Any,
    a_down: Any, a_across: Any, b_down: Any, b_across: Any,
    inner_batch: Any, a_outer: Any, a_inner: Any, b_outer: Any, b_inner: Any,
    strips: Any, by_rows: Any, wide: Any, narrow: Any, *, tile: _Tile, method: Any,
) -> Any:  # fmt: skip
    """Each matrix of the result is cut into `strips`, of rows or of columns."""
    steps = a_down, a_across, b_down, b_across, columns
    for matrix in range(start // strips, (stop + strips - 1) // strips):
        first, last = max(start - matrix * strips, 0), min(stop - matrix * strips, strips)
        top, bottom, begin, end = 0, rows, 0, columns
        if by_rows:
            top, bottom = first * tile.rows, min(last * tile.rows, rows)
        else:
            begin, end = first * tile.columns, min(last * tile.columns, columns)
        outer, inner = divmod(matrix, inner_batch)
        a = memory.at(left, tile.dtype)[outer * a_outer + inner * a_inner + top * a_down :]
        b = memory.at(right, tile.dtype)[outer * b_outer + inner * b_inner + begin * b_across :]
        c = memory.at(result, tile.dtype)[(matrix * rows + top) * columns + begin :]
        if method is _blocked:
            if _blocked(a, b, c, bottom - top, end - begin, depth, steps, wide, narrow, tile):
                return 1
        else:
            for row in range(bottom - top):
                method(a[row * a_down :], b, c[row * columns :], end - begin, depth, steps, tile)
    return 0


_METHODS = {"blocked": _blocked, "rows": _scaled_rows, "dots": _dots}


@functools.cache
def _addresses(tile: _Tile, method: str) -> tuple[int, ...]:
    task = functools.partial(_product.address, [int] * 19, tile=tile, method=_METHODS[method])
    if method != "blocked":
        return task(), 0, 0
    panel = functools.partial(_panel.address, [int] * 12, tile=tile)
    panels = (functools.partial(panel, vectors=count) for count in (tile.vectors, 1))
    return tuple(workers.results([task, *panels]))


def launch(
    dtype: np.dtype,
    method: str,
    sizes: Sequence[Any],
    a: Sequence[Any],
    b: Sequence[Any],
    by_rows: bool,
) -> tuple[int, Any, Any, list[Any]]:
    """The task, its count, its work, and the words that follow the three addresses.

    `sizes` are two of the batch, and then the rows, columns and depth. `a` and `b` each have four
    steps, and one of the last two is 1. The result is contiguous, and not empty.
    """
    tile = _tile(dtype, target.current())
    task, *panels = _addresses(tile, method)
    outer, inner, rows, columns, depth = sizes
    total, width = (rows, tile.rows) if by_rows else (columns, tile.columns)
    strips = (total + (width - 1)) // width
    words = [rows, columns, depth, *a[2:], *b[2:], inner, *a[:2], *b[:2], strips, int(by_rows)]
    work = outer * inner * (rows + 8) * columns * depth // functions.lanes(dtype)
    return task, outer * inner * strips, work, [*words, *panels]


def multiplied(a: np.ndarray, b: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`a @ b`, into a contiguous `out`. BLAS's threads would spin beside the pool's afterwards."""
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    is_plain = a.ndim == b.ndim == 2 and a.dtype == b.dtype and a.dtype.char in "fd"
    size = rows * depth * columns
    if (
        not is_plain
        or size <= _UNTHREADED
        or min(rows, columns, depth) <= FEW_ROWS
        or len(b) != depth
    ):
        return np.matmul(a, b, out=out)
    if not (demand.is_met or demand.add(size // 16)):
        return np.matmul(a, b, out=out)
    a, b = (x if x.flags.forc else np.ascontiguousarray(x) for x in (a, b))
    out = np.empty((rows, columns), a.dtype) if out is None else out
    left, right = ([0, 0, *(step // x.itemsize for step in x.strides)] for x in (a, b))
    sizes, by_rows = (1, 1, rows, columns, depth), divides_rows(rows, columns)
    task, count, work, words = launch(a.dtype, "blocked", sizes, left, right, by_rows)
    given = array.array("q", [*map(address_of, (a, b, out)), *words])
    if pool.run(task, given.tobytes(), count, work):
        raise MemoryError("a few hundred kilobytes, for a product")
    return out


def divides_rows(rows: int, columns: int) -> bool:
    """Each thread then packs the smaller side, if it packs any twice."""
    return rows >= min(columns, 256)
