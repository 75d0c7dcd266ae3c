"""Text files, read as lines of bytes."""

from __future__ import annotations

from collections.abc import Iterator

from headrace.base import errors, files, limits
from headrace.formats import compression as compressions


def read_batches(
    path: files.AnyPath, compression: str | bytes | None = "", keep_inner_cr: bool = False
) -> Iterator[list[bytes]]:
    """The lines, blank ones too, many at a time.

    TensorFlow's TextLineDataset drops every CR, and its TextLineReader only one that ends a line.
    """
    unfinished: list[bytes] = []
    held_bytes = 0
    for number, block in enumerate(compressions.read_blocks(path, compression)):
        if not number and compressions.detect(block[:3]) == "GZIP":
            raise errors.DataLossError.of(
                f"{files.as_path(path)} is compressed, and not text. Decompress it, or read it "
                'with tf.data.TextLineDataset(..., compression_type="GZIP").'
            )
        *lines, rest = (block if keep_inner_cr else block.replace(b"\r", b"")).split(b"\n")
        if lines:
            lines[0] = b"".join([*unfinished, lines[0]])
            unfinished, held_bytes = [], 0
            yield [line.removesuffix(b"\r") for line in lines] if keep_inner_cr else lines
        unfinished.append(rest)
        if (held_bytes := held_bytes + len(rest)) > limits.RECORD_BYTES:
            unfinished.clear()  # the error keeps this frame alive
            raise errors.DataLossError.of(
                f"A line of {files.as_path(path)} is past the limit of {limits.RECORD_BYTES} "
                "bytes, so the file may not be text."
            )
    if last := b"".join(unfinished).removesuffix(b"\r"):
        yield [last]
