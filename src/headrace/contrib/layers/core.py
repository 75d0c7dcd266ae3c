"""contrib's fully connected and flatten layers."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any

from headrace import layers
from headrace.contrib.layers.collecting import (
    collect_named_outputs,
    collect_variable,
    model_variable_getter,
)
from headrace.contrib.layers.initializers import xavier_initializer
from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.layers.core import ZEROS
from headrace.ops import nn
from headrace.variables import variable_scope

_XAVIER = xavier_initializer()


def flatten(inputs: Any, outputs_collections: Any = None, scope: str | None = None) -> Tensor:
    """Joins all axes but the first."""
    with name_scope(scope, "Flatten", [inputs]) as name:
        outputs = layers.flatten(convert_to_tensor(inputs))
        return collect_named_outputs(outputs_collections, name, outputs)


def fully_connected(
    inputs: Any,
    num_outputs: int,
    activation_fn: Callable[..., Tensor] | None = nn.relu,
    normalizer_fn: Callable[..., Tensor] | None = None,
    normalizer_params: dict[str, Any] | None = None,
    weights_initializer: Any = _XAVIER,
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
        if layer.bias is not None:
            collect_variable(layer.bias, variables_collections, "biases")
        if normalizer_fn is not None:
            outputs = normalizer_fn(outputs, **normalizer_params or {})
        if activation_fn is not None:
            outputs = activation_fn(outputs)
        return collect_named_outputs(outputs_collections, opened.name, outputs)
