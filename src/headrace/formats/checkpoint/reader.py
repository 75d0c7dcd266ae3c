"""Reads a V2 checkpoint."""

from __future__ import annotations

import difflib
import math
import os
import re
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from headrace.base import dtypes, errors, files
from headrace.formats import crc, protos
from headrace.formats.checkpoint import layout
from headrace.formats.checkpoint.slices import WHOLE_AXIS, extents_of, slice_key
from headrace.formats.checkpoint.strings import decode_strings
from headrace.formats.table import read_table


class BundleReader:
    """The tensors under a prefix. It holds the index and no open file, and threads may share it."""

    def __init__(self, prefix: files.AnyPath) -> None:
        self.prefix = files.as_path(prefix)
        self._index_path = layout.current_index_path(self.prefix)
        if not files.exists(self._index_path):
            raise errors.NotFoundError.of(
                f"Failed to find any matching files for {self.prefix}. {why_absent(self.prefix)}"
            )
        self._entries = dict(read_table(self._index_path))
        self._header = self._parse(protos.BundleHeaderProto, b"")
        if self._header.num_shards < 1:
            raise errors.DataLossError.of(f"{self._index_path} is not a V2 checkpoint's index.")
        if self._header.endianness != protos.BundleHeaderProto.LITTLE:
            raise errors.UnimplementedError.of(f"{self.prefix} is from a big-endian machine.")
        if self._header.version.min_consumer > layout.BUNDLE_VERSION:
            raise errors.UnimplementedError.of(
                f"{self.prefix} needs a reader for version {self._header.version.min_consumer} "
                f"of the checkpoint format; this one reads version {layout.BUNDLE_VERSION}."
            )

    def names(self) -> list[str]:
        """The tensors' names, sorted. A partitioned variable appears once."""
        return [key.decode() for key in self._entries if key and not key.startswith(b"\0")]

    def __contains__(self, name: str) -> bool:
        return bool(name) and name.encode() in self._entries

    def dtype(self, name: str) -> dtypes.DType:
        return dtypes.as_dtype(self._entry(name).dtype)

    def shape(self, name: str) -> tuple[int, ...]:
        return _shape(self._entry(name))

    def read(self, name: str) -> np.ndarray:
        """A new array with the whole tensor, joined from its parts if it was partitioned."""
        entry = self._entry(name)
        if entry.slices:
            return self.read_slice(name, [0] * len(entry.shape.dim), _shape(entry))
        return self._read_entry(name, entry)

    def read_slice(self, name: str, offsets: Sequence[int], shape: Sequence[int]) -> np.ndarray:
        """The part of that shape at `offsets`, however the tensor was partitioned when saved."""
        entry = self._entry(name)
        full_shape = np.array(_shape(entry), np.int64)
        start, size = np.array(offsets, np.int64), np.array(shape, np.int64)
        if not len(start) == len(size) == len(full_shape) or any(
            (start < 0) | (size < 0) | (start + size > full_shape)
        ):
            raise errors.InvalidArgumentError.of(
                f"A part of shape {size.tolist()} at {start.tolist()} does not lie within "
                f"{name!r}, which has shape {full_shape.tolist()} in {self.prefix}."
            )
        result = np.empty(size, dtypes.as_dtype(entry.dtype).numpy)
        filled = 0
        for part_start, part in self._parts(name, entry):
            part_size = np.array(_shape(part), np.int64)
            low = np.maximum(start, part_start)
            high = np.minimum(start + size, part_start + part_size)
            if any(low >= high):
                continue
            target = result[_window(low - start, high - start)]
            if target.shape == _shape(part) and target.flags.c_contiguous:
                self._read_entry(name, part, into=target)
            else:
                source = self._read_entry(name, part)
                target[...] = source[_window(low - part_start, high - part_start)]
            filled += target.size
        if filled != result.size:
            raise errors.InvalidArgumentError.of(
                f"Does not have sufficient slices for partitioned tensor {name} in {self.prefix}: "
                f"its saved parts hold {filled} of the {result.size} values asked for."
            )
        return result

    def entries(self) -> list[tuple[bytes, protos.BundleEntryProto]]:
        """The index as it is stored, without its header."""
        return [(key, self._parse(protos.BundleEntryProto, key)) for key in self._entries if key]

    def data_paths(self) -> list[str]:
        return [self._data_path(shard) for shard in range(self._header.num_shards)]

    def _data_path(self, shard: int) -> str:
        count = self._header.num_shards
        return layout.current_data_path(self.prefix, self._index_path, shard, count)

    def _entry(self, name: str) -> protos.BundleEntryProto:
        if name not in self:
            nearest = ", ".join(nearest_names(name, self.names()))
            raise errors.NotFoundError.of(
                f"Key {name} not found in checkpoint {self.prefix}."
                + (f" Nearest names: {nearest}." if nearest else "")
            )
        return self._parse(protos.BundleEntryProto, name.encode())

    def _parse(self, message_type: Any, key: bytes) -> Any:
        from google.protobuf.message import DecodeError

        try:
            return message_type.FromString(self._entries[key])
        except (KeyError, DecodeError):
            raise errors.DataLossError.of(
                f"{self._index_path} is corrupt, or is not a V2 checkpoint's index: "
                f"it has no sound entry for {key!r}."
            ) from None

    def _parts(self, name: str, entry: protos.BundleEntryProto) -> list[tuple[np.ndarray, Any]]:
        """The start and entry of each stored part."""
        if not entry.slices:
            return [(np.zeros(len(entry.shape.dim), np.int64), entry)]
        parts = []
        for extents in map(extents_of, entry.slices):
            starts = [0 if length == WHOLE_AXIS else start for start, length in extents]
            part = self._parse(protos.BundleEntryProto, slice_key(name, extents))
            parts.append((np.array(starts, np.int64), part))
        return parts

    def _read_entry(
        self, name: str, entry: protos.BundleEntryProto, into: np.ndarray | None = None
    ) -> np.ndarray:
        dtype = dtypes.as_dtype(entry.dtype)
        if not dtype.is_numpy_compatible:
            raise errors.UnimplementedError.of(
                f"Cannot read {name!r} from {self.prefix}: it is a {dtype.name}."
            )
        path = self._data_path(entry.shard_id)
        with files.reporting_errors(path), files.open_file(path) as stream:
            try:
                return _read_checked(stream, entry, dtype, into)
            except ValueError as error:
                raise errors.DataLossError.of(
                    f"Cannot read {name!r} from {path}: {error}."
                ) from None


def _read_checked(
    stream: BinaryIO, entry: protos.BundleEntryProto, dtype: dtypes.DType, into: np.ndarray | None
) -> np.ndarray:
    count = math.prod(_shape(entry))
    file_size = stream.seek(0, os.SEEK_END)
    if entry.offset + entry.size > file_size:
        raise ValueError(
            f"the file was cut short at {file_size} bytes, and this tensor ends at byte "
            f"{entry.offset + entry.size}"
        )
    if count > entry.size if dtype is dtypes.string else count * dtype.size != entry.size:
        raise ValueError(f"the index gives it {entry.size} bytes for {count} {dtype.name} values")
    stream.seek(entry.offset)
    array = np.empty(_shape(entry), dtype.numpy) if into is None else into
    if dtype is dtypes.string:
        array.reshape(-1)[:], checksum = decode_strings(stream.read(entry.size), count)
    else:
        checksum = _read_into(stream, array.reshape(-1).view(np.uint8))
    if crc.mask(checksum) != entry.crc32c:
        raise ValueError("Checksum does not match: the file is corrupt, or is from another save")
    return array


def _read_into(stream: Any, buffer: np.ndarray) -> int:
    checksum = 0
    for start in range(0, len(buffer), layout.CHUNK_SIZE):
        chunk = buffer[start : start + layout.CHUNK_SIZE]
        if stream.readinto(chunk.data) != len(chunk):
            raise ValueError("the file was cut short while it was being read")
        checksum = crc.extend(checksum, chunk)
    return checksum


def _shape(entry: protos.BundleEntryProto) -> tuple[int, ...]:
    return tuple(dim.size for dim in entry.shape.dim)


def _window(low: np.ndarray, high: np.ndarray) -> tuple[Any, ...]:
    return (*map(slice, low, high), ...)  # the ellipsis keeps a scalar an array


def nearest_names(name: str, names: Sequence[str]) -> list[str]:
    """Up to three names that may be meant: the same under another scope, or else similar ones."""
    rescoped = [n for n in names if n.endswith("/" + name) or name.endswith("/" + n)]
    return sorted(rescoped, key=len)[-3:] or difflib.get_close_matches(name, names)


def why_absent(prefix: str) -> str:
    """Advice for someone who took `prefix` for a checkpoint."""
    shorter = re.sub(r"\.(index|meta|data-\d{5}-of-\d{5})$", "", prefix)
    if shorter != prefix:
        return f"Pass the prefix that its files share: {shorter}"
    if files.is_directory(prefix):
        return "That is a folder; tf.train.latest_checkpoint gives the prefix of its newest."
    if files.exists(prefix):
        return "That is a single file, as in the V1 format, and only V2 checkpoints can be read."
    return f"There is no {layout.index_path(prefix)}"
