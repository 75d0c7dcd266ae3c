"""What a traced run reports in `RunMetadata`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.graph import Operation
from headrace.runtime.planning.ir import Call, walk
from headrace.runtime.state.devices import HOST, Device
from headrace.runtime.state.run import Event


def add_step_stats(metadata: Any, events: Sequence[Event], devices: Sequence[Device]) -> None:
    """One entry a stage, named after its last op and labelled `name = executor(op, op, ...)`.

    The ops of stages that are not compiled each have an entry too, under the device's `/ops`.
    """
    by_device = {devices[0]: metadata.step_stats.dev_stats.add(device=devices[0].name)}
    for event in sorted(events, key=lambda event: event.start):
        backing = event.nodes[-1].device if event.executor == "xla" else HOST
        device = next((device for device in devices if device.backing == backing), devices[0])
        if device not in by_device:
            by_device[device] = metadata.step_stats.dev_stats.add(device=device.name)
        names = [node.op.name for node in walk(event.nodes) if isinstance(node, Call)]
        name = names[-1] if names else event.nodes[-1].op.name
        _add_entry(by_device[device], event, name, f"{event.executor}({', '.join(names)})")
    parts = [part for event in events for part in event.parts if isinstance(part.nodes[0], Call)]
    if parts:
        stats = metadata.step_stats.dev_stats.add(device=f"{devices[0].name}/ops")
        for part in parts:
            _add_entry(stats, part, part.nodes[0].op.name, f"{part.nodes[0].op.type}()")


def _add_entry(device_stats: Any, event: Event, name: str, label: str) -> None:
    micros = round((event.end - event.start) * 1e6)
    device_stats.node_stats.add(
        node_name=name,
        timeline_label=f"{name} = {label}",
        all_start_micros=round(event.start * 1e6),
        op_end_rel_micros=micros,
        all_end_rel_micros=micros,
    )


def add_partition_graph(metadata: Any, ops: Sequence[Operation]) -> None:
    metadata.partition_graphs.add().node.extend(op.node_def for op in ops)
