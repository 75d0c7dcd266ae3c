"""Dense, dropout and flatten."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph import Tensor
from headrace.lib.keras import arguments, backend
from headrace.lib.keras.base import Layer
from headrace.lib.keras.configs import declared
from headrace.lib.keras.input_spec import InputSpec, known_size
from headrace.ops import array, control, math, nn
from headrace.ops.basics import identity

__all__ = ["Dense", "Dropout", "Flatten", "SpatialDropout1D", "SpatialDropout2D"]


@declared
class Dense(Layer):
    """`activation(inputs @ kernel + bias)`, along the last axis."""

    units: Any
    activation: Any = None
    use_bias: bool = True
    kernel_initializer: Any = "glorot_uniform"
    bias_initializer: Any = "zeros"
    kernel_regularizer: Any = None
    bias_regularizer: Any = None
    activity_regularizer: Any = None
    kernel_constraint: Any = None
    bias_constraint: Any = None

    supports_masking = True

    def _settle(self) -> None:
        self.units = int(self.units)
        self.input_spec = InputSpec(min_ndim=2)

    def build(self, input_shape: Any) -> None:
        dtype = dtypes.as_dtype(self.dtype or dtypes.float32)
        if not (dtype.is_floating or dtype.is_complex):
            raise TypeError(
                f"Unable to build `Dense` layer with non-floating point dtype {dtype.name}. "
                "Convert the inputs with tf.cast."
            )
        which = "last dimension of the inputs to `Dense`"
        size = known_size(as_shape(input_shape), -1, self.name, which)
        self.input_spec = InputSpec(min_ndim=2, axes={-1: size})
        self.kernel = self._add_configured("kernel", [size, self.units])
        self.bias = self._add_configured("bias", [self.units]) if self.use_bias else None
        self.built = True

    def call(self, inputs: Any) -> Tensor:  # type: ignore[override]
        if (rank := inputs.shape.rank) > 2:
            outputs = math.tensordot(inputs, self.kernel, [[rank - 1], [0]])
            outputs.set_shape(self.compute_output_shape(inputs.shape))
        else:
            outputs = math.matmul(math.cast(inputs, self.kernel.dtype.base_dtype), self.kernel)
        if self.use_bias:
            outputs = nn.bias_add(outputs, self.bias)
        return self.activation(outputs) if self.activation else outputs

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        return as_shape(input_shape).with_rank_at_least(2)[:-1].concatenate([self.units])


@declared
class Dropout(Layer):
    """In training, zeroes a fraction `rate` of the inputs and scales up the rest."""

    rate: Any
    noise_shape: Any = None
    seed: Any = None

    supports_masking = _keeps_shape = True

    def call(self, inputs: Any, training: Any = None) -> Tensor:  # type: ignore[override]
        def dropped() -> Tensor:
            shape = self.noise_shape
            if isinstance(shape, list | tuple):
                shape = [array.shape(inputs)[i] if n is None else n for i, n in enumerate(shape)]
            return nn.dropout(inputs, noise_shape=shape, seed=self.seed, rate=self.rate)

        return control.smart_cond(backend.is_training(training), dropped, lambda: identity(inputs))


@declared
class SpatialDropout1D(Dropout):
    """Drops whole channels of a sequence."""

    rate: Any
    seed: Any = None

    def _settle(self) -> None:
        self.noise_shape = (None, 1, None)


@declared
class SpatialDropout2D(Dropout):
    """Drops whole channels of an image."""

    rate: Any
    data_format: str | None = None
    seed: Any = None

    def _settle(self) -> None:
        self.data_format = arguments.data_format(self.data_format)
        is_first = self.data_format == "channels_first"
        self.noise_shape = (None, None, 1, 1) if is_first else (None, 1, 1, None)


@declared
class Flatten(Layer):
    """Joins all axes but the first, with the channels last."""

    data_format: str | None = None

    def _settle(self) -> None:
        self.data_format = arguments.data_format(self.data_format)
        self.input_spec = InputSpec(min_ndim=1)

    def call(self, inputs: Any) -> Tensor:  # type: ignore[override]
        shape = self.compute_output_shape(inputs.shape)
        if self.data_format == "channels_first" and (rank := inputs.shape.rank) > 2:
            inputs = array.transpose(inputs, [0, *range(2, rank), 1])
        batch, width = shape.as_list()
        if width:  # this form takes an empty batch too
            return array.reshape(inputs, [-1 if batch is None else batch, width])
        outputs = array.reshape(inputs, [array.shape(inputs)[0], -1 if width is None else 0])
        outputs.set_shape(shape)
        return outputs

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        shape = as_shape(input_shape)
        return TensorShape([shape[0], shape[1:].num_elements()])
