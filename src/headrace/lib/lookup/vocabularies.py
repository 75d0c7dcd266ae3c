"""Tables between words and ids, with hashed buckets for words that they lack."""

from __future__ import annotations

from collections import namedtuple
from typing import Any

from headrace.base import dtypes
from headrace.graph import Operation, Tensor, constant, convert_to_tensor, is_tensor, name_scope
from headrace.graph.sparse import with_values
from headrace.lib.lookup.static import (
    KeyValueTensorInitializer,
    LookupInterface,
    StaticHashTable,
    TableInitializerBase,
    TextFileIdTableInitializer,
    TextFileIndex,
    TextFileStringTableInitializer,
)
from headrace.ops import array, basics, math, strings


class HasherSpec(namedtuple("HasherSpec", ["hasher", "key"])):
    """Which hash picks a bucket: "fasthash", "legacy", or "stronghash" with its key."""

    __slots__ = ()


FastHashSpec = HasherSpec("fasthash", None)


class StrongHashSpec(HasherSpec):
    """SipHash, under a key of two integers."""

    __slots__ = ()

    def __new__(cls, key: Any) -> Any:
        if len(key) != 2:
            raise ValueError(f"key must have size 2, got {len(key)}.")
        if not all(isinstance(word, int) for word in key):
            raise TypeError(f"Invalid key {key}. Must be unsigned integer values.")
        return super().__new__(cls, "stronghash", key)


class IdTableWithHashBuckets(LookupInterface):
    """`table`, with each key that it lacks hashed to one of `num_oov_buckets` further ids."""

    def __init__(
        self,
        table: Any,
        num_oov_buckets: int,
        hasher_spec: HasherSpec = FastHashSpec,
        name: str | None = None,
        key_dtype: Any = None,
    ) -> None:
        if key_dtype is None:
            key_dtype = dtypes.string if table is None else table.key_dtype
        super().__init__(key_dtype, dtypes.int64)
        if not (self.key_dtype.is_integer or self.key_dtype is dtypes.string):
            raise TypeError(f"Invalid key_dtype, expected integer or string, got {key_dtype}.")
        if table is not None:
            _check_id_table(table, self.key_dtype)
            self.resource_handle = table.resource_handle
        elif num_oov_buckets <= 0:
            raise ValueError("oov_buckets must be > 0 if no table is supplied.")
        if not isinstance(hasher_spec, HasherSpec):
            raise TypeError(f"hasher_spec must be of type HasherSpec, got {hasher_spec}")
        self._table, self._buckets, self._hasher = table, num_oov_buckets, hasher_spec
        self._name = name or ("hash_bucket" if table is None else table.name)

    @property
    def name(self) -> str:
        return self._name.rstrip("/").split("/")[-1]

    @property
    def initializer(self) -> Operation:
        return basics.no_op("init") if self._table is None else self._table.initializer

    init = initializer

    def size(self, name: str | None = None) -> Tensor:
        """The number of ids, the buckets included."""
        with name_scope(name, f"{self.name}_Size"):
            return self._known_count() + self._buckets

    def _known_count(self) -> Tensor:
        return constant(0, dtypes.int64) if self._table is None else self._table.size()

    def _bucket(self, words: Tensor, name: str) -> Tensor:
        hasher, key = self._hasher
        if hasher == "stronghash":
            return strings.string_to_hash_bucket_strong(words, self._buckets, key, name)
        if hasher == "legacy":
            return strings.string_to_hash_bucket(words, self._buckets, name)
        if hasher != "fasthash":
            raise ValueError(f"Unknown hasher {hasher}: use fasthash, legacy or stronghash.")
        return strings.string_to_hash_bucket_fast(words, self._buckets, name)

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The id of each key. Sparse keys give a sparse result."""
        wanted = words = self._key_tensor(keys)
        if self.key_dtype.is_integer:
            wanted = math.cast(wanted, dtypes.int64)
            words = strings.as_string(wanted)
        if not self._buckets:
            return with_values(keys, self._table.lookup(wanted, name))
        with name_scope(name, f"{self.name}_Lookup"):
            ids = self._bucket(words, "hash_bucket")
            if self._table is not None:
                known = self._table.lookup(wanted)
                is_known = math.not_equal(known, self._table.default_value)
                ids = array.where_v2(is_known, known, ids + self._known_count())
        return with_values(keys, ids)


def _check_id_table(table: Any, key_dtype: Any) -> None:
    if table.key_dtype not in (dtypes.int64, dtypes.string):
        raise TypeError(f"Invalid key dtype, expected int64 or string, but got {table.key_dtype}.")
    if table.key_dtype.is_integer != key_dtype.is_integer:
        raise TypeError(f"Invalid key dtype {key_dtype} for a table of {table.key_dtype}.")
    if table.value_dtype is not dtypes.int64:
        raise TypeError(f"Invalid value dtype, expected int64 but got {table.value_dtype}.")


class StaticVocabularyTable(IdTableWithHashBuckets):
    """Ids from `initializer`, and `num_oov_buckets` further ones for all other keys."""

    def __init__(
        self,
        initializer: TableInitializerBase | None,
        num_oov_buckets: int,
        lookup_key_dtype: Any = None,
        name: str | None = None,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError("oov_buckets must be > 0. For none, use StaticHashTable.")
        table = None if initializer is None else StaticHashTable(initializer, -1)
        super().__init__(table, num_oov_buckets, name=name, key_dtype=lookup_key_dtype)


def _check_file(vocabulary_file: Any, vocab_size: int | None) -> None:
    if not is_tensor(vocabulary_file) and not vocabulary_file:
        raise ValueError("vocabulary_file must be specified and must not be empty.")
    if vocab_size is not None and vocab_size < 1:
        raise ValueError(
            f"vocab_size must be greater than 0, got {vocab_size}. "
            f"vocabulary_file: {vocabulary_file}"
        )


def _id_table(
    initializer: TableInitializerBase, default: Any, buckets: int, hasher: HasherSpec, dtype: Any
) -> Any:
    if buckets < 0:
        raise ValueError(f"num_oov_buckets must be greater or equal than 0, got {buckets}.")
    table = StaticHashTable(initializer, default)
    if buckets or dtype is not table.key_dtype:
        return IdTableWithHashBuckets(table, buckets, hasher, key_dtype=dtype)
    return table


def _stored_type(dtype: Any) -> Any:
    if not (dtype.is_integer or dtype is dtypes.string):
        raise TypeError("Only integer and string keys are supported.")
    return dtypes.int64 if dtype.is_integer else dtype


def index_table_from_file(
    vocabulary_file: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: Any = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    key_dtype: Any = dtypes.string,
    name: str | None = None,
    key_column_index: int = TextFileIndex.WHOLE_LINE,
    value_column_index: int = TextFileIndex.LINE_NUMBER,
    delimiter: str = "\t",
) -> Any:
    """A table from each line of a file to its number. Others get a bucket, or `default_value`."""
    _check_file(vocabulary_file, vocab_size)
    key_dtype = dtypes.as_dtype(key_dtype)
    layout = key_column_index, value_column_index, vocab_size, delimiter
    with name_scope(name, "string_to_index"), name_scope(None, "hash_table"):
        initializer = TextFileIdTableInitializer(
            vocabulary_file, *layout, "table_init", _stored_type(key_dtype)
        )
        return _id_table(initializer, default_value, num_oov_buckets, hasher_spec, key_dtype)


def index_table_from_tensor(
    vocabulary_list: Any,
    num_oov_buckets: int = 0,
    default_value: Any = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: Any = dtypes.string,
    name: str | None = None,
) -> Any:
    """A table from each key of a vector to its place. Others get a bucket, or `default_value`."""
    if vocabulary_list is None:
        raise ValueError("vocabulary_list must be specified.")
    dtype = dtypes.as_dtype(dtype)
    stored = _stored_type(dtype)
    with name_scope(name, "string_to_index"):
        keys = convert_to_tensor(vocabulary_list)
        if keys.dtype.is_integer != dtype.is_integer:
            raise ValueError(
                f"Expected {'integer' if dtype.is_integer else 'non-integer'}, got {keys.dtype}. "
                "Pass the keys' type as `dtype`."
            )
        keys = math.cast(keys, stored) if dtype.is_integer else keys
        with name_scope(None, "hash_table"):
            initializer = KeyValueTensorInitializer(keys, _places(keys), stored, name="table_init")
            return _id_table(initializer, default_value, num_oov_buckets, hasher_spec, dtype)


def _places(vector: Tensor) -> Tensor:
    return math.cast(math.range(array.size(vector)), dtypes.int64)


def index_to_string_table_from_file(
    vocabulary_file: Any,
    vocab_size: int | None = None,
    default_value: Any = "UNK",
    name: str | None = None,
    key_column_index: int = TextFileIndex.LINE_NUMBER,
    value_column_index: int = TextFileIndex.WHOLE_LINE,
    delimiter: str = "\t",
) -> StaticHashTable:
    """A table from the number of each line of a file to its text."""
    _check_file(vocabulary_file, vocab_size)
    layout = key_column_index, value_column_index, vocab_size, delimiter
    with name_scope(name, "index_to_string"):
        initializer = TextFileStringTableInitializer(vocabulary_file, *layout, "table_init")
        return StaticHashTable(initializer, default_value)


def index_to_string_table_from_tensor(
    vocabulary_list: Any, default_value: Any = "UNK", name: str | None = None
) -> StaticHashTable:
    """A table from each place in a vector to its string."""
    if vocabulary_list is None:
        raise ValueError("vocabulary_list must be specified.")
    with name_scope(name, "index_to_string"):
        words = convert_to_tensor(vocabulary_list, dtypes.string)
        initializer = KeyValueTensorInitializer(_places(words), words, name="table_init")
        return StaticHashTable(initializer, default_value)
