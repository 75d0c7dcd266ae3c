"""An array that is held as bytes and a table of what each stands for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.native import code, functions, pool
from headrace.native.code import BYTE, FLOAT, Type, Value
from headrace.native.kernels import kernel
from headrace.native.memory import Pointer

CODES = np.arange(256, dtype=BYTE)
_RAMP = CODES.astype(FLOAT)

#: In generated code, `read(table, source, index, lanes)` gives a vector of float32.
Reader = Callable[[Pointer, Pointer, Any, int], Value]


def converted(table: Pointer, source: Pointer, index: Any, lanes: int) -> Value:
    return source.load(index, lanes).to(FLOAT)


def _scaled(table: Pointer, source: Pointer, index: Any, lanes: int) -> Value:
    return source.load(index, lanes).to(FLOAT) * table[1]


def _looked_up(table: Pointer, source: Pointer, index: Any, lanes: int) -> Value:
    vector = Value("poison", Type(FLOAT, lanes))
    for lane in range(lanes):
        value = table[source[index:][lane]]
        vector = code.emit(vector.type, f"insertelement {vector}, {value}, i32 {lane}")
    return vector


@kernel
def _decode(start: Any, stop: Any, codes: Any, table: Any, target: Any, *, read: Reader) -> None:
    lanes = functions.lanes(FLOAT)
    whole = stop - (stop - start) % lanes
    for i in range(start, whole, lanes):
        target.store(i, read(table, codes, i, lanes))
    for i in range(whole, stop):
        target[i] = table[codes[i]]


class Coded:
    """`table[codes]`, in float32. It has the shape and the dtype of that, and its own size."""

    dtype = FLOAT

    def __init__(self, codes: np.ndarray, table: np.ndarray) -> None:
        assert codes.dtype == BYTE and table.dtype == FLOAT and table.shape == CODES.shape
        self.codes, self.table = codes, table
        self.shape, self.nbytes = codes.shape, codes.nbytes
        self._decoded: np.ndarray | None = None

    @property
    def reader(self) -> Reader:
        is_linear = (_RAMP * self.table[1]).tobytes() == self.table.tobytes()
        return _scaled if is_linear else _looked_up

    def decoded(self) -> np.ndarray:
        if self._decoded is None:
            self._decoded = self.decode_into(np.empty(self.shape, FLOAT))
        return self._decoded

    def decode_into(self, target: np.ndarray) -> np.ndarray:
        assert target.shape == self.shape and target.dtype == FLOAT
        codes = np.ascontiguousarray(self.codes)
        pool.spread(_decode, codes.size, codes.size, codes, self.table, target, read=self.reader)
        return target


def decoded(value: Any) -> np.ndarray:
    return value.decoded() if type(value) is Coded else value
