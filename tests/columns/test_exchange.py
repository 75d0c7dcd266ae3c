import os
import shutil
import subprocess

import numpy as np
import pytest
from columns import exchange
from headrace import tf

TENSORFLOW = os.environ.get("TF1_PYTHON")
pytestmark = pytest.mark.skipif(not TENSORFLOW, reason="TF1_PYTHON names no TensorFlow 1.15")


def run_tensorflow(action, folder):
    command = [TENSORFLOW, exchange.__file__, action, folder]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert finished.returncode == 0, finished.stderr[-3000:]


def test_a_model_dir_passes_both_ways_and_tensorflow_serves_our_export(tmp_path):
    run_tensorflow("begin", tmp_path)
    found = {}
    for kind in exchange.MODELS:
        folder = tmp_path / kind
        model, trained = exchange.train(tf, kind, str(folder / "ours"))
        assert model.get_variable_value("global_step") == 2 * exchange.STEPS
        np.testing.assert_allclose(trained, np.load(folder / "trained.npy"), atol=1e-5)
        exchange.export(tf, kind, model, str(folder / "export"))
        shutil.copytree(folder / "ours", folder / "further")
        found[kind] = trained, exchange.train(tf, kind, str(folder / "further"))[1]

    run_tensorflow("finish", tmp_path)
    for kind, (trained, further) in found.items():
        np.testing.assert_allclose(np.load(tmp_path / kind / "served.npy"), trained, atol=1e-6)
        np.testing.assert_allclose(np.load(tmp_path / kind / "resumed.npy"), further, atol=1e-5)
