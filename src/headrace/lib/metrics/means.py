"""Metrics that are weighted means."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.graph import Tensor
from headrace.lib.metrics.tallies import (
    Metric,
    derive,
    paired,
    publish,
    ratio,
    tally,
    to_float,
    weights_like,
)
from headrace.lib.variables import variable_scope
from headrace.ops import array, math
from headrace.ops.common import named


def mean(
    values: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The mean of all the values so far."""
    with variable_scope(name, "mean", [values, weights]):
        values = to_float(values)
        weights = weights_like(weights, values)
        total = tally("total", math.reduce_sum(values * weights))
        count = tally("count", math.reduce_sum(weights))
        return publish(derive(ratio, total, count), metrics_collections, updates_collections)


def mean_tensor(
    values: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The mean over batches of each element. The shape must be fixed."""
    with variable_scope(name, "mean", [values, weights]):
        values = to_float(values)
        weights = weights_like(weights, values)
        total = tally("total_tensor", values * weights, values.shape)
        count = tally("count_tensor", weights, values.shape)
        return publish(derive(ratio, total, count), metrics_collections, updates_collections)


def accuracy(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """How often a prediction equals its label."""
    labels, predictions = paired(labels, predictions)
    correct = math.equal(math.cast(predictions, labels.dtype.base_dtype), labels)
    return mean(correct, weights, metrics_collections, updates_collections, name or "accuracy")


def percentage_below(
    values: Any,
    threshold: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The fraction of values that are less than `threshold`."""
    below = math.less(values, threshold)
    name = name or "percentage_below_threshold"
    return mean(below, weights, metrics_collections, updates_collections, name)


def _errors(labels: Any, predictions: Any) -> Tensor:
    labels, predictions = paired(labels, predictions)
    return predictions - labels


def _mean_error(kind: str, measure: Callable[[Tensor], Tensor], doc: str) -> Callable[..., Metric]:
    def metric(
        labels: Any,
        predictions: Any,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        errors = measure(_errors(labels, predictions))
        return mean(errors, weights, metrics_collections, updates_collections, name or kind)

    return named(metric, kind, doc)


mean_absolute_error = _mean_error(
    "mean_absolute_error", abs, "The mean of `|predictions - labels|`."
)
mean_squared_error = _mean_error(
    "mean_squared_error", math.square, "The mean of `(predictions - labels) ** 2`."
)


def root_mean_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The root of `mean_squared_error`."""
    name = name or "root_mean_squared_error"
    value, update = mean_squared_error(labels, predictions, weights, name=name)
    return publish((math.sqrt(value), math.sqrt(update)), metrics_collections, updates_collections)


def mean_relative_error(
    labels: Any,
    predictions: Any,
    normalizer: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The mean of the absolute error over `normalizer`, taken as zero where that is zero."""
    normalizer, errors = paired(normalizer, abs(_errors(labels, predictions)))
    errors = array.where(math.equal(normalizer, 0), array.zeros_like(errors), errors / normalizer)
    return mean(
        errors, weights, metrics_collections, updates_collections, name or "mean_relative_error"
    )


def mean_cosine_distance(
    labels: Any,
    predictions: Any,
    dim: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """One minus the mean dot product along `dim`, of vectors that are already of unit length."""
    labels, predictions = paired(labels, predictions)
    products = math.reduce_sum(predictions * labels, [dim], keepdims=True)
    value, update = mean(products, weights, name=name or "mean_cosine_distance")
    metric = math.subtract(1.0, value), math.subtract(1.0, update)
    return publish(metric, metrics_collections, updates_collections)
