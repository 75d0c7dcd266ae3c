"""Evenly spaced numbers."""

from __future__ import annotations

from math import ceil, isfinite
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Tensor,
    convert_to_tensor,
    dims,
    name_scope,
    value_of,
)
from headrace.ops.common import known_int, widened
from headrace.ops.math.casts import cast
from headrace.ops.math.elementwise import is_integer

_PROMOTION = [dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64]

Range = Op(
    "Range(start: Tidx, limit: Tidx, delta: Tidx, *, Tidx: floats | indices = int32)"
    " -> output: Tidx",
    static=("start", "limit", "delta"),
    offsets=("start",),
).no_gradient()


def _length(start: Array, limit: Array, delta: Array) -> int:
    if delta == 0:
        raise ValueError("Requires delta != 0")
    if delta > 0 and start > limit:
        raise ValueError(f"Requires start <= limit when delta > 0: {start}/{limit}")
    if delta < 0 and start < limit:
        raise ValueError(f"Requires start >= limit when delta < 0: {start}/{limit}")
    if is_integer(start):
        return -((start.item() - limit.item()) // delta.item())
    steps = float((limit - start) / delta)
    if not isfinite(steps):
        raise ValueError(f"Requires a finite range, not {start} to {limit} by {delta}")
    return ceil(steps)


@Range.shape
def _range_shape(*bounds: Fact) -> Dims:
    for bound, name in zip(bounds, ("start", "limit", "delta"), strict=True):
        dims.with_rank(bound.dims, 0, f"Shape of '{name}'")
    values = [value_of(bound) for bound in bounds]
    return (None if any(value is None for value in values) else _length(*values),)


@Range.kernel
def _range(xp: Namespace, start: Array, limit: Array, delta: Array) -> Array:
    length = _length(start, limit, delta)
    if is_integer(start):
        numbers = xp.arange(length, dtype=start.dtype)
        return numbers if start == 0 and delta == 1 else start + delta * numbers
    # Floats are added up one step at a time, so that they round as TensorFlow's do.
    steps = np.full(length, delta)
    steps[:1] = start
    return np.cumsum(steps)


def range(
    start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = "range"
) -> Tensor:
    """The numbers from `start` up to, and not including, `limit`; or from 0 to `start`."""
    if limit is None:
        start, limit = 0, start
    with name_scope(name, "Range", [start, limit, delta]) as scope:
        given = {"start": start, "limit": limit, "delta": delta}
        bounds = [
            convert_to_tensor(bound, None if hasattr(bound, "graph") else dtype, label)
            for label, bound in given.items()
        ]
        if dtype is None:
            types = [bound.dtype.base_dtype for bound in bounds]
            if unusual := [found.name for found in types if found not in _PROMOTION]:
                raise TypeError(f"tf.range takes 32- and 64-bit numbers, not {unusual[0]}.")
            dtype = max(types, key=_PROMOTION.index)
        return Range(*(cast(bound, dtype) for bound in bounds), name=scope)


LinSpace = Op(
    "LinSpace(start: T, stop: T, num: Tidx, *, T: floats, Tidx: indices = int32) -> output: T",
    static=("num",),
).no_gradient()


@LinSpace.shape
def _linspace_shape(start: Fact, stop: Fact, num: Fact) -> Dims:
    for scalar in (start, stop):
        dims.with_rank(scalar.dims, 0)
    count = known_int(num)
    if count is not None and count <= 0:
        raise ValueError(f"Requires num > 0: {count}")
    return (count,)


@LinSpace.kernel
def _linspace(xp: Namespace, start: Array, stop: Array, num: Array) -> Array:
    if num == 1:
        return xp.reshape(start, (1,))
    start, stop, gaps = widened(start), widened(stop), int(num) - 1
    before_last = start + (stop - start) / gaps * xp.arange(gaps, dtype=start.dtype)
    return xp.append(before_last, stop)


def linspace(start: Any, stop: Any, num: Any, name: str | None = None) -> Tensor:
    """`num` evenly spaced floats, from `start` to `stop` inclusive."""
    return LinSpace(start, stop, num, name=name)


lin_space = linspace
