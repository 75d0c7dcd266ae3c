"""Runs stages that may wait for one another. They take turns in one thread until one is stuck."""

from __future__ import annotations

import heapq
import os
import threading
import time
from collections.abc import Callable, Sequence

from headrace.runtime.state.run import POLL_SECONDS, Run

#: How long Python code may keep other stages waiting before they get a thread of their own.
_PATIENCE_SECONDS = 0.5


class Scheduler:
    """One run of a plan. `after[i]` lists the stages that stage i needs."""

    def __init__(
        self, after: Sequence[set[int]], run_stage: Callable[[int], None], run: Run
    ) -> None:
        self._run_stage, self._run = run_stage, run
        self._unmet, self._unfinished = [len(needs) for needs in after], len(after)
        self._followers: list[list[int]] = [[] for _ in after]
        for index, needs in enumerate(after):
            for need in needs:
                self._followers[need].append(index)
        #: A heap, so that stages run in their order where they can.
        self._ready = [index for index, needs in enumerate(after) if not needs]
        self._changed = threading.Condition()
        self._error: BaseException | None = None
        self.last_start = time.monotonic()

    def __call__(self) -> None:
        run = self._run
        run.on_stall += (self.add_thread,)
        _WATCH.add(self)
        try:
            while True:
                self._work()
                with self._changed:
                    if self._error:
                        raise self._error
                    if not self._unfinished:
                        return
                    run.check_alive()
                    self._changed.wait(POLL_SECONDS)
        except BaseException:
            self._error = self._error or KeyboardInterrupt()
            run.abandoned = True
            raise
        finally:
            _WATCH.discard(self)
            run.on_stall = tuple(call for call in run.on_stall if call != self.add_thread)

    def _work(self) -> None:
        while True:
            with self._changed:
                if self._error or not self._ready:
                    return
                index = heapq.heappop(self._ready)
                self.last_start = time.monotonic()
            try:
                self._run_stage(index)
            except BaseException as error:
                self._error = self._error or error
                self._run.abandoned = True
            with self._changed:
                self._unfinished -= 1
                for follower in self._followers[index]:
                    self._unmet[follower] -= 1
                    if not self._unmet[follower]:
                        heapq.heappush(self._ready, follower)
                self._changed.notify_all()

    def add_thread(self) -> None:
        with self._changed:
            if self._ready and not self._error:
                threading.Thread(target=self._work, name="headrace-stage", daemon=True).start()


class _Watch:
    """A thread that notices Python code which is stuck. It lives only while there are runs."""

    def __init__(self) -> None:
        self._schedulers: set[Scheduler] = set()
        self._lock = threading.Lock()
        self._is_running = False

    def add(self, scheduler: Scheduler) -> None:
        with self._lock:
            self._schedulers.add(scheduler)
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._watch, name="headrace-watch", daemon=True).start()

    def discard(self, scheduler: Scheduler) -> None:
        with self._lock:
            self._schedulers.discard(scheduler)

    def _watch(self) -> None:
        while True:
            time.sleep(_PATIENCE_SECONDS / 2)
            with self._lock:
                schedulers = list(self._schedulers)
                self._is_running = bool(schedulers)
            if not schedulers:
                return
            for scheduler in schedulers:
                if time.monotonic() - scheduler.last_start > _PATIENCE_SECONDS:
                    scheduler.add_thread()


_WATCH = _Watch()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: vars(_WATCH).update(vars(_Watch())))
