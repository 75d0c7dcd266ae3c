"""Checks that the devices that ops ask for exist."""

from __future__ import annotations

from collections.abc import Sequence

from headrace.base import errors
from headrace.base.device_spec import DeviceSpec
from headrace.graph import Operation


def check(ops: Sequence[Operation], cpu_count: int, soft: bool) -> None:
    if soft:
        return
    for device, op in {op.device: op for op in reversed(ops) if op.device}.items():
        spec = DeviceSpec.from_string(device)
        if (
            spec.job not in (None, "localhost")
            or spec.device_type not in (None, "CPU")
            or (spec.device_index or 0) >= cpu_count
        ):
            raise errors.InvalidArgumentError.of(
                f"Cannot assign a device for operation {op.name}: it asks for {device}."
            ).attach(op)
