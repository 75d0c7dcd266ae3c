"""`tf.gfile`: its file object, and the older spellings of the file operations."""

import codecs
import os
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, Self

from headrace.base import errors, files
from headrace.base.compat import as_bytes
from headrace.base.files import AnyPath
from headrace.base.stores import FileStatistics

_MODES = ("r", "w", "a", "r+", "w+", "a+")


class GFile:
    """A local or remote file, of UTF-8 text unless `mode` has a `b`.

    As in TensorFlow, it is opened by the first read or write, reading and writing each have their
    own position, and reading by lines drops carriage returns.
    """

    _reader: BinaryIO | None = None
    _writer: BinaryIO | None = None
    _is_reader_behind = False

    def __init__(self, name: AnyPath, mode: str = "r") -> None:
        self._name = name
        self._mode = mode
        self._access = mode.replace("b", "").replace("t", "")
        if self._access not in _MODES:
            raise errors.InvalidArgumentError.of(
                f"mode is not 'r' or 'w' or 'a' or 'r+' or 'w+' or 'a+': got {mode!r}"
            )
        self._write_mode = {"r": "r+b", "w": "wb", "a": "ab"}[self._access[0]]

    @property
    def name(self) -> AnyPath:
        return self._name

    @property
    def mode(self) -> str:
        return self._mode

    def size(self) -> int:
        self._flush_now()
        return files.stat(self._name).length

    def write(self, file_content: Any) -> None:
        if self._writer is None:
            if self._access == "r":
                raise self._wrong_mode("writing")
            self._writer = files.open_file(self._name, self._write_mode)
            self._write_mode = "ab"  # a write after `close` must not erase the file
        content = file_content.encode() if isinstance(file_content, str) else file_content
        self._is_reader_behind = True
        with files.reporting_errors(self._name):
            self._writer.write(content)

    def read(self, n: int | None = -1) -> Any:
        """Read `n` bytes, or all. In text, a character that `n` would cut is read to its end."""
        reader = self._open_reader()
        with files.reporting_errors(self._name):
            content = reader.read(-1 if n is None else n)
            if "b" in self._mode:
                return content
            decoder = codecs.getincrementaldecoder("utf-8")()
            text = decoder.decode(content)
            while decoder.getstate()[0]:
                byte = reader.read(1)
                text += decoder.decode(byte, final=not byte)
            return text

    def readline(self) -> Any:
        try:  # not `reporting_errors`, which would take longer than the line does
            line = self._open_reader().readline().replace(b"\r", b"")
        except OSError as error:
            raise files.as_op_error(error, self._name) from None
        return line if "b" in self._mode else line.decode()

    def readlines(self) -> list[Any]:
        return list(self)

    def seek(self, offset: int | None = None, whence: int = 0, position: int | None = None) -> None:
        """Move the reading position. `position` is the old name of `offset`."""
        if (offset is None) == (position is None):
            raise TypeError("seek() takes exactly one of `offset` and `position`.")
        if whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise errors.InvalidArgumentError.of(
                f"Invalid whence argument: {whence}. Valid values are 0, 1, or 2."
            )
        with files.reporting_errors(self._name):
            self._open_reader().seek(offset or position or 0, whence)

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        if self._access in ("w", "a"):
            self.write(b"")
            assert self._writer is not None
            return self._writer.tell()
        return self._open_reader().tell()

    def flush(self) -> None:
        if self._writer is not None:
            with files.reporting_errors(self._name):
                self._writer.flush()

    def close(self) -> None:
        streams = (self._reader, self._writer)
        self._reader = self._writer = None
        for stream in streams:
            if stream is not None:
                with files.reporting_errors(self._name):
                    stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        files.note_failure(self._writer, error)
        self.close()

    def __del__(self) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__

    def _open_reader(self) -> BinaryIO:
        if self._access in ("w", "a"):
            raise self._wrong_mode("reading")
        if self._reader is None or self._is_reader_behind:
            self._flush_now()
            behind, self._reader = self._reader, files.open_file(self._name)
            self._is_reader_behind = False
            if behind is not None:
                with behind:
                    self._reader.seek(behind.tell())
        return self._reader

    def _flush_now(self) -> None:
        if self._writer is not None:
            with files.reporting_errors(self._name):
                files.flush_within(self._writer, 0)

    def _wrong_mode(self, action: str) -> errors.OpError:
        return errors.PermissionDeniedError.of(
            f"File isn't open for {action}: {files.as_path(self._name)} has mode {self._mode!r}."
        )


class FastGFile(GFile):
    """The same as `GFile`."""


Open = GFile


def glob(pattern: AnyPath | Iterable[AnyPath]) -> list[str]:
    """The paths that match a pattern, or each of several."""
    patterns = [pattern] if isinstance(pattern, (str, bytes, os.PathLike)) else pattern
    return [path for one in patterns for path in files.glob(one)]


def Copy(oldpath: AnyPath, newpath: AnyPath, overwrite: bool = False) -> None:
    """Copies a file. An existing one is replaced only with `overwrite`."""
    files.copy(oldpath, newpath, overwrite)


def DeleteRecursively(dirname: AnyPath) -> None:
    """Deletes a directory and all that is in it."""
    files.remove_tree(dirname)


def Exists(filename: AnyPath) -> bool:
    """Whether a file or a directory is at this path."""
    return files.exists(filename)


def Glob(filename: AnyPath | Iterable[AnyPath]) -> list[str]:
    """The paths that match a pattern, or any of a list of patterns."""
    return glob(filename)


def IsDirectory(dirname: AnyPath) -> bool:
    """Whether the path exists and is a directory."""
    return files.is_directory(dirname)


def ListDirectory(dirname: AnyPath) -> list[str]:
    """The names in a directory, without its path."""
    return files.list_directory(dirname)


def MakeDirs(dirname: AnyPath) -> None:
    """Makes a directory and its parents, unless they exist."""
    files.make_directories(dirname)


def MkDir(dirname: AnyPath) -> None:
    """Makes a directory whose parent exists."""
    files.make_directory(dirname)


def Remove(filename: AnyPath) -> None:
    """Deletes one file."""
    files.remove(filename)


def Rename(oldname: AnyPath, newname: AnyPath, overwrite: bool = False) -> None:
    """Moves a file or a directory. An existing one is replaced only with `overwrite`."""
    files.rename(oldname, newname, overwrite)


def Stat(filename: AnyPath) -> FileStatistics:
    """The length and the time of the last change, and whether it is a directory."""
    return files.stat(filename)


def Walk(top: AnyPath, in_order: bool = True) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yields `(directory, subdirectories, files)` for a tree, parents first if `in_order`."""
    return files.walk(top, in_order)


def read_file_to_string(filename: AnyPath, binary_mode: bool = False) -> str | bytes:
    content = files.read_bytes(filename)
    return content if binary_mode else content.decode()


def write_string_to_file(filename: AnyPath, file_content: str | bytes) -> None:
    files.write_bytes(filename, as_bytes(file_content))


def atomic_write_string_to_file(
    filename: AnyPath, contents: str | bytes, overwrite: bool = True
) -> None:
    files.check_target(filename, overwrite)
    with files.replacing(filename) as stream:
        stream.write(as_bytes(contents))
