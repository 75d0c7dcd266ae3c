"""Padded images that are never made whole: a thread pads a few lines at a time, in its cache."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from headrace.native import memory
from headrace.native.code import INT, digits, quotient
from headrace.native.kernels import kernel
from headrace.native.translator import routine, unrolled

#: Lines are padded this far ahead of need, since each refill copies the filter's overlap again.
_AHEAD_BYTES = 96 << 10
#: A thread's window: its memory, the elements that fit there, and the range that it holds.
_ADDRESS, _CAPACITY, _FIRST, _END = range(4)


class Frame(NamedTuple):
    """Of contiguous images. Widths are in elements, and so count the channels."""

    height: Any = 0
    width: Any = 0
    top: Any = 0
    left: Any = 0
    padded_height: Any = 0
    padded_width: Any = 0
    #: The offset in the padded images of the view that is read, and the number of their lines.
    offset: Any = 0
    lines: Any = 0


@routine
def window() -> Any:
    state = memory.stack(4, INT)
    memory.clear(state, 4)
    return state


@routine
def release(state: Any) -> None:
    memory.external("free", None, state[_ADDRESS])


@kernel
def reach(
    window: Any, source: Any, words: Any, table: Any, count: Any, rest: Any, extent: Any,
    *, dtype: np.dtype,
) -> Any:  # fmt: skip
    """The address that the view would have, or 0 for lack of memory. `words` are a `Frame`.

    It may then be read for `extent` elements from `count` offsets, which are the first of `rest`.
    """
    state, offsets, images = memory.at(window, INT), memory.at(table, INT), memory.at(source, dtype)
    frame = Frame(*[memory.at(words, INT)[word] for word in unrolled(len(Frame._fields))])
    low, high = frame.offset + offsets[0], frame.offset + offsets[count - 1] + extent
    size, later = (
        dtype.itemsize,
        quotient((offsets[count - 1] - offsets[0]) * (rest - count), count),
    )
    if low < state[_FIRST] or high > state[_END]:
        wanted, line = high + min(later, _AHEAD_BYTES // size), frame.padded_width
        top, bottom = quotient(low, line), min(quotient(wanted + line - 1, line), frame.lines)
        state[_FIRST], state[_END] = top * line, bottom * line
        if (bottom - top) * line > state[_CAPACITY]:
            release(state)
            state[_CAPACITY] = (bottom - top + 2) * line
            state[_ADDRESS] = memory.external("malloc", INT, state[_CAPACITY] * size + 64)
            if not state[_ADDRESS]:
                return 0
        _fill(memory.at(state[_ADDRESS] + 63 & -64, images.dtype), images, frame, top, bottom)
    return (state[_ADDRESS] + 63 & -64) + (frame.offset - state[_FIRST]) * size


@routine
def _fill(to: Any, images: Any, frame: Frame, top: Any, bottom: Any) -> None:
    y, image = digits(top, frame.padded_height)
    done = 0
    for line in range(bottom - top):
        if frame.top <= y < frame.top + frame.height:
            start = line * frame.padded_width + frame.left
            memory.clear(to[done:], start - done)
            own = images[(image * frame.height + y - frame.top) * frame.width :]
            memory.copy(to[start:], own, frame.width)
            done = start + frame.width
        y += 1
        if y == frame.padded_height:
            image, y = image + 1, 0
    memory.clear(to[done:], (bottom - top) * frame.padded_width - done)
