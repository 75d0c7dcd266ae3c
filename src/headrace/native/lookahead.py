"""Lists of the cache lines that a product will need next. Its panels fetch them while they work.

The processor foresees neither a block of a large matrix nor the jump to the next one.
"""

from __future__ import annotations

from typing import Any

from headrace.native import memory, panels
from headrace.native.code import INT
from headrace.native.kernels import kernel

_LINE, _MOST_LINES = 64, 4096
ROOM_BYTES = 8 * 3 * _MOST_LINES


@kernel
def expect(
    panel_words: Any, room: Any, corner: Any, rows: Any, columns: Any, down: Any, across: Any,
    is_first: Any, *, size: int,
) -> None:  # fmt: skip
    """Begins a list with a matrix that has one step of 1.

    One that `is_first` goes before what is left of the list. After its panels, the caller moves
    `AHEAD` on to where it was, if they have not come so far.
    """
    words, lines = (
        memory.at(panel_words, INT),
        memory.at(room, INT)[0 if is_first else 2 * _MOST_LINES :],
    )
    runs, run = rows if across == 1 else columns, (columns if across == 1 else rows) * size
    step, count = (down if across == 1 else across) * size, 0
    if step == run:
        runs, run = min(runs, 1), runs * run
    for number in range(runs if run > 0 else 0):
        first = corner + number * step
        end = min(first + run, first + (_MOST_LINES - 2 - count) * _LINE)
        for line in range(first & -_LINE, end, _LINE):
            lines[count] = line
            count += 1
        if count >= _MOST_LINES - 2:
            break
    if is_first:
        words[panels.AHEAD] -= 8 * count
        memory.copy(memory.at(words[panels.AHEAD], INT), lines, count)
    else:
        lines[count] = lines.address
        words[panels.AHEAD], words[panels.AHEAD_END] = lines.address, lines[count:].address
