"""Max and average pooling and their gradients, over a `Window`, for every executor."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.graph import Array, Namespace, lowerable
from headrace.native import pooling
from headrace.ops.common import widened
from headrace.ops.natively import natively
from headrace.ops.nn.windows import Ints, Window, lowest

#: A window of more taps is not written out tap by tap, where there is another way.
_FEW_TAPS = 27


def _reduce(xp: Namespace, x: Array, window: Window, kind: str) -> Array:
    """The "maximum" or the sum ("add") of each window."""
    neutral = x.dtype.type(lowest(x.dtype) if kind == "maximum" else 0)
    if 0 in window.out:
        return xp.zeros(window.out, x.dtype)
    if window.tiles and window.count > _FEW_TAPS:
        reduction = xp.max if kind == "maximum" else xp.sum
        return reduction(window.split(xp, x, neutral), window.tap_axes)
    if xp.traced:
        combine = xp.lax.max if kind == "maximum" else xp.lax.add
        return xp.lax.reduce_window(x, neutral, combine, window.size, window.strides, window.pads)
    taps = window.taps(xp, x, neutral)
    result = next(taps).copy()
    for seen in taps:
        getattr(np, kind)(result, seen, out=result)
    return result


@lowerable
def max_pool(xp: Namespace, x: Array, window: Window) -> Array:
    return _reduce(xp, x, window, "maximum")


def sum_pool(xp: Namespace, x: Array, window: Window) -> Array:
    return _reduce(xp, widened(x), window, "add")


def _counts(window: Window, dtype: np.dtype) -> Array:
    """How many elements of the input each window covers, in a shape that broadcasts."""
    along = []
    for n, k, stride, (low, high), places in zip(
        window.shape, window.size, window.strides, window.pads, window.out, strict=True
    ):
        starts = np.arange(places if low or high else 1) * stride - low
        along.append(np.minimum(starts + k, n) - np.maximum(starts, 0))
    return functools.reduce(np.multiply, np.ix_(*along)).astype(dtype)


@lowerable
def avg_pool(xp: Namespace, x: Array, window: Window) -> Array:
    sums = sum_pool(xp, x, window)
    return sums / _counts(window, sums.dtype)


def _pull_back(xp: Namespace, pool: Callable[[Array], Array], x: Array, grad: Array) -> Array:
    return xp.jax.vjp(pool, xp.asarray(x))[1](xp.asarray(grad))[0]


@lowerable
def avg_pool_gradient(xp: Namespace, grad: Array, window: Window) -> Array:
    grad = widened(grad)
    if not grad.size:
        return xp.zeros(window.shape, grad.dtype)
    share = grad / _counts(window, grad.dtype)
    if window.tiles:
        return window.join(xp, xp.expand_dims(share, window.tap_axes))
    return _spread(xp, share, window)


@lowerable
def _spread(xp: Namespace, share: Array, window: Window) -> Array:
    if not xp.traced:
        return window.spread(xp, lambda tap: share, share.dtype)
    zeros = xp.zeros(window.shape, share.dtype)
    return _pull_back(xp, lambda x: sum_pool(xp, x, window), zeros, share)


@_spread.on("cpu")
def _spread_by_taps(xp: Namespace, share: Array, window: Window) -> Array:
    """XLA's own pooling gradients are ten times slower on a CPU."""
    if window.count > _FEW_TAPS:
        return NotImplemented
    return window.spread(xp, lambda tap: share, share.dtype)


def _tap_numbers(window: Window, dtype: Any) -> Array:
    """The taps' numbers, in a shape that broadcasts to `window.split_shape`."""
    places = tuple(axis - 1 for axis in window.tap_axes)
    return np.expand_dims(np.arange(window.count).reshape(window.size), places).astype(dtype)


def winners(xp: Namespace, x: Array, window: Window) -> Array:
    """For each window, the number of its first tap that sees the maximum."""
    if window.tiles and window.count > _FEW_TAPS and 0 not in window.out:
        seen = window.split(xp, x, lowest(x.dtype))
        beaten = seen < xp.max(seen, window.tap_axes, keepdims=True)
        numbers = xp.where(beaten, window.count, _tap_numbers(window, np.int32))
        return xp.min(numbers, window.tap_axes)
    return window.first_maximum(xp, window.taps(xp, x, lowest(x.dtype)))


@lowerable
def max_pool_gradient(xp: Namespace, x: Array, grad: Array, window: Window) -> Array:
    """Each window's gradient goes to the first of its maxima."""
    if not grad.size:
        return xp.zeros(window.shape, grad.dtype)
    if window.tiles and window.count > _FEW_TAPS:
        return _to_winners_of_tiles(xp, x, grad, window)
    if not xp.traced or x.dtype.kind in "iu":
        return _to_winners_by_taps(xp, x, grad, window)
    return _pull_back(xp, lambda x: max_pool(xp, x, window), x, grad)


@max_pool_gradient.on("cpu")
def _without_pull_back(xp: Namespace, x: Array, grad: Array, window: Window) -> Array:
    if not grad.size or window.count > _FEW_TAPS:
        return NotImplemented
    return (_to_winners_of_tiles if window.tiles else _to_winners_by_taps)(xp, x, grad, window)


def _to_winners_of_tiles(xp: Namespace, x: Array, grad: Array, window: Window) -> Array:
    winner, zero = xp.expand_dims(winners(xp, x, window), window.tap_axes), grad.dtype.type(0)
    won = winner == _tap_numbers(window, winner.dtype)
    return window.join(xp, xp.where(won, xp.expand_dims(grad, window.tap_axes), zero))


def _to_winners_by_taps(xp: Namespace, x: Array, grad: Array, window: Window) -> Array:
    winner, zero = winners(xp, x, window), grad.dtype.type(0)
    return window.spread(xp, lambda tap: xp.where(winner == tap, grad, zero), grad.dtype)


@lowerable
def tied_max_pool_gradient(xp: Namespace, x: Array, y: Array, grad: Array, window: Window) -> Array:
    """Each window's gradient goes whole to every one of its maxima `y`."""
    zero = grad.dtype.type(0)
    if window.tiles and grad.size:
        won = window.split(xp, x, lowest(x.dtype)) == xp.expand_dims(y, window.tap_axes)
        return window.join(xp, xp.where(won, xp.expand_dims(grad, window.tap_axes), zero))
    seen = list(window.taps(xp, x, lowest(x.dtype)))
    return window.spread(xp, lambda tap: xp.where(seen[tap] == y, grad, zero), grad.dtype)


@lowerable
def argmax(xp: Namespace, x: Array, window: Window) -> Array:
    """For each window, where its first maximum lies in the flattened `x`."""
    tap = winners(xp, x, window).astype(np.int64)
    position = xp.zeros(window.out, np.int64)
    for axis, (n, stride, (low, _)) in enumerate(
        zip(window.shape, window.strides, window.pads, strict=True)
    ):
        starts = np.arange(window.out[axis]) * stride - low
        along = starts.reshape(-1, *[1] * (x.ndim - 1 - axis))
        if window.size[axis] > 1:
            within = tap // math.prod(window.size[axis + 1 :]) % window.size[axis]
            along = xp.clip(along + within, 0, n - 1)  # padding wins only among infinities
        position = position * n + along
    return position


@functools.lru_cache(64)
def _geometry(window: Window) -> tuple[pooling.Geometry | None, Ints]:
    lows = [low for low, _ in window.pads]
    axes = map(pooling.Axis, window.shape, window.size, window.strides, lows, window.out)
    return pooling.geometry_of(list(axes)) if window.spans == window.size else None, window.out


def _add_native_form(plain: lowerable, how: str, is_gradient: bool = False) -> None:
    @natively(plain)
    def form(*inputs: Any) -> Array:
        x, grad, window = inputs[0], inputs[-2], inputs[-1]
        geometry, out = _geometry(window)
        if not geometry or x.dtype.kind != "f" or grad.dtype != x.dtype:
            return None
        assert grad.shape == out or not is_gradient
        return pooling.pooled(how, geometry, x, grad, window.shape if is_gradient else out)


_add_native_form(max_pool, "max")
_add_native_form(avg_pool, "mean")
_add_native_form(argmax, "place")
_add_native_form(max_pool_gradient, "to first", is_gradient=True)
_add_native_form(tied_max_pool_gradient, "to all", is_gradient=True)
_add_native_form(avg_pool_gradient, "to each", is_gradient=True)
