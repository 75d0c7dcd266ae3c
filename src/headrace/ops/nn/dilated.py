"""Dilating any windowed op, by moving interleaved pixels into the batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor, constant_value, convert_to_tensor
from headrace.ops import array, basics
from headrace.ops.nn.layouts import is_channels_first


def with_space_to_batch(
    input: Any,
    dilation_rate: Any,
    padding: str,
    op: Callable[[Tensor, int, str], Tensor],
    filter_shape: Any = None,
    spatial_dims: Sequence[int] | None = None,
    data_format: str | None = None,
) -> Tensor:
    """Apply `op(input, number of spatial axes, padding)` as if its taps were spread apart.

    "SAME" padding needs `filter_shape`, which begins with the window's size.
    """
    input = convert_to_tensor(input, name="input")
    rates = convert_to_tensor(dilation_rate, dtypes.int32, name="dilation_rate")
    count = rates.shape.num_elements()
    if rates.shape.ndims != 1 or count is None:
        raise ValueError(f"rate must be rank 1 and of known length, but has shape {rates.shape}")
    first = 2 if is_channels_first(data_format) else 1
    axes = list(range(first, first + count) if spatial_dims is None else spatial_dims)
    if len(axes) != count or axes != sorted(set(axes)) or axes[0] < 1:
        raise ValueError(f"spatial_dims must be {count} increasing, positive axes, not {axes}")
    input.shape.with_rank_at_least(axes[-1] + 1)
    known = constant_value(rates)
    if known is not None and known.min() < 1:
        raise ValueError("dilation_rate must be positive")
    if known is not None and known.max() == 1:
        return op(input, count, padding)

    blocks: list[Any] = [1] * axes[-1]
    paddings: list[Any] = [[0, 0]] * axes[-1]
    crops: list[Any] = [[0, 0]] * axes[-1]
    for index, (axis, taps) in enumerate(
        zip(axes, _taps(padding, filter_shape, count), strict=True)
    ):
        rate = rates[index] if known is None else int(known[index])
        size = input.dims[axis] if input.dims else None
        reach = (taps - 1) * rate
        rounding = -((array.shape(input)[axis] if size is None else size) + reach) % rate
        blocks[axis - 1] = rate
        paddings[axis - 1] = [reach // 2, reach - reach // 2 + rounding]
        crops[axis - 1] = [0, rounding]
    result = op(array.space_to_batch_nd(input, blocks, paddings), count, "VALID")
    channels = result.dims[1] if first == 2 and axes[0] > 1 and result.dims else None
    result = array.batch_to_space_nd(result, blocks, crops)
    if channels is not None:
        result.set_shape([None, channels] + [None] * (len(result.shape) - 2))
    return result


def named_as_dilated(result: Tensor) -> Tensor:
    """The result of an op that dilates by itself, under the name that TensorFlow gives it."""
    return basics.identity(result, name="BatchToSpaceND")


def _taps(padding: str, filter_shape: Any, count: int) -> list[Any]:
    """The size, along each axis, of the window that the padding has to make room for."""
    if padding == "VALID":
        return [1] * count
    if padding != "SAME":
        raise ValueError(f"Invalid padding method {padding!r}. Use 'SAME' or 'VALID'.")
    if filter_shape is None:
        raise ValueError("filter_shape must be specified for SAME padding")
    sizes = convert_to_tensor(filter_shape, dtypes.int32, name="filter_shape")
    known = constant_value(sizes)
    return [sizes[axis] if known is None else int(known[axis]) for axis in range(count)]
