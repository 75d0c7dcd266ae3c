"""Clearing away what the saves of processes that died have left in a folder."""

from __future__ import annotations

import contextlib
import os
import re
import time

from headrace.base import errors, files, staging
from headrace.formats.checkpoint import committing, layout

#: The ops of a save with several shards write them in this folder, unless a `Saver` runs them.
SHARDS_FOLDER = "_temp"
#: Whether a process on another machine is alive shows only in how long its files have lain still.
_STALE_SECONDS = 3600
_SHARD = re.compile(r"part-\d{5}-of-\d{5}\..+")


def clear_leftovers(folder: str) -> None:
    """A save that got as far as its commit is finished instead. It never raises."""
    with contextlib.suppress(errors.OpError):
        by_suffix: dict[str, list[str]] = {}
        for name in files.list_directory(folder or "."):
            if suffix := re.search(staging.SUFFIX, name):
                by_suffix.setdefault(suffix[0], []).append(name)
            elif name.endswith(SHARDS_FOLDER):
                _clear_shards(os.path.join(folder, name))
        for ending, names in by_suffix.items():
            paths = [os.path.join(folder, name) for name in names]
            if staging.owner_is_dead(ending) or all(map(_is_stale, paths)):
                _clear(folder, names, ending)


def _is_stale(path: str) -> bool:
    changed = files.stat(path).mtime_nsec / 1e9
    is_known = bool(changed) or not files.is_on_store(path)
    return is_known and time.time() - changed > _STALE_SECONDS


def _clear_shards(folder: str) -> None:
    shards = files.list_directory(folder) if files.is_directory(folder) else []
    if shards and all(_SHARD.fullmatch(s) and _is_stale(f"{folder}/{s}") for s in shards):
        files.remove_tree(folder)


def _clear(folder: str, names: list[str], suffix: str) -> None:
    stems = set()
    for name in names:
        if (staged := layout.STAGED.search(name)) and staged["suffix"] == suffix:
            stems.add(name[: staged.start()])
        else:
            files.discard(os.path.join(folder, name))
    for stem in stems:
        committing.settle(os.path.join(folder, stem), suffix)
