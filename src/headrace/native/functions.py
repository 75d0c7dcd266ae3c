"""Functions of numbers and of vectors. In float32 each is within a few units of the last place."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.native import code, target
from headrace.native.code import FLOAT, Value, intrinsic, select

#: The logarithm of two, as a part whose multiples are exact and the rest.
_LN2 = 0.693359375, math.log(2) - 0.693359375
#: Up to this angle a double holds pi closely enough.
_FEW_TURNS = 2.0**17
_ROUNDER = 1.5 * 2**23  # adding it leaves a whole number in the low bits


def multiply_add(x: Any, y: Any, z: Any) -> Value:
    """`x * y + z`, rounded once if the processor can."""
    return intrinsic("fmuladd", x, y, z)


def sqrt(x: Value) -> Value:
    return intrinsic("sqrt", x if x.dtype.kind == "f" else x.to(code.DOUBLE))


def floor(x: Value) -> Value:
    return intrinsic("floor", x) if x.dtype.kind == "f" else x


def ceil(x: Value) -> Value:
    return intrinsic("ceil", x) if x.dtype.kind == "f" else x


def rint(x: Value) -> Value:
    return intrinsic("roundeven", x) if x.dtype.kind == "f" else x


def isnan(x: Value) -> Value:
    return x != x


def maximum(x: Value, y: Value) -> Value:
    """NaN if either is."""
    return select((x > y) | isnan(x), x, y)


def minimum(x: Value, y: Value) -> Value:
    return select((x < y) | isnan(x), x, y)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The lowest power is first."""
    total: Any = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = multiply_add(total, x, coefficient)
    return total


def _clamped(x: Value, least: float, most: float) -> Value:
    """A NaN stays."""
    x = select(x < least, least, x)
    return select(x > most, most, x)


def _power_of_two(exponent: Value) -> Value:
    return ((exponent + 127) << 23).view(FLOAT)


def _reduced(x: Value) -> tuple[Value, Value]:
    """`n` and `m`, such that `exp(x) = 2**n * (1 + m)`."""
    shifted = multiply_add(x, 1 / math.log(2), _ROUNDER)
    whole = shifted - _ROUNDER
    rest = multiply_add(whole, -_LN2[1], multiply_add(whole, -_LN2[0], x))
    series = _polynomial(rest, [1 / math.factorial(power) for power in range(2, 8)])
    exponent = shifted.view(np.int32) - np.float32(_ROUNDER).view(np.int32)
    return exponent, multiply_add(series, rest * rest, rest)


def _from_library(name: str, *operands: Value) -> Value:
    """C's own function, a lane at a time."""
    kind = operands[0].type
    scalar = code.Type(kind.dtype)
    name += "f" * (kind.dtype == FLOAT)
    if not kind.lanes:
        return code.call(name, scalar, *operands)
    each = ([x.lane(lane) for x in operands] for lane in range(kind.lanes))
    return code.vector([code.call(name, scalar, *parts) for parts in each])


def exp(x: Value) -> Value:
    if x.dtype != FLOAT:
        return _from_library("exp", x)
    exponent, rest = _reduced(_clamped(x, -104.0, 89.0))
    half = exponent >> 1
    return (rest + 1.0) * _power_of_two(half) * _power_of_two(exponent - half)


def tanh(x: Value) -> Value:
    if x.dtype != FLOAT:
        return _from_library("tanh", x)
    size = abs(x)
    exponent, rest = _reduced(select(size > 10.0, 10.0, size) * 2.0)
    scale = _power_of_two(exponent)
    grown = multiply_add(scale, rest, scale - 1.0)
    return intrinsic("copysign", grown / (grown + 2.0), x)


def log(x: Value) -> Value:
    if x.dtype != FLOAT:
        return _from_library("log", x)
    # With x = 2**n * (1 + f) and s = f / (2 + f), log(1 + f) is 2 atanh(s), and 2s is f - fs.
    lowest = np.float32(math.sqrt(0.5)).view(np.int32)
    bits = x.view(np.int32) - lowest
    n, f = (bits >> 23).to(FLOAT), ((bits & 0x7FFFFF) + lowest).view(FLOAT) - 1.0
    s = f / (f + 2.0)
    tail = s * s * _polynomial(s * s, [2 / power for power in (3, 5, 7, 9)])
    result = multiply_add(n, _LN2[0], multiply_add(n, _LN2[1], multiply_add(s, tail - f, f)))
    edge = select(x == 0.0, -math.inf, select(x < 0.0, math.nan, x))
    return select((x > 0.0) & (x < math.inf), result, edge)


def log1p(x: Value) -> Value:
    if x.dtype != FLOAT:
        return _from_library("log1p", x)
    whole = x + 1.0  # the ratio makes up for its rounding
    return select((whole == 1.0) | (x == math.inf), x, log(whole) * (x / (whole - 1.0)))


def expm1(x: Value) -> Value:
    if x.dtype != FLOAT:
        return _from_library("expm1", x)
    exponent, rest = _reduced(_clamped(x, -20.0, 20.0))
    scale = _power_of_two(exponent)
    near = intrinsic("copysign", multiply_add(scale, rest, scale - 1.0), x)
    return select(x > 20.0, exp(x), near)


def erf(x: Value) -> Value:
    """Its series near zero, and elsewhere formula 7.1.26 of Abramowitz and Stegun."""
    if x.dtype != FLOAT:
        return _from_library("erf", x)
    series = [
        (-1) ** n * 2 / math.sqrt(math.pi) / math.factorial(n) / (2 * n + 1) for n in range(9)
    ]
    t = 1.0 / multiply_add(abs(x), 0.3275911, 1.0)
    tail = t * _polynomial(t, [0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429])
    far = intrinsic("copysign", 1.0 - tail * exp(-(x * x)), x)
    return select(abs(x) < 0.9, x * _polynomial(x * x, series), far)


def _sine(name: str, x: Value, quarters: int) -> Value:
    """Of `x` and that many quarter turns."""
    if x.dtype != FLOAT or not x.type.lanes:
        return _from_library(name, x)
    wide = x.to(code.DOUBLE)
    shifted = multiply_add(wide, 2 / math.pi, 1.5 * 2**52)
    rest = multiply_add(shifted - 1.5 * 2**52, -math.pi / 2, wide).to(FLOAT)
    turns, square = shifted.view(np.int64).to(np.int32) + quarters, rest * rest
    odd, even = ([(-1) ** n / math.factorial(2 * n + k) for n in range(6)] for k in (1, 0))
    size = select(turns & 1, _polynomial(square, even), rest * _polynomial(square, odd))
    result = code.Variable(select(turns & 2, -size, size))
    with code.when(any_lane(abs(x) > _FEW_TURNS)):
        result.set(select(abs(x) > _FEW_TURNS, _from_library(name, x), result.get()))
    return select(x == 0.0, 1.0 if quarters else x, result.get())


def sin(x: Value) -> Value:
    return _sine("sin", x, 0)


def cos(x: Value) -> Value:
    return _sine("cos", x, 1)


def power(x: Value, y: Value) -> Value:
    return _from_library("pow", x, y)


def lanes(dtype: Any) -> int:
    """How many of them a vector register holds."""
    return target.current().vector_bytes // np.dtype(dtype).itemsize


def as_bits(mask: Value) -> Value:
    """Of 64 lanes."""
    return code.emit(code.Type(code.INT), f"bitcast {mask} to i64")


def lowest_bit(bits: Value) -> Value:
    """The place of the lowest bit that is set."""
    return code.call("llvm.cttz.i64", bits.type, bits, "i1 1")


def any_lane(mask: Value) -> Value:
    return code.call(f"llvm.vector.reduce.or.{mask.type.suffix}", code.Type(code.BOOL), mask)
