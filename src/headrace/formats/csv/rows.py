"""Splitting rows into fields, and fields into typed columns."""

from __future__ import annotations

import codecs
import functools
import re
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from headrace.base import dtypes, errors
from headrace.formats.csv import diagnosis
from headrace.formats.csv.layout import Column, Dialect

_TYPE_NAMES = {"float32": "float", "float64": "double"}
_PADDING = re.compile(rb"^(?:\s|\xc2\xa0)+|(?:\s|\xc2\xa0)+$")  # spreadsheets use no-break spaces
_HEXADECIMAL = re.compile(rb"[-+]?0[xX][0-9a-fA-F]+")
_IN_NUMBERS = b"0123456789.+-eE"
_MANY_ROWS = 32


class _RowError(Exception):
    """`opening` has a {} for the row's number. `position` is that of the field, if one is bad."""

    def __init__(self, opening: str, index: int = 0, position: int | None = None) -> None:
        self.opening, self.index, self.position = opening, index, position


def parse_rows(
    rows: Sequence[bytes],
    columns: Sequence[Column],
    dialect: Dialect,
    locate: Callable[[int], str] | None = None,
) -> list[np.ndarray]:
    """A vector for each column. A bad row is an InvalidArgumentError that quotes and explains it.

    `locate(index)` says where a row came from, as in "line 7 of a.csv".
    """
    if numbers := _plain_numbers(rows, columns, dialect):
        return numbers
    try:
        fields = _split_plain(rows, len(columns), dialect) or _split(rows, len(columns), dialect)
        return [
            _typed(texts, column, dialect, position)
            for position, (texts, column) in enumerate(zip(fields, columns, strict=True))
        ]
    except _RowError as error:
        row = rows[error.index]
        opening = error.opening.replace("{}", str(error.index), 1)
        place = f" ({locate(error.index)})" if locate else ""
        cause = diagnosis.explain(row, columns, dialect, error.position)
        message = f"{opening}\nThe row{place} is {diagnosis.quoted(row)}. {cause}"
        raise errors.InvalidArgumentError.of(message) from None


def _plain_numbers(
    rows: Sequence[bytes], columns: Sequence[Column], dialect: Dialect
) -> list[np.ndarray] | None:
    """The columns, if there are many rows and each field is a number written in the usual way."""
    if len(rows) < _MANY_ROWS or dialect.selected or dialect.na_value:
        return None
    if any(column.dtype is dtypes.string for column in columns) or b"" in rows:
        return None
    if b"".join(rows).translate(None, _IN_NUMBERS + dialect.delimiter):
        return None
    try:
        table = np.loadtxt(
            map(bytes.decode, rows),
            [(str(position), column.dtype.numpy) for position, column in enumerate(columns)],
            comments=None,
            delimiter=dialect.delimiter.decode(),
            converters={p: int for p, column in enumerate(columns) if column.dtype.is_integer},
        )
    except (TypeError, ValueError):
        return None
    return [table[str(position)].copy() for position in range(len(columns))]


def _split_plain(rows: Sequence[bytes], count: int, dialect: Dialect) -> list[list[bytes]] | None:
    """The fields by column, if every row is just so many fields between delimiters."""
    delimiter, selected = dialect.delimiter, dialect.selected
    text = delimiter.join(rows)
    unusual = [b"\r", b"\n", b"\0", codecs.BOM_UTF8, *[b'"'] * dialect.use_quotes]
    if any(mark in text for mark in unusual) or b"" in rows:
        return None
    widths = {found + 1 for found in set(map(bytes.count, rows, repeat(delimiter)))}
    width = widths.pop() if len(widths) == 1 else 0
    if width <= selected[-1] if selected else width != count:
        return None
    fields = text.split(delimiter)
    return [fields[position::width] for position in selected or range(count)]


def _split(rows: Sequence[bytes], count: int, dialect: Dialect) -> list[list[bytes]]:
    table = []
    for index, row in enumerate(rows):
        try:
            fields = _fields(row, dialect, dialect.selected[-1] + 1 if dialect.selected else None)
        except _RowError as error:
            raise _RowError(error.opening, index) from None
        if dialect.selected:
            fields = [fields[position] for position in dialect.selected if position < len(fields)]
        if len(fields) != count:
            raise _RowError(f"Expect {count} fields but have {len(fields)} in record {{}}", index)
        table.append(fields)
    return [[fields[position] for fields in table] for position in range(count)]


def split_row(row: bytes, dialect: Dialect) -> list[bytes]:
    """All the fields of one row, such as a header, without their quotes."""
    try:
        return _fields(row, dialect, None)
    except _RowError as error:
        opening = error.opening.replace("{}", "0", 1)
        cause = diagnosis.explain(row, (), dialect, None)
        message = f"{opening}\nThe row is {diagnosis.quoted(row)}. {cause}"
        raise errors.InvalidArgumentError.of(message) from None


@functools.cache
def _field_pattern(delimiter: bytes, use_quotes: bool) -> re.Pattern[bytes]:
    """Groups: the text inside quotes, or else the bare text; and the delimiter after it."""
    escaped = re.escape(delimiter)
    pad = b"[" + b" \t".replace(delimiter, b"") + b"]*"
    in_quotes = pad + b'"((?:[^"]++|"")*+)"' + pad if use_quotes else b"(?!)()"
    bare = b"([^\r\n" + escaped + b'"' * use_quotes + b"]*)"
    return re.compile(b"(?:" + in_quotes + b"|" + bare + b")(?:(" + escaped + rb")|\Z)")


def _fields(row: bytes, dialect: Dialect, most: int | None) -> list[bytes]:
    if diagnosis.is_utf16(row):
        raise _RowError("Record {} is not UTF-8 text")
    row = row.removeprefix(codecs.BOM_UTF8).removesuffix(b"\n").removesuffix(b"\r")
    match_field = _field_pattern(dialect.delimiter, dialect.use_quotes).match
    fields: list[bytes] = []
    position = 0
    while row and len(fields) != most:
        match = match_field(row, position)
        if not match and dialect.use_quotes and row[position:].lstrip().startswith(b'"'):
            closed = re.match(rb'\s*"(?:[^"]++|"")*+"', row[position:])
            raise _RowError(
                "Quote inside a string has to be escaped by another quote, in record {}"
                if closed
                else "Quoted field has to end with quote followed by delim or end, in record {}"
            )
        if not match:
            raise _RowError("Unquoted fields cannot have quotes/CRLFs inside, in record {}")
        fields.append(match[2] if match[1] is None else match[1].replace(b'""', b'"'))
        if not match[3]:
            break
        position = match.end()
    return fields


def _typed(texts: list[bytes], column: Column, dialect: Dialect, position: int) -> np.ndarray:
    dtype, count = column.dtype, len(texts)
    if dtype is dtypes.string:
        if b"" not in texts and dialect.na_value not in texts:
            return np.fromiter(texts, object, count)
    elif not _could_mislead(b"".join(texts), dialect.na_value):
        try:
            with np.errstate(over="ignore"):
                return np.fromiter(
                    map(float if dtype.is_floating else int, texts), dtype.numpy, count
                )
        except (ValueError, OverflowError):
            pass
    with np.errstate(over="ignore"):
        values = (
            _value(text, column, dialect, index, position) for index, text in enumerate(texts)
        )
        return np.fromiter(values, dtype.numpy, count)


def _could_mislead(text: bytes, na_value: bytes) -> bool:
    """Python reads 1_000 as a number, and a marker of missing values may be one too."""
    return b"_" in text or bool(na_value.strip() and na_value.strip() in text)


def _value(text: bytes, column: Column, dialect: Dialect, index: int, position: int) -> Any:
    dtype = column.dtype
    bare = text if dtype is dtypes.string else _PADDING.sub(b"", text)
    if not bare or dialect.na_value in (text, bare):
        if column.default is None:
            opening = f"Field {position} is required but missing in record {{}}!"
            raise _RowError(opening, index, position)
        return column.default
    if dtype is dtypes.string:
        return text
    try:
        if dtype.is_floating and _HEXADECIMAL.fullmatch(bare):
            return float(int(bare, 16))
        if b"_" not in bare:
            return float(bare) if dtype.is_floating else np.dtype(dtype.numpy).type(int(bare))
    except (ValueError, OverflowError):
        pass
    name, shown = _TYPE_NAMES.get(dtype.name, dtype.name), diagnosis.quoted(text)[1:-1]
    raise _RowError(
        f"Field {position} in record {{}} is not a valid {name}: {shown}", index, position
    )
