"""Makes a program's calls one after another, outside Python's lock.

An operand is one word: twice a number, or twice a register's index plus one. The registers are the
addresses of the arrays, those of the pieces of scratch memory, and the sizes.
"""

from __future__ import annotations

import array
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.native import memory, pool
from headrace.native.code import BYTE, INT
from headrace.native.kernels import DATA_OFFSET, Entry, address_of, kernel
from headrace.native.translator import routine

#: What a run gives, unless all went well. A kernel that lacks memory gives 1.
NO_MEMORY, GAVE_UP, UNFIT = 1, 2, 3
_FINE: Any = 0
# These stand in a task's place.
CHECK = 0  # the address of a flag
POINT = 1  # a register; the addresses of a table and of an int32 index; its rows, and their bytes
ADVANCE = 2  # a register, and what to add to it
REPEAT = 3  # the addresses of a flag and of the fuel

_ARRAYS, _PIECES, _SIZES, _LONGEST, _END, _CLOCK, _POOL = range(7)
_DTYPES = _POOL + 2
# The words of Python's tuples and of NumPy's arrays, whose layouts are part of their C interfaces.
_ITEMS, _TYPE, _DATA = tuple.__basicsize__ // 8, DATA_OFFSET // 8 - 1, DATA_OFFSET // 8
_DTYPE, _FLAGS, _CONTIGUOUS = _DATA + 5, _DATA + 6, 1


@routine
def _operand(word: Any, registers: Any) -> Any:
    return registers[word >> 1] if word & 1 else word >> 1


@routine
def _execute(code: Any, first: Any, registers: Any, words: Any) -> Any:
    at, number = first, 0
    while at < code[_END]:
        task, length = code[at], code[at + 3]
        count, work = _operand(code[at + 1], registers), _operand(code[at + 2], registers)
        for index in range(length):
            pair = code[at + 4 + 2 * index :]
            words[index] = _operand(pair[0], registers) + _operand(pair[1], registers)
        at += 4 + 2 * length
        began, failure = pool.now() if code[_CLOCK] else 0, _FINE
        if task == CHECK:
            failure = 0 if memory.at(words[0], BYTE)[0] else GAVE_UP
        elif task == POINT:
            row = max(min(memory.at(words[2], np.int32)[0], words[3] - 1), 0)
            registers[words[0]] = words[1] + row * words[4]
        elif task == ADVANCE:
            registers[words[0]] += words[1]
        elif task == REPEAT:
            fuel = memory.at(words[1], INT)
            fuel[0] -= 1
            if fuel[0] > 0 and memory.at(words[0], BYTE)[0]:
                at, number = first, -1
        elif count > 0:
            if work < pool.WORTH_SHARING:
                failure = memory.invoke(task, words, 0, count)
            else:
                failure = pool.shared(task, words, count, work, code[_POOL:])
        if failure:
            return failure
        if code[_CLOCK] and task > REPEAT:
            memory.at(code[_CLOCK], INT)[number] += pool.now() - began
        number += 1
    return 0


@routine
def run_bound(bound: Any, scratch: Any, place_of: Any) -> Any:
    """`bound` has the words of `Code.bound`, and `place_of(index)` gives an array's address."""
    code, given = memory.at(bound[0], INT), bound[2:]
    arrays, pieces, sizes = code[_ARRAYS], code[_PIECES], code[_SIZES]
    room = memory.external("malloc", INT, 8 * (arrays + pieces + sizes + code[_LONGEST] + 1))
    if not room:
        return NO_MEMORY
    registers = memory.at(room, INT)
    for index in range(arrays):
        registers[index] = place_of(index)
    for index in range(pieces + sizes):
        registers[arrays + index] = given[index] + (scratch if index < pieces else 0)
    failure = _execute(code, _DTYPES + arrays, registers, registers[arrays + pieces + sizes :])
    memory.external("free", None, room)
    return failure


def _data_of(listed: Any, index: Any) -> Any:
    return memory.at(listed[index], INT)[_DATA]


@kernel
def _run(start: Any, stop: Any, address: Any, array_type: Any) -> Any:
    """`start` is a tuple of the arrays, and `stop` the scratch memory. The words go on with the
    offsets of its pieces, and the sizes.
    """
    code, listed = memory.at(address, INT), memory.at(start, INT)[_ITEMS:]
    for index in range(code[_ARRAYS]):
        each = memory.at(listed[index], INT)
        if each[_TYPE] != array_type or each[_DTYPE] != code[_DTYPES + index]:
            return UNFIT
        if not each[_FLAGS] & _CONTIGUOUS:
            return UNFIT
    return run_bound(memory.arguments(), stop, functools.partial(_data_of, listed))


@functools.cache
def entry() -> Any:
    return Entry(_run.address([int, int]))


class Code:
    """A call has a task, the operands of its count and work, and two operands for each word."""

    def __init__(
        self,
        dtypes: Sequence[np.dtype],
        pieces: int,
        sizes: int,
        calls: Sequence[Sequence[int]],
        is_timed: bool,
    ) -> None:
        body = [
            word
            for task, count, work, *pairs in calls
            for word in (task, count, work, len(pairs) // 2, *pairs)
        ]
        #: The nanoseconds that each call has taken.
        self.clock = np.zeros(len(calls), np.int64)
        longest, end = max(map(len, calls), default=0), _DTYPES + len(dtypes) + len(body)
        clock = address_of(self.clock) if is_timed else 0
        header = [len(dtypes), pieces, sizes, longest, end, clock, *pool.handle()]
        self._words = np.array([*header, *map(id, dtypes), *body], np.int64)

    def bound(self, offsets: Sequence[int], sizes: Sequence[int]) -> bytes:
        words = [address_of(self._words), id(np.ndarray), *offsets, *sizes]
        return array.array("q", words).tobytes()
