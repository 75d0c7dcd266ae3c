"""Restoring over variables that have values, without holding the model twice.

The planner puts these two in the place of a RestoreV2 and its assignments. The first checks all
that is to be read, so that a bad checkpoint still changes nothing. The second reads one tensor.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from headrace.graph import Array, Namespace, Op, Operation, Ref
from headrace.ops import checkpoints

#: Less than this is simply held twice, in bytes: reading it twice would cost more.
WORTH_DEFERRING = 16 << 20


class _Pending(NamedTuple):
    request: checkpoints.Request
    value: np.ndarray | None
    #: Whether it is so much of the model that the old value must go before the new one is read.
    is_large: bool = False


CheckRestore = Op(checkpoints.RestoreV2.signature, stateful=True, is_registered=False)


@CheckRestore.numpy
def _check(
    xp: Namespace, *listing: Array, original: Operation, targets: Mapping[int, Ref]
) -> list[Array]:
    """`targets` has the variable of each output that is only assigned."""
    requests = checkpoints.requests(original, *listing)
    sizes = [
        math.prod(request.shape) * np.dtype(output.dtype.numpy).itemsize
        for request, output in zip(requests, original.outputs, strict=True)
    ]
    total, results = sum(sizes), []
    for index, request in enumerate(requests):
        if index not in targets:
            results.append(request.read())
            continue
        results.append(box := np.empty((), object))
        if total >= WORTH_DEFERRING and targets[index].initialized:
            request.reader.verify(request.name, request.offsets, request.shape)
            box[()] = [_Pending(request, None, sizes[index] > total / 4)]
        else:
            box[()] = [_Pending(request, request.read())]
    return results


AssignRestored = Op("Assign(ref: Ref[T], value: T)", writes=["ref"], is_registered=False)


@AssignRestored.numpy
def _assign(xp: Namespace, variable: Ref, box: Any) -> None:
    (request, value, is_large) = box.item().pop()
    if is_large:
        variable.write(np.empty(0))
    variable.write(request.read() if value is None else value)
