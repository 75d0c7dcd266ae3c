"""The layer-normalised, convolutional and NAS cells."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from headrace.base import logging
from headrace.base.shapes import TensorShape
from headrace.graph import Tensor
from headrace.lib.contrib.rnn.linear import linear
from headrace.lib.layers.recurrent import LayerRNNCell, LSTMStateTuple, RNNCell
from headrace.lib.layers.recurrent.cells import Units, memory_and_output
from headrace.lib.variables import get_variable, variable_scope
from headrace.lib.variables.initializers import Constant, Zeros
from headrace.ops import array, math, nn


class LayerNormBasicLSTMCell(RNNCell):
    """An LSTM with layer normalisation, and dropout on what it adds to its memory."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: int | None = None,
        activation: Callable[[Tensor], Tensor] = math.tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: Any = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        if input_size is not None:
            logging.warning("%s ignores input_size: its inputs tell it.", type(self).__name__)
        self._num_units, self._forget_bias, self._activation = num_units, forget_bias, activation
        self._layer_norm, self._norm_gain, self._norm_shift = layer_norm, norm_gain, norm_shift
        self._keep_prob, self._seed = dropout_keep_prob, dropout_prob_seed

    @property
    def state_size(self) -> Any:
        return LSTMStateTuple(self._num_units, self._num_units)

    @property
    def output_size(self) -> Any:
        return self._num_units

    def _normalised(self, x: Tensor, scope: str) -> Tensor:
        if not self._layer_norm:
            return x
        with variable_scope(scope, dtype=x.dtype):
            gain = get_variable("gamma", [self._num_units], None, Constant(self._norm_gain))
            shift = get_variable("beta", [self._num_units], None, Constant(self._norm_shift))
            mean, variance = nn.moments(x, [1], keep_dims=True)
            return nn.batch_normalization(x, mean, variance, shift, gain, 1e-12)

    def call(self, inputs: Any, state: Any) -> Any:  # type: ignore[override]
        memory, output = memory_and_output(state)
        sums = linear([inputs, output], 4 * self._num_units, False)
        if not self._layer_norm:
            sums = nn.bias_add(sums, get_variable("bias", [4 * self._num_units], sums.dtype))
        admit, candidate, forget, show = map(
            self._normalised, array.split(sums, 4, 1), ["input", "transform", "forget", "output"]
        )
        candidate = nn.dropout(self._activation(candidate), self._keep_prob, seed=self._seed)
        memory = memory * math.sigmoid(forget + self._forget_bias) + math.sigmoid(admit) * candidate
        memory = self._normalised(memory, "state")
        output = self._activation(memory) * math.sigmoid(show)
        return output, LSTMStateTuple(memory, output)


class NASCell(Units, LayerRNNCell):
    """The cell that Zoph and Le (2017) found by neural architecture search."""

    _options = ("num_units", "num_proj", "use_bias", "reuse")

    def __init__(
        self,
        num_units: int,
        num_proj: int | None = None,
        use_bias: bool = False,
        reuse: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, None, reuse, **kwargs)
        self._num_proj, self._use_bias = num_proj, use_bias

    @property
    def state_size(self) -> Any:
        return LSTMStateTuple(self._num_units, self.output_size)

    @property
    def output_size(self) -> Any:
        return self._num_proj or self._num_units

    def build(self, inputs_shape: Any) -> None:
        width = 8 * self._num_units
        self.recurrent_kernel = self.add_weight("recurrent_kernel", [self.output_size, width])
        self.kernel = self.add_weight("kernel", [self._depth(inputs_shape), width])
        if self._use_bias:
            self.bias = self.add_weight("bias", [width], initializer=Zeros())
        if self._num_proj:
            shape = [self._num_units, self._num_proj]
            self.projection_weights = self.add_weight("projection_weights", shape)
        self.built = True

    def call(self, inputs: Any, state: Any) -> Any:  # type: ignore[override]
        memory, output = memory_and_output(state)
        recurrent = math.matmul(output, self.recurrent_kernel)
        if self._use_bias:
            recurrent = nn.bias_add(recurrent, self.bias)
        x, h = array.split(math.matmul(inputs, self.kernel), 8, 1), array.split(recurrent, 8, 1)
        sigmoid, tanh, relu = math.sigmoid, math.tanh, nn.relu
        added = tanh(sigmoid(x[0] + h[0]) * relu(x[1] + h[1]))
        memory = tanh(added + memory) * tanh(sigmoid(x[2] + h[2]) + relu(x[3] * h[3]))
        left = tanh(tanh(x[4] + h[4]) * sigmoid(x[5] + h[5]))
        right = sigmoid(tanh(x[6] + h[6]) + sigmoid(x[7] + h[7]))
        output = tanh(memory * tanh(left + right))
        if self._num_proj:
            output = math.matmul(output, self.projection_weights)
        return output, LSTMStateTuple(memory, output)


class ConvLSTMCell(RNNCell):
    """An LSTM whose gates are convolutions (Shi et al., 2015). `input_shape` has no batch."""

    def __init__(
        self,
        conv_ndims: int,
        input_shape: Sequence[int],
        output_channels: int,
        kernel_shape: Sequence[int],
        use_bias: bool = True,
        skip_connection: bool = False,
        forget_bias: float = 1.0,
        initializers: None = None,
        name: str = "conv_lstm_cell",
    ) -> None:
        super().__init__(name=name)
        if conv_ndims != len(input_shape) - 1:
            raise ValueError(f"Invalid input_shape {input_shape} for conv_ndims={conv_ndims}.")
        if initializers is not None:
            raise ValueError("`initializers` is not supported: set the variable scope's instead.")
        *self._extent, self._input_channels = input_shape
        self._channels, self._kernel_shape = output_channels, kernel_shape
        self._use_bias, self._skip_connection = use_bias, skip_connection
        self._forget_bias = forget_bias

    @property
    def state_size(self) -> Any:
        size = TensorShape([*self._extent, self._channels])
        return LSTMStateTuple(size, size)

    @property
    def output_size(self) -> Any:
        skipped = self._input_channels if self._skip_connection else 0
        return TensorShape([*self._extent, self._channels + skipped])

    def call(self, inputs: Any, state: Any) -> Any:  # type: ignore[override]
        memory, output = memory_and_output(state)
        joined, width = array.concat([inputs, output], -1), 4 * self._channels
        kernel = get_variable(
            "kernel", [*self._kernel_shape, joined.shape[-1], width], joined.dtype
        )
        sums = nn.convolution(joined, kernel, "SAME")
        if self._use_bias:
            sums += get_variable("biases", [width], joined.dtype, Zeros())
        admit, candidate, forget, show = array.split(sums, 4, -1)
        memory = math.sigmoid(forget + self._forget_bias) * memory
        memory += math.sigmoid(admit) * math.tanh(candidate)
        output = math.tanh(memory) * math.sigmoid(show)
        state = LSTMStateTuple(memory, output)
        return array.concat([output, inputs], -1) if self._skip_connection else output, state


class Conv1DLSTMCell(ConvLSTMCell):
    """A convolutional LSTM over one spatial axis."""

    def __init__(self, name: str = "conv_1d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(1, name=name, **kwargs)


class Conv2DLSTMCell(ConvLSTMCell):
    """A convolutional LSTM over two spatial axes."""

    def __init__(self, name: str = "conv_2d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(2, name=name, **kwargs)


class Conv3DLSTMCell(ConvLSTMCell):
    """A convolutional LSTM over three spatial axes."""

    def __init__(self, name: str = "conv_3d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(3, name=name, **kwargs)
