"""Why a row does not fit its columns, and what to do about it."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence

from headrace.base import decoding, dtypes
from headrace.formats.csv.layout import Column, Dialect

_LONGEST_QUOTE = 200
_DELIMITERS = {";": "semicolons", "\t": "tabs", ",": "commas", "|": "bars", " ": "spaces"}
_MARKS_OF_MISSING = {"?", "-", "--", ".", "na", "n/a", "#n/a", "null", "none", "nan", "missing"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(\d{1,3}(\.\d{3})+|\d*),\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?\d{1,3}([,' _\u00a0\u202f\u2019]\d{3})+(\.\d*)?")
_SKIP = (
    "Skip it: CsvDataset(header=True), TextLineDataset(...).skip(1) or "
    "TextLineReader(skip_header_lines=1)"
)
_USE_POINTS = "Save the file with decimal points, or read the column as text and convert it."


def quoted(text: bytes) -> str:
    """Text from a file, short and printable, in quotes."""
    start = text[:_LONGEST_QUOTE]
    try:
        shown = repr(start.decode())
    except UnicodeDecodeError:
        shown = repr(start)[1:]
    return shown if start == text else f"{shown[:-1]}...{shown[-1]}"


def is_utf16(row: bytes) -> bool:
    """A line of UTF-16 has a byte-order mark, or a zero in every other byte."""
    if b"\0" not in row:
        return False
    has_mark = decoding.encoding_of(row) in ("utf-16", "utf-32")
    return has_mark or (b"\0\0" not in row.strip(b"\0") and row.count(0) * 2 + 1 >= len(row) > 3)


def explain(row: bytes, columns: Sequence[Column], dialect: Dialect, position: int | None) -> str:
    """`position` is that of the column whose field is bad, or None if the row as a whole is."""
    if is_utf16(row) or (row and not row.strip(b"\0")):
        return (
            "The file seems to be UTF-16. Save it as UTF-8, or read it with "
            "tf.data.experimental.CsvDataset, which converts it."
        )
    if row.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        return "This is a workbook or a compressed file, not text. Export or unpack it as CSV."
    text = row.decode("utf-8-sig", "replace").rstrip("\r\n")
    delimiter = dialect.delimiter.decode(errors="replace")
    if not text.strip():
        return (
            "It is a blank line, such as many files end with, and a line reader keeps those. "
            "Remove it, filter it out (dataset.filter(lambda line: tf.strings.length(line) > 0)), "
            "or read the file with tf.data.experimental.CsvDataset, which skips it."
        )
    if "\r" in text and '"' not in text:
        return "It holds several rows, split by CR. Read it with tf.data.experimental.CsvDataset."
    fields = _split(text, delimiter, dialect.use_quotes)
    if position is None:
        return _misshapen(text, fields, columns, dialect)
    kept = [fields[at] for at in dialect.selected if at < len(fields)] or fields
    if len(kept) != len(columns):
        return "Check the field against its entry in record_defaults."
    return _other_delimiter(text, columns, dialect) or _bad_field(kept, columns, position)


def _split(text: str, delimiter: str, use_quotes: bool) -> list[str]:
    try:
        fields = next(csv.reader([text], delimiter=delimiter, skipinitialspace=delimiter != " "))
    except (csv.Error, ValueError):
        use_quotes = False
    return [field.strip() for field in (fields if use_quotes else text.split(delimiter))]


def _other_delimiter(text: str, columns: Sequence[Column], dialect: Dialect) -> str | None:
    needed = dialect.selected[-1] + 1 if dialect.selected else len(columns)
    for other, name in _DELIMITERS.items():
        fields = _split(text, other, dialect.use_quotes)
        fits = len(fields) >= needed if dialect.selected else len(fields) == needed
        if other == " ":  # any title has those
            fits = fits and all(map(_NUMBER.fullmatch, fields))
        if fits and len(fields) > 1 and other.encode() != dialect.delimiter:
            advice = f"Its fields are separated by {name}: pass field_delim={other!r}."
            if any(map(_DECIMAL_COMMA.fullmatch, fields)):
                advice += f" Its numbers also have decimal commas. {_USE_POINTS}"
            return advice
    return None


def _misshapen(text: str, fields: list[str], columns: Sequence[Column], dialect: Dialect) -> str:
    count, filled = len(columns), [field for field in fields if field]
    if text.lower().startswith("sep=") and len(text) == 5:
        return f"It is a spreadsheet's note of the delimiter, not data. {_SKIP}."
    if advice := _other_delimiter(text, columns, dialect):
        return advice
    if dialect.use_quotes and '"' in text and (text.count('"') % 2 or len(fields) == count):
        return (
            'A field that holds a quote must be quoted as a whole, with its own quotes doubled (""'
            "). If quotes mean nothing in this file, pass use_quote_delim=False. If a quoted field "
            "spans lines, read the file with tf.data.experimental.CsvDataset."
        )
    if len(fields) < count and len(filled) <= 2 and not any(map(_NUMBER.fullmatch, filled)):
        return f"It looks like a title, a comment or a footer, not data. {_SKIP}, or remove it."
    if len(fields) > count and not any(fields[count:]):
        return "It ends with a delimiter. Remove that, or pass select_cols to leave it out."
    if count > 1 and len(fields) > 2 * count and (len(fields) - 1) % (count - 1) == 0:
        return (
            "It may be many rows run together, as when lines end in CR alone. Save the file with "
            "LF or CRLF, or read it with tf.data.experimental.CsvDataset."
        )
    advice = f"record_defaults describes {count} columns: give it an entry for each"
    if len(fields) <= count:
        return f"{advice}, or complete the row if it was cut short."
    advice += ", or choose some with select_cols."
    if dialect.delimiter == b",":
        advice += " Decimal commas, or commas in text that is not quoted, also add fields."
    return advice


def _bad_field(fields: list[str], columns: Sequence[Column], position: int) -> str:
    field, dtype = fields[position], columns[position].dtype
    numeric = [f for f, c in zip(fields, columns, strict=True) if c.dtype is not dtypes.string]
    if not any(fields):
        return "All its fields are empty, as in a spreadsheet's spare rows. Remove it."
    if len(fields) > 2 and not any(fields[1:]) and not _NUMBER.fullmatch(fields[0]):
        return f"It looks like a title or a footer, not data. {_SKIP}, or remove it."
    if not field or dtype is dtypes.string:
        return "Give the column a default in record_defaults, or fill in the field."
    if _GROUPED.fullmatch(field):
        either = ", or a decimal comma" if _DECIMAL_COMMA.fullmatch(field) else ""
        return f"The number has a thousands separator{either}. Save it without digit grouping."
    if _DECIMAL_COMMA.fullmatch(field):
        return f"The number has a decimal comma. {_USE_POINTS}"
    if re.fullmatch(r"[-+]?\d+", field, re.ASCII):
        return f"The number is too large for {dtype.name}: use a wider type in record_defaults."
    if _NUMBER.fullmatch(field) and dtype.is_integer:
        return "The column's default is an integer. For fractions write it as [0.0], not [0]."
    if field.lower() in _MARKS_OF_MISSING:
        return f"If {field!r} marks a missing value, pass na_value={field!r}."
    if not any(_NUMBER.match(f.lstrip("$\u20ac\u00a3(")) for f in numeric):
        return f'It looks like a header row. {_SKIP}. If it is data, make the default [""].'
    return 'If the column holds text, units or dates, read it with the default [""] and convert it.'
