"""Datasets that apply a function to each element."""

from __future__ import annotations

import os

import numpy as np

from headrace.base import errors
from headrace.lib.data.ops.calls import Call
from headrace.lib.data.ops.define import dataset_op, require_positive
from headrace.lib.data.ops.streams import (
    Chunk,
    Element,
    Reading,
    Source,
    Stream,
    invalid,
    one_by_one,
)

AUTOTUNE = -1
#: The inputs and attributes of an op that has one function.
WITH_FUNCTION = "input_dataset: variant, other_arguments: Targuments"
FUNCTION = "f: object, Targuments: list[type]"


def tuned(count: int, what: str) -> int:
    if count == AUTOTUNE:
        return os.cpu_count() or 1
    require_positive(count, what)
    return count


def _mapped(source: Source, function: Call, threads: int = 1) -> Source:
    def stream(reading: Reading) -> Stream:
        for outcome in function.over(source, reading, threads):
            yield outcome[1] if isinstance(outcome, tuple) else outcome

    return Source(stream, source.cardinality, keeps_pace=True)


MapDataset = dataset_op("MapDataset", WITH_FUNCTION, FUNCTION)(_mapped)


@dataset_op("ParallelMapDataset", f"{WITH_FUNCTION}, num_parallel_calls: int32", FUNCTION)
def ParallelMapDataset(source: Source, function: Call, calls: int) -> Source:
    return _mapped(source, function, tuned(calls, "num_parallel_calls"))


def _verdicts(results: Chunk) -> np.ndarray:
    (column,) = results.columns
    if isinstance(column, list) or column.ndim != 1:
        raise invalid("Filter predicate `f` must return a scalar bool.")
    return column


@dataset_op("FilterDataset", WITH_FUNCTION, FUNCTION)
def FilterDataset(source: Source, predicate: Call) -> Source:
    def stream(reading: Reading) -> Stream:
        seen = passed = 0
        for outcome in predicate.over(source, reading):
            if not isinstance(outcome, tuple):
                yield outcome
                continue
            chunk, chosen = outcome[0], np.flatnonzero(_verdicts(outcome[1]))
            seen, passed = seen + chunk.size, passed + len(chosen)
            if len(chosen):
                yield chunk if len(chosen) == chunk.size else chunk.select(chosen)
        if seen and not passed and not reading.history.starved:
            reading.history.starved = f"filter() rejected all {seen}"

    return Source(stream)


@dataset_op("TakeWhileDataset", WITH_FUNCTION, FUNCTION)
def TakeWhileDataset(source: Source, predicate: Call) -> Source:
    def stream(reading: Reading) -> Stream:
        for outcome in predicate.over(source, reading):
            if not isinstance(outcome, tuple):
                yield outcome
            elif (verdicts := _verdicts(outcome[1])).all():
                yield outcome[0]
            else:
                yield from outcome[0].part(0, int(verdicts.argmin())).pieces()
                return

    return Source(stream)


@dataset_op(
    "ScanDataset",
    "input_dataset: variant, initial_state: Tstate, other_arguments: Targuments",
    f"{FUNCTION}, Tstate: list[type]",
)
def ScanDataset(source: Source, initial: Element, function: Call) -> Source:
    def stream(reading: Reading) -> Stream:
        state = initial
        for item in one_by_one(source.open(reading)):
            result = function.attempt(reading, state + item) if isinstance(item, list) else item
            if isinstance(result, errors.OutOfRangeError):
                return
            if isinstance(result, list):
                state = result[: len(state)]
                yield Chunk.of(result[len(state) :])
            else:
                yield result

    return Source(stream, source.cardinality)
