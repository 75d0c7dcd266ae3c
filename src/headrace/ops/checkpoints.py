"""The ops that write and read checkpoints."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.base import errors, files
from headrace.base.compat import as_text
from headrace.base.dtypes import DType
from headrace.formats import checkpoint
from headrace.formats.checkpoint.slices import Part, parse_part
from headrace.graph import Array, Dims, Fact, Namespace, Op, Operation, Tensor, dims, value_of

#: On a RestoreV2, how many elements each result must have; -1 where any number will do.
SIZES_ATTR = "_element_counts"
_LISTING = "prefix: string, tensor_names: string, shape_and_slices: string"
_MOST_SUGGESTIONS = 20  # comparing names is slow, and a few show the pattern


def _check_listing(prefix: Fact, names: Fact, slices: Fact, count: int) -> None:
    dims.with_rank(prefix.dims, 0)
    for listing in (names, slices):
        dims.merge(listing.dims, (count,))


def _parts(slices: Array) -> list[Part | None]:
    return [parse_part(as_text(spec)) for spec in slices]


SaveV2 = Op(f"SaveV2({_LISTING}, tensors: dtypes, *, dtypes: list[type])", stateful=True)


@SaveV2.shape
def _save_shape(prefix: Fact, names: Fact, slices: Fact, tensors: Sequence[Fact]) -> None:
    _check_listing(prefix, names, slices, len(tensors))


@SaveV2.numpy
def _save(
    xp: Namespace,
    prefix: Array,
    names: Array,
    slices: Array,
    tensors: Sequence[Array],
    *,
    dtypes: list[DType],
) -> None:
    with checkpoint.BundleWriter(prefix.item()) as writer:
        for name, part, value, dtype in zip(names, _parts(slices), tensors, dtypes, strict=True):
            if part is None:
                writer.add(as_text(name), value, dtype)
            elif part.shape == value.shape:
                writer.add_slice(as_text(name), value, part.full_shape, part.offsets, dtype)
            else:
                raise ValueError(
                    f"The slice of {as_text(name)} is described with shape {list(part.shape)}, "
                    f"but its value has shape {list(value.shape)}."
                )


SaveSlices = Op(
    "SaveSlices(filename: string, tensor_names: string, shapes_and_slices: string, data: T, *,"
    " T: list[type])",
    stateful=True,
)
SaveSlices.shape(_save_shape)


@SaveSlices.numpy
def _save_v1(
    xp: Namespace, path: Array, names: Array, slices: Array, data: Any, *, T: list[DType]
) -> None:
    checkpoint.write_v1(path.item(), zip(map(as_text, names), _parts(slices), data, T, strict=True))


RestoreV2 = Op(f"RestoreV2({_LISTING}, *, dtypes: list[type]) -> tensors: dtypes", stateful=True)


@RestoreV2.shape
def _restore_shape(prefix: Fact, names: Fact, slices: Fact, *, dtypes: list[DType]) -> list[Dims]:
    _check_listing(prefix, names, slices, len(dtypes))
    specs = value_of(slices)
    return [None] * len(dtypes) if specs is None else [p and p.shape for p in _parts(specs)]


@RestoreV2.numpy
def _restore(
    xp: Namespace, prefix: Array, names: Array, slices: Array, *, op: Operation
) -> list[Array]:
    """Gives all the tensors or none, each of its output's static shape.

    So the assignments that follow cannot fail half way through a model.
    """
    reader = checkpoint.open_reader(prefix.item())
    return [request.read() for request in requests(op, reader, names, slices)]


class Request(NamedTuple):
    """One tensor, or part of one, to read."""

    reader: checkpoint.Reader
    name: str
    offsets: Sequence[int]
    shape: Sequence[int]

    def read(self) -> np.ndarray:
        return self.reader.read_slice(self.name, self.offsets, self.shape)


def requests(
    op: Operation, reader: checkpoint.Reader, names: Array, slices: Array
) -> list[Request]:
    """What a RestoreV2 is to read, once it is sure that all of that is there and fits."""
    keys = list(map(as_text, names))
    if not all(key in reader for key in keys):
        stored = reader.keys_by_variable_name()
        keys = [key if key in reader else stored.get(key, key) for key in keys]
    wanted = list(zip(keys, _parts(slices), strict=True))
    _check_fit(reader, wanted, op)
    return [
        Request(reader, name, part.offsets, part.shape)
        if part
        else Request(reader, name, [0] * len(reader.shape(name)), reader.shape(name))
        for name, part in wanted
    ]


def _check_fit(
    reader: checkpoint.Reader, wanted: list[tuple[str, Part | None]], op: Operation
) -> None:
    """Raise one error that lists all that is missing from the checkpoint, or differs there."""
    sizes = op.attrs.get(SIZES_ATTR, [-1] * len(wanted))
    missing = list(dict.fromkeys(name for name, _ in wanted if name not in reader))
    mismatches = [
        _mismatch(reader, name, part, output, size)
        for (name, part), output, size in zip(wanted, op.outputs, sizes, strict=True)
        if name in reader
    ]
    unclaimed = sorted(set(reader.names()).difference(name for name, _ in wanted))
    faults = []
    for number, name in enumerate(missing):
        nearest = checkpoint.nearest_names(name, unclaimed) if number < _MOST_SUGGESTIONS else []
        hint = f" Nearest names: {', '.join(nearest)}." if nearest else ""
        faults.append(f"Key {name} not found in checkpoint.{hint}")
    faults += dict.fromkeys(filter(None, mismatches))
    if faults:
        kind = errors.NotFoundError if missing else errors.InvalidArgumentError
        raise kind.of(
            f"Restoring from checkpoint failed. {reader.prefix} does not fit this graph:"
            + "".join(f"\n  {fault}" for fault in faults)
            + "\nBuild the model as it was saved, or give the Saver a var_list that leaves these "
            "out or renames them. tf.train.list_variables shows what a checkpoint holds."
        )


def _mismatch(
    reader: checkpoint.Reader, name: str, part: Part | None, output: Tensor, size: int
) -> str | None:
    dtype, shape = reader.dtype(name), reader.shape(name)
    if dtype is not output.dtype:
        return f"{name}: expected dtype {output.dtype.name}, but it was saved as {dtype.name}."
    expected: Any = output.dims if part is None else part.full_shape
    try:
        dims.merge(expected, shape)
    except ValueError:
        return (
            f"{name}: Assign requires shapes of both tensors to match. The graph has shape "
            f"{dims.show(expected)}, and the checkpoint {dims.show(shape)}."
        )
    if part is None and size not in (-1, math.prod(shape)):
        return f"{name}: cannot reshape the saved {dims.show(shape)} to {size} values."
    return None


ShardedFilename = Op(
    "ShardedFilename(basename: string, shard: int32, num_shards: int32) -> filename: string"
)
ShardedFilename.shape(lambda basename, shard, count: ())
ShardedFilename.numpy(
    lambda xp, basename, shard, count: np.array(
        b"%s-%05d-of-%05d" % (basename.item(), shard.item(), count.item()), object
    )
)

ShardedFilespec = Op("ShardedFilespec(basename: string, num_shards: int32) -> filename: string")
ShardedFilespec.shape(lambda basename, count: ())
ShardedFilespec.numpy(
    lambda xp, basename, count: np.array(
        b"%s-?????-of-%05d" % (basename.item(), count.item()), object
    )
)

MergeV2Checkpoints = Op(
    "MergeV2Checkpoints(checkpoint_prefixes: string, destination_prefix: string, *,"
    " delete_old_dirs: bool = True)",
    stateful=True,
)


@MergeV2Checkpoints.shape
def _merge_shape(sources: Fact, destination: Fact) -> None:
    dims.with_rank(sources.dims, 1)
    dims.with_rank(destination.dims, 0)


@MergeV2Checkpoints.numpy
def _merge(xp: Namespace, sources: Array, destination: Array, *, delete_old_dirs: bool) -> None:
    checkpoint.merge_bundles(list(sources), destination.item())
    for folder in set(map(os.path.dirname, sources)) if delete_old_dirs else ():
        if files.is_directory(folder) and not files.list_directory(folder):
            files.remove_tree(folder)
