"""Error, gamma, beta, zeta and Bessel functions, and guarded logarithms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.graph import (
    Array,
    Namespace,
    Op,
    Operation,
    Tensor,
    convert_to_tensor,
    name_scope,
    registry,
)
from headrace.ops import nn
from headrace.ops.common import scalars_or_alike, widened
from headrace.ops.math.arithmetic import masked
from headrace.ops.math.broadcasting import partials, unbroadcast
from headrace.ops.math.casts import cast
from headrace.ops.math.elementwise import Unary, binary_function, binary_op
from headrace.ops.math.logic import not_equal
from headrace.ops.math.reductions import reduce_sum
from headrace.ops.math.unary import Slope, abs, exp, log, log1p, negative, sign, smooth, square

_WIDE = "float32 | float64"
_TWO_OVER_ROOT_PI = float(2 / np.sqrt(np.pi))


def _series_cost(*operands: Array) -> float:
    """SciPy sums a series for each element, in about this many seconds."""
    return 1e-7 * max(operand.size for operand in operands)


def _special(
    op_name: str, name: str, doc: str, slope: Slope, function: str, sparse: bool = False
) -> Unary:
    def kernel(xp: Namespace, x: Array) -> Array:
        return getattr(xp.special, function)(widened(x))

    return smooth(op_name, name, doc, slope, kernel, "floats", sparse)


def _erf_slope(x: Tensor, y: Tensor) -> Tensor:
    return _TWO_OVER_ROOT_PI * exp(-square(x))


def _i1e_slope(x: Tensor, y: Tensor) -> Tensor:
    away = abs(x) > float(np.finfo(np.float32).eps)
    safe = masked(away, x, 1)
    return masked(away, bessel_i0e(safe) - y * (sign(safe) + 1 / safe), 0.5)


def _lgamma(xp: Namespace, x: Array) -> Array:
    x = widened(x)
    return xp.where((x == 1) | (x == 2), 0, xp.where(xp.isinf(x), np.inf, xp.special.gammaln(x)))


def _digamma(xp: Namespace, x: Array) -> Array:
    x = widened(x)
    return xp.where((x <= 0) & (x == xp.floor(x)), np.inf, xp.special.digamma(x))


erf = _special("Erf", "erf", "The error function.", _erf_slope, "erf", sparse=True)
erfc = _special("Erfc", "erfc", "`1 - erf(x)`.", lambda x, y: -_erf_slope(x, y), "erfc")
lgamma = smooth(
    "Lgamma", "lgamma", "`log(abs(gamma(x)))`.", lambda x, y: digamma(x), _lgamma, "floats"
)
digamma: Unary = smooth(
    "Digamma",
    "digamma",
    "The derivative of `lgamma`.",
    lambda x, y: Polygamma(1, x),
    _digamma,
    "floats",
)
bessel_i0e = _special(
    "BesselI0e",
    "bessel_i0e",
    "`bessel_i0(x) * exp(-abs(x))`.",
    lambda x, y: bessel_i1e(x) - sign(x) * y,
    "i0e",
    sparse=True,
)
bessel_i1e: Unary = _special(
    "BesselI1e", "bessel_i1e", "`bessel_i1(x) * exp(-abs(x))`.", _i1e_slope, "i1e", sparse=True
)


def bessel_i0(x: Any, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
    with name_scope(name, "bessel_i0", [x]):
        return exp(abs(x)) * bessel_i0e(x)


def bessel_i1(x: Any, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind and order 1."""
    with name_scope(name, "bessel_i1", [x]):
        return exp(abs(x)) * bessel_i1e(x)


def lbeta(x: Any, name: str | None = None) -> Tensor:
    """The logarithm of the multivariate beta function, over the last axis."""
    with name_scope(name, "lbeta", [x]):
        x = convert_to_tensor(x, name="x")
        return reduce_sum(lgamma(x), -1) - lgamma(reduce_sum(x, -1))


def log_sigmoid(x: Any, name: str | None = None) -> Tensor:
    """`log(sigmoid(x))`, safe from underflow."""
    with name_scope(name, "LogSigmoid", [x]) as scope:
        return negative(nn.softplus(-convert_to_tensor(x, name="x")), scope)


def _incomplete_gamma(
    name: str, function: Callable[..., Array], at_zero: float, at_infinity: float
) -> Op:
    def kernel(xp: Namespace, a: Array, x: Array) -> Array:
        inside = xp.where(xp.isinf(x), at_infinity, function(xp, a, x))
        inside = xp.where((x == 0) | xp.isinf(a), at_zero, inside)
        return xp.where((a > 0) & (x >= 0), inside, np.nan)

    return binary_op(name, _WIDE, kernel, inputs="a x")


def _igamma_slope_in_a(xp: Namespace, a: Array, x: Array) -> Array:
    if xp.traced:
        return xp.lax.igamma_grad_a(*xp.broadcast_arrays(a, x))
    # SciPy has no such function. A five-point difference, of whichever tail is the small one
    # and so keeps its digits, is good to about ten places.
    a, x = a.astype(np.float64), x.astype(np.float64)
    step = 1e-3 * np.minimum(a, np.sqrt(a))

    def tail(steps: int) -> Array:
        moved = a + steps * step
        return np.where(x < a, xp.special.gammainc(moved, x), -xp.special.gammaincc(moved, x))

    return (8 * (tail(1) - tail(-1)) - (tail(2) - tail(-2))) / (12 * step)


Igamma = _incomplete_gamma("Igamma", lambda xp, a, x: xp.special.gammainc(a, x), 0, 1)
Igammac = _incomplete_gamma("Igammac", lambda xp, a, x: xp.special.gammaincc(a, x), 1, 0)
IgammaGradA = _incomplete_gamma("IgammaGradA", _igamma_slope_in_a, 0, 0)


@partials(Igamma)
def _igamma_partials(grad: Tensor, a: Tensor, x: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    return grad * IgammaGradA(a, x), grad * exp((a - 1) * log(x) - x - lgamma(a))


partials(Igammac)(lambda grad, a, x, z: _igamma_partials(-grad, a, x, z))


def igamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The lower regularized incomplete gamma function."""
    return Igamma(a, x, name=name)


def igammac(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The upper regularized incomplete gamma function, `1 - igamma(a, x)`."""
    return Igammac(a, x, name=name)


def igamma_grad_a(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The derivative of `igamma` with respect to `a`."""
    return IgammaGradA(a, x, name=name)


def _gradient_in_second_only(op: Op, slope: Slope) -> None:
    @op.gradient
    def gradient(op: Operation, grad: Any) -> tuple[None, Tensor]:
        first, second = op.inputs
        return None, unbroadcast(grad * slope(first, second), second, first)


def _zeta(xp: Namespace, x: Array, q: Array) -> Array:
    """XLA's is right only for a positive `q`, so the terms below zero are reflected."""
    of, fraction = xp.special.zeta, q - xp.floor(q)
    if not xp.traced and (q > 0).all() and (q < np.inf).all() and (x > 1).all():
        return of(x, q)
    below = (1 - 2 * xp.mod(x, 2)) * (of(x, 1 - fraction) - of(x, 1 - q))
    reflected = xp.where(x == xp.floor(x), of(x, fraction) + below, np.nan)
    total = xp.where(q > 0, of(x, q), xp.where(q == xp.floor(q), np.inf, reflected))
    total = xp.where(q == np.inf, 0, total)
    return xp.where(x > 1, total, xp.where(x == 1, np.inf, np.nan))


def _polygamma(xp: Namespace, n: Array, x: Array) -> Array:
    if xp.is_lazy and xp.is_known(n) and not n.ndim and n == 1:  # as in the gradient of digamma
        return xp.special.trigamma(x)
    alternating = 2 * xp.mod(n, 2) - 1
    higher = alternating * xp.exp(xp.special.gammaln(n + 1)) * _zeta(xp, n + 1, x)
    return xp.where(n == xp.floor(n), xp.where(n == 0, _digamma(xp, x), higher), np.nan)


Zeta = binary_op("Zeta", _WIDE, _zeta, inputs="x q")
_gradient_in_second_only(Zeta, lambda x, q: -x * Zeta(x + 1, q))
Polygamma: Op = binary_op("Polygamma", _WIDE, _polygamma, inputs="a x")
_gradient_in_second_only(Polygamma, lambda a, x: Polygamma(a + 1, x))


for _op in (Zeta, Polygamma, Igamma, Igammac, IgammaGradA):
    _op.cost(_series_cost)
for _name in ("Lgamma", "Digamma", "Erfc", "BesselI0e", "BesselI1e"):
    registry.OPS[_name].cost(lambda x: _series_cost(x) / 10)


def zeta(x: Any, q: Any, name: str | None = None) -> Tensor:
    """The Hurwitz zeta function: the sum of `(q + n) ** -x` over n = 0, 1, ..."""
    return Zeta(x, q, name=name)


def polygamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The `a`-th derivative of `digamma`."""
    return Polygamma(a, x, name=name)


Betainc = Op(f"Betainc(a: T, b: T, x: T, *, T: {_WIDE}) -> z: T")
Betainc.shape(lambda *inputs: scalars_or_alike(inputs))
Betainc.cost(_series_cost)


@Betainc.kernel
def _betainc(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    return xp.where((a > 0) & (b > 0), xp.special.betainc(a, b, x), np.nan)


@Betainc.gradient
def _betainc_gradient(op: Operation, grad: Any) -> tuple[None, None, Tensor]:
    a, b, x = op.inputs
    log_beta = lgamma(a) + lgamma(b) - lgamma(a + b)
    density = exp((a - 1) * log(x) + (b - 1) * log1p(-x) - log_beta)
    return None, None, unbroadcast(grad * density, x)


def betainc(a: Any, b: Any, x: Any, name: str | None = None) -> Tensor:
    """The regularized incomplete beta function. Inputs are scalars, or all of one shape."""
    return Betainc(a, b, x, name=name)


Xlogy = binary_op("Xlogy", "inexact", lambda xp, x, y: xp.where(x == 0, 0, x * xp.log(y)))
Xdivy = binary_op("Xdivy", "inexact", lambda xp, x, y: xp.where(x == 0, 0, x / y))
xlogy = binary_function(Xlogy, "xlogy", "`x * log(y)`, but zero wherever `x` is.")
xdivy = binary_function(Xdivy, "xdivy", "`x / y`, but zero wherever `x` is.")


def _one_unless_zero(x: Tensor) -> Tensor:
    return cast(not_equal(x, 0), x.dtype)


partials(Xlogy)(lambda grad, x, y, z: (grad * Xlogy(_one_unless_zero(x), y), grad * Xdivy(x, y)))
partials(Xdivy)(
    lambda grad, x, y, z: (grad * Xdivy(_one_unless_zero(x), y), grad * Xdivy(-x, square(y)))
)
