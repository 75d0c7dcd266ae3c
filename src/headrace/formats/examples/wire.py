"""Finds features in a whole batch of `Example` records at once, with NumPy.

It walks the wire format of all the records in step, and reads the plain form that every writer
uses. On anything else, valid or not, it gives up, and protobuf decides.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from headrace.formats.examples.columns import ABSENT, BYTES, FLOAT, Column

_FIELD_1, _FIELD_2 = 0x0A, 0x12  # the tags of fields that have a length
_SLACK = 16  # bytes after the last record, so that a bad header reads no further than the buffer
_LONGEST_KEY = 256


class _UnusualError(Exception):
    pass


class _Entries(NamedTuple):
    """Every feature of every record. `start` and `end` bound the content of its list."""

    record: np.ndarray
    key_start: np.ndarray
    key_end: np.ndarray
    kind: np.ndarray
    start: np.ndarray
    end: np.ndarray


def find_columns(
    records: Sequence[bytes], wanted: Sequence[tuple[str, int]]
) -> list[Column] | None:
    """A column for each (key, kind), or None if some record is not in the plain form."""
    data = b"".join([*records, bytes(_SLACK + _LONGEST_KEY)])
    buffer = np.frombuffer(data, np.uint8)
    ends = np.cumsum(np.fromiter(map(len, records), np.int64, len(records)))
    try:
        entries = _entries(buffer, np.concatenate([[0], ends[:-1]]), ends)
        keys = _keys(buffer, entries)
        return [
            _column(data, entries, np.flatnonzero(keys == key.encode() + b"."), kind, len(records))
            for key, kind in wanted
        ]
    except _UnusualError:
        return None


def _require(condition: np.ndarray) -> None:
    if not condition.all():
        raise _UnusualError


def _field(
    buffer: np.ndarray, at: np.ndarray, limit: np.ndarray, tag: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Where the content of the field at each position starts and ends."""
    if tag is not None:
        _require(buffer[at] == tag)
    length, start = buffer[at + 1].astype(np.int64), at + 2
    longer, shift = np.flatnonzero(length > 0x7F), 7
    length &= 0x7F
    while longer.size:
        if shift > 28:
            raise _UnusualError
        byte = buffer[start[longer]].astype(np.int64)
        length[longer] |= (byte & 0x7F) << shift
        start[longer] += 1
        longer, shift = longer[byte > 0x7F], shift + 7
    end = start + length
    _require(end <= limit)
    return start, end


def _repeated(
    buffer: np.ndarray, at: np.ndarray, limit: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every item of the lists that fill these spans: which span, its start and its end."""
    owner, found = np.arange(len(at)), []
    while True:
        if not (more := at < limit).all():
            owner, at, limit = owner[more], at[more], limit[more]
        if not owner.size:
            break
        start, at = _field(buffer, at, limit, _FIELD_1)
        found.append((owner, start, at))
    if len(found) < 2:
        return found[0] if found else (owner, at, at)
    owners, starts, ends = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(starts, kind="stable")
    return owners[order], starts[order], ends[order]


def _entries(buffer: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> _Entries:
    start, end = _field(buffer, starts, ends, _FIELD_1)  # Example.features
    _require(end == ends)
    record, start, end = _repeated(buffer, start, end)
    key_start, key_end = _field(buffer, start, end, _FIELD_1)
    start, feature_end = _field(buffer, key_end, end, _FIELD_2)
    _require(feature_end == end)
    has_kind = np.flatnonzero(start < end)
    tag = buffer[start[has_kind]]
    _require((tag & 7 == 2) & (tag > 7) & (tag < 32))
    start[has_kind], list_end = _field(buffer, start[has_kind], end[has_kind], None)
    _require(list_end == end[has_kind])
    kind = np.full(len(start), ABSENT)
    kind[has_kind] = tag >> 3
    return _Entries(record, key_start, key_end, kind, start, end)


def _windows(buffer: np.ndarray, width: int) -> np.ndarray:
    return np.ndarray((len(buffer) - width + 1, width), np.uint8, buffer, strides=(1, 1))


def _joined(buffer: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The bytes of all the ranges, one after another."""
    lengths = end - start
    if lengths.size and (lengths == lengths[0]).all():
        return _windows(buffer, int(lengths[0]))[start].ravel()
    data = buffer.data
    pieces = [data[a:b] for a, b in zip(start.tolist(), end.tolist(), strict=True)]
    return np.frombuffer(bytearray().join(pieces), np.uint8)


def _keys(buffer: np.ndarray, entries: _Entries) -> np.ndarray:
    """Each key, with a full stop after it, since NumPy drops the zero bytes that end a string."""
    lengths = entries.key_end - entries.key_start
    width = int(lengths.max(initial=0)) + 1
    if width > _LONGEST_KEY:
        raise _UnusualError
    keys = _windows(buffer, width)[entries.key_start] * (np.arange(width) < lengths[:, None])
    keys[np.arange(len(keys)), lengths] = ord(".")
    return keys.view(f"S{width}").ravel()


def _column(data: bytes, entries: _Entries, chosen: np.ndarray, kind: int, size: int) -> Column:
    record = entries.record[chosen]
    _require(record[1:] > record[:-1])  # else a key is repeated
    kinds, counts = np.zeros(size, np.int64), np.zeros(size, np.int64)
    kinds[record] = entries.kind[chosen]
    chosen = chosen[entries.kind[chosen] == kind]
    buffer = np.frombuffer(data, np.uint8)
    owner, start, end = _repeated(buffer, entries.start[chosen], entries.end[chosen])
    sizes: np.ndarray | int
    if kind == BYTES:
        pieces = [data[a:b] for a, b in zip(start.tolist(), end.tolist(), strict=True)]
        values, sizes = np.fromiter(pieces, object, len(pieces)), 1
    elif kind == FLOAT:
        _require((end - start) & 3 == 0)
        values, sizes = _joined(buffer, start, end).view("<f4"), (end - start) >> 2
    else:
        _require((end == start) | (buffer[end - 1] < 0x80))
        values, last_bytes = _varints(_joined(buffer, start, end))
        sizes = np.diff(np.searchsorted(last_bytes, np.cumsum(end - start)), prepend=0)
    np.add.at(counts, entries.record[chosen][owner], sizes)
    return Column(kinds, counts, values)


def _varints(packed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The integers, and the position of the last byte of each."""
    last = np.flatnonzero(packed < 0x80)
    if len(last) == len(packed):
        return packed.astype(np.int64), last
    first = np.concatenate([[0], last[:-1] + 1])
    _require(last - first < 10)
    places = np.arange(len(packed)) - np.repeat(first, last - first + 1)
    return np.bitwise_or.reduceat((packed & 0x7F).astype(np.int64) << 7 * places, first), last
