"""The ways in which Headrace can run a program, and what rounding may do to its values."""

import contextlib
import copy
import os
from unittest import mock

import numpy as np
from headrace import tf
from headrace.runtime.execution import segment
from headrace.runtime.planning import compile_cost
from headrace.runtime.tape import variants

from random_graphs.judging import Footing
from random_graphs.program import EXTREME, Feed
from random_graphs.running import execute

#: The first is the plainest, and the standard for the rest.
EXECUTORS = ("numpy", "native", "xla", "turning hot")
#: By how many units in the last place the feeds are moved, to see which results move with them.
_NUDGE = 64
_NUDGED_RUNS = 3


def _cheap_to_compile(stage):
    return 2e-5 + 2e-6 * len(stage.working)


def on_executor(name, program, reference=None):
    choice = "auto" if name == "turning hot" else name
    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.dict(os.environ, HEADRACE_EXECUTOR=choice))
        if choice == "auto":  # after a run or two, as it would after a thousand
            patches.enter_context(mock.patch.multiple(segment, _SURELY_HOT=3, _DISPATCH=0))
            patches.enter_context(mock.patch.object(compile_cost, "seconds", _cheap_to_compile))
            patches.enter_context(mock.patch.multiple(variants, _PATIENCE=0, _PATIENCE_PER_NODE=0))
        return execute(tf, program, reference)


def footings(program):
    """For each run, what the judge needs to tell a fault from a result that rounding decides."""
    random, feeds = np.random.RandomState(program.seed), program.feeds()
    # The nudged runs come first, and are not tame, so that all precede the update.
    groups = [[*(_nudged(random, feed) for _ in range(_NUDGED_RUNS)), feed] for feed in feeds]
    survey = copy.copy(program)
    survey.fetches = [name for name in program.statements if name in program.values]
    survey.feeds = lambda: [feed for group in groups for feed in group]
    runs = iter(on_executor("numpy", survey).runs)
    return [Footing(*[next(runs, {}) for _ in group][::-1]) for group in groups]


def _nudged(random, feed):
    def nudge(array):
        if array.dtype.kind != "f":
            return array
        units = _NUDGE if array.itemsize > 2 else 4
        change = random.uniform(-units, units, array.shape) * np.finfo(array.dtype).eps
        return np.asarray(array * (1 + change), array.dtype)

    return Feed(EXTREME, {name: nudge(array) for name, array in feed.arrays.items()})
