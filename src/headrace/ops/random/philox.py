"""Streams of Philox's output, for kernels to draw from.

A stateful op starts from `initial_state`. On each run its kernel calls `reserve`, and reads the
`Stream` that it gets in any order: every block of four words follows from its number alone.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from headrace.graph import Array, Namespace, Operation, Ref, lowerable
from headrace.native import demand
from headrace.native.philox import HALF, KEY_STEPS, LOW, first_words, rounds, words_of

#: Four arrays of one shape, which hold the 32-bit words of as many blocks.
Words = Sequence[Array]

#: The blocks set aside for each value drawn, so that rejection sampling never runs out.
BLOCKS_PER_VALUE = 256
#: The entries of an op's state that place it in its stream: key, series and next block.
STATE_SIZE = 3

_STATELESS_KEY = np.uint64(0x02461E29_3EC8F720)
_CHUNK = 16384  # NumPy makes many passes over a chunk, so it must stay in the cache


def philox(key: Array, counter_low: Array, counter_high: Array) -> Words:
    """The words for each 128-bit counter. All arguments and results are held in uint64."""
    keys = (key & LOW) + KEY_STEPS[0], (key >> HALF) + KEY_STEPS[1]
    return [word & LOW for word in rounds(keys, counter_low, counter_high)]


def join(low: Array, high: Array) -> Array:
    """Two words as one uint64."""
    return low.astype(np.uint64) | high.astype(np.uint64) << HALF


@dataclass(frozen=True)
class Stream:
    """The random blocks that one run of an op may use, numbered from zero."""

    xp: Namespace
    key: Array
    series: Array
    start: Array

    def is_native(self, count: int) -> bool:
        """Whether generated code is to draw that many values. The bits are the same."""
        if self.xp.traced:
            return self.xp.is_lazy
        return demand.is_met or demand.add(count)

    @property
    def packed(self) -> np.ndarray:
        """As generated code takes it."""
        parts = [self.key, self.series, self.start]
        return self.xp.stack(parts) if self.xp.traced else np.array(parts, np.uint64)

    def blocks(self, numbers: Array) -> Words:
        """The uint32 words of the blocks with these uint64 numbers."""
        if self.is_native(4 * numbers.size):
            return list(words_of(self.packed, numbers))
        words = philox(self.key, self.start + numbers, self.series)
        return [word.astype(np.uint32) for word in words]

    def fill(self, count: int, width: int, draw: Callable[[Array], Sequence[Array]]) -> Array:
        """`count` values in groups of `width`. `draw(group_numbers)` gives the groups' columns."""
        xp, groups = self.xp, -(-count // width)
        if xp.traced or groups <= _CHUNK:
            return xp.stack(draw(xp.arange(groups, dtype=np.uint64)), 1).reshape(-1)[:count]
        table = None
        for first in range(0, groups, _CHUNK):
            columns = draw(np.arange(first, min(first + _CHUNK, groups), dtype=np.uint64))
            if table is None:
                table = np.empty((groups, width), columns[0].dtype)
            np.stack(columns, 1, out=table[first : first + _CHUNK])
        return np.ravel(np.asarray(table))[:count]

    def words(self, count: int) -> Array:
        """The first `count` words."""
        return (
            first_words(self.packed, count)
            if self.is_native(count)
            else _words(self.xp, self, count)
        )

    def converted(self, count: int, width: int, convert: Callable[[Words], Words]) -> Array:
        """`count` values, of which `convert` makes `width` from each block."""
        if not self.xp.traced:
            return self.fill(count, width, lambda numbers: convert(self.blocks(numbers)))
        words = self.words(4 * -(-count // width)).reshape(-1, 4)
        return self.fill(count, width, lambda _: convert(list(words.T)))


@dataclass(frozen=True)
class Runs(Stream):
    """The first `used` blocks of each of an op's runs, which are `stride` apart, as one stream."""

    used: int
    stride: int

    def is_native(self, count: int) -> bool:
        return False

    def blocks(self, numbers: Array) -> Words:
        runs, places = np.divmod(numbers, np.uint64(self.used))
        whole = Stream(self.xp, self.key, self.series, self.start)
        return whole.blocks(runs * np.uint64(self.stride) + places)


@lowerable
def _words(xp: Namespace, stream: Stream, count: int) -> Array:
    return stream.fill(count, 4, stream.blocks)


@_words.on("cpu")
def _block_for_each_word(xp: Namespace, stream: Stream, count: int) -> Array:
    """It vectorises, and is ten times faster than stacking."""
    places = xp.arange(count, dtype=np.uint64)
    a, b, c, d = philox(stream.key, stream.start + (places >> np.uint64(2)), stream.series)
    is_odd, is_late = (places & np.uint64(bit) != 0 for bit in (1, 2))
    chosen = xp.where(is_late, xp.where(is_odd, d, c), xp.where(is_odd, b, a))
    return xp.kept(chosen.astype(np.uint32))


def initial_state(*, seed: int, seed2: int) -> np.ndarray:
    """The `Op.state` rule of a random op: its key, its series and its next block."""
    if seed == seed2 == 0:
        seed, seed2 = np.frombuffer(os.urandom(16), np.uint64).tolist()
    return np.array([seed % 2**64, seed2 % 2**64, 0], np.uint64)


def draws(op: Operation) -> bool:
    """Whether its state is a place in a stream."""
    rule = op.definition.state_rule
    return rule is not None and rule.function is initial_state


def is_seeded(op: Operation) -> bool:
    return draws(op) and bool(op.attrs["seed"] or op.attrs["seed2"])


def stream_at(xp: Namespace, state: Array) -> Stream:
    """The blocks from the place that an op's state has reached. Each replica has its own."""
    series = state[1] if xp.replica is None else state[1] + (xp.replica.astype(np.uint64) << HALF)
    return Stream(xp, state[0], series, state[2])


def reserve(xp: Namespace, state: Ref, blocks: int) -> Stream:
    """The op's next `blocks` blocks, which no later run will see."""
    position = xp.asarray(state.read())
    state.write(position + xp.known([0, 0, blocks], np.uint64))
    return stream_at(xp, position)


def from_seed(xp: Namespace, seed: Array) -> Stream:
    """The stream of a stateless op. Its two seeds are scrambled, as they tend to be small."""
    pair = xp.asarray(seed).astype(np.int64).astype(np.uint64)
    a, b, c, d = philox(_STATELESS_KEY, pair[0], pair[1])
    return Stream(xp, join(a, b), join(c, d), np.uint64(0))


def retry(
    xp: Namespace,
    pending: Callable[..., Array],
    attempt: Callable[..., Sequence[Array]],
    state: Sequence[Array],
) -> Sequence[Array]:
    """Rejection sampling: replace `state` by `attempt(*state)` wherever `pending(*state)`.

    The state is a few vectors of one length, whose elements are worked on independently.
    """
    if xp.traced:

        def step(old: Sequence[Array]) -> list[Array]:
            active = pending(*old)
            return [xp.where(active, a, b) for a, b in zip(attempt(*old), old, strict=True)]

        return xp.lax.while_loop(lambda old: xp.any(pending(*old)), step, list(state))
    state = [np.array(vector) for vector in state]
    rows = np.flatnonzero(pending(*state))
    while rows.size:
        redrawn = attempt(*(vector[rows] for vector in state))
        for vector, values in zip(state, redrawn, strict=True):
            vector[rows] = values
        rows = rows[pending(*redrawn)]
    return state
