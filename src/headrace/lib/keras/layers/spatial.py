"""What layers that slide a window have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.base.shapes import TensorShape, as_shape
from headrace.lib.keras import arguments
from headrace.lib.keras.base import Layer
from headrace.lib.keras.input_spec import InputSpec


class SpatialLayer(Layer):
    """A layer on a batch of sequences, images or volumes, with channels first or last."""

    #: The number of spatial axes.
    rank: int
    strides: Any
    padding: str
    data_format: Any
    _paddings: tuple[str, ...] = ("valid", "same")

    def _settle(self) -> None:
        if self.strides is None:
            self.strides = getattr(self, "pool_size", None)
        for name in {"kernel_size", "pool_size", "strides", "dilation_rate"} & {
            *self._config_names
        }:
            setattr(self, name, arguments.sizes(getattr(self, name), self.rank, name))
        self.padding = arguments.choice(self.padding, "padding", *self._paddings)
        self.data_format = arguments.data_format(self.data_format)
        self.input_spec = InputSpec(ndim=self.rank + 2)

    @property
    def _channel_axis(self) -> int:
        return 1 if self.data_format == "channels_first" else self.rank + 1

    @property
    def _spatial_axes(self) -> list[int]:
        return [axis for axis in range(1, self.rank + 2) if axis != self._channel_axis]

    def _laid_out(self, batch: Any, spatial: Sequence[Any], channels: Any) -> list[Any]:
        """One item for each axis, in the order of the data format."""
        if self.data_format == "channels_first":
            return [batch, channels, *spatial]
        return [batch, *spatial, channels]

    def _format(self, rank: int = 0) -> str:
        """The data format as ops spell it, such as NHWC."""
        return "".join(self._laid_out("N", "DHW"[-(rank or self.rank) :], "C"))

    def _output_length(self, length: Any, index: int) -> Any:
        """The output's size along one spatial axis."""
        raise NotImplementedError

    def _windows(self, length: int, index: int, span: int) -> int:
        starts = length - span + 1 if self.padding == "valid" else length
        return -(-starts // self.strides[index])

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        sizes = as_shape(input_shape).with_rank(self.rank + 2).as_list()
        lengths = [
            None if sizes[axis] is None else self._output_length(sizes[axis], index)
            for index, axis in enumerate(self._spatial_axes)
        ]
        channels = getattr(self, "filters", sizes[self._channel_axis])
        return TensorShape(self._laid_out(sizes[0], lengths, channels))
