import subprocess
import sys

CLIENT = """
import os, sys
import numpy as np
import tensorflow as tf
import helpers

def halves(numbers):
    return helpers.half(numbers), np.int(len(range(7) + [0]) / 3), os.getpid()

with tf.device("/job:worker/task:0"):
    results = tf.py_func(halves, [np.array([7, -7])], [tf.int64] * 3)
halved, third, process = tf.Session(sys.argv[1]).run(results)
print halved, third, process != os.getpid()
"""


def test_its_py_func_divides_integers_on_another_process(make_cluster, tmp_path):
    cluster = make_cluster(worker=1)
    cluster.spawn("worker")
    (tmp_path / "client.py").write_text(CLIENT)
    (tmp_path / "helpers.py").write_text("def half(n):\n\treturn n / 2\n")
    command = [sys.executable, "-m", "headrace", "run", "client.py", cluster.target("worker")]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert finished.stdout == "[ 3 -4] 2 True\n", finished.stderr
