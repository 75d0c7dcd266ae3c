"""What stands behind a session: this process, or whatever its target names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from headrace.base import errors
from headrace.graph import Graph, Operation, Tensor
from headrace.runtime.execution.pipeline import make_plan
from headrace.runtime.planning.placement import Placer
from headrace.runtime.state.devices import Device
from headrace.runtime.state.run import Run, Runtime

#: Takes a value for each fed tensor, and gives one for each fetch.
Plan = Callable[[list[Any], Run], list[Any]]


class Engine(Protocol):
    runtime: Runtime

    def plan(
        self, graph: Graph, fetches: list[Tensor], targets: list[Operation], fed: list[Tensor]
    ) -> Plan: ...
    def devices(self, run: Run) -> list[Device]: ...
    def reset(self, containers: Sequence[str], run: Run) -> None: ...
    def close(self) -> None: ...


class LocalEngine:
    def __init__(self, target: str, config: Any) -> None:
        if config and config.cluster_def.job:
            raise errors.InvalidArgumentError.of(
                "ConfigProto's cluster_def needs a session whose target is one of those tasks."
            )
        self.runtime = Runtime(Placer(config))
        self._logs_placement = bool(config and config.log_device_placement)
        if self._logs_placement:
            self.runtime.placer.log_devices()

    def plan(
        self, graph: Graph, fetches: list[Tensor], targets: list[Operation], fed: list[Tensor]
    ) -> Plan:
        if self._logs_placement:
            self.runtime.placer.log_new_ops(graph)
        return make_plan(self.runtime, fetches, targets, fed)

    def devices(self, run: Run) -> list[Device]:
        return list(self.runtime.placer.devices)

    def reset(self, containers: Sequence[str], run: Run) -> None:
        raise errors.UnimplementedError.of(
            "Session.reset needs the target of a server. Close a local session to drop its state."
        )

    def close(self) -> None:
        self.runtime.store.close()


#: By the scheme of a target. The cluster layer adds "grpc".
ENGINES: dict[str, Callable[[str, Any], Engine]] = {"": LocalEngine}


def for_target(target: str) -> Callable[[str, Any], Engine]:
    scheme, separator, _ = target.partition("://")
    if scheme not in ENGINES or bool(scheme) != bool(separator):
        raise errors.NotFoundError.of(
            f"No session factory registered for the given session options: the target {target!r} "
            "should be like 'grpc://host:2222', or empty to run in this process."
        )
    return ENGINES[scheme]
