"""Copying a block of either side of a product into the order in which panels read it."""

from __future__ import annotations

from typing import Any

from headrace.native import memory, panels, transposing
from headrace.native.code import INT, digits
from headrace.native.kernels import kernel
from headrace.native.memory import first_lanes
from headrace.native.panels import MOST_ROWS, Tile
from headrace.native.translator import unrolled


def panel_size(depth: Any, tile: Tile) -> Any:
    """Of a packed panel. It is odd, so that neighbours do not meet in a set of the cache."""
    return (depth | 1) * tile.columns


@kernel
def right(room: Any, corner: Any, depth: Any, width: Any, down: Any, *, tile: Tile) -> None:
    """Several panels at once, so that runs of lines are read. The rest of the last is garbage."""
    to, b = memory.at(room, tile.dtype), memory.at(corner, tile.dtype)
    lanes, size = tile.lanes, panel_size(depth, tile)
    rest, whole = digits(width, tile.columns)
    for k in range(depth):
        source, place = b[k * down :], to[k * tile.columns :]
        for _ in range(whole):
            for v in unrolled(tile.vectors):
                place.store(v * lanes, source.load(v * lanes, lanes))
            source, place = source[tile.columns :], place[size:]
        for at in range(0, rest, lanes):
            place.store(at, source.load(at, lanes, first_lanes(rest - at, lanes)))


@kernel
def transposed(
    room: Any, corner: Any, depth: Any, width: Any, down: Any, across: Any, *, tile: Tile
) -> None:
    """The same, for a right side whose columns are contiguous."""
    for first in range(0, width, tile.lanes):
        within, panel = digits(first, tile.columns)
        to = memory.at(room, tile.dtype)[panel * panel_size(depth, tile) + within :]
        source = memory.at(corner, tile.dtype)[first * across :]
        transposing.strip(to, tile.columns, source, across, depth, width - first, tile.lanes)


@kernel
def left(
    room: Any, corner: Any, row_table: Any, depth_table: Any, new_row_table: Any,
    new_depth_table: Any, height: Any, depth: Any, *, tile: Tile,
) -> None:  # fmt: skip
    """For rows that mostly lie side by side. Each store runs over into the place of the next."""
    to, a = memory.at(room, tile.dtype), memory.at(corner, tile.dtype)
    tables = row_table, depth_table, new_row_table, new_depth_table
    rows, depths, new_rows, new_depths = [memory.at(table, INT) for table in tables]
    lanes = 1 << (tile.rows - 1).bit_length()
    for row in range(height + MOST_ROWS):
        within, tiles = digits(min(row, height - 1), tile.rows)
        new_rows[row] = tiles * tile.rows * (depth + 1) + within
    panels.count_out(new_depths, depth, tile.rows)
    for first in range(0, depth, 8):
        for top in range(0, height, tile.rows):
            count, place = min(height - top, tile.rows), to[top * (depth + 1) :]
            is_run = True
            for row in range(1, count):
                is_run &= rows[top + row] == rows[top] + row
            if is_run:
                mask, line = first_lanes(count, lanes), a[rows[top] :]
                for k in range(first, min(first + 8, depth)):
                    place.store(k * tile.rows, line.load(depths[k], lanes, mask))
            else:
                for k in range(first, min(first + 8, depth)):
                    for row in range(count):
                        place[k * tile.rows + row] = a[rows[top + row] + depths[k]]
