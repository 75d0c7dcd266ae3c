"""A hash table that gives each distinct key a number."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.native import hashes, texts
from headrace.native.kernels import python_kernel
from headrace.native.translator import routine

#: A slot is empty, or has a key's number in these bits and part of its hash in the rest.
_NUMBER = (1 << 40) - 1
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _start(slots: Any, state: Any) -> tuple[Any, Any]:
    """The slot to look in first, and the bits of the hash that a slot keeps."""
    place = (state >> 32) * slots.length >> 32
    return place.to(np.int64), (state ^ state << 32).to(np.int64) & ~_NUMBER


@routine
def number_of_text(slots: Any, known: Any, data: Any, size: Any) -> Any:
    """In generated code, with the `slots` and `keys` of a numbering of single strings."""
    place, hashed = _start(slots, hashes.murmur(data, size) * _GOLDEN)
    while slots[place]:
        if not (slots[place] ^ hashed) & ~_NUMBER:
            other, other_size = texts.read(known, slots[place] & _NUMBER)
            if other_size == size and texts.same(data, other, size):
                break
        place = place + 1 & len(slots) - 1
    return slots[place] & _NUMBER


@routine
def _are_equal(first: Any, second: Any, width: Any, is_text: bool) -> Any:
    for part in range(width):
        if first[part] != second[part]:
            if not is_text:
                return False
            (data, size), (other, other_size) = texts.read(first, part), texts.read(second, part)
            if size != other_size or not texts.same(data, other, size):
                return False
    return True


@python_kernel
def _number(
    slots: Any, known: Any, count: Any, keys: Any, numbers: Any, *, width: int, is_text: bool,
    adds: bool,
) -> Any:  # fmt: skip
    for index in range(len(numbers)):
        key, state = keys[index * width :], np.uint64(0)
        for part in range(width):
            word = hashes.murmur(*texts.read(key, part)) if is_text else np.uint64(key[part])
            state = (state ^ state >> 32 ^ word) * _GOLDEN
        place, hashed = _start(slots, state)
        while slots[place] and (
            (slots[place] ^ hashed) & ~_NUMBER
            or not _are_equal(key, known[(slots[place] & _NUMBER) * width :], width, is_text)
        ):
            place = place + 1 & len(slots) - 1
        if adds and not slots[place]:
            count += 1
            slots[place] = hashed | count
            for part in range(width):
                if is_text:
                    texts.share(known, count * width + part, key[part])
                else:
                    known[count * width + part] = key[part]
        numbers[index] = slots[place] & _NUMBER
    return count


class Numbering:
    """Keys count from 1 in the order that they came. Each is `width` strings or numbers."""

    def __init__(self, dtype: Any, width: int = 1) -> None:
        self.count = 0
        #: By number. There is room for more, and there are twice as many slots.
        self.keys = np.zeros((1, width), dtype)
        self.slots = np.zeros(2, np.int64)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """A vector of their numbers, with 0 for one that is not known."""
        return self._numbers(keys, adds=False)

    def add(self, keys: np.ndarray) -> np.ndarray:
        """A vector of their numbers."""
        width = self.keys.shape[1]
        if (needed := self.count + keys.size // max(width, 1)) >= len(self.keys):
            held, room = self.keys[1 : self.count + 1], 1 << needed.bit_length()
            slots, grown = np.zeros(2 * room, np.int64), np.zeros((room, width), held.dtype)
            self.count, self.slots, self.keys = 0, slots, grown
            self._numbers(held, adds=True)
        return self._numbers(keys, adds=True)

    def _numbers(self, keys: np.ndarray, adds: bool) -> np.ndarray:
        flat, width = keys.astype(self.keys.dtype, copy=False).ravel(), self.keys.shape[1]
        numbers = np.empty(flat.size // max(width, 1), np.int64)
        table = self.slots, self.keys, self.count
        self.count = _number(
            *table, flat, numbers, width=width, is_text=flat.dtype.hasobject, adds=adds
        )
        return numbers
