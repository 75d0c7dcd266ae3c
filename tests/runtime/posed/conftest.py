"""These tests need four of XLA's host devices. `test_devices` gives each file a process with them.

JAX_NUM_CPU_DEVICES=4 pytest tests/runtime/posed/FILE.py
"""

import pytest

from headrace.runtime.xla import backends


@pytest.fixture
def two_gpus(monkeypatch):
    """The last two host devices pose as GPUs."""
    real = backends.devices
    monkeypatch.setattr(backends, "devices", lambda p: real("cpu")[2:] if p == "gpu" else real(p))
    monkeypatch.delenv("HEADRACE_EXECUTOR", raising=False)
