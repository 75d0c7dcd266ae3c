"""Dense, dropout and flatten."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph import Tensor
from headrace.lib.layers.arguments import training_flag
from headrace.lib.layers.input_spec import InputSpec
from headrace.lib.layers.scoped import Layer, as_function
from headrace.lib.variables.initializers import Zeros
from headrace.ops import array, control, math, nn
from headrace.ops.basics import identity

ZEROS = Zeros()


class WeightedLayer(Layer):
    """A layer whose arguments come in sets: `kernel_initializer`, `kernel_regularizer`, ..."""

    def _add_configured(self, name: str, shape: Any, prefix: str = "", dtype: Any = None) -> Any:
        options = ("initializer", "regularizer", "constraint")
        given = {option: getattr(self, f"{prefix or name}_{option}") for option in options}
        return self.add_weight(name, shape, dtype, trainable=True, **given)

    def _channels(self, shape: TensorShape, axis: int) -> int:
        if (size := shape[axis].value) is None:
            which = "last dimension of the inputs to `Dense`"
            which = which if isinstance(self, Dense) else "channel dimension of the inputs"
            raise ValueError(
                f"The {which} should be defined. Found `None`. Layer {self.name} got shape "
                f"{shape}: give that size with set_shape or tf.reshape."
            )
        return size


class Dense(WeightedLayer):
    """`activation(inputs @ kernel + bias)`, along the last axis."""

    use_bias: bool
    activation: Any

    def __init__(
        self,
        units: Any,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, **kwargs)
        self._configure(locals())
        self.units = int(units)
        self.input_spec = InputSpec(min_ndim=2)

    def build(self, input_shape: Any) -> None:
        dtype = dtypes.as_dtype(self.dtype or dtypes.float32)
        if not (dtype.is_floating or dtype.is_complex):
            raise TypeError(
                f"Unable to build `Dense` layer with non-floating point dtype {dtype.name}. "
                "Convert the inputs with tf.cast."
            )
        size = self._channels(as_shape(input_shape), -1)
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


class Dropout(Layer):
    """In training, zeroes a fraction `rate` of the inputs and scales up the rest."""

    rate: Any
    noise_shape: Any
    seed: Any

    def __init__(
        self,
        rate: Any = 0.5,
        noise_shape: Any = None,
        seed: Any = None,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self._configure(locals())

    def call(self, inputs: Any, training: Any = False) -> Tensor:  # type: ignore[override]
        def dropped() -> Tensor:
            shape = self.noise_shape
            if isinstance(shape, list | tuple):
                shape = [array.shape(inputs)[i] if n is None else n for i, n in enumerate(shape)]
            return nn.dropout(inputs, noise_shape=shape, seed=self.seed, rate=self.rate)

        return control.smart_cond(training_flag(training), dropped, lambda: identity(inputs))

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        return as_shape(input_shape)


class Flatten(Layer):
    """Joins all axes but the first, with the channels last."""

    data_format: str

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._configure(locals())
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


dense = as_function(Dense)


def dropout(
    inputs: Any,
    rate: Any = 0.5,
    noise_shape: Any = None,
    seed: Any = None,
    training: Any = False,
    name: Any = None,
) -> Tensor:
    """Zeroes a fraction `rate` of the inputs and scales up the rest, but only in `training`."""
    return Dropout(rate, noise_shape, seed, name)(inputs, training=training)


def flatten(inputs: Any, name: Any = None, data_format: str = "channels_last") -> Tensor:
    """Joins all axes but the first."""
    return Flatten(data_format, name=name)(inputs)
