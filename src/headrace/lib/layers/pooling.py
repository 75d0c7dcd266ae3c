"""Max and average pooling."""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor
from headrace.lib.layers.scoped import as_function
from headrace.lib.layers.spatial import SpatialLayer
from headrace.ops import array, nn


class _Pooling(SpatialLayer):
    pool_size: tuple[int, ...]
    #: The name of the `tf.nn` function.
    _pool: str

    def __init__(
        self,
        pool_size: Any,
        strides: Any,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self._configure(locals())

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


max_pooling1d = as_function(MaxPooling1D)
max_pooling2d = as_function(MaxPooling2D)
max_pooling3d = as_function(MaxPooling3D)
average_pooling1d = as_function(AveragePooling1D)
average_pooling2d = as_function(AveragePooling2D)
average_pooling3d = as_function(AveragePooling3D)
