"""What a `tf.contrib.learn` model function returns."""

from __future__ import annotations

from collections import namedtuple
from typing import Any, Self

from headrace.graph import Operation, convert_to_tensor
from headrace.graph.specs import as_value
from headrace.lib.contrib.learn.keys import MetricKey
from headrace.lib.contrib.learn.signatures import DEFAULT_KEY, export_output
from headrace.lib.estimator import EstimatorSpec
from headrace.lib.estimator.spec import checked_hooks
from headrace.ops import array


class ModeKeys:
    """What a model function is being called for."""

    TRAIN = "train"
    EVAL = "eval"
    INFER = "infer"

    @classmethod
    def validate(cls, key: str) -> None:
        if key not in (cls.TRAIN, cls.EVAL, cls.INFER):
            raise ValueError(f"Invalid mode {key}.")


class ModelFnOps(
    namedtuple(
        "ModelFnOps",
        "predictions loss train_op eval_metric_ops output_alternatives training_chief_hooks "
        "training_hooks scaffold mode",
    )
):
    """The model, for one mode.

    `output_alternatives` says how to serve it: `{name: (ProblemType, {key: tensor})}`.
    """

    __slots__ = ()

    def __new__(
        cls,
        mode: str,
        predictions: Any = None,
        loss: Any = None,
        train_op: Any = None,
        eval_metric_ops: dict[str, Any] | None = None,
        output_alternatives: dict[Any, Any] | None = None,
        training_chief_hooks: Any = None,
        training_hooks: Any = None,
        scaffold: Any = None,
    ) -> Self:
        ModeKeys.validate(mode)
        needs = {
            "train_op": (train_op, [ModeKeys.TRAIN]),
            "loss": (loss, [ModeKeys.TRAIN, ModeKeys.EVAL]),
            "predictions": (predictions, [ModeKeys.EVAL, ModeKeys.INFER]),
        }
        for name, (value, modes) in needs.items():
            if value is None and mode in modes:
                raise ValueError(f"Missing {name}. A model needs it in mode {mode!r}.")
        if train_op is not None and not isinstance(train_op, Operation):
            train_op = convert_to_tensor(train_op).op
        if loss is not None:
            loss = convert_to_tensor(loss)
            if loss.shape.num_elements() not in (None, 1):
                raise ValueError(f"Loss must be scalar: {loss}. Use tf.reduce_mean.")
            loss = loss if loss.shape.is_compatible_with([]) else array.reshape(loss, [])
        if isinstance(predictions, dict):
            predictions = {key: as_value(value) for key, value in predictions.items()}
        elif predictions is not None:
            predictions = as_value(predictions)
        if not isinstance(eval_metric_ops, dict | None):
            raise ValueError(f"eval_metric_ops must be a dict, not {eval_metric_ops!r}.")
        hooks = list(checked_hooks(training_chief_hooks)), list(checked_hooks(training_hooks))
        parts = predictions, loss, train_op, eval_metric_ops or {}, output_alternatives
        return super().__new__(cls, *parts, *hooks, scaffold, mode)

    def estimator_spec(self, default_serving_output_alternative_key: Any = None) -> EstimatorSpec:
        """The same model, for `tf.estimator.Estimator`."""
        outputs = None
        if self.output_alternatives:
            outputs = {key: export_output(*way) for key, way in self.output_alternatives.items()}
            if (default := default_serving_output_alternative_key) is not None:
                outputs[DEFAULT_KEY] = outputs[default]
        return EstimatorSpec(
            self.mode,
            self.predictions,
            self.loss,
            self.train_op,
            {key: pair for key, pair in self.eval_metric_ops.items() if key != MetricKey.LOSS},
            outputs,
            self.training_chief_hooks,
            self.training_hooks,
            self.scaffold,
        )
