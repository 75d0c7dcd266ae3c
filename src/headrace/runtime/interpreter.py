"""The NumPy executor: runs nodes one by one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes, errors
from headrace.graph.kernels import NUMPY
from headrace.graph.registry import static_positions
from headrace.runtime import calls
from headrace.runtime.ir import Call, Constants, Node, Read, Value
from headrace.runtime.run import Run, Runner
from headrace.runtime.state import Cell

# A model of NumPy's speed, in seconds. Only its order of magnitude matters.
_PER_OP = 6e-6
_PER_ELEMENT = 1e-9
_SMALL = 16  # elements: a shape, or a few sizes

Step = Callable[[list[Any], Run, bool], list[Any]]


class Interpreter:
    def __init__(
        self,
        nodes: Sequence[Node],
        inputs: list[Value],
        outputs: list[Value],
        constants: Constants,
        control_runner: Callable[[Node], Runner],
    ) -> None:
        self.inputs, self.outputs = inputs, outputs
        self._start: dict[Any, Any] = {}
        self._steps: list[tuple[Step, Sequence[Any], list[Value], list[Value]]] = []
        live = set(outputs)
        for node in reversed(nodes):
            if node.is_inert:
                continue
            operands = node.operands if isinstance(node, Call) else node.inputs
            for operand in operands:
                if isinstance(operand, Cell):
                    self._start[operand] = operand
                elif operand in constants:
                    self._start[operand] = constants[operand]
            # Dropping values early bounds memory, and lets a variable be changed in place.
            dying = [v for v in dict.fromkeys(node.inputs + node.outputs) if v not in live]
            live.update(node.inputs)
            self._steps.append((_step(node, control_runner), operands, node.outputs, dying))
        self._steps.reverse()

    def __call__(self, arguments: list[Any], run: Run, checked: bool = False) -> list[Any]:
        """`checked` says that these shapes have run before, and need no checking."""
        values = self._start.copy()
        values.update(zip(self.inputs, arguments, strict=True))
        with np.errstate(all="ignore"):
            for step, operands, outputs, dying in self._steps:
                values.update(
                    zip(outputs, step([values[o] for o in operands], run, checked), strict=True)
                )
                for value in dying:
                    del values[value]
        return [values[value] for value in self.outputs]


def _step(node: Node, control_runner: Callable[[Node], Runner]) -> Step:
    if isinstance(node, Call):
        return _Kernel(node)
    if isinstance(node, Read):
        (cell,) = node.cells

        def read(operands: list[Any], run: Run, checked: bool) -> list[Any]:
            with cell.lock:
                return [cell.read()]

        return read
    runner = control_runner(node)
    return lambda operands, run, checked: runner(operands, run)


class _Kernel:
    def __init__(self, node: Call) -> None:
        self.node = node
        op = node.op
        self.invoke = calls.Invocation(op, op.definition.numpy_kernel)
        self.types = [None if v.dtype is dtypes.variant else v.dtype.numpy for v in node.outputs]
        self.locks = [cell.lock for cell in sorted(node.cells, key=lambda cell: cell.rank)]
        self.extras = {"state": node.state} if node.state else {}
        self.cost = op.definition.cost_rule
        self.reads_values = op.definition.xla_kernel is None or bool(static_positions(op))
        self.last_checked: list[Any] | None = None

    def __call__(self, operands: list[Any], run: Run, checked: bool) -> list[Any]:
        work = _PER_OP
        for operand in operands:
            if type(operand) is np.ndarray:
                work += operand.size * _PER_ELEMENT
            elif operand is None and self.node.op.type not in calls.SKIP_DEAD_INPUTS:
                return [None] * len(self.types)
        if not checked:
            self._check(operands)
        results = self._run(operands, run)
        if self.cost:
            work += self.cost(self.invoke.arguments(operands), self.node.op.attrs)
        run.work += work + (_PER_OP * 3 if self.locks else 0)
        return results

    def _check(self, operands: list[Any]) -> None:
        """Runs the shape rule, unless all that it can see is as it was the last time."""
        seen: list[Any] = []
        for x in operands:
            if type(x) is not np.ndarray or (
                x.size > _SMALL and self.reads_values and x.dtype.kind == "i"
            ):
                calls.check_shapes(self.node, operands)
                return
            seen += x.shape, x.size <= _SMALL and x.dtype.kind != "O" and x.tobytes()
        if seen != self.last_checked:
            calls.check_shapes(self.node, operands)
            self.last_checked = seen

    def _run(self, operands: list[Any], run: Run) -> list[Any]:
        extras = {**self.extras, "context": run} if self.invoke.wants_context else self.extras
        held = []
        try:
            for lock in self.locks:
                lock.acquire()
                held.append(lock)
            results = self.invoke(NUMPY, operands, **extras)
            return [
                result if dtype is None or result is None else np.asarray(result, dtype)
                for result, dtype in zip(results, self.types, strict=True)
            ]
        except errors.OpError as error:
            error.attach(self.node.op)
            raise
        except MemoryError as error:
            raise calls.out_of_memory(error).attach(self.node.op) from None
        except (ArithmeticError, IndexError, ValueError) as error:
            calls.check_shapes(self.node, operands)
            if "too big" in str(error):
                raise calls.out_of_memory(error).attach(self.node.op) from None
            raise errors.InvalidArgumentError.of(str(error)).attach(self.node.op) from error
        finally:
            for lock in held:
                lock.release()
