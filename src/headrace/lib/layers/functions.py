"""The functions of `tf.layers`, each of which makes a layer and calls it."""

from __future__ import annotations

import inspect
from typing import Any

from headrace.graph.scopes import graph_of
from headrace.lib.layers import classes
from headrace.lib.module import snake_case
from headrace.lib.signatures import parameter, taking

__all__ = [
    "average_pooling1d", "average_pooling2d", "average_pooling3d", "batch_normalization", "conv1d",
    "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose", "dense", "dropout", "flatten",
    "max_pooling1d", "max_pooling2d", "max_pooling3d", "separable_conv1d", "separable_conv2d",
]  # fmt: skip


def _as_function(layer_class: Any, order: str = "") -> Any:
    """`dense(inputs, ...)` for `Dense(...)`. `order` lists its last parameters, if they differ.

    A layer with weights takes `reuse` too, and its `name` is then its scope.
    """
    *options, _ = inspect.signature(layer_class).parameters.values()
    known = {option.name: option for option in options}
    if has_weights := "trainable" in known:
        known["reuse"] = parameter("reuse", None)
    last = [parameter(n, False) if n == "training" else known.pop(n) for n in order.split()]

    def apply(inputs: Any, **given: Any) -> Any:
        told = {"training": given.pop("training")} if "training" in given else {}
        if has_weights:
            given.update(_reuse=given.pop("reuse"), _scope=given["name"])
        with graph_of([inputs]).as_default():
            return layer_class(**given)(inputs, **told)

    name = snake_case(layer_class.__name__)
    function = taking([parameter("inputs"), *known.values(), *last], apply, name)
    function.__module__, function.__doc__ = __name__, layer_class.__doc__
    return function


dense = _as_function(classes.Dense)
dropout = _as_function(classes.Dropout, "training name")
batch_normalization = _as_function(
    classes.BatchNormalization,
    "training trainable name reuse renorm renorm_clipping renorm_momentum fused "
    "virtual_batch_size adjustment",
)
conv1d = _as_function(classes.Conv1D)
conv2d = _as_function(classes.Conv2D)
conv3d = _as_function(classes.Conv3D)
conv2d_transpose = _as_function(classes.Conv2DTranspose)
conv3d_transpose = _as_function(classes.Conv3DTranspose)
separable_conv1d = _as_function(classes.SeparableConv1D)
separable_conv2d = _as_function(classes.SeparableConv2D)
max_pooling1d = _as_function(classes.MaxPooling1D)
max_pooling2d = _as_function(classes.MaxPooling2D)
max_pooling3d = _as_function(classes.MaxPooling3D)
average_pooling1d = _as_function(classes.AveragePooling1D)
average_pooling2d = _as_function(classes.AveragePooling2D)
average_pooling3d = _as_function(classes.AveragePooling3D)


def flatten(inputs: Any, name: Any = None, data_format: str = "channels_last") -> Any:
    """Joins all axes but the first."""
    return classes.Flatten(data_format=data_format, name=name)(inputs)
