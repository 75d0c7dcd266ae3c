"""One call of `Session.run`, as the executors and host kernels see it."""

from __future__ import annotations

import contextvars
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from headrace.base import errors
from headrace.runtime.ir import Node, Value
from headrace.runtime.state import Store

EXECUTOR_VARIABLE = "HEADRACE_EXECUTOR"
_forked_from_jax = False


def _after_fork() -> None:
    global _forked_from_jax
    _forked_from_jax = "jax" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def xla_is_usable() -> bool:
    """XLA's threads do not survive a fork, and it would wait for them for ever."""
    return not _forked_from_jax


def chosen_executor() -> str:
    choice = os.environ.get(EXECUTOR_VARIABLE) or "auto"
    if choice not in ("auto", "numpy", "xla"):
        raise ValueError(f"{EXECUTOR_VARIABLE} is {choice!r}; set it to auto, numpy or xla.")
    return choice


@dataclass
class Runtime:
    """What all the runs of a session share."""

    store: Store = field(default_factory=Store)
    executor: str = field(default_factory=chosen_executor)
    closed: bool = False


class Event(NamedTuple):
    """One stage of a traced run. `executor` is "xla", "numpy" (a cold segment) or "host"."""

    executor: str
    nodes: list[Node]
    start: float
    end: float


class Run:
    """The `Context` of host kernels."""

    deadline: float | None = None
    #: A list, when the run is traced.
    events: list[Event] | None = None
    #: An estimate, in seconds, of what NumPy has done so far. It decides what is compiled.
    work = 0.0
    #: False inside a segment that is on its way to being compiled as a whole.
    may_compile = True

    def __init__(self, runtime: Runtime, timeout_in_ms: int = 0) -> None:
        self.runtime = runtime
        self.caller = contextvars.copy_context()
        if timeout_in_ms > 0:
            self.timeout_in_ms = timeout_in_ms
            self.deadline = time.monotonic() + timeout_in_ms / 1000

    def resource(self, key: Any, create: Callable[[], Any]) -> Any:
        return self.runtime.store.resource(key, create)

    def check_alive(self) -> None:
        if self.runtime.closed:
            raise errors.CancelledError.of("Session has been closed.")
        if self.deadline is not None and time.monotonic() > self.deadline:
            raise errors.DeadlineExceededError.of(
                f"Timed out: the run took longer than its limit of {self.timeout_in_ms} ms."
            )


class Runner(Protocol):
    """Computes `outputs` from the values of `inputs`."""

    inputs: list[Value]
    outputs: list[Value]

    def __call__(self, arguments: list[Any], run: Run) -> list[Any]: ...
