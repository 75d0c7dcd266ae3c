"""NumPy's products, and BLAS held to one thread. Its own would spin afterwards, beside ours."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from headrace.base import arithmetic
from headrace.native import pool, workers

#: Multiplications that BLAS does in the caller's thread, and that repay waking another of ours.
_UNTHREADED, _WORTH_A_THREAD = 1 << 18, 1 << 22


@functools.cache
def _libraries(with_scipys: bool) -> Any:
    """Those that are loaded."""
    return arithmetic.library("threadpoolctl").ThreadpoolController().select(user_api="blas")


class _OneThread:
    """Holds BLAS to one thread while any caller is inside."""

    def __init__(self) -> None:
        self._lock, self._inside = threading.RLock(), 0

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._inside:
                self._limit = _libraries("scipy.linalg" in sys.modules).limit(limits=1)
            self._inside += 1
        try:
            yield
        finally:
            with self._lock:
                self._inside -= 1
                if not self._inside:
                    self._limit.restore_original_limits()


one_thread = _OneThread()


def multiplied(a: np.ndarray, b: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`a @ b`, into `out`."""
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    is_plain = a.ndim == b.ndim == 2 and a.dtype == b.dtype and a.dtype.char in "fd"
    if not is_plain or rows * depth * columns <= _UNTHREADED or len(b) != depth:
        return np.matmul(a, b, out=out)
    result = np.empty((rows, columns), a.dtype) if out is None else out
    length = max(rows, columns)
    # With few rows or columns, reading the other side is the work.
    parts = (rows + 8) * depth * (columns + 8) // _WORTH_A_THREAD
    parts = max(min(parts, pool.thread_count(), length), 1)

    def multiply(part: int) -> None:
        own = slice(length * part // parts, length * (part + 1) // parts)
        given = (a[own], b, result[own]) if rows >= columns else (a, b[:, own], result[:, own])
        arithmetic.flushing(np.matmul)(*given)

    with one_thread():
        arithmetic.quietly(workers.for_each)(multiply, parts, parts)
    return result
