"""Clearing away what the saves of processes that died have left in a folder."""

from __future__ import annotations

import contextlib
import os
import re
import time

from headrace.base import errors, files
from headrace.formats.checkpoint import layout

#: A save with several shards writes them in this folder beside the checkpoint, then merges them.
SHARDS_FOLDER = "_temp"
#: Whether a process on another machine is alive shows only in how long its file has lain still.
_STALE_SECONDS = 3600
_STAGED = re.compile(r"(?P<file>.+)(?P<suffix>\.staged\w+)")
_OF_BUNDLE = re.compile(r"(?P<prefix>.+)\.(index|data-\d{5}-of-(?P<shards>\d{5}))")
_SHARD = re.compile(r"part-\d{5}-of-\d{5}\..+")


def clear_leftovers(folder: str) -> None:
    """A save that got as far as its commit is finished instead. It never raises."""
    with contextlib.suppress(errors.OpError):
        for name in files.list_directory(folder or "."):  # sorted: shards come before their index
            path = os.path.join(folder, name)
            if (staged := _STAGED.fullmatch(path)) and files.exists(path):
                if files.stager_is_dead(staged["suffix"]) or _is_stale(path):
                    _clear(staged["file"], staged["suffix"])
            elif name.endswith(SHARDS_FOLDER) and files.is_directory(path) and _is_stale(path):
                shards = files.list_directory(path)
                if shards and all(_SHARD.fullmatch(s) and _is_stale(f"{path}/{s}") for s in shards):
                    files.remove_tree(path)


def _is_stale(path: str) -> bool:
    return time.time() - files.stat(path).mtime_nsec / 1e9 > _STALE_SECONDS


def _clear(file: str, suffix: str) -> None:
    if bundle := _OF_BUNDLE.fullmatch(file):
        layout.clear_away(bundle["prefix"], suffix, int(bundle["shards"] or 1))
    else:
        files.discard(file + suffix)
