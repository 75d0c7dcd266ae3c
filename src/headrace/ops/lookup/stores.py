"""What a table's handle holds at run time."""

from __future__ import annotations

import itertools
import threading
from math import prod
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.base.dtypes import DType
from headrace.ops.strings import hashes
from headrace.ops.strings.elements import collect

_invalid = errors.InvalidArgumentError.of


class Store:
    """A mutable table. Keys and values that are vectors are kept as tuples."""

    key_shape: tuple[int, ...] = ()

    def __init__(self, key_dtype: DType, value_dtype: DType, value_shape: Any = ()) -> None:
        self.key_dtype, self.value_dtype = key_dtype, value_dtype
        self.value_shape = tuple(value_shape)
        self._entries: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self._entries)

    def find(self, keys: np.ndarray, default: np.ndarray) -> np.ndarray:
        if default.shape != self.value_shape:
            raise _invalid(
                f"Expected shape {list(self.value_shape)} for default value, "
                f"got {list(default.shape)}"
            )
        wanted, missing = self._keys(keys), self._values(default)[0]
        with self._lock:
            found = list(map(self._entries.get, wanted, itertools.repeat(missing)))
        return _array(found, self._batch_shape(keys), self.value_shape, self.value_dtype)

    def insert(self, keys: np.ndarray, values: np.ndarray) -> None:
        pairs = self._pairs(keys, values)
        with self._lock:
            self._entries.update(pairs)

    def remove(self, keys: np.ndarray) -> None:
        unwanted = self._keys(keys)
        with self._lock:
            for key in unwanted:
                self._entries.pop(key, None)

    def replace(self, keys: np.ndarray, values: np.ndarray) -> None:
        """Hold what `export` gave, and nothing else."""
        entries = dict(self._pairs(keys, values))
        with self._lock:
            self._entries = entries

    def export(self) -> tuple[np.ndarray, np.ndarray]:
        with self._lock:
            keys, values = list(self._entries), list(self._entries.values())
        return (
            _array(keys, (len(keys),), self.key_shape, self.key_dtype),
            _array(values, (len(keys),), self.value_shape, self.value_dtype),
        )

    def _batch_shape(self, keys: np.ndarray) -> tuple[int, ...]:
        rank = keys.ndim - len(self.key_shape)
        if rank < 0 or keys.shape[rank:] != self.key_shape:
            raise _invalid(
                f"Input key shape {list(keys.shape)} must end with the table's key shape "
                f"{list(self.key_shape)}"
            )
        return keys.shape[:rank]

    def _keys(self, keys: np.ndarray) -> list[Any]:
        self._batch_shape(keys)
        return _items(keys, self.key_shape, self.key_dtype, "Key")

    def _values(self, values: np.ndarray) -> list[Any]:
        return _items(values, self.value_shape, self.value_dtype, "Value")

    def _pairs(self, keys: np.ndarray, values: np.ndarray) -> list[tuple[Any, Any]]:
        expected = self._batch_shape(keys) + self.value_shape
        if values.shape != expected:
            raise _invalid(f"Expected shape {list(expected)} for value, got {list(values.shape)}")
        return list(zip(self._keys(keys), self._values(values), strict=True))


def _items(array: np.ndarray, shape: tuple[int, ...], dtype: DType, role: str) -> list[Any]:
    if array.dtype != dtype.numpy:
        raise _invalid(f"{role} must be type {dtype.name} but got {array.dtype}")
    if not shape:
        return array.ravel().tolist()
    return list(map(tuple, array.reshape(-1, prod(shape)).tolist()))


def _array(items: Any, batch: tuple[int, ...], shape: tuple[int, ...], dtype: DType) -> np.ndarray:
    flat = itertools.chain.from_iterable(items) if shape else items
    return collect(flat, batch + shape, dtype.numpy)


class StaticStore(Store):
    """A table that is filled once. Filling it again with the same entries does nothing."""

    _is_filled = False

    def find(self, keys: np.ndarray, default: np.ndarray) -> np.ndarray:
        if not self._is_filled:
            raise errors.FailedPreconditionError.of(
                "Table not initialized. Run tf.tables_initializer() first: "
                "tf.global_variables_initializer() leaves tables out."
            )
        return super().find(keys, default)

    def replace(self, keys: np.ndarray, values: np.ndarray) -> None:
        entries: dict[Any, Any] = {}
        for key, value in self._pairs(keys, values):
            if entries.setdefault(key, value) is not value and entries[key] != value:
                shown = key.decode(errors="replace") if isinstance(key, bytes) else key
                raise errors.FailedPreconditionError.of(
                    f"HashTable has different value for same key. Key {shown} has "
                    f"{entries[key]!r} and trying to add value {value!r}. Remove the repeated key."
                )
        with self._lock:
            if self._is_filled and entries != self._entries:
                raise errors.FailedPreconditionError.of(
                    "Table already initialized, with different data. A static table cannot "
                    "change: use a MutableHashTable, or a new session."
                )
            self._entries, self._is_filled = entries, True


class DenseStore(Store):
    """A table that is saved as TensorFlow's open-addressed array, which it restores unexamined."""

    def __init__(
        self, empty: np.ndarray, deleted: np.ndarray, buckets: int, load: float, *kinds: Any
    ) -> None:
        super().__init__(*kinds)
        if buckets < 4 or buckets & (buckets - 1):
            raise _invalid(f"Number of buckets must be at least 4 and a power of 2, got: {buckets}")
        if empty.shape != deleted.shape:
            raise _invalid(
                "Empty and deleted keys must have same shape, got shapes: "
                f"{list(empty.shape)} and {list(deleted.shape)}"
            )
        self.key_shape, self._buckets, self._load = empty.shape, buckets, load
        (self._empty,), (self._deleted,) = super()._keys(empty), super()._keys(deleted)
        if self._empty == self._deleted:
            raise _invalid("Empty and deleted keys cannot be equal")

    def _keys(self, keys: np.ndarray) -> list[Any]:
        items = super()._keys(keys)
        for role, reserved in ("empty_key", self._empty), ("deleted_key", self._deleted):
            if reserved in items:
                raise _invalid(
                    f"Using the {role} as a table key is not allowed: {reserved!r} is reserved."
                )
        return items

    def insert(self, keys: np.ndarray, values: np.ndarray) -> None:
        with self._lock:
            while len(self) + prod(self._batch_shape(keys)) > self._buckets * self._load:
                self._buckets *= 2
            super().insert(keys, values)

    def replace(self, keys: np.ndarray, values: np.ndarray) -> None:
        count = len(keys)
        keys, values = (
            keys.reshape(count, *self.key_shape),
            values.reshape(count, *self.value_shape),
        )
        reserved = self._empty, self._deleted
        is_used = np.array([key not in reserved for key in super()._keys(keys)], bool)
        with self._lock:
            super().replace(keys[is_used], values[is_used])
            self._buckets = count

    def export(self) -> tuple[np.ndarray, np.ndarray]:
        with self._lock:
            (keys, values), count = super().export(), self._buckets
        keys = keys.reshape(len(keys), prod(self.key_shape))
        slots = _slots(keys, count)
        key_buckets = _array([self._empty] * count, (count,), self.key_shape, self.key_dtype)
        key_buckets = key_buckets.reshape(count, -1)
        blank = b"" if values.dtype == object else 0
        value_buckets = np.full((count, prod(self.value_shape)), blank, values.dtype)
        key_buckets[slots] = keys
        value_buckets[slots] = values.reshape(len(values), value_buckets.shape[1])
        return key_buckets, value_buckets


def _slots(keys: np.ndarray, count: int) -> list[int]:
    """Each row's bucket: that of its hash or, by steps of 1, 2, 3..., the first free one."""
    parts = hashes.murmur(keys) if keys.dtype == object else keys.astype(np.uint64)
    combined = parts[:, 0]
    if parts.shape[1] > 1:
        combined = np.zeros(len(keys), np.uint64)
        for column in parts.T:
            combined ^= column + np.uint64(0x9E3779B97F4A7800) + (combined << 10) + (combined >> 4)
    taken: dict[int, None] = {}
    for slot in (combined % count).tolist():
        step = 0
        while slot in taken:
            step += 1
            slot = (slot + step) % count
        taken[slot] = None
    return list(taken)
