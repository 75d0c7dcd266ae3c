"""From contrib's columns to a model's first layer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor
from headrace.lib.columns import weights
from headrace.lib.columns.bags import Listed, joined
from headrace.lib.columns.base import CategoricalColumn, DenseColumn, Features, naming
from headrace.lib.columns.models import transformed
from headrace.lib.contrib.layers.columns.base import ContribColumn
from headrace.lib.contrib.layers.columns.dense import EncodingColumn
from headrace.lib.contrib.layers.columns.real import BucketizedColumn
from headrace.lib.variables import get_variable, initializers, variable_scope
from headrace.lib.variables.partitioned import parts
from headrace.ops import array, math, nn, sparse

_ZEROS = initializers.Zeros()


def check_feature_columns(feature_columns: Iterable[Any]) -> None:
    """Refuses columns that repeat, and those of `tf.feature_column`."""
    if isinstance(feature_columns, dict):
        raise ValueError("Expected feature_columns to be iterable, found dict.")
    seen = set()
    for column in feature_columns:
        if not isinstance(column, ContribColumn):
            raise ValueError(
                f"{column} is not a column of tf.contrib.layers. For those of tf.feature_column, "
                "use its input_layer and linear_model, and do not mix the two kinds."
            )
        if column.key in seen:
            raise ValueError(f"Duplicate feature column key found for column: {column.name}.")
        seen.add(column.key)


def _in_order(feature_columns: Iterable[Any]) -> list[Any]:
    check_feature_columns(feature_columns)
    if not feature_columns:
        raise ValueError("feature_columns must not be empty.")
    return sorted(feature_columns, key=lambda column: column.key)


def _numbers(column: Any, inputs: Features, rank: int, collections: Any, trainable: bool) -> Tensor:
    if isinstance(column, EncodingColumn):
        return column.encode(inputs, rank, collections, trainable)
    if not isinstance(column, DenseColumn):
        raise ValueError(
            f"Error creating input layer for column: {column.name}. A sparse column is not "
            "supported in a DNN: use embedding_column or one_hot_column."
        )
    return joined(column.dense(inputs), rank)  # the feature decides the width, not the column


def _side_by_side(
    features: Mapping[Any, Any],
    feature_columns: Iterable[Any],
    weight_collections: Any,
    trainable: bool,
    scope: variable_scope,
    rank: int,
    cols_to_outs: dict[Any, Any] | None = None,
) -> Tensor:
    inputs, outputs = Features(features), {}
    collections = weights.model_collections(weight_collections)
    with scope:
        for column in _in_order(feature_columns):
            with weights.column_scope(column.name), naming(column):
                outputs[column] = _numbers(column, inputs, rank, collections, trainable)
        if cols_to_outs is not None:
            cols_to_outs.update(outputs)
        return array.concat(list(outputs.values()), rank - 1)


def input_from_feature_columns(
    columns_to_tensors: Mapping[Any, Any],
    feature_columns: Iterable[Any],
    weight_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
    cols_to_outs: dict[Any, Any] | None = None,
) -> Tensor:
    """The columns' numbers side by side, ordered by the kind of column and then by name."""
    opened = variable_scope(scope, "input_from_feature_columns", list(columns_to_tensors.values()))
    return _side_by_side(
        columns_to_tensors, feature_columns, weight_collections, trainable, opened, 2, cols_to_outs
    )


def sequence_input_from_feature_columns(
    columns_to_tensors: Mapping[Any, Any],
    feature_columns: Iterable[Any],
    weight_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Tensor:
    """`input_from_feature_columns` for features whose second axis is time."""
    for column in feature_columns:
        if isinstance(column, BucketizedColumn):
            raise ValueError(f"The bucketized column {column.name} cannot be part of a sequence.")
    values = list(columns_to_tensors.values())
    opened = variable_scope(scope, "sequence_input_from_feature_columns", values)
    return _side_by_side(
        columns_to_tensors, feature_columns, weight_collections, trainable, opened, 3
    )


def _biased(total: Tensor, count: int, collections: Any, trainable: bool) -> tuple[Tensor, Any]:
    bias = get_variable(
        "bias_weight", [count], initializer=_ZEROS, trainable=trainable, collections=collections
    )
    return nn.bias_add(total, bias), bias


def weighted_sum_from_feature_columns(
    columns_to_tensors: Mapping[Any, Any],
    feature_columns: Iterable[Any],
    num_outputs: int,
    weight_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> tuple[Tensor, dict[Any, list[Any]], Any]:
    """A linear model: its outputs, the variables of each column, and its bias."""
    inputs, terms, found = Features(columns_to_tensors), [], {}
    collections = weights.model_collections(weight_collections)

    def zeros(column: Any, name: str, rows: int) -> Any:
        table = weights.table(column, name, (rows, num_outputs), _ZEROS, collections, trainable)
        found[column] = parts(table)
        return table

    values = list(columns_to_tensors.values())
    with variable_scope(scope, "weighted_sum_from_feature_columns", values):
        for column in _in_order(feature_columns):
            if isinstance(column, EncodingColumn):
                raise ValueError(
                    f"Error creating weighted sum for column: {column.name}. A linear model takes "
                    "the sparse column itself, not its embedding or its one-hot form."
                )
            with weights.column_scope(column.name), naming(column):
                if isinstance(column, CategoricalColumn):
                    table = zeros(column, "weights", column.num_buckets)
                    terms.append(inputs.ids(column).joined().combine(table, column.combiner))  # type: ignore[attr-defined]
                else:
                    numbers: Any = _numbers(column, inputs, 2, collections, trainable)
                    width = numbers.dims[1] or column.dimension
                    terms.append(math.matmul(numbers, zeros(column, "weight", width)))
        outputs, bias = _biased(math.add_n(terms), num_outputs, collections, trainable)
    return outputs, found, bias


def joint_weighted_sum_from_feature_columns(
    columns_to_tensors: Mapping[Any, Any],
    feature_columns: Iterable[Any],
    num_outputs: int,
    weight_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> tuple[Tensor, list[Any], Any]:
    """A linear model of sparse columns with one table for all: its outputs, table and bias."""
    inputs, shifted, rows, batch = Features(columns_to_tensors), [], 0, None
    collections = weights.model_collections(weight_collections)
    values = list(columns_to_tensors.values())
    with variable_scope(scope, "joint_weighted_sum_from_feature_columns", values):
        for column in _in_order(feature_columns):
            if not isinstance(column, CategoricalColumn):
                raise NotImplementedError(
                    f"Real-valued columns, such as {column.name}, are not supported. Use "
                    "weighted_sum_from_feature_columns, or bucketize them."
                )
            with naming(column):
                ids = inputs.ids(column).joined().listed()
            batch = batch or ids.tensors()[0].shape[0].value
            if ids.weights is not None or getattr(column, "combiner", "sum") != "sum":
                raise ValueError(f"Joint sums take no weights or combiner, as {column.name} has.")
            ids = ids.map(lambda x: math.cast(x, dtypes.int64))
            ids = ids.map(lambda x, start=rows: array.where_v2(x < 0, x, x + start))
            shifted.append(ids.tensors()[0])
            rows += column.num_buckets
        with variable_scope(None, "linear_weights"):
            shape = rows, num_outputs
            table = weights.table(None, "weights", shape, _ZEROS, collections, trainable)
            total = Listed.of(sparse.sparse_concat(1, shifted)).combine(table, "sum")
            total.set_shape([batch, None])
        outputs, bias = _biased(total, num_outputs, collections, trainable)
    return outputs, parts(table), bias


def transform_features(
    features: Mapping[Any, Any], feature_columns: Iterable[Any]
) -> dict[Any, Any]:
    """What each column makes of the features, before any weights."""
    return transformed(features, _in_order(feature_columns))
