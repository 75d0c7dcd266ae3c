"""Running a few steps that Ctrl-C must not cut short, and that a signal handler must not enter.

Python runs signal handlers in the main thread only. So that thread hands the steps to another and
waits. A handler that wants the same thing, as one that saves in the middle of a save does, then
takes its turn like any other thread.
"""

import _thread
import os
import sys
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

_R = TypeVar("_R")


class _Turns:
    """A lock for each thing that is being changed, and what the main thread is waiting for."""

    def __init__(self) -> None:
        self.awaited: list[_Job[Any]] = []
        self._guard = threading.RLock()
        self._locks: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()

    def take(self, subject: Hashable, steps: Callable[[], _R]) -> _R:
        with self._guard:
            lock = self._locks.setdefault(subject, threading.RLock())
        with lock:
            return steps()


class _Job(Generic[_R]):
    def __init__(self, subject: Hashable, steps: Callable[[], _R]) -> None:
        self.subject, self.is_wanted, self.working = subject, True, threading.RLock()
        self._steps = steps
        self._results: list[_R] = []
        self._failures: list[BaseException] = []

    def do_once(self) -> None:
        with self.working:
            is_wanted, self.is_wanted = self.is_wanted, False
            try:
                if is_wanted:
                    self._results.append(_TURNS.take(self.subject, self._steps))
            except BaseException as error:
                self._failures.append(error)

    def result(self) -> _R:
        if self._failures:
            raise self._failures.pop()
        return self._results[0]


_TURNS = _Turns()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: vars(_TURNS).update(vars(_Turns())))


def uninterrupted(subject: Hashable, steps: Callable[[], _R]) -> _R:
    """Call `steps` once no other thread is changing `subject`.

    An interrupt is raised before they begin or after they end. Only a second one does not wait.
    """
    if sys.is_finalizing():  # no other thread runs any more
        return steps()
    if threading.get_ident() != threading.main_thread().ident:
        return _TURNS.take(subject, steps)
    job, finished, before = _Job(subject, steps), threading.Lock(), _TURNS.awaited

    def work() -> None:
        # Those before it were asked for by the code that a signal handler has interrupted.
        for each in [*before, job]:
            if each.subject == subject:
                each.do_once()
        finished.release()

    finished.acquire()
    try:
        _TURNS.awaited = [*before, job]
        if not _start(work):
            work()
        finished.acquire()
        _TURNS.awaited = before
    except BaseException:
        job.is_wanted, _TURNS.awaited = False, before
        with job.working:
            raise
    return job.result()


def _start(work: Callable[[], None]) -> bool:
    try:
        # Not `threading.Thread`, which takes locks that the interrupted code may be holding.
        _thread.start_new_thread(work, ())
    except RuntimeError:  # Python 3.12 starts no thread for an exit handler
        return False
    return True
