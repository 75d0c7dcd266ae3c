"""Wrappers that have weights: embeddings, projections, attention and highways."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.base import logging, nest
from headrace.graph import Tensor, get_default_graph
from headrace.lib.contrib.rnn.linear import linear
from headrace.lib.layers.recurrent import RNNCell, assert_like_rnncell
from headrace.lib.layers.recurrent.wrappers import CellWrapper, combine_alike
from headrace.lib.variables import get_variable, get_variable_scope, initializers, variable_scope
from headrace.ops import array, math, nn

Activation = Callable[[Tensor], Tensor] | None


class _ScopedWrapper(CellWrapper):
    """A cell around another, whose variables are named under the wrapper's scope."""

    __call__ = RNNCell.__call__

    def __init__(self, cell: Any, reuse: Any) -> None:
        super().__init__(cell)
        self._reuse = reuse


def _projected(x: Any, size: int, activation: Activation) -> Tensor:
    result = linear(x, size, True)
    return activation(result) if activation else result


class OutputProjectionWrapper(_ScopedWrapper):
    """Passes a cell's output through a dense layer."""

    def __init__(
        self, cell: Any, output_size: int, activation: Activation = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, reuse)
        if output_size < 1:
            raise ValueError(f"Parameter output_size must be > 0: {output_size}.")
        self._output_size, self._activation = output_size, activation

    @property
    def output_size(self) -> Any:
        return self._output_size

    def call(self, inputs: Any, state: Any) -> Any:  # type: ignore[override]
        output, state = self._cell(inputs, state)
        return _projected(output, self._output_size, self._activation), state


class InputProjectionWrapper(_ScopedWrapper):
    """Passes a cell's input through a dense layer."""

    def __init__(
        self,
        cell: Any,
        num_proj: int,
        activation: Activation = None,
        input_size: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, reuse)
        if input_size is not None:
            logging.warning("%s ignores input_size: its inputs tell it.", type(self).__name__)
        self._num_proj, self._activation = num_proj, activation

    def call(self, inputs: Any, state: Any) -> Any:  # type: ignore[override]
        return self._cell(_projected(inputs, self._num_proj, self._activation), state)


class EmbeddingWrapper(_ScopedWrapper):
    """Gives a cell the embeddings of the ids that are its inputs."""

    def __init__(
        self,
        cell: Any,
        embedding_classes: int,
        embedding_size: int,
        initializer: Any = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, reuse)
        if embedding_classes <= 0 or embedding_size <= 0:
            raise ValueError(
                "Both embedding_classes and embedding_size must be > 0: "
                f"{embedding_classes}, {embedding_size}."
            )
        self._shape, self._initializer = [embedding_classes, embedding_size], initializer

    def call(self, inputs: Any, state: Any) -> Any:  # type: ignore[override]
        unit_variance = initializers.RandomUniform(-(3**0.5), 3**0.5)
        initializer = self._initializer or get_variable_scope().initializer or unit_variance
        dtype = nest.flatten(state)[0].dtype
        with get_default_graph().device("/cpu:0"):
            table = get_variable("embedding", self._shape, dtype, initializer)
            embedded = nn.embedding_lookup(table, array.reshape(inputs, [-1]))
        return self._cell(embedded, state)


class AttentionCellWrapper(RNNCell):
    """Lets a cell attend to its last `attn_length` outputs (Cheng et al., 2016).

    The state is the cell's own, what was last read, and those outputs side by side.
    """

    def __init__(
        self,
        cell: Any,
        attn_length: int,
        attn_size: int | None = None,
        attn_vec_size: int | None = None,
        input_size: int | None = None,
        state_is_tuple: bool = True,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        assert_like_rnncell("cell", cell)
        if nest.is_nested(cell.state_size) and not state_is_tuple:
            raise ValueError(
                "Cell returns tuple of states, but the flag state_is_tuple is not set."
            )
        if attn_length <= 0:
            raise ValueError(f"attn_length should be greater than zero, got {attn_length}")
        self._cell, self._attn_length, self._input_size = cell, attn_length, input_size
        self._attn_size = attn_size or cell.output_size
        self._attn_vec_size = attn_vec_size or self._attn_size
        self._state_is_tuple = state_is_tuple
        self._sizes = (cell.state_size, self._attn_size, self._attn_size * attn_length)

    @property
    def state_size(self) -> Any:
        return self._sizes if self._state_is_tuple else sum(self._sizes)

    @property
    def output_size(self) -> Any:
        return self._attn_size

    def _read(self, query: list[Tensor], window: Tensor) -> Tensor:
        size, width = self._attn_size, self._attn_vec_size
        with variable_scope("attention"):
            to_keys = get_variable("attn_w", [1, 1, size, width], window.dtype)
            to_score = get_variable("attn_v", [width], window.dtype)
            keys = math.matmul(window, array.reshape(to_keys, [size, width]))
            mixed = math.tanh(keys + array.expand_dims(linear(query, width, True), 1))
            weights = nn.softmax(math.reduce_sum(to_score * mixed, 2))
            return math.reduce_sum(array.expand_dims(weights, 2) * window, 1)

    def call(self, inputs: Any, state: Any) -> Any:  # type: ignore[override]
        state, read, window = state if self._state_is_tuple else array.split(state, self._sizes, 1)
        window = array.reshape(window, [-1, self._attn_length, self._attn_size])
        inputs = linear([inputs, read], self._input_size or inputs.shape[1].value, True)
        output, state = self._cell(inputs, state)
        read = self._read(nest.flatten(state), window)
        with variable_scope("attn_output_projection"):
            output = linear([output, read], self._attn_size, True)
        window = array.concat([window[:, 1:], array.expand_dims(output, 1)], 1)
        state = (state, read, array.reshape(window, [-1, self._sizes[2]]))
        return output, state if self._state_is_tuple else array.concat(state, 1)


class HighwayWrapper(CellWrapper):
    """Mixes a cell's inputs into its outputs through learned gates (Srivastava et al., 2015)."""

    def __init__(
        self, cell: Any, couple_carry_transform_gates: bool = True, carry_bias_init: float = 1.0
    ) -> None:
        super().__init__(cell)
        self._is_coupled, self._carry_bias = couple_carry_transform_gates, carry_bias_init

    def _mixed(self, before: Tensor, after: Tensor) -> Tensor:
        def gate(name: str, bias: float) -> Tensor:
            size = before.shape[1].value
            weights = get_variable(f"{name}_w", [size, size], before.dtype)
            biases = get_variable(f"{name}_b", [size], before.dtype, initializers.Constant(bias))
            return math.sigmoid(nn.xw_plus_b(before, weights, biases))

        carry = gate("carry", self._carry_bias)
        transform = 1 - carry if self._is_coupled else gate("transform", -self._carry_bias)
        return before * carry + after * transform

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        outputs, state = super().__call__(inputs, state, scope)
        return combine_alike(self._mixed, inputs, outputs), state
