"""The loss of a list of logits, and one model for each of several lengths."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from headrace.graph import Tensor, name_scope
from headrace.lib.variables import get_variable_scope, variable_scope
from headrace.ops import array, math, nn

#: Called as `function(labels=..., logits=...)`.
LossFunction = Callable[..., Tensor] | None


def _cross_entropy(labels: Any, logits: Any) -> Tensor:
    labels = array.reshape(labels, [-1])
    return nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)


def sequence_loss_by_example(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    softmax_loss_function: LossFunction = None,
    name: str | None = None,
) -> Tensor:
    """Each sequence's weighted cross-entropy."""
    if not len(logits) == len(targets) == len(weights):
        raise ValueError(
            "Lengths of logits, weights, and targets must be the same "
            f"{len(logits)}, {len(weights)}, {len(targets)}."
        )
    loss_of = softmax_loss_function or _cross_entropy
    with name_scope(name, "sequence_loss_by_example", [*logits, *targets, *weights]):
        steps = zip(logits, targets, weights, strict=True)
        total = math.add_n([loss_of(labels=y, logits=x) * weight for x, y, weight in steps])
        return total / (math.add_n(list(weights)) + 1e-12) if average_across_timesteps else total


def sequence_loss(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: LossFunction = None,
    name: str | None = None,
) -> Tensor:
    """The sum, or the mean, of `sequence_loss_by_example`."""
    with name_scope(name, "sequence_loss", [*logits, *targets, *weights]):
        each = sequence_loss_by_example(
            logits, targets, weights, average_across_timesteps, softmax_loss_function
        )
        total = math.reduce_sum(each)
        if not average_across_batch:
            return total
        return total / math.cast(array.shape(targets[0])[0], total.dtype)


def model_with_buckets(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    buckets: Sequence[tuple[int, int]],
    seq2seq: Callable[..., Any],
    softmax_loss_function: LossFunction = None,
    per_example_loss: bool = False,
    name: str | None = None,
) -> tuple[list[Any], list[Tensor]]:
    """The outputs and the loss of `seq2seq` for each pair of lengths, with shared variables."""
    lists = {"encoder_inputs": encoder_inputs, "targets": targets, "weights": weights}
    for (what, given), side in zip(lists.items(), (0, 1, 1), strict=True):
        if len(given) < buckets[-1][side]:
            raise ValueError(
                f"Length of {what} ({len(given)}) must be at least that of last bucket "
                f"({buckets[-1][side]})."
            )
    loss_of: Any = sequence_loss_by_example if per_example_loss else sequence_loss
    outputs: list[Any] = []
    losses = []
    with name_scope(name, "model_with_buckets", [*encoder_inputs, *decoder_inputs]):
        for source, steps in buckets:
            with variable_scope(get_variable_scope(), reuse=bool(outputs) or None):
                outputs.append(seq2seq(encoder_inputs[:source], decoder_inputs[:steps])[0])
                scored = outputs[-1], targets[:steps], weights[:steps]
                losses.append(loss_of(*scored, softmax_loss_function=softmax_loss_function))
    return outputs, losses
