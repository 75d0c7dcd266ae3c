"""Matching and replacing by regular expressions, in RE2's syntax."""

from __future__ import annotations

import functools
import re
from typing import Any

from headrace.base import errors
from headrace.graph import Array, Dims, Fact, Tensor, dims
from headrace.ops.strings.elements import each, elementwise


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
