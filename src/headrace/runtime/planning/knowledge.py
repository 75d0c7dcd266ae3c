"""Which values are known while a block is traced, and what follows for its nodes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import filterfalse
from typing import Any

from headrace.base import dtypes
from headrace.base.walking import in_order, reachable
from headrace.graph import dims, registry
from headrace.graph.evaluation import SMALL
from headrace.ops.control.history import HistoryAt
from headrace.runtime.planning.ir import Action, Call, Constants, If, Node, Value, While, walk


class Knowledge:
    def __init__(self, nodes: Sequence[Node], constants: Constants) -> None:
        self.constants = constants
        self._known: set[Value] = set()
        #: For a value that follows from others with no effects, those others.
        self._sources: dict[Value, list[Value]] = {}
        #: For a value that a node needs while it is traced, the data that it follows from.
        self._demands: dict[Value, list[Value]] = {}
        for node in walk(nodes):
            for value, sources in _derivations(node):
                self._sources[value] = sources
                if all(map(self.is_known, sources)):
                    self._known.add(value)

    def is_known(self, value: Value) -> bool:
        """Whether it follows from constants and shapes alone."""
        return value in self.constants or value in self._known

    def needs_host(self, node: Node) -> bool:
        """Whether it, or any node inside it, cannot be compiled."""
        return any(map(self.host_reason, walk([node]) if node.blocks else (node,)))

    def host_reason(self, node: Node) -> str | None:
        """Why the node itself cannot be compiled, if it cannot."""
        if isinstance(node, Action):
            return "runs only on the host"
        handled: list[Any] = [
            *node.outputs,
            *node.cells,
            *filterfalse(self.constants.__contains__, node.inputs),
        ]
        types = {each.dtype.name for each in handled}
        if "string" in types and not node.is_inert:
            return "works on strings"
        if "resource" in types:
            return "uses a queue, a table or an iterator"
        if not isinstance(node, Call):
            return None if node.device else "spans several devices"
        op, definition = node.op, node.op.definition
        is_padded = definition.can_be_padded and node.device and node.device.is_accelerator
        if (registry.holds(definition.host, op) and not is_padded) or not definition.xla_kernel:
            return "runs only on the host"
        if not definition.offsets:
            return None
        offsets = set(registry.positions(op, definition.offsets))
        if offsets and not all(
            map(self.is_known, node.at(offsets.intersection(registry.static_positions(op))))
        ):
            return "takes a position that depends on data"
        return None

    def data_demanded(self, node: Node) -> list[Value]:
        """The values, not known, that must be computed before `node` is traced."""
        if not (static := _static_inputs(node)):
            return []

        def unseen(value: Value) -> list[Value]:
            return [v for v in self._followed(value) or () if v not in self._demands]

        for value in in_order([v for v in static if v not in self._demands], unseen):
            sources = self._followed(value)
            self._demands[value] = [value] if sources is None else self._demanded_by(sources)
        return self._demanded_by(static)

    def _followed(self, value: Value) -> list[Value] | None:
        """Its sources, if it is cheap to work out again from those while tracing."""
        sources = [] if self.is_known(value) else self._sources.get(value)
        is_cheap = all(self.is_known(v) or _is_small(v) for v in sources or ())
        return sources if is_cheap else None

    def _demanded_by(self, values: list[Value]) -> list[Value]:
        return list(dict.fromkeys(v for value in values for v in self._demands[value]))

    def specialising(self, nodes: Sequence[Node], inputs: Collection[Value]) -> set[Value]:
        """The inputs of a segment on whose values, and not only shapes, its code depends."""
        chosen = {value for value in inputs if value in self._known and _is_small(value)}
        static = [value for node in nodes for value in _static_inputs(node)]
        chosen.update(value for value in self._roots(static, inputs) if value in inputs)
        # A fed flag has two values, and a branch compiles better alone than in a cond.
        predicates = [node.predicate for node in walk(nodes) if isinstance(node, If)]
        is_flag: dict[Value, bool] = {}
        for value in in_order(predicates, lambda v: self._within(v, inputs)):
            if value in inputs:
                is_flag[value] = value in chosen or value.dtype is dtypes.bool
            elif value in self._sources:
                is_flag[value] = all(is_flag[source] for source in self._sources[value])
            else:
                is_flag[value] = value in self.constants
        flags = {predicate for predicate in predicates if is_flag[predicate]}
        chosen.update(v for v in self._roots(flags, inputs) if v in flags or not v.dims)
        return chosen

    def _within(self, value: Value, inputs: Collection[Value]) -> Sequence[Value]:
        return () if value in inputs else self._sources.get(value, ())

    def _roots(self, values: Collection[Value], inputs: Collection[Value]) -> set[Value]:
        reached = reachable(values, lambda v: self._within(v, inputs))
        ends = (value for value in reached if value in inputs or value not in self._sources)
        return {value for value in ends if value not in self.constants}


def _derivations(node: Node) -> Iterator[tuple[Value, list[Value]]]:
    if isinstance(node, Call) and node.is_pure:
        definition, sources = node.op.definition, node.inputs
        if definition is HistoryAt:  # what is known is the same on every pass
            sources = node.at(p for p in range(len(node.operands)) if p != 1)
        elif unread := registry.positions(node.op, definition.shape_only):
            sources = node.at(p for p in range(len(node.operands)) if p not in unread)
        if definition.xla_kernel is not None:
            for output in node.outputs:
                yield output, sources
    elif isinstance(node, If):
        for index, merged in enumerate(node.merged):
            yield merged, [node.predicate, *(branch.results[index] for branch in node.branches)]
    elif isinstance(node, While):
        saved = node.body.results[len(node.current) :]
        yield from ((h, [value]) for h, value in zip(node.histories, saved, strict=True))


def _static_inputs(node: Node) -> list[Value]:
    if isinstance(node, Call):
        return node.at(registry.static_positions(node.op)) if node.op.definition.static else []
    if node.is_inert:
        return []
    return [v for block in node.blocks for inner in block.nodes for v in _static_inputs(inner)]


def _is_small(value: Value) -> bool:
    size = dims.product(value.dims)
    whole = value.dtype.is_integer or value.dtype.is_bool
    return whole and size is not None and size <= SMALL
