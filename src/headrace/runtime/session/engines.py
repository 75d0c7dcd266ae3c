"""What stands behind a session: this process, or whatever its target names."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from headrace.base import errors
from headrace.graph import Graph, Operation, Tensor
from headrace.runtime.execution.pipeline import Runtime
from headrace.runtime.planning import precision_policy
from headrace.runtime.planning.placement import Placer
from headrace.runtime.session import precision_switch
from headrace.runtime.session.discovery import local_devices
from headrace.runtime.state.devices import Device
from headrace.runtime.state.run import Run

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
    def __init__(self, config: Any) -> None:
        if config and config.cluster_def.job:
            raise errors.InvalidArgumentError.of(
                "ConfigProto's cluster_def needs a session whose target is one of those tasks."
            )
        devices = local_devices(config)
        policy = precision_policy.chosen(config, devices)
        self.runtime = Runtime(Placer(config, devices, is_task=False), mixed_precision=policy)
        self._logs_placement = bool(config and config.log_device_placement)
        if self._logs_placement:
            self.runtime.placer.log_devices()

    def plan(
        self, graph: Graph, fetches: list[Tensor], targets: list[Operation], fed: list[Tensor]
    ) -> Plan:
        if self._logs_placement:
            self.runtime.placer.log_new_ops(graph)
        return self.runtime.plan(fetches, targets, fed)

    def devices(self, run: Run) -> list[Device]:
        return list(self.runtime.placer.devices)

    def reset(self, containers: Sequence[str], run: Run) -> None:
        raise errors.UnimplementedError.of(
            "Session.reset needs the target of a server. Close a local session to drop its state."
        )

    def close(self) -> None:
        self.runtime.store.close()


def connect(target: str, config: Any) -> Engine:
    config = precision_switch.applied(config)
    if not target:
        return LocalEngine(config)
    if not target.startswith("grpc://"):
        raise errors.NotFoundError.of(
            f"No session factory registered for the given session options: the target {target!r} "
            "should be like 'grpc://host:2222', or empty to run in this process."
        )
    # By name, since the cluster is built on the runtime, and gRPC is slow to load.
    return pkgutil.resolve_name("headrace.cluster.client:ClusterEngine")(target, config)
