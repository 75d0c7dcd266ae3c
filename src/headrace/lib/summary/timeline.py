"""A traced run as a timeline for Perfetto or `chrome://tracing`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from headrace.base import logging
from headrace.graph import Graph

TraceEvent = dict[str, Any]


class _Stage(NamedTuple):
    stats: Any
    #: The trace's process and thread: a device, and a row on which nothing overlaps.
    place: dict[str, int]
    executor: str
    op_names: list[str]


class Timeline:
    """The `step_stats` of a `RunMetadata`. A bar is a stage of the run, and lists its ops."""

    def __init__(self, step_stats: Any, graph: Graph | None = None) -> None:
        self._step_stats, self._graph = step_stats, graph

    def generate_chrome_trace_format(
        self, show_dataflow: bool = True, show_memory: bool = False
    ) -> str:
        """The trace, as JSON.

        With `show_dataflow`, arrows join the stages that use one another's tensors; that takes
        the graph. With `show_memory`, counters show whatever memory the statistics record.
        """
        stages = list(self._stages())
        events = [
            {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": device.device}}
            for pid, device in enumerate(self._step_stats.dev_stats)
        ]
        events += map(_bar, stages)
        if show_dataflow and self._graph is not None:
            events += _arrows(stages, self._graph)
        if show_memory:
            counters = [counter for stage in stages for counter in _counters(stage)]
            if not counters:
                logging.log_first_n(logging.WARN, "show_memory: the trace has no memory data.", 1)
            events += counters
        return json.dumps({"traceEvents": events})

    def _stages(self) -> Iterator[_Stage]:
        for pid, device in enumerate(self._step_stats.dev_stats):
            busy_until: dict[int, int] = {}
            for stats in sorted(device.node_stats, key=lambda stats: stats.all_start_micros):
                start = stats.all_start_micros
                row = next((r for r, end in busy_until.items() if end <= start), len(busy_until))
                busy_until[row] = start + stats.all_end_rel_micros
                executor, _, names = stats.timeline_label.partition(" = ")[2].partition("(")
                op_names = [name for name in names.removesuffix(")").split(", ") if name]
                yield _Stage(stats, {"pid": pid, "tid": row}, executor, op_names)


def _bar(stage: _Stage) -> TraceEvent:
    stats = stage.stats
    return {
        "ph": "X",
        "cat": "Op",
        "name": stats.node_name,
        "ts": stats.all_start_micros,
        "dur": stats.all_end_rel_micros,
        "args": {"name": stats.node_name, "op": stage.executor, "ops": stage.op_names},
        **stage.place,
    }


def _arrows(stages: list[_Stage], graph: Graph) -> Iterator[TraceEvent]:
    stage_of = {name: index for index, stage in enumerate(stages) for name in stage.op_names}
    crossings = {
        (stage_of[tensor.op.name], stage_of[op.name]): tensor.name
        for op in graph.get_operations()
        if op.name in stage_of
        for tensor in op.inputs
        if stage_of.get(tensor.op.name, stage_of[op.name]) != stage_of[op.name]
    }
    for number, ((source, target), name) in enumerate(crossings.items()):
        arrow = {"cat": "DataFlow", "name": name, "id": number}
        made, used = stages[source].stats, stages[target].stats
        end = made.all_start_micros + made.all_end_rel_micros
        yield {"ph": "s", "ts": end, **arrow, **stages[source].place}
        yield {"ph": "t", "ts": used.all_start_micros, **arrow, **stages[target].place}


def _counters(stage: _Stage) -> Iterator[TraceEvent]:
    for memory in stage.stats.memory:
        yield {
            "ph": "C",
            "cat": "Memory",
            "name": memory.allocator_name,
            "ts": stage.stats.all_start_micros,
            "args": {"bytes": memory.allocator_bytes_in_use or memory.total_bytes},
            **stage.place,
        }
