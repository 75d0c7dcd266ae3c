"""Dropout."""

from __future__ import annotations

import numbers
from typing import Any

from headrace.graph import Tensor, convert_to_tensor, is_tensor, name_scope
from headrace.ops import array, math, random


def _mask_shape(x: Tensor, noise_shape: Any) -> Any:
    """`noise_shape`, with the sizes that it leaves unknown taken from `x`."""
    if noise_shape is None:
        return array.shape(x)
    if is_tensor(noise_shape):
        return noise_shape
    sizes = [getattr(size, "value", size) if not is_tensor(size) else size for size in noise_shape]
    return [
        array.shape(x)[axis] if size is None else size
        for axis, size in enumerate(sizes, -len(sizes))
    ]


def dropout(
    x: Any,
    keep_prob: Any = None,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
    rate: Any = None,
) -> Tensor:
    """Zero each element with probability `rate`, and scale the rest to keep the expected sum.

    `keep_prob` is `1 - rate`. The mask has `noise_shape`, and is broadcast to `x`.
    """
    if keep_prob is not None:
        if rate is not None:
            raise ValueError("Cannot specify both 'keep_prob' and 'rate'")
        try:
            rate = 1.0 - keep_prob
        except TypeError:
            raise ValueError(
                f"keep_prob must be a floating point number or Tensor (got {keep_prob!r})"
            ) from None
    if rate is None:
        raise ValueError("You must provide a rate to dropout, or a keep_prob.")
    with name_scope(name, "dropout", [x]):
        x = convert_to_tensor(x, name="x")
        if not x.dtype.is_floating:
            raise ValueError(
                f"x has to be a floating point tensor, not {x.dtype.name}. Convert it with tf.cast."
            )
        if isinstance(rate, numbers.Real):
            if not 0 <= float(rate) < 1:
                raise ValueError(
                    f"rate must be a scalar tensor or a float in the range [0, 1), got {rate:g}. "
                    "It is the share to drop; keep_prob is the share to keep."
                )
            if rate == 0:
                return x
        rate = convert_to_tensor(rate, x.dtype, name="rate")
        rate.shape.assert_is_compatible_with([])
        draws = random.random_uniform(_mask_shape(x, noise_shape), dtype=x.dtype, seed=seed)
        result = x * (1 / (1 - rate)) * math.cast(draws >= rate, x.dtype)
        result.set_shape(x.shape)
        return result
