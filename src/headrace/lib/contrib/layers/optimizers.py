"""`optimize_loss`: from a loss to its training op, with clipping, noise and summaries."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from headrace.graph import (
    GraphKeys,
    IndexedSlices,
    Tensor,
    control_dependencies,
    convert_to_tensor,
    is_tensor,
)
from headrace.graph.scopes import get_collection
from headrace.lib.contrib.framework import assert_or_get_global_step
from headrace.lib.contrib.training.steps import scaled_gradient
from headrace.lib.summary import recording as summary
from headrace.lib.train import optimizers
from headrace.lib.variables import get_variable, initializers, trainable_variables, variable_scope
from headrace.ops import array, basics, math, random

Gradients = list[tuple[Any, Any]]

OPTIMIZER_CLS_NAMES: dict[str, Callable[..., Any]] = {
    "Adagrad": optimizers.AdagradOptimizer,
    "Adam": optimizers.AdamOptimizer,
    "Ftrl": optimizers.FtrlOptimizer,
    "Momentum": lambda learning_rate: optimizers.MomentumOptimizer(learning_rate, momentum=0.9),
    "RMSProp": optimizers.RMSPropOptimizer,
    "SGD": optimizers.GradientDescentOptimizer,
}
OPTIMIZER_SUMMARIES = [
    "learning_rate", "loss", "gradients", "gradient_norm", "global_gradient_norm",
]  # fmt: skip


def _rate(learning_rate: Any) -> Any:
    if learning_rate is None or (is_tensor(learning_rate) and learning_rate.shape.ndims == 0):
        return learning_rate
    if not isinstance(learning_rate, numbers.Real) or isinstance(learning_rate, numbers.Integral):
        raise ValueError(f"Learning rate should be 0d Tensor or float. Got {learning_rate!r}.")
    if learning_rate < 0:
        raise ValueError(f"Invalid learning_rate {learning_rate}.")
    start = initializers.Constant(learning_rate)
    return get_variable("learning_rate", [], initializer=start, trainable=False)


def _optimizer(optimizer: Any, rate: Any) -> Any:
    if isinstance(optimizer, optimizers.Optimizer):
        return optimizer
    if rate is None and isinstance(optimizer, str | type):
        raise ValueError(f"Learning rate is None, but should be specified for {optimizer}.")
    if isinstance(optimizer, str):
        if optimizer not in OPTIMIZER_CLS_NAMES:
            raise ValueError(
                f"Optimizer name should be one of [{', '.join(OPTIMIZER_CLS_NAMES)}], you provided "
                f"{optimizer}."
            )
        return OPTIMIZER_CLS_NAMES[optimizer](learning_rate=rate)
    if not callable(optimizer):
        raise ValueError(
            f"Unrecognized optimizer: give a name, a class, an instance or a function. Got "
            f"{optimizer!r}."
        )
    made = optimizer() if rate is None else optimizer(rate)
    if not isinstance(made, optimizers.Optimizer):
        raise ValueError(
            f"Unrecognized optimizer: function should return an Optimizer, not {made}."
        )
    return made


def _noisy(gradient: Any, scale: Any) -> Any:
    if gradient is None:
        return None
    gradient = convert_to_tensor(gradient)
    return gradient + random.truncated_normal(array.shape(gradient), dtype=gradient.dtype) * scale


def multiplied(gradients: Gradients, multipliers: Mapping[Any, Any]) -> Gradients:
    """The gradients, each scaled by the multiplier of its variable or of that one's name."""
    scaled = []
    for gradient, variable in gradients:
        factor = multipliers.get(variable, multipliers.get(variable.name))
        scaled.append((gradient if factor is None else scaled_gradient(gradient, factor), variable))
    return scaled


def _clipped(gradients: Gradients, limit: Any) -> Gradients:
    if callable(limit):
        return list(limit(gradients))
    if not isinstance(limit, numbers.Real):
        raise ValueError(f"Unknown type {type(limit)} for clip_gradients")
    clipped, _ = math.clip_by_global_norm([gradient for gradient, _ in gradients], limit)
    return list(zip(clipped, (variable for _, variable in gradients), strict=True))


def _summarize_each(gradients: Gradients, summaries: Sequence[str]) -> None:
    for gradient, variable in gradients:
        if gradient is not None:
            values = gradient.values if isinstance(gradient, IndexedSlices) else gradient
            name = variable.name.replace(":", "_")
            if "gradients" in summaries:
                summary.histogram(f"gradients/{name}", values)
            if "gradient_norm" in summaries:
                summary.scalar(f"gradient_norm/{name}", math.global_norm([values]))


def optimize_loss(
    loss: Any,
    global_step: Any,
    learning_rate: Any,
    optimizer: Any,
    gradient_noise_scale: Any = None,
    gradient_multipliers: Mapping[Any, Any] | None = None,
    clip_gradients: Any = None,
    learning_rate_decay_fn: Callable[[Any, Any], Any] | None = None,
    update_ops: Sequence[Any] | None = None,
    variables: Sequence[Any] | None = None,
    name: str | None = None,
    summaries: Sequence[str] | None = None,
    colocate_gradients_with_ops: bool = False,
    increment_global_step: bool = True,
) -> Tensor:
    """The loss, as a tensor that takes a training step when it is run.

    `optimizer` is a name, a class, an instance, or a function of the rate. `clip_gradients` is a
    global norm, or a function of the (gradient, variable) pairs. `update_ops` run first, and
    default to that collection.
    """
    loss = convert_to_tensor(loss)
    if loss.dims is not None and loss.dims != ():
        raise ValueError(f"Expected scalar for the loss {loss.name}, got shape {loss.shape}.")
    global_step = assert_or_get_global_step(global_step_tensor=global_step)
    if summaries is None:
        summaries = ["loss", "learning_rate", "global_gradient_norm"]
    if unknown := [kind for kind in summaries if kind not in OPTIMIZER_SUMMARIES]:
        raise ValueError(
            f"Summaries should be one of [{', '.join(OPTIMIZER_SUMMARIES)}], you provided "
            f"{unknown[0]}."
        )
    shows_norm = "global_gradient_norm" in summaries or "gradient_norm" in summaries

    with variable_scope(name, "OptimizeLoss", [loss, global_step]):
        if update_ops is None:
            update_ops = get_collection(GraphKeys.UPDATE_OPS)
        if update_ops:
            with control_dependencies(update_ops):
                loss = basics.identity(loss)
        rate = _rate(learning_rate)
        if rate is not None and learning_rate_decay_fn is not None:
            if global_step is None:
                raise ValueError("global_step is required for learning_rate_decay_fn.")
            rate = learning_rate_decay_fn(rate, global_step)
            if "learning_rate" in summaries:
                summary.scalar("learning_rate", rate)
        optimizer = _optimizer(optimizer, rate)
        gradients = optimizer.compute_gradients(
            loss,
            trainable_variables() if variables is None else variables,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
        )
        if gradient_noise_scale is not None:
            gradients = [(_noisy(g, gradient_noise_scale), v) for g, v in gradients]
        if gradient_multipliers is not None:
            gradients = multiplied(gradients, gradient_multipliers)
        if shows_norm:
            summary.scalar("global_norm/gradient_norm", math.global_norm([g for g, _ in gradients]))
        if clip_gradients is not None:
            gradients = _clipped(gradients, clip_gradients)
        if "loss" in summaries:
            summary.scalar("loss", loss)
        _summarize_each(gradients, summaries)
        if clip_gradients is not None and shows_norm:
            norm = math.global_norm([gradient for gradient, _ in gradients])
            summary.scalar("global_norm/clipped_gradient_norm", norm)
        counted = global_step if increment_global_step else None
        with control_dependencies([optimizer.apply_gradients(gradients, counted, name="train")]):
            return basics.identity(loss, name="control_dependency")
