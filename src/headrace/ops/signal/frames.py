"""Cutting a signal into overlapping frames, tapering them, and adding them up again."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    convert_to_tensor,
    dims,
    lowerable,
    name_scope,
    value_of,
)
from headrace.ops import array, math
from headrace.ops.array.shapes import size_along


def as_count(value: Any, name: str) -> Tensor:
    """A scalar int32 tensor that is at least one, as far as can be told now."""
    count = math.cast(convert_to_tensor(value, name=name), dtypes.int32)
    dims.with_rank(count.dims, 0, name)
    if (known := value_of(count)) is not None and known < 1:
        raise ValueError(f"{name} must be positive. Got: {known}")
    return count


def _padded_at_end(x: Tensor, axis: Any, length: Any, value: Any = 0) -> Tensor:
    rank = array.rank(x)
    extra = array.one_hot(axis % rank, rank, math.maximum(length - size_along(x, axis), 0), 0)
    widths = array.stack([array.zeros_like(extra), extra], 1)
    return array.pad(x, widths, constant_values=value)


def with_length(x: Tensor, length: Any) -> Tensor:
    """`x` with its last axis cut, or padded with zeros, to `length`."""
    length = convert_to_tensor(length)
    if x.dims and x.dims[-1] is not None and x.dims[-1] == value_of(length):
        return x
    result = _padded_at_end(x, -1, length)[..., :length]
    if x.dims is not None:
        result.set_shape((*x.dims[:-1], value_of(length)))
    return result


Frame = Op("Frame(signal: T, *, length: int, step: int, axis: int) -> frames: T", is_own=True)


def _framed_dims(shape: dims.Ranked, length: int, step: int, axis: int) -> dims.Ranked:
    count = None if (size := shape[axis]) is None else max((size - length) // step + 1, 0)
    return (*shape[:axis], count, length, *shape[axis + 1 :])


@Frame.shape
def _frames_shape(signal: Fact, *, length: int, step: int, axis: int) -> Dims:
    known = dims.with_rank_at_least(signal.dims, axis + 1, "signal")
    return known and _framed_dims(known, length, step, axis)


@Frame.kernel
@lowerable
def _frames(xp: Namespace, signal: Array, *, length: int, step: int, axis: int) -> Array:
    """They are taken in the longest runs that all of them are made of."""
    shape, run = _framed_dims(signal.shape, length, step, axis), int(np.gcd(length, step))
    if 0 in shape:
        return xp.zeros(shape, signal.dtype)
    runs, after = signal.shape[axis] // run, signal.shape[axis + 1 :]
    whole = signal[(*[slice(None)] * axis, slice(runs * run))]
    whole = whole.reshape(*signal.shape[:axis], runs, run, *after)
    places = xp.arange(shape[axis])[:, None] * (step // run) + xp.arange(length // run)
    return xp.take(whole, xp.ravel(places), axis, mode="clip").reshape(shape)


@_frames.on("numpy")
def _viewed(xp: Namespace, signal: Array, *, length: int, step: int, axis: int) -> Array:
    if signal.dtype.kind not in "fc":
        return NotImplemented
    strides = (*signal.strides[:axis], signal.strides[axis] * step, *signal.strides[axis:])
    shape: Any = _framed_dims(signal.shape, length, step, axis)
    return np.lib.stride_tricks.as_strided(signal, shape, strides, writeable=False)


Frame.batched(lambda site, signals: site.kernel(signals, axis=site.op.attrs["axis"] + 1))


def _count(size: Any, length: Any, step: Any) -> Tensor:
    return math.maximum((size - length) // step + 1, 0)


def _places(count: Any, length: Any, step: Any) -> Tensor:
    return array.expand_dims(math.range(count) * step, 1) + math.range(length)


def _gathered(signal: Tensor, length: Any, step: Any, axis: Any) -> Tensor:
    count = _count(size_along(signal, axis), length, step)
    return array.gather(signal, _places(count, length, step), axis=axis)


def _settings(op: Operation) -> list[int]:
    return [op.attrs[name] for name in ("length", "step", "axis")]


Frame.portable(lambda op, signal: _gathered(signal, *_settings(op)))


@Frame.gradient
def _frames_gradient(op: Operation, grad: Tensor) -> Tensor:
    (signal,), (_, step, axis) = op.inputs, _settings(op)
    grad = convert_to_tensor(grad)
    grad.set_shape(op.outputs[0].shape)
    others = [each for each in range(len(signal.shape) + 1) if each not in (axis, axis + 1)]
    sums = overlap_and_add(array.transpose(grad, [*others, axis, axis + 1]), step)
    sums.set_shape([None] * len(signal.shape))
    last = len(others)
    order = [*range(axis), last, *range(axis, last)]
    return array.transpose(with_length(sums, size_along(signal, axis)), order)


def frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """`axis` replaced by two: windows `frame_step` apart, and their `frame_length` elements.

    Windows that run past the end are dropped, or with `pad_end` filled with `pad_value`.
    """
    with name_scope(name, "frame", [signal, frame_length, frame_step, pad_value]):
        signal = convert_to_tensor(signal, name="signal")
        known = dims.with_rank_at_least(signal.dims, 1, "signal")
        length, step = as_count(frame_length, "frame_length"), as_count(frame_step, "frame_step")
        size = size_along(signal, axis)
        if pad_end:
            count = -(-size // step)
            signal = _padded_at_end(signal, axis, (count - 1) * step + length, pad_value)
        else:
            count = _count(size, length, step)
        if known is None or not isinstance(axis, int):
            return _gathered(signal, length, step, axis)
        axis, width, hop = dims.axis(axis, len(known)), value_of(length), value_of(step)
        if width is None or hop is None:
            frames = _gathered(signal, length, step, axis)
        else:
            frames = Frame(signal, length=int(width), step=int(hop), axis=axis)
        frames.set_shape((*known[:axis], value_of(count), width, *known[axis + 1 :]))
        return frames


def overlap_and_add(signal: Any, frame_step: Any, name: str | None = None) -> Tensor:
    """The sum of the frames in the last two axes, each laid `frame_step` after the one before."""
    with name_scope(name, "overlap_and_add", [signal, frame_step]):
        frames = convert_to_tensor(signal, name="signal")
        dims.with_rank_at_least(frames.dims, 2, "signal")
        step = as_count(frame_step, "frame_step")
        count, length = size_along(frames, -2), size_along(frames, -1)
        total = math.maximum((count - 1) * step + length, 0)
        # Frames are added in the longest runs that all of them are made of.
        known = value_of(convert_to_tensor(length)), value_of(step)
        run = 1 if any(size is None for size in known) else int(np.gcd(*known))
        outer, span = array.shape(frames)[:-2], total // run
        many, places = math.reduce_prod(outer), _places(count, length // run, step // run)
        places = array.reshape(math.range(many) * span, [-1, 1, 1]) + places
        runs = array.reshape(frames, [many, count, length // run, run])
        sums = math.unsorted_segment_sum(runs, places, many * span)
        return array.reshape(sums, array.concat([outer, [total]], 0))


def _raised_cosine(window_length: Any, periodic: Any, dtype: Any, mean: float) -> Tensor:
    if not dtypes.as_dtype(dtype).is_floating:
        raise ValueError(f"dtype must be a floating point type. Found {dtype}")
    length = as_count(window_length, "window_length")
    # As in TensorFlow, a window of odd length is symmetric even if it is `periodic`.
    period = length - 1 + math.cast(periodic, dtypes.int32) * (1 - length % 2)
    turns = math.cast(math.range(length), dtype) / math.cast(math.maximum(period, 1), dtype)
    window = mean - (1 - mean) * math.cos(2 * np.pi * turns)
    return math.maximum(window, math.cast(math.equal(length, 1), dtype))


def hann_window(
    window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """A raised cosine that falls to zero. `periodic` suits spectra, and the other form filters."""
    with name_scope(name, "hann_window", [window_length, periodic]):
        return _raised_cosine(window_length, periodic, dtype, 0.5)


def hamming_window(
    window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """Like `hann_window`, but it falls only to 0.08."""
    with name_scope(name, "hamming_window", [window_length, periodic]):
        return _raised_cosine(window_length, periodic, dtype, 0.54)
