"""contrib's linear models."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from headrace.base.files import AnyPath
from headrace.lib.contrib.learn.canned.heads import Head, multi_class_head, regression_head
from headrace.lib.contrib.learn.canned.models import Wide, linear_model
from headrace.lib.contrib.learn.canned.predicting import Classifier, Regressor
from headrace.lib.contrib.learn.estimator import Estimator


class LinearClassifier(Classifier):
    """Classifies with a weight for each id and each number."""

    def __init__(
        self,
        feature_columns: Iterable[Any],
        model_dir: AnyPath | None = None,
        n_classes: int = 2,
        weight_column_name: str | None = None,
        optimizer: Any = None,
        gradient_clip_norm: float | None = None,
        enable_centered_bias: bool = False,
        _joint_weight: bool = False,
        config: Any = None,
        feature_engineering_fn: Any = None,
        label_keys: Sequence[str] | None = None,
    ) -> None:
        head = multi_class_head(
            n_classes, None, weight_column_name, enable_centered_bias, label_keys=label_keys
        )
        wide = Wide(tuple(feature_columns), optimizer, _joint_weight)
        model_fn = linear_model(head, wide, gradient_clip_norm)
        super().__init__(model_fn, model_dir, config, None, feature_engineering_fn)


class LinearRegressor(Regressor):
    """Predicts numbers with a weight for each id and each number."""

    def __init__(
        self,
        feature_columns: Iterable[Any],
        model_dir: AnyPath | None = None,
        weight_column_name: str | None = None,
        optimizer: Any = None,
        gradient_clip_norm: float | None = None,
        enable_centered_bias: bool = False,
        label_dimension: int = 1,
        _joint_weights: bool = False,
        config: Any = None,
        feature_engineering_fn: Any = None,
    ) -> None:
        head = regression_head(None, weight_column_name, label_dimension, enable_centered_bias)
        wide = Wide(tuple(feature_columns), optimizer, _joint_weights)
        model_fn = linear_model(head, wide, gradient_clip_norm)
        super().__init__(model_fn, model_dir, config, None, feature_engineering_fn)


class LinearEstimator(Estimator):
    """A weight for each id and each number, under any head."""

    def __init__(
        self,
        feature_columns: Iterable[Any],
        head: Head,
        model_dir: AnyPath | None = None,
        weight_column_name: str | None = None,
        optimizer: Any = None,
        gradient_clip_norm: float | None = None,
        _joint_weights: bool = False,
        config: Any = None,
        feature_engineering_fn: Any = None,
    ) -> None:
        if weight_column_name not in (None, getattr(head, "weight_column_name", None)):
            raise ValueError("Give weight_column_name to the head, which is what reads it.")
        wide = Wide(tuple(feature_columns), optimizer, _joint_weights)
        model_fn = linear_model(head, wide, gradient_clip_norm)
        super().__init__(model_fn, model_dir, config, None, feature_engineering_fn)
