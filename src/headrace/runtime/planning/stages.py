"""Cuts a block into the fewest compilable segments that its host-only nodes allow.

Each node gets a level. Even levels run on the host, and each odd level is one segment a device.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from headrace.base import dtypes
from headrace.graph import registry
from headrace.runtime.planning import strands
from headrace.runtime.planning.ir import (
    Call,
    Constants,
    Node,
    Read,
    Replicate,
    Value,
    While,
    free_values,
    walk,
)
from headrace.runtime.planning.knowledge import Knowledge
from headrace.runtime.state.cells import Cell
from headrace.runtime.state.devices import HOST, Backing

#: For each node, those before it, and 1 where they may not share its level.
Edges = dict[Node, dict[Node, int]]
#: Nodes, their device, and whether they need nothing of the group before them.
_Group = tuple[list[Node], Backing | None, bool]


@dataclass
class Stage:
    nodes: list[Node]
    inputs: list[Value]
    outputs: list[Value]
    constants: Constants
    #: What it is compiled for; None for a stage of host-only nodes.
    device: Backing | None
    #: The variables that pass through a value which is from neither before nor after it.
    written_twice: list[Cell] = field(default_factory=list)
    #: The positions of the inputs on whose values, and not only shapes, its code depends.
    by_value: list[int] = field(default_factory=list)
    #: Whether it may run at the same time as the stage before it, which is on an accelerator.
    is_alongside: bool = False

    def __post_init__(self) -> None:
        self.cells = list({cell: None for node in self.nodes for cell in node.cells})
        self.working = [node for node in walk(self.nodes) if not node.is_inert]
        self.has_loops = any(isinstance(node, While) for node in self.working)
        #: The most replicas that any part of it has. Only XLA runs replicas.
        self.replicas = max((n.count for n in self.working if isinstance(n, Replicate)), default=1)


def _mark_rewrites(nodes: list[Node]) -> list[Cell]:
    """Gives a stage's `written_twice`, and tells the last writer of each."""
    writers: dict[Cell, list[Node]] = defaultdict(list)
    for node in filter(lambda node: node.writes_variables, nodes):
        for cell in node.written:
            writers[cell] += [node] * (1 + _writes_again(node))
    last = {
        cell: each[-1]
        for cell, each in writers.items()
        if len(each) > 1 and not cell.private and not any(node.blocks for node in each)
    }
    for node in last.values():
        if isinstance(node, Call):
            node.completes = [cell for cell in node.written if last.get(cell) is node]
    return list(last)


def _writes_again(node: Node) -> bool:
    return isinstance(node, Call) and registry.holds(node.op.definition.writes_again, node.op)


def split(
    nodes: Sequence[Node], results: Sequence[Value], knowledge: Knowledge, on_host: Collection[Node]
) -> list[Stage]:
    groups = [
        group
        for strand in strands.separate(nodes, strands.may_wait)
        for group in _cut(strand, knowledge, on_host)
    ]
    stages = []
    needed = set(results)
    for group, device, is_alongside in reversed(groups):
        inputs = free_values(group, (), knowledge.constants)
        outputs = [value for node in group for value in node.outputs if value in needed]
        stages.append(Stage(group, inputs, outputs, knowledge.constants, device))
        stages[-1].written_twice, stages[-1].is_alongside = _mark_rewrites(group), is_alongside
        needed.update(inputs)
    return stages[::-1]


def _cut(nodes: Sequence[Node], knowledge: Knowledge, on_host: Collection[Node]) -> list[_Group]:
    makers = {value: node for node in nodes for value in node.outputs}
    host = {
        node
        for node in nodes
        if not _is_free(node) and (node in on_host or knowledge.needs_host(node))
    }
    members = set(nodes)
    edges: Edges = {}
    for node in nodes:
        gaps = edges[node] = {}
        for n in node.after:
            if n in members:
                gaps[n] = int(n.device is not node.device and _are_apart(n, node, host))
    for node in nodes:
        for value in () if node in host else knowledge.data_demanded(node):
            if value in makers and makers[value] is not node:
                edges[node][makers[value]] = 1
    listing = [node for node in nodes if _lists(node)]
    while True:
        # A list made outside a segment stays on the host, where a write does not copy it.
        for node in listing:
            if any(value not in makers or makers[value] in host for value in _lists(node)):
                host.add(node)
        levels = _levels(nodes, edges, host)
        crossing = [
            node
            for node in listing
            if node not in host and any(levels[makers[v]] != levels[node] for v in _lists(node))
        ]
        if not crossing:
            return _groups(nodes, levels)
        host.update(crossing)


def _are_apart(earlier: Node, node: Node, host: set[Node]) -> bool:
    return earlier.device != node.device and earlier not in host and node not in host


def _lists(node: Node) -> list[Value]:
    return [value for value in node.inputs if value.dtype is dtypes.variant]


def _is_free(node: Node) -> bool:
    """Whether it is at home on any level."""
    return node.is_inert or isinstance(node, Read)


def _levels(nodes: Sequence[Node], edges: Edges, host: set[Node]) -> dict[Node, int]:
    parities = {node: int(node not in host) for node in nodes if not _is_free(node)}
    levels = _earliest(edges, parities, {})
    top = max(levels.values(), default=0)
    if top > 2:
        levels = _earliest(edges, parities, _wishes(edges, parities, levels, top))

    # A variable is read beside its user, so that no segment has to hand a copy of it on.
    needed_by: dict[Node, int] = {}
    for node in nodes:
        for earlier, gap in edges[node].items():
            if type(earlier) is Read:
                needed_by[earlier] = min(needed_by.get(earlier, top + 1), levels[node] - gap)
    return levels | needed_by


def _earliest(edges: Edges, parities: dict[Node, int], wishes: dict[Node, int]) -> dict[Node, int]:
    levels: dict[Node, int] = {}
    for node, gaps in edges.items():
        level = wishes.get(node, 0)
        for earlier, gap in gaps.items():
            if levels[earlier] + gap > level:
                level = levels[earlier] + gap
        levels[node] = level + (parities.get(node, level) - level) % 2
    return levels


def _wishes(
    edges: Edges, parities: dict[Node, int], earliest: dict[Node, int], top: int
) -> dict[Node, int]:
    """Whatever can join the largest segment does, so that a training step stays in one piece."""
    latest = dict.fromkeys(edges, top + top % 2)
    for node, gaps in reversed(edges.items()):
        level = latest[node]
        level = latest[node] = level - (parities.get(node, level) - level) % 2
        for earlier, gap in gaps.items():
            if level - gap < latest[earlier]:
                latest[earlier] = level - gap
    compiled = [node for node, parity in parities.items() if parity]
    room = [0] * (top + 4)  # how many more nodes can be on each level than two below it
    for node in compiled:
        room[earliest[node]] += 1
        room[latest[node] + 2] -= 1
    room[1::2] = itertools.accumulate(room[1::2])
    main = max(range(1, top + 4, 2), key=room.__getitem__)
    return {node: min(main, latest[node]) for node in compiled}


def _groups(nodes: Sequence[Node], levels: dict[Node, int]) -> list[_Group]:
    members: dict[tuple[int, Backing], list[Node]] = defaultdict(list)
    for node in nodes:
        members[levels[node], (levels[node] % 2 and node.device) or HOST].append(node)
    groups: list[_Group] = []
    begun = set()  # the levels on which an accelerator has work
    for level, device in sorted(members, key=lambda key: (key[0], not key[1].is_accelerator, key)):
        group = members[level, device]
        if level % 2:
            groups.append((group, device, level in begun))
        else:
            groups += [(each, None, False) for each in strands.separate(group, strands.may_stall)]
        if device.is_accelerator and not all(node.is_inert for node in group):
            begun.add(level)
    return groups
