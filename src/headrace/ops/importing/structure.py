"""Builds the conds and loops that a `Layout` describes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from headrace.base import dtypes
from headrace.graph import Dims, Graph, Operation, Tensor, constant, regions
from headrace.graph.regions import Cond, Loop, Region
from headrace.ops import basics, control, math
from headrace.ops.importing import lists, plain
from headrace.ops.importing.definitions import Unsupported
from headrace.ops.importing.layout import Frame, Layout, Place
from headrace.ops.importing.nodes import Node, Port


class Structure:
    """The methods that take a node add its op under `name`, in the current region."""

    def __init__(
        self, graph: Graph, layout: Layout, prefix: str, tensor_of: Callable[[Port], Tensor]
    ) -> None:
        self._graph, self._layout, self._prefix, self._tensor_of = graph, layout, prefix, tensor_of
        self._top = graph.scopes.region
        self._loops: dict[Frame, Loop] = {}
        self._conds: dict[tuple[Region | None, Port, int], Cond] = {}

    def region(self, name: str) -> Region | None:
        """The region of the node."""
        place: Place = self._layout.places[name]
        region = self._top
        if place.frame:
            region = self._loop(place.frame).regions[place.in_body]
        for predicate, side in place.conditions:
            level = self._layout.conds(name)[predicate]
            region = self._cond(region, predicate, level, name).branches[side]
        return region

    def _cond(self, parent: Region | None, predicate: Port, level: int, member: str) -> Cond:
        key = parent, predicate, level
        if key not in self._conds:
            name = self._prefix + (member.rpartition("/")[0].partition(" ")[0] or "cond")
            self._conds[key] = Cond(name, parent, self._tensor_of(predicate))
        return self._conds[key]

    def _loop(self, frame: Frame) -> Loop:
        if frame not in self._loops:
            name = self._prefix + frame.name.rstrip("/").removesuffix("/while_context")
            if name in {op.construct.name for op in self._graph.get_operations() if op.construct}:
                name = self._graph.unique_name(name)  # or an export would join their frames
            self._loops[frame] = Loop(name, self.region(frame.entry))
        return self._loops[frame]

    def _loop_of(self, name: str) -> Loop:
        return self._loop(self._layout.frame_of(name))

    def _add(self, kind: Any, name: str, inputs: list[Tensor], construct: Any) -> Operation:
        attrs = {"T": inputs[0].dtype.base_dtype} | ({"N": 2} if len(inputs) == 2 else {})
        return self._graph.add_op(kind, name, inputs, attrs, construct)

    def merge(self, node: Node, name: str, inputs: list[Tensor], wants_index: bool) -> list[Tensor]:
        if len(inputs) > 2:
            raise Unsupported("a Merge of more than two inputs")
        if node.name not in self._layout.merges:
            return [basics.Identity(inputs[0], name=f"{name}/"), constant(0, name="value_index")]
        predicate, true_index = self._layout.merges[node.name]
        level, region = self._layout.levels[node.name], self._graph.scopes.region
        cond = self._cond(region, predicate, level, node.name)
        if any(tensor.dtype is dtypes.variant for tensor in inputs):
            inputs = [lists.as_list(tensor) for tensor in inputs]
        sides = []
        for branch, tensor in zip(cond.branches, inputs[:: true_index or -1], strict=True):
            with control.branching.inside(branch):
                sides.append(tensor if tensor.op.region is branch else basics.Identity(tensor))
        cond.merges.append(op := self._add(control.branching.Merge, name, sides, cond))
        if not wants_index:
            return op.outputs
        index = control.branching.merge(cond, constant(1 - true_index), constant(true_index))
        return [*op.outputs, index]

    def enter(self, node: Node, name: str, initial: Tensor, dtype: Any, shape: Dims) -> Any:
        loop = self._loop_of(node.name)
        with control.branching.inside(loop.parent):
            initial = plain.typed(node, 0, initial, dtype or initial.dtype)
        op = self._add(control.loops.Enter, name, [regions.reach(initial, loop.parent, name)], loop)
        op.outputs[0].dims = shape
        loop.variables.append(regions.LoopVariable(op))
        return op.outputs

    def test(self, node: Node, name: str, predicate: Tensor) -> list[Tensor]:
        self._loop_of(node.name).predicate = result = basics.Snapshot(predicate, name=f"{name}/")
        return [result]

    def close(self, merge: Node, current: Tensor, following: Tensor) -> None:
        """Give a loop variable its next value."""
        if not isinstance(loop := current.op.construct, Loop) or loop.predicate is None:
            raise merge.error("its while loop lacks an Enter or a LoopCond")
        variable = loop.variable(current.op)
        with control.branching.inside(loop.body):
            variable.next = lists.as_type(following, current.dtype)
        if following.dims is not None and len(following.dims) != len(
            current.dims or following.dims
        ):
            for tensor in (current, *(variable.exit.outputs if variable.exit else ())):
                tensor.dims = None

    def leave(self, node: Node, name: str, current: Tensor) -> list[Tensor]:
        loop = self._loop_of(node.inputs[0].node)
        while current.op.type == "Identity":  # as when an optimizer gates its gradients
            current = current.op.inputs[0]
        if current.op.construct is not loop:
            raise node.error("only a loop variable can leave its loop")
        variable = loop.variable(current.op)
        if variable.exit:
            return [basics.Identity(variable.exit.outputs[0], name=f"{name}/")]
        variable.exit = self._add(control.loops.Exit, name, [current], loop)
        return variable.exit.outputs

    def history(self, node: Node, name: str, value: Tensor) -> list[Tensor]:
        loop = self._loop_of(node.inputs[0].node)
        return self._add(control.history.History, name, [value], loop).outputs

    def link_backward(self, reader: Operation) -> None:
        """A loop that reads another's history is its backward loop."""
        history = reader.inputs[0].op
        while history.type == "HistoryAt":  # of a nested loop
            history = history.inputs[0].op.inputs[0].op
        if isinstance(history.construct, Loop):
            for backward in list(regions.loops(reader.region))[:1]:
                backward.forward = history.construct

    def pop(self, node: Node) -> Tensor:
        """TensorFlow hands values to a backward loop on stacks, where ours reads histories."""
        push = self._layout.pushes.get(self._layout.stack_of(node))
        if not push or not all(self._layout.places[n.name].frame for n in (push, node)):
            raise Unsupported("a stack that does not serve the gradient of a loop")
        backward = self._loop_of(node.name)
        if backward.recall is None:
            backward.recall = self._recaller(self._loop_of(push.name), backward)
            backward.forward = self._loop_of(push.name)
        return regions.reach(self._tensor_of(push.inputs[1]), backward.body, node.name)

    def _recaller(self, forward: Loop, backward: Loop) -> Callable[[Tensor], Tensor]:
        assert backward.predicate is not None
        comparison = backward.predicate.op.inputs[0].op
        if comparison.type != "GreaterEqual":
            raise Unsupported("a stack that is popped in a loop which does not count down")

        def in_body() -> Any:
            return self._graph.scopes.setting(region=backward.body, control=(), name=backward.name)

        with in_body():
            index = math.subtract(comparison.inputs[0], 1, name="pass")

        @functools.cache
        def recall(tensor: Tensor) -> Tensor:
            with in_body():
                if tensor.op.type == "Const":
                    return constant(tensor.folded, tensor.dtype)
                history = control.loops.history(forward, tensor)
                value = control.history.HistoryAt(history, index, dtype=tensor.dtype)
                value.set_shape(tensor.dims)
                return value

        return recall
