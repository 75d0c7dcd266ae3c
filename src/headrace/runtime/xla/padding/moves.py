"""How primitives that move elements about are padded."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from headrace.graph.kernels import Array
from headrace.native.lazy.sizes import Size, example
from headrace.runtime.xla.padding.rewriting import Padded, Step, arrays_of, resized, rule
from headrace.runtime.xla.transfers import fitted

_Mode = lax.GatherScatterMode


@rule("iota")
def _iota(step: Step) -> Array:
    return step.bind(shape=step.rooms(step.shape))


@rule("broadcast_in_dim")
def _broadcast(step: Step, x: Padded, *, broadcast_dimensions: Sequence[int]) -> Array:
    rooms = step.rooms(step.shape)
    pairs = zip(x.shape, broadcast_dimensions, strict=True)
    array = fitted(x.array, [1 if size == 1 else rooms[axis] for size, axis in pairs])
    return step.bind(array, shape=rooms)


def _groups(old: Sequence[Any], new: Sequence[Any]) -> Iterator[tuple[list[Any], list[Any]]]:
    """The shortest runs of axes, before and after a reshape, that have the same elements."""
    old, new = list(old), list(new)
    while old or new:
        ours, theirs = old[:1], new[:1]
        while not _are_equal(math.prod(ours), math.prod(theirs)):
            is_short = example(math.prod(ours)) <= example(math.prod(theirs))
            if len(ours) < len(old) and (is_short or len(theirs) == len(new)):
                ours.append(old[len(ours)])
            elif len(theirs) < len(new):
                theirs.append(new[len(theirs)])
            else:
                break
        yield ours, theirs
        old, new = old[len(ours) :], new[len(theirs) :]


def _are_equal(a: Any, b: Any) -> bool:
    """Only if they are does that become a condition."""
    return example(a) == example(b) and a == b


@rule("reshape")
def _reshape(step: Step, x: Padded, *, dimensions: Any) -> Array:
    array, shape = x
    if dimensions is not None:
        array, shape = lax.transpose(array, dimensions), tuple(shape[d] for d in dimensions)
    if 0 in map(example, shape):
        return jnp.zeros(step.rooms(step.shape), array.dtype)
    axis = 0
    for old, new in _groups(shape, step.shape):
        before, after = array.shape[:axis], array.shape[axis + len(old) :]
        array = array.reshape(*before, math.prod(step.rooms(old)), *after)
        if any(map(step.is_padded, _inner(old) + _inner(new))):
            array = jnp.take(array, _places(step, old, new), axis, mode="clip")
        array = resized(array, axis, math.prod(step.rooms(new)))
        array = array.reshape(*before, *step.rooms(new), *after)
        axis += len(new)
    return array


def _inner(sizes: Sequence[Any]) -> list[Any]:
    """Padding along these axes would lie between the elements."""
    return list(itertools.dropwhile(lambda size: type(size) is int and size == 1, sizes))[1:]


def _places(step: Step, old: Sequence[Any], new: Sequence[Any]) -> Array:
    """For each element of the new padded shape, where it is in the old, both laid out flat."""
    kind = np.int32 if math.prod(step.rooms(old)) < 2**31 else np.int64
    number = jnp.zeros((), kind)
    for size in new:
        number = number[..., None] * step.typed(size, kind) + jnp.arange(
            step.room(size), dtype=kind
        )
    place, stride = jnp.zeros((), kind), 1
    for size in reversed(old[1:]):
        count = jnp.maximum(step.typed(size, kind), 1)
        place, stride = place + lax.rem(number, count) * stride, stride * step.room(size)
        number = lax.div(number, count)
    return jnp.ravel(place + number * stride)


@rule("concatenate")
def _concatenate(step: Step, *parts: Padded, dimension: int) -> Array:
    if not any(step.is_padded(part.shape[dimension]) for part in parts[:-1]):
        return step.bind(*arrays_of(parts))
    # Each part is written over the padding of the one before.
    joined = resized(parts[0].array, dimension, sum(p.array.shape[dimension] for p in parts))
    starts = itertools.accumulate(part.shape[dimension] for part in parts)
    for part, start in zip(parts[1:], starts, strict=False):
        joined = lax.dynamic_update_slice_in_dim(joined, part.array, step.value(start), dimension)
    return joined


@rule("tile")
def _tile(step: Step, x: Padded, *, reps: Sequence[Any]) -> Array:
    array = x.array
    for axis, (size, count) in enumerate(zip(x.shape, reps, strict=True)):
        if type(count) is Size or count != 1:
            places = jnp.arange(step.room(step.shape[axis]), dtype=np.int32)
            places %= jnp.maximum(step.typed(size, np.int32), 1)
            array = jnp.take(array, places, axis, mode="clip")
    return array


@rule("split")
def _split(step: Step, x: Padded, *, sizes: Sequence[Any], axis: int) -> list[Array]:
    sizes = [size if type(size) is Size else int(size) for size in sizes]
    starts = itertools.accumulate(sizes, initial=0)
    pairs = zip(starts, sizes, strict=False)
    return [step.moved(x.array, axis, start, step.room(size)) for start, size in pairs]


@rule("slice")
def _slice(step: Step, x: Padded, *, start_indices: Any, strides: Any) -> Array:
    array = x.array
    for axis, (start, count) in enumerate(zip(start_indices, step.shape, strict=True)):
        stride = strides[axis] if strides else 1
        if type(stride) is Size:
            raise step.refusal()
        start = start if type(start) is Size else int(start)
        array = step.moved(array, axis, start, step.room(count), int(stride))
    return array


@rule("rev")
def _reverse(step: Step, x: Padded, *, dimensions: Sequence[int]) -> Array:
    array = x.array
    for axis in dimensions:
        if step.is_padded(size := x.shape[axis]):
            array = step.moved(array, axis, size - 1, array.shape[axis], -1)
        else:
            array = lax.rev(array, [axis])
    return array


@rule("pad")
def _pad(step: Step, x: Padded, fill: Padded, *, padding_config: Any) -> Array:
    if any(type(gap) is Size for _, _, gap in padding_config):
        raise step.refusal()
    array = lax.pad(x.array, fill.array, [(0, 0, gap) for _, _, gap in padding_config])
    for axis, (low, high, gap) in enumerate(padding_config):
        if Size in (type(low), type(high)) or low or high:
            size = x.shape[axis] * (gap + 1) - gap
            low = low if type(low) is Size else int(low)
            array = step.shifted(array, axis, size, low, step.room(step.shape[axis]), fill.array)
    return array


def _roomy(step: Step, x: Padded, window: Sequence[Any], axes: Sequence[int]) -> Array:
    """With room for a window's padding, wherever along those axes that window starts."""
    rooms = list(x.array.shape)
    for axis, size in enumerate(window):
        if axis in axes and step.is_padded(size) and not _are_equal(size, x.shape[axis]):
            rooms[axis] += step.room(size)
        rooms[axis] = max(rooms[axis], step.room(size))
    return fitted(x.array, rooms)


def _clamped(step: Step, x: Padded, window: Sequence[Any], starts: Sequence[Padded]) -> list[Array]:
    return [
        jnp.clip(start.array, 0, step.typed(size - part, start.array.dtype))
        for start, size, part in zip(starts, x.shape, window, strict=True)
    ]


@rule("dynamic_slice")
def _dynamic_slice(step: Step, x: Padded, *starts: Padded, slice_sizes: Any) -> Array:
    array = _roomy(step, x, slice_sizes, range(len(starts)))
    places = _clamped(step, x, slice_sizes, starts)
    return step.bind(array, *places, slice_sizes=step.rooms(slice_sizes))


@rule("dynamic_update_slice")
def _dynamic_update(step: Step, x: Padded, update: Padded, *starts: Padded) -> Array:
    axes = range(len(starts))
    array, places = _roomy(step, x, update.shape, axes), _clamped(step, x, update.shape, starts)
    partial = [axis for axis in axes if not _are_equal(update.shape[axis], x.shape[axis])]
    new = update.array
    if (mask := step.is_inside(np.shape(new), update.shape, partial)) is not None:
        new = jnp.where(mask, new, lax.dynamic_slice(array, places, new.shape))
    return step.bind(array, new, *places)


def _bounded(step: Step, indices: Array, lasts: Sequence[Any], mode: Any) -> Array:
    """Indices that are past `lasts` are clipped, or made negative, which no padding is."""
    indices = indices if indices.dtype == np.int32 else indices.astype(np.int64)
    if Size not in map(type, lasts) or mode == _Mode.PROMISE_IN_BOUNDS:
        return indices
    limits = jnp.stack([step.typed(last, indices.dtype) for last in lasts])
    if mode == _Mode.CLIP:
        return jnp.clip(indices, 0, limits)
    return jnp.where(indices > limits, -1, indices)


_UNORDERED = {"indices_are_sorted": False, "unique_indices": False}


@rule("gather")
def _gather(step: Step, x: Padded, indices: Padded) -> Array:
    options = step.parameters
    window, indexed = options["slice_sizes"], options["dimension_numbers"].start_index_map
    if step.is_padded(indices.shape[-1]):
        raise step.refusal()
    lasts = [x.shape[axis] - window[axis] for axis in indexed]
    places = _bounded(step, indices.array, lasts, options["mode"])
    array = _roomy(step, x, window, indexed)
    return step.bind(array, places, slice_sizes=step.rooms(window), **_UNORDERED)


@rule("scatter", "scatter-add", "scatter-sub", "scatter-mul", "scatter-min", "scatter-max")
def _scatter(step: Step, x: Padded, indices: Padded, updates: Padded) -> Array:
    """The updates that are padding are sent out of bounds, and dropped."""
    options = step.parameters
    numbers, mode = options["dimension_numbers"], options["mode"]
    single = {*numbers.inserted_window_dims, *numbers.operand_batching_dims}
    spread = (updates.shape[axis] for axis in numbers.update_window_dims)
    window = [1 if axis in single else next(spread) for axis in range(len(x.shape))]
    is_partial = any(
        step.is_padded(part) and not _are_equal(part, size)
        for part, size in zip(window, x.shape, strict=True)
    )
    if is_partial or step.is_padded(indices.shape[-1]):
        raise step.refusal()
    lasts = [x.shape[axis] - window[axis] for axis in numbers.scatter_dims_to_operand_dims]
    places = _bounded(step, indices.array, lasts, mode)
    if mode == _Mode.CLIP and Size not in map(type, lasts):
        places = jnp.clip(places, 0, np.array(lasts, places.dtype))
    if (mask := step.is_inside(places.shape, indices.shape, range(places.ndim - 1))) is not None:
        if not lasts:
            raise step.refusal()
        places = jnp.where(mask, places, -1)
    return step.bind(x.array, places, updates.array, mode=_Mode.FILL_OR_DROP, **_UNORDERED)
