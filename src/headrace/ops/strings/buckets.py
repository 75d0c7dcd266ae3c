"""Hashing features into buckets, alone or crossed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace import native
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
from headrace.native import texts
from headrace.native.hashes import SEED, chained, farm, mixed, murmur, sip
from headrace.ops import math
from headrace.ops.common import either
from headrace.ops.sparse import parts
from headrace.ops.strings import hashes
from headrace.ops.strings.numbers import as_decimal


def _bucketing(signature: str) -> Op:
    op = Op(f"{signature} -> output: int64", elementwise=True)

    @op.shape
    def shape(x: Fact, *, num_buckets: int) -> Dims:
        if num_buckets < 1:
            raise ValueError(f"num_buckets must be at least 1, but is {num_buckets}")
        return x.dims

    return op


StringToHashBucket = _bucketing("StringToHashBucket(string_tensor: string, *, num_buckets: int)")
StringToHashBucket.numpy(lambda xp, x, *, num_buckets: hashes.of_strings(x, murmur, num_buckets))

StringToHashBucketFast = _bucketing("StringToHashBucketFast(input: string, *, num_buckets: int)")
StringToHashBucketFast.numpy(lambda xp, x, *, num_buckets: hashes.of_strings(x, farm, num_buckets))

StringToHashBucketStrong = _bucketing(
    "StringToHashBucketStrong(input: string, *, num_buckets: int, key: list[int])"
)


@StringToHashBucketStrong.numpy
def _keyed_buckets(xp: Namespace, x: Array, *, num_buckets: int, key: list[int]) -> Array:
    xp.check(len(key) == 2, "Key must have 2 elements")
    return hashes.of_strings(x, sip, num_buckets, key)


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
    rows = hashes.of_strings(x, farm) if is_text else x
    if not (is_text and x.size == len(x)):
        rows = hashes.of_rows(rows)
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


def _columns(xp: Namespace, indices: Any, values: Any, shapes: Any, dense: Any) -> tuple[Any, Any]:
    """For each input, its features row by row; and a matrix of how many each row has."""
    sizes = [int(shape[0]) for shape in shapes] + [len(x) for x in dense]
    xp.check(len(set(sizes)) == 1, f"Expected batch size {sizes[0]} in every input, got {sizes}")
    columns, counts = [], np.zeros((len(sizes), sizes[0]), np.int64)
    for place, (entries, features) in enumerate(zip(indices, values, strict=True)):
        if _count_rows(entries.ravel(), counts[place]):
            parts.check_bounds(xp, entries[:, :1], sizes[:1])
            features = features[np.argsort(entries[:, 0], kind="stable")]
        columns.append(features)
    for place, x in enumerate(dense, len(indices)):
        counts[place] = x.shape[1]
    return columns + [x.ravel() for x in dense], counts


@native.python_kernel
def _count_rows(indices: Any, counts: Any) -> Any:
    """It gives whether any row is out of order or of range."""
    previous = is_odd = 0
    for place in range(0, len(indices), 2):
        row = indices[place]
        if not 0 <= row < len(counts):
            return 1
        counts[row] += 1
        previous, is_odd = row, is_odd | (row < previous)
    return is_odd


@native.python_kernel
def _choose(counts: Any, firsts: Any, products: Any, indices: Any, chosen: Any) -> None:
    """A row's choices are counted off as an odometer does, with a wheel for each input."""
    rows, width, entry = len(products), len(firsts), 0
    for row in range(rows):
        for place in range(products[row]):
            indices[2 * entry], indices[2 * entry + 1], carry = row, place, 1
            for column in range(width - 1, -1, -1):
                at, end = entry * width + column, firsts[column] + counts[column * rows + row]
                turned = chosen[at - width] + carry if place else end
                chosen[at], carry = firsts[column] if turned == end else turned, int(turned == end)
            entry += 1
        for column in range(width):
            firsts[column] += counts[column * rows + row]


@native.python_kernel
def _combine(features: Any, chosen: Any, key: Any, buckets: Any, hashed: Any, *, pair: Any) -> None:
    width = len(chosen) // len(hashed)
    for entry in range(len(hashed)):
        state = key[0]
        for column in range(width):
            state = pair(state, features[chosen[entry * width + column]])
        hashed[entry] = state % buckets


@SparseCross.numpy
@SparseFeatureCross.numpy
@SparseFeatureCrossV2.numpy
def _cross(
    xp: Namespace, *inputs: Any, hashed_output: bool, num_buckets: int, hash_key: int | None = None
) -> tuple[Array, Array, Array]:
    columns, counts = _columns(xp, *inputs)
    if (total := counts.prod(0, float).sum()) > 2**48:
        raise MemoryError(f"The cross has {total:.3g} entries.")
    products, firsts = counts.prod(0), np.cumsum([0, *map(len, columns[:-1])])
    indices, chosen = (np.empty((int(total), width), np.int64) for width in (2, len(columns)))
    _choose(counts, firsts, products, indices, chosen)
    shape = np.array([len(products), products.max(initial=0)])
    if not hashed_output:
        words = np.concatenate([x if x.dtype == object else as_decimal(x) for x in columns])
        return indices, texts.join_rows(words[chosen], b"_X_"), shape
    features = np.concatenate(
        [hashes.of_strings(x, farm) if x.dtype == object else x.view(np.uint64) for x in columns]
    )
    key = np.array([SEED if hash_key is None else hash_key % 2**64], np.uint64)
    hashed, pair = np.empty(len(chosen), np.int64), mixed if hash_key is None else chained
    _combine(features, chosen, key, num_buckets or 2**63 - 1, hashed, pair=pair)
    return indices, hashed, shape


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
    key = {} if op is SparseFeatureCross else {"hash_key": hashing.get("hash_key") or SEED}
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
