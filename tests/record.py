"""Records what TensorFlow 1.15.5 gives for the cases in tests/cases. See the `oracle` package."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from oracle import cases, recordings


def record(python, family):
    """Records a family, less the cases that fail, and says whether there were none."""
    try:
        source = recordings.fingerprint(family)
    except SyntaxError as error:
        print(f"{family}: line {error.lineno}: {error.msg}")
        return False
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report")
        report.touch()
        worker = subprocess.run(
            [python, "-B", "-W", "ignore", "-m", "oracle.worker", report, family],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(cases.CASES.parent), "TF_CPP_MIN_LOG_LEVEL": "3"},
            capture_output=True,
            text=True,
            errors="replace",
        )
        results = [json.loads(line) for line in report.read_text().splitlines()]
    if worker.returncode:
        where = f"in the case {results[-1]['name']!r}" if results else "before its first case"
        print(f"{family}: stopped {where}, and nothing was written\n{worker.stderr[-2000:]}")
        return False
    observations = {each["name"]: each["observation"] for each in results if "observation" in each}
    failures = [each for each in results if "problem" in each]
    recordings.write(family, source, observations)
    for failure in failures:
        print(f"{family}/{failure['name']}: {failure['problem']}\n")
    print(f"{family}: {len(observations)} recorded, {len(failures)} failed under TensorFlow")
    return not failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--python",
        default=os.environ.get("TF1_PYTHON"),
        help="an interpreter that has TensorFlow 1.15.5 (default: $TF1_PYTHON)",
    )
    parser.add_argument("families", nargs="*", help="default: all")
    arguments = parser.parse_args()
    python = shutil.which(os.path.expanduser(arguments.python or ""))
    if not python:
        parser.error("name an interpreter that has TensorFlow 1.15.5, with --python or TF1_PYTHON")
    known = cases.families()
    if unknown := [family for family in arguments.families if family not in known]:
        parser.error(f"no family {', '.join(unknown)}; there are {', '.join(known)}")
    succeeded = [record(os.path.abspath(python), family) for family in arguments.families or known]
    return 0 if all(succeeded) else 1


if __name__ == "__main__":
    sys.exit(main())
