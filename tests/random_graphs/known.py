"""Differences from TensorFlow that are understood. See docs/differences.md."""

import re

_SECOND_DERIVATIVE = r"tf\.gradients.*tf\.gradients|tf\.gradients.*\.minimize"

#: Each is a cause, a pattern for the difference, and patterns for the source that it needs.
_CAUSES = [
    ("TensorFlow builds a wrong second derivative of a loop", "Second-order gradient", []),
    ("TensorFlow has zeros for what a case does not use", "No gradients prov", ["switch_case"]),
    (
        "TensorFlow's second derivative leaves out the labels",
        " gives ",
        ["softmax_cross_entropy", _SECOND_DERIVATIVE],
    ),
    ("TensorFlow's cast gives the variable itself, whose name is its handle's", "'resource'", []),
    (
        "TensorFlow's second derivative loses a TensorArray that grows",
        " gives ",
        [r"TensorArray\(tf.\w+, 0, True", _SECOND_DERIVATIVE],
    ),
    (
        "only TensorFlow's second derivative varies the statistics",
        " gives ",
        ["fused_batch_norm.*is_training=False", _SECOND_DERIVATIVE],
    ),
    (
        "TensorFlow's gradient of atan2 is not summed to its input's shape",
        r"gives float\d+\[",
        ["atan2.*gradients"],
    ),
    ("a tie has no second derivative", " gives ", ["max_pool", _SECOND_DERIVATIVE]),
    ("TensorFlow takes an image of unknown rank for one image", "flip.*EnsureShape", []),
    (
        "TensorFlow runs more ops on constants to find a static shape",
        "static shape",
        [r"segment_\w+\(.*tf\.sort|dynamic_stitch|sparse\.|tf\.where\(c"],
    ),
    (
        "TensorFlow's gradient has more static shape than its input",
        "static shape",
        [r"gradients[^\n]*$"],
    ),
    ("TensorFlow knows that a reshape of nothing is empty", r"\[None\], not \[0\]", ["reshape"]),
    ("TensorFlow's static shape rules out broadcasting", "static shape", ["softmax_cross_entropy"]),
]


def cause_of(program, difference, reference):
    if "[[node" in difference.what and "TensorArrayConcat" in difference.what:
        return "TensorFlow's TensorArray.concat remembers the shape of an earlier run"
    if difference.name is None:
        return None
    if "does not build" in difference.what and not any(
        difference.name in run for run in reference.runs
    ):
        return "TensorFlow builds it, and never ran it"
    source = program.needed_for(difference.name)
    if program.update and not difference.what.startswith(("run 1", "static")):
        source += program.needed_for(program.update)
    for cause, what, parts in _CAUSES:
        if re.search(what, difference.what) and all(re.search(p, source, re.S) for p in parts):
            return cause
    return None
