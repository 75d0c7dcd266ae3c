"""What the ops on batches of matrices share: shape checks and small kernel helpers."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from headrace.graph import Array, Dims, Fact, Namespace, dims
from headrace.graph.dims import Size

#: The types that LAPACK takes, and float16, which is worked on as float32.
TYPES = "float16 | float32 | float64 | complexes"

_FLOPS = 5e9  # factorisations run at a fraction of the speed of a product


def split(fact: Fact) -> tuple[Dims, Size, Size]:
    """The batch shape, rows and columns."""
    shape = dims.with_rank_at_least(fact.dims, 2)
    return (None, None, None) if shape is None else (shape[:-2], shape[-2], shape[-1])


def split_square(fact: Fact) -> tuple[Dims, Size]:
    batch, rows, columns = split(fact)
    try:
        return batch, dims.merge_sizes(rows, columns)
    except ValueError as error:
        raise ValueError(f"{error}: the matrix must be square") from None


def batched(batch: Dims, *sizes: Size) -> Dims:
    return None if batch is None else (*batch, *sizes)


def square_shape(fact: Fact) -> Dims:
    batch, size = split_square(fact)
    return batched(batch, size, size)


def smaller(a: Size, b: Size) -> Size:
    return 0 if 0 in (a, b) else None if a is None or b is None else min(a, b)


def cubic_cost(matrix: Array, *others: Array) -> float:
    return (matrix.size + sum(other.size for other in others)) * min(matrix.shape[-2:]) / _FLOPS


def conjugate_transpose(matrix: Array) -> Array:
    return matrix.conj().swapaxes(-1, -2)


def diagonal_of(xp: Namespace, matrix: Array) -> Array:
    return xp.diagonal(matrix, axis1=-2, axis2=-1)


def for_each(function: Callable[..., Array], *batches: np.ndarray) -> np.ndarray:
    """Apply a function of single matrices, whose result is shaped like its last argument."""
    result = np.empty_like(batches[-1])
    if result.size:
        for index in np.ndindex(result.shape[:-2]):
            result[index] = function(*(batch[index] for batch in batches))
    return result
