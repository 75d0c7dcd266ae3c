"""Committing a staged save, or clearing it away. `layout` says what that means on the disk."""

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence

from headrace.base import errors, files
from headrace.base.uninterrupted import uninterrupted
from headrace.formats.checkpoint import layout


def commit(prefix: str, suffix: str, staged: Sequence[str]) -> None:
    """Make the files with these endings the checkpoint. An index comes last."""

    def steps() -> None:
        found = _finish_stopped_saves(prefix)
        for ending in staged:
            if ending not in found and not files.exists(prefix + ending):
                raise errors.NotFoundError.of(
                    f"Cannot finish the checkpoint {prefix}: {prefix + ending} is not there. Every "
                    "task that saves must see the same folder, and nothing may clear it meanwhile."
                )
        if staged[0].startswith(layout.FIRST_SHARD) and not files.is_on_store(prefix):
            files.publish(prefix + staged[0], prefix + staged[0].removesuffix(suffix))
            _move_into_place(prefix, suffix, staged[1:])
        else:
            files.mark(prefix + layout.COMMIT + suffix)
            _move_into_place(prefix, suffix, [*staged, layout.COMMIT + suffix])

    _in_turn(prefix, steps)


def settle(prefix: str, suffix: str) -> None:
    """Finish a save that stopped after its commit, or remove the files of one that stopped before.

    It never raises: what it cannot do is left for the next save.
    """

    def steps() -> None:
        found = layout.endings(prefix)
        staged = layout.staged_saves(found).get(suffix, [])
        if layout.is_committed(suffix, staged):
            _move_into_place(prefix, suffix, staged)
            return
        for ending in reversed(found):  # the index first: alone, it would pass for committed
            if ending in staged or ending.startswith(suffix):
                files.remove_if_there(prefix + ending)

    with contextlib.suppress(errors.OpError):
        _in_turn(prefix, steps)


def remove(prefix: str, find_paths: Callable[[], Iterable[str]]) -> None:
    """Delete a checkpoint, and nothing that a save under way has staged."""

    def steps() -> None:
        _finish_stopped_saves(prefix)
        for path in find_paths():
            files.remove_if_there(path)

    _in_turn(prefix, steps)


def remove_bundle(prefix: str) -> None:
    # The index goes first, so that what is left at any moment does not pass for a checkpoint.
    remove(prefix, lambda: reversed(layout.bundle_files(prefix)))


def _in_turn(prefix: str, steps: Callable[[], None]) -> None:
    # Not by its path, which has many spellings.
    uninterrupted(("checkpoint", os.path.basename(prefix)), steps)


def _finish_stopped_saves(prefix: str) -> list[str]:
    """Gives the endings that there were."""
    found = layout.endings(prefix)
    for suffix, staged in layout.staged_saves(found).items():
        if layout.is_committed(suffix, staged):
            # A listing may miss a shard that was staged meanwhile, and show its index.
            again = layout.staged_saves(layout.endings(prefix)).get(suffix, [])
            if layout.is_committed(suffix, again):
                _move_into_place(prefix, suffix, again)
    return found


def _move_into_place(prefix: str, suffix: str, staged: Sequence[str]) -> None:
    mark = layout.COMMIT + suffix
    for ending in sorted(set(staged) - {mark}):  # so an index comes last
        path = prefix + ending.replace(suffix, "")
        try:
            files.publish(prefix + ending, path)
        except errors.NotFoundError:
            if files.exists(prefix + ending) or not files.exists(path):
                raise  # else another process has just done it
    if mark in staged:
        files.remove_if_there(prefix + mark)
