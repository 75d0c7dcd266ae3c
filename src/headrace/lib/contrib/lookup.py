"""The table functions whose names or arguments differ in `tf.contrib.lookup`."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes
from headrace.lib import lookup
from headrace.lib.lookup import FastHashSpec, HasherSpec
from headrace.lib.signatures import like


def _given(mapping: Any) -> Any:
    if mapping is None:
        raise ValueError("mapping must be specified.")
    return mapping


def index_table_from_tensor(
    mapping: Any,
    num_oov_buckets: int = 0,
    default_value: Any = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: Any = dtypes.string,
    name: str | None = None,
) -> Any:
    """A table from each key of a vector to its place. Others get a bucket, or `default_value`."""
    options = num_oov_buckets, default_value, hasher_spec, dtype, name
    return lookup.index_table_from_tensor(_given(mapping), *options)


def index_to_string_table_from_tensor(
    mapping: Any, default_value: Any = "UNK", name: str | None = None
) -> lookup.StaticHashTable:
    """A table from each place in a vector to its string."""
    return lookup.index_to_string_table_from_tensor(_given(mapping), default_value, name)


@like(
    lookup.index_table_from_file, "key_dtype", "key_column_index", "value_column_index", "delimiter"
)
def string_to_index_table_from_file(**given: Any) -> Any:
    """The older name of `index_table_from_file`."""
    return lookup.index_table_from_file(**given)


@like(index_table_from_tensor, "dtype")
def string_to_index_table_from_tensor(**given: Any) -> Any:
    """The older name of `index_table_from_tensor`."""
    return index_table_from_tensor(**given)


def string_to_index(
    tensor: Any, mapping: Any, default_value: Any = -1, name: str | None = None
) -> Any:
    """Each string's place in `mapping`, through a table of its own."""
    return index_table_from_tensor(mapping, default_value=default_value, name=name).lookup(tensor)


def index_to_string(
    tensor: Any, mapping: Any, default_value: Any = "UNK", name: str | None = None
) -> Any:
    """The string at each place in `mapping`, through a table of its own."""
    return index_to_string_table_from_tensor(mapping, default_value, name).lookup(tensor)
