"""Distributions that are made of others."""

from __future__ import annotations

from typing import Any

from headrace.base.shapes import TensorShape
from headrace.graph import Tensor
from headrace.lib.distributions.base import (
    NOT_REPARAMETERIZED,
    Distribution,
    RegisterKL,
    other_seed,
)
from headrace.lib.distributions.discrete import Categorical, draw_classes
from headrace.ops import array, math, nn


class Independent(Distribution):
    """Takes the last batch axes of a distribution as one event: by default all but the first."""

    def __init__(
        self,
        distribution: Distribution,
        reinterpreted_batch_ndims: int | None = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        given, rank, count = (
            dict(locals()),
            distribution.batch_shape.rank,
            reinterpreted_batch_ndims,
        )
        count = max(len(distribution.batch_shape) - 1, 0) if count is None else count
        if rank is not None and count > rank:
            raise ValueError(
                f"reinterpreted_batch_ndims({count}) cannot exceed distribution.batch_ndims({rank})"
            )
        self.distribution, self.reinterpreted_batch_ndims = distribution, count
        self._kept = slice(-count or None)
        self._moved = slice(-count, None) if count else slice(0)
        kind, allows_nan = distribution.reparameterization_type, distribution.allow_nan_stats
        super().__init__(distribution.dtype, kind, validate_args, allows_nan, given, name=name)

    def _batch_shape(self) -> TensorShape:
        return self.distribution.batch_shape[self._kept]

    def _batch_shape_tensor(self) -> Tensor:
        return self.distribution.batch_shape_tensor()[self._kept]

    def _event_shape(self) -> TensorShape:
        return self.distribution.batch_shape[self._moved].concatenate(self.distribution.event_shape)

    def _event_shape_tensor(self) -> Tensor:
        moved = self.distribution.batch_shape_tensor()[self._moved]
        return array.concat([moved, self.distribution.event_shape_tensor()], 0)

    def _summed(self, x: Tensor) -> Tensor:
        return math.reduce_sum(x, list(range(-self.reinterpreted_batch_ndims, 0)))

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        return self.distribution.sample(n, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._summed(self.distribution.log_prob(x))

    def _entropy(self) -> Tensor:
        return self._summed(self.distribution.entropy())

    def _mean(self) -> Tensor:
        return self.distribution.mean()

    def _mode(self) -> Tensor:
        return self.distribution.mode()

    def _variance(self) -> Tensor:
        return self.distribution.variance()


@RegisterKL(Independent, Independent)
def _between_independents(a: Independent, b: Independent, name: str | None = None) -> Tensor:
    if a.reinterpreted_batch_ndims != b.reinterpreted_batch_ndims:
        raise ValueError(f"Event shapes do not match: {a.event_shape} and {b.event_shape}.")
    return a._summed(a.distribution.kl_divergence(b.distribution))


class _Mixture(Distribution):
    """A subclass gives its components' results along an axis just before those of the event."""

    def _declare_mixture(self, given: dict[str, Any], chooser: Any, component: Any) -> None:
        if not isinstance(chooser, Categorical):
            raise TypeError(f"cat must be a Categorical distribution, but saw: {chooser}")
        self._chooser, self._component = chooser, component
        self._axis = -1 - len(component.event_shape)
        options = given["validate_args"], given["allow_nan_stats"], given
        super().__init__(component.dtype, NOT_REPARAMETERIZED, *options, name=given["name"])

    def _statistics(self, method: str) -> Tensor:
        raise NotImplementedError

    def _log_probs(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _draws(self, n: Any, seed: int | None) -> Tensor:
        raise NotImplementedError

    def _event_shape(self) -> TensorShape:
        return self._component.event_shape

    def _event_shape_tensor(self) -> Tensor:
        return self._component.event_shape_tensor()

    def _weighted(self, weights: Tensor, values: Tensor) -> Tensor:
        return math.reduce_sum(weights[(..., *[None] * (-1 - self._axis))] * values, self._axis)

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        classes = self._chooser.event_size
        shape = array.concat([self.batch_shape_tensor(), [classes]], 0)
        chosen = draw_classes(array.broadcast_to(self._chooser.logits, shape), n, seed)
        draws = self._draws(n, other_seed(seed))
        return self._weighted(array.one_hot(chosen, classes, dtype=self.dtype), draws)

    def _log_prob(self, x: Tensor) -> Tensor:
        return math.reduce_logsumexp(self._log_probs(x) + nn.log_softmax(self._chooser.logits), -1)

    def _mean(self) -> Tensor:
        return self._weighted(self._chooser.probs, self._statistics("mean"))

    def _variance(self) -> Tensor:
        offsets = self._statistics("mean") - array.expand_dims(self._mean(), self._axis)
        spreads = self._statistics("variance") + math.square(offsets)
        return self._weighted(self._chooser.probs, spreads)


class Mixture(_Mixture):
    """One of a list of `components`, chosen by `cat`. `use_static_graph` is only a hint."""

    def __init__(
        self,
        cat: Categorical,
        components: list[Distribution],
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        use_static_graph: bool = False,
        name: str = "Mixture",
    ) -> None:
        if not components:
            raise ValueError("components must be a non-empty list or tuple")
        self._declare_mixture(dict(locals()), cat, components[0])
        self.cat, self.components, self.num_components = cat, list(components), len(components)
        if not cat.logits.shape[-1].is_compatible_with(len(components)):
            raise ValueError(
                f"cat.num_classes != len(components): {cat.logits.shape[-1]} vs. {len(components)}"
            )

    def _batch_shape(self) -> TensorShape:
        return self.cat.batch_shape.merge_with(self._component.batch_shape)

    def _batch_shape_tensor(self) -> Tensor:
        return self.cat.batch_shape_tensor()

    def _statistics(self, method: str) -> Tensor:
        return array.stack([getattr(each, method)() for each in self.components], self._axis)

    def _log_probs(self, x: Tensor) -> Tensor:
        return array.stack([each.log_prob(x) for each in self.components], -1)

    def _draws(self, n: Any, seed: int | None) -> Tensor:
        return array.stack([each.sample(n, seed) for each in self.components], self._axis)


class MixtureSameFamily(_Mixture):
    """One of the distributions along the last batch axis of `components_distribution`."""

    def __init__(
        self,
        mixture_distribution: Categorical,
        components_distribution: Distribution,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MixtureSameFamily",
    ) -> None:
        self._declare_mixture(dict(locals()), mixture_distribution, components_distribution)
        self.mixture_distribution = mixture_distribution
        self.components_distribution = components_distribution

    def _batch_shape(self) -> TensorShape:
        return self._component.batch_shape[:-1]

    def _batch_shape_tensor(self) -> Tensor:
        return self._component.batch_shape_tensor()[:-1]

    def _statistics(self, method: str) -> Tensor:
        return getattr(self._component, method)()

    def _log_probs(self, x: Tensor) -> Tensor:
        return self._component.log_prob(array.expand_dims(x, self._axis))

    def _draws(self, n: Any, seed: int | None) -> Tensor:
        return self._component.sample(n, seed)
