"""File operations on local paths and URLs alike. Failures are raised as `tf.errors` classes."""

import contextlib
import errno
import fnmatch
import os
import re
import shutil
from collections.abc import Callable, Hashable, Iterator
from typing import BinaryIO

from headrace.base import errors
from headrace.base.file_systems import FileSystem, is_on_store, locate, scheme
from headrace.base.stores import FileStatistics, SpooledFile

AnyPath = str | bytes | os.PathLike[str]

_ERROR_BY_NUMBER: dict[int | None, type[errors.OpError]] = {
    errno.ENOENT: errors.NotFoundError,
    errno.EEXIST: errors.AlreadyExistsError,
    errno.ETIMEDOUT: errors.DeadlineExceededError,
    **dict.fromkeys([errno.EACCES, errno.EPERM, errno.EROFS], errors.PermissionDeniedError),
    **dict.fromkeys([errno.EINVAL, errno.ENAMETOOLONG], errors.InvalidArgumentError),
    **dict.fromkeys([errno.EISDIR, errno.ENOTDIR, errno.ENOTEMPTY], errors.FailedPreconditionError),
    **dict.fromkeys(
        [errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE, errno.ENOMEM],
        errors.ResourceExhaustedError,
    ),
    **dict.fromkeys([errno.ECONNREFUSED, errno.ECONNRESET], errors.UnavailableError),
}
# fsspec raises these without a number.
_NUMBER_BY_CLASS: dict[type, int] = {
    FileNotFoundError: errno.ENOENT,
    FileExistsError: errno.EEXIST,
    PermissionError: errno.EACCES,
    IsADirectoryError: errno.EISDIR,
    NotADirectoryError: errno.ENOTDIR,
}
_ESCAPE_OR_NEGATION = re.compile(r"\\(.)|\[\^")
_WILDCARD = re.compile(r"[*?[\\]")


def as_path(path: AnyPath) -> str:
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise TypeError(f"Expected binary or unicode string, got {path!r}")
    return os.fsdecode(path)


def is_absolute(path: str) -> bool:
    return os.path.isabs(path) or bool(scheme(path))


def as_op_error(error: OSError, path: AnyPath) -> errors.OpError:
    number = error.errno or _NUMBER_BY_CLASS.get(type(error))
    reason = error.strerror or (os.strerror(number) if number else str(error))
    return _ERROR_BY_NUMBER.get(number, errors.UnknownError).of(f"{as_path(path)}; {reason}")


@contextlib.contextmanager
def reporting_errors(path: AnyPath) -> Iterator[None]:
    """Raise an OSError of the block as the `tf.errors` class that fits, naming `path`."""
    try:
        yield
    except OSError as error:
        raise as_op_error(error, path) from None


@contextlib.contextmanager
def _located(path: AnyPath) -> Iterator[tuple[FileSystem, str]]:
    with reporting_errors(path):
        yield locate(as_path(path))


def open_file(path: AnyPath, mode: str = "rb") -> BinaryIO:
    """Open a binary stream. Its own methods raise OSError; see `reporting_errors`."""
    with _located(path) as (system, name):
        return system.open(name, mode)


def read_bytes(path: AnyPath) -> bytes:
    try:  # an input pipeline calls this for each record, so it spares the context managers
        system, name = locate(as_path(path))
        with system.open(name, "rb") as stream:
            return stream.read()
    except OSError as error:
        raise as_op_error(error, path) from None


def write_bytes(path: AnyPath, content: bytes) -> None:
    opened = replacing(path) if is_on_store(as_path(path)) else open_file(path, "wb")
    with reporting_errors(path), opened as stream:
        stream.write(content)


def flush_within(stream: BinaryIO, seconds: float) -> None:
    """Let readers see what was written: at once on a disk, where that costs little."""
    if isinstance(stream, SpooledFile):
        stream.flush_within(seconds)
    else:
        stream.flush()


def note_failure(stream: BinaryIO | None, error: BaseException | None) -> None:
    """On a store, have `close` keep the earlier object if an error has cut the writing short."""
    if error is not None and isinstance(stream, SpooledFile):
        stream.note_failure(error)


@contextlib.contextmanager
def creating(staged: AnyPath) -> Iterator[BinaryIO]:
    """A stream for a file that nobody reads yet. When the block ends, it is on the disk."""
    with _located(staged) as (system, name), system.creating(name) as stream:
        yield stream


def mark(path: AnyPath) -> None:
    """Make an empty file, and wait until it is on the disk."""
    with _located(path) as (system, name):
        with system.creating(name):
            pass
        system.sync_entry(name)


def publish(staged: AnyPath, path: AnyPath) -> None:
    """Move a finished file into place, and wait until that is on the disk.

    A store copies it, so if the process stops, the file may be there under both names.
    """
    with _located(path) as (system, name):
        system.publish(locate(as_path(staged))[1], name)


def discard(path: AnyPath) -> None:
    """Remove a file if possible, while cleaning up after a failure that matters more."""
    with contextlib.suppress(errors.OpError):
        remove_if_there(path)


def remove_if_there(path: AnyPath) -> None:
    with _located(path) as (system, name), contextlib.suppress(FileNotFoundError):
        system.discard(name)


@contextlib.contextmanager
def replacing(path: AnyPath) -> Iterator[BinaryIO]:
    """A stream whose content replaces `path` whole if the block succeeds, or else not at all."""
    with _located(path) as (system, name), system.replacing(name) as stream:
        yield stream


def exists(path: AnyPath) -> bool:
    """Whether a file or a directory is at this path."""
    with _located(path) as (system, name):
        return system.exists(name)


def is_directory(path: AnyPath) -> bool:
    """Whether the path exists and is a directory."""
    with _located(path) as (system, name):
        return system.is_directory(name)


def stat(path: AnyPath) -> FileStatistics:
    """The length and the time of the last change, and whether it is a directory."""
    with _located(path) as (system, name):
        return system.stat(name)


def version(path: AnyPath) -> Hashable:
    """Differs once the file has been changed or replaced."""
    with _located(path) as (system, name):
        return system.version(name)


def list_directory(path: AnyPath) -> list[str]:
    """The names in a folder, sorted."""
    return list(_entries(path))


def _entries(path: AnyPath) -> dict[str, bool]:
    """The sorted names in a folder, and whether each is a folder."""
    with _located(path) as (system, name):
        try:
            return dict(sorted(system.entries(name).items()))
        except (FileNotFoundError, NotADirectoryError):
            raise errors.NotFoundError.of(f"Could not find directory {as_path(path)}") from None


def endings(prefix: str) -> list[str]:
    """What follows `prefix` in each path of its folder that starts so, sorted."""
    with _located(prefix + "?") as (system, name):  # which keeps a final slash
        try:
            return sorted(system.endings(name.removesuffix("?")))
        except (FileNotFoundError, NotADirectoryError):
            return []


def make_directory(path: AnyPath) -> None:
    """Make a folder in one that exists. Nothing happens if the path is taken."""
    with _located(path) as (system, name), contextlib.suppress(FileExistsError):
        if name:
            system.make_directory(name)


def make_directories(path: AnyPath) -> None:
    """Make a folder and its parents. Nothing happens if the path is taken."""
    with _located(path) as (system, name), contextlib.suppress(FileExistsError):
        if name:
            system.make_directories(name)


def remove(path: AnyPath) -> None:
    """Deletes one file."""
    with _located(path) as (system, name):
        system.remove(name)


def remove_tree(path: AnyPath) -> None:
    """Deletes a directory and all that is in it."""
    with _located(path) as (system, name):
        system.remove_tree(name)


def check_target(target: AnyPath, overwrite: bool) -> None:
    if not overwrite and exists(target):
        raise errors.AlreadyExistsError.of(
            f"file already exists: {as_path(target)}. Pass overwrite=True to replace it."
        )


def rename(src: AnyPath, dst: AnyPath, overwrite: bool = False) -> None:
    """Moves a file or a directory. An existing one is replaced only with `overwrite`."""
    check_target(dst, overwrite)
    source, target = as_path(src), as_path(dst)
    (system, old), (other, new) = locate(source), locate(target)
    if system != other:
        raise errors.UnimplementedError.of(
            f"Renaming {source} to {target} not implemented: they are on different file systems. "
            "Copy the file, then remove it."
        )
    try:
        system.rename(old, new)
    except OSError as error:
        raise as_op_error(error, f"{source} -> {target}" if exists(source) else source) from None


def copy(src: AnyPath, dst: AnyPath, overwrite: bool = False) -> None:
    """Copies a file. An existing one is replaced only with `overwrite`."""
    check_target(dst, overwrite)
    # Staged, so that copying a file onto itself, or onto a full disk, loses nothing.
    with open_file(src) as source, replacing(dst) as target:
        shutil.copyfileobj(source, target)


def walk(
    top: AnyPath, topdown: bool = True, onerror: Callable[[errors.OpError], object] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each folder under `top`, with the names of its folders and of its files."""
    top = as_path(top)
    try:
        entries = _entries(top)
    except errors.NotFoundError as error:
        if onerror:
            onerror(error)
        return
    folders = [name for name, is_folder in entries.items() if is_folder]
    others = [name for name, is_folder in entries.items() if not is_folder]
    if topdown:
        yield top, folders, others
    for name in folders:
        yield from walk(os.path.join(top, name), topdown, onerror)
    if not topdown:
        yield top, folders, others


def escape(path: AnyPath) -> str:
    """A pattern that matches just this path."""
    return _WILDCARD.sub(r"\\\g<0>", as_path(path))


def glob(pattern: AnyPath) -> list[str]:
    """The sorted paths that match `*`, `?`, `[a-z]` and `[^a-z]`, with `\\` as the escape.

    As in TensorFlow, a wildcard matches a leading dot and never a slash, and the folder before
    the first wildcard must exist.
    """
    pattern = as_path(pattern)
    wildcard = _WILDCARD.search(pattern)
    fixed = pattern[: pattern.rfind("/", 0, wildcard.start() if wildcard else None) + 1]
    first, *rest = pattern[len(fixed) :].split("/")
    if not first:
        return [pattern] if exists(pattern) else []
    if not wildcard and is_on_store(pattern) and exists(pattern):  # listing may take minutes
        return [pattern]
    matches = _matching_children(fixed or "./", first)
    for part in filter(None, rest):
        folders, matches = [path for path, is_folder in matches.items() if is_folder], {}
        for folder in folders:
            matches |= _matching_children(folder, part)
    return list(matches)


def _matching_children(folder: str, pattern: str) -> dict[str, bool]:
    def respell(match: re.Match[str]) -> str:
        if match[1] is None:
            return "[!"
        return f"[{match[1]}]" if match[1] in "*?[" else match[1]

    pattern = _ESCAPE_OR_NEGATION.sub(respell, pattern)
    return {
        os.path.join(folder, name): is_folder
        for name, is_folder in _entries(folder).items()
        if fnmatch.fnmatchcase(name, pattern)
    }
