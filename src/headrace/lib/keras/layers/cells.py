"""Keras's recurrent cells. Unlike `tf.nn.rnn_cell`'s, they keep input and state kernels apart."""

# Each `call` names its own arguments.
# mypy: disable-error-code="override"

from __future__ import annotations

from typing import Any

from headrace.base import nest
from headrace.base.shapes import as_shape
from headrace.graph import Tensor
from headrace.lib.keras import backend, configs
from headrace.lib.keras.base import Layer
from headrace.lib.keras.configs import declared
from headrace.lib.recurrence.sizes import zeros_of_sizes
from headrace.ops import array, math

__all__ = ["GRUCell", "LSTMCell", "SimpleRNNCell", "StackedRNNCells"]


class Cell(Layer):
    """`output, new_states = cell(inputs, states)`."""

    @property
    def state_size(self) -> Any:
        raise NotImplementedError

    def get_initial_state(
        self, inputs: Any = None, batch_size: Any = None, dtype: Any = None
    ) -> Any:
        if inputs is not None:
            batch_size, dtype = array.size_along(inputs, 0), inputs.dtype
        return zeros_of_sizes(self.state_size, batch_size, dtype)

    def draw_dropout(self, batch_size: Any, training: Any) -> Any:
        """The dropout masks for one step or, given to `step`, for all of a sequence's."""
        raise NotImplementedError

    def step(self, inputs: Any, states: Any, masks: Any) -> tuple[Any, Any]:
        raise NotImplementedError

    def call(self, inputs: Any, states: Any, training: Any = None) -> tuple[Any, Any]:
        masks = self.draw_dropout(array.size_along(inputs, 0), training)
        output, following = self.step(inputs, nest.flatten(states), masks)
        return output, nest.pack_sequence_as(states, following)


class _GatedCell(Cell):
    units: int
    activation: Any
    use_bias: bool
    dropout: float
    recurrent_dropout: float
    _gate_count = 1
    implementation = 1

    @property
    def state_size(self) -> Any:
        return self.units

    @property
    def output_size(self) -> int:
        return self.units

    def build(self, input_shape: Any) -> None:
        width, depth = self._gate_count * self.units, as_shape(input_shape)[-1].value
        if depth is None:
            raise ValueError(
                f"The last size of a recurrent layer's inputs is unknown: {input_shape}"
            )
        self.kernel = self._add_configured("kernel", [depth, width])
        shape = [self.units, width]
        self.recurrent_kernel = self._add_configured("recurrent_kernel", shape, "recurrent")
        self.bias = self._add_bias(width) if self.use_bias else None

    def _add_bias(self, width: int) -> Any:
        return self._add_configured("bias", [width])

    def draw_dropout(self, batch_size: Any, training: Any) -> Any:
        def masks(rate: float, kernel: Any) -> list[Tensor]:
            if not 0 < rate < 1:
                return []
            ones = array.ones([batch_size, kernel.shape[0].value], kernel.dtype.base_dtype)
            return [
                backend.in_train_phase(lambda: backend.dropout(ones, rate), ones, training)
                for _ in range(self._gate_count if self.implementation == 1 else 1)
            ]

        return masks(self.dropout, self.kernel), masks(
            self.recurrent_dropout, self.recurrent_kernel
        )

    def _sums(self, x: Tensor, kernel: Any, masks: list[Tensor], bias: Any = None) -> list[Tensor]:
        """What `x` adds to each gate. Each gate may have a dropout mask of its own."""
        count = kernel.shape[1].value // self.units
        if len(masks) > 1:
            parts = zip(masks, array.split(kernel, count, 1), strict=False)
            total = array.concat([math.matmul(x * mask, part) for mask, part in parts], 1)
        else:
            total = math.matmul(x * masks[0] if masks else x, kernel)
        return array.split(total if bias is None else total + bias, count, 1)

    def _gates(self, inputs: Tensor, output: Tensor, masks: Any) -> list[Tensor]:
        given = self._sums(inputs, self.kernel, masks[0], self.bias)
        return list(map(math.add, given, self._sums(output, self.recurrent_kernel, masks[1])))


@declared
class SimpleRNNCell(_GatedCell):
    """`activation(inputs @ kernel + state @ recurrent_kernel + bias)`."""

    units: int
    activation: Any = "tanh"
    use_bias: bool = True
    kernel_initializer: Any = "glorot_uniform"
    recurrent_initializer: Any = "orthogonal"
    bias_initializer: Any = "zeros"
    kernel_regularizer: Any = None
    recurrent_regularizer: Any = None
    bias_regularizer: Any = None
    kernel_constraint: Any = None
    recurrent_constraint: Any = None
    bias_constraint: Any = None
    dropout: float = 0.0
    recurrent_dropout: float = 0.0

    def step(self, inputs: Any, states: Any, masks: Any) -> tuple[Any, Any]:
        output = self.activation(*self._gates(inputs, states[0], masks))
        return output, [output]


@declared
class GRUCell(_GatedCell):
    """A GRU. With `reset_after`, the reset gate acts after the recurrent product, as in cuDNN."""

    _gate_count = 3

    units: int
    activation: Any = "tanh"
    recurrent_activation: Any = "hard_sigmoid"
    use_bias: bool = True
    kernel_initializer: Any = "glorot_uniform"
    recurrent_initializer: Any = "orthogonal"
    bias_initializer: Any = "zeros"
    kernel_regularizer: Any = None
    recurrent_regularizer: Any = None
    bias_regularizer: Any = None
    kernel_constraint: Any = None
    recurrent_constraint: Any = None
    bias_constraint: Any = None
    dropout: float = 0.0
    recurrent_dropout: float = 0.0
    implementation: int = 1
    reset_after: bool = False

    def _add_bias(self, width: int) -> Any:
        return self._add_configured("bias", [2, width] if self.reset_after else [width])

    def step(self, inputs: Any, states: Any, masks: Any) -> tuple[Any, Any]:
        (state,), kernel, edge = states, self.recurrent_kernel, 2 * self.units
        biases = (
            array.unstack(self.bias) if self.use_bias and self.reset_after else [self.bias, None]
        )
        given = self._sums(inputs, self.kernel, masks[0], biases[0])
        kept = self._sums(
            state, kernel if self.reset_after else kernel[:, :edge], masks[1], biases[1]
        )
        keep, reset = (self.recurrent_activation(given[i] + kept[i]) for i in range(2))
        if self.reset_after:
            recalled = reset * kept[2]
        else:
            (recalled,) = self._sums(reset * state, kernel[:, edge:], masks[1][-1:])
        output = keep * state + (1 - keep) * self.activation(given[2] + recalled)
        return output, [output]


@declared
class LSTMCell(_GatedCell):
    """An LSTM whose states are `[h, c]`. Its gates are: input, forget, candidate, output."""

    _gate_count = 4

    units: int
    activation: Any = "tanh"
    recurrent_activation: Any = "hard_sigmoid"
    use_bias: bool = True
    kernel_initializer: Any = "glorot_uniform"
    recurrent_initializer: Any = "orthogonal"
    bias_initializer: Any = "zeros"
    unit_forget_bias: bool = True
    kernel_regularizer: Any = None
    recurrent_regularizer: Any = None
    bias_regularizer: Any = None
    kernel_constraint: Any = None
    recurrent_constraint: Any = None
    bias_constraint: Any = None
    dropout: float = 0.0
    recurrent_dropout: float = 0.0
    implementation: int = 1

    @property
    def state_size(self) -> Any:
        return [self.units, self.units]

    def _add_bias(self, width: int) -> Any:
        def initializer(shape: Any, dtype: Any) -> Tensor:
            first, _, *rest = array.split(self.bias_initializer(shape, dtype=dtype), 4)
            return array.concat([first, array.ones_like(first), *rest], 0)

        start = initializer if self.unit_forget_bias else self.bias_initializer
        options = {"regularizer": self.bias_regularizer, "constraint": self.bias_constraint}
        return self.add_weight("bias", [width], initializer=start, **options)

    def step(self, inputs: Any, states: Any, masks: Any) -> tuple[Any, Any]:
        output, memory = states
        admit, keep, candidate, show = self._gates(inputs, output, masks)
        admit, keep, show = map(self.recurrent_activation, (admit, keep, show))
        memory = keep * memory + admit * self.activation(candidate)
        output = show * self.activation(memory)
        return output, [output, memory]


def output_size_of(cell: Any) -> Any:
    size = getattr(cell, "output_size", None)
    return nest.flatten(cell.state_size)[0] if size is None else size


def dropout_of(cell: Any, batch_size: Any, training: Any) -> Any:
    """What `run_cell` needs for each step of a sequence."""
    has_steps = isinstance(cell, Cell) and type(cell).call is Cell.call
    return cell.draw_dropout(batch_size, training) if has_steps else None


def run_cell(cell: Any, inputs: Any, states: list[Any], masks: Any) -> tuple[Any, list[Any]]:
    """One step of any cell, with flat lists of states."""
    if masks is not None:
        return cell.step(inputs, states, masks)
    is_nested = nest.is_nested(cell.state_size)
    given = nest.pack_sequence_as(cell.state_size, states) if is_nested else states
    takes_one = getattr(cell, "_is_tf_rnn_cell", False) and not is_nested
    output, following = cell(inputs, given[0] if takes_one else given)
    return output, nest.flatten(following)


@declared
class StackedRNNCells(Cell):
    """Cells that each take the output of the one before."""

    cells: Any

    def _settle(self) -> None:
        self.cells = [configs.get("layer", cell) for cell in self.cells]

    @property
    def state_size(self) -> Any:
        return tuple(cell.state_size for cell in self.cells)

    @property
    def output_size(self) -> Any:
        return output_size_of(self.cells[-1])

    def build(self, input_shape: Any) -> None:
        for cell in self.cells:
            if isinstance(cell, Layer):
                cell._build_within(self, input_shape)
            input_shape = as_shape(input_shape)[:1].concatenate(as_shape(output_size_of(cell)))

    def draw_dropout(self, batch_size: Any, training: Any) -> Any:
        return [dropout_of(cell, batch_size, training) for cell in self.cells]

    def step(self, inputs: Any, states: Any, masks: Any) -> tuple[Any, Any]:
        following = []
        grouped = nest.pack_sequence_as(self.state_size, states)
        for cell, own, own_masks in zip(self.cells, grouped, masks, strict=True):
            inputs, own = run_cell(cell, inputs, nest.flatten(own), own_masks)
            following += own
        return inputs, following
