"""The ops that make, fill, change and read tables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.base import errors, files
from headrace.graph import Array, Context, Dims, Fact, Namespace, Op, Operation, dims
from headrace.graph.kernels import boxed, resource_key
from headrace.graph.storage import uncaptured
from headrace.ops.lookup import vocabulary_files
from headrace.ops.lookup.stores import DenseStore, StaticStore, Store


def _table(name: str, inputs: str, attrs: str, create: Callable[..., Store]) -> Op:
    op = Op(
        f"{name}({inputs}*, container: str = '', shared_name: str = '', use_node_name_sharing:"
        f" bool = False, key_dtype: type, value_dtype: type, {attrs}) -> table_handle: resource",
        stateful=True,
    )
    op.shape(lambda *inputs: ())

    @op.numpy
    def kernel(xp: Namespace, *inputs: Array, op: Operation, context: Context) -> Array:
        attrs, name = op.attrs, op.attrs["shared_name"] or op.name
        kinds = attrs["key_dtype"], attrs["value_dtype"], attrs.get("value_shape", ())
        store = context.resource(resource_key("table", op), lambda: create(attrs, inputs, *kinds))
        xp.check(
            (store.key_dtype, store.value_dtype) == kinds[:2],
            f"Conflicting key/value dtypes for the tables that share the name {name!r}",
        )
        return boxed(store)

    return op.no_gradient()


HashTable = _table("HashTableV2", "", "", lambda attrs, inputs, *kinds: StaticStore(*kinds))
MutableHashTable = _table("MutableHashTableV2", "", "", lambda attrs, inputs, *kinds: Store(*kinds))
MutableHashTableOfTensors = _table(
    "MutableHashTableOfTensorsV2",
    "",
    "value_shape: shape = ()",
    lambda attrs, inputs, *kinds: Store(*kinds),
)
MutableDenseHashTable = _table(
    "MutableDenseHashTableV2",
    "empty_key: key_dtype, deleted_key: key_dtype, ",
    "value_shape: shape = (), initial_num_buckets: int = 131072, max_load_factor: float = 0.8",
    lambda attrs, inputs, *kinds: DenseStore(
        inputs[0], inputs[1], attrs["initial_num_buckets"], attrs["max_load_factor"], *kinds
    ),
)


def _is_fixed(op: Operation) -> bool:
    """Whether the table that `op` reads cannot change."""
    return uncaptured(op.inputs[0]).op.definition is HashTable


def _method(name: str, arguments: str, method: str, results: str = "", **traits: Any) -> Op:
    """An op that calls a method of the table's `Store`."""
    signature = f"{name}(table_handle: resource, {arguments}){results and f' -> {results}'}"
    op = Op(signature, stateful=True, **traits).no_gradient()
    op.numpy(lambda xp, handle, *inputs: getattr(handle[()], method)(*inputs))
    return op


Find = _method(
    "LookupTableFindV2",
    "keys: Tin, default_value: Tout",
    "find",
    "values: Tout",
    any_order=_is_fixed,
    elementwise=True,
    shared=["table_handle", "default_value"],
)
Insert = _method("LookupTableInsertV2", "keys: Tin, values: Tout", "insert")
Remove = _method("LookupTableRemoveV2", "keys: Tin", "remove")
Import = _method("LookupTableImportV2", "keys: Tin, values: Tout", "replace")
Initialize = _method("InitializeTableV2", "keys: Tkey, values: Tval", "replace")
Export = _method(
    "LookupTableExportV2", "*, Tkeys: type, Tvalues: type", "export", "keys: Tkeys, values: Tvalues"
)
Size = _method("LookupTableSizeV2", "", "__len__", "size: int64", any_order=_is_fixed)
Size.shape(lambda handle: ())

InitializeFromTextFile = Op(
    "InitializeTableFromTextFileV2(table_handle: resource, filename: string, *, key_index: int,"
    " value_index: int, vocab_size: int = -1, delimiter: str = '\\t')",
    stateful=True,
).no_gradient()


@InitializeFromTextFile.shape
def _one_file(handle: Fact, filename: Fact) -> Dims:
    return dims.with_rank(filename.dims, 0, "Shape of filename")


@InitializeFromTextFile.numpy
def _fill_from_file(
    xp: Namespace,
    handle: Array,
    filename: Array,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: str,
) -> None:
    store, path, separator = handle[()], files.as_path(filename.item()), delimiter.encode()
    xp.check(bool(path), "filename cannot be empty.")
    xp.check(len(separator) == 1, "delimiter should be only 1 char")
    lines = vocabulary_files.read_lines(path, vocab_size)
    columns: Any = (key_index, store.key_dtype), (value_index, store.value_dtype)
    arrays = [vocabulary_files.read_column(path, lines, c, separator, t) for c, t in columns]
    try:
        store.replace(*arrays)
    except errors.FailedPreconditionError as error:
        raise errors.FailedPreconditionError.of(f"{error.message} The file is {path}.") from None
