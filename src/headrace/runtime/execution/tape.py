"""A segment on NumPy, cut down for one signature by watching a run of it.

Half the ops of a gradient only work out shapes, or reshape and sum to the shape that their input
has already. A tape leaves those out, and calls most other kernels with nothing in between. Where
the signature does not settle the shapes of an op's inputs, it keeps every check.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.graph import registry
from headrace.graph.evaluation import FAILURES
from headrace.runtime.execution.interpreter import Instruction, Interpreter, last_uses, picker
from headrace.runtime.execution.steps import Kernel
from headrace.runtime.planning.ir import Call, Node, Read
from headrace.runtime.state.cells import Cell, Reshaped
from headrace.runtime.state.run import Run

#: Larger results are worked out on every run, so that a tape stays small.
_FOLD_LIMIT = 4096

_Call = Callable[[Sequence[Any], Run], list[Any]]


class Tape:
    def __init__(self, recording: _Recording, results: Sequence[int]) -> None:
        self._start, self._work = recording.start, recording.work
        results = [recording.same_as.get(slot, slot) for slot in results]
        self._results = picker(results)
        constant = [slot for slot, value in enumerate(self._start) if value is not None]
        dying = last_uses(recording.kept, results + constant)
        self._lines: list[tuple[Any, ...]] = []
        for (node, step, taken, made), dropped in zip(recording.kept, dying, strict=True):
            if shortcut := recording.shortcuts.get(node):
                line = shortcut, picker(taken), made.start, node.outputs[0].dtype.numpy
            else:
                line = None, picker(taken), slice(made.start, made.stop), None  # type: ignore[assignment]
            call = recording.bare.get(node) or functools.partial(step, check=True)
            self._lines.append((*line, dropped, call))

    def __call__(self, arguments: list[Any], run: Run) -> list[Any]:
        values, asarray = self._start.copy(), np.asarray
        values[: len(arguments)] = arguments
        for shortcut, pick, made, dtype, dropped, step in self._lines:
            if shortcut is None:
                values[made] = step(pick(values), run)
            else:
                try:
                    values[made] = asarray(shortcut(*pick(values)), dtype)
                except (*FAILURES, errors.OpError):
                    values[made] = None  # it has no effects, and the long way explains a failure
                if values[made] is None:
                    (values[made],) = step(pick(values), run)
            for slot in dropped:
                values[slot] = None
        run.work += self._work
        return list(self._results(values))


def record(
    interpreter: Interpreter, arguments: list[Any], by_value: Sequence[int], run: Run
) -> tuple[list[Any], Tape]:
    """Run once. The tape is for arguments of these shapes, and of these values at `by_value`."""
    values = interpreter.start.copy()
    values[: len(arguments)] = arguments
    recording = _Recording(interpreter, len(arguments), by_value)
    for instruction, dying in zip(interpreter.instructions, interpreter.dying, strict=True):
        _, step, taken, made = instruction
        before = run.work
        values[made.start : made.stop] = step([values[slot] for slot in taken], run, True)
        recording.add(instruction, values, run.work - before)
        for slot in dying:
            values[slot] = None
    return [values[slot] for slot in interpreter.results], Tape(recording, interpreter.results)


class _Recording:
    def __init__(self, interpreter: Interpreter, count: int, by_value: Sequence[int]) -> None:
        self.start = interpreter.start.copy()
        self.kept: list[Instruction] = []
        self.same_as: dict[int, int] = {}
        #: The nodes that need no checks, and the work that they do.
        self.bare: dict[Node, _Call] = {}
        self.shortcuts: dict[Node, Callable[..., Any]] = {}
        self.work = 0.0
        #: The slots whose values, and those whose shapes, follow from the signature.
        self.fixed = {*by_value, *interpreter.given}
        self.settled = {*range(count), *interpreter.given}
        #: The variables that the segment has written with a value of unsettled shape.
        self._unsettled: set[Cell] = set()
        self._has_written = False

    def add(self, instruction: Instruction, values: list[Any], work: float) -> None:
        node, step, taken, made = instruction
        results = values[made.start : made.stop]
        sources = [self.same_as.get(slot, slot) for slot in taken]
        if self._is_settled(instruction) and all(type(r) is np.ndarray for r in results):
            self.settled.update(made)
            if self._is_fixed(instruction) and all(r.size <= _FOLD_LIMIT for r in results):
                self.fixed.update(made)
                self.start[made.start : made.stop] = map(_frozen, results)
                return
            if _is_idle(instruction, values):
                self.same_as[made.start] = sources[0]
                return
            if isinstance(step, Kernel):
                self.work += work
                self.bare[node] = step.evaluate
            if isinstance(node, Read):
                (cell,) = node.cells
                self.shortcuts[node] = functools.partial(_read, cell, results[0].shape)
            elif results and _reads_variables(node):
                shapes = [result.shape for result in results]
                self.bare[node] = functools.partial(_in_shape, self.bare[node], shapes)
            elif isinstance(step, Kernel) and step.shortcut:
                self.shortcuts[node] = step.shortcut
        else:
            self._unsettled.update(node.written)
        self._has_written |= node.writes_variables
        self.kept.append(Instruction(node, step, sources, made))

    def _is_settled(self, instruction: Instruction) -> bool:
        node, _, taken, made = instruction
        if made and _reads_variables(node) and (self._has_written or node.writes_variables):
            return False  # it is too late to start again, should the shape be another
        if not isinstance(node, Call):
            return isinstance(node, Read)
        static = registry.static_positions(node.op)
        return (
            self.settled.issuperset(taken)
            and self.fixed.issuperset(taken[position] for position in static)
            and self._unsettled.isdisjoint(node.cells)
        )

    def _is_fixed(self, instruction: Instruction) -> bool:
        node, _, taken, _ = instruction
        if not isinstance(node, Call) or not node.is_pure:
            return False
        unread = registry.positions(node.op, node.op.definition.shape_only)
        return all(slot in self.fixed or p in unread for p, slot in enumerate(taken))


def _reads_variables(node: Node) -> bool:
    return any(not cell.private for cell in node.cells)


def _read(cell: Cell, shape: tuple[int, ...]) -> Any:
    with cell.lock:
        if cell.shape != shape:
            raise Reshaped
        return cell.value


def _in_shape(call: _Call, shapes: list[Any], operands: Sequence[Any], run: Run) -> list[Any]:
    results = call(operands, run)
    for result, shape in zip(results, shapes, strict=True):
        if result.shape != shape:
            raise Reshaped
    return results


def _is_idle(instruction: Instruction, values: list[Any]) -> bool:
    node, _, taken, made = instruction
    if not isinstance(node, Call) or not node.op.definition.idle_in_same_shape:
        return False
    static = registry.static_positions(node.op)
    # A slice at a computed position still has that position to check.
    is_decided = all(position in static for position in range(1, len(taken)))
    return is_decided and bool(values[taken[0]].shape == values[made.start].shape)


def _frozen(array: np.ndarray) -> np.ndarray:
    copy = array.copy()  # it may be a view of a feed
    copy.flags.writeable = False
    return copy
