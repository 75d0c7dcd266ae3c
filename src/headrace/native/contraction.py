"""Products whose rows and depth may each run over several axes, block by block.

What only some products need is compiled apart, so that no program waits for it in vain.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from headrace.native import (
    blocking,
    framing,
    lookahead,
    loops,
    memory,
    packing,
    panels,
    pool,
    target,
)
from headrace.native.blocking import Axis, Problem
from headrace.native.code import INT, digits, quotient, select
from headrace.native.framing import Frame
from headrace.native.kernels import kernel
from headrace.native.lazy.sizes import example, same
from headrace.native.memory import invoke_with
from headrace.native.panels import MOST_ROWS, Tile
from headrace.native.translator import routine, unrolled

_MOST_AXES = 8
_TABLE_BYTES = 8 * (blocking.TALLEST + 3 * MOST_ROWS)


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
    #: The addresses of its helpers, or 0 for one that it does without.
    list_offsets: Any
    pack_left: Any
    pack_right: Any
    fetch_left: Any
    fetch_right: Any
    pad: Any
    wide: Any
    narrow: Any
    row_rank: Any
    depth_rank: Any
    #: See `blocking.travel`.
    rows_travel: Any
    extent: Any


_FRAME = len(_Job._fields)
_AXES = _FRAME + len(Frame._fields)


@kernel
def _list_offsets(
    to_left: Any, to_result: Any, listed: Any, rank: Any, first: Any, count: Any
) -> None:
    """The tables for that part of some axes."""
    lefts, results, axes = [memory.at(address, INT) for address in (to_left, to_result, listed)]
    positions, rest, left, result = memory.stack(_MOST_AXES, INT), first, 0, 0
    for axis in range(rank):
        positions[axis] = 0
        if rest:
            positions[axis], rest = digits(rest, axes[3 * axis])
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
    """A thread's memory, by its addresses."""

    def __init__(self, job: _Job, tile: Tile) -> None:
        size = tile.dtype.itemsize
        self.block, starts = memory.allocate(
            (job.deepest + 1) * job.widest * size * (job.pack_right != 0),
            (job.deepest + 1) * (job.tallest + 2 * MOST_ROWS) * size * (job.pack_left != 0),
            lookahead.ROOM_BYTES,
            *[_TABLE_BYTES] * 6,
        )
        self.right, self.left, self.lines, self.results, self.unused, *tables = starts
        self.rows, self.depths, self.packed_rows, self.packed_depths = tables
        self.window = framing.window()


class _Block(NamedTuple):
    """Of the left side."""

    address: Any
    #: The number of its first row in the whole result.
    number: Any
    height: Any
    first: Any
    deep: Any
    #: The same two of the next block.
    next_first: Any
    next_deep: Any
    #: What follows its bands, if they are then whole, or 0.
    sequel: Any


@routine
def _times_right(
    words: Any, block: _Block, b: Any, c: Any, columns: Any, room: _Room, job: _Job, tile: Tile
) -> None:
    (begin, end), size = columns, tile.dtype.itemsize
    rows = room.packed_rows if job.pack_left else room.rows
    words[panels.DEPTHS] = room.packed_depths if job.pack_left else room.depths
    words[panels.RIGHT_STEP] = tile.columns if job.pack_right else job.down
    step = (packing.panel_size(block.deep, tile) if job.pack_right else tile.columns) * size
    for start in range(begin, end, job.widest):
        stop, reached = min(start + job.widest, end), words[panels.AHEAD]
        right = b[block.first * job.down + start * job.across :].address
        if job.pack_right:
            invoke_with(
                job.pack_right, room.right, right, block.deep, stop - start, job.down, job.across
            )
            right = room.right
        if job.fetch_right:
            row, column = (
                block.first if stop < end else block.next_first,
                stop if stop < end else begin,
            )
            sizes = block.deep if stop < end else block.next_deep, min(job.widest, end - column)
            corner = b[row * job.down + column * job.across :]
            invoke_with(job.fetch_right, words, room.lines, corner, *sizes, job.down, job.across, 1)
        for top in range(0, block.height, job.band):
            words[panels.LEFT_ROWS], words[panels.RESULT_ROWS] = (
                rows + 8 * top,
                room.results + 8 * top,
            )
            words[panels.ROWS] = height = min(job.band, block.height - top)
            panel = right
            for at in range(start, stop, tile.columns):
                words[panels.LEFT] = block.address + at * (size * tile.is_columnwise)
                words[panels.RIGHT], words[panels.RESULT] = panel, c[at:].address
                panels.multiply(words, min(tile.columns, stop - at), job.wide, job.narrow, tile)
                panel += step
            if block.sequel:
                loops.follow(
                    memory.at(block.sequel, INT), block.number + top, height, start, stop - start
                )
        words[panels.AHEAD] = max(words[panels.AHEAD], reached)


@routine
def _part(sides: Any, matrix: Any, ranges: Any, room: _Room, job: _Job, tile: Tile) -> Any:
    """Of one matrix. It gives 1 for lack of memory."""
    (a, b, c), ((first_row, end_row), columns, (first_depth, end_depth)) = sides, ranges
    row_axes, words = memory.arguments()[_AXES:], panels.new_words()
    depth_axes = row_axes[3 * job.row_rank :]
    sequel, steps = depth_axes[3 * job.depth_rank :], (row_axes[1], depth_axes[1])
    deepest = max(panels.even_share(end_depth - first_depth, job.deepest, 1), 1)
    tallest = panels.even_share(end_row - first_row, job.tallest, tile.rows)
    for top in range(first_row, end_row, tallest):
        height = min(tallest, end_row - top)
        invoke_with(job.list_offsets, room.rows, room.results, row_axes, job.row_rank, top, height)
        for first in range(first_depth, max(end_depth, first_depth + 1), deepest):
            deep, left = min(deepest, end_depth - first), a.address
            if (deep > 0) & ((top == first_row) | (deepest < end_depth - first_depth)):
                invoke_with(
                    job.list_offsets,
                    room.depths,
                    room.unused,
                    depth_axes,
                    job.depth_rank,
                    first,
                    deep,
                )
            if (job.pad != 0) & (deep > 0):
                table, count = (
                    room.rows if job.rows_travel else room.depths,
                    height if job.rows_travel else deep,
                )
                rest = end_row - top if job.rows_travel else end_depth - first
                left = invoke_with(
                    job.pad,
                    room.window,
                    a,
                    memory.arguments()[_FRAME:],
                    table,
                    count,
                    rest,
                    job.extent,
                )
                if not left:
                    return 1
            if job.pack_left:
                tables = room.rows, room.depths, room.packed_rows, room.packed_depths
                invoke_with(job.pack_left, room.left, left, *tables, height, deep)
                left = room.left
            is_last = first + deep >= end_depth
            next_top = top + height if is_last else top
            next_first = first_depth if is_last else first + deep
            next_deep = min(deepest, end_depth - next_first) if next_top < end_row else 0
            if job.fetch_left | job.fetch_right:
                sizes = min(tallest, end_row - next_top), next_deep if job.fetch_left else 0
                corner = a[next_top * steps[0] + next_first * steps[1] :]
                invoke_with(
                    job.fetch_left | job.fetch_right, words, room.lines, corner, *sizes, *steps, 0
                )
            words[panels.DEPTH], words[panels.ADDS] = deep, first - first_depth
            block = _Block(
                left, matrix * job.rows + top, height, first, deep, next_first, next_deep,
                sequel.address if is_last else 0,
            )  # fmt: skip
            _times_right(words, block, b, c, columns, room, job, tile)
    return 0


def _range(total: Any, unit: int, number: Any, parts: Any) -> Any:
    units = quotient(total + (unit - 1), unit)
    first, end = (quotient(units * n, parts) * unit for n in (number, number + 1))
    return first, select(end < total, end, total)


@kernel
def _contract(start: Any, stop: Any, *, tile: Tile) -> Any:
    job, failure = _Job(*[memory.arguments()[word] for word in unrolled(_FRAME)]), 0
    room = _Room(job, tile)
    if not room.block:
        return 1
    for number in range(start, stop):
        across, down, share, inner, outer = digits(
            number, job.column_parts, job.row_parts, job.shares, job.inner_batch
        )
        a = memory.at(job.left, tile.dtype)[outer * job.left_outer + inner * job.left_inner :]
        b = memory.at(job.right, tile.dtype)[outer * job.right_outer + inner * job.right_inner :]
        c = memory.at(job.result, tile.dtype)[outer * job.result_outer + inner * job.result_inner :]
        rows = _range(job.rows, tile.rows, down, job.row_parts)
        columns = _range(job.columns, tile.columns, across, job.column_parts)
        if (rows[0] < rows[1]) & (columns[0] < columns[1]) & (failure == 0):
            ranges = rows, columns, _range(job.depth, 1, share, job.shares)
            sides = a, b, c[share * job.share_step :]
            failure = _part(sides, outer * job.inner_batch + inner, ranges, room, job, tile)
    memory.external("free", None, room.block)
    framing.release(room.window)
    return failure


def addresses(tile: Tile, wanted: tuple[bool, ...]) -> list[Any]:
    """Of the task and its helpers.

    `wanted` says whether it packs its left side, packs its right side, does so by transposing,
    fetches each side ahead, pads, and has a narrow panel.
    """
    packs_left, packs_right, transposes, fetches_left, fetches_right, pads, has_rest = wanted
    dtype = tile.dtype
    every: list[tuple[bool, kernel, dict[str, Any]]] = [
        (True, _contract, {"tile": tile}),
        (True, _list_offsets, {}),
        (packs_left, packing.left, {"tile": tile}),
        (packs_right, packing.transposed if transposes else packing.right, {"tile": tile}),
        (fetches_left, lookahead.expect, {"size": dtype.itemsize}),
        (fetches_right, lookahead.expect, {"size": dtype.itemsize}),
        (pads, framing.reach, {"dtype": dtype}),
        (True, panels.panel, {"tile": tile}),
        (has_rest, panels.panel, {"tile": tile.narrow}),
    ]
    return [each.entry(**options) if is_used else 0 for is_used, each, options in every]


def launch(
    problem: Problem, shares: int = 1, share_step: Any = 0
) -> tuple[Any, Any, Any, list[Any]]:
    """The task, its count, its work, and the words between the three addresses and the sequel."""
    tile = panels.tile_for(problem.dtype, target.current(), problem.is_columnwise)
    (batch, rows, depth), columns = problem.sizes, problem.columns
    work = batch * (rows + 8) * (columns + tile.lanes // 2) * depth // tile.lanes
    work *= 1 + 2 * tile.is_columnwise
    blocks, parts = blocking.blocks(problem, tile), (1, 1)
    if example(work) >= pool.WORTH_SHARING or type(work) is not int:
        parts = blocking.division(problem, tile, shares, blocks)
    wanted = (
        blocks.packs_left, blocks.packs_right, not same(problem.right[1], 1), blocks.fetches_left,
        blocks.fetches_right, bool(problem.frame), not same(columns % tile.columns, 0),
    )  # fmt: skip
    task, *helpers = addresses(tile, wanted)
    (outer, right_outer), (inner, right_inner) = [*[(Axis(1, 0), 0)] * 2, *problem.batch][-2:]
    row_axes, depth_axes = (axes[::-1] or [Axis(1, 0)] for axes in (problem.rows, problem.depth))
    words = [
        rows, columns, depth, *problem.right, inner.size, outer.left, inner.left, right_outer,
        right_inner, outer.result, inner.result, shares, share_step, *parts, *blocks[:4], *helpers,
        len(row_axes), len(depth_axes), *blocking.travel(problem), *(problem.frame or Frame()),
        *(word for axis in (*row_axes, *depth_axes) for word in axis),
    ]  # fmt: skip
    return task, batch * shares * math.prod(parts), work, words
