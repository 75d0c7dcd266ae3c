"""The names of a checkpoint's files, and how a new pair of them takes the place of an old one.

A save stages the data, then the index, under one suffix, and renames them in that order. The first
rename commits it. So a staged index whose first shard is not staged belongs to a save that was
stopped part of the way through, and it, not the published index, describes the data.
"""

import contextlib
import os
import re

from headrace.base import errors, files

BUNDLE_VERSION = 1
CHUNK_SIZE = 1 << 20  # small enough that checksumming finds the bytes still in the cache
_FIRST_SHARD = ".data-00000-"


def index_path(prefix: str) -> str:
    return f"{prefix}.index"


def data_path(prefix: str, shard: int = 0, shard_count: int = 1) -> str:
    return f"{prefix}.data-{shard:05d}-of-{shard_count:05d}"


def bundle_exists(prefix: files.AnyPath) -> bool:
    return files.exists(current_index_path(files.as_path(prefix)))


def bundle_files(prefix: files.AnyPath) -> list[str]:
    """The index and data files under a prefix, with any that a killed save left staged."""
    prefix = files.as_path(prefix)
    pattern = re.compile(r"\.(index|data-\d{5}-of-\d{5})(\.(staged|tempstate)\w+)?")
    return [prefix + ending for ending in _endings(prefix) if pattern.fullmatch(ending)]


def current_index_path(prefix: str) -> str:
    """The index that describes the data in place."""
    endings = _endings(prefix)
    for ending in endings:
        staged = re.fullmatch(r"\.index(\.staged\w+)", ending)
        if staged and not any(
            e.startswith(_FIRST_SHARD) and e.endswith(staged[1]) for e in endings
        ):
            return prefix + ending
    return index_path(prefix)


def current_data_path(prefix: str, index: str, shard: int, shard_count: int) -> str:
    """Where a shard of that index lies: a stopped save may have left it staged too."""
    path = data_path(prefix, shard, shard_count)
    staged = path + index.removeprefix(index_path(prefix))
    return staged if staged != path and files.exists(staged) else path


def finish_stopped_save(prefix: str) -> None:
    if suffix := current_index_path(prefix).removeprefix(index_path(prefix)):
        for ending in _endings(prefix):  # sorted, so the index comes last
            if ending.endswith(suffix):
                _publish_committed(prefix + ending.removesuffix(suffix), suffix)


def publish(prefix: str, suffix: str, shard_count: int = 1) -> None:
    """Put a save's staged and synced files in place."""
    first, *others = (data_path(prefix, shard, shard_count) for shard in range(shard_count))
    if not files.exists(first + suffix):  # cleared away as stale, which must not pass for a commit
        files.discard(index_path(prefix) + suffix)
    files.publish(first + suffix, first)
    for path in [*others, index_path(prefix)]:
        _publish_committed(path, suffix)


def clear_away(prefix: str, suffix: str, shard_count: int = 1) -> None:
    """Remove what a save left staged or, if it got as far as its commit, finish it."""
    shards = [data_path(prefix, shard, shard_count) + suffix for shard in range(shard_count)]
    index = index_path(prefix) + suffix
    if files.exists(shards[0]):
        files.discard(index)
        if not files.exists(index):  # alone, it would pass for committed
            for shard in shards:
                files.discard(shard)
    elif files.exists(index):
        with contextlib.suppress(errors.OpError):
            finish_stopped_save(prefix)


def _publish_committed(path: str, suffix: str) -> None:
    try:
        files.publish(path + suffix, path)
    except errors.NotFoundError:
        if not files.exists(path):  # else another process has just done it
            raise


def _endings(prefix: str) -> list[str]:
    folder, name = os.path.split(prefix)
    try:
        siblings = files.list_directory(folder or ".")
    except (errors.NotFoundError, errors.PermissionDeniedError):
        return []
    return [sibling.removeprefix(name) for sibling in siblings if sibling.startswith(name)]
