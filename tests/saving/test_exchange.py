import os
import subprocess

import pytest
from headrace import tf
from saving import exchange, models

TENSORFLOW = os.environ.get("TF1_PYTHON")
pytestmark = pytest.mark.skipif(not TENSORFLOW, reason="TF1_PYTHON names no TensorFlow 1.15")


def run_tensorflow(kind, folder):
    command = [TENSORFLOW, exchange.__file__, kind, folder]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr[-3000:]


def test_training_goes_on_from_the_other_sides_checkpoints(tmp_path):
    exchange.write_checkpoints(tf, str(tmp_path / "ours"))
    run_tensorflow("checkpoints", tmp_path)
    exchange.check_checkpoints(tf, str(tmp_path / "theirs"))


def test_tensorflow_runs_our_control_flow(tmp_path):
    exchange.write_graphs(tf, str(tmp_path / "ours"))
    run_tensorflow("graphs", tmp_path)


def test_every_kind_of_file_passes_both_ways(tmp_path):
    models.write_all(tf, str(tmp_path / "ours"))
    environment = {**os.environ, "PYTHONPATH": os.path.dirname(os.path.dirname(__file__))}
    for action, folder in (("check", "ours"), ("write", "theirs")):
        command = [TENSORFLOW, "-m", "saving.models", action, tmp_path / folder]
        finished = subprocess.run(
            command, env=environment, stderr=subprocess.PIPE, text=True, timeout=300
        )
        assert finished.returncode == 0, finished.stderr[-3000:]
    models.check_all(tf, str(tmp_path / "theirs"))
