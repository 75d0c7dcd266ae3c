"""Distinct values, and differences of lists. The results' sizes depend on the data."""

from __future__ import annotations

import itertools
from collections import namedtuple
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Array, Dims, Fact, Namespace, Op, dims, lowerable
from headrace.native import distinct
from headrace.native.numbering import Numbering
from headrace.ops.natively import natively

UniqueResult = namedtuple("UniqueResult", ["y", "idx"])
CountedResult = namedtuple("CountedResult", ["y", "idx", "count"])
DifferenceResult = namedtuple("DifferenceResult", ["out", "idx"])

_FEW_STRINGS = 500
_INDEX = "out_idx: indices = int32"

Unique = Op(f"Unique(x: T, *, {_INDEX}) -> y: T, idx: out_idx", host=True)
Unique.shape(lambda x: [(None,), dims.with_rank(x.dims, 1)])

UniqueWithCounts = Op(
    f"UniqueWithCounts(x: T, *, {_INDEX}) -> y: T, idx: out_idx, count: out_idx", host=True
)
UniqueWithCounts.shape(lambda x: [(None,), dims.with_rank(x.dims, 1), (None,)])


@Unique.numpy
@lowerable
def _distinct(xp: Namespace, x: Array) -> tuple[Array, Array]:
    if x.dtype == object:
        if len(x) > _FEW_STRINGS:
            places = (known := Numbering(object)).add(x)
            return known.keys[1 : known.count + 1, 0].copy(), places - 1
        texts = x.tolist()
        numbers = dict(zip(dict.fromkeys(texts), itertools.count()))
        places = np.fromiter(map(numbers.__getitem__, texts), np.int64, len(texts))
        return np.fromiter(numbers, object, len(numbers)), places
    _, firsts, groups = np.unique(x, return_index=True, return_inverse=True, equal_nan=False)
    order = np.argsort(firsts)
    return x[firsts[order]], np.argsort(order)[groups]


natively(_distinct)(distinct.numbered)


@UniqueWithCounts.numpy
def _counted(xp: Namespace, x: Array) -> tuple[Array, Array, Array]:
    values, places = _distinct(xp, x)
    return values, places, np.bincount(places)


def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> UniqueResult:
    """The distinct values in the order first seen, and each element's place among them."""
    return UniqueResult(*Unique(x, out_idx=out_idx, name=name))


def unique_with_counts(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Any:
    """What `unique` gives, and how often each value occurs."""
    return CountedResult(*UniqueWithCounts(x, out_idx=out_idx, name=name))


ListDiff = Op(f"ListDiff(x: T, y: T, *, {_INDEX}) -> out: T, idx: out_idx", host=True)


@ListDiff.shape
def _difference_shape(x: Fact, y: Fact) -> list[Dims]:
    dims.with_rank(x.dims, 1, "x")
    dims.with_rank(y.dims, 1, "y")
    return [(None,), (None,)]


@ListDiff.numpy
def _difference(xp: Namespace, x: Array, y: Array) -> tuple[Array, Array]:
    if x.dtype == object:  # np.isin would compare every pair of strings
        excluded = set(y)
        kept = np.flatnonzero([item not in excluded for item in x])
    else:
        kept = np.flatnonzero(np.isin(x, y, invert=True))
    return x[kept], kept


def setdiff1d(
    x: Any, y: Any, index_dtype: Any = dtypes.int32, name: str | None = None
) -> DifferenceResult:
    """The elements of `x` that are not in `y`, and their positions."""
    return DifferenceResult(*ListDiff(x, y, out_idx=index_dtype, name=name))
