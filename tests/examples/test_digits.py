import gzip
import os
import re
import signal
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[2] / "examples"
HEADRACE = [sys.executable, "-m", "headrace", "run"]

STAGES_OF_A_STEP = """
import sys
sys.path.insert(0, sys.argv[1])
import digits, numpy as np, tensorflow as tf

model = digits.build_model(8)
feeds = {model.images: np.ones((4, 8, 8)), model.labels: [0, 1, 2, 3], model.training: True}
options, metadata = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), tf.RunMetadata()
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    session.run([model.train, model.loss, model.summaries], feeds, options, metadata)
devices = [d for d in metadata.step_stats.dev_stats if not d.device.endswith("/ops")]
for stage in sorted((s for d in devices for s in d.node_stats), key=lambda s: s.all_start_micros):
    print(stage.timeline_label.partition(" = ")[2])
"""


def start(*arguments, executor="auto"):
    environment = {**os.environ, "HEADRACE_EXECUTOR": executor}
    command = [*HEADRACE, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)


def finish(process, status=0):
    with process:
        try:
            output, _ = process.communicate(timeout=300)
        finally:
            process.kill()
    assert process.returncode == status
    return output


def test_it_learns_is_interrupted_and_resumes(tmp_path):
    command = (EXAMPLES / "digits.py", "--folder", tmp_path, "--steps")
    first = start(*command, 10**6)
    for line in first.stdout:
        if line.startswith("step   300"):
            first.send_signal(signal.SIGINT)
            break
    step = int(re.search(r"Saved .*model-(\d+)\nInterrupted", finish(first, 130))[1])
    assert step >= 300

    # Five steps from nothing could not reach this accuracy.
    output = finish(start(*command, step + 5))
    assert f"Resuming from {tmp_path}/model-{step}\n" in output
    assert f"Saved {tmp_path}/model-{step + 5}\n" in output
    assert float(re.search(r"Test accuracy: ([\d.]+)% on 360 images", output)[1]) > 95


def test_it_reads_mnist_files(tmp_path):
    for part, count in [("train", 20), ("t10k", 7)]:
        images = struct.pack(">4I", 2051, count, 28, 28) + bytes(count * 28 * 28)
        labels = struct.pack(">2I", 2049, count) + np.full(count, 3, np.uint8).tobytes()
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (tmp_path / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    options = ("--mnist", tmp_path, "--folder", tmp_path / "run", "--steps", 1)
    assert "100.00% on 7 images" in finish(start(EXAMPLES / "digits.py", *options))


def test_a_training_step_is_one_compiled_segment(tmp_path):
    (tmp_path / "stages.py").write_text(STAGES_OF_A_STEP)
    compiled, encoded = finish(start(tmp_path / "stages.py", EXAMPLES, executor="xla")).splitlines()
    assert compiled.startswith("xla(")
    assert all(op in compiled for op in ("conv2d/Conv2D", "Conv2DBackpropFilter", "ApplyAdam"))
    assert encoded == "host(loss, logits_1, Merge/MergeSummary)"
