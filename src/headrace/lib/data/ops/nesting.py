"""Datasets that read inner datasets, or make them from windows and groups of elements."""

from __future__ import annotations

import itertools
from collections import defaultdict, deque
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.graph.kernels import boxed
from headrace.lib.data.ops import batches
from headrace.lib.data.ops.calls import Call
from headrace.lib.data.ops.define import dataset_op, require_positive
from headrace.lib.data.ops.mapping import AUTOTUNE, FUNCTION, WITH_FUNCTION, tuned
from headrace.lib.data.ops.streams import (
    UNKNOWN,
    Chunk,
    Cursor,
    Element,
    Item,
    Notice,
    Reading,
    Source,
    Stream,
    invalid,
)
from headrace.ops.batching import columns

_CYCLE = f"{WITH_FUNCTION}, cycle_length: int64, block_length: int64"


def _inner_sources(source: Source, function: Call, reading: Reading) -> Iterator[Source | Notice]:
    for outcome in function.over(source, reading):
        if isinstance(outcome, tuple):
            reading.history.records -= outcome[0].size  # file names, say, are not records
            yield from (inner.item() for inner in columns.rows(outcome[1].columns[0]))
        else:
            yield outcome


@dataset_op("FlatMapDataset", WITH_FUNCTION, FUNCTION)
def FlatMapDataset(source: Source, function: Call) -> Source:
    def stream(reading: Reading) -> Stream:
        for inner in _inner_sources(source, function, reading):
            yield from inner.open(reading) if isinstance(inner, Source) else [inner]

    return Source(stream)


class _Cycle:
    """Takes a block from each of a few inner datasets in turn."""

    def __init__(
        self, inners: Iterator[Source | Notice], length: int, block: int, reading: Reading
    ) -> None:
        self._inners, self._block, self._reading = inners, block, reading
        self._vacant = length
        #: In the order of their turns. None is a place whose dataset has ended.
        self._places: deque[Cursor | None] = deque()

    def __iter__(self) -> Stream:
        while self._vacant or self._places:
            if self._vacant:
                self._vacant -= 1
                cursor = None
            elif rounds := self._rounds_at_hand():
                yield self._whole_rounds(rounds)
                continue
            else:
                cursor = self._places.popleft()
            cursor = cursor or (yield from self._next_inner())
            if cursor:
                is_open = yield from self._one_block(cursor)
                self._places.append(cursor if is_open else None)
            else:
                self._vacant = 0

    def _next_inner(self) -> Generator[Item, None, Cursor | None]:
        for inner in self._inners:
            if isinstance(inner, Source):
                return Cursor(inner.open(self._reading))
            yield inner
        return None

    def _one_block(self, cursor: Cursor) -> Generator[Item, None, bool]:
        left = self._block
        while left:
            if error := (yield from cursor.fill()):
                yield error
            elif not cursor.held:
                return False
            else:
                chunk = cursor.take(left)
                left -= chunk.size
                yield chunk
        return True

    def _rounds_at_hand(self) -> int:
        if not all(cursor and cursor.held >= self._block for cursor in self._places):
            return 0
        return min(cursor.held for cursor in self._places if cursor) // self._block

    def _whole_rounds(self, rounds: int) -> Chunk:
        chunk = Chunk.join([cursor.take(rounds * self._block) for cursor in self._places if cursor])
        order = np.arange(chunk.size).reshape(-1, rounds, self._block).swapaxes(0, 1)
        return chunk.select(order.ravel())


def _interleaved(source: Source, function: Call, cycle: int, block: int) -> Source:
    cycle = tuned(cycle, "cycle_length")
    require_positive(block, "block_length")
    return Source(
        lambda reading: _Cycle(_inner_sources(source, function, reading), cycle, block, reading)
    )


InterleaveDataset = dataset_op("InterleaveDataset", _CYCLE, FUNCTION)(_interleaved)


@dataset_op("ParallelInterleaveDatasetV2", f"{_CYCLE}, num_parallel_calls: int64", FUNCTION)
def ParallelInterleaveDataset(
    source: Source, function: Call, cycle: int, block: int, calls: int
) -> Source:
    result = _interleaved(source, function, cycle, block)
    if tuned(calls, "num_parallel_calls") > cycle and AUTOTUNE not in (calls, cycle):
        raise invalid("num_parallel_calls must less than or equal to cycle_length.")
    return result


def _windows(
    stream: Stream, size: int, shift: int, stride: int, drop: bool
) -> Iterator[tuple[Chunk] | Notice]:
    span = (size - 1) * stride + 1
    held, position = Chunk(0, []), 0  # `position` may lie past what is held
    waiting: list[Chunk] = []
    waiting_size = 0
    for item in itertools.chain(stream, [None]):
        if isinstance(item, Chunk):
            waiting.append(item)
            waiting_size += item.size
        elif item is not None:
            yield item
            continue
        needed = 1 if item is None and not drop else span
        if held.size + waiting_size - position < needed:
            continue
        rest = [held.part(position)] if position < held.size else []
        position = max(position - held.size, 0)
        held, waiting, waiting_size = Chunk.join(rest + waiting), [], 0
        while held.size - position >= needed:
            yield (held.part(position, position + span, stride),)
            position += shift


def _check_window(size: int, shift: int, stride: int) -> None:
    for value, what in ((size, "size"), (shift, "shift"), (stride, "stride")):
        require_positive(value, f"Window {what}")


@dataset_op(
    "WindowDataset",
    "input_dataset: variant, size: int64, shift: int64, stride: int64, drop_remainder: bool",
    "widths: list[int]",
    own=["widths"],
)
def WindowDataset(
    source: Source, size: int, shift: int, stride: int, drop: bool, *, widths: list[int]
) -> Source:
    _check_window(size, shift, stride)
    bounds = list(itertools.pairwise(itertools.accumulate(widths, initial=0)))

    def stream(reading: Reading) -> Stream:
        for item in _windows(source.open(reading), size, shift, stride, drop):
            if isinstance(item, tuple):
                parts = [Chunk(item[0].size, item[0].columns[a:b]) for a, b in bounds]
                yield Chunk.of([boxed(Source.of(part)) for part in parts])
            else:
                yield item

    whole = source.cardinality
    starts = whole - (size - 1) * stride if drop else whole
    return Source(stream, whole if whole < 0 else len(range(0, starts, shift)))


@dataset_op(
    "SlidingWindowDataset",
    "input_dataset: variant, window_size: int64, window_shift: int64, window_stride: int64",
    batches.SPARSE_ATTR,
    own=["sparse"],
)
def SlidingWindowDataset(
    source: Source, size: int, shift: int, stride: int, *, sparse: list[int]
) -> Source:
    _check_window(size, shift, stride)

    def stream(reading: Reading) -> Stream:
        for item in _windows(source.open(reading), size, shift, stride, drop=True):
            try:
                yield Chunk.of(batches.merged(item[0], sparse)) if isinstance(item, tuple) else item
            except errors.OpError as error:
                yield error

    return Source(stream, UNKNOWN)


def _with_functions(*names: str) -> tuple[str, str]:
    inputs = [f"{name}_other_arguments: T{name}_other_arguments" for name in names]
    attrs = [f"{name}: object, T{name}_other_arguments: list[type]" for name in names]
    return ", ".join(["input_dataset: variant", *inputs]), ", ".join(attrs)


def _keyed(
    source: Source, key: Call, reading: Reading
) -> Iterator[tuple[list[int], Chunk] | Notice]:
    for outcome in key.over(source, reading):
        if not isinstance(outcome, tuple):
            yield outcome
            continue
        (keys,) = outcome[1].columns
        if isinstance(keys, list) or keys.ndim != 1:
            raise invalid("`key_func` must return a scalar int64.")
        yield keys.tolist(), outcome[0]


@dataset_op("GroupByWindowDataset", *_with_functions("key_func", "reduce_func", "window_size_func"))
def GroupByWindowDataset(source: Source, key_of: Call, reduce: Call, size_of: Call) -> Source:
    def stream(reading: Reading) -> Stream:
        groups: dict[int, list[Chunk]] = defaultdict(list)
        sizes: dict[int, int] = {}
        counts: dict[int, int] = defaultdict(int)

        def flush(key: int) -> Any:
            window = boxed(Source.of(Chunk.join(groups.pop(key))))
            result = reduce.attempt(reading, [np.array(key, np.int64), window])
            return result[0].item().open(reading) if isinstance(result, list) else [result]

        for item in _keyed(source, key_of, reading):
            if not isinstance(item, tuple):
                yield item
                continue
            keys, chunk = item
            places: dict[int, list[int]] = defaultdict(list)
            for place, key in enumerate(keys):
                if key not in sizes:
                    sizes[key] = int(size_of(reading, [np.array(key, np.int64)])[0])
                if sizes[key] <= 0:
                    yield invalid(f"Window size must be greater than zero, but got {sizes[key]}.")
                    continue
                places[key].append(place)
                counts[key] += 1
                if counts[key] % sizes[key] == 0:
                    groups[key].append(chunk.select(np.array(places.pop(key))))
                    yield from flush(key)
            for key, rest in places.items():
                groups[key].append(chunk.select(np.array(rest)))
        for key in sorted(groups):
            yield from flush(key)

    return Source(stream)


@dataset_op(
    "GroupByReducerDataset",
    *_with_functions("key_func", "init_func", "reduce_func", "finalize_func"),
)
def GroupByReducerDataset(
    source: Source, key_of: Call, initial: Call, reduce: Call, finalize: Call
) -> Source:
    def stream(reading: Reading) -> Stream:
        states: dict[int, Element] = {}
        for item in _keyed(source, key_of, reading):
            if not isinstance(item, tuple):
                yield item
                continue
            for key, element in zip(item[0], item[1].elements(), strict=True):
                try:
                    state = states.get(key) or initial(reading, [np.array(key, np.int64)])
                    states[key] = reduce(reading, state + element)
                except errors.OpError as error:
                    yield error
        for key in sorted(states):
            result = finalize.attempt(reading, states[key])
            yield Chunk.of(result) if isinstance(result, list) else result

    return Source(stream)
