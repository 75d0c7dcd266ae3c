"""One task: its variables, and the pieces of plans that sessions run on it. It knows no network."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from headrace.base import errors
from headrace.formats.cluster_spec import ClusterSpec
from headrace.graph import Operation
from headrace.runtime.execution.pipeline import Runtime
from headrace.runtime.execution.plan import Plan, Planner
from headrace.runtime.planning import precision_policy
from headrace.runtime.planning.ir import Block, Constants, Value
from headrace.runtime.planning.placement import Placer
from headrace.runtime.session.discovery import local_devices
from headrace.runtime.state.cells import Store
from headrace.runtime.state.devices import Device


def task_name(job: str, index: int) -> str:
    return f"/job:{job}/replica:0/task:{index}"


@dataclass
class Piece:
    """The part of a step that one task runs in one call."""

    block: Block
    inputs: list[Value]
    constants: Constants
    #: The ops whose devices must exist on the task.
    placed: list[Operation]


@dataclass
class Identity:
    """What a task tells a client of itself."""

    name: str
    #: As `ClusterSpec.as_dict` gives it.
    cluster: dict[str, Any]
    devices: list[Device]
    #: The server's default `ConfigProto`, or None.
    config: Any


def merged_config(default: Any, given: Any) -> Any:
    if default is None or given is None:
        return default if given is None else given
    merged = type(default)()
    merged.MergeFrom(default)
    merged.MergeFrom(given)
    return merged


class TaskSession:
    """One client's session, as one task sees it."""

    def __init__(self, task: Task, config: Any) -> None:
        config = merged_config(task.identity.config, config)
        shared = None if config and config.isolate_session_state else task.store
        devices = task.identity.devices
        policy = precision_policy.chosen(config, devices)
        self.runtime = Runtime(Placer(config, devices), Store(shared), mixed_precision=policy)
        #: What a run of it raises once the task has ended it.
        self.ending: tuple[type[errors.OpError], str] | None = None

    def plan(self, piece: Piece) -> Plan:
        self.runtime.placer.check(piece.placed)
        self.runtime.placer.place(piece.block.nodes)
        self.runtime.rewrite(piece.block, piece.constants)
        return Planner(piece.constants, self.runtime).plan(piece.block, piece.inputs)

    def check_not_ended(self) -> None:
        if self.ending:
            raise self.ending[0].of(self.ending[1])


class Task:
    def __init__(self, name: str, cluster: ClusterSpec, config: Any) -> None:
        devices = [dataclasses.replace(device, task=name) for device in local_devices(config)]
        self.identity = Identity(name, cluster.as_dict(), devices, config)
        self.store = Store()
        self.sessions: set[TaskSession] = set()
        self._lock = threading.Lock()

    def open(self, config: Any) -> TaskSession:
        session = TaskSession(self, config)
        with self._lock:
            self.sessions.add(session)
        return session

    def close(self, session: TaskSession) -> None:
        """Cancel its runs, and free what is its alone."""
        with self._lock:
            self.sessions.discard(session)
        session.runtime.closed = True
        session.runtime.store.close()

    def reset(self, containers: Collection[str]) -> None:
        message = f"{self.identity.name} was reset, which ended this session. Make a new one."
        self._end_sessions(errors.AbortedError, message)
        self.store.close(containers)

    def stop(self) -> None:
        self._end_sessions(errors.UnavailableError, f"{self.identity.name} has stopped.")
        self.store.close()

    def _end_sessions(self, kind: type[errors.OpError], message: str) -> None:
        with self._lock:
            sessions = list(self.sessions)
        for session in sessions:
            session.ending = kind, message
            self.close(session)
