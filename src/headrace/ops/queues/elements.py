"""Tensors to the elements of a queue, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.base.dtypes import DType
from headrace.graph import Array, dims
from headrace.ops.queues.buffers import Element


class Layout:
    """The type of each component and, if the queue was given them, the shapes."""

    def __init__(self, types: Sequence[DType], shapes: Sequence[Any]) -> None:
        self.types, self.shapes = list(types), list(shapes)

    def check_types(self, types: Sequence[DType]) -> None:
        if list(types) != self.types:
            held, given = ([dtype.name for dtype in group] for group in (self.types, types))
            raise errors.InvalidArgumentError.of(
                f"Type mismatch in tuple: the queue holds {held}, not {given}."
            )

    def _check(self, index: int, shape: tuple[int, ...], leading: tuple[int, ...] = ()) -> None:
        if not self.shapes or shape == (expected := (*leading, *self.shapes[index])):
            return
        if len(shape) != len(expected) or any(map(_differ, expected, shape)):
            raise errors.InvalidArgumentError.of(
                f"Shape mismatch in tuple component {index}. Expected {dims.show(expected)}, got "
                f"{dims.show(shape)}. Resize or pad the elements to one shape, or batch them with "
                "dynamic_pad=True."
            )

    def element(self, components: Sequence[Array]) -> Element:
        """Copied, since an array may belong to the program that fed it."""
        for index, value in enumerate(components):
            self._check(index, value.shape)
        return tuple(value.copy() if value.ndim else value[()] for value in components)

    def elements(self, batches: Sequence[Array], copy: bool = True) -> list[Element]:
        """Without `copy`, an element that stays long keeps its whole batch alive."""
        count = batches[0].shape[:1]
        for index, batch in enumerate(batches):
            self._check(index, batch.shape, count)
            if not count or batch.shape[:1] != count:
                shapes = ", ".join(dims.show(other.shape) for other in batches)
                raise errors.InvalidArgumentError.of(
                    f"All input tensors must have the same size in the 0th dimension: {shapes}."
                )
        if not copy:
            return list(zip(*map(np.ascontiguousarray, batches), strict=True))
        rows = (map(np.ndarray.copy, batch) if batch.ndim > 1 else batch for batch in batches)
        return list(zip(*rows, strict=True))

    def batches(self, elements: Sequence[Element]) -> list[Array]:
        columns = list(zip(*elements, strict=True)) or [()] * len(self.types)
        return list(map(self._batch, columns, self.types, self.shapes))

    def _batch(self, values: Sequence[Any], dtype: DType, shape: Any) -> Array:
        if shape and None not in shape and np.dtype(dtype.numpy).kind in "biuf":
            joined = bytearray().join(values)  # three times as fast as NumPy's stacking
            return np.frombuffer(joined, dtype.numpy).reshape(len(values), *shape)
        if None not in shape:
            return np.array(values, dtype.numpy).reshape(len(values), *shape)
        least = [size or 0 for size in shape]
        sizes = np.max([least, *(value.shape for value in values)], 0)
        batch = np.zeros((len(values), *sizes), dtype.numpy)
        if batch.dtype == object:
            batch.fill(b"")
        for row, value in zip(batch, values, strict=True):
            row[tuple(map(slice, value.shape))] = value
        return batch


def _differ(expected: int | None, size: int) -> bool:
    return expected is not None and expected != size
