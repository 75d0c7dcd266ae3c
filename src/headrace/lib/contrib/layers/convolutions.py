"""contrib's convolutions: a core layer, then `biases` or a normalizer, then an activation."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from headrace.graph import Tensor, convert_to_tensor
from headrace.lib import layers
from headrace.lib.contrib.framework import add_arg_scope
from headrace.lib.contrib.layers.collecting import collect_variable, finish, model_variable_getter
from headrace.lib.contrib.layers.core import XAVIER
from headrace.lib.contrib.layers.utils import layer_format
from headrace.lib.signatures import taking
from headrace.lib.variables import variable_scope
from headrace.lib.variables.initializers import ZEROS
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
    layer_class: Any,
    default_scope: str,
    options: dict[str, Any],
    /,
    inputs: Any,
    num_outputs: Any,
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
) -> Tensor:
    """Apply a core layer. The functions below take their parameters from these."""
    is_separable = issubclass(layer_class, layers.SeparableConv2D)
    for kernel in ("depthwise", "pointwise") if is_separable else ("kernel",):
        options[f"{kernel}_regularizer"] = weights_regularizer
        options.setdefault(f"{kernel}_initializer", weights_initializer)
    layout, getter = layer_format(data_format, *_FORMATS), model_variable_getter(_NAMES)
    with variable_scope(
        scope, default_scope, [inputs], reuse=reuse, custom_getter=getter
    ) as opened:
        layer = layer_class(
            num_outputs,
            kernel_size,
            stride,
            padding,
            layout,
            dilation_rate=rate,
            use_bias=bool(biases_initializer and not normalizer_fn),
            bias_initializer=biases_initializer,
            bias_regularizer=biases_regularizer,
            trainable=trainable,
            name=opened.name,
            _scope=opened,
            _reuse=reuse,
            **options,
        )
        outputs = layer(convert_to_tensor(inputs))
        for name in _NAMES:
            role = "biases" if name == "bias" else "weights"
            collect_variable(getattr(layer, name, None), variables_collections, role)
        ending = activation_fn, normalizer_fn, normalizer_params
        return finish(outputs, opened.name, outputs_collections, *ending)


def _public(*without: str, name: str = "", **before: str) -> Callable[[Any], Any]:
    """Gives a function the parameters of `_apply`, and its own in front of those `before` names."""

    def decorate(body: Any) -> Any:
        own = inspect.signature(body).parameters
        listed = []
        for each in list(inspect.signature(_apply).parameters.values())[3:]:
            listed += [own[key] for key in own if before.get(key) == each.name]
            listed.append(own.get(each.name, each))
        listed += [p for p in own.values() if p not in listed and p.kind is not p.VAR_KEYWORD]
        # `repeat` and `stack` name variables after the function.
        function = taking([p for p in listed if p.name not in without], body, name or body.__name__)
        function.__module__, function.__doc__ = __name__, body.__doc__
        return add_arg_scope(function)

    return decorate


def _convolution(inputs: Any, conv_dims: int | None = None, **given: Any) -> Tensor:
    """A convolution along the one, two or three spatial axes that `inputs` has."""
    rank = inputs.shape.rank if isinstance(inputs, Tensor) else convert_to_tensor(inputs).shape.rank
    if conv_dims is not None and rank != conv_dims + 2:
        raise ValueError(f"Convolution expects input with rank {conv_dims + 2}, got {rank}")
    if rank not in (3, 4, 5):
        raise ValueError(f"Convolution not supported for input with rank {rank}")
    return _apply(getattr(layers, f"Conv{rank - 2}D"), "Conv", {}, inputs, **given)


def _along(conv_dims: int) -> Any:
    def function(**given: Any) -> Tensor:
        """A convolution, then `biases` or a normalizer, then an activation."""
        return _convolution(**given, conv_dims=conv_dims)

    return _public(name=f"convolution{conv_dims}d")(function)


@_public("rate")
def convolution2d_transpose(data_format: str = "NHWC", **given: Any) -> Tensor:
    """The transpose of a convolution over an image, which enlarges it by `stride`."""
    layer_format(data_format, "NCHW", "NHWC")
    return _apply(layers.Conv2DTranspose, "Conv2d_transpose", {}, data_format=data_format, **given)


@_public("rate")
def convolution3d_transpose(data_format: str = "NDHWC", **given: Any) -> Tensor:
    """The transpose of a convolution through a volume, which enlarges it by `stride`."""
    layer_format(data_format, "NCDHW", "NDHWC")
    return _apply(layers.Conv3DTranspose, "Conv3d_transpose", {}, data_format=data_format, **given)


@_public("num_outputs", "data_format", "rate")
def convolution2d_in_plane(**given: Any) -> Tensor:
    """Filters every channel of an image with the same kernel."""
    return _apply(_InPlane, "ConvInPlane", {}, num_outputs=1, **given)


@_public(depth_multiplier="stride", pointwise_initializer="weights_regularizer")
def separable_convolution2d(
    depth_multiplier: int = 1,
    data_format: str = "NHWC",
    pointwise_initializer: Any = None,
    **given: Any,
) -> Tensor:
    """Filters each channel apart and then, unless `num_outputs` is None, mixes the channels."""
    layer_format(data_format, "NCHW", "NHWC")
    given["data_format"], options = data_format, {"depth_multiplier": int(depth_multiplier)}
    if given["num_outputs"] is None:
        given["num_outputs"] = int(depth_multiplier)
        return _apply(_Depthwise, "SeparableConv2d", {}, **given)
    options["pointwise_initializer"] = pointwise_initializer or given["weights_initializer"]
    return _apply(layers.SeparableConv2D, "SeparableConv2d", options, **given)


convolution = _public(name="convolution")(_convolution)
conv1d = convolution1d = _along(1)
conv2d = convolution2d = _along(2)
conv3d = convolution3d = _along(3)
conv2d_in_plane = convolution2d_in_plane
conv2d_transpose = convolution2d_transpose
conv3d_transpose = convolution3d_transpose
separable_conv2d = separable_convolution2d
