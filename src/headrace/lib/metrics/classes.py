"""Metrics over several classes, each given by its index."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor
from headrace.lib.losses.weights import require_same_shape
from headrace.lib.metrics.tallies import (
    Metric,
    metric_variable,
    publish,
    ratio,
    tally,
    to_float,
    weights_like,
)
from headrace.lib.variables import variable_scope
from headrace.ops import array, linalg, math


def _flat(labels: Any, predictions: Any, weights: Any, dtype: Any) -> list[Tensor]:
    """All three as vectors, the weights of `dtype`."""
    labels, predictions = (
        array.reshape(math.cast(classes, dtypes.int64), [-1]) for classes in (labels, predictions)
    )
    require_same_shape(labels, predictions)
    if weights is not None:
        weights = array.reshape(math.cast(weights, dtype), [-1])
    return [labels, predictions, weights_like(weights, math.cast(labels, dtype))]


def mean_iou(
    labels: Any,
    predictions: Any,
    num_classes: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """Intersection over union, averaged over the classes seen. The update is a confusion matrix."""
    with variable_scope(name, "mean_iou", [labels, predictions, weights]):
        labels, predictions, weights = _flat(labels, predictions, weights, dtypes.float64)
        shape = [num_classes, num_classes]
        batch = array.scatter_nd(array.stack([labels, predictions], 1), weights, shape)
        matrix, update = tally("total_confusion_matrix", batch, shape)
        shared = to_float(linalg.diag_part(matrix))
        union = to_float(math.reduce_sum(matrix, 0) + math.reduce_sum(matrix, 1)) - shared
        seen = math.reduce_sum(to_float(math.not_equal(union, 0)))
        value = ratio(math.reduce_sum(ratio(shared, union)), seen, "mean_iou")
        return publish((value, update), metrics_collections, updates_collections)


def mean_per_class_accuracy(
    labels: Any,
    predictions: Any,
    num_classes: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The mean of the classes' accuracies. The update gives each class's."""
    with variable_scope(name, "mean_accuracy", [labels, predictions, weights]):
        labels, predictions, weights = _flat(labels, predictions, weights, dtypes.float32)
        total = metric_variable([num_classes], dtypes.float32, name="total")
        count = metric_variable([num_classes], dtypes.float32, name="count")
        correct = to_float(math.equal(labels, predictions)) * weights
        value = math.reduce_mean(ratio(count, total), name="mean_accuracy")
        sums = array.scatter_add(count, labels, correct), array.scatter_add(total, labels, weights)
        return publish((value, ratio(*sums, "update_op")), metrics_collections, updates_collections)
