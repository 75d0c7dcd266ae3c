"""The distributions that candidate samplers draw classes from.

Draw number i is a function of the stream and i alone, so any batch of draws can be made at once.
The unigram distributions keep their tables in the op's state, after its position in the stream.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from headrace.graph import Array, Namespace
from headrace.ops.random.philox import STATE_SIZE, Stream, join
from headrace.ops.random.sampling import uniforms_of

_FRACTION_BITS = 23
_SPARE_BLOCKS = np.uint64(2**63)  # far beyond any that a run reserves


class ClassDistribution(Protocol):
    @property
    def size(self) -> int: ...

    def draw(self, stream: Stream, numbers: Array) -> Array:
        """The int64 classes of the draws with these uint64 numbers."""

    def probability(self, xp: Namespace, classes: Array) -> Array: ...


def _word_pairs(stream: Stream, numbers: Array) -> tuple[Array, Array]:
    """The two words of each draw."""
    words, second_half = stream.blocks(numbers // 2), numbers % 2 == 1
    where = stream.xp.where
    return where(second_half, words[2], words[0]), where(second_half, words[3], words[1])


@dataclass(frozen=True)
class Uniform:
    size: int

    def draw(self, stream: Stream, numbers: Array) -> Array:
        return (join(*_word_pairs(stream, numbers)) % np.uint64(self.size)).astype(np.int64)

    def probability(self, xp: Namespace, classes: Array) -> Array:
        return xp.full(classes.shape, 1 / self.size)


@dataclass(frozen=True)
class LogUniform:
    size: int

    def draw(self, stream: Stream, numbers: Array) -> Array:
        fraction = uniforms_of(_word_pairs(stream, numbers), np.float64)[0]
        return (stream.xp.exp(fraction * math.log1p(self.size)).astype(np.int64) - 1) % self.size

    def probability(self, xp: Namespace, classes: Array) -> Array:
        return xp.log1p(1 / (classes.astype(np.float64) + 1)) / math.log1p(self.size)


@dataclass(frozen=True)
class FixedUnigram:
    """Walker's alias method. Each class has three entries: threshold, alias and probability."""

    size: int
    state: Array

    @staticmethod
    def table(weights: Sequence[float] | np.ndarray) -> np.ndarray:
        shares = np.asarray(weights, np.float64) / math.fsum(weights)
        kept, aliases = _alias_table((shares * len(shares)).tolist())
        thresholds = np.ceil(np.array(kept, np.float32) * 2**_FRACTION_BITS)
        columns = thresholds, aliases, shares.astype(np.float32).view(np.uint32)
        return np.stack(columns, 1).astype(np.uint64).ravel()

    def _entry(self, classes: Array, column: int) -> Array:
        return self.state[STATE_SIZE + 3 * classes + column]

    def draw(self, stream: Stream, numbers: Array) -> Array:
        coin, die = _word_pairs(stream, numbers)
        classes = die.astype(np.int64) % self.size
        keep = coin % 2**_FRACTION_BITS < self._entry(classes, 0)
        return stream.xp.where(keep, classes, self._entry(classes, 1).astype(np.int64))

    def probability(self, xp: Namespace, classes: Array) -> Array:
        nearest = xp.clip(classes, 0, self.size - 1)
        share = self._entry(nearest, 2).astype(np.uint32).view(np.float32)
        return xp.where(classes == nearest, share, 0)


def _alias_table(heights: list[float]) -> tuple[list[float], list[int]]:
    """Vose (1991): level columns of mean height 1, by topping each short one up from a tall one."""
    kept, aliases = [1.0] * len(heights), list(range(len(heights)))
    short = [index for index, height in enumerate(heights) if height < 1]
    tall = [index for index, height in enumerate(heights) if height >= 1]
    while short and tall:
        taker, giver = short.pop(), tall.pop()
        kept[taker], aliases[taker] = heights[taker], giver
        heights[giver] = heights[giver] + heights[taker] - 1
        (short if heights[giver] < 1 else tall).append(giver)
    return kept, aliases


@dataclass(frozen=True)
class LearnedUnigram:
    """Counts in a binary tree of sums: the root is node 1, and node n has 2n and 2n + 1 below."""

    size: int
    state: Array

    @staticmethod
    def table(size: int) -> np.ndarray:
        """The tree in which every class has been seen once."""
        levels = [(np.arange(2 ** (size - 1).bit_length()) < size).astype(np.uint64)]
        while len(levels[-1]) > 1:
            levels.append(levels[-1][::2] + levels[-1][1::2])
        return np.concatenate([np.zeros(1, np.uint64), *reversed(levels)])

    @property
    def _depth(self) -> int:
        return (self.size - 1).bit_length()

    def _count(self, nodes: Array) -> Array:
        return self.state[STATE_SIZE + nodes]

    def draw(self, stream: Stream, numbers: Array) -> Array:
        xp, total = stream.xp, self._count(1)
        words = xp.stack(stream.blocks(numbers // 4), 1).astype(np.uint64)
        word = xp.take_along_axis(words, (numbers % 4).astype(np.int32)[:, None], 1)[:, 0]
        # The few words that would favour low classes give way to 64 fresh bits.
        spare = join(*stream.blocks(_SPARE_BLOCKS + numbers * 2)[:2])
        rest = xp.where(word < np.uint64(2**32) % total, spare, word) % total

        def descend(place: tuple[Array, Array]) -> tuple[Array, Array]:
            nodes, rest = place
            left = self._count(2 * nodes)
            return 2 * nodes + (rest >= left), xp.where(rest >= left, rest - left, rest)

        place = xp.ones(numbers.shape, np.int64), rest
        if xp.traced:
            place = xp.lax.fori_loop(0, self._depth, lambda _, place: descend(place), place)
        else:
            for _ in range(self._depth):
                place = descend(place)
        return place[0] - 2**self._depth

    def probability(self, xp: Namespace, classes: Array) -> Array:
        leaves = xp.clip(classes, 0, self.size - 1) + 2**self._depth
        return self._count(leaves).astype(np.float64) / self._count(1).astype(np.float64)

    def counters(self, xp: Namespace, classes: Array) -> Array:
        """The places in the state that go up by one when these classes are seen."""
        nodes = (classes[:, None] + 2**self._depth) >> np.arange(self._depth + 1)
        known = ((classes >= 0) & (classes < self.size))[:, None]
        return xp.where(known, STATE_SIZE + nodes, len(self.state)).ravel()
