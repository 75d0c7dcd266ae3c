"""Object arrays of `bytes`, as a `python_kernel` reads and fills them.

What goes wrong sets Python's error, which is raised when the kernel returns.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from headrace.native import demand, memory
from headrace.native.kernels import DATA_OFFSET, python_kernel
from headrace.native.memory import external
from headrace.native.translator import routine

_CONTENT = bytes.__basicsize__ - 1
_TYPE = DATA_OFFSET // 8 - 1  # the word of an object
_FEW = 64


def boxed(*items: Any) -> np.ndarray:
    """The vector through which a kernel gets these objects."""
    return np.fromiter(items, object, len(items))


@routine
def read(strings: Any, index: Any) -> Any:
    """A string's bytes and their count. Any other object is a TypeError, and has none."""
    size = external("PyBytes_Size", np.int64, strings[index])
    return memory.at(strings[index] + _CONTENT, np.uint8), max(size, 0)


@routine
def prefetch(strings: Any, index: Any) -> None:
    """The first few hundred bytes of that string, or of the last."""
    for line in range(0, 384, 64):
        memory.at(strings[min(index, len(strings) - 1)], np.uint8).prefetch(line)


@routine
def elements(arrays: Any, index: Any, dtype: Any) -> Any:
    """Those of a contiguous array that is itself an element."""
    return memory.at(memory.at(arrays[index] + DATA_OFFSET, np.int64)[0], dtype)


@routine
def _store(strings: Any, index: Any, string: Any) -> None:
    external("Py_DecRef", None, strings[index])
    strings[index] = string


@routine
def share(strings: Any, index: Any, string: Any) -> None:
    """Stores an element of another array."""
    external("Py_IncRef", None, string)
    _store(strings, index, string)


@routine
def write(strings: Any, index: Any, data: Any, size: Any) -> None:
    _store(strings, index, external("PyBytes_FromStringAndSize", np.int64, data, size))


@routine
def blank(strings: Any, index: Any, size: Any) -> Any:
    """Stores a new string, and gives its bytes to be set. With no memory the kernel must return."""
    write(strings, index, memory.at(0, np.uint8), size)
    return memory.at(strings[index] + _CONTENT, np.uint8), strings[index] == 0


@routine
def same(first: Any, second: Any, size: Any) -> Any:
    if size > 8:
        return external("memcmp", np.int32, first, second, size) == 0
    differences = 0
    for place in range(size):
        differences |= first[place] ^ second[place]
    return differences == 0


@routine
def is_space(byte: Any) -> Any:
    return (byte == ord(" ")) | (ord("\t") <= byte <= ord("\r"))


@routine
def stripped(data: Any, size: Any) -> Any:
    """Without the white space at its ends."""
    while size and is_space(data[size - 1]):
        size -= 1
    while size and is_space(data[0]):
        data, size = data[1:], size - 1
    return data, size


@python_kernel
def _count_others(items: Any, kind: Any) -> Any:
    count = 0
    for index in range(len(items)):
        count += int(not items[index] or memory.at(items[index], np.int64)[_TYPE] != kind)
    return count


def are_bytes(items: np.ndarray) -> bool:
    """Whether each object is of exactly that type."""
    if items.size > _FEW and (demand.is_met or demand.add(items.size)):
        return not _count_others(items.ravel(), id(bytes))
    return set(map(type, items.flat)) <= {bytes}


@python_kernel
def _cut(data: Any, bounds: Any, pieces: Any) -> None:
    for index in range(len(pieces)):
        first = min(max(bounds[index], 0), len(data))
        write(pieces, index, data[first:], min(max(bounds[index + 1], first), len(data)) - first)


def cut(data: bytes, bounds: np.ndarray) -> np.ndarray:
    """The strings between each of the `bounds` and the next."""
    pieces = np.empty(max(bounds.size - 1, 0), object)
    _cut(np.frombuffer(data, np.uint8), bounds.ravel(), pieces)
    return pieces


@python_kernel
def _join(parts: Any, bounds: Any, separator: Any, joined: Any) -> None:
    for index in range(len(joined)):
        first, last = max(bounds[index], 0), min(bounds[index + 1], len(parts))
        total = len(separator) * max(last - first - 1, 0)
        for part in range(first, last):
            total += read(parts, part)[1]
        target, has_failed = blank(joined, index, total)
        if has_failed:
            return
        for part in range(first, last):
            if part > first:
                for place in range(len(separator)):
                    target[place] = separator[place]
                target = target[len(separator) :]
            data, size = read(parts, part)
            memory.copy(target, data, size)
            target = target[size:]


def join_runs(parts: np.ndarray, bounds: np.ndarray, separator: bytes) -> np.ndarray:
    """The strings between each of the `bounds` and the next, as one."""
    joined = np.empty(bounds.size - 1, object)
    _join(parts.ravel(), bounds.ravel(), np.frombuffer(separator, np.uint8), joined)
    return joined


def join_rows(parts: np.ndarray, separator: bytes) -> np.ndarray:
    """The strings along the last axis, as one."""
    bounds = np.arange(math.prod(parts.shape[:-1]) + 1) * parts.shape[-1]
    return join_runs(parts, bounds, separator).reshape(parts.shape[:-1])
