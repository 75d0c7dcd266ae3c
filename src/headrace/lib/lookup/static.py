"""Tables that are filled once, from tensors or from a file."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes, files
from headrace.base.shapes import TensorShape
from headrace.graph import (
    GraphKeys,
    Operation,
    Tensor,
    convert_to_tensor,
    get_default_graph,
    init_scope,
    is_tensor,
    name_scope,
)
from headrace.graph.sparse import values_of, with_values
from headrace.ops import basics
from headrace.ops.lookup import tables, vocabulary_files


def tables_initializer(name: str = "init_all_tables") -> Operation:
    """An op that fills every table made so far."""
    initializers = get_default_graph().get_collection(GraphKeys.TABLE_INITIALIZERS)
    return basics.group(initializers, name=name)


class LookupInterface:
    """What every table has."""

    resource_handle: Any = None

    def __init__(self, key_dtype: Any, value_dtype: Any) -> None:
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)

    @property
    def name(self) -> str:
        return self.resource_handle.op.name.split("/")[-1]

    def size(self, name: str | None = None) -> Tensor:
        """The number of entries."""
        with name_scope(name, f"{self.name}_Size", [self.resource_handle]):
            return tables.Size(self.resource_handle)

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define lookup().")

    def _key_tensor(self, keys: Any) -> Tensor:
        """`keys`, or a sparse tensor's values, which must be of the table's type."""
        keys = values_of(keys)
        if is_tensor(keys) and keys.dtype.base_dtype is not self.key_dtype:
            raise TypeError(
                f"Signature mismatch. Keys must be dtype {self.key_dtype}, got {keys.dtype}."
            )
        return convert_to_tensor(keys, self.key_dtype, name="keys")


def check_table_dtypes(table: LookupInterface, key_dtype: Any, value_dtype: Any) -> None:
    pairs = ("key", table.key_dtype, key_dtype), ("value", table.value_dtype, value_dtype)
    for role, expected, found in pairs:
        if found.base_dtype is not expected:
            raise TypeError(f"Invalid {role} dtype, expected {expected} but got {found}.")


class TableInitializerBase:
    """Where a static table's entries come from."""

    #: Tables whose initializers give the same name are one.
    _shared_name = ""

    def __init__(self, key_dtype: Any, value_dtype: Any) -> None:
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)

    def initialize(self, table: LookupInterface) -> Operation:
        """An op that fills `table`, which `tables_initializer` also runs."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize().")


class KeyValueTensorInitializer(TableInitializerBase):
    """Entries from two vectors."""

    def __init__(
        self,
        keys: Any,
        values: Any,
        key_dtype: Any = None,
        value_dtype: Any = None,
        name: str | None = None,
    ) -> None:
        with init_scope():
            self._keys = convert_to_tensor(keys, key_dtype, name="keys")
            self._values = convert_to_tensor(values, value_dtype, name="values")
        self._name = name or "key_value_init"
        super().__init__(self._keys.dtype.base_dtype, self._values.dtype.base_dtype)

    def initialize(self, table: LookupInterface) -> Operation:
        check_table_dtypes(table, self.key_dtype, self.value_dtype)
        self._keys.shape.with_rank(1).assert_is_compatible_with(self._values.shape)
        with name_scope(self._name, values=[table.resource_handle]):
            op = tables.Import(table.resource_handle, self._keys, self._values)
        op.graph.add_to_collection(GraphKeys.TABLE_INITIALIZERS, op)
        return op


class TextFileIndex:
    """What may stand in place of a column's number."""

    WHOLE_LINE = vocabulary_files.WHOLE_LINE
    LINE_NUMBER = vocabulary_files.LINE_NUMBER


class TextFileInitializer(TableInitializerBase):
    """An entry from each line of a file, or from its first `vocab_size` lines."""

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
    ) -> None:
        super().__init__(key_dtype, value_dtype)
        if not is_tensor(filename) and not filename:
            raise ValueError(f"Filename required for {name or 'a TextFileInitializer'}.")
        for role, index, dtype in [
            ("Key", key_index, self.key_dtype),
            ("Value", value_index, self.value_dtype),
        ]:
            if index < TextFileIndex.WHOLE_LINE:
                raise ValueError(f"Invalid {role.lower()} index {index}.")
            needed = {TextFileIndex.LINE_NUMBER: dtypes.int64}.get(index, dtype)
            if index == TextFileIndex.WHOLE_LINE and not (role == "Key" and dtype.is_integer):
                needed = dtypes.string
            if dtype is not needed:
                raise ValueError(
                    f"Signature mismatch. {role}s must be dtype {needed}, got {dtype}."
                )
        if vocab_size is not None and vocab_size <= 0:
            raise ValueError(f"Invalid vocab_size {vocab_size}.")
        self._filename = filename if is_tensor(filename) else files.as_path(filename)
        self._name = name
        self._layout: dict[str, Any] = {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": vocab_size,
            "delimiter": delimiter,
        }
        if not is_tensor(filename):
            kinds = self.key_dtype.name, self.value_dtype.name
            facts = ["hash_table", self._filename, *self._layout.values(), *kinds]
            self._shared_name = "_".join(map(str, facts))

    def initialize(self, table: LookupInterface) -> Operation:
        check_table_dtypes(table, self.key_dtype, self.value_dtype)
        with name_scope(self._name, "text_file_init", [table.resource_handle]):
            filename = convert_to_tensor(self._filename, dtypes.string, name="asset_filepath")
            op = tables.InitializeFromTextFile(table.resource_handle, filename, **self._layout)
        op.graph.add_to_collection(GraphKeys.TABLE_INITIALIZERS, op)
        if filename.op.type == "Const":
            op.graph.add_to_collection(GraphKeys.ASSET_FILEPATHS, filename)
        return op


class TextFileStringTableInitializer(TextFileInitializer):
    """From ids to strings: by default, from each line's number to its text."""

    def __init__(
        self,
        filename: Any,
        key_column_index: int = TextFileIndex.LINE_NUMBER,
        value_column_index: int = TextFileIndex.WHOLE_LINE,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str = "text_file_string_table_init",
    ) -> None:
        columns = dtypes.int64, key_column_index, dtypes.string, value_column_index
        super().__init__(filename, *columns, vocab_size, delimiter, name)


class TextFileIdTableInitializer(TextFileInitializer):
    """From keys to ids: by default, from each line's text to its number."""

    def __init__(
        self,
        filename: Any,
        key_column_index: int = TextFileIndex.WHOLE_LINE,
        value_column_index: int = TextFileIndex.LINE_NUMBER,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str = "text_file_id_table_init",
        key_dtype: Any = dtypes.string,
    ) -> None:
        columns = key_dtype, key_column_index, dtypes.int64, value_column_index
        super().__init__(filename, *columns, vocab_size, delimiter, name)


class InitializableLookupTableBase(LookupInterface):
    """A table that an initializer fills. A subclass gives `_create_resource`."""

    def __init__(self, default_value: Any, initializer: TableInitializerBase) -> None:
        super().__init__(initializer.key_dtype, initializer.value_dtype)
        with init_scope():
            self.default_value = convert_to_tensor(default_value, self.value_dtype)
            self.default_value.shape.merge_with(TensorShape([]))
            self.resource_handle = self._create_resource()
            self.initializer = self.init = initializer.initialize(self)

    def _create_resource(self) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define _create_resource().")

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value of each key, or the default. Sparse keys give a sparse result."""
        with name_scope(name, f"{self.name}_Lookup"):
            wanted = self._key_tensor(keys)
            values = tables.Find(self.resource_handle, wanted, self.default_value)
        values.set_shape(wanted.shape)
        return with_values(keys, values)


class StaticHashTable(InitializableLookupTableBase):
    """A table that never changes once `initializer`, or `tables_initializer()`, has run."""

    _shared_name: str | None = None

    def __init__(
        self, initializer: TableInitializerBase, default_value: Any, name: str | None = None
    ) -> None:
        self._name = name or "hash_table"
        self._shared_name = self._shared_name or initializer._shared_name
        super().__init__(default_value, initializer)

    def _create_resource(self) -> Tensor:
        return tables.HashTable(
            container=get_default_graph().scopes.container,
            shared_name=self._shared_name,
            # Without a name of its own, TensorFlow would make one table for each use in a dataset.
            use_node_name_sharing=not self._shared_name,
            key_dtype=self.key_dtype,
            value_dtype=self.value_dtype,
            name=self._name,
        )

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """All the keys, and their values."""
        with name_scope(name, f"{self.name}_Export", [self.resource_handle]):
            keys, values = tables.Export(
                self.resource_handle, Tkeys=self.key_dtype, Tvalues=self.value_dtype
            )
        keys.set_shape([None])
        values.set_shape([None])
        return keys, values


class HashTable(StaticHashTable):
    """`StaticHashTable`. Those with one `shared_name` are the same table."""

    def __init__(
        self,
        initializer: TableInitializerBase,
        default_value: Any,
        shared_name: str | None = None,
        name: str | None = None,
    ) -> None:
        self._shared_name = shared_name
        super().__init__(initializer, default_value, name)
