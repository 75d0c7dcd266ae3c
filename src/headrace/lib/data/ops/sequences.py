"""Datasets that choose, repeat and combine the elements of others."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.lib.data.ops.define import dataset_op, require_positive
from headrace.lib.data.ops.streams import (
    INFINITE,
    UNKNOWN,
    Chunk,
    Cursor,
    Pause,
    Reading,
    Source,
    Stream,
    invalid,
    one_by_one,
)

_COUNTED = "input_dataset: variant, count: int64"


def epochs(open_one: Callable[[], Stream], count: int, reading: Reading) -> Stream:
    """`count` passes, or no end of them. An empty pass ends those that would never end."""
    for epoch in itertools.count() if count < 0 else range(count):
        reading.history.epochs = epoch + 1
        is_empty = True
        for item in open_one():
            is_empty = is_empty and isinstance(item, Pause)
            yield item
        if is_empty and count < 0:
            return
        yield Pause()


def repeated_count(once: int, count: int) -> int:
    if not once or not count:
        return 0
    return INFINITE if count < 0 else once if once < 0 else once * count


@dataset_op("RepeatDataset", _COUNTED)
def RepeatDataset(source: Source, count: int) -> Source:
    if source.repeated:
        return source.repeated(count)
    return Source(
        lambda reading: epochs(lambda: source.open(reading), count, reading),
        repeated_count(source.cardinality, count),
        keeps_pace=True,
    )


@dataset_op("TakeDataset", _COUNTED)
def TakeDataset(source: Source, count: int) -> Source:
    def stream(reading: Reading) -> Stream:
        left = count
        for item in source.open(reading) if count else ():
            if isinstance(item, Chunk):
                item = item.part(0, left)
                left -= item.size
            yield item
            if not left:
                return

    whole = source.cardinality
    taken = count if whole == INFINITE else min(whole, count)
    return source if count < 0 else Source(stream, taken)


@dataset_op("SkipDataset", _COUNTED)
def SkipDataset(source: Source, count: int) -> Source:
    def stream(reading: Reading) -> Stream:
        seen = 0
        for item in source.open(reading) if count >= 0 else ():
            if not isinstance(item, Chunk):
                yield item
                continue
            if seen + item.size > count:
                yield item.part(max(count - seen, 0))
            seen += item.size
        if 0 < seen <= count and not reading.history.starved:
            reading.history.starved = f"skip({count}) took all {seen}"

    whole = source.cardinality
    return Source(stream, 0 if count < 0 else whole if whole < 0 else max(whole - count, 0))


@dataset_op("ShardDataset", "input_dataset: variant, num_shards: int64, index: int64")
def ShardDataset(source: Source, shards: int, index: int) -> Source:
    if shards <= 0:
        raise invalid(
            f"Number of shards must be greater than zero (currently num_shards = {shards})."
        )
    if not 0 <= index < shards:
        raise invalid(f"Index must be between 0 and {shards - 1} (currently index = {index}).")

    def stream(reading: Reading) -> Stream:
        seen = 0
        for item in source.open(reading):
            if not isinstance(item, Chunk):
                yield item
                continue
            if (first := (index - seen) % shards) < item.size:
                yield item.part(first, None, shards)
            seen += item.size
        if 0 < seen <= index and not reading.history.starved:
            reading.history.starved = f"shard({shards}, {index}) got none of the {seen}"

    whole = source.cardinality
    return Source(stream, whole if whole < 0 else len(range(index, whole, shards)))


@dataset_op("ConcatenateDataset", "input_dataset: variant, another_dataset: variant")
def ConcatenateDataset(first: Source, second: Source) -> Source:
    counts = first.cardinality, second.cardinality
    parts = (first.parts or (first,)) + (second.parts or (second,))
    return Source(
        lambda reading: itertools.chain.from_iterable(part.open(reading) for part in parts),
        INFINITE if INFINITE in counts else UNKNOWN if UNKNOWN in counts else sum(counts),
        keeps_pace=True,
        parts=parts,
    )


@dataset_op("ZipDataset", "input_datasets: N * variant")
def ZipDataset(sources: list[Source]) -> Source:
    def stream(reading: Reading) -> Stream:
        cursors = [Cursor(source.open(reading)) for source in sources]
        while True:
            failure = None
            for cursor in cursors:
                error = yield from cursor.fill()
                failure = failure or error
                if not cursor.held and not failure:
                    return
            # An error costs every input one element, or features would meet the wrong labels.
            size = 1 if failure else min(cursor.held for cursor in cursors)
            parts = [cursor.take(size) for cursor in cursors if cursor.held]
            yield failure or Chunk(size, [column for part in parts for column in part.columns])

    counts = [source.cardinality for source in sources if source.cardinality != INFINITE]
    return Source(stream, min(counts, default=INFINITE))


@dataset_op("IgnoreErrorsDataset", "input_dataset: variant")
def IgnoreErrorsDataset(source: Source) -> Source:
    def stream(reading: Reading) -> Stream:
        has_given, last = False, None
        for item in source.open(reading):
            if isinstance(item, errors.OpError) and not isinstance(item, _ABOUT_THE_RUN):
                last, item = item, Pause()
            has_given = has_given or isinstance(item, Chunk)
            yield item
        if last and not has_given and not reading.history.starved:
            reading.history.starved = f"ignore_errors() dropped all, the last for: {last.message}"

    return Source(stream)


_ABOUT_THE_RUN = errors.CancelledError, errors.DeadlineExceededError


@dataset_op("UniqueDataset", "input_dataset: variant")
def UniqueDataset(source: Source) -> Source:
    def stream(reading: Reading) -> Stream:
        seen = set()
        for item in source.open(reading):
            if not isinstance(item, Chunk):
                yield item
                continue
            fresh = []
            for index, (value,) in enumerate(item.elements()):
                if (key := (value.shape, *value.ravel().tolist())) not in seen:
                    seen.add(key)
                    fresh.append(index)
            if fresh:
                yield item.select(np.array(fresh))

    return Source(stream)


@dataset_op(
    "DirectedInterleaveDataset", "selector_input_dataset: variant, data_input_datasets: N * variant"
)
def DirectedInterleaveDataset(selector: Source, sources: list[Source]) -> Source:
    require_positive(len(sources), "The number of datasets")

    def stream(reading: Reading) -> Stream:
        cursors = {index: Cursor(source.open(reading)) for index, source in enumerate(sources)}
        choices: Iterator[Any] = one_by_one(selector.open(reading))
        for choice in choices:
            if not isinstance(choice, list):
                yield choice
            elif not 0 <= (index := int(choice[0])) < len(sources):
                yield invalid(f"Selector index out of range: {index} >= {len(sources)}")
            elif index in cursors:
                error = yield from cursors[index].fill()
                if error or cursors[index].held:
                    yield error or cursors[index].take(1)
                    continue
                del cursors[index]
                if not cursors:
                    return

    return Source(stream)
