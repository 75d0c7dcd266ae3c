"""Reading a table's keys and values from a text file, as any editor saves it."""

from __future__ import annotations

import numpy as np

from headrace.base import decoding, errors
from headrace.base.dtypes import DType
from headrace.ops.strings.elements import collect

#: In place of a column's number.
WHOLE_LINE, LINE_NUMBER = -2, -1

_invalid = errors.InvalidArgumentError.of


def read_lines(path: str, vocab_size: int) -> list[bytes]:
    """The first `vocab_size` lines, or with -1 all but the blank ones at the end."""
    content = decoding.read_utf8(path)
    content = content.replace(b"\r", b"" if b"\n" in content else b"\n").rstrip(b"\n")
    lines = content.split(b"\n") if content else []
    if len(lines) < vocab_size:
        raise _invalid(f"Invalid vocab_size in {path}: expected {vocab_size} but got {len(lines)}")
    lines = lines[:vocab_size] if vocab_size > 0 else lines
    if not lines:
        raise _invalid(f"Invalid content in {path}: the vocabulary file is empty.")
    if b"" in lines:
        raise _invalid(
            f"Invalid content in {path}: line {lines.index(b'') + 1} is blank. Whether it counts "
            "decides the id of every later line, so delete it or give it a token."
        )
    return lines


def read_column(
    path: str, lines: list[bytes], column: int, delimiter: bytes, dtype: DType
) -> np.ndarray:
    if column == LINE_NUMBER:
        return np.arange(len(lines), dtype=dtype.numpy)
    parse = int if dtype.is_integer else float if dtype.is_floating else bytes
    items = []
    for number, line in enumerate(lines, 1):
        try:
            items.append(parse(line if column == WHOLE_LINE else line.split(delimiter)[column]))
        except IndexError:
            raise _invalid(
                f"Invalid number of columns in {path} line {number} ({line[:80]!r}): expected "
                f"{column + 1}, separated by {delimiter!r}. Is `delimiter` right?"
            ) from None
        except ValueError:
            raise _invalid(
                f"Field {max(column, 0)} in line {number} of {path} ({line[:80]!r}) is not a valid "
                f"{dtype.name}.{' If it is a header, delete it.' if number == 1 else ''}"
            ) from None
    try:
        return collect(items, (len(items),), dtype.numpy)
    except OverflowError as error:
        raise _invalid(f"A number in {path} is not a valid {dtype.name}: {error}") from None
