"""Starting JAX's platforms in two steps, so that a process which wants no GPU never loads CUDA.

JAX starts all of its platforms at once, and only once. A CUDA client holds some hundreds of
megabytes on each GPU, so the first step hides the plugins from JAX. The second has it start again,
and hands it the clients that it had, so that their arrays and programs stay good. That takes names
which are private to JAX. Where they are gone, the first step starts everything.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator
from logging import ERROR, WARNING, LogRecord, getLogger
from typing import Any

import jax
from jax._src import xla_bridge
from jax.extend.backend import clear_backends

from headrace.base import cuda
from headrace.runtime.state import dispatch

_BUILT_IN = ("cpu", "tpu")
_ASYNCHRONOUS = "jax_cpu_enable_async_dispatch"
#: JAX's advice to install its CUDA support. Headrace gives its own.
_HINT = "An NVIDIA GPU may be present"
_are_plugins_hidden = False


def without_plugins() -> None:
    """Start the CPU and any TPU, and leave alone whatever has been started."""
    global _are_plugins_hidden
    if not getattr(xla_bridge, "_plugins_registered", True):
        xla_bridge._plugins_registered = _are_plugins_hidden = True
    with _reports_withheld([]):
        _start([name for name in _listed() if name in (*_BUILT_IN, *_running())])


def with_plugins(memory_fraction: float) -> list[str]:
    """Start all that `JAX_PLATFORMS` allows, and the CPU. Gives JAX's reasons for what failed."""
    global _are_plugins_hidden
    failures: list[str] = []
    with _growing_up_to(memory_fraction), _reports_withheld(failures):
        is_again, _are_plugins_hidden = _are_plugins_hidden, False
        if is_again:
            xla_bridge._plugins_registered = False
        try:
            _start(_listed(), is_again)
        except RuntimeError as error:
            failures.append(str(error))
            _start([name for name in _listed() if name not in cuda.PLATFORMS] or ["cpu"])
    return failures


def _listed() -> list[str]:
    """The platforms that the program names, if any. Host callbacks and datasets need the CPU."""
    names = [name for name in (jax.config.values["jax_platforms"] or "").split(",") if name]
    if cuda.installed():  # JAX would take "gpu" to mean every maker's, and fail for the others
        names = ["cuda" if name == "gpu" else name for name in names]
    return names and list(dict.fromkeys([*names, "cpu"]))


def _running() -> dict[str, Any]:
    return dict(getattr(xla_bridge, "_backends", {}))


def _start(platforms: list[str], is_again: bool = False) -> None:
    with contextlib.ExitStack() as stack:
        stack.enter_context(_configured("jax_platforms", ",".join(platforms)))
        if dispatch.is_inline() and _ASYNCHRONOUS in jax.config.values:
            stack.enter_context(_configured(_ASYNCHRONOUS, False))
        running = _running()
        if running and (is_again or "cpu" not in running):
            stack.enter_context(_kept(running))
            clear_backends()
        jax.local_devices()


@contextlib.contextmanager
def _kept(clients: dict[str, Any]) -> Iterator[None]:
    factories = xla_bridge._backend_factories
    before = {name: factories[name] for name in clients}
    for name, client in clients.items():
        factories[name] = dataclasses.replace(before[name], factory=_giving(client))
    try:
        yield
    finally:
        factories.update(before)


def _giving(client: Any) -> Callable[[], Any]:
    return lambda: client


@contextlib.contextmanager
def _configured(name: str, value: Any) -> Iterator[None]:
    before = jax.config.values[name]
    jax.config.update(name, value)
    try:
        yield
    finally:
        jax.config.update(name, before)


@contextlib.contextmanager
def _growing_up_to(fraction: float) -> Iterator[None]:
    wanted = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    if "XLA_CLIENT_MEM_FRACTION" not in os.environ:
        wanted["XLA_PYTHON_CLIENT_MEM_FRACTION"] = str(fraction)
    added = {name: value for name, value in wanted.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


@contextlib.contextmanager
def _reports_withheld(failures: list[str]) -> Iterator[None]:
    """JAX logs each platform that the machine lacks, and a traceback for a plugin that fails."""

    def is_news(record: LogRecord) -> bool:
        if record.levelno >= ERROR and record.exc_info:
            failures.append(str(record.exc_info[1]))
            return False
        return record.levelno >= WARNING and not record.getMessage().startswith(_HINT)

    logger = getLogger(xla_bridge.__name__)
    logger.addFilter(is_news)
    try:
        yield
    finally:
        logger.removeFilter(is_news)
