"""The ops that parse `Example` and `SequenceExample` records."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base.compat import as_text
from headrace.formats import examples
from headrace.formats.examples import Dense, Sparse, SparseValue
from headrace.graph import Array, Fact, Namespace, Op, Operation, dims
from headrace.graph.batching import Site
from headrace.ops.batching import columns

_TYPES = "list[float32 | int64 | string]"
_FEATURE_ATTRS = f"sparse_types: {_TYPES}, Tdense: {_TYPES}, dense_shapes: list[shape]"
_SEQUENCE_ATTRS = (
    "Ncontext_sparse: int = 0, Ncontext_dense: int = 0, Nfeature_list_sparse: int = 0,"
    f" Nfeature_list_dense: int = 0, context_sparse_types: {_TYPES} = [],"
    f" Tcontext_dense: {_TYPES} = [], feature_list_dense_types: {_TYPES} = [],"
    f" context_dense_shapes: list[shape] = [], feature_list_sparse_types: {_TYPES} = [],"
    " feature_list_dense_shapes: list[shape] = []"
)


def _outputs(prefix: str, count: str, dense_types: str) -> str:
    return (
        f"{prefix}sparse_indices: {count} * int64, {prefix}sparse_values: {prefix}sparse_types,"
        f" {prefix}sparse_shapes: {count} * int64, {prefix}dense_values: {dense_types}"
    )


_SEQUENCE_OUTPUTS = (
    f"{_outputs('context_', 'Ncontext_sparse', 'Tcontext_dense')},"
    f" {_outputs('feature_list_', 'Nfeature_list_sparse', 'feature_list_dense_types')}"
)

ParseExample = Op(
    "ParseExample(serialized: string, names: string, sparse_keys: Nsparse * string,"
    f" dense_keys: Ndense * string, dense_defaults: Tdense, *, {_FEATURE_ATTRS})"
    f" -> {_outputs('', 'Nsparse', 'Tdense')}",
    host=True,
).no_gradient()
ParseSingleExample = Op(
    "ParseSingleExample(serialized: string, dense_defaults: Tdense, *, num_sparse: int,"
    f" sparse_keys: list[str], dense_keys: list[str], {_FEATURE_ATTRS})"
    f" -> {_outputs('', 'num_sparse', 'Tdense')}",
    host=True,
    shared=["dense_defaults"],
).no_gradient()
ParseSequenceExample = Op(
    "ParseSequenceExample(serialized: string, debug_name: string,"
    " context_dense_defaults: Tcontext_dense, *,"
    " feature_list_dense_missing_assumed_empty: list[str], context_sparse_keys: list[str],"
    " context_dense_keys: list[str], feature_list_sparse_keys: list[str],"
    f" feature_list_dense_keys: list[str], {_SEQUENCE_ATTRS})"
    f" -> {_SEQUENCE_OUTPUTS}, feature_list_dense_lengths: Nfeature_list_dense * int64",
    host=True,
).no_gradient()
ParseSingleSequenceExample = Op(
    "ParseSingleSequenceExample(serialized: string,"
    " feature_list_dense_missing_assumed_empty: string,"
    " context_sparse_keys: Ncontext_sparse * string, context_dense_keys: Ncontext_dense * string,"
    " feature_list_sparse_keys: Nfeature_list_sparse * string,"
    " feature_list_dense_keys: Nfeature_list_dense * string,"
    f" context_dense_defaults: Tcontext_dense, debug_name: string, *, {_SEQUENCE_ATTRS})"
    f" -> {_SEQUENCE_OUTPUTS}",
    host=True,
).no_gradient()


def _shapes(leading: dims.Ranked, sparse_types: Sequence[Any], dense: Sequence[Any]) -> list[Any]:
    """Of the four groups of outputs, when each feature comes after the `leading` axes."""
    rank, count = len(leading) + 1, len(sparse_types)
    shapes = [(*leading, *shape) for shape in dense]
    return [[(None, rank)] * count, [(None,)] * count, [(rank,)] * count, shapes]


def _batch_dims(serialized: Fact) -> dims.Ranked:
    if serialized.dims == ():
        raise ValueError(
            "Shape must be rank 1 but is rank 0; parse_single_example takes one record"
        )
    return dims.with_rank(serialized.dims, 1)


def _single_dims(serialized: Fact) -> dims.Ranked:
    if serialized.dims is not None and len(serialized.dims) == 1:
        raise ValueError("Shape must be rank 0 but is rank 1; parse_example takes a batch")
    return dims.with_rank(serialized.dims, 0)


@ParseExample.shape
def _batch_shapes(serialized: Fact, *others: Any, sparse_types: Any, dense_shapes: Any) -> Any:
    return _shapes(_batch_dims(serialized), sparse_types, dense_shapes)


@ParseSingleExample.shape
def _single_shapes(serialized: Fact, *others: Any, sparse_types: Any, dense_shapes: Any) -> Any:
    return _shapes(_single_dims(serialized), sparse_types, dense_shapes)


@ParseSequenceExample.shape
@ParseSingleSequenceExample.shape
def _sequence_shapes(
    serialized: Fact,
    *others: Any,
    context_sparse_types: Any,
    context_dense_shapes: Any,
    feature_list_sparse_types: Any,
    feature_list_dense_shapes: Any,
    context_dense_keys: Any = None,  # an attribute of the batch form alone
) -> Any:
    is_batch = context_dense_keys is not None
    batch = dims.with_rank(serialized.dims, int(is_batch))
    shapes = [
        *_shapes(batch, context_sparse_types, context_dense_shapes),
        *_shapes((*batch, None), feature_list_sparse_types, feature_list_dense_shapes),
    ]
    return [*shapes, [batch] * len(feature_list_dense_shapes)] if is_batch else shapes


def _texts(keys: Sequence[Array]) -> list[str]:
    return [as_text(key.item()) for key in keys]


def _dense(
    keys: Sequence[str], types: Any, shapes: Sequence[Any], defaults: Sequence[Array]
) -> list[Dense]:
    specs = list(map(Dense, keys, types, shapes, defaults))
    for key, _, shape, default in specs:
        size = 1 if shape[:1] == (None,) else math.prod(shape)
        if default is not None and default.size not in (0, size):
            raise ValueError(
                f"The default of feature {key} has shape {dims.show(default.shape)}, but needs "
                f"{size} values for the shape {dims.show(shape)}."
            )
    return specs


def _names(names: Array, serialized: Array) -> list[bytes]:
    if names.size not in (0, serialized.size):
        raise ValueError(
            f"Expected len(names) == len(serialized), but got: {names.size} vs. {serialized.size}"
        )
    return names.ravel().tolist()


def _grouped(dense: list[Array], sparse: list[SparseValue]) -> list[list[Array]]:
    return [*([value[part] for value in sparse] for part in range(3)), dense]


def _only(dense: list[Array], sparse: list[SparseValue]) -> list[list[Array]]:
    """The outputs for a batch of one, without the batch's axis."""
    sparse = [SparseValue(indices[:, 1:], values, shape[1:]) for indices, values, shape in sparse]
    return _grouped([values[0, ...] for values in dense], sparse)


@ParseExample.numpy
def _parse_batch(
    xp: Namespace,
    serialized: Array,
    names: Array,
    sparse_keys: Sequence[Array],
    dense_keys: Sequence[Array],
    defaults: Sequence[Array],
    *,
    sparse_types: Any,
    Tdense: Any,
    dense_shapes: Any,
) -> Any:
    dense = _dense(_texts(dense_keys), Tdense, dense_shapes, defaults)
    sparse = list(map(Sparse, _texts(sparse_keys), sparse_types))
    records = serialized.tolist()
    return _grouped(*examples.parse_examples(records, dense, sparse, _names(names, serialized)))


def parse_many(op: Operation, serialized: Array, defaults: Sequence[Array]) -> Any:
    """What a ParseSingleExample op finds in a vector of records: dense arrays, and sparse ones."""
    attrs = op.attrs
    dense = _dense(attrs["dense_keys"], attrs["Tdense"], attrs["dense_shapes"], defaults)
    sparse = list(map(Sparse, attrs["sparse_keys"], attrs["sparse_types"]))
    return examples.parse_examples(serialized.ravel().tolist(), dense, sparse)


@ParseSingleExample.numpy
def _parse_one(
    xp: Namespace, serialized: Array, defaults: Sequence[Array], *, op: Operation
) -> Any:
    return _only(*parse_many(op, serialized, defaults))


@ParseSingleExample.batched
def _batched_parse(site: Site, serialized: Array, defaults: list[Array]) -> Any:
    if any(None in shape for shape in site.op.attrs["dense_shapes"]):
        return NotImplemented  # a batch would be padded
    dense, sparse = parse_many(site.op, serialized, defaults)
    lengths = [np.bincount(value.indices[:, 0], minlength=site.size) for value in sparse]
    pairs = list(zip(sparse, lengths, strict=True))
    return (
        [columns.split(value.indices[:, 1:], counts) for value, counts in pairs],
        [columns.split(value.values, counts) for value, counts in pairs],
        [counts[:, np.newaxis] for counts in lengths],
        dense,
    )


def _parse_sequences(
    attrs: dict[str, Any],
    serialized: Array,
    keys: Sequence[Sequence[str]],
    defaults: Sequence[Array],
    optional: Sequence[str],
    names: Array,
) -> Any:
    context_sparse, context_dense, list_sparse, list_dense = keys
    context = (
        _dense(context_dense, attrs["Tcontext_dense"], attrs["context_dense_shapes"], defaults),
        list(map(Sparse, context_sparse, attrs["context_sparse_types"])),
    )
    types, shapes = attrs["feature_list_dense_types"], attrs["feature_list_dense_shapes"]
    lists = (
        list(map(Dense, list_dense, types, shapes)),
        list(map(Sparse, list_sparse, attrs["feature_list_sparse_types"])),
    )
    records, labels = serialized.ravel().tolist(), _names(names, serialized)
    return examples.parse_sequence_examples(records, context, lists, optional, labels)


@ParseSequenceExample.numpy
def _parse_sequence_batch(
    xp: Namespace, serialized: Array, names: Array, defaults: Sequence[Array], *, op: Operation
) -> Any:
    attrs, optional = op.attrs, op.attrs["feature_list_dense_missing_assumed_empty"]
    groups = ("context_sparse", "context_dense", "feature_list_sparse", "feature_list_dense")
    keys = [attrs[f"{group}_keys"] for group in groups]
    context, lists, lengths = _parse_sequences(attrs, serialized, keys, defaults, optional, names)
    return [*_grouped(*context), *_grouped(*lists), lengths]


@ParseSingleSequenceExample.numpy
def _parse_one_sequence(
    xp: Namespace, serialized: Array, optional: Array, *others: Any, op: Operation
) -> Any:
    *keys, defaults, name = others
    keys, optional = [_texts(group) for group in keys], [as_text(key) for key in optional.flat]
    context, lists, _ = _parse_sequences(op.attrs, serialized, keys, defaults, optional, name)
    return [*_only(*context), *_only(*lists)]
