"""The dataset of the rows of CSV files."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from headrace.base import errors, files, logging
from headrace.base.dtypes import DType
from headrace.formats import compression as compressions
from headrace.formats import csv
from headrace.formats.csv.reading import Rows, read_rows
from headrace.lib.data.ops.define import dataset_op
from headrace.lib.data.ops.files import from_files
from headrace.lib.data.ops.streams import CHUNK_ELEMENTS, Chunk, Element, Source, invalid


@dataset_op(
    "CSVDataset",
    "filenames: string, compression_type: string, buffer_size: int64, header: bool,"
    " field_delim: string, use_quote_delim: bool, na_value: string, select_cols: int64,"
    " record_defaults: Toutput_types",
    "Toutput_types: list[float32 | float64 | int32 | int64 | string]",
    own=["Toutput_types"],
)
def CSVDataset(
    names: list[bytes],
    compression: bytes,
    buffer_size: int,
    has_header: bool,
    delimiter: bytes,
    use_quotes: bool,
    na_value: bytes,
    selected: list[int],
    defaults: Element,
    *,
    output_types: list[DType],
) -> Source:
    _check(delimiter, selected, defaults)
    kind = compressions.checked_type(compression)
    dialect = csv.Dialect(delimiter, use_quotes, na_value, tuple(selected))
    columns = [
        csv.Column(dtype, default.item() if default.size else None)
        for dtype, default in zip(output_types, defaults, strict=True)
    ]
    # In a file of one optional column, a blank line is how a missing value is written.
    keep_blank = len(columns) == 1 and not selected and columns[0].default is not None

    def read(name: bytes) -> Iterator[Chunk | errors.OpError]:
        table = _Table(files.as_path(name), columns, dialect)
        for rows in read_rows(name, dialect, kind, keep_blank):
            if has_header and table.header is None:
                table.header, rows = rows.texts[0], rows.part(1)
            for start in range(0, len(rows.texts), CHUNK_ELEMENTS):
                yield from table.parse(rows.part(start, start + CHUNK_ELEMENTS))
        if has_header and table.header is None:
            raise invalid(f"Can't read header of file {table.name}: it is empty.")

    return from_files(names, buffer_size, read)


def _check(delimiter: bytes, selected: list[int], defaults: Element) -> None:
    if len(delimiter) != 1:
        raise invalid(f"field_delim should be only 1 char, not {delimiter!r}.")
    for index, default in enumerate(defaults):
        if default.ndim > 1:
            raise invalid("Each record default should be at most rank 1")
        if default.size > 1:
            raise invalid(
                f"There should only be 1 default per field but field {index} has {default.size}"
            )
    if selected and len(selected) != len(defaults):
        raise invalid("select_cols should match output size: give a default for each of them.")
    if any(a >= b for a, b in itertools.pairwise(selected)):
        raise invalid("select_cols should be strictly increasing indices")
    if selected and selected[0] < 0:
        raise invalid("select_cols should be non-negative indices")


class _Table:
    def __init__(self, name: str, columns: Sequence[csv.Column], dialect: csv.Dialect) -> None:
        self.name, self._columns, self._dialect = name, columns, dialect
        self.header: bytes | None = None
        self._has_parsed = False
        self._empty_row = dialect.delimiter * (len(columns) - 1)

    def parse(self, rows: Rows) -> Iterator[Chunk | errors.OpError]:
        """Each bad row is an error in its own place among the sound ones."""
        count = len(rows.texts)
        texts = [text or self._dialect.na_value or b'""' for text in rows.texts]
        try:
            parsed = csv.parse_rows(
                texts,
                self._columns,
                self._dialect,
                lambda i: f"line {rows.lines[i]} of {self.name}",
            )
        except errors.InvalidArgumentError as error:
            message = error.message
        else:
            self._has_parsed = True
            self._warn_of_empty(rows)
            yield Chunk(count, list(parsed))
            return
        if count > 1:
            yield from self.parse(rows.part(0, count // 2))
            yield from self.parse(rows.part(count // 2))
            return
        if self.header is not None and not self._has_parsed and "header row" in message:
            message += (
                f" But header=True has already skipped {csv.quoted(self.header)}: if that is a "
                "title, remove it from the file."
            )
        yield invalid(message.replace("record 0", "record", 1))

    def _warn_of_empty(self, rows: Rows) -> None:
        if self._empty_row and self._empty_row in rows.texts:
            line, self._empty_row = rows.lines[rows.texts.index(self._empty_row)], b""
            logging.warning(
                f"Line {line} of {self.name} holds only delimiters, and is read as a record of "
                "defaults. If it is a spreadsheet's spare row, remove it."
            )
