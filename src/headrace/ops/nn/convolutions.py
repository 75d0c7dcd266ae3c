"""The public convolutions, and the functions that give their gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.ops import array
from headrace.ops.common import either
from headrace.ops.nn.conv_ops import CONV_2D, CONV_3D, DEPTHWISE
from headrace.ops.nn.dilated import named_as_dilated, with_space_to_batch
from headrace.ops.nn.layouts import Line, check_format, per_axis

_ONES_2D: Any = [1, 1, 1, 1]
_ONES_3D: Any = [1, 1, 1, 1, 1]


def _padding(padding: Any) -> dict[str, Any]:
    """The attributes for "SAME", "VALID" or a pair of sizes for each axis."""
    if not isinstance(padding, list | tuple):
        if padding == "EXPLICIT":
            raise ValueError("To pad explicitly, give padding a [before, after] pair per axis.")
        return {"padding": padding}
    if len(padding) != 4 or any(not isinstance(p, list | tuple) or len(p) != 2 for p in padding):
        raise ValueError(
            f"When padding is a list, it must hold 4 [before, after] pairs, but is {padding}."
        )
    return {"padding": "EXPLICIT", "explicit_paddings": [size for pair in padding for size in pair]}


def _settings(strides: Any, padding: Any, data_format: str | None, dilations: Any) -> Any:
    return {
        "strides": per_axis(strides, 2, data_format, "strides"),
        "dilations": per_axis(dilations, 2, data_format, "dilations"),
        "data_format": data_format,
        **_padding(padding),
    }


def conv2d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = True,
    data_format: str | None = "NHWC",
    dilations: Any = _ONES_2D,
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    """Slide a filter of shape `[height, width, in, out]` over a batch of images."""
    filters = either("filters", filters, "filter", filter)
    settings = _settings(strides, padding, data_format, dilations)
    return CONV_2D.forward(input, filters, use_cudnn_on_gpu=use_cudnn_on_gpu, name=name, **settings)


def conv2d_backprop_input(
    input_sizes: Any,
    filter: Any = None,
    out_backprop: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = True,
    data_format: str | None = "NHWC",
    dilations: Any = _ONES_2D,
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    """The gradient of `conv2d` with respect to its input."""
    filters = either("filters", filters, "filter", filter)
    settings = _settings(strides, padding, data_format, dilations)
    return CONV_2D.to_input(
        input_sizes, filters, out_backprop, use_cudnn_on_gpu=use_cudnn_on_gpu, name=name, **settings
    )


def conv2d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    use_cudnn_on_gpu: bool | None = True,
    data_format: str | None = "NHWC",
    dilations: Any = _ONES_2D,
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv2d` with respect to its filter."""
    settings = _settings(strides, padding, data_format, dilations)
    return CONV_2D.to_filter(
        input, filter_sizes, out_backprop, use_cudnn_on_gpu=use_cudnn_on_gpu, name=name, **settings
    )


def conv1d(
    value: Any = None,
    filters: Any = None,
    stride: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: Any = None,
    dilations: Any = None,
) -> Tensor:
    """Slide a filter of shape `[width, in, out]` along a batch of sequences."""
    value = either("input", input, "value", value)
    with name_scope(name, "conv1d", [value, filters]) as scope:
        line = Line(data_format)
        result = conv2d(
            line.lift(value),
            array.expand_dims(filters, 0),
            line.per_axis(stride, "stride"),
            padding,
            use_cudnn_on_gpu,
            line.data_format,
            line.per_axis(dilations, "dilations"),
            scope,
        )
        return line.lower(result)


def conv3d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str | None = "NDHWC",
    dilations: Any = _ONES_3D,
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    """Slide a filter of shape `[depth, height, width, in, out]` through a batch of volumes."""
    return CONV_3D.forward(
        input,
        either("filters", filters, "filter", filter),
        strides=strides,
        padding=padding,
        data_format=data_format,
        dilations=dilations,
        name=name,
    )


def conv3d_backprop_filter_v2(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: str,
    data_format: str | None = "NDHWC",
    dilations: Any = _ONES_3D,
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv3d` with respect to its filter."""
    return CONV_3D.to_filter(
        input,
        filter_sizes,
        out_backprop,
        strides=strides,
        padding=padding,
        data_format=data_format,
        dilations=dilations,
        name=name,
    )


conv3d_backprop_filter = conv3d_backprop_filter_v2


def convolution(
    input: Any,
    filter: Any,
    padding: Any,
    strides: Any = None,
    dilation_rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """A convolution in one, two or three dimensions, strided or dilated."""
    filters = either("filters", filters, "filter", filter)
    dilations = either("dilations", dilations, "dilation_rate", dilation_rate)
    with name_scope(name, "convolution", [input, filters]) as scope:
        input = convert_to_tensor(input, name="input")
        filters = convert_to_tensor(filters, preferred_dtype=input.dtype, name="filter")
        rank = input.shape.ndims or filters.shape.ndims
        if rank not in (3, 4, 5):
            raise ValueError(
                f"The input or the filter must have a known rank of 3, 4 or 5, not {rank}."
            )
        count = rank - 2
        check_format(data_format, count)
        strides = per_axis(strides, count, data_format, "strides")
        dilations = per_axis(dilations, count, data_format, "dilations")
        if max(strides) > 1 and max(dilations) > 1:
            raise ValueError("strides > 1 not supported in conjunction with dilation_rate > 1")
        convolve: Any = (conv1d, conv2d, conv3d)[count - 1]
        result = convolve(
            input,
            filters,
            strides,
            padding,
            data_format=data_format,
            dilations=dilations,
            name=scope,
        )
        return named_as_dilated(result) if max(dilations) > 1 else result


def atrous_conv2d(
    value: Any, filters: Any, rate: Any, padding: str, name: str | None = None
) -> Tensor:
    """`conv2d` with the filter's taps `rate` apart."""
    return convolution(value, filters, padding, dilation_rate=rate, name=name)


def depthwise_conv2d_native(
    input: Any,
    filter: Any,
    strides: Sequence[int],
    padding: str,
    data_format: str | None = "NHWC",
    dilations: Any = _ONES_2D,
    name: str | None = None,
) -> Tensor:
    """Convolve each channel alone, with a filter of shape `[height, width, in, multiplier]`."""
    settings = _settings(strides, padding, data_format, dilations)
    return DEPTHWISE.forward(input, filter, name=name, **settings)


def depthwise_conv2d_native_backprop_input(
    input_sizes: Any,
    filter: Any,
    out_backprop: Any,
    strides: Sequence[int],
    padding: str,
    data_format: str | None = "NHWC",
    dilations: Any = _ONES_2D,
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d_native` with respect to its input."""
    settings = _settings(strides, padding, data_format, dilations)
    return DEPTHWISE.to_input(input_sizes, filter, out_backprop, name=name, **settings)


def depthwise_conv2d_native_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Sequence[int],
    padding: str,
    data_format: str | None = "NHWC",
    dilations: Any = _ONES_2D,
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d_native` with respect to its filter."""
    settings = _settings(strides, padding, data_format, dilations)
    return DEPTHWISE.to_filter(input, filter_sizes, out_backprop, name=name, **settings)


depthwise_conv2d_backprop_input = depthwise_conv2d_native_backprop_input
depthwise_conv2d_backprop_filter = depthwise_conv2d_native_backprop_filter


def _depthwise(
    input: Any,
    filters: Tensor,
    strides: Sequence[int],
    padding: str,
    rate: Any,
    data_format: str | None,
    name: str,
) -> Tensor:
    # Not by the op's dilations, which TensorFlow would ignore in an exported graph.
    return with_space_to_batch(
        input,
        [1, 1] if rate is None else rate,
        padding,
        lambda x, _, inner_padding: depthwise_conv2d_native(
            x, filters, strides, inner_padding, data_format, name=name
        ),
        array.shape(filters),
        data_format=data_format,
    )


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Sequence[int],
    padding: str,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """`depthwise_conv2d_native`, with the filter's taps `rate` apart."""
    rate = either("dilations", dilations, "rate", rate)
    with name_scope(name, "depthwise", [input, filter]) as scope:
        input = convert_to_tensor(input, name="tensor_in")
        filter = convert_to_tensor(filter, preferred_dtype=input.dtype, name="filter_in")
        return _depthwise(input, filter, strides, padding, rate, data_format, scope)


def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Sequence[int],
    padding: str,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """A depthwise convolution, and then a 1x1 one that mixes the channels."""
    rate = either("dilations", dilations, "rate", rate)
    with name_scope(name, "separable_conv2d", [input, depthwise_filter, pointwise_filter]) as scope:
        input = convert_to_tensor(input, name="tensor_in")
        each = convert_to_tensor(depthwise_filter, input.dtype, name="depthwise_filter")
        mix = convert_to_tensor(pointwise_filter, input.dtype, name="pointwise_filter")
        if not mix.shape.is_compatible_with([1, 1, None, None]):
            raise ValueError(f"pointwise_filter must have shape [1, 1, in, out], not {mix.shape}.")
        filtered = _depthwise(input, each, strides, padding, rate, data_format, "depthwise")
        return conv2d(filtered, mix, 1, "VALID", data_format=data_format, name=scope)
