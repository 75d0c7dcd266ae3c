"""Calling a program that takes over the buffers of variables, so that no interrupt can lose them.

From the call until its results are stored, the variables have no values. Python raises an interrupt
or runs a handler only between bytecodes, so none may lie in that gap.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from itertools import chain, repeat, starmap
from typing import Any

from headrace.runtime.state.cells import Cell
from headrace.runtime.state.run import POLL_SECONDS


def call_and_store(program: Any, arguments: Sequence[Any], updated: Sequence[Cell]) -> list[Any]:
    """Gives the first results to `updated`, and returns the rest. It is one call of C code."""
    results = chain.from_iterable(starmap(_native(program) or program, [arguments]))
    any(map(setattr, updated, repeat("value"), results))
    return list(results)


def is_native(program: Any) -> bool:
    """False until its first call, and if it calls Python. Then `call_and_store` needs `shelter`."""
    return _native(program) is not None


def _native(program: Any) -> Any:
    entry = getattr(program, "_call", None)
    return entry if type(entry).__name__ == "PjitFunction" else None


def shelter(
    function: Callable[[], Any], pause: Callable[[], None], stop: Callable[[], None]
) -> Any:
    """Calls `function` in a new thread, which no signal or interrupt reaches.

    This thread calls `pause` as it waits. If it is interrupted it calls `stop`, and still waits.
    """
    results: list[Any] = []
    failures: list[BaseException] = []
    unfinished = threading.Lock()
    unfinished.acquire()

    def work() -> None:
        try:
            results.append(function())
        except BaseException as error:
            failures.append(error)
        unfinished.release()

    thread = threading.Thread(target=work, name="headrace-step", daemon=True)
    try:
        try:
            thread.start()
        except RuntimeError:  # Python 3.12 starts no thread for an exit handler
            work()
        while not unfinished.acquire(timeout=POLL_SECONDS):
            pause()
    except BaseException:
        stop()
        while thread.is_alive():
            thread.join(POLL_SECONDS)
        raise
    if failures:
        raise failures.pop()
    return results.pop()
