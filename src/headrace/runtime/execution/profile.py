"""The report of `headrace run --profile`: time, the ops that split steps, and recompiles."""

from __future__ import annotations

import atexit
import collections
import itertools
import os
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from headrace.base import dtypes, stopwatch
from headrace.base.escaping import escape_controls
from headrace.graph import Operation, Tensor, origin
from headrace.runtime.planning.ir import Node, Read, walk

if TYPE_CHECKING:
    from headrace.runtime.planning.knowledge import Knowledge
    from headrace.runtime.planning.stages import Stage

_MOST_LINES = 10
#: For each op that splits a step, with its reason, how many runs of steps it has split.
splits: collections.Counter[str] = collections.Counter()
#: For each step, the cause of each recompile.
_recompiles: dict[str, list[str]] = collections.defaultdict(list)
_programs: collections.Counter[str] = collections.Counter()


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
    yield "Programs: " + (", ".join(f"{n} {how}" for how, n in _programs.items()) or "none")
    if repeated := [(cause, runs) for cause, runs in splits.most_common() if runs > 1]:
        yield "Ops that split a step:"
        yield from _at_most([f"  {cause} ({runs:,} runs)" for cause, runs in repeated])
    for step, causes in _recompiles.items():
        yield f"Recompiles of the step that ends at {step}:"
        yield from _at_most([f"  {cause}" for cause in causes])


def _at_most(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return lines[:_MOST_LINES] + [f"  and {more} more"] * (more > 0)


def _print_report() -> None:
    print(*(escape_controls(line).rstrip() for line in _report()), sep="\n", file=sys.stderr)


if stopwatch.IS_ON:
    atexit.register(_print_report)
