"""The losses of `tf.losses` as they first were: predictions come first, and weights lead."""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.lib.contrib.framework import add_arg_scope
from headrace.lib.losses import functions as core
from headrace.lib.losses.functions import get_losses, get_regularization_losses
from headrace.ops import array, math, nn

__all__ = [
    "absolute_difference", "add_loss", "compute_weighted_loss", "cosine_distance", "get_losses",
    "get_regularization_losses", "get_total_loss", "hinge_loss", "log_loss",
    "mean_pairwise_squared_error", "mean_squared_error", "sigmoid_cross_entropy",
    "softmax_cross_entropy", "sparse_softmax_cross_entropy",
]  # fmt: skip

#: Asks a core loss for each element's loss, collected nowhere.
_EACH: dict[str, Any] = {"loss_collection": None, "reduction": core.Reduction.NONE}


@add_arg_scope
def add_loss(loss: Any, loss_collection: Any = "losses") -> None:
    """Adds a loss to the collection that `get_total_loss` sums."""
    core.add_loss(loss, loss_collection)


def get_total_loss(add_regularization_losses: bool = True, name: str = "total_loss") -> Tensor:
    """The sum of the collected losses, by default with the regularizers'."""
    return core.get_total_loss(add_regularization_losses, name)


def compute_weighted_loss(losses: Any, weights: Any = 1.0, scope: str | None = None) -> Tensor:
    """The weighted sum over the count of non-zero weights, which lie along the first axes."""
    losses, weights = convert_to_tensor(losses), convert_to_tensor(weights)
    if losses.shape.rank is None or weights.shape.rank is None:
        raise ValueError("The ranks of the losses and of the weights must be known: use set_shape.")
    if weights.shape.rank > 1 and weights.shape[-1] == 1:
        weights = array.squeeze(weights, [-1])
    while 0 < weights.shape.rank < losses.shape.rank:
        weights = array.expand_dims(weights, -1)
    add_loss(loss := core.compute_weighted_loss(losses, weights, scope, loss_collection=None))
    return loss


def absolute_difference(
    predictions: Any, labels: Any = None, weights: Any = 1.0, scope: str | None = None
) -> Tensor:
    """The weighted mean of `|predictions - labels|`."""
    with name_scope(scope, "absolute_difference", [predictions, labels, weights]) as scope:
        each = core.absolute_difference(labels, predictions, **_EACH)
        return compute_weighted_loss(each, weights, scope)


def mean_squared_error(
    predictions: Any, labels: Any = None, weights: Any = 1.0, scope: str | None = None
) -> Tensor:
    """The weighted mean of `(predictions - labels) ** 2`."""
    with name_scope(scope, "mean_squared_error", [predictions, labels, weights]) as scope:
        each = core.mean_squared_error(labels, predictions, **_EACH)
        return compute_weighted_loss(each, weights, scope)


def log_loss(
    predictions: Any,
    labels: Any = None,
    weights: Any = 1.0,
    epsilon: float = 1e-7,
    scope: str | None = None,
) -> Tensor:
    """The weighted mean cross-entropy of probabilities."""
    with name_scope(scope, "log_loss", [predictions, labels, weights]) as scope:
        each = core.log_loss(labels, predictions, epsilon=epsilon, **_EACH)
        return compute_weighted_loss(each, weights, scope)


def hinge_loss(logits: Any, labels: Any = None, scope: str | None = None) -> Tensor:
    """Each element's loss, which is neither summed nor collected."""
    return core.hinge_loss(labels, logits, scope=scope, **_EACH)


def cosine_distance(
    predictions: Any,
    labels: Any = None,
    axis: Any = None,
    weights: Any = 1.0,
    scope: str | None = None,
    dim: Any = None,
) -> Tensor:
    """The weighted mean of one minus the dot product of unit vectors."""
    with name_scope(scope, "cosine_distance_loss", [predictions, labels, weights]) as scope:
        each = core.cosine_distance(labels, predictions, axis, dim=dim, **_EACH)
        each = array.squeeze(each, [dim if axis is None else axis])
        return compute_weighted_loss(each, weights, scope)


def sigmoid_cross_entropy(
    logits: Any,
    multi_class_labels: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Tensor:
    """The weighted mean cross-entropy of independent labels, from logits."""
    with name_scope(scope, "sigmoid_cross_entropy_loss", [logits, weights]) as scope:
        each = core.sigmoid_cross_entropy(multi_class_labels, logits, 1.0, label_smoothing, **_EACH)
        return compute_weighted_loss(each, weights, scope)


def softmax_cross_entropy(
    logits: Any,
    onehot_labels: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Tensor:
    """The weighted mean cross-entropy of one-hot labels, from logits."""
    with name_scope(scope, "softmax_cross_entropy_loss", [logits, weights]) as scope:
        each = core.softmax_cross_entropy(onehot_labels, logits, 1.0, label_smoothing, **_EACH)
        return compute_weighted_loss(each, weights, scope)


def sparse_softmax_cross_entropy(
    logits: Any, labels: Any, weights: Any = 1.0, scope: str | None = None
) -> Tensor:
    """The weighted mean cross-entropy of class indices, from logits."""
    with name_scope(scope, "sparse_softmax_cross_entropy_loss", [logits, weights]) as scope:
        each = core.sparse_softmax_cross_entropy(array.reshape(labels, [-1]), logits, **_EACH)
        return compute_weighted_loss(each, weights, scope)


def mean_pairwise_squared_error(
    predictions: Any, labels: Any = None, weights: Any = 1.0, scope: str | None = None
) -> Tensor:
    """Unlike the core's, this counts each element as paired with itself too."""
    with name_scope(scope, "mean_pairwise_squared_error", [predictions, labels, weights]):
        differences = convert_to_tensor(predictions - math.cast(labels, predictions.dtype))
        _, spreads = nn.moments(differences, list(range(1, len(differences.shape))))
        weights = math.cast(weights, spreads.dtype)
        weights = array.reshape(weights, [-1]) if weights.shape.rank else weights
        add_loss(loss := math.reduce_sum(2.0 * spreads * weights, name="value"))
        return loss
