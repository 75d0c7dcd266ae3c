"""A block made runnable: its stages, in order."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

from headrace.base import arithmetic, dtypes, errors, stopwatch
from headrace.runtime.execution import profile
from headrace.runtime.execution.accelerated import DeviceSegment, Together
from headrace.runtime.execution.elastic import ElasticLoop, Rooms
from headrace.runtime.execution.host_control import HostIf, HostWhile
from headrace.runtime.execution.interpreter import Interpreter
from headrace.runtime.execution.scheduler import Scheduler
from headrace.runtime.execution.segment import Segment
from headrace.runtime.execution.whole_loops import WholeLoop, can_be_whole
from headrace.runtime.planning import compiled_regions, stages, strands
from headrace.runtime.planning.ir import (
    Block,
    Constants,
    If,
    Node,
    Runner,
    Temporary,
    Untraceable,
    Value,
    While,
    walk,
)
from headrace.runtime.planning.knowledge import Knowledge
from headrace.runtime.state import resident
from headrace.runtime.state.cells import written_whole
from headrace.runtime.state.devices import HOST
from headrace.runtime.state.run import NO_POSTPONEMENT, Owner, Run
from headrace.runtime.state.signals import Postponement


class Planner:
    """Makes the runners for one lowered graph, and for the blocks inside it."""

    def __init__(self, constants: Constants, runtime: Owner) -> None:
        self.constants, self.runtime = constants, runtime
        self._control_runners: dict[Node, Runner] = {}
        self._rooms = Rooms()

    def plan(self, block: Block, inputs: list[Value]) -> Plan:
        """Its results are on the host."""
        plan = self._part(block, inputs)
        plan.fetches_results = True
        return plan

    @stopwatch.timed(stopwatch.PLANNING)
    def _part(
        self, block: Block, inputs: list[Value], on_host: dict[Node, str] | None = None
    ) -> Plan:
        """`on_host` has the nodes that turned out not to compile, with the reasons."""
        on_host = on_host or {}
        knowledge = Knowledge(block.nodes, self.constants)
        compiled_regions.check(block.nodes, knowledge)
        pieces = stages.split(block.nodes, block.results, knowledge, on_host)
        working = [stage for stage in pieces if stage.working]
        waves: list[list[stages.Stage]] = []
        for stage in working:
            if stage.is_alongside:
                waves[-1].append(stage)
            else:
                waves.append([stage])
        runners = [self._runner(wave, knowledge) for wave in waves]
        plan = Plan(runners, inputs, block, self.constants, _loose_order(pieces, waves))
        if stopwatch.IS_ON:
            plan.splits = profile.causes_of_splits(working, knowledge, on_host)
        return plan

    def _runner(self, wave: list[stages.Stage], knowledge: Knowledge) -> Runner:
        if not wave[0].device:
            return _HostStage(wave[0], Interpreter(wave[0], self._control_runner, fetches=False))
        segments = [self._segment(s, knowledge.specialising(s.nodes, set(s.inputs))) for s in wave]
        return Together(segments) if segments[1:] else segments[0]

    def _segment(self, stage: stages.Stage, by_value: set[Value], replan: bool = True) -> Segment:
        @functools.cache
        def with_node_on_host(node: Node, reason: str) -> Runner:
            return self._part(Block(stage.nodes, stage.outputs), stage.inputs, {node: reason})

        def work_around(obstacle: Untraceable) -> Runner | None:
            compiled_regions.refuse_if_inside(obstacle)
            if not (replan and obstacle.node):
                return None
            return with_node_on_host(obstacle.node, str(obstacle))

        stage.by_value = [index for index, value in enumerate(stage.inputs) if value in by_value]
        kind = DeviceSegment if stage.device and stage.device.is_accelerator else Segment
        return kind(stage, self.runtime, self._control_runner, work_around)

    def _control_runner(self, node: Node) -> Runner:
        if node not in self._control_runners:
            runner: Runner
            if isinstance(node, If):
                runner = HostIf(node, self.constants, self._part)
            elif isinstance(node, While):
                runner = self._host_while(node)
            else:
                raise errors.FailedPreconditionError.of(
                    "A replicated computation runs only as XLA code. It cannot take a TensorArray "
                    "from outside, span devices, or run in a process forked after JAX started."
                ).attach(node.op)
            self._control_runners[node] = runner
        return self._control_runners[node]

    def _host_while(self, loop: While) -> HostWhile:
        knowledge, bursts, elastic = Knowledge([loop], self.constants), None, None
        if self.runtime.executor in ("auto", "xla") and not any(
            map(knowledge.host_reason, walk([loop]))
        ):
            if any(value.dtype is dtypes.variant for value in loop.inputs + loop.outputs):
                elastic = self._elastic(loop, knowledge)
            elif not any(node.written for node in loop.test.nodes):  # it is repeated after a burst
                bursts = self._bursts(loop, knowledge)
        whole = None
        if self.runtime.executor in ("auto", "native") and loop.device and can_be_whole(loop):
            whole = WholeLoop(loop, self.constants, self.runtime)
        return HostWhile(loop, self.constants, self._part, bursts, elastic, whole)

    def _elastic(self, loop: While, knowledge: Knowledge) -> ElasticLoop:
        room = Temporary(dtypes.int64, ())
        inputs = [*loop.inputs, room]
        roomy = dataclasses.replace(loop, inputs=inputs, fuel=room, after={})
        stage = stages.Stage([roomy], inputs, loop.outputs, self.constants, loop.device or HOST)
        fixed = knowledge.specialising([loop], set(loop.inputs))
        by_value = {room, *(value for value in fixed if value.dtype is not dtypes.variant)}
        segment = self._segment(stage, by_value, replan=False)
        return ElasticLoop(loop, segment, fixed, self.constants, self._rooms)

    def _bursts(self, loop: While, knowledge: Knowledge) -> Segment:
        """A segment that makes a given number of passes.

        Its inputs are the loop's, the current values, and the number.
        """
        initial: list[Value] = [Temporary(value.dtype, None) for value in loop.current]
        fuel = Temporary(dtypes.int64, ())
        inputs = [*loop.inputs, *initial, fuel]
        burst = dataclasses.replace(loop, inputs=inputs, initial=initial, fuel=fuel, after={})
        stage = stages.Stage([burst], inputs, loop.final, self.constants, loop.device or HOST)
        return self._segment(stage, knowledge.specialising([burst], set(inputs)), replan=False)


def _loose_order(
    pieces: list[stages.Stage], waves: list[list[stages.Stage]]
) -> list[set[int]] | None:
    """For each wave those that it needs, or None if none can be stuck behind another."""
    stalling = [i for i, wave in enumerate(waves) if any(map(strands.may_stall, wave[0].nodes))]
    if len(stalling) < 2:
        return None
    numbers = {id(stage): index for index, wave in enumerate(waves) for stage in wave}
    implied: dict[Node, set[int]] = {}
    needs: list[set[int]] = [set() for _ in waves]
    for stage in pieces:
        before = set[int]().union(*(implied.get(n, ()) for node in stage.nodes for n in node.after))
        if id(stage) in numbers:
            needs[numbers[id(stage)]] |= before
            before = {numbers[id(stage)]}
        implied.update(dict.fromkeys(stage.nodes, before))
    return None if strands.are_chained(stalling, enumerate(needs)) else needs


class _HostStage:
    def __init__(self, stage: stages.Stage, interpreter: Interpreter) -> None:
        self.nodes, self.inputs, self.outputs = stage.nodes, stage.inputs, stage.outputs
        self._interpreter, self._written_twice = interpreter, stage.written_twice

    @stopwatch.timed(stopwatch.HOST)
    def __call__(self, arguments: list[Any], run: Run) -> list[Any]:
        interpret: Any = self._interpreter
        if run.events is not None:
            interpret = functools.partial(interpret.traced, "host")
        results = arithmetic.quietly(written_whole(self._written_twice, interpret))(arguments, run)
        if not run.signals.is_writing:  # a step that has begun to write is better finished
            run.check_alive()
        return results


class Plan:
    #: What splits it, if the process is profiled.
    splits: Sequence[str] = ()
    #: Whether it brings its results to the host. Those of a branch or a pass stay where they are.
    fetches_results = False

    def __init__(
        self,
        runners: Sequence[Runner],
        inputs: list[Value],
        block: Block,
        constants: Constants,
        loose_order: list[set[int]] | None,
    ) -> None:
        self._loose_order, outputs = loose_order, block.results
        self._writes_variables = any(node.writes_variables for node in block.nodes)
        self.runners, self.inputs, self.outputs = runners, inputs, outputs
        # A run appends each stage's results to one list, so values are found by position.
        self._fixed = [value for value in dict.fromkeys(outputs) if value in constants]
        self._start = [constants[value] for value in self._fixed]
        made = [*self._fixed, *inputs, *(value for runner in runners for value in runner.outputs)]
        slots = {value: index for index, value in enumerate(made)}
        self._results = [slots[value] for value in outputs]
        self._steps: list[tuple[Runner, list[int], list[int]]] = []
        live = {*self._results, *range(len(self._fixed) + len(inputs))}
        for runner in reversed(runners):  # each with its inputs, and those that die with it
            taken = [slots[value] for value in runner.inputs]
            self._steps.append((runner, taken, list(set(taken) - live)))
            live.update(taken)
        self._steps.reverse()
        self._users = Counter(slot for _, taken, _ in self._steps for slot in taken)

    def __call__(self, arguments: list[Any], run: Run) -> list[Any]:
        if self._writes_variables and run.signals is NO_POSTPONEMENT:
            run.signals = Postponement()
            return run.signals.around(self, arguments, run)
        values = self._start + arguments
        if self.splits:
            profile.splits.update(self.splits)
        if self._loose_order is None:
            for runner, slots, dying in self._steps:
                values += runner([values[slot] for slot in slots], run)
                for slot in dying:
                    values[slot] = None
        else:
            self._schedule(self._loose_order, values, run)
        results = [values[slot] for slot in self._results]
        return resident.on_host(results) if resident.may_exist and self.fetches_results else results

    def _schedule(self, order: list[set[int]], values: list[Any], run: Run) -> None:
        counts = (len(runner.outputs) for runner in self.runners)
        starts = list(itertools.accumulate(counts, initial=len(values)))
        values += [None] * (starts[-1] - len(values))

        def run_stage(index: int) -> None:
            runner, slots, dying = self._steps[index]
            values[starts[index] : starts[index + 1]] = runner([values[s] for s in slots], run)
            for slot in dying:
                if self._users[slot] == 1:  # of several, any may be the last
                    values[slot] = None

        Scheduler(order, run_stage, run)()
