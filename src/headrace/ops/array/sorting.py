"""Sorting, and searching what is sorted."""

from __future__ import annotations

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
    constant_value,
    convert_to_tensor,
    dims,
    lowerable,
    name_scope,
)
from headrace.native import ordering
from headrace.ops import math, nn
from headrace.ops.array import reshaping, shapes
from headrace.ops.natively import natively


def _mirrored(x: Tensor) -> Tensor:
    """The values in the opposite order of size. Doing it twice gives them back."""
    if x.dtype.is_integer:  # negation would overflow
        return (x.dtype.max if x.dtype.is_unsigned else -1) - x
    return -x


def _sort(values: Any, axis: Any, direction: str, want_indices: bool) -> Tensor:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"{direction} should be one of ASCENDING, DESCENDING")
    axis = constant_value(axis)
    if axis is None or np.ndim(axis):
        raise ValueError("axis must be a constant scalar")
    x, axis = convert_to_tensor(values, name="values"), int(axis)
    is_last = axis == -1 or (x.dims is not None and axis == len(x.dims) - 1)
    swap = None if is_last else _swap_with_last(x, axis)
    if direction == "ASCENDING":
        x = _mirrored(x)
    if swap is not None:
        x = reshaping.transpose(x, swap)
    result = nn.top_k(x, shapes.size_along(x, -1))[want_indices]
    result.set_shape(x.dims)
    if swap is not None:
        result = reshaping.transpose(result, swap)
    return _mirrored(result) if direction == "ASCENDING" and not want_indices else result


def _swap_with_last(x: Tensor, axis: int) -> Any:
    if x.dims is not None:
        order = list(range(len(x.dims)))
        axis = dims.axis(axis, len(order))
        order[axis], order[-1] = order[-1], order[axis]
        return order
    rank = shapes.rank(x)
    axes, first, last = math.range(rank), axis % rank, rank - 1
    is_first, is_last = (math.cast(math.equal(axes, end), dtypes.int32) for end in (first, last))
    return axes + (last - first) * (is_first - is_last)


def sort(
    values: Any, axis: Any = -1, direction: str = "ASCENDING", name: str | None = None
) -> Tensor:
    """The values in order along `axis`."""
    with name_scope(name, "sort", [values]):
        return _sort(values, axis, direction, want_indices=False)


def argsort(
    values: Any,
    axis: Any = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The positions that would sort `values` along `axis`. The sort is always stable."""
    with name_scope(name, "argsort", [values]):
        return _sort(values, axis, direction, want_indices=True)


def _bound_shape(rows: Fact, values: Fact) -> Dims:
    (first, _), (second, count) = dims.with_rank(rows.dims, 2), dims.with_rank(values.dims, 2)
    return dims.merge_sizes(first, second), count


@lowerable
def places_in(xp: Namespace, rows: Array, values: Array, side: str) -> Array:
    """`searchsorted`, for each row of two matrices that are not empty."""
    if xp.traced:
        return xp.jax.vmap(lambda row, wanted: xp.searchsorted(row, wanted, side))(rows, values)
    return np.stack([row.searchsorted(v, side) for row, v in zip(rows, values, strict=True)])


natively(places_in)(ordering.places_in)


def _bound(name: str, side: str) -> Op:
    def kernel(xp: Namespace, rows: Array, values: Array) -> Array:
        if not rows.size or not values.size:
            return xp.zeros(values.shape, np.int32)
        return places_in(xp, rows, values, side)

    op = Op(
        f"{name}(sorted_inputs: T, values: T, *, out_type: indices = int32) -> output: out_type",
        is_native=True,
    )
    op.shape(_bound_shape)
    op.kernel(kernel)
    return op


_BOUNDS = {"left": _bound("LowerBound", "left"), "right": _bound("UpperBound", "right")}


def searchsorted(
    sorted_sequence: Any,
    values: Any,
    side: str = "left",
    out_type: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Where along the last axis each value would go to keep `sorted_sequence` in order."""
    if side not in _BOUNDS:
        raise ValueError(f"side must be either 'right' or 'left'. Saw: {side}.")
    sorted_sequence = convert_to_tensor(sorted_sequence)
    values = convert_to_tensor(values, preferred_dtype=sorted_sequence.dtype)
    rows, wanted = (
        reshaping.reshape(x, [-1, shapes.size_along(x, -1)]) for x in (sorted_sequence, values)
    )
    places = _BOUNDS[side](rows, wanted, out_type=out_type, name=name)
    return reshaping.reshape(places, shapes.shape(values))
