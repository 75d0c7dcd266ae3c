"""The report of `headrace run --profile`: time, the slowest ops, splits and recompiles."""

from __future__ import annotations

import atexit
import collections
import contextlib
import dataclasses
import itertools
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from headrace.base import dtypes, stopwatch
from headrace.base.escaping import escape_controls
from headrace.graph import Operation, Tensor, origin
from headrace.runtime.planning.ir import Node, Read, walk
from headrace.runtime.planning.strands import may_wait

if TYPE_CHECKING:
    from headrace.runtime.planning.knowledge import Knowledge
    from headrace.runtime.planning.stages import Stage
    from headrace.runtime.state.run import Run
    from headrace.runtime.xla.executable import Executable

_MOST_LINES = 10
_Function = TypeVar("_Function", bound=Callable[..., Any])
#: For each op that splits a step, with its reason, how many runs of steps it has split.
splits: collections.Counter[str] = collections.Counter()
#: For each step, the cause of each recompile.
_recompiles: dict[str, list[str]] = collections.defaultdict(list)
_programs: collections.Counter[str] = collections.Counter()
#: The seconds that ops took, alone or fused with others.
_op_seconds: dict[tuple[Node, ...], float] = collections.defaultdict(float)
_SAMPLED_CALLS = (2, 10, 100)
_MOST_FUSED_SHOWN = 3


@dataclasses.dataclass
class _Spent:
    """The seconds that a compiled step took in all, and those of its parts in traced calls."""

    seconds: float
    parts: list[tuple[tuple[Node, ...], float]]

    @property
    def sampled(self) -> float:
        return sum(seconds for _, seconds in self.parts)


_compiled: list[_Spent] = []


def note_seconds(nodes: Sequence[Node], seconds: float) -> None:
    """These nodes ran as one piece of work. Only for a process that is profiled."""
    # A thread that feeds a queue waits on it for most of the run, which holds nothing up.
    if threading.current_thread() is threading.main_thread() or not any(map(may_wait, nodes)):
        _op_seconds[tuple(nodes)] += seconds


def timed(nodes: Sequence[Node], function: _Function) -> _Function:
    """`function`, whose time counts for these nodes if the process is profiled."""
    if not stopwatch.IS_ON:
        return function

    def with_clock(*arguments: Any, **keywords: Any) -> Any:
        start = time.perf_counter()
        try:
            return function(*arguments, **keywords)
        finally:
            note_seconds(nodes, time.perf_counter() - start)

    return cast(_Function, with_clock)


class TimedProgram:
    """A compiled step. A few of its calls are traced, to share its time out among its ops."""

    def __init__(self, program: Executable, stage: Stage) -> None:
        self._program, self._nodes, self._calls = program, stage.working, 0
        self._sampled: dict[tuple[int, ...], float] = {}
        self._spent = _Spent(0.0, [])
        _compiled.append(self._spent)

    def __call__(self, arguments: list[Any], run: Run) -> list[Any]:
        self._calls += 1
        if self._calls in _SAMPLED_CALLS:
            results = self._program.sampled(arguments, run, self._sampled)
            self._spent.seconds += sum(self._sampled.values()) - self._spent.sampled
            self._spent.parts = [
                (tuple(self._nodes[n] for n in numbers), seconds)
                for numbers, seconds in self._sampled.items()
            ]
            return results
        start = time.perf_counter()
        try:
            return self._program(arguments, run)
        finally:
            self._spent.seconds += time.perf_counter() - start


def causes_of_splits(
    stages: Sequence[Stage], knowledge: Knowledge, on_host: dict[Node, str]
) -> list[str]:
    """What keeps the segments among these stages from being one."""
    compiled = [index for index, stage in enumerate(stages) if stage.device]
    between = stages[compiled[0] + 1 : compiled[-1]] if compiled else []
    hosted = [node for stage in between if not stage.device for node in stage.nodes]
    hosted += [node for s in stages if not s.device for node in s.nodes if node.blocks]
    causes = [_cause(node, knowledge) for node in hosted if node not in on_host]
    causes += [f"{_where(node.op)} {reason}" for node, reason in on_host.items()]
    for earlier, later in itertools.pairwise(stages):
        if earlier.device and later.device:
            causes += _needs_of(later, earlier, knowledge)
    return list(dict.fromkeys(filter(None, causes)))


def _cause(node: Node, knowledge: Knowledge) -> str | None:
    if node.is_inert or isinstance(node, Read):
        return None
    for inner in walk([node]):
        if reason := knowledge.host_reason(inner):
            return f"{_where(inner.op)} {reason}"
    if node.blocks and any(value.dtype is dtypes.variant for value in node.inputs):
        return f"{_where(node.op)} shares a TensorArray or a gradient with another stage"
    return None


def _needs_of(later: Stage, earlier: Stage, knowledge: Knowledge) -> Iterator[str]:
    if earlier.device != later.device:
        yield f"{_where(later.nodes[0].op)} is on another device"
    for node in later.nodes:
        for value in set(knowledge.data_demanded(node)).intersection(earlier.outputs):
            yield f"{_where(node.op)} takes a shape or an axis from {_name(value)}"


def note_program(segment: Stage, signature: Any, earlier: Any, is_from_disk: bool) -> None:
    """`earlier` is the signature of the segment's previous program, if it had one."""
    _programs["loaded from the cache" if is_from_disk else "compiled"] += 1
    if earlier is not None:
        causes = ", ".join(_differences(segment, earlier, signature))
        last = next(node for node in reversed(segment.nodes) if not node.is_inert)
        _recompiles[_where(last.op)].append(causes or "its program had been dropped")


def _differences(segment: Stage, before: Any, after: Any) -> Iterator[str]:
    if before[0] != after[0]:
        yield "a variable got its first value or another shape"
    count = len(segment.inputs)
    for value, old, new in zip(segment.inputs, before[1:], after[1:], strict=False):
        if old != new:
            yield f"{_name(value)} went from {_shape(old)} to {_shape(new)}"
    if before[-1] != after[-1]:
        yield "a timeout was set or dropped"
    values = zip(segment.by_value, before[1 + count : -1], after[1 + count : -1], strict=True)
    for index, old, new in values:
        if old != new:
            yield f"{_name(segment.inputs[index])}, which decides a shape or a branch, changed"


def _shape(shape: Any) -> str:
    return f"shape {list(shape)}" if isinstance(shape, tuple) else str(shape or "not computed")


def _name(value: Any) -> str:
    return f"'{value.name}'" if isinstance(value, Tensor) else "an intermediate value"


def _where(op: Operation) -> str:
    return f"{origin.brief(op.frames)}: {op.type} '{op.name}'"


def _slowest_ops() -> list[tuple[str, float]]:
    """Ops of one type that one line made count together, as do those fused into one kernel."""
    pieces = list(_op_seconds.items())
    for spent in _compiled:
        scale = spent.seconds / (spent.sampled or 1)
        pieces += [(nodes, seconds * scale) for nodes, seconds in spent.parts]
    totals: dict[str, float] = collections.defaultdict(float)
    counted: dict[str, set[Operation]] = collections.defaultdict(set)
    for nodes, seconds in pieces:
        if ops := [node.op for node in nodes if not node.blocks]:
            totals[label := _label(ops)] += seconds
            counted[label].add(ops[-1])
    slowest = sorted(totals, key=totals.__getitem__, reverse=True)[:_MOST_LINES]
    return [(f"{label} {_names(counted[label])}", totals[label]) for label in slowest]


def _label(ops: list[Operation]) -> str:
    types = list(dict.fromkeys(op.type for op in ops))
    shown = ["..."] * (len(types) > _MOST_FUSED_SHOWN) + types[-_MOST_FUSED_SHOWN:]
    return f"{origin.brief(_forward(ops[-1]).frames)}: {' + '.join(shown)}"


def _forward(op: Operation) -> Operation:
    """Every gradient comes from the line that calls `minimize`. Its forward op's says more."""
    if match := re.search(r"gradients(?:_\d+)?/(.+)_grad(?:_\d+)?/", op.name):
        with contextlib.suppress(KeyError):
            return _forward(op.graph.get_operation_by_name(match[1]))
    return op


def _names(ops: set[Operation]) -> str:
    first = min(ops, key=lambda op: op._id)
    return f"'{first.name}'" + f" and {len(ops) - 1} like it" * (len(ops) > 1)


def _report() -> Iterator[str]:
    elapsed = time.perf_counter() - stopwatch.STARTED
    main, others = stopwatch.seconds[True], stopwatch.seconds[False]
    yield f"Headrace profile of process {os.getpid()}: {elapsed:.2f} s"
    yield f"  {'':<36}{'main thread':>16}{'other threads' if others else '':>16}"
    for activity in stopwatch.ACTIVITIES:
        rest = f"{others[activity]:.2f} s" if others else ""
        yield f"  {activity:<36}{main[activity]:>9.2f} s{main[activity] / elapsed:>5.0%}{rest:>16}"
    own = elapsed - sum(main.values())
    yield f"  {'imports and other Python code':<36}{own:>9.2f} s{own / elapsed:>5.0%}"
    yield "XLA programs: " + (", ".join(f"{n} {how}" for how, n in _programs.items()) or "none")
    if slowest := _slowest_ops():
        yield "Slowest ops:"
        for label, seconds in slowest:
            yield f"  {seconds:>7.2f} s{seconds / elapsed:>5.0%}  {label}"
    if repeated := _repeated_splits():
        yield "Ops that split a step:"
        yield from _at_most(repeated)
    for step, causes in _recompiles.items():
        yield f"Recompiles of the step that ends at {step}:"
        yield from _at_most([f"  {cause}" for cause in causes])


def _repeated_splits() -> list[str]:
    """Those that differ only in the names of their ops are one line."""
    alike: dict[str, list[tuple[str, int]]] = collections.defaultdict(list)
    for cause, runs in splits.most_common():
        if runs > 1:
            alike[re.sub(r"'[^']*'", "", cause)].append((cause, runs))
    return [
        f"  {cause} ({runs:,} runs)" + f", and {len(rest)} like it" * bool(rest)
        for (cause, runs), *rest in alike.values()
    ]


def _at_most(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return lines[:_MOST_LINES] + [f"  and {more} more"] * (more > 0)


def _print_report() -> None:
    print(*(escape_controls(line).rstrip() for line in _report()), sep="\n", file=sys.stderr)


if stopwatch.IS_ON:
    atexit.register(_print_report)
