"""The plain, GRU and LSTM cells.

Programs subclass these and read their underscored attributes, so those keep TensorFlow's names.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from headrace.base import dtypes, nest
from headrace.base.shapes import as_shape
from headrace.graph import Tensor
from headrace.lib.keras import activations, configs
from headrace.lib.keras.input_spec import InputSpec
from headrace.lib.keras.weights import get_initializer
from headrace.lib.layers.recurrent.base import LayerRNNCell, LSTMStateTuple
from headrace.lib.layers.scoped import Layer
from headrace.lib.variables import fixed_size_partitioner
from headrace.lib.variables.initializers import Ones, Zeros
from headrace.ops import array, math, nn

KERNEL, BIAS = "kernel", "bias"


def affine(pieces: list[Any], kernel: Any, bias: Any) -> Tensor:
    """`concat(pieces) @ kernel + bias`."""
    return nn.bias_add(math.matmul(array.concat(pieces, 1), kernel), bias)


def memory_and_output(state: Any) -> tuple[Any, Any]:
    """The two parts of an LSTM's state."""
    if not nest.is_nested(state) or len(state) != 2:
        raise TypeError(
            f"An LSTM's state must be a pair (c, h), such as cell.zero_state gives, not {state}. "
            "For a state that is one tensor, make the cell with state_is_tuple=False."
        )
    memory, output = state
    return memory, output


def _clipped(x: Tensor, limit: float | None) -> Tensor:
    return x if limit is None else math.clip_by_value(x, -limit, limit)


class Units(Layer):
    """Mixed into a cell of `num_units` units, whose inputs are a matrix of floats."""

    #: The arguments that `get_config` gives, each kept as an attribute with a leading underscore.
    _options: tuple[str, ...] = ("num_units", "activation", "reuse")

    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, dtype=dtype, _reuse=reuse, **kwargs)
        self._check_dtype()
        self.input_spec = InputSpec(ndim=2)
        self._num_units = num_units
        self._activation = activations.get(activation or math.tanh)

    @property
    def state_size(self) -> Any:
        return self._num_units

    @property
    def output_size(self) -> Any:
        return self._num_units

    def _check_dtype(self) -> None:
        dtype = dtypes.as_dtype(self.dtype or dtypes.float32)
        if not (dtype.is_floating or dtype.is_complex):
            raise ValueError(
                f"RNN cell only supports floating point inputs, but saw dtype: {dtype.name}. "
                "Convert them with tf.cast, or look ids up with tf.nn.embedding_lookup."
            )

    def _depth(self, input_shape: Any) -> int:
        """How many features an input has."""
        self._check_dtype()
        if (depth := as_shape(input_shape)[-1].value) is None:
            raise ValueError(
                f"Expected inputs.shape[-1] to be known, saw shape: {input_shape}. Give it with "
                "set_shape or tf.reshape."
            )
        return depth

    def get_config(self) -> dict[str, Any]:
        options = {name: configs.serialize(getattr(self, f"_{name}")) for name in self._options}
        return super().get_config() | options


class BasicRNNCell(Units, LayerRNNCell):
    """`output = new_state = activation([inputs, state] @ kernel + bias)`."""

    def build(self, inputs_shape: Any) -> None:
        rows = self._depth(inputs_shape) + self._num_units
        self._kernel = self.add_weight(KERNEL, [rows, self._num_units])
        self._bias = self.add_weight(BIAS, [self._num_units], initializer=Zeros())
        self.built = True

    def call(self, inputs: Any, state: Any) -> Any:  # type: ignore[override]
        output = self._activation(affine([inputs, state], self._kernel, self._bias))
        return output, output


class GatedUnits(Units):
    """What the GRUs share."""

    _options = (*Units._options, "kernel_initializer", "bias_initializer")
    _weight_names = ("gates/kernel", "gates/bias", "candidate/kernel", "candidate/bias")

    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._kernel_initializer = get_initializer(kernel_initializer)
        self._bias_initializer = get_initializer(bias_initializer)

    def build(self, inputs_shape: Any) -> None:
        rows, names = self._depth(inputs_shape) + self._num_units, iter(self._weight_names)

        def pair(width: int, bias: Any) -> tuple[Any, Any]:
            return (
                self.add_weight(next(names), [rows, width], initializer=self._kernel_initializer),
                self.add_weight(next(names), [width], initializer=self._bias_initializer or bias),
            )

        self._gate_kernel, self._gate_bias = pair(2 * self._num_units, Ones())
        self._candidate_kernel, self._candidate_bias = pair(self._num_units, Zeros())
        self.built = True

    def call(self, inputs: Any, state: Any) -> Any:  # type: ignore[override]
        gates = math.sigmoid(affine([inputs, state], self._gate_kernel, self._gate_bias))
        reset, keep = array.split(gates, 2, 1)
        candidate = self._activation(
            affine([inputs, reset * state], self._candidate_kernel, self._candidate_bias)
        )
        output = keep * state + (1 - keep) * candidate
        return output, output


class GRUCell(GatedUnits, LayerRNNCell):
    """The gated recurrent unit of Cho et al., 2014."""


class MemoryUnits(Units):
    """What the LSTMs share. The kernel's columns are: input gate, candidate, forget, output."""

    _forget_bias = 1.0
    _state_is_tuple = True
    _use_peepholes = False
    _peephole_order = "fio"
    _add_name, _multiply_name = "add", "mul"

    @property
    def state_size(self) -> Any:
        sizes = LSTMStateTuple(self._num_units, self.output_size)
        return sizes if self._state_is_tuple else sum(sizes)

    def _add_gates(self, inputs_shape: Any, initializer: Any = None, shards: Any = None) -> None:
        units = self._num_units
        self._kernel = self.add_weight(
            KERNEL,
            [self._depth(inputs_shape) + self.output_size, 4 * units],
            initializer=initializer,
            partitioner=shards and fixed_size_partitioner(shards),
        )
        self._bias = self.add_weight(BIAS, [4 * units], initializer=Zeros())
        self._peepholes = {
            gate: self.add_weight(f"w_{gate}_diag", [units], initializer=initializer)
            for gate in (self._peephole_order if self._use_peepholes else "")
        }

    def _split(self, state: Any) -> Any:
        if self._state_is_tuple:
            return memory_and_output(state)
        return array.split(state, [self._num_units, self.output_size], 1)

    def _joined(self, memory: Tensor, output: Tensor) -> Any:
        if self._state_is_tuple:
            return LSTMStateTuple(memory, output)
        return array.concat([memory, output], 1)

    def _advance(
        self, inputs: Any, state: Any, limit: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """The next memory, which is passed through `limit`, and the next output."""
        memory, output = self._split(state)
        sums = affine([inputs, output], self._kernel, self._bias)
        admit, candidate, forget, show = array.split(sums, 4, 1)

        def gate(total: Tensor, name: str) -> Tensor:
            peeps = self._use_peepholes
            return math.sigmoid(total + self._peepholes[name] * memory if peeps else total)

        add = functools.partial(math.add, name=self._add_name)
        times = functools.partial(math.multiply, name=self._multiply_name)
        kept = times(gate(add(forget, self._forget_bias), "f"), memory)
        memory = limit(add(kept, times(gate(admit, "i"), self._activation(candidate))))
        return memory, times(gate(show, "o"), self._activation(memory))


class BasicLSTMCell(MemoryUnits, LayerRNNCell):
    """An LSTM without peepholes, clipping or projection."""

    _options = (*Units._options, "forget_bias", "state_is_tuple")
    _add_name, _multiply_name = "Add", "Mul"  # frozen graphs are read by these names

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._forget_bias, self._state_is_tuple = forget_bias, state_is_tuple

    def build(self, inputs_shape: Any) -> None:
        self._add_gates(inputs_shape)
        self.built = True

    def call(self, inputs: Any, state: Any) -> Any:  # type: ignore[override]
        memory, output = self._advance(inputs, state, activations.linear)
        return output, self._joined(memory, output)


class LSTMCell(MemoryUnits, LayerRNNCell):
    """An LSTM with optional peepholes, clipping and a projection of its output (Sak et al., 2014).

    `num_unit_shards` and `num_proj_shards` partition the two kernels by rows.
    """

    _options = (
        *BasicLSTMCell._options, "use_peepholes", "cell_clip", "initializer", "num_proj",
        "proj_clip", "num_unit_shards", "num_proj_shards",
    )  # fmt: skip

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        num_unit_shards: int | None = None,
        num_proj_shards: int | None = None,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._use_peepholes, self._cell_clip = use_peepholes, cell_clip
        self._initializer = get_initializer(initializer)
        self._num_proj, self._proj_clip = num_proj, proj_clip
        self._num_unit_shards, self._num_proj_shards = num_unit_shards, num_proj_shards
        self._forget_bias, self._state_is_tuple = forget_bias, state_is_tuple

    @property
    def output_size(self) -> Any:
        return self._num_proj or self._num_units

    def build(self, inputs_shape: Any) -> None:
        self._add_gates(inputs_shape, self._initializer, self._num_unit_shards)
        if self._num_proj:
            shards = self._num_proj_shards
            self._proj_kernel = self.add_weight(
                "projection/kernel",
                [self._num_units, self._num_proj],
                initializer=self._initializer,
                partitioner=shards and fixed_size_partitioner(shards),
            )
        self.built = True

    def call(self, inputs: Any, state: Any) -> Any:  # type: ignore[override]
        memory, output = self._advance(inputs, state, lambda c: _clipped(c, self._cell_clip))
        if self._num_proj:
            output = _clipped(math.matmul(output, self._proj_kernel), self._proj_clip)
        return output, self._joined(memory, output)
