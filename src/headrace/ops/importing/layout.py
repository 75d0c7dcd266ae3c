"""Works out from Switch, Merge, Enter and Exit which branch and loop each node is in.

A node's `Place` follows from its inputs. That says under which predicates it runs, but not in which
cond: one predicate may steer many, as it does a cond and its gradient, and the planner needs each
to be one step. So nodes are given levels, which rise at every Merge. A Merge closes the cond of its
own level, and a node in a branch joins the earliest cond that needs it.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from headrace.ops.importing.nodes import Node, Port, in_order

#: Stands for all that a loop needs before it starts. No real op or node has such a name.
ENTRY = "loop entry"
#: The ops that are in the place around the loop from which their input comes.
_LEAVING = ("Exit", "History")
_LEAST_INPUTS = {
    "Enter": 1, "Exit": 1, "History": 1, "LoopCond": 1, "Merge": 1, "NextIteration": 1,
    "StackPopV2": 1, "StackPushV2": 2, "Switch": 2,
}  # fmt: skip


class Condition(NamedTuple):
    predicate: Port
    side: int


class Place(NamedTuple):
    frame: Frame | None = None
    in_body: bool = False
    #: The branches that it is in, within its frame, outermost first.
    conditions: tuple[Condition, ...] = ()

    def outward(self) -> Iterator[Place]:
        yield self
        if self.frame:
            yield from self.frame.parent.outward()


@dataclass(eq=False)
class Frame:
    name: str
    parent: Place
    #: The first of its ENTRY nodes.
    entry: str


class Layout:
    """Covers the nodes of one graph, which may arrive in several batches."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.places: dict[str, Place] = {}
        #: For a Merge of two branches: the predicate, and which input is the true branch's.
        self.merges: dict[str, tuple[Port, int]] = {}
        #: For each stack, the node that pushes onto it.
        self.pushes: dict[str, Node] = {}
        self.levels: dict[str, int] = {}
        #: The levels that later batches must respect: a node is as late as the conds around it.
        self._floors: dict[str, int] = {}
        self._frames: dict[str, Frame] = {}
        self._conds: dict[str, dict[Port, int]] = {}
        self._batches = itertools.count()

    def add(self, nodes: dict[str, Node]) -> list[Node]:
        """Lay out new nodes, and give them in the order in which to build them."""
        for node in nodes.values():
            for source in node.sources:
                if source not in nodes and source not in self.nodes:
                    raise node.error(f"Unknown input node '{source}'")
        nodes = nodes | self._entries(nodes)
        self.nodes.update(nodes)
        self.pushes.update((self.stack_of(n), n) for n in nodes.values() if n.op == "StackPushV2")
        ordered = in_order(nodes, self._needs)
        for node in ordered:
            self.places[node.name] = self._place(node)
            earlier = (
                self._floors.get(source, self.levels[source]) for source in self._forward(node)
            )
            level = max(earlier, default=0)
            self.levels[node.name] = level + (node.name in self.merges)
        for node in reversed(ordered):
            self._claim_sources(node, nodes)
        for node in ordered:
            self._settle(node)
        for node in ordered:
            self._floors[node.name] = max([self.levels[node.name], *self.conds(node.name).values()])
        return [node for node in ordered if node.op != ENTRY]

    def conds(self, name: str) -> dict[Port, int]:
        """For each predicate that the node is under, the level of its cond."""
        node = self.nodes[name]
        if node.op == ENTRY:
            name = self._frames[node.attr("frame_name")].entry
        elif node.op in _LEAVING:
            name = self.frame_of(node.inputs[0].node).entry
        return self._conds.setdefault(name, {})

    def frame_of(self, name: str) -> Frame:
        if frame := self.places[name].frame:
            return frame
        raise self.nodes[name].error("it is used as part of a while loop, but is in none")

    def is_loop_merge(self, node: Node) -> bool:
        return node.op == "Merge" and any(map(self._is_back_edge, node.inputs))

    def stack_of(self, node: Node) -> str:
        """The node that makes the stack which `node` pushes onto or pops."""
        seen = {node.name}
        while node.inputs and node.op != "StackV2" and node.inputs[0].node not in seen:
            node = self.nodes[node.inputs[0].node]
            seen.add(node.name)
        return node.name

    # Order

    def _entries(self, nodes: Mapping[str, Node]) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        batch = next(self._batches)
        for node in nodes.values():
            if node.op == "Enter":
                name = f"{node.attr('frame_name')} {ENTRY} {batch}"
                entry = entries.setdefault(name, Node(name, ENTRY, attrs=node.attrs))
                entry.inputs += node.inputs
                entry.controls += node.controls
                node.controls = [*node.controls, name]
        return entries

    def _is_back_edge(self, port: Port) -> bool:
        return self.nodes[port.node].op == "NextIteration"

    def _forward(self, node: Node) -> list[str]:
        if node.op != "Merge":
            return node.sources
        return [port.node for port in node.inputs if not self._is_back_edge(port)] + node.controls

    def _needs(self, node: Node) -> list[str]:
        push = self.pushes.get(self.stack_of(node)) if node.op == "StackPopV2" else None
        return self._forward(node) + ([push.name] if push else [])

    # Places

    def _place(self, node: Node) -> Place:
        if len(node.inputs) < _LEAST_INPUTS.get(node.op, 0):
            raise node.error(f"a {node.op} needs more inputs than {len(node.inputs)}")
        if node.op == "Enter":
            return Place(self._frames[node.attr("frame_name")])
        if node.op in _LEAVING:
            return self.frame_of(node.inputs[0].node).parent
        if node.op == "Merge":
            return self._merge_place(node)
        places = [*map(self._port_place, node.inputs), *(self.places[c] for c in node.controls)]
        place = _joint(node, places)
        if node.op == ENTRY:
            name = node.attr("frame_name")
            return self._frames.setdefault(name, Frame(name, place, node.name)).parent
        if node.op == "ControlTrigger":  # it runs even when its inputs are dead
            return place._replace(conditions=())
        return _shared(place, places) if node.op == "MergeSummary" else place

    def _port_place(self, port: Port) -> Place:
        node, place = self.nodes[port.node], self.places[port.node]
        if node.op != "Switch":
            return place
        if self.nodes[node.inputs[1].node].op == "LoopCond":
            return place._replace(in_body=port.output == 1)
        condition = self._condition(self._predicate(node.inputs[1]), port.output)
        if any(condition in around.conditions for around in place.outward()):
            return place
        return place._replace(conditions=(*place.conditions, condition))

    def _condition(self, predicate: Port, side: int) -> Condition:
        """Second derivatives ask which input a Merge took, which is to ask for its predicate."""
        node = self.nodes[predicate.node]
        if node.op == "Equal" and node.inputs[0].output and node.inputs[0].node in self.merges:
            index = self.nodes[node.inputs[1].node].attr("value")
            if index is not None and index.size == 1:
                predicate, true_index = self.merges[node.inputs[0].node]
                side = side if index.item() == true_index else 1 - side
        return Condition(predicate, side)

    def _predicate(self, port: Port) -> Port:
        """The tensor that `port` passes on. Another Identity than a cond's own may be fed."""
        node = self.nodes[port.node]
        is_copy = node.op == "Identity" and node.name.endswith("/pred_id")
        is_invariant = node.op == "Enter" and node.attr("is_constant")
        if is_copy or is_invariant or node.op == "Switch":
            return self._predicate(node.inputs[0])
        return port

    def _merge_place(self, node: Node) -> Place:
        places = [self._port_place(port) for port in node.inputs if not self._is_back_edge(port)]
        place = _shared(_joint(node, places), places)
        if len(places) == 2:
            own = [[c for c in p.conditions if c not in place.conditions] for p in places]
            sided = [(i, c) for i in (0, 1) for c in own[i]]
            opposed = [
                (i, c) for i, c in sided if c._replace(side=1 - c.side) in places[1 - i].conditions
            ]
            if sided:
                index, condition = (opposed or sided)[0]
                self.merges[node.name] = condition.predicate, index if condition.side else 1 - index
        return place

    # Conds

    def _claim_sources(self, node: Node, batch: Mapping[str, Node]) -> None:
        claims = dict(self.conds(node.name))
        if node.name in self.merges:
            claims[self.merges[node.name][0]] = self.levels[node.name]
        for source in self._forward(node) if claims else ():
            place = self.places[source]
            if place.frame is self.places[node.name].frame and source in batch:
                conds = self.conds(source)
                for predicate, _ in place.conditions:
                    if predicate in claims:
                        level = claims[predicate]
                        conds[predicate] = min(level, conds.get(predicate, level))

    def _settle(self, node: Node) -> None:
        """A node that no Merge needs goes into the first cond that it can."""
        conds = self.conds(node.name)
        frame = self.places[node.name].frame
        for predicate, _ in self.places[node.name].conditions:
            if predicate not in conds:
                beside = (s for s in self._forward(node) if self.places[s].frame is frame)
                earlier = [self.conds(source).get(predicate, 0) for source in beside]
                conds[predicate] = max([self.levels[node.name] + 1, *earlier])


def _joint(node: Node, places: Sequence[Place]) -> Place:
    """Where all of these hold."""
    if len(distinct := list(dict.fromkeys(places))) < 2:
        return distinct[0] if distinct else Place()
    deepest = max(distinct, key=lambda place: len(list(place.outward())))
    if not {place.frame for place in distinct} <= {place.frame for place in deepest.outward()}:
        raise node.error("it has inputs from different frames")
    inner = [place for place in distinct if place.frame is deepest.frame]
    inner.sort(key=lambda place: -len(place.conditions))
    conditions = dict.fromkeys(condition for place in inner for condition in place.conditions)
    return Place(deepest.frame, any(place.in_body for place in inner), tuple(conditions))


def _shared(joint: Place, places: Sequence[Place]) -> Place:
    """Where any of these holds."""
    kept = (c for c in joint.conditions if all(c in place.conditions for place in places))
    return joint._replace(conditions=tuple(kept))
