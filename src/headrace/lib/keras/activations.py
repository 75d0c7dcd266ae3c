"""The activations that have names."""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor
from headrace.lib.keras import configs
from headrace.ops import math, nn


def linear(x: Any) -> Any:
    """`x` itself."""
    return x


def exponential(x: Any) -> Tensor:
    """`exp(x)`."""
    return math.exp(x)


def hard_sigmoid(x: Any) -> Tensor:
    """`0.2 * x + 0.5`, held between 0 and 1."""
    return math.clip_by_value(x * 0.2 + 0.5, 0.0, 1.0)


configs.register("activation", linear, exponential, hard_sigmoid, math.sigmoid, math.tanh)
configs.register("activation", nn.elu, nn.relu, nn.selu, nn.softmax, nn.softplus, nn.softsign)


def get(identifier: Any) -> Any:
    """The activation of this name. A function is given back."""
    return configs.get("activation", identifier)
