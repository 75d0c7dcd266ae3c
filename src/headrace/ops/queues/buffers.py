"""The orders in which queues give up their elements."""

from __future__ import annotations

import heapq
import itertools
from collections import deque
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from headrace.graph.kernels import NUMPY
from headrace.ops.random import philox

#: A value for each component: an array, or the bare value of a scalar.
Element = tuple[Any, ...]

_BLOCKS_AT_ONCE = 1024


class Buffer(Protocol):
    def __len__(self) -> int: ...

    def add(self, elements: Sequence[Element]) -> None: ...

    def take(self, count: int) -> list[Element]: ...

    def put_back(self, elements: Sequence[Element]) -> None:
        """Undo `take`."""


class InOrder:
    def __init__(self) -> None:
        self._elements: deque[Element] = deque()

    def __len__(self) -> int:
        return len(self._elements)

    def add(self, elements: Sequence[Element]) -> None:
        self._elements.extend(elements)

    def take(self, count: int) -> list[Element]:
        return [self._elements.popleft() for _ in range(count)]

    def put_back(self, elements: Sequence[Element]) -> None:
        self._elements.extendleft(reversed(elements))


class Shuffled:
    """With the same seeds and contents it draws in TensorFlow's order."""

    def __init__(self, seed: int, seed2: int) -> None:
        self._elements: list[Element] = []
        self._position = philox.initial_state(seed=seed, seed2=seed2)
        self._words: list[int] = []  # the next is last

    def __len__(self) -> int:
        return len(self._elements)

    def add(self, elements: Sequence[Element]) -> None:
        self._elements += elements

    put_back = add

    def take(self, count: int) -> list[Element]:
        elements, taken = self._elements, []
        for _ in range(count):
            if not self._words:
                stream = philox.stream_at(NUMPY, self._position)
                self._words = stream.words(4 * _BLOCKS_AT_ONCE)[::-1].tolist()
                self._position[2] += np.uint64(_BLOCKS_AT_ONCE)
            index = self._words.pop() % len(elements)
            taken.append(elements[index])
            elements[index] = elements[-1]
            elements.pop()
        return taken


class ByPriority:
    """The lowest first component leaves first; equal ones leave in the order of their arrival."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, Element]] = []
        self._later, self._earlier = itertools.count(), itertools.count(-1, -1)

    def __len__(self) -> int:
        return len(self._heap)

    def add(self, elements: Sequence[Element]) -> None:
        for element in elements:
            heapq.heappush(self._heap, (int(element[0]), next(self._later), element))

    def take(self, count: int) -> list[Element]:
        return [heapq.heappop(self._heap)[2] for _ in range(count)]

    def put_back(self, elements: Sequence[Element]) -> None:
        for element in reversed(elements):
            heapq.heappush(self._heap, (int(element[0]), next(self._earlier), element))
