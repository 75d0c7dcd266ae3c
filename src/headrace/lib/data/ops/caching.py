"""Keeping a dataset's elements, in memory or in a file, once it has been read to its end."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from headrace.base import dtypes, errors, files
from headrace.base.dtypes import DType
from headrace.formats import protos, records, tensors
from headrace.lib.data.ops.define import dataset_op
from headrace.lib.data.ops.streams import Chunk, Pause, Reading, Source, Stream, invalid
from headrace.ops.batching import Column, columns

_SUFFIX = ".headrace-cache"
_HEADING = b"headrace dataset cache 1:"


@dataset_op("CacheDataset", "input_dataset: variant, filename: string")
def CacheDataset(source: Source, filename: bytes, *, output_types: list[DType]) -> Source:
    if not filename:
        return _in_memory(source)
    if dtypes.variant in output_types:
        raise invalid("A dataset of datasets cannot be cached in a file. Flatten it first.")
    return _in_file(source, files.as_path(filename) + _SUFFIX, output_types)


def _in_memory(source: Source) -> Source:
    complete: list[list[Chunk]] = []

    def stream(reading: Reading) -> Stream:
        if complete:
            yield from complete[0]
            return
        seen = []
        for item in source.open(reading):
            if isinstance(item, Chunk):
                seen.append(item)
            yield item
        complete.append(seen)

    return Source(stream, source.cardinality, keeps_pace=True)


def _in_file(source: Source, path: str, types: list[DType]) -> Source:
    """The file is of TFRecords: a heading, then for each chunk its counts and its tensors."""
    heading = _HEADING + " ".join(dtype.name for dtype in types).encode()

    def stream(reading: Reading) -> Stream:
        if files.exists(path):
            yield from _read(path, heading)
            return
        failure = None
        try:
            with files.replacing(path) as file:  # so an unfinished cache never has this name
                file.write(records.frame(heading))
                for item in source.open(reading):
                    if isinstance(item, Chunk):
                        file.writelines(map(_framed, _arrays(item)))
                    elif isinstance(item, errors.OpError):
                        failure = item
                    yield item
                if failure:
                    raise failure
        except errors.OpError as error:
            if error is not failure:  # a pass that lost elements is not kept, and has said why
                raise

    return Source(stream, source.cardinality, keeps_pace=True)


def _arrays(chunk: Chunk) -> list[np.ndarray]:
    parts = [columns.packed(column) for column in chunk.columns]
    counts = np.array([chunk.size, *(isinstance(part, list) for part in parts)], np.int64)
    return [counts, *(a for part in parts for a in (part if isinstance(part, list) else [part]))]


def _framed(array: np.ndarray) -> bytes:
    return records.frame(tensors.to_proto(array).SerializeToString())


def _read(path: str, heading: bytes) -> Stream:
    stored = records.read_records(path)
    if (found := next(stored, b"")) != heading:
        raise invalid(
            f"The cache {path} is of another dataset: it begins {found[:200]!r}, not {heading!r}. "
            "Delete it, or give cache() another name."
        )
    arrays: Iterator[np.ndarray] = map(
        tensors.from_proto, map(protos.TensorProto.FromString, stored)
    )
    for counts in arrays:
        size, *are_ragged = counts.tolist()
        try:
            parts: list[Column] = [
                [next(arrays) for _ in range(size)] if is_ragged else next(arrays)
                for is_ragged in are_ragged
            ]
        except StopIteration:
            raise errors.DataLossError.of(f"The cache {path} is cut short. Delete it.") from None
        yield Chunk(size, parts)
        yield Pause()
