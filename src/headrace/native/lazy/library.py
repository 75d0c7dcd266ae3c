"""NumPy's functions, for lazy arrays. One that is not here leaves its op to NumPy."""

from __future__ import annotations

import builtins
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from headrace.native import scans
from headrace.native.lazy import building, contracting, views
from headrace.native.lazy.arrays import (
    FUNCTIONS,
    Array,
    applied,
    common_type,
    flat_index,
    function,
    number,
    shape_of,
    view_of,
)  # fmt: skip
from headrace.native.lazy.routines import LazyLauncher
from headrace.native.lazy.sizes import Unsupported, same

_ALL = slice(None)


def lookup(name: str) -> Any:
    """What `np.<name>` is for lazy arrays."""
    if name in FUNCTIONS:
        return FUNCTIONS[name]
    if isinstance(found := getattr(np, name), np.ufunc):
        return functools.partial(applied, found)
    if callable(found) and not isinstance(found, type):
        raise Unsupported(f"there is no {name}")
    return found


@function
def launcher(x: Any) -> LazyLauncher:
    return LazyLauncher()


@function
def asarray(x: Any, dtype: Any = None) -> Array:
    return Array(view_of(x, dtype))


@function
def where(condition: Any, x: Any, y: Any) -> Array:
    dtype = common_type(x, y)
    inputs = [view_of(condition, bool), view_of(x, dtype), view_of(y, dtype)]
    return Array(building.apply("where", dtype, inputs))


@function
def clip(x: Any, low: Any, high: Any) -> Array:
    return applied(np.minimum, high, applied(np.maximum, low, x))


def special(name: str, x: Any) -> Array:
    return Array(building.apply(name, x.dtype, [view_of(x)]))


@function
def matmul(a: Any, b: Any) -> Array:
    dtype = common_type(a, b)
    if builtins.min(a.ndim, b.ndim) < 2:
        raise Unsupported("a side of the product is a vector")
    return Array(contracting.product(view_of(a, dtype), view_of(b, dtype)))


@function
def full(shape: Any, value: Any, dtype: Any = None) -> Array:
    return Array(views.broadcast(view_of(value, dtype), shape_of(shape)))


@function
def zeros(shape: Any, dtype: Any = float) -> Array:
    return full(shape, 0, dtype)


@function
def ones(shape: Any, dtype: Any = float) -> Array:
    return full(shape, 1, dtype)


@function
def zeros_like(x: Any) -> Array:
    return zeros(x.shape, x.dtype)


@function
def ones_like(x: Any) -> Array:
    return ones(x.shape, x.dtype)


@function
def arange(length: Any, *, dtype: Any = int) -> Array:
    length = builtins.max(number(length), 0)
    if type(length) is int and length <= views.FEW:
        return asarray(np.arange(length, dtype=dtype))
    return Array(
        building.counting(length, np.dtype(dtype if np.dtype(dtype).kind in "iu" else int))
    ).astype(dtype)


@function
def broadcast_to(x: Any, shape: Any) -> Array:
    return full(shape, x)


@function
def broadcast_arrays(*arrays: Any) -> list[Array]:
    return [full(views.joint_shape([x.shape for x in arrays]), x) for x in arrays]


@function
def reshape(x: Any, shape: Any) -> Array:
    return asarray(x).reshape(shape)


@function
def ravel(x: Any) -> Array:
    return reshape(x, (x.size,))


@function
def expand_dims(x: Any, axis: int) -> Array:
    return asarray(x)[(*[_ALL] * normalize_axis_index(axis, x.ndim + 1), None)]


@function
def transpose(x: Any, axes: Any = ()) -> Array:
    return asarray(x).transpose(axes)


@function
def swapaxes(x: Any, first: int, second: int) -> Array:
    order = list(range(x.ndim))
    order[first], order[second] = order[second], order[first]
    return transpose(x, order)


@function
def moveaxis(x: Any, source: Any, destination: Any) -> Array:
    return transpose(x, np.moveaxis(np.empty(range(x.ndim)), source, destination).shape)


def _along(x: Any, axis: int, item: Any) -> Array:
    return asarray(x)[(*[_ALL] * normalize_axis_index(axis, x.ndim), item)]


@function
def flip(x: Any, axes: Any) -> Array:
    axes = normalize_axis_tuple(axes, x.ndim)
    return asarray(x)[tuple(slice(None, None, -1 if axis in axes else 1) for axis in range(x.ndim))]


@function
def split(x: Any, places: Any, axis: int = 0) -> list[Array]:
    if isinstance(places, int):
        places = [x.shape[axis] // places * part for part in range(1, places)]
    return [_along(x, axis, slice(*ends)) for ends in itertools.pairwise([None, *places, None])]


@function
def unstack(x: Any, axis: int = 0) -> list[Array]:
    return [_along(x, axis, index) for index in range(x.shape[axis])]


@function
def concatenate(arrays: Sequence[Any], axis: int = 0) -> Array:
    dtype, axis = common_type(*arrays), normalize_axis_index(axis, arrays[0].ndim)
    if any(
        x.shape[:axis] + x.shape[axis + 1 :] != arrays[0].shape[:axis] + arrays[0].shape[axis + 1 :]
        for x in arrays
    ):
        raise ValueError("The shapes differ.")
    return Array(building.concatenated([view_of(x, dtype) for x in arrays], axis))


@function
def stack(arrays: Sequence[Any], axis: int = 0) -> Array:
    return concatenate([expand_dims(x, axis) for x in arrays], axis)


@function
def tile(x: Any, counts: Any) -> Array:
    pairs = list(zip(shape_of(counts), x.shape, strict=True))
    spread = broadcast_to(asarray(x)[(None, _ALL) * x.ndim], [n for pair in pairs for n in pair])
    return spread.reshape([count * size for count, size in pairs])


@function
def pad(x: Any, widths: Sequence[Any], mode: str = "constant") -> Array:
    """A mirrored border is no wider than the array."""
    if mode == "constant":
        pairs: list[Any] = [shape_of(pair) for pair in widths]
        return Array(building.padded(view_of(x), pairs))
    skip = {"reflect": 1, "symmetric": 0}[mode]
    for axis, (before, after) in enumerate(widths):
        head = flip(_along(x, axis, slice(skip, skip + before)), axis)
        tail = _along(flip(x, axis), axis, slice(skip, skip + after))
        x = concatenate([head, x, tail], axis)
    return x


@function
def roll(x: Any, shifts: Any, axes: Sequence[int]) -> Array:
    for shift, axis in zip(shape_of(shifts), axes, strict=True):
        x = concatenate(split(x, [-shift % x.shape[axis]], axis)[::-1], axis)
    return x


def embedded(x: Any, shape: Any, key: Sequence[Any], value: Any) -> Array:
    """An array of `value`, with `x` at a basic index."""
    return Array(building.overwritten(full(shape, value, x.dtype).view_, key, view_of(x)))


@function
def take(x: Any, indices: Any, axis: int, *, mode: str) -> Array:
    table, listed, axis = view_of(x), view_of(indices), normalize_axis_index(axis, x.ndim)
    if mode != "clip":
        raise Unsupported(f"there is no {mode} mode")
    items, places = views.items(table), views.items(listed)
    if items is not None and places is not None and not places.dtype.hasobject:
        return Array(
            building.constant(
                np.asarray(items.take(places, axis, mode="clip"), items.dtype), x.dtype
            )
        )
    return Array(building.taken(table, listed, axis))


@function
def take_along_axis(x: Any, indices: Any, axis: int) -> Array:
    positions = [
        arange(size).reshape([size] + [1] * (x.ndim - 1 - at)) for at, size in enumerate(x.shape)
    ]
    positions[axis] = indices
    return take(ravel(x), flat_index(positions, x.shape), 0, mode="clip")


def scatter(x: Any, index: Any, updates: Any, operation: str | None) -> Array:
    """A copy, with `updates` combined into `x[index]`. Positions outside are dropped."""
    positions = index if isinstance(index, tuple) else (index,)
    sizes, row = x.shape[: len(positions)], x.shape[len(positions) :]
    flat = flat_index(positions, sizes)
    if len(positions) > 1:
        inside = (
            (asarray(i) >= 0) & (asarray(i) < n) for i, n in zip(positions, sizes, strict=True)
        )
        flat = where(functools.reduce(Array.__and__, inside), flat, -1)
    table = reshape(x, (math.prod(sizes), *row)).view_
    changed = building.scattered(table, flat.view_, view_of(updates, x.dtype), operation)
    return Array(changed).reshape(x.shape)


def _reduction(name: str, operation: str, type_for: Callable[[np.dtype], Any]) -> Any:
    def reduce(
        x: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, initial: Any = None
    ) -> Array:
        axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
        source = view_of(x, type_for(x.dtype) if dtype is None else dtype)
        moving = tuple(sorted(axis for axis in axes if not same(x.shape[axis], 1)))
        result = Array(building.reduced(operation, source, moving) if moving else source)
        if initial is not None and initial != building.loops.neutral(operation, result.dtype):
            result = applied(getattr(np, operation), result, initial)
        kept = [size for axis, size in enumerate(x.shape) if axis not in axes]
        return result if keepdims else result.reshape(kept)

    FUNCTIONS[name] = reduce
    return reduce


@function
def cumsum(x: Any, axis: int = 0, dtype: Any = None) -> Array:
    x = asarray(x, dtype or _widest(x.dtype))
    if x.size:
        x = scans.running(x, normalize_axis_index(axis, x.ndim), 0, False, False)
    return asarray(x)


@function
def diff(x: Any) -> Array:
    return _along(x, -1, slice(1, None)) - _along(x, -1, slice(-1))


@function
def full_like(x: Any, value: Any) -> Array:
    return full(x.shape, value, x.dtype)


def _widest(dtype: np.dtype) -> Any:
    return {"f": dtype, "u": np.uint64}.get(dtype.kind, np.int64)


_reduction("sum", "add", _widest)
_reduction("prod", "multiply", _widest)
_reduction("all", "minimum", lambda dtype: bool)
_reduction("any", "maximum", lambda dtype: bool)
_max, _min = _reduction("max", "maximum", np.dtype), _reduction("min", "minimum", np.dtype)


def _place_of(extreme: Callable[..., Array], x: Any, axis: int | None = None) -> Array:
    x, axis = (ravel(x), 0) if axis is None else (asarray(x), normalize_axis_index(axis, x.ndim))
    if not 0 < (size := x.shape[axis]) < 2**31:
        raise Unsupported("the axis is empty or vast")
    is_best = (x == extreme(x, axis, keepdims=True)) | (x != x)
    places = arange(size, dtype=np.int32).reshape([size] + [1] * (x.ndim - 1 - axis))
    return _min(where(is_best, places, size - 1), axis).astype(np.int64)


FUNCTIONS.update(
    argmax=functools.partial(_place_of, _max), argmin=functools.partial(_place_of, _min)
)
