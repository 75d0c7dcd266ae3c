"""One node on NumPy: its kernel, with the checks before it and the errors after it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from headrace.base import dtypes, errors, stopwatch
from headrace.graph.kernels import NUMPY
from headrace.graph.registry import static_positions
from headrace.runtime.execution import calls
from headrace.runtime.planning.ir import Action, Call, Node, Read
from headrace.runtime.state.cells import holding, is_written, locks_of
from headrace.runtime.state.run import Run, Runner

# A model of NumPy's speed, in seconds. Only its order of magnitude matters.
_PER_OP = 2e-6
_PER_UPDATE = 8e-6
_PER_ELEMENT = 1e-9
_SMALL = 16  # elements: a shape, or a few sizes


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


class Kernel:
    def __init__(self, node: Call) -> None:
        self._node = node
        op, definition = node.op, node.op.definition
        self._invoke = invoke = calls.Invocation(op, definition.numpy_kernel)
        self._types = [None if v.dtype is dtypes.variant else v.dtype.numpy for v in node.outputs]
        self._locks, self._writes_variables = locks_of(node.cells), node.writes_variables
        self._extras: dict[str, Any] = {"state": node.state} if node.state else {}
        self._overhead = _PER_UPDATE if node.cells else _PER_OP
        self._cost, self._has_rule = definition.cost_rule, definition.shape_rule is not None
        #: The inputs whose values the shape rule can rely on seeing.
        self._read = static_positions(op) if definition.xla_kernel else range(len(op.inputs))
        self._last_checked: list[Any] | None = None
        self.shortcut: Callable[..., Any] | None = None
        if node.is_pure and invoke.is_simple and self._types[0] is not None:
            bound = functools.partial(invoke.function, NUMPY, **invoke.keywords)
            self.shortcut = getattr(invoke.function, "on_numpy", bound)

    def __call__(self, operands: Sequence[Any], run: Run, check: bool = False) -> list[Any]:
        elements = 0
        for operand in operands:
            if type(operand) is np.ndarray:
                elements += operand.size
            elif operand is None and self._node.op.type not in calls.SKIP_DEAD_INPUTS:
                return [None] * len(self._types)
        if check and self._has_rule:
            self._check(operands)
        results = self.bare(operands, run)
        run.work += self._overhead + elements * _PER_ELEMENT
        if self._cost:
            run.work += self._cost(self._invoke.arguments(operands), self._node.op.attrs)
        return results

    def _check(self, operands: Sequence[Any]) -> None:
        """Runs the shape rule, unless all that it can see is as it was the last time."""
        seen = [getattr(operand, "shape", None) for operand in operands]
        for position in self._read:
            operand = operands[position]
            if type(operand) is not np.ndarray or operand.dtype.kind == "O":
                continue
            if operand.size <= _SMALL:
                seen.append(operand.tobytes())
            elif operand.dtype.kind == "i":
                self._last_checked = None
        if seen != self._last_checked:
            calls.check_shapes(self._node, operands)
            self._last_checked = seen

    def bare(self, operands: Sequence[Any], run: Run) -> list[Any]:
        """The results for operands that are alive and are known to fit. No work is counted."""
        try:
            if self.shortcut:
                result = self.shortcut(*operands)
                return [None if result is None else np.asarray(result, self._types[0])]
            if self._writes_variables:
                run.signals.is_writing = True
            if self._locks:
                results = holding(self._locks, self._results, operands, run)
                for cell in self._node.completes:
                    is_written(cell)
            else:
                results = self._results(operands, run)
            return results and [
                result if dtype is None or result is None else np.asarray(result, dtype)
                for result, dtype in zip(results, self._types, strict=True)
            ]
        except errors.OpError as error:
            error.attach(self._node.op)
            raise
        except (ArithmeticError, IndexError, MemoryError, ValueError) as error:
            raise self._explained(error, operands).attach(self._node.op) from None

    def _results(self, operands: Sequence[Any], run: Run) -> list[Any]:
        if self._invoke.wants_context:
            return self._invoke(NUMPY, operands, **self._extras, context=run)
        return self._invoke(NUMPY, operands, **self._extras)

    def _explained(self, error: Exception, operands: Sequence[Any]) -> errors.OpError:
        if not isinstance(error, MemoryError):
            calls.check_shapes(self._node, operands)
        if isinstance(error, MemoryError) or "too big" in str(error):
            return calls.out_of_memory(error)
        return errors.InvalidArgumentError.of(str(error))


class _Input(Kernel):
    __call__ = stopwatch.timed(stopwatch.INPUT)(Kernel.__call__)
