"""The shuffle buffer. With seeds, it gives TensorFlow's order."""

from __future__ import annotations

import numpy as np

from headrace.graph.kernels import NUMPY
from headrace.lib.data.ops.define import dataset_op, require_positive
from headrace.lib.data.ops.sequences import epochs, repeated_count
from headrace.lib.data.ops.streams import CHUNK_ELEMENTS, Chunk, Reading, Source, Stream, fitting
from headrace.ops.batching import columns
from headrace.ops.random import philox

_SEEDED = "input_dataset: variant, buffer_size: int64, seed: int64, seed2: int64"
_WORDS_AT_ONCE = 4096
#: Larger values are kept one by one, so that a growing buffer need not be copied.
_LARGEST_STACKED_BYTES = 16 << 10


class RandomWords:
    """The 32-bit words of a Philox stream, in order. Two zeros mean a fresh seed."""

    def __init__(self, seed: int, seed2: int) -> None:
        self._state = philox.initial_state(seed=seed, seed2=seed2)
        self._unused = np.empty(0, np.int64)

    def draw(self, count: int) -> np.ndarray:
        if count > len(self._unused):
            blocks = max(count, _WORDS_AT_ONCE) // 4 + 1
            fresh = philox.stream_at(NUMPY, self._state).words(4 * blocks)
            self._state[2] += np.uint64(blocks)
            self._unused = np.concatenate([self._unused, fresh])
        words, self._unused = self._unused[:count], self._unused[count:]
        return words


class _Shelf:
    """The values of one component, by slot."""

    def __init__(self, first: columns.Column) -> None:
        self._stacked = isinstance(first, np.ndarray) and first[:1].nbytes <= _LARGEST_STACKED_BYTES
        self._values = np.empty_like(first[:0], order="C") if self._stacked else np.empty(0, object)

    def put(self, slots: np.ndarray, column: columns.Column, capacity: int) -> None:
        if self._stacked and (
            isinstance(column, list) or column.shape[1:] != self._values.shape[1:]
        ):
            held = columns.rows(self._values)
            self._values, self._stacked = np.fromiter(held, object, len(held)), False
        if capacity > len(self._values):
            old = self._values
            self._values = np.empty((capacity, *old.shape[1:]), old.dtype)
            self._values[: len(old)] = old
        if not self._stacked:  # copies, since a view would keep its whole chunk in memory
            column = np.fromiter((row.copy() for row in columns.rows(column)), object, len(slots))
        self._values[slots] = column

    def take(self, slots: np.ndarray) -> columns.Column:
        return self._values[slots] if self._stacked else self._values[slots].tolist()


class _Buffer:
    """Elements stay in their slots. Only the slots' numbers move, round a ring."""

    def __init__(self, size: int, words: RandomWords) -> None:
        self._size, self._words = size, words
        self._shelves: list[_Shelf] = []
        self._ring: list[int] = []
        self._free: list[int] = []
        self._start = self._capacity = 0
        self._step = CHUNK_ELEMENTS

    def _store(self, chunk: Chunk) -> list[int]:
        if not self._shelves:
            self._shelves = [_Shelf(column) for column in chunk.columns]
            self._step = fitting(columns.size_in_bytes(chunk.columns) // chunk.size)
        if chunk.size > len(self._free):
            old = self._capacity
            self._capacity = min(2 * old, self._size) + chunk.size
            self._capacity = max(self._capacity, old + chunk.size - len(self._free))
            self._free += range(old, self._capacity)
        slots = self._free[-chunk.size :]
        del self._free[-chunk.size :]
        places = np.array(slots)
        for shelf, column in zip(self._shelves, chunk.columns, strict=True):
            shelf.put(places, column, self._capacity)
        return slots

    def _fetch(self, slots: list[int]) -> Chunk:
        self._free += slots
        places = np.array(slots)
        return Chunk(len(slots), [shelf.take(places) for shelf in self._shelves])

    def exchange(self, chunk: Chunk) -> Chunk | None:
        """Put elements in. Each that makes the buffer full sends a random one out."""
        slots, ring, size, start = self._store(chunk), self._ring, self._size, self._start
        room = max(size - 1 - len(ring), 0)
        ring += slots[:room]
        if not (entering := slots[room:]):
            return None
        if len(ring) < size:
            ring.append(-1)  # the place before `start` is always the vacant one
        leaving = []
        for slot, word in zip(entering, self._words.draw(len(entering)).tolist(), strict=True):
            ring[start - 1] = slot
            chosen = (start + word) % size
            leaving.append(ring[chosen])
            ring[chosen] = ring[start]
            start = (start + 1) % size
        self._start = start
        return self._fetch(leaving)

    def drain(self) -> Stream:
        ring, start = self._ring, self._start
        if len(ring) == self._size:
            ring = (ring[start:] + ring[:start])[:-1]
        for first in range(0, len(ring), self._step):
            count = min(self._step, len(ring) - first)
            leaving = []
            for place, word in enumerate(self._words.draw(count).tolist(), first):
                chosen = place + word % (len(ring) - place)
                leaving.append(ring[chosen])
                ring[chosen] = ring[place]
            yield self._fetch(leaving)


def _shuffled(stream: Stream, size: int, words: RandomWords) -> Stream:
    buffer = _Buffer(size, words)
    for item in stream:
        if passed := buffer.exchange(item) if isinstance(item, Chunk) else item:
            yield passed
    yield from buffer.drain()


def _shuffled_epochs(source: Source, size: int, seed: int, seed2: int, count: int) -> Source:
    require_positive(size, "buffer_size")

    def stream(reading: Reading) -> Stream:
        words = RandomWords(seed, seed2)
        return epochs(lambda: _shuffled(source.open(reading), size, words), count, reading)

    return Source(stream, repeated_count(source.cardinality, count), keeps_pace=True)


ShuffleAndRepeatDataset = dataset_op("ShuffleAndRepeatDataset", f"{_SEEDED}, count: int64")(
    _shuffled_epochs
)


@dataset_op("ShuffleDataset", _SEEDED, "reshuffle_each_iteration: bool = True")
def ShuffleDataset(
    source: Source, size: int, seed: int, seed2: int, *, reshuffle_each_iteration: bool
) -> Source:
    require_positive(size, "buffer_size")
    seed, seed2, _ = philox.initial_state(seed=seed, seed2=seed2).tolist()
    seeds = RandomWords(seed, seed2)

    def stream(reading: Reading) -> Stream:
        pair = seeds.draw(2).tolist() if reshuffle_each_iteration else (seed, seed2)
        return _shuffled(source.open(reading), size, RandomWords(*pair))

    result = Source(stream, source.cardinality, keeps_pace=True)
    if reshuffle_each_iteration:  # TensorFlow fuses this with a `repeat`, which changes the order
        result.repeated = lambda count: _shuffled_epochs(source, size, seed, seed2, count)
    return result
