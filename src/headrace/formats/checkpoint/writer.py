"""Writes a V2 checkpoint."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from headrace.base import dtypes, errors, files, staging
from headrace.formats import crc, protos
from headrace.formats.checkpoint import committing, layout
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
        #: One shard of a save, which nobody reads until the shards are merged, is written in place.
        self._suffix = "" if staging.is_staged(self._prefix) else staging.new_suffix()
        self._data_path = layout.data_path(self._prefix)
        self._entries: dict[bytes, protos.BundleEntryProto] = {}
        self._size = 0

    def __enter__(self) -> Self:
        self._saving = self._save()
        return self._saving.__enter__()

    def __exit__(self, *exception: Any) -> None:
        self._saving.__exit__(*exception)

    @contextlib.contextmanager
    def _save(self) -> Iterator[Self]:
        with (
            _staging(self._prefix, self._suffix, self._entries, 1),
            files.creating(self._data_path + self._suffix) as self._stream,
        ):
            yield self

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


def merge_bundles(sources: Sequence[files.AnyPath], prefix: files.AnyPath) -> None:
    """Make one checkpoint whose shards are the data files of several, which are used up.

    It replaces an earlier one as safely as a `BundleWriter` does.
    """
    prefix, suffix = files.as_path(prefix), staging.new_suffix()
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
    with _staging(prefix, suffix, entries, len(shards)):
        for number, shard in enumerate(shards):
            files.publish(shard, layout.data_path(prefix, number, len(shards)) + suffix)
    for reader in readers:
        files.discard(layout.index_path(reader.prefix))


def _has_parts_like(whole: protos.BundleEntryProto, other: protos.BundleEntryProto) -> bool:
    return bool(whole.slices) and (whole.dtype, whole.shape) == (other.dtype, other.shape)


@contextlib.contextmanager
def _staging(prefix: str, suffix: str, entries: dict[bytes, Any], shards: int) -> Iterator[None]:
    """The block stages the data and fills `entries`. Then this stages the index, and commits."""
    files.make_directories(os.path.dirname(prefix))
    if suffix:
        clear_leftovers(os.path.dirname(prefix))
    try:
        yield
        version = {"producer": layout.BUNDLE_VERSION}
        entries = {b"": protos.BundleHeaderProto(num_shards=shards, version=version), **entries}
        with files.creating(layout.index_path(prefix) + suffix) as stream:
            write_table(stream, {key: entry.SerializeToString() for key, entry in entries.items()})
        if suffix:
            endings = [*(layout.data_path("", n, shards) for n in range(shards)), layout.INDEX]
            committing.commit(prefix, suffix, [ending + suffix for ending in endings])
    except BaseException:
        if suffix:
            committing.settle(prefix, suffix)
        raise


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
