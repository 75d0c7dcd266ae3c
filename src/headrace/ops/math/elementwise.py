"""Factories for ops that work element by element, and for their public functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from headrace.graph import Array, Dims, Fact, Namespace, Op, SparseTensor, Tensor, dims, name_scope
from headrace.ops.common import Function, named, same_shape

#: A kernel, or the name of the function of `xp` that is one.
Kernel = str | Callable[..., Array]

SIGNED = "inexact | int32 | int64"


class Unary(Protocol):
    def __call__(self, x: Any, name: str | None = None) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x: Any, y: Any, name: str | None = None) -> Tensor: ...


def is_integer(x: Array) -> bool:
    return x.dtype.kind in "iu"


def broadcast_shape(x: Fact, y: Fact) -> Dims:
    try:
        return dims.broadcast(x.dims, y.dims)
    except ValueError as error:
        if isinstance(x, Tensor):
            raise
        raise ValueError(
            f"Incompatible shapes: {dims.show(x.dims)} vs. {dims.show(y.dims)}. {error}"
        ) from None


def _as_function(kernel: Kernel) -> Callable[..., Array]:
    if not isinstance(kernel, str):
        return kernel

    def from_namespace(xp: Namespace, *inputs: Array) -> Array:
        return getattr(xp, kernel)(*inputs)

    from_namespace.__dict__["on_numpy"] = getattr(np, kernel)  # so that a tape can skip this call
    return from_namespace


def unary_op(name: str, types: str, kernel: Kernel, result: str = "T") -> Op:
    op = Op(f"{name}(x: T, *, T: {types}) -> y: {result}", elementwise=True)
    op.shape(same_shape)
    op.kernel(_as_function(kernel))
    return op


def binary_op(name: str, types: str, kernel: Kernel, result: str = "T", inputs: str = "x y") -> Op:
    first, second = inputs.split()
    op = Op(f"{name}({first}: T, {second}: T, *, T: {types}) -> z: {result}", elementwise=True)
    op.shape(broadcast_shape)
    op.kernel(_as_function(kernel))
    return op


def published(function: Function, name: str, doc: str) -> Function:
    """Name a generated function as the package exports it, for `help`, `__name__` and pickle."""
    function.__module__ = __name__.rpartition(".")[0]
    return named(function, name, doc)


def on_values(function: Unary, x: SparseTensor, name: str | None, default_name: str) -> Any:
    """Apply a function that keeps zeros to the values of a sparse tensor."""
    with name_scope(None, default_name, [x]):
        pass  # TensorFlow spends a name here, so the op is `Sqrt_1`
    return x.with_values(function(x.values, name))


def unary_function(op: Op, public_name: str, doc: str, sparse: bool = False) -> Unary:
    def function(x: Any, name: str | None = None) -> Tensor:
        if sparse and isinstance(x, SparseTensor):
            return on_values(function, x, name, op.name)
        return op(x, name=name)

    return published(function, public_name, doc)


def binary_function(op: Op, public_name: str, doc: str, op_name: str | None = None) -> Binary:
    def function(x: Any, y: Any, name: str | None = None) -> Tensor:
        return op(x, y, name=name or op_name)

    return published(function, public_name, doc)
