"""Summing the rows of a sparse gradient that share an index, with no shape depending on data."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from headrace.graph import Array, Dims, Fact, Namespace, Op, Tensor, dims, lowerable
from headrace.native.distinct import numbered
from headrace.ops import array, math
from headrace.ops.natively import natively

_COMPARE_LIMIT = 512  # above this many indices, sorting beats comparing every pair

# `Unique` at full length: each repeat of an index is replaced by the very first index, and `idx`
# points at first occurrences. A segment sum over `idx` so leaves zeros in those spare rows.
PaddedUnique = Op(
    "PaddedUnique(x: T, *, T: indices, out_idx: indices = int32) -> y: T, idx: out_idx",
)


@PaddedUnique.shape
def _padded_shape(x: Fact) -> list[Dims]:
    length = dims.with_rank(x.dims, 1, "indices")
    # The built graph promises only what holds for `Unique` too.
    return [(None,) if isinstance(x, Tensor) else length, length]


@PaddedUnique.kernel
@lowerable
def _padded_unique(xp: Namespace, x: Array) -> tuple[Array, Array]:
    first = _first_occurrences(xp, x)
    xp.note_within(first, x.size)
    return xp.where(first == xp.arange(x.size, dtype=np.int32), x, x[:1]), first


natively(_padded_unique, fuses=True)(functools.partial(numbered, is_padded=True))


def _first_occurrences(xp: Namespace, x: Array) -> Array:
    """For each element, the position at which its value first appears."""
    if not xp.traced:
        _, first, inverse = np.unique(x, return_index=True, return_inverse=True)
        return first[inverse]
    count = x.size
    positions = xp.arange(count, dtype=np.int32)
    if count <= _COMPARE_LIMIT:
        return xp.min(xp.where(x[:, None] == x, positions, count), axis=1, initial=count)
    # XLA sorts one array far faster than two, so the position travels in the key's low bits.
    # Clipping confuses only indices that are out of range for any table.
    bits = count.bit_length() if type(count) is int else 31
    keys = xp.sort(xp.clip(x.astype(np.int64), -1, 1 << (62 - bits)) << bits | positions)
    values, order = keys >> bits, (keys & ((1 << bits) - 1)).astype(np.int32)
    run_starts = xp.lax.cummax(xp.where(values != xp.roll(values, 1), positions, 0))
    return xp.scatter(positions, order, order[run_starts])


def padded_unique(indices: Any) -> tuple[Tensor, Tensor]:
    distinct, positions = PaddedUnique(indices, name="Unique")
    # To its consumers the two ops are the same, and TensorFlow can load this one.
    distinct.op.type = "Unique"
    return distinct, positions


def spare_rows(xp: Namespace, indices: Array) -> Array:
    """Which of `PaddedUnique`'s indices are padding."""
    return (indices == indices[:1]) & (xp.arange(indices.size) > 0)


def sum_duplicates(values: Any, indices: Any, padded: bool = False) -> tuple[Tensor, Tensor]:
    """Sum the rows of `values` that share an index. Gives the sums and the distinct indices.

    A `padded` result keeps its length, and so compiles: spare rows are zero and repeat the first
    index. It suits scatter-adds and the SparseApply ops, and nothing else.
    """
    if padded and isinstance(indices, Tensor) and indices.op.definition is PaddedUnique:
        return values, indices  # a sparse lookup's gradient, which is in this form already
    distinct, positions = padded_unique(indices) if padded else array.unique(indices)
    return math.unsorted_segment_sum(values, positions, array.size(distinct)), distinct
