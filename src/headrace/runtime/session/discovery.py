"""Finding the devices of this process, without starting JAX where there can be only one."""

from __future__ import annotations

import importlib.util
import os
import sys
from typing import Any

from headrace.base import cuda, errors
from headrace.runtime.state import gpu_settings
from headrace.runtime.state.devices import Backing, Device

_has_looked = False


def _has_several_cpus() -> bool:
    jax: Any = sys.modules.get("jax")
    return bool(
        "device_count" in os.environ.get("XLA_FLAGS", "")
        or os.environ.get("JAX_NUM_CPU_DEVICES")
        or (hasattr(jax, "config") and jax.config.jax_num_cpu_devices > 1)
    )


def _platforms_allow_cuda() -> bool:
    jax: Any = sys.modules.get("jax")
    listed = jax.config.jax_platforms if hasattr(jax, "config") else os.getenv("JAX_PLATFORMS")
    return not listed or any(name in cuda.PLATFORMS for name in listed.split(","))


def _backends() -> Any:
    from headrace.runtime.xla import backends

    return backends


def _note_programs_own_jax() -> None:
    """Headrace loads JAX only once it has looked for devices, and only through `runtime.xla`."""
    global _has_looked
    if "jax" in sys.modules and not (_has_looked and "headrace.runtime.xla" in sys.modules):
        _backends().note_shared()
    _has_looked = True


def _gpus(memory_fraction: float) -> list[tuple[int, str]]:
    described, failure = [], ""
    if _has_several_cpus() or importlib.util.find_spec("jax_plugins"):
        _backends().start(memory_fraction)
        described, failure = _backends().describe("gpu"), _backends().failure()
    if not described and _platforms_allow_cuda():
        cuda.warn_if_unused(failure)
    return described


def local_devices(config: Any = None) -> list[Device]:
    """The CPUs, and then the accelerators, that a `ConfigProto` or None leaves."""
    limits = dict(config.device_count) if config else {}
    gpu_options = config.gpu_options if config else None
    gpu_settings.chosen()  # a bad value is refused now, and not when something is first compiled
    _note_programs_own_jax()
    found = {}
    if limits.get("GPU") != 0 and not cuda.is_hidden():
        found["gpu"] = _gpus(gpu_options.per_process_gpu_memory_fraction if gpu_options else 0.0)
    if _has_several_cpus() or importlib.util.find_spec("libtpu"):
        found["tpu"] = _backends().describe("tpu")
    host_count = max(len(_backends().devices("cpu")), 1) if _has_several_cpus() else 1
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
