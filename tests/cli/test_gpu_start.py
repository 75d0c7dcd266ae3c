"""Starting with and without a GPU. A plugin that makes a CPU client stands in for JAX's of CUDA."""

import os

import pytest

PLUGIN = """
import os
from jax._src import hardware_utils, xla_bridge

def make_client():
    if os.getenv("FAILS") == "late":
        raise RuntimeError("The driver\\nis too old")
    print("cuda", *(os.getenv(f"XLA_PYTHON_CLIENT_{n}") for n in ("MEM_FRACTION", "PREALLOCATE")))
    return xla_bridge.make_cpu_client()

def initialize():
    if os.getenv("FAILS") == "early":
        raise RuntimeError("The driver\\nis too old")
    hardware_utils.has_visible_nvidia_gpu = lambda: True
    xla_bridge.register_backend_factory("cuda", make_client, priority=500, fail_quietly=False)
"""

CARD = """
from headrace.base import cuda, hardware
cuda.DRIVER_FILES = ["/"]
hardware.nvidia_gpus = lambda: [hardware.Hardware("GPU", 0, "Card", 1, 1, "", [], (8, 6), 580)]
"""

PRELUDE = """
import os, sys
import tensorflow as tf
os.environ["HEADRACE_EXECUTOR"] = "xla"
with tf.device("/cpu:0"):
    count = tf.Variable(0.0)
    step = count.assign_add(1.0)

def opened(**options):
    session = tf.Session(config=tf.ConfigProto(**options))
    session.run(count.initializer)
    print(*(device.device_type for device in session.list_devices()), session.run(step))
    return session
"""


@pytest.fixture
def plugin(write):
    write("site/jax_plugins/posed.py", PLUGIN)
    write("site/jax_cuda13_plugin.py", "")


@pytest.fixture
def run(headrace, write, tmp_path):
    def run_program(text, **variables):
        write("program.py", PRELUDE + text)
        path = os.pathsep.join([str(tmp_path / "site"), os.getenv("PYTHONPATH", "")])
        variables = {"JAX_PLATFORMS": "", "CUDA_VISIBLE_DEVICES": "0", **variables}
        status, output, errors = headrace("run", "program.py", PYTHONPATH=path, **variables)
        assert status == 0, errors
        return output.splitlines(), errors.splitlines()

    return run_program


@pytest.mark.parametrize("platforms", ["", "cuda"])
def test_cuda_starts_only_for_the_session_that_wants_it(plugin, run, platforms):
    program = """
first = opened(device_count={"GPU": 0}, gpu_options={"per_process_gpu_memory_fraction": 0.25})
opened(gpu_options={"per_process_gpu_memory_fraction": 0.5})
print(first.run(step), first.run(count * 3))
import jax
print(jax.config.jax_platforms or "", [name for name in os.environ if "XLA_PYTHON" in name])
print(jax.devices() == jax.devices("gpu") != jax.devices("cpu"))
"""
    expected = ["CPU 1.0", "cuda 0.5 false", "CPU GPU 1.0", "2.0 6.0", f"{platforms} []", "True"]
    assert run(CARD + program, JAX_PLATFORMS=platforms) == (expected, [])


@pytest.mark.parametrize(("visible", "platforms"), [("", ""), ("-1", "cuda")])
def test_hidden_gpus_are_not_started_or_mentioned(plugin, run, visible, platforms):
    said = run(CARD + "opened()", CUDA_VISIBLE_DEVICES=visible, JAX_PLATFORMS=platforms)
    assert said == (["CPU 1.0"], [])


@pytest.mark.parametrize("before", ["", "import jax; jax.devices()"])
def test_the_cpu_works_when_jax_is_told_to_use_cuda_alone(plugin, run, before):
    program = """
session = opened()
with tf.device("/cpu:0"):
    mapped = tf.data.Dataset.range(3, 4).map(lambda n: n * n).make_one_shot_iterator().get_next()
    loop = tf.while_loop(lambda x: x > 1, lambda x: x - 1, [count + 50000])
print(session.run([mapped, loop], options=tf.RunOptions(timeout_in_ms=60000)) == [9, 1])
"""
    output, errors = run(before + program, JAX_PLATFORMS="cuda")
    assert (output[1:], errors) == (["CPU GPU 1.0", "True"], [])


def test_a_program_that_uses_jax_itself_keeps_its_gpu(plugin, run):
    output, _ = run("import jax; opened(device_count={'GPU': 0}); print(len(jax.devices('gpu')))")
    assert output[-2:] == ["CPU 1.0", "1"]


@pytest.mark.parametrize(("fails", "platforms"), [("early", ""), ("late", ""), ("late", "cuda")])
def test_a_failure_to_start_is_one_line(plugin, run, fails, platforms):
    output, (line,) = run(CARD + "opened(); opened()", FAILS=fails, JAX_PLATFORMS=platforms)
    assert output == ["CPU 1.0"] * 2
    assert "not on the Card: CUDA failed to start (" in line and "The driver is too old)" in line


def test_the_extra_is_quiet_on_a_machine_with_no_card(plugin, run):
    program = "from headrace.base import cuda; cuda.DRIVER_FILES = []; opened()"
    assert run(program, FAILS="early") == (["CPU 1.0"], [])


def test_a_card_without_the_extra_is_mentioned_once(run):
    program = """
cuda.installed = list
sys.modules["jax_plugins"] = None
opened(device_count={"GPU": 0})
print("wanted", file=sys.stderr)
opened(); opened()
"""
    _, (marker, line) = run(CARD + program)
    assert marker == "wanted" and "pip install 'jax[cuda13]'" in line
    assert run(CARD + program, JAX_PLATFORMS="cpu")[1] == ["wanted"]


def test_a_parameter_server_sees_no_gpu(headrace, write):
    program = """
        import json, os, time
        with open(json.loads(os.environ["TF_CONFIG"])["task"]["type"], "w") as file:
            file.write(repr(os.environ["CUDA_VISIBLE_DEVICES"]))
        while not (os.path.exists("ps") and os.path.getsize("ps")):
            time.sleep(0.01)
        print(open("ps").read(), repr(os.environ["CUDA_VISIBLE_DEVICES"]))
        """
    write("task.py", program)
    options = {"PYTHONPATH": os.getenv("PYTHONPATH", ""), "CUDA_VISIBLE_DEVICES": "1"}
    _, output, _ = headrace("launch", "--ps", "1", "--workers", "1", "task.py", **options)
    assert "'' '1'" in next(line for line in output.splitlines() if "worker" in line)


def test_tf32_has_a_flag(headrace):
    program = "from headrace.runtime.state import gpu_settings; print(gpu_settings.chosen()[0])"
    said = headrace("run", "--tf32", "-c", program, PYTHONPATH=os.getenv("PYTHONPATH", ""))
    assert said[:2] == (0, "True\n")
