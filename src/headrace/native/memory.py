"""Memory, as generated code sees it. Nothing here checks a bound."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from headrace.native import code
from headrace.native.code import BOOL, BYTE, INT, WORD, Type, Value, Variable


class Pointer:
    """Flat elements of one type. `pointer[i]` widens an integer to 64 bits; `pointer[i:]` moves."""

    type = "ptr"

    def __init__(self, name: str, dtype: Any, length: Any = None) -> None:
        self.name, self.dtype, self.length = name, np.dtype(dtype), length
        self._stored = BYTE if self.dtype == BOOL else self.dtype

    def __str__(self) -> str:
        return f"ptr {self.name}"

    @property
    def address(self) -> Value:
        return code.emit(Type(INT), f"ptrtoint {self} to i64")

    def view(self, dtype: Any) -> Pointer:
        return Pointer(self.name, dtype)

    def moved(self, offset: Any) -> Pointer:
        if type(offset) is int and not offset:
            return self
        step = code.converted(offset, Type(INT))
        name = code.named(f"getelementptr {Type(self._stored)}, {self}, {step}")
        return Pointer(name, self.dtype)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            assert index.stop is None and index.step is None
            return self.moved(index.start)
        value = self.load(index)
        return value.to(INT) if self.dtype.kind in "iu" and self.dtype != WORD else value

    def __setitem__(self, index: Any, value: Any) -> None:
        self.store(index, value)

    def load(self, index: Any, lanes: int = 0, mask: Value | None = None) -> Value:
        """Lanes that the mask leaves out are not touched, and are zero."""
        kind, place = Type(self._stored, lanes), self.moved(index)
        if mask is None:
            return code.emit(kind, f"load {kind}, {place}, align 1").to(self.dtype)
        zero = code.constant(0, kind)
        name = f"llvm.masked.load.{kind.suffix}.p0"
        return code.call(name, kind, place, "i32 1", mask, zero).to(self.dtype)

    def store(self, index: Any, value: Any, mask: Value | None = None) -> None:
        lanes = value.type.lanes if isinstance(value, Value) else 0
        value = code.converted(value, Type(self.dtype, lanes)).to(self._stored)
        place = self.moved(index)
        if mask is None:
            code.line(f"store {value}, {place}, align 1")
        else:
            code.call(
                f"llvm.masked.store.{value.type.suffix}.p0", None, value, place, "i32 1", mask
            )

    def prefetch(self, index: Any) -> None:
        code.call("llvm.prefetch.p0", None, self.moved(index), "i32 0", "i32 3", "i32 1")

    def atomically(self, how: str, index: Any, operand: Any) -> Value:
        """`how` is "add" or "xchg". It gives what was there."""
        kind = Type(self.dtype)
        operand, place = code.converted(operand, kind), self.moved(index)
        return code.emit(kind, f"atomicrmw {how} {place}, {operand} seq_cst")

    def observed(self, index: Any) -> Value:
        """What another thread may be changing."""
        kind = Type(self.dtype)
        return code.emit(kind, f"load atomic {kind}, {self.moved(index)} seq_cst, align 8")


def arguments() -> Pointer:
    """The words that the function was called with."""
    return Pointer("%arguments", INT)


def at(address: Any, dtype: Any) -> Pointer:
    return Pointer(code.named(f"inttoptr {code.converted(address, Type(INT))} to ptr"), dtype)


def stack(count: int, dtype: Any) -> Pointer:
    """Unset room for a few elements, until the kernel returns."""
    size = count * np.dtype(dtype).itemsize
    return Pointer(code.current().reserve(f"[{size} x i8], align 64"), dtype, count)


def allocate(*sizes: Any) -> tuple[Value, list[Value]]:
    """A block to `free`, or 0, and in it an aligned address for each number of bytes."""
    ends = list(itertools.accumulate((size + 63) & -64 for size in sizes))
    block = external("malloc", INT, ends[-1] + 64)
    return block, [((block + 63) & -64) + offset for offset in (0, *ends[:-1])]


def copy(target: Pointer, source: Pointer, count: Any) -> None:
    """That many elements, which may overlap."""
    size = code.converted(count * target.dtype.itemsize, Type(INT))
    code.call("llvm.memmove.p0.p0.i64", None, target, source, size, "i1 0")


def clear(target: Pointer, count: Any) -> None:
    size = code.converted(count * target.dtype.itemsize, Type(INT))
    code.call("llvm.memset.p0.i64", None, target, "i8 0", size, "i1 0")


def first_lanes(count: Any, lanes: int) -> Value:
    """The mask of the first `count` lanes, or of all."""
    limit = code.select(code.as_value(count) < lanes, count, lanes).to(np.int32)
    return code.counting(limit.dtype, range(lanes)) < limit


def external(name: str, result: Any, *given: Any) -> Any:
    """Calls a function of C's library, or of Python's. `result` is a dtype or None."""
    listed = [x if isinstance(x, Pointer) else code.as_value(x) for x in given]
    return code.call(name, None if result is None else Type(np.dtype(result)), *listed)


def call_at(address: Value, *given: Pointer) -> None:
    """Calls a C function that takes pointers and gives nothing."""
    code.line(f"call void {at(address, BYTE).name}({', '.join(map(str, given))})")


def invoke(address: Value, words: Pointer, start: Any = 0, stop: Any = 0) -> Value:
    """Calls other generated code."""
    bounds = ", ".join(str(code.converted(bound, Type(INT))) for bound in (start, stop))
    return code.emit(Type(INT), f"call i64 {at(address, BYTE).name}({words}, {bounds})")


def invoke_with(address: Value, *given: Any, bounds: tuple[Any, Any] = (0, 0)) -> Value:
    """The same, with words that are integers or pointers."""
    words = stack(len(given), INT)
    for place, word in enumerate(given):
        words[place] = word.address if isinstance(word, Pointer) else word
    return invoke(address, words, *bounds)


class Registers:
    """Variables that are numbered, for unrolled code."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._variables = [Variable(value) for value in values]

    def __getitem__(self, index: int) -> Value:
        return self._variables[index].get()

    def __setitem__(self, index: int, value: Any) -> None:
        self._variables[index].set(value)


def zeros(dtype: Any, lanes: int) -> Value:
    return code.constant(0, Type(np.dtype(dtype), lanes))
