"""Sums, products, powers and extremes of tensors, element by element."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.shapes import as_shape
from headrace.graph import (
    Array,
    Dims,
    Fact,
    IndexedSlices,
    Namespace,
    Op,
    Tensor,
    convert_to_tensor,
    name_scope,
)
from headrace.graph.batching import unchanged
from headrace.ops import array, math
from headrace.ops.basics import identity
from headrace.ops.common import merge_inputs
from headrace.ops.math.broadcasting import partials
from headrace.ops.math.complex_numbers import conj
from headrace.ops.math.elementwise import (
    SIGNED,
    binary_function,
    binary_op,
    broadcast_shape,
    is_integer,
)
from headrace.ops.math.unary import log, square


def masked(keep: Tensor, x: Tensor, otherwise: float = 0) -> Tensor:
    """`x` where `keep` holds and `otherwise` elsewhere, even where `x` is NaN."""
    return array.where_v2(keep, x, convert_to_tensor(otherwise, x.dtype.base_dtype))


Add = binary_op("Add", "numbers | string", "add")
AddV2 = binary_op("AddV2", "numbers", "add")
partials(Add, AddV2)(lambda grad, x, y, z: (grad, grad))
add = binary_function(Add, "add", "`x + y`. Strings are joined.")

Sub = binary_op("Sub", "numbers", "subtract")
partials(Sub)(lambda grad, x, y, z: (grad, -grad))
subtract = binary_function(Sub, "subtract", "`x - y`.")

Mul = binary_op("Mul", "numbers", "multiply")
partials(Mul)(lambda grad, x, y, z: (grad * conj(y), grad * conj(x)))
multiply = binary_function(Mul, "multiply", "`x * y`.")

MulNoNan = binary_op("MulNoNan", "inexact", lambda xp, x, y: xp.where(y == 0, 0, x * y))
partials(MulNoNan)(lambda grad, x, y, z: (MulNoNan(grad, y), MulNoNan(x, grad)))
multiply_no_nan = binary_function(
    MulNoNan, "multiply_no_nan", "`x * y`, but zero wherever `y` is.", "multiply_no_nan"
)


def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Any:
    """`scalar * x`, where `x` may be `IndexedSlices` and then stays so."""
    if not hasattr(x, "graph"):
        x = convert_to_tensor(x)
    scalar = convert_to_tensor(scalar, x.dtype.base_dtype, "scalar")
    if scalar.dims != ():
        raise ValueError(f"Only scalar multiply works, got shape {scalar.shape}. Use tf.multiply.")
    if isinstance(x, IndexedSlices):
        return x.with_values(Mul(scalar, x.values, name=name))
    return Mul(scalar, x, name=name)


def _squared_difference(xp: Namespace, x: Array, y: Array) -> Array:
    difference = x - y
    return difference * (difference.conj() if x.dtype.kind == "c" else difference)


SquaredDifference = binary_op("SquaredDifference", SIGNED, _squared_difference)
squared_difference = binary_function(SquaredDifference, "squared_difference", "`|x - y| ** 2`.")


@partials(SquaredDifference)
def _squared_difference_partials(grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Any:
    for_x = 2 * grad * (x - y)
    return for_x, -for_x


def _power(xp: Namespace, x: Array, y: Array) -> Array:
    if x.dtype.kind == "c":
        return xp.where((x == 0) & (y.real > 0), 0, xp.power(x, y))
    if not is_integer(y):
        return _real_power(xp, x, y)
    xp.check((y >= 0).all(), "Integers to negative integer powers are not allowed")
    if not xp.traced:
        return np.power(x, y)
    # JAX's own looks at six bits of the exponent.
    bits = int(y.max(initial=0)).bit_length() if isinstance(y, np.ndarray) else 8 * y.itemsize
    result = xp.ones(xp.broadcast_shapes(x.shape, y.shape), x.dtype)
    for bit in range(bits):
        result, x = xp.where((y >> bit) & 1, result * x, result), x * x
    return result


def _real_power(xp: Namespace, x: Array, y: Array) -> Array:
    """NumPy and XLA each take short cuts for some single exponents, and not for the same ones."""
    if y.size != 1 or y.ndim > x.ndim:
        return xp.power(x, y)
    if not isinstance(y, np.ndarray):
        return xp.where(y == 0.5, xp.sqrt(x), xp.where(y == 2, x * x, xp.power(x, y)))
    if y == 0.5:
        return xp.sqrt(x)
    return x * x if y == 2 else 1 / x if y == -1 else xp.power(x, y)


Pow = binary_op("Pow", SIGNED, _power)
Pow.is_costly = True
pow = binary_function(Pow, "pow", "`x` to the power of `y`.")


@partials(Pow)
def _power_partials(grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Any:
    x, y, z = conj(x), conj(y), conj(z)
    for_x = grad * y * Pow(x, y - 1)
    if x.dtype.is_integer:
        return for_x, array.zeros_like(grad)
    has_logarithm = math.not_equal(x, 0) if x.dtype.is_complex else x > 0
    return for_x, grad * z * log(masked(has_logarithm, x, 1))


def _extreme(name: str, function: str, beats: str) -> Op:
    def kernel(xp: Namespace, x: Array, y: Array) -> Array:
        # When either is NaN the result is `x`. NumPy's own function is far quicker than `where`.
        if is_integer(y) or (isinstance(y, np.ndarray) and not np.isnan(y).any()):
            return getattr(xp, function)(x, y)
        return xp.where(getattr(xp, beats)(y, x), y, x)

    return binary_op(name, "reals", kernel)


def _route(to_first: Tensor, grad: Tensor) -> tuple[Tensor, Tensor]:
    return masked(to_first, grad), masked(~to_first, grad)


Maximum = _extreme("Maximum", "maximum", "greater")
partials(Maximum)(lambda grad, x, y, z: _route(x >= y, grad))
maximum = binary_function(Maximum, "maximum", "The greater. At a tie `x` gets the gradient.")

Minimum = _extreme("Minimum", "minimum", "less")
partials(Minimum)(lambda grad, x, y, z: _route(x <= y, grad))
minimum = binary_function(Minimum, "minimum", "The lesser. At a tie `x` gets the gradient.")

Atan2 = binary_op("Atan2", "floats", "arctan2", inputs="y x")
Atan2.is_costly = True


@partials(Atan2)
def _atan2_partials(grad: Tensor, y: Tensor, x: Tensor, z: Tensor) -> Any:
    scaled = grad / (square(x) + square(y))
    return x * scaled, -y * scaled


def atan2(y: Any, x: Any, name: str | None = None) -> Tensor:
    """The angle of the point (x, y), in [-pi, pi]."""
    return Atan2(y, x, name=name)


NextAfter = Op("NextAfter(x1: T, x2: T, *, T: float32 | float64 = float32) -> output: T")
NextAfter.shape(broadcast_shape)
NextAfter.kernel(lambda xp, x1, x2: xp.nextafter(x1, x2))
partials(NextAfter)(lambda grad, x1, x2, z: (grad, array.zeros_like(grad)))


def nextafter(x1: Any, x2: Any, name: str | None = None) -> Tensor:
    """The next float after `x1` in the direction of `x2`."""
    return NextAfter(x1, x2, name=name)


def _summation(signature: str) -> Op:
    op = Op(signature)
    op.batched(unchanged)
    op.kernel(lambda xp, inputs: functools.reduce(xp.add, inputs))
    op.gradient(lambda op, grad: [grad] * len(op.inputs))
    return op


AddN = _summation("AddN(inputs: N * T, *, T: numbers) -> sum: T")
AccumulateNV2 = _summation("AccumulateNV2(inputs: N * T, *, T: numbers, shape: shape) -> sum: T")


@AddN.shape
@AccumulateNV2.shape
def _summed_shape(inputs: Sequence[Fact], *, shape: Dims = None) -> Dims:
    given = [shape, *(fact.dims for fact in inputs)]
    return merge_inputs(inputs[0], given, "Inputs to AddN must have the same size and shape")


def _terms(inputs: Any) -> list[Tensor]:
    if not isinstance(inputs, Iterable) or isinstance(inputs, Tensor) or not (terms := [*inputs]):
        raise ValueError(
            "inputs must be a list of at least one Tensor/IndexedSlices with the same dtype and "
            "shape"
        )
    return [convert_to_tensor(term) for term in terms]


def _alone(term: Tensor, name: str | None) -> Tensor:
    return identity(term, name) if name else term


def add_n(inputs: Any, name: str | None = None) -> Tensor:
    """The sum of tensors of one shape."""
    terms = _terms(inputs)
    return _alone(terms[0], name) if len(terms) == 1 else AddN(terms, name=name)


def accumulate_n(
    inputs: Any, shape: Any = None, tensor_dtype: Any = None, name: str | None = None
) -> Tensor:
    """`add_n`, checking the terms against `shape` and `tensor_dtype`."""
    terms = _terms(inputs)
    dtype = terms[0].dtype.base_dtype
    if any(term.dtype.base_dtype is not dtype for term in terms):
        raise ValueError("inputs must be a list of at least one Tensor with the same dtype")
    if tensor_dtype is not None and dtypes.as_dtype(tensor_dtype).base_dtype is not dtype:
        raise TypeError(f"tensor_dtype is {tensor_dtype}, but input is of type {dtype}")
    merged = _summed_shape(terms, shape=as_shape(shape).as_tuple())
    if len(terms) == 1:
        return _alone(terms[0], name)
    return AccumulateNV2(terms, shape=merged, name=name)


def polyval(coeffs: Sequence[Any], x: Any, name: str | None = None) -> Tensor:
    """The polynomial with these coefficients, highest power first, at `x`."""
    with name_scope(name, "polyval", [*coeffs, x]) as scope:
        x = convert_to_tensor(x, name="x")
        if not len(coeffs):
            return array.zeros_like(x, name=scope)
        terms = [
            convert_to_tensor(coeff, name=f"coeff_{index}", dtype_hint=x.dtype.base_dtype)
            for index, coeff in enumerate(coeffs)
        ]
        return functools.reduce(lambda total, term: term + total * x, terms)
