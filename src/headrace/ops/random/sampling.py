"""Turning a stream's bits into uniform, normal and categorical values, as TensorFlow's CPU does."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.graph import Array, Namespace, lowerable
from headrace.native import draws, philox
from headrace.ops import array
from headrace.ops.natively import natively
from headrace.ops.random.philox import BLOCKS_PER_VALUE, Stream, Words, join, retry

_MANTISSA_BITS = {"bfloat16": 7, "float16": 10, "float32": 23}
_TRUNCATION = 2.0
#: From this count on, normals come from generated code. Its last bits differ from NumPy's, so the
#: count alone decides, and a seed gives the same values whatever the process has done before.
_MANY = 1 << 16


def per_block(dtype: Any) -> int:
    """How many values of this type one block gives."""
    return 2 if np.dtype(dtype).itemsize == 8 else 4


def uniforms_of(words: Words, dtype: Any) -> list[Array]:
    """Values in [0, 1), whose mantissas are the low bits of the words."""
    if dtype == np.float64:
        pairs = map(join, words[1::2], words[::2])
        return [(x & np.uint64(2**52 - 1)).astype(np.int64).astype(dtype) * 2.0**-52 for x in pairs]
    bits = _MANTISSA_BITS[np.dtype(dtype).name]
    mantissas = [(word & np.uint32(2**bits - 1)).astype(np.int32) for word in words]
    return [(x.astype(np.float32) * 2.0**-bits).astype(dtype) for x in mantissas]


def normals_of(xp: Namespace, words: Words, dtype: Any) -> list[Array]:
    """Standard normals by the Box-Muller transform, in float32 unless `dtype` is float64."""
    working = np.float64 if dtype == np.float64 else np.float32
    fractions = uniforms_of(words, working)
    normals = []
    for first, second in zip(fractions[::2], fractions[1::2], strict=True):
        radius = xp.sqrt(-2 * xp.log(xp.maximum(first, 1e-7)))
        angle = (second.astype(np.float64) * (2 * np.pi)).astype(working)
        normals += [xp.sin(angle) * radius, xp.cos(angle) * radius]
    return normals


def uniform(stream: Stream, count: int, dtype: Any) -> Array:
    if dtype == np.float32 and stream.is_native(count):
        return philox.first_words(stream.packed, count, dtype)
    if per_block(dtype) == 4:
        return uniforms_of([stream.words(count)], dtype)[0]
    return stream.converted(count, per_block(dtype), lambda words: uniforms_of(words, dtype))


def integers(stream: Stream, count: int, low: Array, high: Array) -> Array:
    """Values in [low, high), of the bounds' type."""
    wide = low.dtype == np.int64
    unsigned = np.uint64 if wide else np.uint32
    base, span = low.astype(unsigned), (high - low).astype(unsigned)

    def convert(words: Words) -> list[Array]:
        bits = [join(*words[:2]), join(*words[2:])] if wide else words
        return [(base + x % span).astype(low.dtype) for x in bits]

    if not wide and not stream.xp.traced and stream.is_native(count):
        words = stream.words(count)
        words -= words // span * span  # NumPy divides by a scalar far faster than it takes the rest
        return np.add(words, base, words).view(low.dtype)
    return stream.converted(count, per_block(low.dtype), convert)


def _are_many(stream: Stream, count: int, dtype: Any) -> bool:
    is_many = stream.xp.is_lazy or (count >= _MANY and not stream.xp.traced)
    return is_many and per_block(dtype) == 4


def normal(stream: Stream, count: int, dtype: Any) -> Array:
    if _are_many(stream, count, dtype):
        return draws.normals(stream.packed, count)
    return stream.converted(count, per_block(dtype), lambda w: normals_of(stream.xp, w, dtype))


def truncated_normal(stream: Stream, count: int, dtype: Any) -> Array:
    """Each group of values reads on from a block of its own, skipping the outliers."""
    if _are_many(stream, count, dtype):
        return draws.normals(stream.packed, count, BLOCKS_PER_VALUE, _TRUNCATION)
    xp, width = stream.xp, per_block(dtype)

    def has_outlier(at: Array, *columns: Array) -> Array:
        found = xp.abs(columns[0]) >= _TRUNCATION
        for column in columns[1:]:
            found = found | (xp.abs(column) >= _TRUNCATION)
        return found

    def top_up(at: Array, *columns: Array) -> list[Array]:
        at = at + np.uint64(1)
        kept = [xp.full_like(columns[0], _TRUNCATION)] * width
        for value in reversed([*columns, *normals_of(xp, stream.blocks(at), dtype)]):
            inside = xp.abs(value) < _TRUNCATION
            kept = [xp.where(inside, a, b) for a, b in zip([value, *kept], kept, strict=False)]
        return [at, *kept]

    def draw(groups: Array) -> list[Array]:
        at = groups * np.uint64(BLOCKS_PER_VALUE * width // 4)
        first = normals_of(xp, stream.blocks(at), dtype)
        return list(retry(xp, has_outlier, top_up, [at, *first])[1:])

    return stream.fill(count, width, draw)


def categorical(stream: Stream, logits: Array, samples: int) -> Array:
    """Classes for each row of logits. One that is not finite is never drawn."""
    xp, (rows, classes) = stream.xp, logits.shape
    if not rows or not samples:
        return xp.zeros((rows, samples), np.int64)
    totals = _running_totals(xp, logits)
    targets = uniform(stream, rows * samples, np.float64).reshape(rows, samples) * totals[:, -1:]
    if classes <= 4 or (xp.traced and samples <= 4):
        return xp.sum(totals[:, None, :] <= targets[:, :, None], axis=2)
    return array.sorting.places_in(xp, totals, targets, "right")


@lowerable
def _running_totals(xp: Namespace, logits: Array) -> Array:
    logits = xp.asarray(logits).astype(np.float64)
    finite = xp.isfinite(logits)
    top = xp.max(xp.where(finite, logits, -np.inf), axis=1, keepdims=True)
    return xp.cumsum(xp.where(finite, xp.exp(logits - top), 0), axis=1)


natively(_running_totals)(lambda x: draws.running_totals(x) if x.dtype.kind == "f" else None)


def permutation(stream: Stream, size: int) -> Array:
    """The order that a forward Fisher-Yates shuffle gives, worked out without making its swaps.

    Step i fixes place i to what then stands at `targets[i]`, and moves its own item there. So it
    takes the item moved by the last earlier step with that target, if there is one. The item that
    a step moves is in turn that of the last step that targeted its place.
    """
    if stream.is_native(size):
        return draws.permutation(stream.words(size))
    xp = stream.xp
    steps = xp.arange(size)
    targets = steps + stream.words(size).astype(np.int64) % (size - steps)
    mover = xp.scatter(xp.full(size, -1), xp.where(targets == steps, size, targets), steps, "max")
    moved = xp.where(mover < 0, steps, mover)
    if xp.traced:
        moved = xp.lax.while_loop(lambda x: xp.any(x[x] != x), lambda x: x[x], moved)
    else:
        while not np.array_equal(further := moved[moved], moved):
            moved = further
    by_target = xp.sort(targets * size + steps)
    target, step = by_target // size, by_target % size
    repeated = (target == xp.roll(target, 1)) & (steps > 0)
    return xp.scatter(steps, step, xp.where(repeated, moved[xp.roll(step, 1)], target))
