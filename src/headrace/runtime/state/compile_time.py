"""When this process has been compiling. That time is nobody's step, so no timeout counts it."""

from __future__ import annotations

import collections
import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator

from headrace.base import logging

_UNANNOUNCED_SECONDS = 4.0
#: The start and end of each recent spell, in the order of their starts.
_spells: collections.deque[list[float]] = collections.deque(maxlen=1024)


@contextlib.contextmanager
def counted() -> Iterator[None]:
    spell = [time.monotonic(), math.inf]
    try:
        _spells.append(spell)
        yield
    finally:
        spell[1] = time.monotonic()


@contextlib.contextmanager
def announced(message: Callable[[], str]) -> Iterator[None]:
    """Logs the message if this takes so long that the program would seem to be stuck."""
    timer = threading.Timer(_UNANNOUNCED_SECONDS, lambda: logging.warning("%s", message()))
    timer.daemon = True
    try:
        with contextlib.suppress(RuntimeError):  # Python 3.12 starts no thread for an exit handler
            timer.start()
        yield
    finally:
        timer.cancel()


def within(seconds: float) -> float:
    """For how much of that many latest seconds any thread was compiling."""
    now = time.monotonic()
    total, reached = 0.0, now - seconds
    for start, end in _spells.copy():
        if (end := min(end, now)) > reached:
            total, reached = total + end - max(start, reached), end
    return total


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_spells.clear)
