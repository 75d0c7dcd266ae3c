"""Rows as typed columns, or the reason that they are not."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from headrace.base import dtypes, errors
from headrace.formats.csv import diagnosis, fields
from headrace.formats.csv.layout import Column, Dialect
from headrace.native import texts

_TYPE_NAMES = {"float32": "float", "float64": "double"}
_KINDS = {name: kind for kind, name in enumerate(fields.TYPES)}
_OPENINGS = {
    fields.STRAY: "Unquoted fields cannot have quotes/CRLFs inside, in record {row}",
    fields.UNESCAPED: "Quote inside a string has to be escaped by another quote, in record {row}",
    fields.UNCLOSED: "Quoted field has to end with quote followed by delim or end, in record {row}",
    fields.MISCOUNTED: "Expect {expected} fields but have {column} in record {row}",
    fields.MISSING: "Field {column} is required but missing in record {row}!",
    fields.INVALID: "Field {column} in record {row} is not a valid ",
}
_TEXT = Column(dtypes.string, b"")


def parse_rows(
    rows: Sequence[bytes] | np.ndarray,
    columns: Sequence[Column],
    dialect: Dialect,
    locate: Callable[[int], str] | None = None,
) -> list[np.ndarray]:
    """A vector for each column. A bad row is an InvalidArgumentError that quotes and explains it.

    `locate(index)` says where a row came from, as in "line 7 of a.csv".
    """
    rows = rows.ravel() if isinstance(rows, np.ndarray) else texts.boxed(*rows)
    parsed, fault, (index, column, has_zero) = _attempt(rows, columns, dialect)
    position = column if fault in (fields.MISSING, fields.INVALID) else None
    wide = (i for i in range(index + 1) if diagnosis.is_utf16(rows[i]))
    if has_zero and (first := next(wide, None)) is not None:
        opening, index, position = f"Record {first} is not UTF-8 text", first, None
    elif not fault:
        return parsed
    else:
        opening = _OPENINGS[fault].format(row=index, column=column, expected=len(columns))
        if fault == fields.INVALID:
            as_text, name = dialect._replace(na_value=b""), columns[column].dtype.name
            (text,) = _attempt(rows[index : index + 1], [_TEXT] * len(columns), as_text)[0][column]
            opening += f"{_TYPE_NAMES.get(name, name)}: {diagnosis.quoted(text)[1:-1]}"
    place = f" ({locate(index)})" if locate else ""
    cause = diagnosis.explain(rows[index], columns, dialect, position)
    message = f"{opening}\nThe row{place} is {diagnosis.quoted(rows[index])}. {cause}"
    raise errors.InvalidArgumentError.of(message)


def split_row(row: bytes, dialect: Dialect) -> list[bytes]:
    """All the fields of one row, such as a header, without their quotes."""
    rows, dialect = texts.boxed(row), dialect._replace(na_value=b"", selected=())
    count = _attempt(rows, [], dialect)[2][fields.COLUMN]
    return [column[0] for column in parse_rows(rows, [_TEXT] * count, dialect)]


def _attempt(
    rows: np.ndarray, columns: Sequence[Column], dialect: Dialect
) -> tuple[list[np.ndarray], int, list[int]]:
    """The columns, a fault or 0, and the kernel's report."""
    parsed = [np.empty(len(rows), column.dtype.numpy) for column in columns]
    for values, (_, default) in zip(parsed, columns, strict=True):
        if default is not None:
            values.fill(default)
    report = np.zeros(fields.REPORT, np.int64)
    fault = fields.parse(
        rows,
        ord(dialect.delimiter),
        dialect.use_quotes,
        np.frombuffer(dialect.na_value, np.uint8),
        np.array(dialect.selected, np.int64),
        np.array([_KINDS[column.dtype.name] for column in columns], np.int64),
        np.array([column.default is None for column in columns], bool),
        texts.boxed(*parsed),
        np.empty(1, object),
        report,
    )
    return parsed, fault, report.tolist()
