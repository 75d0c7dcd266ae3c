"""One node on NumPy: a kernel, with its locks and its work counted, a read, or control flow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from headrace.base import errors, stopwatch
from headrace.graph.evaluation import Evaluator
from headrace.runtime.planning.ir import Action, Call, Node, Read, Runner
from headrace.runtime.state.cells import holding, is_written, locks_of
from headrace.runtime.state.run import Run

# A model of NumPy's speed, in seconds. Only its order of magnitude matters.
_PER_OP = 2e-6
_PER_UPDATE = 8e-6
_PER_ELEMENT = 1e-9


class Step(Protocol):
    #: If set, it gives the one result from operands that are alive and are known to fit.
    shortcut: Callable[..., Any] | None

    def __call__(self, operands: Sequence[Any], run: Run, check: bool = False) -> list[Any]:
        """The results. `check` is for operands of shapes that may never have been tried."""


def step_for(node: Node, control_runner: Callable[[Node], Runner]) -> Step:
    if isinstance(node, Call):
        return _Input(node) if stopwatch.IS_ON and node.op.definition.waits else Kernel(node)
    if isinstance(node, Action):
        return _Acting(node)
    return _Reading(node) if isinstance(node, Read) else _Control(control_runner(node))


class _Reading:
    shortcut: Callable[..., Any] | None = None

    def __init__(self, node: Read) -> None:
        (self._cell,) = node.cells

    def __call__(self, operands: Sequence[Any], run: Run, check: bool = False) -> list[Any]:
        with self._cell.lock:
            return [self._cell.read()]


class _Acting:
    shortcut: Callable[..., Any] | None = None

    def __init__(self, node: Action) -> None:
        self._node = node

    def __call__(self, operands: Sequence[Any], run: Run, check: bool = False) -> list[Any]:
        try:
            return self._node.function(run, *operands)
        except errors.OpError as error:
            error.attach(self._node.op)
            raise
        except ValueError as error:
            raise errors.InvalidArgumentError.of(str(error)).attach(self._node.op) from None


class _Control:
    shortcut: Callable[..., Any] | None = None

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def __call__(self, operands: Sequence[Any], run: Run, check: bool = False) -> list[Any]:
        return self._runner(list(operands), run)


class Kernel(Evaluator):
    def __init__(self, node: Call) -> None:
        super().__init__(node.op, state=node.state, types=[value.dtype for value in node.outputs])
        definition = node.op.definition
        self._overhead = _PER_UPDATE if node.cells else _PER_OP
        self._cost, self._has_rule = definition.cost_rule, definition.shape_rule is not None
        self._locks, self._writes_variables = locks_of(node.cells), node.writes_variables
        self._completes = node.completes

    def __call__(self, operands: Sequence[Any], run: Run, check: bool = False) -> list[Any]:
        elements = 0
        for operand in operands:
            if type(operand) is np.ndarray:
                elements += operand.size
            elif operand is None and not self.op.definition.skips_dead_inputs:
                return [None] * len(self.types)
        if check and self._has_rule:
            self.check(operands)
        results = self.evaluate(operands, run)
        run.work += self._overhead + elements * _PER_ELEMENT
        if self._cost:
            run.work += self._cost(self.grouped(operands), self.op.attrs)
        return results

    def call(self, operands: Sequence[Any], context: Any = None) -> list[Any]:
        if self._writes_variables:
            context.signals.is_writing = True
        if not self._locks:
            return Evaluator.call(self, operands, context)
        results = holding(self._locks, Evaluator.call, self, operands, context)
        for cell in self._completes:
            is_written(cell)
        return results


class _Input(Kernel):
    __call__ = stopwatch.timed(stopwatch.INPUT)(Kernel.__call__)
