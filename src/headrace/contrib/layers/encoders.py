"""Embeddings of sequences of ids."""

from __future__ import annotations

from typing import Any

from headrace.contrib.framework import model_variable
from headrace.contrib.layers.reshaping import dense_to_sparse
from headrace.graph import SparseTensor, Tensor, convert_to_tensor, name_scope
from headrace.ops import array, math, nn
from headrace.ops.nn.sparse_embeddings import safe_embedding_lookup_sparse
from headrace.variables import variable_scope


def embedding_lookup_unique(
    params: Any, ids: Any, partition_strategy: str = "mod", name: str | None = None
) -> Tensor:
    """`embedding_lookup`, which reads each distinct row once."""
    with name_scope(name, "EmbeddingLookupUnique", [params, ids]):
        ids = convert_to_tensor(ids)
        distinct, places = array.unique(array.reshape(ids, [-1]))
        rows = nn.embedding_lookup(params, distinct, partition_strategy)
        outputs = array.gather(rows, array.reshape(places, array.shape(ids)))
        outputs.set_shape(ids.shape.concatenate(rows.shape[1:]))
        return outputs


def _embeddings(vocab_size: Any, embed_dim: Any, reuse: Any, **options: Any) -> Any:
    is_sized = vocab_size and embed_dim
    if not (reuse or is_sized):
        raise ValueError(
            f"Must specify vocab size and embedding dimension when not reusing. Got {vocab_size} "
            f"and {embed_dim}."
        )
    return model_variable("embeddings", [vocab_size, embed_dim] if is_sized else None, **options)


def embed_sequence(
    ids: Any,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Tensor:
    """The row of `embeddings` for each id."""
    options = {"initializer": initializer, "regularizer": regularizer, "trainable": trainable}
    with variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        table = _embeddings(vocab_size, embed_dim, reuse, **options)
        return embedding_lookup_unique(table, ids) if unique else nn.embedding_lookup(table, ids)


def bow_encoder(
    ids: Any,
    vocab_size: int,
    embed_dim: int,
    sparse_lookup: bool = True,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Tensor:
    """The mean embedding of each sequence. With `sparse_lookup`, the id 0 is padding."""
    options = {"initializer": initializer, "regularizer": regularizer, "trainable": trainable}
    is_sparse = isinstance(ids, SparseTensor)
    if is_sparse and not sparse_lookup:
        raise TypeError("ids are expected to be dense Tensor when sparse_lookup is False.")
    with variable_scope(scope, "bow_encoder", [ids], reuse=reuse):
        table = _embeddings(vocab_size, embed_dim, False, **options)
        if not sparse_lookup:
            return math.reduce_mean(nn.embedding_lookup(table, ids), 1)
        ids = ids if is_sparse else dense_to_sparse(ids)
        return safe_embedding_lookup_sparse([table], ids, combiner="mean", default_id=0)
