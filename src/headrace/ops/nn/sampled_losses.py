"""Losses that score the true classes against a sample of the others, and not against all."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Tensor, convert_to_tensor, dims, name_scope
from headrace.ops import array, basics, math, random
from headrace.ops.nn.embeddings import embedding_lookup
from headrace.ops.nn.losses import sigmoid_cross_entropy_with_logits
from headrace.ops.nn.softmaxes import softmax_cross_entropy_with_logits_v2


def sampled_logits(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[Any] | None = None,
    subtract_log_q: bool = True,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = None,
    seed: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The logits and the targets of each row's true classes, followed by the sampled ones."""
    with name_scope(name, "compute_sampled_logits", [inputs, labels]):
        inputs = convert_to_tensor(inputs, name="inputs")
        dims.with_rank(inputs.dims, 2, "The shape of inputs")
        if inputs.dims is None:
            inputs = basics.identity(inputs)
            inputs.set_shape(dims.unknown(2))
        labels = math.cast(convert_to_tensor(labels, name="labels"), dtypes.int64)
        if sampled_values is None:
            if labels.dims is not None and len(labels.dims) != 2:
                raise ValueError(
                    f"Shape must be rank 2 but is rank {len(labels.dims)} for labels, which have "
                    f"a row for each input. Use tf.reshape(labels, [-1, {num_true}])."
                )
            sampled_values = random.log_uniform_candidate_sampler(
                labels, num_true, num_sampled, True, num_classes, seed
            )
        sampled, true_counts, sampled_counts = map(basics.stop_gradient, sampled_values)
        sampled, flat_labels = math.cast(sampled, dtypes.int64), array.reshape(labels, [-1])

        # One lookup for both kinds of class gives each table a single sparse gradient.
        classes = array.concat([flat_labels, sampled], 0)
        sizes = array.stack([array.size(flat_labels), array.size(sampled)])

        def look_up(table: Any, rank: int, what: str) -> list[Tensor]:
            rows = embedding_lookup(table, classes, partition_strategy)
            rows.set_shape(dims.with_rank(rows.dims, rank, f"The shape of {what}"))
            return array.split(math.cast(rows, inputs.dtype.base_dtype), sizes, num=2)

        true_weights, sampled_weights = look_up(weights, 2, "weights")
        true_biases, sampled_biases = look_up(biases, 1, "biases")
        true_weights = array.reshape(true_weights, [-1, num_true, array.shape(true_weights)[1]])
        true = math.reduce_sum(array.expand_dims(inputs, 1) * true_weights, 2)
        true += array.reshape(true_biases, [-1, num_true])
        others = math.matmul(inputs, sampled_weights, transpose_b=True) + sampled_biases

        if remove_accidental_hits:
            hits = _accidental_hits(array.reshape(labels, [-1, num_true]), sampled)
            others += math.cast(hits * np.finfo(np.float32).min, others.dtype)
        if subtract_log_q:
            true -= math.cast(math.log(true_counts), true.dtype)
            others -= math.cast(math.log(sampled_counts), others.dtype)
        targets = [array.ones_like(true) / num_true, array.zeros_like(others)]
        return array.concat([true, others], 1), array.concat(targets, 1)


def _accidental_hits(labels: Tensor, sampled: Tensor) -> Tensor:
    """`compute_accidental_hits` as a matrix of ones and zeros, whose fixed shape can be compiled.

    As there, a class that was sampled more than once is hit in its last place only.
    """
    places = math.range(1, array.size(sampled) + 1)
    matches = math.cast(math.equal(array.expand_dims(labels, 2), sampled), dtypes.int32)
    last = math.reduce_max(matches * places, 2, keepdims=True)
    return math.cast(math.reduce_any(math.equal(last, places), 1), dtypes.float32)


def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[Any] | None = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str | None = "sampled_softmax_loss",
    seed: int | None = None,
) -> Tensor:
    """For each row, an estimate of the softmax cross-entropy of `inputs @ weights.T + biases`.

    `labels` has `num_true` columns. `sampled_values` is the result of a candidate sampler: by
    default, `num_sampled` distinct log-uniform classes, so number the classes commonest first.
    """
    logits, targets = sampled_logits(
        *(weights, biases, labels, inputs, num_sampled, num_classes, num_true, sampled_values),
        remove_accidental_hits=remove_accidental_hits,
        partition_strategy=partition_strategy,
        name=name,
        seed=seed,
    )
    targets = basics.stop_gradient(targets, name="labels_stop_gradient")
    return softmax_cross_entropy_with_logits_v2(labels=targets, logits=logits)


def nce_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[Any] | None = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = "nce_loss",
) -> Tensor:
    """For each row, the logistic loss of telling its true classes from the sampled ones.

    The arguments are those of `sampled_softmax_loss`.
    """
    logits, targets = sampled_logits(
        *(weights, biases, labels, inputs, num_sampled, num_classes, num_true, sampled_values),
        remove_accidental_hits=remove_accidental_hits,
        partition_strategy=partition_strategy,
        name=name,
    )
    losses = sigmoid_cross_entropy_with_logits(labels=targets, logits=logits, name="sampled_losses")
    return math.reduce_sum(losses, 1)
