"""What a table's handle holds at run time."""

from __future__ import annotations

import threading
from math import prod
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.base.dtypes import DType
from headrace.native.hashes import murmur
from headrace.native.numbering import Numbering
from headrace.ops.strings import hashes

_invalid = errors.InvalidArgumentError.of


class _Entries:
    """Values by the numbers of their keys. A removed key keeps its number."""

    def __init__(self, keys: np.ndarray, values: np.ndarray) -> None:
        self.numbering = Numbering(keys.dtype, keys.shape[1])
        self.values = np.zeros((1, *values.shape[1:]), values.dtype)
        self.is_held, self.count = np.zeros(1, bool), 0
        self.insert(keys, values)

    def find(self, keys: np.ndarray, default: np.ndarray) -> np.ndarray:
        numbers = self.numbering.find(keys)
        if self.count < self.numbering.count:
            numbers *= self.is_held[numbers]
        self.values[:1] = default
        return self.values.take(numbers, 0)

    def insert(self, keys: np.ndarray, values: np.ndarray) -> None:
        known = self.numbering.count
        numbers = self.numbering.add(keys)
        if extra := len(self.numbering.keys) - len(self.values):
            self.values, self.is_held = (
                np.concatenate([x, np.zeros((extra, *x.shape[1:]), x.dtype)])
                for x in (self.values, self.is_held)
            )
        if self.count < known:
            self.count += len(np.unique(numbers[~self.is_held[numbers]]))
        else:
            self.count = self.numbering.count
        self.values[numbers], self.is_held[numbers] = values, True

    def remove(self, keys: np.ndarray) -> None:
        numbers = self.numbering.find(keys)
        self.count -= len(np.unique(numbers[self.is_held[numbers]]))
        self.is_held[numbers] = False

    def held(self) -> tuple[np.ndarray, np.ndarray]:
        return self.numbering.keys[self.is_held], self.values[self.is_held]


class Store:
    """A mutable table."""

    def __init__(
        self, key_dtype: DType, value_dtype: DType, value_shape: Any = (), key_shape: Any = ()
    ) -> None:
        self.key_dtype, self.value_dtype = key_dtype, value_dtype
        self.key_shape, self.value_shape = tuple(key_shape), tuple(value_shape)
        self._entries = _Entries(
            np.empty((0, prod(key_shape)), key_dtype.numpy),
            np.empty((0, *value_shape), value_dtype.numpy),
        )
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return self._entries.count

    def find(self, keys: np.ndarray, default: np.ndarray) -> np.ndarray:
        if default.shape != self.value_shape:
            raise _invalid(
                f"Expected shape {list(self.value_shape)} for default value, "
                f"got {list(default.shape)}"
            )
        wanted = self._keys(keys)
        _check_type(default, self.value_dtype, "Value")
        with self._lock:
            found = self._entries.find(wanted, default)
        return found.reshape(self._batch_shape(keys) + self.value_shape)

    def insert(self, keys: np.ndarray, values: np.ndarray) -> None:
        pairs = self._pairs(keys, values)
        with self._lock:
            self._entries.insert(*pairs)

    def remove(self, keys: np.ndarray) -> None:
        unwanted = self._keys(keys)
        with self._lock:
            self._entries.remove(unwanted)
            if 2 * len(self) < self._entries.numbering.count:
                self._entries = _Entries(*self._entries.held())

    def replace(self, keys: np.ndarray, values: np.ndarray) -> None:
        """Hold what `export` gave, and nothing else."""
        entries = _Entries(*self._pairs(keys, values))
        with self._lock:
            self._entries = entries

    def export(self) -> tuple[np.ndarray, np.ndarray]:
        with self._lock:
            keys, values = self._entries.held()
        return keys.reshape(len(keys), *self.key_shape), values

    def _batch_shape(self, keys: np.ndarray) -> tuple[int, ...]:
        rank = keys.ndim - len(self.key_shape)
        if rank < 0 or keys.shape[rank:] != self.key_shape:
            raise _invalid(
                f"Input key shape {list(keys.shape)} must end with the table's key shape "
                f"{list(self.key_shape)}"
            )
        return keys.shape[:rank]

    def _keys(self, keys: np.ndarray) -> np.ndarray:
        """As a matrix, with a row for each."""
        count = prod(self._batch_shape(keys))
        _check_type(keys, self.key_dtype, "Key")
        return keys.reshape(count, prod(self.key_shape))

    def _pairs(self, keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        expected = self._batch_shape(keys) + self.value_shape
        if values.shape != expected:
            raise _invalid(f"Expected shape {list(expected)} for value, got {list(values.shape)}")
        rows = self._keys(keys)
        _check_type(values, self.value_dtype, "Value")
        return rows, values.reshape(len(rows), *self.value_shape)


def _check_type(array: np.ndarray, dtype: DType, role: str) -> None:
    if array.dtype != dtype.numpy:
        raise _invalid(f"{role} must be type {dtype.name} but got {array.dtype}")


def _differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One NaN is like another."""
    return (first != second) & ((first == first) | (second == second))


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
        keys, values = self._pairs(keys, values)
        entries = _Entries(keys, values)
        if entries.count < len(keys):
            numbers = entries.numbering.find(keys)
            firsts = values[np.unique(numbers, return_index=True)[1][numbers - 1]]
            if (is_other := _differ(firsts, values)).any():
                key, had, value = (x.item(is_other.argmax()) for x in (keys, firsts, values))
                shown = key.decode(errors="replace") if isinstance(key, bytes) else key
                raise errors.FailedPreconditionError.of(
                    f"HashTable has different value for same key. Key {shown} has {had!r} and "
                    f"trying to add value {value!r}. Remove the repeated key."
                )
        with self._lock:
            if self._is_filled and not self._has_only(keys, values, entries.count):
                raise errors.FailedPreconditionError.of(
                    "Table already initialized, with different data. A static table cannot "
                    "change: use a MutableHashTable, or a new session."
                )
            self._entries, self._is_filled = entries, True

    def _has_only(self, keys: np.ndarray, values: np.ndarray, count: int) -> bool:
        numbers = self._entries.numbering.find(keys)
        is_same = numbers.all() and not _differ(self._entries.values[numbers], values).any()
        return bool(is_same) and count == len(self)


class DenseStore(Store):
    """A table that is saved as TensorFlow's open-addressed array, which it restores unexamined."""

    def __init__(
        self, empty: np.ndarray, deleted: np.ndarray, buckets: int, load: float, *kinds: Any
    ) -> None:
        key_dtype, value_dtype, value_shape = kinds
        super().__init__(key_dtype, value_dtype, value_shape, empty.shape)
        if buckets < 4 or buckets & (buckets - 1):
            raise _invalid(f"Number of buckets must be at least 4 and a power of 2, got: {buckets}")
        if empty.shape != deleted.shape:
            raise _invalid(
                "Empty and deleted keys must have same shape, got shapes: "
                f"{list(empty.shape)} and {list(deleted.shape)}"
            )
        self._buckets, self._load = buckets, load
        self._empty, self._deleted = super()._keys(empty).copy(), super()._keys(deleted).copy()
        if (self._empty == self._deleted).all():
            raise _invalid("Empty and deleted keys cannot be equal")

    def _keys(self, keys: np.ndarray) -> np.ndarray:
        rows = super()._keys(keys)
        for role, reserved in ("empty_key", self._empty), ("deleted_key", self._deleted):
            if (rows == reserved).all(1).any():
                shown = reserved.reshape(self.key_shape).tolist()
                raise _invalid(
                    f"Using the {role} as a table key is not allowed: {shown!r} is reserved."
                )
        return rows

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
        rows = super()._keys(keys)
        is_used = (rows != self._empty).any(1) & (rows != self._deleted).any(1)
        with self._lock:
            super().replace(keys[is_used], values[is_used])
            self._buckets = count

    def export(self) -> tuple[np.ndarray, np.ndarray]:
        with self._lock:
            (keys, values), count = super().export(), self._buckets
        keys = keys.reshape(len(keys), prod(self.key_shape))
        slots = _slots(keys, count)
        key_buckets = self._empty.repeat(count, 0)
        blank = b"" if values.dtype == object else 0
        value_buckets = np.full((count, prod(self.value_shape)), blank, values.dtype)
        key_buckets[slots] = keys
        value_buckets[slots] = values.reshape(len(values), value_buckets.shape[1])
        return key_buckets, value_buckets


def _slots(keys: np.ndarray, count: int) -> list[int]:
    """Each row's bucket: that of its hash or, by steps of 1, 2, 3..., the first free one."""
    parts = hashes.of_strings(keys, murmur) if keys.dtype == object else keys.astype(np.uint64)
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
