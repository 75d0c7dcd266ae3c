"""contrib's initializers, which are plain functions and scale their normals in their own way."""

from __future__ import annotations

from collections.abc import Callable
from math import sqrt
from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor
from headrace.lib.variables.initializers import fans
from headrace.ops import random


def variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: Any = None,
    dtype: Any = dtypes.float32,
) -> Callable[..., Tensor]:
    """Random with variance about `factor / n`; `mode` picks the fan-in, fan-out or their mean."""
    if mode not in ("FAN_IN", "FAN_OUT", "FAN_AVG"):
        raise TypeError(f"Unknown mode {mode!r}. Use FAN_IN, FAN_OUT or FAN_AVG.")
    _check_floating(dtype)

    def _initializer(shape: Any, dtype: Any = dtype, partition_info: Any = None) -> Tensor:
        _check_floating(dtype)
        fan_in, fan_out = fans([int(size) for size in shape])  # of the part, not of the whole
        fan = {"FAN_IN": fan_in, "FAN_OUT": fan_out}.get(mode, (fan_in + fan_out) / 2) or 1
        if uniform:
            limit = sqrt(3 * factor / fan)
            return random.random_uniform(shape, -limit, limit, dtype, seed)
        return random.truncated_normal(shape, 0.0, sqrt(1.3 * factor / fan), dtype, seed)

    return _initializer


def _check_floating(dtype: Any) -> None:
    if not dtypes.as_dtype(dtype).is_floating:
        raise TypeError(f"Cannot create initializer for non-floating point type {dtype}.")


def xavier_initializer(
    uniform: bool = True, seed: Any = None, dtype: Any = dtypes.float32
) -> Callable[..., Tensor]:
    """Random with variance about 2 / (fan-in + fan-out)."""
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)


xavier_initializer_conv2d = xavier_initializer
