"""Dealing slices out to several tensors, and merging them back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    convert_to_tensor,
    dims,
    lowerable,
    value_of,
)
from headrace.native import moving
from headrace.ops import math
from headrace.ops.array import filling, gathering, reshaping, shapes
from headrace.ops.common import check_indices
from headrace.ops.natively import natively


def _slice_dims(data: Fact, labels: Fact, what: str) -> Dims:
    """The shape of each slice of `data`, whose leading axes are those of `labels`."""
    if data.dims is None or labels.dims is None:
        return None
    try:
        dims.merge(data.dims[: len(labels.dims)], labels.dims)
    except ValueError:
        raise ValueError(f"data.shape must start with {what}.shape") from None
    return data.dims[len(labels.dims) :]


@lowerable
def rows_at(xp: Namespace, rows: Array, order: Array) -> Array:
    """`rows[order]`, where all of `order` is known to be in range."""
    return xp.take(rows, order, 0, mode="clip")


natively(rows_at)(moving.taken)

DynamicPartition = Op(
    "DynamicPartition(data: T, partitions: int32, *, num_partitions: int)"
    " -> outputs: num_partitions * T",
    host=True,
)


@DynamicPartition.shape
def _partition_shape(data: Fact, partitions: Fact, *, num_partitions: int) -> list[Dims]:
    each = _slice_dims(data, partitions, "partitions")
    return [None if each is None else (None, *each)] * num_partitions


@DynamicPartition.numpy
def _partition(
    xp: Namespace, data: Array, partitions: Array, *, num_partitions: int
) -> list[Array]:
    check_indices(xp, partitions, num_partitions, "partitions")
    labels = partitions.ravel()
    rows = data.reshape((len(labels), *data.shape[partitions.ndim :]))
    ends = np.bincount(labels, minlength=num_partitions).cumsum().tolist()
    order = labels.astype(np.min_scalar_type(num_partitions)).argsort(kind="stable")  # by digits
    dealt = rows_at(xp, rows, order)
    return [dealt[start:end] for start, end in zip([0, *ends], ends, strict=False)]


@DynamicPartition.gradient
def _partition_gradient(op: Operation, *grads: Tensor) -> tuple[Tensor, None]:
    data, partitions = op.inputs
    places = reshaping.reshape(math.range(shapes.size(partitions)), shapes.shape(partitions))
    merged = dynamic_stitch(dynamic_partition(places, partitions, len(grads)), grads)
    return reshaping.reshape(merged, shapes.shape(data)), None


def dynamic_partition(
    data: Any, partitions: Any, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    """The slices of `data` dealt out, in order, to the results that `partitions` names."""
    return DynamicPartition(data, partitions, num_partitions=num_partitions, name=name)


def _stitch_shape(indices: list[Fact], data: list[Fact]) -> Dims:
    pairs = zip(data, indices, strict=True)
    each = dims.merge(*(_slice_dims(part, places, "indices") for part, places in pairs))
    if each is None:
        return None
    known = [value_of(places) for places in indices]
    if any(places is None for places in known):
        return (None, *each)
    return (1 + max(int(places.max(initial=-1)) for places in known), *each)


def _stitch(xp: Namespace, indices: list[Array], data: list[Array], *, T: Any) -> Array:
    each = data[0].shape[indices[0].ndim :]
    places = np.concatenate([part.ravel() for part in indices])
    count = 1 + int(places.max(initial=-1))
    check_indices(xp, places, count)
    pieces = [part.reshape((index.size, *each)) for part, index in zip(data, indices, strict=True)]
    return _merged(xp, pieces[0], pieces[1:], places, count, filling.zero_of(T))


@lowerable
def _merged(
    xp: Namespace, first: Array, others: list[Array], places: Array, count: int, zero: Array
) -> Array:
    # A gather, because a scatter does not promise that the last of a repeated index wins.
    sources = np.full(count, len(places))
    sources[places[places >= 0]] = np.flatnonzero(places >= 0)
    gaps = [xp.full((1, *first.shape[1:]), zero, zero.dtype)] * bool((sources == len(places)).any())
    return rows_at(xp, xp.concatenate([first, *others, *gaps]), sources)


natively(_merged)(lambda first, others, at, count, _: moving.placed([first, *others], at, count))


def _stitch_gradient(op: Operation, grad: Any) -> list[Tensor | None]:
    indices, dense = op.inputs[: op.attrs["N"]], convert_to_tensor(grad)
    return [*(None for _ in indices), *(gathering.gather(dense, places) for places in indices)]


DynamicStitch, ParallelDynamicStitch = (
    Op(
        f"{name}(indices: N * int32, data: N * T) -> merged: T",
        static=["indices"],
        offsets=["indices"],
        rearranges="data",
    )
    for name in ("DynamicStitch", "ParallelDynamicStitch")
)
for _op in (DynamicStitch, ParallelDynamicStitch):
    _op.shape(_stitch_shape)
    _op.kernel(_stitch)
    _op.gradient(_stitch_gradient)


def dynamic_stitch(indices: Sequence[Any], data: Sequence[Any], name: str | None = None) -> Tensor:
    """One tensor in which row `indices[m][i]` is `data[m][i]`. The last of a repeat wins."""
    return DynamicStitch(indices, data, name=name)
