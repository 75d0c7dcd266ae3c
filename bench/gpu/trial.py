"""One workload, in a process of its own: python -m bench.gpu.trial WORKLOAD [--reduced]

It prints a line when it is warm, waits for the end of its input, and prints a `Report` as JSON.
The sides share the process so that they share XLA's choice of kernels, which it makes by timing
them, and here on a GPU that others are using.
"""

import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import headrace
import jax

from .models import FULL, REDUCED
from .sides import Pair

LEAST_PASSES, LEAST_SECONDS = 5, 3.0
COMPILE_EVENT = "/jax/core/compile/backend_compile_duration"


class Report(NamedTuple):
    #: In seconds: Headrace's, and then that of the step written by hand.
    first_step: list[float]
    steady_step: list[float]
    #: How many Headrace compiled for its steps.
    programs: int
    problems: list[str]


def trial(pair: Pair, wait_for_quiet: Callable[[], object]) -> Report:
    sides, events = (pair.ours, pair.theirs), []
    jax.monitoring.register_event_duration_secs_listener(lambda e, *_, **__: events.append(e))
    first_step = [pair.ours.train(1)]
    before = events.count(COMPILE_EVENT)
    first_step.append(pair.theirs.train(1))
    by_hand = events.count(COMPILE_EVENT) - before
    problems = pair.disagreements()
    for side in sides:
        side.train()
    wait_for_quiet()

    passes, end = [], time.monotonic() + LEAST_SECONDS
    while len(passes) < LEAST_PASSES or time.monotonic() < end:
        passes.append([side.train() for side in sides])
    if not all(math.isfinite(loss) for side in sides for loss in side.losses):
        problems.append("its loss stops being finite")
    steady_step = [statistics.median(times) for times in zip(*passes, strict=True)]
    return Report(first_step, steady_step, events.count(COMPILE_EVENT) - by_hand, problems)


def _wait_for_turn() -> None:
    print("warm", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    headrace.install()  # for the settings that a user's process has
    # A reduced model is too light to go to the GPU unless it asks to.
    models, device = (REDUCED, "/gpu:0") if "--reduced" in sys.argv else (FULL, "")
    print(json.dumps(trial(Pair(models[sys.argv[1]], device), _wait_for_turn)._asdict()))
