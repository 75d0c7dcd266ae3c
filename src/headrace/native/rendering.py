"""The one pass that makes `Pictures`: read, colour, resize, colour again and store, by lines."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.native import code, functions, memory, pixels, pool, sources
from headrace.native.code import BYTE, FLOAT, INT, Value
from headrace.native.kernels import address_of, kernel
from headrace.native.sources import Source
from headrace.native.translator import routine, unrolled

# A picture's words: its source's address and strides in elements, a window on that, and a window on
# what that is resized to. A window has a start, a step and a size for the rows, then the columns.
ADDRESS, DOWN, ACROSS, DEEP, WINDOW = range(5)
START, STEP, SIZE = range(3)
AXIS_WORDS, WINDOW_WORDS = 3, 6
WORDS = WINDOW + 2 * WINDOW_WORDS
_WORD = 8  # bytes
_ROWS_AHEAD = 4
_ROUNDER = 2.0**23  # adding it leaves a whole number in the low bits


class Recipe(NamedTuple):
    """Arithmetic on one pixel. Its values are numbered, beginning with the channels that it gets.

    A step is `(function, *numbers)`, and `function(xp, *values)` adds some values. Or it is a
    number, which adds the picture's amount in that place.
    """

    depth: int
    steps: tuple[Any, ...]
    total: int
    channels: tuple[int, ...]

    @staticmethod
    def unchanged(depth: int) -> Recipe:
        return Recipe(depth, (), depth, tuple(range(depth)))

    def applied(self, given: Value, amounts: Sequence[Value]) -> Value:
        """To a vector of whole pixels."""
        if self == Recipe.unchanged(self.depth):
            return given.to(FLOAT)
        planes = [plane.to(FLOAT) for plane in pixels.planes(given, self.depth)]
        return pixels.interleaved(self.on_planes(planes, amounts))

    def on_planes(self, planes: Sequence[Value], amounts: Sequence[Value]) -> list[Value]:
        """To a vector for each channel."""
        values = list(planes)
        for step in self.steps:
            if isinstance(step, int):
                values.append(amounts[step].spread(values[0].type.lanes))
            else:
                values += step[0](pixels.VECTORS, *(values[number] for number in step[1:]))
        return [values[number] for number in self.channels]


class Form(NamedTuple):
    """What some pictures have in common, and code is generated for."""

    stored: np.dtype
    #: One, or with a bilinear resize one for each side of it.
    recipes: tuple[Recipe, ...]
    #: For a resize: where in a pixel its centre is, and the place of its two scales.
    resize: tuple[float, int] | None
    amounts: int
    dtype: np.dtype


def _mirrored(block: Value, depth: int) -> Value:
    firsts = range(block.type.lanes - depth, -1, -depth)
    return block.shuffled(block, [first + at for first in firsts for at in range(depth)])


def _typed(block: Value, dtype: np.dtype) -> Value:
    return block if dtype == FLOAT else (block + _ROUNDER).view(np.int32).to(dtype)


@routine
def _line(
    source: Any, step: Any, deep: Any, count: Any, out: Any, recipe: Any, amounts: Any
) -> None:
    """The last vector of pixels overlaps the one before."""
    lanes, depth, made = functions.lanes(FLOAT), recipe.depth, len(recipe.channels)
    gathered, spare = (
        memory.stack(lanes * depth, source.dtype),
        memory.stack(lanes * made, out.dtype),
    )
    memory.clear(gathered, lanes * depth)
    is_packed = count >= lanes and deep == 1
    for first in range(0, count, lanes):
        x = max(min(first, count - lanes), 0)
        here, there = source[x * step :], out[x * made :]
        if not (is_packed and abs(step) == depth):
            for pixel in range(min(count, lanes)):
                for channel in unrolled(depth):
                    gathered[pixel * depth + channel] = here[pixel * step + channel * deep]
            here = gathered
        elif step < 0:
            here = here[(1 - lanes) * depth :]
        block = here.load(0, lanes * depth)
        if is_packed and step == -depth:
            block = _mirrored(block, depth)
        result = _typed(recipe.applied(block, amounts), out.dtype)
        if count >= lanes:
            there.store(0, result)
        else:
            spare.store(0, result)
            memory.copy(there, spare, count * made)


@routine
def _tap(axis: Any, index: Any, scale: Any, half: float, limit: Any) -> Any:
    """The pixels on either side of a sample, and how far it is past the first."""
    position = (np.float32(axis[START] + index * axis[STEP]) + half) * scale - half
    below = functions.floor(position)
    first, second = below.to(INT), below.to(INT) + int(position > below)
    return max(min(first, limit - 1), 0), max(min(second, limit - 1), 0), position - below


@routine
def _blend_across(row: Any, places: Any, weights: Any, count: Any, out: Any, depth: int) -> None:
    lanes = 4 if depth == 3 else depth  # the next pixel overwrites the fourth
    for x in range(count):
        first, second = row.load(places[2 * x], lanes), row.load(places[2 * x + 1], lanes)
        out.store(x * depth, first + (second - first) * weights[x])


@routine
def _resize(source: Any, own: Any, amounts: Any, room: Any, out: Any, form: Any) -> None:
    """`room` has six lines, each with spare vectors. Two keep the rows that were blended last."""
    (before, after), (half, scales), (scratch, pitch) = form.recipes, form.resize, room
    rows, columns, down, across = (own[WINDOW + n * AXIS_WORDS :] for n in (0, 1, 2, 3))
    depth, count, lanes = after.depth, across[SIZE], functions.lanes(FLOAT)
    row, weights, places = scratch[2 * pitch :], scratch[3 * pitch :], scratch[4 * pitch :]
    taps, least, most = places.view(np.int32), columns[SIZE], 0
    for x in range(count):
        left, right, weights[x] = _tap(across, x, amounts[scales + 1], half, columns[SIZE])
        taps[2 * x], taps[2 * x + 1] = left * depth, right * depth
        least, most = min(least, left), max(most, right)
    step, held = columns[STEP] * own[ACROSS], memory.stack(2, np.int64)
    held[0] = held[1] = -1
    for y in range(down[SIZE]):
        top, bottom, weight = _tap(down, y, amounts[scales], half, rows[SIZE])
        for number in range(top, bottom + 1):
            if held[number & 1] != number:
                held[number & 1] = number
                given = source[number * rows[STEP] * own[DOWN] + least * step :]
                _line(
                    given, step, own[DEEP], most + 1 - least, row[least * depth :], before, amounts
                )
                _blend_across(row, taps, weights, count, scratch[(number & 1) * pitch :], depth)
        upper, lower = scratch[(top & 1) * pitch :], scratch[(bottom & 1) * pitch :]
        for i in range(0, count * depth, lanes):
            first = upper.load(i, lanes)
            row.store(i, first + (lower.load(i, lanes) - first) * weight)
        _line(row, depth, 1, count, out[y * count * len(after.channels) :], after, amounts)


def _sampled(row: Value, taps: Any, recipe: Recipe, amounts: Any) -> list[Value]:
    """The planes of a vector of pixels, blended across. One word holds both neighbours of each."""
    places, shifts, weights = taps
    lanes, channels = range(weights.type.lanes), range(0, 8 * recipe.depth, 8)
    words = code.vector([memory.at(row + places[lane], INT).load(0) for lane in lanes])
    left, right = (
        recipe.on_planes([(side >> n & 255).to(FLOAT) for n in channels], amounts)
        for side in [(words >> shift).to(np.int32) for shift in shifts]
    )
    return _between(left, right, weights)


def _between(firsts: Sequence[Value], seconds: Sequence[Value], weight: Value) -> list[Value]:
    return [a + (b - a) * weight for a, b in zip(firsts, seconds, strict=True)]


@routine
def _resize_bytes(source: Any, own: Any, amounts: Any, room: Any, out: Any, form: Any) -> None:
    """`_resize` for packed rows of a word or more. It reads only the pixels that it blends."""
    (before, after), (half, scales), (scratch, pitch) = form.recipes, form.resize, room
    rows, columns, down, across = (own[WINDOW + n * AXIS_WORDS :] for n in (0, 1, 2, 3))
    count, lanes, step = across[SIZE], functions.lanes(FLOAT), columns[STEP] * own[ACROSS]
    places, lefts, rights = (scratch[n * pitch :].view(np.int32) for n in (1, 2, 3))
    last_word = max((columns[SIZE] - 1) * step, 0) + before.depth - _WORD
    for x in range(count):
        left, right, scratch[x] = _tap(across, x, amounts[scales + 1], half, columns[SIZE])
        places[x] = min(left * step, right * step, last_word)
        lefts[x], rights[x] = 8 * (left * step - places[x]), 8 * (right * step - places[x])
    # Images are decoded many at a time, so these pixels have left the nearer caches.
    ahead = int(amounts[scales] * _ROWS_AHEAD) * down[STEP] * rows[STEP] * own[DOWN]
    for y in range(down[SIZE]):
        top, bottom, weight = _tap(down, y, amounts[scales], half, rows[SIZE])
        lines = [source[number * rows[STEP] * own[DOWN] :].address for number in (top, bottom)]
        for first in range(0, count, lanes):
            at = min(first, count - lanes)
            for byte in (0, 64):
                for line in lines:
                    memory.at(line + ahead + places[at], BYTE).prefetch(byte)
            for part in unrolled(len(after.channels)):
                out.prefetch(((y + 2) * count + at) * len(after.channels) + part * lanes)
            shifts = [side.load(at, lanes).to(INT) for side in (lefts, rights)]
            taps = places[at:], shifts, scratch.load(at, lanes)
            upper, lower = [_sampled(line, taps, before, amounts) for line in lines]
            made = pixels.interleaved(after.on_planes(_between(upper, lower, weight), amounts))
            out.store((y * count + at) * len(after.channels), _typed(made, out.dtype))


@kernel
def _render(
    start: Any, stop: Any, table: Any, all_amounts: Any, offsets: Any, scratch: Any, pitch: Any,
    target: Any, *, form: Form, resize: Any, finish: Callable[..., None] | None,
) -> None:  # fmt: skip
    depth = len(form.recipes[-1].channels)
    for number in range(start, stop):
        own, out = table[number * WORDS :], target[offsets[number] :]
        amounts = [all_amounts[number * form.amounts + n] for n in unrolled(form.amounts)]
        rows, columns = own[WINDOW:], own[WINDOW + AXIS_WORDS :]
        corner = rows[START] * own[DOWN] + columns[START] * own[ACROSS]
        source = memory.at(own[ADDRESS], form.stored)[corner:]
        if form.resize:
            room = scratch[start * 6 * pitch :], pitch
            resize(source, own, amounts, room, out, form)
        else:
            step, count = columns[STEP] * own[ACROSS], columns[SIZE]
            for y in range(rows[SIZE]):
                given, line = source[y * rows[STEP] * own[DOWN] :], out[y * count * depth :]
                _line(given, step, own[DEEP], count, line, form.recipes[0], amounts)
        if finish:
            finish(out, offsets[number + 1] - offsets[number], depth, amounts[-1], out)


def _has_packed_bytes(form: Form, table: np.ndarray) -> bool:
    depth, (columns, across) = form.recipes[0].depth, (WINDOW + n * AXIS_WORDS for n in (1, 3))
    is_packed = (table[:, DEEP] == 1) & (abs(table[:, columns + STEP] * table[:, ACROSS]) == depth)
    is_wide = table[:, columns + SIZE] * depth >= _WORD
    fills_a_vector = table[:, across + SIZE] >= functions.lanes(FLOAT)
    return form.stored == BYTE and bool((is_packed & is_wide & fills_a_vector).all())


def render(
    form: Form, table: np.ndarray, amounts: np.ndarray, offsets: np.ndarray, target: np.ndarray,
    finish: Callable[..., None] | None, encoded: Sequence[Source],
) -> None:  # fmt: skip
    """Each picture goes between two `offsets` of `target`. None may be empty.

    If they are `encoded`, the table has no addresses yet.
    """
    pitch, resize = 0, _resize
    if form.resize:
        widest = int(table[:, WINDOW + AXIS_WORDS + SIZE :: WINDOW_WORDS].max())
        lanes = functions.lanes(FLOAT)
        pitch = (math.ceil(widest * form.recipes[1].depth / lanes) + 1) * lanes
        resize = _resize_bytes if _has_packed_bytes(form, table) else _resize
    scratch = np.empty(len(table) * 6 * pitch, FLOAT)
    table, options = table.copy(), {"form": form, "resize": resize, "finish": finish}
    given = table, amounts, offsets, scratch, pitch, target
    if not encoded:
        pool.spread(_render, len(table), 2 * target.size, *given, **options)
        return
    task, _, words = _render.bound(given, options)

    def from_pixels(index: int, decoded: np.ndarray) -> None:
        table[index, ADDRESS] = address_of(decoded)
        pool.run_part(task, words, index, index + 1)

    sources.for_each(encoded, from_pixels)
