"""The gradient of a matrix by which every pass of a loop multiplies.

It is a sum of one product for each pass. Each of those is as large as the matrix, and takes little
arithmetic, so to make and add them is to wait for memory. One product of the rows of all passes,
after the loop, gives the same sum.
"""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor, dims
from headrace.graph.regions import Loop
from headrace.ops import array, math
from headrace.ops.control import loops
from headrace.ops.control.history import HistoryAt, HistoryConcat

#: What a batch of unknown size is taken to be.
_USUAL_ROWS = 16
#: Keeping the factors and joining them pays where the matrix is this many times as large.
_LEAST_RATIO = 6


def can_wait(backward: Loop, part: Any) -> bool:
    """Whether this part of a gradient is such a product, and far larger than its factors."""
    if not isinstance(part, Tensor) or part.op.type != "MatMul" or part.consumers():
        return False
    op = part.op
    if op.region is not backward.body or not op.attrs["transpose_a"] or op.attrs["transpose_b"]:
        return False
    shapes = [dims.with_rank(factor.dims, 2) for factor in op.inputs]
    (rows, height), (_, width) = shapes
    is_recalled = any(factor.op.definition is HistoryAt for factor in op.inputs)
    if not (is_recalled and height and width):
        return False
    return _LEAST_RATIO * (rows or _USUAL_ROWS) * (height + width) <= height * width


def after_all_passes(backward: Loop, part: Tensor) -> Tensor:
    def rows(factor: Tensor) -> Tensor:
        none = array.zeros([0, dims.with_rank(factor.dims, 2)[1]], factor.dtype)
        return HistoryConcat(loops.history(backward, factor), none, may_pad=True)

    left, right = map(rows, part.op.inputs)
    return math.matmul(left, right, transpose_a=True)
