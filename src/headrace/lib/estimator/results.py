"""Reading back the results of evaluations, from their event files."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from headrace.base import errors, files
from headrace.formats import events


def recorded_results(pattern: str) -> Iterator[tuple[int, dict[str, float]]]:
    """The step and the scalars of each summary in the files that match `pattern`."""
    try:
        paths = sorted(files.glob(pattern))
    except errors.NotFoundError:  # nothing has been evaluated yet
        return
    for path in paths:
        with contextlib.suppress(errors.DataLossError):  # its last record is still being written
            for event in events.read_events(path):
                values = event.summary.value
                if scalars := {v.tag: v.simple_value for v in values if v.HasField("simple_value")}:
                    yield event.step, scalars


def read_eval_metrics(eval_dir: str) -> dict[int, dict[str, float]]:
    """The metrics of the evaluations in a folder, in the order of their steps."""
    by_step: dict[int, dict[str, float]] = {}
    for step, scalars in recorded_results(os.path.join(files.escape(eval_dir), "*.tfevents.*")):
        by_step.setdefault(step, {}).update(scalars)
    return dict(sorted(by_step.items()))
