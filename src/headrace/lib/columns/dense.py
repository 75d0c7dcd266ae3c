"""Columns that make ids dense: embeddings and indicators."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from headrace.base.shapes import TensorShape
from headrace.graph import Tensor
from headrace.lib.columns import weights
from headrace.lib.columns.bags import Bags
from headrace.lib.columns.base import (
    CategoricalColumn,
    DenseColumn,
    Features,
    SequenceDenseColumn,
    TensorSequenceLengthPair,
)
from headrace.lib.columns.derived import SequenceCategoricalColumn, WeightedCategoricalColumn
from headrace.lib.variables import initializers

COMBINERS = ("mean", "sqrtn", "sum")


@dataclass(frozen=True)
class _OfIds(DenseColumn, SequenceDenseColumn):
    categorical_column: CategoricalColumn

    @abc.abstractmethod
    def encode(self, ids: Bags, weight_collections: Any, trainable: Any) -> Tensor:
        """A vector for each bag."""

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self.categorical_column.parse_example_spec

    def transform(self, inputs: Features) -> Any:
        return inputs.get(self.categorical_column)

    def dense(self, inputs: Features, weight_collections: Any = None, trainable: Any = None) -> Any:
        if isinstance(self.categorical_column, SequenceCategoricalColumn):
            raise ValueError(
                f"In {self.name}, categorical_column must not be of type SequenceCategoricalColumn."
                " Use sequence_input_layer, or a column that is not a sequence."
            )
        return self.encode(inputs.ids(self.categorical_column), weight_collections, trainable)

    def sequence(
        self, inputs: Features, weight_collections: Any = None, trainable: Any = None
    ) -> TensorSequenceLengthPair:
        if not isinstance(self.categorical_column, SequenceCategoricalColumn):
            raise ValueError(
                f"In {self.name}, categorical_column must be of type SequenceCategoricalColumn to "
                "use sequence_input_layer. Use one of sequence_categorical_column_with_*."
            )
        ids = inputs.ids(self.categorical_column)
        steps = self.encode(ids, weight_collections, trainable)
        return TensorSequenceLengthPair(steps, ids.listed().lengths())


@dataclass(frozen=True)
class IndicatorColumn(_OfIds):
    @property
    def name(self) -> str:
        return f"{self.categorical_column.name}_indicator"

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([1, self.categorical_column.num_buckets])

    def encode(self, ids: Bags, weight_collections: Any, trainable: Any) -> Tensor:
        return ids.tally(self.categorical_column.num_buckets)

    def transform(self, inputs: Features) -> Tensor:
        return self.encode(inputs.ids(self.categorical_column), None, None)


@dataclass(frozen=True)
class EmbeddingColumn(_OfIds):
    dimension: int
    combiner: str
    initializer: Any
    ckpt_to_load_from: Any
    tensor_name_in_ckpt: str | None
    max_norm: Any
    trainable: bool
    shared_embedding_collection_name: str | None = None

    @property
    def name(self) -> str:
        shared = "_shared" if self.shared_embedding_collection_name else ""
        return f"{self.categorical_column.name}{shared}_embedding"

    @property
    def scope_name(self) -> str:
        return self.shared_embedding_collection_name or self.name

    @property
    def variable_shape(self) -> TensorShape:
        return TensorShape([self.dimension])

    def encode(self, ids: Bags, weight_collections: Any, trainable: Any) -> Tensor:
        table = weights.table(
            self,
            "embedding_weights",
            (self.categorical_column.num_buckets, self.dimension),
            self.initializer,
            weight_collections,
            trainable,
            self.shared_embedding_collection_name,
        )
        return ids.combine(table, self.combiner, self.max_norm)


def _check_categorical(column: Any) -> None:
    if not isinstance(column, CategoricalColumn):
        raise ValueError(f"Unsupported input type. Give a categorical column, not {column}.")


def check_combiner(combiner: str, name: str) -> None:
    if combiner not in COMBINERS:
        raise ValueError(
            f"combiner must be one of 'mean', 'sqrtn' or 'sum', not {combiner!r}, in {name}."
        )


def checked_initializer(initializer: Any, size: int, name: str) -> Any:
    """`initializer`, or a truncated normal whose variance is about 1 / `size`."""
    if initializer is None:
        return initializers.TruncatedNormal(stddev=size**-0.5)
    if not callable(initializer):
        raise ValueError(
            f"initializer must be callable if specified. Embedding of column_name: {name}"
        )
    return initializer


def indicator_column(categorical_column: CategoricalColumn) -> IndicatorColumn:
    """How often each id occurs in an example, or its total weight."""
    _check_categorical(categorical_column)
    return IndicatorColumn(categorical_column)


def embedding_column(
    categorical_column: CategoricalColumn,
    dimension: int,
    combiner: str = "mean",
    initializer: Any = None,
    ckpt_to_load_from: Any = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: Any = None,
    trainable: bool = True,
) -> EmbeddingColumn:
    """A learned vector for each id. Those of one example are combined."""
    _check_categorical(categorical_column)
    name = categorical_column.name
    if dimension is None or dimension < 1:
        raise ValueError(f"Invalid dimension {dimension}. Embedding of column_name: {name}")
    check_combiner(combiner, name)
    weights.check_source(ckpt_to_load_from, tensor_name_in_ckpt)
    initializer = checked_initializer(initializer, dimension, name)
    source = ckpt_to_load_from, tensor_name_in_ckpt
    return EmbeddingColumn(
        categorical_column, dimension, combiner, initializer, *source, max_norm, trainable
    )


def _kind(column: Any) -> type:
    while isinstance(column, WeightedCategoricalColumn | SequenceCategoricalColumn):
        column = column.categorical_column
    return type(column)


def shared_embedding_columns(
    categorical_columns: Sequence[CategoricalColumn],
    dimension: int,
    combiner: str = "mean",
    initializer: Any = None,
    shared_embedding_collection_name: str | None = None,
    ckpt_to_load_from: Any = None,
    tensor_name_in_ckpt: str | None = None,
    max_norm: Any = None,
    trainable: bool = True,
) -> list[EmbeddingColumn]:
    """An `embedding_column` for each of several columns of one kind, all with one table."""
    for column in categorical_columns:
        _check_categorical(column)
    first, *others = ordered = sorted(categorical_columns, key=lambda column: column.name)
    for column in others:
        if _kind(column) is not _kind(first) or column.num_buckets != first.num_buckets:
            raise ValueError(
                "To use shared_embedding_column, all categorical_columns must have the same type "
                f"and the same number of buckets. {first} and {column} do not."
            )
    names = "_".join(column.name for column in ordered)
    source = ckpt_to_load_from, tensor_name_in_ckpt
    model = embedding_column(first, dimension, combiner, initializer, *source, max_norm, trainable)
    shared = shared_embedding_collection_name or f"{names}_shared_embedding"
    return [
        replace(model, categorical_column=column, shared_embedding_collection_name=shared)
        for column in categorical_columns
    ]
