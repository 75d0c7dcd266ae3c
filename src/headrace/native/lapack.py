"""SciPy's LAPACK on stacks of real matrices, which the pool's threads share.

NumPy's works in float64 on one matrix at a time, and its threads spin after each. Every function
here gives None for what is too small to gain, and for a matrix on which LAPACK fails.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from headrace.base import arithmetic
from headrace.native import blas, memory, pool
from headrace.native.kernels import kernel

#: Of elements times the shorter side.
_LEAST_WORK = 1 << 14
#: LAPACK's own threads help only with a matrix that has more elements.
_MOST_FOR_ONE_THREAD = 1 << 18
_PARTS = 4  # for each thread
#: It stands for two arguments: room for floats, and its size.
_WORK = object()

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_content_of = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Room(NamedTuple):
    """Integers, of which each thread needs its own."""

    size: int


@functools.cache
def _address(name: str) -> int:
    library = "scipy.linalg.cython_" + ("blas" if name.endswith("trsm") else "lapack")
    capsule = arithmetic.library(library).__pyx_capi__[name]
    return _content_of(capsule, _name_of(capsule))


@kernel
def _call_each(
    start: Any, stop: Any, routine: Any, count: Any, parts: Any, *arrays: Any, roles: str
) -> Any:
    """An array is divided among the "m"atrices or the "p"arts, or is the "s"ame for all.

    The last has the statuses. BLAS takes none, and ignores that argument.
    """
    for part in range(start, stop):
        for index in range(count * part // parts, count * (part + 1) // parts):
            given = [
                array[
                    len(array) // count * index
                    if role == "m"
                    else len(array) // parts * part * (role == "p") :
                ]
                for array, role in zip(arrays[:-1], roles, strict=True)
            ]
            memory.call_at(routine, *given, arrays[-1][part:])
            if arrays[-1][part]:
                return 1
    return 0


def _succeeds(name: str, *arguments: Any) -> bool:
    """Calls a routine for each matrix. Arrays are stacks, and the first gives the dtype."""
    first = next(each for each in arguments if type(each) is np.ndarray)
    routine = _address({"f": "s", "d": "d"}[first.dtype.char] + name)
    count, size = math.prod(first.shape[:-2]), math.prod(first.shape[-2:])
    is_shared = size <= _MOST_FOR_ONE_THREAD or count >= pool.thread_count()
    parts = min(count, _PARTS * pool.thread_count()) if is_shared else 1

    def listed(work: np.ndarray, room: int) -> tuple[list[np.ndarray], str]:
        pairs: list[tuple[Any, str]] = []
        for each in arguments:
            if each is _WORK:
                pairs += (work, "p"), (np.array([room], np.int32), "s")
            elif type(each) is np.ndarray:
                pairs.append((each, "m"))
            elif type(each) is _Room:
                pairs.append((np.empty((parts, each.size), np.int32), "p"))
            elif type(each) is bytes:
                pairs.append((np.frombuffer(each, np.uint8), "s"))
            else:
                pairs.append((np.array([each], "i4" if type(each) is int else first.dtype), "s"))
        arrays, roles = zip(*pairs, strict=True)
        return [*arrays, np.zeros(parts, np.int32)], "".join(roles)

    room = 0
    if any(each is _WORK for each in arguments):  # a size of -1 asks for the best
        arrays, roles = listed(answer := np.zeros(1, first.dtype), -1)
        pool.spread(_call_each, 1, 0, routine, 1, 1, *arrays, roles=roles)
        if (room := int(answer[0] * 1.01) + 1) >= 2**31:
            return False
    arrays, roles = listed(np.empty((parts, room), first.dtype), room)
    work = first.size * (min(first.shape[-2:]) + 40) // 8
    with blas.one_thread() if is_shared else contextlib.nullcontext():
        return not pool.spread(_call_each, parts, work, routine, count, parts, *arrays, roles=roles)


def _if_large(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def guarded(matrices: np.ndarray, *others: Any) -> Any:
        sides = matrices.shape[-2:]
        sizes = [matrices.size, *(x.size for x in others if type(x) is np.ndarray)]
        is_large = sum(sizes) * min(sides) >= _LEAST_WORK and max(sizes) < 2**31
        return function(matrices, *others) if is_large and min(sizes) else None

    return guarded


def _by_columns(matrices: np.ndarray) -> np.ndarray:
    """A copy, in LAPACK's order."""
    return matrices.mT.copy()


@_if_large
def cholesky(matrices: np.ndarray) -> np.ndarray | None:
    factors, size = np.ascontiguousarray(np.tril(matrices)), matrices.shape[-1]
    return factors if _succeeds("potrf", b"U", size, factors, size) else None


@_if_large
def solve(matrices: np.ndarray, targets: np.ndarray) -> np.ndarray | None:
    (size, width), found = targets.shape[-2:], _by_columns(targets)
    factors = _by_columns(matrices)
    is_solved = _succeeds("gesv", size, width, factors, size, _Room(size), found, size)
    return found.mT if is_solved else None


@_if_large
def solve_triangular(matrices: np.ndarray, targets: np.ndarray, is_lower: bool) -> np.ndarray:
    """Read by columns, it is a division from the right by the other triangle."""
    (size, width), found = targets.shape[-2:], targets.copy()
    is_turned = matrices.mT.flags.c_contiguous
    stored = matrices.mT if is_turned else np.ascontiguousarray(matrices)
    form = b"R", b"L" if is_lower == is_turned else b"U", b"T" if is_turned else b"N", b"N"
    _succeeds("trsm", *form, width, size, 1.0, stored, size, found, width)
    return found


@_if_large
def eigen(matrices: np.ndarray, wants_vectors: bool) -> tuple[np.ndarray, np.ndarray] | None:
    """Of the symmetric matrices that have these lower triangles."""
    vectors, size = _by_columns(matrices), matrices.shape[-1]
    values, room = np.empty(matrices.shape[:-1], matrices.dtype), _Room(5 * size + 3)
    job = b"V" if wants_vectors else b"N"
    is_found = _succeeds("syevd", job, b"L", size, vectors, size, values, _WORK, room, room.size)
    return (values, vectors.mT) if is_found else None


@_if_large
def singular(matrices: np.ndarray, is_full: bool, wants_vectors: bool) -> Any:
    """As `np.linalg.svd` gives them."""
    (*batch, rows, columns), dtype = matrices.shape, matrices.dtype
    inner = min(rows, columns)
    lefts, rights = (1, 1) if not wants_vectors else (rows, columns) if is_full else (inner, inner)
    values = np.empty((*batch, inner), dtype)
    u, v = np.empty((*batch, lefts, rows), dtype), np.empty((*batch, columns, rights), dtype)
    job = b"N" if not wants_vectors else b"A" if is_full else b"S"
    given = job, rows, columns, _by_columns(matrices), rows, values, u, rows, v, rights
    if not _succeeds("gesdd", *given, _WORK, _Room(8 * inner)):
        return None
    return (u.mT, values, v.mT) if wants_vectors else values


@_if_large
def qr(matrices: np.ndarray, is_full: bool) -> tuple[np.ndarray, np.ndarray] | None:
    (*batch, rows, columns), dtype = matrices.shape, matrices.dtype
    inner, packed = min(rows, columns), _by_columns(matrices)
    scales, width = np.empty((*batch, inner), dtype), rows if is_full else inner
    if not _succeeds("geqrf", rows, columns, packed, rows, scales, _WORK):
        return None
    q = np.zeros((*batch, width, rows), dtype)
    q[..., :inner, :] = packed[..., :inner, :]
    is_made = _succeeds("orgqr", rows, width, inner, q, rows, scales, _WORK)
    return (q.mT, np.triu(packed.mT[..., :width, :])) if is_made else None
