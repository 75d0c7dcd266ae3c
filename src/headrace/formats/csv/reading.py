"""The rows of a CSV file, however it was saved: any Unicode encoding, any line ends."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from headrace.base import decoding, errors, files, limits
from headrace.formats import compression as compressions
from headrace.formats.csv.diagnosis import quoted
from headrace.formats.csv.layout import Dialect

_END_OF_FILE = b"\x1a"  # which old Windows programs append


class Rows(NamedTuple):
    texts: Sequence[bytes]
    #: The line on which each begins, counting from 1.
    lines: Sequence[int]

    def part(self, start: int, stop: int | None = None) -> Rows:
        return Rows(self.texts[start:stop], self.lines[start:stop])


def read_rows(
    path: files.AnyPath, dialect: Dialect, compression: str = "", keep_blank: bool = False
) -> Iterator[Rows]:
    """Many rows at a time, in UTF-8. `keep_blank` keeps the blank ones that data follows."""
    name = files.as_path(path)
    blocks = _as_utf8(compressions.read_blocks(path, compression), name)
    padding = b" \t".replace(dialect.delimiter, b"") + _END_OF_FILE
    blank: list[int] = []
    for rows in _rows(_whole_lines(blocks, name), dialect, name):
        filled = [index for index, text in enumerate(rows.texts) if text.strip(padding)]
        if keep_blank:
            end = filled[-1] + 1 if filled else 0
            if filled:
                yield Rows([b""] * len(blank) + [*rows.texts[:end]], [*blank, *rows.lines[:end]])
                blank = []
            blank += rows.lines[end:]
        elif len(filled) == len(rows.texts) > 0:
            yield rows
        elif filled:
            yield Rows([rows.texts[i] for i in filled], [rows.lines[i] for i in filled])


def _encoding(start: bytes) -> str | None:
    if not (marked := decoding.encoding_of(start)).startswith("utf-8"):
        return marked
    # Without a mark, UTF-16 shows in the zeros that go with its digits and delimiters.
    even, odd = start[:1024:2].count(0), start[1:1024:2].count(0)
    if max(even, odd) > 4 * min(even, odd) + len(start[:1024]) // 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _as_utf8(blocks: Iterator[bytes], name: str) -> Iterator[bytes]:
    start = b""
    while len(start) < 1024 and (block := next(blocks, b"")):
        start += block
    if compressions.detect(start[:3]) == "GZIP":
        raise errors.InvalidArgumentError.of(
            f"{name} is compressed, so read it with the compression type GZIP."
        )
    encoding = _encoding(start)
    if encoding is None:
        yield start.removeprefix(codecs.BOM_UTF8)
        yield from blocks
        return
    try:
        for text in codecs.iterdecode(itertools.chain([start], blocks), encoding):
            yield text.encode()
    except UnicodeError as error:
        raise errors.DataLossError.of(
            f"{name} begins as {encoding.upper()} text, but is cut or damaged: {error}."
        ) from None


def _too_long(start: bytes, name: str, cause: str) -> errors.OpError:
    return errors.InvalidArgumentError.of(
        f"A row of {name} is longer than {limits.CSV_ROW_BYTES >> 20} MiB: {quoted(start)}. {cause}"
    )


def _whole_lines(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """The same text, in pieces that end where lines do."""
    held: list[bytes] = []
    for block in blocks:
        end = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1  # a last CR may be of a CRLF
        if end:
            yield b"".join([*held, block[:end]])
            held = []
        held.append(block[end:])
        if sum(map(len, held)) > limits.CSV_ROW_BYTES:
            raise _too_long(held[0], name, "The file has no line ends, so it may not be CSV.")
    yield b"".join(held).removesuffix(_END_OF_FILE)


def _rows(pieces: Iterable[bytes], dialect: Dialect, name: str) -> Iterator[Rows]:
    """Lines, joined where a quoted field spans them."""
    delimiter = re.escape(dialect.delimiter)
    pad = b"[" + b" \t".replace(dialect.delimiter, b"") + b"]*"
    opened = pad + b'"(?:[^"]++|"")*+'
    field = b"(?:" + opened + b'"' + pad + b'|[^"' + delimiter + b"]*+)"
    ends_in_quotes = re.compile(b"(?:" + field + delimiter + b")*+" + opened).fullmatch
    number, first, size = 1, 1, 0
    unfinished: list[bytes] = []
    for piece in pieces:
        if not unfinished and not (dialect.use_quotes and b'"' in piece):
            texts = piece.splitlines()
            yield Rows(texts, range(number, number + len(texts)))
            number += len(texts)
            continue
        texts, lines = [], []
        for line in piece.splitlines(keepends=True):
            is_odd = line.count(b'"') % 2
            if not unfinished:
                first, size = number, 0
            is_open = not is_odd if unfinished else is_odd and ends_in_quotes(line)
            unfinished.append(line)
            number, size = number + 1, size + len(line)
            if not is_open:
                texts.append(b"".join(unfinished).rstrip(b"\r\n"))
                lines.append(first)
                unfinished = []
        yield Rows(texts, lines)
        if unfinished and size > limits.CSV_ROW_BYTES:
            raise _too_long(unfinished[0], name, f"The quote on line {first} is never closed.")
    if unfinished:
        raise errors.InvalidArgumentError.of(
            "Reached end of file without closing quoted field in record\n"
            f"The row (line {first} of {name}) begins {quoted(unfinished[0])}. Close the quote or, "
            "if quotes mean nothing in this file, pass use_quote_delim=False."
        )
