"""Deep models."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from headrace.base.files import AnyPath
from headrace.lib.estimator.canned import networks
from headrace.lib.estimator.canned.heads.classes import classifier_head
from headrace.lib.estimator.canned.heads.regression import RegressionHead
from headrace.lib.estimator.canned.networks import Deep
from headrace.lib.estimator.config import RunConfig
from headrace.lib.estimator.estimator import Estimator
from headrace.lib.estimator.spec import EstimatorSpec
from headrace.lib.losses.functions import Reduction
from headrace.lib.variables import variable_scope
from headrace.ops import nn

_LEARNING_RATE = 0.05


def _model(head: Any, deep: Deep, optimizer: Any, partitioner: Any) -> Callable[..., EstimatorSpec]:
    def model_fn(features: Any, labels: Any, mode: str, config: Any) -> EstimatorSpec:
        parts = partitioner or networks.partitioner(config, networks.LARGE_SLICE)
        with variable_scope("dnn", partitioner=networks.partitioner(config)):
            logits = deep.logits(features, head.logits_dimension, mode, parts)
            made = networks.optimizer_of(optimizer, _LEARNING_RATE)
            return head.create_estimator_spec(features, mode, logits, labels, optimizer=made)

    return model_fn


class DNNClassifier(Estimator):
    """Classifies with a stack of fully connected layers."""

    def __init__(
        self,
        hidden_units: Iterable[int],
        feature_columns: Iterable[Any],
        model_dir: AnyPath | None = None,
        n_classes: int = 2,
        weight_column: Any = None,
        label_vocabulary: Sequence[str] | None = None,
        optimizer: Any = "Adagrad",
        activation_fn: Any = nn.relu,
        dropout: float | None = None,
        input_layer_partitioner: Any = None,
        config: RunConfig | None = None,
        warm_start_from: Any = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
    ) -> None:
        head = classifier_head(n_classes, weight_column, label_vocabulary, loss_reduction)
        deep = Deep(feature_columns, hidden_units, activation_fn, dropout, batch_norm)
        model_fn = _model(head, deep, optimizer, input_layer_partitioner)
        super().__init__(model_fn, model_dir, config, warm_start_from=warm_start_from)


class DNNRegressor(Estimator):
    """Predicts numbers with a stack of fully connected layers."""

    def __init__(
        self,
        hidden_units: Iterable[int],
        feature_columns: Iterable[Any],
        model_dir: AnyPath | None = None,
        label_dimension: int = 1,
        weight_column: Any = None,
        optimizer: Any = "Adagrad",
        activation_fn: Any = nn.relu,
        dropout: float | None = None,
        input_layer_partitioner: Any = None,
        config: RunConfig | None = None,
        warm_start_from: Any = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
    ) -> None:
        head = RegressionHead(weight_column, label_dimension, loss_reduction)
        deep = Deep(feature_columns, hidden_units, activation_fn, dropout, batch_norm)
        model_fn = _model(head, deep, optimizer, input_layer_partitioner)
        super().__init__(model_fn, model_dir, config, warm_start_from=warm_start_from)


class DNNEstimator(Estimator):
    """A stack of fully connected layers, under any head."""

    def __init__(
        self,
        head: Any,
        hidden_units: Iterable[int],
        feature_columns: Iterable[Any],
        model_dir: AnyPath | None = None,
        optimizer: Any = "Adagrad",
        activation_fn: Any = nn.relu,
        dropout: float | None = None,
        input_layer_partitioner: Any = None,
        config: RunConfig | None = None,
        warm_start_from: Any = None,
        batch_norm: bool = False,
    ) -> None:
        deep = Deep(feature_columns, hidden_units, activation_fn, dropout, batch_norm)
        model_fn = _model(head, deep, optimizer, input_layer_partitioner)
        super().__init__(model_fn, model_dir, config, warm_start_from=warm_start_from)
