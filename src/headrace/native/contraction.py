"""Products whose rows and depth may each run over several axes, in blocks that fit the caches."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.native import framing, loops, memory, panels, pool, target, transposing, workers
from headrace.native.code import INT
from headrace.native.framing import Frame
from headrace.native.kernels import kernel
from headrace.native.lazy.sizes import example, same
from headrace.native.memory import first_lanes
from headrace.native.panels import MOST_ROWS, Tile
from headrace.native.translator import routine, unrolled

#: A block of the left side stays in the second cache. Work on each column stays in the first.
_BLOCK_BYTES, _FIRST_CACHE_BYTES = 192 << 10, 32 << 10
_TALLEST, _MOST_AXES = 480, 8
_TABLE = _TALLEST + 3 * MOST_ROWS
#: Packing the left side is repaid if this many panels then read it.
_REPAYING_PANELS = 3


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
    #: Each matrix of the result is cut into strips, of rows or of columns.
    strips: Any
    by_rows: Any
    tallest: Any
    deepest: Any
    packs_left: Any
    packs_right: Any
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


@routine
def _pack_right(to: Any, b: Any, depth: Any, width: Any, job: _Job, tile: Tile) -> None:
    """Whole vectors for each step of the depth. What lies past `width` is of no account."""
    lanes = tile.lanes
    if job.across == 1 and width == tile.columns:
        for k in range(depth):
            for v in unrolled(tile.vectors):
                to.store(k * tile.columns + v * lanes, b.load(k * job.down + v * lanes, lanes))
        return
    for first in range(0, width, lanes):
        if job.across == 1:
            mask = first_lanes(width - first, lanes)
            for k in range(depth):
                to.store(k * tile.columns + first, b.load(k * job.down + first, lanes, mask))
        else:
            source = b[first * job.across :]
            transposing.strip(
                to[first:], tile.columns, source, job.across, depth, width - first, lanes
            )


@routine
def _pack_left(
    to: Any, a: Any, rows: Any, depths: Any, height: Any, depth: Any, tile: Tile
) -> None:
    """For rows that mostly lie side by side. Each store runs over into the place of the next."""
    lanes = 1 << (tile.rows - 1).bit_length()
    for first in range(0, depth, 16):
        for top in range(0, height, tile.rows):
            count, place = min(height - top, tile.rows), to[top * (tile.depth + 1) :]
            is_run = True
            for row in range(1, count):
                is_run &= rows[top + row] == rows[top] + row
            if is_run:
                mask, line = first_lanes(count, lanes), a[rows[top] :]
                for k in range(first, min(first + 16, depth)):
                    place.store(k * tile.rows, line.load(depths[k], lanes, mask))
            else:
                for k in range(first, min(first + 16, depth)):
                    for row in range(count):
                        place[k * tile.rows + row] = a[rows[top + row] + depths[k]]


@routine
def _blocks(
    a: Any, b: Any, c: Any, matrix: Any, ranges: Any, rooms: Any, job: _Job, tile: Tile
) -> Any:
    """Of one matrix. It gives 1 for lack of memory."""
    room, window = rooms
    frame = Frame(*[memory.arguments()[_WORDS + word] for word in unrolled(len(Frame._fields))])
    (first_row, end_row), (begin, end), (first_depth, end_depth) = ranges
    row_axes = memory.arguments()[_AXES:]
    depth_axes = row_axes[3 * job.row_rank :]
    a_rows, c_rows, depths, unused = [memory.stack(_TABLE, INT) for _ in unrolled(4)]
    packed = memory.stack(tile.depth * tile.columns, tile.dtype)
    words = memory.stack(panels.WORDS, INT)
    deepest = max(panels.even_share(end_depth - first_depth, job.deepest, 1), 1)
    tallest = panels.even_share(end_row - first_row, job.tallest, tile.rows)
    words[panels.RESULT_ROWS] = c_rows.address
    for top in range(first_row, end_row, tallest):
        height = min(tallest, end_row - top)
        _list_offsets(a_rows, c_rows, row_axes, job.row_rank, top, height)
        for first in range(first_depth, max(end_depth, first_depth + 1), deepest):
            deep, left = min(deepest, end_depth - first), a.address
            if deep > 0 and (top == first_row or deepest < end_depth - first_depth):
                _list_offsets(depths, unused, depth_axes, job.depth_rank, first, deep)
            words[panels.LEFT_ROWS], words[panels.DEPTHS] = a_rows.address, depths.address
            if frame.lines and deep > 0:
                table = memory.at(a_rows.address if job.rows_travel else depths.address, INT)
                count = height if job.rows_travel else deep
                rest = end_row - top - height if job.rows_travel else end_depth - first - deep
                low, high = table[0], table[count - 1]
                later = (high - low) * rest // count
                left = framing.reach(window, a, frame, low, high + job.extent, later)
                if not left:
                    return 1
            if not tile.is_columnwise and job.packs_left:
                left = _packed_left(
                    room, words, memory.at(left, tile.dtype), a_rows, depths, height, deep, tile
                )
            words[panels.ROWS], words[panels.DEPTH] = height, deep
            words[panels.ADDS] = first - first_depth
            for column in range(begin, end, tile.columns):
                width = min(tile.columns, end - column)
                right = b[first * job.down + column * job.across :]
                words[panels.RIGHT], words[panels.RIGHT_STEP] = right.address, job.down
                if not tile.is_columnwise and (
                    job.across != 1 or (job.packs_right and height > 2 * tile.rows)
                ):
                    _pack_right(packed, right, deep, width, job, tile)
                    words[panels.RIGHT], words[panels.RIGHT_STEP] = packed.address, tile.columns
                words[panels.LEFT] = left + column * (tile.dtype.itemsize * tile.is_columnwise)
                words[panels.RESULT] = c[column:].address
                panels.multiply(words, width, job.wide, job.narrow, tile)
        loops.follow(
            depth_axes[3 * job.depth_rank :], matrix * job.rows + top, height, begin, end - begin
        )
    return 0


@routine
def _packed_left(
    room: Any, words: Any, a: Any, rows: Any, depths: Any, height: Any, deep: Any, tile: Tile
) -> Any:
    """`room` has the two tables of a packed left side, and then that."""
    places, steps = memory.at(room, INT), memory.at(room, INT)[_TABLE:]
    for row in range(height + MOST_ROWS):
        tiles, within = divmod(min(row, height - 1), tile.rows)
        places[row] = tiles * (tile.rows * (tile.depth + 1)) + within
    panels.count_out(steps, deep, tile.rows)
    packed = steps[_TABLE:].view(tile.dtype)
    _pack_left(packed, a, rows, depths, height, deep, tile)
    words[panels.LEFT_ROWS], words[panels.DEPTHS] = places.address, steps.address
    return packed.address


@kernel
def _contract(start: Any, stop: Any, *, tile: Tile) -> Any:
    job, room = _Job(*[memory.arguments()[word] for word in unrolled(_WORDS)]), 0
    if job.packs_left:
        size = (tile.depth + 1) * (job.tallest + 2 * MOST_ROWS) * tile.dtype.itemsize
        room = memory.external("malloc", INT, size + 16 * _TABLE)
        if not room:
            return 1
    window, failure = framing.window(), 0
    for part in range(start // job.strips, (stop + job.strips - 1) // job.strips):
        first, last = max(start - part * job.strips, 0), min(stop - part * job.strips, job.strips)
        top, bottom, begin, end = 0, job.rows, 0, job.columns
        if job.by_rows:
            top, bottom = first * tile.rows, min(last * tile.rows, job.rows)
        else:
            begin, end = first * tile.columns, min(last * tile.columns, job.columns)
        matrix, share = divmod(part, job.shares)
        outer, inner = divmod(matrix, job.inner_batch)
        a = memory.at(job.left, tile.dtype)[outer * job.left_outer + inner * job.left_inner :]
        b = memory.at(job.right, tile.dtype)[outer * job.right_outer + inner * job.right_inner :]
        c = memory.at(job.result, tile.dtype)[outer * job.result_outer + inner * job.result_inner :]
        depths = job.depth * share // job.shares, job.depth * (share + 1) // job.shares
        if top < bottom and not failure:
            ranges = (top, bottom), (begin, end), depths
            own = c[share * job.share_step :]
            failure = _blocks(a, b, own, matrix, ranges, (room, window), job, tile)
    memory.external("free", None, room)
    framing.release(window)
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
    # Each thread then packs the smaller side, if it packs any twice.
    by_rows = example(rows) >= min(example(columns), 256) or example(columns) < 2 * tile.columns
    if tile.is_columnwise:
        by_rows = example(rows) >= example(depth)
    total, width = (rows, tile.rows) if by_rows else (columns, tile.columns)
    strips = (total + (width - 1)) // width
    (outer, right_outer), (inner, right_inner) = [(Axis(1, 0), 0)] * (2 - len(problem.batch)) + [
        *problem.batch
    ]
    row_axes, depth_axes = (axes[::-1] or [Axis(1, 0)] for axes in (problem.rows, problem.depth))
    job = _Job(
        None, None, None, rows, columns, depth, *problem.right, inner.size, outer.left, inner.left,
        right_outer, right_inner, outer.result, inner.result, shares, share_step, strips,
        int(by_rows), *_blocking(problem, tile), wide, narrow, len(row_axes), len(depth_axes),
        *_travel(problem),
    )  # fmt: skip
    work = batch * (rows + 8) * (columns + tile.lanes // 2) * depth // tile.lanes
    axes = [word for axis in (*row_axes, *depth_axes) for word in axis]
    return (
        task,
        batch * shares * strips,
        work * (1 + 2 * tile.is_columnwise),
        [*job[3:], *(problem.frame or Frame()), *axes],
    )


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


def _blocking(problem: Problem, tile: Tile) -> tuple[int, int, int, int]:
    """The most rows and depth of a block, and whether each side is packed."""
    _, rows, depth = map(example, problem.sizes)
    columns, size = example(problem.columns), tile.dtype.itemsize
    if tile.is_columnwise:
        pixels = min(max(_FIRST_CACHE_BYTES // (2 * columns * size or 1), 30), tile.depth)
        return (pixels, tile.depth, 0, 0) if rows >= depth else (_TALLEST, pixels, 0, 0)
    deep = min(depth, tile.depth)
    tallest = min(_BLOCK_BYTES // (max(deep, tile.depth // 2) * size), _TALLEST)
    is_transposed = problem.rows and same(problem.rows[-1].left, 1)
    is_transposed = is_transposed and problem.depth and not same(problem.depth[-1].left, 1)
    packs_left = is_transposed and columns >= _REPAYING_PANELS * tile.columns
    packs_right = deep * abs(example(problem.right[0])) * size > _FIRST_CACHE_BYTES
    return (
        tallest // (2 * MOST_ROWS) * 2 * MOST_ROWS,
        tile.depth,
        int(bool(packs_left)),
        int(packs_right),
    )
