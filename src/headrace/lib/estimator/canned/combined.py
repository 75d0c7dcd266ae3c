"""Wide and deep models."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from headrace.base.files import AnyPath
from headrace.graph import GraphKeys, Tensor, control_dependencies
from headrace.graph.scopes import get_collection
from headrace.lib.columns.base import Features
from headrace.lib.estimator.canned import networks
from headrace.lib.estimator.canned.heads.classes import classifier_head
from headrace.lib.estimator.canned.heads.regression import RegressionHead
from headrace.lib.estimator.canned.networks import Deep
from headrace.lib.estimator.config import RunConfig
from headrace.lib.estimator.estimator import Estimator
from headrace.lib.estimator.spec import EstimatorSpec
from headrace.lib.losses.functions import Reduction
from headrace.lib.train.step_counter import get_global_step
from headrace.lib.train.sync_replicas import SyncReplicasOptimizer
from headrace.lib.variables import variable_scope
from headrace.ops import math, nn

_DNN_LEARNING_RATE = 0.001
_LINEAR_LEARNING_RATE = 0.005


def check_parts(wide: Sequence[Any], deep: Sequence[Any], hidden_units: Any) -> None:
    if not wide and not deep:
        raise ValueError("Either linear_feature_columns or dnn_feature_columns must be defined.")
    if deep and not hidden_units:
        raise ValueError("dnn_hidden_units must be defined when dnn_feature_columns is specified.")


def check_asynchronous(optimizer: Any) -> Any:
    if isinstance(optimizer, SyncReplicasOptimizer):
        raise ValueError(
            "SyncReplicasOptimizer does not support multi optimizers case, and so not a combined "
            "model. Use a linear or a DNN estimator."
        )
    return optimizer


class _Wide(NamedTuple):
    feature_columns: Iterable[Any] | None
    optimizer: Any
    sparse_combiner: str


def _model(
    head: Any, wide: _Wide, deep: Deep, dnn_optimizer: Any, input_layer_partitioner: Any
) -> Callable[..., EstimatorSpec]:
    units, columns = head.logits_dimension, tuple(wide.feature_columns or ())
    check_parts(columns, deep.feature_columns, deep.hidden_units)

    def model_fn(features: Any, labels: Any, mode: str, config: Any) -> EstimatorSpec:
        parts = input_layer_partitioner or networks.partitioner(config, networks.LARGE_SLICE)
        inputs, logits, trainers = Features(features), [], {}
        if deep.feature_columns:
            with variable_scope("dnn", partitioner=networks.partitioner(config)) as scope:
                logits.append(deep.logits(inputs, units, mode, parts))
            trainers[scope.name] = networks.optimizer_of(dnn_optimizer, _DNN_LEARNING_RATE)
        if columns:
            with variable_scope("linear", partitioner=parts) as scope:
                logit_fn = networks.linear_logit_fn_builder(units, columns, wide.sparse_combiner)
                logits.append(logit_fn(inputs))
                networks.summarize_layer(logits[-1], f"{scope.name}/")
            rate = networks.linear_rate(columns, _LINEAR_LEARNING_RATE)
            trainers[scope.name] = networks.optimizer_of(wide.optimizer, rate)

        def train_op_fn(loss: Tensor) -> Any:
            steps = [
                check_asynchronous(optimizer).minimize(
                    loss, var_list=get_collection(GraphKeys.TRAINABLE_VARIABLES, f"{name}/")
                )
                for name, optimizer in trainers.items()
            ]
            with control_dependencies(steps):
                return get_global_step().assign_add(1).op

        return head.create_estimator_spec(
            features, mode, math.add_n(logits), labels, train_op_fn=train_op_fn
        )

    return model_fn


class DNNLinearCombinedClassifier(Estimator):
    """Classifies with the sum of a linear and a deep model, each with its optimizer."""

    def __init__(
        self,
        model_dir: AnyPath | None = None,
        linear_feature_columns: Iterable[Any] | None = None,
        linear_optimizer: Any = "Ftrl",
        dnn_feature_columns: Iterable[Any] | None = None,
        dnn_optimizer: Any = "Adagrad",
        dnn_hidden_units: Iterable[int] | None = None,
        dnn_activation_fn: Any = nn.relu,
        dnn_dropout: float | None = None,
        n_classes: int = 2,
        weight_column: Any = None,
        label_vocabulary: Sequence[str] | None = None,
        input_layer_partitioner: Any = None,
        config: RunConfig | None = None,
        warm_start_from: Any = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
        linear_sparse_combiner: str = "sum",
    ) -> None:
        head = classifier_head(n_classes, weight_column, label_vocabulary, loss_reduction)
        wide = _Wide(linear_feature_columns, linear_optimizer, linear_sparse_combiner)
        deep = Deep(
            dnn_feature_columns, dnn_hidden_units or (), dnn_activation_fn, dnn_dropout, batch_norm
        )
        model_fn = _model(head, wide, deep, dnn_optimizer, input_layer_partitioner)
        super().__init__(model_fn, model_dir, config, warm_start_from=warm_start_from)


class DNNLinearCombinedRegressor(Estimator):
    """Predicts numbers with the sum of a linear and a deep model, each with its optimizer."""

    def __init__(
        self,
        model_dir: AnyPath | None = None,
        linear_feature_columns: Iterable[Any] | None = None,
        linear_optimizer: Any = "Ftrl",
        dnn_feature_columns: Iterable[Any] | None = None,
        dnn_optimizer: Any = "Adagrad",
        dnn_hidden_units: Iterable[int] | None = None,
        dnn_activation_fn: Any = nn.relu,
        dnn_dropout: float | None = None,
        label_dimension: int = 1,
        weight_column: Any = None,
        input_layer_partitioner: Any = None,
        config: RunConfig | None = None,
        warm_start_from: Any = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
        linear_sparse_combiner: str = "sum",
    ) -> None:
        head = RegressionHead(weight_column, label_dimension, loss_reduction)
        wide = _Wide(linear_feature_columns, linear_optimizer, linear_sparse_combiner)
        deep = Deep(
            dnn_feature_columns, dnn_hidden_units or (), dnn_activation_fn, dnn_dropout, batch_norm
        )
        model_fn = _model(head, wide, deep, dnn_optimizer, input_layer_partitioner)
        super().__init__(model_fn, model_dir, config, warm_start_from=warm_start_from)


class DNNLinearCombinedEstimator(Estimator):
    """The sum of a linear and a deep model, each with its optimizer, under any head."""

    def __init__(
        self,
        head: Any,
        model_dir: AnyPath | None = None,
        linear_feature_columns: Iterable[Any] | None = None,
        linear_optimizer: Any = "Ftrl",
        dnn_feature_columns: Iterable[Any] | None = None,
        dnn_optimizer: Any = "Adagrad",
        dnn_hidden_units: Iterable[int] | None = None,
        dnn_activation_fn: Any = nn.relu,
        dnn_dropout: float | None = None,
        input_layer_partitioner: Any = None,
        config: RunConfig | None = None,
        linear_sparse_combiner: str = "sum",
    ) -> None:
        wide = _Wide(linear_feature_columns, linear_optimizer, linear_sparse_combiner)
        deep = Deep(dnn_feature_columns, dnn_hidden_units or (), dnn_activation_fn, dnn_dropout)
        model_fn = _model(head, wide, deep, dnn_optimizer, input_layer_partitioner)
        super().__init__(model_fn, model_dir, config)
