"""Lists of the cache lines that a product will need next. Its panels fetch them while they work.

The processor foresees neither a block of a large matrix nor the jump to the next one.
"""

from __future__ import annotations

from typing import Any

from headrace.native import memory, panels
from headrace.native.code import INT
from headrace.native.translator import routine

_LINE, _MOST_LINES = 64, 4096
#: The words of room that the lists need.
ROOM = 3 * _MOST_LINES


@routine
def _listed(to: Any, corner: Any, sizes: Any, steps: Any) -> Any:
    """Of a matrix that has one step of 1. It gives their number."""
    size, is_flat = corner.dtype.itemsize, steps[1] == 1
    runs, run = sizes[0] if is_flat else sizes[1], (sizes[1] if is_flat else sizes[0]) * size
    step, count = (steps[0] if is_flat else steps[1]) * size, 0
    if step == run:
        runs, run = 1, runs * run
    for number in range(runs if run > 0 else 0):
        first = corner.address + number * step
        end = min(first + run, first + (_MOST_LINES - 2 - count) * _LINE)
        for line in range(first & -_LINE, end, _LINE):
            to[count] = line
            count += 1
        if count >= _MOST_LINES - 2:
            break
    return count


@routine
def begin(words: Any, room: Any, corner: Any, sizes: Any, steps: Any) -> None:
    """The panels that take those words will fetch this matrix."""
    lines = room[2 * _MOST_LINES :]
    count = _listed(lines, corner, sizes, steps)
    lines[count] = lines.address
    words[panels.AHEAD], words[panels.AHEAD_END] = lines.address, lines[count:].address


@routine
def interpose(words: Any, room: Any, corner: Any, sizes: Any, steps: Any) -> None:
    """They will fetch this one first. The caller then puts `AHEAD` back, if it is not further on."""
    count = _listed(room, corner, sizes, steps)
    words[panels.AHEAD] -= 8 * count
    memory.copy(memory.at(words[panels.AHEAD], INT), room, count)
