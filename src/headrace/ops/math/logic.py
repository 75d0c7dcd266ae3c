"""Comparisons, and logic on booleans and on bits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.graph import Array, Dims, Fact, Namespace, Op, Tensor, dims, name_scope
from headrace.ops.common import same_shape
from headrace.ops.math.elementwise import (
    Binary,
    binary_function,
    binary_op,
    broadcast_shape,
    unary_function,
    unary_op,
)


def _ordering(op_name: str, name: str, symbol: str) -> Binary:
    op = binary_op(op_name, "reals", name, "bool")
    return binary_function(op, name, f"Where `x {symbol} y`.")


less = _ordering("Less", "less", "<")
less_equal = _ordering("LessEqual", "less_equal", "<=")
greater = _ordering("Greater", "greater", ">")
greater_equal = _ordering("GreaterEqual", "greater_equal", ">=")


def _equality_shape(x: Fact, y: Fact, *, incompatible_shape_error: bool) -> Dims:
    if incompatible_shape_error or () in (x.dims, y.dims):
        return broadcast_shape(x, y)
    if not (dims.is_full(x.dims) and dims.is_full(y.dims)):
        return None
    return dims.broadcast(x.dims, y.dims) if _broadcasts(x.dims, y.dims) else ()


def _broadcasts(first: Any, second: Any) -> bool:
    return all(a == b or 1 in (a, b) for a, b in zip(first[::-1], second[::-1], strict=False))


def _equality(op_name: str, name: str, doc: str) -> Binary:
    op = Op(
        f"{op_name}(x: T, y: T, *, T: numbers | bool | string, "
        "incompatible_shape_error: bool = True) -> z: bool",
        elementwise=lambda op: op.attrs["incompatible_shape_error"],
    )
    op.shape(_equality_shape)

    @op.kernel
    def compare(xp: Namespace, x: Array, y: Array, *, incompatible_shape_error: bool) -> Array:
        if incompatible_shape_error or _broadcasts(x.shape, y.shape):
            return getattr(xp, name)(x, y)
        return np.asarray(name == "not_equal")

    return binary_function(op, name, doc)


equal = _equality("Equal", "equal", "Where `x` equals `y`. On tensors `==` compares identity.")
not_equal = _equality("NotEqual", "not_equal", "Where `x` differs from `y`.")

ApproximateEqual = Op(
    "ApproximateEqual(x: T, y: T, *, T: numbers, tolerance: float = 1e-05) -> z: bool",
    elementwise=True,
)
ApproximateEqual.shape(lambda x, y: dims.merge(x.dims, y.dims))
ApproximateEqual.kernel(lambda xp, x, y, *, tolerance: xp.abs(x - y) <= tolerance)


def approximate_equal(x: Any, y: Any, tolerance: float = 1e-05, name: str | None = None) -> Tensor:
    """Where `x` is within `tolerance` of `y`."""
    return ApproximateEqual(x, y, tolerance=tolerance, name=name)


is_nan = unary_function(unary_op("IsNan", "floats", "isnan", "bool"), "is_nan", "Where `x` is NaN.")
is_inf = unary_function(
    unary_op("IsInf", "floats", "isinf", "bool"), "is_inf", "Where `x` is infinite."
)
is_finite = unary_function(
    unary_op("IsFinite", "floats", "isfinite", "bool"),
    "is_finite",
    "Where `x` is neither NaN nor infinite.",
)

LogicalAnd = Op("LogicalAnd(x: bool, y: bool) -> z: bool", elementwise=True)
LogicalAnd.shape(broadcast_shape)
LogicalAnd.kernel(lambda xp, x, y: xp.logical_and(x, y))
logical_and = binary_function(LogicalAnd, "logical_and", "Where both are true.")

LogicalOr = Op("LogicalOr(x: bool, y: bool) -> z: bool", elementwise=True)
LogicalOr.shape(broadcast_shape)
LogicalOr.kernel(lambda xp, x, y: xp.logical_or(x, y))
logical_or = binary_function(LogicalOr, "logical_or", "Where either is true.")

LogicalNot = Op("LogicalNot(x: bool) -> y: bool", elementwise=True)
LogicalNot.shape(same_shape)
LogicalNot.kernel(lambda xp, x: xp.logical_not(x))
logical_not = unary_function(LogicalNot, "logical_not", "Where `x` is false.")


def logical_xor(x: Any, y: Any, name: str | None = "LogicalXor") -> Tensor:
    """Where exactly one is true."""
    with name_scope(name, "LogicalXor", [x, y]) as scope:
        return LogicalAnd(LogicalOr(x, y), LogicalNot(LogicalAnd(x, y)), name=scope)


def _bitwise(op_name: str, name: str, doc: str, kernel: Any = None) -> Binary:
    return binary_function(binary_op(op_name, "integers", kernel or name), name, doc)


def _shift(function: str) -> Callable[..., Array]:
    def kernel(xp: Namespace, x: Array, y: Array) -> Array:
        return getattr(xp, function)(x, xp.clip(y, 0, 8 * x.dtype.itemsize - 1))

    return kernel


bitwise_and = _bitwise("BitwiseAnd", "bitwise_and", "The bits set in both.")
bitwise_or = _bitwise("BitwiseOr", "bitwise_or", "The bits set in either.")
bitwise_xor = _bitwise("BitwiseXor", "bitwise_xor", "The bits set in exactly one.")
left_shift = _bitwise(
    "LeftShift", "left_shift", "`x << y`, with `y` clamped to the width.", _shift("left_shift")
)
right_shift = _bitwise(
    "RightShift", "right_shift", "`x >> y`, with `y` clamped to the width.", _shift("right_shift")
)
invert = unary_function(unary_op("Invert", "integers", "invert"), "invert", "Every bit flipped.")


def _count_bits(xp: Namespace, x: Array) -> Array:
    return xp.bitwise_count(x.astype(f"uint{8 * x.dtype.itemsize}"))


population_count = unary_function(
    unary_op("PopulationCount", "integers", _count_bits, "uint8"),
    "population_count",
    "How many bits are set.",
)
