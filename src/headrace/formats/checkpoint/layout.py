"""The names of a checkpoint's files, and how a new pair of them takes the place of an old one.

A save stages the data, then the index, under one suffix, and renames them in that order. The first
rename commits it. So a staged index with no staged data belongs to a save that was stopped between
the two, and it, not the published index, describes the data that is now in place.
"""

import os
import re

from headrace.base import errors, files

BUNDLE_VERSION = 1
CHUNK_SIZE = 1 << 20  # small enough that checksumming finds the bytes still in the cache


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
        if staged and data_path("") + staged[1] not in endings:
            return prefix + ending
    return index_path(prefix)


def finish_stopped_save(prefix: str) -> None:
    if (current := current_index_path(prefix)) != index_path(prefix):
        publish_index(current, prefix)


def publish_index(staged: str, prefix: str) -> None:
    try:
        files.publish(staged, index_path(prefix))
    except errors.NotFoundError:
        if not files.exists(index_path(prefix)):  # else another process has just done it
            raise


def _endings(prefix: str) -> list[str]:
    folder, name = os.path.split(prefix)
    try:
        siblings = files.list_directory(folder or ".")
    except (errors.NotFoundError, errors.PermissionDeniedError):
        return []
    return [sibling.removeprefix(name) for sibling in siblings if sibling.startswith(name)]
