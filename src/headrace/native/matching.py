"""Runs the program of a regular expression on strings of UTF-8, in linear time.

It backtracks, but never takes one fork at one place twice. A character's `mask` has a bit for each
class of the program that it is in, and `KNOWN`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.native import memory, texts
from headrace.native.kernels import python_kernel
from headrace.native.translator import routine

#: An instruction is one of these and two operands. A character's is its class's bit, and a mark's
#: is its number. A jump's is a distance, as are a fork's first choice and its second.
CHARACTER, FORK, JUMP, MARK, AT_START, AT_END, AT_BOUNDARY, DONE = range(8)
#: A fourth word numbers the forks.
WIDTH = 4
KNOWN = -(2**63)
#: Groups 0 to 9 each have a start and an end.
MARKS = 20


@routine
def _character(data: Any, at: Any, size: Any) -> Any:
    """Its code point, or -1 if it is malformed; and where it ends."""
    lead = data[at]
    if lead < 0x80:
        return lead, at + 1
    more = 1 + (lead >= 0xE0) + (lead >= 0xF0)
    point, is_valid = lead & 0x3F >> more, (0xC2 <= lead <= 0xF4) & (at + more < size)
    for place in range(at + 1, min(at + more + 1, size)):
        point, is_valid = point << 6 | data[place] & 0x3F, is_valid & (data[place] >> 6 == 2)
    is_valid &= (point >> 5 * more + 1 != 0) & (point <= 0x10FFFF) & (point >> 11 != 0xD800 >> 11)
    return point if is_valid else -1, at + more + 1


@python_kernel
def survey(strings: Any, masks: Any, longest: Any, sizes: Any, unknown: Any) -> Any:
    """Notes each size, or -1 if it is too long or malformed, until `unknown` fills.

    It gives how many characters without a mask it put there.
    """
    count = 0
    for index in range(len(strings)):
        data, size = texts.read(strings, index)
        at, sizes[index] = 0, size if size <= longest else -1
        while at < sizes[index]:
            point, at = _character(data, at, size)
            if point < 0:
                sizes[index] = -1
            elif point >= len(masks) or not masks[point]:
                unknown[count] = point
                count += 1
                if count == len(unknown):
                    return count
    return count


@routine
def _is_in_word(data: Any, at: Any, size: Any) -> Any:
    byte = data[at] if 0 <= at < size else 0
    return (ord("a") <= byte | 32 <= ord("z")) | (ord("0") <= byte <= ord("9")) | (byte == ord("_"))


@routine
def _match(
    data: Any, size: Any, at: Any, program: Any, masks: Any, forks: Any, tried: Any, stack: Any,
    marks: Any,
) -> Any:  # fmt: skip
    """Where the match that starts at `at` ends, or -1. On failure `marks` are as they were."""
    step = depth = 0
    while True:
        kind, operand, holds = program[step], program[step + 1], True
        if kind == CHARACTER:
            holds = at < size
            if holds:
                point, at = _character(data, at, size)
                holds = masks[point] & operand != 0
        elif kind == FORK:
            holds = not tried[at * forks + program[step + 3]]
            if holds:
                tried[at * forks + program[step + 3]] = 1
                stack[depth], stack[depth + 1] = step + program[step + 2] * WIDTH, at
                step, depth = step + (operand - 1) * WIDTH, depth + 2
        elif kind == JUMP:
            step += (operand - 1) * WIDTH
        elif kind == MARK:
            stack[depth], stack[depth + 1] = ~operand, marks[operand]
            marks[operand], depth = at, depth + 2
        elif kind == AT_BOUNDARY:
            holds = _is_in_word(data, at - 1, size) != _is_in_word(data, at, size)
        elif kind == DONE:
            return at
        else:
            holds = at == (0 if kind == AT_START else size)
        step += WIDTH
        while not holds:
            if not depth:
                return -1
            depth -= 2
            step, at, holds = stack[depth], stack[depth + 1], stack[depth] >= 0
            if not holds:
                marks[~step] = at


@python_kernel
def match_each(
    strings: Any, sizes: Any, program: Any, masks: Any, forks: Any, tried: Any, stack: Any,
    found: Any,
) -> None:  # fmt: skip
    marks = memory.stack(MARKS, np.int64)
    for index in range(len(strings)):
        if sizes[index] >= 0:
            data, size = texts.read(strings, index)
            memory.clear(tried, (size + 1) * forks)
            found[index] = _match(data, size, 0, program, masks, forks, tried, stack, marks) >= 0


@python_kernel
def replace_each(
    strings: Any, sizes: Any, program: Any, masks: Any, forks: Any, tried: Any, stack: Any,
    template: Any, everywhere: Any, room: Any, replaced: Any,
) -> None:  # fmt: skip
    """`template` has bytes, and the complements of the numbers of groups."""
    marks = memory.stack(MARKS, np.int64)
    for index in range(len(strings)):
        if sizes[index] < 0:
            continue
        data, size = texts.read(strings, index)
        memory.clear(tried, (size + 1) * forks)
        memory.clear(marks, MARKS)
        at, copied, written, last_end = 0, 0, 0, -1
        while at <= size and (everywhere or last_end < 0):
            end = _match(data, size, at, program, masks, forks, tried, stack, marks)
            is_new = end > last_end  # no empty match comes right after another match
            if is_new:
                marks[0], marks[1] = at, end
                memory.copy(room[written:], data[copied:], at - copied)
                written += at - copied
                for place in range(len(template)):
                    if template[place] >= 0:
                        room[written] = template[place]
                        written += 1
                    else:
                        span = marks[2 * ~template[place] :]
                        memory.copy(room[written:], data[span[0] :], span[1] - span[0])
                        written += span[1] - span[0]
                at = copied = last_end = end
            if end >= 0:  # the forks on the way to a match did not fail
                memory.clear(tried[end * forks :], forks)
                memory.clear(marks, MARKS)
            if not is_new:
                at = _character(data, at, size)[1] if at < size else at + 1
        memory.copy(room[written:], data[copied:], size - copied)
        texts.write(replaced, index, room, written + size - copied)
