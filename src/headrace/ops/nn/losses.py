"""Element-wise losses, the L2 penalty, and averaging a loss over a batch."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.graph import Op, Tensor, convert_to_tensor, name_scope
from headrace.ops import array, math
from headrace.ops.common import either, widened
from headrace.ops.nn.activations import relu, softplus
from headrace.ops.nn.softmaxes import require_keywords

L2Loss = Op("L2Loss(t: T, *, T: floats) -> output: T")
L2Loss.shape(lambda t: ())
L2Loss.kernel(lambda xp, t: xp.sum(xp.square(widened(t))) / 2)
L2Loss.gradient(lambda op, grad: op.inputs[0] * grad)


def l2_loss(t: Any, name: str | None = None) -> Tensor:
    """Half the sum of squares."""
    return L2Loss(t, name=name)


def _alike(**pair: Any) -> tuple[Tensor, Tensor]:
    """Two tensors that must have one shape."""
    first, second = (convert_to_tensor(value, name=name) for name, value in pair.items())
    if not first.shape.is_compatible_with(second.shape):
        raise ValueError(
            f"{' and '.join(pair)} must have the same shape ({first.shape} vs {second.shape})"
        )
    return first, second


def sigmoid_cross_entropy_with_logits(
    _sentinel: Any = None, labels: Any = None, logits: Any = None, name: str | None = None
) -> Tensor:
    """The cross-entropy of `sigmoid(logits)` against `labels`, element by element."""
    require_keywords("sigmoid_cross_entropy_with_logits", _sentinel, labels, logits)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        logits, labels = _alike(logits=logits, labels=labels)
        # Two non-negative terms, so that a confident, correct logit does not cancel to zero.
        return math.add(*_logistic_terms(logits, labels), name=scope)


def _logistic_terms(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    # A constant side, unlike abs and relu, leaves the derivatives right at zero.
    positive = math.cast(logits >= 0, logits.dtype)
    return logits * (positive - labels), softplus(logits * (1 - 2 * positive))


def weighted_cross_entropy_with_logits(
    labels: Any = None,
    logits: Any = None,
    pos_weight: Any = None,
    name: str | None = None,
    targets: Any = None,
) -> Tensor:
    """Sigmoid cross-entropy in which the positive labels count `pos_weight` times."""
    labels = either("labels", labels, "targets", targets)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        logits, labels = _alike(logits=logits, labels=labels)
        weight = 1 + labels * (pos_weight - 1)
        # softplus(-logits), but with the slope that TensorFlow gives it at zero, which is none.
        miss = softplus(-math.abs(logits)) + relu(-logits)
        return math.add((1 - labels) * logits, weight * miss, name=scope)


def log_poisson_loss(
    targets: Any, log_input: Any, compute_full_loss: bool = False, name: str | None = None
) -> Tensor:
    """A Poisson's negative log-likelihood. The full loss adds Stirling's `log(targets!)`."""
    with name_scope(name, "log_poisson_loss", [log_input, targets]):
        log_input, targets = _alike(log_input=log_input, targets=targets)
        loss = math.exp(log_input) - log_input * targets
        if not compute_full_loss:
            return loss
        stirling = targets * math.log(targets) - targets + 0.5 * math.log(2 * np.pi * targets)
        small = math.logical_and(targets >= 0, targets <= 1)
        return loss + array.where(small, array.zeros_like(targets), stirling)


def compute_average_loss(
    per_example_loss: Any, sample_weight: Any = None, global_batch_size: Any = None
) -> Tensor:
    """The weighted sum of losses, over `global_batch_size` or else the size of this batch."""
    losses = convert_to_tensor(per_example_loss)
    if global_batch_size is None:
        global_batch_size = array.shape(losses)[0]
    if sample_weight is not None:
        weights = math.cast(sample_weight, losses.dtype)
        if weights.dims and losses.dims is not None:
            extra_axes = len(weights.dims) - len(losses.dims)
            if extra_axes == 1:
                weights = array.squeeze(weights, [-1])
            elif extra_axes == -1:
                weights = array.expand_dims(weights, -1)
        losses = losses * weights
    return math.reduce_sum(losses) / math.cast(global_batch_size, losses.dtype)


def scale_regularization_loss(regularization_loss: Any) -> Tensor:
    """The sum of the losses, shared among the replicas, of which there is one."""
    return math.reduce_sum(regularization_loss) / 1
