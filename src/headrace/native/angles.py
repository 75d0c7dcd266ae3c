"""Tangents, hyperbolic functions and inverses, of float32 vectors. Others use C's library."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from headrace.native import functions
from headrace.native.code import FLOAT, Value, constant, intrinsic, select
from headrace.native.functions import exp, expm1, log, log1p, polynomial, sqrt

#: Beside the square of this, one is lost in rounding. So is it beside `exp` of the next.
_LARGE, _VAST = 2.0**13, 20.0


def _signed(size: Value, like: Value) -> Value:
    return intrinsic("copysign", size, like)


def _tan(x: Value) -> Value:
    return functions.sin(x) / functions.cos(x)


def _half_exp(x: Value) -> Value:
    """It is finite a little further than `exp` is."""
    root = exp(x * 0.5)
    return root * 0.5 * root


def _sinh(x: Value) -> Value:
    grown = expm1(size := abs(x))
    return _signed(select(size > _VAST, _half_exp(size), (grown + grown / (grown + 1.0)) * 0.5), x)


def _cosh(x: Value) -> Value:
    grown = exp(size := abs(x))
    return select(size > _VAST, _half_exp(size), (grown + 1.0 / grown) * 0.5)


def _log_of_sum(size: Value, less_one: Value) -> Value:
    """The sum tends to twice `size`, but its terms overflow long before."""
    return select(size > _LARGE, log(size) + math.log(2), log1p(less_one))


def _arcsinh(x: Value) -> Value:
    size = abs(x)
    return _signed(_log_of_sum(size, size + x * x / (1.0 + sqrt(1.0 + x * x))), x)


def _arccosh(x: Value) -> Value:
    return select(x < 1.0, math.nan, _log_of_sum(x, x - 1.0 + sqrt((x - 1.0) * (x + 1.0))))


def _arctanh(x: Value) -> Value:
    size = abs(x)
    return _signed(select(size > 1.0, math.nan, log1p(size * 2.0 / (1.0 - size)) * 0.5), x)


@functools.cache
def _arctan_series() -> list[float]:
    """`(arctan(r) - r) / r**3` up to 1, as a polynomial in `r * r`."""
    return functions.fitted(lambda s: (np.arctan(np.sqrt(s)) / np.sqrt(s) - 1) / s, 8, 0, 1)


def _arctan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    is_steep = rise > run
    ratio = select(is_steep, run, rise) / select(is_steep, rise, run)
    ratio = select(rise == run, (rise > 0.0).to(FLOAT), ratio)  # two zeros, or two infinities
    square = ratio * ratio
    angle = functions.multiply_add(ratio * square, polynomial(square, _arctan_series()), ratio)
    angle = select(is_steep, math.pi / 2 - angle, angle)
    return _signed(select(x.view(np.int32) < 0, math.pi - angle, angle), y)


def _arctan(x: Value) -> Value:
    return _arctan2(x, constant(1.0, x.type))


def _arcsin(x: Value) -> Value:
    return _arctan2(x, sqrt((1.0 - x) * (1.0 + x)))


def _arccos(x: Value) -> Value:
    return _arctan2(sqrt((1.0 - x) * (1.0 + x)), x)


def _or_library(name: str, function: Callable[..., Value], *operands: Value) -> Value:
    if operands[0].dtype == FLOAT and operands[0].type.lanes:
        return function(*operands)
    return functions.from_library(name.replace("arc", "a"), *operands)


_ALL = _tan, _sinh, _cosh, _arcsinh, _arccosh, _arctanh, _arctan2, _arctan, _arcsin, _arccos
#: Under NumPy's names.
FUNCTIONS = {
    (name := function.__name__[1:]): functools.partial(_or_library, name, function)
    for function in _ALL
}
