"""The machine's devices and their memory, found without starting JAX."""

from __future__ import annotations

import contextlib
import functools
import os
from dataclasses import dataclass, field
from typing import Any

import psutil

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


@dataclass
class User:
    """A process that holds memory on a device."""

    pid: int
    bytes: int | None
    owner: str = ""
    command: str = ""


@dataclass
class Hardware:
    kind: str
    #: The number by which `CUDA_VISIBLE_DEVICES` names it.
    index: int
    model: str
    total_bytes: int | None
    free_bytes: int | None
    uuid: str = ""
    users: list[User] = field(default_factory=list)
    #: A GPU's compute capability, and the major version of its driver.
    capability: tuple[int, ...] | None = None
    driver: int | None = None


def size(count: float | None) -> str:
    """A number of bytes, for people."""
    if count is None:
        return "unknown"
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if count < 1024:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} PiB"


def host() -> Hardware:
    memory = psutil.virtual_memory()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return Hardware("CPU", 0, f"{cores} cores", memory.total, memory.available)


@functools.cache
def host_capacity() -> int:
    """The most bytes that this process could ever hold, by the machine and by its container."""
    bounds = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError), open(path) as file:
            bounds.append(int(file.read()))
    return min(bounds) + psutil.swap_memory().total


def nvidia_gpus() -> list[Hardware]:
    """Every GPU that NVIDIA's driver knows, in bus order; none if there is no driver."""
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return []
    try:
        return [_gpu(pynvml, index) for index in range(pynvml.nvmlDeviceGetCount())]
    finally:
        pynvml.nvmlShutdown()


def _gpu(nvml: Any, index: int) -> Hardware:
    gpu = Hardware("GPU", index, "unknown", None, None)
    # Containers and partitioned GPUs refuse some of these questions and answer others.
    with contextlib.suppress(nvml.NVMLError):
        handle = nvml.nvmlDeviceGetHandleByIndex(index)
        gpu.model, gpu.uuid = nvml.nvmlDeviceGetName(handle), nvml.nvmlDeviceGetUUID(handle)
        with contextlib.suppress(nvml.NVMLError):
            memory = nvml.nvmlDeviceGetMemoryInfo(handle)
            gpu.total_bytes, gpu.free_bytes = memory.total, memory.free
        with contextlib.suppress(nvml.NVMLError):
            gpu.driver = int(nvml.nvmlSystemGetDriverVersion().partition(".")[0])
            gpu.capability = tuple(nvml.nvmlDeviceGetCudaComputeCapability(handle))
        processes = nvml.nvmlDeviceGetComputeRunningProcesses(handle)
        gpu.users = [_user(process.pid, process.usedGpuMemory) for process in processes]
    return gpu


def _user(pid: int, held: int | None) -> User:
    try:
        process = psutil.Process(pid)
        return User(pid, held, process.username(), " ".join(process.cmdline()))
    except psutil.Error:  # in another container, or gone
        return User(pid, held)


def visible_gpus(gpus: list[Hardware]) -> list[Hardware]:
    """Those that `CUDA_VISIBLE_DEVICES` leaves, in its order. CUDA stops at a bad entry."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return gpus
    visible: list[Hardware] = []
    for entry in (entry.strip() for entry in listed.split(",")):
        is_uuid = entry.startswith("GPU-")
        named = [
            g for g in gpus if (g.uuid.startswith(entry) if is_uuid else entry == str(g.index))
        ]
        if len(named) != 1 or named[0] in visible:
            break
        visible += named
    return visible


def free_memory() -> str:
    """One line on how much each device has left."""
    devices = [host(), *visible_gpus(nvidia_gpus())]
    numbers = [0, *range(len(devices) - 1)]
    return "; ".join(
        f"{device.kind}:{number} has {size(device.free_bytes)} free of {size(device.total_bytes)}"
        for number, device in zip(numbers, devices, strict=True)
    )
