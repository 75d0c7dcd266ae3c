"""One feature of many records, and how protobuf finds it in any valid record."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.base import dtypes, errors

#: The kinds of a `Feature`, by their field numbers.
ABSENT, BYTES, FLOAT, INT64 = range(4)
KIND_OF_DTYPE = {dtypes.string: BYTES, dtypes.float32: FLOAT, dtypes.int64: INT64}
FIELD_OF_KIND = {BYTES: "bytes_list", FLOAT: "float_list", INT64: "int64_list"}
NUMPY_OF_KIND = {kind: dtype.numpy for dtype, kind in KIND_OF_DTYPE.items()}

_KIND_OF_FIELD = {field: kind for kind, field in FIELD_OF_KIND.items()}
_SIGNATURES = {b"\xff\xd8\xff": "a JPEG image", b"\x89PNG": "a PNG image", b"\x1f\x8b": "gzip data"}


class Column(NamedTuple):
    """For each record its kind and how many values it has, and the values of all in a row.

    Records of another kind than the one asked for count as having none.
    """

    kinds: np.ndarray
    counts: np.ndarray
    values: np.ndarray


def column_of(features: Sequence[Any], wanted: int) -> Column:
    """`features` holds `Feature` messages, and None where a record lacks this one."""
    field = FIELD_OF_KIND[wanted]
    kinds, counts, values = [], [], list[Any]()
    for feature in features:
        kind = ABSENT if feature is None else _KIND_OF_FIELD.get(feature.WhichOneof("kind"), ABSENT)
        listed = getattr(feature, field).value[:] if kind == wanted else []
        kinds.append(kind)
        counts.append(len(listed))
        values += listed
    flat = np.array(values, NUMPY_OF_KIND[wanted])
    return Column(np.array(kinds, np.int64), np.array(counts, np.int64), flat)


def messages(message_type: Any, records: Sequence[bytes], label: Callable[[int], str]) -> list[Any]:
    from google.protobuf.message import DecodeError

    parsed = []
    for index, record in enumerate(records):
        try:
            parsed.append(message_type.FromString(record))
        except DecodeError:
            starts = (what for start, what in _SIGNATURES.items() if record.startswith(start))
            guess = next(starts, "text" if record.isascii() and b"\n" not in record[:1] else None)
            raise errors.InvalidArgumentError.of(
                f"Could not parse example input, value: {record[:60]!r}. {label(index)} is not a "
                f"serialised {message_type.__name__}{f'; it looks like {guess}' if guess else ''}. "
                "Read a record file with TFRecordDataset or TFRecordReader, and parse the value, "
                "not the key."
            ) from None
    return parsed
