"""Files of records that are all of one size, between a header and a footer."""

from __future__ import annotations

from collections.abc import Iterator

from headrace.base import errors, files
from headrace.formats import compression as compressions


def read_batches(
    path: files.AnyPath,
    record_bytes: int,
    header_bytes: int = 0,
    footer_bytes: int = 0,
    hop_bytes: int = 0,
    compression: str | bytes | None = "",
) -> Iterator[list[bytes]]:
    """The records, many at a time. They start `hop_bytes` apart, or follow one another.

    Without a hop, a last record that is cut short is a DataLossError.
    """
    hop, reach = hop_bytes or record_bytes, record_bytes + footer_bytes
    data, start, size = bytearray(), header_bytes, 0  # `start` is where the next is in `data`
    for block in compressions.read_blocks(path, compression):
        data += block
        size += len(block)
        if starts := range(start, len(data) - reach + 1, hop):
            whole = bytes(data)
            yield [whole[at : at + record_bytes] for at in starts]
            start = starts[-1] + hop
        spent = min(start, len(data))
        del data[:spent]
        start -= spent
    left = len(data) - start - footer_bytes
    if left < 0 and size and not hop_bytes:
        raise errors.DataLossError.of(
            f"{files.as_path(path)} has {size} bytes, too few for a header of {header_bytes} and "
            f"a footer of {footer_bytes}."
        )
    if left > 0 and not hop_bytes:
        raise errors.DataLossError.of(
            f"truncated record at {size - footer_bytes - left} in {files.as_path(path)}: the file "
            f"ends after {left} of its {record_bytes} bytes. Either it is cut or compressed, or "
            "record_bytes, header_bytes or footer_bytes is wrong."
        )
