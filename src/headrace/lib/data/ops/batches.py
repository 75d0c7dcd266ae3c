"""Joining elements into batches, and taking batches apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.graph import dims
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
from headrace.ops.batching import Column, columns

#: The attribute that lists the first of each sparse tensor's three components.
SPARSE_ATTR = "sparse: list[int] = []"
#: Elements up to this size are padded together, and larger ones a slice at a time.
_SMALL_BYTES = 2048


def merged(chunk: Chunk, sparse: Sequence[int]) -> Element:
    """The elements as one, with a new first axis."""
    batch: Element = []
    while len(batch) < len(chunk.columns):
        index = len(batch)
        if index in sparse:
            batch += _merged_sparse(*chunk.columns[index : index + 3])
        else:
            component = index - 2 * sum(first < index for first in sparse)
            batch.append(_merged_dense(chunk.columns[index], component))
    return batch


def _merged_dense(column: Column, component: int) -> np.ndarray:
    column = columns.packed(column)
    if isinstance(column, np.ndarray):
        return column
    odd = next(i for i, value in enumerate(column) if value.shape != column[0].shape)
    raise invalid(
        f"Cannot batch tensors with different shapes in component {component}. First element had "
        f"shape {dims.show(column[0].shape)} and element {odd} had shape "
        f"{dims.show(column[odd].shape)}. Use padded_batch, or bring them to one shape first."
    )


def _merged_sparse(indices: Column, values: Column, shapes: Column) -> Element:
    shapes = columns.packed(shapes)
    if isinstance(shapes, list):
        raise invalid("Inconsistent rank across SparseTensors: those of a batch need one rank.")
    records = np.repeat(np.arange(len(shapes)), [len(part) for part in values])
    return [
        np.column_stack([records, np.concatenate(list(indices))]),
        np.concatenate(list(values)),
        np.array([len(shapes), *shapes.max(0)], np.int64),
    ]


def sliced(batch: Element, sparse: Sequence[int], opening: str) -> Chunk:
    """The elements along the first axis, of which there may be none."""
    parts: list[Column] = []
    while len(parts) < len(batch):
        index = len(parts)
        if not (batch[index + 2].size if index in sparse else batch[index].ndim):
            raise invalid(f"{opening} be at least 1-dimensional, but one is a scalar.")
        parts += _sliced_sparse(*batch[index : index + 3]) if index in sparse else [batch[index]]
    sizes = list(dict.fromkeys(map(len, parts)))
    if len(sizes) > 1:
        raise invalid(f"All components must have the same size in the 0th dimension, not {sizes}.")
    return Chunk(sizes[0], parts)


def _sliced_sparse(indices: np.ndarray, values: np.ndarray, shape: np.ndarray) -> list[Column]:
    count, records = int(shape[0]), indices[:, 0]
    if ((records < 0) | (records >= count)).any():
        raise invalid(f"A SparseTensor has a first index that is not in [0, {count}).")
    if not count:
        return [indices[:0], values[:0], shape[:0]]
    order, lengths = np.argsort(records, kind="stable"), np.bincount(records, minlength=count)
    return [
        columns.split(indices[order, 1:], lengths),
        columns.split(values[order], lengths),
        columns.repeated(shape[1:], count),
    ]


def _batches(source: Source, size: int, drop: bool, merge: Callable[[Chunk], Element]) -> Source:
    require_positive(size, "Batch size")

    def batch(parts: list[Chunk]) -> Chunk | errors.OpError:
        try:
            return Chunk.of(merge(Chunk.join(parts)))
        except errors.OpError as error:
            return error

    def stream(reading: Reading) -> Stream:
        held: list[Chunk] = []
        count, has_given = 0, False
        for item in source.open(reading.in_groups(size)):
            if not isinstance(item, Chunk):
                if isinstance(item, errors.OpError):
                    held, count = [], 0  # as in TensorFlow, the error stands for its whole batch
                yield item
                continue
            start = 0
            while item.size - start >= size - count:
                stop = start + size - count
                yield batch([*held, item.part(start, stop)])
                held, count, start, has_given = [], 0, stop, True
            if start < item.size:
                held.append(item.part(start))
                count += item.size - start
        if held and not drop:
            yield batch(held)
        elif not has_given and not reading.history.starved:
            kept = " and drop_remainder=True" if drop else ""
            reading.history.starved = f"{count or 'none'} reached a batch of size {size}{kept}"

    whole = source.cardinality
    return Source(stream, whole if whole < 0 else (whole + (0 if drop else size - 1)) // size)


@dataset_op(
    "BatchDatasetV2",
    "input_dataset: variant, batch_size: int64, drop_remainder: bool",
    SPARSE_ATTR,
    own=["sparse"],
)
def BatchDataset(source: Source, size: int, drop: bool, *, sparse: list[int]) -> Source:
    return _batches(source, size, drop, lambda chunk: merged(chunk, sparse))


@dataset_op(
    "PaddedBatchDatasetV2",
    "input_dataset: variant, batch_size: int64, padded_shapes: N * int64,"
    " padding_values: Toutput_types, drop_remainder: bool",
    "Toutput_types: list[type]",
    own=["output_types"],
)
def PaddedBatchDataset(
    source: Source, size: int, shapes: Element, fillers: Element, drop: bool
) -> Source:
    if any(shape.ndim != 1 for shape in shapes):
        raise invalid("All padded shapes must be vectors.")
    if any(filler.ndim for filler in fillers):
        raise invalid("All padding values must be scalars.")

    def merge(chunk: Chunk) -> Element:
        parts = zip(chunk.columns, shapes, fillers, strict=True)
        return [_padded(*part, component) for component, part in enumerate(parts)]

    return _batches(source, size, drop, merge)


def _padded(column: Column, wanted: np.ndarray, filler: np.ndarray, component: int) -> np.ndarray:
    shapes = {value.shape for value in column} if isinstance(column, list) else {column.shape[1:]}
    for shape in shapes:
        if len(shape) != len(wanted):
            raise invalid(
                "All elements in a batch must have the same rank as the padded shape for "
                f"component{component}: expected rank {len(wanted)} but got element with rank "
                f"{len(shape)}."
            )
    largest = np.array(list(shapes), np.int64).max(0)
    target = np.where(wanted < 0, largest, wanted)
    if (largest > target).any():
        raise errors.DataLossError.of(
            f"Attempted to pad to a smaller size than the input element. Component {component} "
            f"needs {largest.tolist()}, but padded_shapes gives {wanted.tolist()}. Use None for a "
            "size that varies."
        )
    if shapes == {tuple(target)}:
        return np.asarray(columns.packed(column))
    batch = np.full((len(column), *target), filler, filler.dtype)
    if batch[0].nbytes <= _SMALL_BYTES and {shape[1:] for shape in shapes} == {batch.shape[2:]}:
        lengths = np.fromiter(map(len, column), np.intp, len(column))
        batch[np.arange(target[0]) < lengths[:, None]] = np.concatenate(column)
        return batch
    for index, value in enumerate(columns.rows(column)):
        corner: Any = (index, *map(slice, value.shape), ...)
        batch[corner] = value
    return batch


@dataset_op(
    "DenseToSparseBatchDataset", "input_dataset: variant, batch_size: int64, row_shape: int64"
)
def DenseToSparseBatchDataset(source: Source, size: int, row_shape: list[int]) -> Source:
    if min(row_shape, default=0) < -1:
        raise invalid(f"Dimension {min(row_shape)} must be >= -1 in row_shape.")

    def as_sparse(value: np.ndarray) -> Element:
        had, wanted = (
            f"Input element had shape ({dims.show(value.shape)})",
            dims.show(tuple(row_shape)),
        )
        if value.ndim != len(row_shape):
            raise invalid(f"{had} that is incompatible with the row shape ({wanted}).")
        shape = np.where(np.array(row_shape) < 0, value.shape, row_shape)
        if (shape < value.shape).any():
            raise errors.DataLossError.of(f"{had} that is larger than the row shape ({wanted}).")
        return [np.argwhere(np.ones(value.shape, bool)), value.ravel(), shape]

    def merge(chunk: Chunk) -> Element:
        return merged(Chunk.stack([as_sparse(row) for row in columns.rows(chunk.columns[0])]), [0])

    return _batches(source, size, False, merge)


@dataset_op("UnbatchDataset", "input_dataset: variant", SPARSE_ATTR, own=["sparse"])
def UnbatchDataset(source: Source, *, sparse: list[int]) -> Source:
    def stream(reading: Reading) -> Stream:
        for item in one_by_one(source.open(reading)):
            try:
                if isinstance(item, list):
                    yield from sliced(item, sparse, "Input element must").pieces()
                else:
                    yield item
            except errors.OpError as error:
                yield error

    return Source(stream)
