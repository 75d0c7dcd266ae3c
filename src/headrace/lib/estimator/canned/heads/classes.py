"""The heads of classifiers: for two classes, for one of many, and for any of many."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import SparseTensor, Tensor, control_dependencies
from headrace.lib import lookup, metrics
from headrace.lib.columns.bags import Listed
from headrace.lib.estimator.canned.heads.base import Head, Tensors
from headrace.lib.estimator.export.outputs import ClassificationOutput, RegressionOutput
from headrace.lib.losses.functions import Reduction
from headrace.ops import array, basics, debugging, math, nn, strings

LossFn = Callable[..., Tensor] | None


def for_each_example(row: Any, batch: Tensor) -> Tensor:
    return array.tile(array.expand_dims(row, 0), [array.shape(batch)[0], 1])


def _within(labels: Tensor, count: int) -> Tensor:
    fault = [
        f"Labels must be >= 0 and <= n_classes - 1, which is {count - 1}. A label that is not in "
        "label_vocabulary counts as -1. The least and the greatest:",
        math.reduce_min(labels),
        math.reduce_max(labels),
    ]
    fits = math.reduce_all((labels >= 0) & (labels <= count - 1))
    with control_dependencies([debugging.Assert(fits, fault)]):
        return basics.identity(labels)


def checked_thresholds(thresholds: Sequence[float] | None) -> tuple[float, ...]:
    if any(not 0 < threshold < 1 for threshold in thresholds or ()):
        raise ValueError(f"thresholds must be in (0, 1) range. Given: {thresholds}")
    return tuple(thresholds or ())


def at_threshold(labels: Tensor, scores: Tensor, weights: Any, threshold: float) -> list[Any]:
    """Accuracy, precision and recall when scores above `threshold` count as positive."""
    guesses = math.cast(scores >= threshold, dtypes.float32)
    found = [metrics.accuracy(labels, guesses, weights)]
    for metric in (metrics.precision_at_thresholds, metrics.recall_at_thresholds):
        value, update = metric(labels, scores, [threshold], weights)
        found.append((array.squeeze(value), array.squeeze(update)))
    return found


def ranking_metrics(
    labels: Tensor, scores: Tensor, weights: Any, suffix: str = ""
) -> dict[str, Any]:
    return {
        f"auc{suffix}": metrics.auc(labels, scores, weights),
        f"auc_precision_recall{suffix}": metrics.auc(labels, scores, weights, curve="PR"),
    }


class _Classifier(Head):
    def __init__(
        self,
        n_classes: int,
        logits_dimension: int,
        weight_column: Any,
        thresholds: Sequence[float] | None,
        label_vocabulary: Sequence[str] | None,
        loss_reduction: str,
        loss_fn: LossFn,
        name: str | None,
    ) -> None:
        super().__init__(logits_dimension, weight_column, loss_reduction, loss_fn, name)
        if not isinstance(label_vocabulary, list | tuple | None):
            raise ValueError(
                f"label_vocabulary should be a list or a tuple, not {type(label_vocabulary)}"
            )
        if label_vocabulary is not None and len(label_vocabulary) != n_classes:
            raise ValueError(
                f"Length of label_vocabulary must be n_classes ({n_classes}). "
                f"Given: {len(label_vocabulary)}"
            )
        self.n_classes, self.vocabulary = n_classes, label_vocabulary
        self._thresholds = checked_thresholds(thresholds)

    def class_names(self) -> Tensor:
        names = self.vocabulary or [str(number) for number in range(self.n_classes)]
        return basics.identity(list(names))

    def numbered(self, labels: Tensor) -> Tensor:
        if (labels.dtype is dtypes.string) != (self.vocabulary is not None):
            raise ValueError(
                "Labels dtype should be string if there is a label_vocabulary, and a number if "
                f"there is none. Instead got {labels.dtype!r}."
            )
        if self.vocabulary is None:
            return labels
        table = lookup.index_table_from_tensor(tuple(self.vocabulary), name="class_id_lookup")
        return table.lookup(labels)

    def _choices(self, logits: Tensor) -> Tensors:
        ids = array.expand_dims(math.argmax(logits, -1), -1, name="class_ids")
        if self.vocabulary is None:
            classes = strings.as_string(ids, name="str_classes")
        else:
            classes = array.gather(self.class_names(), ids, name="str_classes")
        return {
            "probabilities": nn.softmax(logits, name="probabilities"),
            "class_ids": ids,
            "classes": classes,
            "all_class_ids": for_each_example(math.range(self.n_classes), logits),
            "all_classes": for_each_example(self.class_names(), logits),
        }

    def _at_thresholds(self, labels: Tensor, scores: Tensor, weights: Any) -> dict[str, Any]:
        return {
            f"{kind}/positive_threshold_{threshold:g}": metric
            for threshold in self._thresholds
            for kind, metric in zip(
                ("accuracy", "precision", "recall"),
                at_threshold(labels, scores, weights, threshold),
                strict=True,
            )
        }

    def exports(self, predictions: Tensors) -> dict[str, Any]:
        scores = predictions["probabilities"]
        classes = for_each_example(self.class_names(), scores)
        return {"classification": ClassificationOutput(scores, classes)}


class BinaryHead(_Classifier):
    """One logit, for the second of two classes. A label may lie anywhere from 0 to 1."""

    def __init__(
        self,
        weight_column: Any = None,
        thresholds: Sequence[float] | None = None,
        label_vocabulary: Sequence[str] | None = None,
        loss_reduction: str = Reduction.SUM,
        loss_fn: LossFn = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            2, 1, weight_column, thresholds, label_vocabulary, loss_reduction, loss_fn, name
        )

    def predictions(self, logits: Tensor) -> Tensors:
        both = array.concat([array.zeros_like(logits), logits], -1)
        logistic = math.sigmoid(logits, name="logistic")
        return {"logits": logits, "logistic": logistic, **self._choices(both)}

    def exports(self, predictions: Tensors) -> dict[str, Any]:
        regression = RegressionOutput(predictions["logistic"])
        return {**super().exports(predictions), "regression": regression}

    def processed(self, labels: Any, logits: Tensor) -> Tensor:
        numbers = self.numbered(self.dense_labels(labels, logits, 1))
        return _within(math.cast(numbers, dtypes.float32), 2)

    def losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        return nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits)

    def metrics(self, labels: Tensor, predictions: Tensors, weights: Any) -> dict[str, Any]:
        ids, scores = predictions["class_ids"], predictions["logistic"]
        share = metrics.mean(labels, weights)
        return {
            "accuracy": metrics.accuracy(labels, ids, weights),
            "precision": metrics.precision(labels, ids, weights),
            "recall": metrics.recall(labels, ids, weights),
            "prediction/mean": metrics.mean(scores, weights),
            "label/mean": share,
            "accuracy_baseline": tuple(math.maximum(part, 1 - part) for part in share),
            **ranking_metrics(labels, scores, weights),
            **self._at_thresholds(labels, scores, weights),
        }


class MultiClassHead(_Classifier):
    """A logit for each class, of which an example has one."""

    def __init__(
        self,
        n_classes: int,
        weight_column: Any = None,
        label_vocabulary: Sequence[str] | None = None,
        loss_reduction: str = Reduction.SUM,
        loss_fn: LossFn = None,
        name: str | None = None,
    ) -> None:
        if n_classes is None or n_classes <= 2:
            raise ValueError(f"n_classes must be > 2: {n_classes}.")
        super().__init__(
            n_classes, n_classes, weight_column, None, label_vocabulary, loss_reduction, loss_fn,
            name,
        )  # fmt: skip

    def predictions(self, logits: Tensor) -> Tensors:
        return {"logits": logits, **self._choices(logits)}

    def processed(self, labels: Any, logits: Tensor) -> Tensor:
        numbers = self.numbered(self.dense_labels(labels, logits, 1))
        if not numbers.dtype.is_integer:
            raise ValueError(f"Labels dtype should be integer. Instead got {numbers.dtype!r}.")
        return _within(math.cast(numbers, dtypes.int64), self.n_classes)

    def losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        classes = array.squeeze(labels, [-1])
        losses = nn.sparse_softmax_cross_entropy_with_logits(labels=classes, logits=logits)
        return array.expand_dims(losses, -1)

    def metrics(self, labels: Tensor, predictions: Tensors, weights: Any) -> dict[str, Any]:
        return {"accuracy": metrics.accuracy(labels, predictions["class_ids"], weights)}


class MultiLabelHead(_Classifier):
    """A logit for each class, of which an example has any number: sparse, or as ones and zeros."""

    def __init__(
        self,
        n_classes: int,
        weight_column: Any = None,
        thresholds: Sequence[float] | None = None,
        label_vocabulary: Sequence[str] | None = None,
        loss_reduction: str = Reduction.SUM_OVER_BATCH_SIZE,
        loss_fn: LossFn = None,
        classes_for_class_based_metrics: Sequence[Any] | None = None,
        name: str | None = None,
    ) -> None:
        if n_classes is None or n_classes < 2:
            raise ValueError(f"n_classes must be > 1 for multi-label classification: {n_classes}.")
        super().__init__(
            n_classes, n_classes, weight_column, thresholds, label_vocabulary, loss_reduction,
            loss_fn, name,
        )  # fmt: skip
        known = list(label_vocabulary or ())
        self._watched = [
            known.index(c) if c in known else c for c in classes_for_class_based_metrics or ()
        ]
        if any(number not in range(n_classes) for number in self._watched):
            raise ValueError(
                f"All classes_for_class_based_metrics must be in range [0, {n_classes - 1}], or in "
                f"label_vocabulary. Given: {classes_for_class_based_metrics}"
            )

    def predictions(self, logits: Tensor) -> Tensors:
        return {"logits": logits, "probabilities": math.sigmoid(logits, name="probabilities")}

    def processed(self, labels: Any, logits: Tensor) -> Tensor:
        if isinstance(labels, SparseTensor):
            ids = Listed.of(labels).map(lambda x: _within(self.numbered(x), self.n_classes))
            labels = math.minimum(ids.tally(self.n_classes), 1)
        labels = self.dense_labels(labels, logits, self.n_classes)
        return _within(math.cast(labels, dtypes.float32), 2)

    def losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        each = nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits)
        return math.reduce_mean(each, -1, keepdims=True)

    def metrics(self, labels: Tensor, predictions: Tensors, weights: Any) -> dict[str, Any]:
        scores = predictions["probabilities"]
        found = ranking_metrics(labels, scores, weights)
        for number in self._watched:
            suffix = f"/{self.vocabulary[number]}" if self.vocabulary else f"/class{number}"
            own = np.s_[..., number : number + 1]
            found[f"probability_mean{suffix}"] = metrics.mean(scores[own], weights)
            found |= ranking_metrics(labels[own], scores[own], weights, suffix)
        return found | self._at_thresholds(labels, scores, weights)


def classifier_head(
    n_classes: int, weight_column: Any, label_vocabulary: Sequence[str] | None, loss_reduction: str
) -> Head:
    if n_classes == 2:
        return BinaryHead(weight_column, None, label_vocabulary, loss_reduction)
    return MultiClassHead(n_classes, weight_column, label_vocabulary, loss_reduction)
