"""Writes a V2 checkpoint."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from headrace.base import dtypes, errors, files
from headrace.formats import crc, protos
from headrace.formats.checkpoint import layout
from headrace.formats.checkpoint.bundle import BundleReader
from headrace.formats.checkpoint.leftovers import clear_leftovers
from headrace.formats.checkpoint.slices import slice_key
from headrace.formats.checkpoint.strings import encode_strings
from headrace.formats.table import write_table
from headrace.formats.tensors import shape_proto


class BundleWriter:
    """Streams tensors to disk; leaving the `with` block without an error publishes them.

    Whenever the process stops, `BundleReader` finds the earlier checkpoint under `prefix` or
    this one, whole. The folder is made if need be.
    """

    def __init__(self, prefix: files.AnyPath) -> None:
        self._prefix = files.as_path(prefix)
        self._suffix = files.staging_suffix()
        self._data_path = layout.data_path(self._prefix)
        self._entries: dict[bytes, protos.BundleEntryProto] = {}
        self._size = 0

    def __enter__(self) -> Self:
        files.make_directories(os.path.dirname(self._prefix))
        layout.finish_stopped_save(self._prefix)
        clear_leftovers(os.path.dirname(self._prefix))
        self._stream = files.open_file(self._data_path + self._suffix, "wb")
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        try:
            if error_type is None:
                self._publish()
        finally:
            with contextlib.suppress(OSError):
                self._stream.close()
            layout.clear_away(self._prefix, self._suffix)

    def add(self, name: str, value: Any, dtype: Any = None) -> None:
        """Write a tensor. `dtype` defaults to the value's own."""
        self._write(self._new_key(name.encode(), name), *_typed(name, value, dtype))

    def add_slice(
        self,
        name: str,
        value: Any,
        full_shape: Sequence[int],
        offsets: Sequence[int],
        dtype: Any = None,
    ) -> None:
        """Write the part of the tensor `name` that starts at `offsets`."""
        array, dtype = _typed(name, value, dtype)
        full_shape = tuple(map(int, full_shape))
        extents = list(zip(map(int, offsets), array.shape, strict=False))
        if not array.ndim == len(offsets) == len(full_shape) or any(
            start < 0 or start + length > size
            for (start, length), size in zip(extents, full_shape, strict=True)
        ):
            raise errors.InvalidArgumentError.of(
                f"A part of shape {list(array.shape)} at {list(offsets)} does not lie within "
                f"{name!r}, of shape {list(full_shape)}."
            )
        if array.shape == full_shape:
            self.add(name, array, dtype)
            return
        described = _entry(dtype, full_shape)
        whole = self._entries.get(name.encode())
        if whole is None:
            whole = self._entries[self._new_key(name.encode(), name)] = described
        elif not _has_parts_like(whole, described):
            raise errors.InvalidArgumentError.of(
                f"This part of {name!r} ({dtype.name}, full shape {list(full_shape)}) does not "
                "belong with what was already written under that name."
            )
        self._write(self._new_key(slice_key(name, extents), name), array, dtype)
        whole.slices.add(extent=[{"start": start, "length": length} for start, length in extents])

    def _new_key(self, key: bytes, name: str) -> bytes:
        if not name:
            raise errors.InvalidArgumentError.of("A tensor in a checkpoint needs a name.")
        if key in self._entries:
            raise errors.InvalidArgumentError.of(f"Adding duplicate key: {name}")
        return key

    def _write(self, key: bytes, array: np.ndarray, dtype: dtypes.DType) -> None:
        entry = _entry(dtype, array.shape)
        entry.offset = self._size
        with files.reporting_errors(self._data_path):
            if dtype is dtypes.string:
                pieces, checksum = encode_strings(array)
                entry.size = sum(map(self._stream.write, pieces))
            else:
                checksum = 0
                for chunk in _byte_chunks(array):
                    checksum = crc.extend(checksum, chunk)
                    self._stream.write(chunk.data)
                entry.size = array.nbytes
        entry.crc32c = crc.mask(checksum)
        self._size += entry.size
        self._entries[key] = entry

    def _publish(self) -> None:
        with files.reporting_errors(self._data_path):
            files.sync(self._stream)
            self._stream.close()
        _stage_index(self._prefix, self._suffix, self._entries)
        layout.publish(self._prefix, self._suffix)


def merge_bundles(sources: Sequence[files.AnyPath], prefix: files.AnyPath) -> None:
    """Make one checkpoint whose shards are the data files of several, which are used up.

    It replaces an earlier one as safely as a `BundleWriter` does.
    """
    prefix, suffix = files.as_path(prefix), files.staging_suffix()
    readers = [BundleReader(source) for source in sources]
    entries: dict[bytes, protos.BundleEntryProto] = {}
    shards: list[str] = []
    for reader in readers:
        for key, entry in reader.entries():
            if not entry.slices:
                entry.shard_id += len(shards)
            if (earlier := entries.setdefault(key, entry)) is not entry:
                if not entry.slices or not _has_parts_like(earlier, entry):
                    raise errors.InvalidArgumentError.of(
                        f"Duplicate tensor keyed by {key!r} in the shards of {prefix}."
                    )
                earlier.slices.extend(entry.slices)
        shards += reader.data_paths()
    files.make_directories(os.path.dirname(prefix))
    layout.finish_stopped_save(prefix)
    clear_leftovers(os.path.dirname(prefix))
    try:
        for number, shard in enumerate(shards):
            files.rename(shard, layout.data_path(prefix, number, len(shards)) + suffix)
        _stage_index(prefix, suffix, entries, len(shards))
        layout.publish(prefix, suffix, len(shards))
    finally:
        layout.clear_away(prefix, suffix, len(shards))
    for reader in readers:
        files.discard(layout.index_path(reader.prefix))


def _has_parts_like(whole: protos.BundleEntryProto, other: protos.BundleEntryProto) -> bool:
    return bool(whole.slices) and (whole.dtype, whole.shape) == (other.dtype, other.shape)


def _stage_index(prefix: str, suffix: str, entries: dict[bytes, Any], shard_count: int = 1) -> None:
    version = {"producer": layout.BUNDLE_VERSION}
    entries = {b"": protos.BundleHeaderProto(num_shards=shard_count, version=version), **entries}
    path = layout.index_path(prefix)
    with files.reporting_errors(path), files.open_file(path + suffix, "wb") as stream:
        write_table(stream, {key: entry.SerializeToString() for key, entry in entries.items()})
        files.sync(stream)


def write_bundle(prefix: files.AnyPath, tensors: Mapping[str, Any]) -> None:
    """Write whole tensors, in name order as TensorFlow does."""
    with BundleWriter(prefix) as writer:
        for name in sorted(tensors):
            writer.add(name, tensors[name])


def _typed(name: str, value: Any, dtype: Any) -> tuple[np.ndarray, dtypes.DType]:
    dtype = dtypes.as_dtype(np.asarray(value).dtype if dtype is None else dtype).base_dtype
    if not dtype.is_numpy_compatible:
        raise errors.UnimplementedError.of(f"Cannot save {name!r}, which is a {dtype.name}.")
    return np.asarray(value, dtype.numpy), dtype


def _entry(dtype: dtypes.DType, shape: tuple[int, ...]) -> protos.BundleEntryProto:
    return protos.BundleEntryProto(dtype=dtype.as_datatype_enum, shape=shape_proto(shape))


def _byte_chunks(array: np.ndarray) -> Iterator[np.ndarray]:
    """The row-major bytes. Only an array laid out otherwise is copied, a chunk at a time."""
    elements = array.reshape(-1) if array.flags.c_contiguous else array.flat
    step = layout.CHUNK_SIZE // array.itemsize
    for start in range(0, array.size, step):
        yield elements[start : start + step].view(np.uint8)
