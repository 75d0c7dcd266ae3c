"""Looking up several rows of a table for each example, and combining them.

No shape here depends on the ids, so a lookup compiles together with the rest of its step.
"""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes
from headrace.graph import SparseTensor, Tensor, convert_to_tensor, dims, name_scope
from headrace.graph.sparse import as_sparse
from headrace.ops import array, basics, math
from headrace.ops.nn.embeddings import embedding_lookup
from headrace.ops.updates.duplicates import padded_unique

_UNWEIGHTED = {
    "sum": math.sparse_segment_sum,
    "mean": math.sparse_segment_mean,
    "sqrtn": math.sparse_segment_sqrt_n,
}


def _checked(combiner: str | None, ids: Any, weights: Any) -> str:
    if combiner is not None and combiner not in _UNWEIGHTED:
        raise ValueError(f"combiner must be one of 'mean', 'sqrtn' or 'sum', not {combiner!r}")
    ids = as_sparse(ids, "sp_ids must be SparseTensor. For dense ids use tf.nn.embedding_lookup.")
    if weights is not None:
        weights = as_sparse(weights, "sp_weights must be either None or SparseTensor")
        for own, other in zip(ids.parts(), weights.parts(), strict=True):
            dims.merge(own.dims, other.dims)
    return combiner or "mean"


def shards_of(params: Any) -> list[Any]:
    is_several = isinstance(params, list) or hasattr(params, "_get_variable_list")
    return list(params) if is_several else [params]


def distinct_rows(
    shards: list[Any], ids: Tensor, strategy: str, max_norm: Any
) -> tuple[Tensor, Tensor]:
    """The row of each distinct id, and each id's place among them.

    The table's gradient then names a row once, which its norm, and so clipping, depend on.
    """
    distinct, places = padded_unique(ids) if len(shards) == 1 else array.unique(ids)
    rows = embedding_lookup(shards, distinct, strategy, max_norm=max_norm)
    if rows.dtype in (dtypes.float16, dtypes.bfloat16):
        rows = math.cast(rows, dtypes.float32)
    return rows, places


def _beside(vector: Tensor, rows: Tensor) -> Tensor:
    """`vector`, with an entry for each of `rows`, reshaped to broadcast against them."""
    if rows.dims is not None:
        return vector[(slice(None), *[None] * (len(rows.dims) - 1))]
    ones = array.ones([array.rank(rows) - 1], dtypes.int32)
    return array.reshape(vector, array.concat([array.shape(vector), ones], 0))


def _divisors(weights: Tensor, examples: Tensor, count: Tensor, combiner: str) -> Tensor:
    if combiner == "mean":
        return math.unsorted_segment_sum(weights, examples, count)
    return math.unsorted_segment_sum(math.square(weights), examples, count)


def _divide(totals: Tensor, divisors: Tensor, combiner: str, name: str | None = None) -> Tensor:
    divisors = divisors if combiner == "mean" else math.sqrt(divisors)
    return math.div(totals, _beside(divisors, totals), name=name)


def embedding_lookup_sparse(
    params: Any,
    sp_ids: SparseTensor,
    sp_weights: SparseTensor | None,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: Any = None,
) -> Tensor:
    """For each row of `sp_ids`, up to the last that has any, its embeddings combined.

    `combiner` is the weighted "sum", that over the sum of the weights ("mean", the default), or
    that over the root of the sum of their squares ("sqrtn").
    """
    combiner, shards = _checked(combiner, sp_ids, sp_weights), shards_of(params)
    with name_scope(name, "embedding_lookup_sparse", [*shards, sp_ids.values]) as scope:
        examples = math.cast(sp_ids.indices[:, 0], dtypes.int32)
        # As in TensorFlow, the graph does not claim to know the count, even of constant ids.
        count = basics.placeholder_with_default(math.maximum(math.reduce_max(examples), -1) + 1, ())
        rows, places = distinct_rows(shards, sp_ids.values, partition_strategy, max_norm)
        if sp_weights is None:
            return _UNWEIGHTED[combiner](rows, places, examples, scope, count)
        weights = math.cast(sp_weights.values, rows.dtype)
        terms = array.gather(rows, places) * _beside(weights, rows)
        if combiner == "sum":
            return math.unsorted_segment_sum(terms, examples, count, name=scope)
        totals = math.unsorted_segment_sum(terms, examples, count)
        return _divide(totals, _divisors(weights, examples, count, combiner), combiner, scope)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: SparseTensor,
    sparse_weights: SparseTensor | None = None,
    combiner: str | None = "mean",
    default_id: Any = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: Any = None,
) -> Tensor:
    """`embedding_lookup_sparse` along the last axis of ids of any rank, with every row present.

    Negative ids are left out and, unless summing, so are weights that are not positive. An example
    that has no ids left gets the embedding of `default_id`, or zeros.
    """
    shards = [] if embedding_weights is None else shards_of(embedding_weights)
    if not shards:
        raise ValueError(f"Missing embedding_weights {embedding_weights}.")
    combiner = _checked(combiner, sparse_ids, sparse_weights)
    indices, ids, shape = sparse_ids.parts()
    with name_scope(name, "embedding_lookup", [*shards, ids]):
        if sparse_weights is not None:
            kind = sparse_weights.dtype.base_dtype
            shards = [
                s if hasattr(s, "initializer") else convert_to_tensor(s, kind) for s in shards
            ]
        is_matrix = sparse_ids.shape.ndims == 2
        if is_matrix:
            count, examples = shape[0], indices[:, 0]
        else:
            count, steps = math.reduce_prod(shape[:-1]), math.cumprod(shape[:-1], 0, True, True)
            examples = math.reduce_sum(indices[:, :-1] * steps, 1)
        is_kept = ids >= 0
        if sparse_weights is not None and combiner != "sum":
            is_kept &= sparse_weights.values > 0
        examples = array.where_v2(is_kept, examples, -1)
        sizes = math.unsorted_segment_sum(array.ones_like(examples), examples, count)
        is_empty = sizes < 1

        # What is left out reads a row that is read anyway, so that an optimizer steps no other.
        needed = math.reduce_max(array.concat([ids * math.cast(is_kept, ids.dtype), [0]], 0))
        default = math.cast(0 if default_id is None else default_id, ids.dtype)
        filler = array.where_v2(math.reduce_any(is_empty), default, needed)
        wanted = array.concat([array.where_v2(is_kept, ids, filler), [filler]], 0)
        rows, places = distinct_rows(shards, wanted, partition_strategy, max_norm)

        terms = array.gather(rows, places[:-1])
        if sparse_weights is not None:
            weights = math.cast(sparse_weights.values, rows.dtype)
            terms *= _beside(weights, rows)
        result = math.unsorted_segment_sum(terms, examples, count)
        if combiner != "sum" and sparse_weights is None:
            result = _divide(result, math.cast(math.maximum(sizes, 1), rows.dtype), combiner)
        elif combiner != "sum":
            divisors = _divisors(weights, examples, count, combiner)
            result = _divide(result, divisors + math.cast(is_empty, rows.dtype), combiner)
        if default_id is not None:
            result = array.where_v2(_beside(is_empty, rows), array.gather(rows, places[-1]), result)
        if not is_matrix:
            row_shape = array.shape(result, out_type=dtypes.int64)[1:]
            result = array.reshape(result, array.concat([shape[:-1], row_shape], 0))
        result.set_shape(sparse_ids.shape[:-1].concatenate(rows.shape[1:]))
        return result
