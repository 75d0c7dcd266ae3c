"""How weights start, what they cost, and what they are kept within."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from headrace.graph import Tensor, constant
from headrace.lib.keras import backend, configs
from headrace.lib.signatures import with_defaults
from headrace.lib.variables import initializers
from headrace.ops import math


class RandomNormal(initializers.RandomNormal):
    """Normal draws, with Keras's default deviation of 0.05."""

    __init__ = with_defaults(initializers.RandomNormal.__init__, stddev=0.05)


class TruncatedNormal(initializers.TruncatedNormal):
    """Normal draws within two deviations, with Keras's default of 0.05."""

    __init__ = with_defaults(initializers.TruncatedNormal.__init__, stddev=0.05)


class RandomUniform(initializers.RandomUniform):
    """Uniform draws, with Keras's default bounds of -0.05 and 0.05."""

    __init__ = with_defaults(initializers.RandomUniform.__init__, minval=-0.05, maxval=0.05)


class _Configured:
    def get_config(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return cls(**config)


class Regularizer(_Configured):
    """Gives the loss of a tensor."""

    def __call__(self, x: Any) -> Any:
        return 0.0


class L1L2(Regularizer):
    """`l1 * sum(abs(x)) + l2 * sum(x ** 2)`."""

    def __init__(self, l1: float = 0.0, l2: float = 0.0) -> None:
        self.l1, self.l2 = float(l1), float(l2)

    def __call__(self, x: Any) -> Tensor:
        terms = [(self.l1, math.abs), (self.l2, math.square)]
        losses = [scale * math.reduce_sum(size(x)) for scale, size in terms if scale]
        return math.add_n(losses) if losses else constant(0.0)


def l1(l: float = 0.01) -> L1L2:  # noqa: E741
    """A penalty on the sum of the weights' magnitudes."""
    return L1L2(l1=l)


def l2(l: float = 0.01) -> L1L2:  # noqa: E741
    """A penalty on the sum of the weights' squares."""
    return L1L2(l2=l)


def l1_l2(l1: float = 0.01, l2: float = 0.01) -> L1L2:
    """The `l1` and `l2` penalties together."""
    return L1L2(l1, l2)


class Constraint(_Configured):
    """Gives what a weight becomes after each update."""

    def __call__(self, w: Any) -> Any:
        return w


class NonNeg(Constraint):
    """Zeroes negative weights."""

    def __call__(self, w: Any) -> Tensor:
        return math.maximum(w, 0)


def _rescaled(w: Any, axis: Any, wanted: Callable[[Tensor], Any]) -> Tensor:
    norms = math.sqrt(math.reduce_sum(math.square(w), axis, True))
    return w * (wanted(norms) / (backend.epsilon() + norms))


class UnitNorm(Constraint):
    """Scales weights to norm one along an axis."""

    def __init__(self, axis: Any = 0) -> None:
        self.axis = axis

    def __call__(self, w: Any) -> Tensor:
        return _rescaled(w, self.axis, lambda _: 1.0)


class MaxNorm(Constraint):
    """Scales down weights whose norm along an axis is over `max_value`."""

    def __init__(self, max_value: float = 2, axis: Any = 0) -> None:
        self.max_value, self.axis = max_value, axis

    def __call__(self, w: Any) -> Tensor:
        return _rescaled(w, self.axis, lambda norms: math.minimum(norms, self.max_value))


class MinMaxNorm(Constraint):
    """Moves each norm the fraction `rate` of the way into its bounds."""

    def __init__(
        self, min_value: float = 0.0, max_value: float = 1.0, rate: float = 1.0, axis: Any = 0
    ) -> None:
        self.min_value, self.max_value, self.rate, self.axis = min_value, max_value, rate, axis

    def __call__(self, w: Any) -> Tensor:
        low, high = self.min_value, self.max_value
        return _rescaled(w, self.axis, lambda n: n + self.rate * (backend.clip(n, low, high) - n))


get_initializer = partial(configs.get, "initializer")
get_regularizer = partial(configs.get, "regularizer")
get_constraint = partial(configs.get, "constraint")

configs.register("initializer", *initializers.NAMED, RandomNormal, RandomUniform, TruncatedNormal)
configs.register("initializer", normal=RandomNormal, uniform=RandomUniform)
configs.register("regularizer", L1L2, l1, l2, l1_l2)
configs.register("constraint", MaxNorm, MinMaxNorm, NonNeg, UnitNorm)
