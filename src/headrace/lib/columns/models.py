"""From columns to a model's first layer: a dense input, a sequence, or a weighted sum."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from headrace.graph import GraphKeys, Tensor, control_dependencies, dims, name_scope
from headrace.graph.scopes import get_collection
from headrace.lib.columns.base import (
    CategoricalColumn,
    DenseColumn,
    FeatureColumn,
    Features,
    SequenceDenseColumn,
    in_order,
    naming,
)
from headrace.lib.columns.dense import check_combiner
from headrace.lib.columns.weights import column_scope, model_collections
from headrace.lib.variables import get_variable, initializers, variable_scope
from headrace.lib.variables.partitioned import parts
from headrace.ops import array, debugging, math, nn


def _flat(tensor: Tensor, column: Any, leading: int = 1) -> Tensor:
    """With as many numbers along a last axis as the column declares."""
    count = column.variable_shape.num_elements()
    found = tensor.dims and dims.product(tensor.dims[leading:])
    if found not in (None, count):
        raise ValueError(
            f"Cannot reshape a tensor with {found} elements for each example to the column's "
            f"shape, {column.variable_shape}. The column was given {tensor.shape}."
        )
    if found and len(tensor.dims or ()) == leading + 1:
        return tensor
    shape = array.shape(tensor)
    return array.reshape(tensor, [*(shape[axis] for axis in range(leading)), count])


def _check_batches(tensors: Mapping[Any, Tensor]) -> None:
    sizes = {c.name: x.dims[0] for c, x in tensors.items() if x.dims and x.dims[0] is not None}
    if len(set(sizes.values())) > 1:
        raise ValueError(f"Batch size (first dimension) of each feature must be same. Got {sizes}")


def _variables_in(scope: Any) -> list[Any]:
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope.name + "/")


def input_layer(
    features: Mapping[str, Any],
    feature_columns: Iterable[FeatureColumn],
    weight_collections: Any = None,
    trainable: bool = True,
    cols_to_vars: dict[Any, Any] | None = None,
    cols_to_output_tensors: dict[Any, Any] | None = None,
) -> Tensor:
    """The dense columns' numbers side by side, in the order of their names.

    The two dicts, if given, are filled with each column's variables and its part of the result.
    """
    columns, inputs = in_order(feature_columns), Features(features)
    for column in columns:
        if not isinstance(column, DenseColumn):
            raise ValueError(
                "Items of feature_columns must be a _DenseColumn. Wrap a categorical column in an "
                f"embedding_column or indicator_column. Given: {column}"
            )
    outputs, collections = {}, model_collections(weight_collections)
    with variable_scope(None, "input_layer", list(features.values())):
        for column in columns:
            with column_scope(column.scope_name) as scope, naming(column):
                outputs[column] = _flat(column.dense(inputs, collections, trainable), column)
            if cols_to_vars is not None:
                cols_to_vars[column] = _variables_in(scope)
        if cols_to_output_tensors is not None:
            cols_to_output_tensors.update(outputs)
        _check_batches(outputs)
        return array.concat(list(outputs.values()), 1)


def sequence_input_layer(
    features: Mapping[str, Any],
    feature_columns: Iterable[FeatureColumn],
    weight_collections: Any = None,
    trainable: bool = True,
) -> tuple[Tensor, Tensor]:
    """The sequence columns' numbers, as [batch, time, numbers], and each example's length."""
    columns, inputs = in_order(feature_columns), Features(features)
    for column in columns:
        if not isinstance(column, SequenceDenseColumn):
            raise ValueError(
                "All feature_columns must be of type _SequenceDenseColumn. Wrap a sequence of ids "
                f"in an embedding_column or indicator_column. Given: {column}"
            )
    outputs, lengths = {}, []
    with variable_scope(None, "sequence_input_layer", list(features.values())):
        for column in columns:
            with column_scope(column.scope_name), naming(column):
                steps, length = column.sequence(inputs, weight_collections, trainable)
                outputs[column] = _flat(steps, column, leading=2)
                lengths.append(length)
        _check_batches(outputs)
        checks = [
            debugging.assert_equal(
                lengths[0], length, message=f"{columns[0].name} and {column.name} differ in length."
            )
            for column, length in zip(columns[1:], lengths[1:], strict=True)
        ]
        with control_dependencies(checks):
            return array.concat(list(outputs.values()), -1), lengths[0]


def linear_model(
    features: Mapping[str, Any],
    feature_columns: Iterable[FeatureColumn],
    units: int = 1,
    sparse_combiner: str = "sum",
    weight_collections: Any = None,
    trainable: bool = True,
    cols_to_vars: dict[Any, Any] | None = None,
) -> Tensor:
    """A bias plus a weight for each id and each number, for each of `units` outputs.

    `cols_to_vars`, if given, is filled with each column's variables, and with "bias".
    """
    columns, inputs = in_order(feature_columns), Features(features)
    check_combiner(sparse_combiner, "linear_model")
    with variable_scope(None, "linear_model") as model:
        pass
    names = []
    for column in columns:
        if not isinstance(column, DenseColumn | CategoricalColumn):
            raise ValueError(
                "Items of feature_columns must be either a _DenseColumn or _CategoricalColumn. "
                f"Given: {column}"
            )
        # TensorFlow numbers the columns' scopes among the caller's, not among the model's.
        with column_scope(column.scope_name) as scope:
            names.append(scope.name.removeprefix(model.name.rpartition("/")[0] + "/"))
    collections = model_collections(weight_collections)

    def zeros(name: str, *shape: int) -> Any:
        options: Any = {"trainable": trainable, "collections": collections, "use_resource": True}
        return get_variable(name, shape, initializer=initializers.Zeros(), **options)

    terms, found = {}, dict[Any, list[Any]]()
    with variable_scope(model, auxiliary_name_scope=False), name_scope(model.original_name_scope):
        for column, name in zip(columns, names, strict=True):
            with variable_scope(name) as scope, naming(column):
                if isinstance(column, CategoricalColumn):
                    weights = zeros("weights", column.num_buckets, units)
                    terms[column] = inputs.ids(column).joined().combine(weights, sparse_combiner)
                else:
                    weights = zeros("weights", column.variable_shape.num_elements(), units)
                    numbers = _flat(column.dense(inputs, collections, trainable), column)
                    terms[column] = math.matmul(numbers, weights)
            found[column] = _variables_in(scope)
        _check_batches(terms)
        total = math.add_n(list(terms.values()), name="weighted_sum_no_bias")
        bias = zeros("bias_weights", units)
        if cols_to_vars is not None:
            cols_to_vars.update(found, bias=parts(bias))
        return nn.bias_add(total, bias, name="weighted_sum")


def transformed(features: Mapping[Any, Any], columns: Iterable[FeatureColumn]) -> dict[Any, Any]:
    inputs, outputs = Features(features), {}
    with name_scope(None, "transform_features", list(features.values())):
        for column in columns:
            with naming(column):
                outputs[column] = inputs.get(column)
    return outputs


def transform_features(
    features: Mapping[str, Any], feature_columns: Iterable[FeatureColumn]
) -> dict[FeatureColumn, Any]:
    """What each column makes of the features, before any weights."""
    return transformed(features, in_order(feature_columns))
