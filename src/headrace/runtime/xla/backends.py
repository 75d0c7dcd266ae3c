"""Starting JAX's backends, and finding their devices."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from logging import LogRecord, getLogger
from typing import Any

import jax
import numpy as np

from headrace.base import logging
from headrace.ops.control.replicas import AXIS
from headrace.runtime.state import dispatch
from headrace.runtime.state.devices import Backing

#: The share of a GPU's memory that a program may grow into, unless it sets its own.
_DEFAULT_FRACTION = 0.95
_ASYNCHRONOUS = "jax_cpu_enable_async_dispatch"
_starting = threading.Lock()
_fraction_in_force: float | None = None


def start(memory_fraction: float = 0.0) -> None:
    """Start JAX so that it takes GPU memory as it is needed. The first call decides the limit."""
    global _fraction_in_force
    with _starting:
        if _fraction_in_force is None:
            _fraction_in_force = memory_fraction or _DEFAULT_FRACTION
            _start_with(_fraction_in_force)
        elif memory_fraction not in (0.0, _fraction_in_force) and devices("gpu"):
            logging.warning(
                "per_process_gpu_memory_fraction=%s comes too late: the first session, or listing "
                "of devices, in this process set the limit to %s.",
                memory_fraction,
                _fraction_in_force,
            )


def _start_with(fraction: float) -> None:
    wanted = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    if "XLA_CLIENT_MEM_FRACTION" not in os.environ:
        wanted["XLA_PYTHON_CLIENT_MEM_FRACTION"] = str(fraction)
    added = {name: value for name, value in wanted.items() if name not in os.environ}
    os.environ.update(added)
    # JAX logs each platform that this machine lacks, which reads like a failure.
    logger = getLogger("jax._src.xla_bridge")
    logger.addFilter(_is_news)
    try:
        with _dispatch_chosen():
            jax.local_devices()
    finally:
        logger.removeFilter(_is_news)
        for name in added:
            del os.environ[name]


@contextlib.contextmanager
def _dispatch_chosen() -> Iterator[None]:
    if not dispatch.is_inline() or _ASYNCHRONOUS not in jax.config.values:
        yield
        return
    before = jax.config.values[_ASYNCHRONOUS]
    jax.config.update(_ASYNCHRONOUS, False)
    try:
        yield
    finally:
        jax.config.update(_ASYNCHRONOUS, before)


def _is_news(record: LogRecord) -> bool:
    return record.levelno >= logging.WARN


def devices(platform: str) -> list[Any]:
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
    start()
    available = devices(backing.platform)
    if 1 < replicas <= len(available):
        mesh = jax.sharding.Mesh(np.array(available[:replicas]), (AXIS,))
        return jax.sharding.NamedSharding(mesh, jax.P())
    single = getattr(jax.sharding, "make_single_device_sharding", None)  # the later name
    return (single or jax.sharding.SingleDeviceSharding)(available[backing.number])
