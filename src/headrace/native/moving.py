"""Copying rows from and to listed places. The caller has checked those."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.native import memory, pool
from headrace.native.kernels import kernel

#: Shorter rows are copied faster by NumPy.
_LEAST_BYTES = 32


@kernel
def _take(start: Any, stop: Any, out: Any, rows: Any, order: Any, width: Any) -> None:
    for at in range(start, stop):
        memory.copy(out[at * width :], rows[order[at] * width :], width)


def taken(rows: np.ndarray, order: np.ndarray) -> np.ndarray | None:
    """`rows[order]`, or None where there is nothing to gain."""
    width = math.prod(rows.shape[1:])
    if len(order) * width < pool.WORTH_SPREADING or width * rows.itemsize < _LEAST_BYTES:
        return None
    out = np.empty((len(order), *rows.shape[1:]), rows.dtype)
    pool.spread(_take, len(order), out.size, out, np.ascontiguousarray(rows), order, width)
    return out


@kernel
def _place(start: Any, stop: Any, out: Any, rows: Any, places: Any, width: Any, each: Any) -> None:
    """Each part fills its own rows, so that the last of a repeated place wins."""
    for at in range(len(places)):
        if start * each <= places[at] < stop * each:
            memory.copy(out[places[at] * width :], rows[at * width :], width)


def placed(pieces: Sequence[np.ndarray], places: np.ndarray, count: int) -> np.ndarray:
    """`count` rows of zeros, with those of the pieces, one after another, put at `places`."""
    out = np.zeros((count, *pieces[0].shape[1:]), pieces[0].dtype)
    width, parts, done = math.prod(out.shape[1:]), pool.thread_count(), 0
    for rows in pieces:
        own, done = places[done : done + len(rows)], done + len(rows)
        arguments = out, np.ascontiguousarray(rows), own, width, count // parts + 1
        pool.spread(_place, parts, rows.size, *arguments)
    return out
