"""Finds the ops that only repeat an earlier one, as the masks of two `boolean_mask` calls do."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Operation, Tensor
from headrace.graph.evaluation import SMALL

#: What is changed in place, or stands for something that is.
_HANDLES = dtypes.variant, dtypes.resource


class Repeats:
    """It is shown ops in an order in which they could run."""

    def __init__(self, fed: Collection[Tensor]) -> None:
        self._fed = fed
        #: What a tensor is known as: an earlier tensor, or a small constant's contents.
        self._names: dict[Tensor, Any] = {}
        self._firsts: dict[tuple[Any, ...], Operation] = {}

    def note_constant(self, op: Operation) -> None:
        value = op.attrs["value"]
        if value.size <= SMALL and not value.dtype.hasobject and not op.control_inputs:
            self._names[op.outputs[0]] = op.region, value.dtype, value.shape, value.tobytes()

    def original(self, op: Operation) -> Operation | None:
        """An earlier op with the same results. No input of `op` may be a variable."""
        if op.definition.stateful or op.control_inputs or not (op.inputs and op.outputs):
            return None
        key = op.definition, op.region, op.device, *map(self._names.get, op.inputs, op.inputs)
        first = self._firsts.setdefault(key, op)
        if first is op or not _have_same_attrs(first, op):
            return None
        if any(t.dtype in _HANDLES for t in (*op.inputs, *op.outputs)):
            return None
        if any(t in self._fed for t in (*op.outputs, *first.outputs)):
            return None
        self._names.update(zip(op.outputs, first.outputs, strict=True))
        return first


def _have_same_attrs(first: Operation, second: Operation) -> bool:
    given = (*first.attrs.values(), *second.attrs.values())
    for value in given:
        if np.ndarray in map(type, value if isinstance(value, list | tuple) else [value]):
            return False
    return first.attrs == second.attrs
