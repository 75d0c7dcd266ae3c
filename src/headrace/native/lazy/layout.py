"""Where a program keeps what it works out on the way."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.native.kernels import address_of
from headrace.native.lazy.sizes import example

_ALIGNMENT = 64


class Scratch:
    """Memory that is kept from one run for the next. Each thread takes its own."""

    def __init__(self) -> None:
        self.idle: list[tuple[np.ndarray, int, int]] = []

    def take(self, size: int) -> tuple[np.ndarray, int, int]:
        """An array, an aligned address in it, and the bytes from there."""
        try:
            found = self.idle.pop()
            if found[2] >= size:
                return found
            del found
        except IndexError:
            pass
        size += size // 4  # pages cost nothing until they are used
        array = np.empty(size + _ALIGNMENT, np.uint8)
        return array, address_of(array) + -address_of(array) % _ALIGNMENT, size


def laid_out(sizes: Sequence[int]) -> list[int]:
    """The offsets of pieces of those sizes, and then their end.

    A line lies between neighbours, so that equal sizes do not meet in one set of the cache.
    """
    return [0, *itertools.accumulate([(size + 127) & -_ALIGNMENT for size in sizes])]


class Pieces:
    """Results whose lives do not overlap share a piece of the scratch memory."""

    def __init__(self) -> None:
        #: For each piece, the sizes that it must hold.
        self.sizes: list[dict[Any, None]] = []
        self._largest: list[int] = []
        self._free: list[int] = []

    def new(self) -> int:
        self.sizes.append({})
        self._largest.append(0)
        return len(self.sizes) - 1

    def take(self, size: Any) -> int:
        wanted = example(size)
        latest = reversed(self._free[-64:])  # the likeliest to be in the cache
        fitting = (p for p in latest if wanted // 2 <= self._largest[p] <= 4 * wanted + 256)
        if (piece := next(fitting, None)) is None:
            piece = self.new()
        else:
            self._free.remove(piece)
        self.sizes[piece][size], self._largest[piece] = None, max(self._largest[piece], wanted)
        return piece

    def give_back(self, piece: int) -> None:
        self._free.append(piece)

    def source(self) -> str:
        """An expression for the list of their sizes."""
        listed = (f"max{(*s,)}" if len(s) > 1 else str(next(iter(s), 0)) for s in self.sizes)
        return f"[{', '.join(listed)}]"
