"""contrib's pooling layers."""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.lib import layers
from headrace.lib.contrib.framework import add_arg_scope
from headrace.lib.contrib.layers.collecting import collect_named_outputs
from headrace.lib.contrib.layers.utils import layer_format, n_positive_integers
from headrace.ops import nn


def _pooled(
    layer_class: Any,
    default_scope: str,
    inputs: Any,
    kernel_size: Any,
    stride: Any,
    padding: str,
    data_format: str,
    outputs_collections: Any,
    scope: str | None,
) -> Tensor:
    formats = ("NCHW", "NHWC") if layer_class.rank == 2 else ("NCDHW", "NDHWC")
    layout = layer_format(data_format, *formats)
    with name_scope(scope, default_scope, [inputs]) as name:
        layer = layer_class(kernel_size, stride, padding, layout)
        # A pool has no variables, so it takes no variable scope, and its op is `name/MaxPool`.
        inputs = convert_to_tensor(inputs)
        inputs.shape.assert_has_rank(layer_class.rank + 2)
        return collect_named_outputs(outputs_collections, name, layer.call(inputs))


@add_arg_scope
def max_pool2d(
    inputs: Any,
    kernel_size: Any,
    stride: Any = 2,
    padding: str = "VALID",
    data_format: str = "NHWC",
    outputs_collections: Any = None,
    scope: str | None = None,
) -> Tensor:
    """The maximum of each window of an image."""
    return _pooled(layers.MaxPooling2D, "MaxPool2D", **locals())


@add_arg_scope
def max_pool3d(
    inputs: Any,
    kernel_size: Any,
    stride: Any = 2,
    padding: str = "VALID",
    data_format: str = "NDHWC",
    outputs_collections: Any = None,
    scope: str | None = None,
) -> Tensor:
    """The maximum of each window of a volume."""
    return _pooled(layers.MaxPooling3D, "MaxPool3D", **locals())


@add_arg_scope
def avg_pool2d(
    inputs: Any,
    kernel_size: Any,
    stride: Any = 2,
    padding: str = "VALID",
    data_format: str = "NHWC",
    outputs_collections: Any = None,
    scope: str | None = None,
) -> Tensor:
    """The mean of each window of an image."""
    return _pooled(layers.AveragePooling2D, "AvgPool2D", **locals())


@add_arg_scope
def avg_pool3d(
    inputs: Any,
    kernel_size: Any,
    stride: Any = 2,
    padding: str = "VALID",
    data_format: str = "NDHWC",
    outputs_collections: Any = None,
    scope: str | None = None,
) -> Tensor:
    """The mean of each window of a volume."""
    return _pooled(layers.AveragePooling3D, "AvgPool3D", **locals())


@add_arg_scope
def pool(
    inputs: Any,
    kernel_size: Any,
    pooling_type: str,
    padding: str = "VALID",
    data_format: str | None = None,
    dilation_rate: Any = 1,
    stride: Any = 1,
    outputs_collections: Any = None,
    scope: str | None = None,
) -> Tensor:
    """Pools along all the spatial axes; `pooling_type` is MAX or AVG."""
    with name_scope(scope, f"{pooling_type.lower()}_pool", [inputs]) as name:
        inputs = convert_to_tensor(inputs)
        if (inputs.shape.rank or 0) < 3:
            raise ValueError(
                f"Rank of inputs must be known and >= 3, but the shape is {inputs.shape}"
            )
        window, rates, strides = (
            n_positive_integers(inputs.shape.rank - 2, x)
            for x in (kernel_size, dilation_rate, stride)
        )
        outputs = nn.pool(inputs, window, pooling_type, padding, rates, strides, name, data_format)
        return collect_named_outputs(outputs_collections, name, outputs)
