"""The hash functions that decide TensorFlow's buckets, as routines. All give a uint64."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.native.translator import routine

#: The seed of `murmur`, and the default key of a hashed cross.
SEED = 0xDECAFCAFFE
_MURMUR = np.uint64(0xC6A4A7935BD1E995)
_K0, _K1, _K2 = map(np.uint64, (0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F))
_SIP = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8").astype(np.uint64)
_ZERO = np.uint64(0)


def _word(data: Any, place: Any, dtype: Any = np.uint64) -> Any:
    return data[place:].view(dtype)[0].to(np.uint64)


def _right(word: Any, bits: int) -> Any:
    """A rotation."""
    return (word >> bits) | (word << 64 - bits)


def _folded(word: Any) -> Any:
    return word ^ (word >> 47)


@routine
def _tail(data: Any, size: Any) -> Any:
    """The bytes after the last whole word, as one."""
    count = size & 7
    rest = data[size - count :]
    if count >= 4:
        return _word(rest, 0, np.uint32) | _word(rest, count - 4, np.uint32) << 8 * (count - 4)
    if count:
        middle, last = count >> 1, count - 1
        return np.uint64(rest[0] | rest[middle] << 8 * middle | rest[last] << 8 * last)
    return _ZERO


def _absorbed(state: Any, word: Any) -> Any:
    return (state ^ _folded(word * _MURMUR) * _MURMUR) * _MURMUR


def _finished(state: Any) -> Any:
    return _folded(_folded(state) * _MURMUR)


@routine
def murmur(data: Any, size: Any) -> Any:
    """MurmurHash64A."""
    state = SEED ^ size * _MURMUR
    for place in range(0, size - 7, 8):
        state = _absorbed(state, _word(data, place))
    if size & 7:
        state = (state ^ _tail(data, size)) * _MURMUR
    return _finished(state)


def chained(first: Any, second: Any) -> Any:
    """One fingerprint for an ordered pair of them."""
    return _finished(_absorbed(first ^ _MURMUR, second))


def mixed(first: Any, second: Any) -> Any:
    """The older and weaker `chained`, whose shift to the right keeps the sign."""
    low = first.to(np.int64) >> 4
    return first ^ (second + np.uint64(0x9E3779B97F4A7800) + (first << 10) + low)


def _pair(first: Any, second: Any, factor: Any) -> Any:
    return _folded((second ^ _folded((first ^ second) * factor)) * factor) * factor


def _four(a: Any, b: Any, c: Any, d: Any, salt: Any, factor: Any) -> tuple[Any, Any]:
    """A part of the way to the hash of four words, and that hash."""
    part = _right(a + b, 43) + _right(c, 30) + d
    return part, _pair(part, a + _right(b + salt, 18) + c, factor)


def _half_block(data: Any, first: Any, second: Any) -> tuple[Any, Any]:
    opening, last = first + _word(data, 0), _word(data, 24)
    total = opening + _word(data, 8) + _word(data, 16)
    return total + last, _right(second + opening + last, 21) + _right(total, 44) + opening


def _block(data: Any, state: tuple[Any, ...], factor: Any, weight: int) -> tuple[Any, ...]:
    x, y, z, v0, v1, w0, w1 = state
    x = _right(x + y + v0 + _word(data, 8), 37) * factor ^ w1 * weight
    y = _right(y + v1 + _word(data, 48), 42) * factor + v0 * weight + _word(data, 40)
    z = _right(z + w0, 33) * factor
    first = _half_block(data, v1 * factor, x + w0)
    return z, y, x, *first, *_half_block(data[32:], z + w1, y + _word(data, 16))


@routine
def _long_farm(data: Any, size: Any) -> Any:
    y = 81 * _K1 + 113
    x, z = 81 * _K2 + _word(data, 0), _folded(y * _K2 + 113) * _K2
    v0 = v1 = w0 = w1 = _ZERO
    for place in range(0, size - 64, 64):
        x, y, z, v0, v1, w0, w1 = _block(data[place:], (x, y, z, v0, v1, w0, w1), _K1, 1)
    factor = _K1 + ((z & 0xFF) << 1)
    w0 += size - 1 & 63
    v0 += w0
    x, y, z, v0, v1, w0, w1 = _block(data[size - 64 :], (x, y, z, v0, v1, w0 + v0, w1), factor, 9)
    return _pair(_pair(v0, w0, factor) + _folded(y) * _K0 + z, _pair(v1, w1, factor) + x, factor)


@routine
def farm(data: Any, size: Any) -> Any:
    """FarmHash's Fingerprint64."""
    factor = _K2 + 2 * size
    if size < 4:
        if not size:
            return _K2
        low, high = data[0] + (data[size >> 1] << 8), size + (data[size - 1] << 2)
        return _folded(low * _K2 ^ high * _K0) * _K2
    if size < 8:
        opening = size + (_word(data, 0, np.uint32) << 3)
        return _pair(opening, _word(data, size - 4, np.uint32), factor)
    if size > 64:
        return _long_farm(data, size)
    first, last = _word(data, 0), _word(data, size - 8)
    if size <= 16:
        moved = first + _K2
        return _pair(_right(last, 37) * factor + moved, (_right(moved, 25) + last) * factor, factor)
    lead = first * (_K1 if size <= 32 else _K2)
    ends = last * factor, _word(data, size - 16) * _K2
    part, whole = _four(lead, _word(data, 8), *ends, _K2, factor)
    if size <= 32:
        return whole
    rest = (part + _word(data, size - 32)) * factor, (whole + _word(data, size - 24)) * factor
    return _four(_word(data, 16) * factor, _word(data, 24), *rest, lead, factor)[1]


def _sip_rounds(a: Any, b: Any, c: Any, d: Any, count: int) -> tuple[Any, ...]:
    for _ in range(count):
        a, c = a + b, c + d
        a, b, d = _right(a, 32), _right(b, 64 - 13) ^ a, _right(d, 64 - 16) ^ c
        a, c = a + d, c + b
        b, c, d = _right(b, 64 - 17) ^ c, _right(c, 32), _right(d, 64 - 21) ^ a
    return a, b, c, d


@routine
def sip(data: Any, size: Any, low_key: Any, high_key: Any) -> Any:
    """SipHash-2-4."""
    a, b, c, d = low_key ^ _SIP[0], high_key ^ _SIP[1], low_key ^ _SIP[2], high_key ^ _SIP[3]
    for place in range(0, size + 1, 8):
        word = _word(data, place) if place + 8 <= size else _tail(data, size) | size << 56
        a, b, c, d = _sip_rounds(a, b, c, d ^ word, 2)
        a ^= word
    a, b, c, d = _sip_rounds(a, b, c ^ 0xFF, d, 4)
    return a ^ b ^ c ^ d
