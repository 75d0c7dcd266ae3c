"""Beam search, with the length and coverage penalties of Wu et al., 2016."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from headrace.base import dtypes, nest
from headrace.base.shapes import TensorShape
from headrace.graph import Tensor, constant_value, convert_to_tensor, name_scope
from headrace.lib.contrib.seq2seq.decoding import CellDecoder
from headrace.lib.contrib.seq2seq.helpers import embedder, tokens, unstacked
from headrace.lib.contrib.seq2seq.wrapper import AttentionWrapperState
from headrace.ops import array, math, nn
from headrace.ops.control import TensorArray
from headrace.ops.nn.beams import gather_tree


class BeamSearchDecoderState(NamedTuple):
    cell_state: Any
    log_probs: Any
    finished: Any
    lengths: Any
    accumulated_attention_probs: Any


class BeamSearchDecoderOutput(NamedTuple):
    scores: Any
    predicted_ids: Any
    parent_ids: Any


class FinalBeamSearchDecoderOutput(NamedTuple):
    """`predicted_ids` holds whole hypotheses, `[batch, time, beam]`, the best first."""

    predicted_ids: Any
    beam_search_decoder_output: Any


def _regrouped(x: Tensor, old_axes: int, sizes: list[Any]) -> Tensor:
    """`x` with its first `old_axes` axes reshaped to `sizes`."""
    rest = [array.size_along(x, axis) for axis in range(old_axes, len(x.shape))]
    return array.reshape(x, [*sizes, *rest])


def tile_batch(t: Any, multiplier: Any, name: str | None = None) -> Any:
    """Each row of each tensor in a nest, `multiplier` times in succession."""

    def tile(x: Any) -> Tensor:
        if not (x := convert_to_tensor(x, name="t")).shape.rank:
            raise ValueError(f"t must have statically known rank, of at least 1: {x}")
        copies = array.tile(array.expand_dims(x, 1), [1, multiplier, *[1] * (len(x.shape) - 1)])
        return _regrouped(copies, 2, [array.size_along(x, 0) * multiplier])

    with name_scope(name, "tile_batch", nest.flatten(t)):
        return nest.map_structure(tile, t)


def _each_with_rows(function: Any, state: Any) -> Any:
    """Scalars and TensorArrays belong to no beam."""

    def apply(x: Any) -> Any:
        if isinstance(x, TensorArray):
            return x
        if (x := convert_to_tensor(x)).shape.rank is None:
            raise ValueError(f"Expected tensor ({x}) to have known rank, but ndims == None.")
        return function(x) if x.shape.rank else x

    return nest.map_structure(apply, state)


def _alignments(cell_state: Any) -> Tensor:
    """The mean of the alignments of all the attention mechanisms."""
    states = cell_state if type(cell_state) is tuple else [cell_state]
    found = [nest.flatten(s.alignments) for s in states if isinstance(s, AttentionWrapperState)]
    if not found:
        raise ValueError("coverage_penalty_weight must be 0.0 if no cell is attentional.")
    return math.add_n([math.add_n(each) / len(each) for each in found]) / len(found)


def _is_zero(weight: Any) -> bool:
    return bool(constant_value(convert_to_tensor(weight)) == 0)


class BeamSearchDecoder(CellDecoder):
    """Keeps the `beam_width` best hypotheses of each row.

    The initial state, and any attention memory, must be repeated with `tile_batch`.
    """

    def __init__(
        self,
        cell: Any,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        initial_state: Any,
        beam_width: int,
        output_layer: Any = None,
        length_penalty_weight: Any = 0.0,
        coverage_penalty_weight: Any = 0.0,
        reorder_tensor_arrays: bool = True,
    ) -> None:
        super().__init__(cell, initial_state, output_layer)
        self._embedding_fn, self._beam_width = embedder(embedding), beam_width
        start_tokens, self._end_token = tokens(start_tokens, end_token)
        self._batch_size = array.size_along(start_tokens, 0)
        self._length_penalty_weight = length_penalty_weight
        self._coverage_penalty_weight = coverage_penalty_weight
        self._reorder_tensor_arrays = reorder_tensor_arrays
        self._initial_cell_state = _each_with_rows(self._split_batch_beams, initial_state)
        self._start_tokens = array.tile(array.expand_dims(start_tokens, 1), [1, beam_width])
        self._start_inputs = self._embedding_fn(self._start_tokens)

    @property
    def batch_size(self) -> Any:
        return convert_to_tensor(self._batch_size)

    @property
    def tracks_own_finished(self) -> bool:
        return True

    @property
    def output_size(self) -> Any:
        return BeamSearchDecoderOutput(*[TensorShape([self._beam_width])] * 3)

    @property
    def output_dtype(self) -> Any:
        return BeamSearchDecoderOutput(self._state_dtype(), dtypes.int32, dtypes.int32)

    def _split_batch_beams(self, x: Tensor) -> Tensor:
        rows, batch = x.shape[0].value, self._batch_size
        if rows is not None and isinstance(batch, int) and rows != batch * self._beam_width:
            raise ValueError(
                f"{x.name} has {rows} rows, not {batch} x {self._beam_width} beams. Repeat the "
                "initial state with tf.contrib.seq2seq.tile_batch."
            )
        return _regrouped(x, 1, [batch, self._beam_width])

    def _merge_batch_beams(self, x: Tensor) -> Tensor:
        return _regrouped(x, 2, [self._batch_size * self._beam_width])

    def _chosen(self, x: Tensor, choices: Tensor) -> Tensor:
        """For each row of `x`, its items at that row's `choices`."""
        count = array.size_along(x, 1)
        starts = array.expand_dims(math.range(self._batch_size) * count, 1)
        return array.gather(_regrouped(x, 2, [-1]), starts + choices)

    def initialize(self, name: str | None = None) -> Any:
        with name_scope(name, "BeamSearchDecoderInitialize"):
            # All beams are alike at first, so only one of them may grow.
            finished = array.zeros_like(self._start_tokens) + math.range(self._beam_width) > 0
            zero, never = (convert_to_tensor(x, self._state_dtype()) for x in (0.0, -np.inf))
            covered: Any = ()
            if not _is_zero(self._coverage_penalty_weight):
                covered = _alignments(self._initial_cell_state)
            state = BeamSearchDecoderState(
                self._initial_cell_state,
                array.where_v2(finished, never, zero),
                finished,
                array.zeros_like(finished, dtypes.int64),
                covered,
            )
        return finished, self._start_inputs, state

    def _scores(self, log_probs: Tensor, is_end: Tensor, state: Any, covered: Any) -> Tensor:
        scores, dtype = log_probs, log_probs.dtype
        ended = array.expand_dims(state.finished, 2)
        if not _is_zero(self._length_penalty_weight):
            lengths = math.cast(array.expand_dims(state.lengths, 2), dtype)
            lengths += math.cast(~ended & ~is_end, dtype)
            scores /= ((5.0 + lengths) / 6.0) ** self._length_penalty_weight
        if isinstance(covered, Tensor):
            # Padding is never attended to, and must not count as uncovered.
            covered = array.where(covered > 0, math.minimum(covered, 1.0), array.ones_like(covered))
            penalty = math.reduce_sum(math.log(covered), 2, keepdims=True)
            scores += self._coverage_penalty_weight * penalty * math.cast(ended, dtype)
        return scores

    def _grow(self, logits: Tensor, cell_state: Any, state: Any) -> Any:
        """Extend each beam by each word, and keep the best."""
        words, dtype = array.size_along(logits, 2), logits.dtype
        is_end = math.equal(math.range(words), self._end_token)
        only_end = math.cast(~is_end, dtype) * dtype.min
        ended = array.expand_dims(state.finished, 2)
        log_probs = array.where_v2(ended, only_end, nn.log_softmax(logits))
        log_probs += array.expand_dims(state.log_probs, 2)
        if isinstance(covered := state.accumulated_attention_probs, Tensor):
            covered += _alignments(cell_state) * math.cast(~ended, dtype)

        flat = [self._batch_size, self._beam_width * words]
        scores = self._scores(log_probs, is_end, state, covered)
        scores, best = nn.top_k(array.reshape(scores, flat), self._beam_width)
        ids, parents = best % words, best // words
        kept = state._replace(cell_state=cell_state, accumulated_attention_probs=covered)
        kept = _each_with_rows(lambda x: self._chosen(x, parents), kept)
        return BeamSearchDecoderOutput(scores, ids, parents), kept._replace(
            log_probs=self._chosen(array.reshape(log_probs, flat), best),
            finished=kept.finished | math.equal(ids, self._end_token),
            lengths=kept.lengths + math.cast(~kept.finished, dtypes.int64),
        )

    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> Any:
        with name_scope(name, "BeamSearchDecoderStep"):
            merged = _each_with_rows(self._merge_batch_beams, (inputs, state.cell_state))
            outputs, cell_state = _each_with_rows(self._split_batch_beams, self._cell(*merged))
            outputs, state = self._grow(self._projected(outputs), cell_state, state)
            return outputs, state, self._embedding_fn(outputs.predicted_ids), state.finished

    def _history_by_beam(self, steps: Any, parents: Tensor, lengths: Tensor) -> Any:
        """A TensorArray in the cell's state, stacked, with each beam's own past."""
        if not isinstance(steps, TensorArray) or not steps.element_shape.rank:
            return steps
        width, count = self._beam_width, array.shape(parents)[0]
        own = array.zeros_like(parents) + math.range(width)
        lengths = math.cast(lengths, dtypes.int32)
        ancestors = gather_tree(own, parents, math.reduce_max(lengths, 1), width)
        ancestors = array.where(math.range(count)[:, None, None] < lengths, ancestors, own)
        starts = array.reshape(math.range(count * self._batch_size) * width, [count, -1, 1])
        stacked = steps.stack()
        rows = array.reshape(stacked, [array.size(parents), -1])
        history = array.reshape(array.gather(rows, starts + ancestors), array.shape(stacked))
        # Where all sizes are known TensorFlow leaves a TensorArray, which programs then stack.
        is_known = isinstance(self._batch_size, int) and steps.element_shape[:2].is_fully_defined()
        return unstacked(history) if is_known and steps.element_shape.rank > 1 else history

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> Any:
        parents, lengths = outputs.parent_ids, final_state.lengths
        longest = math.cast(math.reduce_max(lengths, 1), dtypes.int32)
        ids = gather_tree(outputs.predicted_ids, parents, longest, self._end_token)
        if self._reorder_tensor_arrays:
            cell_state = nest.map_structure(
                lambda x: self._history_by_beam(x, parents, lengths), final_state.cell_state
            )
            final_state = final_state._replace(cell_state=cell_state)
        return FinalBeamSearchDecoderOutput(ids, outputs), final_state
