"""Optimizers that scale the loss, and the switch that has GPUs compute in float16."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from headrace.base import logging
from headrace.graph import IndexedSlices, Tensor, convert_to_tensor
from headrace.lib.train.mixed_precision import scales
from headrace.lib.train.optimizers.base import Optimizer, Pairs
from headrace.ops import basics, math
from headrace.ops.control.branching import cond
from headrace.runtime.session import precision_switch


def scaled_gradients(
    self: Any,
    loss: Any,
    var_list: Any = None,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    grad_loss: Any = None,
) -> Pairs:
    """The gradients of `loss`, found by `_optimizer` for the loss times `_scale()`."""
    loss, scale = self._call_if_callable(loss), self._scale()
    pairs = self._optimizer.compute_gradients(
        loss * math.cast(scale, loss.dtype.base_dtype),
        var_list=var_list,
        gate_gradients=gate_gradients,
        aggregation_method=aggregation_method,
        colocate_gradients_with_ops=colocate_gradients_with_ops,
        grad_loss=grad_loss,
    )
    inverse = 1 / scale
    return [(None if grad is None else _times(grad, inverse), var) for grad, var in pairs]


def _times(grad: Any, factor: Tensor) -> Any:
    if isinstance(grad, IndexedSlices):
        return IndexedSlices(_times(grad.values, factor), grad.indices, grad.dense_shape)
    return grad * math.cast(factor, grad.dtype.base_dtype)


class MixedPrecisionLossScaleOptimizer(Optimizer):
    """Has `opt` differentiate a scaled loss, and take the steps that `loss_scale` allows."""

    compute_gradients = scaled_gradients

    def __init__(self, opt: Optimizer, loss_scale: Any) -> None:
        if not isinstance(opt, Optimizer):
            raise ValueError(f'"opt" must be an instance of Optimizer, but got: {type(opt)}')
        super().__init__(opt._use_locking, opt.get_name())
        if (scale := scales.get(loss_scale)) is None:
            raise TypeError("loss_scale must be a number, 'dynamic' or a LossScale, and not None.")
        self._optimizer, self._loss_scale = opt, scale

    def _scale(self) -> Any:
        return self._loss_scale()

    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: Any = None, name: str | None = None
    ) -> Any:
        """An op that also adapts a `DynamicLossScale`.

        A step that is skipped leaves `global_step` as it is.
        """
        pairs = list(grads_and_vars)
        apply = functools.partial(self._optimizer.apply_gradients, pairs, global_step)
        if not isinstance(self._loss_scale, scales.DynamicLossScale):  # as in TensorFlow
            return apply(name)
        name = name or self.get_name()
        update, should_apply = self._loss_scale.update([grad for grad, _ in pairs])
        step = cond(convert_to_tensor(should_apply), lambda: apply(f"{name}-wrapped"), basics.no_op)
        return basics.group(step, update, name=name)

    def _dependencies(self) -> dict[str, Any]:
        return {"base_optimizer": self._optimizer, "loss_scale": self._loss_scale}


def enable_mixed_precision_graph_rewrite(
    opt: Optimizer, loss_scale: Any = "dynamic"
) -> MixedPrecisionLossScaleOptimizer:
    """Sessions made from now on use float16 on GPUs. Gives `opt` with a scale for its loss."""
    if isinstance(opt, MixedPrecisionLossScaleOptimizer):
        raise ValueError(
            '"opt" must not already be an instance of a MixedPrecisionLossScaleOptimizer. Pass '
            "the optimizer that it wraps."
        )
    wrapped = MixedPrecisionLossScaleOptimizer(opt, loss_scale)
    if precision_switch.non_mixed_precision_session_created:
        logging.warning(
            "You already have existing Sessions that do not use mixed precision. They stay in "
            "float32: call enable_mixed_precision_graph_rewrite() before making a session."
        )
    precision_switch.mixed_precision_graph_rewrite_is_enabled = True
    return wrapped


def disable_mixed_precision_graph_rewrite() -> None:
    """Sessions made from now on stay in float32. Optimizers go on scaling their losses."""
    precision_switch.mixed_precision_graph_rewrite_is_enabled = False
