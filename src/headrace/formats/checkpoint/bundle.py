"""Reads a V2 checkpoint."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np

from headrace.base import dtypes, errors, files
from headrace.formats import crc, protos
from headrace.formats.checkpoint import layout
from headrace.formats.checkpoint.reader import Reader, why_absent
from headrace.formats.checkpoint.slices import WHOLE_AXIS, Part, extents_of, slice_key
from headrace.formats.checkpoint.strings import decode_strings
from headrace.formats.table import read_table

_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"


class BundleReader(Reader):
    """The tensors under a prefix. Until `verify` it holds no file, and threads may share it.

    Each is checked against the index that was read first, so it is of that save or an error.
    """

    def __init__(self, prefix: files.AnyPath) -> None:
        self.prefix = files.as_path(prefix)
        self._index_path, self._entries = layout.between_saves(self.prefix, self._read_index)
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
        self._held: dict[int, BinaryIO] = {}
        #: The shard and offset of each entry whose checksum has been checked in a held file.
        self._verified: set[tuple[int, int, int]] = set()
        self._is_on_store = files.is_on_store(self.prefix)
        #: On a store, each thread keeps its streams, and so the blocks that they have fetched.
        self._fetched = threading.local()

    def _read_index(self) -> tuple[str, dict[bytes, bytes]]:
        path = layout.current_index_path(self.prefix)
        try:
            return path, dict(read_table(path))
        except errors.NotFoundError:
            raise errors.NotFoundError.of(
                f"Failed to find any matching files for {self.prefix}. {why_absent(self.prefix)}"
            ) from None

    def names(self) -> list[str]:
        try:
            return [key.decode() for key in self._entries if key and not key.startswith(b"\0")]
        except UnicodeDecodeError as error:
            raise self._corrupt(f"the name {error.object[:60]!r} is not UTF-8") from None

    def __contains__(self, name: str) -> bool:
        return bool(name) and name.encode() in self._entries

    def dtype(self, name: str) -> dtypes.DType:
        return self._dtype_of(name, self._entry(name).dtype)

    def shape(self, name: str) -> tuple[int, ...]:
        return _shape(self._entry(name))

    def keys_by_variable_name(self) -> dict[str, str]:
        if _OBJECT_GRAPH not in self:
            return {}
        objects = protos.TrackableObjectGraph.FromString(self.read(_OBJECT_GRAPH).item()).nodes
        return {a.full_name: a.checkpoint_key for node in objects for a in node.attributes}

    def verify(self, name: str, offsets: Sequence[int], shape: Sequence[int]) -> None:
        """The files are then held open, so a later save or deletion does not disturb the read.

        A store holds nothing open, so the tensor is copied from it to a temporary file.
        """
        for _, entry, _, _ in self._overlaps(name, offsets, shape):
            if _position(entry) in self._verified:
                continue
            if (shard := entry.shard_id) not in self._held:
                stream = tempfile.TemporaryFile() if self._is_on_store else self._open_shard(shard)  # noqa: SIM115
                self._held[shard] = stream
                weakref.finalize(self, stream.close)
            if self._is_on_store:
                self._copy(name, entry, self._held[shard])
            with self._open(name, entry, is_held=True) as stream:
                _decode(stream, entry, None, is_checked=True)
            self._verified.add(_position(entry))

    def _copy(self, name: str, entry: protos.BundleEntryProto, target: BinaryIO) -> None:
        with self._open(name, entry, is_held=False) as source:
            target.seek(entry.offset)
            for left in range(entry.size, 0, -layout.CHUNK_SIZE):
                target.write(source.read(min(left, layout.CHUNK_SIZE)))
            target.truncate(max(target.seek(0, os.SEEK_END), entry.offset + entry.size))

    def entries(self) -> list[tuple[bytes, protos.BundleEntryProto]]:
        """The index as it is stored, without its header."""
        return [(key, self._parse(protos.BundleEntryProto, key)) for key in self._entries if key]

    def data_paths(self) -> list[str]:
        return [self._data_path(shard) for shard in range(self._header.num_shards)]

    def _telling_entries(self) -> Mapping[bytes, bytes]:
        return self._entries

    def _stored_bytes(self) -> int:
        return self._size_of_shards

    @functools.cached_property
    def _size_of_shards(self) -> int:
        total = 0
        for shard in {entry.shard_id for _, entry in self.entries()}:
            is_held = shard in self._held and not self._is_on_store
            with contextlib.suppress(errors.NotFoundError), self._shard(shard, is_held) as stream:
                total += stream.seek(0, os.SEEK_END)
        return total

    def _data_path(self, shard: int) -> str:
        return layout.data_path(self.prefix, shard, self._header.num_shards)

    def _open_shard(self, shard: int) -> BinaryIO:
        if suffix := self._index_path.removeprefix(layout.index_path(self.prefix)):
            with contextlib.suppress(errors.NotFoundError):  # it has been moved into place
                return files.open_file(self._data_path(shard) + suffix)
        return files.open_file(self._data_path(shard))

    @contextlib.contextmanager
    def _shard(self, shard: int, is_held: bool) -> Iterator[BinaryIO]:
        with files.reporting_errors(self._data_path(shard)):
            if is_held:
                yield self._held[shard]
            elif self._is_on_store:
                streams = vars(self._fetched).setdefault("streams", {})
                if shard not in streams:
                    streams[shard] = self._open_shard(shard)
                yield streams[shard]
            else:
                with self._open_shard(shard) as stream:
                    yield stream

    def _entry(self, name: str) -> protos.BundleEntryProto:
        return self._parse(protos.BundleEntryProto, self._known(name).encode())

    def _parse(self, message_type: Any, key: bytes) -> Any:
        from google.protobuf.message import DecodeError

        try:
            return message_type.FromString(self._entries[key])
        except (KeyError, DecodeError):
            raise errors.DataLossError.of(
                f"{self._index_path} is corrupt, or is not a V2 checkpoint's index: "
                f"it has no sound entry for {key!r}."
            ) from None

    def _parts(self, name: str) -> list[tuple[Part, Any]]:
        entry = self._entry(name)
        whole = _shape(entry)
        if not entry.slices:
            with self._open(
                name, entry, self._is_held(entry)
            ):  # before memory is taken for the size that it claims
                return [(Part(whole, (0,) * len(whole), whole), entry)]
        parts = []
        for extents in map(extents_of, entry.slices):
            starts = tuple(0 if length == WHOLE_AXIS else start for start, length in extents)
            part = self._parse(protos.BundleEntryProto, slice_key(name, extents))
            if part.dtype != entry.dtype:
                raise self._corrupt(f"the parts of {name!r} differ in type")
            parts.append((Part(whole, starts, _shape(part)), part))
        return parts

    def _is_held(self, entry: protos.BundleEntryProto) -> bool:
        if self._is_on_store:
            return _position(entry) in self._verified
        return entry.shard_id in self._held

    @contextlib.contextmanager
    def _open(self, name: str, entry: protos.BundleEntryProto, is_held: bool) -> Iterator[BinaryIO]:
        """The entry's file, at the entry's first byte."""
        with self._shard(entry.shard_id, is_held) as stream:
            try:
                _seek(stream, entry)
                yield stream
            except ValueError as error:
                raise errors.DataLossError.of(
                    f"Cannot read {name!r} from {self._data_path(entry.shard_id)}: {error}."
                ) from None

    def _load(self, name: str, stored: Any, into: np.ndarray) -> None:
        with self._open(name, stored, self._is_held(stored)) as stream:
            _decode(stream, stored, into, is_checked=_position(stored) not in self._verified)


def _decode(stream: BinaryIO, entry: Any, into: np.ndarray | None, is_checked: bool) -> None:
    """With nowhere to put the values, it only checks them."""
    if entry.dtype == dtypes.string.as_datatype_enum:
        strings, checksum = decode_strings(stream.read(entry.size), math.prod(_shape(entry)))
        is_checked = True
        if into is not None:
            into.reshape(-1)[:] = strings
    else:
        checksum = _read_into(stream, entry.size, into, is_checked)
    if is_checked and crc.mask(checksum) != entry.crc32c:
        raise ValueError("Checksum does not match: the file is corrupt, or is from another save")


def _position(entry: protos.BundleEntryProto) -> tuple[int, int, int]:
    return entry.shard_id, entry.offset, entry.size


def _seek(stream: BinaryIO, entry: protos.BundleEntryProto) -> None:
    dtype, count = dtypes.as_dtype(entry.dtype), math.prod(_shape(entry))
    file_size = stream.seek(0, os.SEEK_END)
    if entry.offset + entry.size > file_size:
        raise ValueError(
            f"the file was cut short at {file_size} bytes, and this tensor ends at byte "
            f"{entry.offset + entry.size}"
        )
    if count > entry.size if dtype is dtypes.string else count * dtype.size != entry.size:
        raise ValueError(f"the index gives it {entry.size} bytes for {count} {dtype.name} values")
    stream.seek(entry.offset)


def _read_into(stream: Any, size: int, into: np.ndarray | None, is_checked: bool) -> int:
    step, checksum = layout.CHUNK_SIZE, 0
    buffer = (
        np.empty(min(size, step), np.uint8) if into is None else into.reshape(-1).view(np.uint8)
    )
    for start in range(0, size, step):
        chunk = buffer[: size - start] if into is None else buffer[start : start + step]
        if stream.readinto(chunk.data) != len(chunk):
            raise ValueError("the file was cut short while it was being read")
        if is_checked:
            checksum = crc.extend(checksum, chunk)
    return checksum


def _shape(entry: protos.BundleEntryProto) -> tuple[int, ...]:
    return tuple(dim.size for dim in entry.shape.dim)
