"""contrib's pooling layers."""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.lib import layers
from headrace.lib.contrib.framework import add_arg_scope
from headrace.lib.contrib.layers.collecting import collect_named_outputs
from headrace.lib.contrib.layers.utils import layer_format, n_positive_integers
from headrace.ops import nn


def _pooling(layer_class: Any, name: str, formats: tuple[str, str]) -> Any:
    default_scope = name.title().replace("_", "")

    def function(
        inputs: Any,
        kernel_size: Any,
        stride: Any = 2,
        padding: str = "VALID",
        data_format: str = formats[1],
        outputs_collections: Any = None,
        scope: str | None = None,
    ) -> Tensor:
        layout = layer_format(data_format, *formats)
        with name_scope(scope, default_scope, [inputs]) as opened:
            layer = layer_class(kernel_size, stride, padding, layout)
            # A pool has no variables, so it takes no variable scope, and its op is `name/MaxPool`.
            inputs = convert_to_tensor(inputs)
            inputs.shape.assert_has_rank(layer_class.rank + 2)
            return collect_named_outputs(outputs_collections, opened, layer.call(inputs))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = layer_class.__doc__
    return add_arg_scope(function)


max_pool2d = _pooling(layers.MaxPooling2D, "max_pool2d", ("NCHW", "NHWC"))
max_pool3d = _pooling(layers.MaxPooling3D, "max_pool3d", ("NCDHW", "NDHWC"))
avg_pool2d = _pooling(layers.AveragePooling2D, "avg_pool2d", ("NCHW", "NHWC"))
avg_pool3d = _pooling(layers.AveragePooling3D, "avg_pool3d", ("NCDHW", "NDHWC"))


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
