"""Cutting a signal into overlapping frames, tapering them, and adding them up again."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Tensor, convert_to_tensor, dims, name_scope, value_of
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


def _cut(signal: Tensor, count: Any, length: Tensor, step: Tensor, axis: Any) -> Tensor:
    """Frames are gathered in the longest runs that all of them are made of."""
    known = value_of(length), value_of(step)
    run = 1 if any(size is None for size in known) else int(np.gcd(*known))
    places = array.expand_dims(math.range(count) * (step // run), 1) + math.range(length // run)
    if run == 1 or signal.dims is None or not isinstance(axis, int):
        return array.gather(signal, places, axis=axis)
    axis = dims.axis(axis, len(signal.dims))
    sizes = [size_along(signal, each) for each in range(len(signal.dims))]
    before, runs, after = sizes[:axis], sizes[axis] // run, sizes[axis + 1 :]
    whole = signal[(*[slice(None)] * axis, slice(runs * run))]
    frames = array.gather(array.reshape(whole, [*before, runs, run, *after]), places, axis=axis)
    return array.reshape(frames, [*before, count, length, *after])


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
            count = math.maximum((size - length) // step + 1, 0)
        frames = _cut(signal, count, length, step, axis)
        if known is not None and isinstance(axis, int):
            before, after = known[:axis], known[axis:][1:]
            frames.set_shape((*before, value_of(count), value_of(length), *after))
        return frames


def overlap_and_add(signal: Any, frame_step: Any, name: str | None = None) -> Tensor:
    """The sum of the frames in the last two axes, each laid `frame_step` after the one before."""
    with name_scope(name, "overlap_and_add", [signal, frame_step]):
        frames = convert_to_tensor(signal, name="signal")
        dims.with_rank_at_least(frames.dims, 2, "signal")
        step = as_count(frame_step, "frame_step")
        count, length = size_along(frames, -2), size_along(frames, -1)
        total = (count - 1) * step + length
        outer, layers = array.shape(frames)[:-2], (length + step - 1) // step
        many, span = math.reduce_prod(outer), count + layers - 1
        # Each step's worth of a frame is a layer. Rows read one step too short each start a step
        # later, which is where that layer belongs.
        parts = array.reshape(with_length(frames, layers * step), [many, count, layers, step])
        rows = array.pad(
            array.transpose(parts, [0, 2, 1, 3]), [[0, 0], [0, 0], [0, layers], [0, 0]]
        )
        rows = array.reshape(rows, [many, layers * (span + 1) * step])[:, : layers * span * step]
        sums = math.reduce_sum(array.reshape(rows, [many, layers, span * step]), 1)[:, :total]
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
