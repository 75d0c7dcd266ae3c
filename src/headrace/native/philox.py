"""Philox 4x32-10 (Salmon et al., 2011). A stream is three uint64: key, series and first block."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.native import functions, memory
from headrace.native.code import counting
from headrace.native.kernels import kernel
from headrace.native.launching import launcher
from headrace.native.translator import routine

HALF, LOW = np.uint64(32), np.uint64(0xFFFFFFFF)
_MULTIPLIERS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
#: What each round adds to the two halves of the key.
KEY_STEPS = np.arange(10, dtype=np.uint64) * np.array([[0x9E3779B9], [0xBB67AE85]], np.uint64)
_WORK_PER_BLOCK = 20


def rounds(keys: Sequence[Any], counter_low: Any, counter_high: Any) -> tuple[Any, ...]:
    """The words for each 128-bit counter, held in uint64: of NumPy, JAX or generated code."""
    a, b = counter_low, counter_low >> HALF
    c, d = counter_high, counter_high >> HALF
    for turn in range(10):
        left, right = (a & LOW) * _MULTIPLIERS[0], (c & LOW) * _MULTIPLIERS[1]
        a, b = (right >> HALF) ^ b ^ keys[0][turn], right
        c, d = (left >> HALF) ^ d ^ keys[1][turn], left
    return a, b, c, d


def block(stream: memory.Pointer, number: Any) -> list[Any]:
    """In generated code: the uint32 words of a block, or of a vector of them."""
    halves = zip((stream[0], stream[0] >> HALF), KEY_STEPS, strict=True)
    keys = [[half + step for step in steps] for half, steps in halves]
    return [word.to(np.uint32) for word in rounds(keys, stream[2] + number, stream[1])]


def fractions(words: Sequence[Any], dtype: Any) -> list[Any]:
    """In generated code: values in [0, 1), whose mantissas are the low bits of the words."""
    if dtype == np.float32:
        return [(word & 2**23 - 1).to(np.int32).to(dtype) * 2.0**-23 for word in words]
    pairs = zip(words[::2], words[1::2], strict=True)
    bits = [(high.to(np.int64) << 32 | low.to(np.int64)) & 2**52 - 1 for high, low in pairs]
    return [x.to(dtype) * 2.0**-52 for x in bits]


def blocks_at_once() -> int:
    return 2 * functions.lanes(np.uint64)


def _interleaved(x: Any, y: Any) -> Any:
    lanes = x.type.lanes
    return x.shuffled(y, [at // 2 + at % 2 * lanes for at in range(2 * lanes)])


@routine
def store_blocks(out: Any, first: Any, stop: Any, columns: Any) -> None:
    """Puts the four values of each of a vector of blocks, as far as block `stop`."""
    (a, b, c, d), lanes = columns, columns[0].type.lanes
    values = _interleaved(_interleaved(a, c), _interleaved(b, d))
    if first + lanes <= stop:
        out[4 * first] = values
    else:
        out.store(4 * first, values, memory.first_lanes(4 * (stop - first), 4 * lanes))


@kernel
def _fill(start: Any, stop: Any, stream: Any, out: Any) -> None:
    lanes = blocks_at_once()
    for first in range(start, stop, lanes):
        words = block(stream, counting(stream.dtype, range(lanes)) + first)
        store_blocks(
            out, first, stop, fractions(words, out.dtype) if out.dtype.kind == "f" else words
        )


def first_words(stream: np.ndarray, count: int, dtype: Any = np.uint32) -> np.ndarray:
    """As they are, or as the float32 values in [0, 1) that they stand for."""
    blocks, on = -(-count // 4), launcher(stream)
    out = on.empty((4 * blocks,), dtype)
    on.spread(_fill, blocks, _WORK_PER_BLOCK * blocks, on.contiguous(stream), out)
    return out[:count]


@kernel
def _choose(start: Any, stop: Any, stream: Any, numbers: Any, out: Any) -> None:
    lanes = blocks_at_once()
    for first in range(start, stop, lanes):
        mask = memory.first_lanes(stop - first, lanes)
        for place, word in enumerate(block(stream, numbers.load(first, lanes, mask))):
            if first + lanes <= stop:
                out[place * len(numbers) + first] = word
            else:
                out.store(place * len(numbers) + first, word, mask)


def words_of(stream: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """The four words of the blocks with these uint64 numbers, along a new first axis."""
    on, size = launcher(stream), numbers.size
    out = on.empty((4, *numbers.shape), np.uint32)
    on.spread(_choose, size, _WORK_PER_BLOCK * size, *map(on.contiguous, (stream, numbers)), out)
    return out
