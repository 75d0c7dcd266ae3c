import os
import subprocess
import sys
from pathlib import Path

import pytest

from headrace import tf
from headrace.legacy.internal_modules import find_module

HERE = Path(__file__).parent
POSED = [path for path in sorted(HERE.glob("posed/*.py")) if path.name != "conftest.py"]


@pytest.mark.parametrize("file", [*POSED, HERE / "test_replicas.py"], ids=lambda path: path.stem)
def test_on_four_host_devices(file):
    finished = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", file],
        env={**os.environ, "JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert finished.returncode == 0, finished.stdout


def test_a_missing_gpu_names_the_ways_out(monkeypatch):
    with tf.device("/gpu:63"):
        y = tf.constant(2) * 3
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"GPU:63.*run --soft-placement"):
        tf.Session().run(y)
    assert tf.Session(config=tf.ConfigProto(allow_soft_placement=True)).run(y) == 6
    monkeypatch.setenv("HEADRACE_SOFT_PLACEMENT", "1")
    assert tf.Session().run(y) == 6


def test_device_scopes_merge_and_colocation_wins():
    with tf.device("/job:ps"), tf.device(lambda op: "/cpu:1" if op.type == "Const" else op.device):
        first = tf.constant(1)
        with tf.device("/task:2"):
            second = -first
        with tf.device("/gpu:0"), tf.colocate_with(first):
            third = -second
    assert first.device == third.device == "/job:ps/device:CPU:1"
    assert second.device == "/job:ps/task:2"


def test_devices_are_listed_and_logged(capsys):
    config = tf.ConfigProto(device_count={"CPU": 2, "GPU": 0}, log_device_placement=True)
    listed = find_module("tensorflow.python.client.device_lib").list_local_devices(config)
    assert [device.name for device in listed] == ["/device:CPU:0", "/device:CPU:1"]
    with tf.device("/cpu:1"):
        y = tf.negative(1, "y")
    session = tf.Session(config=config)
    session.run(y)
    session.run(y + 1)
    line = "y: (Neg): /job:localhost/replica:0/task:0/device:CPU:1"
    assert capsys.readouterr().out.splitlines().count(line) == 1


def test_out_of_memory_gives_the_size_and_what_is_free(executor):
    x = tf.placeholder(tf.float32, [])
    outer_product = tf.fill([2**24, 1], x) * tf.fill([2**24], x)
    with pytest.raises(tf.errors.ResourceExhaustedError, match=r"1\.0+ PiB.*CPU:0 has .* free of"):
        tf.Session().run(outer_product, {x: 1})


def test_options_that_cannot_be_honoured_are_refused_by_name():
    config = tf.ConfigProto()
    config.gpu_options.experimental.virtual_devices.add(memory_limit_mb=[64])
    with pytest.raises(tf.errors.UnimplementedError, match="virtual_devices"):
        tf.Session(config=config)
    with pytest.raises(tf.errors.InvalidArgumentError, match="between 0 and 1"):
        tf.Session(config=tf.ConfigProto(gpu_options={"per_process_gpu_memory_fraction": 30}))
