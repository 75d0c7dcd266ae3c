"""What a model function returns."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Iterable
from typing import Any, Self

from headrace.base import nest
from headrace.graph import Operation, SparseTensor, Tensor, get_default_graph
from headrace.lib.estimator.export.outputs import export_outputs_of
from headrace.lib.train.hooks import SessionRunHook
from headrace.lib.train.supervised import Scaffold
from headrace.lib.variables import Variable
from headrace.ops import array

LOSS_METRIC_KEY = "loss"
AVERAGE_LOSS_METRIC_KEY = "average_loss"


class ModeKeys:
    """What a model function is being called for."""

    TRAIN = "train"
    EVAL = "eval"
    PREDICT = "infer"


class EstimatorSpec(
    namedtuple(
        "EstimatorSpec",
        "mode predictions loss train_op eval_metric_ops export_outputs training_chief_hooks "
        "training_hooks scaffold evaluation_hooks prediction_hooks",
    )
):
    """The model, for one mode.

    Training needs `loss` and `train_op`, evaluation `loss`, and prediction `predictions`.
    `eval_metric_ops` maps names to the `(value, update)` pairs that `tf.metrics` gives.
    """

    __slots__ = ()

    def __new__(
        cls,
        mode: str,
        predictions: Any = None,
        loss: Any = None,
        train_op: Any = None,
        eval_metric_ops: dict[str, Any] | None = None,
        export_outputs: dict[str, Any] | None = None,
        training_chief_hooks: Iterable[Any] | None = None,
        training_hooks: Iterable[Any] | None = None,
        scaffold: Scaffold | None = None,
        evaluation_hooks: Iterable[Any] | None = None,
        prediction_hooks: Iterable[Any] | None = None,
    ) -> Self:
        _require(train_op, "train_op", mode == ModeKeys.TRAIN)
        if train_op is not None:
            _check_runnable(train_op, "train_op")
        _require(loss, "loss", mode in (ModeKeys.TRAIN, ModeKeys.EVAL))
        loss = None if loss is None else _scalar_loss(loss)
        _require(predictions, "predictions", mode == ModeKeys.PREDICT)
        predictions = {} if predictions is None else _checked_predictions(predictions)
        if mode == ModeKeys.PREDICT:
            export_outputs = export_outputs_of(export_outputs, predictions)
        if not isinstance(scaffold, Scaffold | None):
            raise TypeError(f"scaffold must be tf.train.Scaffold. Given: {scaffold!r}")
        return super().__new__(
            cls,
            mode,
            predictions,
            loss,
            train_op,
            checked_metrics(eval_metric_ops),
            export_outputs,
            checked_hooks(training_chief_hooks),
            checked_hooks(training_hooks),
            scaffold or Scaffold(),
            checked_hooks(evaluation_hooks),
            checked_hooks(prediction_hooks),
        )

    def _replace(self, **changes: Any) -> Self:
        if changes.get("mode", self.mode) != self.mode:
            raise ValueError("mode of EstimatorSpec cannot be changed.")
        return type(self)(**{**self._asdict(), **changes})


def checked_hooks(hooks: Iterable[Any] | None) -> tuple[Any, ...]:
    if isinstance(hooks, SessionRunHook):
        raise TypeError(f"Hooks are given as a list: [{hooks!r}].")
    hooks = tuple(hooks or ())
    for hook in hooks:
        if not isinstance(hook, SessionRunHook):
            raise TypeError(f"All hooks must be SessionRunHook instances, given: {hook!r}")
    return hooks


def checked_metrics(metrics: Any) -> dict[str, Any]:
    if not isinstance(metrics, dict | None):
        raise TypeError(f"eval_metric_ops must be a dict, given: {metrics!r}")
    for key, pair in (metrics or {}).items():
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError(
                f"Values of eval_metric_ops must be (metric_value, update_op) tuples, given: "
                f"{pair!r} for key: {key}. For a plain tensor, use tf.metrics.mean(tensor)."
            )
        for part in nest.flatten(pair):
            _check_runnable(part, f"eval_metric_ops[{key}]")
    return metrics or {}


def _require(value: Any, name: str, is_needed: bool) -> None:
    if value is None and is_needed:
        raise ValueError(f"Missing {name}. An EstimatorSpec needs it in this mode.")


def _check_runnable(value: Any, name: str) -> None:
    if not isinstance(value, Operation | Tensor | Variable | SparseTensor):
        raise TypeError(f"{name} must be Operation or Tensor, given: {value!r}")
    _check_graph(value, name)


def _check_tensor(value: Any, name: str) -> None:
    if not isinstance(value, Tensor | Variable):
        raise TypeError(f"{name} must be Tensor, given: {value!r}")
    _check_graph(value, name)


def _check_graph(value: Any, name: str) -> None:
    if value.graph is not get_default_graph():
        raise ValueError(
            f'{name} with "{getattr(value, "name", value)}" must be from the default graph. An '
            "Estimator builds a new graph for each call, so make every tensor inside input_fn or "
            "model_fn."
        )


def _scalar_loss(loss: Any) -> Any:
    _check_tensor(loss, "loss")
    if loss.shape.num_elements() not in (None, 1):
        raise ValueError(f"Loss must be scalar, given: {loss}. Use tf.reduce_mean.")
    return loss if loss.shape.is_compatible_with([]) else array.reshape(loss, [])


def _checked_predictions(predictions: Any) -> Any:
    if not isinstance(predictions, dict):
        _check_tensor(predictions, "predictions")
        return predictions
    for key, value in predictions.items():
        _check_tensor(value, f"predictions[{key}]")
    return dict(predictions)
