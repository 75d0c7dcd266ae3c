"""`MetricSpec`: connects a metric function to a model's predictions, labels and weights."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from headrace.lib.estimator.calling import argument_names
from headrace.lib.estimator.config import setting

_SPELLINGS = {
    "labels": ("labels", "label", "targets", "target"),
    "predictions": ("predictions", "prediction", "logits", "logit"),
    "weights": ("weights", "weight"),
}


def _parameter(metric_fn: Callable[..., Any], role: str) -> str | None:
    found = [name for name in argument_names(metric_fn) if name in _SPELLINGS[role]]
    if len(found) > 1:
        raise ValueError(f"Ambiguous arguments {found}, must provide only one of them.")
    return found[0] if found else None


def _picked(value: Any, key: Any, what: str) -> Any:
    if not isinstance(value, dict):
        if key is not None:
            raise ValueError(
                f"MetricSpec with {what}_key specified requires {what}s dict, got {value}"
            )
        return value
    if key is None:
        if len(value) != 1:
            raise ValueError(
                f"MetricSpec without specified {what}_key requires {what}s tensor or single "
                f"element dict, got {value}"
            )
        return next(iter(value.values()))
    if key not in value:
        raise KeyError(f"Key '{key}' missing from {list(value)}.")
    return value[key]


class MetricSpec:
    """`metric_fn` takes predictions and labels, by those or similar names, and maybe weights.

    Each key picks from the dict of predictions, labels or, for the weights, features.
    """

    metric_fn = setting("metric_fn")
    prediction_key = setting("prediction_key")
    label_key = setting("label_key")
    weight_key = setting("weight_key")

    def __init__(
        self,
        metric_fn: Callable[..., Any],
        prediction_key: Any = None,
        label_key: Any = None,
        weight_key: Any = None,
    ) -> None:
        self._metric_fn, self._prediction_key = metric_fn, prediction_key
        self._label_key, self._weight_key = label_key, weight_key
        self._names = {role: _parameter(metric_fn, role) for role in _SPELLINGS}
        takes_any = any(
            parameter.kind is parameter.VAR_KEYWORD
            for parameter in inspect.signature(metric_fn).parameters.values()
        )
        self._weights_name = self._names["weights"] or ("weights" if takes_any else None)

    def __str__(self) -> str:
        function = getattr(self.metric_fn, "func", self.metric_fn)
        return (
            f"MetricSpec(metric_fn={getattr(function, '__name__', function)}, prediction_key="
            f"{self.prediction_key}, label_key={self.label_key}, weight_key={self.weight_key})"
        )

    def create_metric_ops(self, inputs: Mapping[Any, Any], labels: Any, predictions: Any) -> Any:
        """What `metric_fn` gives: a value, or a value and its update."""
        values = {
            "predictions": _picked(predictions, self.prediction_key, "prediction"),
            "labels": _picked(labels, self.label_key, "label"),
        }
        # What has no known name goes by position, predictions first.
        unnamed = [value for role, value in values.items() if not self._names[role]]
        named = {name: values[role] for role in values if (name := self._names[role])}
        if unnamed and named:
            free = [name for name in argument_names(self.metric_fn) if name not in named]
            named, unnamed = named | dict(zip(free, unnamed, strict=False)), []
        if self.weight_key is not None:
            if self._weights_name is None:
                raise ValueError(f"{self} has a weight_key, but its function takes no `weights`.")
            named[self._weights_name] = inputs[self.weight_key]
        return self.metric_fn(*unnamed, **named)


def metric_ops(metrics: Any, features: Any, labels: Any, predictions: Any) -> dict[str, Any]:
    """The ops of `metrics`: MetricSpecs by name, or functions by name or (name, prediction key)."""
    ops = {}
    for name, metric in sorted((metrics or {}).items(), key=lambda item: str(item[0])):
        if isinstance(metric, MetricSpec):
            ops[name] = metric.create_metric_ops(features, labels, predictions)
            continue
        own = (
            _picked(labels, None, "label")
            if isinstance(labels, dict) and len(labels) == 1
            else labels
        )
        if isinstance(name, tuple):
            if len(name) != 2 or not isinstance(predictions, dict):
                raise ValueError(
                    f"Invalid metric for {name}. A (name, prediction) key needs predictions that "
                    f"are a dict, and they are {predictions}."
                )
            own = labels.get(name[1], own) if isinstance(labels, dict) else own
            ops[name[0]] = metric(predictions[name[1]], own)
        elif isinstance(predictions, dict):
            raise ValueError(
                f"Metrics passed provide only name, no prediction, but predictions are dict. Give "
                f"{name!r} as MetricSpec(metric_fn, prediction_key=one of {list(predictions)})."
            )
        else:
            ops[name] = metric(predictions, own)
    return ops
