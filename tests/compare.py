"""Compares random graphs with TensorFlow 1.15.5. See the `random_graphs` package."""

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
from random_graphs.judging import first_difference, report
from random_graphs.known import cause_of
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


def outcomes(tensorflow, program, reference, with_xla):
    """Each way of running a program that should give what TensorFlow gave."""
    os.environ["HEADRACE_EXECUTOR"] = "numpy"
    ours = execute(tf, program, reference)
    yield "on NumPy", ours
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
    if with_xla:
        os.environ["HEADRACE_EXECUTOR"] = "xla"
        yield "on XLA", execute(tf, program, reference)


def compare(tensorflow, seeds, xla_every):
    compared = compiled = values = differing = 0
    known = collections.Counter()
    for seed in seeds:
        program, with_xla = generate(seed), bool(xla_every) and seed % xla_every == 0
        reference = tensorflow.call(execute, program)
        if reference is None:
            print(f"# seed {seed} crashes TensorFlow\n", flush=True)
            continue
        compared, compiled = compared + 1, compiled + with_xla
        values += sum(map(len, reference.runs))
        for way, outcome in outcomes(tensorflow, program, reference, with_xla):
            if difference := first_difference(program, outcome, reference):
                if cause := cause_of(program, difference, reference):
                    known[cause] += 1
                else:
                    print(f"{report(program, difference)} [{way}]\n", flush=True)
                    differing += 1
                break
    for cause, count in known.most_common():
        print(f"{count} set aside, since {cause}")
    print(f"{compared} graphs ({compiled} also on XLA), {values} values: {differing} graphs differ")
    return not differing


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--python",
        default=os.environ.get("TF1_PYTHON"),
        help="an interpreter that has TensorFlow 1.15.5 (default: $TF1_PYTHON)",
    )
    parser.add_argument(
        "--xla-every", type=int, default=5, metavar="N", help="compile every Nth; 0 for none"
    )
    parser.add_argument("seeds", nargs="*", default=["0:2000"], help="N or FROM:TO; default 0:2000")
    arguments = parser.parse_args()
    python = shutil.which(os.path.expanduser(arguments.python or ""))
    if not python:
        parser.error("name an interpreter that has TensorFlow 1.15.5, with --python or TF1_PYTHON")
    seeds = []
    for text in arguments.seeds:
        first, _, end = text.partition(":")
        seeds += range(int(first), int(end or int(first) + 1))
    os.environ["HEADRACE_CACHE_MB"] = "0"
    with contextlib.closing(TensorFlow(python)) as tensorflow:
        return 0 if compare(tensorflow, seeds, arguments.xla_every) else 1


if __name__ == "__main__":
    sys.exit(main())
