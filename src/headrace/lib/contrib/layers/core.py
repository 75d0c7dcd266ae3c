"""contrib's fully connected layer, biases, dropout, and ways to chain layers."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable
from typing import Any

from headrace.graph import Tensor, convert_to_tensor
from headrace.lib import layers
from headrace.lib.contrib.framework import add_arg_scope, model_variable
from headrace.lib.contrib.layers.collecting import (
    collect_named_outputs,
    collect_variable,
    finish,
    get_variable_collections,
    model_variable_getter,
)
from headrace.lib.contrib.layers.initializers import xavier_initializer
from headrace.lib.contrib.layers.utils import channel_dimension, layer_format
from headrace.lib.variables import variable_scope
from headrace.lib.variables.initializers import ZEROS
from headrace.ops import nn

XAVIER = xavier_initializer()


@add_arg_scope
def fully_connected(
    inputs: Any,
    num_outputs: int,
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
    """A product with `weights`, then `biases` or else a normalizer, then an activation."""
    if not isinstance(num_outputs, numbers.Integral):
        raise ValueError(f"num_outputs should be int, got {num_outputs!r}.")
    getter = model_variable_getter({"kernel": "weights", "bias": "biases"})
    with variable_scope(
        scope, "fully_connected", [inputs], custom_getter=getter, reuse=reuse
    ) as opened:
        layer = layers.Dense(
            num_outputs,
            use_bias=bool(biases_initializer and not normalizer_fn),
            kernel_initializer=weights_initializer,
            bias_initializer=biases_initializer,
            kernel_regularizer=weights_regularizer,
            bias_regularizer=biases_regularizer,
            trainable=trainable,
            name=opened.name,
            _scope=opened,
            _reuse=reuse,
        )
        outputs = layer(convert_to_tensor(inputs))
        collect_variable(layer.kernel, variables_collections, "weights")
        collect_variable(layer.bias, variables_collections, "biases")
        ending = activation_fn, normalizer_fn, normalizer_params
        return finish(outputs, opened.name, outputs_collections, *ending)


relu = functools.partial(fully_connected, activation_fn=nn.relu)
relu6 = functools.partial(fully_connected, activation_fn=nn.relu6)
elu = functools.partial(fully_connected, activation_fn=nn.elu)
linear = functools.partial(fully_connected, activation_fn=None)


@add_arg_scope
def bias_add(
    inputs: Any,
    activation_fn: Callable[..., Tensor] | None = None,
    initializer: Any = ZEROS,
    regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Tensor:
    """Adds `biases`, one for each channel, and then an activation."""
    layout = layer_format(data_format, "NCHW", "NHWC")
    with variable_scope(scope, "BiasAdd", [inputs], reuse=reuse) as opened:
        inputs = convert_to_tensor(inputs)
        biases = model_variable(
            "biases",
            shape=[channel_dimension(inputs.shape, layout)],
            dtype=inputs.dtype.base_dtype,
            initializer=initializer,
            regularizer=regularizer,
            collections=get_variable_collections(variables_collections, "biases"),
            trainable=trainable,
        )
        outputs = nn.bias_add(inputs, biases, data_format)
        return finish(outputs, opened.name, outputs_collections, activation_fn)


@add_arg_scope
def dropout(
    inputs: Any,
    keep_prob: Any = 0.5,
    noise_shape: Any = None,
    is_training: Any = True,
    outputs_collections: Any = None,
    scope: Any = None,
    seed: int | None = None,
) -> Tensor:
    """In training, keeps a fraction `keep_prob` of the inputs and scales them up."""
    with variable_scope(scope, "Dropout", [inputs]) as opened:
        layer = layers.Dropout(1 - keep_prob, noise_shape, seed, opened.name, _scope=opened)
        outputs = layer(convert_to_tensor(inputs), training=is_training)
        return collect_named_outputs(outputs_collections, opened.name, outputs)


def _chain(inputs: Any, kind: str, layer: Any, arguments: list[Any], kwargs: dict[str, Any]) -> Any:
    scope = kwargs.pop("scope", None)
    with variable_scope(scope, kind, [inputs]):
        outputs = convert_to_tensor(inputs)
        if scope is None:
            scope = getattr(getattr(layer, "func", layer), "__name__", kind.lower())
        for number, args in enumerate(arguments, 1):
            outputs = layer(outputs, *args, **kwargs, scope=f"{scope}_{number}")
        return outputs


def repeat(inputs: Any, repetitions: int, layer: Any, *args: Any, **kwargs: Any) -> Any:
    """Applies a layer several times with the same arguments, in scopes `name/name_1`, ..."""
    return _chain(inputs, "Repeat", layer, [args] * repetitions, kwargs)


def stack(inputs: Any, layer: Any, stack_args: Any, **kwargs: Any) -> Any:
    """Applies a layer once for each of `stack_args`, in scopes `name/name_1`, ..."""
    if not isinstance(stack_args, list | tuple):
        raise ValueError(f"stack_args need to be a list or tuple, not {stack_args!r}")
    arguments = [args if isinstance(args, list | tuple) else [args] for args in stack_args]
    return _chain(inputs, "Stack", layer, arguments, kwargs)
