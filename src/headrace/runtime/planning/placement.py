"""Decides which device runs each op."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from headrace.base import errors
from headrace.base.device_spec import DeviceSpec
from headrace.graph import Graph, Operation, dims
from headrace.graph.storage import Storage
from headrace.runtime.planning.ir import Call, Node, Replicate, Value, gives_variable, walk
from headrace.runtime.state.cells import Cell
from headrace.runtime.state.devices import HOST, LOCAL_TASK, Backing, Device

SOFT_PLACEMENT_VARIABLE = "HEADRACE_SOFT_PLACEMENT"
_ALIASES = {"XLA_CPU": "CPU", "XLA_GPU": "GPU"}
_TASK = DeviceSpec.from_string(LOCAL_TASK)
_WORTH_COPYING = 64 << 20  # bytes, once a run


class Placer:
    """An op that asks for no device goes to the first accelerator, or else to the CPU."""

    def __init__(self, config: Any, devices: list[Device], is_task: bool = True) -> None:
        """On a cluster's task, ops have already been assigned to the right one."""
        self.devices, self._is_task = devices, is_task
        accelerators = [device for device in self.devices if device.device_type != "CPU"]
        self.default = (accelerators or self.devices)[0]
        self.is_soft = bool(config and config.allow_soft_placement) or (
            os.environ.get(SOFT_PLACEMENT_VARIABLE, "0") not in ("", "0")
        )
        self._found: dict[str, Device | None] = {"": None}
        self._logged = 0

    def requested(self, op: Operation) -> Device | None:
        """The device for what the op asks, or None if any will do."""
        if (wanted := op.wanted_device) not in self._found:
            self._found[wanted] = self._find(op)
        return self._found[wanted]

    def _nearest(self, op: Operation) -> Device | None:
        """An op that follows its variable to this task may name a device of another."""
        try:
            return self.requested(op)
        except errors.InvalidArgumentError:
            return None

    def _find(self, op: Operation) -> Device | None:
        spec = DeviceSpec.from_string(op.wanted_device)
        kind = _ALIASES.get(spec.device_type or "", spec.device_type)
        here = self._is_task or _TASK.make_merged_spec(spec).to_string().startswith(LOCAL_TASK)
        is_any = kind is None or (kind == "TPU_REPLICATED_CORE" and not spec.device_index)
        if is_any and (here or self.is_soft):
            return None
        of_kind = [device for device in self.devices if device.device_type == kind]
        exact = [device for device in of_kind if spec.device_index in (None, device.index)]
        if exact and here:
            return exact[0]
        if self.is_soft:
            return next(iter(exact or of_kind), None)
        raise errors.InvalidArgumentError.of(
            f"Cannot assign a device for operation {op.name}: it was explicitly assigned to "
            f"{op.wanted_device} but available devices are {[d.name for d in self.devices]}. "
            f"{_why_missing(kind, of_kind)}To run it anyway, start the program with "
            "`headrace run --soft-placement`, or set allow_soft_placement=True in its ConfigProto."
        ).attach(op)

    def check(self, ops: Sequence[Operation]) -> None:
        for op in ops:
            self.requested(op)

    def place(self, nodes: Sequence[Node], around: Backing | None = None) -> None:
        """Give each node its device. A cond or loop that spans several is left without one."""
        around = around or self.default.backing
        if len({device.backing for device in self.devices}) == 1:
            for node in walk(nodes):
                node.device = around
            return
        reads = filter(gives_variable, walk(nodes))
        sources = {value: cell for n in reads for value in n.outputs for cell in n.cells}
        self._place(nodes, around, sources)
        for node in walk(nodes):
            for cell in node.cells:
                if isinstance(node, Call) and cell in node.written and node.is_pinned:
                    cell.home = node.device
                cell.home = cell.home or self._asked(cell.op) or self.default.backing

    def _asked(self, op: Operation) -> Backing | None:
        device = self._nearest(op)
        return device.backing if device else None

    def _wish(self, node: Node, sources: dict[Any, Cell]) -> Backing | None:
        """An op on a variable, or one that takes a little of its value, goes where that was put."""
        if not isinstance(node, Call):
            return self._asked(node.op)
        anchors = [cell for cell in node.cells if not cell.private]
        if node.op.definition.takes_little and node.operands[0] in sources:
            anchors.append(sources[node.operands[0]])
        homes = (self._asked(cell.op) for cell in anchors)
        return next(filter(None, homes), None) or self._asked(node.op)

    def _place(self, nodes: Sequence[Node], around: Backing, sources: dict[Any, Cell]) -> None:
        for node in nodes:
            members = [n for n in walk([node]) if isinstance(n, Call) or n is node]
            wishes = {member: self._wish(member, sources) for member in members}
            asked = set(filter(None, wishes.values()))
            node.is_pinned = bool(asked)
            if isinstance(node, Replicate):  # its variables come to it
                asked = set(filter(None, [self._asked(node.op)]))
            elif node.blocks:
                asked = _of_construct(wishes, around, sources)
            node.device = None if len(asked) > 1 else next(iter(asked), around)
            if node.device and node.blocks:
                for inner in walk([node]):
                    inner.device, inner.is_pinned = node.device, node.is_pinned
            else:
                for block in node.blocks:
                    self._place(block.nodes, around, sources)
        users: dict[Value, set[Backing]] = defaultdict(set)
        for node in nodes:
            for value in node.inputs:
                users[value].add(node.device or HOST)
        for node in filter(gives_variable, nodes):  # so that a program gets one copy of each
            if len(devices := users[node.outputs[0]]) == 1:
                (node.device,) = devices
            node.is_pinned = False

    def log_devices(self) -> None:
        print("Device mapping:")
        for device in self.devices:
            print(f"{device.name} -> {device.physical_device_desc or 'device: CPU'}", flush=True)

    def log_new_ops(self, graph: Graph) -> None:
        ops = graph.get_operations()[self._logged :]
        self._logged += len(ops)
        for op in ops:
            try:
                device = self.requested(op) or self.default
            except errors.InvalidArgumentError:
                continue  # a run that needs it reports that
            if op.definition.xla_kernel is None and op.definition.numpy_kernel and op.inputs:
                device = device if device.device_type == "CPU" else self.devices[0]
            print(f"{op.name}: ({op.type}): {device.name}", flush=True)


def _of_construct(
    wishes: dict[Node, Backing | None], around: Backing, sources: dict[Any, Cell]
) -> set[Backing]:
    """The devices of a cond or loop. Its light ops follow those that ask for one.

    To stay whole on an accelerator, it leaves out the CPU if only small variables are read there.
    """
    asked = set(filter(None, wishes.values()))
    if any(wish is None and node.op.definition.cost_rule for node, wish in wishes.items()):
        asked.add(around)
    on_cpu = [node for node, wish in wishes.items() if wish and not wish.is_accelerator]
    cells = {cell for node in on_cpu for cell in (*node.cells, *map(sources.get, node.inputs))}
    sizes = [_bytes(cell) for cell in cells if cell and not cell.private]
    if sum(sizes) <= _WORTH_COPYING and not any(node.writes_variables for node in on_cpu):
        return {device for device in asked if device.is_accelerator} or asked
    return asked


def _bytes(cell: Cell) -> float:
    count = dims.product(Storage.of(cell.op).dims)
    return math.inf if count is None else count * cell.dtype.size


def _why_missing(kind: str | None, of_kind: list[Device]) -> str:
    if kind == "CPU":
        return "A session has as many CPUs as ConfigProto(device_count={'CPU': n}) gives it. "
    if kind == "GPU" and not of_kind:
        return "`headrace devices` shows what this machine has. "
    return ""
