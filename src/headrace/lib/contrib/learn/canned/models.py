"""The model functions of contrib's canned models.

A partitioned variable's slots are saved under names that depend on the scope in which they are
made. So the scopes here, down to their lengths, are part of the format of a `model_dir`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from headrace.graph import Tensor, control_dependencies
from headrace.graph.scopes import get_collection
from headrace.lib.columns import models as core_columns
from headrace.lib.columns.base import Features
from headrace.lib.contrib.layers import fully_connected
from headrace.lib.contrib.layers.columns import models as columns
from headrace.lib.contrib.layers.columns.base import ContribColumn
from headrace.lib.contrib.layers.columns.dense import EmbeddingColumn
from headrace.lib.contrib.layers.optimizers import OPTIMIZER_CLS_NAMES, optimize_loss
from headrace.lib.contrib.learn.canned.heads import Head
from headrace.lib.contrib.learn.model_ops import ModeKeys, ModelFnOps
from headrace.lib.estimator.canned import networks
from headrace.lib.estimator.canned.combined import check_asynchronous, check_parts
from headrace.lib.train.step_counter import get_global_step
from headrace.lib.variables import trainable_variables, variable_scope
from headrace.ops import basics, math, nn
from headrace.ops.gradients import gradients

ModelFn = Callable[..., ModelFnOps]

_DNN_LEARNING_RATE = 0.05
_LINEAR_LEARNING_RATE = 0.2


def _named(features: Any) -> Any:
    return features if isinstance(features, Mapping) else {"": features}


def _are_contrib(feature_columns: Sequence[Any]) -> bool:
    return all(isinstance(column, ContribColumn) for column in feature_columns)


def _made(optimizer: Any) -> Any:
    return optimizer() if callable(optimizer) else optimizer


class InputLayer:
    """A deep network's columns, and how their embeddings are split and trained."""

    def __init__(
        self,
        feature_columns: Iterable[Any],
        embedding_lr_multipliers: Mapping[Any, float] | None,
        min_slice_size: int | None = None,
        partitioner: Any = None,
    ) -> None:
        self.feature_columns, self._multipliers = tuple(feature_columns), embedding_lr_multipliers
        self._slice_size, self._partitioner = min_slice_size or networks.LARGE_SLICE, partitioner

    def numbers(self, features: Any, config: Any) -> Tensor:
        parts = self._partitioner or networks.partitioner(config, self._slice_size)
        with variable_scope("input_from_feature_columns", partitioner=parts) as scope:
            if not _are_contrib(self.feature_columns):
                return core_columns.input_layer(features, self.feature_columns, ["dnn"])
            return columns.input_from_feature_columns(
                features, self.feature_columns, ["dnn"], scope=scope
            )

    def multipliers(self) -> dict[Any, float] | None:
        found: dict[Any, float] = {}
        for column, factor in (self._multipliers or {}).items():
            if not isinstance(column, EmbeddingColumn):
                raise ValueError(
                    "learning rate multiplier can only be defined for embedding columns. It is "
                    f"defined for {column}"
                )
            tables = trainable_variables(f"dnn/input_from_feature_columns/{column.name}/")
            if not tables:
                raise ValueError(f"Couldn't find a variable for column {column.name}")
            found |= dict.fromkeys(tables, factor)
        return found or None


@dataclass(frozen=True)
class Deep:
    inputs: InputLayer
    hidden_units: Sequence[int]
    optimizer: Any
    activation_fn: Any
    dropout: float | None

    def logits(self, features: Any, units: int, mode: str, config: Any, separator: str) -> Tensor:
        net = self.inputs.numbers(features, config)
        layers = [(f"hiddenlayer_{i}", size) for i, size in enumerate(self.hidden_units)]
        for name, size in [*layers, ("logits", units)]:
            is_hidden = name != "logits"
            with variable_scope(name) as scope:
                activation = self.activation_fn if is_hidden else None
                net = fully_connected(
                    net, int(size), activation, variables_collections=["dnn"], scope=scope
                )
                if is_hidden and self.dropout is not None and mode == ModeKeys.TRAIN:
                    net = nn.dropout(net, rate=self.dropout)
            networks.summarize_layer(net, scope.name + separator)
        return net


@dataclass(frozen=True)
class Wide:
    feature_columns: Sequence[Any]
    optimizer: Any
    has_joint_weights: bool

    @property
    def rate(self) -> float:
        return networks.linear_rate(self.feature_columns, _LINEAR_LEARNING_RATE)

    def logits(self, features: Any, units: int, scope: Any) -> Tensor:
        if not _are_contrib(self.feature_columns):
            if self.has_joint_weights:
                raise ValueError("Joint weights need the columns of tf.contrib.layers.")
            return core_columns.linear_model(
                features, self.feature_columns, units, weight_collections=["linear"]
            )
        is_joint = self.has_joint_weights
        add = (
            columns.joint_weighted_sum_from_feature_columns
            if is_joint
            else columns.weighted_sum_from_feature_columns
        )
        return add(features, self.feature_columns, units, ["linear"], scope=scope)[0]


def dnn_model(head: Head, deep: Deep, clip_norm: float | None) -> ModelFn:
    def train_op_fn(loss: Tensor) -> Tensor:
        return optimize_loss(
            loss,
            get_global_step(),
            _DNN_LEARNING_RATE,
            _made(deep.optimizer or "Adagrad"),
            gradient_multipliers=deep.inputs.multipliers(),
            clip_gradients=clip_norm,
            name="dnn",
            summaries=[],
        )

    def model_fn(features: Any, labels: Any, mode: str, config: Any = None) -> ModelFnOps:
        features = _named(features)
        with variable_scope("dnn", partitioner=networks.partitioner(config)):
            logits = deep.logits(features, head.logits_dimension, mode, config, "_")
            return head.create_model_fn_ops(features, mode, labels, train_op_fn, logits)

    return model_fn


def linear_model(head: Head, wide: Wide, clip_norm: float | None) -> ModelFn:
    if not wide.feature_columns:
        raise ValueError("feature_columns must not be empty.")

    def train_op_fn(loss: Tensor) -> Any:
        if wide.optimizer is None:
            optimizer = networks.optimizer_of("Ftrl", wide.rate)
        elif wide.optimizer in OPTIMIZER_CLS_NAMES:
            optimizer = OPTIMIZER_CLS_NAMES[wide.optimizer](learning_rate=_LINEAR_LEARNING_RATE)
        else:
            optimizer = networks.optimizer_of(wide.optimizer, _LINEAR_LEARNING_RATE)
        weights = get_collection("linear")
        slopes = gradients(loss, weights)
        if clip_norm:
            slopes, _ = math.clip_by_global_norm(slopes, clip_norm)
        return optimizer.apply_gradients(zip(slopes, weights, strict=True), get_global_step())

    def model_fn(features: Any, labels: Any, mode: str, config: Any = None) -> ModelFnOps:
        features, parts = _named(features), networks.partitioner(config, networks.LARGE_SLICE)
        with variable_scope("linear", partitioner=parts) as scope:
            logits = wide.logits(features, head.logits_dimension, scope)
            return head.create_model_fn_ops(features, mode, labels, train_op_fn, logits)

    return model_fn


def combined_model(
    head: Head, wide: Wide, deep: Deep, clip_norm: float | None, counts_once: bool
) -> ModelFn:
    """Unless `counts_once`, each of the two parts adds one to the global step."""
    check_parts(wide.feature_columns, deep.inputs.feature_columns, deep.hidden_units)

    def train_op_fn(loss: Tensor) -> Any:
        def step(name: str, rate: float, optimizer: Any, multipliers: Any = None) -> Tensor:
            return optimize_loss(
                loss,
                get_global_step(),
                rate,
                check_asynchronous(_made(optimizer)),
                gradient_multipliers=multipliers,
                clip_gradients=clip_norm,
                variables=[v for v in get_collection(name) if v.trainable],
                name=name,
                summaries=[],
                increment_global_step=not counts_once,
            )

        steps = []
        if deep.inputs.feature_columns:
            optimizer = deep.optimizer or "Adagrad"
            steps.append(step("dnn", _DNN_LEARNING_RATE, optimizer, deep.inputs.multipliers()))
        if wide.feature_columns:
            steps.append(step("linear", wide.rate, wide.optimizer or "Ftrl"))
        with control_dependencies(steps):
            return get_global_step().assign_add(1).op if counts_once else basics.no_op()

    def model_fn(features: Any, labels: Any, mode: str, config: Any = None) -> ModelFnOps:
        features, units, logits = _named(features), head.logits_dimension, []
        inputs = Features(features)
        if deep.inputs.feature_columns:
            with variable_scope("dnn", partitioner=networks.partitioner(config)):
                logits.append(deep.logits(inputs, units, mode, config, "/"))
        if wide.feature_columns:
            parts = networks.partitioner(config, networks.LARGE_SLICE)
            with variable_scope("linear", partitioner=parts) as scope:
                logits.append(wide.logits(inputs, units, scope))
                networks.summarize_layer(logits[-1], f"{scope.name}/")
        return head.create_model_fn_ops(features, mode, labels, train_op_fn, math.add_n(logits))

    return model_fn
