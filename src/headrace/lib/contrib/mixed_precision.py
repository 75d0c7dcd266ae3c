"""`tf.contrib.mixed_precision`: loss scaling for models that choose float16 themselves."""

from __future__ import annotations

import abc
from collections.abc import Iterable
from typing import Any

from headrace.base import dtypes
from headrace.graph import Operation, Tensor, control_dependencies, convert_to_tensor, name_scope
from headrace.lib import variables
from headrace.lib.train.mixed_precision.optimizer import scaled_gradients
from headrace.lib.train.mixed_precision.scales import all_finite, grown
from headrace.lib.train.optimizers.base import Optimizer
from headrace.ops import array, basics, math
from headrace.ops.control.branching import cond


class LossScaleManager(metaclass=abc.ABCMeta):
    """Keeps the number by which a loss is multiplied."""

    @abc.abstractmethod
    def get_loss_scale(self) -> Any:
        """The current scale, as a float32 scalar."""

    @abc.abstractmethod
    def update_loss_scale(self, finite_grads: Any) -> Any:
        """An op that adapts the scale to whether a step's gradients were all finite."""


class FixedLossScaleManager(LossScaleManager):
    """A scale that never changes."""

    def __init__(self, loss_scale: float) -> None:
        if loss_scale < 1:
            raise ValueError("loss scale must be at least 1.")
        self._loss_scale = convert_to_tensor(loss_scale, dtypes.float32)

    def get_loss_scale(self) -> Tensor:
        return self._loss_scale

    def update_loss_scale(self, finite_grads: Any) -> Operation:
        return basics.no_op()


class ExponentialUpdateLossScaleManager(LossScaleManager):
    """Grows after a run of finite steps, and shrinks after some that are not, in a row or not."""

    def __init__(
        self,
        init_loss_scale: float,
        incr_every_n_steps: int,
        decr_every_n_nan_or_inf: int = 2,
        incr_ratio: float = 2,
        decr_ratio: float = 0.8,
    ) -> None:
        self._incr_every_n_steps, self._incr_ratio = incr_every_n_steps, incr_ratio
        self._decr_every_n_nan_or_inf, self._decr_ratio = decr_every_n_nan_or_inf, decr_ratio
        start = convert_to_tensor(init_loss_scale, dtypes.float32)
        self._loss_scale = variables.Variable(start, name="loss_scale", trainable=False)
        self._num_good_steps = variables.Variable(0, name="good_steps", trainable=False)
        self._num_bad_steps = variables.Variable(0, name="bad_steps", trainable=False)

    def get_loss_scale(self) -> Any:
        return self._loss_scale

    def update_loss_scale(self, finite_grads: Any) -> Operation:
        with name_scope("cond"):  # as in `DynamicLossScale.update`
            is_good, scale = convert_to_tensor(finite_grads), convert_to_tensor(self._loss_scale)
            good = (self._num_good_steps + 1) * math.cast(is_good, dtypes.int32)
            bad = self._num_bad_steps + math.cast(~is_good, dtypes.int32)
            grows = is_good & (good >= self._incr_every_n_steps)
            shrinks = ~is_good & (bad >= self._decr_every_n_nan_or_inf)
            others = array.where(shrinks, math.maximum(scale * self._decr_ratio, 1.0), scale)
            goes_on = math.cast(~(grows | shrinks), dtypes.int32)
            return basics.group(
                self._loss_scale.assign(array.where(grows, grown(scale, self._incr_ratio), others)),
                self._num_good_steps.assign(good * goes_on),
                self._num_bad_steps.assign(bad * goes_on),
            )


class LossScaleOptimizer(Optimizer):
    """Has `opt` differentiate a scaled loss, and skips steps whose gradients are not finite."""

    compute_gradients = scaled_gradients

    def __init__(self, opt: Optimizer, loss_scale_manager: LossScaleManager) -> None:
        super().__init__(False, "LossScaleOptimizer")
        self._opt = self._optimizer = opt
        self._loss_scale_manager = loss_scale_manager

    def _scale(self) -> Any:
        return self._loss_scale_manager.get_loss_scale()

    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: Any = None, name: str | None = None
    ) -> Any:
        pairs = list(grads_and_vars)
        is_finite = all_finite(grad for grad, _ in pairs)
        step = cond(
            is_finite, lambda: self._opt.apply_gradients(pairs, global_step, name), basics.no_op
        )
        with control_dependencies([step]):
            return self._loss_scale_manager.update_loss_scale(is_finite)
