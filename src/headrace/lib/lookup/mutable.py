"""Tables that a program changes as it runs, and that checkpoints hold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.graph import (
    GraphKeys,
    Op,
    Operation,
    Tensor,
    colocate_with,
    convert_to_tensor,
    get_default_graph,
    init_scope,
    name_scope,
)
from headrace.lib.lookup.static import LookupInterface
from headrace.lib.train.saving.saveables import SaveableObject, SaveSpec
from headrace.ops.lookup import tables


class _MutableTable(LookupInterface):
    _key_rank = 0

    def __init__(self, key_dtype: Any, value_dtype: Any, default_value: Any) -> None:
        super().__init__(key_dtype, value_dtype)
        with init_scope():
            self._default = convert_to_tensor(default_value, self.value_dtype, name="default_value")

    def _create(self, op: Op, inputs: Any, name: str, checkpoint: bool, **attrs: Any) -> None:
        with init_scope():
            graph = get_default_graph()
            self.resource_handle = op(
                *inputs,
                container=graph.scopes.container,
                use_node_name_sharing=checkpoint,
                key_dtype=self.key_dtype,
                value_dtype=self.value_dtype,
                name=name,
                **attrs,
            )
            if checkpoint:
                # TensorFlow saves under the name as given, and cannot save two that share one.
                taken = {other.name for other in graph.get_collection(GraphKeys.SAVEABLE_OBJECTS)}
                name = self.resource_handle.op.name if name in taken else name or self.name
                self.saveable = _TableSaveable(self, name)
                graph.add_to_collection(GraphKeys.SAVEABLE_OBJECTS, self.saveable)

    def _apply(self, op: Op, name: str | None, action: str, *inputs: Any, **attrs: Any) -> Any:
        scope = name_scope(name, f"{self.name}_lookup_table_{action}")
        with scope, colocate_with(self.resource_handle):
            return op(self.resource_handle, *inputs, **attrs)

    def lookup(self, keys: Any, name: str | None = None) -> Tensor:
        """The value of each key, or the default."""
        keys = convert_to_tensor(keys, self.key_dtype, name="keys")
        values = self._apply(tables.Find, name, "find", keys, self._default)
        batch = keys.shape[:-1] if self._key_rank else keys.shape
        values.set_shape(batch.concatenate(self._default.shape))
        return values

    def insert(self, keys: Any, values: Any, name: str | None = None) -> Operation:
        """An op that sets the value of each key."""
        keys = convert_to_tensor(keys, self.key_dtype, name="keys")
        values = convert_to_tensor(values, self.value_dtype, name="values")
        return self._apply(tables.Insert, name, "insert", keys, values)

    def remove(self, keys: Any, name: str | None = None) -> Operation:
        """An op that removes those of the keys that are present."""
        return self._apply(tables.Remove, name, "remove", self._key_tensor(keys))

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """All the keys, and their values."""
        types = {"Tkeys": self.key_dtype, "Tvalues": self.value_dtype}
        keys, values = self._apply(tables.Export, name, "export_values", **types)
        return keys, values


class _TableSaveable(SaveableObject):
    def __init__(self, table: _MutableTable, name: str) -> None:
        keys, values = table.export()
        specs = [SaveSpec(keys, "", f"{name}-keys"), SaveSpec(values, "", f"{name}-values")]
        super().__init__(table, specs, name)

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Operation:
        return self.op._apply(tables.Import, None, "restore", *restored_tensors)


class MutableHashTable(_MutableTable):
    """A table that starts empty. Its values have the shape of `default_value`."""

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
    ) -> None:
        super().__init__(key_dtype, value_dtype, default_value)
        if shape := self._default.dims:
            self._create(tables.MutableHashTableOfTensors, (), name, checkpoint, value_shape=shape)
        else:
            self._create(tables.MutableHashTable, (), name, checkpoint)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        keys, values = super().export(name)
        keys.set_shape([None])
        values.set_shape(keys.shape.concatenate(self._default.shape))
        return keys, values


class DenseHashTable(_MutableTable):
    """A mutable table whose keys may be vectors, shaped like `empty_key`.

    `empty_key` and `deleted_key` are never keys. `export` gives a row for every bucket, with
    `empty_key` in those that are free.
    """

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        empty_key: Any,
        deleted_key: Any,
        initial_num_buckets: int | None = None,
        name: str = "MutableDenseHashTable",
        checkpoint: bool = True,
    ) -> None:
        super().__init__(key_dtype, value_dtype, default_value)
        with init_scope():
            reserved = [convert_to_tensor(key, self.key_dtype) for key in (empty_key, deleted_key)]
        self._key_rank = reserved[0].shape.ndims or 0
        self._create(
            tables.MutableDenseHashTable,
            reserved,
            name,
            checkpoint,
            value_shape=self._default.shape,
            initial_num_buckets=initial_num_buckets,
        )

    insert_or_assign = _MutableTable.insert
    erase = _MutableTable.remove
