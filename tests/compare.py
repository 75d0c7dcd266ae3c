"""Compares the `random_graphs` on every executor, and with TensorFlow 1.15.5."""

import argparse
import collections
import contextlib
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

from random_graphs import generate
from random_graphs.executors import EXECUTORS, footings, on_executor
from random_graphs.judging import first_difference, report
from random_graphs.known import AMONG_EXECUTORS, FROM_TENSORFLOW
from random_graphs.running import Failure, execute, execute_saved

from headrace import tf

#: Marks the gradient of a loop or a list, which TensorFlow cannot run: see docs/saving.md.
OWN_OP = b"an op of Headrace"


class TensorFlow:
    """The real one, in a process of its own, which is replaced when a graph crashes it."""

    def __init__(self, python):
        self.python = python
        self._start()

    def _start(self):
        self.process = subprocess.Popen(
            [self.python, "-B", "-W", "ignore", "-m", "random_graphs.worker"],
            env=os.environ
            | {"PYTHONPATH": str(Path(__file__).parent), "TF_CPP_MIN_LOG_LEVEL": "3"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        try:
            pickle.load(self.process.stdout)
        except EOFError:
            sys.exit(f"{self.python} could not start TensorFlow 1.15.5")

    def call(self, function, *arguments):
        """`function(tf, *arguments)`, or None after a crash."""
        try:
            pickle.dump((function, arguments), self.process.stdin, protocol=4)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError):
            self.close()
            self._start()
            return None

    def close(self):
        self.process.kill()
        self.process.communicate()


def fails(outcome):
    return outcome is None or any(isinstance(run, Failure) for run in outcome.runs)


def with_tensorflow(tensorflow, program, reference):
    """Each way of running a program that should give what TensorFlow gave."""
    ours = on_executor("native", program, reference)
    yield "against TensorFlow", ours
    # Names alone, since NumPy 1 cannot read the arrays that NumPy 2 pickles.
    fetched = reference._replace(runs=[list(run) for run in reference.runs])
    imported = execute_saved(tf, program, reference, reference)
    if not fails(imported) or not fails(
        tensorflow.call(execute_saved, program, reference._replace(runs=[]), fetched)
    ):  # TensorFlow cannot import some graphs of its own
        yield "imported from TensorFlow", imported
    if OWN_OP not in ours.saved and (
        exported := tensorflow.call(execute_saved, program, ours._replace(runs=[]), fetched)
    ):
        yield "exported to TensorFlow", exported


def differences(tensorflow, program, counts):
    """The first among the executors, and the first from TensorFlow, that are not known."""
    footing, excuses = footings(program), set()
    plainest = on_executor(EXECUTORS[0], program)
    counts["values"] += sum(map(len, plainest.runs))
    ways = ((name, on_executor(name, program, plainest)) for name in EXECUTORS[1:])
    contests = [(plainest, ways, AMONG_EXECUTORS)]
    if tensorflow and (reference := tensorflow.call(execute, program)):
        contests.append(
            (reference, with_tensorflow(tensorflow, program, reference), FROM_TENSORFLOW)
        )
    elif tensorflow:
        counts["graphs that crash TensorFlow"] += 1
    for standard, outcomes, causes in contests:
        for way, outcome in outcomes:
            if found := first_difference(program, outcome, standard, footing, causes, excuses):
                yield found, way
                break
    counts.update(f"graphs with what the docs call '{words}'" for words in excuses)


def compare(tensorflow, seeds):
    counts = collections.Counter()
    for seed in seeds:
        program = generate(seed)
        found = list(differences(tensorflow, program, counts))
        for difference, way in found:
            print(f"{report(program, difference)} [{way}]\n", flush=True)
        counts.update({"graphs": 1, "graphs that differ": bool(found)})
    for what, count in counts.most_common():
        print(count, what)
    return not counts["graphs that differ"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--python",
        default=os.environ.get("TF1_PYTHON"),
        help="an interpreter that has TensorFlow 1.15.5 (default: $TF1_PYTHON); without "
        "one, only the executors are compared",
    )
    parser.add_argument("seeds", nargs="*", default=["0:1000"], help="N or FROM:TO; default 0:1000")
    arguments = parser.parse_args()
    python = shutil.which(os.path.expanduser(arguments.python or ""))
    if arguments.python and not python:
        parser.error(f"there is no interpreter at {arguments.python}")
    seeds = []
    for text in arguments.seeds:
        first, _, end = text.partition(":")
        seeds += range(int(first), int(end or int(first) + 1))
    os.environ.update(HEADRACE_CACHE_MB="0", HEADRACE_EXECUTOR="numpy")
    with contextlib.closing(TensorFlow(python)) if python else contextlib.nullcontext() as peer:
        return 0 if compare(peer, seeds) else 1


if __name__ == "__main__":
    sys.exit(main())
