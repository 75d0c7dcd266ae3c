"""Adds up where each thread's time goes, for `headrace run --profile`. Otherwise it is idle."""

from __future__ import annotations

import collections
import functools
import os
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

IS_ON = bool(os.environ.get("HEADRACE_PROFILE"))

BUILDING = "building the graph"
PLANNING = "planning steps"
COMPILING = "compiling, and loading JAX"
COMPILED = "steps compiled by XLA"
ANY_SHAPE = "steps in generated code and NumPy"
HOST = "host ops"
INPUT = "reading and waiting for input"
SESSION = "feeding, fetching and other tasks"
ACTIVITIES = (BUILDING, PLANNING, COMPILING, COMPILED, ANY_SHAPE, HOST, INPUT, SESSION)

#: Ops made less than this many seconds apart are one spell of building.
_BUILDING_PAUSE = 0.02
_Function = TypeVar("_Function", bound=Callable[..., Any])

STARTED = time.perf_counter()
#: By whether the thread is the main one, and then by activity.
seconds: dict[bool, dict[str, float]] = collections.defaultdict(
    lambda: collections.defaultdict(float)
)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.totals = seconds[threading.current_thread() is threading.main_thread()]
        self.activity: str | None = None
        self.since = self.last_op = 0.0

    def turn_to(self, activity: str | None) -> None:
        now = time.perf_counter()
        if self.activity:
            self.totals[self.activity] += now - self.since
        self.activity, self.since, self.last_op = activity, now, 0.0


_thread = _Thread()


def timed(activity: str) -> Callable[[_Function], _Function]:
    """Counts a function's time as `activity`. All that input does but compiling is input."""

    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def with_stopwatch(*args: Any, **kwargs: Any) -> Any:
            outer = _thread.activity
            _thread.turn_to(INPUT if outer == INPUT and activity != COMPILING else activity)
            try:
                return function(*args, **kwargs)
            finally:
                _thread.turn_to(outer)

        return cast(_Function, with_stopwatch) if IS_ON else function

    return decorate


def note_new_op() -> None:
    now = time.perf_counter()
    if _thread.activity is None and now - _thread.last_op < _BUILDING_PAUSE:
        _thread.totals[BUILDING] += now - _thread.last_op
    _thread.last_op = now
