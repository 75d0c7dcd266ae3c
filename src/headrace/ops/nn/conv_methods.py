"""How a convolution joins channels: densely, in groups, or each by itself."""

from __future__ import annotations

import dataclasses
import functools
import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from headrace.graph import Array, Namespace, lowerable
from headrace.native.lazy.sizes import fixed
from headrace.ops.nn import conv_numpy, conv_xla
from headrace.ops.nn.precision import total
from headrace.ops.nn.windows import Window

if TYPE_CHECKING:
    from headrace.native.lazy.sliding import Slide


class Dense:
    """Each output channel sums over the input channels of its group."""

    depthwise = False

    def forward(self, xp: Namespace, x: Array, filters: Array, window: Window) -> Array:
        if short := _folded(window, filters.shape):
            filters = filters.reshape(_filter_shape(short))
            return Dense().forward(xp, x.reshape(short.shape), filters, short)
        if xp.traced:
            return _compiled(xp, "forward", x, filters, window)
        groups, part = _grouped(window, filters.shape)
        pairs = zip(np.split(x, groups, -1), np.split(filters, groups, -1), strict=True)
        return _joined([conv_numpy.forward(xp, a, b, part) for a, b in pairs])

    def input_gradient(self, xp: Namespace, filters: Array, grad: Array, window: Window) -> Array:
        if short := _folded(window, filters.shape):
            filters = filters.reshape(_filter_shape(short))
            return Dense().input_gradient(xp, filters, grad, short).reshape(window.shape)
        if xp.traced:
            return _compiled(xp, "input_gradient", filters, grad, window, window.shape)
        groups, part = _grouped(window, filters.shape)
        pairs = zip(np.split(filters, groups, -1), np.split(grad, groups, -1), strict=True)
        return _joined([conv_numpy.input_gradient(xp, a, b, part) for a, b in pairs])

    def filter_gradient(
        self, xp: Namespace, x: Array, grad: Array, window: Window, shape: Sequence[int]
    ) -> Array:
        if short := _folded(window, shape):
            x = x.reshape(short.shape)
            return Dense().filter_gradient(xp, x, grad, short, _filter_shape(short)).reshape(shape)
        groups, part = _grouped(window, shape)
        if xp.traced:
            return _compiled(xp, "filter_gradient", x, grad, window, groups)
        pairs = zip(np.split(x, groups, -1), np.split(grad, groups, -1), strict=True)
        return _joined([conv_numpy.filter_gradient(xp, a, b, part) for a, b in pairs])


def _slides(window: Window) -> list[Slide]:
    from headrace.native.lazy.sliding import Slide

    befores = [before for before, _ in window.pads]
    taps = map(fixed, window.size)
    return list(map(Slide, taps, window.strides, window.dilations, befores, window.out))[1:-1]


def _compiled(xp: Namespace, name: str, *arguments: Any) -> Array:
    """By the function of that name in `convolving`, or where that cannot run, in `conv_xla`."""
    if xp.is_lazy:
        return _generated(xp, name, *arguments)
    result = xp.generated(_generated, name, *arguments)
    return getattr(conv_xla, name)(xp, *arguments) if result is NotImplemented else result


def _generated(
    xp: Namespace, name: str, first: Array, second: Array, window: Window, *more: Any
) -> Array:
    from headrace.native.lazy import convolving

    return getattr(convolving, name)(xp.asarray(first), xp.asarray(second), _slides(window), *more)


def _folded(window: Window, filter_shape: Sequence[int]) -> Window | None:
    """With the last axes merged into the channels, if the filter spans them, as one over text does.

    As taps they would be many small products, and most of the input gradient's would be with zeros.
    """
    first = len(window.shape) - 1
    while (
        first > 1 and window.size[first - 1] == window.padded[first - 1] == window.shape[first - 1]
    ):
        first -= 1
    taps = math.prod(window.size[first:])
    if taps == 1 or filter_shape[-2] != window.shape[-1]:
        return None
    ones = (1,) * (len(window.shape) - 1 - first)
    shape = (*window.shape[:first], *ones, taps * window.shape[-1])
    return dataclasses.replace(window, shape=shape, size=(*window.size[:first], *ones, 1))


def _filter_shape(window: Window) -> tuple[int, ...]:
    return *window.size[1:-1], window.shape[-1], -1


def _grouped(window: Window, filter_shape: Sequence[int]) -> tuple[int, Window]:
    """The number of groups, and the window over one."""
    depth = filter_shape[-2]
    return window.shape[-1] // depth, dataclasses.replace(window, shape=(*window.shape[:-1], depth))


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, -1)


@lowerable
def _depthwise(xp: Namespace, x: Array, filters: Array, window: Window) -> Array:
    return Dense().forward(xp, x, filters.reshape(*filters.shape[:-2], 1, -1), window)


@lowerable
def _depthwise_input(xp: Namespace, filters: Array, grad: Array, window: Window) -> Array:
    return Dense().input_gradient(xp, filters.reshape(*filters.shape[:-2], 1, -1), grad, window)


@lowerable
def _depthwise_filter(
    xp: Namespace, x: Array, grad: Array, window: Window, shape: Sequence[int]
) -> Array:
    grouped = (*shape[:-2], 1, grad.shape[-1])
    return Dense().filter_gradient(xp, x, grad, window, grouped).reshape(shape)


class Depthwise(Dense):
    """A group for each input channel. NumPy does that best as a sum over the taps."""

    depthwise = True
    forward, input_gradient, filter_gradient = _depthwise, _depthwise_input, _depthwise_filter


@_depthwise.on("numpy")
def _by_taps(xp: Namespace, x: Array, filters: Array, window: Window) -> Array:
    weights = filters.reshape(window.count, -1)
    if filters.shape[-1] > 1:
        x = xp.repeat(x, filters.shape[-1], -1)
        window = dataclasses.replace(window, shape=x.shape)
    terms = (seen * weights[tap] for tap, seen in enumerate(window.taps(xp, x)))
    return functools.reduce(operator.iadd, terms)


@_depthwise_input.on("numpy")
def _input_by_taps(xp: Namespace, filters: Array, grad: Array, window: Window) -> Array:
    weights = filters.reshape(window.count, -1)
    wide = dataclasses.replace(window, shape=(*window.shape[:-1], grad.shape[-1]))
    result = wide.spread(xp, lambda tap: grad * weights[tap], grad.dtype)
    return result if wide == window else result.reshape(*window.shape, -1).sum(-1)


@_depthwise_filter.on("numpy")
def _filter_by_taps(
    xp: Namespace, x: Array, grad: Array, window: Window, shape: Sequence[int]
) -> Array:
    places = tuple(range(x.ndim - 1))
    grad = grad.reshape(*window.out, -1)
    sums = [total(xp, seen[..., None] * grad, places) for seen in window.taps(xp, x)]
    return xp.stack(sums).reshape(shape)
