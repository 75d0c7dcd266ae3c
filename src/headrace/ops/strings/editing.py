"""Measuring, cutting and rewriting each string."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.graph import Array, Dims, Fact, Namespace, Op, Tensor, dims
from headrace.graph.batching import Site
from headrace.ops.strings.elements import collect, each, elementwise

_UNIT = "unit: 'BYTE' | 'UTF8_CHAR' = 'BYTE'"
_CONTINUATIONS = bytes(range(0x80, 0xC0))  # the bytes that never begin a UTF-8 character
_CHARACTER = re.compile(rb"[\x00-\xff][\x80-\xbf]*")

StringLength = elementwise(f"StringLength(input: string, *, {_UNIT}) -> output: int32")


@StringLength.numpy
def _length(xp: Namespace, x: Array, *, unit: str) -> Array:
    if unit == "BYTE":
        return each(len, x, np.int32)
    return each(lambda text: len(text.translate(None, _CONTINUATIONS)), x, np.int32)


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


@Substr.numpy
def _substring(xp: Namespace, x: Array, start: Array, length: Array, *, unit: str) -> Array:
    def cut(index: int, text: bytes, start: int, length: int) -> bytes:
        units: Any = text if unit == "BYTE" else _CHARACTER.findall(text)
        if abs(start) > len(units):
            raise errors.InvalidArgumentError.of(
                f"pos {start} out of range for string {text[:80]!r} at index {index}"
            )
        first = start + len(units) if start < 0 else start
        piece = units[first : None if length < 0 else first + length]
        return piece if unit == "BYTE" else b"".join(piece)

    columns = np.broadcast_arrays(x, start, length)
    lists = [column.ravel().tolist() for column in columns]
    return collect(map(cut, range(columns[0].size), *lists), columns[0].shape)


@Substr.batched
def _batched_substr(site: Site, strings: Array, position: Array, length: Array) -> Any:
    return NotImplemented if position.ndim else site.kernel(strings, position, length)


def substr(input: Any, pos: Any, len: Any, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """Up to `len` units of each string from `pos`, which counts from the end if negative."""
    return Substr(input, pos, len, unit=unit, name=name)


StringStrip = elementwise("StringStrip(input: string) -> output: string")
StringStrip.numpy(lambda xp, x: each(bytes.strip, x))


def string_strip(input: Any, name: str | None = None) -> Tensor:
    """Each string without the white space at its ends."""
    return StringStrip(input, name=name)


def _case_op(name: str, on_bytes: Callable[[bytes], bytes], on_text: Callable[[str], str]) -> Op:
    op = elementwise(f"{name}(input: string, *, encoding: str = '') -> output: string")

    @op.numpy
    def kernel(xp: Namespace, x: Array, *, encoding: str) -> Array:
        xp.check(
            encoding in ("", "utf-8"),
            f"only utf-8 or '' (no encoding) is supported, received {encoding}",
        )
        if not encoding:
            return each(on_bytes, x)
        return each(lambda text: on_text(text.decode(errors="replace")).encode(), x)

    return op


StringLower = _case_op("StringLower", bytes.lower, str.lower)
StringUpper = _case_op("StringUpper", bytes.upper, str.upper)


def string_lower(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in lower case: ASCII letters, or all letters if `encoding` is "utf-8"."""
    return StringLower(input, encoding=encoding, name=name)


def string_upper(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in upper case: ASCII letters, or all letters if `encoding` is "utf-8"."""
    return StringUpper(input, encoding=encoding, name=name)


@functools.lru_cache(256)
def _compiled(pattern: bytes) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise errors.InvalidArgumentError.of(
            f"Invalid pattern: {pattern.decode(errors='replace')}, error: {reason}. Patterns are "
            "in RE2's syntax, which has no look-around or back-references."
        ) from None


def _matches(x: Array, pattern: bytes) -> Array:
    expression = _compiled(pattern)
    return each(lambda text: expression.fullmatch(text) is not None, x, bool)


_LITERAL = re.compile(rb"[^\\^$.|?*+()\[\]{}\x80-\xff]+")


def _replaced(x: Array, pattern: bytes, rewrite: bytes, everywhere: bool) -> Array:
    if _LITERAL.fullmatch(pattern) and b"\\" not in rewrite:
        return each(lambda text: text.replace(pattern, rewrite, -1 if everywhere else 1), x)
    expression = _compiled(pattern)
    # Literal text and what follows a backslash alternate.
    template = re.split(rb"\\([0-9\\])", rewrite)
    highest = max((int(piece) for piece in template[1::2] if piece.isdigit()), default=0)
    if highest > expression.groups:
        raise errors.InvalidArgumentError.of(
            f"The rewrite refers to group {highest}, but the pattern has {expression.groups}."
        )

    def replace(text: bytes) -> bytes:
        pieces, done = [], None
        for match in expression.finditer(text):
            start, end = match.span()
            if start == end and (start == done or (start < len(text) and text[start] >> 6 == 2)):
                continue  # RE2 puts no empty match right after another, or inside a character
            pieces.append(text[done:start])
            for place, piece in enumerate(template):
                is_group = place % 2 and piece.isdigit()
                pieces.append((match.group(int(piece)) or b"") if is_group else piece)
            done = end
            if not everywhere:
                break
        return b"".join([*pieces, text[done:]])

    return each(replace, x)


def _scalar_arguments(x: Fact, *arguments: Fact) -> Dims:
    for argument in arguments:
        dims.with_rank(argument.dims, 0)
    return x.dims


RegexFullMatch = elementwise(
    "RegexFullMatch(input: string, pattern: string) -> output: bool", "pattern"
)
RegexFullMatch.shape(_scalar_arguments)
RegexFullMatch.numpy(lambda xp, x, pattern: _matches(x, pattern.item()))

StaticRegexFullMatch = elementwise(
    "StaticRegexFullMatch(input: string, *, pattern: str) -> output: bool"
)
StaticRegexFullMatch.numpy(lambda xp, x, *, pattern: _matches(x, pattern.encode()))

_GLOBAL = "replace_global: bool = True"
RegexReplace = elementwise(
    f"RegexReplace(input: string, pattern: string, rewrite: string, *, {_GLOBAL})"
    " -> output: string",
    "pattern",
    "rewrite",
)
RegexReplace.shape(_scalar_arguments)
RegexReplace.numpy(
    lambda xp, x, old, new, *, replace_global: _replaced(x, old.item(), new.item(), replace_global)
)

StaticRegexReplace = elementwise(
    f"StaticRegexReplace(input: string, *, pattern: str, rewrite: str, {_GLOBAL}) -> output: string"
)
StaticRegexReplace.numpy(
    lambda xp, x, *, pattern, rewrite, replace_global: _replaced(
        x, pattern.encode(), rewrite.encode(), replace_global
    )
)


def regex_full_match(input: Any, pattern: Any, name: str | None = None) -> Tensor:
    """Whether the whole of each string matches `pattern`, which is in RE2's syntax."""
    if isinstance(pattern, str):
        return StaticRegexFullMatch(input, pattern=pattern, name=name)
    return RegexFullMatch(input, pattern, name=name)


def regex_replace(
    input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: str | None = None
) -> Tensor:
    r"""Each string with `rewrite` for every match, or for the first. `\1` stands for a group."""
    if isinstance(pattern, str) and isinstance(rewrite, str):
        return StaticRegexReplace(
            input, pattern=pattern, rewrite=rewrite, replace_global=replace_global, name=name
        )
    return RegexReplace(input, pattern, rewrite, replace_global=replace_global, name=name)
