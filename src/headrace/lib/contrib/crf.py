"""Linear-chain conditional random fields, over scores of shape `[batch, time, tags]`."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.lib.recurrence.steps import transpose_batch_time
from headrace.lib.variables import get_variable
from headrace.ops import array, control, math

__all__ = [
    "crf_binary_score", "crf_decode", "crf_log_likelihood", "crf_log_norm",
    "crf_multitag_sequence_score", "crf_sequence_score", "crf_unary_score", "viterbi_decode",
]  # fmt: skip


def _is_live(lengths: Any, sequences: Any) -> Tensor:
    return array.sequence_mask(lengths, array.shape(sequences)[1])


def _sum_where(is_live: Tensor, scores: Tensor) -> Tensor:
    return math.reduce_sum(scores * math.cast(is_live, scores.dtype), 1)


def crf_unary_score(tag_indices: Any, sequence_lengths: Any, inputs: Any) -> Tensor:
    """The sum of the scores of each sequence's tags."""
    inputs = convert_to_tensor(inputs)
    tags, shape = math.cast(convert_to_tensor(tag_indices), dtypes.int32), array.shape(inputs)
    starts = array.reshape(math.range(shape[0] * shape[1]) * shape[2], shape[:2])
    scores = array.gather(array.reshape(inputs, [-1]), starts + tags)
    return _sum_where(_is_live(sequence_lengths, tags), scores)


def crf_binary_score(tag_indices: Any, sequence_lengths: Any, transition_params: Any) -> Tensor:
    """The sum of the scores of each sequence's transitions."""
    tags, transitions = convert_to_tensor(tag_indices), convert_to_tensor(transition_params)
    pairs = tags[:, :-1] * math.cast(array.shape(transitions)[0], tags.dtype) + tags[:, 1:]
    scores = array.gather(array.reshape(transitions, [-1]), pairs)
    return _sum_where(_is_live(sequence_lengths, tags)[:, 1:], scores)


def crf_sequence_score(
    inputs: Any, tag_indices: Any, sequence_lengths: Any, transition_params: Any
) -> Tensor:
    """The unnormalized score of each sequence of tags."""
    unary = crf_unary_score(tag_indices, sequence_lengths, inputs)
    return unary + crf_binary_score(tag_indices, sequence_lengths, transition_params)


def _forward(inputs: Any, lengths: Any, transitions: Any, combine: Any) -> Tensor:
    """At each step, for each tag, the scores of the paths that end there, combined.

    Time comes first. Past a sequence's end its last scores are repeated.
    """
    inputs, transitions = convert_to_tensor(inputs), convert_to_tensor(transitions)
    scores = transpose_batch_time(inputs)
    moves = math.range(array.shape(scores)[0])[:, None]
    moves = (moves > 0) & (moves < math.cast(convert_to_tensor(lengths), dtypes.int32))

    def step(before: Tensor, now: Any) -> Tensor:
        arrivals = combine(array.expand_dims(before, 2) + transitions, 1)
        return array.where(now[1], arrivals + now[0], before)

    return control.scan(step, (scores, moves), scores[0])


def crf_log_norm(inputs: Any, sequence_lengths: Any, transition_params: Any) -> Tensor:
    """The log of the sum, over all sequences of tags, of the exponential of their score."""
    last = _forward(inputs, sequence_lengths, transition_params, math.reduce_logsumexp)[-1]
    norms = math.reduce_logsumexp(last, 1)
    return array.where(math.greater(sequence_lengths, 0), norms, array.zeros_like(norms))


def crf_multitag_sequence_score(
    inputs: Any, tag_bitmap: Any, sequence_lengths: Any, transition_params: Any
) -> Tensor:
    """`crf_log_norm` over only those sequences whose tags are all allowed by `tag_bitmap`."""
    inputs = convert_to_tensor(inputs)
    allowed = array.where_v2(tag_bitmap, inputs, convert_to_tensor(-np.inf, inputs.dtype))
    return crf_log_norm(allowed, sequence_lengths, transition_params)


def crf_log_likelihood(
    inputs: Any, tag_indices: Any, sequence_lengths: Any, transition_params: Any = None
) -> tuple[Tensor, Any]:
    """Each sequence's log-likelihood, and the transitions: by default a new variable."""
    inputs = convert_to_tensor(inputs)
    if transition_params is None:
        if (tags := inputs.shape.with_rank(3)[2].value) is None:
            raise ValueError(f"The number of tags, the last size of {inputs}, must be known.")
        transition_params = get_variable("transitions", [tags, tags], inputs.dtype)
    score = crf_sequence_score(inputs, tag_indices, sequence_lengths, transition_params)
    return score - crf_log_norm(inputs, sequence_lengths, transition_params), transition_params


def crf_decode(potentials: Any, transition_params: Any, sequence_length: Any) -> tuple[Any, Any]:
    """The best sequences of tags, padded with zeros, and their scores."""
    with name_scope(None, "crf_decode", [potentials]):
        best = _forward(potentials, sequence_length, transition_params, math.reduce_max)
        lengths = math.maximum(math.cast(convert_to_tensor(sequence_length), dtypes.int32), 1)
        times, arriving = (
            math.range(array.shape(best)[0])[:, None],
            array.transpose(transition_params),
        )

        def step_back(following: Tensor, now: Any) -> Tensor:
            scores, has_next = now
            scores = array.where(has_next, scores + array.gather(arriving, following), scores)
            return math.argmax(scores, 1, output_type=dtypes.int32)

        steps = best, times + 1 < lengths
        tags = control.scan(step_back, steps, array.zeros_like(lengths), reverse=True)
        tags *= math.cast(times < lengths, dtypes.int32)
        return array.transpose(tags), math.reduce_max(best[-1], 1)


def viterbi_decode(score: Any, transition_params: Any) -> tuple[list[int], Any]:
    """`crf_decode` in NumPy, for one sequence of scores, `[time, tags]`."""
    first, *rest = np.asarray(score)
    best, sources = first, []
    for scores in rest:
        paths = best[:, None] + transition_params
        sources.append(paths.argmax(0))
        best = paths.max(0) + scores
    tags = [int(best.argmax())]
    for source in reversed(sources):
        tags.append(int(source[tags[-1]]))
    return tags[::-1], best.max()
