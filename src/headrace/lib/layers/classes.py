"""The classes of `tf.layers`: Keras's, in variable scopes and with other defaults."""

from __future__ import annotations

import inspect
from typing import Any

from headrace.graph import Tensor
from headrace.lib.keras.layers import convolutional, dense, normalization, pooling
from headrace.lib.layers.scoped import Layer
from headrace.lib.signatures import REQUIRED, with_defaults
from headrace.lib.variables.initializers import ONES, ZEROS

__all__ = [
    "AveragePooling1D", "AveragePooling2D", "AveragePooling3D", "BatchNormalization", "Conv1D",
    "Conv2D", "Conv2DTranspose", "Conv3D", "Conv3DTranspose", "Dense", "Dropout", "Flatten",
    "MaxPooling1D", "MaxPooling2D", "MaxPooling3D", "SeparableConv1D", "SeparableConv2D",
]  # fmt: skip

# With no initializer of its own, a kernel takes the variable scope's.
_INITIALIZERS = {"glorot_uniform": None, "zeros": ZEROS, "ones": ONES}


def _constructor(keras_layer: Any, **defaults: Any) -> Any:
    for name, each in inspect.signature(keras_layer).parameters.items():
        if name.endswith("_initializer"):
            defaults |= {name: _INITIALIZERS[each.default], "trainable": True}
        elif name == "data_format":
            defaults[name] = "channels_last"
        elif name == "pool_size":
            defaults |= {name: REQUIRED, "strides": REQUIRED}
    return with_defaults(keras_layer.__init__, **defaults, name=None)


class Dense(dense.Dense, Layer):
    """`activation(inputs @ kernel + bias)`, along the last axis."""

    __init__ = _constructor(dense.Dense)


class Dropout(dense.Dropout, Layer):
    """In training, zeroes a fraction `rate` of the inputs and scales up the rest."""

    __init__ = _constructor(dense.Dropout, rate=0.5)

    def call(self, inputs: Any, training: Any = False) -> Tensor:  # type: ignore[override]
        return super().call(inputs, training)


class Flatten(dense.Flatten, Layer):
    """Joins all axes but the first, with the channels last."""


class BatchNormalization(normalization.BatchNormalization, Layer):
    """Batch normalization, whose averages move only when the ops in `UPDATE_OPS` are run."""

    __init__ = _constructor(normalization.BatchNormalization)

    def call(self, inputs: Any, training: Any = False) -> Tensor:  # type: ignore[override]
        return super().call(inputs, training)


class Conv1D(convolutional.Conv1D, Layer):
    """A convolution along a sequence, with a bias and an activation."""

    __init__ = _constructor(convolutional.Conv1D)


class Conv2D(convolutional.Conv2D, Layer):
    """A convolution over an image, with a bias and an activation."""

    __init__ = _constructor(convolutional.Conv2D)


class Conv3D(convolutional.Conv3D, Layer):
    """A convolution through a volume, with a bias and an activation."""

    __init__ = _constructor(convolutional.Conv3D)


class Conv2DTranspose(convolutional.Conv2DTranspose, Layer):
    """The transpose of a convolution over an image, which enlarges it by `strides`."""

    __init__ = _constructor(convolutional.Conv2DTranspose)


class Conv3DTranspose(convolutional.Conv3DTranspose, Layer):
    """The transpose of a convolution through a volume, which enlarges it by `strides`."""

    __init__ = _constructor(convolutional.Conv3DTranspose)


class SeparableConv1D(convolutional.SeparableConv1D, Layer):
    """A convolution of each channel of a sequence apart, and then a mixing of the channels."""

    __init__ = _constructor(convolutional.SeparableConv1D)


class SeparableConv2D(convolutional.SeparableConv2D, Layer):
    """A convolution of each channel of an image apart, and then a mixing of the channels."""

    __init__ = _constructor(convolutional.SeparableConv2D)


class MaxPooling1D(pooling.MaxPooling1D, Layer):
    """The largest value in each window of a sequence."""

    __init__ = _constructor(pooling.MaxPooling1D)


class MaxPooling2D(pooling.MaxPooling2D, Layer):
    """The largest value in each window of an image."""

    __init__ = _constructor(pooling.MaxPooling2D)


class MaxPooling3D(pooling.MaxPooling3D, Layer):
    """The largest value in each window of a volume."""

    __init__ = _constructor(pooling.MaxPooling3D)


class AveragePooling1D(pooling.AveragePooling1D, Layer):
    """The mean of each window of a sequence."""

    __init__ = _constructor(pooling.AveragePooling1D)


class AveragePooling2D(pooling.AveragePooling2D, Layer):
    """The mean of each window of an image."""

    __init__ = _constructor(pooling.AveragePooling2D)


class AveragePooling3D(pooling.AveragePooling3D, Layer):
    """The mean of each window of a volume."""

    __init__ = _constructor(pooling.AveragePooling3D)
