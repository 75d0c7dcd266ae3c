"""The threads that help with large records, and with compiling, whenever a core is free."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from headrace.base import arithmetic
from headrace.native import pool

_IDLE_SECONDS = 1.0
_Result = TypeVar("_Result")


class _Job:
    def __init__(self, function: Callable[[int], None], count: int, most_helpers: int) -> None:
        self._function, self._numbers = function, iter(range(count))
        self.most_helpers, self.helpers = most_helpers, 0
        self.is_open = True
        self.error: BaseException | None = None

    def work(self, goes_on: Callable[[], bool]) -> None:
        try:
            while self.is_open and goes_on():
                if (number := next(self._numbers, None)) is None:
                    self.is_open = False
                else:
                    self._function(number)
        except BaseException as error:
            self.is_open, self.error = False, self.error or error


class _Crew:
    def __init__(self) -> None:
        self._lock = threading.RLock()  # unlike a condition's, its `with` survives any interrupt
        self._changed = threading.Condition(self._lock)
        self._jobs: list[_Job] = []
        self._threads = self._busy = 0

    def share(self, job: _Job) -> None:
        with self._lock:
            self._jobs.append(job)
            self._busy += 1
            self._changed.notify_all()
        try:
            self._hire()
            job.work(lambda: True)
        finally:
            with self._lock:
                job.is_open = False
                self._jobs.remove(job)
                self._busy -= 1
                self._changed.notify_all()
                self._changed.wait_for(lambda: not job.helpers)

    def _hire(self) -> None:
        with self._lock:
            wanted = min(sum(job.most_helpers for job in self._jobs), pool.thread_count() - 1)
            while self._threads < wanted:
                threading.Thread(target=self._help, name="headrace-records", daemon=True).start()
                self._threads += 1

    def _next_job(self) -> _Job | None:
        if self._busy >= pool.thread_count():
            return None
        return next((j for j in self._jobs if j.is_open and j.helpers < j.most_helpers), None)

    def _help(self) -> None:
        with pool.alone():
            while self._help_once():
                pass

    def _help_once(self) -> bool:
        with self._lock:
            if not (job := self._changed.wait_for(self._next_job, _IDLE_SECONDS)):
                self._threads -= 1
                return False
            job.helpers += 1
            self._busy += 1
        job.work(lambda: self._busy <= pool.thread_count())
        with self._lock:
            job.helpers -= 1
            self._busy -= 1
            self._changed.notify_all()
        return True


_crew = _Crew()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_crew.__init__)  # type: ignore[misc]


def for_each(function: Callable[[int], None], count: int, threads: int) -> None:
    """`function(n)` for all of `range(count)`, in this thread and up to `threads` in all."""
    job = _Job(function, count, min(threads, count) - 1)
    if job.most_helpers > 0:
        with pool.alone():
            _crew.share(job)
    else:
        job.work(lambda: True)
    if job.error:
        raise job.error


def results(functions: Sequence[Callable[[], _Result]]) -> list[_Result]:
    """Of calling each, on every core."""
    found: dict[int, _Result] = {}

    def call(number: int) -> None:
        found[number] = functions[number]()

    arithmetic.quietly(for_each)(call, len(functions), pool.thread_count())
    return [found[number] for number in range(len(functions))]
