"""Gradients of ops that broadcast their inputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.graph import (
    Array,
    Dims,
    Fact,
    Op,
    Operation,
    Tensor,
    convert_to_tensor,
    dims,
    value_of,
)
from headrace.ops import array
from headrace.ops.math.reductions import reduce_sum

BroadcastGradientArgs = Op(
    "BroadcastGradientArgs(s0: T, s1: T, *, T: indices = int32) -> r0: T, r1: T",
    static=("s0", "s1"),
)


def _summed_axes(s0: Array, s1: Array) -> tuple[Array, Array]:
    first, second = tuple(s0.tolist()), tuple(s1.tolist())
    rank = 0 if first == second else len(dims.broadcast(first, second) or ())

    def ones(shape: tuple[int, ...]) -> Array:
        padded = (1,) * (rank - len(shape)) + shape
        return np.array([axis for axis in range(rank) if padded[axis] == 1], s0.dtype)

    return ones(first), ones(second)


BroadcastGradientArgs.kernel(lambda xp, s0, s1: _summed_axes(s0, s1))


@BroadcastGradientArgs.shape
def _axes_shapes(s0: Fact, s1: Fact) -> list[Dims]:
    dims.with_rank(s0.dims, 1)
    dims.with_rank(s1.dims, 1)
    first, second = value_of(s0), value_of(s1)
    if first is None or second is None:
        return [(None,), (None,)]
    return [axes.shape for axes in _summed_axes(first, second)]


def stretched_axes(own: Dims, other: Dims) -> list[int] | None:
    """The result's axes along which `other` stretches `own`; None if only a run can tell."""
    if other == ():
        return []
    if own is None or other is None:
        return None
    added = max(len(other) - len(own), 0)
    facing = ((1,) * len(own) + other)[len(other) :]
    axes = list(range(added))
    for axis, (size, opposite) in enumerate(zip(own, facing, strict=True), added):
        if opposite != 1 and size is None:
            return None
        if opposite != 1 and size == 1:
            axes.append(axis)
    return axes


def unbroadcast(grad: Any, x: Tensor, other: Tensor | None = None) -> Tensor:
    """Sum `grad` back to the shape of `x`, which was broadcast against `other`.

    `other` defaults to `grad`. Giving it lets static shapes show more often that nothing is to do.
    """
    grad = convert_to_tensor(grad)
    other = grad if other is None else other
    if x is other:
        return grad
    axes = stretched_axes(x.dims, other.dims)
    if axes == []:
        return grad
    if x.dims == ():
        return reduce_sum(grad)
    if axes is None:
        shape = array.shape(x)
        summed, _ = BroadcastGradientArgs(shape, array.shape(other))
        return array.reshape(reduce_sum(grad, summed), shape)
    assert x.dims is not None and other.dims is not None
    added = max(len(other.dims) - len(x.dims), 0)
    if added in (0, len(axes)):
        return reduce_sum(grad, axes, keepdims=not added)
    return array.reshape(reduce_sum(grad, axes), array.shape(x))


Partials = Callable[[Tensor, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


def partials(*ops: Op) -> Callable[[Partials], Partials]:
    """Register `rule(grad, x, y, z)`, which gives both gradients in the shape of the result `z`."""

    def register(rule: Partials) -> Partials:
        def gradient(op: Operation, grad: Any) -> tuple[Tensor, Tensor]:
            x, y = op.inputs
            for_x, for_y = rule(convert_to_tensor(grad), x, y, op.outputs[0])
            return unbroadcast(for_x, x, y), unbroadcast(for_y, y, x)

        for op in ops:
            op.gradient(gradient)
        return rule

    return register
