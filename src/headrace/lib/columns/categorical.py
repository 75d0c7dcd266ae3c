"""Columns that turn one feature's values into ids: by hash, by vocabulary, or as they are."""

from __future__ import annotations

import abc
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from headrace.base import dtypes, gfile, logging
from headrace.base.dtypes import DType
from headrace.graph import Tensor, control_dependencies
from headrace.lib import lookup
from headrace.lib.columns.bags import Bags, Grid, bags_of
from headrace.lib.columns.base import CategoricalColumn, Features, check_key
from headrace.ops import array, basics, debugging, math, strings
from headrace.ops.io.features import VarLenFeature


def check_id_type(dtype: DType, key: str, what: str = "") -> None:
    if dtype is not dtypes.string and not dtype.is_integer:
        raise ValueError(
            f"column_name: {key}{what} dtype must be string or integer. dtype: {dtype!r}."
        )


def typed_bags(inputs: Features, key: str, dtype: DType) -> Bags:
    """The values of a feature, which must be strings or integers as `dtype` is."""
    feature = inputs.get(key)
    found = feature.dtype.base_dtype
    check_id_type(found, key, " input_tensor")
    if found.is_integer != dtype.is_integer:
        raise ValueError(
            f"Column dtype and SparseTensors dtype must be compatible. key: {key}, column dtype: "
            f"{dtype!r}, tensor dtype: {found!r}. Give the column the feature's dtype."
        )
    return bags_of(feature)


def as_text(values: Tensor) -> Tensor:
    return values if values.dtype is dtypes.string else strings.as_string(values)


def widened(values: Tensor) -> Tensor:
    return values if values.dtype is dtypes.string else math.cast(values, dtypes.int64)


@dataclass(frozen=True)
class _KeyedColumn(CategoricalColumn):
    key: str

    @property
    def name(self) -> str:
        return self.key

    @property
    def parse_example_spec(self) -> dict[str, Any]:
        return {self.key: VarLenFeature(self.dtype)}  # type: ignore[attr-defined]


@dataclass(frozen=True)
class HashedCategoricalColumn(_KeyedColumn):
    hash_bucket_size: int
    dtype: DType

    @property
    def num_buckets(self) -> int:
        return self.hash_bucket_size

    def identify(self, inputs: Features) -> Bags:
        return typed_bags(inputs, self.key, self.dtype).map(
            lambda values: strings.string_to_hash_bucket_fast(as_text(values), self.num_buckets)
        )


class _VocabularyColumn(_KeyedColumn):
    dtype: DType

    @abc.abstractmethod
    def _table(self, key_dtype: DType) -> Any: ...

    def identify(self, inputs: Features) -> Bags:
        bags = typed_bags(inputs, self.key, self.dtype).map(widened)
        return bags.map(self._table(bags.values.dtype.base_dtype).lookup)


@dataclass(frozen=True)
class VocabularyListCategoricalColumn(_VocabularyColumn):
    vocabulary_list: tuple[Any, ...]
    dtype: DType
    default_value: int
    num_oov_buckets: int

    @property
    def num_buckets(self) -> int:
        return len(self.vocabulary_list) + self.num_oov_buckets

    def _table(self, key_dtype: DType) -> Any:
        return lookup.index_table_from_tensor(
            self.vocabulary_list,
            self.num_oov_buckets,
            self.default_value,
            dtype=key_dtype,
            name="lookup",
        )


@dataclass(frozen=True)
class VocabularyFileCategoricalColumn(_VocabularyColumn):
    vocabulary_file: Any
    vocabulary_size: int
    num_oov_buckets: int
    dtype: DType
    default_value: int

    @property
    def num_buckets(self) -> int:
        return self.vocabulary_size + self.num_oov_buckets

    def _table(self, key_dtype: DType) -> Any:
        return lookup.index_table_from_file(
            self.vocabulary_file,
            self.num_oov_buckets,
            self.vocabulary_size,
            self.default_value,
            key_dtype=key_dtype,
            name="lookup",
        )


@dataclass(frozen=True)
class IdentityCategoricalColumn(_KeyedColumn):
    number_buckets: int
    default_value: int | None

    dtype = dtypes.int64

    @property
    def num_buckets(self) -> int:
        return self.number_buckets

    def identify(self, inputs: Features) -> Bags:
        feature = inputs.get(self.key)
        if not feature.dtype.is_integer:
            raise ValueError(f"Invalid input, not integer. key: {self.key} dtype: {feature.dtype}")
        bags = bags_of(feature).map(widened)
        ids = bags.values
        fits = (ids >= (-1 if isinstance(bags, Grid) else 0)) & (ids < self.num_buckets)
        if self.default_value is not None:
            return bags.map(lambda ids: array.where_v2(fits, ids, self.default_value))
        fault = [
            f"The feature {self.key!r} has an id outside [0, {self.num_buckets}). Raise "
            "num_buckets, or give the column a default_value. Its least and greatest ids:",
            math.reduce_min(ids),
            math.reduce_max(ids),
        ]
        with control_dependencies([debugging.Assert(math.reduce_all(fits), fault)]):
            return bags.map(basics.identity)


def categorical_column_with_hash_bucket(
    key: str, hash_bucket_size: int, dtype: Any = dtypes.string
) -> HashedCategoricalColumn:
    """Strings or integers, hashed into buckets."""
    if hash_bucket_size is None:
        raise ValueError(f"hash_bucket_size must be set. key: {key}")
    if hash_bucket_size < 1:
        raise ValueError(
            f"hash_bucket_size must be at least 1. hash_bucket_size: {hash_bucket_size}, key: {key}"
        )
    check_key(key)
    check_id_type(dtype := dtypes.as_dtype(dtype), key)
    return HashedCategoricalColumn(key, hash_bucket_size, dtype)


def _check_unknowns(key: str, num_oov_buckets: int, has_default: bool) -> None:
    if num_oov_buckets and has_default:
        raise ValueError(f"Can't specify both num_oov_buckets and default_value in {key}.")
    if num_oov_buckets < 0:
        raise ValueError(f"Invalid num_oov_buckets {num_oov_buckets} in {key}.")


def categorical_column_with_vocabulary_list(
    key: str,
    vocabulary_list: Iterable[Any],
    dtype: Any = None,
    default_value: int = -1,
    num_oov_buckets: int = 0,
) -> VocabularyListCategoricalColumn:
    """Each value's place in a list. Others are hashed to further ids, or get `default_value`."""
    check_key(key)
    words = () if vocabulary_list is None else tuple(vocabulary_list)
    if not words:
        raise ValueError(f"vocabulary_list {vocabulary_list} must be non-empty, column_name: {key}")
    if len(set(words)) != len(words):
        repeated = next(word for word in words if words.count(word) > 1)
        raise ValueError(f"Duplicate keys in vocabulary_list ({repeated!r}), column_name: {key}")
    _check_unknowns(key, num_oov_buckets or 0, default_value != -1)
    found = dtypes.as_dtype(np.array(words).dtype)
    check_id_type(found, key, " vocabulary")
    dtype = found if dtype is None else dtypes.as_dtype(dtype)
    check_id_type(dtype, key)
    if dtype.is_integer != found.is_integer:
        raise ValueError(
            f"dtype {dtype} and vocabulary dtype {found} do not match, column_name: {key}"
        )
    return VocabularyListCategoricalColumn(key, words, dtype, default_value, num_oov_buckets or 0)


def categorical_column_with_vocabulary_file(
    key: str,
    vocabulary_file: Any,
    vocabulary_size: int | None = None,
    num_oov_buckets: int = 0,
    default_value: int | None = None,
    dtype: Any = dtypes.string,
) -> VocabularyFileCategoricalColumn:
    """Each value's line in a file. Others are hashed to further ids, or get `default_value`."""
    check_key(key)
    if not vocabulary_file:
        raise ValueError(f"Missing vocabulary_file in {key}.")
    if vocabulary_size is None:
        if not gfile.Exists(vocabulary_file):
            raise ValueError(f"vocabulary_file in {key} does not exist: {vocabulary_file}")
        with gfile.GFile(vocabulary_file, "rb") as lines:
            vocabulary_size = sum(1 for _ in lines)
        logging.info("The vocabulary of %s has %d lines.", key, vocabulary_size)
    if vocabulary_size < 1:
        raise ValueError(f"Invalid vocabulary_size in {key}.")
    _check_unknowns(key, num_oov_buckets or 0, default_value is not None)
    check_id_type(dtype := dtypes.as_dtype(dtype), key)
    default = -1 if default_value is None else default_value
    return VocabularyFileCategoricalColumn(
        key, vocabulary_file, vocabulary_size, num_oov_buckets or 0, dtype, default
    )


def categorical_column_with_identity(
    key: str, num_buckets: int, default_value: int | None = None
) -> IdentityCategoricalColumn:
    """Integers that are ids already. One out of range gets `default_value`, or fails the run."""
    check_key(key)
    if num_buckets < 1:
        raise ValueError(f"num_buckets {num_buckets} < 1, column_name {key}")
    if default_value is not None and not 0 <= default_value < num_buckets:
        raise ValueError(
            f"default_value {default_value} not in range [0, {num_buckets}), column_name {key}"
        )
    return IdentityCategoricalColumn(key, num_buckets, default_value)
