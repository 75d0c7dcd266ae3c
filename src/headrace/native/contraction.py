"""Products whose rows and depth may each run over several axes, in blocks that fit the caches."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.native import (
    framing,
    lookahead,
    loops,
    memory,
    packing,
    panels,
    pool,
    target,
    workers,
)
from headrace.native.code import INT
from headrace.native.framing import Frame
from headrace.native.kernels import kernel
from headrace.native.lazy.sizes import example, same
from headrace.native.panels import MOST_ROWS, Tile
from headrace.native.translator import routine, unrolled

#: A block of the left side stays in the second cache. Work on each column stays in the first.
_BLOCK_BYTES, _FIRST_CACHE_BYTES = 256 << 10, 32 << 10
_TALLEST, _MOST_AXES = 480, 8
_TABLE = _TALLEST + 3 * MOST_ROWS
#: Packing the left side is repaid if this many panels then read it.
_REPAYING_PANELS = 3
#: Cycles for an element of either side to come from beyond the second cache.
_READING = 0.25
#: A side of more bytes is unlikely to be near.
_CACHED_BYTES = 2 << 20
_STREAMS = 32
_NARROW_PANELS, _SHALLOW = 6, 64
#: Whole tiles of any shape, since one that ran over would add to the next band twice.
_BAND = 2 * MOST_ROWS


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


class _Blocking(NamedTuple):
    #: The most rows, depth and columns of a block.
    tallest: int
    deepest: int
    widest: int
    band: int = _TALLEST
    packs_left: bool = False
    packs_right: bool = False
    #: Whether the next block of each side is fetched ahead.
    fetches_left: bool = False
    fetches_right: bool = False


class _Job(NamedTuple):
    """The words of a task. Then come a `Frame`, the axes from the fastest, and a sequel."""

    left: Any
    right: Any
    result: Any
    rows: Any
    columns: Any
    depth: Any
    down: Any
    across: Any
    inner_batch: Any
    left_outer: Any
    left_inner: Any
    right_outer: Any
    right_inner: Any
    result_outer: Any
    result_inner: Any
    #: Each share of the depth has a result of its own.
    shares: Any
    share_step: Any
    #: Each matrix of the result is cut into so many parts each way.
    row_parts: Any
    column_parts: Any
    tallest: Any
    deepest: Any
    widest: Any
    band: Any
    packs_left: Any
    packs_right: Any
    fetches_left: Any
    fetches_right: Any
    wide: Any
    narrow: Any
    row_rank: Any
    depth_rank: Any
    #: Whether it is the rows or the depth that goes through a frame, and how far the other reaches.
    rows_travel: Any
    extent: Any


_WORDS = len(_Job._fields)
_AXES = _WORDS + len(Frame._fields)


@routine
def _list_offsets(lefts: Any, results: Any, axes: Any, rank: Any, first: Any, count: Any) -> None:
    """The tables for that part of some axes."""
    positions, rest, left, result = memory.stack(_MOST_AXES, INT), first, 0, 0
    for axis in range(rank):
        positions[axis] = 0
        if rest:
            rest, positions[axis] = divmod(rest, axes[3 * axis])
            left += positions[axis] * axes[3 * axis + 1]
            result += positions[axis] * axes[3 * axis + 2]
    done, left_step, result_step = 0, axes[1], axes[2]
    while True:
        run = min(axes[0] - positions[0], count - done)
        for at in range(run):
            lefts[done + at], results[done + at] = left + at * left_step, result + at * result_step
        done += run
        if done >= count:
            break
        for axis in range(rank - 1):
            left += axes[3 * axis + 4] - positions[axis] * axes[3 * axis + 1]
            result += axes[3 * axis + 5] - positions[axis] * axes[3 * axis + 2]
            positions[axis], positions[axis + 1] = 0, positions[axis + 1] + 1
            if positions[axis + 1] < axes[3 * axis + 3]:
                break
    for at in range(count, count + MOST_ROWS):
        lefts[at], results[at] = lefts[count - 1], results[count - 1]


class _Room:
    """A thread's memory."""

    def __init__(self, job: _Job, tile: Tile) -> None:
        size = tile.dtype.itemsize
        self.block, starts = memory.allocate(
            job.widest // tile.columns * packing.panel_size(job.deepest, tile) * size,
            packing.left_size(job.tallest, job.deepest) * size * job.packs_left,
            lookahead.ROOM * 8,
            *[_TABLE * 8] * 6,
        )
        self.right, self.left = (memory.at(start, tile.dtype) for start in starts[:2])
        self.lines, self.rows, self.depths, self.results, self.unused, *self.packed_tables = (
            memory.at(start, INT) for start in starts[2:]
        )
        self.window = framing.window()


@routine
def _block(
    words: Any,
    sides: Any,
    columns: Any,
    depths: Any,
    next_depths: Any,
    room: _Room,
    job: _Job,
    tile: Tile,
) -> None:
    """A block of the left side, which the words describe, times those columns of the right."""
    (left, b, c, height, sequel, row_number), (begin, end), (first, deep) = sides, columns, depths
    steps, packs = (job.down, job.across), not tile.is_columnwise and job.packs_right
    for start in range(begin, end, job.widest):
        stop, right = min(start + job.widest, end), b[first * job.down + start * job.across :]
        reached = words[panels.AHEAD]
        if packs:
            packing.right(room.right, right, deep, stop - start, steps, tile)
        if not tile.is_columnwise and job.fetches_right:
            row, column = first if stop < end else next_depths[0], stop if stop < end else begin
            sizes = deep if stop < end else next_depths[1], min(job.widest, end - column)
            corner = b[row * job.down + column * job.across :]
            lookahead.interpose(words, room.lines, corner, sizes, steps)
        words[panels.RIGHT_STEP] = tile.columns if packs else job.down
        rows = room.packed_tables[0].address if job.packs_left else room.rows.address
        for top in range(0, height, job.band):
            words[panels.LEFT_ROWS], words[panels.RESULT_ROWS] = (
                rows + 8 * top,
                room.results[top:].address,
            )
            words[panels.ROWS], packed = min(job.band, height - top), room.right
            for column in range(start, stop, tile.columns):
                words[panels.RIGHT] = packed.address if packs else right[column - start :].address
                words[panels.LEFT] = left + column * (tile.dtype.itemsize * tile.is_columnwise)
                words[panels.RESULT] = c[column:].address
                words[panels.COLUMNS] = width = min(tile.columns, stop - column)
                panels.multiply(words, width, job.wide, job.narrow, tile)
                packed = packed[packing.panel_size(deep, tile) :]
            loops.follow(sequel, row_number + top, words[panels.ROWS], start, stop - start)
        words[panels.AHEAD] = max(words[panels.AHEAD], reached)


@routine
def _blocks(sides: Any, matrix: Any, ranges: Any, room: _Room, job: _Job, tile: Tile) -> Any:
    """Of one matrix. It gives 1 for lack of memory."""
    (a, b, c), ((first_row, end_row), (begin, end), (first_depth, end_depth)) = sides, ranges
    frame = Frame(*[memory.arguments()[_WORDS + word] for word in unrolled(len(Frame._fields))])
    row_axes, words = memory.arguments()[_AXES:], panels.new_words()
    depth_axes = row_axes[3 * job.row_rank :]
    sequel, steps = depth_axes[3 * job.depth_rank :], (row_axes[1], depth_axes[1])
    deepest = max(panels.even_share(end_depth - first_depth, job.deepest, 1), 1)
    tallest = panels.even_share(end_row - first_row, job.tallest, tile.rows)
    tables, none = (room.rows, room.depths), memory.stack(1, INT)
    none[0] = 0
    for word, own, packed in zip(
        (panels.LEFT_ROWS, panels.DEPTHS), tables, room.packed_tables, strict=True
    ):
        words[word] = packed.address if job.packs_left else own.address
    words[panels.RESULT_ROWS] = room.results.address
    for top in range(first_row, end_row, tallest):
        height = min(tallest, end_row - top)
        _list_offsets(room.rows, room.results, row_axes, job.row_rank, top, height)
        for first in range(first_depth, max(end_depth, first_depth + 1), deepest):
            deep, left = min(deepest, end_depth - first), a.address
            if deep > 0 and (top == first_row or deepest < end_depth - first_depth):
                _list_offsets(room.depths, room.unused, depth_axes, job.depth_rank, first, deep)
            if frame.lines and deep > 0:
                low = room.rows[0] if job.rows_travel else room.depths[0]
                high = room.rows[height - 1] if job.rows_travel else room.depths[deep - 1]
                rest = (end_row - top) // height if job.rows_travel else (end_depth - first) // deep
                left = framing.reach(
                    room.window, a, frame, low, high + job.extent, (high - low) * (rest - 1)
                )
                if not left:
                    return 1
            is_last = first + deep >= end_depth
            next_top = top + height if is_last else top
            next_first = first_depth if is_last else first + deep
            next_deep = min(deepest, end_depth - next_first) if next_top < end_row else 0
            if not tile.is_columnwise:
                if job.packs_left:
                    source = memory.at(left, tile.dtype)
                    packing.left(room.left, source, tables, room.packed_tables, height, deep, tile)
                    left = room.left.address
                sizes = min(tallest, end_row - next_top), next_deep * job.fetches_left
                corner = a[next_top * steps[0] + next_first * steps[1] :]
                lookahead.begin(words, room.lines, corner, sizes, steps)
            words[panels.ROWS], words[panels.DEPTH] = height, deep
            words[panels.ADDS] = first - first_depth
            _block(
                words,
                (
                    left,
                    b,
                    c,
                    height,
                    memory.at(sequel.address if is_last else none.address, INT),
                    matrix * job.rows + top,
                ),
                (begin, end),
                (first, deep),
                (next_first, next_deep),
                room,
                job,
                tile,
            )
    return 0


@routine
def _part(total: Any, unit: int, number: Any, parts: Any) -> Any:
    units = (total + (unit - 1)) // unit
    return units * number // parts * unit, min(units * (number + 1) // parts * unit, total)


@kernel
def _contract(start: Any, stop: Any, *, tile: Tile) -> Any:
    job, failure = _Job(*[memory.arguments()[word] for word in unrolled(_WORDS)]), 0
    room = _Room(job, tile)
    if not room.block:
        return 1
    for number in range(start, stop):
        rest, across = divmod(number, job.column_parts)
        part, down = divmod(rest, job.row_parts)
        top, bottom = _part(job.rows, tile.rows, down, job.row_parts)
        begin, end = _part(job.columns, tile.columns, across, job.column_parts)
        matrix, share = divmod(part, job.shares)
        outer, inner = divmod(matrix, job.inner_batch)
        a = memory.at(job.left, tile.dtype)[outer * job.left_outer + inner * job.left_inner :]
        b = memory.at(job.right, tile.dtype)[outer * job.right_outer + inner * job.right_inner :]
        c = memory.at(job.result, tile.dtype)[outer * job.result_outer + inner * job.result_inner :]
        depths = job.depth * share // job.shares, job.depth * (share + 1) // job.shares
        if top < bottom and begin < end and not failure:
            ranges = (top, bottom), (begin, end), depths
            own = c[share * job.share_step :]
            failure = _blocks((a, b, own), matrix, ranges, room, job, tile)
    memory.external("free", None, room.block)
    framing.release(room.window)
    return failure


@functools.cache
def addresses(tile: Tile) -> tuple[int, ...]:
    """Of the task, and of the wide and the narrow panel."""
    each = (functools.partial(panels.address, shape) for shape in (tile, tile.narrow))
    return tuple(workers.results([functools.partial(_contract.address, [], tile=tile), *each]))


def shares_for(problem: Problem) -> int:
    """Into how many parts threads had better divide the depth: each then reads only its own."""
    batch, rows, depth = map(example, problem.sizes)
    columns, threads = example(problem.columns), pool.thread_count()
    # Each part has a result, which is written and read once more.
    affordable = depth * (rows + columns) // (8 * rows * columns or 1)
    if batch >= threads or rows * columns * depth < 16 * pool.WORTH_SHARING:
        return 1
    return max(min(affordable, threads, depth // 128), 1)


def launch(
    problem: Problem, shares: int = 1, share_step: Any = 0
) -> tuple[int, Any, Any, list[Any]]:
    """The task, its count, its work, and the words between the three addresses and the sequel."""
    tile = panels.tile_for(problem.dtype, target.current(), problem.is_columnwise)
    task, wide, narrow = addresses(tile)
    (batch, rows, depth), columns = problem.sizes, problem.columns
    work = batch * (rows + 8) * (columns + tile.lanes // 2) * depth // tile.lanes
    work *= 1 + 2 * tile.is_columnwise
    blocking = _blocking(problem, tile)
    parts = (
        _division(problem, tile, shares, blocking)
        if example(work) >= pool.WORTH_SHARING
        else (1, 1)
    )
    (outer, right_outer), (inner, right_inner) = [(Axis(1, 0), 0)] * (2 - len(problem.batch)) + [
        *problem.batch
    ]
    row_axes, depth_axes = (axes[::-1] or [Axis(1, 0)] for axes in (problem.rows, problem.depth))
    job = _Job(
        None, None, None, rows, columns, depth, *problem.right, inner.size, outer.left, inner.left,
        right_outer, right_inner, outer.result, inner.result, shares, share_step, *parts,
        *map(int, blocking), wide, narrow, len(row_axes), len(depth_axes),
        *_travel(problem),
    )  # fmt: skip
    axes = [word for axis in (*row_axes, *depth_axes) for word in axis]
    words = [*job[3:], *(problem.frame or Frame()), *axes]
    return task, batch * shares * math.prod(parts), work, words


def _division(problem: Problem, tile: Tile, shares: int, blocking: _Blocking) -> tuple[int, int]:
    """Into how many parts the rows and the columns go. Each part reads both sides anew."""
    batch, rows, _ = map(example, problem.sizes)
    columns, threads, matrices = example(problem.columns), pool.thread_count(), batch * shares or 1

    def cycles(parts: tuple[int, int]) -> float:
        """For a step of the depth. Finer parts make up for a thread that is held up."""
        high = -(-rows // (tile.rows * parts[0])) * tile.rows
        wide = min(-(-columns // (tile.columns * parts[1])) * tile.columns, columns)
        reading = -(-high // blocking.tallest) * wide + high * (1 + blocking.packs_left)
        turns = -(-matrices * math.prod(parts) // threads)
        return (high * wide / (2 * tile.lanes) + _READING * reading) * (turns + 0.1)

    counts = sorted({1, *(-(-threads * each // matrices) for each in (1, 2, 4))})
    ways = [(n // k, k) for n in counts for k in range(1, n + 1) if n % k == 0]
    return min(ways, key=cycles)


def _extent(axes: Sequence[Axis]) -> Any:
    return sum((axis.size - 1) * axis.left for axis in axes)


def _travel(problem: Problem) -> tuple[int, Any]:
    down, deep = _extent(problem.rows), _extent(problem.depth)
    rows_travel, last = (
        example(down) >= example(deep),
        problem.columns if problem.is_columnwise else 1,
    )
    return int(rows_travel), (deep if rows_travel else down) + last


def can_frame(problem: Problem) -> bool:
    """Whether its left side is read in order, and only a few lines of it at a time."""
    rows_travel, extent = _travel(problem)
    axes = problem.rows if rows_travel else problem.depth
    if problem.batch or example(extent) * problem.dtype.itemsize > _BLOCK_BYTES:
        return False
    is_in_order = all(axis.left >= _extent(axes[n:]) for n, axis in enumerate(axes, 1))
    return is_in_order and all(axis.left >= 0 for axis in (*problem.rows, *problem.depth))


def _blocking(problem: Problem, tile: Tile) -> _Blocking:
    batch, rows, depth = map(example, problem.sizes)
    columns, size = example(problem.columns), tile.dtype.itemsize
    if tile.is_columnwise:
        pixels = min(max(_FIRST_CACHE_BYTES // (2 * columns * size or 1), 30), tile.depth)
        return _Blocking(
            *((pixels, tile.depth) if rows >= depth else (_TALLEST, pixels)), 8 * tile.columns
        )
    down, across = problem.right
    steps = [axes[-1].left if axes else 1 for axes in (problem.rows, problem.depth)]
    is_transposed = same(steps[0], 1) and not same(steps[1], 1)
    is_matrix = len(problem.rows) == len(problem.depth) == 1 and not problem.frame
    # So few rows read the right side where it lies, in no more streams than a processor follows.
    is_streamed = rows <= 2 * tile.rows and same(across, 1)
    deepest = _STREAMS if is_streamed and columns > 4 * tile.columns else tile.depth
    deep = max(min(depth, deepest), 1)
    packs_left = is_transposed and columns >= _REPAYING_PANELS * tile.columns
    widest = _BLOCK_BYTES // (deepest * size * tile.columns) * tile.columns
    is_spread = deep * abs(example(down)) * size > _FIRST_CACHE_BYTES
    is_narrow = columns <= _NARROW_PANELS * tile.columns
    return _Blocking(
        _TALLEST // 2 if packs_left or is_narrow else _TALLEST,
        deepest,
        widest,
        _BAND * (1 + (is_narrow or deep < _SHALLOW)),
        packs_left,
        packs_right=not is_streamed and (is_spread or not same(across, 1)),
        fetches_left=is_matrix
        and (is_transposed or (is_narrow and same(steps[1], 1)))
        and batch * rows * depth * size > _CACHED_BYTES,
        fetches_right=not is_streamed
        and rows < _TALLEST
        and batch * depth * columns * size > _CACHED_BYTES,
    )
