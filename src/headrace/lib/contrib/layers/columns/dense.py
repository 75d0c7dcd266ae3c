"""contrib's columns that make ids dense."""

from __future__ import annotations

import abc
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from headrace.base import dtypes
from headrace.base.shapes import TensorShape
from headrace.graph import Tensor
from headrace.lib.columns import weights
from headrace.lib.columns.bags import Bags, Listed, bags_of
from headrace.lib.columns.base import DenseColumn, Features
from headrace.lib.columns.dense import check_combiner, checked_initializer
from headrace.lib.contrib.layers.columns.base import ContribColumn
from headrace.lib.contrib.layers.columns.real import BucketizedColumn
from headrace.lib.contrib.layers.columns.sparse import IdColumn, SparseColumn, WeightedSparseColumn
from headrace.ops import array, math, nn, sparse
from headrace.ops.io.features import VarLenFeature
from headrace.ops.nn.sparse_embeddings import shards_of
from headrace.ops.strings.buckets import sparse_feature_cross

# What a scattered embedding looks up for an example with no value: a string, or an integer.
_STAND_INS = ("6ZxWzWOHxZ", 1288896567)


class EncodingColumn(ContribColumn, DenseColumn):
    @abc.abstractmethod
    def encode(self, inputs: Features, rank: int, collections: Any, trainable: Any) -> Tensor:
        """A tensor of this rank, with a vector for each bag along its last axis."""

    def dense(self, inputs: Features, weight_collections: Any = None, trainable: Any = None) -> Any:
        return self.encode(inputs, 2, weight_collections, trainable)


@dataclass(frozen=True)
class _OfIds(EncodingColumn):
    sparse_id_column: Any

    @property
    def length(self) -> int:
        return self.sparse_id_column.num_buckets

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self.sparse_id_column.parse_example_spec

    def transform(self, inputs: Features) -> Any:
        return inputs.get(self.sparse_id_column)

    def _ids(self, inputs: Features, rank: int) -> Bags:
        return inputs.ids(self.sparse_id_column).joined(rank)


class OneHotColumn(_OfIds):
    @property
    def name(self) -> str:
        return f"{self.sparse_id_column.name}_one_hot"

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([self.length])

    def encode(self, inputs: Features, rank: int, collections: Any, trainable: Any) -> Tensor:
        return self._ids(inputs, rank).tally(self.length)


@dataclass(frozen=True)
class EmbeddingColumn(_OfIds):
    dimension: int
    combiner: str
    initializer: Any
    ckpt_to_load_from: Any
    tensor_name_in_ckpt: str | None
    shared_embedding_name: str | None
    max_norm: Any
    trainable: bool

    @property
    def name(self) -> str:
        shared = "_shared" if self.shared_embedding_name else ""
        return f"{self.sparse_id_column.name}{shared}_embedding"

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([self.dimension])

    def encode(self, inputs: Features, rank: int, collections: Any, trainable: Any) -> Tensor:
        ids, shared = self._ids(inputs, rank), self.shared_embedding_name
        table = weights.table(
            self,
            shared or "weights",
            (self.length, self.dimension),
            self.initializer,
            collections,
            trainable,
            shared and f"SHARED_EMBEDDING_COLLECTION_{shared.upper()}",
        )
        return ids.combine(table, self.combiner, self.max_norm)


@dataclass(frozen=True)
class ScatteredEmbeddingColumn(EncodingColumn):
    column_name: str
    size: int
    dimension: int
    hash_key: int
    combiner: str
    initializer: Any

    @property
    def name(self) -> str:
        return f"{self.column_name}_scattered_embedding"

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.column_name: VarLenFeature(dtypes.string)}

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([self.dimension])

    def transform(self, inputs: Features) -> Any:
        return bags_of(inputs.get(self.column_name)).joined().listed().tensors()[0]

    def encode(self, inputs: Features, rank: int, collections: Any, trainable: Any) -> Tensor:
        if rank != 2:
            raise ValueError("A scattered_embedding_column cannot be part of a sequence.")
        pool = weights.table(
            self, "weights", (self.size,), self.initializer, collections, trainable
        )
        given = inputs.get(self)
        filled, _ = sparse.sparse_fill_empty_rows(given, _STAND_INS[given.dtype.is_integer])
        values = filled.values[:, None]
        axes = array.tile([list(range(self.dimension))], array.shape(values))
        places = sparse_feature_cross([axes, values], True, self.size, hash_key=self.hash_key)
        numbers = nn.embedding_lookup(shards_of(pool), places.values, "div")
        vectors = array.reshape(numbers, [-1, self.dimension])
        ids = math.range(array.size(values, out_type=dtypes.int64))
        return Listed(filled.indices, ids, filled.dense_shape).combine(vectors, self.combiner)


def _check_ids(column: Any) -> None:
    if not isinstance(column, IdColumn | BucketizedColumn):
        raise TypeError(f"sparse_id_column must be a sparse column of contrib's, not {column}.")


def one_hot_column(sparse_id_column: Any) -> OneHotColumn:
    """How often each id occurs in an example, or its total weight."""
    _check_ids(sparse_id_column)
    return OneHotColumn(sparse_id_column)


def embedding_column(
    sparse_id_column: Any,
    dimension: int,
    combiner: str = "mean",
    initializer: Any = None,
    ckpt_to_load_from: Any = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: Any = None,
    trainable: bool = True,
) -> EmbeddingColumn:
    """A learned vector for each id. Those of one example are combined."""
    _check_ids(sparse_id_column)
    name = sparse_id_column.name
    check_combiner(combiner := combiner or "mean", name)
    weights.check_source(ckpt_to_load_from, tensor_name_in_ckpt)
    initializer = checked_initializer(initializer, sparse_id_column.num_buckets, name)
    source = ckpt_to_load_from, tensor_name_in_ckpt
    return EmbeddingColumn(
        sparse_id_column, dimension, combiner, initializer, *source, None, max_norm, trainable
    )


def shared_embedding_columns(
    sparse_id_columns: Iterable[Any],
    dimension: int,
    combiner: str = "mean",
    shared_embedding_name: str | None = None,
    initializer: Any = None,
    ckpt_to_load_from: Any = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: Any = None,
    trainable: bool = True,
) -> tuple[EmbeddingColumn, ...]:
    """An `embedding_column` for each of several columns of one size, all with one table."""
    if not isinstance(sparse_id_columns, list | tuple):
        raise TypeError("sparse_id_columns must be a non-string sequence (ex: list or tuple).")
    if not sparse_id_columns:
        raise ValueError("The input sparse_id_columns should have at least one element.")
    first = sparse_id_columns[0]
    for column in sparse_id_columns:
        if not isinstance(column, SparseColumn | WeightedSparseColumn):
            raise TypeError(f"Elements of sparse_id_columns must be sparse columns, not {column}.")
        if not first.is_compatible(column):
            raise ValueError(f"The sparse id columns {first} and {column} are not compatible.")
    names = sorted(column.name for column in sparse_id_columns)
    if len(names) > 3:
        names[3:] = [f"plus_{len(names) - 3}_others"]
    name = shared_embedding_name or "_".join([*names, "shared_embedding"])
    source = ckpt_to_load_from, tensor_name_in_ckpt
    model = embedding_column(first, dimension, combiner, initializer, *source, max_norm, trainable)
    if len(sparse_id_columns) > 1 or shared_embedding_name:
        model = replace(model, shared_embedding_name=name)
    return tuple(replace(model, sparse_id_column=column) for column in sparse_id_columns)


def scattered_embedding_column(
    column_name: str,
    size: int,
    dimension: int,
    hash_key: int,
    combiner: str = "mean",
    initializer: Any = None,
) -> ScatteredEmbeddingColumn:
    """An embedding with no vocabulary: each value hashes to `dimension` of `size` weights."""
    if dimension < 1 or size < 1:
        raise ValueError(
            f"Dimension and size must be greater than 0. dimension: {dimension}, size: {size}, "
            f"column_name: {column_name}"
        )
    check_combiner(combiner := combiner or "mean", column_name)
    initializer = checked_initializer(initializer, 100, column_name)
    return ScatteredEmbeddingColumn(column_name, size, dimension, hash_key, combiner, initializer)
