import os
import subprocess

import pytest
from formats import exchange
from headrace.formats import checkpoint, events, protos, records

TENSORFLOW = os.environ.get("TF1_PYTHON")


@pytest.mark.skipif(not TENSORFLOW, reason="TF1_PYTHON names no TensorFlow 1.15 interpreter")
def test_tensorflow_reads_what_we_write(tmp_path, tensors):
    with checkpoint.BundleWriter(tmp_path / "model") as writer:
        for name, value in tensors.items():
            writer.add(name, value)
        for start in (0, 100):
            writer.add_slice("table", exchange.TABLE[start : start + 100], (200, 2), (start, 0))
        for start in (0, 2, 4):
            writer.add_slice("grid", exchange.GRID[:, start : start + 2], (2, 6), (0, start))
    state = protos.CheckpointState(model_checkpoint_path=str(tmp_path / "model"))
    checkpoint.write_state(tmp_path, state)
    checkpoint.write_bundle(tmp_path / "many", {f"{n}/" + "w" * 200: n for n in range(3000)})
    (tmp_path / "records.tfrecord").write_bytes(b"".join(map(records.frame, exchange.RECORDS)))
    with events.EventFileWriter(tmp_path) as event_file:
        event_file.write(protos.Event(step=7, summary={"value": [{"simple_value": 0.25}]}))
    command = [TENSORFLOW, exchange.__file__, "check", tmp_path]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
