"""Measuring, cutting and rewriting each string."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace import native
from headrace.base import errors
from headrace.graph import Array, Dims, Fact, Namespace, Op, Tensor, dims
from headrace.graph.batching import Site
from headrace.native import texts
from headrace.ops.strings.elements import each, elementwise
from headrace.ops.strings.patterns import regex_full_match, regex_replace  # noqa: F401 for pickles

_UNIT = "unit: 'BYTE' | 'UTF8_CHAR' = 'BYTE'"
_EACH_BYTE = 0x0101010101010101

StringLength = elementwise(f"StringLength(input: string, *, {_UNIT}) -> output: int32")


def _begins_character(byte: Any) -> Any:
    return byte & 0xC0 != 0x80


@native.routine
def _characters(data: Any, size: Any) -> Any:
    count = 0
    for place in range(0, size - 7, 8):
        word = data[place:].view(np.uint64)[0]
        count += ((~word >> 7 | word >> 6) & _EACH_BYTE) * _EACH_BYTE >> 56
    for place in range(size & ~7, size):
        count += _begins_character(data[place])
    return count


@native.python_kernel
def _measure(strings: Any, in_bytes: Any, lengths: Any) -> None:
    for index in range(len(strings)):
        data, size = texts.read(strings, index)
        lengths[index] = size if in_bytes else _characters(data, size)


@StringLength.numpy
def _length(xp: Namespace, x: Array, *, unit: str) -> Array:
    lengths = np.empty(x.shape, np.int32)
    _measure(x.ravel(), unit == "BYTE", lengths)
    return lengths


def string_length(input: Any, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """The number of bytes in each string, or of characters if `unit` is "UTF8_CHAR"."""
    return StringLength(input, unit=unit, name=name)


Substr = Op(
    f"Substr(input: string, pos: T, len: T, *, T: indices, {_UNIT}) -> output: string",
    shared=["pos", "len"],
    elementwise=True,
).no_gradient()


@Substr.shape
def _substring_shape(x: Fact, start: Fact, length: Fact) -> Dims:
    try:
        dims.merge(start.dims, length.dims)
    except ValueError:
        raise ValueError("pos and len shapes must match") from None
    return dims.broadcast(x.dims, start.dims)


@native.routine
def _advanced(data: Any, size: Any, at: Any, count: Any, in_bytes: Any) -> Any:
    """The place that many units on, or the end."""
    if in_bytes:
        return at + min(count, size - at)
    while count and at < size:
        at += 1
        if at < size:
            count -= _begins_character(data[at])
    return at


@native.python_kernel
def _slice(strings: Any, starts: Any, lengths: Any, in_bytes: Any, pieces: Any) -> Any:
    """It gives the index of the first whose start is out of range, or -1."""
    for index in range(len(strings)):
        data, size = texts.read(strings, index)
        start, length = starts[min(index, len(starts) - 1)], lengths[min(index, len(lengths) - 1)]
        units = size if in_bytes or not size else 1 + _characters(data[1:], size - 1)
        if not -units <= start <= units:
            return index
        first = _advanced(data, size, 0, start + units if start < 0 else start, in_bytes)
        end = size if length < 0 else _advanced(data, size, first, length, in_bytes)
        texts.write(pieces, index, data[first:], end - first)
    return -1


@Substr.numpy
def _substring(xp: Namespace, x: Array, start: Array, length: Array, *, unit: str) -> Array:
    if start.ndim or length.ndim:
        x, start, length = np.broadcast_arrays(x, start, length)
    pieces = np.empty(x.shape, object)
    if (index := _slice(x.ravel(), start.ravel(), length.ravel(), unit == "BYTE", pieces)) < 0:
        return pieces
    raise errors.InvalidArgumentError.of(
        f"pos {start.flat[index % start.size]} out of range for string {x.flat[index][:80]!r} at "
        f"index {index}"
    )


@Substr.batched
def _batched_substr(site: Site, strings: Array, position: Array, length: Array) -> Any:
    return NotImplemented if position.ndim else site.kernel(strings, position, length)


def substr(input: Any, pos: Any, len: Any, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """Up to `len` units of each string from `pos`, which counts from the end if negative."""
    return Substr(input, pos, len, unit=unit, name=name)


StringStrip = elementwise("StringStrip(input: string) -> output: string")


@native.python_kernel
def _strip_each(strings: Any, stripped: Any) -> None:
    for index in range(len(strings)):
        texts.write(stripped, index, *texts.stripped(*texts.read(strings, index)))


@StringStrip.numpy
def _strip(xp: Namespace, x: Array) -> Array:
    stripped = np.empty(x.shape, object)
    _strip_each(x.ravel(), stripped)
    return stripped


def string_strip(input: Any, name: str | None = None) -> Tensor:
    """Each string without the white space at its ends."""
    return StringStrip(input, name=name)


@native.python_kernel
def _translate(strings: Any, table: Any, translated: Any) -> None:
    for index in range(len(strings)):
        data, size = texts.read(strings, index)
        target, has_failed = texts.blank(translated, index, size)
        if has_failed:
            return
        for place in range(size):
            target[place] = table[data[place]]


def _case_op(name: str, on_bytes: Callable[[bytes], bytes], on_text: Callable[[str], str]) -> Op:
    op = elementwise(f"{name}(input: string, *, encoding: str = '') -> output: string")
    table = np.frombuffer(on_bytes(bytes(range(256))), np.uint8)

    @op.numpy
    def kernel(xp: Namespace, x: Array, *, encoding: str) -> Array:
        xp.check(
            encoding in ("", "utf-8"),
            f"only utf-8 or '' (no encoding) is supported, received {encoding}",
        )
        if encoding:
            return each(lambda text: on_text(text.decode(errors="replace")).encode(), x)
        translated = np.empty(x.shape, object)
        _translate(x.ravel(), table, translated)
        return translated

    return op


StringLower = _case_op("StringLower", bytes.lower, str.lower)
StringUpper = _case_op("StringUpper", bytes.upper, str.upper)


def string_lower(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in lower case: ASCII letters, or all letters if `encoding` is "utf-8"."""
    return StringLower(input, encoding=encoding, name=name)


def string_upper(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in upper case: ASCII letters, or all letters if `encoding` is "utf-8"."""
    return StringUpper(input, encoding=encoding, name=name)
