"""Datasets of values in memory, of numbers, and of what Python generates."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.lib.data.ops import batches
from headrace.lib.data.ops.define import dataset_op
from headrace.lib.data.ops.shuffling import RandomWords
from headrace.lib.data.ops.streams import (
    CHUNK_ELEMENTS,
    INFINITE,
    Chunk,
    Element,
    Pause,
    Reading,
    Source,
    Stream,
    invalid,
)
from headrace.ops.python_call import as_op_error

_COMPONENTS = "Toutput_types: list[type]"


def counted(chunk: Chunk, reading: Reading) -> Stream:
    """Elements that enter the pipeline here."""
    for piece in chunk.pieces():
        reading.history.records += piece.size
        yield piece
    yield Pause()


@dataset_op("TensorDataset", "components: Toutput_types", _COMPONENTS, own=["output_types"])
def TensorDataset(components: Element) -> Source:
    return Source(lambda reading: counted(Chunk.of(components), reading), 1)


@dataset_op(
    "TensorSliceDataset",
    "components: Toutput_types",
    f"{_COMPONENTS}, sparse: list[int]",
    own=["sparse", "output_types"],
)
def TensorSliceDataset(components: Element, *, sparse: list[int]) -> Source:
    chunk = batches.sliced(components, sparse, "All components must")
    return Source(lambda reading: counted(chunk, reading), chunk.size)


@dataset_op("SparseTensorSliceDataset", "components: Toutput_types", _COMPONENTS)
def SparseTensorSliceDataset(components: Element) -> Source:
    if (np.diff(components[0][:, :1], axis=0) < 0).any():
        raise errors.UnimplementedError.of(
            "The SparseTensor must be ordered in the batch dimension: use tf.sparse.reorder."
        )
    chunk = batches.sliced(components, [0], "All components must")
    return Source(lambda reading: counted(chunk, reading), chunk.size)


@dataset_op("RangeDataset", "start: int64, stop: int64, step: int64")
def RangeDataset(start: int, stop: int, step: int) -> Source:
    if not step:
        raise invalid("step must be a non-zero integer.")
    count = max(0, -((start - stop) // step))

    def stream(reading: Reading) -> Stream:
        for first in range(0, count, CHUNK_ELEMENTS):
            size = min(CHUNK_ELEMENTS, count - first)
            values = np.arange(size, dtype=np.int64) * step + (start + first * step)
            yield from counted(Chunk(size, [values]), reading)

    return Source(stream, count)


@dataset_op("RandomDataset", "seed: int64, seed2: int64")
def RandomDataset(seed: int, seed2: int) -> Source:
    def stream(reading: Reading) -> Stream:
        words = RandomWords(seed, seed2)
        while True:
            yield from counted(Chunk(CHUNK_ELEMENTS, [words.draw(CHUNK_ELEMENTS)]), reading)

    return Source(stream, INFINITE)


@dataset_op(
    "GeneratorDataset", "args: Targs", "Targs: list[type], generator: object, to_element: object"
)
def GeneratorDataset(
    args: Element, *, generator: Callable[..., Any], to_element: Callable[[Any], Element]
) -> Source:
    def stream(reading: Reading) -> Stream:
        caller = reading.consumer.caller.copy()  # kernels run with NumPy's warnings off
        try:
            values: Iterator[Any] = iter(caller.run(generator, *(arg.copy()[()] for arg in args)))
        except Exception as error:
            raise as_op_error(error) from None
        for number in itertools.count(1):
            try:
                element = to_element(caller.run(next, values))
            except StopIteration:
                return
            except Exception as error:
                yield as_op_error(error)
            else:
                reading.history.records += 1
                yield Chunk.of(element)
            if not number % 16:
                yield Pause()

    return Source(stream)
