"""Greyscale dilation and erosion: convolution with `max` for the sum and `+` for the product."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

from headrace.graph import Array, Dims, Fact, Namespace, Op, Operation, Tensor, dims, name_scope
from headrace.ops import array, math
from headrace.ops.common import either
from headrace.ops.nn import windows
from headrace.ops.nn.precision import total
from headrace.ops.nn.windows import PADDING, Window

_ATTRS = f"T: reals, strides: list[int], rates: list[int], {PADDING}"
_BACKWARD = f"(input: T, filter: T, out_backprop: T, *, {_ATTRS})"
Dilation2D = Op(f"Dilation2D(input: T, filter: T, *, {_ATTRS}) -> output: T")
Dilation2DBackpropInput = Op(f"Dilation2DBackpropInput{_BACKWARD} -> in_backprop: T")
Dilation2DBackpropFilter = Op(f"Dilation2DBackpropFilter{_BACKWARD} -> filter_backprop: T")
Dilation2DBackpropInput.shape(lambda x, filters, grad: x.dims)
Dilation2DBackpropFilter.shape(lambda x, filters, grad: filters.dims)


@Dilation2D.shape
def _shape(x: Fact, filters: Fact, *, strides: list[int], rates: list[int], padding: str) -> Dims:
    for name, values in (("strides", strides), ("rates", rates)):
        windows.check_length(values, 4, name)
        if values[0] != 1 or values[3] != 1:
            raise ValueError(f"{name} must be 1 for the batch and the channels, but is {values}")
    batch, *space, channels = dims.with_rank(x.dims, 4)
    *taps, depth = dims.with_rank(filters.dims, 3)
    sizes = [
        windows.output_size(n, k and (k - 1) * rate + 1, stride, padding, 0, windows.is_running(x))
        for n, k, stride, rate in zip(space, taps, strides[1:3], rates[1:3], strict=True)
    ]
    return (batch, *sizes, dims.merge_sizes(channels, depth))


def _window(x: Array, filters: Array, op: Operation) -> Window:
    size, attrs = (1, *filters.shape[:2], 1), op.attrs
    return Window.of(x.shape, size, attrs["strides"], attrs["padding"], attrs["rates"])


def _sums(xp: Namespace, x: Array, filters: Array, window: Window) -> Iterator[Array]:
    """For each tap, the input plus the filter; the lowest value where the tap is outside."""
    heights = filters.reshape(window.count, filters.shape[-1])
    inside = window.taps(xp, xp.ones(x.shape, bool), False)
    outside = x.dtype.type(windows.lowest(x.dtype))
    for tap, (seen, valid) in enumerate(zip(window.taps(xp, x), inside, strict=True)):
        yield xp.where(valid, seen + heights[tap], outside)


@Dilation2D.kernel
def _dilate(xp: Namespace, x: Array, filters: Array, *, op: Operation) -> Array:
    return functools.reduce(xp.maximum, _sums(xp, x, filters, _window(x, filters, op)))


@Dilation2DBackpropInput.kernel
def _to_input(xp: Namespace, x: Array, filters: Array, grad: Array, *, op: Operation) -> Array:
    window = _window(x, filters, op)
    winner = window.first_maximum(xp, _sums(xp, x, filters, window))
    return window.spread(xp, lambda tap: grad * (winner == tap), grad.dtype)


@Dilation2DBackpropFilter.kernel
def _to_filter(xp: Namespace, x: Array, filters: Array, grad: Array, *, op: Operation) -> Array:
    window = _window(x, filters, op)
    winner = window.first_maximum(xp, _sums(xp, x, filters, window))
    sums = [total(xp, grad * (winner == tap), (0, 1, 2)) for tap in range(window.count)]
    return xp.stack(sums).reshape(filters.shape)


@Dilation2D.gradient
def _gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    settings = {key: op.attrs[key] for key in Dilation2D.schema.attrs}
    backward = (Dilation2DBackpropInput, Dilation2DBackpropFilter)
    return [each(*op.inputs, grad, **settings) for each in backward]


def dilation2d(
    input: Any,
    filter: Any = None,
    strides: Sequence[int] | None = None,
    rates: Sequence[int] | None = None,
    padding: str | None = None,
    name: str | None = None,
    filters: Any = None,
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """The greatest sum of input and filter in each window. The filter is `[h, w, channels]`."""
    filters = either("filters", filters, "filter", filter)
    rates = either("dilations", dilations, "rates", rates)
    return Dilation2D(input, filters, strides=strides, rates=rates, padding=padding, name=name)


def erosion2d(
    value: Any,
    kernel: Any,
    strides: Sequence[int],
    rates: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Tensor:
    """The least difference of input and mirrored kernel in each window."""
    with name_scope(name, "erosion2d", [value, kernel]) as scope:
        mirrored = array.reverse(kernel, [0, 1])
        return math.negative(
            dilation2d(math.negative(value), mirrored, strides, rates, padding, scope)
        )
