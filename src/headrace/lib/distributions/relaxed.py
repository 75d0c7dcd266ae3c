"""Smooth stand-ins for discrete draws (Maddison et al., 2016; Jang et al., 2016)."""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor
from headrace.lib.distributions.base import Distribution, as_parameters, positive
from headrace.lib.distributions.discrete import logits_and_probs
from headrace.lib.distributions.location_scale import Logistic, open_uniform
from headrace.lib.signatures import with_defaults
from headrace.ops import array, math, nn


class _Relaxed(Distribution):
    def _declare_relaxed(self, given: dict[str, Any]) -> None:
        validates, is_vector = given["validate_args"], self._parameter_rank == 1
        self.logits, self.probs = logits_and_probs(
            given["logits"], given["probs"], is_vector, validates
        )
        if given.get("dtype") not in (None, self.logits.dtype):
            raise ValueError(f"dtype must be that of the logits, {self.logits.dtype.name}.")
        self.temperature = positive(as_parameters(self.logits, given["temperature"])[1], validates)
        self._heat = array.expand_dims(self.temperature, -1) if is_vector else self.temperature
        self._declare(given, self.logits, self._heat)


class RelaxedBernoulli(_Relaxed):
    """A fraction that is nearer to zero or one, the lower the `temperature`."""

    def __init__(
        self,
        temperature: Any,
        logits: Any = None,
        probs: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "RelaxedBernoulli",
    ) -> None:
        self._declare_relaxed(dict(locals()))
        self.distribution = Logistic(self.logits / self._heat, 1 / self._heat)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return math.sigmoid(self.distribution.sample(n, seed))

    def _log_prob(self, x: Tensor) -> Tensor:
        ones, zeros = math.log(x), math.log1p(-x)
        return self.distribution.log_prob(ones - zeros) - ones - zeros


class ExpRelaxedOneHotCategorical(_Relaxed):
    """The logarithm of a `RelaxedOneHotCategorical`, which does not underflow."""

    _parameter_rank = 1

    def __init__(
        self,
        temperature: Any,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "ExpRelaxedOneHotCategorical",
    ) -> None:
        self._declare_relaxed(dict(locals()))

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        gumbel = -math.log(-math.log(open_uniform(self._draws_shape(n), self.dtype, seed)))
        return nn.log_softmax((self.logits + gumbel) / self._heat)

    def _log_prob(self, x: Tensor) -> Tensor:
        classes = math.cast(self.event_shape_tensor()[0], self.dtype)
        scaling = math.lgamma(classes) + (classes - 1) * math.log(self.temperature)
        return scaling + math.reduce_sum(nn.log_softmax(self.logits - x * self._heat), -1)


class RelaxedOneHotCategorical(ExpRelaxedOneHotCategorical):
    """The Gumbel-softmax: fractions that are nearer to one-hot, the lower the `temperature`."""

    __init__ = with_defaults(ExpRelaxedOneHotCategorical.__init__, name="RelaxedOneHotCategorical")

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return math.exp(super()._sample_n(n, seed))

    def _log_prob(self, x: Tensor) -> Tensor:
        logs = math.log(x)
        return super()._log_prob(logs) - math.reduce_sum(logs, -1)
