"""Metrics that compare the top k predicted classes with each example's set of labels.

Labels have the predictions' leading axes and a last one, which a single label may omit. They are
dense or a `SparseTensor`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.base import dtypes
from headrace.graph import SparseTensor, Tensor, control_dependencies, dims, name_scope
from headrace.graph.sparse import convert_to_tensor_or_sparse_tensor
from headrace.lib.losses.weights import broadcast_weights
from headrace.lib.metrics.tallies import Metric, Tally, publish, tally
from headrace.ops import array, debugging, math, nn
from headrace.ops.common import named


class _Comparison:
    """A batch as a matrix of predicted classes, and a list of (row, label) pairs."""

    def __init__(self, labels: Any, top: Any, weights: Any) -> None:
        top = math.cast(top, dtypes.int64)
        sizes = array.shape(top, out_type=dtypes.int64)
        self._leading, self._weights = sizes[:-1], weights
        self._count = math.reduce_prod(self._leading)
        self.top = array.reshape(top, array.stack([self._count, sizes[-1]]))
        labels = convert_to_tensor_or_sparse_tensor(labels)
        self.is_sparse = isinstance(labels, SparseTensor)
        with control_dependencies([self._check_examples(labels, top)]):
            if self.is_sparse:
                strides = math.cumprod(self._leading, exclusive=True, reverse=True)
                self.rows = math.reduce_sum(labels.indices[:, : array.size(strides)] * strides, 1)
                labels = labels.values
            else:
                size = array.size(labels, out_type=dtypes.int64)
                self.rows = math.range(size) // math.maximum(
                    size // math.maximum(self._count, 1), 1
                )
        self.labels = array.reshape(math.cast(labels, dtypes.int64), [-1])

    def _check_examples(self, labels: Any, top: Tensor) -> Any:
        known = labels.shape.as_tuple()
        if known is not None and top.dims is not None:
            dims.merge(known[:-1] if len(known) == len(top.dims) else known, top.dims[:-1])
        sizes = labels.dense_shape if self.is_sparse else array.shape(labels, out_type=dtypes.int64)
        return debugging.Assert(
            math.reduce_all(math.equal(sizes[: array.size(self._leading)], self._leading)),
            ["labels and predictions differ in their leading sizes:", sizes, self._leading],
        )

    def per_row(self, flags: Tensor) -> Tensor:
        """How many of each example's labels are flagged."""
        return math.unsorted_segment_sum(_to_double(flags), self.rows, self._count)

    def hits(self) -> Tensor:
        """Whether each predicted class is among its example's labels."""
        matches = math.equal(array.gather(self.top, self.rows), self.labels[:, None])
        return self.per_row(matches) > 0

    def first_mentions(self) -> Tensor:
        """Whether each predicted class differs from those before it in its row."""
        ranks = math.range(array.shape(self.top)[1])
        same = math.equal(self.top[:, :, None], self.top[:, None, :])
        return ~math.reduce_any(same & (ranks[:, None] > ranks), 2)

    def distinct_labels(self) -> Tensor:
        """How many different labels each example has."""
        size = math.maximum(array.size(self.labels, out_type=dtypes.int64), 1)
        _, numbers = array.unique(self.labels, out_idx=dtypes.int64)
        pairs, _ = array.unique(self.rows * size + numbers)
        ones = array.ones_like(pairs, dtypes.float64)
        return math.unsorted_segment_sum(ones, pairs // size, self._count)

    def total(self, name: str, per_row: Tensor) -> Tally:
        values = array.reshape(_to_double(per_row), self._leading)
        if self._weights is not None:
            values *= broadcast_weights(self._weights, values)
        return tally(name, math.reduce_sum(values))


def _to_double(values: Any) -> Tensor:
    return math.cast(values, dtypes.float64)


def _at_k(stem: str, k: int | None, class_id: int | None = None) -> str:
    return f"{stem}_at_{'k' if k is None else k}" + (
        "" if class_id is None else f"_class{class_id}"
    )


def _share_of_hits(
    kind: str,
    labels: Any,
    top: Any,
    k: int | None,
    class_id: int | None,
    weights: Any,
    name: str | None,
) -> Metric:
    """Precision or recall: the hits as a share of the predicted classes, or of the labels."""
    with name_scope(name, _at_k(kind, k, class_id), [labels, top, weights]) as scope:
        batch = _Comparison(labels, top, weights)
        counted = batch.first_mentions()
        if class_id is not None:
            counted &= math.equal(batch.top, class_id)
        hits = math.reduce_sum(_to_double(batch.hits() & counted), 1)
        if kind == "precision":
            possible = math.reduce_sum(_to_double(counted), 1)
        elif class_id is None:
            possible = batch.distinct_labels()
        else:
            possible = math.minimum(batch.per_row(math.equal(batch.labels, class_id)), 1)
        mistake = "false_positive" if kind == "precision" else "false_negative"
        right = batch.total(_at_k("true_positive", k, class_id), hits)
        wrong = batch.total(_at_k(mistake, k, class_id), possible - hits)
        return (
            math.div(right.variable, right.variable + wrong.variable, name=scope),
            math.div(right.updated, right.updated + wrong.updated, name="update"),
        )


def _of_classes_and_of_scores(kind: str, meaning: str) -> list[Callable[..., Metric]]:
    """The metric that is given the top classes, and the one that finds them."""

    def at_top_k(
        labels: Any,
        predictions_idx: Any,
        k: int | None = None,
        class_id: int | None = None,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        metric = _share_of_hits(kind, labels, predictions_idx, k, class_id, weights, name)
        return publish(metric, metrics_collections, updates_collections)

    def at_k(
        labels: Any,
        predictions: Any,
        k: int,
        class_id: int | None = None,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        metric = _share_of_hits(kind, labels, _top(predictions, k), k, class_id, weights, name)
        return publish(metric, metrics_collections, updates_collections)

    return [
        named(at_top_k, f"{kind}_at_top_k", f"{meaning} `k` only names the ops."),
        named(at_k, f"{kind}_at_k", f"`{kind}_at_top_k` of the `k` classes that score highest."),
    ]


precision_at_top_k, precision_at_k = _of_classes_and_of_scores(
    "precision", "The fraction of predicted classes that are labels."
)
recall_at_top_k, recall_at_k = _of_classes_and_of_scores(
    "recall", "The fraction of labels that are among the predicted classes."
)


def _top(predictions: Any, k: int) -> Tensor:
    return nn.top_k(predictions, k)[1]


def average_precision_at_k(
    labels: Any,
    predictions: Any,
    k: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The mean over examples of the precision at each hit. Labels of no class are ignored."""
    if k < 1:
        raise ValueError(f"Invalid k={k}: it must be at least 1.")
    with name_scope(name, _at_k("average_precision", k), [labels, predictions, weights]) as scope:
        batch = _Comparison(labels, _top(predictions, k), weights)
        hits = _to_double(batch.hits())
        precisions = math.cumsum(hits, 1) / _to_double(math.range(1, k + 1))
        classes = array.shape(predictions, out_type=dtypes.int64)[-1]
        if batch.is_sparse:
            batch.labels = array.where(
                batch.labels < classes, batch.labels, -array.ones_like(batch.labels)
            )
            relevant = batch.distinct_labels()
        else:
            relevant = batch.per_row((batch.labels >= 0) & (batch.labels < classes))
        average = math.reduce_sum(precisions * hits, 1) / math.minimum(relevant, k)
        count = batch.total("max_1", array.ones_like(average))
        total = batch.total("total", average)
        metric = (
            math.div_no_nan(total.variable, count.variable, name="mean"),
            math.div_no_nan(total.updated, count.updated, name=scope),
        )
        return publish(metric, metrics_collections, updates_collections)


sparse_average_precision_at_k = average_precision_at_k
sparse_precision_at_k = precision_at_k
