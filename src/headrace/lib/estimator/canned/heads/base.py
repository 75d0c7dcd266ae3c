"""A head: what turns a model's logits into predictions, a loss, metrics and a training op."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from headrace.base import dtypes
from headrace.graph import (
    GraphKeys,
    Tensor,
    control_dependencies,
    convert_to_tensor,
    name_scope,
)
from headrace.graph.scopes import get_collection
from headrace.graph.sparse import convert_to_tensor_or_sparse_tensor
from headrace.lib import metrics
from headrace.lib.columns.base import Features, naming
from headrace.lib.columns.numeric import NumericColumn, numeric_column
from headrace.lib.estimator.calling import argument_names
from headrace.lib.estimator.export.outputs import PredictOutput
from headrace.lib.estimator.spec import EstimatorSpec, ModeKeys
from headrace.lib.losses.functions import Reduction, compute_weighted_loss
from headrace.lib.summary import recording as summary
from headrace.lib.train.step_counter import get_global_step
from headrace.ops import array, basics, debugging, math

DEFAULT_SERVING_KEY = "serving_default"

Tensors = dict[Any, Tensor]


class LossSpec(NamedTuple):
    training_loss: Any
    unreduced_loss: Any
    weights: Any
    processed_labels: Any


def train_op_of(loss: Tensor, optimizer: Any, train_op_fn: Callable[[Tensor], Any] | None) -> Any:
    if optimizer is not None and train_op_fn is not None:
        raise ValueError("train_op_fn and optimizer cannot both be set.")
    if train_op_fn is not None:
        train_op = train_op_fn(loss)
    elif optimizer is not None:
        train_op = optimizer.minimize(loss, global_step=get_global_step())
    else:
        raise ValueError("train_op_fn and optimizer cannot both be None.")
    updates = get_collection(GraphKeys.UPDATE_OPS)
    return basics.group(train_op, *updates) if updates else train_op


def as_weight_column(weight_column: Any) -> NumericColumn:
    if isinstance(weight_column, str):
        return numeric_column(weight_column)
    if not isinstance(weight_column, NumericColumn):
        raise TypeError(
            "Weight column must be either a string or _NumericColumn. "
            f"Given type: {type(weight_column)}."
        )
    return weight_column


def _beside(tensor: Tensor, logits: Tensor) -> Tensor:
    """`tensor` with a last axis of one added, if it has one fewer than the logits."""
    lacks_axis = tensor.dims is not None and len(tensor.dims) + 1 == logits.shape.ndims
    return array.expand_dims(tensor, -1) if lacks_axis else tensor


class Head(abc.ABC):
    """Logits are [batch, ..., `logits_dimension`], and a head's metrics end with its `name`."""

    def __init__(
        self,
        logits_dimension: int,
        weight_column: Any,
        loss_reduction: str,
        loss_fn: Callable[..., Tensor] | None,
        name: str | None,
    ) -> None:
        if loss_reduction not in Reduction.all() or loss_reduction == Reduction.NONE:
            raise ValueError(f"Invalid loss_reduction: {loss_reduction}")
        if loss_fn is not None:
            names = set(argument_names(loss_fn))
            if not {"labels", "logits"} <= names <= {"labels", "logits", "features", "name"}:
                raise ValueError(
                    "loss_fn must contain the arguments labels and logits, and may take features. "
                    f"Given arguments: {sorted(names)}"
                )
        self.logits_dimension, self.name = logits_dimension, name
        self.weight_column = None if weight_column is None else as_weight_column(weight_column)
        self._loss_reduction, self._loss_fn = loss_reduction, loss_fn

    @abc.abstractmethod
    def predictions(self, logits: Tensor) -> Tensors: ...

    @abc.abstractmethod
    def exports(self, predictions: Tensors) -> dict[str, Any]:
        """The ways to serve it other than "predict", the default one first."""

    @abc.abstractmethod
    def processed(self, labels: Any, logits: Tensor) -> Tensor:
        """The labels, checked, as `losses` and `metrics` take them."""

    @abc.abstractmethod
    def losses(self, labels: Tensor, logits: Tensor) -> Tensor: ...

    @abc.abstractmethod
    def metrics(self, labels: Tensor, predictions: Tensors, weights: Any) -> dict[str, Any]: ...

    def key(self, key: str) -> str:
        return f"{key}/{self.name}" if self.name else key

    def checked_logits(self, logits: Any) -> Tensor:
        logits = math.cast(convert_to_tensor(logits), dtypes.float32)
        shape = logits.shape
        if shape.ndims is not None and (
            shape.ndims < 2 or not shape[-1:].is_compatible_with([self.logits_dimension])
        ):
            raise ValueError(
                f"logits shape must be [D0, D1, ... DN, {self.logits_dimension}], got {shape}."
            )
        return logits

    def dense_labels(self, labels: Any, logits: Tensor, width: int) -> Tensor:
        """The labels, with `width` of them beside each row of logits."""
        if labels is None:
            raise ValueError("You must provide a labels Tensor. Given: None. Check the input_fn.")
        if isinstance(labels, Mapping):
            raise ValueError(
                f"This model takes one tensor of labels, not a dict of {list(labels)}."
            )
        labels = convert_to_tensor_or_sparse_tensor(labels)
        if not isinstance(labels, Tensor):
            raise ValueError("SparseTensor labels are not supported. Use tf.sparse.to_dense.")
        labels = _beside(labels, logits)
        wanted = logits.shape[:-1].concatenate([width])
        if not labels.shape.is_compatible_with(wanted):
            raise ValueError(
                f"Mismatched label shape. Expected labels dimension={width}, so shape {wanted}. "
                f"Received {labels.shape}. Check n_classes or label_dimension. A classifier takes "
                "the number of a class, not its one-hot form."
            )
        expected = array.concat([array.shape(logits)[:-1], [width]], 0)
        found = array.shape(labels)
        shapes = ["expected_labels_shape: ", expected, "labels_shape: ", found]
        with control_dependencies([debugging.assert_equal(expected, found, shapes)]):
            return basics.identity(labels)

    def weights(self, features: Any, logits: Tensor) -> Tensor | None:
        if self.weight_column is None:
            return None
        with naming(self.weight_column):
            return _beside(Features(features).get(self.weight_column), logits)

    def create_loss(self, features: Any, mode: str, logits: Any, labels: Any) -> LossSpec:
        logits = self.checked_logits(logits)
        labels = self.processed(labels, logits)
        if self._loss_fn is None:
            losses = self.losses(labels, logits)
        else:
            extra = {"features": features} if "features" in argument_names(self._loss_fn) else {}
            losses = convert_to_tensor(self._loss_fn(labels=labels, logits=logits, **extra))
            if not losses.shape[:-1].is_compatible_with(logits.shape[:-1]):
                raise ValueError(
                    f"loss_fn must return a row for each row of logits. The logits are "
                    f"{logits.shape}, and the loss is {losses.shape}."
                )
        weights = self.weights(features, logits)
        scale = 1.0 if weights is None else weights
        total = compute_weighted_loss(losses, scale, reduction=self._loss_reduction)
        return LossSpec(total, losses, scale, labels)

    def create_estimator_spec(
        self,
        features: Any,
        mode: str,
        logits: Any,
        labels: Any = None,
        optimizer: Any = None,
        train_op_fn: Callable[[Tensor], Any] | None = None,
        regularization_losses: Sequence[Tensor] | None = None,
    ) -> EstimatorSpec:
        """The model for `mode`. Training takes either `optimizer` or `train_op_fn(loss)`."""
        with name_scope(self.name, "head"):
            logits = self.checked_logits(logits)
            with name_scope("predictions"):
                predictions = self.predictions(logits)
            if mode == ModeKeys.PREDICT:
                ways = self.exports(predictions)
                default = {DEFAULT_SERVING_KEY: next(iter(ways.values()))}
                outputs = {**default, **ways, "predict": PredictOutput(predictions)}
                return EstimatorSpec(mode, predictions, export_outputs=outputs)
            loss, losses, weights, labels = self.create_loss(features, mode, logits, labels)
            shown = {}
            if regularization_losses:
                shown["regularization_loss"] = math.add_n(list(regularization_losses))
            total = math.add_n([loss, *shown.values()])
            if mode == ModeKeys.EVAL:
                weights = None if self.weight_column is None else weights
                with name_scope("metrics"):
                    found = {key: metrics.mean(value) for key, value in shown.items()}
                    found["average_loss"] = metrics.mean(losses, weights)
                    found |= self.metrics(labels, predictions, weights)
                named = {self.key(key): metric for key, metric in found.items()}
                return EstimatorSpec(mode, predictions, total, eval_metric_ops=named)
            train_op = train_op_of(total, optimizer, train_op_fn)
            if self._loss_reduction == Reduction.SUM:
                shown["average_loss"] = loss / math.reduce_sum(weights * array.ones_like(losses))
        with name_scope(""):
            for key, value in {"loss": total, **shown}.items():
                summary.scalar(self.key(key), value)
        return EstimatorSpec(mode, predictions, total, train_op)
