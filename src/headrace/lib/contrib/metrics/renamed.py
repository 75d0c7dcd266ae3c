"""The `streaming_*` metrics that are those of `tf.metrics` with the predictions first."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from headrace.base import dtypes
from headrace.lib import metrics
from headrace.lib.signatures import taking
from headrace.ops import math, nn


def _streaming(name: str, metric: Callable[..., Any]) -> Callable[..., Any]:
    parameters = list(inspect.signature(metric).parameters.values())
    if parameters[0].name == "labels":
        parameters[:2] = parameters[1::-1]
    if metric is metrics.auc:
        parameters = parameters[:-2]  # later additions
    streaming = taking(parameters, metric, f"streaming_{name}")
    streaming.__module__, streaming.__doc__ = __name__, metric.__doc__
    return streaming


def _in_top_k(
    predictions: Any,
    labels: Any,
    k: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Any:
    """How often the label is among the `k` highest predictions."""
    hits = math.cast(nn.in_top_k(predictions, labels, k), dtypes.float32)
    name = name or f"recall_at_{k}"
    return metrics.mean(hits, weights, metrics_collections, updates_collections, name)


_SAME_NAMES = """
    accuracy auc false_negatives false_negatives_at_thresholds false_positives
    false_positives_at_thresholds mean mean_absolute_error mean_cosine_distance mean_iou
    mean_relative_error mean_squared_error mean_tensor precision precision_at_thresholds recall
    recall_at_thresholds root_mean_squared_error sensitivity_at_specificity
    specificity_at_sensitivity true_negatives true_negatives_at_thresholds true_positives
    true_positives_at_thresholds
"""
_METRICS: dict[str, Any] = {name: getattr(metrics, name) for name in _SAME_NAMES.split()} | {
    "percentage_less": metrics.percentage_below,
    "recall_at_k": _in_top_k,
    "sparse_average_precision_at_k": metrics.average_precision_at_k,
    "sparse_precision_at_k": metrics.precision_at_k,
    "sparse_recall_at_k": metrics.recall_at_k,
}
STREAMING = {name: _streaming(name, metric) for name, metric in _METRICS.items()}

globals().update((function.__name__, function) for function in STREAMING.values())
__all__ = [function.__name__ for function in STREAMING.values()]
