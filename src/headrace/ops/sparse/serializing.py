"""A sparse tensor as three scalars, so that it can pass through a queue or be batched."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from headrace.base import dtypes, errors
from headrace.base.dtypes import DType
from headrace.graph import Array, Dims, Fact, Namespace, Op, SparseTensor, Tensor, dims
from headrace.ops.common import require
from headrace.ops.sparse import parts

_SERIALIZING = (
    f"({parts.inputs('sparse_')}, *, out_type: string | variant = string)"
    " -> serialized_sparse: out_type"
)


def _packed(arrays: Iterable[Array], out_type: DType) -> Array:
    """A vector of `TensorProto`s, or for a variant of the arrays themselves."""
    from headrace.formats import tensors

    is_kept = out_type is dtypes.variant
    return np.fromiter(arrays if is_kept else map(tensors.to_bytes, arrays), object)


def _unpacked(items: Array) -> list[Array]:
    from google.protobuf.message import DecodeError

    from headrace.formats import tensors

    arrays, item = [], b""
    try:
        for item in items.tolist():
            arrays.append(tensors.from_bytes(item) if type(item) is bytes else item)
    except (DecodeError, TypeError, ValueError):
        raise errors.InvalidArgumentError.of(
            f"Could not parse serialized proto {item[:20]!r}: it is not from tf.serialize_sparse."
        ) from None
    return arrays


def _serialized_shape(entries: Any, batch: dims.Ranked) -> Dims:
    parts.measure(*entries)
    return (*batch, 3)


SerializeSparse = Op(f"SerializeSparse{_SERIALIZING}").no_gradient()
SerializeSparse.shape(lambda *entries: _serialized_shape(entries, ()))
SerializeSparse.numpy(lambda xp, *entries, out_type: _packed(entries, out_type))

SerializeManySparse = Op(f"SerializeManySparse{_SERIALIZING}").no_gradient()
SerializeManySparse.shape(lambda *entries: _serialized_shape(entries, (None,)))


@SerializeManySparse.numpy
def _serialize_rows(
    xp: Namespace, indices: Array, values: Array, shape: Array, *, out_type: DType
) -> Array:
    require(
        xp, len(shape) > 1, f"Rank of input SparseTensor should be > 1, but saw rank: {len(shape)}"
    )
    parts.check_bounds(xp, indices, shape.tolist())
    order = np.argsort(indices[:, 0], kind="stable")
    ends = np.searchsorted(indices[order, 0], np.arange(shape[0] + 1)).tolist()
    rows, packed = list(map(slice, ends, ends[1:])), np.empty((shape[0], 3), object)
    for place, part in enumerate((indices[order, 1:], values[order])):
        packed[:, place] = _packed(map(part.__getitem__, rows), out_type)
    packed[:, 2] = _packed([shape[1:]], out_type)
    return packed


_RESULTS = "sparse_indices: int64, sparse_values: dtype, sparse_shape: int64"
DeserializeSparse = Op(
    "DeserializeSparse(serialized_sparse: Tserialized, *, dtype: type,"
    f" Tserialized: string | variant = string) -> {_RESULTS}"
)
DeserializeManySparse = Op(
    f"DeserializeManySparse(serialized_sparse: string, *, dtype: type) -> {_RESULTS}"
)


@DeserializeSparse.shape
def _deserialized_shape(serialized: Fact) -> list[Dims]:
    if serialized.dims:
        dims.merge_sizes(serialized.dims[-1], 3)
    return parts.result_dims(None)


@DeserializeManySparse.shape
def _batch_shape(serialized: Fact) -> list[Dims]:
    dims.with_rank(serialized.dims, 2)
    return _deserialized_shape(serialized)


@DeserializeSparse.numpy
@DeserializeManySparse.numpy
def _deserialize(xp: Namespace, serialized: Array, *, dtype: DType) -> tuple[Array, Array, Array]:
    require(
        xp,
        serialized.shape[-1:] == (3,) and serialized.size,
        "Serialized sparse should hold at least 1 tensor, with 3 as the last dimension, but has "
        f"shape {list(serialized.shape)}",
    )
    indices, values, shapes = members = list(map(_unpacked, serialized.reshape(-1, 3).T))
    rank = shapes[0].size
    for number, (places, entries, shape) in enumerate(zip(*members, strict=True)):
        if entries.dtype != dtype.numpy:
            raise errors.InvalidArgumentError.of(
                f"Requested SparseTensor of type {dtype.name} but SparseTensor[{number}].values"
                f".dtype() == {dtypes.as_dtype(entries.dtype).name}"
            )
        if shape.shape != (rank,) or entries.ndim != 1 or places.shape != (len(entries), rank):
            raise errors.InvalidArgumentError.of(
                f"Inconsistent shape across SparseTensors: rank prior to SparseTensor[{number}] "
                f"was: {rank} but rank of SparseTensor[{number}] is: {shape.size}"
            )
    outer = serialized.shape[:-1]
    places = np.indices(outer).reshape(len(outer), len(values)).T
    leading = np.repeat(places, list(map(len, values)), axis=0)
    return (
        np.concatenate([leading, np.concatenate(indices)], 1),
        np.concatenate(values),
        np.array([*outer, *np.concatenate(shapes).reshape(len(shapes), rank).max(0)], np.int64),
    )


def serialize_sparse(
    sp_input: Any, name: str | None = None, out_type: Any = dtypes.string
) -> Tensor:
    """A vector of three: the indices, values and shape."""
    return SerializeSparse(*parts.parts(sp_input), out_type=out_type, name=name)


def serialize_many_sparse(
    sp_input: Any, name: str | None = None, out_type: Any = dtypes.string
) -> Tensor:
    """`serialize_sparse` of each slice along the first axis, as an `[N, 3]` matrix."""
    return SerializeManySparse(*parts.parts(sp_input), out_type=out_type, name=name)


def _of_rank(entries: list[Tensor], rank: int | None) -> SparseTensor:
    entries[0].set_shape([None, rank])
    entries[2].set_shape([rank])
    return SparseTensor(*entries)


def deserialize_sparse(
    serialized_sparse: Any, dtype: Any, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    """One tensor from any array of serialized ones, each padded to the largest shape."""
    return _of_rank(DeserializeSparse(serialized_sparse, dtype=dtype, name=name), rank)


def deserialize_many_sparse(
    serialized_sparse: Any, dtype: Any, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    """The rows of an `[N, 3]` matrix, stacked along a new first axis."""
    return _of_rank(DeserializeManySparse(serialized_sparse, dtype=dtype, name=name), rank)
