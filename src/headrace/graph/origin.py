"""Where in the user's program an operation was made."""

from __future__ import annotations

import functools
import linecache
import os
import sys
from types import CodeType, FrameType

#: The user's frames, innermost first.
Origin = tuple[tuple[CodeType, int], ...]

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_NOT_THE_USERS = (_PACKAGE, "<frozen ", os.path.join(os.path.dirname(os.__file__), "contextlib"))
_DEPTH = 5


@functools.cache
def _is_the_users(filename: str) -> bool:
    return not filename.startswith(_NOT_THE_USERS)


def capture() -> Origin:
    frames: list[tuple[CodeType, int]] = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and len(frames) < _DEPTH:
        code = frame.f_code
        if _is_the_users(code.co_filename):
            frames.append((code, frame.f_lineno))
        frame = frame.f_back
    return tuple(frames)


def entries(origin: Origin) -> list[tuple[str, int, str, str]]:
    """File, line, function and source text of each frame, outermost first."""
    return [
        (code.co_filename, line, code.co_name, linecache.getline(code.co_filename, line).strip())
        for code, line in reversed(origin)
    ]


def describe(origin: Origin) -> str:
    lines = []
    for filename, line, function, text in entries(origin):
        lines.append(f'    File "{filename}", line {line}, in {function}')
        if text:
            lines.append(f"      {text}")
    return "\n".join(lines)


def brief(origin: Origin) -> str:
    """`file:line` of the innermost frame."""
    return f"{origin[0][0].co_filename}:{origin[0][1]}" if origin else "an unknown line"
