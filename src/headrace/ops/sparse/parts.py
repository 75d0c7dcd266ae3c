"""What the sparse ops share: taking a `SparseTensor` apart, and working on its indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.graph import Array, Dims, Fact, Namespace, Tensor, dims, lowerable
from headrace.graph.kernels import NUMPY
from headrace.graph.sparse import as_sparse
from headrace.native import coordinates, ordering
from headrace.ops.common import require
from headrace.ops.natively import natively


def parts(value: Any) -> list[Tensor]:
    return as_sparse(value).parts()


def inputs(prefix: str, shape: str = "shape") -> str:
    """A sparse tensor's place in an op's signature."""
    return f"{prefix}indices: int64, {prefix}values: T, {prefix}{shape}: int64"


OUTPUTS = inputs("output_")


def measure(indices: Fact, values: Fact | None, shape: Fact) -> tuple[int | None, int | None]:
    """The number of entries and the rank, once it is clear that the three parts agree."""
    count, rank = dims.with_rank(indices.dims, 2, "Shape of indices")
    if values is not None:
        count = dims.merge_sizes(count, dims.with_rank(values.dims, 1, "Shape of values")[0])
    return count, dims.merge_sizes(rank, dims.with_rank(shape.dims, 1, "Shape of dense_shape")[0])


def result_dims(rank: int | None, count: int | None = None) -> list[Dims]:
    return [(count, rank), (count,), (rank,)]


def check_bounds(xp: Namespace, indices: Array, shape: Sequence[int]) -> None:
    if indices.size:
        flattened(xp, indices, shape, [0] * len(shape))


@lowerable
def flattened(xp: Namespace, indices: Array, shape: Sequence[int], steps: Any) -> Array:
    """`indices @ steps`. The run fails if a row is outside `shape`."""
    if not indices.size:
        return xp.zeros(indices.shape[0], np.int64)
    indices = xp.asarray(indices)
    outside = xp.any((indices < 0) | (indices >= xp.known(shape, np.int64)), axis=1)
    first = xp.argmax(outside)

    def describe(position: Array, row: Array) -> str:
        return (
            f"indices[{position}] = {dims.show(tuple(row))} is out of bounds: "
            f"need 0 <= index < {dims.show(tuple(shape))}"
        )

    xp.check(~outside[first], describe, first, indices[first])
    return xp.sum(indices * xp.known(steps, np.int64), axis=1)


natively(flattened)(lambda *inputs: coordinates.flattened(*inputs)[0])


def check_order(xp: Namespace, indices: Array) -> None:
    """On the host: the rows must be distinct and in row-major order."""
    is_after = np.zeros(max(len(indices) - 1, 0), bool)
    for column in indices.T[::-1]:
        is_after = (column[1:] > column[:-1]) | (column[1:] == column[:-1]) & is_after
    for position in np.flatnonzero(~is_after)[:1] + 1:
        fault = "repeated" if (indices[position] == indices[position - 1]).all() else "out of order"
        row = dims.show(tuple(indices[position]))
        require(xp, False, f"indices[{position}] = {row} is {fault}. Use tf.sparse.reorder.")


def strides(shape: Sequence[int]) -> np.ndarray:
    return np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64)


@lowerable
def row_major_order(xp: Namespace, indices: Array) -> Array:
    """The stable permutation that sorts the rows. No dense size is needed, so none overflows."""
    if not indices.size:
        return np.arange(len(indices))
    return xp.lexsort(tuple(indices[:, axis] for axis in reversed(range(indices.shape[1]))))


@natively(row_major_order)
def _order_by_keys(indices: Array) -> Array:
    keys, is_sorted = coordinates.sort_keys(indices)
    if keys is None:
        return None
    return np.arange(len(keys)) if is_sorted else ordering.ascending_order(keys)


def group_numbers(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows in row-major order, and each row's place among them."""
    order = row_major_order(NUMPY, indices)
    ordered = indices.take(order, 0)
    is_new = np.zeros(len(indices), bool)
    is_new[:1] = True
    for column in ordered.T:  # NumPy is slow along a short last axis
        is_new[1:] |= column[1:] != column[:-1]
    numbers = np.empty(len(indices), np.int64)
    numbers[order] = is_new.cumsum() - 1
    return ordered.compress(is_new, 0), numbers


def find_rows(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The position of each row of `wanted` in `among`, or `len(among)` where it is absent."""
    distinct, numbers = group_numbers(np.concatenate([among, wanted]))
    positions = np.full(len(distinct), len(among))
    positions[numbers[: len(among)]] = np.arange(len(among))
    return positions[numbers[len(among) :]]


def values_at(wanted: np.ndarray, indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A sparse tensor's values at the rows of `wanted`; zero where it has none."""
    return np.append(values, np.zeros(1, values.dtype))[find_rows(wanted, indices)]


def ragged_indices(counts: Any) -> tuple[np.ndarray, np.ndarray]:
    """The indices and dense shape of a matrix whose rows are filled from the left to `counts`."""
    counts = np.asarray(counts, np.int64)
    rows = np.repeat(np.arange(len(counts)), counts)
    columns = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.stack([rows, columns], 1), np.array([len(counts), counts.max(initial=0)])
