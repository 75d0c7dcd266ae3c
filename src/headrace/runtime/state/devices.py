"""The devices of a session, and the JAX devices behind them."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

LOCAL_TASK = "/job:localhost/replica:0/task:0"
_CPU_MEMORY_LIMIT = 256 << 20  # what TensorFlow reports; nothing enforces it


class Backing(NamedTuple):
    """One of JAX's devices, named without importing JAX."""

    platform: str
    number: int

    @property
    def is_accelerator(self) -> bool:
        return self.platform != "cpu"


HOST = Backing("cpu", 0)


@dataclass(frozen=True)
class Device:
    """A device as programs see it. `Session.list_devices` gives these."""

    device_type: str
    index: int
    backing: Backing
    memory_limit_bytes: int = _CPU_MEMORY_LIMIT
    physical_device_desc: str = ""
    task: str = LOCAL_TASK
    incarnation: int = field(default_factory=lambda: int.from_bytes(os.urandom(8)) or 1)

    @property
    def local_name(self) -> str:
        return f"/device:{self.device_type}:{self.index}"

    @property
    def name(self) -> str:
        return self.task + self.local_name

    def as_proto(self, name: str) -> Any:
        from headrace.formats import protos

        return protos.DeviceAttributes(
            name=name,
            device_type=self.device_type,
            memory_limit=self.memory_limit_bytes,
            locality={},
            incarnation=self.incarnation,
            physical_device_desc=self.physical_device_desc,
        )
