"""Functions on arrays and numbers that were renamed, or whose arguments were reordered."""

from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Tensor, facts
from headrace.lib.early.calls import also_takes, dtype_of, is_one_integer
from headrace.ops import array, linalg, math, sparse
from headrace.ops.random.distributions import RandomUniform


def _axis_comes_first(*args: Any, **kwargs: Any) -> bool:
    if not args or not is_one_integer(args[0]):
        return False
    values = args[1] if len(args) > 1 else kwargs.get("values")
    return values is not None and not is_one_integer(values)


def _value_comes_last(*args: Any, **kwargs: Any) -> bool:
    """A single number cannot be split."""
    return bool(args) and is_one_integer(args[0]) and (len(args) > 2 or "value" in kwargs)


concat = also_takes(array.concat, "axis values name", _axis_comes_first, concat_dim="axis")
split = also_takes(
    array.split,
    "axis num_or_size_splits value name",
    _value_comes_last,
    split_dim="axis",
    num_split="num_or_size_splits",
)
sparse_split = also_takes(
    sparse.sparse_split,
    "axis num_split sp_input name",
    lambda *args, **kwargs: bool(args) and is_one_integer(args[0]),
)


def _reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    """Reverse along the listed axes. In 0.x, the list had a truth value for each axis."""
    if isinstance(axis, Tensor):
        if axis.dtype.base_dtype is dtypes.bool:
            known = facts.constant_value(axis)
            axis = array.where(axis)[:, 0] if known is None else np.flatnonzero(known)
    elif dtype_of(axis) is dtypes.bool or (
        isinstance(axis, list | tuple)
        and axis
        and all(isinstance(x, bool | np.bool_) for x in axis)
    ):
        axis = np.flatnonzero(axis)
    return array.reverse(tensor, axis, name)


_reverse.__name__ = _reverse.__qualname__ = "reverse"
reverse = also_takes(_reverse, dims="axis")


def pack(values: Any, axis: int = 0, name: str = "pack") -> Tensor:
    """The 0.x name of `stack`."""
    return array.stack(values, axis, name)


def unpack(value: Any, num: int | None = None, axis: int = 0, name: str = "unpack") -> list[Tensor]:
    """The 0.x name of `unstack`."""
    return array.unstack(value, num, axis, name)


def select(condition: Any, t: Any, e: Any, name: str | None = None) -> Tensor:
    """The 0.x name of `where` with three arguments."""
    return array.where(condition, t, e, name)


def split_v(
    value: Any, size_splits: Any, split_dim: Any = 0, num: int | None = None, name: str = "split_v"
) -> list[Tensor]:
    """The 0.x name of `split` into given sizes."""
    return array.split(value, size_splits, split_dim, num, name)


def batch_matmul(
    x: Any, y: Any, adj_x: bool = False, adj_y: bool = False, name: str | None = None
) -> Tensor:
    """The 0.x name of `matmul` for stacks of matrices."""
    return math.matmul(x, y, adjoint_a=bool(adj_x), adjoint_b=bool(adj_y), name=name)


def batch_svd(
    tensor: Any, compute_uv: bool = True, full_matrices: bool = False, name: str | None = None
) -> Any:
    """The 0.x name of `svd` for stacks of matrices."""
    return linalg.svd(tensor, full_matrices, compute_uv, name)


def unit_uniform(shape: Any, dtype: Any, seed: int = 0, seed2: int = 0, name: Any = None) -> Tensor:
    """The bare op, which takes both of its seeds as they are."""
    return RandomUniform(shape, dtype=dtype, seed=seed or 0, seed2=seed2 or 0, name=name)


concat_v2, list_diff, listdiff = array.concat, array.setdiff1d, array.setdiff1d
mul, sub, neg = math.multiply, math.subtract, math.negative
inv, complex_abs = math.reciprocal, math.abs
