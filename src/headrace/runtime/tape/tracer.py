"""Runs the kernels of nodes on lazy arrays, and so makes a piece's program."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import dims, registry
from headrace.graph.evaluation import Evaluator, Known, infer_shapes
from headrace.native.lazy import nodes as lazy
from headrace.native.lazy import views
from headrace.native.lazy.arrays import Array, view_of
from headrace.native.lazy.program import Program
from headrace.native.lazy.sizes import Size, Unsupported
from headrace.runtime.planning.ir import Call, Constants, If, Node, Read, Value, truth, walk
from headrace.runtime.state.cells import Cell
from headrace.runtime.tape.lists import LazyList, as_list
from headrace.runtime.tape.namespace import LazyNamespace, LazyRef
from headrace.runtime.tape.pieces import Piece
from headrace.runtime.tape.variants import DEAD, Part, Refused

#: The value of what follows from a node that was refused. A dead value is None.
_UNKNOWN: Any = object()


def trace_piece(piece: Piece, constants: Constants, parts: Sequence[Part]) -> Program:
    tracer = Tracer(constants)
    sources: list[Any] = [*piece.inputs, *piece.cells]
    items = dict(zip(piece.by_value, parts[len(sources) :], strict=True))
    arrays = [tracer.given(s.dtype.numpy, parts[i], items.get(i)) for i, s in enumerate(sources)]
    tracer.values = dict(zip(piece.inputs, arrays, strict=False))
    before = dict(zip(piece.cells, arrays[len(piece.inputs) :], strict=True))
    tracer.xp.variables = dict(before)
    if refused := [node for node in piece.nodes if not tracer.tries(node)]:
        raise Refused(refused)
    replaced = {
        before[cell].view_.node: view_of(value)
        for cell, value in tracer.xp.variables.items()
        if value is not before[cell]
    }
    return tracer.program([tracer.values[value] for value in piece.outputs], replaced)


class Tracer:
    def __init__(self, constants: Constants) -> None:
        self._constants, self.xp = constants, LazyNamespace()
        self.values: dict[Value, Any] = {}
        self._given: list[lazy.Given] = []

    def given(self, dtype: Any, shape: Part, items: Part | None = None) -> Any:
        """The program's next array, which is known if it has `items`."""
        self._given.append(node := lazy.Given(np.dtype(dtype), shape))
        if lazy.alike(shape, DEAD):
            return None
        if items is None or Size in map(type, shape) or not (items or 0 in shape):
            return Array(node.whole)
        return settled(self.xp.known(items, dtype).reshape(shape), node.dtype)

    def program(self, results: Sequence[Any], replaced: dict[Any, Any], *more: Any) -> Program:
        lazy.trace.get().origin = None
        views = [None if result is None else view_of(result) for result in results]
        return Program(self._given, views, replaced, self.xp.checks, *more)

    def get(self, value: Value) -> Any:
        return self.values[value] if value in self.values else self._constants[value]

    def tries(self, node: Node) -> bool:
        """False if it is refused. The rest goes on where it can, to find all such nodes at once."""
        variables = {cell: self.xp.variables[cell] for cell in node.written}
        self._shapes: list[Any] = []
        if any(self.values.get(value) is _UNKNOWN for value in node.inputs):
            self.values.update(dict.fromkeys(node.outputs, _UNKNOWN))
            return True
        try:
            self.add(node)
        except Exception:  # whatever is wrong, the plain kernel meets it too, and explains it
            self.xp.variables.update(variables)
            self.values.update(dict.fromkeys(node.outputs, _UNKNOWN))
            is_plain = isinstance(node, Call) and not node.written
            for value, shape in zip(node.outputs if is_plain else (), self._shapes, strict=False):
                if dims.is_full(shape):
                    self.values[value] = Array(lazy.Given(value.dtype.numpy, shape).whole)
            return False
        return True

    def run(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            self.add(node)

    def add(self, node: Node) -> None:
        if isinstance(node, Call):
            results = self._call(node)
        elif isinstance(node, Read):
            results = [self.xp.variables[cell] for cell in node.cells]
        elif isinstance(node, If):
            results = self._branch(node)
        elif node.is_inert:
            return
        else:
            raise Unsupported("it is a loop within")
        self.values.update(zip(node.outputs, results, strict=True))

    def _call(self, node: Call) -> list[Any]:
        xp, op = self.xp, node.op
        operands = [LazyRef(xp, o) if isinstance(o, Cell) else self.get(o) for o in node.operands]
        if any(operand is None for operand in operands):
            if op.definition.skips_dead_inputs:
                raise Unsupported("an input is dead")
            return [None] * len(node.outputs)
        lazy.trace.get().origin = node
        self._shapes = shapes = infer_shapes(op, list(map(self._fact, operands, op.inputs)))
        results = self._results(node, operands, shapes)
        return [
            as_list(result) if value.dtype is dtypes.variant else settled(result, value.dtype.numpy)
            for value, result in zip(node.outputs, results, strict=True)
        ]

    def _fact(self, operand: Any, tensor: Any) -> Known:
        if isinstance(operand, LazyRef):
            return Known(tuple(operand.shape), operand.dtype)
        if tensor.dtype is dtypes.variant:
            return Known((), tensor.dtype)
        value = operand if self.xp.is_known(operand) else None
        return Known(operand.shape, tensor.dtype.base_dtype, value)

    def _results(self, node: Call, operands: list[Any], shapes: list[Any]) -> list[Any]:
        is_constant = operands and all(type(operand) is np.ndarray for operand in operands)
        if node.is_pure and is_constant and all(map(_is_few, shapes)):
            return Evaluator(node.op).evaluate(operands)
        if not all(self.xp.is_known(operands[p]) for p in registry.static_positions(node.op)):
            raise Unsupported("a shape depends on data")
        state = node.state and LazyRef(self.xp, node.state)
        return Evaluator(node.op, self.xp, state).call(operands)

    def _branch(self, node: If) -> list[Any]:
        predicate = self.get(node.predicate)
        if predicate is None:
            return [None] * len(node.outputs)
        predicate = node.condition(predicate)
        if not self.xp.is_known(predicate):
            return self._both_branches(node, predicate.reshape(()))
        taken = truth(predicate, node)
        self.run(node.branches[taken].nodes)
        given = {value: self.get(value) for value in node.exports[taken]}
        given.update(zip(node.merged, map(self.get, node.branches[taken].results), strict=True))
        return [given.get(value) for value in node.outputs]

    def _both_branches(self, node: If, predicate: Array) -> list[Any]:
        """Generated code is safe on any data, so a branch that is not taken only costs time."""
        inner = [each for each in walk([node]) if isinstance(each, Call)]
        if node.leaks or node.writes_variables or any(n.op.definition.cost_rule for n in inner):
            raise Unsupported("a branch must not run unless it is taken")
        xp, before, outcomes = self.xp, self.xp.variables, []
        for branch, is_skipped in zip(node.branches, (predicate, ~predicate), strict=True):
            xp.variables, first = dict(before), len(xp.checks)
            self.run(branch.nodes)
            xp.checks[first:] = [view_of(Array(ok) | is_skipped) for ok in xp.checks[first:]]
            outcomes.append([*map(self.get, branch.results), *map(xp.variables.get, node.written)])
        chosen = [_either(xp, predicate, *pair) for pair in zip(*outcomes, strict=True)]
        xp.variables.update(zip(node.written, chosen[len(node.merged) :], strict=True))
        given = dict(zip(node.merged, chosen, strict=False))
        return [given[value] if value in given else self.get(value) for value in node.outputs]


def _either(xp: LazyNamespace, predicate: Array, otherwise: Any, chosen: Any) -> Any:
    if otherwise is chosen:
        return chosen
    if isinstance(chosen, LazyList):
        return chosen.only_if(xp, predicate).plus(xp, otherwise.only_if(xp, ~predicate))
    if chosen.shape != otherwise.shape:
        raise Unsupported("the branches differ in shape")
    return xp.where(predicate, chosen, otherwise)


def _is_few(shape: Any) -> bool:
    return dims.is_full(shape) and math.prod(shape) <= views.FEW


def settled(result: Any, dtype: np.dtype) -> Any:
    """Of that type, and NumPy's own if it is a few constant numbers."""
    if isinstance(result, np.ndarray | np.generic) and not result.dtype.hasobject:
        return np.asarray(result, dtype)
    view = view_of(result, dtype)
    items = views.items(view)
    if items is None or any(type(item) is Size for item in items.flat):
        return Array(view)
    return items.astype(dtype)
