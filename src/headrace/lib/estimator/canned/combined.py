"""Wide and deep models."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from headrace.base.files import AnyPath
from headrace.graph import GraphKeys, Tensor, control_dependencies
from headrace.graph.scopes import get_collection
from headrace.lib.columns.base import Features
from headrace.lib.estimator.canned import networks
from headrace.lib.estimator.canned.heads.classes import classifier_head
from headrace.lib.estimator.canned.heads.regression import RegressionHead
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


def _model(
    head: Any,
    linear_feature_columns: Iterable[Any] | None,
    linear_optimizer: Any,
    linear_sparse_combiner: str,
    dnn_feature_columns: Iterable[Any] | None,
    dnn_optimizer: Any,
    dnn_hidden_units: Iterable[int] | None,
    dnn_activation_fn: Any,
    dnn_dropout: float | None,
    input_layer_partitioner: Any,
    batch_norm: bool,
) -> Callable[..., EstimatorSpec]:
    wide, deep = tuple(linear_feature_columns or ()), tuple(dnn_feature_columns or ())
    units, sizes = head.logits_dimension, tuple(dnn_hidden_units or ())
    check_parts(wide, deep, sizes)

    def model_fn(features: Any, labels: Any, mode: str, config: Any) -> EstimatorSpec:
        parts = input_layer_partitioner or networks.partitioner(config, networks.LARGE_SLICE)
        inputs, logits, trainers = Features(features), [], {}
        if deep:
            with variable_scope("dnn", partitioner=networks.partitioner(config)) as scope:
                logit_fn = networks.dnn_logit_fn_builder(
                    units, sizes, deep, dnn_activation_fn, dnn_dropout, parts, batch_norm
                )
                logits.append(logit_fn(inputs, mode))
            trainers[scope.name] = networks.optimizer_of(dnn_optimizer, _DNN_LEARNING_RATE)
        if wide:
            with variable_scope("linear", partitioner=parts) as scope:
                logit_fn = networks.linear_logit_fn_builder(units, wide, linear_sparse_combiner)
                logits.append(logit_fn(inputs))
                networks.summarize_layer(logits[-1], f"{scope.name}/")
            rate = networks.linear_rate(wide, _LINEAR_LEARNING_RATE)
            trainers[scope.name] = networks.optimizer_of(linear_optimizer, rate)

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
        model_fn = _model(
            head,
            linear_feature_columns,
            linear_optimizer,
            linear_sparse_combiner,
            dnn_feature_columns,
            dnn_optimizer,
            dnn_hidden_units,
            dnn_activation_fn,
            dnn_dropout,
            input_layer_partitioner,
            batch_norm,
        )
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
        model_fn = _model(
            head,
            linear_feature_columns,
            linear_optimizer,
            linear_sparse_combiner,
            dnn_feature_columns,
            dnn_optimizer,
            dnn_hidden_units,
            dnn_activation_fn,
            dnn_dropout,
            input_layer_partitioner,
            batch_norm,
        )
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
        model_fn = _model(
            head,
            linear_feature_columns,
            linear_optimizer,
            linear_sparse_combiner,
            dnn_feature_columns,
            dnn_optimizer,
            dnn_hidden_units,
            dnn_activation_fn,
            dnn_dropout,
            input_layer_partitioner,
            False,
        )
        super().__init__(model_fn, model_dir, config)
