"""Metrics of scores in [0, 1], which count as positive when they are above a threshold."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor, constant, control_dependencies, convert_to_tensor
from headrace.lib.metrics.binary import OUTCOMES, is_outcome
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
from headrace.ops import array, basics, debugging, math
from headrace.ops.common import named

_EPSILON = 1e-7
_AUC_EPSILON = 1e-6
#: The height of a strip under the curve, from the heights at its two sides.
_HEIGHTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "trapezoidal": lambda left, right: (left + right) / 2,
    "careful_interpolation": lambda left, right: (left + right) / 2,
    "minoring": lambda left, right: math.minimum(left, right),
    "majoring": lambda left, right: math.maximum(left, right),
}


def _counts(
    labels: Any,
    predictions: Any,
    thresholds: Sequence[float],
    weights: Any,
    outcomes: Iterable[str] = OUTCOMES,
) -> list[Tally]:
    """For each outcome, its weight at each threshold."""
    predictions = convert_to_tensor(predictions)
    in_range = debugging.Assert(
        math.reduce_all((predictions >= 0) & (predictions <= 1)),
        ["predictions must be in [0, 1]: pass probabilities, not logits.", predictions],
    )
    # As in TensorFlow, bool labels with float32 scores need no conversion and so go unchecked.
    with control_dependencies([in_range]):
        labels, scores = paired(math.cast(labels, dtypes.bool), to_float(predictions))
    weights = array.reshape(weights_like(weights, scores), [-1])
    above = array.reshape(scores, [-1]) > constant(thresholds, dtypes.float32, [len(thresholds), 1])
    labels = array.reshape(labels, [-1])
    return [
        tally(
            name, math.reduce_sum(is_outcome(name, labels, above) * weights, 1), [len(thresholds)]
        )
        for name in outcomes
    ]


def _inner_thresholds(count: int) -> list[float]:
    return [index / (count - 1) for index in range(1, count - 1)]


def _rate(hits: Any, misses: Any, name: str | None = None) -> Tensor:
    return math.div(hits, hits + misses + _EPSILON, name=name)


def _counter(outcome: str) -> Callable[..., Metric]:
    def count(
        labels: Any,
        predictions: Any,
        thresholds: Sequence[float],
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        with variable_scope(name, outcome, [labels, predictions, weights]):
            [(total, update)] = _counts(labels, predictions, thresholds, weights, [outcome])
            return publish(
                (basics.identity(total), update), metrics_collections, updates_collections
            )

    doc = "At each threshold, the total weight so far of the predictions with this outcome."
    return named(count, f"{outcome}_at_thresholds", doc)


true_positives_at_thresholds = _counter("true_positives")
false_negatives_at_thresholds = _counter("false_negatives")
true_negatives_at_thresholds = _counter("true_negatives")
false_positives_at_thresholds = _counter("false_positives")


def _share_of_hits(kind: str, mistake: str) -> Callable[..., Metric]:
    def share(
        labels: Any,
        predictions: Any,
        thresholds: Sequence[float],
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        with variable_scope(name, f"{kind}_at_thresholds", [labels, predictions, weights]):
            counts = _counts(labels, predictions, thresholds, weights, ["true_positives", mistake])
            metric = derive(lambda hits, misses, end: _rate(hits, misses, f"{kind}_{end}"), *counts)
            return publish(metric, metrics_collections, updates_collections)

    return named(share, f"{kind}_at_thresholds", f"The {kind} at each threshold.")


precision_at_thresholds = _share_of_hits("precision", "false_positives")
recall_at_thresholds = _share_of_hits("recall", "false_negatives")


def auc(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Sequence[float] | None = None,
) -> Metric:
    """The area under the ROC or the precision-recall (PR) curve, sampled at thresholds."""
    if curve not in ("ROC", "PR"):
        raise ValueError(f"curve must be either ROC or PR, {curve} unknown")
    if summation_method not in _HEIGHTS:
        raise ValueError(f"Invalid summation_method: {summation_method}. Use one of {[*_HEIGHTS]}.")

    def area(tp: Any, fn: Any, tn: Any, fp: Any, name: str) -> Tensor:
        if (curve, summation_method) == ("PR", "careful_interpolation"):
            return _interpolated_pr_area(tp, fn, fp)
        recall = (tp + _AUC_EPSILON) / (tp + fn + _AUC_EPSILON)
        if curve == "ROC":
            x, y = fp / (fp + tn + _AUC_EPSILON), recall
        else:
            x, y = recall, (tp + _AUC_EPSILON) / (tp + fp + _AUC_EPSILON)
        heights = _HEIGHTS[summation_method](y[:-1], y[1:])
        return math.reduce_sum((x[:-1] - x[1:]) * heights, name=name)

    inner = _inner_thresholds(num_thresholds) if thresholds is None else sorted(thresholds)
    with variable_scope(name, "auc", [labels, predictions, weights]):
        counts = _counts(labels, predictions, [-_EPSILON, *inner, 1 + _EPSILON], weights)
        return publish(derive(area, *counts), metrics_collections, updates_collections)


def _interpolated_pr_area(tp: Any, fn: Any, fp: Any) -> Tensor:
    """Between thresholds the counts vary linearly, not the precision (Davis and Goadrich, 2006).

    So tp = slope * predicted + intercept there, and precision integrates to a logarithm.
    """
    predicted = tp + fp
    more, fewer, gained = predicted[:-1], predicted[1:], tp[:-1] - tp[1:]
    slope = ratio(gained, more - fewer)
    intercept = tp[1:] - slope * fewer
    growth = array.where((more > 0) & (fewer > 0), ratio(more, fewer), array.ones_like(more))
    strips = ratio(slope * (gained + intercept * math.log(growth)), tp[1:] + fn[1:])
    return math.reduce_sum(strips, name="interpolate_pr_auc")


def _check_fraction(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise ValueError(f"`{name}` must be in the range [0, 1], not {value}.")


def sensitivity_at_specificity(
    labels: Any,
    predictions: Any,
    specificity: float,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The sensitivity at the lowest threshold whose specificity is nearest the one given."""
    _check_fraction("specificity", specificity)

    def pick(tp: Any, fn: Any, tn: Any, fp: Any, name: str) -> Tensor:
        best = math.argmin(abs(_rate(tn, fp) - specificity), 0)
        return array.gather(_rate(tp, fn), best, name=name)

    thresholds = [-_EPSILON, *_inner_thresholds(num_thresholds), 1 + _EPSILON]
    with variable_scope(name, "sensitivity_at_specificity", [labels, predictions, weights]):
        counts = _counts(labels, predictions, thresholds, weights)
        return publish(derive(pick, *counts), metrics_collections, updates_collections)


def specificity_at_sensitivity(
    labels: Any,
    predictions: Any,
    sensitivity: float,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The specificity at the highest threshold whose sensitivity is nearest the one given."""
    _check_fraction("sensitivity", sensitivity)

    def pick(tp: Any, fn: Any, tn: Any, fp: Any, name: str) -> Tensor:
        best = math.argmin(abs(_rate(tp, fn) - sensitivity)[::-1], 0)
        return array.gather(_rate(tn, fp)[::-1], best, name=name)

    thresholds = [-_EPSILON, *_inner_thresholds(num_thresholds), 1 - _EPSILON]
    with variable_scope(name, "specificity_at_sensitivity", [labels, predictions, weights]):
        counts = _counts(labels, predictions, thresholds, weights)
        return publish(derive(pick, *counts), metrics_collections, updates_collections)
