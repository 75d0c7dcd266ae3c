"""Hashing features into buckets, alone or crossed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    SparseTensor,
    Tensor,
    convert_to_tensor,
    dims,
    is_tensor,
)
from headrace.graph.sparse import as_sparse, is_sparse
from headrace.ops import math
from headrace.ops.common import either
from headrace.ops.sparse import parts
from headrace.ops.strings import hashes
from headrace.ops.strings.elements import collect, each


def _bucketing(signature: str) -> Op:
    op = Op(f"{signature} -> output: int64", elementwise=True)

    @op.shape
    def shape(x: Fact, *, num_buckets: int) -> Dims:
        if num_buckets < 1:
            raise ValueError(f"num_buckets must be at least 1, but is {num_buckets}")
        return x.dims

    return op


StringToHashBucket = _bucketing("StringToHashBucket(string_tensor: string, *, num_buckets: int)")
StringToHashBucket.numpy(lambda xp, x, *, num_buckets: hashes.murmur(x) % num_buckets)

StringToHashBucketFast = _bucketing("StringToHashBucketFast(input: string, *, num_buckets: int)")
StringToHashBucketFast.numpy(lambda xp, x, *, num_buckets: hashes.fingerprints(x) % num_buckets)

StringToHashBucketStrong = _bucketing(
    "StringToHashBucketStrong(input: string, *, num_buckets: int, key: list[int])"
)


@StringToHashBucketStrong.numpy
def _keyed_buckets(xp: Namespace, x: Array, *, num_buckets: int, key: list[int]) -> Array:
    xp.check(len(key) == 2, "Key must have 2 elements")
    return hashes.keyed(x, key) % num_buckets


def string_to_hash_bucket(
    string_tensor: Any = None, num_buckets: Any = None, name: str | None = None, input: Any = None
) -> Tensor:
    """Each string's bucket, by MurmurHash64A."""
    strings = either("input", input, "string_tensor", string_tensor)
    return StringToHashBucket(strings, num_buckets=num_buckets, name=name)


def string_to_hash_bucket_fast(input: Any, num_buckets: int, name: str | None = None) -> Tensor:
    """Each string's bucket, by FarmHash."""
    return StringToHashBucketFast(input, num_buckets=num_buckets, name=name)


def string_to_hash_bucket_strong(
    input: Any, num_buckets: int, key: Sequence[int], name: str | None = None
) -> Tensor:
    """Each string's bucket, by SipHash under a `key` of two integers."""
    return StringToHashBucketStrong(input, num_buckets=num_buckets, key=key, name=name)


Fingerprint = Op("Fingerprint(data: T, method: string) -> fingerprint: uint8", host=True)
Fingerprint.shape(lambda x, method: ((dims.with_rank_at_least(x.dims, 1) or [None])[0], 8))


@Fingerprint.numpy
def _fingerprint(xp: Namespace, x: Array, method: Array) -> Array:
    xp.check(method.item() == b"farmhash64", f"Unsupported method: {method}. Use 'farmhash64'.")
    is_text = x.dtype == object
    rows = hashes.fingerprints(x) if is_text else x
    if not (is_text and x.size == len(x)):
        rows = hashes.fingerprints(collect((row.tobytes() for row in rows), (len(x),)))
    return rows.astype("<u8").reshape(len(x), 1).view(np.uint8)


def fingerprint(data: Any, method: Any = "farmhash64", name: str | None = None) -> Tensor:
    """Eight bytes of FarmHash for each slice of `data` along its first axis."""
    return Fingerprint(data, method, name=name)


_CROSS = (
    "{}(indices: N * int64, values: sparse_types, shapes: N * int64, {}: dense_types, *,"
    " hashed_output: bool, num_buckets: int, {} sparse_types: list[int64 | string], dense_types:"
    " list[int64 | string], out_type: int64 | string, internal_type: int64 | string)"
    " -> output_indices: int64, output_values: out_type, output_shape: int64"
)
SparseCross = Op(_CROSS.format("SparseCross", "dense_inputs", "hash_key: int,"))
# contrib's two. The first has no key, and a weaker hash.
SparseFeatureCross = Op(_CROSS.format("SparseFeatureCross", "dense", ""))
SparseFeatureCrossV2 = Op(_CROSS.format("SparseFeatureCrossV2", "dense", "hash_key: int,"))


@SparseCross.shape
@SparseFeatureCross.shape
@SparseFeatureCrossV2.shape
def _crossed_shape(indices: Any, values: Any, shapes: Any, dense: Any) -> list[Dims]:
    for entries in zip(indices, values, shapes, strict=True):
        dims.merge_sizes(parts.measure(*entries)[1], 2)
    for x in dense:
        dims.with_rank(x.dims, 2, "Shape of a dense input")
    return parts.result_dims(2)


def _columns(xp: Namespace, indices: Any, values: Any, shapes: Any, dense: Any) -> list[Any]:
    """For each input, its features row by row, and how many each row has."""
    sizes = [int(shape[0]) for shape in shapes] + [len(x) for x in dense]
    xp.check(len(set(sizes)) == 1, f"Expected batch size {sizes[0]} in every input, got {sizes}")
    columns = []
    for rows, features, shape in zip(indices, values, shapes, strict=True):
        parts.check_bounds(xp, rows[:, :1], shape[:1].tolist())
        order = np.argsort(rows[:, 0], kind="stable")
        columns.append((features[order], np.bincount(rows[:, 0], minlength=sizes[0])))
    return columns + [(x.ravel(), np.full(len(x), x.shape[1])) for x in dense]


@SparseCross.numpy
@SparseFeatureCross.numpy
@SparseFeatureCrossV2.numpy
def _cross(
    xp: Namespace, *inputs: Any, hashed_output: bool, num_buckets: int, hash_key: int | None = None
) -> tuple[Array, Array, Array]:
    columns = _columns(xp, *inputs)
    indices, shape = parts.ragged_indices(np.prod([counts for _, counts in columns], axis=0))
    # A result's place in its row is a number whose digits choose a feature from each column.
    rows, remaining = indices.T
    chosen: list[Array] = []
    for features, counts in reversed(columns):
        remaining, digit = np.divmod(remaining, counts[rows])
        is_text = features.dtype == object
        if hashed_output:
            features = hashes.fingerprints(features) if is_text else features.astype(np.uint64)
        elif not is_text:
            features = each(b"%d".__mod__, features)
        chosen.insert(0, features[(np.cumsum(counts) - counts)[rows] + digit])
    if not hashed_output:
        return indices, collect(map(b"_X_".join, zip(*chosen, strict=True)), rows.shape), shape
    state = np.full(len(rows), hashes.SEED if hash_key is None else hash_key % 2**64, np.uint64)
    for features in chosen:
        state = (hashes.mixed if hash_key is None else hashes.chained)(state, features)
    return indices, state % (num_buckets or 2**63 - 1), shape


def _crossed(inputs: Any, name: str | None, op: Op = SparseCross, **hashing: Any) -> SparseTensor:
    if not isinstance(inputs, list | tuple):
        raise TypeError("Inputs must be a list")
    if not inputs or not all(is_sparse(x) or is_tensor(x) for x in inputs):
        raise TypeError("All inputs must be SparseTensors or Tensors, and there must be some")

    def widened(x: Tensor) -> Tensor:
        return x if x.dtype is dtypes.string else math.cast(x, dtypes.int64)

    sparse = [as_sparse(x) for x in inputs if is_sparse(x)]
    values = [widened(x.values) for x in sparse]
    dense = [widened(convert_to_tensor(x)) for x in inputs if not is_sparse(x)]
    is_all_text = all(x.dtype is dtypes.string for x in values + dense)
    key = {} if op is SparseFeatureCross else {"hash_key": hashing.get("hash_key") or hashes.SEED}
    entries = op(
        [x.indices for x in sparse],
        values,
        [x.dense_shape for x in sparse],
        dense,
        hashed_output=bool(hashing),
        num_buckets=hashing.get("num_buckets", 0),
        out_type=dtypes.int64 if hashing else dtypes.string,
        internal_type=dtypes.string if is_all_text else dtypes.int64,
        name=name,
        **key,
    )
    return SparseTensor(*entries)


def sparse_cross(inputs: Any, name: str | None = None) -> SparseTensor:
    """For each row, every choice of one feature from each input, joined by "_X_".

    The sparse inputs come before the dense ones, whatever their order in `inputs`.
    """
    return _crossed(inputs, name)


def sparse_cross_hashed(
    inputs: Any, num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> SparseTensor:
    """`sparse_cross`, with each choice hashed, and put in `num_buckets` unless that is 0."""
    return _crossed(inputs, name, num_buckets=num_buckets, hash_key=hash_key)


def sparse_feature_cross(
    inputs: Any,
    hashed_output: bool = False,
    num_buckets: int = 0,
    name: str | None = None,
    hash_key: int | None = None,
) -> SparseTensor:
    """contrib's cross. With no `hash_key` its buckets are not those of `sparse_cross_hashed`."""
    if not hashed_output:
        return _crossed(inputs, name)
    op = SparseCross if hash_key else SparseFeatureCross
    return _crossed(inputs, name, op, num_buckets=num_buckets, hash_key=hash_key)
