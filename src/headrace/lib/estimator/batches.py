"""Batches of arrays in memory, as tensors.

They come from a Python function, so the data stays out of the graph and needs no thread.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Operation, Tensor
from headrace.graph.values import to_strings
from headrace.ops.python_call import py_func
from headrace.ops.random.seeds import get_seed

_OP_NAME = "input_batch"


class Rows:
    """Deals out row numbers, a batch at a time, in a new order each epoch if shuffling."""

    def __init__(
        self, count: int, batch_size: int, epochs: int | None, shuffle: bool, span_epochs: bool
    ) -> None:
        if batch_size <= 0:
            raise ValueError(f"batch_size must be positive, not {batch_size}.")
        self._count, self._batch_size, self._span_epochs = count, batch_size, span_epochs
        self._epochs_left = np.inf if epochs is None else epochs
        seed = get_seed(None)
        self._random = np.random.default_rng(None if None in seed else seed) if shuffle else None  # type: ignore[arg-type]
        self._pending = np.zeros(0, np.int64)
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def take(self) -> np.ndarray:
        with self._lock:
            wanted = self._batch_size if self._span_epochs else 1
            while len(self._pending) < wanted and self._epochs_left > 0 and self._count:
                order = (np.arange if self._random is None else self._random.permutation)(
                    self._count
                )
                self._pending = np.concatenate([self._pending, order])
                self._epochs_left -= 1
            if not len(self._pending):
                raise StopIteration("End of sequence")
            size = self._batch_size
            taken, self._pending = self._pending[:size], self._pending[size:]
            return taken


def as_column(values: Any, name: Any) -> np.ndarray:
    """`values` as an array that a tensor can hold, with a row for each example."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"The rows of {name!r} differ in length. Pad them to one shape.") from None
    if not array.ndim:
        raise ValueError(f"{name!r} must have a row for each example, but it is {values!r}.")
    if array.dtype.kind in "mMV":
        raise TypeError(f"{name!r} holds {array.dtype}. Convert it to numbers or strings.")
    if array.dtype.kind not in "OSUT":
        return array
    array = array.astype(object)
    for index, item in enumerate(array.flat):
        if not isinstance(item, str | bytes):
            return _numbers(array, name, index)
    return to_strings(array)


def _numbers(objects: np.ndarray, name: Any, first_other: int) -> np.ndarray:
    """Objects that are all numbers, or all rows of them, are as good as an array of numbers."""
    row = np.unravel_index(first_other, objects.shape)[0]
    try:
        array = np.array(objects.tolist())
    except ValueError:
        raise ValueError(f"The rows of {name!r} differ in length. Pad them to one shape.") from None
    if array.dtype.kind in "biufc":
        return array
    raise TypeError(
        f"{name!r} must hold only strings or only numbers, but row {row} has "
        f"{objects.flat[first_other]!r}. Fill in missing values first, as with fillna('')."
    )


def is_batch(op: Operation) -> bool:
    return op.type == "PyFunc" and op.name.rpartition("/")[2].startswith(_OP_NAME)


def tensors_of(
    next_batch: Callable[[], list[np.ndarray]], samples: Sequence[np.ndarray], size: int | None
) -> list[Tensor]:
    """What `next_batch` gives in each run: arrays like `samples`, of `size` rows if it is known."""
    types = [dtypes.string if s.dtype == object else dtypes.as_dtype(s.dtype) for s in samples]
    tensors = py_func(next_batch, [], types, name=_OP_NAME)
    for tensor, sample in zip(tensors, samples, strict=True):
        tensor.set_shape([size, *sample.shape[1:]])
    return tensors


def batch_tensors(
    columns: Sequence[np.ndarray],
    batch_size: int,
    epochs: int | None,
    shuffle: bool,
    span_epochs: bool = True,
) -> list[Tensor]:
    """A batch of each column. Only the last one is short, or each epoch's if not `span_epochs`."""
    rows = Rows(len(columns[0]), batch_size, epochs, shuffle, span_epochs)

    def next_batch() -> list[np.ndarray]:
        taken = rows.take()
        return [column.take(taken, 0) for column in columns]

    return tensors_of(next_batch, columns, batch_size if epochs is None and span_epochs else None)
