"""The heads of `tf.contrib.learn`: those of `tf.estimator`, under the older names and reduction."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor, name_scope
from headrace.lib import metrics
from headrace.lib.contrib.learn.keys import MetricKey, PredictionKey, ProblemType
from headrace.lib.contrib.learn.model_ops import ModeKeys, ModelFnOps
from headrace.lib.estimator.canned.heads import classes, regression
from headrace.lib.estimator.canned.heads.base import Tensors
from headrace.lib.estimator.canned.heads.multi import split_logits
from headrace.lib.losses import functions as losses
from headrace.lib.summary import recording as summary
from headrace.lib.train.optimizers import AdagradOptimizer
from headrace.lib.variables import get_variable, initializers, variable_scope
from headrace.ops import array, basics, math, nn

TrainOpFn = Callable[[Tensor], Any] | None
#: `loss_fn(labels, logits, weights)` gives the loss to train on, and the one to report.
LossFn = Callable[..., tuple[Tensor, Tensor]] | None

_CENTERED_BIAS_RATE = 0.1


def no_op_train_fn(loss: Tensor) -> Any:
    """A `train_op_fn` that trains nothing."""
    return basics.no_op()


def _logits_from(logits: Any, logits_input: Any, width: int) -> Any:
    from headrace.lib.contrib.layers import fully_connected

    if (logits is None) == (logits_input is None):
        raise ValueError("Exactly one of logits and logits_input must be given.")
    return fully_connected(logits_input, width, None, scope="logits") if logits is None else logits


class Head(abc.ABC):
    """Turns logits into predictions, a loss, metrics and a training op."""

    @property
    @abc.abstractmethod
    def logits_dimension(self) -> int: ...

    @abc.abstractmethod
    def create_model_fn_ops(
        self,
        features: Any,
        mode: str,
        labels: Any = None,
        train_op_fn: TrainOpFn = None,
        logits: Any = None,
        logits_input: Any = None,
        scope: Any = None,
    ) -> ModelFnOps:
        """The model for `mode`, from its `logits` or from the layer before them."""


class _SingleHead(Head):
    scope_name: str
    problem_type = ProblemType.CLASSIFICATION

    def __init__(
        self,
        core: Any,
        label_name: str | None,
        enable_centered_bias: bool,
        loss_fn: LossFn = None,
        thresholds: Sequence[float] | None = None,
    ) -> None:
        self._core, self.head_name, self._label_name = core, core.name, label_name
        self._has_centered_bias, self._loss_fn = enable_centered_bias, loss_fn
        self.weight_column_name = core.weight_column and core.weight_column.key
        self._thresholds = thresholds or (0.5,)

    @property
    def logits_dimension(self) -> int:
        return self._core.logits_dimension

    @abc.abstractmethod
    def _predictions(self, logits: Tensor) -> Tensors: ...

    def _metrics(self, labels: Tensor, predictions: Tensors, weights: Any) -> dict[str, Any]:
        return {}

    def _processed(self, labels: Any, logits: Tensor) -> Tensor:
        return self._core.processed(labels, logits)

    def _each_loss(self, labels: Tensor, logits: Tensor) -> Tensor:
        return self._core.losses(labels, logits)

    def _served(self, predictions: Tensors) -> Tensors:
        names = classes.for_each_example(self._core.class_names(), predictions["probabilities"])
        return {**predictions, PredictionKey.CLASSES: names}

    def _losses(self, labels: Tensor, logits: Tensor, weights: Any) -> tuple[Tensor, Tensor]:
        """The mean of the weighted losses, and their weighted mean."""
        if self._loss_fn is not None:
            found = self._loss_fn(labels, logits, weights)
            return found if isinstance(found, tuple) else (found, found)
        each = self._each_loss(labels, logits)
        if weights is None:
            return (math.reduce_mean(each, name="loss"),) * 2
        total = math.reduce_sum(each * weights)
        count = math.cast(array.size(each), dtypes.float32)
        return total / count, total / math.reduce_sum(weights * array.ones_like(each))

    def _labels(self, labels: Any, logits: Tensor) -> Tensor:
        if isinstance(labels, Mapping) and self._label_name:
            labels = labels[self._label_name]
        return self._processed(labels, logits)

    def create_model_fn_ops(
        self,
        features: Any,
        mode: str,
        labels: Any = None,
        train_op_fn: TrainOpFn = None,
        logits: Any = None,
        logits_input: Any = None,
        scope: Any = None,
    ) -> ModelFnOps:
        core, width = self._core, self.logits_dimension
        loss = train_op = found = bias = None
        with variable_scope(scope, self.head_name or self.scope_name) as opened:
            logits = core.checked_logits(_logits_from(logits, logits_input, width))
            if self._has_centered_bias:
                opened.set_partitioner(None)
                bias = get_variable("centered_bias_weight", [width], None, initializers.Zeros())
                for index in range(width):
                    summary.scalar(core.key(f"centered_bias/bias_{index}"), bias[index])
                logits = nn.bias_add(logits, bias)
            with name_scope("predictions"):
                predictions = self._predictions(logits)
            if mode != ModeKeys.INFER and labels is not None:
                labels, weights = self._labels(labels, logits), core.weights(features, logits)
                loss, shown = self._losses(labels, logits, weights)
                losses.add_loss(loss)
                with name_scope(""):
                    summary.scalar(core.key(MetricKey.LOSS), shown)
                if mode == ModeKeys.EVAL:
                    found = {MetricKey.LOSS: metrics.mean(shown)}
                    found |= self._metrics(labels, predictions, weights)
                    found = {core.key(key): metric for key, metric in found.items()}
                elif train_op_fn is None:
                    raise ValueError("train_op_fn can not be None in TRAIN mode")
                else:
                    train_op = train_op_fn(loss)
                if train_op is not None and bias is not None:
                    # The bias also learns to fit the labels by itself.
                    alone, _ = self._losses(labels, array.zeros_like(logits) + bias, weights)
                    fit = AdagradOptimizer(_CENTERED_BIAS_RATE).minimize(alone, var_list=[bias])
                    train_op = basics.group(train_op, fit)
            ways = {self.head_name: (self.problem_type, self._served(predictions))}
        return ModelFnOps(mode, predictions, loss, train_op, found, ways)


class _RegressionHead(_SingleHead):
    scope_name = "regression_head"
    problem_type = ProblemType.LINEAR_REGRESSION

    def _predictions(self, logits: Tensor) -> Tensors:
        scores = self._core.predictions(logits)["predictions"]
        is_single = self.logits_dimension == 1
        return {PredictionKey.SCORES: array.squeeze(scores, [1]) if is_single else scores}

    def _served(self, predictions: Tensors) -> Tensors:
        return predictions


class _PoissonHead(_RegressionHead):
    def _each_loss(self, labels: Tensor, logits: Tensor) -> Tensor:
        return nn.log_poisson_loss(labels, logits, compute_full_loss=True)


class _MultiClassHead(_SingleHead):
    scope_name = "multi_class_head"

    def _predictions(self, logits: Tensor) -> Tensors:
        found = self._core.predictions(logits)
        chosen = found["classes" if self._core.vocabulary else "class_ids"]
        kept = {key: found[key] for key in ("logits", "logistic", "probabilities") if key in found}
        return {**kept, PredictionKey.CLASSES: array.squeeze(chosen, [-1])}

    def _metrics(self, labels: Tensor, predictions: Tensors, weights: Any) -> dict[str, Any]:
        ids = array.expand_dims(math.argmax(predictions["probabilities"], -1), -1)
        return {MetricKey.ACCURACY: metrics.accuracy(labels, ids, weights)}


class _BinaryHead(_MultiClassHead):
    scope_name = "binary_logistic_head"
    problem_type = ProblemType.LOGISTIC_REGRESSION

    def _processed(self, labels: Any, logits: Tensor) -> Tensor:
        numbers = self._core.numbered(self._core.dense_labels(labels, logits, 1))
        return math.cast(numbers, dtypes.float32)

    def _metrics(self, labels: Tensor, predictions: Tensors, weights: Any) -> dict[str, Any]:
        scores, share = predictions[PredictionKey.LOGISTIC], metrics.mean(labels, weights)
        found = {
            **super()._metrics(labels, predictions, weights),
            MetricKey.PREDICTION_MEAN: metrics.mean(scores, weights),
            MetricKey.LABEL_MEAN: share,
            MetricKey.ACCURACY_BASELINE: share,
            **classes.ranking_metrics(labels, scores, weights),
        }
        keys = MetricKey.ACCURACY_MEAN, MetricKey.PRECISION_MEAN, MetricKey.RECALL_MEAN
        for threshold in self._thresholds:
            values = classes.at_threshold(labels, scores, weights, threshold)
            found |= {key % threshold: value for key, value in zip(keys, values, strict=True)}
        return found


class _MultiLabelHead(_SingleHead):
    scope_name = "multi_label_head"

    def _predictions(self, logits: Tensor) -> Tensors:
        chosen = math.cast(logits > 0, dtypes.int64)
        return {**self._core.predictions(logits), PredictionKey.CLASSES: chosen}

    def _metrics(self, labels: Tensor, predictions: Tensors, weights: Any) -> dict[str, Any]:
        return {
            MetricKey.ACCURACY: metrics.accuracy(labels, predictions["classes"], weights),
            **classes.ranking_metrics(labels, predictions["probabilities"], weights),
        }


class _MultiHead(Head):
    def __init__(self, heads: Sequence[Any], loss_weights: Sequence[float]) -> None:
        self._heads, self._loss_weights = heads, loss_weights
        self._widths = {head.head_name: head.logits_dimension for head in heads}

    @property
    def logits_dimension(self) -> int:
        return sum(self._widths.values())

    def create_model_fn_ops(
        self,
        features: Any,
        mode: str,
        labels: Any = None,
        train_op_fn: TrainOpFn = None,
        logits: Any = None,
        logits_input: Any = None,
        scope: Any = None,
    ) -> ModelFnOps:
        own = {} if logits is None else split_logits(logits, self._widths)
        each = {
            head.head_name: head.create_model_fn_ops(
                features, mode, labels, no_op_train_fn, own.get(head.head_name), logits_input, scope
            )
            for head in self._heads
        }
        predictions = {
            (name, key): value
            for name, ops in each.items()
            for key, value in ops.predictions.items()
        }
        if mode == ModeKeys.INFER:
            ways = {name: ops.output_alternatives[name] for name, ops in each.items()}
            return ModelFnOps(mode, predictions, output_alternatives=ways)
        weighted = zip(each.values(), self._loss_weights, strict=True)
        loss = math.add_n([ops.loss * weight for ops, weight in weighted])
        if mode == ModeKeys.EVAL:
            found = {k: v for ops in each.values() for k, v in ops.eval_metric_ops.items()}
            return ModelFnOps(mode, predictions, loss, eval_metric_ops=found)
        if train_op_fn is None:
            raise ValueError("train_op_fn can not be None in TRAIN mode")
        train_op = basics.group(train_op_fn(loss), *(ops.train_op for ops in each.values()))
        return ModelFnOps(mode, None, loss, train_op)


def _refuse_class_metrics(metric_class_ids: Any) -> None:
    if metric_class_ids:
        raise NotImplementedError(
            "metric_class_ids is not supported. Pass a MetricSpec for each class to evaluate()."
        )


def regression_head(
    label_name: str | None = None,
    weight_column_name: str | None = None,
    label_dimension: int = 1,
    enable_centered_bias: bool = False,
    head_name: str | None = None,
    link_fn: Callable[[Tensor], Tensor] | None = None,
) -> Head:
    """Squared error. The scores are the logits, or `link_fn` of them."""
    core = regression.RegressionHead(
        weight_column_name, label_dimension, inverse_link_fn=link_fn, name=head_name
    )
    return _RegressionHead(core, label_name, enable_centered_bias)


def poisson_regression_head(
    label_name: str | None = None,
    weight_column_name: str | None = None,
    label_dimension: int = 1,
    enable_centered_bias: bool = False,
    head_name: str | None = None,
) -> Head:
    """For counts: the logits are the logarithms of their means."""
    core = regression.poisson_regression_head(weight_column_name, label_dimension, name=head_name)
    return _PoissonHead(core, label_name, enable_centered_bias)


def multi_class_head(
    n_classes: int,
    label_name: str | None = None,
    weight_column_name: str | None = None,
    enable_centered_bias: bool = False,
    head_name: str | None = None,
    thresholds: Sequence[float] | None = None,
    metric_class_ids: Sequence[int] | None = None,
    loss_fn: LossFn = None,
    label_keys: Sequence[str] | None = None,
) -> Head:
    """For one of `n_classes`. With two there is one logit, and metrics at each of `thresholds`."""
    if n_classes is None or n_classes < 2:
        raise ValueError(f"n_classes must be > 1 for classification: {n_classes}.")
    _refuse_class_metrics(metric_class_ids)
    options: dict[str, Any] = {"label_vocabulary": label_keys, "name": head_name}
    if n_classes == 2:
        binary = classes.BinaryHead(weight_column_name, **options)
        return _BinaryHead(binary, label_name, enable_centered_bias, loss_fn, thresholds)
    core = classes.MultiClassHead(n_classes, weight_column_name, **options)
    return _MultiClassHead(core, label_name, enable_centered_bias, loss_fn)


def multi_label_head(
    n_classes: int,
    label_name: str | None = None,
    weight_column_name: str | None = None,
    enable_centered_bias: bool = False,
    head_name: str | None = None,
    thresholds: Sequence[float] | None = None,
    metric_class_ids: Sequence[int] | None = None,
    loss_fn: LossFn = None,
) -> Head:
    """For any number of `n_classes`. As in TensorFlow, none of its metrics has a threshold."""
    _refuse_class_metrics(metric_class_ids)
    core = classes.MultiLabelHead(n_classes, weight_column_name, name=head_name)
    return _MultiLabelHead(core, label_name, enable_centered_bias, loss_fn, thresholds)


def multi_head(heads: Sequence[Any], loss_weights: Sequence[float] | None = None) -> Head:
    """Several named heads on one model. Its loss is the weighted sum of theirs."""
    if loss_weights and len(loss_weights) != len(heads):
        raise ValueError("heads and loss_weights must have same size")
    if not all(getattr(head, "head_name", None) for head in heads):
        raise ValueError("Members of multi_head must be single heads, each with a head_name.")
    return _MultiHead(heads, loss_weights or [1.0] * len(heads))
