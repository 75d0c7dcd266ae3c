"""Norms, and the rank and pseudo-inverse, which also follow from the singular values."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Tensor, control_dependencies, convert_to_tensor, dims, name_scope
from headrace.ops import array, debugging, math
from headrace.ops.basics import identity
from headrace.ops.common import either
from headrace.ops.linalg.decompositions import svd


def _norm_axes(ord: Any, axis: Any) -> tuple[int, ...] | None:
    if isinstance(axis, tuple | list) and len(axis) == 2:
        if not all(isinstance(item, int | np.integer) for item in axis) or axis[0] == axis[1]:
            raise ValueError("'axis' must be None, an integer, or a tuple of 2 unique integers")
        if ord not in ("euclidean", "fro", 1, 2, np.inf):
            raise ValueError(
                f"'ord' must be a supported matrix norm ('euclidean', 'fro', 1, 2, inf), got {ord}"
            )
        return tuple(axis)
    if axis is not None and not isinstance(axis, int | np.integer):
        raise ValueError("'axis' must be None, an integer, or a tuple of 2 unique integers")
    if ord != "euclidean" and (isinstance(ord, str) or not np.isreal(ord) or ord <= 0):
        raise ValueError(f"'ord' must be a supported vector norm ('euclidean' or > 0), got {ord}")
    return None if axis is None else (int(axis),)


def norm(
    tensor: Any,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """The vector norm along one axis or of all elements, or the matrix norm over two axes."""
    keepdims = either("keepdims", keepdims, "keep_dims", keep_dims)
    axes = _norm_axes(ord, axis)
    of_matrices = axes is not None and len(axes) == 2
    with name_scope(name, "norm", [tensor]):
        tensor = convert_to_tensor(tensor)
        if axes and of_matrices and ord == 2:
            result = _spectral_norm(tensor, axes)
        elif ord in ("euclidean", "fro", 2):
            result = math.sqrt(math.reduce_sum(tensor * math.conj(tensor), axes, keepdims=True))
        elif axes and of_matrices:
            summed, compared = axes if ord == 1 else axes[::-1]
            sums = math.reduce_sum(math.abs(tensor), summed, keepdims=True)
            result = math.reduce_max(sums, compared, keepdims=True)
        elif ord in (1, np.inf):
            reduce = math.reduce_sum if ord == 1 else math.reduce_max
            result = reduce(math.abs(tensor), axes, keepdims=True)
        else:
            powers = math.reduce_sum(math.pow(math.abs(tensor), ord), axes, keepdims=True)
            result = math.pow(powers, 1.0 / ord)
        return result if keepdims else array.squeeze(result, axes)


def _spectral_norm(tensor: Tensor, axes: tuple[int, ...]) -> Tensor:
    if tensor.dims is None:
        rank = array.rank(tensor)
        pair = convert_to_tensor(axes, dtypes.int32) % rank
        order: Any = array.concat([array.setdiff1d(math.range(rank), pair)[0], pair], 0)
        back: Any = array.invert_permutation(order)
    else:
        last = [dims.axis(axis, len(tensor.dims)) for axis in axes]
        order = [axis for axis in range(len(tensor.dims)) if axis not in last] + last
        back = np.argsort(order).astype(np.int32)
    values = svd(array.transpose(tensor, order), compute_uv=False)
    return array.transpose(array.expand_dims(math.reduce_max(values, -1, keepdims=True), -1), back)


def normalize(
    tensor: Any, ord: Any = "euclidean", axis: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """`tensor` divided by its norm, and that norm."""
    with name_scope(name, "normalize", [tensor]):
        tensor = convert_to_tensor(tensor)
        length = math.cast(norm(tensor, ord, axis, keepdims=True), tensor.dtype)
        return tensor / length, length


def _float_matrices(a: Any, validate_args: bool) -> Tensor:
    a = convert_to_tensor(a, name="a", preferred_dtype=dtypes.float32)
    if not a.dtype.is_floating:
        raise TypeError(f"Input `a` must have `float`-like `dtype` (saw {a.dtype.name}).")
    problem = "Input `a` must have at least 2 dimensions"
    if a.dims is not None and len(a.dims) < 2:
        raise ValueError(f"{problem} (saw: {len(a.dims)}).")
    if a.dims is None and validate_args:
        with control_dependencies([debugging.assert_rank_at_least(a, 2, message=problem)]):
            return identity(a)
    return a


def _rounding_error(a: Tensor) -> Tensor:
    """How small a singular value must be, relative to the largest, to be taken for zero."""
    longer = math.maximum(array.size_along(a, -2), array.size_along(a, -1))
    return math.cast(longer, a.dtype.base_dtype) * np.finfo(a.dtype.numpy).eps


def matrix_rank(
    a: Any, tol: Any = None, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """How many singular values exceed `tol`, which by default allows for rounding."""
    with name_scope(name, "matrix_rank", [a]):
        a = _float_matrices(a, validate_args)
        values = svd(a, compute_uv=False)
        if tol is None:
            tol = _rounding_error(a) * math.reduce_max(values, -1, keepdims=True)
        return math.reduce_sum(math.cast(values > tol, dtypes.int32), -1)


def pinv(a: Any, rcond: Any = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    """The pseudo-inverse. Singular values up to `rcond` times the largest count as zero."""
    with name_scope(name, "pinv", [a]):
        a = _float_matrices(a, validate_args)
        rcond = 10.0 * _rounding_error(a) if rcond is None else rcond
        values, left, right = svd(a)
        cutoff = array.expand_dims(math.reduce_max(values, -1) * rcond, -1)
        values = array.where_v2(values > cutoff, values, np.array(np.inf, a.dtype.numpy))
        return math.matmul(right / array.expand_dims(values, -2), left, adjoint_b=True)
