"""About how long NumPy would take over a stage, worked out from shapes before anything runs."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import arithmetic, dtypes
from headrace.graph import Op, dims, registry
from headrace.graph.evaluation import SMALL, Evaluator, Known, infer_shapes
from headrace.runtime.planning import trip_counts
from headrace.runtime.planning.ir import Call, If, Node, Read, Value, While
from headrace.runtime.planning.stages import Stage
from headrace.runtime.state.cells import Cell

# A model of NumPy's speed, in seconds. Only its order of magnitude matters.
_PER_ELEMENT, _PER_COSTLY_ELEMENT = 1e-9, 1e-8
#: How many times faster an accelerator is.
SPEED_UP = 100
#: For a loop whose length depends on data.
_USUAL_PASSES = 32


def per_element(kind: Op) -> float:
    return _PER_COSTLY_ELEMENT if kind.is_costly else _PER_ELEMENT


def seconds(stage: Stage, arguments: Sequence[Any]) -> float:
    scales = _Scales(stage)
    for value, argument in zip(stage.inputs, arguments, strict=True):
        if argument is not None and value.dtype is not dtypes.variant:
            is_few = type(argument) is np.ndarray and argument.size <= SMALL
            scales.facts[value] = Known(argument.shape, value.dtype, argument if is_few else None)
    return arithmetic.quietly(scales.weigh)(stage.nodes)


def cells_read(stage: Stage) -> list[Cell]:
    """Those whose present values it needs."""
    users = (
        node
        for node in stage.working
        if isinstance(node, Read) or (isinstance(node, Call) and not node.op.definition.overwrites)
    )
    return list({cell: None for node in users for cell in node.cells})


def only_reads(stage: Stage) -> bool:
    """Whether it does no more than hand on variables or ask about them, as for a save."""
    return all(
        node.cells and not (node.written or node.inputs or node.blocks) for node in stage.working
    )


def only_counts(stage: Stage) -> bool:
    """Whether all that it makes are integers and flags, as a loop's test does."""
    kinds = {value.dtype for node in stage.working for value in node.outputs}
    is_whole = all(kind.is_integer or kind.is_bool for kind in kinds)
    return is_whole and not stage.cells and not stage.has_loops


def only_assigns(stage: Stage) -> bool:
    """Whether it gives variables values, and does little else, as an initializer does."""
    kinds = [node.op.definition for node in stage.working if isinstance(node, Call)]
    writers = [kind for kind in kinds if kind.writes]
    is_plain = not stage.has_loops and not any(kind.cost_rule for kind in kinds)
    return is_plain and bool(writers) and all(kind.overwrites for kind in writers)


class _Scales:
    """Follows shapes, and the few numbers that decide them. What cannot be told is left open."""

    def __init__(self, stage: Stage) -> None:
        self._constants = stage.constants
        self.facts: dict[Value, Known] = {}

    def _fact(self, operand: Value | Cell) -> Known:
        if isinstance(operand, Cell):
            return Known(operand.shape, operand.dtype)
        if (constant := self._constants.get(operand)) is not None:
            return Known(constant.shape, operand.dtype, constant)
        return self.facts.get(operand) or Known(operand.dims, operand.dtype.base_dtype)

    def _copy(self, sources: Sequence[Value | Cell], targets: Sequence[Value]) -> None:
        """Shapes only: the numbers may be others on another pass, or in another branch."""
        for source, target in zip(sources, targets, strict=False):
            self.facts[target] = self._fact(source)._replace(value=None)

    def weigh(self, nodes: Sequence[Node]) -> float:
        return sum(map(self._node, nodes))

    def _node(self, node: Node) -> float:
        if isinstance(node, Call):
            return self._call(node)
        if isinstance(node, While):
            return self._loop(node)
        if isinstance(node, Read):
            self._copy(list(node.cells), node.outputs)
        weight = max((self.weigh(block.nodes) for block in node.blocks), default=0.0)
        if isinstance(node, If):
            self._copy(node.branches[1].results, node.merged)
        return weight

    def _loop(self, node: While) -> float:
        self._copy(node.initial, node.current)
        each = self.weigh(node.test.nodes) + self.weigh(node.body.nodes)
        self._copy(node.current, node.final)
        starts = [self._fact(value).value for value in node.initial]
        bounds = {limit.bound: self._fact(limit.bound).value for limit in node.limits}
        return each * (trip_counts.most_passes(node, starts, bounds) or _USUAL_PASSES)

    def _call(self, node: Call) -> float:
        op, kind = node.op, node.op.definition
        given = list(map(self._fact, node.operands))
        try:
            shapes = infer_shapes(op, given)
            made = [s for s, t in zip(shapes, op.outputs, strict=True) if not t.dtype.is_ref]
            for value, shape in zip(node.outputs, made, strict=True):
                self.facts[value] = Known(dims.merge(value.dims, shape), value.dtype)
        except Exception:  # a rule may count on whole shapes, and a fault is the run's to report
            return 0.0
        facts = [self.facts[value] for value in node.outputs]
        counted = facts if kind.takes_little or kind.reads or kind.writes else facts + given
        elements = max((math.prod(_sizes(fact)) for fact in counted), default=0)
        weight = elements * per_element(kind)
        with contextlib.suppress(Exception):  # stand-ins may not fit one another
            if kind.cost_rule and all(fact.dims is not None for fact in given):
                operands = registry.group(kind.schema.inputs, list(map(_stand_in, given)), op.attrs)
                weight += kind.cost_rule(operands, op.attrs)
            elif _can_be_folded(node, given, facts):
                results = Evaluator(op).evaluate(list(map(_stand_in, given)))
                for value, result in zip(node.outputs, results, strict=True):
                    self.facts[value] = Known(result.shape, value.dtype, result)
        return weight


def _can_be_folded(node: Call, given: list[Known], results: list[Known]) -> bool:
    unread = registry.positions(node.op, node.op.definition.shape_only)
    return (
        node.is_pure
        and not any(fact.dtype is dtypes.variant for fact in given + results)
        and all(dims.is_full(fact.dims) and math.prod(_sizes(fact)) <= SMALL for fact in results)
        and all(
            fact.value is not None or (place in unread and dims.is_full(fact.dims))
            for place, fact in enumerate(given)
        )
    )


def _sizes(fact: Known) -> list[int]:
    return [1 if size is None else size for size in fact.dims or ()]


def _stand_in(fact: Known) -> np.ndarray:
    if fact.value is not None:
        return fact.value
    return np.broadcast_to(np.ones((), fact.dtype.numpy), _sizes(fact))
