"""The innermost loop of products and convolutions: a tile of sums that the registers hold.

Element `(i, k)` of the left side lies at `rows[i] + depths[k]`. With those two tables of offsets,
a matrix, its transpose and the patches of an image are all read where they lie.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from headrace.native import code, memory, target
from headrace.native.code import INT, Value, quotient
from headrace.native.functions import multiply_add
from headrace.native.kernels import kernel
from headrace.native.memory import Registers, first_lanes
from headrace.native.translator import routine, unrolled

#: A panel of the right side stays in the first cache.
_PANEL_BYTES = 16 << 10
#: No tile has more, and every tile of a product divides twice as many.
MOST_ROWS = 12


class Tile(NamedTuple):
    dtype: np.dtype
    lanes: int
    rows: int
    vectors: int
    #: Whether each column has its own left side, next to that of the column before.
    is_columnwise: bool = False

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes

    @property
    def depth(self) -> int:
        return min(256, max(128, _PANEL_BYTES // (self.columns * self.dtype.itemsize)))

    @property
    def round(self) -> int:
        """A line is fetched ahead in so many steps, which is about what memory can deliver."""
        return 4 if self.rows * self.vectors <= 12 else 2

    @property
    def narrow(self) -> Tile:
        """For the last columns. Eight sums keep two pipelines of four stages busy."""
        return self._replace(rows=9 if self.is_columnwise else 8, vectors=1)


@functools.cache
def tile_for(dtype: np.dtype, chosen: target.Target, is_columnwise: bool = False) -> Tile:
    lanes = chosen.vector_bytes // dtype.itemsize
    if is_columnwise:
        return Tile(dtype, lanes, 5, 2, True)
    rows, vectors = (6, 2) if chosen.registers < 32 else (12, 2) if lanes > 4 else (8, 3)
    return Tile(dtype, lanes, rows, vectors)


#: The words that `panel` takes.
WORDS = 13
LEFT, LEFT_ROWS, DEPTHS, RIGHT, RIGHT_STEP, RESULT, RESULT_ROWS = range(7)
ROWS, COLUMNS, DEPTH, ADDS, AHEAD, AHEAD_END = range(7, WORDS)


@kernel
def panel(
    left: Any, left_rows: Any, depths: Any, right: Any, right_step: Any, result: Any,
    result_rows: Any, rows: Any, columns: Any, depth: Any, adds: Any, ahead: Any, ahead_end: Any,
    *, tile: Tile,
) -> None:  # fmt: skip
    """All the rows, times as many columns as the tile has. Only one vector may be a part.

    The tables of rows go on repeating their last, which is then worked out and stored again.
    `ahead` moves through a list of addresses to fetch, as far as `ahead_end`, and is left there.
    """
    lanes, across, down = tile.lanes, unrolled(tile.vectors), unrolled(tile.rows)
    a, b, c = [memory.at(address, tile.dtype) for address in (left, right, result)]
    a_rows, a_depths, c_rows = [memory.at(table, INT) for table in (left_rows, depths, result_rows)]
    mask = first_lanes(columns, lanes) if tile.vectors == 1 else None
    whole = depth & -tile.round
    for top in range(0, rows, tile.rows):
        factors = b
        lines = [a[a_rows[top + row] :] for row in down]
        sums = Registers([memory.zeros(tile.dtype, lanes)] * (tile.rows * tile.vectors))
        for row in down:
            c.prefetch(c_rows[top + row] + (tile.columns - 1))
        for k in range(0, whole, tile.round):
            for step in unrolled(tile.round):
                _step(sums, lines, a_depths[k:][step], factors, tile, mask)
                factors = factors[right_step:]
            memory.at(memory.at(ahead, INT)[0], tile.dtype).prefetch(0)
            ahead = min(ahead + 8, ahead_end)
        for k in range(whole, depth):
            _step(sums, lines, a_depths[k], factors, tile, mask)
            factors = factors[right_step:]
        if adds:
            for row in down:
                for v in across:
                    sums[row * tile.vectors + v] += c[c_rows[top + row] :].load(
                        v * lanes, lanes, mask
                    )
        if mask is None or columns == lanes:
            _store(c, c_rows[top:], sums, tile, None)
        else:
            _store(c, c_rows[top:], sums, tile, mask)
    memory.arguments()[AHEAD] = ahead


def _step(sums: Registers, lines: Any, at: Any, right: Any, tile: Tile, mask: Any) -> None:
    lanes, across = tile.lanes, range(tile.vectors)
    factors = [right.load(v * lanes, lanes, mask) for v in across]
    for row, line in enumerate(lines):
        if tile.is_columnwise:
            own = [line[at:].load(v * lanes, lanes, mask) for v in across]
        else:
            own = [line[at].spread(lanes)] * tile.vectors
        for v in across:
            place = row * tile.vectors + v
            sums[place] = _in_order(multiply_add(own[v], factors[v], sums[place]))


def _in_order(vector: Value) -> Value:
    """No later load goes before it. LLVM would begin with them all, and run out of registers."""
    kind = "v" if target.current().triple.startswith("x86") else "w"
    return code.emit(
        vector.type, f'call {vector.type} asm sideeffect "", "={kind},0,~{{memory}}"({vector})'
    )


@routine
def new_words() -> Any:
    """With nothing to fetch ahead."""
    words = memory.stack(WORDS, INT)
    words[AHEAD] = words[AHEAD_END] = words[AHEAD_END:].address
    return words


def _store(c: Any, rows: Any, sums: Registers, tile: Tile, mask: Any) -> None:
    for row in range(tile.rows):
        line = c[rows[row] :]
        for v in range(tile.vectors):
            line.store(v * tile.lanes, sums[row * tile.vectors + v], mask)


@routine
def multiply(words: Any, width: Any, wide: Any, narrow: Any, tile: Tile) -> None:
    """No more columns than the tile has, by the panels at those addresses. It moves the words."""
    if width == tile.columns:
        memory.invoke(wide, words)
        return
    for done in range(0, width, tile.lanes):
        words[COLUMNS] = min(tile.lanes, width - done)
        memory.invoke(narrow, words)
        for side in (RIGHT, RESULT, LEFT)[: 2 + tile.is_columnwise]:
            words[side] += tile.lanes * tile.dtype.itemsize


@routine
def count_out(table: Any, count: Any, step: Any) -> None:
    """The table of rows, or of depths, of a matrix."""
    for at in range(count + MOST_ROWS):
        table[at] = min(at, count - 1) * step


def even_share(total: Any, most: Any, multiple: int) -> Any:
    """The size of the fewest blocks of up to `most`, which is such a multiple, and over 1."""
    parts = quotient(total - 1, most) + 1
    return quotient(quotient(total + parts - 1, parts) + (multiple - 1), multiple) * multiple
