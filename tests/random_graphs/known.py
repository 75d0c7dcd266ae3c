"""Differences that are understood. Each quotes the words of its entry in docs/differences.md."""

import re
from collections import namedtuple

#: `what` is a pattern for the difference, and each of `source` one for the code that it needs.
#: One with an `oddity` applies only where such an array went into the value.
Cause = namedtuple("Cause", "words what source oddity")
Cause.__new__.__defaults__ = ((), None)
NON_FINITE, HUGE, EMPTY = "not finite", "huge", "empty"

_TWICE = r"tf\.gradients.*tf\.gradients|tf\.gradients.*\.minimize"
_THRICE = rf"tf\.gradients.*({_TWICE})"
_FACTORING = r"linalg\.(det|inv|solve|logdet|cholesky|eigvalsh|svd|triangular_solve)"
_WILD = r"\((extreme|not finite)\) gives"

#: The only ones that may lie between two of Headrace's executors.
AMONG_EXECUTORS = [
    Cause("meets the zeros of its padding", _WILD, [r"conv(olution|2d)"], NON_FINITE),
    Cause("spreads one NaN over its image", _WILD, [r"resize.*tf\.gradients"], NON_FINITE),
]

FROM_TENSORFLOW = [
    *AMONG_EXECUTORS,
    Cause("NaN propagates", _WILD, [r"_(max|min)\b|max_pool|sort|top_k|logsumexp"], NON_FINITE),
    Cause(
        "`sqrt`, `rsqrt` and `lrn` of infinity",
        _WILD + r".*not \[.*nan",
        [r"sqrt|norm|tf\.abs|lrn"],
    ),
    Cause("`sqrt`, `rsqrt` and `lrn` of infinity", _WILD, [r"is_\w+\(tf\.r?sqrt"], NON_FINITE),
    Cause("of a `float16` NaN", r"gives \[nan", [r"float16.*(sinh|cosh)\("], NON_FINITE),
    Cause(
        "step row 0 too",
        r"run (?!1 )\d+ .* gives",
        [r"def .*(gather|embedding_lookup)", "Momentum|Ftrl|RMSProp|Adadelta"],
    ),
    Cause("flips the wrong axis", "flip.*EnsureShape"),
    Cause("take it for one image", r"has shape .* not \[None, None, None\]", [r"None\).*flip_"]),
    Cause("of `max_pool` and", " gives ", ["max_pool", _TWICE]),
    Cause("overflow on the way", _WILD, [r"int\d+.*(tf\.div|floordiv|reduce_mean)"]),
    Cause("nearly equal", r"\(extreme\) gives", [r"max_pool3d.*tf\.gradients"]),
    Cause("over an empty batch", " gives ", [r"(depthwise|separable).*tf\.gradients"], EMPTY),
    Cause("A matrix that holds a NaN", r"\) gives|fails", [_FACTORING], NON_FINITE),
    Cause("Which elements of a gradient", _WILD + r".*(nan|inf)", [r"tf\.gradients"]),
    Cause("huge terms of a second derivative cancel", r"\(extreme\) gives", [_TWICE], HUGE),
    Cause("softmax cross-entropy by its labels", " gives ", ["softmax_cross_entropy", _TWICE]),
    Cause("second derivatives that exist", r" gives .*not \[.*nan", [_TWICE]),
    Cause("needs only the shape", "should have been refused", [r"gradients[^\n]*$"]),
    Cause("by its fixed statistics", " gives ", ["fused_batch_norm.*is_training=False", _TWICE]),
    Cause("third derivative of fused", " gives ", ["fused_batch_norm.*" + _THRICE]),
    Cause("second derivative of a loop", "Second-order gradient"),
    Cause("`switch_case` does not use", "No gradients prov", ["switch_case"]),
    Cause("remembers the shape", r"\[\[node \S*TensorArrayConcat"),
    Cause("sure to fail", "does not build, and never ran|slice index -?\\d+ of dimension.*op: "),
    Cause("knows that a tensor is empty", "specified for empty output shape"),
    Cause(
        "an op whose length depends on data",
        "static shape",
        [
            r"segment_\w+\(.*tf\.sort|dynamic_(stitch|partition)|sparse\.|tf\.where\(c|unique"
            r"|setdiff|string_split|boolean_mask"
        ],
    ),
    Cause("a gradient than of its input", "static shape", [r"gradients[^\n]*$"]),
]


def cause_of(program, difference, causes):
    source = program.needed_for(difference.name) if difference.name else ""
    if program.update and not difference.what.startswith(("run 1 ", "static")):
        source += program.needed_for(program.update)
    for cause in causes:
        if (
            re.search(cause.what, difference.what, re.S)
            and all(re.search(pattern, source, re.S) for pattern in cause.source)
            and cause.oddity in (None, *difference.oddities)
        ):
            return cause
    return None
