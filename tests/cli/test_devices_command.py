"""`headrace devices`, against a mock of NVIDIA's library."""

import json
import os
from types import SimpleNamespace

import pynvml
import pytest
from typer.testing import CliRunner

from headrace.base import cuda
from headrace.cli.commands import app

GIB = 2**30


@pytest.fixture
def two_gpus(monkeypatch):
    def processes(handle):
        if handle == 1:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return [SimpleNamespace(pid=os.getpid(), usedGpuMemory=3 * GIB)]

    answers = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlDeviceGetCount": lambda: 2,
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetName": lambda handle: f"[red]Card{handle}",
        "nvmlDeviceGetUUID": lambda handle: f"GPU-{handle}abc",
        "nvmlDeviceGetMemoryInfo": lambda handle: SimpleNamespace(total=8 * GIB, free=5 * GIB),
        "nvmlDeviceGetComputeRunningProcesses": processes,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_memory_and_users_are_shown(two_gpus):
    shown = CliRunner().invoke(app, ["devices"], env={"COLUMNS": "200"}).output
    row = next(line for line in shown.splitlines() if "/gpu:0" in line)
    assert row.split()[:6] == ["/gpu:0", "[red]Card0", "5.0", "GiB", "8.0", "GiB"]
    assert f"3.0 GiB: pid {os.getpid()}" in row and "/gpu:1" in shown


@pytest.mark.parametrize(
    ("visible", "names"),
    [
        ("1, 0", ["/gpu:1", "/gpu:0"]),
        ("GPU-1a", [None, "/gpu:0"]),
        ("0,7,1", ["/gpu:0", None]),
        ("", [None, None]),
        ("-1", [None, None]),
    ],
)
def test_names_follow_cuda_visible_devices(two_gpus, visible, names):
    result = CliRunner().invoke(app, ["devices", "--json"], env={"CUDA_VISIBLE_DEVICES": visible})
    assert [device["name"] for device in json.loads(result.output)] == ["/cpu:0", *names]


@pytest.mark.parametrize(
    ("driver", "capability", "installed", "advice"),
    [
        ("580.65.06", (9, 0), [], "`cuda13` extra"),
        ("575.57", (9, 0), [], "`cuda12` extra"),
        ("580.65.06", (7, 0), [], "`cuda12` extra"),
        ("550.1", (8, 6), [13], "uninstall jax-cuda13-plugin jax-cuda13-pjrt && pip install 'jax["),
        ("470.256", (8, 6), [12], "from version 470 to 525"),
        ("535.1", (3, 7), [12], "capability of 5.2"),
        ("580.65.06", (9, 0), [12], None),
    ],
)
def test_the_extra_that_suits_is_named(
    two_gpus, monkeypatch, driver, capability, installed, advice
):
    monkeypatch.setattr(pynvml, "nvmlSystemGetDriverVersion", lambda: driver)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCudaComputeCapability", lambda handle: capability)
    monkeypatch.setattr(cuda, "installed", lambda: installed)
    shown = CliRunner().invoke(app, ["devices"]).output
    assert advice in shown if advice else "cannot use" not in shown


def test_soft_placement_runs_a_program_that_names_a_gpu(headrace, write):
    write(
        "program.py",
        """
        import tensorflow as tf
        with tf.device("/gpu:63"):
            print(tf.Session().run(tf.constant(6) * 7))
        """,
    )
    assert "--soft-placement" in headrace("run", "program.py")[2]
    assert headrace("run", "--soft-placement", "program.py")[:2] == (0, "42\n")
