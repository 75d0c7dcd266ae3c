"""Working out a CSV file's column names and types, and refusing what is ambiguous."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from headrace.base import dtypes, errors, logging
from headrace.base.dtypes import DType
from headrace.formats import csv
from headrace.formats.csv.reading import read_rows

_OTHER_DELIMITERS = {b";": "semicolons", b"\t": "tabs", b",": "commas", b"|": "bars"}
_INTEGER = re.compile(rb"[-+]?\d+")
_WITH_COMMAS = re.compile(rb"[-+]?[\d.]*\d(,\d+)+(\.\d+)?([eE][-+]?\d+)?")
_PADDING = re.compile(rb"^(?:\s|\xc2\xa0)+|(?:\s|\xc2\xa0)+$")


class Row(NamedTuple):
    fields: list[bytes]
    #: The row, quoted, and where it stands.
    shown: str


@dataclass
class Sampler:
    """Reads the first rows of some files."""

    names: Sequence[str]
    dialect: csv.Dialect
    compression: str
    has_header: bool

    def _rows(self, name: str) -> Iterator[Row]:
        try:
            for rows in read_rows(name, self.dialect, self.compression):
                for text, line in zip(rows.texts, rows.lines, strict=True):
                    shown = f"{csv.quoted(text)} (line {line} of {name})"
                    try:
                        yield Row(csv.split_row(text, self.dialect), shown)
                    except errors.InvalidArgumentError:
                        yield Row([text], shown)  # reading it as data says what is wrong
        except errors.InvalidArgumentError as error:
            raise ValueError(error.message) from None

    def header(self) -> list[str]:
        """The names in the first row, which all the files must share."""
        headers = [self._header_of(name) for name in self.names]
        for name, header in zip(self.names, headers, strict=True):
            if header != headers[0]:
                raise ValueError(
                    f"Files have different column names in the header row: {self.names[0]} has "
                    f"{headers[0]} and {name} has {header}."
                )
        return headers[0]

    def _header_of(self, name: str) -> list[str]:
        rows = list(itertools.islice(self._rows(name), 5))
        if not rows:
            raise ValueError(
                f"Received StopIteration when reading the header line of {name}. Empty file?"
            )
        first = rows[0]
        self._refuse_other_delimiter(first)
        is_lone = not any(field.strip() for field in first.fields[1:])
        if is_lone and max(len(row.fields) for row in rows) > 1:
            raise ValueError(
                f"The header row {first.shown} names one column, but the file has more. It looks "
                "like a title or a note: remove the rows above the column names."
            )
        return [field.decode(errors="surrogateescape") for field in first.fields]

    def _refuse_other_delimiter(self, row: Row) -> None:
        if len(row.fields) > 1 or row.fields[0].lower().startswith(b"sep="):
            return
        for other, noun in _OTHER_DELIMITERS.items():
            if other in row.fields[0] and other != self.dialect.delimiter:
                raise ValueError(
                    f"The row {row.shown} has one field. They seem to be separated by {noun}: "
                    f"pass field_delim={other.decode()!r}, or column_names if it is one column."
                )

    def types(self, names: Sequence[str], chosen: Sequence[int], count: int | None) -> list[DType]:
        """For each chosen column, the narrowest type that holds its first `count` values."""
        data = (itertools.islice(self._rows(name), self.has_header, None) for name in self.names)
        rows = list(itertools.islice(itertools.chain.from_iterable(data), count))
        for row in rows:
            if len(row.fields) != len(names):
                self._refuse_other_delimiter(row)
                raise ValueError(
                    "Problem inferring types: CSV row has different number of fields than "
                    f"expected. {row.shown} has {len(row.fields)}, and there are {len(names)} "
                    "columns. Look for a title, a footer, decimal commas or a stray quote."
                )
        return [self._type_of(names[at], at, rows) for at in chosen]

    def _type_of(self, name: str, position: int, rows: list[Row]) -> DType:
        missing = (b"", self.dialect.na_value.strip())
        pairs = [(_PADDING.sub(b"", row.fields[position]), row) for row in rows]
        pairs = [(value, row) for value, row in pairs if value not in missing]
        words = [(value, row) for value, row in pairs if _as_float(value) is None]
        fix = f"If {name!r} is text, say so in column_defaults."
        if words and all(_WITH_COMMAS.fullmatch(value) for value, _ in words):
            raise ValueError(
                f"The numbers in {words[0][1].shown} have decimal commas or thousands separators. "
                f"Save them as plain numbers with decimal points. {fix}"
            )
        if len(words) == 1 < len(pairs) and words[0][1] is rows[0] and not self.has_header:
            raise ValueError(
                f"The row {rows[0].shown} has a word where the others have numbers. It looks like "
                f"a header row: pass header=True. {fix}"
            )
        if 0 < len(words) <= len(pairs) // 3:
            logging.warning(
                f"The column {name!r} is read as text, though most of it is numbers: see the "
                f"row {words[0][1].shown}. If that marks a missing value, pass it as na_value; if "
                f"it is a total or a row of units, remove it. {fix}"
            )
        return dtypes.string if words or not pairs else _number_type([v for v, _ in pairs])


def _as_float(value: bytes) -> float | None:
    try:
        return None if b"_" in value else float(value)
    except ValueError:
        return None


def _number_type(values: list[bytes]) -> DType:
    if all(map(_INTEGER.fullmatch, values)):
        numbers = list(map(int, values))
        for dtype in (dtypes.int32, dtypes.int64):
            if dtype.min <= min(numbers) and max(numbers) <= dtype.max:
                return dtype
    sizes = np.abs([float(value) for value in values])
    is_large = np.isfinite(sizes) & (sizes > float(dtypes.float32.max))
    return dtypes.float64 if is_large.any() else dtypes.float32
