"""The hash functions that decide TensorFlow's buckets, on whole arrays. Results are uint64."""

from __future__ import annotations

import struct
from collections.abc import Sequence

import numpy as np

from headrace.ops.strings.elements import each

#: The seed of `murmur`, and the default key of a hashed cross.
SEED = 0xDECAFCAFFE
_MULTIPLIER = np.uint64(0xC6A4A7935BD1E995)


def fingerprints(strings: np.ndarray) -> np.ndarray:
    """FarmHash's Fingerprint64."""
    import farmhash

    return each(farmhash.Fingerprint64, strings, np.uint64)


def keyed(strings: np.ndarray, key: Sequence[int]) -> np.ndarray:
    """SipHash-2-4."""
    import siphashc

    secret = struct.pack("<QQ", *(word % 2**64 for word in key))
    return each(lambda text: siphashc.siphash(secret, text), strings, np.uint64)


def _folded(words: np.ndarray) -> np.ndarray:
    return words ^ (words >> np.uint64(47))


def _absorbed(state: np.ndarray, words: np.ndarray) -> np.ndarray:
    return (state ^ (_folded(words * _MULTIPLIER) * _MULTIPLIER)) * _MULTIPLIER


def _finished(state: np.ndarray) -> np.ndarray:
    return _folded(_folded(state) * _MULTIPLIER)


def murmur(strings: np.ndarray) -> np.ndarray:
    """MurmurHash64A. All the strings take in their first word together, then their second..."""
    texts = strings.ravel().tolist()
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    whole = lengths // 8
    words = np.frombuffer(b"".join(text + bytes(8 - len(text) % 8) for text in texts), "<u8")
    starts = np.cumsum(whole + 1) - (whole + 1)
    state = np.uint64(SEED) ^ (lengths.astype(np.uint64) * _MULTIPLIER)
    active = np.arange(len(texts))
    for step in range(whole.max(initial=0)):
        active = active[whole[active] > step]
        state[active] = _absorbed(state[active], words[starts[active] + step])
    state = np.where(lengths % 8, (state ^ words[starts + whole]) * _MULTIPLIER, state)
    return _finished(state).reshape(strings.shape)


def chained(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One fingerprint for an ordered pair of them."""
    return _finished(_absorbed(first ^ _MULTIPLIER, second))


def mixed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The older and weaker `chained`, whose shift to the right keeps the sign."""
    low = (first.view(np.int64) >> 4).view(np.uint64)
    return first ^ (second + np.uint64(0x9E3779B97F4A7800) + (first << np.uint64(10)) + low)
