"""How often things happen."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor
from headrace.lib.distributions.base import (
    Distribution,
    as_parameters,
    checked,
    other_seed,
    positive,
)
from headrace.lib.distributions.discrete import draw_classes, logits_and_probs, weighted_logs
from headrace.lib.distributions.positive import Dirichlet, one_draw_covariance
from headrace.ops import array, debugging, math, nn, random


class _Tally(Distribution):
    """How many of `total_count` draws fall in each class."""

    _parameter_rank = 1
    total_count: Tensor

    def _declare_tally(self, given: dict[str, Any], probs: Tensor) -> None:
        total = as_parameters(probs, given["total_count"])[1]
        self.total_count = checked(total, debugging.assert_non_negative, given["validate_args"])
        self._probs, self._total = probs, array.expand_dims(self.total_count, -1)
        self._declare(given, probs, self._total, dtype=probs.dtype)

    def _tally(self, logits: Tensor, seed: int | None) -> Tensor:
        most = math.cast(math.reduce_max(self._total), dtypes.int32)
        draws = draw_classes(logits, most, seed)
        hits = array.one_hot(draws, array.shape(logits)[-1], dtype=self.dtype)
        turns = math.cumsum(array.ones_like(hits), 0)
        return math.reduce_sum(hits * math.cast(turns <= self._total, self.dtype), 0)

    def _log_orderings(self, counts: Tensor) -> Tensor:
        def adds_up(total: Tensor) -> Any:
            return debugging.assert_equal(math.reduce_sum(counts, -1), total)

        counts = checked(counts, debugging.assert_non_negative, self.validate_args)
        total = checked(self.total_count, adds_up, self.validate_args)
        return math.lgamma(total + 1) - math.reduce_sum(math.lgamma(counts + 1), -1)

    def _dispersion(self) -> Tensor:
        return self._total

    def _mean(self) -> Tensor:
        return self._total * self._probs

    def _variance(self) -> Tensor:
        return self._dispersion() * self._probs * (1 - self._probs)

    def _covariance(self) -> Tensor:
        return array.expand_dims(self._dispersion(), -1) * one_draw_covariance(self._probs)


class Multinomial(_Tally):
    """Counts of independent draws."""

    def __init__(
        self,
        total_count: Any,
        logits: Any = None,
        probs: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Multinomial",
    ) -> None:
        given = dict(locals())
        self.logits, self.probs = logits_and_probs(logits, probs, True, validate_args)
        self._declare_tally(given, self.probs)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return self._tally(array.broadcast_to(self.logits, self._draws_shape(n)), seed)

    def _log_prob(self, counts: Tensor) -> Tensor:
        return weighted_logs(counts, nn.log_softmax(self.logits)) + self._log_orderings(counts)


class DirichletMultinomial(_Tally):
    """Counts of draws whose probabilities are first drawn from a Dirichlet."""

    def __init__(
        self,
        total_count: Any,
        concentration: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "DirichletMultinomial",
    ) -> None:
        given, prior = dict(locals()), Dirichlet(concentration, validate_args)
        self.concentration, self.total_concentration = (
            prior.concentration,
            prior.total_concentration,
        )
        self._declare_tally(given, prior.mean())

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        weights = random.random_gamma([n], self._spread(self.concentration), None, self.dtype, seed)
        return self._tally(math.log(weights), other_seed(seed))

    def _log_prob(self, counts: Tensor) -> Tensor:
        ordered = math.lbeta(self.concentration + counts) - math.lbeta(self.concentration)
        return ordered + self._log_orderings(counts)

    def _dispersion(self) -> Tensor:
        strength = array.expand_dims(self.total_concentration, -1)
        return self._total * (self._total + strength) / (1 + strength)


class Poisson(Distribution):
    """The number of events that happen at `rate`."""

    def __init__(
        self,
        rate: Any = None,
        log_rate: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Poisson",
    ) -> None:
        given = dict(locals())
        if (rate is None) == (log_rate is None):
            raise ValueError("Must specify exactly one of `rate` and `log_rate`.")
        if rate is None:
            (self.log_rate,) = as_parameters(log_rate)
            self.rate = math.exp(self.log_rate)
        else:
            self.rate = positive(as_parameters(rate)[0], validate_args)
            self.log_rate = math.log(self.rate)
        self._declare(given, self.rate, dtype=self.rate.dtype)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return random.random_poisson(self.rate, [n], self.dtype, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        x = checked(x, debugging.assert_non_negative, self.validate_args)
        return x * self.log_rate - math.lgamma(1 + x) - self.rate

    def _cdf(self, x: Tensor) -> Tensor:
        return math.igammac(1 + x, self.rate)

    def _mean(self) -> Tensor:
        return self.rate

    def _variance(self) -> Tensor:
        return self.rate

    def _mode(self) -> Tensor:
        return math.floor(self.rate)
