"""contrib's wide and deep models."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from headrace.base.files import AnyPath
from headrace.lib.contrib.learn.canned.heads import Head, multi_class_head, regression_head
from headrace.lib.contrib.learn.canned.models import Deep, InputLayer, Wide, combined_model
from headrace.lib.contrib.learn.canned.predicting import Classifier, Regressor
from headrace.lib.contrib.learn.estimator import Estimator
from headrace.ops import nn


class DNNLinearCombinedClassifier(Classifier):
    """Classifies with the sum of a linear and a deep model, each with its optimizer."""

    def __init__(
        self,
        model_dir: AnyPath | None = None,
        n_classes: int = 2,
        weight_column_name: str | None = None,
        linear_feature_columns: Iterable[Any] | None = None,
        linear_optimizer: Any = None,
        _joint_linear_weights: bool = False,
        dnn_feature_columns: Iterable[Any] | None = None,
        dnn_optimizer: Any = None,
        dnn_hidden_units: Iterable[int] | None = None,
        dnn_activation_fn: Any = nn.relu,
        dnn_dropout: float | None = None,
        gradient_clip_norm: float | None = None,
        enable_centered_bias: bool = False,
        config: Any = None,
        feature_engineering_fn: Any = None,
        embedding_lr_multipliers: Any = None,
        input_layer_min_slice_size: int | None = None,
        label_keys: Sequence[str] | None = None,
        fix_global_step_increment_bug: bool = False,
    ) -> None:
        head = multi_class_head(
            n_classes, None, weight_column_name, enable_centered_bias, label_keys=label_keys
        )
        wide = Wide(tuple(linear_feature_columns or ()), linear_optimizer, _joint_linear_weights)
        columns, sizes = dnn_feature_columns or (), tuple(dnn_hidden_units or ())
        inputs = InputLayer(columns, embedding_lr_multipliers, input_layer_min_slice_size)
        deep = Deep(inputs, sizes, dnn_optimizer, dnn_activation_fn, dnn_dropout)
        model_fn = combined_model(
            head, wide, deep, gradient_clip_norm, fix_global_step_increment_bug
        )
        super().__init__(model_fn, model_dir, config, None, feature_engineering_fn)


class DNNLinearCombinedRegressor(Regressor):
    """Predicts numbers with the sum of a linear and a deep model, each with its optimizer."""

    def __init__(
        self,
        model_dir: AnyPath | None = None,
        weight_column_name: str | None = None,
        linear_feature_columns: Iterable[Any] | None = None,
        linear_optimizer: Any = None,
        _joint_linear_weights: bool = False,
        dnn_feature_columns: Iterable[Any] | None = None,
        dnn_optimizer: Any = None,
        dnn_hidden_units: Iterable[int] | None = None,
        dnn_activation_fn: Any = nn.relu,
        dnn_dropout: float | None = None,
        gradient_clip_norm: float | None = None,
        enable_centered_bias: bool = False,
        label_dimension: int = 1,
        config: Any = None,
        feature_engineering_fn: Any = None,
        embedding_lr_multipliers: Any = None,
        input_layer_min_slice_size: int | None = None,
        fix_global_step_increment_bug: bool = False,
    ) -> None:
        head = regression_head(None, weight_column_name, label_dimension, enable_centered_bias)
        wide = Wide(tuple(linear_feature_columns or ()), linear_optimizer, _joint_linear_weights)
        columns, sizes = dnn_feature_columns or (), tuple(dnn_hidden_units or ())
        inputs = InputLayer(columns, embedding_lr_multipliers, input_layer_min_slice_size)
        deep = Deep(inputs, sizes, dnn_optimizer, dnn_activation_fn, dnn_dropout)
        model_fn = combined_model(
            head, wide, deep, gradient_clip_norm, fix_global_step_increment_bug
        )
        super().__init__(model_fn, model_dir, config, None, feature_engineering_fn)


class DNNLinearCombinedEstimator(Estimator):
    """The sum of a linear and a deep model, each with its optimizer, under any head."""

    def __init__(
        self,
        head: Head,
        model_dir: AnyPath | None = None,
        linear_feature_columns: Iterable[Any] | None = None,
        linear_optimizer: Any = None,
        _joint_linear_weights: bool = False,
        dnn_feature_columns: Iterable[Any] | None = None,
        dnn_optimizer: Any = None,
        dnn_hidden_units: Iterable[int] | None = None,
        dnn_activation_fn: Any = None,
        dnn_dropout: float | None = None,
        gradient_clip_norm: float | None = None,
        config: Any = None,
        feature_engineering_fn: Any = None,
        embedding_lr_multipliers: Any = None,
        fix_global_step_increment_bug: bool = False,
        input_layer_partitioner: Any = None,
    ) -> None:
        wide = Wide(tuple(linear_feature_columns or ()), linear_optimizer, _joint_linear_weights)
        columns, sizes = dnn_feature_columns or (), tuple(dnn_hidden_units or ())
        inputs = InputLayer(columns, embedding_lr_multipliers, partitioner=input_layer_partitioner)
        deep = Deep(inputs, sizes, dnn_optimizer, dnn_activation_fn or nn.relu, dnn_dropout)
        model_fn = combined_model(
            head, wide, deep, gradient_clip_norm, fix_global_step_increment_bug
        )
        super().__init__(model_fn, model_dir, config, None, feature_engineering_fn)
