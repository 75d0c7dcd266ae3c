"""Looks after the tasks of a job: restarts those that fail, and ends the rest in time."""

from __future__ import annotations

import collections
import os
import queue
import signal
import time
from collections.abc import Callable, Mapping
from typing import Protocol

from headrace.cli.launch.console import Console
from headrace.cli.launch.host import Event, Exit, Host, Lost, Output
from headrace.cli.launch.job import PS, Job, Task

#: The pause before a restart grows by this much with each failure of the task.
_RESTART_PAUSE_SECONDS = 0.25
#: How long the workers have to save their work after Ctrl-C.
_INTERRUPT_GRACE_SECONDS = 30
_POLL_SECONDS = 0.1
_LOST_STATUS = 1


class Place(Protocol):
    """Where a task runs: a `Host`, here or on another machine."""

    address: str

    def start(self, arguments: list[str], variables: dict[str, str], folder: str) -> None: ...

    def interrupt(self) -> None: ...

    def stop(self) -> None: ...

    def close(self) -> None: ...


Report = Callable[[Event], None]
Placement = Callable[[list[Task], Report], Mapping[Task, Place]]


def on_this_machine(tasks: list[Task], report: Report) -> dict[Task, Host]:
    return {task: Host(task, "127.0.0.1", report) for task in tasks}


def launch(job: Job, place: Placement, console: Console) -> int:
    """Run the job, and give the status of its workers: 0, or that of the task that ended it."""
    failures: collections.Counter[Task] = collections.Counter()
    for restarts in range(job.max_restarts + 1):
        if restarts:
            # The tasks know each other by address, so one cannot move without all starting anew.
            console.say(f"Restarting the whole cluster ({restarts} of {job.max_restarts}).")
        status = _Cluster(job, console, failures).run(place)
        if status is not None:
            return status
    console.say("No restarts are left.")
    return _LOST_STATUS


def _describe(status: int) -> str:
    if status - 128 in signal.Signals.__members__.values():
        return f"was killed by {signal.Signals(status - 128).name}"
    return f"failed with status {status}"


class _Cluster:
    """The life of the tasks at one set of addresses."""

    def __init__(self, job: Job, console: Console, failures: collections.Counter[Task]) -> None:
        self._job, self._console, self._failures = job, console, failures
        #: What the tasks report, and the numbers of the signals that we get.
        self._events: queue.SimpleQueue[Exit | Lost | int] = queue.SimpleQueue()
        self._running: set[Task] = set()
        #: When each task that is waiting for its start is due.
        self._due = dict.fromkeys(job.tasks, 0.0)
        self._status: int | None = 0
        #: Set once the job is being ended early: when all that is left is stopped.
        self._deadline: float | None = None

    def run(self, place: Placement) -> int | None:
        """The job's status, or None if a machine was lost."""
        self._places = place(self._job.tasks, self._report)
        self._addresses = {task: place.address for task, place in self._places.items()}
        for job, addresses in self._job.cluster(self._addresses).items():
            self._console.say(f"{job}: {', '.join(addresses)}")
        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        # Under nohup a hangup is ignored, and stays so.
        heeded = numbers[:2] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else numbers
        handlers = {n: signal.signal(n, lambda number, _: self._events.put(number)) for n in heeded}
        try:
            while self._running or self._due:
                self._step()
        finally:
            for each in self._places.values():
                each.close()
            for number, handler in handlers.items():
                signal.signal(number, handler)
        return self._status

    def _report(self, event: Event) -> None:
        if isinstance(event, Output):  # in the reader's thread: a slow terminal slows the task
            self._console.show(*event)
        else:
            self._events.put(event)

    def _step(self) -> None:
        for task in [task for task, due in self._due.items() if due <= time.monotonic()]:
            self._start(task)
        try:
            event = self._events.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            pass
        else:
            if isinstance(event, Exit):
                self._on_exit(*event)
            elif isinstance(event, Lost):
                self._on_loss(*event)
            else:
                self._on_signal(event)
        is_training = any(task.trains for task in (*self._running, *self._due))
        is_overdue = self._deadline is not None and time.monotonic() >= self._deadline
        if not is_training:
            self._due = {task: due for task, due in self._due.items() if task.job != PS}
        for task in self._running:
            if is_overdue or (task.job == PS and not is_training):
                self._places[task].stop()

    def _start(self, task: Task) -> None:
        del self._due[task]
        self._running.add(task)
        job, addresses = self._job, self._addresses
        self._places[task].start(
            job.arguments(task, addresses), job.variables(task, addresses), os.getcwd()
        )

    def _on_exit(self, task: Task, status: int) -> None:
        self._running.discard(task)
        waiting = {*self._running, *self._due}
        if task.job == PS and not any(other.trains for other in waiting):
            return
        if self._deadline is not None:
            return
        if status == 0:
            self._console.say(f"{task} finished.")
            return
        self._failures[task] += 1
        count, limit = self._failures[task], self._job.max_restarts
        if count > limit:
            self._console.say(f"{task} {_describe(status)}, and has no restarts left. Stopping.")
            self._end(status)
            return
        self._console.say(f"{task} {_describe(status)}. Restarting it ({count} of {limit}).")
        self._due[task] = time.monotonic() + count * _RESTART_PAUSE_SECONDS
        if task.job == PS and self._job.chief not in waiting:
            self._console.say(f"{self._job.chief} has finished, so it will not restore {task}.")

    def _on_loss(self, task: Task, reason: str) -> None:
        is_needed = task in self._due or task in self._running
        self._running.discard(task)
        is_training = task.trains or any(other.trains for other in (*self._running, *self._due))
        self._due.pop(task, None)
        if is_needed and self._deadline is None and (is_training or task.job != PS):
            self._console.say(f"{task} was lost: {reason}")
            self._end(None)

    def _on_signal(self, number: int) -> None:
        is_first_interrupt = number == signal.SIGINT and self._deadline is None
        self._end(128 + number, _INTERRUPT_GRACE_SECONDS if is_first_interrupt else 0)
        if is_first_interrupt:
            # The parameter servers stay until the workers are gone, so that these can still save.
            self._console.say("Interrupting the workers. Press Ctrl-C again to end them now.")
            for task in self._running:
                if task.job != PS:
                    self._places[task].interrupt()

    def _end(self, status: int | None, grace_seconds: float = 0) -> None:
        self._status, self._deadline = status, time.monotonic() + grace_seconds
        self._due.clear()
