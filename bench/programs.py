"""Time whole programs, from start to exit, under Headrace and under TensorFlow 1.15.5.

    python bench/programs.py --runner 'COMMAND' --tensorflow PYTHON [PROGRAM ...]

The programs are other people's, so they and their runner stay outside the project. The runner is
given `--python CMD` and any names of programs. For each it prints `PASS NAME 1.2s` or `FAIL NAME`.
Each program that TensorFlow passes is run by Headrace with an empty cache, and then again.
"""

import argparse
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile

HEADRACE = shlex.join([sys.executable, "-m", "headrace", "run"])
PASSED = re.compile(r"^PASS (\S+) ([\d.]+)s", re.MULTILINE)
ROW = "{:<24} {:>11} {:>12} {:>7} {:>11} {:>7}"


def timed(runner: str, python: str, names: list[str], **variables: str) -> dict[str, float]:
    """The seconds of each program that passes."""
    command = [*shlex.split(runner), "--python", python, *names]
    finished = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    return {name: float(seconds) for name, seconds in PASSED.findall(finished.stdout)}


def cold_and_warm(runner: str, name: str) -> list[float | None]:
    with tempfile.TemporaryDirectory() as cache:
        return [timed(runner, HEADRACE, [name], HEADRACE_CACHE_DIR=cache).get(name) for _ in "12"]


def least(times: tuple[float | None, ...]) -> float | None:
    return min(filter(None, times), default=None)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("programs", nargs="*", help="default: all that the runner knows")
    parser.add_argument("--runner", required=True, help="the command that runs programs")
    parser.add_argument("--tensorflow", required=True, metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=2, help="turns; the best is kept")
    args = parser.parse_args()
    tensorflow = shlex.quote(os.path.expanduser(args.tensorflow))
    names = args.programs or list(timed(args.runner, tensorflow, []))

    print(ROW.format("program", "TensorFlow", "empty cache", "ratio", "second run", "ratio"))
    ratios = []
    for name in names:
        rounds = [
            [timed(args.runner, tensorflow, [name]).get(name), *cold_and_warm(args.runner, name)]
            for _ in range(args.rounds)
        ]
        theirs, cold, warm = map(least, zip(*rounds, strict=True))
        if not (theirs and cold and warm):
            print(f"{name:<24} fails on {'Headrace' if theirs else 'TensorFlow'}", flush=True)
            continue
        ratios.append((theirs / cold, theirs / warm))
        cells = f"{cold} s", f"{theirs / cold:.2f}x", f"{warm} s", f"{theirs / warm:.2f}x"
        print(ROW.format(name, f"{theirs} s", *cells), flush=True)
    for label, summary in ("geometric mean", statistics.geometric_mean), ("lowest", min):
        if ratios:
            cold, warm = map(summary, zip(*ratios, strict=True))
            print(ROW.format(label, "", "", f"{cold:.2f}x", "", f"{warm:.2f}x"))
    return int(not names or len(ratios) < len(names))


if __name__ == "__main__":
    sys.exit(main())
