"""Swapping the last two axes."""

from __future__ import annotations

from typing import Any

from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.ops import array, math


def matrix_transpose(
    a: Any, name: str | None = "matrix_transpose", conjugate: bool = False
) -> Tensor:
    """The transpose of each matrix."""
    with name_scope(name, "matrix_transpose", [a]):
        a = convert_to_tensor(a, name="a")
        if a.dims is None:
            rank = array.rank(a)
            order: Any = array.concat([math.range(rank - 2), [rank - 1, rank - 2]], 0)
        elif (axes := len(a.dims)) >= 2:
            order = [*range(axes - 2), axes - 1, axes - 2]
        else:
            raise ValueError(
                f"Argument 'a' should be a (batch) matrix, with rank >= 2.  Found: {a.shape}"
            )
        return array.transpose(a, order, conjugate=conjugate)


def adjoint(matrix: Any, name: str | None = None) -> Tensor:
    """The conjugate transpose of each matrix."""
    with name_scope(name, "adjoint", [matrix]):
        return matrix_transpose(convert_to_tensor(matrix, name="matrix"), conjugate=True)
