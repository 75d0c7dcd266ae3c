"""Max and average pooling and their gradients, over a `Window`, for every executor."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.graph import Array, Namespace, lowerable
from headrace.native import pooling
from headrace.native.lazy.sizes import same
from headrace.ops.common import widened
from headrace.ops.natively import natively
from headrace.ops.nn.windows import Window, lowest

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


def _counts(xp: Namespace, window: Window, dtype: np.dtype) -> Array:
    """How many elements of the input each window covers, in a shape that broadcasts."""
    counts = np.ones((1,) * len(window.shape), dtype)
    axes = zip(window.shape, window.size, window.strides, window.pads, window.out, strict=True)
    for axis, (n, k, stride, (low, high), places) in enumerate(axes):
        if same(low, 0) and same(high, 0):
            along = np.full(1, k)
        else:
            table = xp.for_sizes(n)
            starts = table.arange(places) * stride - low
            along = table.minimum(starts + k, n) - table.maximum(starts, 0)
        counts = counts * along.astype(dtype).reshape(-1, *[1] * (counts.ndim - 1 - axis))
    return counts


@lowerable
def avg_pool(xp: Namespace, x: Array, window: Window) -> Array:
    sums = sum_pool(xp, x, window)
    return sums / _counts(xp, window, sums.dtype)


def _pull_back(xp: Namespace, pool: Callable[[Array], Array], x: Array, grad: Array) -> Array:
    return xp.jax.vjp(pool, xp.asarray(x))[1](xp.asarray(grad))[0]


@lowerable
def avg_pool_gradient(xp: Namespace, grad: Array, window: Window) -> Array:
    grad = widened(grad)
    if not grad.size:
        return xp.zeros(window.shape, grad.dtype)
    share = grad / _counts(xp, window, grad.dtype)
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


@max_pool_gradient.on("cpu", "gpu")
def _without_pull_back(xp: Namespace, x: Array, grad: Array, window: Window) -> Array:
    """XLA's own is slow on a CPU. On a GPU it is a scatter, which adds in no fixed order."""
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
        starts = xp.for_sizes(n).arange(window.out[axis]) * stride - low
        along = starts.reshape(-1, *[1] * (x.ndim - 1 - axis))
        if window.size[axis] > 1:
            within = tap // math.prod(window.size[axis + 1 :]) % window.size[axis]
            along = xp.clip(along + within, 0, n - 1)  # padding wins only among infinities
        position = position * n + along
    return position


def _is_global(window: Window) -> bool:
    """Whether one window takes the whole of each axis that it moves along."""
    axes = zip(window.shape, window.size, window.strides, window.out, strict=True)
    return all((k, s) == (1, 1) or (n == k and places == 1) for n, k, s, places in axes) and (
        window.padded == window.shape
    )


@avg_pool.on("native")
def _global_mean(xp: Namespace, x: Array, window: Window) -> Array:
    """It fuses with what makes `x`."""
    if not _is_global(window):
        return NotImplemented
    axes = tuple(axis for axis, size in enumerate(window.size) if size > 1)
    return xp.sum(x, axes, keepdims=True) / window.count


@avg_pool_gradient.on("native")
def _global_shares(xp: Namespace, grad: Array, window: Window) -> Array:
    """A broadcast takes no memory."""
    if not _is_global(window):
        return NotImplemented
    return xp.broadcast_to(grad / window.count, window.shape)


def _add_native_form(
    plain: lowerable, pool: Callable[..., Array], is_gradient: bool = False
) -> None:
    @natively(plain, fuses=True)
    def form(*inputs: Any) -> Array:
        *arrays, window = inputs
        if any(x.dtype.kind != "f" or x.dtype != arrays[0].dtype for x in arrays):
            return None
        lows = [low for low, _ in window.pads]
        axes = list(map(pooling.Axis, window.shape, window.size, window.strides, lows, window.out))
        order = list(range(len(axes)))
        if axes[-1].moves and not axes[1].moves and plain is not argmax and axes[1].length > 2:
            order.append(order.pop(1))  # the channels come first, and vectors need them last
        if not (geometry := pooling.geometry_of([axes[axis] for axis in order])):
            return None
        result = pool(geometry, *(x.transpose(order) for x in arrays))
        shape = window.shape if is_gradient else window.out
        return result.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))


_add_native_form(max_pool, pooling.maxima)
_add_native_form(avg_pool, pooling.means)
_add_native_form(argmax, pooling.places)
_add_native_form(max_pool_gradient, pooling.to_first_maxima, is_gradient=True)
_add_native_form(tied_max_pool_gradient, pooling.to_all_maxima, is_gradient=True)
_add_native_form(avg_pool_gradient, pooling.shared_out, is_gradient=True)
