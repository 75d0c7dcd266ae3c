"""The layers that `tf.layers` has too, with Keras's names and defaults."""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor
from headrace.lib import layers
from headrace.lib.keras.backend import is_training
from headrace.lib.keras.base import Layer
from headrace.lib.layers.arguments import with_defaults
from headrace.lib.layers.base import BaseLayer

__all__ = [
    "AveragePooling1D", "AveragePooling2D", "AveragePooling3D", "AvgPool1D", "AvgPool2D",
    "AvgPool3D", "BatchNormalization", "Conv1D", "Conv2D", "Conv2DTranspose", "Conv3D",
    "Conv3DTranspose", "Convolution1D", "Convolution2D", "Convolution2DTranspose", "Convolution3D",
    "Dense", "Dropout", "Flatten", "MaxPool1D", "MaxPool2D", "MaxPool3D", "MaxPooling1D",
    "MaxPooling2D", "MaxPooling3D", "SeparableConv1D", "SeparableConv2D", "SpatialDropout1D",
    "SpatialDropout2D",
]  # fmt: skip


def _in_keras(scoped: Any, masks: bool = False, **defaults: Any) -> Any:
    members = {
        "__doc__": scoped.__doc__,
        "__module__": __name__,
        "__init__": with_defaults(scoped.__init__, **defaults),
        "_keras_style": True,
        "_default_name": BaseLayer._default_name,
        "supports_masking": masks,
    }
    return type(scoped.__name__, (scoped, Layer), members)


def _pooling(scoped: Any) -> Any:
    pooling = _in_keras(scoped)

    def __init__(
        self: Any,
        pool_size: Any = 2,
        strides: Any = None,
        padding: str = "valid",
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        scoped.__init__(self, pool_size, strides, padding, data_format, **kwargs)

    pooling.__init__ = __init__
    return pooling


Dense, Flatten = _in_keras(layers.Dense, masks=True), _in_keras(layers.Flatten)
Conv1D = Convolution1D = _in_keras(layers.Conv1D)
Conv2D = Convolution2D = _in_keras(layers.Conv2D)
Conv3D = Convolution3D = _in_keras(layers.Conv3D)
Conv2DTranspose = Convolution2DTranspose = _in_keras(layers.Conv2DTranspose)
Conv3DTranspose = _in_keras(layers.Conv3DTranspose)
SeparableConv1D, SeparableConv2D = map(_in_keras, (layers.SeparableConv1D, layers.SeparableConv2D))
MaxPool1D = MaxPooling1D = _pooling(layers.MaxPooling1D)
MaxPool2D = MaxPooling2D = _pooling(layers.MaxPooling2D)
MaxPool3D = MaxPooling3D = _pooling(layers.MaxPooling3D)
AvgPool1D = AveragePooling1D = _pooling(layers.AveragePooling1D)
AvgPool2D = AveragePooling2D = _pooling(layers.AveragePooling2D)
AvgPool3D = AveragePooling3D = _pooling(layers.AveragePooling3D)
_BatchNormalization: Any = _in_keras(layers.BatchNormalization, masks=True)
_Dropout: Any = _in_keras(layers.Dropout, masks=True)


class BatchNormalization(_BatchNormalization):
    """Its moving averages move only when its `updates` are run. They are not in `UPDATE_OPS`."""

    def call(self, inputs: Any, training: Any = None) -> Tensor:
        return super().call(inputs, is_training(training))


class Dropout(_Dropout):
    """In training, zeroes a fraction `rate` of the inputs and scales up the rest."""

    def call(self, inputs: Any, training: Any = None) -> Tensor:
        return super().call(inputs, is_training(training))


class SpatialDropout1D(Dropout):
    """Drops whole channels of a sequence."""

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(rate, (None, 1, None), **kwargs)
        self._config_names = ("rate", "seed")


class SpatialDropout2D(Dropout):
    """Drops whole channels of an image."""

    def __init__(self, rate: float, data_format: str | None = None, **kwargs: Any) -> None:
        is_first = data_format == "channels_first"
        super().__init__(rate, (None, None, 1, 1) if is_first else (None, 1, 1, None), **kwargs)
        self._configure({"rate": rate, "data_format": data_format, "seed": self.seed})
