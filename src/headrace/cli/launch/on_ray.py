"""Tasks on a Ray cluster. Each is a process under an actor, which Ray places and watches."""

from __future__ import annotations

import collections
import logging
import os
import queue
import threading
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from headrace.cli.launch.console import Console
from headrace.cli.launch.host import Event, Host, Lost
from headrace.cli.launch.job import PS, Task
from headrace.cli.launch.launcher import Report

_NOTICE_SECONDS = 15
#: Events that an actor holds for the launcher. With more, the task waits to write.
_HELD_EVENTS = 256
_POLL_SECONDS = 1
_ORDER_SECONDS = 60
_PLACEMENT_ATTEMPTS = 3
#: Ray keeps no place for a task that asks for nothing.
_TOKEN_MEMORY_BYTES = 1 << 20


class LaunchError(Exception):
    """The tasks cannot be placed."""


class _Actor:
    """A `Host` on another machine. However it dies, its task is ended."""

    def prepare(self, task: Task, folder: str) -> str:
        """Reserve the task's address, and give it."""
        ip = ray.util.get_node_ip_address()
        if not os.path.isdir(folder):
            raise LaunchError(
                f"The node {ip} has no folder {folder}. Every node needs the program, and its "
                "checkpoints, at the same path: launch from a shared file system."
            )
        self._events: queue.Queue[Event] = queue.Queue(_HELD_EVENTS)
        self._host = Host(task, ip, self._events.put)
        return self._host.address

    def call(self, method: str, *arguments: Any) -> None:
        getattr(self._host, method)(*arguments)

    def events(self) -> list[Event]:
        try:
            first = self._events.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            return []
        return [first, *(self._events.get() for _ in range(self._events.qsize()))]


class _RemoteHost:
    def __init__(self, task: Task, actor: Any, address: str, report: Report) -> None:
        self._task, self._actor, self.address, self._report = task, actor, address, report
        self._is_stopping = self._is_closed = False
        self._follower = threading.Thread(target=self._follow, daemon=True)
        self._follower.start()

    def start(self, arguments: list[str], variables: dict[str, str], folder: str) -> None:
        # As a call's argument: Ray shows a runtime environment, token and all, on its dashboard.
        settings = {k: v for k, v in os.environ.items() if k.startswith("HEADRACE_")}
        self._is_stopping = False
        self._call("start", arguments, settings | variables, folder)

    def interrupt(self) -> None:
        self._call("interrupt")

    def stop(self) -> None:
        if not self._is_stopping:
            self._is_stopping = True
            self._call("stop")

    def close(self) -> None:
        self._is_closed = True
        ray.kill(self._actor)
        self._follower.join(_NOTICE_SECONDS)

    def _call(self, method: str, *arguments: Any) -> None:
        try:
            ray.get(self._actor.call.remote(method, *arguments), timeout=_ORDER_SECONDS)
        except RayError as error:
            self._report(Lost(self._task, _reason(error)))

    def _follow(self) -> None:
        try:
            while not self._is_closed:
                for event in ray.get(self._actor.events.remote()):
                    self._report(event)
        except RayError as error:
            self._report(Lost(self._task, _reason(error)))


def _reason(error: RayError) -> str:
    """The last line, which is the message of an actor's own exception."""
    return str(error).strip().splitlines()[-1]


class RayCluster:
    """Spreads each job's tasks over the nodes. A parameter server reserves no CPU."""

    def __init__(self, address: str, cpus: float, gpus: float, console: Console) -> None:
        self._cpus, self._gpus, self._console = cpus, gpus, console
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise LaunchError(f"Cannot reach Ray at {address}: {error}") from None
        # Two threads, so that an order need not wait for a poll.
        self._kind = ray.remote(max_concurrency=2)(_Actor)
        self._groups: dict[str, Any] = {}

    def __call__(self, tasks: list[Task], report: Report) -> dict[Task, _RemoteHost]:
        # The groups serve after a restart too: Ray moves the places that a dead node had.
        self._groups = self._groups or {
            job: ray.util.placement_group([self._needs(job)] * count, "SPREAD")
            for job, count in collections.Counter(task.job for task in tasks).items()
        }
        hosts: dict[Task, _RemoteHost] = {}
        pending = dict(self._ask_for(task, 1) for task in tasks)
        while pending:
            placed, _ = ray.wait([*pending], timeout=_NOTICE_SECONDS)
            if not placed:
                names = ", ".join(str(task) for task, _, _ in pending.values())
                self._console.say(
                    f"Waiting for Ray to place {names}. Each worker asks for {self._cpus:g} CPUs "
                    f"and {self._gpus:g} GPUs (--cpus, --gpus); `ray status` shows what is free."
                )
                continue
            task, actor, attempt = pending.pop(placed[0])
            try:
                hosts[task] = _RemoteHost(task, actor, ray.get(placed[0]), report)
            except RayError as error:
                # Ray goes on placing actors on a dead node until it has noticed the death.
                if attempt == _PLACEMENT_ATTEMPTS or isinstance(error, RayTaskError):
                    raise LaunchError(f"Ray could not start {task}: {_reason(error)}") from None
                pending.update([self._ask_for(task, attempt + 1)])
        return hosts

    def _ask_for(self, task: Task, attempt: int) -> tuple[Any, tuple[Task, Any, int]]:
        """The future of a new actor's address, and what that actor is for."""
        needs = self._needs(task.job)
        actor = self._kind.options(
            num_cpus=needs["CPU"],
            num_gpus=needs["GPU"],
            memory=needs["memory"],
            scheduling_strategy=PlacementGroupSchedulingStrategy(
                self._groups[task.job], task.number
            ),
        ).remote()
        return actor.prepare.remote(task, os.getcwd()), (task, actor, attempt)

    def _needs(self, job: str) -> dict[str, float]:
        cpus, gpus = (0, 0) if job == PS else (self._cpus, self._gpus)
        return {"CPU": cpus, "GPU": gpus, "memory": _TOKEN_MEMORY_BYTES}
