"""Copying a block of either side of a product into the order in which panels read it."""

from __future__ import annotations

from typing import Any

from headrace.native import panels, transposing
from headrace.native.memory import first_lanes
from headrace.native.panels import MOST_ROWS, Tile
from headrace.native.translator import routine, unrolled


def panel_size(depth: Any, tile: Tile) -> Any:
    """Of a packed panel. A line lies between two, so that they do not meet in a set of the cache."""
    return (depth | 1) * tile.columns


@routine
def right(to: Any, b: Any, depth: Any, width: Any, steps: Any, tile: Tile) -> None:
    """Several panels at once, so that runs of lines are read. The rest of the last is garbage."""
    (down, across), lanes, size = steps, tile.lanes, panel_size(depth, tile)
    whole = width // tile.columns if across == 1 else 0
    for k in range(depth if whole else 0):
        for panel in range(whole):
            source, place = (
                b[k * down + panel * tile.columns :],
                to[panel * size + k * tile.columns :],
            )
            for v in unrolled(tile.vectors):
                place.store(v * lanes, source.load(v * lanes, lanes))
    for first in range(whole * tile.columns, width, lanes):
        panel, within = divmod(first, tile.columns)
        own = to[panel * size + within :]
        if across == 1:
            mask = first_lanes(width - first, lanes)
            for k in range(depth):
                own.store(k * tile.columns, b.load(k * down + first, lanes, mask))
        else:
            transposing.strip(
                own, tile.columns, b[first * across :], across, depth, width - first, lanes
            )


def left_size(height: Any, depth: Any) -> Any:
    return (depth + 1) * (height + 2 * MOST_ROWS)


@routine
def left(
    to: Any, a: Any, tables: Any, new_tables: Any, height: Any, depth: Any, tile: Tile
) -> None:
    """For rows that mostly lie side by side. Each store runs over into the place of the next."""
    (rows, depths), (new_rows, new_depths) = tables, new_tables
    lanes = 1 << (tile.rows - 1).bit_length()
    for row in range(height + MOST_ROWS):
        tiles, within = divmod(min(row, height - 1), tile.rows)
        new_rows[row] = tiles * tile.rows * (depth + 1) + within
    panels.count_out(new_depths, depth, tile.rows)
    for first in range(0, depth, 8):
        for top in range(0, height, tile.rows):
            count, place = min(height - top, tile.rows), to[top * (depth + 1) :]
            is_run = True
            for row in unrolled(tile.rows)[1:]:
                is_run &= rows[top + row] == rows[top] + min(row, count - 1)
            if is_run:
                mask, line = first_lanes(count, lanes), a[rows[top] :]
                for k in range(first, min(first + 8, depth)):
                    place.store(k * tile.rows, line.load(depths[k], lanes, mask))
            else:
                for k in range(first, min(first + 8, depth)):
                    for row in range(count):
                        place[k * tile.rows + row] = a[rows[top + row] + depths[k]]
