"""The engine of a session whose target is `grpc://...`. It plans each step, and drives it."""

from __future__ import annotations

import dataclasses
import itertools
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from headrace.base import errors, logging
from headrace.base.device_spec import merge_devices
from headrace.cluster import addresses, links, partition
from headrace.cluster.placement import TaskPlacer
from headrace.cluster.task import Piece, merged_config, task_name
from headrace.formats.cluster_spec import ClusterSpec
from headrace.graph import Graph, Operation, Tensor
from headrace.graph.storage import Storage
from headrace.runtime.execution.host_control import HostIf, HostWhile
from headrace.runtime.execution.pipeline import Runtime, with_restores
from headrace.runtime.execution.plan import Plan
from headrace.runtime.planning.ir import (
    Block,
    Call,
    Constants,
    If,
    Node,
    Read,
    Runner,
    Value,
    While,
    free_values,
    walk,
)
from headrace.runtime.planning.lower import lower
from headrace.runtime.planning.placement import Placer
from headrace.runtime.planning.prune import prune
from headrace.runtime.session import engines
from headrace.runtime.state.cells import Cell
from headrace.runtime.state.devices import HOST, Device
from headrace.runtime.state.run import POLL_SECONDS, Event, Run


class _Once:
    """A value that takes a run to make. Other runs wait for it within their own timeouts."""

    def __init__(self, make: Callable[[Run], Any]) -> None:
        self._make, self._lock = make, threading.Lock()
        self.value: Any = None

    def get(self, run: Run) -> Any:
        while self.value is None:
            if self._lock.acquire(timeout=POLL_SECONDS):
                try:
                    if self.value is None:
                        self.value = self._make(run)
                finally:
                    self._lock.release()
            else:
                run.check_alive()
        return self.value


class ClusterEngine:
    def __init__(self, target: str, config: Any) -> None:
        self._address, self.config = addresses.join(*addresses.parse(target)), config
        self.runtime = Runtime(Placer(config, [Device("CPU", 0, HOST)]))
        self._placer = _Once(self._meet_target)
        self._links: dict[str, _Once] = {}
        self._logged: set[Operation] = set()

    def _meet_target(self, run: Run) -> TaskPlacer:
        first = self._links.setdefault(
            "", _Once(self._opener("the session's target", self._address))
        )
        identity = first.get(run).identity
        config = self.config = merged_config(identity.config, self.config)
        cluster, home = ClusterSpec(identity.cluster), identity.name
        if config and config.cluster_def.job:
            cluster = ClusterSpec(config.cluster_def)
            home = self._own_name_in(cluster)
        self._links[home] = first
        filters = config.device_filters if config else ()
        return TaskPlacer(cluster, home, filters, Placer(config, identity.devices).is_soft)

    def _own_name_in(self, cluster: ClusterSpec) -> str:
        for job in cluster.jobs:
            for index in cluster.task_indices(job):
                if addresses.is_same(cluster.task_address(job, index), self._address):
                    return task_name(job, index)
        raise errors.InvalidArgumentError.of(
            f"The session's target, {self._address}, is not a task of its cluster_def, {cluster}."
        )

    def _opener(self, name: str, address: str) -> Callable[[Run], Any]:
        def open_link(run: Run) -> Any:
            link = links.connect(name, address, self.config, run)
            assert link is not None
            is_renamed = not name.startswith("/") or (self.config and self.config.cluster_def.job)
            if link.identity.name != name and not is_renamed:
                raise errors.InvalidArgumentError.of(
                    f"{name} should be at {address}, but the server there is {link.identity.name}. "
                    "Give every task the same cluster spec."
                )
            if self.runtime.closed:
                link.close()
            return link

        return open_link

    def link(self, task: str, run: Run) -> links.Link:
        if task not in self._links:
            address = self._placer.get(run).addresses[task]
            self._links.setdefault(task, _Once(self._opener(task, address)))
        return self._links[task].get(run)

    def plan(
        self, graph: Graph, fetches: list[Tensor], targets: list[Operation], fed: list[Tensor]
    ) -> engines.Plan:
        def make(run: Run) -> engines.Plan:
            placer, fed_set = self._placer.get(run), set(fed)
            ops = prune(fetches, targets, fed_set)
            planner = _StepPlanner(self, placer, placer.assign(ops), run)
            if self.config and self.config.log_device_placement:
                self._log(planner.tasks)
            block, planner.constants = lower(ops, fetches, fed_set, planner, planner.is_remote)
            task_of = planner.tasks.__getitem__
            return with_restores(block, list(fed), planner.constants, planner.plan, task_of)

        def call(arguments: list[Any], run: Run) -> list[Any]:
            self._placer.get(run)
            run.limit(self.config.operation_timeout_in_ms if self.config else 0)  # the server's
            return plan.get(run)(arguments, run)

        plan = _Once(make)
        return call

    def _log(self, tasks: dict[Operation, str]) -> None:
        for op in (op for op in tasks if op not in self._logged):
            print(
                f"{op.name}: ({op.type}): {merge_devices(op.wanted_device, tasks[op])}", flush=True
            )
        self._logged.update(tasks)

    def devices(self, run: Run) -> list[Device]:
        return [
            dataclasses.replace(device, task=task)
            for task in self._placer.get(run).addresses
            for device in self.link(task, run).identity.devices
        ]

    def reset(self, containers: Sequence[str], run: Run) -> None:
        placer = self._placer.get(run)
        for task, address in placer.addresses.items():
            if task == placer.home:
                self.link(task, run).reset(containers, run)
            elif link := links.connect(task, address, None, run, waits=False):
                link.reset(containers, run)
                link.close()
            else:
                logging.warning("%s was not reset: it cannot be reached at %s.", task, address)

    def close(self) -> None:
        for link in list(self._links.values()):
            if link.value:
                link.value.close()


class _StepPlanner:
    """Plans one step. It is also the step's `Cells`, which are those of its tasks."""

    constants: Constants

    def __init__(
        self, engine: ClusterEngine, placer: TaskPlacer, tasks: dict[Operation, str], run: Run
    ) -> None:
        self._engine, self._placer, self.tasks, self._run = engine, placer, tasks, run
        self._holders: dict[Cell, str] = {}
        self._plans: dict[Block, Plan] = {}
        self._lock = threading.Lock()

    def variable(self, storage: Storage) -> Cell:
        cell = self._engine.link(self.tasks[storage.op], self._run).store.variable(storage)
        self._holders[cell] = self.tasks[storage.op]
        return cell

    def own_state(self, op: Operation) -> Cell | None:
        if op.definition.state_rule is None:
            return None
        return self._engine.link(self.tasks[op], self._run).store.own_state(op)

    def is_remote(self, user: Operation, cell: Cell) -> bool:
        return self.tasks[user] != self._holders[cell]

    def _home(self, node: Node) -> Hashable:
        """The node's task, or the node itself if it spans several."""
        working = [inner for inner in walk([node]) if not inner.is_inert and not inner.blocks]
        homes = {
            self._holders[next(iter(inner.cells))]
            if isinstance(inner, Read)
            else self.tasks[inner.op]
            for inner in working
        }
        return node if len(homes) > 1 else next(iter(homes), self.tasks[node.op])

    def plan(self, block: Block, inputs: list[Value]) -> Plan:
        with self._lock:  # splitting changes the nodes, so two threads must not both do it
            if block not in self._plans:
                self._plans[block] = self._split(block, inputs)
            return self._plans[block]

    def _split(self, block: Block, inputs: list[Value]) -> Plan:
        groups, needs = partition.split(block.nodes, self._home)
        runners: list[Runner] = []
        needed = set(block.results)
        for group in reversed(groups):
            runners.append(self._runner(group, needed))
            needed.update(runners[-1].inputs)
        is_chain = all(
            before in needs[after] for before, after in itertools.pairwise(range(len(needs)))
        )
        return Plan(runners[::-1], inputs, block, self.constants, None if is_chain else needs)

    def _runner(self, nodes: list[Node], needed: set[Value]) -> Runner:
        task = self._home(nodes[0])
        if isinstance(task, If):
            return HostIf(task, self.constants, self.plan)
        if isinstance(task, While):
            return HostWhile(task, self.constants, self.plan)
        if not isinstance(task, str):
            raise errors.InvalidArgumentError.of(
                "A replicated computation must be on one task, with the variables that it updates."
            ).attach(nodes[0].op)
        outputs = [value for node in nodes for value in node.outputs if value in needed]
        used = [v for node in walk(nodes) for v in _values_used(node) if v in self.constants]
        ops = [node.op for node in walk(nodes) if isinstance(node, Call)]
        piece = Piece(
            Block(nodes, outputs),
            free_values(nodes, (), self.constants),
            {value: self.constants[value] for value in used},
            [op for op in ops if not self._was_moved(op)],
        )
        return _TaskCall(piece, task, self._engine)

    def _was_moved(self, op: Operation) -> bool:
        return self._placer.named_by(op) != self.tasks[op]


def _values_used(node: Node) -> list[Value]:
    results = [value for block in node.blocks for value in block.results]
    taken = [*getattr(node, "initial", ()), *itertools.chain(*getattr(node, "given", ()))]
    return [*node.inputs, *results, *taken, *([node.predicate] if isinstance(node, If) else [])]


class _TaskCall:
    """Runs a piece on its task, registering it there first."""

    def __init__(self, piece: Piece, task: str, engine: ClusterEngine) -> None:
        self.inputs, self.outputs, self._task = piece.inputs, piece.block.results, task
        self._nodes = piece.block.nodes
        self._plan = _Once(lambda run: engine.link(task, run).register(piece, run))

    def __call__(self, arguments: list[Any], run: Run) -> list[Any]:
        start, count = time.time(), len(run.events or ())
        results = self._plan.get(run)(arguments, run)
        if run.events is not None and len(run.events) == count:
            run.events.append(Event(self._task, self._nodes, start, time.time()))
        return results
