"""The graph of a function's body, and copying it to where the function is called."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.graph import registry
from headrace.graph.building import copy_op
from headrace.graph.defaults import get_default_graph
from headrace.graph.graph import Graph
from headrace.graph.operation import Operation
from headrace.graph.regions import Cond, Construct, Loop, LoopVariable, Region, Replicas, reach
from headrace.graph.storage import declared_by
from headrace.graph.tensor import Tensor


class FunctionGraph(Graph):
    """A body. Whatever it uses from outside becomes one more argument."""

    building_function = True

    def __init__(self) -> None:
        super().__init__()
        self.outer = get_default_graph()
        self.seed, self._collections = self.outer.seed, self.outer._collections
        self.scopes.container = self.outer.scopes.container
        self.arguments: list[Tensor] = []
        self.results: list[Tensor] = []
        #: For each tensor from outside, the placeholder that stands for it.
        self.captures: dict[Tensor, Tensor] = {}
        self._outer_ops: dict[Operation, Operation] = {}
        self._reads: dict[Tensor, Tensor] = {}

    def _stand_in(self, kind: str, name: str, inputs: list[Tensor], **attrs: Any) -> Operation:
        with self.scopes.setting(name="", devices=(), colocation=(), control=(), region=None):
            return self.add_op(registry.lookup(kind), self.unique_name(name), inputs, attrs)

    def capture(self, tensor: Tensor) -> Tensor:
        op = tensor.op
        is_read = op.definition.defers_read and op.inputs[0].dtype.is_ref
        if is_read and op.inputs[0].op.definition.holds_variable and not op.control_inputs:
            # Through the variable itself, so that a gradient taken in the body can find it.
            if tensor not in self._reads:
                read = self._stand_in("Identity", op.name, [op.inputs[0]], T=tensor.dtype)
                self._reads[tensor] = read.outputs[0]
            return self._reads[tensor]
        if tensor not in self.captures:
            attrs = {"dtype": tensor.dtype, "shape": tensor.dims, "_captures": tensor}
            self.captures[tensor] = self._stand_in("Placeholder", op.name, [], **attrs).outputs[0]
        return self.captures[tensor]

    def capture_control(self, op: Operation) -> Operation:
        stand_in = self._stand_in("NoOp", op.name, [])
        self._outer_ops[stand_in] = op
        return stand_in

    @property
    def captured_values(self) -> list[Tensor]:
        """The captures that a kernel must pass to the body. It finds variables by itself."""
        return [tensor for tensor in self.captures if declared_by(tensor) is None]

    @property
    def effects(self) -> list[Operation]:
        """The ops that every call runs, needed or not."""
        return [op for op in self.get_operations() if has_effect(op)]

    def inline(self, inputs: Sequence[Tensor]) -> tuple[list[Tensor], list[Operation]]:
        """Copy the body into the default graph, for these arguments and captures.

        Gives the results, and the ops that have effects.
        """
        copier = _Copier(dict(zip([*self.arguments, *self.captures.values()], inputs, strict=True)))
        graph = get_default_graph()
        for stand_in, op in self._outer_ops.items():
            copier.ops[stand_in] = op if op.graph is graph else graph.capture_control(op)
        given = {tensor.op for tensor in copier.tensors}.union(self._outer_ops)
        copier.copy([op for op in self.get_operations() if op not in given])
        return [copier.tensors[t] for t in self.results], [copier.ops[op] for op in self.effects]


def has_effect(op: Operation) -> bool:
    kind = op.definition
    only_looks = kind.reads or kind.state_rule or kind.is_placeholder
    return bool(kind.writes) or (kind.stateful and not only_looks)


class _Copier:
    def __init__(self, tensors: dict[Tensor, Tensor]) -> None:
        self._graph = graph = get_default_graph()
        self.tensors = {
            old: reach(new if new.graph is graph else graph.capture(new), graph.scopes.region, "")
            for old, new in tensors.items()
        }
        self.ops = {old.op: new.op for old, new in self.tensors.items()}
        self._regions: dict[Region | None, Region | None] = {None: graph.scopes.region}
        self._constructs: dict[Construct, Any] = {}

    def copy(self, ops: Sequence[Operation]) -> None:
        for op in ops:
            construct = op.construct and self._construct(op.construct)
            with self._graph.scopes.setting(region=self._region(op.region)):
                copy = copy_op(op, [self.tensors[t] for t in op.inputs], construct=construct)
            if op.definition.state_rule:  # or each call would draw the same random numbers
                copy.attrs.setdefault("_state_of", op)
            self.ops[op] = copy
            self.tensors.update(zip(op.outputs, copy.outputs, strict=True))
        for op in ops:
            self.ops[op].control_inputs += [self.ops[control] for control in op.control_inputs]
        for old, new in self._constructs.items():
            if isinstance(old, Cond):
                new.merges += [self.ops[merge] for merge in old.merges]
            elif isinstance(old, Loop):
                new.predicate = self._find(old.predicate)
                new.variables += [
                    LoopVariable(self.ops[v.enter], self._find(v.next), v.exit and self.ops[v.exit])
                    for v in old.variables
                ]

    def _find(self, tensor: Tensor | None) -> Tensor | None:
        return None if tensor is None else self.tensors[tensor]

    def _region(self, region: Region | None) -> Region | None:
        if region is not None:
            self._construct(region.construct)
        return self._regions[region]

    def _construct(self, old: Construct) -> Any:
        if old not in self._constructs:
            name, parent = f"{self._graph.scopes.name}/{old.name}", self._region(old.parent)
            new: Construct
            if isinstance(old, Cond):
                new = Cond(name, parent, self.tensors[old.predicate])
            elif isinstance(old, Loop):
                forward = old.forward and self._construct(old.forward)
                new = Loop(name, parent, old.back_prop, forward=forward)
            else:
                new = Replicas(name, parent, old.count)
            self._constructs[old] = new
            self._regions.update(zip(old.regions, new.regions, strict=True))
        return self._constructs[old]
