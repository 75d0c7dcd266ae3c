"""contrib's convolutions: a core layer, then `biases` or a normalizer, then an activation."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from headrace.graph import Tensor, convert_to_tensor
from headrace.lib import layers
from headrace.lib.contrib.framework import add_arg_scope
from headrace.lib.contrib.layers.collecting import collect_variable, finish, model_variable_getter
from headrace.lib.contrib.layers.core import XAVIER
from headrace.lib.contrib.layers.utils import layer_format
from headrace.lib.layers.core import ZEROS
from headrace.lib.variables import variable_scope
from headrace.ops import array, nn

_NAMES = {
    "bias": "biases",
    "kernel": "weights",
    "depthwise_kernel": "depthwise_weights",
    "pointwise_kernel": "pointwise_weights",
}
_FORMATS = (None, "NWC", "NCW", "NHWC", "NCHW", "NDHWC", "NCDHW")


class _Depthwise(layers.Conv2D):
    """Filters each channel apart, into `filters` channels each."""

    _kernel_name = "depthwise_weights"

    def _kernel_shape(self, channels: int) -> list[int]:
        return [*self.kernel_size, channels, self.filters]

    def _add_kernels(self, channels: int) -> None:
        shape = self._kernel_shape(channels)
        self.kernel = self._add_configured(self._kernel_name, shape, "kernel")
        self.filters *= channels

    def _filter(self) -> Any:
        return self.kernel

    def _convolve(self, inputs: Tensor) -> Tensor:
        strides, padding = self._laid_out(1, self.strides, 1), self.padding.upper()
        outputs = nn.depthwise_conv2d(
            inputs, self._filter(), strides, padding, self.dilation_rate, data_format=self._format()
        )
        return self._biased(outputs)


class _InPlane(_Depthwise):
    """Filters every channel with the same kernel."""

    _kernel_name = "weights"

    def _kernel_shape(self, channels: int) -> list[int]:
        return [*self.kernel_size, 1, 1]

    def _filter(self) -> Any:
        return array.tile(self.kernel, [1, 1, self.filters, 1])


def _apply(
    layer_class: Any, default_scope: str, given: dict[str, Any], filters: Any, **options: Any
) -> Tensor:
    """Apply a core layer as `given`, the arguments that all these functions have, describe."""
    inputs, reuse, getter = given["inputs"], given["reuse"], model_variable_getter(_NAMES)
    if not issubclass(layer_class, layers.SeparableConv2D):
        options.update(
            kernel_initializer=given["weights_initializer"],
            kernel_regularizer=given["weights_regularizer"],
        )
    with variable_scope(
        given["scope"], default_scope, [inputs], reuse=reuse, custom_getter=getter
    ) as opened:
        layer = layer_class(
            filters,
            given["kernel_size"],
            given["stride"],
            given["padding"],
            use_bias=bool(given["biases_initializer"] and not given["normalizer_fn"]),
            bias_initializer=given["biases_initializer"],
            bias_regularizer=given["biases_regularizer"],
            trainable=given["trainable"],
            name=opened.name,
            _scope=opened,
            _reuse=reuse,
            **options,
        )
        outputs = layer(convert_to_tensor(inputs))
        for name in _NAMES:
            role = "biases" if name == "bias" else "weights"
            collect_variable(getattr(layer, name, None), given["variables_collections"], role)
        ending = "outputs_collections", "activation_fn", "normalizer_fn", "normalizer_params"
        return finish(outputs, opened.name, *(given[name] for name in ending))


@add_arg_scope
def convolution(
    inputs: Any,
    num_outputs: int,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str | None = None,
    rate: Any = 1,
    activation_fn: Callable[..., Tensor] | None = nn.relu,
    normalizer_fn: Callable[..., Tensor] | None = None,
    normalizer_params: dict[str, Any] | None = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
    conv_dims: int | None = None,
) -> Tensor:
    """A convolution along the one, two or three spatial axes that `inputs` has."""
    given, layout = dict(locals()), layer_format(data_format, *_FORMATS)
    rank = inputs.shape.rank if isinstance(inputs, Tensor) else convert_to_tensor(inputs).shape.rank
    if conv_dims is not None and rank != conv_dims + 2:
        raise ValueError(f"Convolution expects input with rank {conv_dims + 2}, got {rank}")
    if rank not in (3, 4, 5):
        raise ValueError(f"Convolution not supported for input with rank {rank}")
    layer_class = getattr(layers, f"Conv{rank - 2}D")
    return _apply(layer_class, "Conv", given, num_outputs, data_format=layout, dilation_rate=rate)


def _along(conv_dims: int) -> Callable[..., Tensor]:
    general = inspect.unwrap(convolution)
    signature = inspect.signature(general)

    @functools.wraps(general)
    def function(*args: Any, **kwargs: Any) -> Tensor:
        return general(*args, **kwargs, conv_dims=conv_dims)

    # `repeat` and `stack` name variables after the function.
    function.__name__ = function.__qualname__ = f"convolution{conv_dims}d"
    parameters = list(signature.parameters.values())[:-1]
    function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return add_arg_scope(function)


@add_arg_scope
def convolution2d_transpose(
    inputs: Any,
    num_outputs: int,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    activation_fn: Callable[..., Tensor] | None = nn.relu,
    normalizer_fn: Callable[..., Tensor] | None = None,
    normalizer_params: dict[str, Any] | None = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Tensor:
    """The transpose of a convolution over an image, which enlarges it by `stride`."""
    given, layout = dict(locals()), layer_format(data_format, "NCHW", "NHWC")
    return _apply(
        layers.Conv2DTranspose, "Conv2d_transpose", given, num_outputs, data_format=layout
    )


@add_arg_scope
def convolution3d_transpose(
    inputs: Any,
    num_outputs: int,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NDHWC",
    activation_fn: Callable[..., Tensor] | None = nn.relu,
    normalizer_fn: Callable[..., Tensor] | None = None,
    normalizer_params: dict[str, Any] | None = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Tensor:
    """The transpose of a convolution through a volume, which enlarges it by `stride`."""
    given, layout = dict(locals()), layer_format(data_format, "NCDHW", "NDHWC")
    return _apply(
        layers.Conv3DTranspose, "Conv3d_transpose", given, num_outputs, data_format=layout
    )


@add_arg_scope
def convolution2d_in_plane(
    inputs: Any,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    activation_fn: Callable[..., Tensor] | None = nn.relu,
    normalizer_fn: Callable[..., Tensor] | None = None,
    normalizer_params: dict[str, Any] | None = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Tensor:
    """Filters every channel of an image with the same kernel."""
    return _apply(_InPlane, "ConvInPlane", locals(), 1)


@add_arg_scope
def separable_convolution2d(
    inputs: Any,
    num_outputs: int | None,
    kernel_size: Any,
    depth_multiplier: int = 1,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    rate: Any = 1,
    activation_fn: Callable[..., Tensor] | None = nn.relu,
    normalizer_fn: Callable[..., Tensor] | None = None,
    normalizer_params: dict[str, Any] | None = None,
    weights_initializer: Any = XAVIER,
    pointwise_initializer: Any = None,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Tensor:
    """Filters each channel apart and then, unless `num_outputs` is None, mixes the channels."""
    given = dict(locals())
    options = {"data_format": layer_format(data_format, "NCHW", "NHWC"), "dilation_rate": rate}
    if num_outputs is None:
        return _apply(_Depthwise, "SeparableConv2d", given, int(depth_multiplier), **options)
    return _apply(
        layers.SeparableConv2D,
        "SeparableConv2d",
        given,
        num_outputs,
        depth_multiplier=int(depth_multiplier),
        depthwise_initializer=weights_initializer,
        pointwise_initializer=pointwise_initializer or weights_initializer,
        depthwise_regularizer=weights_regularizer,
        pointwise_regularizer=weights_regularizer,
        **options,
    )


conv1d = convolution1d = _along(1)
conv2d = convolution2d = _along(2)
conv3d = convolution3d = _along(3)
conv2d_in_plane = convolution2d_in_plane
conv2d_transpose = convolution2d_transpose
conv3d_transpose = convolution3d_transpose
separable_conv2d = separable_convolution2d
