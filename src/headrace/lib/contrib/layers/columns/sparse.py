"""contrib's columns of ids."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.lib import lookup
from headrace.lib.columns.bags import Bags, Listed, crossed
from headrace.lib.columns.base import CategoricalColumn, Features
from headrace.lib.columns.categorical import as_text, check_id_type, typed_bags, widened
from headrace.lib.columns.dense import check_combiner
from headrace.lib.columns.derived import WeightedCategoricalColumn, crossing_input
from headrace.lib.columns.numeric import check_number_type
from headrace.lib.columns.weights import check_source
from headrace.lib.contrib.layers.columns.base import ContribColumn
from headrace.lib.contrib.layers.columns.real import BucketizedColumn
from headrace.ops import sparse, strings
from headrace.ops.io.features import VarLenFeature
from headrace.ops.strings.buckets import sparse_feature_cross


class LookupConfig(NamedTuple):
    vocabulary_file: Any
    keys: tuple[Any, ...] | None
    num_oov_buckets: int
    vocab_size: int
    default_value: int


class IdColumn(ContribColumn, CategoricalColumn):
    @property
    def length(self) -> int:
        return self.num_buckets


@dataclass(frozen=True)
class SparseColumn(IdColumn):
    column_name: str
    is_integerized: bool
    bucket_size: int | None
    lookup_config: Any
    combiner: str
    dtype: DType

    def __post_init__(self) -> None:
        check_id_type(self.dtype, self.name)
        check_combiner(self.combiner, self.name)
        if self.lookup_config is None and (self.bucket_size or 0) < 1:
            raise ValueError(
                f"bucket_size must be at least 1. bucket_size: {self.bucket_size}, "
                f"column_name: {self.name}"
            )

    @property
    def name(self) -> str:
        return self.column_name

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.name: VarLenFeature(self.dtype)}

    @property
    def num_buckets(self) -> int:
        config = self.lookup_config
        return self.bucket_size or config.vocab_size + config.num_oov_buckets

    def is_compatible(self, other_column: Any) -> bool:
        """Whether the two can share an embedding."""
        other = getattr(other_column, "sparse_id_column", other_column)
        return (
            isinstance(other, SparseColumn)
            and self.length == other.length
            and self.dtype.is_integer == other.dtype.is_integer
        )

    def _values(self, inputs: Features) -> Bags:
        return typed_bags(inputs, self.name, self.dtype)


@dataclass(frozen=True)
class SparseColumnHashed(SparseColumn):
    hash_keys: tuple[tuple[int, ...], ...] | None = None

    def identify(self, inputs: Features) -> Bags:
        words, count = self._values(inputs).map(as_text), self.num_buckets
        if not self.hash_keys:
            return words.map(lambda x: strings.string_to_hash_bucket_fast(x, count))
        listed = words.listed()
        each = [
            listed.map(lambda x, key=key: strings.string_to_hash_bucket_strong(x, count, key))
            for key in self.hash_keys
        ]
        return Listed.of(sparse.sparse_concat(1, [ids.tensors()[0] for ids in each]))


class SparseColumnIntegerized(SparseColumn):
    def identify(self, inputs: Features) -> Bags:
        return self._values(inputs).map(lambda values: widened(values) % self.num_buckets)


class SparseColumnKeys(SparseColumn):
    def identify(self, inputs: Features) -> Bags:
        bags, config = self._values(inputs).map(widened), self.lookup_config
        dtype = bags.values.dtype.base_dtype
        table = lookup.index_table_from_tensor(
            config.keys, default_value=config.default_value, dtype=dtype, name="lookup"
        )
        return bags.map(table.lookup)


class SparseColumnVocabulary(SparseColumn):
    def identify(self, inputs: Features) -> Bags:
        file, _, num_oov_buckets, size, default = self.lookup_config
        table = lookup.index_table_from_file(file, num_oov_buckets, size, default, name="lookup")
        return self._values(inputs).map(as_text).map(table.lookup)


@dataclass(frozen=True)
class WeightedSparseColumn(IdColumn):
    sparse_id_column: Any
    weight_column_name: str
    dtype: DType

    @property
    def _core(self) -> WeightedCategoricalColumn:
        return WeightedCategoricalColumn(self.sparse_id_column, self.weight_column_name, self.dtype)

    @property
    def name(self) -> str:
        return self._core.name

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return self._core.parse_example_spec

    @property
    def num_buckets(self) -> int:
        return self.sparse_id_column.num_buckets

    @property
    def combiner(self) -> str:
        return self.sparse_id_column.combiner

    @property
    def lookup_config(self) -> Any:
        return self.sparse_id_column.lookup_config

    def is_compatible(self, other_column: Any) -> bool:
        return self.sparse_id_column.is_compatible(other_column)

    def identify(self, inputs: Features) -> Bags:
        return self._core.identify(inputs)


@dataclass(frozen=True)
class CrossedColumn(IdColumn):
    columns: tuple[Any, ...]
    hash_bucket_size: int
    hash_key: int | None
    combiner: str
    ckpt_to_load_from: Any
    tensor_name_in_ckpt: str | None

    def _leaves(self) -> Iterator[Any]:
        for column in self.columns:
            yield from column._leaves() if isinstance(column, CrossedColumn) else [column]

    @property
    def name(self) -> str:
        return "_X_".join(column.name for column in self.columns)

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {k: v for column in self.columns for k, v in column.parse_example_spec.items()}

    @property
    def num_buckets(self) -> int:
        return self.hash_bucket_size

    def identify(self, inputs: Features) -> Bags:
        # Unlike in `tf.feature_column`, a sparse column's raw values are crossed, not its ids.
        parts = [
            crossing_input(inputs, leaf.name)
            if isinstance(leaf, SparseColumn)
            else inputs.ids(leaf)
            for leaf in self._leaves()
        ]
        return crossed(
            parts, lambda x: sparse_feature_cross(x, True, self.length, "cross", self.hash_key)
        )


def sparse_column_with_hash_bucket(
    column_name: str,
    hash_bucket_size: int,
    combiner: str = "sum",
    dtype: Any = dtypes.string,
    hash_keys: Any = None,
) -> SparseColumnHashed:
    """Strings or integers, hashed into buckets: once under each of `hash_keys`, if given."""
    if hash_keys is not None:
        if not isinstance(hash_keys, list) or not hash_keys:
            raise ValueError("hash_keys must be a non-empty list.")
        if any(not isinstance(key, list) or len(key) != 2 for key in hash_keys):
            raise ValueError("Each element of hash_keys must be a pair of integers.")
        hash_keys = tuple(map(tuple, hash_keys))
    dtype = dtypes.as_dtype(dtype)
    return SparseColumnHashed(
        column_name, False, hash_bucket_size, None, combiner, dtype, hash_keys
    )


def sparse_column_with_integerized_feature(
    column_name: str, bucket_size: int, combiner: str = "sum", dtype: Any = dtypes.int64
) -> SparseColumnIntegerized:
    """Integers, modulo `bucket_size`."""
    if not (dtype := dtypes.as_dtype(dtype)).is_integer:
        raise ValueError(f"dtype must be an integer. dtype: {dtype}, column_name: {column_name}")
    return SparseColumnIntegerized(column_name, True, bucket_size, None, combiner, dtype)


def sparse_column_with_keys(
    column_name: str,
    keys: Sequence[Any],
    default_value: int = -1,
    combiner: str = "sum",
    dtype: Any = dtypes.string,
) -> SparseColumnKeys:
    """Each value's place among `keys`, or `default_value`."""
    words = tuple(keys)
    if not words:
        raise ValueError(f"keys must not be empty. column_name: {column_name}")
    config = LookupConfig(None, words, 0, len(words), default_value)
    return SparseColumnKeys(column_name, False, None, config, combiner, dtypes.as_dtype(dtype))


def sparse_column_with_vocabulary_file(
    column_name: str,
    vocabulary_file: Any,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    combiner: str = "sum",
    dtype: Any = dtypes.string,
) -> SparseColumnVocabulary:
    """Each value's line in a file. Others are hashed to further ids, or get `default_value`."""
    if vocab_size is None:
        raise ValueError(f"vocab_size should be defined. column_name: {column_name}")
    config = LookupConfig(vocabulary_file, None, num_oov_buckets, vocab_size, default_value)
    return SparseColumnVocabulary(
        column_name, False, None, config, combiner, dtypes.as_dtype(dtype)
    )


def weighted_sparse_column(
    sparse_id_column: SparseColumn, weight_column_name: str, dtype: Any = dtypes.float32
) -> WeightedSparseColumn:
    """A column's ids, each with the weight at the same place in another feature."""
    check_number_type(dtype := dtypes.as_dtype(dtype), weight_column_name)
    return WeightedSparseColumn(sparse_id_column, weight_column_name, dtype)


def crossed_column(
    columns: Sequence[Any],
    hash_bucket_size: int,
    combiner: str = "sum",
    ckpt_to_load_from: Any = None,
    tensor_name_in_ckpt: str | None = None,
    hash_key: int | None = None,
) -> CrossedColumn:
    """Every choice of one value from each of `columns`, hashed."""
    for column in columns:
        if not isinstance(column, SparseColumn | CrossedColumn | BucketizedColumn):
            raise TypeError(
                "columns must be a set of _SparseColumn, _CrossedColumn, or _BucketizedColumn "
                f"instances. (column: {column})"
            )
    if len(columns) < 2:
        raise ValueError(f"columns must contain at least 2 elements. columns: {columns}")
    if hash_bucket_size < 2:
        raise ValueError(f"hash_bucket_size must be at least 2, not {hash_bucket_size}.")
    check_source(ckpt_to_load_from, tensor_name_in_ckpt)
    ordered = tuple(sorted(columns, key=lambda column: column.name))
    source = ckpt_to_load_from, tensor_name_in_ckpt
    column = CrossedColumn(ordered, hash_bucket_size, hash_key, combiner, *source)
    check_combiner(combiner, column.name)
    return column
