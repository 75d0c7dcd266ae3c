"""Images of `[batch, height, width, channels]`, made from pixels of others, or from blends."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from headrace.native import code, functions, memory, pool
from headrace.native.code import FLOAT, Type
from headrace.native.kernels import kernel
from headrace.native.translator import routine

#: A pixel of up to this many bytes is moved as one vector.
_SMALL_PIXEL = 32
_MOST_LINES = 8


class Blends(NamedTuple):
    """Along one axis, pixel `i` is from the `places` and `weights` in `starts[i]:starts[i + 1]`."""

    starts: np.ndarray
    places: np.ndarray
    weights: np.ndarray
    #: The most that one pixel has.
    widest: int


@kernel
def _pick(
    start: Any, stop: Any, source: Any, rows: Any, columns: Any, height: Any, width: Any,
    pixel: Any, target: Any, *, small: int,
) -> None:  # fmt: skip
    count, step = len(columns), small or pixel
    wide = 1 << max(small - 1, 0).bit_length()
    for line in range(start, stop):
        image, y = divmod(line, len(rows))
        row, out = (image * height + rows[y]) * width * step, target[line * count * step :]
        if line > start and y and rows[y] == rows[y - 1]:
            memory.copy(out, out[-count * step :], count * step)
            continue
        # A whole vector is quicker, where what it overruns is there and will be written again.
        roomy = count - 1 if small and row + width * step + wide <= len(source) else 0
        for x in range(roomy):
            out.store(x * step, source.load(row + columns[x] * step, wide))
        for x in range(roomy, count):
            if small:
                out.store(x * step, source.load(row + columns[x] * step, small))
            else:
                memory.copy(out[x * step :], source[row + columns[x] * step :], step)


def picked(images: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`images[:, rows][:, :, columns]`, of any dtype but objects. The indices must be in range."""
    batch, height, width, channels = images.shape
    result = np.empty((batch, len(rows), len(columns), channels), images.dtype)
    if result.size:
        source, target = (np.ascontiguousarray(x).view(np.uint8) for x in (images, result))
        pixel, work = channels * images.itemsize, result.nbytes // 4
        sizes, small = (height, width, pixel), pixel if pixel <= _SMALL_PIXEL else 0
        pool.spread(
            _pick, batch * len(rows), work, source, rows, columns, *sizes, target, small=small
        )
    return result


def channel_lanes(channels: int) -> int:
    """How many channels to take at once. The last vector of a pixel may overlap the one before."""
    widest = functions.lanes(FLOAT)
    return channels if channels <= 4 else min(widest, 1 << channels.bit_length() - 1)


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
    elif lanes >= 4:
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


def blended(
    images: np.ndarray, down: Blends, across: Blends, is_linear: bool = False
) -> np.ndarray:
    """In float32, across and then down. The places must be in range.

    A linear blend has two neighbours, and is `first + (second - first) * second_weight`.
    """
    batch, height, width, depth = images.shape
    result = np.empty((batch, len(down.starts) - 1, len(across.starts) - 1, depth), FLOAT)
    if not result.size:
        return result
    work = result.size + min(images.size, result.size * down.widest * across.widest)
    bands = min(batch * result.shape[1], 4 * pool.thread_count())
    kept = min(1 << max(down.widest - 1, 1).bit_length(), _MOST_LINES)
    scratch = np.empty(bands * kept * (result.shape[2] * depth + 1), FLOAT)
    pool.spread(
        _blend, bands, work, np.ascontiguousarray(images), height, width, depth, *down[:3],
        *across[:3], bands, kept, scratch, result,
        lanes=channel_lanes(depth), is_linear=is_linear,
    )  # fmt: skip
    return result
