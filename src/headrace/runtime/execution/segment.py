"""A run of compilable nodes: a tape for any shapes, and an XLA program for those that repay it."""

from __future__ import annotations

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from headrace.base import allocator, arithmetic, errors, logging, stopwatch
from headrace.graph.regions import COMPILE_ATTR, JIT_ATTR
from headrace.runtime.execution import profile, tape
from headrace.runtime.execution.interpreter import Interpreter
from headrace.runtime.planning import compile_cost
from headrace.runtime.planning.ir import (
    Node,
    Runner,
    Untraceable,
)
from headrace.runtime.planning.stages import Stage
from headrace.runtime.state import compile_time, exiting, resident
from headrace.runtime.state.cells import Reshaped, written_whole
from headrace.runtime.state.run import Owner, Run, xla_is_usable

if TYPE_CHECKING:
    from headrace.runtime.xla.executable import Executable

# Compiling pays once NumPy has spent a good part of what the compiler would. All are estimates
# in seconds, never readings of the clock, so that a seeded program repeats exactly.
_DISPATCH = 40e-6
#: A segment that has run this often is in a training loop, however little it does.
_SURELY_HOT = 1000
_KEPT_PROGRAMS = 64
KEPT_SIGNATURES = 4096


@dataclass
class _Heat:
    runs: int = 0
    saving: float = 0.0
    compilable: bool = True


def _asks_for_xla(node: Node) -> bool:
    return bool(COMPILE_ATTR in node.op.attrs or node.op.attrs.get(JIT_ATTR))


class Segment:
    def __init__(
        self,
        stage: Stage,
        runtime: Owner,
        control_runner: Callable[[Node], Runner],
        replan: Callable[[Untraceable], Runner | None],
    ) -> None:
        self._stage, self.inputs, self.outputs = stage, stage.inputs, stage.outputs
        self._runtime, self._control_runner, self._replan = runtime, control_runner, replan
        self._compile_cost = compile_cost.seconds(stage)
        is_asked_for = runtime.executor == "auto" and any(map(_asks_for_xla, stage.working))
        self._eager = runtime.executor == "xla" or is_asked_for or stage.replicas > 1
        self._programs: OrderedDict[Any, Callable[[list[Any], Run], list[Any]]] = OrderedDict()
        self._heat: dict[Any, _Heat] = {}
        self._layouts: dict[Any, int] = {}
        self._layout = self._epoch = -1
        self._compiling = threading.RLock()

    @functools.cached_property
    @allocator.collection_paused()
    def _interpreter(self) -> Interpreter:
        return Interpreter(self._stage, self._control_runner)

    @functools.cached_property
    @allocator.collection_paused()
    def _tape(self) -> Interpreter:
        if self._runtime.executor == "numpy":
            return self._interpreter
        return tape.tape(self._stage, self._runtime, self._control_runner)

    def __call__(
        self, arguments: list[Any], run: Run, on_host: Callable[[], list[Any]] | None = None
    ) -> list[Any]:
        """Run it compiled if it is hot. Otherwise interpret it, and count that work.

        A segment that is another form of a loop is given the loop's own way to run, `on_host`.
        """
        if resident.may_exist:
            arguments = resident.on_host(arguments)
        signature = self._signature(arguments, run)
        if (program := self._program(signature, arguments)) is not None:
            try:
                return program(arguments, run)
            except Reshaped:
                return self(arguments, run, on_host)
        heat, before, may_compile = self._heat.get(signature), run.work, run.may_compile
        # Its parts compile only where the whole is unlikely to: a loop that cannot, or a step
        # whose shapes look like a one-off.
        parts_may = heat is not None and not heat.compilable if on_host else heat is None
        try:
            run.may_compile = may_compile and parts_may
            results = on_host() if on_host else self._uncompiled(arguments, run)
        finally:
            run.may_compile = may_compile
        if len(self._heat) > KEPT_SIGNATURES:
            self._heat.clear()
        heat = heat or self._heat.setdefault(signature, _Heat())
        if may_compile:
            heat.runs += not on_host
            heat.saving += run.work - before - (0 if on_host else _DISPATCH)
        return results

    @property
    def _uncompiled(self) -> Callable[[list[Any], Run], list[Any]]:
        return arithmetic.flushing(written_whole(self._stage.written_twice, self._interpret))

    @stopwatch.timed(stopwatch.ANY_SHAPE)
    def _interpret(self, arguments: list[Any], run: Run) -> list[Any]:
        if run.events is not None:
            return self._interpreter.traced("numpy", arguments, run)
        return self._tape(arguments, run)

    def _signature(self, arguments: list[Any], run: Run) -> Any:
        """All that the compiled code depends on."""
        epoch = self._runtime.store.shared.epoch
        if epoch != self._epoch:
            shapes = tuple(cell.shape for cell in self._stage.cells)
            if len(self._layouts) > KEPT_SIGNATURES:
                self._layouts.clear()
            self._layout, self._epoch = self._layouts.setdefault(shapes, epoch), epoch
        parts = [None if argument is None else argument.shape for argument in arguments]
        for index in self._stage.by_value:
            parts.append(parts[index] is not None and arguments[index].tobytes())
        return (self._layout, *parts, self._stage.has_loops and run.is_timed)

    def _program(self, signature: Any, arguments: list[Any]) -> Any:
        """The compiled program for this signature, if there is one or it is time to make one."""
        if not xla_is_usable():
            return None
        program = self._programs.get(signature)
        if program is None and self._is_hot(self._heat.get(signature)):
            with self._compiling, compile_time.counted():
                compile = arithmetic.quietly(self._compile)
                program = self._programs.get(signature) or compile(signature, arguments)
        return program

    @property
    def has_programs(self) -> bool:
        return bool(self._programs)

    def _is_hot(self, heat: _Heat | None) -> bool:
        if heat is None:
            return self._eager
        if not heat.compilable or self._runtime.executor in ("numpy", "native"):
            return False
        enough = 0 if heat.runs >= _SURELY_HOT else self._compile_cost
        return self._eager or heat.saving > enough

    @exiting.finished_first
    @stopwatch.timed(stopwatch.COMPILING)
    def _compile(self, signature: Any, arguments: list[Any]) -> Any:
        program: Any = None
        try:
            program = self._noted(self._executable(arguments, signature[-1]), signature)
        except Untraceable as obstacle:
            program = self._replan(obstacle)
        except errors.InternalError as error:
            if self._eager:
                raise
            logging.warning("Running on NumPy what XLA could not compile: %s", error)
        except errors.OpError as error:
            if self._stage.replicas > 1 or isinstance(error, errors.ResourceExhaustedError):
                raise
            self._heat.pop(signature, None)
            return None  # NumPy runs what precedes the fault, and then reports it
        if program is None:
            self._heat.setdefault(signature, _Heat()).compilable = False
            return None
        self._programs[signature] = program
        if len(self._programs) > _KEPT_PROGRAMS:
            self._heat.pop(self._programs.popitem(last=False)[0], None)
        return program

    def _executable(self, arguments: list[Any], is_timed: bool) -> Executable:
        from headrace.runtime.xla.executable import Executable

        return Executable(self._stage, arguments, is_timed)

    def _noted(self, program: Executable, signature: Any) -> Any:
        if not stopwatch.IS_ON:
            return program
        earlier = next(reversed(self._programs), None)
        profile.note_program(self._stage, signature, earlier, program.is_from_disk)
        return profile.TimedProgram(program, self._stage)
