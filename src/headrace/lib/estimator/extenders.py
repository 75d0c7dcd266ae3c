"""Estimators that are another with something added."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.graph import SparseTensor
from headrace.lib.estimator.calling import call_with, check_arguments
from headrace.lib.estimator.estimator import Estimator
from headrace.lib.estimator.export.outputs import PredictOutput
from headrace.lib.estimator.spec import EstimatorSpec, ModeKeys
from headrace.ops import sparse


def _extended(estimator: Estimator, mode_to_change: str, change: Callable[..., Any]) -> Estimator:
    def model_fn(features: Any, labels: Any, mode: str, config: Any) -> EstimatorSpec:
        spec = estimator.model_fn(features, labels, mode, config)
        return change(spec, features, labels, config) if mode == mode_to_change else spec

    start = estimator._warm_start_settings
    return Estimator(model_fn, config=estimator.config, warm_start_from=start)


def add_metrics(estimator: Estimator, metric_fn: Callable[..., dict[str, Any]]) -> Estimator:
    """`estimator`, with more metrics.

    `metric_fn` takes any of `features`, `labels`, `predictions` and `config`.
    """
    check_arguments(metric_fn, "metric_fn", ("features", "labels", "predictions", "config"))

    def change(spec: EstimatorSpec, features: Any, labels: Any, config: Any) -> EstimatorSpec:
        added = call_with(
            metric_fn, features=features, labels=labels, predictions=spec.predictions, config=config
        )
        return spec._replace(eval_metric_ops={**spec.eval_metric_ops, **added})

    return _extended(estimator, ModeKeys.EVAL, change)


def forward_features(
    estimator: Estimator, keys: Any = None, sparse_default_values: dict[str, Any] | None = None
) -> Estimator:
    """`estimator`, with the features that `keys` names, or all, among its predictions."""
    names = [keys] if isinstance(keys, str) else keys
    if not isinstance(names, list | tuple | None):
        raise TypeError(f"keys should be either a string or a list of strings. Given: {keys!r}")

    def forwarded(features: Any, name: str) -> Any:
        if name not in features:
            raise ValueError(
                f"keys should be exist in features: {name!r} is not in {list(features)}."
            )
        if not isinstance(features[name], SparseTensor):
            return features[name]
        if name not in (sparse_default_values or {}):
            raise ValueError(f"Feature {name!r} is sparse: give it one of sparse_default_values.")
        return sparse.sparse_tensor_to_dense(features[name], (sparse_default_values or {})[name])

    def change(spec: EstimatorSpec, features: Any, labels: Any, config: Any) -> EstimatorSpec:
        if not isinstance(spec.predictions, dict):
            raise ValueError("Predictions should be a dict to be able to forward features.")
        added = {name: forwarded(features, name) for name in (features if names is None else names)}
        if taken := sorted(added.keys() & spec.predictions.keys()):
            raise ValueError(f"Cannot forward feature key {taken}: the predictions have it too.")
        outputs = {
            key: PredictOutput({**output.outputs, **added})
            if key in ("predict", "serving_default") and isinstance(output, PredictOutput)
            else output
            for key, output in spec.export_outputs.items()
        }
        return spec._replace(predictions={**spec.predictions, **added}, export_outputs=outputs)

    return _extended(estimator, ModeKeys.PREDICT, change)
