"""How a product is cut up: into parts for threads, and into blocks that fit the caches."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.native import pool
from headrace.native.framing import Frame
from headrace.native.lazy.sizes import example, same
from headrace.native.panels import MOST_ROWS, Tile

#: The smallest first and second caches in use. The second holds a block of each side, and the next.
_FIRST_CACHE_BYTES, _SECOND_CACHE_BYTES = 32 << 10, 512 << 10
_BLOCK_BYTES = _SECOND_CACHE_BYTES // 4
#: A processor follows so many runs through memory at once.
_STREAMS = 32
TALLEST = 480
#: Whole tiles of any shape, since one that ran over would add to the next band twice.
_BAND = 2 * MOST_ROWS
#: Packing the left side is repaid if so many panels read it.
_REPAYING_PANELS = 3
#: Cycles for an element of either side to come from beyond the second cache.
_READING = 0.25


class Axis(NamedTuple):
    size: Any
    #: The steps of the left side and of the result.
    left: Any
    result: Any = 0


class Problem(NamedTuple):
    """`result[b, i, j]` is the sum over `k` of `left[b, i, k] * right[b, k, j]`.

    Axes are listed from the slowest. The result's columns are contiguous, and there are some.
    """

    dtype: np.dtype
    rows: Sequence[Axis]
    depth: Sequence[Axis]
    columns: Any
    #: The right side's steps along its depth and its columns. One of them is 1.
    right: tuple[Any, Any]
    #: Two at most, each with the right side's step.
    batch: Sequence[tuple[Axis, Any]] = ()
    #: The left side is then `left[b, i, k, j]`, with contiguous columns.
    is_columnwise: bool = False
    #: If the left side is a view of padded images, with no step backwards, how they are padded.
    frame: Frame | None = None

    @property
    def sizes(self) -> tuple[Any, Any, Any]:
        """Of the batch, the rows and the depth."""
        groups = [axis for axis, _ in self.batch], self.rows, self.depth
        batch, rows, depth = (math.prod(axis.size for axis in axes) for axes in groups)
        return batch, rows, depth


class Blocks(NamedTuple):
    """A block of the right side stays in the second cache, while bands of the left go past it."""

    #: The most rows, depth and columns of a block, and the rows of a band.
    tallest: int
    deepest: int
    widest: int
    band: int = TALLEST
    packs_left: bool = False
    packs_right: bool = False
    #: Whether the next block of each side is fetched ahead.
    fetches_left: bool = False
    fetches_right: bool = False


def blocks(problem: Problem, tile: Tile) -> Blocks:
    batch, rows, depth = map(example, problem.sizes)
    columns, size = example(problem.columns), tile.dtype.itemsize
    if tile.is_columnwise:
        pixels = min(max(_FIRST_CACHE_BYTES // (2 * columns * size or 1), 30), tile.depth)
        tallest, deepest = (pixels, tile.depth) if rows >= depth else (TALLEST, pixels)
        return Blocks(tallest, deepest, 64 * tile.columns)
    down, across = problem.right
    steps = [axes[-1].left if axes else 1 for axes in (problem.rows, problem.depth)]
    is_transposed = same(steps[0], 1) and not same(steps[1], 1)
    is_matrix = len(problem.rows) == len(problem.depth) == 1 and not problem.frame
    is_narrow = columns <= 6 * tile.columns
    # So few rows read the right side where it lies.
    is_streamed = rows <= 2 * tile.rows and same(across, 1)
    deepest = min(tile.depth, 128) if is_transposed else tile.depth  # a line or more for each step
    deepest = _STREAMS if is_streamed and not is_narrow else deepest
    is_spread = min(depth, deepest) * abs(example(down)) * size > _FIRST_CACHE_BYTES
    packs_left = is_transposed and columns >= _REPAYING_PANELS * tile.columns
    is_far = [batch * side * depth * size > _SECOND_CACHE_BYTES for side in (rows, columns)]
    return Blocks(
        TALLEST // 2 if packs_left or is_narrow else TALLEST,
        deepest,
        _BLOCK_BYTES // (deepest * size * tile.columns) * tile.columns,
        _BAND * (1 + (is_narrow or 4 * depth < tile.depth)),
        packs_left,
        packs_right=not is_streamed and (is_spread or not same(across, 1)),
        fetches_left=is_far[0] and is_matrix and (is_transposed or same(steps[1], 1)),
        fetches_right=is_far[1] and not is_streamed and rows < TALLEST,
    )


def shares(problem: Problem) -> int:
    """Into how many parts threads had better divide the depth: each then reads only its own."""
    batch, rows, depth = map(example, problem.sizes)
    columns, threads = example(problem.columns), pool.thread_count()
    # Each part has a result, which is written and read once more.
    affordable = depth * (rows + columns) // (8 * rows * columns or 1)
    if batch >= threads or rows * columns * depth < 16 * pool.WORTH_SHARING:
        return 1
    return max(min(affordable, threads, depth // 128), 1)


def division(problem: Problem, tile: Tile, shares: int, blocks: Blocks) -> tuple[int, int]:
    """Into how many parts the rows and the columns go. Each part reads both sides anew."""
    batch, rows, _ = map(example, problem.sizes)
    columns, threads, matrices = example(problem.columns), pool.thread_count(), batch * shares or 1

    def cycles(parts: tuple[int, int]) -> float:
        """For a step of the depth. Finer parts make up for a thread that is held up."""
        high = -(-rows // (tile.rows * parts[0])) * tile.rows
        wide = min(-(-columns // (tile.columns * parts[1])) * tile.columns, columns)
        reading = -(-high // blocks.tallest) * wide + high * (1 + blocks.packs_left)
        turns = -(-matrices * math.prod(parts) // threads)
        return (high * wide / (2 * tile.lanes) + _READING * reading) * (turns + 0.1)

    counts = sorted({1, *(-(-threads * each // matrices) for each in (1, 2, 4))})
    ways = [(n // k, k) for n in counts for k in range(1, n + 1) if n % k == 0]
    return min(ways, key=cycles)


def _extent(axes: Sequence[Axis]) -> Any:
    return sum((axis.size - 1) * axis.left for axis in axes)


def travel(problem: Problem) -> tuple[int, Any]:
    """Whether the rows go further through the left side than the depth, and the other's reach."""
    down, deep = _extent(problem.rows), _extent(problem.depth)
    rows_travel, last = (
        example(down) >= example(deep),
        problem.columns if problem.is_columnwise else 1,
    )
    return int(rows_travel), (deep if rows_travel else down) + last


def can_frame(problem: Problem) -> bool:
    """Whether its left side is read in order, and only a few lines of it at a time."""
    rows_travel, extent = travel(problem)
    axes = problem.rows if rows_travel else problem.depth
    if problem.batch or example(extent) * problem.dtype.itemsize > 2 * _BLOCK_BYTES:
        return False
    is_in_order = all(axis.left >= _extent(axes[n:]) for n, axis in enumerate(axes, 1))
    return is_in_order and all(axis.left >= 0 for axis in (*problem.rows, *problem.depth))
