"""Regions as TensorFlow's dataflow control: Switch, Merge, Enter, NextIteration and Exit.

Here an op in a branch or loop uses outer tensors directly. There, each must be brought in, a
region at a time: into a branch by a Switch, which leaves it dead on the other side, and into a
loop by an Enter. An op that no input confines to its region waits for the region's pivot, a node
that is alive exactly when the region runs.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.base.shapes import Dims, TensorShape
from headrace.formats import protos, tensors
from headrace.graph.node_defs import bare_node, input_name
from headrace.graph.operation import Operation
from headrace.graph.regions import Cond, Construct, Loop, LoopVariable, Region, Replicas, outward
from headrace.graph.tensor import Tensor
from headrace.ops.exporting.library import add_function, functions_of, inputs_with_variables
from headrace.ops.exporting.portable import FUNCTION_ATTRS, spelled_out

_PARALLEL_ITERATIONS = 10


class _Edge(NamedTuple):
    """An output of a written node."""

    name: str
    dtype: DType
    #: Whether it is alive only while the region that it was asked for runs.
    confined: bool = True


class FrameWriter:
    """Appends ops, in the order they were made, to the `node` field of a `GraphDef`."""

    def __init__(self, nodes: Any, taken_names: set[str], add_shapes: bool, library: Any) -> None:
        self._library = library
        self._nodes, self._taken, self._add_shapes = nodes, taken_names, add_shapes
        self._counts: dict[str, int] = {}
        self._made: dict[Any, Any] = {}
        self._open: list[tuple[Loop, LoopVariable, Any]] = []
        #: The ops that give a list which grows when it is written past its end.
        self._growable: set[Operation] = set()

    def add(self, op: Operation) -> None:
        node, construct = bare_node(op), op.construct
        shapes: list[Dims] = [output.dims for output in op.outputs]
        region = _home(op)
        if op.type == "Snapshot" and op.attrs["T"].numpy.hasobject:
            node.op = "Identity"  # TensorFlow's Snapshot takes only numbers
        if isinstance(construct, Cond):
            node.input.extend(map(input_name, op.inputs))
            shapes.append(())  # TensorFlow's Merge also gives the index of its live input
        elif isinstance(construct, Loop) and op.type == "Enter":
            node.input.extend(self._inputs([self._edge(op.inputs[0], region)], region))
            node.ClearField("attr")
            _describe_enter(node, op.outputs[0].dtype, construct, is_constant=False)
        elif isinstance(construct, Loop) and op.type == "Exit":
            variable = next(v for v in construct.variables if v.exit is op)
            node.input.append(self._switch(self._current(construct, variable.enter), construct))
        elif construct is not None:  # History: Headrace's own, which reads across the frame
            node.input.extend(map(input_name, op.inputs))
        else:
            inputs = self._add_functions(op, node) if functions_of(op) else op.inputs
            edges = [self._edge(tensor, region) for tensor in inputs]
            if op.type == "TensorListSetItem" and op.inputs[0].op in self._growable:
                edges[0] = self._grown(op, edges[0], edges[1], region)
            node.input.extend(self._inputs(edges, region))
        self._track_growable(op, node)
        # An Exit runs inside its frame, and what it would wait for its Enter has waited for.
        for control in op.control_inputs if op.type != "Exit" else ():
            node.input.append("^" + self._control(control, region))
        if op.type in ("FractionalAvgPool", "FractionalMaxPool"):
            shapes[1:] = (None,), (None,)  # TensorFlow's shape rule is one short of its kernel
        if self._add_shapes and shapes:
            node.attr["_output_shapes"].MergeFrom(_listed(*shapes))
        self._nodes.extend(spelled_out(op, node))
        if isinstance(construct, Loop) and op.type == "Enter":
            self._current(construct, op)

    def _add_functions(self, op: Operation, node: Any) -> Sequence[Tensor]:
        def write(ops: Sequence[Operation], nodes: Any) -> None:
            writer = FrameWriter(nodes, {op.name for op in ops}, self._add_shapes, self._library)
            for inner in ops:
                writer.add(inner)
            writer.close_loops()

        for key in functions_of(op):
            stored = node.attr[FUNCTION_ATTRS.get(op.type, key)]
            stored.func.name = add_function(self._library, op, key, write)
        return inputs_with_variables(op, node)

    def close_loops(self) -> None:
        """Add the back edges, which come from ops made later than those that they lead to."""
        for loop, variable, merge in self._open:
            following = variable.enter.outputs[0] if variable.next is None else variable.next
            result = self._edge(following, loop.body)
            inputs = self._inputs([result], loop.body)
            merge.input[1] = self._new(loop, "NextIteration", inputs, result.dtype).name

    def _inputs(self, edges: Sequence[_Edge], region: Region | None) -> list[str]:
        names = [edge.name for edge in edges]
        if region is not None and isinstance(region.construct, Replicas):
            region = region.parent
        if region is not None and not any(edge.confined for edge in edges):
            names.append("^" + self._pivot(region))
        return names

    # Values

    def _edge(self, tensor: Tensor, region: Region | None) -> _Edge:
        """What an op in `region` reads for `tensor`."""
        op = tensor.op
        if isinstance(op.construct, Loop) and op.type == "Enter":
            return self._carried(self._current(op.construct, op), op.construct.test, region)
        return self._carried(_Edge(input_name(tensor), tensor.dtype), _home(op), region)

    def _carried(self, edge: _Edge, home: Region | None, region: Region | None) -> _Edge:
        if region is None or region in outward(home):
            return edge
        key = (edge.name, region)
        if key not in self._made:
            self._made[key] = self._brought_in(edge, home, region)
        return self._made[key]

    def _brought_in(self, edge: _Edge, home: Region | None, region: Region) -> _Edge:
        construct = region.construct
        if isinstance(construct, Replicas):
            return self._carried(edge, home, region.parent)
        if isinstance(construct, Cond):
            switch = self._switch(self._carried(edge, home, region.parent), construct)
            return _Edge(switch + (":1" if region is construct.branches[1] else ""), edge.dtype)
        if region is construct.test:
            outer = self._carried(edge, home, region.parent)
            kind = "RefEnter" if edge.dtype.is_ref else "Enter"
            node = self._new(construct, kind, [outer.name], edge.dtype)
            _describe_enter(node, edge.dtype, construct, is_constant=True)
            return _Edge(node.name, edge.dtype, confined=False)
        tested = self._carried(edge, home, construct.test)
        if not tested.confined:
            return tested
        return _Edge(self._switch(tested, construct) + ":1", edge.dtype)

    def _current(self, loop: Loop, enter: Operation) -> _Edge:
        """A loop variable's value as the test sees it."""
        dtype = enter.outputs[0].dtype.base_dtype
        if enter not in self._made:
            merge = self._new(loop, "Merge", [enter.name, enter.name], dtype)
            merge.attr["N"].i = 2
            self._made[enter] = merge.name
            self._open.append((loop, loop.variable(enter), merge))
        return _Edge(self._made[enter], dtype)

    def _switch(self, edge: _Edge, construct: Construct) -> str:
        key = (edge.name, construct)
        if key not in self._made:
            kind = "RefSwitch" if edge.dtype.is_ref else "Switch"
            inputs = [edge.name, self._predicate(construct).name]
            self._made[key] = self._new(construct, kind, inputs, edge.dtype).name
        return self._made[key]

    def _predicate(self, construct: Construct) -> _Edge:
        if isinstance(construct, Cond):
            return self._edge(construct.predicate, construct.parent)
        if construct not in self._made:
            if construct.predicate is None:
                raise ValueError(f"The loop {construct.name!r} is still being built.")
            inputs = self._inputs([self._edge(construct.predicate, construct.test)], construct.test)
            self._made[construct] = self._new(construct, "LoopCond", inputs).name
        return _Edge(self._made[construct], dtypes.bool)

    # Lists, which in TensorFlow grow only when they are told to

    def _track_growable(self, op: Operation, node: Any) -> None:
        if op.type == "TensorListReserve":
            del node.attr["dynamic_size"]
            if op.attrs["dynamic_size"]:
                node.attr["_dynamic_size"].b = True
                self._growable.add(op)
        elif any(t.dtype is dtypes.variant and t.op in self._growable for t in op.inputs):
            self._growable.add(op)

    def _grown(self, write: Operation, items: _Edge, index: _Edge, region: Region | None) -> _Edge:
        """The list, made long enough to have an element at `index`."""
        one = self._new(write, "Const", self._inputs([], region), label="one")
        one.attr["dtype"].type = dtypes.int32.as_datatype_enum
        one.attr["value"].tensor.CopyFrom(tensors.to_proto(1, dtypes.int32))
        needed = self._new(write, "Add", [index.name, one.name], dtypes.int32)
        length = self._new(write, "TensorListLength", self._inputs([items], region))
        size = self._new(write, "Maximum", [needed.name, length.name], dtypes.int32)
        resized = self._new(write, "TensorListResize", [items.name, size.name])
        resized.attr["_dynamic_size"].b = True
        return _Edge(resized.name, dtypes.variant)

    # Order

    def _pivot(self, region: Region) -> str:
        if region not in self._made:
            construct = region.construct
            if isinstance(construct, Cond):
                source = self._edge(construct.predicate, region)
                label = "switch_t" if region is construct.branches[1] else "switch_f"
            else:
                assert isinstance(construct, Loop)
                source, label = self._edge(construct.variables[0].enter.outputs[0], region), "pivot"
            node = self._new(construct, "Identity", [source.name], source.dtype, label)
            self._made[region] = node.name
        return self._made[region]

    def _control(self, op: Operation, region: Region | None) -> str:
        """The node that an op in `region` waits for, in order to run after `op`."""
        name, home = op.name, _home(op)
        if isinstance(op.construct, Loop) and op.type == "Enter":
            name, home = self._current(op.construct, op).name, op.construct.test
        while home and isinstance(home.construct, Cond) and home not in outward(region):
            name, home = self._done_or_skipped(name, home, home.construct), home.parent
        if not _enters_a_loop(home, region):
            return name
        if (name, "token") not in self._made:  # only a value can enter a frame
            assert region is not None
            node = self._new(region.construct, "Const", ["^" + name], label="control")
            node.attr["dtype"].type = dtypes.bool.as_datatype_enum
            node.attr["value"].tensor.CopyFrom(tensors.to_proto(True))
            self._made[name, "token"] = node.name
        token = self._carried(_Edge(self._made[name, "token"], dtypes.bool), home, region)
        return token.name.partition(":")[0]

    def _done_or_skipped(self, name: str, branch: Region, cond: Cond) -> str:
        """Waiting for an op of a branch that is not taken must not leave the waiter dead."""
        if (name, "done") not in self._made:
            other = cond.branches[branch is cond.branches[0]]
            done = self._new(cond, "Identity", [self._pivot(branch), "^" + name], dtypes.bool)
            merge = self._new(cond, "Merge", [self._pivot(other), done.name], dtypes.bool)
            merge.attr["N"].i = 2
            self._made[name, "done"] = merge.name
        return self._made[name, "done"]

    def _new(
        self,
        owner: Construct | Operation,
        kind: str,
        inputs: Iterable[str],
        dtype: DType | None = None,
        label: str | None = None,
    ) -> Any:
        name = stem = f"{owner.name}/{label or kind.removeprefix('Ref')}"
        while name in self._taken:
            self._counts[stem] = self._counts.get(stem, 0) + 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        node = self._nodes.add(name=name, op=kind, input=inputs)
        if dtype is not None:
            node.attr["T"].type = dtype.base_dtype.as_datatype_enum
        return node


@functools.lru_cache(1024)
def _listed(*shapes: Dims) -> protos.AttrValue:
    return protos.AttrValue(list={"shape": [TensorShape.of(dims).as_proto() for dims in shapes]})


def _home(op: Operation) -> Region | None:
    """The region of an op, with the boundaries of a construct counted as outside it."""
    return op.region if op.construct is None else op.construct.parent


def _enters_a_loop(home: Region | None, region: Region | None) -> bool:
    shared = {around.construct for around in outward(home)}
    return any(isinstance(r.construct, Loop) and r.construct not in shared for r in outward(region))


def _describe_enter(node: Any, dtype: DType, loop: Loop, *, is_constant: bool) -> None:
    node.attr["T"].type = dtype.base_dtype.as_datatype_enum
    node.attr["frame_name"].s = f"{loop.name}/while_context".encode()
    node.attr["is_constant"].b = is_constant
    node.attr["parallel_iterations"].i = _PARALLEL_ITERATIONS
