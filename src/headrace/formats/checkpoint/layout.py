"""The names of a checkpoint's files, and which files hold it while a save is replacing it.

A save stages all its files under one suffix, commits, and then moves them into place. From the
commit on, each file of the checkpoint is the staged one, or the plain one if that is gone.

A save is committed while the empty file `PREFIX.commit` has its suffix. A V2 save also is once its
index is staged and its first shard no longer, which on a disk one rename brings about.
"""

import contextlib
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from headrace.base import errors, files, staging

_T = TypeVar("_T")

BUNDLE_VERSION = 1
CHUNK_SIZE = 1 << 20  # small enough that checksumming finds the bytes still in the cache
INDEX, COMMIT = ".index", ".commit"
FIRST_SHARD = ".data-00000-"
_SHARD = r"-\d{5}-of-\d{5}"
_ATTEMPTS = 5
#: The ops name a V1 shard, so its number follows the suffix.
STAGED = re.compile(
    rf"(?P<kind>\.index|\.commit|\.data{_SHARD})?(?P<suffix>{staging.SUFFIX})(?(kind)|{_SHARD})"
)


def index_path(prefix: str) -> str:
    return prefix + INDEX


def data_path(prefix: str, shard: int = 0, shard_count: int = 1) -> str:
    return f"{prefix}.data-{shard:05d}-of-{shard_count:05d}"


def endings(prefix: str) -> list[str]:
    with contextlib.suppress(errors.PermissionDeniedError):  # its files may be open to us even so
        return files.endings(prefix)
    return []


def staged_saves(found: Sequence[str]) -> dict[str, list[str]]:
    """Of the endings of a prefix, those that are staged, by their suffix."""
    saves: dict[str, list[str]] = {}
    for staged in filter(None, map(STAGED.fullmatch, found)):
        saves.setdefault(staged["suffix"], []).append(staged[0])
    return saves


def is_committed(suffix: str, staged: Sequence[str]) -> bool:
    has_first_shard = any(ending.startswith(FIRST_SHARD) for ending in staged)
    return COMMIT + suffix in staged or (INDEX + suffix in staged and not has_first_shard)


def current_files(prefix: str) -> dict[str, str]:
    """For each plain ending, such as `.index`, the path of the file that stands for it now."""
    found = endings(prefix)
    current = {ending: prefix + ending for ending in found}
    for suffix, staged in staged_saves(found).items():
        if is_committed(suffix, staged):
            current |= {ending.replace(suffix, ""): prefix + ending for ending in staged}
    return current


def current_index_path(prefix: str) -> str:
    return current_files(prefix).get(INDEX, index_path(prefix))


def between_saves(prefix: str, read: Callable[[], _T | None]) -> _T:
    """Call `read` again while it gives None or misses a file, as when a save moves them."""
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            if (result := read()) is not None:
                return result
        except errors.NotFoundError:
            if not attempts_left:
                raise
    raise errors.AbortedError.of(
        f"The checkpoint {prefix} was replaced each time that it was being read. Try again, or "
        "have the saver give each checkpoint a global_step."
    )


def bundle_exists(prefix: files.AnyPath) -> bool:
    prefix = files.as_path(prefix)
    return INDEX in current_files(prefix) or files.exists(index_path(prefix))


def bundle_files(prefix: files.AnyPath) -> list[str]:
    """The data files and then the index, with any that TensorFlow left half written."""
    prefix = files.as_path(prefix)
    pattern = re.compile(rf"\.(index|data{_SHARD})(\.tempstate\w+)?")
    return [prefix + ending for ending in endings(prefix) if pattern.fullmatch(ending)]
