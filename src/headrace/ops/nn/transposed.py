"""Transposed convolutions: the gradient of a convolution, used as a layer."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor, convert_to_tensor, is_tensor, name_scope
from headrace.ops import array
from headrace.ops.common import either
from headrace.ops.nn.conv_ops import CONV_3D
from headrace.ops.nn.convolutions import conv2d_backprop_input
from headrace.ops.nn.dilated import named_as_dilated
from headrace.ops.nn.layouts import Line, per_axis


def conv2d_transpose(
    value: Any = None,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """The transpose of `conv2d`, with a filter of shape `[height, width, out, in]`."""
    value = either("input", input, "value", value)
    filters = either("filters", filters, "filter", filter)
    with name_scope(name, "conv2d_transpose", [value, filters, output_shape]) as scope:
        return conv2d_backprop_input(
            output_shape, filters, value, strides, padding, True, data_format, dilations, scope
        )


def conv1d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str | None = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv1d`, with a filter of shape `[width, out, in]`."""
    with name_scope(name, "conv1d_transpose", [input, filters, output_shape]) as scope:
        line = Line(data_format)
        sizes = convert_to_tensor(output_shape, dtypes.int32, name="output_shape")
        result = conv2d_transpose(
            line.lift(input),
            array.expand_dims(filters, 0),
            array.concat([sizes[: line.axis], [1], sizes[line.axis :]], 0),
            line.per_axis(strides, "stride"),
            padding,
            line.data_format,
            scope,
            dilations=line.per_axis(dilations, "dilations"),
        )
        return line.lower(result)


def conv3d_transpose(
    value: Any,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: str = "SAME",
    data_format: str | None = "NDHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """The transpose of `conv3d`, with a filter of shape `[depth, height, width, out, in]`."""
    value = either("input", input, "value", value)
    filters = either("filters", filters, "filter", filter)
    with name_scope(name, "conv3d_transpose", [value, filters, output_shape]) as scope:
        return CONV_3D.to_input(
            output_shape,
            filters,
            value,
            strides=per_axis(strides, 3, data_format, "strides"),
            padding=padding,
            data_format=data_format,
            dilations=per_axis(dilations, 3, data_format, "dilations"),
            name=scope,
        )


def conv_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `convolution`, in as many dimensions as `output_shape` implies."""
    if not (is_tensor(output_shape) or hasattr(output_shape, "__len__")):
        raise ValueError("output_shape must be a tensor or sized collection.")
    with name_scope(name, "conv_transpose", [input, filters, output_shape]) as scope:
        sizes = convert_to_tensor(output_shape, preferred_dtype=dtypes.int32, name="output_shape")
        rank = sizes.shape.num_elements()
        if rank not in (3, 4, 5):
            raise ValueError(f"output_shape must be of length 3, 4 or 5 but was {rank}.")
        transpose: Any = (conv1d_transpose, conv2d_transpose, conv3d_transpose)[rank - 3]
        return transpose(
            input, filters, sizes, strides, padding, data_format, dilations=dilations, name=scope
        )


def atrous_conv2d_transpose(
    value: Any, filters: Any, output_shape: Any, rate: int, padding: str, name: str | None = None
) -> Tensor:
    """The transpose of `atrous_conv2d`."""
    with name_scope(name, "atrous_conv2d_transpose", [value, filters, output_shape]):
        result = conv2d_transpose(value, filters, output_shape, 1, padding, dilations=rate)
        return named_as_dilated(result) if rate > 1 else result
