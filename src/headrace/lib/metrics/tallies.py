"""What all metrics share: local variables that add up batches, and a value and update pair."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from headrace.base import dtypes
from headrace.graph import GraphKeys, Tensor, scopes
from headrace.lib import variables
from headrace.lib.losses.weights import (
    aligned,
    aligned_weights,
    broadcast_weights,
    require_same_shape,
)
from headrace.ops import array, math, state

#: The metric so far, and a tensor that takes in one more batch when it is run.
Metric = tuple[Any, Any]


class Tally(NamedTuple):
    """A running sum: as it stands, and once the batch is added."""

    variable: Any
    updated: Any


def metric_variable(
    shape: Any, dtype: Any, validate_shape: bool = True, name: str | None = None
) -> Any:
    """A local variable of zeros."""
    return variables.Variable(
        lambda: array.zeros(shape, dtype),
        trainable=False,
        collections=[GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES],
        validate_shape=validate_shape,
        name=name,
    )


def tally(name: str, batch: Tensor, shape: Any = ()) -> Tally:
    variable = metric_variable(shape, batch.dtype.base_dtype, name=name)
    return Tally(variable, state.assign_add(variable, batch))


def derive(formula: Callable[..., Tensor], *tallies: Tally) -> Metric:
    """`formula(*sums, name)`, before the batch and after it."""
    before, after = zip(*tallies, strict=True)
    return formula(*before, "value"), formula(*after, "update_op")


def publish(metric: Metric, metrics_collections: Any, updates_collections: Any) -> Metric:
    for tensor, collections in zip(metric, (metrics_collections, updates_collections), strict=True):
        if collections:
            scopes.add_to_collections(collections, tensor)
    return metric


def ratio(total: Any, count: Any, name: str | None = None) -> Tensor:
    """`total / count`, or zero until something has been counted."""
    return math.div_no_nan(total, math.maximum(count, 0), name=name)


def paired(labels: Any, predictions: Any) -> tuple[Tensor, Tensor]:
    """The two as tensors of one shape, allowing either a spare last axis."""
    labels, predictions = aligned(labels, predictions)
    require_same_shape(labels, predictions)
    return labels, predictions


def weights_like(weights: Any, values: Tensor) -> Tensor:
    """A weight for each of `values`, in their dtype."""
    if weights is None:
        return array.ones_like(values)
    return broadcast_weights(aligned_weights(weights, values), values)


def to_float(values: Any) -> Tensor:
    return math.cast(values, dtypes.float32)
