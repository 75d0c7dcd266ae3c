"""Error and gamma functions of vectors. Most work in float64, whatever they are given."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from headrace.native import code
from headrace.native.code import DOUBLE, FLOAT, Value, intrinsic, select
from headrace.native.functions import (
    any_lane,
    exp,
    fitted,
    from_library,
    log,
    multiply_add,
    polynomial,
    rint,
)

#: From here on, the asymptotic series with the even Bernoulli numbers below are exact enough.
_FAR = 10
_BERNOULLI = dict(
    zip(range(2, 16, 2), (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6), strict=True)
)
#: From here on, `erfc` is too small for float32.
_END_OF_TAIL = 10.0


def erf(x: Value) -> Value:
    """Its series near zero, and elsewhere formula 7.1.26 of Abramowitz and Stegun."""
    if x.dtype != FLOAT:
        return from_library("erf", x)
    series = [
        (-1) ** n * 2 / math.sqrt(math.pi) / math.factorial(n) / (2 * n + 1) for n in range(9)
    ]
    t = 1.0 / multiply_add(abs(x), 0.3275911, 1.0)
    tail = t * polynomial(t, [0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429])
    far = intrinsic("copysign", 1.0 - tail * exp(-(x * x)), x)
    return select(abs(x) < 0.9, x * polynomial(x * x, series), far)


def erfc(x: Value) -> Value:
    """`erfc(x) * exp(x * x)` is close to a polynomial in `2 / (2 + x)`."""
    if x.dtype != FLOAT:
        return from_library("erfc", x)
    scaled = np.vectorize(lambda t: math.erfc(2 / t - 2) * math.exp((2 / t - 2) ** 2))
    series = fitted(scaled, 12, 2 / (2 + _END_OF_TAIL), 1)
    size = abs(x).to(DOUBLE)
    t = 2.0 / (2.0 + select(size > _END_OF_TAIL, _END_OF_TAIL, size))
    tail = polynomial(t, series) * exp(-(size * size))
    return select(x < 0.0, 2.0 - tail, tail).to(FLOAT)


def _reflected(
    x: Value, above_zero: Callable[[Value], Value], below: Callable[[Value, Value], Value]
) -> Value:
    """`below` gets the function of `1 - x`, and `pi * x` less whole half turns."""
    wide = x.to(DOUBLE)
    is_below = wide <= 0.0
    result = code.Variable(above_zero(select(is_below, 1.0 - wide, wide)))
    with code.when(any_lane(is_below)):
        angle = select(wide == -math.inf, 0.0, wide - rint(wide)) * math.pi
        result.set(select(is_below, below(result.get(), angle), result.get()))
    return result.get().to(x.dtype)


def gammaln(x: Value) -> Value:
    def above_zero(x: Value) -> Value:
        product = math.prod((x + float(n) for n in range(1, _FAR)), start=x)
        z = select(x < _FAR, x + float(_FAR), x)
        series = polynomial(1.0 / (z * z), [b / (n * (n - 1)) for n, b in _BERNOULLI.items()]) / z
        stirling = (z - 0.5) * log(z) - z + math.log(2 * math.pi) / 2 + series
        return select(x < _FAR, stirling - log(product), stirling)

    def below(mirrored: Value, angle: Value) -> Value:
        return log(math.pi / abs(from_library("sin", angle))) - mirrored

    # Near its two roots, that difference has too few digits for float64.
    return _reflected(x, above_zero, below) if x.dtype == FLOAT else from_library("lgamma", x)


def digamma(x: Value) -> Value:
    def above_zero(x: Value) -> Value:
        r = 1.0 / (x + float(_FAR))
        series = r * r * polynomial(r * r, [b / n for n, b in _BERNOULLI.items()])
        skipped = sum((1.0 / (x + float(n)) for n in range(_FAR - 1, -1, -1)), r * 0.5 + series)
        return log(x + float(_FAR)) - skipped

    return _reflected(x, above_zero, lambda y, angle: y - math.pi / from_library("tan", angle))


def trigamma(x: Value) -> Value:
    def above_zero(x: Value) -> Value:
        r = 1.0 / (x + float(_FAR))
        series = r + r * r * (0.5 + r * polynomial(r * r, list(_BERNOULLI.values())))
        return sum((_square(1.0 / (x + float(n))) for n in range(_FAR - 1, -1, -1)), series)

    return _reflected(x, above_zero, lambda y, at: _square(math.pi / from_library("sin", at)) - y)


def _square(x: Value) -> Value:
    return x * x
