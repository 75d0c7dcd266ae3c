"""A column: the values that one tensor takes in consecutive records."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

#: One array whose first axis counts the records or, where their shapes differ, a list of arrays.
Column = np.ndarray | list[np.ndarray]

#: A record of this size gains more from staying in the cache than from a call shared with others.
LARGE_BYTES = 1 << 16
#: Sounds and sequences go through many light ops, between which threads would only wait for Python.
_LARGE_MATRIX_BYTES = 1 << 19


def row(column: Column, index: int) -> np.ndarray:
    return column[index] if isinstance(column, list) else column[index, ...]


def rows(column: Column) -> list[np.ndarray]:
    if isinstance(column, list) or column.ndim > 1:
        return list(column)
    return [column[index, ...] for index in range(len(column))]


def stack(values: Sequence[np.ndarray]) -> Column:
    """The column of these values, as one array if their shapes allow."""
    first = values[0]
    if len(values) == 1:
        return first[np.newaxis]
    shape = first.shape
    if any(value.shape != shape for value in values):
        return list(values)
    if not shape and first.dtype.hasobject:
        return np.fromiter((value.item() for value in values), object, len(values))
    return np.array(values, first.dtype)


def packed(column: Column) -> Column:
    """The column as one array, if it can be."""
    return stack(column) if isinstance(column, list) else column


def is_large(column: Column) -> bool:
    first = row(column, 0)
    return first.nbytes >= (LARGE_BYTES if first.ndim > 2 else _LARGE_MATRIX_BYTES)


def collected(values: Sequence[np.ndarray]) -> Column:
    """The column of these values, which are not copied if they are large."""
    return list(values) if values[0].nbytes >= LARGE_BYTES else stack(values)


def join(parts: Sequence[Column]) -> Column:
    shapes = {None if isinstance(part, list) else part.shape[1:] for part in parts}
    if len(shapes) == 1 and None not in shapes:
        return np.concatenate(parts)
    return [value for part in parts for value in rows(part)]


def select(column: Column, indices: np.ndarray) -> Column:
    if isinstance(column, list):
        return [column[index] for index in indices.tolist()]
    return column[indices]


class _Runs(list[np.ndarray]):
    """Records that are consecutive runs of one array."""

    whole: np.ndarray


def end_to_end(column: Column) -> np.ndarray:
    """The rows of all the records. ValueError if they differ in shape."""
    if isinstance(column, np.ndarray):
        return column.reshape(len(column) * column.shape[1], *column.shape[2:])
    return column.whole if isinstance(column, _Runs) else np.concatenate(column)


def split(values: np.ndarray, lengths: np.ndarray) -> Column:
    """The column whose records are consecutive runs of `values`, of these lengths."""
    if (lengths == lengths[0]).all():
        return values.reshape(len(lengths), lengths[0], *values.shape[1:])
    bounds = itertools.pairwise([0, *np.cumsum(lengths).tolist()])
    runs = _Runs(values[start:stop] for start, stop in bounds)
    runs.whole = values
    return runs


def repeated(value: np.ndarray, count: int) -> np.ndarray:
    return np.broadcast_to(value, (count, *value.shape))


def size_in_bytes(columns: Iterable[Column]) -> int:
    """About how much memory they take. The strings of an array are judged by its first."""
    total = 0
    for column in columns:
        if isinstance(column, list):
            total += len(column) * size_in_bytes([column[0], column[-1]]) // 2
            continue
        total += column.nbytes
        if column.dtype.hasobject and column.size and isinstance(first := column.flat[0], bytes):
            total += column.size * len(first)
    return total
