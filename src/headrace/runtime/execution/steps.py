"""One node on NumPy: a kernel, with its locks and its work counted, a read, or control flow."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.base import errors, stopwatch
from headrace.graph import registry
from headrace.graph.evaluation import Evaluator
from headrace.runtime.planning import weights
from headrace.runtime.planning.ir import Action, Call, Constants, Node, Read, Runner
from headrace.runtime.state.cells import holding, is_written, locks_of
from headrace.runtime.state.resident import Resident, on_host
from headrace.runtime.state.run import Run

# What `weights` leaves out of its model of NumPy's speed, in seconds.
_PER_OP = 2e-6
_PER_UPDATE = 8e-6
_EMULATED = 8  # how many times slower it is with 16-bit floats


#: `step(operands, run, check)` gives a node's results. `check` is for shapes that may be new.
Step = Callable[..., list[Any]]


def step_for(
    node: Node, constants: Constants, control_runner: Callable[[Node], Runner], fetches: bool
) -> Step:
    """With `fetches`, what a cond or a loop gives is brought to the host."""
    if isinstance(node, Call):
        step = Kernel(node, constants).step
        return stopwatch.timed(stopwatch.INPUT)(step) if node.op.definition.waits else step
    if isinstance(node, Action):
        return functools.partial(_act, node)
    if isinstance(node, Read):
        return functools.partial(_read, node)
    runner = control_runner(node)
    if fetches and node.blocks:
        return lambda operands, run, check: on_host(runner(list(operands), run))
    return lambda operands, run, check: runner(list(operands), run)


def _read(node: Read, operands: Sequence[Any], run: Run, check: bool) -> list[Any]:
    (cell,) = node.cells
    with cell.lock:
        return [cell.read()]


def _act(node: Action, operands: Sequence[Any], run: Run, check: bool) -> list[Any]:
    try:
        return node.function(run, *on_host(list(operands)))
    except errors.OpError as error:
        error.attach(node.op)
        raise
    except ValueError as error:
        raise errors.InvalidArgumentError.of(str(error)).attach(node.op) from None


class Kernel(Evaluator):
    def __init__(self, node: Call, constants: Constants) -> None:
        super().__init__(node.op, state=node.state, types=[value.dtype for value in node.outputs])
        definition = node.op.definition
        if definition.keeps_resident:
            self.types, self.shortcut = [None] * len(self.types), None
        self._overhead = _PER_UPDATE if node.cells else _PER_OP
        # On a CPU, XLA would do no better than a kernel that is machine code.
        is_fast = definition.is_native and not (node.device and node.device.is_accelerator)
        self._rate = 0 if is_fast else weights.per_element(definition)
        if any(value.dtype.is_floating and value.dtype.size < 4 for value in node.outputs):
            self._rate *= _EMULATED
        self._cost = None if is_fast else definition.cost_rule
        varies = [operand not in constants for operand in node.operands]
        self._seen_by_value = [position for position in self._seen_by_value if varies[position]]
        self._locks, self._writes_variables = locks_of(node.cells), node.writes_variables
        self._completes = node.completes

    def step(self, operands: Sequence[Any], run: Run, check: bool = False) -> list[Any]:
        elements = 0
        for operand in operands:
            if type(operand) is np.ndarray:
                elements += operand.size
            elif operand is None and not self.op.definition.skips_dead_inputs:
                return [None] * len(self.types)
            elif isinstance(operand, Resident):
                return self.step(self._brought(operands), run, check)
        if check and self.needs_check:
            self.check(operands)
        results = self.evaluate(operands, run)
        if results and type(first := results[0]) is np.ndarray and first.size > elements:
            elements = first.size
        run.work += self._overhead + elements * self._rate
        if self._cost:
            run.work += self._cost(self.grouped(operands), self.op.attrs)
        return results

    def _brought(self, operands: Sequence[Any]) -> list[Any]:
        """On the host. Where only a shape is needed, nothing is copied for it."""
        brought = list(operands)
        for position in registry.positions(self.op, self.op.definition.shape_only):
            if isinstance(operand := operands[position], Resident):
                brought[position] = np.broadcast_to(np.zeros((), operand.dtype), operand.shape)
        return on_host(brought)

    def call(self, operands: Sequence[Any], context: Any = None) -> list[Any]:
        if self._writes_variables:
            context.signals.is_writing = True
        if not self._locks:
            return Evaluator.call(self, operands, context)
        results = holding(self._locks, Evaluator.call, self, operands, context)
        for cell in self._completes:
            is_written(cell)
        return results
