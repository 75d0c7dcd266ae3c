"""Makes a signal wait for a step that has begun to write variables, as it does in TensorFlow.

Python runs a handler between any two bytecodes. One that saves the model, or raises into code that
does, would find some variables updated and others not. So for the length of such a run the handlers
are wrapped, and from its first write the wrappers only take note.
"""

from __future__ import annotations

import _signal  # `signal` takes a microsecond a call to wrap its results in enums
import contextlib
import ctypes
import functools
import os
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from headrace.base import arithmetic

#: After this long a signal waits only for the next pause, and a second one waits for nothing.
PATIENCE_SECONDS = 1.0

_NAMES = "INT TERM HUP QUIT ALRM USR1 USR2 XCPU VTALRM PROF BREAK"
#: Those by which programs are told to stop, or to save.
_NUMBERS = [getattr(_signal, n) for name in _NAMES.split() if hasattr(_signal, n := f"SIG{name}")]
_Action = ctypes.c_char * 256  # C's struct sigaction, with room to spare
_sigaction = ctypes.PyDLL(None).sigaction if os.name == "posix" else lambda *arguments: None

Handler = Callable[[int, FrameType | None], Any]


class Postponement:
    """The signals that arrive during one run. Any thread may say that it `is_writing`."""

    is_writing = False
    _due = 0.0
    #: What a handler has raised inside a kernel or the compiler, which may take it for their own.
    _raised: BaseException | None = None

    def __init__(self) -> None:
        self._waiting: dict[int, Callable[[], Any]] = {}

    def around(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if not _is_main_thread():
            return function(*arguments)
        wrapped: list[tuple[int, Handler, Handler, Any]] = []
        try:
            for number in _NUMBERS:
                if callable(handler := _signal.getsignal(number)):
                    # A C library may have put its own handler in front of Python's.
                    _sigaction(number, None, action := _Action())
                    wrapper = functools.partial(self._arrive, handler)
                    wrapper.__wrapped__ = handler  # type: ignore[attr-defined]
                    wrapped.append((number, handler, wrapper, action))
                    _signal.signal(number, wrapper)
            result = function(*arguments)
            self._end(wrapped)
        except BaseException:
            self._end(wrapped)
            raise
        return result

    def _arrive(self, handler: Handler, number: int, frame: FrameType | None) -> None:
        call = functools.partial(handler, number, frame)
        if not self.is_writing:
            try:
                call()
            except BaseException as error:
                self._raised = error if arithmetic.wrapper.get() else None
                raise
        elif not self._waiting:
            self._waiting[number], self._due = call, time.monotonic() + PATIENCE_SECONDS
        else:
            self._waiting[number] = call
            self.deliver_overdue()

    def _end(self, wrapped: list[tuple[int, Handler, Handler, Any]]) -> None:
        self.is_writing = False
        for number, handler, wrapper, action in wrapped:
            if _signal.getsignal(number) is wrapper:  # a py_func may have chosen another
                _signal.signal(number, handler)
                _sigaction(number, action, None)
        if self._waiting:
            self._deliver()
        if self._raised:
            error, self._raised = self._raised, None
            raise error from error.__cause__

    def deliver_overdue(self) -> None:
        if self._waiting and time.monotonic() > self._due and _is_main_thread():
            self._deliver()

    def suspend(self) -> None:
        """Until the next write. It is for the program's own code, which may take any time."""
        if _is_main_thread():
            self.is_writing = False
            if self._waiting:
                self._deliver()

    def _deliver(self) -> None:
        waiting, self._waiting = self._waiting, {}
        with contextlib.ExitStack() as calls:  # each runs, even if one before it raises
            for call in reversed(waiting.values()):
                calls.callback(call)


def _is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident
