"""Check Headrace on a GPU: python -m bench.gpu [PART ...] [--posed]

The tests run while the workloads compile. Each workload is then timed with nothing else running.
Exits with 1 if there is no GPU, or anything fails or misses its target.
"""

import argparse
import contextlib
import json
import os
import re
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .models import FULL
from .processes import ROOT, FailureError, Python, environment
from .trial import Report

MOST_SECONDS = 8 * 60
#: The most that a step may take, over the one written by hand, by whether its lengths vary.
MOST_RATIO = {False: 1.1, True: 1.5}
CORES = os.cpu_count() or 1
PYTEST = ["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
#: Each worker holds about half a gigabyte of the GPU for CUDA itself.
OP_WORKERS = min(max(CORES * 5 // 8, 1), 12)
#: The cases of queues give a run 50 ms, which a machine that is full can miss. They come last.
OPS, QUEUES = (["tests/test_oracle.py", "-k", f"xla and {w} xla-queues/"] for w in ("not", ""))
TESTS = {
    "ops": [*OPS, f"-n{OP_WORKERS}", "--dist=worksteal"],
    "examples": [
        "tests/examples",
        "tests/launch/test_training.py::test_the_example_learns",
        f"-n{min(CORES // 8, 2)}",
    ],
}
PARTS = [*TESTS, *FULL, "placement"]
FIND_GPU = """
from headrace import tf
print(*[d.physical_device_desc for d in tf.Session().list_devices() if d.device_type == "GPU"][:1])
"""
ROW = "{:<20} {:>10} {:>9} {:>10} {:>10} {:>6} {:>9}"


class Check:
    def __init__(self, is_posed: bool, timeout: float) -> None:
        self._is_posed, self._timeout = is_posed, timeout
        self._processes = contextlib.ExitStack()
        self._threads = ThreadPoolExecutor(max(CORES // 2, 1) if is_posed else 2 * len(PARTS))
        self._warm: dict[str, Python] = {}
        self.failures: list[str] = []

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._processes.close()

    def _start(self, *arguments: str, poses_itself: bool = False) -> Python:
        settings = environment(self._is_posed, poses_itself)
        return self._processes.enter_context(Python(arguments, settings, self._timeout))

    def gpu_name(self) -> str:
        """Asked in another process, so that this one holds none of the GPU's memory."""
        try:
            name, reason = self._start("-c", FIND_GPU).read(), ""
        except FailureError as error:
            name, reason = "", f" {str(error).splitlines()[-1]}"
        if not name:
            raise SystemExit(
                f"Headrace finds no GPU.{reason}\n`headrace devices` shows what this machine has. "
                "`make gpu-check ARGS=--posed` runs the check with a CPU posing as one."
            )
        return name + (", posing as a GPU: speed is not judged" if self._is_posed else "")

    def run(self, parts: list[str]) -> None:
        jobs = {name: partial(self._warm_up, name) for name in FULL if name in parts}
        jobs |= {name: partial(self._test, *TESTS[name]) for name in TESTS if name in parts}
        for file in sorted(ROOT.glob("tests/runtime/posed/*.py")):
            if "placement" in parts and file.name != "conftest.py":
                jobs[f"placement/{file.stem}"] = partial(self._test, str(file), poses_itself=True)
        self._side_by_side(jobs)
        if self._warm:
            self._time_in_turn()
        if "ops" in parts:
            self._attempt("ops/queues", partial(self._test, *QUEUES))

    def _side_by_side(self, jobs: dict[str, Callable[[], str]]) -> None:
        list(self._threads.map(self._attempt, jobs, jobs.values()))

    def _attempt(self, name: str, job: Callable[[], str]) -> None:
        start = time.monotonic()
        try:
            outcome = job()
        except FailureError as error:
            outcome = f"FAILS: {error}"
            tests = re.findall(r"^(?:FAILED|ERROR) \S+::(\S+)", str(error), re.MULTILINE)
            self.failures.append(f"{name}: {', '.join(tests) or str(error).splitlines()[0]}")
        print(f"{time.monotonic() - start:4.0f} s  {name}: {outcome}", flush=True)

    def _test(self, *arguments: str, poses_itself: bool = False) -> str:
        return self._start(*PYTEST, *arguments, poses_itself=poses_itself).read()

    def _warm_up(self, name: str) -> str:
        process = self._start("-m", "bench.gpu.trial", name, *["--reduced"] * self._is_posed)
        outcome = process.read(until="warm")
        self._warm[name] = process
        return outcome

    def _time_in_turn(self) -> None:
        rows = [ROW.format("", "first step", "by hand", "step", "by hand", "ratio", "programs")]

        def timed(name: str) -> str:
            report = Report(**json.loads(self._warm[name].read()))
            ratio, most = (
                report.steady_step[0] / report.steady_step[1],
                MOST_RATIO[FULL[name].varies],
            )
            first = [f"{seconds:.1f} s" for seconds in report.first_step]
            steady = [f"{seconds * 1e3:.2f} ms" for seconds in report.steady_step]
            rows.append(ROW.format(name, *first, *steady, f"{ratio:.2f}", report.programs))
            if ratio > most and not self._is_posed:
                report.problems.append(f"a step takes {ratio:.2f} times JAX's, and may take {most}")
            if report.problems:
                raise FailureError("; ".join(report.problems))
            return "timed, and agrees with JAX"

        for name in FULL:
            if name in self._warm:
                self._attempt(name, partial(timed, name))
        print("", *rows, "", sep="\n", flush=True)


def main() -> int:
    start = time.monotonic()
    parser = argparse.ArgumentParser(
        "python -m bench.gpu", None, __doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="default: all of " + ", ".join(PARTS))
    parser.add_argument(
        "--posed", action="store_true", help="a CPU poses as the GPU, and the models are small"
    )
    parser.add_argument("--timeout", type=float, help="most seconds for a part (420; posed, 1800)")
    args = parser.parse_args()
    if unknown := [name for name in args.parts if name not in PARTS]:
        parser.error(f"unknown part: {', '.join(unknown)}. Choose from {', '.join(PARTS)}.")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its processes end too
    timeout = args.timeout or (1800 if args.posed else 420)
    with contextlib.closing(Check(args.posed, timeout)) as check:
        print(check.gpu_name(), flush=True)
        check.run(args.parts or PARTS)
    seconds = time.monotonic() - start
    if seconds > MOST_SECONDS and not args.posed:
        check.failures.append(f"the check may take {MOST_SECONDS} s")
    print(f"{seconds:4.0f} s  in all: {'FAILS' if check.failures else 'passes'}")
    for failure in check.failures:
        print(f"  {failure}")
    return int(bool(check.failures))


if __name__ == "__main__":
    sys.exit(main())
