"""The loss of a batch of sequences of logits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.ops import array, math, nn


def _of_rank(x: Any, rank: int, what: str) -> Tensor:
    x = convert_to_tensor(x)
    if x.shape.rank != rank:
        axes = " x ".join(["batch_size", "sequence_length", "logits"][:rank])
        raise ValueError(f"{what} must be a [{axes}] tensor, not one of shape {x.shape}.")
    return x


def sequence_loss(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Callable[..., Tensor] | None = None,
    name: str | None = None,
) -> Tensor:
    """Weighted cross-entropy, reduced over the chosen axes.

    An `average` divides by the sum of the weights, and a `sum` by how many are not zero.
    """
    averaged = [
        axis for axis, on in enumerate([average_across_batch, average_across_timesteps]) if on
    ]
    summed = [axis for axis, on in enumerate([sum_over_batch, sum_over_timesteps]) if on]
    if averaged and summed:
        raise ValueError(
            "The average_across_* and sum_over_* arguments cannot be set to True at the same "
            "time. To sum, pass average_across_timesteps=False and average_across_batch=False."
        )
    with name_scope(name, "sequence_loss", [logits, targets, weights]):
        logits = _of_rank(logits, 3, "Logits")
        targets, weights = _of_rank(targets, 2, "Targets"), _of_rank(weights, 2, "Weights")
        loss_of = softmax_loss_function or nn.sparse_softmax_cross_entropy_with_logits
        rows = array.reshape(logits, [-1, array.shape(logits)[2]])
        losses = loss_of(labels=array.reshape(targets, [-1]), logits=rows)
        losses = array.reshape(losses, array.shape(logits)[:2]) * weights
        if not (axes := averaged or summed):
            return losses
        counted = weights if averaged else math.cast(math.not_equal(weights, 0), losses.dtype)
        return math.div_no_nan(math.reduce_sum(losses, axes), math.reduce_sum(counted, axes))
