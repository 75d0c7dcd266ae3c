"""Text files, read as lines of bytes."""

from __future__ import annotations

from collections.abc import Iterator

from headrace.base import errors, files
from headrace.formats import compression as compressions


def read_batches(
    path: files.AnyPath, compression: str | bytes | None = "", keep_inner_cr: bool = False
) -> Iterator[list[bytes]]:
    """The lines, blank ones too, many at a time.

    TensorFlow's TextLineDataset drops every CR, and its TextLineReader only one that ends a line.
    """
    unfinished: list[bytes] = []
    for number, block in enumerate(compressions.read_blocks(path, compression)):
        if not number and compressions.detect(block[:3]) == "GZIP":
            raise errors.DataLossError.of(
                f"{files.as_path(path)} is compressed, and not text. Decompress it, or read it "
                'with tf.data.TextLineDataset(..., compression_type="GZIP").'
            )
        *lines, rest = (block if keep_inner_cr else block.replace(b"\r", b"")).split(b"\n")
        if lines:
            lines[0] = b"".join([*unfinished, lines[0]])
            unfinished = []
            yield [line.removesuffix(b"\r") for line in lines] if keep_inner_cr else lines
        unfinished.append(rest)
    if last := b"".join(unfinished).removesuffix(b"\r"):
        yield [last]
