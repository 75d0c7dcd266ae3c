"""The metrics that `tf.metrics` lacks, and helpers for running many at once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor, control_dependencies, convert_to_tensor, name_scope
from headrace.lib.metrics import tallies
from headrace.lib.metrics.tallies import Metric
from headrace.lib.variables.scopes import variable_scope
from headrace.ops import array, basics, math, state


def accuracy(predictions: Any, labels: Any, weights: Any = None, name: str | None = None) -> Tensor:
    """The share of this batch's predictions that equal their labels."""
    predictions, labels = convert_to_tensor(predictions), convert_to_tensor(labels)
    if labels.dtype.is_floating or labels.dtype.is_complex:
        raise ValueError(f"Labels should have bool, integer, or string dtype, not {labels.dtype!r}")
    if not labels.dtype.is_compatible_with(predictions.dtype):
        raise ValueError(
            f"Dtypes of predictions and labels should match: {predictions.dtype!r} and "
            f"{labels.dtype!r}."
        )
    with name_scope(name, "accuracy", [predictions, labels]):
        hits = tallies.to_float(math.equal(predictions, labels))
        if weights is None:
            return math.reduce_mean(hits)
        weights = weights * array.ones_like(hits)
        return math.reduce_sum(hits * weights) / math.reduce_sum(weights)


def aggregate_metrics(*value_update_tuples: Metric) -> tuple[list[Any], list[Any]]:
    """The values of several metrics, and their updates."""
    if not value_update_tuples:
        raise ValueError("Expected at least one value_tensor/update_op pair")
    values, updates = zip(*value_update_tuples, strict=True)
    return list(values), list(updates)


def aggregate_metric_map(names_to_tuples: Mapping[str, Metric]) -> tuple[dict[str, Any], ...]:
    """The values of named metrics, and their updates."""
    return tuple({name: pair[side] for name, pair in names_to_tuples.items()} for side in (0, 1))


def _moments(predictions: Any, labels: Any, weights: Any) -> list[tallies.Tally]:
    """Sums of weights, values and products. They are subtracted later, so they are float64."""
    labels, predictions = tallies.paired(labels, predictions)
    x, y = (math.cast(values, dtypes.float64) for values in (predictions, labels))
    each = tallies.weights_like(None if weights is None else math.cast(weights, x.dtype), x)
    terms = {"count": 1.0, "x": x, "y": y, "xy": x * y, "xx": x * x, "yy": y * y}
    return [tallies.tally(name, math.reduce_sum(each * term)) for name, term in terms.items()]


def _covariance(count: Tensor, x: Tensor, y: Tensor, xy: Tensor) -> Tensor:
    unbiased = (xy - math.div_no_nan(x * y, count)) / (count - 1)
    return array.where_v2(count > 1, unbiased, float("nan") * count)


def streaming_covariance(
    predictions: Any,
    labels: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The unbiased sample covariance. Weights count as frequencies."""

    def formula(count: Tensor, x: Tensor, y: Tensor, xy: Tensor, name: str) -> Tensor:
        return math.cast(_covariance(count, x, y, xy), dtypes.float32, name)

    with variable_scope(name, "covariance", [predictions, labels, weights]):
        metric = tallies.derive(formula, *_moments(predictions, labels, weights)[:4])
    return tallies.publish(metric, metrics_collections, updates_collections)


def streaming_pearson_correlation(
    predictions: Any,
    labels: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """Pearson's correlation coefficient. Weights count as frequencies."""

    def formula(*sums: Any) -> Tensor:
        count, x, y, xy, xx, yy, name = sums
        spread = math.sqrt(_covariance(count, x, x, xx) * _covariance(count, y, y, yy))
        return math.cast(_covariance(count, x, y, xy) / spread, dtypes.float32, name)

    with variable_scope(name, "pearson_r", [predictions, labels, weights]):
        metric = tallies.derive(formula, *_moments(predictions, labels, weights))
    return tallies.publish(metric, metrics_collections, updates_collections)


def streaming_concat(
    values: Any,
    axis: int = 0,
    max_size: int | None = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """All the batches so far, joined along `axis`, up to `max_size`. The update gives the size."""
    with variable_scope(name, "streaming_concat", [values]):
        values = convert_to_tensor(values)
        if values.dims is None or not -len(values.dims) <= axis < len(values.dims):
            raise ValueError(f"axis = {axis} needs values of a known rank that has it: {values}")
        axis %= len(values.dims)
        if None in (rest := values.dims[:axis] + values.dims[axis + 1 :]):
            raise ValueError(
                "all dimensions of `values` other than `axis` must be statically known"
            )
        empty = [*rest[:axis], 0, *rest[axis:]]
        stored = tallies.metric_variable(empty, values.dtype.base_dtype, False, "array")
        joined = array.concat([stored, values], axis)[(*[slice(None)] * axis, slice(max_size))]
        value = basics.identity(stored)
        value.set_shape([*rest[:axis], None, *rest[axis:]])
        with control_dependencies([state.assign(stored, joined, validate_shape=False)]):
            update = basics.identity(array.shape(joined)[axis])
    return tallies.publish((value, update), metrics_collections, updates_collections)
