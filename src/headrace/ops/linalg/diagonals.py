"""Making, reading and replacing diagonals and bands."""

from __future__ import annotations

import math as pymath
import operator
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    convert_to_tensor,
    dims,
    is_tensor,
    name_scope,
    value_of,
)
from headrace.graph.dims import Size
from headrace.ops import array, math
from headrace.ops.linalg.matrices import batched, diagonal_of, smaller, split


def _zero(like: Array) -> Array:
    return np.array(b"", object) if like.dtype == object else np.zeros((), like.dtype)


def _offsets(xp: Namespace, rows: int, columns: int) -> Array:
    """The number of the diagonal that each element is on; those above the main one are positive."""
    return xp.arange(columns, dtype=np.int32) - xp.arange(rows, dtype=np.int32)[:, None]


def _spread(xp: Namespace, diagonal: Array) -> Array:
    size = diagonal.shape[-1]
    return xp.where(xp.eye(size, dtype=bool), diagonal[..., None], _zero(diagonal))


Diag = Op("Diag(diagonal: T, *, T: numbers) -> output: T")
Diag.kernel(lambda xp, x: _spread(xp, x.reshape(-1)).reshape(x.shape * 2))
Diag.gradient(lambda op, grad: DiagPart(grad))
DiagPart: Op = Op("DiagPart(input: T, *, T: numbers) -> diagonal: T")
DiagPart.gradient(lambda op, grad: Diag(grad))


@Diag.shape
def _diag_shape(diagonal: Fact) -> Dims:
    shape = dims.with_rank_at_least(diagonal.dims, 1)
    return None if shape is None else shape * 2


@DiagPart.shape
def _diag_part_shape(input: Fact) -> Dims:
    if input.dims is None:
        return None
    half, odd = divmod(len(input.dims), 2)
    if odd or not half:
        raise ValueError(f"Input must have even and non-zero rank, input rank is {len(input.dims)}")
    return dims.merge(input.dims[:half], input.dims[half:])


@DiagPart.kernel
def _diag_part(xp: Namespace, input: Array) -> Array:
    shape = input.shape[: input.ndim // 2]
    return xp.diagonal(input.reshape(2 * (pymath.prod(shape),))).reshape(shape)


def diag(diagonal: Any, name: str | None = None) -> Tensor:
    """A tensor of twice the rank, zero but for `result[i..., i...] = diagonal[i...]`."""
    return Diag(diagonal, name=name)


def diag_part(input: Any, name: str | None = None) -> Tensor:
    """The inverse of `diag`."""
    return DiagPart(input, name=name)


MatrixDiag = Op("MatrixDiag(diagonal: T) -> output: T")
MatrixDiag.kernel(_spread)
MatrixDiag.gradient(lambda op, grad: MatrixDiagPart(grad))
MatrixDiagPart: Op = Op("MatrixDiagPart(input: T) -> diagonal: T")
MatrixDiagPart.kernel(diagonal_of)
MatrixSetDiag = Op("MatrixSetDiag(input: T, diagonal: T) -> output: T")


@MatrixDiag.shape
def _matrix_diag_shape(diagonal: Fact) -> Dims:
    shape = dims.with_rank_at_least(diagonal.dims, 1)
    return None if shape is None else (*shape, shape[-1])


@MatrixDiagPart.shape
def _main_diagonal_shape(input: Fact) -> Dims:
    batch, rows, columns = split(input)
    return batched(batch, smaller(rows, columns))


@MatrixDiagPart.gradient
def _main_diagonal_gradient(op: Operation, grad: Tensor) -> Tensor:
    _, rows, columns = split(op.inputs[0])
    if rows is not None and rows == columns:
        return MatrixDiag(grad)
    return MatrixSetDiag(array.zeros_like(op.inputs[0]), grad)


@MatrixSetDiag.shape
def _set_main_shape(input: Fact, diagonal: Fact) -> Dims:
    merged = dims.merge(_main_diagonal_shape(input), dims.with_rank_at_least(diagonal.dims, 1))
    return None if merged is None else (*merged[:-1], *split(input)[1:])


@MatrixSetDiag.kernel
def _set_main(xp: Namespace, input: Array, diagonal: Array) -> Array:
    rows, columns = input.shape[-2:]
    along = diagonal[..., :, None] if rows <= columns else diagonal[..., None, :]
    return xp.where(xp.eye(rows, columns, dtype=bool), along, input)


@MatrixSetDiag.gradient
def _set_main_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, Tensor]:
    diagonal = MatrixDiagPart(grad)
    return MatrixSetDiag(grad, array.zeros_like(diagonal)), diagonal


# These three work on the diagonals k[0] to k[1], which are packed as rows: the highest first,
# each from the left, and padded at its end. A single diagonal has no axis for the rows.
MatrixDiagV2 = Op(
    "MatrixDiagV2(diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T)"
    " -> output: T",
    static=["k", "num_rows", "num_cols"],
)
MatrixDiagPartV2 = Op(
    "MatrixDiagPartV2(input: T, k: int32, padding_value: T) -> diagonal: T", static=["k"]
)
MatrixSetDiagV2 = Op("MatrixSetDiagV2(input: T, diagonal: T, k: int32) -> output: T", static=["k"])


def _band(k: Array) -> tuple[int, int]:
    bounds = np.ravel(k).tolist()
    if np.ndim(k) > 1 or len(bounds) not in (1, 2) or bounds[0] > bounds[-1]:
        raise ValueError(f"k must be one diagonal, or the lowest and the highest, not {bounds}")
    return bounds[0], bounds[-1]


def _packed_sizes(rows: Size, columns: Size, low: int, high: int) -> tuple[Size, ...]:
    longest = None
    if rows is not None and columns is not None:
        if any(k and not -rows < k < columns for k in (low, high)):
            raise ValueError(f"Diagonals {low} to {high} are outside a {rows} by {columns} matrix")
        longest = min(rows + min(high, 0), columns - max(low, 0))
    return (longest,) if low == high else (high - low + 1, longest)


def _matrix_sizes(longest: int, low: int, high: int, rows: int, columns: int) -> tuple[int, int]:
    """The size asked for. Where that is -1: the least that fits, and square if both are."""
    least = longest - min(high, 0), longest + max(low, 0)
    if rows == columns == -1:
        return max(least), max(least)
    return least[0] if rows == -1 else rows, least[1] if columns == -1 else columns


@MatrixDiagV2.shape
def _banded_shape(diagonal: Fact, k: Fact, num_rows: Fact, num_cols: Fact, padding: Fact) -> Dims:
    dims.with_rank(padding.dims, 0, "padding_value")
    if diagonal.dims is None or value_of(k) is None:
        return None
    low, high = _band(value_of(k))
    packed_rank = 1 if low == high else 2
    dims.with_rank_at_least(diagonal.dims, packed_rank)
    batch, longest = diagonal.dims[:-packed_rank], diagonal.dims[-1]
    rows, columns = value_of(num_rows), value_of(num_cols)
    if longest is None or rows is None or columns is None:
        return (*batch, None, None)
    rows, columns = _matrix_sizes(longest, low, high, int(rows), int(columns))
    dims.merge(diagonal.dims[-packed_rank:], _packed_sizes(rows, columns, low, high))
    return (*batch, rows, columns)


@MatrixDiagPartV2.shape
def _packed_shape(input: Fact, k: Fact, *padding: Fact) -> Dims:
    batch, rows, columns = split(input)
    if value_of(k) is None:
        return None
    return batched(batch, *_packed_sizes(rows, columns, *_band(value_of(k))))


@MatrixSetDiagV2.shape
def _set_band_shape(input: Fact, diagonal: Fact, k: Fact) -> Dims:
    dims.merge(_packed_shape(input, k), diagonal.dims)
    return input.dims


def _unpack(xp: Namespace, packed: Array, k: Array, rows: int, columns: int, rest: Array) -> Array:
    low, high = _band(k)
    packed = xp.asarray(packed[..., None, :] if low == high else packed)
    offsets = _offsets(xp, rows, columns)
    along = xp.minimum(xp.arange(rows)[:, None], xp.arange(columns))
    values = packed[
        ..., xp.clip(high - offsets, 0, high - low), along.clip(0, packed.shape[-1] - 1)
    ]
    return xp.where((low <= offsets) & (offsets <= high), values, rest)


@MatrixDiagV2.kernel
def _banded(
    xp: Namespace, diagonal: Array, k: Array, rows: Array, columns: Array, padding: Array
) -> Array:
    sizes = _matrix_sizes(diagonal.shape[-1], *_band(k), int(rows), int(columns))
    return _unpack(xp, diagonal, k, *sizes, padding)


@MatrixSetDiagV2.kernel
def _set_band(xp: Namespace, input: Array, diagonal: Array, k: Array) -> Array:
    return _unpack(xp, diagonal, k, input.shape[-2], input.shape[-1], input)


@MatrixDiagPartV2.kernel
def _pack(xp: Namespace, input: Array, k: Array, padding: Array) -> Array:
    (rows, columns), (low, high) = input.shape[-2:], _band(k)
    offsets = np.arange(high, low - 1, -1)[:, None] if low < high else np.array(low)
    along = xp.arange(_packed_sizes(rows, columns, low, high)[-1])
    row, column = along - np.minimum(offsets, 0), along + np.maximum(offsets, 0)
    values = xp.asarray(input)[..., row.clip(0, rows - 1), column.clip(0, columns - 1)]
    return xp.where((row < rows) & (column < columns), values, padding)


def _band_of(grad: Tensor, k: Tensor) -> Tensor:
    return MatrixDiagPartV2(grad, k, np.zeros((), grad.dtype.numpy))


MatrixDiagV2.gradient(lambda op, grad: (_band_of(grad, op.inputs[1]), None, None, None, None))


@MatrixDiagPartV2.gradient
def _pack_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, None, None]:
    return MatrixSetDiagV2(array.zeros_like(op.inputs[0]), grad, op.inputs[1]), None, None


@MatrixSetDiagV2.gradient
def _set_band_gradient(op: Operation, grad: Tensor) -> tuple[Tensor, Tensor, None]:
    _, diagonal, k = op.inputs
    return MatrixSetDiagV2(grad, array.zeros_like(diagonal), k), _band_of(grad, k), None


def _is(value: Any, default: int) -> bool:
    return isinstance(value, int) and value == default


def _padding(value: Any, like: Tensor) -> Any:
    return _zero(np.empty(0, like.dtype.numpy)) if _is(value, 0) else value


def matrix_diag(
    diagonal: Any,
    name: str | None = "diag",
    k: Any = 0,
    num_rows: Any = -1,
    num_cols: Any = -1,
    padding_value: Any = 0,
) -> Tensor:
    """Matrices with these values on diagonal `k`, or on the diagonals `k[0]` to `k[1]`."""
    if _is(k, 0) and _is(num_rows, -1) and _is(num_cols, -1) and _is(padding_value, 0):
        return MatrixDiag(diagonal, name=name)
    diagonal = convert_to_tensor(diagonal)
    padding = _padding(padding_value, diagonal)
    return MatrixDiagV2(diagonal, k, num_rows, num_cols, padding, name=name)


def matrix_diag_part(
    input: Any, name: str | None = "diag_part", k: Any = 0, padding_value: Any = 0
) -> Tensor:
    """Diagonal `k` of each matrix, or the diagonals `k[0]` to `k[1]`, padded to one length."""
    if _is(k, 0):
        return MatrixDiagPart(input, name=name)
    input = convert_to_tensor(input)
    return MatrixDiagPartV2(input, k, _padding(padding_value, input), name=name)


def matrix_set_diag(input: Any, diagonal: Any, name: str | None = "set_diag", k: Any = 0) -> Tensor:
    """The matrices with new values on diagonal `k`, or on the diagonals `k[0]` to `k[1]`."""
    if _is(k, 0):
        return MatrixSetDiag(input, diagonal, name=name)
    return MatrixSetDiagV2(input, diagonal, k, name=name)


MatrixBandPart = Op(
    "MatrixBandPart(input: T, num_lower: Tindex, num_upper: Tindex, *, Tindex: indices = int64)"
    " -> band: T"
)
MatrixBandPart.gradient(lambda op, grad: (MatrixBandPart(grad, *op.inputs[1:]), None, None))


@MatrixBandPart.shape
def _band_part_shape(input: Fact, num_lower: Fact, num_upper: Fact) -> Dims:
    dims.with_rank(num_lower.dims, 0, "num_lower")
    dims.with_rank(num_upper.dims, 0, "num_upper")
    return dims.with_rank_at_least(input.dims, 2)


@MatrixBandPart.kernel
def _band_part(xp: Namespace, input: Array, lower: Array, upper: Array) -> Array:
    rows, columns = input.shape[-2:]
    problem = "num_{} must be negative or less or equal to number of {} ({}) got: {{}}"
    xp.check(lower <= rows, problem.format("lower", "rows", rows).format, lower)
    xp.check(upper <= columns, problem.format("upper", "columns", columns).format, upper)
    row, column = xp.arange(rows, dtype=np.int32)[:, None], xp.arange(columns, dtype=np.int32)
    first, last = xp.where(lower < 0, 0, row - lower), xp.where(upper < 0, columns, row + upper)
    inside = (column >= first.astype(np.int32)) & (column <= last.astype(np.int32))
    return xp.where(inside, input, _zero(input))


def matrix_band_part(input: Any, num_lower: Any, num_upper: Any, name: str | None = None) -> Tensor:
    """Zero all but this many diagonals below and above the main one. Negative keeps them all."""
    return MatrixBandPart(input, num_lower, num_upper, name=name)


def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """An identity matrix, or a batch of them."""
    with name_scope(name, "eye", [num_rows, num_columns, batch_shape]):
        rows = _count(num_rows)
        columns = rows if num_columns is None else _count(num_columns)

        def shape(*sizes: Any) -> Any:
            if is_tensor(batch_shape):
                return array.concat([math.cast(batch_shape, dtypes.int32), list(sizes)], 0)
            return [*map(_count, () if batch_shape is None else batch_shape), *sizes]

        known = isinstance(rows, int) and isinstance(columns, int)
        if rows is columns or (known and rows == columns):
            return matrix_diag(array.ones(shape(rows), dtype))
        ones = array.ones(
            shape(min(rows, columns) if known else math.minimum(rows, columns)), dtype
        )
        return matrix_set_diag(array.zeros(shape(rows, columns), dtype), ones)


def _count(size: Any) -> Any:
    if is_tensor(size):
        size = math.cast(size, dtypes.int32)
        return array.reshape(size, []) if size.dims is None else size
    try:
        return operator.index(size)
    except TypeError:
        raise TypeError(
            f"The sizes of an identity matrix must be integers, not {size!r}."
        ) from None


def eye_like(matrix: Tensor) -> Tensor:
    """One identity matrix, as wide as `matrix`."""
    return eye(array.size_along(matrix, -1), dtype=matrix.dtype.base_dtype)


def trace(x: Any, name: str | None = None) -> Tensor:
    """The sum of each matrix's main diagonal."""
    with name_scope(name, "Trace", [x]) as scope:
        return math.reduce_sum(matrix_diag_part(convert_to_tensor(x, name="x")), [-1], name=scope)
