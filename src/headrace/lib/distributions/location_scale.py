"""Distributions of real numbers that are a standard one, shifted and scaled."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.graph import Tensor, convert_to_tensor
from headrace.lib.distributions.base import (
    Distribution,
    RegisterKL,
    as_parameters,
    checked,
    other_seed,
    positive,
)
from headrace.lib.distributions.standard_normal import HALF_LOG_TWO_PI, log_ndtr, ndtr, ndtri
from headrace.lib.signatures import with_defaults
from headrace.ops import array, debugging, math, nn, random


def open_uniform(shape: Any, dtype: Any, seed: int | None) -> Tensor:
    """Uniform numbers whose logarithm is finite."""
    return random.random_uniform(shape, np.finfo(dtype.as_numpy_dtype).tiny, 1.0, dtype, seed)


class _Symmetric(Distribution):
    """A subclass describes the standard member of its family, with mean 0 and scale 1."""

    _standard_stddev: Any
    _standard_entropy: Any

    def __init__(
        self,
        loc: Any,
        scale: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        given = dict(locals())
        loc, scale = as_parameters(loc, scale)
        self.loc = checked(loc, lambda _: debugging.assert_positive(scale), validate_args)
        self.scale = positive(scale, validate_args)
        self._declare(given, self.loc, self.scale)

    def _standard_draws(self, n: Any, seed: int | None) -> Tensor:
        raise NotImplementedError

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _standard_cdf(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _standard_log_cdf(self, z: Tensor) -> Tensor:
        return math.log(self._standard_cdf(z))

    def _z(self, x: Tensor) -> Tensor:
        return (x - self.loc) / self.scale

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return self._standard_draws(n, seed) * self.scale + self.loc

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._standard_log_prob(self._z(x)) - math.log(math.abs(self.scale))

    def _cdf(self, x: Tensor) -> Tensor:
        return self._standard_cdf(self._z(x))

    def _log_cdf(self, x: Tensor) -> Tensor:
        return self._standard_log_cdf(self._z(x))

    def _survival_function(self, x: Tensor) -> Tensor:
        return self._standard_cdf(-self._z(x))

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return self._standard_log_cdf(-self._z(x))

    def _mode(self) -> Tensor:
        return self._spread(self.loc)

    def _mean(self) -> Tensor:
        return self._mode()

    def _stddev(self) -> Tensor:
        return self._spread(self.scale * self._standard_stddev)

    def _entropy(self) -> Tensor:
        return self._spread(math.log(math.abs(self.scale)) + self._standard_entropy)


class Normal(_Symmetric):
    """The Gaussian with mean `loc` and standard deviation `scale`."""

    __init__ = with_defaults(_Symmetric.__init__, name="Normal")
    _standard_stddev, _standard_entropy = 1.0, 0.5 + HALF_LOG_TWO_PI
    _standard_cdf, _standard_log_cdf = staticmethod(ndtr), staticmethod(log_ndtr)  # type: ignore[assignment]

    def _standard_draws(self, n: Any, seed: int | None) -> Tensor:
        return random.random_normal(self._draws_shape(n), dtype=self.dtype, seed=seed)

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -0.5 * math.square(z) - HALF_LOG_TWO_PI

    def _quantile(self, p: Tensor) -> Tensor:
        return ndtri(p) * self.scale + self.loc


@RegisterKL(Normal, Normal)
def _between_normals(a: Normal, b: Normal, name: str | None = None) -> Tensor:
    ratio = math.square(a.scale / b.scale)
    return 0.5 * (math.square(b._z(a.loc)) + (ratio - 1 - math.log(ratio)))


class Laplace(_Symmetric):
    """The double exponential."""

    __init__ = with_defaults(_Symmetric.__init__, name="Laplace")
    _standard_stddev, _standard_entropy = 2**0.5, float(1 + np.log(2))

    def _standard_draws(self, n: Any, seed: int | None) -> Tensor:
        low = np.nextafter(*np.array([-1, 0], self.dtype.as_numpy_dtype))
        u = random.random_uniform(self._draws_shape(n), low, 1.0, self.dtype, seed)
        return -math.sign(u) * math.log1p(-math.abs(u))

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -math.abs(z) - float(np.log(2))

    def _standard_cdf(self, z: Tensor) -> Tensor:
        tail = 0.5 * math.exp(-math.abs(z))
        return array.where_v2(z < 0, tail, 1 - tail)

    def _standard_log_cdf(self, z: Tensor) -> Tensor:
        return array.where_v2(
            z < 0, z - float(np.log(2)), math.log1p(-0.5 * math.exp(-math.abs(z)))
        )


class Logistic(_Symmetric):
    """The distribution whose `cdf` is the sigmoid."""

    __init__ = with_defaults(_Symmetric.__init__, name="Logistic")
    _standard_stddev, _standard_entropy = np.pi / 3**0.5, 2.0

    def _standard_draws(self, n: Any, seed: int | None) -> Tensor:
        u = open_uniform(self._draws_shape(n), self.dtype, seed)
        return math.log(u) - math.log1p(-u)

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -z - 2 * nn.softplus(-z)

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return math.sigmoid(z)

    def _standard_log_cdf(self, z: Tensor) -> Tensor:
        return -nn.softplus(-z)


class StudentT(_Symmetric):
    """Student's t, with `df` degrees of freedom."""

    def __init__(
        self,
        df: Any,
        loc: Any,
        scale: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "StudentT",
    ) -> None:
        given = dict(locals())
        df, self.loc, self.scale = as_parameters(df, loc, scale)
        self.df = positive(df, validate_args)
        self._declare(given, self.df, self.loc, self.scale)

    def _standard_draws(self, n: Any, seed: int | None) -> Tensor:
        normal = random.random_normal(self._draws_shape(n), dtype=self.dtype, seed=seed)
        half = self._spread(0.5 * self.df)
        return normal * math.rsqrt(
            random.random_gamma([n], half, half, self.dtype, other_seed(seed))
        )

    def _log_normalizer(self) -> Tensor:
        half = 0.5 * self.df
        return 0.5 * math.log(np.pi * self.df) + math.lgamma(half) - math.lgamma(half + 0.5)

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -0.5 * (self.df + 1) * math.log1p(math.square(z) / self.df) - self._log_normalizer()

    def _standard_cdf(self, z: Tensor) -> Tensor:
        x = self.df / (math.square(z) + self.df)
        ones = array.ones_like(x)
        tail = 0.5 * math.betainc(0.5 * self.df * ones, 0.5 * ones, x)
        return array.where_v2(z < 0, tail, 1 - tail)

    @property
    def _standard_entropy(self) -> Tensor:
        half = 0.5 * self.df
        gap = math.digamma(half + 0.5) - math.digamma(half)
        return (half + 0.5) * gap + self._log_normalizer()

    def _mode(self) -> Tensor:
        return self.loc

    def _mean(self) -> Tensor:
        return self._defined_where(self.df > 1, self._spread(self.loc))

    def _variance(self) -> Tensor:
        is_finite, infinity = self.df > 2, convert_to_tensor(np.inf, self.dtype)
        excess = array.where_v2(is_finite, self.df - 2, array.ones_like(self.df))
        finite = self._spread(math.square(self.scale) * self.df / excess)
        return self._defined_where(self.df > 1, array.where_v2(is_finite, finite, infinity))

    def _stddev(self) -> Tensor:
        return math.sqrt(self._variance())


class Uniform(Distribution):
    """Uniform from `low` up to `high`."""

    def __init__(
        self,
        low: Any = 0.0,
        high: Any = 1.0,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Uniform",
    ) -> None:
        given = dict(locals())
        low, self.high = as_parameters(low, high)
        self.low = checked(low, lambda x: debugging.assert_less(x, self.high), validate_args)
        self._declare(given, self.low, self.high)

    def range(self, name: str = "range") -> Tensor:
        return math.subtract(self.high, self.low, name)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        unit = random.random_uniform(self._draws_shape(n), dtype=self.dtype, seed=seed)
        return self.low + self.range() * unit

    def _prob(self, x: Tensor) -> Tensor:
        density = math.cast((x >= self.low) & (x < self.high), self.dtype) / self.range()
        return array.where_v2(math.is_nan(x), x, density)

    def _cdf(self, x: Tensor) -> Tensor:
        return math.clip_by_value((x - self.low) / self.range(), 0.0, 1.0)

    def _entropy(self) -> Tensor:
        return math.log(self.range())

    def _mean(self) -> Tensor:
        return (self.low + self.high) / 2

    def _stddev(self) -> Tensor:
        return self.range() / 12**0.5
