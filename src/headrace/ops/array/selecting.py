"""Choosing elements by a condition."""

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
    Operation,
    Tensor,
    constant_value,
    convert_to_tensor,
    dims,
    lowerable,
    name_scope,
)
from headrace.graph.batching import unchanged
from headrace.native import coordinates, demand
from headrace.ops.array import filling, gathering, joining, reshaping, shapes, tiling
from headrace.ops.natively import natively

#: NumPy searches these in the time that it takes to call generated code.
_FEW_FLAGS = 1024

Where = Op(
    "Where(input: T, *, T: numbers | bool = bool) -> index: int64", host=True, fits_any_shape=True
)
Where.shape(lambda x: (None, None if x.dims is None else len(x.dims)))


@Where.numpy
def _where_true(xp: Namespace, x: Array) -> Array:
    flags = x.astype(bool, copy=False).ravel()
    is_native = flags.size > _FEW_FLAGS and (demand.is_met or demand.add(flags.size))
    places = coordinates.true_places(flags) if is_native else flags.nonzero()[0]
    return places[:, None] if x.ndim == 1 else _coordinates(xp, places, x.shape)


@lowerable
def _coordinates(xp: Namespace, places: Array, shape: tuple[int, ...]) -> Array:
    if not shape or not places.size:
        return np.zeros((len(places), len(shape)), np.int64)
    return np.stack(np.unravel_index(places, shape), 1)


natively(_coordinates)(lambda at, shape: coordinates.unflattened(at, shape) if shape else None)


Select = Op("Select(condition: bool, t: T, e: T) -> output: T")


@Select.shape
def _select_shape(condition: Fact, x: Fact, y: Fact) -> Dims:
    result = dims.merge(x.dims, y.dims)
    if not condition.dims:
        return result
    if len(condition.dims) > 1:
        return dims.merge(result, condition.dims)
    if result is None:
        return None
    return dims.merge(result, condition.dims + result[1:])


@Select.kernel
def _select(xp: Namespace, condition: Array, x: Array, y: Array) -> Array:
    return xp.where(condition.reshape(condition.shape + (1,) * (x.ndim - condition.ndim)), x, y)


Select.batched(unchanged)


@Select.gradient
def _select_gradient(op: Operation, grad: Tensor) -> tuple[None, Tensor, Tensor]:
    condition, grad = op.inputs[0], convert_to_tensor(grad)
    zeros = filling.zeros_like(grad)
    return None, Select(condition, grad, zeros), Select(condition, zeros, grad)


SelectV2 = Op("SelectV2(condition: bool, t: T, e: T) -> output: T", elementwise=True)
SelectV2.shape(lambda c, x, y: dims.broadcast(c.dims, dims.broadcast(x.dims, y.dims)))
SelectV2.kernel(lambda xp, condition, x, y: xp.where(condition, x, y))


@SelectV2.gradient
def _select_v2_gradient(op: Operation, grad: Tensor) -> tuple[None, Tensor, Tensor]:
    condition, x, y = op.inputs
    zero = filling.zeros([], grad.dtype)
    return (
        None,
        tiling.sum_to_shape_of(SelectV2(condition, grad, zero), x),
        tiling.sum_to_shape_of(SelectV2(condition, zero, grad), y),
    )


def _where(select: Op, condition: Any, x: Any, y: Any, name: str | None) -> Tensor:
    if (x is None) != (y is None):
        raise ValueError("x and y must both be non-None or both be None.")
    if x is not None:
        return select(condition, x, y, name=name)
    with name_scope(name, "Where", [condition]) as scope:
        condition = convert_to_tensor(condition, name="condition", preferred_dtype=dtypes.bool)
        return Where(condition, name=scope)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """`x` where `condition` holds and `y` elsewhere; a vector of conditions picks whole rows.

    Without `x` and `y`, the coordinates of the true elements.
    """
    return _where(Select, condition, x, y, name)


def where_v2(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """Like `where`, but the three arguments broadcast as in NumPy."""
    return _where(SelectV2, condition, x, y, name)


def boolean_mask(
    tensor: Any, mask: Any, name: str | None = "boolean_mask", axis: Any = None
) -> Tensor:
    """The entries where `mask` is true. The axes that it covers, from `axis` on, become one."""
    with name_scope(name, "boolean_mask", [tensor, mask]):
        tensor = convert_to_tensor(tensor, name="tensor")
        mask = convert_to_tensor(mask, name="mask")
        if mask.dims is None:
            raise ValueError(
                "Number of mask dimensions must be specified, even if some dimensions are None. "
                "Call mask.set_shape([None]) for a vector."
            )
        if not mask.dims:
            raise ValueError("mask cannot be scalar.")
        known_axis = constant_value(0 if axis is None else axis)
        start = axis if known_axis is None else int(known_axis)
        stop = start + len(mask.dims)
        if known_axis is not None:
            tensor.shape[start:stop].assert_is_compatible_with(mask.shape)
        if len(mask.dims) > 1:
            sizes = shapes.shape(tensor)
            merged = [sizes[:start], [shapes.size_between(tensor, start, stop)], sizes[stop:]]
            tensor = reshaping.reshape(tensor, joining.concat(merged, 0))
            mask = reshaping.reshape(mask, [-1])
        else:  # As in TensorFlow the gradient is then dense, and momentum moves every row.
            tensor = reshaping.reshape(tensor, shapes.shape(tensor))
        return gathering.gather(tensor, reshaping.squeeze(where(mask), 1), axis=start)
