"""Tests of accelerators. `test_devices` gives each file a process with four of XLA's host devices.

    JAX_NUM_CPU_DEVICES=4 pytest tests/runtime/posed/FILE.py

The last two pose as GPUs. With JAX_PLATFORMS=cuda,cpu as well, real ones are used.
"""

import dataclasses
import os

import jax
import numpy as np
import pytest

from headrace.runtime.execution.accelerated import DeviceSegment
from headrace.runtime.xla import backends, donation, options
from headrace.runtime.xla.padding.executable import PaddedExecutable

ARE_REAL = os.environ.get("JAX_PLATFORMS", "").startswith("cuda")


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.delenv("HEADRACE_EXECUTOR", raising=False)
    backends.start()
    if not ARE_REAL:
        real = backends.devices
        posed = real("cpu")[2:]
        monkeypatch.setattr(backends, "devices", lambda p: posed if p == "gpu" else real(p))
        needed = options._for_results  # the CPU's compiler must still keep the fences
        monkeypatch.setattr(options, "_for_results", lambda p: needed("cpu") | needed(p))
    return backends.devices("gpu")[0]


@pytest.fixture
def two_gpus(gpu):
    if len(backends.devices("gpu")) != 2:
        pytest.skip("It needs exactly two GPUs.")
    return backends.devices("gpu")


@dataclasses.dataclass
class Traffic:
    """What has been done for the GPUs since `reset`. Sizes are in bytes."""

    programs: int = 0
    calls: int = 0
    on_numpy: int = 0
    sent: int = 0
    fetched: int = 0
    #: Why steps could not be padded.
    obstacles: list = dataclasses.field(default_factory=list)

    def reset(self):
        vars(self).update(vars(Traffic()))


@pytest.fixture
def traffic(gpu, monkeypatch):
    """Counts at JAX's own doors where it can: a posed GPU shares the host's memory."""
    counts, gpus = Traffic(), set(backends.devices("gpu"))

    def watch(owner, name, note):
        original = getattr(owner, name)

        def watched(*arguments, **keywords):
            note(*arguments)
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, name, watched)

    def add(name, amount):
        setattr(counts, name, getattr(counts, name) + amount)

    def is_there(array):
        return (
            isinstance(array, jax.Array)
            and not isinstance(array, jax.core.Tracer)
            and array.devices() <= gpus
        )

    def note_call(program, arguments, updated):
        if jax.tree.leaves(program.output_shardings)[0].device_set <= gpus:
            add("calls", 1)
            add("sent", sum(x.nbytes for x in jax.tree.leaves(arguments) if not is_there(x)))

    def note_put(array, sharding):
        add("sent", array.nbytes * (sharding.device_set <= gpus and not is_there(array)))

    def note_view(array, *_):
        add("fetched", array.nbytes if is_there(array) else 0)

    watch(options, "compile_program", lambda _, platform: add("programs", platform == "gpu"))
    watch(DeviceSegment, "_interpret", lambda *_: add("on_numpy", 1))
    watch(PaddedExecutable, "_obstacle", lambda _, reason, node: add("obstacles", [reason]))
    watch(donation, "call_and_store", note_call)
    watch(jax, "device_put", note_put)
    watch(np, "asarray", note_view)
    watch(np, "array", note_view)
    return counts
