"""Time each family of ops under Headrace and under TensorFlow, and compare them.

    python bench/ops.py [FAMILY | FAMILY/OP ...] [--tensorflow PYTHON ...]

bench/op_cases.py has the ops, and bench/grid.py the family `grid`. Each is timed forward and
backward, at a small and a large size, as the median `Session.run` after four. The ratio is to the
faster TensorFlow. Exits with 1 if Headrace fails an op, or its result agrees with no TensorFlow's.
"""

import argparse
import json
import math
import statistics
import sys
from pathlib import Path

from run import TOLERANCE, Contender, last_line, tensorflow_contender

TIMING = str(Path(__file__).with_name("op_timing.py"))
# Draws need not be TensorFlow's own, so only their mean size is compared.
TOLERANCES = {"random": 0.25}
ROW = "{:<52} {:>11} {:>11} {:>8}  {}"

Reports = dict[str, dict]


def measure(contender: Contender, family: str, args: argparse.Namespace) -> Reports:
    command = [*contender.command, TIMING, family, "--seconds", str(args.seconds)]
    try:
        return json.loads(last_line(command, args.timeout))
    except RuntimeError as error:
        return {"": {"failure": str(error)}}


def rival_reports(rival: Contender, family: str, args: argparse.Namespace) -> Reports:
    if not args.keep:
        return measure(rival, family, args)
    family = family.partition("/")[0]
    path = args.keep / f"{rival.name} {family}.json"
    if not path.exists():
        args.keep.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure(rival, family, args)))
    return json.loads(path.read_text())


def report(family: str, ours: Reports, rivals: list[Reports]) -> tuple[list[float], bool]:
    """Print a row for each of Headrace's timings. Gives the ratios, and whether all is sound."""
    ratios, is_sound = [], True
    for case, own in ours.items():
        label = f"{family}/{case}"
        if "failure" in own:
            print(f"{label:<52} FAILS: {own['failure']}")
            is_sound = False
            continue
        others = [rival[case] for rival in rivals if case in rival]
        cells = "-", "-", ""
        if others:
            fastest = min(other["seconds"] for other in others)
            ratios.append(fastest / own["seconds"])
            tolerance = TOLERANCES.get(family, TOLERANCE)
            agrees = any(math.isclose(own["check"], o["check"], rel_tol=tolerance) for o in others)
            is_sound &= agrees
            cells = f"{fastest * 1e6:,.0f}", f"{ratios[-1]:.2f}x", "agrees" if agrees else "DIFFERS"
        rate = f"  {own['flops'] / own['seconds'] / 1e9:.0f} GFLOP/s" if "flops" in own else ""
        print(ROW.format(label, f"{own['seconds'] * 1e6:,.0f}", *cells) + rate, flush=True)
    return ratios, is_sound


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("families", nargs="*", help="default: all")
    parser.add_argument(
        "--tensorflow", nargs="*", default=[], metavar="PYTHON", help="interpreters to compare with"
    )
    parser.add_argument("--seconds", type=float, default=0.04, help="timed seconds for each row")
    parser.add_argument("--timeout", type=float, default=600.0, help="most seconds for a family")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="store TensorFlow's times, and use those stored"
    )
    args = parser.parse_args()
    headrace = Contender("Headrace", (sys.executable, "-m", "headrace", "run"))
    known = json.loads(last_line([*headrace.command, TIMING], args.timeout))
    if unknown := [name for name in args.families if name.partition("/")[0] not in known]:
        parser.error(f"unknown family: {', '.join(unknown)}. Choose from {', '.join(known)}.")
    rivals = [tensorflow_contender(python, args.timeout) for python in args.tensorflow]

    print(ROW.format("op", "Headrace µs", "fastest µs", "ratio", "check"))
    found, sound = {}, []
    for name in args.families or known:
        ours = measure(headrace, name, args)
        if not ours:
            parser.error(f"unknown op: {name}. bench/op_cases.py lists them.")
        others = [rival_reports(rival, name, args) for rival in rivals]
        found[name], is_sound = report(name.partition("/")[0], ours, others)
        sound.append(is_sound)
    for name, ratios in found.items():
        if ratios:
            mean, least = statistics.geometric_mean(ratios), min(ratios)
            print(
                f"{name}: geometric mean of {len(ratios)} ratios: {mean:.2f}x, least {least:.2f}x"
            )
    return int(not all(sound))


if __name__ == "__main__":
    sys.exit(main())
