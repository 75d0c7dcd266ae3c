"""`tf.losses`: weighted losses, reduced to a number and recorded in a collection.

`weights` is a scalar, or has the rank of the unreduced loss with each size equal or 1.
"""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes
from headrace.graph import GraphKeys, Tensor, constant, convert_to_tensor, name_scope, scopes
from headrace.lib.losses.weights import (
    aligned,
    broadcast_weights,
    checked_weights,
    require_same_shape,
    squeeze_to,
)
from headrace.ops import array, basics, math, nn
from headrace.ops.common import either

__all__ = [
    "Reduction", "absolute_difference", "add_loss", "compute_weighted_loss", "cosine_distance",
    "get_losses", "get_regularization_loss", "get_regularization_losses", "get_total_loss",
    "hinge_loss", "huber_loss", "log_loss", "mean_pairwise_squared_error", "mean_squared_error",
    "sigmoid_cross_entropy", "softmax_cross_entropy", "sparse_softmax_cross_entropy",
]  # fmt: skip


class Reduction:
    """What the sum of the weighted losses is divided by; `NONE` leaves them unsummed."""

    NONE = "none"
    SUM = "weighted_sum"
    MEAN = "weighted_mean"  # by the sum of the weights
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"  # by the number of losses
    SUM_BY_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"
    SUM_OVER_NONZERO_WEIGHTS = SUM_BY_NONZERO_WEIGHTS

    @classmethod
    def all(cls) -> tuple[str, ...]:
        return (
            cls.NONE, cls.SUM, cls.MEAN, cls.SUM_OVER_BATCH_SIZE, cls.SUM_OVER_NONZERO_WEIGHTS,
            cls.SUM_BY_NONZERO_WEIGHTS,
        )  # fmt: skip

    @classmethod
    def validate(cls, key: str) -> None:
        if key not in cls.all():
            raise ValueError(f"Invalid Reduction Key {key}. Use one of tf.losses.Reduction's.")


def add_loss(loss: Any, loss_collection: str | None = GraphKeys.LOSSES) -> None:
    """Record a loss of your own, for `get_total_loss`."""
    if loss_collection:
        scopes.add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: str = GraphKeys.LOSSES) -> list[Tensor]:
    """The recorded losses."""
    return scopes.get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Tensor]:
    """The losses that regularizers have added."""
    return scopes.get_collection(GraphKeys.REGULARIZATION_LOSSES, scope)


def get_regularization_loss(
    scope: str | None = None, name: str = "total_regularization_loss"
) -> Tensor:
    """The sum of the regularizers' losses, or zero if there are none."""
    losses = get_regularization_losses(scope)
    return math.add_n(losses, name=name) if losses else constant(0.0)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> Tensor:
    """The sum of the recorded losses."""
    losses = get_losses(scope)
    if add_regularization_losses:
        losses += get_regularization_losses(scope)
    if not losses:
        raise ValueError("There are no losses to add up. Record one with tf.losses.add_loss.")
    return math.add_n(losses, name=name)


def compute_weighted_loss(
    losses: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Weight and reduce `losses`, in float32, and record the result."""
    Reduction.validate(reduction)
    with name_scope(scope, "weighted_loss", [losses, weights]):
        given = convert_to_tensor(losses)
        losses = math.cast(given, dtypes.float32)
        weights = checked_weights(weights, losses)
        loss = math.multiply(losses, weights)
        if reduction != Reduction.NONE:
            loss = math.reduce_sum(loss)
        if reduction not in (Reduction.NONE, Reduction.SUM):
            loss = math.div_no_nan(loss, _divisor(losses, weights, reduction), name="value")
        loss = math.cast(loss, given.dtype.base_dtype)
        add_loss(loss, loss_collection)
        return loss


def _divisor(losses: Tensor, weights: Tensor, reduction: str) -> Tensor:
    with name_scope("num_present"):
        count = math.cast(array.size(losses), dtypes.float32)
        if reduction == Reduction.SUM_OVER_BATCH_SIZE:
            return count
        shares = weights if reduction == Reduction.MEAN else _is_present(weights)
        if shares.dims == ():
            return shares * count
        return math.reduce_sum(shares * array.ones_like(losses))


def _is_present(weights: Tensor) -> Tensor:
    return math.cast(math.not_equal(weights, 0), dtypes.float32)


def _require(**arguments: Any) -> None:
    for name, value in arguments.items():
        if value is None:
            raise ValueError(f"{name} must not be None.")


def _alike(labels: Any, predictions: Any, dtype: Any = dtypes.float32) -> tuple[Tensor, Tensor]:
    """Both as `dtype` or, if that is None, as the predictions' own."""
    _require(labels=labels, predictions=predictions)
    predictions = convert_to_tensor(predictions) if dtype is None else math.cast(predictions, dtype)
    labels = math.cast(labels, predictions.dtype.base_dtype)
    require_same_shape(labels, predictions)
    return labels, predictions


def absolute_difference(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """The L1 loss."""
    with name_scope(scope, "absolute_difference", [labels, predictions, weights]) as scope:
        labels, predictions = _alike(labels, predictions)
        losses = abs(predictions - labels)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """The L2 loss."""
    with name_scope(scope, "mean_squared_error", [labels, predictions, weights]) as scope:
        labels, predictions = _alike(labels, predictions)
        losses = math.squared_difference(predictions, labels)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def huber_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    delta: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Half the squared error up to `delta`, and linear beyond."""
    with name_scope(scope, "huber_loss", [labels, predictions, weights]) as scope:
        labels, predictions = _alike(labels, predictions)
        error = abs(predictions - labels)
        near = math.minimum(error, delta)
        losses = 0.5 * near * near + delta * (error - near)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def log_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    epsilon: Any = 1e-7,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Binary cross entropy of probabilities."""
    with name_scope(scope, "log_loss", [labels, predictions, weights]) as scope:
        labels, predictions = _alike(labels, predictions)
        yes, no = math.log(predictions + epsilon), math.log(1 - predictions + epsilon)
        losses = -labels * yes - (1 - labels) * no
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def hinge_loss(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """The margin loss, for labels of 0 and 1."""
    with name_scope(scope, "hinge_loss", [labels, logits, weights]) as scope:
        labels, logits = _alike(labels, logits)
        losses = nn.relu(1 - (2 * labels - 1) * logits)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def cosine_distance(
    labels: Any,
    predictions: Any,
    axis: int | None = None,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
    dim: int | None = None,
) -> Tensor:
    """One minus the dot product along `axis`, of vectors that are already of unit length."""
    axis = either("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("You must specify 'axis'.")
    with name_scope(scope, "cosine_distance_loss", [labels, predictions, weights]) as scope:
        labels, predictions = _alike(labels, predictions)
        losses = 1 - math.reduce_sum(predictions * labels, [axis], keepdims=True)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def sigmoid_cross_entropy(
    multi_class_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Binary cross entropy of logits. Smoothing moves the labels towards one half."""
    with name_scope(
        scope, "sigmoid_cross_entropy_loss", [multi_class_labels, logits, weights]
    ) as scope:
        labels, logits = _alike(multi_class_labels, logits, None)
        if label_smoothing > 0:
            labels = labels * (1 - label_smoothing) + 0.5 * label_smoothing
        losses = nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits, name="xentropy")
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Cross entropy of each row of logits. Smoothing moves the labels towards uniform."""
    with name_scope(scope, "softmax_cross_entropy_loss", [onehot_labels, logits, weights]) as scope:
        labels, logits = _alike(onehot_labels, logits, None)
        if label_smoothing > 0:
            classes = math.cast(array.shape(labels)[-1], labels.dtype)
            labels = labels * (1 - label_smoothing) + label_smoothing / classes
        labels = basics.stop_gradient(labels, name="labels_stop_gradient")
        losses = nn.softmax_cross_entropy_with_logits_v2(labels, logits, name="xentropy")
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def sparse_softmax_cross_entropy(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Cross entropy of each row of logits, with the class's index as its label."""
    _require(labels=labels, logits=logits)
    with name_scope(scope, "sparse_softmax_cross_entropy_loss", [labels, logits, weights]) as scope:
        labels, logits = aligned(labels, logits, extra=1)
        weights = squeeze_to(convert_to_tensor(weights), labels)
        losses = nn.sparse_softmax_cross_entropy_with_logits(
            labels=labels, logits=logits, name="xentropy"
        )
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_pairwise_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
) -> Tensor:
    """The mean squared error of the differences within each example, summed over the batch."""
    with name_scope(scope, "mean_pairwise_squared_error", [labels, predictions, weights]):
        labels, predictions = _alike(labels, predictions)
        errors = predictions - labels
        weights = checked_weights(weights, errors)
        axes = math.range(1, array.rank(errors))
        count, total, squares = (
            math.reduce_sum(terms, axes, keepdims=True)
            for terms in (broadcast_weights(_is_present(weights), errors), errors, errors * errors)
        )
        others = math.maximum(count - 1, 0)
        spread = math.div_no_nan(squares, others) - math.div_no_nan(total * total, count * others)
        loss = math.reduce_sum(2 * spread * weights, name="value")
        add_loss(loss, loss_collection)
        return loss
