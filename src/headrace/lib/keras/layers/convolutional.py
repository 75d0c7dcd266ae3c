"""Convolutions: plain, transposed and separable."""

from __future__ import annotations

from typing import Any

from headrace.base.shapes import as_shape
from headrace.graph import Tensor
from headrace.lib.keras.configs import declared
from headrace.lib.keras.input_spec import InputSpec, known_size
from headrace.lib.keras.layers.spatial import SpatialLayer
from headrace.lib.signatures import with_defaults
from headrace.ops import array, nn
from headrace.ops.nn.dilated import named_as_dilated

__all__ = [
    "Conv1D", "Conv2D", "Conv2DTranspose", "Conv3D", "Conv3DTranspose", "Convolution1D",
    "Convolution2D", "Convolution2DTranspose", "Convolution3D", "SeparableConv1D",
    "SeparableConv2D",
]  # fmt: skip


@declared
class _Conv(SpatialLayer):
    """A convolution, then a bias and an activation."""

    filters: Any
    kernel_size: Any
    strides: Any = 1
    padding: str = "valid"
    data_format: Any = None
    dilation_rate: Any = 1
    activation: Any = None
    use_bias: bool = True
    kernel_initializer: Any = "glorot_uniform"
    bias_initializer: Any = "zeros"
    kernel_regularizer: Any = None
    bias_regularizer: Any = None
    activity_regularizer: Any = None
    kernel_constraint: Any = None
    bias_constraint: Any = None

    def build(self, input_shape: Any) -> None:
        channels = known_size(as_shape(input_shape), self._channel_axis, self.name)
        self.input_spec = InputSpec(ndim=self.rank + 2, axes={self._channel_axis: channels})
        self.filters = int(self.filters)
        self._add_kernels(channels)
        self.bias = self._add_configured("bias", [self.filters]) if self.use_bias else None
        self.built = True

    def _span(self, index: int) -> int:
        return (self.kernel_size[index] - 1) * self.dilation_rate[index] + 1

    def _output_length(self, length: Any, index: int) -> Any:
        return self._windows(length, index, self._span(index))

    def _padded(self, inputs: Tensor) -> tuple[Tensor, str]:
        """The inputs, and the padding that is left to the op."""
        if self.padding != "causal":
            return inputs, self.padding.upper()
        return array.pad(inputs, self._laid_out([0, 0], [[self._span(0) - 1, 0]], [0, 0])), "VALID"

    def _biased(self, outputs: Tensor) -> Tensor:
        if not self.use_bias:
            return outputs
        if outputs.shape.rank == 3 and self.data_format == "channels_first":
            return outputs + array.reshape(self.bias, [1, self.filters, 1])
        return nn.bias_add(outputs, self.bias, self._format(2))

    def call(self, inputs: Any) -> Tensor:  # type: ignore[override]
        outputs = self._convolve(inputs)
        return self.activation(outputs) if self.activation else outputs

    def _add_kernels(self, channels: int) -> None:
        self.kernel = self._add_configured("kernel", [*self.kernel_size, channels, self.filters])

    def _convolve(self, inputs: Tensor) -> Tensor:
        inputs, padding = self._padded(inputs)
        layout = self._format()
        is_dilated = max(self.dilation_rate) > 1
        if is_dilated and max(self.strides) > 1:
            raise ValueError("strides > 1 not supported in conjunction with dilation_rate > 1")
        strides, rates = (self._laid_out(1, x, 1) for x in (self.strides, self.dilation_rate))
        convolve = getattr(nn, f"conv{self.rank}d")
        outputs = convolve(
            inputs, self.kernel, strides, padding, data_format=layout, dilations=rates
        )
        return self._biased(named_as_dilated(outputs) if is_dilated else outputs)


class Conv1D(_Conv):
    """A convolution along a sequence, with a bias and an activation."""

    rank, _paddings = 1, ("valid", "same", "causal")
    __init__ = with_defaults(_Conv.__init__, data_format="channels_last")


class Conv2D(_Conv):
    """A convolution over an image, with a bias and an activation."""

    rank = 2
    __init__ = with_defaults(_Conv.__init__, strides=(1, 1), dilation_rate=(1, 1))


class Conv3D(_Conv):
    """A convolution through a volume, with a bias and an activation."""

    rank = 3
    __init__ = with_defaults(_Conv.__init__, strides=(1, 1, 1), dilation_rate=(1, 1, 1))


class _ConvTranspose(_Conv):
    def _settle(self) -> None:
        super()._settle()
        if max(self.dilation_rate) > 1:
            raise NotImplementedError("A transposed convolution takes no `dilation_rate` above 1.")

    def _add_kernels(self, channels: int) -> None:
        self.kernel = self._add_configured("kernel", [*self.kernel_size, self.filters, channels])

    def _output_length(self, length: Any, index: int) -> Any:
        stride = self.strides[index]
        overhang = max(self.kernel_size[index] - stride, 0) if self.padding == "valid" else 0
        return length * stride + overhang

    def _convolve(self, inputs: Tensor) -> Tensor:
        known = inputs.shape.as_list()
        sizes = [array.shape(inputs)[i] if size is None else size for i, size in enumerate(known)]
        lengths = [self._output_length(sizes[a], i) for i, a in enumerate(self._spatial_axes)]
        outputs = getattr(nn, f"conv{self.rank}d_transpose")(
            inputs,
            self.kernel,
            array.stack(self._laid_out(sizes[0], lengths, self.filters)),
            self._laid_out(1, self.strides, 1),
            self.padding.upper(),
            self._format(),
        )
        outputs.set_shape(self.compute_output_shape(known))
        return self._biased(outputs)


class Conv2DTranspose(_ConvTranspose, Conv2D):
    """The transpose of a convolution over an image, which enlarges it by `strides`."""

    __init__ = with_defaults(Conv2D.__init__, "dilation_rate")


class Conv3DTranspose(_ConvTranspose, Conv3D):
    """The transpose of a convolution through a volume, which enlarges it by `strides`."""

    __init__ = with_defaults(Conv3D.__init__, "dilation_rate")


@declared
class _SeparableConv(_Conv):
    filters: Any
    kernel_size: Any
    strides: Any = 1
    padding: str = "valid"
    data_format: Any = None
    dilation_rate: Any = 1
    depth_multiplier: int = 1
    activation: Any = None
    use_bias: bool = True
    depthwise_initializer: Any = "glorot_uniform"
    pointwise_initializer: Any = "glorot_uniform"
    bias_initializer: Any = "zeros"
    depthwise_regularizer: Any = None
    pointwise_regularizer: Any = None
    bias_regularizer: Any = None
    activity_regularizer: Any = None
    depthwise_constraint: Any = None
    pointwise_constraint: Any = None
    bias_constraint: Any = None

    def _add_kernels(self, channels: int) -> None:
        depthwise = [*self.kernel_size, channels, self.depth_multiplier]
        pointwise = [*[1] * self.rank, channels * self.depth_multiplier, self.filters]
        self.depthwise_kernel = self._add_configured("depthwise_kernel", depthwise, "depthwise")
        self.pointwise_kernel = self._add_configured("pointwise_kernel", pointwise, "pointwise")

    def _separable(
        self, images: Tensor, padding: str, kernels: Any, strides: Any, rate: Any
    ) -> Any:
        strides = self._laid_out(1, strides, 1)
        each, mix = kernels
        return self._biased(
            nn.separable_conv2d(
                images, each, mix, strides, padding, rate, data_format=self._format(2)
            )
        )


class SeparableConv1D(_SeparableConv):
    """A convolution of each channel of a sequence apart, and then a mixing of the channels."""

    rank, _paddings = 1, ("valid", "same", "causal")

    def _convolve(self, inputs: Tensor) -> Tensor:
        inputs, padding = self._padded(inputs)
        height = self._spatial_axes[0]
        images = array.expand_dims(inputs, height)
        kernels = [array.expand_dims(k, 0) for k in (self.depthwise_kernel, self.pointwise_kernel)]
        rate = (1, *self.dilation_rate)
        outputs = self._separable(images, padding, kernels, self.strides * 2, rate)
        return array.squeeze(outputs, [height])


class SeparableConv2D(_SeparableConv):
    """A convolution of each channel of an image apart, and then a mixing of the channels."""

    rank = 2
    __init__ = with_defaults(_SeparableConv.__init__, strides=(1, 1), dilation_rate=(1, 1))

    def _convolve(self, inputs: Tensor) -> Tensor:
        kernels = self.depthwise_kernel, self.pointwise_kernel
        return self._separable(*self._padded(inputs), kernels, self.strides, self.dilation_rate)


Convolution1D, Convolution2D, Convolution3D = Conv1D, Conv2D, Conv3D
Convolution2DTranspose = Conv2DTranspose
