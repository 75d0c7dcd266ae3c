"""Time starting up, and building and planning graphs of growing size.

    python bench/startup.py [--tensorflow PYTHON ...]

Starting up is a whole process that imports `tensorflow` and makes one small run. The graph is a
stack of dense layers with Adam; planning includes the first run, whose arithmetic is negligible.
"""

import argparse
import json
import os
import subprocess
import sys
import time

PREAMBLE = """
import tensorflow.compat.v1 as tf
tf.disable_eager_execution()
"""
FIRST_RUN = PREAMBLE + "tf.Session().run(tf.constant(2.0) * 3)"
LAYERS = (
    PREAMBLE
    + """
import json, sys, time
def measure(layers):
    start = time.perf_counter()
    h = x = tf.placeholder(tf.float32, [None, 4])
    for _ in range(layers):
        h = tf.tanh(tf.matmul(h, tf.Variable(tf.random_normal([4, 4]))) + tf.Variable(tf.zeros(4)))
    train = tf.train.AdamOptimizer().minimize(tf.reduce_sum(h))
    built = time.perf_counter()
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(train, {x: [[1, 2, 3, 4]]})
    return built - start, time.perf_counter() - built
with tf.Graph().as_default():
    measure(1)  # loads the modules
print(json.dumps(measure(int(sys.argv[1]))))
"""
)
SMALL, LARGE = 100, 1000
ROW = "{:>9} {:>24} {:>24}  {}"


def run(command: list[str]) -> tuple[float, str]:
    start = time.perf_counter()
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, finished.stdout


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tensorflow", nargs="*", default=[], metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=3, help="turns; the best is kept")
    args = parser.parse_args()
    contenders = {"Headrace": [sys.executable, "-m", "headrace", "run"]}
    for python in map(os.path.expanduser, args.tensorflow):
        version = run([python, "-c", "import tensorflow as t; print(t.__version__)"])[1]
        contenders[f"TensorFlow {version.strip()}"] = [python]

    print(ROW.format("start-up", *(f"{job} {SMALL}, {LARGE}" for job in ("build", "plan")), ""))
    for name, command in contenders.items():
        start_up = min(run([*command, "-c", FIRST_RUN])[0] for _ in range(args.rounds))
        sizes = []
        for layers in SMALL, LARGE:
            outputs = [run([*command, "-c", LAYERS, str(layers)])[1] for _ in range(args.rounds)]
            sizes.append(map(min, zip(*map(json.loads, outputs), strict=True)))
        growth = [f"{a:.2f} s, {b:.2f} s: {b / a:.1f}x" for a, b in zip(*sizes, strict=True)]
        print(ROW.format(f"{start_up:.2f} s", *growth, name), flush=True)


if __name__ == "__main__":
    main()
