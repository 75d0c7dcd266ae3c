"""What every distribution is, and the divergence between two."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from headrace.base import dtypes
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph import (
    Tensor,
    constant_value,
    control_dependencies,
    convert_to_tensor,
    is_tensor,
    name_scope,
)
from headrace.ops import array, debugging, math
from headrace.ops.basics import identity


class ReparameterizationType(NamedTuple):
    """Whether gradients flow from samples to parameters."""

    rep_type: str


FULLY_REPARAMETERIZED = ReparameterizationType("FULLY_REPARAMETERIZED")
NOT_REPARAMETERIZED = ReparameterizationType("NOT_REPARAMETERIZED")

# What stands in for a method that a subclass lacks: another one, and a function of its result.
_BY_WAY_OF: dict[str, tuple[str, Callable[[Tensor], Tensor]]] = {
    "prob": ("log_prob", math.exp),
    "log_prob": ("prob", math.log),
    "cdf": ("log_cdf", math.exp),
    "log_cdf": ("cdf", math.log),
    "survival_function": ("cdf", lambda cdf: 1 - cdf),
    "log_survival_function": ("cdf", lambda cdf: math.log1p(-cdf)),
    "variance": ("stddev", math.square),
    "stddev": ("variance", math.sqrt),
}


def _of_a_value(method: str) -> Any:
    def function(self: Distribution, value: Any, name: str = method) -> Tensor:
        with self._name_scope(name):
            preferred = self.dtype if self.dtype.is_floating else None
            return self._compute(method, convert_to_tensor(value, preferred_dtype=preferred))

    function.__name__ = method
    return function


def _statistic(method: str) -> Any:
    def function(self: Distribution, name: str = method) -> Tensor:
        with self._name_scope(name):
            return self._compute(method)

    function.__name__ = method
    return function


def as_parameters(*values: Any) -> list[Tensor]:
    """Tensors of one floating dtype, which is that of the first that has one."""
    typed = [x for x in values if is_tensor(x)] or [x for x in values if isinstance(x, np.ndarray)]
    dtype = dtypes.as_dtype(typed[0].dtype).base_dtype if typed else dtypes.float32
    if not dtype.is_floating:
        raise ValueError(f"Expected floating point type, got {dtype.name}. Convert with tf.cast.")
    return [convert_to_tensor(x, dtype) for x in values]


def checked(x: Tensor, check: Callable[[Tensor], Any], is_wanted: bool) -> Tensor:
    if not is_wanted:
        return x
    with control_dependencies([check(x)]):
        return identity(x)


def positive(x: Tensor, validate_args: bool) -> Tensor:
    return checked(x, debugging.assert_positive, validate_args)


def summing_to_one(x: Tensor, validate_args: bool) -> Tensor:
    return checked(x, lambda x: debugging.assert_near(math.reduce_sum(x, -1), 1.0), validate_args)


def other_seed(seed: int | None) -> int | None:
    """The seed for a second draw that must be independent of the first."""
    return None if seed is None else (seed * 1_000_003 + 1) % 2**31


class Distribution:
    """A batch of distributions. Samples have the shape `sample + batch + event`.

    A subclass defines `_sample_n` and whichever of `_log_prob`, `_cdf`, `_mean` and so on it has.
    Its shapes are by default those of its `graph_parents`, broadcast together.
    """

    #: How many of the parameters' last axes belong to one distribution.
    _parameter_rank = 0

    def __init__(
        self,
        dtype: Any,
        reparameterization_type: ReparameterizationType,
        validate_args: bool,
        allow_nan_stats: bool,
        parameters: dict[str, Any] | None = None,
        graph_parents: list[Tensor] | None = None,
        name: str | None = None,
    ) -> None:
        self._dtype, self._reparameterization_type = dtype, reparameterization_type
        self._validate_args, self._allow_nan_stats = validate_args, allow_nan_stats
        self._parameters, self._graph_parents = parameters or {}, graph_parents or []
        with name_scope(name or type(self).__name__) as self._name:
            pass

    def _declare(self, given: dict[str, Any], *parents: Tensor, dtype: Any = None) -> None:
        """`__init__` from a constructor's `locals()`. A `dtype` says that samples are discrete."""
        Distribution.__init__(
            self,
            dtypes.as_dtype(dtype or parents[0].dtype).base_dtype,
            NOT_REPARAMETERIZED if dtype else FULLY_REPARAMETERIZED,
            given["validate_args"],
            given.get("allow_nan_stats", True),
            given,
            list(parents),
            given["name"],
        )
        _ = self.batch_shape  # parameters that do not broadcast are refused now

    name = property(lambda self: self._name)
    dtype = property(lambda self: self._dtype)
    reparameterization_type = property(lambda self: self._reparameterization_type)
    validate_args = property(lambda self: self._validate_args)
    allow_nan_stats = property(lambda self: self._allow_nan_stats)
    batch_shape = property(lambda self: as_shape(self._batch_shape()))
    event_shape = property(lambda self: as_shape(self._event_shape()))

    @property
    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments."""
        names = inspect.signature(type(self)).parameters
        return {name: value for name, value in self._parameters.items() if name in names}

    def copy(self, **override_parameters_kwargs: Any) -> Self:
        return type(self)(**self.parameters | override_parameters_kwargs)

    def __repr__(self) -> str:
        shapes = f"batch_shape={self.batch_shape} event_shape={self.event_shape}"
        return f"<tf.distributions.{type(self).__name__} {self.name!r} {shapes}>"

    def _name_scope(self, name: str) -> Any:
        return name_scope(self.name.rstrip("/") + "/" + name, values=self._graph_parents)

    # Shapes

    def _joint_shape(self) -> TensorShape:
        shapes = [parent.shape for parent in self._graph_parents]
        return reduce(array.broadcast_static_shape, shapes) if shapes else TensorShape(None)

    def _joint_shape_tensor(self) -> Tensor:
        return reduce(array.broadcast_dynamic_shape, map(array.shape, self._graph_parents))

    def _batch_shape(self) -> TensorShape:
        return self._joint_shape()[: -self._parameter_rank or None]

    def _batch_shape_tensor(self) -> Tensor:
        return self._joint_shape_tensor()[: -self._parameter_rank or None]

    def _event_shape(self) -> TensorShape:
        return self._joint_shape()[-1:].with_rank(1) if self._parameter_rank else TensorShape([])

    def _event_shape_tensor(self) -> Tensor:
        return array.reshape(self._joint_shape_tensor()[-1], [1])

    def _shape_tensor(self, known: TensorShape, compute: Callable[[], Tensor], name: str) -> Tensor:
        with self._name_scope(name):
            if known.is_fully_defined():
                return convert_to_tensor(known.as_list(), dtypes.int32)
            return compute()

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        return self._shape_tensor(self.batch_shape, self._batch_shape_tensor, name)

    def event_shape_tensor(self, name: str = "event_shape_tensor") -> Tensor:
        return self._shape_tensor(self.event_shape, self._event_shape_tensor, name)

    def is_scalar_batch(self, name: str = "is_scalar_batch") -> Tensor:
        return math.equal(array.size(self.batch_shape_tensor()), 0, name)

    def is_scalar_event(self, name: str = "is_scalar_event") -> Tensor:
        return math.equal(array.size(self.event_shape_tensor()), 0, name)

    def _draws_shape(self, n: Any) -> Tensor:
        return array.concat([[n], self.batch_shape_tensor(), self.event_shape_tensor()], 0)

    def _spread(self, x: Any) -> Tensor:
        """`x`, broadcast to the shape of the parameters."""
        return reduce(lambda y, parent: y + array.zeros_like(parent), self._graph_parents, x)

    def _defined_where(self, is_defined: Tensor, value: Tensor) -> Tensor:
        if self.allow_nan_stats:
            return array.where_v2(is_defined, value, convert_to_tensor(np.nan, value.dtype))
        words = [f"This statistic of {self.name} is not defined for some of its parameters."]
        return checked(value, lambda _: debugging.Assert(math.reduce_all(is_defined), words), True)

    # Samples and statistics

    def _sample_n(self, n: Any, seed: int | None = None) -> Tensor:
        raise NotImplementedError(f"sample_n is not implemented: {type(self).__name__}")

    def sample(
        self, sample_shape: Any = (), seed: int | None = None, name: str = "sample"
    ) -> Tensor:
        with self._name_scope(name):
            shape = array.reshape(convert_to_tensor(sample_shape, dtypes.int32), [-1])
            known = constant_value(shape)
            draws = self._sample_n(
                math.reduce_prod(shape) if known is None else int(known.prod()), seed
            )
            draws = array.reshape(draws, array.concat([shape, array.shape(draws)[1:]], 0))
            if (rank := shape.shape.num_elements()) is not None:
                leading = TensorShape([None] * rank if known is None else known.tolist())
                draws.set_shape(leading.concatenate(self.batch_shape).concatenate(self.event_shape))
            return draws

    def _compute(self, method: str, *value: Tensor) -> Tensor:
        if own := getattr(self, f"_{method}", None):
            return own(*value)
        other, finish = _BY_WAY_OF.get(method, (method, identity))
        if not hasattr(self, f"_{other}"):
            raise NotImplementedError(f"{method} is not implemented: {type(self).__name__}")
        return finish(self._compute(other, *value))

    prob, log_prob = _of_a_value("prob"), _of_a_value("log_prob")
    cdf, log_cdf, quantile = _of_a_value("cdf"), _of_a_value("log_cdf"), _of_a_value("quantile")
    survival_function = _of_a_value("survival_function")
    log_survival_function = _of_a_value("log_survival_function")
    mean, mode, entropy = _statistic("mean"), _statistic("mode"), _statistic("entropy")
    variance, stddev = _statistic("variance"), _statistic("stddev")
    covariance = _statistic("covariance")

    def kl_divergence(self, other: Distribution, name: str = "kl_divergence") -> Tensor:
        return kl_divergence(self, other, self.allow_nan_stats, name)

    def cross_entropy(self, other: Distribution, name: str = "cross_entropy") -> Tensor:
        with self._name_scope(name):
            return self.entropy() + self.kl_divergence(other)


_DIVERGENCES: dict[tuple[type, type], Callable[..., Tensor]] = {}


class RegisterKL:
    """A decorator for `function(a, b, name=None)`, the divergence between two classes."""

    def __init__(self, dist_cls_a: type, dist_cls_b: type) -> None:
        self._key = dist_cls_a, dist_cls_b

    def __call__(self, kl_fn: Callable[..., Tensor]) -> Callable[..., Tensor]:
        if not callable(kl_fn):
            raise TypeError(f"kl_fn must be callable, received: {kl_fn}")
        if _DIVERGENCES.setdefault(self._key, kl_fn) is not kl_fn:
            a, b = (cls.__name__ for cls in self._key)
            raise ValueError(f"KL({a} || {b}) has already been registered.")
        return kl_fn


def kl_divergence(
    distribution_a: Any, distribution_b: Any, allow_nan_stats: bool = True, name: str | None = None
) -> Tensor:
    """KL(a || b), by the function that is registered for the nearest of their classes."""
    first, second = type(distribution_a).__mro__, type(distribution_b).__mro__
    pairs = [(a, b) for a, b in _DIVERGENCES if a in first and b in second]
    if not pairs:
        raise NotImplementedError(
            "No KL(distribution_a || distribution_b) registered for distribution_a type "
            f"{first[0].__name__} and distribution_b type {second[0].__name__}"
        )
    nearest = min(pairs, key=lambda p: (first.index(p[0]) + second.index(p[1]), first.index(p[0])))
    with name_scope(name, "KullbackLeibler"):
        result = _DIVERGENCES[nearest](distribution_a, distribution_b, name=name)
        words = [f"KL calculation between {distribution_a} and {distribution_b} returned NaN"]
        return checked(
            result,
            lambda x: debugging.Assert(~math.reduce_any(math.is_nan(x)), words),
            not allow_nan_stats,
        )
