"""Decoders, and the loop that runs one until all its sequences have finished."""

from __future__ import annotations

import abc
from typing import Any, NamedTuple

from headrace.base import dtypes, nest
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph import Tensor, constant, convert_to_tensor, name_scope
from headrace.lib.contrib.seq2seq.helpers import Helper
from headrace.lib.keras.base import Layer
from headrace.lib.layers.recurrent import assert_like_rnncell
from headrace.lib.recurrence.sizes import known_shape
from headrace.lib.recurrence.steps import transpose_batch_time, unless_ended
from headrace.lib.variables import variable_scope
from headrace.ops import array, math
from headrace.ops.control import TensorArray, while_loop


class Decoder(abc.ABC):
    """What `dynamic_decode` runs."""

    @property
    def batch_size(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define batch_size.")

    @property
    def output_size(self) -> Any:
        """The shapes of a step's outputs, without the batch."""
        raise NotImplementedError(f"{type(self).__name__} must define output_size.")

    @property
    def output_dtype(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define output_dtype.")

    @property
    def tracks_own_finished(self) -> bool:
        """Whether a row that has finished may start again, as when beams are reordered."""
        return False

    @abc.abstractmethod
    def initialize(self, name: str | None = None) -> Any:
        """`(finished, first_inputs, first_state)`."""

    @abc.abstractmethod
    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> Any:
        """`(outputs, next_state, next_inputs, finished)`."""

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> Any:
        """`(outputs, final_state)` as the caller gets them."""
        return outputs, final_state


class CellDecoder(Decoder):
    """A decoder that runs a cell, and then perhaps a layer that gives logits."""

    def __init__(self, cell: Any, initial_state: Any, output_layer: Any) -> None:
        assert_like_rnncell("cell", cell)
        if output_layer is not None and not isinstance(output_layer, Layer):
            raise TypeError(f"output_layer must be a Layer, received: {type(output_layer)}")
        self._cell, self._initial_state, self._output_layer = cell, initial_state, output_layer

    def _rnn_output_size(self) -> Any:
        size = self._cell.output_size
        if self._output_layer is None:
            return size
        batched = nest.map_structure(lambda s: TensorShape([None]).concatenate(as_shape(s)), size)
        return nest.map_structure(lambda s: s[1:], self._output_layer.compute_output_shape(batched))

    def _state_dtype(self) -> Any:
        return nest.flatten(self._initial_state)[0].dtype.base_dtype

    def _projected(self, outputs: Any) -> Any:
        return outputs if self._output_layer is None else self._output_layer(outputs)


class BasicDecoderOutput(NamedTuple):
    rnn_output: Any
    sample_id: Any


class BasicDecoder(CellDecoder):
    """Runs a cell on the inputs that a `Helper` chooses."""

    def __init__(
        self, cell: Any, helper: Helper, initial_state: Any, output_layer: Any = None
    ) -> None:
        super().__init__(cell, initial_state, output_layer)
        if not isinstance(helper, Helper):
            raise TypeError(f"helper must be a Helper, received: {type(helper)}")
        self._helper = helper

    @property
    def batch_size(self) -> Any:
        return self._helper.batch_size

    @property
    def output_size(self) -> Any:
        return BasicDecoderOutput(self._rnn_output_size(), self._helper.sample_ids_shape)

    @property
    def output_dtype(self) -> Any:
        outputs = nest.map_structure(lambda _: self._state_dtype(), self._rnn_output_size())
        return BasicDecoderOutput(outputs, self._helper.sample_ids_dtype)

    def initialize(self, name: str | None = None) -> Any:
        with name_scope(name, "BasicDecoderInitialize"):
            return *self._helper.initialize(), self._initial_state

    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> Any:
        with name_scope(name, "BasicDecoderStep"):
            outputs, state = self._cell(inputs, state)
            outputs = self._projected(outputs)
            ids = self._helper.sample(time=time, outputs=outputs, state=state)
            finished, inputs, state = self._helper.next_inputs(
                time=time, outputs=outputs, state=state, sample_ids=ids
            )
        return BasicDecoderOutput(outputs, ids), state, inputs, finished


def _shaped_like(before: Any, after: Any) -> Any:
    """A loop's values keep their shapes, though a step may know less of them than its start."""
    for old, new in zip(nest.flatten(before), nest.flatten(after), strict=False):
        are_tensors = isinstance(old, Tensor) and isinstance(new, Tensor)
        if are_tensors and new.shape.is_compatible_with(old.shape):
            new.set_shape(old.shape)
    return after


def dynamic_decode(
    decoder: Decoder,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: Any = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: Any = None,
) -> tuple[Any, Any, Tensor]:
    """All of a decoder's outputs, its last state, and the length of each sequence.

    With `impute_finished`, a finished row's outputs are zeros and its state stays as it was.
    `parallel_iterations` and `swap_memory` are only hints.
    """
    if not isinstance(decoder, Decoder):
        raise TypeError(f"Expected decoder to be type Decoder, but saw: {type(decoder)}")
    with variable_scope(scope, "decoder"):
        if maximum_iterations is not None:
            maximum_iterations = convert_to_tensor(maximum_iterations, dtypes.int32)
            if maximum_iterations.shape.rank != 0:
                raise ValueError(f"maximum_iterations must be a scalar: {maximum_iterations}")
        finished, inputs, state = decoder.initialize()

        def history(size: Any, dtype: Any) -> TensorArray:
            shape = known_shape(decoder.batch_size, size) if not isinstance(size, Tensor) else None
            return TensorArray(dtype, 0, dynamic_size=True, element_shape=shape)

        def body(time: Tensor, written: Any, *carried: Any) -> Any:
            inputs, before, finished, lengths = carried
            outputs, state, inputs, ends = decoder.step(time, inputs, before)
            if impute_finished:
                outputs = unless_ended(
                    finished, nest.map_structure(array.zeros_like, outputs), outputs
                )
                state = unless_ended(finished, before, state)
            written = nest.map_structure(lambda steps, x: steps.write(time, x), written, outputs)
            lengths = array.where_v2(finished, lengths, time + 1)
            finished = ends if decoder.tracks_own_finished else math.logical_or(ends, finished)
            return time + 1, written, *_shaped_like(carried, (inputs, state, finished, lengths))

        empty = nest.map_structure(history, decoder.output_size, decoder.output_dtype)
        _, written, _, state, _, lengths = while_loop(
            lambda *values: math.logical_not(math.reduce_all(values[-2])),
            body,
            (constant(0), empty, inputs, state, finished, array.zeros_like(finished, dtypes.int32)),
            maximum_iterations=maximum_iterations,
        )
        outputs = nest.map_structure(lambda steps: steps.stack(), written)
        outputs, state = decoder.finalize(outputs, state, lengths)
        if not output_time_major:
            outputs = nest.map_structure(transpose_batch_time, outputs)
    return outputs, state, lengths
