"""Layers that run over time."""

# Each `call` names its own arguments.
# mypy: disable-error-code="override"

from __future__ import annotations

import copy
import inspect
from typing import Any

import numpy as np

from headrace.base import nest
from headrace.base.shapes import as_shape
from headrace.graph import Tensor, control_dependencies, convert_to_tensor
from headrace.lib.keras import configs, state
from headrace.lib.keras.base import Layer
from headrace.lib.keras.configs import declared
from headrace.lib.keras.keeper import telling
from headrace.lib.keras.layers import cells
from headrace.lib.recurrence import steps
from headrace.lib.recurrence.dynamic import run_over_time
from headrace.lib.recurrence.sizes import known_shape, zeros_of_sizes
from headrace.ops import array, math

__all__ = ["GRU", "LSTM", "RNN", "Bidirectional", "SimpleRNN", "TimeDistributed"]


class _Masked:
    """A cell as the core's loop wants it. Its state starts with the last output."""

    def __init__(self, cell: Any, dropout: Any, gives_zeros: bool) -> None:
        self.cell, self.dropout, self.gives_zeros = cell, dropout, gives_zeros
        self.output_size = cells.output_size_of(cell)

    def __call__(self, now: list[Tensor], before: list[Tensor]) -> Any:
        inputs, *is_padding = now
        output, states = cells.run_cell(self.cell, inputs, before[1:], self.dropout)
        after = [output, *states]
        if is_padding:
            before = [array.zeros_like(output), *before[1:]] if self.gives_zeros else before
            after = steps.unless_ended(is_padding[0], before, after)
        return after[0], after


def _sequence_and_states(inputs: Any, mask: Any, initial_state: Any) -> tuple[Any, Any, Any]:
    """The first states may follow the sequence in a list."""
    if isinstance(inputs, list | tuple):
        return inputs[0], nest.flatten(mask)[0], list(inputs[1:]) or initial_state
    return inputs, mask, initial_state


class RNN(Layer):
    """Runs a cell over `[batch, time, features]`. At padding, the last output is repeated.

    A `stateful` layer starts where it last ended, if its `updates` are run. `unroll` is a hint.
    """

    zero_output_for_mask = False
    _untracked = (*Layer._untracked, "_states")
    _config_names: tuple[str, ...] = (
        "cell", "return_sequences", "return_state", "go_backwards", "stateful", "unroll",
        "time_major",
    )  # fmt: skip

    def __init__(
        self,
        cell: Any,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        time_major: bool = False,
        **kwargs: Any,
    ) -> None:
        if isinstance(cell, list | tuple):
            cell = cells.StackedRNNCells(cell)  # type: ignore[arg-type]
        elif isinstance(cell, dict):
            cell = configs.get("layer", cell)
        if not hasattr(cell, "state_size"):
            raise ValueError(f"The RNN cell should have an attribute `state_size`: {cell}")
        length = kwargs.pop("input_length", None)
        if "input_dim" in kwargs:
            kwargs.setdefault("input_shape", (length, kwargs.pop("input_dim")))
        super().__init__(**kwargs)
        self.cell, self.stateful, self.unroll, self.time_major = cell, stateful, unroll, time_major
        self.return_sequences, self.return_state = return_sequences, return_state
        self.go_backwards = go_backwards

    def build(self, input_shape: Any) -> None:
        shape = as_shape(input_shape[0] if isinstance(input_shape, list) else input_shape)
        if (shape.rank or 0) < 3:
            raise ValueError(
                f"Input 0 of layer {self.name} is incompatible with the layer: expected "
                f"[batch, time, features], found shape {shape}."
            )
        batch = shape[int(self.time_major)].value
        if isinstance(self.cell, Layer):
            self.cell._build_within(self, as_shape([batch]).concatenate(shape[2:]))
        if self.stateful:
            if batch is None:
                raise ValueError("If a RNN is stateful, it needs to know its batch size.")
            shapes = [known_shape(batch, size) for size in nest.flatten(self.cell.state_size)]
            self._states = [state.variable(np.zeros(s.as_list()), self.dtype) for s in shapes]

    @property
    def states(self) -> list[Any]:
        return self._states if self.stateful else [None] * len(nest.flatten(self.cell.state_size))

    def reset_states(self, states: Any = None) -> None:
        """Set a stateful layer's states, by default to zeros."""
        if not self.stateful:
            raise AttributeError("Layer must be stateful.")
        zeros = [np.zeros(each.shape.as_list()) for each in self.states]
        values = zeros if states is None else nest.flatten(states)
        state.batch_set_value(zip(self.states, values, strict=True))

    def get_initial_state(self, inputs: Any) -> list[Tensor]:
        batch = array.size_along(inputs, int(self.time_major))
        if hasattr(self.cell, "get_initial_state"):
            made = self.cell.get_initial_state(inputs=None, batch_size=batch, dtype=inputs.dtype)
            return nest.flatten(made)
        return nest.flatten(zeros_of_sizes(self.cell.state_size, batch, inputs.dtype))

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return nest.flatten(mask)[0] if self.return_sequences else None

    def call(
        self, inputs: Any, mask: Any = None, training: Any = None, initial_state: Any = None
    ) -> Any:
        inputs, mask, first = _sequence_and_states(inputs, mask, initial_state)
        if first is None:
            first = self.states if self.stateful else self.get_initial_state(inputs)
        first = [convert_to_tensor(each) for each in nest.flatten(first)]
        if len(first) != len(self.states):
            raise ValueError(
                f"Layer has {len(self.states)} states but was passed {len(first)} initial states."
            )
        batch = array.size_along(inputs, int(self.time_major))
        sequences = [inputs] if mask is None else [inputs, ~math.cast(mask, "bool")]
        if not self.time_major:
            sequences = [steps.transpose_batch_time(x) for x in sequences]
        if self.go_backwards:
            sequences = steps.reversed_in_time(sequences, None)
        dropout = cells.dropout_of(self.cell, batch, training)
        cell = _Masked(self.cell, dropout, self.zero_output_for_mask)
        nothing = zeros_of_sizes(cell.output_size, batch, inputs.dtype)
        outputs, (last, *states) = run_over_time(
            cell, sequences, [nothing, *first], None, inputs.dtype
        )
        if self.stateful:
            with control_dependencies([outputs]):
                self.add_update(
                    [v.assign(x) for v, x in zip(self.states, states, strict=True)], inputs
                )
        if self.return_sequences:
            last = outputs if self.time_major else steps.transpose_batch_time(outputs)
        return [last, *states] if self.return_state else last


class _OwnCell(RNN):
    """An `RNN` that makes its cell, and so takes the arguments of both."""

    _cell_class: Any
    _config_names = RNN._config_names[1:]

    def __init__(self, units: int, *args: Any, **kwargs: Any) -> None:
        names = inspect.signature(self._cell_class).parameters
        options = {name: kwargs.pop(name) for name in names if name in kwargs}
        super().__init__(self._cell_class(units, *args, **options), **kwargs)

    units = property(lambda self: self.cell.units)

    def get_config(self) -> dict[str, Any]:
        return self.cell.get_config() | super().get_config()


class SimpleRNN(_OwnCell):
    """Runs a `SimpleRNNCell` over a sequence."""

    _cell_class = cells.SimpleRNNCell


class GRU(_OwnCell):
    """Runs a `GRUCell` over a sequence."""

    _cell_class = cells.GRUCell


class LSTM(_OwnCell):
    """Runs an `LSTMCell` over a sequence."""

    _cell_class = cells.LSTMCell


class Bidirectional(Layer):
    """Runs a copy of an `RNN` in each direction, and merges their outputs."""

    def __init__(
        self,
        layer: RNN,
        merge_mode: str | None = "concat",
        weights: Any = None,
        backward_layer: RNN | None = None,
        **kwargs: Any,
    ) -> None:
        if merge_mode not in (modes := ("sum", "mul", "ave", "concat", None)):
            raise ValueError(f"Invalid merge mode {merge_mode!r}. It is one of {modes}.")
        super().__init__(weights=weights, **kwargs)
        layer, backward_layer = (configs.get("layer", each) for each in (layer, backward_layer))
        self.merge_mode, self._has_own_backward = merge_mode, backward_layer is not None
        self.forward_layer = copy.deepcopy(layer)
        self.backward_layer = backward_layer or copy.deepcopy(layer)
        if backward_layer is None:
            self.backward_layer.go_backwards = not layer.go_backwards
        elif backward_layer.go_backwards == layer.go_backwards:
            raise ValueError("Forward layer and backward layer should differ in `go_backwards`.")
        for side, each in {"forward": self.forward_layer, "backward": self.backward_layer}.items():
            each._name, each.zero_output_for_mask = f"{side}_{each.name}", each.return_sequences
        self.stateful = layer.stateful

    def get_config(self) -> dict[str, Any]:
        def given(layer: RNN) -> Any:
            name = layer.name.partition("_")[2]
            return configs.serialize(layer.from_config(layer.get_config() | {"name": name}))

        return super().get_config() | {
            "layer": given(self.forward_layer),
            "merge_mode": self.merge_mode,
            "backward_layer": given(self.backward_layer) if self._has_own_backward else None,
        }

    def reset_states(self) -> None:
        self.forward_layer.reset_states()
        self.backward_layer.reset_states()

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return [self.forward_layer.compute_mask(inputs, mask)] * (1 if self.merge_mode else 2)

    def call(
        self, inputs: Any, training: Any = None, mask: Any = None, initial_state: Any = None
    ) -> Any:
        inputs, mask, first = _sequence_and_states(inputs, mask, initial_state)
        half = len(self.forward_layer.states)
        starts = (None, None) if first is None else (first[:half], first[half:])
        (ahead, *states), (behind, *others) = (
            nest.flatten(layer(inputs, mask=mask, training=training, initial_state=start))
            for layer, start in zip((self.forward_layer, self.backward_layer), starts, strict=True)
        )
        if self.forward_layer.return_sequences:
            behind = array.reverse(behind, [1 - self.forward_layer.time_major])
        merges = {
            "concat": lambda: [array.concat([ahead, behind], -1)],
            "sum": lambda: [ahead + behind],
            "ave": lambda: [(ahead + behind) / 2],
            "mul": lambda: [ahead * behind],
            None: lambda: [ahead, behind],
        }
        results = merges[self.merge_mode]() + states + others
        return results if len(results) > 1 else results[0]


@declared
class TimeDistributed(Layer):
    """Applies a layer to each step of `[batch, time, ...]`."""

    supports_masking = True

    layer: Layer

    def build(self, input_shape: Any) -> None:
        shape = as_shape([None]).concatenate(as_shape(input_shape).with_rank_at_least(3)[2:])
        self.layer._build_within(self, shape)

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Tensor:
        def reshaped(x: Tensor, old_axes: int, sizes: list[Any]) -> Tensor:
            rest = [array.size_along(x, axis) for axis in range(old_axes, len(x.shape))]
            return array.reshape(x, sizes + rest)

        rows = reshaped(inputs, 2, [-1])
        if mask is not None and len(mask.shape) > 2:
            vars(rows)["_keras_mask"] = reshaped(mask, 2, [-1])
        leading = [array.size_along(inputs, axis) for axis in range(2)]
        with telling(training):
            return reshaped(self.layer(rows), 1, leading)
