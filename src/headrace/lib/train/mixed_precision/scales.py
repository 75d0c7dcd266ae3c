"""Factors for a loss, which keep small gradients from becoming zero in float16."""

from __future__ import annotations

import abc
from collections.abc import Iterable
from typing import Any

from headrace.base import dtypes, nest
from headrace.graph import IndexedSlices, Operation, Tensor, convert_to_tensor, name_scope
from headrace.lib import variables
from headrace.lib.tracking import Trackable
from headrace.ops import array, basics, math


def all_finite(grads: Iterable[Any]) -> Tensor:
    """Whether no gradient holds an infinity or a NaN. Those that are None do not count."""
    dense = [g.values if isinstance(g, IndexedSlices) else g for g in grads if g is not None]
    verdicts = [math.reduce_all(math.is_finite(grad)) for grad in dense]
    return math.reduce_all(convert_to_tensor(verdicts, dtypes.bool))


def grown(scale: Tensor, factor: Any) -> Tensor:
    """The product, unless that overflows."""
    product = scale * factor
    return array.where(math.is_finite(product), product, scale)


class LossScale(Trackable, metaclass=abc.ABCMeta):
    """The number by which a loss is multiplied, and its gradients are then divided."""

    def __init__(self) -> None:
        self._weights: dict[str, Any] = {}

    @abc.abstractmethod
    def __call__(self) -> Tensor:
        """The current scale, as a float32 scalar."""

    @abc.abstractmethod
    def update(self, grads: Any) -> tuple[Any, Any]:
        """An op that adapts the scale to the unscaled `grads`, and whether to apply those."""

    @abc.abstractmethod
    def get_config(self) -> dict[str, Any]:
        """The arguments that would make it again."""

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> LossScale:
        return cls(**config)

    def _add_weight(self, name: str, initial_value: Any, dtype: Any = None) -> Any:
        if name in self._weights:
            raise RuntimeError(f"Duplicate variables detected: this loss scale has a {name!r}.")
        self._weights[name] = variables.Variable(
            initial_value, name=name, dtype=dtype, trainable=False, use_resource=True
        )
        return self._weights[name]

    def _dependencies(self) -> dict[str, Any]:
        return dict(self._weights)


class FixedLossScale(LossScale):
    """A scale that never changes, and that skips no step."""

    def __init__(self, loss_scale_value: float) -> None:
        super().__init__()
        if not isinstance(loss_scale_value, int | float):
            raise ValueError("loss_scale_value must be a Python int or float.")
        if loss_scale_value < 1:
            raise ValueError("loss_scale_value must be at least 1.")
        self._loss_scale_value = float(loss_scale_value)

    def __call__(self) -> Tensor:
        return convert_to_tensor(self._loss_scale_value)

    def update(self, grads: Any) -> tuple[Operation, bool]:
        return basics.no_op(), True

    def get_config(self) -> dict[str, Any]:
        return {"loss_scale_value": self._loss_scale_value}

    def __repr__(self) -> str:
        return f"FixedLossScale({self._loss_scale_value})"


class DynamicLossScale(LossScale):
    """Grows after `increment_period` finite steps in a row. Any other is skipped and shrinks it."""

    initial_loss_scale = property(lambda self: self._initial_loss_scale)
    increment_period = property(lambda self: self._increment_period)
    multiplier = property(lambda self: self._multiplier)

    def __init__(
        self,
        initial_loss_scale: float = 2**15,
        increment_period: int = 2000,
        multiplier: float = 2.0,
    ) -> None:
        super().__init__()
        self._initial_loss_scale, self._multiplier = float(initial_loss_scale), float(multiplier)
        self._increment_period = int(increment_period)
        self._current_loss_scale = self._add_weight(
            "current_loss_scale", self._initial_loss_scale, dtypes.float32
        )
        self._num_good_steps = self._add_weight("good_steps", 0, dtypes.int64)

    def __call__(self) -> Tensor:
        return convert_to_tensor(self._current_loss_scale)

    def update(self, grads: Any) -> tuple[Operation, Tensor]:
        is_finite = all_finite(nest.flatten(grads))
        # TensorFlow has a cond here. Its name decides those of variables made in later ones.
        with name_scope("cond"):
            scale, streak = self(), self._num_good_steps + 1
            is_due = streak >= self._increment_period
            kept = array.where(is_due, grown(scale, self._multiplier), scale)
            scale = array.where(is_finite, kept, math.maximum(scale / self._multiplier, 1.0))
            streak *= math.cast(is_finite & ~is_due, dtypes.int64)
            writes = self._current_loss_scale.assign(scale), self._num_good_steps.assign(streak)
            return basics.group(*writes), is_finite

    def get_config(self) -> dict[str, Any]:
        names = "initial_loss_scale", "increment_period", "multiplier"
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return f"DynamicLossScale({', '.join(f'{k}={v}' for k, v in self.get_config().items())})"


def get(identifier: Any) -> LossScale | None:
    """The scale that a number, "dynamic" or a `LossScale` stands for. None stays None."""
    if isinstance(identifier, int | float):
        return FixedLossScale(identifier)
    if identifier is None or isinstance(identifier, LossScale):
        return identifier
    if isinstance(identifier, str) and identifier == "dynamic":
        return DynamicLossScale()
    raise ValueError(
        f"Could not interpret loss scale identifier: {identifier}. Give a Python number, "
        "'dynamic' or a LossScale."
    )


def get_loss_scale_weights(loss_scale: LossScale) -> Iterable[Any]:
    """Its variables."""
    return loss_scale._weights.values()
