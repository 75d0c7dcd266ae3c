"""Gets daemon threads out of XLA before Python ends, since one that returns later aborts it."""

from __future__ import annotations

import atexit
import functools
import os
import threading
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")
_PATIENCE_SECONDS = 10.0
#: An item for each call that is under way.
_calls: list[None] = []
_is_ending = False


def finished_first(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """The process waits for calls of `function` as it ends, and other threads begin no more."""

    @functools.wraps(function)
    def counted(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        _calls.append(None)
        try:
            if _is_ending and threading.current_thread() is not threading.main_thread():
                raise SystemExit  # which ends a thread without a word
            return function(*args, **kwargs)
        finally:
            _calls.pop()

    return counted


# Registered on import, so that the program's own handlers run before it.
@atexit.register
def _wait() -> None:
    global _is_ending
    _is_ending = True
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while _calls and time.monotonic() < deadline:
        time.sleep(0.001)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_calls.clear)
