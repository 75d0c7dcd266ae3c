"""Running a graph in a session of its own, restored from a checkpoint or newly initialized."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from headrace.base import nest
from headrace.lib.train.supervised import SingularMonitoredSession


def run_feeds_iter(
    output_dict: Any, feed_dicts: Iterable[Any], restore_checkpoint_path: Any = None
) -> Iterator[Any]:
    """The values of `output_dict` for each of the feeds."""
    for name, value in (("output_dict", output_dict), ("feed_dicts", feed_dicts)):
        if not value:
            raise ValueError(f"{name} is invalid: {value}.")
    with nest.flatten(output_dict)[0].graph.as_default():
        session = SingularMonitoredSession(checkpoint_filename_with_path=restore_checkpoint_path)
    try:
        for feeds in feed_dicts:
            yield session.run(output_dict, feeds)
    finally:
        session.close()


def run_feeds(*args: Any, **kwargs: Any) -> list[Any]:
    """`run_feeds_iter`, as a list."""
    return list(run_feeds_iter(*args, **kwargs))


def run_n(
    output_dict: Any, feed_dict: Any = None, restore_checkpoint_path: Any = None, n: int = 1
) -> list[Any]:
    """Evaluates the outputs `n` times in one session."""
    return run_feeds(output_dict, [feed_dict] * n, restore_checkpoint_path)


def infer(restore_checkpoint_path: Any, output_dict: Any, feed_dict: Any = None) -> Any:
    """Restores a checkpoint, and evaluates the outputs once."""
    return run_n(output_dict, feed_dict, restore_checkpoint_path)[0]
