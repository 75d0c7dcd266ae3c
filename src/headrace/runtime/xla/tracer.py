"""Runs nodes on JAX's tracers, working out with NumPy whatever is already known."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from headrace.base import arithmetic, dtypes, errors
from headrace.base.shapes import Dims
from headrace.graph import dims, registry
from headrace.graph.evaluation import Evaluator
from headrace.runtime.planning.ir import (
    Call,
    Constants,
    If,
    Node,
    Read,
    Replicate,
    Untraceable,
    Value,
    While,
)
from headrace.runtime.planning.weights import SPEED_UP
from headrace.runtime.state.cells import Cell
from headrace.runtime.xla import control, replicas, timing
from headrace.runtime.xla.namespace import TracedRef, TracingNamespace, is_concrete

#: Larger arrays are not worked out while tracing, nor built into the program.
FOLD_LIMIT = 4096
# A model of compiled code, in seconds, and of an accelerator. Only its order of magnitude matters.
_PER_OP, _PER_ELEMENT, _PER_LAUNCH = 2e-8, 5e-10, 5e-6


class Tracer:
    def __init__(
        self,
        constants: Constants,
        platform: str,
        zero: Any,
        is_exported: bool = False,
        mesh: Any = None,
    ) -> None:
        #: A `fences.hidden_zero`.
        self.zero = zero
        #: The devices across which replicas run, if there are several.
        self.mesh = mesh
        self.xp = TracingNamespace(platform, is_exported)
        self.values: dict[Value, Any] = {}
        self.constants = constants
        #: Whether a loop that may never end is left to the host, which can stop it.
        self.interruptible = not is_exported
        #: The number of the call's `Watch`, for a loop that should take over `patience` seconds.
        self.watch: Any = None
        self.patience, self.asks = math.inf, False
        #: A rough estimate of how long the code traced so far will take.
        self.seconds = 0.0
        #: The variables that the program updates in place.
        self.updated: Collection[Cell] = ()
        #: The numbers by which the compiled code says whose work it does.
        self.numbers: dict[Node, int] = {}
        self._read_from: dict[Value, Cell] = {}

    def get(self, value: Value) -> Any:
        if value in self.values:
            return self.values[value]
        constant = self.constants[value]
        if constant.size > FOLD_LIMIT and not any(constant.strides):
            return jnp.broadcast_to(constant.flat[0], constant.shape)
        return constant

    def output(self, value: Value) -> Any:
        """In the form in which it leaves the program."""
        return self.get(value)

    def run(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if node.is_inert:
                continue
            try:
                self.values.update(zip(node.outputs, self._node(node), strict=True))
            except Untraceable as obstacle:
                obstacle.culprit, obstacle.node = obstacle.culprit or node, node
                raise
            except errors.OpError as error:
                error.attach(node.op)
                raise
            except Exception as error:
                message = f"Could not trace: {type(error).__name__}: {error}"
                raise errors.InternalError.of(message).attach(node.op) from None

    def _node(self, node: Node) -> Sequence[Any]:
        if isinstance(node, Read):
            self._read_from.update(zip(node.outputs, node.cells, strict=True))
            return [TracedRef(self.xp, cell).read() for cell in node.cells]
        if isinstance(node, If):
            return control.trace_if(self, node)
        if isinstance(node, While):
            return control.trace_while(self, node)
        if isinstance(node, Replicate):
            return replicas.trace_replicas(self, node)
        assert isinstance(node, Call)
        if node not in self.numbers:
            return self._call(node)
        with timing.scope(self.numbers[node]):
            return self._call(node)

    def _call(self, node: Call) -> list[Any]:
        op, xp = node.op, self.xp
        operands = [TracedRef(xp, o) if isinstance(o, Cell) else self.get(o) for o in node.operands]
        if any(operand is None for operand in operands):
            return [None] * len(node.outputs)
        static = registry.static_positions(op)
        for position in static:
            if not xp.is_settled(operands[position]):
                raise Untraceable(f"needs the value of '{op.inputs[position].name}' to compile")
        evaluator = Evaluator(op, xp, node.state and TracedRef(xp, node.state))
        shapes = self._shapes(evaluator, operands)
        if (results := self._folded(node, operands, shapes)) is None:
            xp.op = op
            elements = 0
            if not op.definition.reads and not op.definition.writes:
                elements = max((self._count(shape) for shape in shapes), default=0)
            kept = [p in static or t.dtype is dtypes.variant for p, t in enumerate(op.inputs)]
            given = [o if keep else xp.computed(o) for o, keep in zip(operands, kept, strict=True)]
            results = evaluator.call(given)
            if self.watch is not None:
                self.seconds += self._estimate(node, operands, elements)
        results = [self._typed(r, value) for r, value in zip(results, node.outputs, strict=True)]
        if op.definition.cost_rule and node.is_pure and not is_concrete(results[0]):
            for cell in [self._read_from[v] for v in node.inputs if v in self._read_from]:
                if cell in self.updated and xp.is_worth_ordering(xp.variables[cell]):
                    results[0] = xp.used_first(cell, results[0])
        return results

    def _shapes(self, evaluator: Evaluator, operands: list[Any]) -> list[Dims]:
        return evaluator.check(operands)

    def _folded(self, node: Call, operands: list[Any], shapes: list[Dims]) -> list[Any] | None:
        """The results, if they can be worked out now."""
        known = _known_operands(node, operands, shapes)
        return None if known is None else arithmetic.flushing(Evaluator(node.op).call)(known)

    def _typed(self, result: Any, value: Value) -> Any:
        if result is None or value.dtype is dtypes.variant:
            return result
        dtype = value.dtype.numpy
        if not isinstance(result, jax.Array):
            return self.xp.settled(result, dtype)
        if result.dtype != dtype or result.weak_type:
            return jax.lax.convert_element_type(result, dtype)
        return result

    def _count(self, shape: Dims) -> int:
        return dims.product(shape) or 0

    def _estimate(self, node: Call, operands: Sequence[Any], elements: int) -> float:
        # A reduction's work is in its input. Of a variable, only a few rows may be used.
        computed = [self.values.get(v) for v in node.inputs if v not in self._read_from]
        counts = (self._count(x.shape) for x in computed if isinstance(x, jax.Array))
        elements, cost = max([elements, *counts]), node.op.definition.cost_rule
        arguments = registry.group(node.op.definition.schema.inputs, operands, node.op.attrs)
        work = elements * _PER_ELEMENT + (cost(arguments, node.op.attrs) if cost else 0)
        return _PER_OP + work if self.xp.platform == "cpu" else _PER_LAUNCH + work / SPEED_UP


def _known_operands(node: Call, operands: list[Any], shapes: list[Dims]) -> list[Any] | None:
    """Operands for the NumPy kernel, if it can give the result now."""
    if not node.is_pure or any(value.dtype is dtypes.variant for value in node.outputs):
        return None
    unread = registry.positions(node.op, node.op.definition.shape_only)
    if not all(is_concrete(o) or position in unread for position, o in enumerate(operands)):
        return None
    if any((dims.product(shape) or 0) > FOLD_LIMIT for shape in shapes):
        return None
    return [
        np.broadcast_to(np.zeros((), o.dtype), o.shape) if isinstance(o, jax.Array) else o
        for o in operands
    ]
