"""Starting JAX's backends, and finding their devices."""

from __future__ import annotations

import functools
import re
import threading
from typing import Any

import jax
import numpy as np

from headrace.base import cuda, logging
from headrace.ops.control.replicas import AXIS
from headrace.runtime.state.devices import Backing
from headrace.runtime.xla import starting

#: The share of a GPU's memory that a program may grow into, unless it sets its own.
_DEFAULT_FRACTION = 0.95
_JAXS_ADVICE = re.compile(r" \([^()]*JAX_PLATFORMS[^()]*\)$")
_starting = threading.RLock()
_has_cpu = _is_shared = False
_fraction_in_force: float | None = None
_failures: list[str] = []


def note_shared() -> None:
    """The program uses JAX itself, and so must find it with all of its platforms."""
    global _is_shared
    _is_shared = True


def start(memory_fraction: float = 0.0) -> None:
    """Start the GPUs so that they take memory as it is needed. The first call decides the limit."""
    global _fraction_in_force, _has_cpu
    with _starting:
        if _fraction_in_force is None:
            fraction = memory_fraction or _DEFAULT_FRACTION
            _failures.extend(starting.with_plugins(fraction))
            _fraction_in_force, _has_cpu = fraction, True
        elif memory_fraction not in (0.0, _fraction_in_force) and devices("gpu"):
            logging.warning(
                "per_process_gpu_memory_fraction=%s comes too late: the first session, or listing "
                "of devices, in this process set the limit to %s.",
                memory_fraction,
                _fraction_in_force,
            )


def failure() -> str:
    """JAX's first reason, in one line, why a platform did not start. Empty if it gave none."""
    return " ".join(_JAXS_ADVICE.sub("", _failures[0]).split()) if _failures else ""


def _start_for(platform: str) -> None:
    global _has_cpu
    with _starting:
        if platform == "gpu" or (_is_shared and not cuda.is_hidden()):
            start()
        elif not _has_cpu:
            starting.without_plugins()
            _has_cpu = True


def devices(platform: str) -> list[Any]:
    """Asking for CPUs or TPUs starts no GPU."""
    _start_for(platform)
    try:
        return jax.local_devices(backend=platform)
    except RuntimeError:  # JAX has no such backend
        return []


def describe(platform: str) -> list[tuple[int, str]]:
    """The memory limit and the description of each device."""
    described = []
    for device in devices(platform):
        text = f"device: {device.id}, name: {device.device_kind}"
        if capability := getattr(device, "compute_capability", None):
            text += f", compute capability: {capability}"
        described.append(((device.memory_stats() or {}).get("bytes_limit", 0), text))
    return described


@functools.cache
def sharding(backing: Backing, replicas: int = 1) -> Any:
    """Where a program's arrays live: on every device of its replicas, if there are enough."""
    available = devices(backing.platform)
    if 1 < replicas <= len(available):
        mesh = jax.sharding.Mesh(np.array(available[:replicas]), (AXIS,))
        return jax.sharding.NamedSharding(mesh, jax.P())
    single = getattr(jax.sharding, "make_single_device_sharding", None)  # the later name
    return (single or jax.sharding.SingleDeviceSharding)(available[backing.number])
