"""Images of `[batch, height, width, channels]`, made from pixels of others, or from blends."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from headrace.native import code, functions, memory, pool
from headrace.native.code import BYTE, FLOAT, INT, Type
from headrace.native.kernels import kernel
from headrace.native.launching import block_lanes, launcher
from headrace.native.translator import routine

#: A pixel of up to this many bytes is moved as one vector.
_SMALL_PIXEL = 32
_MOST_LINES = 8


class Blends(NamedTuple):
    """Along one axis, pixel `i` is from the `places` and `weights` in `starts[i]:starts[i + 1]`."""

    starts: Any
    places: Any
    weights: Any


@kernel
def _pick(
    start: Any, stop: Any, images: Any, rows: Any, columns: Any, height: Any, width: Any,
    pixel: Any, result: Any, *, small: int,
) -> None:  # fmt: skip
    source, target, end = images.view(BYTE), result.view(BYTE), len(images) * images.dtype.itemsize
    count, step = len(columns), small or pixel
    wide = 1 << max(small - 1, 0).bit_length()
    for line in range(start, stop):
        image, y = divmod(line, len(rows))
        row, out = (image * height + rows[y]) * width * step, target[line * count * step :]
        if line > start and y and rows[y] == rows[y - 1]:
            memory.copy(out, out[-count * step :], count * step)
            continue
        # A whole vector is quicker, where what it overruns is there and will be written again.
        roomy = count - 1 if small and row + width * step + wide <= end else 0
        for x in range(roomy):
            out.store(x * step, source.load(row + columns[x] * step, wide))
        for x in range(roomy, count):
            if small:
                out.store(x * step, source.load(row + columns[x] * step, small))
            else:
                memory.copy(out[x * step :], source[row + columns[x] * step :], step)


def picked(images: Any, rows: Any, columns: Any) -> Any:
    """`images[:, rows][:, :, columns]`, of any dtype but objects. The indices must be in range."""
    (batch, height, width, channels), run = images.shape, launcher(images, rows, columns)
    given = [run.contiguous(array) for array in (images, rows, columns)]
    result = run.empty((batch, rows.size, columns.size, channels), images.dtype)
    if result.size:
        pixel, work = channels * images.itemsize, result.size * images.itemsize // 4
        small = pixel if type(pixel) is int and pixel <= _SMALL_PIXEL else 0
        run.spread(
            _pick, batch * rows.size, work, *given, height, width, pixel, result, small=small
        )
    return result


@routine
def _blend_pixel(row: Any, x: Any, across: Any, depth: Any, lanes: int, is_linear: bool) -> Any:
    starts, places, weights = across
    if is_linear:
        first = row.load(places[2 * x] * depth, lanes).to(FLOAT)
        second = row.load(places[2 * x + 1] * depth, lanes).to(FLOAT)
        return first + (second - first) * weights[2 * x + 1]
    total = code.constant(0, Type(FLOAT, lanes))
    for tap in range(starts[x], starts[x + 1]):
        total += row.load(places[tap] * depth, lanes).to(FLOAT) * weights[tap]
    return total


@routine
def _blend_row(
    row: Any, is_last: Any, across: Any, depth: Any, line: Any, lanes: int, is_linear: bool
) -> None:
    count = len(across[0]) - 1
    if lanes == 3 and not is_last:  # the next pixel overwrites the fourth lane
        for x in range(count):
            line.store(x * 3, _blend_pixel(row, x, across, 3, 4, is_linear))
    elif depth == lanes:
        for x in range(count):
            line.store(x * lanes, _blend_pixel(row, x, across, lanes, lanes, is_linear))
    else:
        for x in range(count):
            for channel in range(0, depth, lanes):
                at = min(channel, depth - lanes)
                line.store(
                    x * depth + at, _blend_pixel(row[at:], x, across, depth, lanes, is_linear)
                )


@routine
def _blend_lines(out: Any, upper: Any, lower: Any, weight: Any, mask: Any, is_linear: bool) -> None:
    lanes = functions.lanes(FLOAT)
    first, second = upper.load(0, lanes, mask), lower.load(0, lanes, mask)
    out.store(0, first + (second - first) * weight if is_linear else first + second * weight, mask)


@kernel
def _blend(
    start: Any, stop: Any, source: Any, height: Any, width: Any, depth: Any,
    y_starts: Any, y_places: Any, y_weights: Any, x_starts: Any, x_places: Any, x_weights: Any,
    bands: Any, kept: Any, scratch: Any, target: Any, *, lanes: int, is_linear: bool,
) -> None:  # fmt: skip
    """Each band of lines keeps the latest rows that it has resized across, which lines share."""
    length, rows, pitch = (len(x_starts) - 1) * depth, len(y_starts) - 1, width * depth
    lines, vector = len(target) // length, functions.lanes(FLOAT)
    held, whole = memory.stack(_MOST_LINES, np.int64), length & -vector
    own, across = scratch[start * kept * (length + 1) :], (x_starts, x_places, x_weights)
    for slot in range(kept):
        held[slot] = -1
    for line in range(start * lines // bands, stop * lines // bands):
        image, y = divmod(line, rows)
        out, top = target[line * length :], image * height
        if not is_linear:
            memory.clear(out, length)
        for tap in range(y_starts[y], y_starts[y + 1]):
            row = top + y_places[tap]
            lower = own[(row & kept - 1) * (length + 1) :]
            if held[row & kept - 1] != row:
                held[row & kept - 1], is_last = row, (row + 1) * pitch == len(source)
                pixels = source[row * pitch :]
                _blend_row(pixels, is_last, across, depth, lower, lanes, is_linear)
            if is_linear and not tap & 1:
                continue
            upper = own[(top + y_places[tap - 1] & 1) * (length + 1) :] if is_linear else out
            weight = y_weights[tap]
            for i in range(0, whole, vector):
                _blend_lines(out[i:], upper[i:], lower[i:], weight, None, is_linear)
            rest = memory.first_lanes(length - whole, vector)
            _blend_lines(out[whole:], upper[whole:], lower[whole:], weight, rest, is_linear)


def _bands(lines: Any) -> int:
    """Each has scratch memory of its own. Some may be empty."""
    return min(lines, 4 * pool.thread_count()) if type(lines) is int else 4 * pool.thread_count()


def blended(images: Any, down: Blends, across: Blends, is_linear: bool = False) -> Any:
    """In float32, across and then down. The places must be in range.

    A linear blend has two neighbours, and is `first + (second - first) * second_weight`.
    """
    (batch, height, width, depth), run = images.shape, launcher(images, *down, *across)
    rows, columns = down.starts.size - 1, across.starts.size - 1
    if not batch * depth:
        return run.zeros((batch, rows, columns, depth), FLOAT)
    images, *tables = map(run.contiguous, (images, *down, *across))
    kept, bands = 2 if is_linear else _MOST_LINES, _bands(batch * rows)
    scratch = run.empty((bands * kept * (columns * depth + 1),), FLOAT)
    result = run.empty((batch, rows, columns, depth), FLOAT)
    work = result.size + batch * depth * down.places.size * across.places.size // 2
    run.spread(
        _blend, bands, work, images, height, width, depth, *tables, bands, kept, scratch, result,
        lanes=block_lanes(depth, FLOAT, 4), is_linear=is_linear,
    )  # fmt: skip
    return result


@kernel
def _transpose(
    start: Any, stop: Any, starts: Any, places: Any, weights: Any, new_starts: Any, new_places: Any,
    new_weights: Any,
) -> None:  # fmt: skip
    """A counting sort, which fills each pixel's part from its end."""
    memory.clear(new_starts, len(new_starts))
    for tap in range(len(places)):
        new_starts[places[tap]] += 1
    for pixel in range(1, len(new_starts)):
        new_starts[pixel] += new_starts[pixel - 1]
    for pixel in range(len(starts) - 2, -1, -1):
        for tap in range(starts[pixel + 1] - 1, starts[pixel] - 1, -1):
            new_starts[places[tap]] = at = new_starts[places[tap]] - 1
            new_places[at], new_weights[at] = pixel, weights[tap]


def transposed(blends: Blends, before: Any) -> Blends:
    """For each of the `before` pixels that they read, those that it goes into."""
    run = launcher(*blends)
    given, count = list(map(run.contiguous, blends)), blends.places.size
    made = run.empty((before + 1,), INT), run.empty((count,), np.int32), run.empty((count,), FLOAT)
    run.spread(_transpose, 1, 0, *given, *made)
    return Blends(*made)


@routine
def _weighted_sum(source: Any, blends: Any, pixel: Any, step: Any, lanes: int) -> Any:
    starts, places, weights = blends
    total = memory.zeros(source.dtype, lanes)
    for tap in range(starts[pixel], starts[pixel + 1]):
        total = functions.multiply_add(source.load(places[tap] * step, lanes), weights[tap], total)
    return total


@kernel
def _collect(
    start: Any, stop: Any, source: Any, height: Any, width: Any, depth: Any,
    y_starts: Any, y_places: Any, y_weights: Any, x_starts: Any, x_places: Any, x_weights: Any,
    bands: Any, scratch: Any, target: Any, *, line_lanes: int, lanes: int,
) -> None:  # fmt: skip
    rows, columns, pitch = len(y_starts) - 1, len(x_starts) - 1, width * depth
    down, across = (y_starts, y_places, y_weights), (x_starts, x_places, x_weights)
    lines, summed = len(target) // (columns * depth), scratch[start * pitch :]
    for line in range(start * lines // bands, stop * lines // bands):
        image, y = divmod(line, rows)
        pixels, out = source[image * height * pitch :], target[line * columns * depth :]
        for block in range(0, pitch, line_lanes):
            at = min(block, pitch - line_lanes)
            summed[at] = _weighted_sum(pixels[at:], down, y, pitch, line_lanes)
        for x in range(columns):
            for block in range(0, depth, lanes):
                channel = min(block, depth - lanes)
                out[x * depth + channel] = _weighted_sum(summed[channel:], across, x, depth, lanes)


def collected(images: Any, down: Blends, across: Blends) -> Any:
    """A blend of floats, down and then across: the quicker way to make fewer pixels, as a gradient
    usually does. Neither the images nor the result may be empty.
    """
    (batch, height, width, depth), run = images.shape, launcher(images, *down, *across)
    rows, columns = down.starts.size - 1, across.starts.size - 1
    images, *tables = map(run.contiguous, (images, *down, *across))
    bands, dtype = _bands(batch * rows), images.dtype
    scratch = run.empty((bands * width * depth,), dtype)
    result = run.empty((batch, rows, columns, depth), dtype)
    work = images.size + 2 * result.size
    run.spread(
        _collect, bands, work, images, height, width, depth, *tables, bands, scratch, result,
        line_lanes=block_lanes(width * depth, dtype, 4), lanes=block_lanes(depth, dtype, 4),
    )  # fmt: skip
    return result
