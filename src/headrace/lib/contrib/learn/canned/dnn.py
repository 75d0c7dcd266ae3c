"""contrib's deep models."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from headrace.base.files import AnyPath
from headrace.lib.contrib.learn.canned.heads import Head, multi_class_head, regression_head
from headrace.lib.contrib.learn.canned.models import Deep, InputLayer, dnn_model
from headrace.lib.contrib.learn.canned.predicting import Classifier, Regressor
from headrace.lib.contrib.learn.estimator import Estimator
from headrace.ops import nn


class DNNClassifier(Classifier):
    """Classifies with a stack of fully connected layers."""

    def __init__(
        self,
        hidden_units: Iterable[int],
        feature_columns: Iterable[Any],
        model_dir: AnyPath | None = None,
        n_classes: int = 2,
        weight_column_name: str | None = None,
        optimizer: Any = None,
        activation_fn: Any = nn.relu,
        dropout: float | None = None,
        gradient_clip_norm: float | None = None,
        enable_centered_bias: bool = False,
        config: Any = None,
        feature_engineering_fn: Any = None,
        embedding_lr_multipliers: Any = None,
        input_layer_min_slice_size: int | None = None,
        label_keys: Sequence[str] | None = None,
    ) -> None:
        head = multi_class_head(
            n_classes, None, weight_column_name, enable_centered_bias, label_keys=label_keys
        )
        inputs = InputLayer(feature_columns, embedding_lr_multipliers, input_layer_min_slice_size)
        deep = Deep(inputs, tuple(hidden_units), optimizer, activation_fn, dropout)
        model_fn = dnn_model(head, deep, gradient_clip_norm)
        super().__init__(model_fn, model_dir, config, None, feature_engineering_fn)


class DNNRegressor(Regressor):
    """Predicts numbers with a stack of fully connected layers."""

    def __init__(
        self,
        hidden_units: Iterable[int],
        feature_columns: Iterable[Any],
        model_dir: AnyPath | None = None,
        weight_column_name: str | None = None,
        optimizer: Any = None,
        activation_fn: Any = nn.relu,
        dropout: float | None = None,
        gradient_clip_norm: float | None = None,
        enable_centered_bias: bool = False,
        config: Any = None,
        feature_engineering_fn: Any = None,
        label_dimension: int = 1,
        embedding_lr_multipliers: Any = None,
        input_layer_min_slice_size: int | None = None,
    ) -> None:
        head = regression_head(None, weight_column_name, label_dimension, enable_centered_bias)
        inputs = InputLayer(feature_columns, embedding_lr_multipliers, input_layer_min_slice_size)
        deep = Deep(inputs, tuple(hidden_units), optimizer, activation_fn, dropout)
        model_fn = dnn_model(head, deep, gradient_clip_norm)
        super().__init__(model_fn, model_dir, config, None, feature_engineering_fn)


class DNNEstimator(Estimator):
    """A stack of fully connected layers, under any head."""

    def __init__(
        self,
        head: Head,
        hidden_units: Iterable[int],
        feature_columns: Iterable[Any],
        model_dir: AnyPath | None = None,
        optimizer: Any = None,
        activation_fn: Any = nn.relu,
        dropout: float | None = None,
        gradient_clip_norm: float | None = None,
        config: Any = None,
        feature_engineering_fn: Any = None,
        embedding_lr_multipliers: Any = None,
        input_layer_min_slice_size: int | None = None,
    ) -> None:
        inputs = InputLayer(feature_columns, embedding_lr_multipliers, input_layer_min_slice_size)
        deep = Deep(inputs, tuple(hidden_units), optimizer, activation_fn, dropout)
        model_fn = dnn_model(head, deep, gradient_clip_norm)
        super().__init__(model_fn, model_dir, config, None, feature_engineering_fn)
