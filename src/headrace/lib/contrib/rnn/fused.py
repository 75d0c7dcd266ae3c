"""The "block" and "fused" cells. The compiler does the fusing; what is theirs is the interface."""

from __future__ import annotations

import abc
from typing import Any

from headrace.base import nest
from headrace.graph import Tensor
from headrace.lib.layers.recurrent import (
    LayerRNNCell,
    LSTMStateTuple,
    RNNCell,
    dynamic_rnn,
    static_rnn,
)
from headrace.lib.layers.recurrent.cells import GatedUnits, MemoryUnits, memory_and_output
from headrace.lib.recurrence import steps
from headrace.lib.recurrence.dynamic import run_over_time
from headrace.lib.recurrence.unrolled import reversed_steps
from headrace.ops import array, basics, math


class _BlockUnits(MemoryUnits):
    _options = ("num_units", "forget_bias", "cell_clip", "use_peephole", "reuse")
    _peephole_order = "ifo"

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: Any = None,
        reuse: Any = None,
        name: str = "lstm_cell",
    ) -> None:
        super().__init__(num_units, None, reuse, name, dtype)
        self._forget_bias, self._cell_clip = forget_bias, cell_clip
        self._use_peepholes = self._use_peephole = use_peephole

    def build(self, inputs_shape: Any) -> None:
        self._add_gates(inputs_shape)
        self.built = True

    def _clipped(self, memory: Tensor) -> Tensor:
        if self._cell_clip is None or self._cell_clip <= 0:
            return memory
        # As in TensorFlow's kernel, the gradient passes through this clip.
        clipped = math.clip_by_value(memory, -self._cell_clip, self._cell_clip)
        return memory + basics.stop_gradient(clipped - memory)

    def _step(self, inputs: Any, state: Any) -> Any:
        memory, output = self._advance(inputs, state, self._clipped)
        return output, LSTMStateTuple(memory, output)


class LSTMBlockCell(_BlockUnits, LayerRNNCell):
    """An LSTM whose variables are named like those of `LSTMCell`."""

    call: Any = _BlockUnits._step


class _OneStep(RNNCell):
    def __init__(self, layer: _BlockUnits) -> None:
        self.layer = layer

    state_size = property(lambda self: self.layer.state_size)
    output_size = property(lambda self: self.layer.output_size)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        return self.layer._step(inputs, state)


class LSTMBlockFusedCell(_BlockUnits):
    """A layer that runs an LSTM over `[time, batch, features]` inputs, or a list of steps."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        reuse: Any = None,
        dtype: Any = None,
        name: str = "lstm_fused_cell",
    ) -> None:
        super().__init__(num_units, forget_bias, cell_clip, use_peephole, dtype, reuse, name)
        self.input_spec = None

    @property
    def num_units(self) -> int:
        return self._num_units

    def build(self, input_shape: Any) -> None:
        super().build(nest.flatten(input_shape)[0])

    def call(  # type: ignore[override]
        self, inputs: Any, initial_state: Any = None, dtype: Any = None, sequence_length: Any = None
    ) -> Any:
        sequence = array.stack(inputs) if isinstance(inputs, list) else inputs
        steps.check_features(sequence, 2, "[time, batch, features]")
        batch_size = steps.best_effort_input_batch_size([sequence])
        state = steps.first_state(_OneStep(self), initial_state, batch_size, dtype)
        state = LSTMStateTuple(*memory_and_output(state))
        lengths = None if sequence_length is None else steps.lengths_of(sequence_length)
        outputs, state = run_over_time(_OneStep(self), sequence, state, lengths, dtype)
        return array.unstack(outputs) if isinstance(inputs, list) else outputs, state


class GRUBlockCell(GatedUnits, LayerRNNCell):
    """A GRU with the earlier names for its variables. `cell_size` is `num_units`."""

    _weight_names = ("w_ru", "b_ru", "w_c", "b_c")
    _options = ("num_units", "reuse")

    def __init__(
        self,
        num_units: int | None = None,
        cell_size: int | None = None,
        reuse: Any = None,
        name: str = "gru_cell",
    ) -> None:
        if (cell_size is None) == (num_units is None):
            raise ValueError("Exactly one of num_units or cell_size must be provided.")
        super().__init__(num_units or cell_size or 0, reuse=reuse, name=name)


class GRUBlockCellV2(GRUBlockCell):
    """A GRU whose variables are named like those of `GRUCell`."""

    _weight_names = GatedUnits._weight_names


class FusedRNNCell(abc.ABC):
    """Something that runs over all of `[time, batch, features]` inputs, or a list of steps."""

    @abc.abstractmethod
    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: Any = None,
        sequence_length: Any = None,
        scope: Any = None,
    ) -> tuple[Any, Any]:
        """The outputs, in the form that the inputs have, and the last state."""


class FusedRNNCellAdaptor(FusedRNNCell):
    """Runs an ordinary cell over a whole sequence."""

    def __init__(self, cell: Any, use_dynamic_rnn: bool = False) -> None:
        self._cell, self._use_dynamic_rnn = cell, use_dynamic_rnn

    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: Any = None,
        sequence_length: Any = None,
        scope: Any = None,
    ) -> tuple[Any, Any]:
        is_list, lengths = isinstance(inputs, list), sequence_length
        if self._use_dynamic_rnn:
            sequence = array.stack(inputs) if is_list else inputs
            outputs, state = dynamic_rnn(
                self._cell, sequence, lengths, initial_state, dtype, time_major=True, scope=scope
            )
            return array.unstack(outputs) if is_list else outputs, state
        rows = inputs if is_list else array.unstack(inputs)
        outputs, state = static_rnn(self._cell, rows, initial_state, dtype, lengths, scope)
        return outputs if is_list else array.stack(outputs), state


class TimeReversedFusedRNN(FusedRNNCell):
    """Runs a fused cell from the end of each sequence to its start."""

    def __init__(self, cell: Any) -> None:
        self._cell = cell

    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: Any = None,
        sequence_length: Any = None,
        scope: Any = None,
    ) -> tuple[Any, Any]:
        reverse = reversed_steps if isinstance(inputs, list) else steps.reversed_in_time
        outputs, state = self._cell(
            reverse(inputs, sequence_length),
            initial_state=initial_state,
            dtype=dtype,
            sequence_length=sequence_length,
            scope=scope,
        )
        return reverse(outputs, sequence_length), state
