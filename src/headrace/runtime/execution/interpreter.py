"""The NumPy executor: runs nodes one by one, on values that are kept in numbered slots."""

from __future__ import annotations

import operator
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from headrace.runtime.execution import profile
from headrace.runtime.execution.steps import Step, step_for
from headrace.runtime.planning.ir import Action, Call, Node, Read, Runner, Value
from headrace.runtime.planning.stages import Stage
from headrace.runtime.state.cells import Cell
from headrace.runtime.state.run import Event, Run


class Instruction(NamedTuple):
    node: Node
    step: Step
    operands: Sequence[int]
    outputs: range


def picker(slots: Sequence[int]) -> Callable[[list[Any]], Sequence[Any]]:
    """A function that takes those slots from the list of all."""
    if len(slots) > 1:
        return operator.itemgetter(*slots)
    return operator.itemgetter(slice(slots[0], slots[0] + 1) if slots else slice(0))


def last_uses(instructions: Sequence[Instruction], kept: Iterable[int]) -> list[list[int]]:
    """For each instruction, the slots that no later one needs.

    Dropping values early bounds memory, and lets a variable be changed in place.
    """
    live, dying = set(kept), []
    for _, _, operands, outputs in reversed(instructions):
        dying.append([slot for slot in {*operands, *outputs} if slot not in live])
        live.update(operands)
    return dying[::-1]


def _timed(node: Node, step: Step) -> Step:
    """The nodes inside any other kind are timed themselves."""
    return profile.timed([node], step) if isinstance(node, Call | Action | Read) else step


class Interpreter:
    def __init__(
        self, stage: Stage, control_runner: Callable[[Node], Runner], fetches: bool = True
    ) -> None:
        """Generated code takes nothing that is on an accelerator, so a segment `fetches` it."""
        self._nodes = nodes = stage.nodes
        inputs, outputs, constants = stage.inputs, stage.outputs, stage.constants
        slots: dict[Value | Cell, int] = {value: slot for slot, value in enumerate(inputs)}
        #: What the slots hold before the arguments are put in the first of them.
        self.start: list[Any] = [None] * len(inputs)
        self.instructions: list[Instruction] = []
        for node in nodes:
            if node.is_inert:
                continue
            operands = node.operands if isinstance(node, Call) else node.inputs
            for operand in operands:
                if operand not in slots:
                    slots[operand] = len(self.start)
                    self.start.append(operand if isinstance(operand, Cell) else constants[operand])
            taken = [slots[operand] for operand in operands]
            made = range(len(self.start), len(self.start) + len(node.outputs))
            slots.update(zip(node.outputs, made, strict=True))
            self.start += [None] * len(made)
            step = step_for(node, constants, control_runner, fetches)
            self.instructions.append(Instruction(node, step, taken, made))
        self.results = [slots[value] for value in outputs]
        self.given = [slot for slot, value in enumerate(self.start) if value is not None]
        self.dying = last_uses(self.instructions, self.results + self.given)
        self._lines = [
            (node, _timed(node, step), picker(taken), slice(made.start, made.stop), dying)
            for (node, step, taken, made), dying in zip(self.instructions, self.dying, strict=True)
        ]

    def __call__(
        self, arguments: list[Any], run: Run, parts: list[Event] | None = None
    ) -> list[Any]:
        """The results, with every op's inputs checked. Each op's time is added to `parts`."""
        values = self.start.copy()
        values[: len(arguments)] = arguments
        for node, step, pick, made, dying in self._lines:
            if parts is None:
                values[made] = step(pick(values), run, True)
            else:
                start = time.time()
                values[made] = step(pick(values), run, True)
                parts.append(Event("op", [node], start, time.time()))
            for slot in dying:
                values[slot] = None
        return [values[slot] for slot in self.results]

    def traced(self, executor: str, arguments: list[Any], run: Run) -> list[Any]:
        assert run.events is not None
        parts: list[Event] = []
        start = time.time()
        results = self(arguments, run, parts)
        run.events.append(Event(executor, self._nodes, start, time.time(), parts))
        return results
