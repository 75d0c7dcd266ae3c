"""Max and average pooling."""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor
from headrace.lib.keras.configs import declared
from headrace.lib.keras.layers.spatial import SpatialLayer
from headrace.ops import array, nn

__all__ = [
    "AveragePooling1D", "AveragePooling2D", "AveragePooling3D", "AvgPool1D", "AvgPool2D",
    "AvgPool3D", "MaxPool1D", "MaxPool2D", "MaxPool3D", "MaxPooling1D", "MaxPooling2D",
    "MaxPooling3D",
]  # fmt: skip


@declared
class _Pooling(SpatialLayer):
    #: The name of the `tf.nn` function.
    _pool: str

    pool_size: Any = 2
    strides: Any = None
    padding: str = "valid"
    data_format: Any = None

    def _output_length(self, length: int, index: int) -> int:
        return self._windows(length, index, self.pool_size[index])

    def call(self, inputs: Any) -> Tensor:  # type: ignore[override]
        extra = (1,) * (self.rank == 1)  # a sequence is pooled as an image of width 1
        extra_axis = self._spatial_axes[0] + 1
        outputs = getattr(nn, self._pool)(
            array.expand_dims(inputs, extra_axis) if extra else inputs,
            self._laid_out(1, self.pool_size + extra, 1),
            self._laid_out(1, self.strides + extra, 1),
            self.padding.upper(),
            self._format(max(2, self.rank)),
        )
        return array.squeeze(outputs, [extra_axis]) if extra else outputs


class MaxPooling1D(_Pooling):
    """The largest value in each window of a sequence."""

    rank, _pool = 1, "max_pool"


class MaxPooling2D(_Pooling):
    """The largest value in each window of an image."""

    rank, _pool = 2, "max_pool"


class MaxPooling3D(_Pooling):
    """The largest value in each window of a volume."""

    rank, _pool = 3, "max_pool3d"


class AveragePooling1D(_Pooling):
    """The mean of each window of a sequence."""

    rank, _pool = 1, "avg_pool"


class AveragePooling2D(_Pooling):
    """The mean of each window of an image."""

    rank, _pool = 2, "avg_pool"


class AveragePooling3D(_Pooling):
    """The mean of each window of a volume."""

    rank, _pool = 3, "avg_pool3d"


MaxPool1D, MaxPool2D, MaxPool3D = MaxPooling1D, MaxPooling2D, MaxPooling3D
AvgPool1D, AvgPool2D, AvgPool3D = AveragePooling1D, AveragePooling2D, AveragePooling3D
