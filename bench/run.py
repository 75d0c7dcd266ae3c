"""Run the workloads in turns under Headrace and under TensorFlow, and compare them.

    python bench/run.py [WORKLOAD ...] [--tensorflow PYTHON ...]

Each measurement is a process of its own, and each figure is the best of the rounds. The ratio is
to the faster TensorFlow, and Headrace starts with no compiled steps on disk. Exits with 1 if
Headrace fails a workload or its `check` disagrees.
"""

import argparse
import ast
import json
import math
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

# Each has a mean of its own: Headrace was tuned to the first, and not to the second.
SUITES = [Path(__file__).with_name(name) for name in ("workloads.py", "wider.py")]
TOLERANCE = 1e-3
# Here the point is the cost of meeting new shapes, so its fixed first steps are what is timed.
JUDGED_ON_FIRST_STEPS = ("ragged", "cold_")
# These answer other questions than how fast one process trains or reads.
NOT_IN_THE_MEAN = {"ragged", "word2vec_10x", "mlp_cluster"}
ROW = "{:<18} {:<18} {:>10} {:>7} {:>12} {:>9}  {}"


@dataclass(frozen=True)
class Contender:
    name: str
    command: tuple[str, ...]


@dataclass
class Result:
    """One contender's rounds of one workload."""

    contender: Contender
    rounds: list[dict[str, float]] = field(default_factory=list)
    failure: str = ""

    def least(self, key: str) -> float:
        return min(report[key] for report in self.rounds)

    def speed(self, workload: str) -> float:
        if workload.startswith(JUDGED_ON_FIRST_STEPS):
            return self.rounds[0]["check_steps"] / self.least("check_s")
        return max(report["steps_per_s"] for report in self.rounds)

    def agrees_with(self, other: "Result") -> bool:
        return all(
            math.isclose(ours["check"], theirs["check"], rel_tol=TOLERANCE)
            for ours in self.rounds
            for theirs in other.rounds
        )


def workload_names(suite: Path) -> list[str]:
    """Read from the source, since importing it needs a `tensorflow`."""
    for statement in ast.parse(suite.read_text()).body:
        match statement:
            case ast.AnnAssign(target=ast.Name(id="WORKLOADS"), value=ast.Dict(keys=keys)):
                return [ast.literal_eval(key) for key in keys if key]
    raise SystemExit(f"{suite} has no WORKLOADS table.")


def last_line(command: list[str], timeout: float) -> str:
    """The last line that a command prints. A failure is a RuntimeError with its reason."""
    environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3", "HEADRACE_CACHE_MB": "0"}
    try:
        finished = subprocess.run(
            command, capture_output=True, text=True, timeout=timeout, env=environment
        )
    except subprocess.TimeoutExpired:
        raise RuntimeError(f"no result within {timeout:g} s") from None
    except OSError as error:
        raise RuntimeError(str(error)) from None
    if finished.returncode == 0 and finished.stdout.strip():
        return finished.stdout.strip().splitlines()[-1]
    # An exception's own line is the first that is not indented after the last traceback.
    _, found, traceback = finished.stderr.rpartition("Traceback (most recent call last):\n")
    lines = [line for line in traceback.splitlines() if line[:1].strip()] if found else []
    raise RuntimeError(lines[0] if lines else f"exit status {finished.returncode}")


def tensorflow_contender(python: str, timeout: float) -> Contender:
    python = os.path.expanduser(python)
    try:
        version = last_line([python, "-c", "import tensorflow as t; print(t.__version__)"], timeout)
    except RuntimeError as error:
        raise SystemExit(f"{python} cannot import TensorFlow: {error}") from None
    return Contender(f"TensorFlow {version}", (python,))


def measure(
    suite: Path, workload: str, contenders: list[Contender], args: argparse.Namespace
) -> list[Result]:
    results = [Result(contender) for contender in contenders]
    arguments = [str(suite), workload, "--seconds", str(args.seconds)]
    for _ in range(args.rounds):
        for result in results:
            if not result.failure:
                try:
                    line = last_line([*result.contender.command, *arguments], args.timeout)
                    result.rounds.append(json.loads(line))
                except (RuntimeError, json.JSONDecodeError) as error:
                    result.failure = str(error)
    return results


def report(workload: str, results: list[Result]) -> bool:
    """Print a row for each result, Headrace's being the first, and say whether it is sound."""
    rivals = [result for result in results[1:] if not result.failure]
    fastest = max((rival.speed(workload) for rival in rivals), default=None)
    for result in results:
        if result.failure:
            print(f"{workload:<18} {result.contender.name:<18} cannot run it: {result.failure}")
            continue
        others = [rival for rival in rivals if rival is not result]
        agrees = all(map(result.agrees_with, others))
        verdict = "" if not others else " agrees" if agrees else " DIFFERS"
        speed = result.speed(workload)
        print(
            ROW.format(
                workload,
                result.contender.name,
                f"{speed:,.1f}",
                f"{speed / fastest:.2f}x" if fastest else "-",
                f"{result.least('first_run_s'):.3f} s",
                f"{result.least('peak_rss_mib')} MiB",
                f"{result.rounds[0]['check']:.6g}{verdict}",
            ),
            flush=True,
        )
    return not results[0].failure and all(map(results[0].agrees_with, rivals))


def main() -> int:
    known = {name: suite for suite in SUITES for name in workload_names(suite)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", help="default: all of " + ", ".join(known))
    parser.add_argument(
        "--tensorflow", nargs="*", default=[], metavar="PYTHON", help="interpreters to compare with"
    )
    parser.add_argument("--rounds", type=int, default=3, help="turns for each contender")
    parser.add_argument("--seconds", type=float, default=4.0, help="timed seconds in each turn")
    parser.add_argument("--timeout", type=float, default=600.0, help="most seconds for a turn")
    args = parser.parse_args()
    if unknown := [name for name in args.workloads if name not in known]:
        parser.error(f"unknown workload: {', '.join(unknown)}. Choose from {', '.join(known)}.")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1.")

    contenders = [Contender("Headrace", (sys.executable, "-m", "headrace", "run"))]
    contenders += [tensorflow_contender(python, args.timeout) for python in args.tensorflow]
    print(ROW.format("workload", "", "steps/s", "ratio", "first step", "memory", "check"))
    sound = []
    ratios: dict[Path, list[float]] = {suite: [] for suite in SUITES}
    for name in args.workloads or known:
        ours, *others = results = measure(known[name], name, contenders, args)
        sound.append(report(name, results))
        speeds = [other.speed(name) for other in others if not other.failure]
        if speeds and not ours.failure and name not in NOT_IN_THE_MEAN:
            ratios[known[name]].append(ours.speed(name) / max(speeds))
    for suite, found in ratios.items():
        if len(found) > 1:
            mean = statistics.geometric_mean(found)
            print(f"{suite.name}: geometric mean of {len(found)} ratios: {mean:.2f}x")
    return int(not all(sound))


if __name__ == "__main__":
    sys.exit(main())
