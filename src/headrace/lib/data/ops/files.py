"""Datasets of file names, of the records in files, and of the rows of a query."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from headrace.base import dtypes, errors, files
from headrace.base.dtypes import DType
from headrace.formats import compression as compressions
from headrace.formats import fixed_length, lines, records
from headrace.graph.values import to_strings
from headrace.lib.data.ops.define import ELEMENT_NAMES, dataset_op
from headrace.lib.data.ops.sources import counted
from headrace.lib.data.ops.streams import CHUNK_ELEMENTS, Chunk, Reading, Source, Stream, invalid

_FILES = "filenames: string, compression_type: string, buffer_size: int64"


def _strings(values: Sequence[bytes]) -> Chunk:
    return Chunk(len(values), [np.fromiter(values, object, len(values))])


def from_files(
    names: list[bytes], buffer_size: int, read: Callable[[bytes], Iterable[Chunk | errors.OpError]]
) -> Source:
    """What `read` gives for each file. After an error that it raises, the next file follows."""
    if buffer_size < 0:
        raise invalid("`buffer_size` must be >= 0 (0 == default)")

    def stream(reading: Reading) -> Stream:
        if not names and not reading.history.starved:
            reading.history.starved = "the list of files is empty; if a glob made it, none matched"
        for name in names:
            try:
                for item in read(name):
                    yield from counted(item, reading) if isinstance(item, Chunk) else [item]
            except errors.NotFoundError as error:
                yield _with_pattern_hint(error, name)
            except errors.OpError as error:
                yield error

    return Source(stream)


def _with_pattern_hint(error: errors.OpError, name: bytes) -> errors.OpError:
    if b"*" not in name and b"?" not in name:
        return error
    return errors.NotFoundError.of(
        f"{error.message}. A reader takes names, not patterns: use tf.data.Dataset.list_files."
    )


@dataset_op("TFRecordDataset", _FILES, own=ELEMENT_NAMES)
def TFRecordDataset(names: list[bytes], compression: bytes, buffer_size: int) -> Source:
    kind = compressions.checked_type(compression)
    return from_files(names, buffer_size, lambda n: map(_strings, records.read_batches(n, kind)))


@dataset_op("TextLineDataset", _FILES, own=ELEMENT_NAMES)
def TextLineDataset(names: list[bytes], compression: bytes, buffer_size: int) -> Source:
    kind = compressions.checked_type(compression)
    return from_files(names, buffer_size, lambda n: map(_strings, lines.read_batches(n, kind)))


@dataset_op(
    "FixedLengthRecordDatasetV2",
    "filenames: string, header_bytes: int64, record_bytes: int64, footer_bytes: int64,"
    " buffer_size: int64, compression_type: string",
    own=ELEMENT_NAMES,
)
def FixedLengthRecordDataset(
    names: list[bytes], header: int, length: int, footer: int, buffer_size: int, compression: bytes
) -> Source:
    kind = compressions.checked_type(compression)
    if length <= 0:
        raise invalid("`record_bytes` must be > 0")
    if min(header, footer) < 0:
        raise invalid(f"`{'header' if header < 0 else 'footer'}_bytes` must be >= 0")

    def read(name: bytes) -> Iterable[Chunk]:
        body = 0 if kind else files.stat(name).length - header - footer
        if body % length or body < 0:
            raise invalid(
                f"Excluding the header ({header} bytes) and footer ({footer} bytes), input file "
                f'"{files.as_path(name)}" has body length {body} bytes, which is not an exact '
                f"multiple of the record length ({length} bytes). Check record_bytes, and whether "
                "the file is cut or compressed."
            )
        return map(_strings, fixed_length.read_batches(name, length, header, footer, 0, kind))

    return from_files(names, buffer_size, read)


@dataset_op("MatchingFilesDataset", "patterns: string", own=ELEMENT_NAMES)
def MatchingFilesDataset(patterns: list[bytes]) -> Source:
    names = sorted(name for pattern in patterns for name in files.glob(pattern))
    if not names:
        shown = ", ".join(map(files.as_path, patterns))
        raise invalid(f"No files matched pattern: {shown}. A relative one starts where Python did.")
    chunk = Chunk(len(names), [to_strings(names)])
    return Source(lambda reading: counted(chunk, reading), chunk.size)


@dataset_op("SqlDataset", "driver_name: string, data_source_name: string, query: string")
def SqlDataset(
    driver: bytes, database: bytes, query: bytes, *, output_types: list[DType]
) -> Source:
    import sqlite3

    if driver != b"sqlite":
        raise invalid(f"The database type, {driver.decode()}, is not supported: only sqlite is.")

    def column(values: Sequence[object], dtype: DType) -> np.ndarray:
        if dtype is dtypes.string:
            texts = [b"" if v is None else v if isinstance(v, bytes) else str(v) for v in values]
            return to_strings(texts)
        return np.array([value or 0 for value in values]).astype(dtype.numpy)

    def stream(reading: Reading) -> Stream:
        path = files.as_path(database)
        files.stat(path)  # SQLite would make a file that is missing
        try:
            with contextlib.closing(sqlite3.connect(path, check_same_thread=False)) as connection:
                connection.text_factory = bytes
                cursor = connection.execute(query.decode())
                if (count := len(cursor.description or ())) != len(output_types):
                    raise invalid(
                        f"The number of columns in query ({count}) must match the number of "
                        f"elements in output_types ({len(output_types)})."
                    )
                while rows := cursor.fetchmany(CHUNK_ELEMENTS):
                    parts = map(column, zip(*rows, strict=True), output_types)
                    yield from counted(Chunk(len(rows), list(parts)), reading)
        except sqlite3.Error as error:
            raise errors.UnknownError.of(f"The query on {path} failed: {error}.") from None
        except ValueError as error:
            raise invalid(f"A column of {path} does not fit output_types: {error}.") from None

    return Source(stream)
