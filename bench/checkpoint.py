"""Time saving and restoring a large checkpoint under Headrace and TensorFlow, with peak memory.

    python bench/checkpoint.py [--tensorflow PYTHON] [--megabytes 1024] [--tensors 16]

Each round is a process of its own, and each figure is the best of the rounds. Restores read from
the page cache. Memory is the peak of the resident set, less what it was before the model, as a
multiple of the model's size; it is measured on Linux only. TensorFlow never syncs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time

STEPS = ["save", "save without the sync", "restore over values", "restore into a new session"]
ROW = "{:<28} {:<11} {:>8} {:>8} {:>7} {:>7}"


def resident_bytes(field):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith(field))


def measure(megabytes, count, folder):
    """One round, under whichever `tensorflow` this interpreter has."""
    import tensorflow as tf

    tf = tf.compat.v1
    tf.logging.set_verbosity(tf.logging.ERROR)
    syncing, fsync = [0.0], os.fsync

    def timed_fsync(descriptor):
        start = time.perf_counter()
        fsync(descriptor)
        syncing[0] += time.perf_counter() - start

    os.fsync = timed_fsync
    size, prefix, report = megabytes << 20, os.path.join(folder, "model"), {}

    def step(name, action):
        with open("/proc/self/clear_refs", "w") as peak:
            peak.write("5")
        start, cpu = time.perf_counter(), time.process_time()
        action()
        report[name] = {
            "seconds": time.perf_counter() - start,
            "cpu": time.process_time() - cpu,
            "memory": (resident_bytes("VmHWM") - baseline) / size,
        }

    with tf.Graph().as_default():
        seed = tf.placeholder(tf.float32, [])
        variables = [tf.Variable(tf.fill([size // 4 // count], seed + n)) for n in range(count)]
        saver, session = tf.train.Saver(), tf.Session()
        session.run(seed, {seed: 0})
        baseline = resident_bytes("VmRSS")
        session.run(tf.global_variables_initializer(), {seed: 1})
        # A virtual machine is several times slower to write to memory that it has not used lately.
        # So both contenders first fill and free as much page cache as they are about to need.
        with tempfile.TemporaryFile(dir=folder) as scratch:
            for _ in range(megabytes + megabytes // 4):
                scratch.write(bytes(1 << 20))
        step(STEPS[0], lambda: saver.save(session, prefix))
        report[STEPS[1]] = dict(report[STEPS[0]], seconds=report[STEPS[0]]["seconds"] - syncing[0])
        os.sync()
        step(STEPS[2], lambda: saver.restore(session, prefix))
        session.close()
        session = tf.Session()
        step(STEPS[3], lambda: saver.restore(session, prefix))
        assert session.run(variables[-1][-1]) == count
    print(json.dumps(report))


def one_round(command, options):
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        sizes = [f"--megabytes={options.megabytes}", f"--tensors={options.tensors}"]
        arguments = [*command, __file__, *sizes, "--measure", folder]
        finished = subprocess.run(arguments, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(finished.stderr)
    return json.loads(finished.stdout.splitlines()[-1])


def best_of(rounds):
    keys = ("seconds", "cpu", "memory")
    return {step: {key: min(r[step][key] for r in rounds) for key in keys} for step in STEPS}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tensorflow", metavar="PYTHON", help="an interpreter that has it")
    parser.add_argument("--megabytes", type=int, default=1024)
    parser.add_argument("--tensors", type=int, default=16, help="how many share those megabytes")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", help="where to write; by default the temporary folder")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(options.megabytes, options.tensors, options.measure)
    commands = {"Headrace": [sys.executable, "-m", "headrace", "run"]}
    if options.tensorflow:
        commands["TensorFlow"] = [options.tensorflow]
    turns = [
        {name: one_round(command, options) for name, command in commands.items()}
        for _ in range(options.rounds)
    ]
    results = {name: best_of([turn[name] for turn in turns]) for name in commands}
    print(ROW.format("", "", "seconds", "CPU", "ratio", "memory"))
    for step in STEPS:
        for name, result in results.items():
            seconds, cpu, memory = result[step].values()
            theirs = results.get("TensorFlow", {}).get(step)
            ratio = f"{seconds / theirs['seconds']:.2f}" if theirs and name == "Headrace" else ""
            print(ROW.format(step, name, f"{seconds:.2f}", f"{cpu:.2f}", ratio, f"{memory:.2f}"))


if __name__ == "__main__":
    main()
