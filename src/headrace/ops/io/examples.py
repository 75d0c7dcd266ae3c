"""The ops that parse `Example` and `SequenceExample` records."""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

from headrace.formats import examples
from headrace.formats.examples import Feature, Layout, Parsed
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
_SEQUENCE_KEYS = [
    f"{part}_{form}_keys" for part in ("context", "feature_list") for form in ("sparse", "dense")
]
_OPTIONAL = "feature_list_dense_missing_assumed_empty"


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
    shared=[_OPTIONAL, *_SEQUENCE_KEYS, "context_dense_defaults"],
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


class _Parser:
    """An op's features, in the order of its outputs: sparse, dense, sparse lists, dense lists."""

    def __init__(self, op: Operation, keys: list[list[bytes]]) -> None:
        """`keys` has those of each group, and then those of the lists that may be missing."""
        attrs, self.keys, of_sequences = op.attrs, keys, len(keys) > 2
        prefix, dense = ("context_", "Tcontext_dense") if of_sequences else ("", "Tdense")
        features = [
            *map(Feature, keys[0], attrs[f"{prefix}sparse_types"]),
            *map(Feature, keys[1], attrs[dense], attrs[f"{prefix}dense_shapes"]),
        ]
        if of_sequences:
            sparse = zip(keys[2], attrs["feature_list_sparse_types"], strict=True)
            features += [Feature(*each, is_list=True) for each in sparse]
            forms = attrs["feature_list_dense_types"], attrs["feature_list_dense_shapes"]
            for key, dtype, shape in zip(keys[3], *forms, strict=True):
                features.append(Feature(key, dtype, shape, True, key in keys[4]))
        self._layout = Layout(features, of_sequences)
        bounds = itertools.accumulate(map(len, keys[:4]), initial=0)
        self._groups = list(itertools.starmap(slice, itertools.pairwise(bounds)))
        self._default_sizes = [
            1 if None in (f.shape or ()) else math.prod(f.block) for f in features[self._groups[1]]
        ]

    def batch(self, serialized: Array, defaults: Sequence[Array], names: Array) -> list[Any]:
        parsed = self._parse(serialized, defaults, names, apart=False)
        outputs = self._grouped(*parsed[:3])
        if self._layout.of_sequences:
            lists = range(len(parsed.values))[self._groups[3]]
            outputs.append([parsed.lengths(index).copy() for index in lists])
        return outputs

    def one(self, serialized: Array, defaults: Sequence[Array], name: Any = None) -> list[Any]:
        values, indices, shapes, _ = self._parse(serialized, defaults, name, apart=True)
        for index, is_fixed in enumerate(self._layout.is_fixed):
            if is_fixed:
                values[index] = values[index][0, ...]
            elif shapes[index] is not None:
                shapes[index] = shapes[index][0]
        return self._grouped(values, indices, shapes)

    def each(self, serialized: Array, defaults: Sequence[Array]) -> list[Any]:
        """The columns of what `one` gives."""
        parsed = self._parse(serialized, defaults, None, apart=True)
        for index, is_fixed in enumerate(self._layout.is_fixed):
            for arrays in () if is_fixed else parsed[:2]:
                if arrays[index] is not None:
                    arrays[index] = columns.split(arrays[index], parsed.lengths(index))
        return self._grouped(*parsed[:3])

    def _parse(self, records: Array, defaults: Sequence[Array], names: Any, apart: bool) -> Parsed:
        if names is not None and names.size not in (0, records.size):
            raise ValueError(
                f"Expected len(names) == len(serialized), but got: {names.size} vs. {records.size}"
            )
        dense, aligned = self._groups[1], [None] * len(self._layout.features)
        for place, (default, size) in enumerate(zip(defaults, self._default_sizes, strict=True)):
            if default.size not in (0, size):
                feature = self._layout.features[dense][place]
                raise ValueError(
                    f"The default of feature {feature.key.decode(errors='replace')} has shape "
                    f"{dims.show(default.shape)}, but needs {size} values for the shape "
                    f"{dims.show(feature.shape)}."
                )
        aligned[dense] = defaults
        names = names if names is not None and names.size else None
        return examples.parse_examples(records, self._layout, aligned, names, apart)

    def _grouped(self, values: list[Any], indices: list[Any], shapes: list[Any]) -> list[Any]:
        outputs: list[Any] = []
        for sparse, dense in zip(self._groups[::2], self._groups[1::2], strict=True):
            outputs += indices[sparse], values[sparse], shapes[sparse], values[dense]
        return outputs


_parsers: weakref.WeakKeyDictionary[Operation, _Parser] = weakref.WeakKeyDictionary()


def _parser(op: Operation, *groups: Iterable[Any]) -> _Parser:
    """A group's keys are strings, or arrays of one."""
    keys = [[key.encode() if type(key) is str else key.item() for key in group] for group in groups]
    if (parser := _parsers.get(op)) is None or parser.keys != keys:
        parser = _parsers[op] = _Parser(op, keys)
    return parser


@ParseExample.numpy
def _parse_batch(xp: Namespace, serialized: Array, names: Array, *rest: Any, op: Operation) -> Any:
    *keys, defaults = rest
    return _parser(op, *keys).batch(serialized, defaults, names)


def _single_parser(op: Operation) -> _Parser:
    return _parsers.get(op) or _parser(op, op.attrs["sparse_keys"], op.attrs["dense_keys"])


ParseSingleExample.numpy(lambda xp, *inputs, op: _single_parser(op).one(*inputs))
ParseSingleExample.batched(lambda site, *inputs: _single_parser(site.op).each(*inputs))


@ParseSequenceExample.numpy
def _parse_sequence_batch(
    xp: Namespace, serialized: Array, names: Array, defaults: Sequence[Array], *, op: Operation
) -> Any:
    keys = (op.attrs[name] for name in (*_SEQUENCE_KEYS, _OPTIONAL))
    return (_parsers.get(op) or _parser(op, *keys)).batch(serialized, defaults, names)


@ParseSingleSequenceExample.numpy
def _parse_one_sequence(
    xp: Namespace, serialized: Array, optional: Array, *rest: Any, op: Operation
) -> Any:
    *keys, defaults, name = rest
    return _parser(op, *keys, optional.reshape(-1, 1)).one(serialized, defaults, name)


@ParseSingleSequenceExample.batched
def _parse_each_sequence(site: Site, serialized: Array, optional: Array, *rest: Any) -> Any:
    *keys, defaults, _ = rest
    return _parser(site.op, *keys, optional.reshape(-1, 1)).each(serialized, defaults)
