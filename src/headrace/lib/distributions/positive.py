"""The gamma distribution, and those of fractions that are made from it."""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor
from headrace.lib.distributions.base import (
    Distribution,
    RegisterKL,
    as_parameters,
    other_seed,
    positive,
    summing_to_one,
)
from headrace.lib.distributions.location_scale import open_uniform
from headrace.ops import array, linalg, math, random


class Gamma(Distribution):
    """The gamma distribution, whose mean is `concentration / rate`."""

    def __init__(
        self,
        concentration: Any,
        rate: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Gamma",
    ) -> None:
        given = dict(locals())
        tensors = as_parameters(concentration, rate)
        self.concentration, self.rate = (positive(x, validate_args) for x in tensors)
        self._declare(given, self.concentration, self.rate)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return random.random_gamma([n], self.concentration, self.rate, self.dtype, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        x, shape = positive(x, self.validate_args), self.concentration
        scaling = shape * math.log(self.rate) - math.lgamma(shape)
        return math.xlogy(shape - 1, x) - self.rate * x + scaling

    def _cdf(self, x: Tensor) -> Tensor:
        return math.igamma(self.concentration, self.rate * positive(x, self.validate_args))

    def _entropy(self) -> Tensor:
        shape = self.concentration
        return shape - math.log(self.rate) + math.lgamma(shape) + (1 - shape) * math.digamma(shape)

    def _mean(self) -> Tensor:
        return self.concentration / self.rate

    def _variance(self) -> Tensor:
        return self._mean() / self.rate

    def _mode(self) -> Tensor:
        return self._defined_where(self.concentration > 1, (self.concentration - 1) / self.rate)


@RegisterKL(Gamma, Gamma)
def _between_gammas(a: Gamma, b: Gamma, name: str | None = None) -> Tensor:
    p, q, ratio = a.concentration, b.concentration, b.rate / a.rate
    shapes = (p - q) * math.digamma(p) + math.lgamma(q) - math.lgamma(p)
    return shapes - q * math.log(ratio) + p * (ratio - 1)


class Exponential(Gamma):
    """The time until an event that happens at `rate`."""

    def __init__(
        self,
        rate: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Exponential",
    ) -> None:
        super().__init__(1.0, rate, validate_args, allow_nan_stats, name)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return -math.log(open_uniform(self._draws_shape(n), self.dtype, seed)) / self.rate

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return -self.rate * x


class Dirichlet(Distribution):
    """Vectors of fractions that sum to one."""

    _parameter_rank = 1

    def __init__(
        self,
        concentration: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Dirichlet",
    ) -> None:
        given = dict(locals())
        self.concentration = positive(as_parameters(concentration)[0], validate_args)
        self._total = math.reduce_sum(self.concentration, -1, keepdims=True)
        self.total_concentration = array.squeeze(self._total, -1)
        self._declare(given, self.concentration)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        parts = random.random_gamma([n], self.concentration, dtype=self.dtype, seed=seed)
        return parts / math.reduce_sum(parts, -1, keepdims=True)

    def _log_prob(self, x: Tensor) -> Tensor:
        x = positive(x, self.validate_args)
        x = summing_to_one(x, self.validate_args)
        weighted = math.reduce_sum(math.xlogy(self.concentration - 1, x), -1)
        return weighted - math.lbeta(self.concentration)

    def _expected(self, exponents: Tensor) -> Tensor:
        """The mean of `sum(exponents * log(x))`."""
        mean_logs = math.digamma(self.concentration) - math.digamma(self._total)
        return math.reduce_sum(exponents * mean_logs, -1)

    def _entropy(self) -> Tensor:
        return math.lbeta(self.concentration) - self._expected(self.concentration - 1)

    def _mean(self) -> Tensor:
        return self.concentration / self._total

    def _variance(self) -> Tensor:
        return self._mean() * (1 - self._mean()) / (1 + self._total)

    def _covariance(self) -> Tensor:
        return one_draw_covariance(self._mean()) / array.expand_dims(1 + self._total, -1)

    def _mode(self) -> Tensor:
        excess = self.concentration - 1
        mode = excess / math.reduce_sum(excess, -1, keepdims=True)
        return self._defined_where(math.reduce_all(excess > 0, -1, keepdims=True), mode)


def one_draw_covariance(probs: Tensor) -> Tensor:
    """The covariance of a one-hot vector that is drawn with these probabilities."""
    return linalg.matrix_diag(probs) - array.expand_dims(probs, -1) * array.expand_dims(probs, -2)


@RegisterKL(Dirichlet, Dirichlet)
def _between_dirichlets(a: Dirichlet, b: Dirichlet, name: str | None = None) -> Tensor:
    p, q = a.concentration, b.concentration
    return math.lbeta(q) - math.lbeta(p) + a._expected(p - q)


class Beta(Distribution):
    """A fraction: the first part of a Dirichlet vector of two."""

    def __init__(
        self,
        concentration1: Any = None,
        concentration0: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Beta",
    ) -> None:
        given = dict(locals())
        tensors = as_parameters(concentration1, concentration0)
        self.concentration1, self.concentration0 = (positive(x, validate_args) for x in tensors)
        self.total_concentration = self.concentration1 + self.concentration0
        self._declare(given, self.concentration1, self.concentration0)
        pairs = array.stack([self._spread(x) for x in self._graph_parents], -1)
        self._pair = Dirichlet(pairs, validate_args, allow_nan_stats)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        first, second = (
            random.random_gamma([n], self._spread(x), dtype=self.dtype, seed=each)
            for x, each in zip(self._graph_parents, (seed, other_seed(seed)), strict=True)
        )
        return first / (first + second)

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._pair.log_prob(array.stack([x, 1 - x], -1))

    def _cdf(self, x: Tensor) -> Tensor:
        zeros = self._spread(array.zeros_like(x))
        return math.betainc(self.concentration1 + zeros, self.concentration0 + zeros, x + zeros)

    def _entropy(self) -> Tensor:
        return self._pair.entropy()

    def _mean(self) -> Tensor:
        return self.concentration1 / self.total_concentration

    def _variance(self) -> Tensor:
        return self._pair.variance()[..., 0]

    def _mode(self) -> Tensor:
        return self._pair.mode()[..., 0]


@RegisterKL(Beta, Beta)
def _between_betas(a: Beta, b: Beta, name: str | None = None) -> Tensor:
    return a._pair.kl_divergence(b._pair)
