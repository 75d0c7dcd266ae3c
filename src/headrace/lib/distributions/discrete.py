"""One draw among two or more classes."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes
from headrace.base.shapes import TensorShape
from headrace.graph import Tensor
from headrace.lib.distributions.base import (
    Distribution,
    RegisterKL,
    as_parameters,
    checked,
    summing_to_one,
)
from headrace.lib.distributions.positive import one_draw_covariance
from headrace.lib.signatures import with_defaults
from headrace.ops import array, debugging, math, nn, random


def logits_and_probs(
    logits: Any, probs: Any, multidimensional: bool = False, validate_args: bool = False
) -> tuple[Tensor, Tensor]:
    """Both, from whichever is given."""
    if (probs is None) == (logits is None):
        raise ValueError("Must pass probs or logits, but not both.")
    if probs is None:
        (logits,) = as_parameters(logits)
        return logits, nn.softmax(logits) if multidimensional else math.sigmoid(logits)
    probs = checked(as_parameters(probs)[0], debugging.assert_non_negative, validate_args)
    if multidimensional:
        probs = summing_to_one(probs, validate_args)
        return math.log(probs), probs
    probs = checked(probs, lambda p: debugging.assert_non_negative(1 - p), validate_args)
    return math.log(probs) - math.log1p(-probs), probs


def weighted_logs(weights: Tensor, logs: Tensor) -> Tensor:
    """`sum(weights * logs)`, in which a weight of zero cancels an infinite logarithm."""
    is_void = math.equal(weights, 0) & ~math.is_finite(logs)
    return math.reduce_sum(weights * array.where_v2(is_void, array.zeros_like(logs), logs), -1)


def draw_classes(logits: Tensor, n: Any, seed: int | None, dtype: Any = dtypes.int32) -> Tensor:
    """`n` classes for each vector of logits, along a new first axis."""
    shape = array.shape(logits)
    draws = random.categorical(array.reshape(logits, [-1, shape[-1]]), n, dtype, seed)
    return array.reshape(array.transpose(draws), array.concat([[n], shape[:-1]], 0))


class _Choice(Distribution):
    def __init__(
        self,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        given, is_vector = dict(locals()), self._parameter_rank == 1
        self.logits, self.probs = logits_and_probs(logits, probs, is_vector, validate_args)
        if is_vector and self.logits.shape.rank == 0:
            raise ValueError(f"The last axis of logits or probs is the classes: {self.logits}")
        self._declare(given, self.logits, dtype=dtype)


class Bernoulli(_Choice):
    """One with probability `probs`, and otherwise zero."""

    __init__ = with_defaults(_Choice.__init__, name="Bernoulli")

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        unit = random.random_uniform(self._draws_shape(n), dtype=self.probs.dtype, seed=seed)
        return math.cast(unit < self.probs, self.dtype)

    def _log_prob(self, x: Tensor) -> Tensor:
        x = math.cast(x, self.logits.dtype)
        x = checked(x, lambda x: debugging.assert_equal(x * x, x), self.validate_args)
        labels, logits = self._spread(x), self.logits + array.zeros_like(x)
        return -nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits)

    def _entropy(self) -> Tensor:
        return nn.softplus(-self.logits) + self.logits * math.sigmoid(-self.logits)

    def _mean(self) -> Tensor:
        return self.probs

    def _variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def _mode(self) -> Tensor:
        return math.cast(self.probs > 0.5, self.dtype)


@RegisterKL(Bernoulli, Bernoulli)
def _between_bernoullis(a: Bernoulli, b: Bernoulli, name: str | None = None) -> Tensor:
    def outcome(p: Tensor, q: Tensor) -> Tensor:
        return math.sigmoid(p) * (nn.softplus(-q) - nn.softplus(-p))

    return outcome(a.logits, b.logits) + outcome(-a.logits, -b.logits)


class _Classes(_Choice):
    _parameter_rank = 1

    @property
    def event_size(self) -> Tensor:
        """The number of classes."""
        return array.shape(self.logits)[-1]

    def _entropy(self) -> Tensor:
        return -weighted_logs(self.probs, nn.log_softmax(self.logits))


class Categorical(_Classes):
    """The index of a class."""

    __init__ = with_defaults(_Choice.__init__, name="Categorical")

    def _event_shape(self) -> TensorShape:
        return TensorShape([])

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return math.cast(draw_classes(self.logits, n, seed), self.dtype)

    def _log_prob(self, x: Tensor) -> Tensor:
        if self.validate_args and x.dtype.is_floating:
            x = checked(x, lambda x: debugging.assert_equal(math.round(x), x), True)
        labels = math.cast(x, dtypes.int32)
        logits = self.logits + array.zeros_like(array.expand_dims(labels, -1), self.logits.dtype)
        labels += array.zeros_like(logits[..., 0], dtypes.int32)
        return -nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)

    def _cdf(self, x: Tensor) -> Tensor:
        """As in TensorFlow, the chance of a class below `x`, and not of `x` itself."""
        is_below = math.range(self.event_size) < array.expand_dims(math.cast(x, dtypes.int32), -1)
        return math.reduce_sum(self.probs * math.cast(is_below, self.probs.dtype), -1)

    def _mode(self) -> Tensor:
        return math.cast(math.argmax(self.logits, -1), self.dtype)


class OneHotCategorical(_Classes):
    """A class, as a one-hot vector."""

    __init__ = with_defaults(_Choice.__init__, name="OneHotCategorical")

    def _one_hot(self, classes: Tensor) -> Tensor:
        return array.one_hot(classes, array.size_along(self.logits, -1), dtype=self.dtype)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return self._one_hot(draw_classes(self.logits, n, seed))

    def _log_prob(self, x: Tensor) -> Tensor:
        x = math.cast(x, self.logits.dtype)
        x = summing_to_one(x, self.validate_args)
        return weighted_logs(x, nn.log_softmax(self.logits))

    def _mean(self) -> Tensor:
        return self.probs

    def _variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def _covariance(self) -> Tensor:
        return one_draw_covariance(self.probs)

    def _mode(self) -> Tensor:
        return self._one_hot(math.argmax(self.logits, -1))


@RegisterKL(Categorical, Categorical)
@RegisterKL(OneHotCategorical, OneHotCategorical)
def _between_classes(a: _Classes, b: _Classes, name: str | None = None) -> Tensor:
    return weighted_logs(nn.softmax(a.logits), nn.log_softmax(a.logits) - nn.log_softmax(b.logits))
