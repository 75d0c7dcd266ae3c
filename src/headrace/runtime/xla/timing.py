"""Which ops a compiled program spends its time in, by XLA's own trace of a few calls."""

from __future__ import annotations

import collections
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax

_SCOPE = "node"
_NUMBER = re.compile(rf'op_name="[^"]*\b{_SCOPE}(\d+)')
_COMPUTATION = re.compile(r"^(?:ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r"^ +(?:ROOT )?%(\S+) = (.*)$", re.MULTILINE)
_HOLDS_OTHERS = re.compile(r" (while|conditional)\(")
_tracing = threading.Lock()


def scope(number: int) -> Any:
    """What is traced inside is marked as the work of the node with this number."""
    return jax.named_scope(f"{_SCOPE}{number}")


def innermost(scopes: str) -> int | None:
    """The number of the node whose work was traced in these."""
    numbers = re.findall(rf"\b{_SCOPE}(\d+)", scopes)
    return int(numbers[-1]) if numbers else None


def sampled(program: Any, call: Callable[[], Any], seconds: dict[tuple[int, ...], float]) -> Any:
    """Makes the call, and adds each kernel's time under the numbers of the nodes fused in it."""
    if not _tracing.acquire(blocking=False):  # a process has one trace at a time
        return call()
    try:
        with tempfile.TemporaryDirectory() as folder:
            options = jax.profiler.ProfileOptions()
            options.python_tracer_level, options.enable_hlo_proto = 0, False
            try:
                jax.profiler.start_trace(folder, profiler_options=options)
            except RuntimeError:  # the program is making a trace of its own
                return call()
            try:
                results = call()
            finally:
                jax.profiler.stop_trace()
            makers = _makers(program.as_text())
            for path in Path(folder).rglob("*.xplane.pb"):
                for name, taken in _kernel_times(jax.profiler.ProfileData.from_file(str(path))):
                    if name in makers:
                        seconds[makers[name]] = seconds.get(makers[name], 0) + taken
            return results
    finally:
        _tracing.release()


def _makers(text: str) -> dict[str, tuple[int, ...]]:
    """For each instruction of an HLO module, the nodes whose work it does."""
    bodies = dict(_COMPUTATION.findall(text))
    makers = {}
    for name, line in _INSTRUCTION.findall(text):
        if not _HOLDS_OTHERS.search(line):
            inner = [bodies.get(n, "") for n in re.findall(r"(?:calls|to_apply)=%([\w.-]+)", line)]
            makers[name] = tuple(sorted(set(map(int, _NUMBER.findall("".join([line, *inner]))))))
    return makers


def _kernel_times(trace: Any) -> Iterator[tuple[str, float]]:
    """A kernel that hands its work to other threads returns at once, and marks its end later."""
    events = [event for plane in trace.planes for line in plane.lines for event in line.events]
    begun: dict[str, list[Any]] = collections.defaultdict(list)
    for event in sorted(events, key=lambda event: event.start_ns):
        name = event.name.removeprefix("end: ")
        if name == event.name:
            begun[name].append(event)
        elif begun[name]:
            yield name, (event.start_ns - begun[name].pop().start_ns) / 1e9
    for name, unended in begun.items():
        yield name, sum(event.duration_ns for event in unended) / 1e9
