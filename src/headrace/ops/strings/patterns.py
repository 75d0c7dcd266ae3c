"""Matching and replacing by regular expressions, in RE2's syntax."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from headrace.base import errors
from headrace.graph import Array, Dims, Fact, Tensor, dims
from headrace.ops.strings.elements import each, elementwise
from headrace.ops.strings.programs import Program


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


@functools.lru_cache(256)
def _program(pattern: bytes, is_whole: bool) -> Program | None:
    return Program.of(pattern, is_whole, _compiled)


def _matches(x: Array, pattern: bytes) -> Array:
    expression = _compiled(pattern)

    def matches(text: bytes) -> bool:
        return expression.fullmatch(text) is not None

    program = _program(pattern, True)
    return _completed(x, program.matches(x.ravel()), matches) if program else each(matches, x, bool)


def _completed(x: Array, done: tuple[Array, Array], function: Callable[[bytes], Any]) -> Array:
    """What a program gave, with the `function` of each string that it left."""
    results, is_left = done
    if is_left.any():
        results[is_left] = each(function, x.ravel()[is_left], results.dtype)
    return results.reshape(x.shape)


_LITERAL = re.compile(rb"[^\\^$.|?*+()\[\]{}\x80-\xff]+")


def _replaced(x: Array, pattern: bytes, rewrite: bytes, everywhere: bool) -> Array:
    if _LITERAL.fullmatch(pattern) and b"\\" not in rewrite:
        return each(lambda text: text.replace(pattern, rewrite, -1 if everywhere else 1), x)
    expression = _compiled(pattern)
    # Literal text and what follows a backslash alternate.
    parts = enumerate(re.split(rb"\\([0-9\\])", rewrite))
    template = [int(part) if place % 2 and part.isdigit() else part for place, part in parts]
    highest = max((piece for piece in template if isinstance(piece, int)), default=0)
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
            pieces += [(match.group(p) or b"") if isinstance(p, int) else p for p in template]
            done = end
            if not everywhere:
                break
        return b"".join([*pieces, text[done:]])

    if program := _program(pattern, False):
        return _completed(x, program.replaced(x.ravel(), template, everywhere), replace)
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
