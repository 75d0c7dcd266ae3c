"""contrib's embedding lookups."""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.lib.columns.weights import model_collections
from headrace.lib.signatures import like
from headrace.lib.variables import get_variable, variable_scope
from headrace.ops import array, nn
from headrace.ops.nn import sparse_embeddings


def embedding_lookup_unique(
    params: Any, ids: Any, partition_strategy: str = "mod", name: str | None = None
) -> Tensor:
    """`embedding_lookup` that reads each distinct row once."""
    with name_scope(name, "EmbeddingLookupUnique", [ids]):
        ids, shards = convert_to_tensor(ids), sparse_embeddings.shards_of(params)
        flat = array.reshape(ids, [-1])
        rows, places = sparse_embeddings.distinct_rows(shards, flat, partition_strategy, None)
        return array.gather(rows, array.reshape(places, array.shape(ids)))


@like(sparse_embeddings.safe_embedding_lookup_sparse, combiner=None)
def safe_embedding_lookup_sparse(**given: Any) -> Tensor:
    """`tf.nn.safe_embedding_lookup_sparse`."""
    return sparse_embeddings.safe_embedding_lookup_sparse(**given)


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
    """The rows `ids` of a table, `embeddings`, that it makes or reuses."""
    if not (reuse or (vocab_size and embed_dim)):
        raise ValueError("Must specify vocab size and embedding dimension when not reusing.")
    with variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        table = get_variable(
            "embeddings",
            [vocab_size, embed_dim] if vocab_size and embed_dim else None,
            initializer=initializer,
            regularizer=regularizer,
            trainable=trainable,
            collections=model_collections(None),
        )
        return (embedding_lookup_unique if unique else nn.embedding_lookup)(table, ids)
