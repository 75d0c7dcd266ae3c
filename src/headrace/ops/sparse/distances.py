"""Edit distances between the sequences along the last axes of two sparse tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace import native
from headrace.graph import Array, Dims, Fact, Namespace, Op, Tensor, as_dims, dims
from headrace.graph.sparse import is_sparse
from headrace.native.numbering import Numbering
from headrace.ops.common import require
from headrace.ops.sparse import parts

EditDistance = Op(
    f"EditDistance({parts.inputs('hypothesis_')}, {parts.inputs('truth_')}, *,"
    " normalize: bool = True) -> output: float32"
).no_gradient()


@EditDistance.shape
def _distance_shape(*inputs: Fact) -> Dims:
    rank = dims.merge_sizes(parts.measure(*inputs[:3])[1], parts.measure(*inputs[3:])[1])
    if rank is None:
        return None
    first, second = (as_dims(shape) or (None,) * rank for shape in inputs[2::3])
    pairs = zip(first[:-1], second[:-1], strict=True)
    return tuple(None if a is None or b is None else max(a, b) for a, b in pairs)


@native.kernel
def _levenshtein(
    start: Any, stop: Any, first: Any, first_bounds: Any, second: Any, second_bounds: Any,
    room: Any, distances: Any,
) -> None:  # fmt: skip
    """`room` holds a row of each pair's table, less its first column."""
    for pair in range(start, stop):
        at, length = second_bounds[pair], second_bounds[pair + 1] - second_bounds[pair]
        row, other, left = room[at:], second[at:], length
        for column in range(length):
            row[column] = column + 1
        for done in range(first_bounds[pair + 1] - first_bounds[pair]):
            item, diagonal, left = first[first_bounds[pair] + done], done, done + 1
            for column in range(length):
                above = row[column]
                left = min(min(above + 1, diagonal + (item != other[column])), left + 1)
                row[column], diagonal = left, above
        distances[pair] = left


def _sequences(xp: Namespace, operand: Sequence[Array], result: Array) -> tuple[Array, Array]:
    """The values, and where those of each element of the result start."""
    indices, values, shape = operand
    # Programs often understate the last size, on which nothing here depends.
    rows = parts.flattened(xp, indices[:, :-1], shape[:-1].tolist(), parts.strides(result.shape))
    if (rows[1:] < rows[:-1]).any():
        order = np.argsort(rows, kind="stable")
        rows, values = rows[order], values[order]
    return values.ravel(), rows.searchsorted(np.arange(result.size + 1))


@EditDistance.numpy
def _distances(xp: Namespace, *inputs: Array, normalize: bool) -> Array:
    rank = len(inputs[2])
    require(xp, rank >= 2, f"Invalid rank {rank}: edit distances need at least 2 axes.")
    result = np.empty(np.maximum(inputs[2], inputs[5])[:-1], np.float32)
    guesses, guess_bounds = _sequences(xp, inputs[:3], result)
    truths, bounds = _sequences(xp, inputs[3:], result)
    if truths.dtype == object:
        guesses, truths = map(Numbering(object).add, (guesses, truths))
    elif not native.is_supported(truths.dtype):
        guesses, truths = np.split(
            np.unique(np.concatenate([guesses, truths]), return_inverse=True)[1], [len(guesses)]
        )
    work = 4 * len(guesses) * len(truths) // max(result.size, 1)
    sequences = guesses, guess_bounds, truths, bounds
    native.spread(_levenshtein, result.size, work, *sequences, np.empty(len(truths), int), result)
    if normalize:
        lengths = (bounds[1:] - bounds[:-1]).astype(np.float32).reshape(result.shape)
        np.divide(result, lengths, out=result, where=result > 0)
    return result


def edit_distance(
    hypothesis: Any, truth: Any, normalize: bool = True, name: str | None = "edit_distance"
) -> Tensor:
    """Levenshtein distances along the last axis; `normalize` divides by the truth's length."""
    for role, value in ("Hypothesis", hypothesis), ("Truth", truth):
        if not is_sparse(value):
            raise TypeError(f"{role} must be a SparseTensor.")
    return EditDistance(
        *parts.parts(hypothesis), *parts.parts(truth), normalize=normalize, name=name
    )
