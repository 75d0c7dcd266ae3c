"""Metrics of yes-or-no predictions: the four counts, precision and recall."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor
from headrace.lib.metrics.tallies import (
    Metric,
    Tally,
    derive,
    paired,
    publish,
    ratio,
    tally,
    to_float,
    weights_like,
)
from headrace.lib.variables import variable_scope
from headrace.ops import basics, math
from headrace.ops.common import named

#: The label and the prediction of each outcome.
OUTCOMES = {
    "true_positives": (True, True),
    "false_negatives": (True, False),
    "true_negatives": (False, False),
    "false_positives": (False, True),
}


def is_outcome(outcome: str, labels: Tensor, predictions: Tensor) -> Tensor:
    """1.0 where the bool labels and predictions make that outcome, and 0.0 elsewhere."""
    label, prediction = OUTCOMES[outcome]
    return to_float((labels if label else ~labels) & (predictions if prediction else ~predictions))


def _count(outcome: str, labels: Any, predictions: Any, weights: Any) -> Tally:
    pair = paired(math.cast(labels, dtypes.bool), math.cast(predictions, dtypes.bool))
    found = is_outcome(outcome, *pair)
    return tally("count", math.reduce_sum(found * weights_like(weights, found)))


def _counter(outcome: str) -> Callable[..., Metric]:
    def count(
        labels: Any,
        predictions: Any,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        with variable_scope(name, outcome, [labels, predictions, weights]):
            total, update = _count(outcome, labels, predictions, weights)
            return publish(
                (basics.identity(total), update), metrics_collections, updates_collections
            )

    return named(count, outcome, "The total weight so far of the predictions with this outcome.")


true_positives, false_negatives, true_negatives, false_positives = map(_counter, OUTCOMES)


def _share_of_hits(kind: str, mistake: str, doc: str) -> Callable[..., Metric]:
    def share(
        labels: Any,
        predictions: Any,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        with variable_scope(name, kind, [labels, predictions, weights]):
            counts = []
            for outcome in ("true_positives", mistake):
                with variable_scope(None, outcome):
                    counts.append(_count(outcome, labels, predictions, weights))
            metric = derive(lambda hits, misses, name: ratio(hits, hits + misses, name), *counts)
            return publish(metric, metrics_collections, updates_collections)

    return named(share, kind, doc)


precision = _share_of_hits(
    "precision", "false_positives", "The fraction of positive predictions that are right."
)
recall = _share_of_hits(
    "recall", "false_negatives", "The fraction of positive labels that are predicted."
)
