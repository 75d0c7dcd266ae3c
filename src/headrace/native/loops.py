"""Fused loops: elementwise work and reductions, compiled for their form and not their sizes.

A form's body covers rows and columns, a vector at a time. One driver, for all forms, goes through
the other axes and takes a thread's share of one of them.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.native import code, compiler, functions, memory
from headrace.native.code import DOUBLE, FLOAT, INT, Function, Loop, Type, Value, Variable, select
from headrace.native.elementwise import OPERATIONS
from headrace.native.kernels import Later, kernel
from headrace.native.translator import routine

MOST_OPERANDS, MOST_AXES = 96, 32
#: How an operand moves from one column to the next.
FIXED, PACKED, STRIDED = range(3)
#: Sums down the columns are made of partial sums of this many rows.
_BAND = 32


class Operand(NamedTuple):
    """`role` is "load" or "store", or a reduction's operation, or says that the address is itself
    the value: "count" for an integer, and "bits" for the bits of a constant float.
    """

    role: str
    dtype: np.dtype
    motion: int
    #: The number of the value that is stored.
    source: int = -1


class Form(NamedTuple):
    operands: tuple[Operand, ...]
    #: Each makes the next value: ("operand", dtype, number), ("constant", dtype, value), or an
    #: operation with its dtype and the numbers of its inputs.
    steps: tuple[tuple[Any, ...], ...]
    #: Along which of the two the reductions run: "columns", "rows" or neither.
    reduces: str = ""


def neutral(operation: str, dtype: np.dtype) -> Any:
    if operation in ("add", "multiply"):
        return int(operation == "multiply")
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if operation == "maximum" else np.iinfo(dtype).max
    return (
        {"maximum": -np.inf, "minimum": np.inf}[operation]
        if dtype.kind == "f"
        else operation == "minimum"
    )


class _Body:
    """Its words are the operands' addresses, and their steps between rows and between columns."""

    def __init__(self, form: Form, function: Function) -> None:
        self._form, self._lanes = form, functions.lanes(FLOAT)
        self._rows, self._columns = function.start, function.stop
        words, count = memory.arguments(), len(form.operands)
        self._starts, self._downs, self._acrosses = (
            [words[part * count + index] for index in range(count)] for part in range(3)
        )
        numbered = list(enumerate(form.operands))
        self._loads = [i for i, o in numbered if o.role == "load" and o.motion != FIXED]
        self._stores = [i for i, o in numbered if o.role == "store"]
        self._reductions = [i for i, o in numbered if o.role in OPERATIONS]
        self._bits = {
            i: self._starts[i].to(f"i{o.dtype.itemsize}").view(o.dtype).spread(self._lanes)
            for i, o in numbered
            if o.role == "bits"
        }
        self._sums: dict[int, Variable] = {}
        (self._by_bands if form.reduces == "rows" else self._by_rows)()

    def _by_rows(self) -> None:
        with Loop(0, self._rows) as row:
            self._go_to(row.index)
            if self._form.reduces:
                self._begin_sums(widely=True)
            with Loop(0, self._columns, self._lanes) as column:
                self._vector(column.index)
            for index, partial in self._sums.items():
                combine, place = self._combine(index), self._pointer(index)
                place[0] = combine(place.load(0), partial.get().folded(combine))

    def _by_bands(self) -> None:
        with Loop(0, self._rows, _BAND) as band, Loop(0, self._columns, self._lanes) as column:
            self._begin_sums(widely=False)
            end = band.index + _BAND
            with Loop(band.index, select(end < self._rows, end, self._rows)) as row:
                self._go_to(row.index)
                self._vector(column.index)
            self._addresses = self._starts
            for left in self._whole_or_part(column.index):
                for index, partial in self._sums.items():
                    self._accumulate(index, column.index, left, partial.get())

    def _whole_or_part(self, column: Value) -> Iterator[Value | None]:
        """The arms of a branch: None for a whole vector, and then the columns that are left."""
        left = self._columns - column
        with code.when(left >= self._lanes) as otherwise:
            yield None
            otherwise()
            yield left

    def _go_to(self, row: Value) -> None:
        self._addresses = [
            at + row * step for at, step in zip(self._starts, self._downs, strict=True)
        ]

    def _pointer(self, index: int) -> memory.Pointer:
        return memory.at(self._addresses[index], self._form.operands[index].dtype)

    def _combine(self, index: int) -> Any:
        return OPERATIONS[self._form.operands[index].role]

    def _begin_sums(self, widely: bool) -> None:
        for index in self._reductions:
            role, dtype, *_ = self._form.operands[index]
            dtype = DOUBLE if widely and dtype == FLOAT and role == "add" else dtype
            self._sums[index] = Variable(
                code.constant(neutral(role, dtype), Type(dtype, self._lanes))
            )

    def _vector(self, column: Value) -> None:
        """Every load comes before any store, so a result may take the place of an input."""
        left, operands = self._columns - column, self._form.operands
        loaded = {i: Variable(memory.zeros(operands[i].dtype, self._lanes)) for i in self._loads}
        for limit in self._whole_or_part(column):
            for index, variable in loaded.items():
                variable.set(self._load(index, column, limit))
        values: list[Value] = []
        for name, dtype, *inputs in self._form.steps:
            if name == "constant":
                values.append(code.constant(inputs[0], Type(dtype, self._lanes)))
            elif name != "operand":
                values.append(OPERATIONS[name](*(values[i] for i in inputs)).to(dtype))
            elif inputs[0] in loaded:
                values.append(loaded[inputs[0]].get())
            else:
                values.append(self._load(inputs[0], column, left).to(dtype))
        for limit in self._whole_or_part(column):
            self._finish(values, column, limit)

    def _finish(self, values: Sequence[Value], column: Value, left: Value | None) -> None:
        for index in self._stores:
            self._store(index, column, left, values[self._form.operands[index].source])
        for index in self._reductions:
            role, dtype, _, source = self._form.operands[index]
            value = values[source]
            if index not in self._sums:
                self._accumulate(index, column, left, value)
                continue
            if left is not None:
                idle = code.constant(neutral(role, dtype), value.type)
                value = select(memory.first_lanes(left, self._lanes), value, idle)
            self._sums[index].set(self._combine(index)(self._sums[index].get(), value))

    def _accumulate(self, index: int, column: Value, left: Value | None, value: Value) -> None:
        self._store(
            index, column, left, self._combine(index)(self._load(index, column, left), value)
        )

    def _lane_places(self, index: int, column: Value, left: Value | None) -> list[memory.Pointer]:
        """Lanes past the end stand at the last element."""
        step, dtype = self._acrosses[index], self._form.operands[index].dtype
        first = self._addresses[index] + column * step
        lanes = [
            lane if left is None else select(left > lane, lane, left - 1)
            for lane in range(self._lanes)
        ]
        return [memory.at(first + lane * step, dtype) for lane in lanes]

    def _load(self, index: int, column: Value, left: Value | None) -> Value:
        role, dtype, motion, _ = self._form.operands[index]
        if role == "bits":
            return self._bits[index]
        if role == "count":
            address, step = self._addresses[index], self._acrosses[index]
            if motion == FIXED:
                return address.to(dtype).spread(self._lanes)
            narrow = dtype if dtype.kind in "iu" else INT
            steps = code.counting(narrow, range(self._lanes)) * step.to(narrow)
            return steps + (address + column * step).to(narrow)
        if motion == FIXED:
            return self._pointer(index).load(0).spread(self._lanes)
        if motion == PACKED:
            mask = None if left is None else memory.first_lanes(left, self._lanes)
            return self._pointer(index).load(column, self._lanes, mask)
        return code.vector([place.load(0) for place in self._lane_places(index, column, left)])

    def _store(self, index: int, column: Value, left: Value | None, value: Value) -> None:
        if self._form.operands[index].motion == PACKED:
            mask = None if left is None else memory.first_lanes(left, self._lanes)
            self._pointer(index).store(column, value, mask)
            return
        for lane, place in reversed(list(enumerate(self._lane_places(index, column, left)))):
            place.store(0, value.lane(lane))


@kernel
def _drive(start: Any, stop: Any, body: Any, count: Any, rank: Any, split: Any, grain: Any) -> None:
    """The words go on with the sizes, the addresses, and for each axis the operands' steps."""
    given = memory.arguments()[5:]
    addresses, steps = given[rank:], given[rank + count :]
    sizes, words = memory.stack(MOST_AXES, INT), memory.stack(3 * MOST_OPERANDS, INT)
    memory.copy(sizes, given, rank)
    memory.copy(words[count:], steps[(rank - 2) * count :], 2 * count)
    sizes[split] = min(stop * grain, sizes[split]) - start * grain
    total = 1
    for axis in range(rank - 2):
        total *= sizes[axis]
    for place in range(total):
        for index in range(count):
            words[index] = addresses[index] + start * grain * steps[split * count + index]
        rest = place
        for axis in range(rank - 3, -1, -1):
            rest, position = divmod(rest, sizes[axis])
            for index in range(count):
                words[index] += position * steps[axis * count + index]
        memory.invoke(body, words, sizes[rank - 2], sizes[rank - 1])


@routine
def follow(sequel: Any, top: Any, rows: Any, first: Any, columns: Any) -> None:
    """Runs a loop over a block of a kernel's result, while that is still in the cache.

    A sequel is the word 0, or a body, the number of its operands, and its words for the whole.
    """
    if sequel[0]:
        count, given, words = sequel[1], sequel[2:], memory.stack(3 * MOST_OPERANDS, INT)
        for index in range(count):
            down, across = given[count + index], given[2 * count + index]
            words[index] = given[index] + top * down + first * across
            words[count + index], words[2 * count + index] = down, across
        memory.invoke(sequel[0], words, rows, columns)


DRIVER = _drive.entry()


def write(form: Form, function: Function) -> None:
    _Body(form, function)


def _compiled(form: Form) -> int:
    return compiler.compiled(functools.partial(write, form))


def body(form: Form) -> Later:
    return Later(_compiled, (form,))
