"""The kernel that splits rows into fields, and reads each as its column's type."""

from __future__ import annotations

import codecs
from typing import Any

import numpy as np

from headrace import native
from headrace.native import memory, numerals, texts

#: A column's kind is its type's place here.
TYPES = ("string", "float32", "float64", "int32", "int64")
_STRING, _FLOAT, _DOUBLE, _INT32, _INT64 = range(len(TYPES))
#: Faults.
STRAY, UNESCAPED, UNCLOSED, MISCOUNTED, MISSING, INVALID = range(1, 7)
#: The words of a report. `COLUMN` counts the fields of a row that has too many or too few.
ROW, COLUMN, HAS_ZERO = range(REPORT := 3)

_QUOTE, _CR, _LF = b'"\r\n'
_NO_BREAK = int.from_bytes("\N{NO-BREAK SPACE}".encode(), "little")  # spreadsheets pad with it


@native.routine
def _content(data: Any, size: Any) -> Any:
    """Where a row starts and ends, less a byte-order mark and a line's end."""
    for byte in (_LF, _CR):
        if size and data[size - 1] == byte:
            size -= 1
    mark = codecs.BOM_UTF8
    has_mark = size >= 3 and data[0] == mark[0] and data[1] == mark[1] and data[2] == mark[2]
    return 3 * has_mark, size


@native.routine
def _after_blanks(data: Any, at: Any, size: Any, delimiter: Any) -> Any:
    while at < size and data[at] != delimiter and (data[at] == ord(" ") or data[at] == ord("\t")):
        at += 1
    return at


@native.routine
def _field(data: Any, at: Any, size: Any, delimiter: Any, quote: Any) -> Any:
    """A fault or 0; its text's start and end; its doubled quotes; and where it stops."""
    opening = _after_blanks(data, at, size, delimiter)
    if opening == size or data[opening] != quote:
        for place in range(opening, size):
            byte = data[place]
            if (byte == delimiter) | (byte == quote) | (byte == _CR) | (byte == _LF):
                return STRAY * (byte != delimiter), at, place, 0, place
        return 0, at, size, 0, size
    end, doubled = opening + 1, 0
    while end < size:
        if data[end] != quote:
            end += 1
        elif end + 1 < size and data[end + 1] == quote:
            end, doubled = end + 2, doubled + 1
        else:
            stop = _after_blanks(data, end + 1, size, delimiter)
            is_followed = stop < size and data[stop] != delimiter
            return UNESCAPED * is_followed, opening + 1, end, doubled, stop
    return UNCLOSED, at, size, 0, size


@native.routine
def _unpadded(data: Any, size: Any) -> Any:
    while True:
        data, size = texts.stripped(data, size)
        if size >= 2 and data.view(np.uint16)[0] == _NO_BREAK:
            data = data[2:]
        elif size < 2 or data[size - 2 :].view(np.uint16)[0] != _NO_BREAK:
            return data, size
        size -= 2


@native.routine
def _is_missing(data: Any, size: Any, marker: Any) -> Any:
    return size == 0 or (size == len(marker) and texts.same(data, marker, size))


@native.routine
def _store(data: Any, size: Any, kind: Any, marker: Any, column: Any, row: Any) -> Any:
    """It gives a fault or 0."""
    if _is_missing(data, size, marker):
        return MISSING
    if kind == _STRING:
        texts.write(column, row, data, size)
        return 0
    bare, length = _unpadded(data, size)
    if _is_missing(bare, length, marker):
        return MISSING
    if kind <= _DOUBLE:
        is_real, real = numerals.read_real(bare, length, kind == _FLOAT)
        if kind == _FLOAT:
            column.view(np.float32)[row] = real
        else:
            column.view(np.float64)[row] = real
        return 0 if is_real else INVALID
    is_valid, integer = numerals.read_integer(bare, length, np.int64)
    if kind == _INT32:
        column.view(np.int32)[row] = integer
        is_valid &= integer == np.int32(integer)
    else:
        column[row] = integer
    return 0 if is_valid else INVALID


@native.python_kernel
def parse(
    rows: Any, delimiter: Any, uses_quotes: Any, marker: Any, selected: Any, kinds: Any,
    is_required: Any, columns: Any, spare: Any, report: Any,
) -> Any:  # fmt: skip
    """It gives the first fault, or 0. What a missing field would fill is left as it is."""
    quote = _QUOTE if uses_quotes else -1
    for row in range(len(rows)):
        data, whole = texts.read(rows, row)
        at, size = _content(data, whole)
        report[ROW] = row
        report[HAS_ZERO] |= memory.external("memchr", np.int64, data, np.int32(0), whole) != 0
        position = count = misfit = 0
        has_more = at < size
        while has_more and (not len(selected) or count < len(selected)):
            fault, start, end, doubled, stop = _field(data, at, size, delimiter, quote)
            if fault:
                return fault
            at, has_more, position = stop + 1, stop < size, position + 1
            if len(selected) and selected[count] >= position:
                continue
            if count < len(columns) and not misfit:
                text, length = data[start:], end - start - doubled
                if doubled:
                    text, has_failed = texts.blank(spare, 0, length)
                    if has_failed:
                        return 0
                    for place in range(length):
                        text[place] = data[start]
                        start += 1 + (data[start] == quote)
                column = texts.elements(columns, count, np.int64)
                problem = _store(text, length, kinds[count], marker, column, row)
                if problem and (problem != MISSING or is_required[count]):
                    misfit, report[COLUMN] = problem, count
            count += 1
        if count != len(columns):
            report[COLUMN] = count
            return MISCOUNTED
        if misfit:
            return misfit
    return 0
