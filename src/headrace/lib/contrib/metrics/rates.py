"""Metrics that are formulas of the counts of right and wrong predictions."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor
from headrace.lib import metrics
from headrace.lib.contrib.metrics.renamed import STREAMING
from headrace.lib.metrics import tallies
from headrace.lib.metrics.tallies import Metric
from headrace.lib.signatures import like
from headrace.lib.variables import variable_scope
from headrace.ops import array, basics, linalg, math

_EPSILON = 1e-7
_KINDS = {
    "tp": "true_positives",
    "fp": "false_positives",
    "tn": "true_negatives",
    "fn": "false_negatives",
}


def _of_counts(
    default_name: str, given: dict[str, Any], thresholds: Any, formula: Callable[..., Tensor]
) -> Metric:
    """`formula` of the counts that its parameters name, among `tp`, `fp`, `tn` and `fn`."""
    labels, predictions, weights = given["labels"], given["predictions"], given["weights"]

    def counted(kind: str) -> Metric:
        if thresholds is None:
            return getattr(metrics, kind)(labels, predictions, weights)
        return getattr(metrics, f"{kind}_at_thresholds")(labels, predictions, thresholds, weights)

    with variable_scope(given["name"], default_name, [predictions, labels, weights]):
        counts = [counted(_KINDS[key]) for key in inspect.signature(formula).parameters]
        value, update = (formula(*side) for side in zip(*counts, strict=True))
        metric = basics.identity(value, "value"), basics.identity(update, "update_op")
    return tallies.publish(metric, given["metrics_collections"], given["updates_collections"])


def _spread(count: int) -> list[float]:
    return [-_EPSILON, *(step / (count - 1) for step in range(1, count - 1)), 1 + _EPSILON]


def _share(part: Tensor, rest: Tensor) -> Tensor:
    return tallies.ratio(part, part + rest)


@like(STREAMING["false_positives"])
def streaming_false_positive_rate(**given: Any) -> Metric:
    """The share of negative examples that were flagged, and its update."""
    return _of_counts("false_positive_rate", given, None, lambda fp, tn: _share(fp, tn))


@like(STREAMING["false_positives_at_thresholds"])
def streaming_false_positive_rate_at_thresholds(**given: Any) -> Metric:
    """The share of negative examples that each threshold flags, and its update."""
    default = "false_positive_rate_at_thresholds"
    return _of_counts(default, given, given["thresholds"], lambda fp, tn: _share(fp, tn))


@like(STREAMING["false_negatives"])
def streaming_false_negative_rate(**given: Any) -> Metric:
    """The share of positive examples that were missed, and its update."""
    return _of_counts("false_negative_rate", given, None, lambda fn, tp: _share(fn, tp))


@like(STREAMING["false_negatives_at_thresholds"])
def streaming_false_negative_rate_at_thresholds(**given: Any) -> Metric:
    """The share of positive examples that each threshold misses, and its update."""
    default = "false_negative_rate_at_thresholds"
    return _of_counts(default, given, given["thresholds"], lambda fn, tp: _share(fn, tp))


def f1_score(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The F1 score at the best threshold."""

    def best(tp: Tensor, fp: Tensor, fn: Tensor) -> Tensor:
        return math.reduce_max(_share(2 * tp, fp + fn))

    return _of_counts("f1", locals(), _spread(num_thresholds), best)


def precision_at_recall(
    labels: Any,
    predictions: Any,
    target_recall: float,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The precision at the highest threshold whose recall reaches the target."""

    def precision(tp: Tensor, fp: Tensor, fn: Tensor) -> Tensor:
        reaching = math.reduce_sum(math.cast(_share(tp, fn) >= target_recall, dtypes.int32))
        return _share(tp, fp)[math.maximum(reaching - 1, 0)]

    return _of_counts("precision_at_recall", locals(), _spread(num_thresholds), precision)


def recall_at_precision(
    labels: Any,
    predictions: Any,
    precision: float,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
    strict_mode: bool = False,
) -> Metric:
    """The recall where the precision is nearest; in strict mode, nearest without being lower."""

    def recall(tp: Tensor, fp: Tensor, fn: Tensor) -> Tensor:
        excess, recalls = tp / (tp + fp + _EPSILON) - precision, _share(tp, fn)
        if not strict_mode:
            return recalls[math.argmin(math.abs(excess))]
        best = math.argmin(array.where_v2(excess < 0, 2.0, excess))
        return array.where_v2(excess[best] < 0, 0.0, recalls[best])

    return _of_counts("recall_at_precision", locals(), _spread(num_thresholds), recall)


def streaming_curve_points(
    labels: Any = None,
    predictions: Any = None,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    curve: str = "ROC",
    name: str | None = None,
) -> Metric:
    """A point of the ROC or the precision-recall curve for each threshold."""
    if curve not in ("ROC", "PR"):
        raise ValueError(f"curve must be either ROC or PR, {curve} unknown")

    def points(tp: Tensor, fp: Tensor, tn: Tensor, fn: Tensor) -> Tensor:
        recall = (tp + _EPSILON) / (tp + fn + _EPSILON)
        if curve == "ROC":
            return array.stack([_share(fp, tn), recall], 1)
        return array.stack([recall, (tp + _EPSILON) / (tp + fp + _EPSILON)], 1)

    return _of_counts("curve_points", locals(), _spread(num_thresholds), points)


def count(
    values: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """How many values there have been, or the sum of their weights."""
    with variable_scope(name, "count", [values, weights]):
        each = tallies.weights_like(weights, array.ones_like(values, dtypes.float32))
        metric = tallies.derive(basics.identity, tallies.tally("count", math.reduce_sum(each)))
    return tallies.publish(metric, metrics_collections, updates_collections)


def cohen_kappa(
    labels: Any,
    predictions_idx: Any,
    num_classes: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """How much more often labels and predictions agree than they would by chance."""
    if num_classes < 2:
        raise ValueError(f"`num_classes` must be >= 2. Found: {num_classes}")

    def kappa(agreed: Tensor, rows: Tensor, columns: Tensor, name: str) -> Tensor:
        total = math.reduce_sum(rows)
        by_chance = math.div_no_nan(math.reduce_sum(rows * columns), total)
        return math.div_no_nan(math.reduce_sum(agreed) - by_chance, total - by_chance, name)

    with variable_scope(name, "cohen_kappa", [labels, predictions_idx, weights]):
        pair = tallies.paired(labels, predictions_idx)
        table = math.confusion_matrix(*pair, num_classes, dtypes.float64, weights=weights)
        sums = {
            "po": linalg.diag_part(table),
            "pe_row": math.reduce_sum(table, 1),
            "pe_col": math.reduce_sum(table, 0),
        }
        metric = tallies.derive(
            kappa, *(tallies.tally(k, x, [num_classes]) for k, x in sums.items())
        )
    return tallies.publish(metric, metrics_collections, updates_collections)
