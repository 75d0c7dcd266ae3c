"""Bilinear samples on a grid in each of many boxes, and their gradients.

`rows` and `columns` are `[boxes, samples]` of float32 positions, in pixels. One that is not between
the first pixel and the last is outside. `sources`, each box's image, must be in range.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from headrace.native import code, functions, memory
from headrace.native.code import FLOAT, Type, Value
from headrace.native.kernels import kernel
from headrace.native.launching import block_lanes, launcher
from headrace.native.translator import routine


@routine
def _between(position: Any, size: Any) -> Any:
    """Whether it is inside, the pixels on either side, and how far it is past the first."""
    first = math.floor(position)
    below = functions.floor(position)
    is_inside = (position >= 0) & (float(position) <= size - 1)
    return is_inside, first, first + int(position > below), position - below


def _rows(images: Any, source: Value, height: Value, pitch: Value, position: Value) -> Any:
    """`_between`, with the two rows of that image for their numbers."""
    is_inside, *numbers, past = _between(position, height)
    return is_inside, *(images[(source * height + number) * pitch :] for number in numbers), past


def _corners(top: Any, bottom: Any, left: Value, right: Value, lanes: int, mask: Any = None) -> Any:
    return [row.load(at, lanes, mask).to(FLOAT) for row in (top, bottom) for at in (left, right)]


@kernel
def _sample(
    start: Any, stop: Any, images: Any, height: Any, width: Any, depth: Any, sources: Any,
    rows: Any, columns: Any, filler: Any, crops: Any, *, lanes: int,
) -> None:  # fmt: skip
    down, across = len(rows) // len(sources), len(columns) // len(sources)
    outside = filler[0].spread(lanes)
    for line in range(start, stop):
        box = line // down
        has_row, top, bottom, y = _rows(images, sources[box], height, width * depth, rows[line])
        for column in range(across):
            has_column, left, right, x = _between(columns[box * across + column], width)
            out = crops[(line * across + column) * depth :]
            for channel in range(0, depth, lanes):
                at = min(channel, depth - lanes)
                if has_row & has_column:
                    a, b, c, d = _corners(top[at:], bottom[at:], left * depth, right * depth, lanes)
                    above = a + (b - a) * x
                    out.store(at, above + (c + (d - c) * x - above) * y)
                else:
                    out.store(at, outside)


@kernel
def _scatter(
    start: Any, stop: Any, grad: Any, height: Any, width: Any, depth: Any, sources: Any,
    rows: Any, columns: Any, images: Any, *, lanes: int,
) -> None:  # fmt: skip
    """A part adds to its own rows of the images alone, so the order of a sum is fixed."""
    down, across = len(rows) // len(sources), len(columns) // len(sources)
    whole = depth - depth % lanes
    memory.clear(images[start * width * depth :], (stop - start) * width * depth)
    for turn in range(2 * len(rows)):
        line, is_lower = turn >> 1, turn & 1
        has_row, upper, lower, y = _between(rows[line], height)
        row = sources[line // down] * height + (lower if is_lower else upper)
        if not has_row or row < start or row >= stop:
            continue
        out, weight = images[row * width * depth :], y if is_lower else 1 - y
        positions = columns[line // down * across :]
        for column in range(across):
            has_column, left, right, x = _between(positions[column], width)
            if not has_column:
                continue
            given = grad[(line * across + column) * depth :]
            for at in range(0, whole, lanes):
                _share(given[at:], out[at:], (left * depth, right * depth), weight, x, lanes)
            for at in range(whole, depth):
                _share(given[at:], out[at:], (left * depth, right * depth), weight, x, 1)


@routine
def _share(given: Any, out: Any, sides: Any, weight: Any, x: Any, lanes: int) -> None:
    share = given.load(0, lanes) * weight
    out.store(sides[0], out.load(sides[0], lanes) + share * (1 - x))
    out.store(sides[1], out.load(sides[1], lanes) + share * x)


@kernel
def _slopes(
    start: Any, stop: Any, grad: Any, images: Any, height: Any, width: Any, depth: Any,
    sources: Any, rows: Any, columns: Any, by_row: Any, by_column: Any, *, lanes: int,
) -> None:  # fmt: skip
    down, across = len(rows) // len(sources), len(columns) // len(sources)
    for line in range(start * down, stop * down):
        box = line // down
        has_row, top, bottom, y = _rows(images, sources[box], height, width * depth, rows[line])
        for column in range(across):
            has_column, left, right, x = _between(columns[box * across + column], width)
            if not has_row & has_column:
                continue
            vertical = horizontal = code.constant(0, Type(FLOAT, lanes))
            for at in range(0, depth, lanes):
                mask = memory.first_lanes(depth - at, lanes)
                a, b, c, d = _corners(
                    top[at:], bottom[at:], left * depth, right * depth, lanes, mask
                )
                given = grad.load((line * across + column) * depth + at, lanes, mask)
                vertical += given * ((c - a) * (1 - x) + (d - b) * x)
                horizontal += given * ((b - a) * (1 - y) + (d - c) * y)
            by_row[line] += vertical.folded(Value.__add__)
            by_column[box * across + column] += horizontal.folded(Value.__add__)


Grid = tuple[Any, Any, Any]  # sources, rows and columns


def sampled(images: Any, grid: Grid, filler: float) -> Any:
    run, (_, rows, columns) = launcher(images, *grid), grid
    images, *given = map(run.contiguous, (images, *grid, np.array([filler], FLOAT)))
    crops = run.empty((*rows.shape, columns.shape[1], images.shape[3]), FLOAT)
    if crops.size:
        run.spread(
            _sample, rows.size, 4 * crops.size, images, *images.shape[1:], *given, crops,
            lanes=block_lanes(images.shape[3], FLOAT, 2),
        )  # fmt: skip
    return crops


def scattered(grad: Any, grid: Grid, shape: list[int]) -> Any:
    """The gradient of images of that shape."""
    run, depth = launcher(grad, *grid), shape[3]
    if not (grad.size and math.prod(shape)):
        return run.zeros(tuple(shape), FLOAT)
    grad, *given = map(run.contiguous, (grad, *grid))
    images = run.empty(tuple(shape), FLOAT)
    run.spread(
        _scatter, shape[0] * shape[1], 4 * grad.size + images.size, grad, *shape[1:], *given,
        images, lanes=block_lanes(depth, FLOAT, 1 if depth % (4 * functions.lanes(FLOAT)) else 4),
    )  # fmt: skip
    return images


def slopes(grad: Any, images: Any, grid: Grid) -> list[Any]:
    """The gradients of the rows and of the columns."""
    run = launcher(grad, images, *grid)
    grad, images, *given = map(run.contiguous, (grad, images, *grid))
    results = [run.zeros(positions.shape, FLOAT) for positions in grid[1:]]
    if grad.size:
        run.spread(
            _slopes, grad.shape[0], 6 * grad.size, grad, images, *images.shape[1:], *given,
            *results, lanes=4 if images.shape[3] <= 4 else functions.lanes(FLOAT),
        )  # fmt: skip
    return results
