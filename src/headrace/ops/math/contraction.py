"""`tensordot`: any contraction of two tensors, as one matrix product."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Dims, Tensor, constant_value, convert_to_tensor, dims, name_scope
from headrace.ops import array
from headrace.ops.math import sequences
from headrace.ops.math.products import matmul
from headrace.ops.math.reductions import reduce_prod


def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Tensor:
    """Sums products over `axes`: a list of axes for each tensor, or the last N and the first N."""
    with name_scope(name, "Tensordot", [a, b, axes]) as scope:
        a, b = convert_to_tensor(a, name="a"), convert_to_tensor(b, name="b")
        a_axes, b_axes = _pair_of_axes(a, axes)
        left, a_free, a_dims = _as_matrix(a, a_axes, summed_first=False)
        right, b_free, b_dims = _as_matrix(b, b_axes, summed_first=True)
        known = None if a_dims is None or b_dims is None else a_dims + b_dims
        shape = known if dims.is_full(known) else array.concat([a_free, b_free], 0)
        result = array.reshape(matmul(left, right), convert_to_tensor(shape, dtypes.int32), scope)
        result.set_shape(known)
        return result


def _pair_of_axes(a: Tensor, axes: Any) -> tuple[Any, Any]:
    if isinstance(axes, Integral):
        count = int(axes)
        if count < 0 or (a.dims is not None and count > len(a.dims)):
            raise ValueError(f"'axes' must be between 0 and the rank of {a}, not {count}.")
        return list(range(-count, 0)), list(range(count))
    if not isinstance(axes, list | tuple | np.ndarray):
        axes = convert_to_tensor(axes, dtypes.int32, "axes")
        return axes[0], axes[1]
    if len(axes) != 2:
        raise ValueError("'axes' must be an integer or have length 2.")
    first, second = ([side] if isinstance(side, Integral) else side for side in axes)
    if not isinstance(first, Tensor) and not isinstance(second, Tensor):
        if len(first) != len(second):
            raise ValueError(
                f"Different number of contraction axes 'a' and 'b', {len(first)} != {len(second)}."
            )
        return list(first), list(second)
    return first, second


def _as_matrix(x: Tensor, axes: Any, summed_first: bool) -> tuple[Tensor, Any, Dims]:
    """`x` with `axes` joined into one axis and the rest into the other; the sizes of the rest."""
    axes = array.reshape(axes, [-1]) if isinstance(axes, Tensor) else axes
    listed = constant_value(convert_to_tensor(axes, dtypes.int32))
    free_dims: Dims = None
    if listed is not None and x.dims is not None:
        summed: Any = [dims.axis(axis, len(x.dims)) for axis in listed]
        free: Any = [axis for axis in range(len(x.dims)) if axis not in summed]
        free_dims = tuple(x.dims[axis] for axis in free)
        order: Any = summed + free if summed_first else free + summed
        moved = x if order == sorted(order) else array.transpose(x, order)
    else:
        rank = array.rank(x)
        summed = convert_to_tensor(axes, dtypes.int32) % rank
        free, _ = array.setdiff1d(sequences.range(rank), summed)
        order = array.concat([summed, free] if summed_first else [free, summed], 0)
        moved = array.transpose(x, order)
    free_sizes, summed_sizes = _sizes(x, free), _sizes(x, summed)
    shape = [reduce_prod(free_sizes), reduce_prod(summed_sizes)]
    return array.reshape(moved, shape[::-1] if summed_first else shape), free_sizes, free_dims


def _sizes(x: Tensor, axes: Any) -> Tensor:
    if isinstance(axes, list) and x.dims is not None:
        sizes = [x.dims[axis] for axis in axes]
        if None not in sizes:
            return convert_to_tensor(sizes, dtypes.int32)
    return array.gather(array.shape(x), convert_to_tensor(axes, dtypes.int32))
