"""Runs under TensorFlow: `python -m oracle.worker REPORT FAMILY` observes each case of a family.

REPORT gets a JSON line before each case and one after, so that a crash can be blamed on a case.
"""

import json
import sys
import traceback

import tensorflow as tf

from oracle.cases import CASES, load
from oracle.compare import check
from oracle.observe import observe, recordable


def _record(case):
    try:
        observation = json.loads(json.dumps(recordable(observe(tf, case))))
    except Exception as error:
        return {"problem": _explain(error)}
    try:
        check(tf, case, observation, other_forms=False)
    except Exception as error:
        return {"problem": f"it does not repeat; seed it, or give it values=False. {error}"}
    return {"observation": observation}


def _explain(error):
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"line {f.lineno}: " for f in frames if f.filename.startswith(str(CASES))]
    message = str(error).partition("Original stack trace")[0].strip()[:600]
    cause = f"\n{_explain(error.__cause__)}" if error.__cause__ else ""
    return f"{''.join(places[-1:])}{type(error).__name__}: {message}{cause}"


def main(report_path, family):
    if tf.__version__ != "1.15.5":
        sys.exit(f"Recordings come from TensorFlow 1.15.5, and this is {tf.__version__}")
    tf.logging.set_verbosity(tf.logging.ERROR)
    with open(report_path, "w", buffering=1) as report:
        for name, case in load(family).items():
            print(json.dumps({"name": name}), file=report)
            print(json.dumps({"name": name, **_record(case)}), file=report)


if __name__ == "__main__":
    main(*sys.argv[1:])
