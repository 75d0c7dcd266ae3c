"""Segments for an accelerator: when one goes there, and which program serves its shapes."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from headrace.base import arithmetic, errors, stopwatch
from headrace.runtime.execution.padded_programs import Choice, PaddedPrograms
from headrace.runtime.execution.segment import KEPT_SIGNATURES, Segment
from headrace.runtime.planning import weights
from headrace.runtime.planning.ir import Runner, Untraceable, Value
from headrace.runtime.state import compile_time, exiting, resident
from headrace.runtime.state.cells import Reshaped
from headrace.runtime.state.run import Run, xla_is_usable

if TYPE_CHECKING:
    from headrace.runtime.xla.executable import Executable
    from headrace.runtime.xla.padding.sizing import Sample

# All are estimates in seconds, never readings of the clock, so that a seeded program repeats.
#: Work that takes NumPy this long, about a gigaflop, goes to the device on its first run.
_HEAVY = 0.01
_ROUND_TRIP, _PER_BYTE = 1e-4, 1e-10
#: How many times longer XLA takes to compile for an accelerator than for a CPU.
_SLOWER = 4
#: This many shapes get a program each, where the step cannot be padded.
_FEW_SHAPES = 3
#: Beyond this many, only shapes that keep coming get a program.
_MANY_PROGRAMS = 32
_KEPT_SAMPLES = 16

Finish = Callable[[], list[Any]]


class DeviceSegment(Segment):
    """Its first shapes get an exact program, and later ones are padded to fit a few others.

    A tighter program is made once the padding has wasted what compiling that would cost.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        stage, executor = self._stage, self._runtime.executor
        self._compile_cost *= _SLOWER
        self._may_compile = executor in ("auto", "xla") and not weights.only_reads(stage)
        self._is_pinned = any(n.is_pinned for n in stage.working) and not weights.only_counts(stage)
        self._read, self._only_assigns = weights.cells_read(stage), weights.only_assigns(stage)
        self._exact_count = 0
        #: What the device would have saved of the runs on the host.
        self._saving = 0.0
        self._samples: collections.deque[Sample] = collections.deque(maxlen=_KEPT_SAMPLES)
        self._padded = PaddedPrograms(self._compile_cost)
        #: For the signatures that have no program of their own. None is the host.
        self._choices: dict[Any, Choice | None] = {}
        #: Why it cannot be padded, and what then runs the shapes that have no program.
        self._obstacle: Untraceable | None = None
        self._instead: Runner | None = None

    @property
    def has_programs(self) -> bool:
        return bool(self._programs or self._padded)

    def start(self, arguments: list[Any], run: Run) -> Finish:
        """Sets the device to work. The result waits for that, and gives the outputs."""
        begun = self(arguments, run, may_defer=True)
        return begun if callable(begun) else begun.copy

    def __call__(
        self, arguments: list[Any], run: Run, on_host: Finish | None = None, may_defer: bool = False
    ) -> Any:
        signature, obstacle = self._signature(arguments, run), self._obstacle
        try:
            if (program := self._program(signature, arguments)) is None:
                return self._on_host(signature, arguments, run, on_host)
            return (getattr(program, "start", program) if may_defer else program)(arguments, run)
        except Reshaped:
            return self(arguments, run, on_host, may_defer)
        except errors.ResourceExhaustedError:
            choice = self._choices.pop(signature, None)
            if not choice or choice.program is self._instead:  # whose first parts may have run
                raise
            self._padded.waste[signature] = math.inf  # without the padding there may be room
            return self(arguments, run, on_host, may_defer)
        except errors.InvalidArgumentError:
            if obstacle is None:  # if one was met just now, it was this bad input
                self._obstacle = self._instead = None
                self._choices.pop(signature, None)
            raise

    def _on_host(
        self, signature: Any, arguments: list[Any], run: Run, on_host: Finish | None
    ) -> list[Any]:
        before, gain = run.work, self._transfers_saved(arguments) - _ROUND_TRIP
        is_given_up = self._obstacle is not None or not self._is_compilable(signature)
        may_compile = run.may_compile
        try:
            run.may_compile = may_compile and is_given_up
            results = on_host() if on_host else self._uncompiled(resident.on_host(arguments), run)
        finally:
            run.may_compile = may_compile
        if run.may_compile and self._may_compile:
            saving = run.work - before + gain
            self._saving = max(0.0, self._saving + saving)
            self._padded.waste[signature] += max(0.0, saving)
            if self._saving > self._compile_cost:
                self._choices.pop(signature, None)
        return results

    def _transfers_saved(self, arguments: Sequence[Any]) -> float:
        """By running on the device and not on the host. It may be below zero."""
        saved = sum(getattr(c.value, "nbytes", 0) for c in self._read if c.is_on_accelerator)
        for argument in arguments:
            if isinstance(argument, resident.Resident):
                saved += argument.nbytes
            elif type(argument) is np.ndarray:
                saved -= argument.nbytes
        return saved * _PER_BYTE

    def _is_compilable(self, signature: Any) -> bool:
        return signature not in self._heat or self._heat[signature].compilable

    def _program(self, signature: Any, arguments: list[Any]) -> Any:
        if not xla_is_usable():
            return None
        if program := self._programs.get(signature):
            return program
        choice = self._choices.get(signature, _UNDECIDED)
        if choice is _UNDECIDED or (choice and self._padded.is_outgrown(choice)):
            with self._compiling, compile_time.counted():
                if max(len(self._choices), len(self._padded.waste) // 4) > KEPT_SIGNATURES:
                    self._choices.clear()
                    self._padded.waste.clear()
                self._choices.pop(signature, None)
                choice = arithmetic.quietly(self._choose)(signature, arguments)
                if signature not in self._programs:
                    self._choices[signature] = choice
        return choice and choice.program

    def _choose(self, signature: Any, arguments: list[Any]) -> Choice | None:
        from headrace.runtime.xla.padding import sizing

        if not (self._may_compile or self._eager) or not self._is_compilable(signature):
            return None
        if signature in self._programs or self._padded.is_repaid(signature):
            return self._exact(signature, arguments)
        sample = sizing.sample_of(self._stage, arguments, (signature[0], signature[-1]))
        self._samples.append(sample)
        alike = [each for each in self._samples if each.form == sample.form]
        rooms = self._padded.repaid_rooms(sample)
        if not rooms and (choice := self._padded.choice(signature, sample)):
            return choice
        if not (rooms or self._is_wanted(arguments)):
            return None
        if (len(set(alike)) == 1 and not rooms) or self._stage.replicas > 1:
            return self._exact(signature, arguments)
        if self._obstacle is None:
            rooms = rooms or sizing.first_rooms(alike, len(self._padded))
            try:
                self._pad(signature, arguments, alike, rooms)
            except errors.ResourceExhaustedError:
                return self._exact(signature, arguments)
        if choice := self._padded.choice(signature, sample):
            return choice
        if self._exact_count < _FEW_SHAPES or self._eager:
            return self._exact(signature, arguments)
        return self._around_the_obstacle(signature, arguments)

    def _is_wanted(self, arguments: list[Any]) -> bool:
        if self._eager:
            return True
        if self._exact_count + len(self._padded) >= _MANY_PROGRAMS:
            return False
        if self._saving > self._compile_cost:
            return True
        saved = self._transfers_saved(arguments)
        if self._only_assigns and saved <= 0:
            return False  # it runs once, and the first step then copies its values
        return self._is_pinned or weights.seconds(self._stage, arguments) + saved > _HEAVY

    def _around_the_obstacle(self, signature: Any, arguments: list[Any]) -> Choice | None:
        """What cannot be padded runs on the host, between the parts that can."""
        if self._obstacle and not self._instead:
            self._instead = self._replan(self._obstacle)
        waste = 2 * _ROUND_TRIP + self._seconds(arguments)  # it is taken to halve the speed
        return Choice(self._instead, [(signature, waste)]) if self._instead else None

    def _seconds(self, arguments: list[Any]) -> float:
        return weights.seconds(self._stage, arguments) / weights.SPEED_UP

    def _exact(self, signature: Any, arguments: list[Any]) -> Choice | None:
        program = self._programs.get(signature) or self._compile(signature, arguments)
        self._exact_count += bool(program) or not self._is_compilable(signature)
        return program and Choice(program, [])

    def _executable(self, arguments: list[Any], is_timed: bool) -> Executable:
        from headrace.runtime.xla.accelerated import DeviceExecutable

        return DeviceExecutable(self._stage, arguments, is_timed)

    @exiting.finished_first
    @stopwatch.timed(stopwatch.COMPILING)
    def _pad(
        self, signature: Any, arguments: list[Any], samples: list[Sample], rooms: Sample
    ) -> None:
        from headrace.runtime.xla.padding.executable import PaddedExecutable

        try:
            executable = PaddedExecutable(self._stage, arguments, signature[-1], samples, rooms)
        except Untraceable as obstacle:
            self._obstacle, obstacle.is_benign = obstacle, True
            return
        program = self._noted(executable, signature)
        self._padded.add(program, executable.sizing, self._seconds(arguments))
        self._choices.clear()


_UNDECIDED = Choice(None, [])


class Together:
    """Segments on different devices that need nothing of one another, and so run at once."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self._segments = segments
        self.inputs: list[Value] = list(dict.fromkeys(v for s in segments for v in s.inputs))
        self.outputs = [value for segment in segments for value in segment.outputs]
        self._places = [list(map(self.inputs.index, segment.inputs)) for segment in segments]

    def __call__(self, arguments: list[Any], run: Run) -> list[Any]:
        finishes = []
        for segment, places in zip(self._segments, self._places, strict=True):
            own = [arguments[place] for place in places]
            if isinstance(segment, DeviceSegment):
                finishes.append(segment.start(own, run))
            else:  # the CPU's come last
                finishes.append(segment(own, run).copy)
        return [output for finish in finishes for output in finish()]
