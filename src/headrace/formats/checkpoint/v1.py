"""V1 checkpoints: one table file, or one for each shard, whose values are protocol buffers."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes, errors, files, staging
from headrace.formats import protos, tensors
from headrace.formats.checkpoint import committing, layout
from headrace.formats.checkpoint.leftovers import clear_leftovers
from headrace.formats.checkpoint.reader import Reader
from headrace.formats.checkpoint.slices import WHOLE_AXIS, Part, extents_of, slice_key
from headrace.formats.table import read_table, write_table

_LARGEST_MESSAGE = 2**31 - 2**10
_ANY_SHARD = re.compile(r"(?P<stem>.*)-\?{5}-of-(?P<count>[\d?]+|\*)", re.DOTALL)


def shard_files(pattern: str) -> list[str]:
    """The file of that name, or the files that stand for the shards of a save's pattern."""
    if not (sharded := _ANY_SHARD.fullmatch(pattern)):
        return [pattern] if files.exists(pattern) and not files.is_directory(pattern) else []
    count = sharded["count"].replace("?", r"\d").replace("*", r"\d+")
    current = sorted(layout.current_files(sharded["stem"]).items())
    return [path for ending, path in current if re.fullmatch(rf"-\d{{5}}-of-{count}", ending)]


def _tables_of_one_save(pattern: str) -> dict[str, dict[bytes, bytes]]:
    """No shard tells its save, but files that were all current at one moment are of one."""

    def read() -> dict[str, dict[bytes, bytes]] | None:
        if not (paths := shard_files(pattern)):
            raise errors.NotFoundError.of(f"Failed to find any matching files for {pattern}.")
        if paths == [pattern]:
            return {pattern: dict(read_table(pattern))}
        versions = list(map(files.version, paths))
        tables = {path: dict(read_table(path)) for path in paths}
        is_still = shard_files(pattern) == paths and list(map(files.version, paths)) == versions
        return tables if is_still else None

    return layout.between_saves(pattern, read)


class V1Reader(Reader):
    """It holds the files' contents."""

    def __init__(self, pattern: str) -> None:
        self.prefix = pattern
        self._described: dict[str, Any] = {}
        self._stored: dict[bytes, bytes] = {}
        for path, table in _tables_of_one_save(pattern).items():
            self._stored.update(table)
            header = self._parse(b"")
            if not header.HasField("meta") or header.HasField("data"):
                raise errors.DataLossError.of(f"{path} is not a V1 checkpoint.")
            for tensor in header.meta.tensor:
                if (earlier := self._described.setdefault(tensor.name, tensor)) is not tensor:
                    earlier.slice.extend(tensor.slice)

    def names(self) -> list[str]:
        return sorted(self._described)

    def __contains__(self, name: str) -> bool:
        return name in self._described

    def dtype(self, name: str) -> dtypes.DType:
        return self._dtype_of(name, self._described[self._known(name)].type)

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(dim.size for dim in self._described[self._known(name)].shape.dim)

    def _parts(self, name: str) -> list[tuple[Part, Any]]:
        whole, parts = self.shape(name), []
        for extents in map(extents_of, self._described[name].slice):
            if len(extents) != len(whole):
                raise self._corrupt(f"a part of {name!r} has another rank than the whole")
            spans = [
                (0, n) if e[1] == WHOLE_AXIS else e for e, n in zip(extents, whole, strict=True)
            ]
            part = Part(whole, tuple(s[0] for s in spans), tuple(s[1] for s in spans))
            parts.append((part, slice_key(name, extents)))
        return parts

    def _telling_entries(self) -> Mapping[bytes, bytes]:
        return self._stored

    def _stored_bytes(self) -> int:
        return sum(map(len, self._stored.values()))

    def _load(self, name: str, stored: Any, into: np.ndarray) -> None:
        values = tensors.listed_values(self._parse(stored).data.data, self.dtype(name))
        if values.size != into.size:
            raise errors.DataLossError.of(
                f"{self.prefix} holds {values.size} values for {into.size} of {name!r}."
            )
        into[...] = values.reshape(into.shape)

    def _parse(self, key: bytes) -> Any:
        from google.protobuf.message import DecodeError

        try:
            return protos.SavedTensorSlices.FromString(self._stored[key])
        except (KeyError, DecodeError):
            raise errors.DataLossError.of(
                f"{self.prefix} is corrupt, or is not a V1 checkpoint: it has no sound entry for "
                f"{key!r}."
            ) from None


def write_v1(
    path: files.AnyPath, items: Iterable[tuple[str, Part | None, np.ndarray, dtypes.DType]]
) -> None:
    """Replace the file, whole or not at all, with tensors or parts of them."""
    header, entries = protos.SavedTensorSlices(meta={"versions": {"producer": 1}}), {}
    described: dict[str, Any] = {}
    for name, part, value, dtype in items:
        if value.nbytes > _LARGEST_MESSAGE:
            raise errors.InvalidArgumentError.of(
                f"Tensor slice is too large to serialize: {name} has {value.nbytes} bytes, and the "
                "V1 format holds 2 GB a tensor. Leave write_version out."
            )
        if name not in described:
            shape = tensors.shape_proto(part.full_shape if part else value.shape)
            described[name] = header.meta.tensor.add(
                name=name, shape=shape, type=dtype.as_datatype_enum
            )
        spans: Sequence[dict[str, int]] = [{}] * value.ndim
        if part:
            spans = [
                {"start": s, "length": n} for s, n in zip(part.offsets, part.shape, strict=True)
            ]
        where = described[name].slice.add(extent=spans)
        entry = protos.SavedTensorSlices(data={"name": name, "slice": where})
        tensors.list_values(entry.data.data, value, dtype)
        entries[slice_key(name, extents_of(where))] = entry.SerializeToString()
    path = files.as_path(path)
    files.make_directories(os.path.dirname(path))
    entries[b""] = header.SerializeToString()
    if staging.is_staged(path):  # a shard, which `commit_shards` puts in place
        with files.creating(path) as stream:
            write_table(stream, entries)
        return
    clear_leftovers(os.path.dirname(path))
    with files.replacing(path) as stream:
        write_table(stream, entries)
    committing.remove_bundle(path)  # a reader would prefer it


def commit_shards(prefix: str, suffix: str, count: int) -> None:
    """Make the shards that were written under `prefix + suffix` those of `prefix`, all at once."""
    committing.commit(prefix, suffix, [f"{suffix}-{n:05d}-of-{count:05d}" for n in range(count)])


def remove_v1(pattern: str) -> None:
    stem = sharded["stem"] if (sharded := _ANY_SHARD.fullmatch(pattern)) else pattern
    committing.remove(stem, lambda: shard_files(pattern))
