"""Functions of numbers and of vectors. Each is within a few units of the last place."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.native import code, target
from headrace.native.code import FLOAT, Value, intrinsic, select

#: Up to this angle a double holds pi closely enough.
_FEW_TURNS = 2.0**17
#: Past this a float's tanh is 1. Up to 9, tanh(x) / x is within 3e-8 of this ratio in x**2.
_FLAT = 9.5
_TANH = (
    (1.0, 0.1338268, 0.0034974494, 2.0635685e-05, 1.3384098e-08),
    (1.0, 0.46716002, 0.025884328, 0.00032885038, 7.7901706e-07),
)


class _Format(NamedTuple):
    """Of floats."""

    bits: np.dtype
    mantissa: int
    bias: int
    #: The logarithm of two, as a part whose multiples are exact and the rest.
    ln2: tuple[float, float]
    #: The highest powers that the series of `exp` and of `log` need.
    powers: tuple[int, int]
    #: Beyond these `exp` is zero or infinite.
    limits: tuple[float, float]
    #: Beside `exp` of this, one is lost in rounding.
    vast: float


_FORMATS = {
    FLOAT: _Format(
        np.dtype("i4"), 23, 127, (355 / 512, math.log(2) - 355 / 512), (7, 9), (-104.0, 89.0), 20.0
    ),
    code.DOUBLE: _Format(
        np.dtype("i8"),
        52,
        1023,
        (2977044471 / 2**32, 1.9082149292705877e-10),
        (13, 21),
        (-746.0, 710.0),
        40.0,
    ),
}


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


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The lowest power is first."""
    total: Any = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = multiply_add(total, x, coefficient)
    return total


def fitted(function: Callable[[Any], Any], degree: int, start: float, stop: float) -> list[float]:
    """Coefficients for `polynomial`, which follow a function of arrays between those bounds."""
    fit = np.polynomial.Chebyshev.interpolate(function, degree, (start, stop))
    return fit.convert(kind=np.polynomial.Polynomial).coef.astype(float).tolist()


def _clamped(x: Value, least: float, most: float) -> Value:
    """A NaN stays."""
    x = select(x < least, least, x)
    return select(x > most, most, x)


def _power_of_two(exponent: Value, dtype: np.dtype) -> Value:
    return ((exponent + _FORMATS[dtype].bias) << _FORMATS[dtype].mantissa).view(dtype)


def _reduced(x: Value) -> tuple[Value, Value]:
    """`n` and `m`, such that `exp(x) = 2**n * (1 + m)`."""
    form = _FORMATS[x.dtype]
    rounder = 1.5 * 2**form.mantissa  # adding it leaves a whole number in the low bits
    shifted = multiply_add(x, 1 / math.log(2), rounder)
    whole = shifted - rounder
    rest = multiply_add(whole, -form.ln2[1], multiply_add(whole, -form.ln2[0], x))
    series = polynomial(rest, [1 / math.factorial(n) for n in range(2, form.powers[0] + 1)])
    exponent = shifted.view(form.bits) - x.dtype.type(rounder).view(form.bits)
    return exponent, multiply_add(series, rest * rest, rest)


def from_library(name: str, *operands: Value) -> Value:
    """C's own function, a lane at a time."""
    kind = operands[0].type
    scalar = code.Type(kind.dtype)
    name += "f" * (kind.dtype == FLOAT)
    if not kind.lanes:
        return code.call(name, scalar, *operands)
    each = ([x.lane(lane) for x in operands] for lane in range(kind.lanes))
    return code.vector([code.call(name, scalar, *parts) for parts in each])


def _is_one_double(x: Value) -> bool:
    return x.dtype != FLOAT and not x.type.lanes


def exp(x: Value) -> Value:
    if _is_one_double(x):
        return from_library("exp", x)
    exponent, rest = _reduced(_clamped(x, *_FORMATS[x.dtype].limits))
    half = exponent >> 1
    return (rest + 1.0) * _power_of_two(half, x.dtype) * _power_of_two(exponent - half, x.dtype)


def tanh(x: Value) -> Value:
    if x.dtype == FLOAT:  # two short chains, where the one through `exp` keeps a core waiting
        x = _clamped(x, -_FLAT, _FLAT)
        above, below = (polynomial(x * x, coefficients) for coefficients in _TANH)
        return _clamped(x * above / below, -1.0, 1.0)
    if _is_one_double(x):
        return from_library("tanh", x)
    size, vast = abs(x) * 2.0, _FORMATS[x.dtype].vast
    exponent, rest = _reduced(select(size > vast, vast, size))
    scale = _power_of_two(exponent, x.dtype)
    grown = multiply_add(scale, rest, scale - 1.0)
    return intrinsic("copysign", grown / (grown + 2.0), x)


def log(x: Value) -> Value:
    if _is_one_double(x):
        return from_library("log", x)
    # With x = 2**n * (1 + f) and s = f / (2 + f), log(1 + f) is 2 atanh(s), and 2s is f - fs.
    form = _FORMATS[x.dtype]
    lowest = x.dtype.type(math.sqrt(0.5)).view(form.bits)
    bits = x.view(form.bits) - lowest
    n = (bits >> form.mantissa).to(np.int32).to(x.dtype)
    f = ((bits & 2**form.mantissa - 1) + lowest).view(x.dtype) - 1.0
    s = f / (f + 2.0)
    tail = s * s * polynomial(s * s, [2 / power for power in range(3, form.powers[1] + 1, 2)])
    result = multiply_add(
        n, form.ln2[0], multiply_add(n, form.ln2[1], multiply_add(s, tail - f, f))
    )
    edge = select(x == 0.0, -math.inf, select(x < 0.0, math.nan, x))
    return select((x > 0.0) & (x < math.inf), result, edge)


def log1p(x: Value) -> Value:
    if _is_one_double(x):
        return from_library("log1p", x)
    whole = x + 1.0  # the ratio makes up for its rounding
    return select((whole == 1.0) | (x == math.inf), x, log(whole) * (x / (whole - 1.0)))


def expm1(x: Value) -> Value:
    if _is_one_double(x):
        return from_library("expm1", x)
    vast = _FORMATS[x.dtype].vast
    exponent, rest = _reduced(_clamped(x, -vast, vast))
    scale = _power_of_two(exponent, x.dtype)
    near = intrinsic("copysign", multiply_add(scale, rest, scale - 1.0), x)
    return select(x > vast, exp(x), near)


def _sine(name: str, x: Value, quarters: int) -> Value:
    """Of `x` and that many quarter turns."""
    if x.dtype != FLOAT or not x.type.lanes:
        return from_library(name, x)
    wide = x.to(code.DOUBLE)
    shifted = multiply_add(wide, 2 / math.pi, 1.5 * 2**52)
    rest = multiply_add(shifted - 1.5 * 2**52, -math.pi / 2, wide).to(FLOAT)
    turns, square = shifted.view(np.int64).to(np.int32) + quarters, rest * rest
    odd, even = ([(-1) ** n / math.factorial(2 * n + k) for n in range(6)] for k in (1, 0))
    size = select(turns & 1, polynomial(square, even), rest * polynomial(square, odd))
    result = code.Variable(select(turns & 2, -size, size))
    with code.when(any_lane(abs(x) > _FEW_TURNS)):
        result.set(select(abs(x) > _FEW_TURNS, from_library(name, x), result.get()))
    return select(x == 0.0, 1.0 if quarters else x, result.get())


def sin(x: Value) -> Value:
    return _sine("sin", x, 0)


def cos(x: Value) -> Value:
    return _sine("cos", x, 1)


def power(x: Value, y: Value) -> Value:
    return from_library("pow", x, y)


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
