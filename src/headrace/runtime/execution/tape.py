"""A segment for any shapes: pieces of generated code, and NumPy's kernels between them."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

from headrace.base import allocator, stopwatch
from headrace.graph.evaluation import out_of_memory
from headrace.runtime.execution import profile
from headrace.runtime.execution.interpreter import Interpreter
from headrace.runtime.planning.ir import Call, Node, Runner
from headrace.runtime.planning.stages import Stage
from headrace.runtime.state.cells import Cell, holding, is_written, locks_of
from headrace.runtime.state.run import Owner, Run
from headrace.runtime.tape.pieces import Piece, cut
from headrace.runtime.tape.variants import Refused, Sample, Variants

if TYPE_CHECKING:
    from headrace.native.lazy.layout import Scratch
    from headrace.native.lazy.program import Program

# Estimates in seconds: for a unit of a program's work, and to call one.
SECONDS_PER_WORK, _CALL = 1e-10, 6e-6
#: XLA's code for the same work takes about this much longer, on a CPU.
_LEAD = 0.3


def worth(work: float, is_for_cpu: bool) -> float:
    """What XLA would save of one call of a program."""
    return _CALL + (-_LEAD if is_for_cpu else 1) * SECONDS_PER_WORK * work


def scratch_of(runtime: Owner) -> Scratch:
    from headrace.native.lazy.layout import Scratch

    return runtime.store.resource(Scratch, Scratch)


def note_seconds(program: Program) -> None:
    for origins, nanoseconds in zip(program.origins, program.code.clock.tolist(), strict=False):
        profile.note_seconds([node for node in origins if node], nanoseconds / 1e9)
    program.code.clock[:] = 0


def tape(
    stage: Stage,
    runtime: Owner,
    control_runner: Callable[[Node], Runner],
    refused: Collection[Node] = (),
    writers: Counter[Cell] | None = None,
) -> Interpreter:
    writers = writers or Counter(cell for node in stage.nodes for cell in node.written)

    def runner(node: Node) -> Runner:
        if not isinstance(node, Piece):
            return control_runner(node)
        part = Stage(node.nodes, node.inputs, node.outputs, stage.constants, stage.device)
        divide = functools.partial(tape, part, runtime, control_runner, writers=writers)
        return _PieceRunner(node, part, runtime, control_runner, divide)

    nodes = cut(stage, refused, writers)
    return Interpreter(Stage(nodes, stage.inputs, stage.outputs, stage.constants, None), runner)


class _PieceRunner:
    def __init__(
        self,
        piece: Piece,
        stage: Stage,
        runtime: Owner,
        control_runner: Callable[[Node], Runner],
        divide: Callable[[Collection[Node]], Interpreter],
    ) -> None:
        self._piece, self.inputs, self.outputs = piece, piece.inputs, piece.outputs
        self._stage, self._runtime = stage, runtime
        self._control_runner, self._divide = control_runner, divide
        self._cells, self._locks = list(piece.cells), locks_of(piece.cells)
        self._getters = [c.writable if c in piece.written else c.read for c in self._cells]
        self._writes_variables = piece.writes_variables
        completed = [c for node in piece.nodes if isinstance(node, Call) for c in node.completes]
        #: One call writes these, which no interrupt can divide.
        self._undivided = [cell for cell in completed if cell in piece.own]
        self._completed = [cell for cell in completed if cell not in piece.own]
        self._variants = Variants(self._trace, len(stage.working), runtime.executor == "native")
        self._is_on_cpu = not (stage.device and stage.device.is_accelerator)
        #: For what no variant takes, once some of the nodes have been refused.
        self._divided: Interpreter | None = None

    @functools.cached_property
    @allocator.collection_paused()
    def _interpreter(self) -> Interpreter:
        return Interpreter(self._stage, self._control_runner)

    @functools.cached_property
    def _scratch(self) -> Scratch:
        return scratch_of(self._runtime)

    def _trace(self, parts: Sample) -> Program:
        from headrace.runtime.tape.tracer import trace_piece

        return trace_piece(self._piece, self._stage.constants, parts)

    def __call__(self, arguments: list[Any], run: Run) -> list[Any]:
        if self._divided and not self._variants:
            return self._divided(arguments, run)
        try:
            if self._piece.written:
                results = holding(self._locks, self._generated, arguments, run)
            else:
                results = self._generated(arguments, run)
            if results is not None:
                return results
        except Refused as refusal:
            self._divided = self._divide(set(refusal.nodes or self._piece.nodes))
        if self._divided:
            return self._divided(arguments, run)
        before, may_compile = run.work, run.may_compile
        try:
            run.may_compile = False
            results = self._interpreter(arguments, run)
        finally:
            run.may_compile = may_compile
        self._variants.spent += run.work - before - _CALL
        if self._is_on_cpu:  # where this is no reason for XLA, since generated code will do it
            run.work = before
        return results

    def _generated(self, arguments: list[Any], run: Run) -> list[Any] | None:
        """None if no program takes these, or a check fails. Then nothing has changed."""
        piece = self._piece
        # A cell has a shape as an array has, and stands for it until that is to be written.
        variables = self._cells if piece.written else holding(self._locks, self._values)
        if (binding := self._variants.binding(arguments + variables, piece.by_value)) is None:
            return None
        try:
            given = arguments + (self._buffers(run) if piece.written else variables)
            results = binding.program.run(binding, given, self._scratch)
        except (MemoryError, ValueError) as error:
            raise out_of_memory(error).attach(self._piece.op) from None
        for cell in self._completed if results is not None else ():
            is_written(cell)
        run.work += worth(binding.work, self._is_on_cpu)
        if stopwatch.IS_ON:
            note_seconds(binding.program)
        return results

    def _values(self) -> list[Any]:
        return [cell if cell.shape is None else cell.read() for cell in self._cells]

    def _buffers(self, run: Run) -> list[Any]:
        if self._writes_variables:
            run.signals.is_writing = True
        for cell in self._undivided:
            is_written(cell)
        return [get() for get in self._getters]
