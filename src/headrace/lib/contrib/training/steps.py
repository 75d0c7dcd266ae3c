"""Building a training step, and running it to the end."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from headrace.base import logging
from headrace.graph import GraphKeys, IndexedSlices, Tensor, name_scope, scopes
from headrace.lib.summary import recording
from headrace.lib.train.optimizers import Optimizer
from headrace.lib.train.step_counter import get_or_create_global_step
from headrace.lib.train.supervised import MonitoredTrainingSession
from headrace.lib.variables import trainable_variables
from headrace.ops import basics, debugging, math

#: Gradients, each with its variable.
Pairs = list[tuple[Any, Any]]

#: As an argument, asks for the usual thing where None asks for none.
USE_DEFAULT: Any = 0


def is_default(argument: Any) -> bool:
    return isinstance(argument, int) and argument == USE_DEFAULT


def _changed(grad: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(grad, IndexedSlices):
        return grad.with_values(change(grad.values))
    return None if grad is None else change(grad)


def scaled_gradient(grad: Any, factor: Any) -> Any:
    return _changed(grad, lambda values: values * math.cast(factor, values.dtype))


def add_gradients_summaries(grads_and_vars: Iterable[Any]) -> list[Tensor]:
    """A histogram and the norm of each gradient."""
    summaries = []
    for grad, var in grads_and_vars:
        if grad is None:
            logging.info("Var %s has no gradient", var.op.name)
            continue
        values = grad.values if isinstance(grad, IndexedSlices) else grad
        summaries.append(recording.histogram(f"{var.op.name}_gradient", values))
        norm = math.global_norm([values])
        summaries.append(recording.scalar(f"{var.op.name}_gradient_norm", norm))
    return summaries


def clip_gradient_norms(gradients_to_variables: Iterable[Any], max_norm: Any) -> Pairs:
    """Clip each gradient by its own norm."""
    return [
        (_changed(grad, lambda values: math.clip_by_norm(values, max_norm)), var)
        for grad, var in gradients_to_variables
    ]


def clip_gradient_norms_fn(max_norm: Any) -> Callable[[Pairs], Pairs]:
    """A `transform_grads_fn` that clips each gradient to this norm."""
    return lambda pairs: clip_gradient_norms(pairs, max_norm)


def multiply_gradients(grads_and_vars: Pairs, gradient_multipliers: Mapping[Any, Any]) -> Pairs:
    """Scale the gradients of the variables that are keys, themselves or by name."""
    if not isinstance(grads_and_vars, list):
        raise ValueError("`grads_and_vars` must be a list.")
    if not gradient_multipliers:
        raise ValueError("`gradient_multipliers` is empty.")
    if not isinstance(gradient_multipliers, Mapping):
        raise ValueError("`gradient_multipliers` must be a dict.")

    def scaled(grad: Any, var: Any) -> Any:
        factor = gradient_multipliers.get(var, gradient_multipliers.get(var.op.name))
        if factor is None:
            return grad
        if grad is None:
            raise ValueError(f"Requested multiple of `None` gradient, for {var.op.name}.")
        return scaled_gradient(grad, factor)

    return [(scaled(grad, var), var) for grad, var in grads_and_vars]


def create_train_op(
    total_loss: Tensor,
    optimizer: Any,
    global_step: Any = USE_DEFAULT,
    update_ops: Any = None,
    variables_to_train: Any = None,
    transform_grads_fn: Callable[[Pairs], Pairs] | None = None,
    summarize_gradients: bool = False,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    check_numerics: bool = True,
) -> Tensor:
    """A tensor that takes one step, `UPDATE_OPS` included, and gives the loss from before it."""
    if is_default(global_step):
        global_step = get_or_create_global_step()
    collected = scopes.get_collection(GraphKeys.UPDATE_OPS)
    update_ops = collected if update_ops is None else list(update_ops)
    if not set(collected) <= set(update_ops):
        logging.warning("update_ops in create_train_op lacks some of GraphKeys.UPDATE_OPS.")
    if update_ops:
        barrier = basics.group(*update_ops, name="update_barrier")
        total_loss = basics.with_dependencies([barrier], total_loss)
    pairs = optimizer.compute_gradients(
        total_loss,
        trainable_variables() if variables_to_train is None else variables_to_train,
        gate_gradients=gate_gradients,
        aggregation_method=aggregation_method,
        colocate_gradients_with_ops=colocate_gradients_with_ops,
    )
    if transform_grads_fn:
        pairs = transform_grads_fn(pairs)
    if summarize_gradients:
        with name_scope("summarize_grads"):
            add_gradients_summaries(pairs)
    step = optimizer.apply_gradients(pairs, global_step=global_step)
    with name_scope("train_op"):
        if check_numerics:
            total_loss = debugging.check_numerics(total_loss, "LossTensor is inf or nan")
        train_op = basics.with_dependencies([step], total_loss)
    scopes.add_to_collection(GraphKeys.TRAIN_OP, train_op)
    return train_op


def train(
    train_op: Any,
    logdir: str | None,
    master: str = "",
    is_chief: bool = True,
    scaffold: Any = None,
    hooks: Any = None,
    chief_only_hooks: Any = None,
    save_checkpoint_secs: Any = 600,
    save_summaries_steps: Any = 100,
    config: Any = None,
    max_wait_secs: float = 7200,
    run_metadata: Any = None,
) -> Any:
    """Run `train_op` in a `MonitoredTrainingSession` until a hook stops it; give its last value."""
    options = dict(locals())
    del options["train_op"], options["logdir"], options["run_metadata"]
    for saving in ("save_summaries_steps", "save_checkpoint_secs"):
        if logdir is None and is_chief and options[saving]:
            raise ValueError(f"logdir cannot be None when {saving} is not None")
    loss = None
    with MonitoredTrainingSession(checkpoint_dir=logdir, **options) as session:
        while not session.should_stop():
            loss = session.run(train_op, run_metadata=run_metadata)
    return loss
