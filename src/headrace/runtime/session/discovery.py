"""Finding the devices of this process, without starting JAX where there can be only one."""

from __future__ import annotations

import importlib.util
import os
import sys
from typing import Any

from headrace.base import errors
from headrace.runtime.state.devices import Backing, Device


def _may_have_several() -> bool:
    """False where JAX is sure to have one CPU alone, so that it need not be started to ask."""
    jax: Any = sys.modules.get("jax")
    return bool(
        "device_count" in os.environ.get("XLA_FLAGS", "")
        or os.environ.get("JAX_NUM_CPU_DEVICES")
        or (hasattr(jax, "config") and jax.config.jax_num_cpu_devices > 1)
        or any(importlib.util.find_spec(name) for name in ("jax_plugins", "libtpu"))
    )


def local_devices(config: Any = None) -> list[Device]:
    """The CPUs, and then the accelerators, that a `ConfigProto` or None leaves."""
    limits = dict(config.device_count) if config else {}
    gpu_options = config.gpu_options if config else None
    host_count, found = 1, {}
    if _may_have_several():
        from headrace.runtime.xla import backends

        backends.start(gpu_options.per_process_gpu_memory_fraction if gpu_options else 0.0)
        host_count = len(backends.devices("cpu"))
        found = {platform: backends.describe(platform) for platform in ("gpu", "tpu")}
    cpus = range(max(limits.get("CPU", 1), 1))
    devices = [Device("CPU", index, Backing("cpu", index % host_count)) for index in cpus]
    for platform, described in found.items():
        kind, chosen = platform.upper(), list(range(len(described)))
        if platform == "gpu" and gpu_options and gpu_options.visible_device_list and chosen:
            chosen = _listed(gpu_options.visible_device_list, len(chosen))
        for index, physical in enumerate(chosen[: limits.get(kind)]):
            devices.append(Device(kind, index, Backing(platform, physical), *described[physical]))
    return devices


def _listed(visible_device_list: str, count: int) -> list[int]:
    entries = [entry.strip() for entry in visible_device_list.split(",")]
    chosen = [int(entry) for entry in entries if entry.isdecimal() and int(entry) < count]
    if len(set(chosen)) != len(entries):
        raise errors.InvalidArgumentError.of(
            f"'visible_device_list' is {visible_device_list!r}, but must list different numbers "
            f"from 0 to {count - 1}. They count the GPUs that CUDA_VISIBLE_DEVICES leaves."
        )
    return chosen


def list_local_devices(session_config: Any = None) -> list[Any]:
    """A `DeviceAttributes` for each device of this process."""
    return [device.as_proto(device.local_name) for device in local_devices(session_config)]
