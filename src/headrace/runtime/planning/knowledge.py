"""Which values are known while a block is traced, and what follows for its nodes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from headrace.base import dtypes
from headrace.base.walking import reachable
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
        for node in walk(nodes):
            for value, sources in _derivations(node):
                self._sources[value] = sources
                if all(map(self.is_known, sources)):
                    self._known.add(value)

    def is_known(self, value: Value) -> bool:
        """Whether it follows from constants and shapes alone."""
        return value in self.constants or value in self._known

    def host_reason(self, node: Node) -> str | None:
        """Why the node itself cannot be compiled, if it cannot."""
        if isinstance(node, Action):
            return "runs only on the host"
        handled = (*node.outputs, *(v for v in node.inputs if v not in self.constants))
        if not node.is_inert and any(v.dtype is dtypes.string for v in (*handled, *node.cells)):
            return "works on strings"
        if any(value.dtype is dtypes.resource for value in handled):
            return "uses a queue, a table or an iterator"
        if not isinstance(node, Call):
            return None if node.device else "spans several devices"
        op, definition = node.op, node.op.definition
        if registry.holds(definition.host, op) or definition.xla_kernel is None:
            return "runs only on the host"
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

        def followed(value: Value) -> list[Value] | None:
            sources = [] if self.is_known(value) else self._sources.get(value)
            is_cheap = all(self.is_known(v) or _is_small(v) for v in sources or ())
            return sources if is_cheap else None

        reached = reachable(static, lambda value: followed(value) or ())
        return [value for value in reached if followed(value) is None]

    def specialising(self, nodes: Sequence[Node], inputs: Collection[Value]) -> set[Value]:
        """The inputs of a segment on whose values, and not only shapes, its code depends."""
        chosen = {value for value in inputs if value in self._known and _is_small(value)}
        static = [value for node in nodes for value in _static_inputs(node)]
        chosen.update(value for value in self._roots(static, inputs) if value in inputs)
        for node in walk(nodes):
            if isinstance(node, If):
                # A fed flag has two values, and a branch compiles better alone than in a cond.
                roots = self._roots([node.predicate], inputs)
                if all(v in inputs and (v in chosen or v.dtype is dtypes.bool) for v in roots):
                    chosen.update(v for v in roots if v is node.predicate or not v.dims)
        return chosen

    def _roots(self, values: list[Value], inputs: Collection[Value]) -> set[Value]:
        reached = reachable(values, lambda v: () if v in inputs else self._sources.get(v, ()))
        ends = (value for value in reached if value in inputs or value not in self._sources)
        return {value for value in ends if value not in self.constants}


def _derivations(node: Node) -> Iterator[tuple[Value, list[Value]]]:
    if isinstance(node, Call) and node.is_pure:
        unread = registry.positions(node.op, node.op.definition.shape_only)
        if node.op.definition is HistoryAt:
            unread = [1]  # what is known is the same on every pass
        sources = node.at(p for p in range(len(node.operands)) if p not in unread)
        if node.op.definition.xla_kernel is not None:
            yield from ((output, sources) for output in node.outputs)
    elif isinstance(node, If):
        for index, merged in enumerate(node.merged):
            yield merged, [node.predicate, *(branch.results[index] for branch in node.branches)]
    elif isinstance(node, While):
        saved = node.body.results[len(node.current) :]
        yield from ((h, [value]) for h, value in zip(node.histories, saved, strict=True))


def _static_inputs(node: Node) -> list[Value]:
    if isinstance(node, Call):
        return node.at(registry.static_positions(node.op)) if node.op.definition.static else []
    return [v for block in node.blocks for inner in block.nodes for v in _static_inputs(inner)]


def _is_small(value: Value) -> bool:
    size = dims.product(value.dims)
    whole = value.dtype.is_integer or value.dtype.is_bool
    return whole and size is not None and size <= SMALL
