"""One call of `Session.run`, as the executors and host kernels see it."""

from __future__ import annotations

import contextvars
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from headrace.base import errors
from headrace.runtime.state import compile_time
from headrace.runtime.state.cells import Store
from headrace.runtime.state.signals import Postponement

#: How often a wait looks for a timeout or a closed session.
POLL_SECONDS = 0.05
#: Stands in for the postponement of a run that has none, since it writes no variables.
NO_POSTPONEMENT = Postponement()
_KEPT_HINTS = 16  # one for each tower; a loop may give any number
_forked_from_jax = False


def _after_fork() -> None:
    global _forked_from_jax
    _forked_from_jax = "jax" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def xla_is_usable() -> bool:
    """XLA's threads do not survive a fork, and it would wait for them for ever."""
    return not _forked_from_jax


class Owner(Protocol):
    """What all the runs of a session share."""

    store: Store
    #: "auto", "numpy", "native" or "xla".
    executor: str
    closed: bool

    def function(self, body: Any) -> Callable[..., list[Any]]: ...


class Event(NamedTuple):
    """One stage of a traced run. `executor` is "xla", "numpy" (a cold segment) or "host"."""

    executor: str
    nodes: list[Any]
    start: float
    end: float
    #: One for each op, unless the stage is compiled.
    parts: Sequence[Event] = ()


class Run:
    """The `Context` of host kernels."""

    deadline: float | None = None
    #: Whether it has a timeout, here or on the client whose run it is part of.
    is_timed = False
    #: For each other process that works on it, a call that asks for its `compile_time.within`.
    compile_times: frozenset[Callable[[float, Run], float]] = frozenset()
    signals = NO_POSTPONEMENT
    #: A list, when the run is traced.
    events: list[Event] | None = None
    #: An estimate, in seconds, of what NumPy has done so far. It decides what is compiled.
    work = 0.0
    #: False inside a segment that is on its way to being compiled as a whole.
    may_compile = True
    #: What to call when an op is about to wait, so that the other stages go on.
    on_stall: tuple[Callable[[], None], ...] = ()
    #: Set once one stage has failed, to end those in other threads.
    abandoned = False
    #: Whether to wait for a compiled update that has no results and cannot fail.
    awaits_updates = True
    #: The latest arguments of `expect`.
    expected: tuple[tuple[Sequence[Any], Callable[[], Any]], ...] = ()
    #: The client's run, if this is one task's part of it in the same process.
    parent: Run | None = None

    def __init__(self, runtime: Owner, timeout_in_ms: int = 0) -> None:
        self.runtime = runtime
        self.caller = contextvars.copy_context()
        if timeout_in_ms:
            self.limit(timeout_in_ms)

    def limit(self, timeout_in_ms: int) -> None:
        """Give the run a timeout, if it has none."""
        if timeout_in_ms > 0 and self.deadline is None:
            self.timeout_in_ms, self._start, self.is_timed = timeout_in_ms, time.monotonic(), True
            self.deadline = self._start + timeout_in_ms / 1000

    def part(self, runtime: Owner) -> Run:
        """The run of one task's part of this one."""
        part = Run(runtime)
        part.parent, part.is_timed = self, self.is_timed
        part.events, part.signals = self.events, self.signals
        return part

    def execute(self, plan: Callable[[list[Any], Run], list[Any]], arguments: list[Any]) -> Any:
        try:
            results = plan(arguments, self)
        except Exception as error:
            if not self.runtime.closed or isinstance(error, errors.CancelledError):
                raise
        else:
            if not self.runtime.closed:
                return results
        # Whatever it gave, it may have found its variables gone.
        raise errors.CancelledError.of("Session has been closed.")

    def resource(self, key: Any, create: Callable[[], Any]) -> Any:
        return self.runtime.store.resource(key, create)

    def function(self, body: Any) -> Callable[..., list[Any]]:
        return self.runtime.function(body)

    def expect(self, given: Sequence[Any], peek: Callable[[], Any]) -> None:
        self.expected = (*self.expected[-_KEPT_HINTS:], (given, peek))

    def call_program(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self.signals.suspend()
        return self.caller.copy().run(function, *arguments)

    def wait(self, condition: threading.Condition, is_over: Callable[[], Any]) -> None:
        while not is_over():
            self.stall()
            condition.wait(POLL_SECONDS)
            self.check_alive()  # first, so that a run which has been given up takes nothing

    def stall(self) -> None:
        for call in self.on_stall:
            call()
        if self.parent:
            self.parent.stall()

    def check_alive(self) -> None:
        if self.parent:
            self.parent.check_alive()
        if self.abandoned:
            raise errors.CancelledError.of("Another op of this run has failed.")
        if self.runtime.closed:
            raise errors.CancelledError.of("Session has been closed.")
        if self.deadline is not None and (now := time.monotonic()) > self.deadline:
            spent = now - self._start
            elsewhere = [ask(spent, self) for ask in self.compile_times]
            excused = max([compile_time.within(spent), *elsewhere])
            self.deadline = self._start + self.timeout_in_ms / 1000 + excused
            if now > self.deadline:
                raise errors.DeadlineExceededError.of(
                    f"Timed out: the run took longer than its limit of {self.timeout_in_ms} ms."
                )
        self.signals.deliver_overdue()
