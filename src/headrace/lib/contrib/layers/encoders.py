"""A sequence of ids as a bag of words."""

from __future__ import annotations

from typing import Any

from headrace.graph import SparseTensor, Tensor
from headrace.lib.contrib.framework import model_variable
from headrace.lib.contrib.layers.reshaping import dense_to_sparse
from headrace.lib.variables import variable_scope
from headrace.ops import math, nn
from headrace.ops.nn.sparse_embeddings import safe_embedding_lookup_sparse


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
        table = model_variable("embeddings", [vocab_size, embed_dim], **options)
        if not sparse_lookup:
            return math.reduce_mean(nn.embedding_lookup(table, ids), 1)
        ids = ids if is_sparse else dense_to_sparse(ids)
        return safe_embedding_lookup_sparse([table], ids, combiner="mean", default_id=0)
