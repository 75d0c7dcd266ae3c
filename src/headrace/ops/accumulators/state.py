"""An accumulator at run time."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.base.dtypes import DType
from headrace.base.shapes import as_shape
from headrace.graph import Array, Context, Dims, dims


def _require(is_fitting: bool, problem: str) -> None:
    if not is_fitting:
        raise errors.InvalidArgumentError.of(problem)


def _require_shape(what: str, found: Dims, expected: Dims) -> None:
    if not as_shape(expected).is_compatible_with(found):
        raise errors.InvalidArgumentError.of(
            f"Shape mismatch: expected {what} {dims.show(expected)}, got {dims.show(found)}."
        )


class Accumulator:
    """Counts the gradients of the current step. A subclass sums them."""

    def __init__(self, dtype: DType, shape: Dims, reduction_type: str) -> None:
        self.dtype, self.shape, self.reduction_type = dtype, shape, reduction_type
        self.count = self.step = 0
        self._changed = threading.Condition()

    def set_step(self, step: int) -> None:
        with self._changed:
            self.step = step

    def apply(self, local_step: int, *gradient: Any) -> None:
        """Add a gradient, unless it was computed before the current step."""
        with self._changed:
            if local_step >= self.step:
                self._add(*gradient)
                self.count += 1
                self._changed.notify_all()

    def take(self, required: int, context: Context) -> Any:
        """Wait for `required` gradients, give the result of all, and go on to the next step."""
        _require(required > 0, f"Argument num_required must be positive, but was {required}")
        with self._changed:
            context.wait(self._changed, lambda: self.count >= required)
            result = self._drain()
            self.count, self.step = 0, self.step + 1
            return result

    def _reduced(self, total: Array, counts: Any) -> Array:
        if self.reduction_type == "SUM":
            return total
        return np.asarray(total / np.asarray(counts, total.dtype), total.dtype)

    def _add(self, *gradient: Any) -> None:
        raise NotImplementedError

    def _drain(self) -> Any:
        raise NotImplementedError


class DenseAccumulator(Accumulator):
    _total: Array = None

    def _add(self, *gradient: Any) -> None:
        (values,) = gradient
        _require_shape("shape", values.shape, self._total.shape if self.count else self.shape)
        if self.count:
            self._total += values
        else:
            self._total = np.array(values)

    def _drain(self) -> Array:
        total, self._total = self._total, None
        return self._reduced(total, self.count)


class SparseAccumulator(Accumulator):
    """A row's mean is over the gradients that have that row."""

    def __init__(self, dtype: DType, shape: Dims, reduction_type: str) -> None:
        # For sparse gradients, the shape () is the customary way to say nothing.
        super().__init__(dtype, shape or None, reduction_type)
        self._gradients: list[tuple[Array, Array]] = []

    def _add(self, *gradient: Any) -> None:
        indices, values, dense_shape = gradient
        _require(indices.ndim == 1, f"Input indices should be vector, not {list(indices.shape)}.")
        _require(values.ndim > 0, "Values cannot be 0-dimensional.")
        _require(
            len(values) == len(indices),
            f"Expected {len(indices)} non-empty input values, got {len(values)}",
        )
        if dense_shape is not None:
            _require_shape("shape", tuple(dense_shape.tolist()), self.shape)
        known = self._gradients[0][1].shape if self._gradients else self.shape
        _require_shape("values of shape", values.shape, known and (None, *known[1:]))
        if self.shape and self.shape[0] is not None and indices.size:
            _require(
                indices.max() < self.shape[0],
                f"Shape mismatch: index of slice {indices.argmax()} exceeded limits of shape; "
                f"index is {indices.max()} exceeded {self.shape[0]}",
            )
        self._gradients.append((np.array(indices), np.array(values)))

    def _drain(self) -> tuple[Array, Array, Array]:
        gradients, self._gradients = self._gradients, []
        rows = np.unique(np.concatenate([indices for indices, _ in gradients]))
        row_shape = gradients[0][1].shape[1:]
        total = np.zeros((len(rows), *row_shape), self.dtype.numpy)
        counts = np.zeros((len(rows), *(1 for _ in row_shape)), np.int64)
        for indices, values in gradients:
            places = np.searchsorted(rows, indices)
            np.add.at(total, places, values)
            counts[places] += 1  # once for a gradient, however often it repeats the row
        length = self.shape[0] if self.shape and self.shape[0] is not None else -1
        return rows, self._reduced(total, counts), np.array([length, *row_shape], np.int64)
