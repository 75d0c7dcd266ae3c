"""Limiting values and norms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.graph import (
    Dims,
    Fact,
    IndexedSlices,
    Op,
    Operation,
    Tensor,
    colocate_with,
    convert_to_tensor,
    dims,
    name_scope,
)
from headrace.ops import array
from headrace.ops.math.arithmetic import add_n, masked, maximum, minimum, multiply
from headrace.ops.math.broadcasting import unbroadcast
from headrace.ops.math.casts import cast
from headrace.ops.math.division import realdiv
from headrace.ops.math.reductions import reduce_sum
from headrace.ops.math.unary import rsqrt, sqrt, square

ClipByValue = Op(
    "ClipByValue(t: T, clip_value_min: T, clip_value_max: T, *, T: reals) -> output: T",
    elementwise=True,
)
ClipByValue.kernel(lambda xp, t, low, high: xp.maximum(xp.minimum(t, high), low))


@ClipByValue.shape
def _clipped_shape(t: Fact, *bounds: Fact) -> Dims:
    return dims.merge(t.dims, *(bound.dims for bound in bounds if bound.dims))


@ClipByValue.gradient
def _clip_gradient(op: Operation, grad: Any) -> tuple[Tensor, ...]:
    (t, low, high), grad = op.inputs, convert_to_tensor(grad)
    below, above = t < low, t > high
    return (
        masked(~(below | above), grad),
        unbroadcast(masked(below, grad), low),
        unbroadcast(masked(above, grad), high),
    )


def _values(t: Any, name: str) -> Tensor:
    return convert_to_tensor(t.values if isinstance(t, IndexedSlices) else t, name=name)


def _like(t: Any, values: Tensor) -> Any:
    return t.with_values(values) if isinstance(t, IndexedSlices) else values


def _same_shape(clipped: Tensor, values: Tensor) -> Tensor:
    """Refuse bounds that would broadcast the tensor to a larger shape."""
    values.shape.merge_with(clipped.shape)
    return clipped


def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Any:
    """`t` held between the bounds. The gradient passes at the bounds themselves."""
    with name_scope(name, "clip_by_value", [t, clip_value_min, clip_value_max]) as scope:
        values = _values(t, "t")
        clipped = maximum(minimum(values, clip_value_max), clip_value_min, scope)
        return _like(t, _same_shape(clipped, values))


def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Any:
    """`t` scaled down, if need be, so that its L2 norm over `axes` is at most `clip_norm`."""
    with name_scope(name, "clip_by_norm", [t, clip_norm]) as scope:
        values = _values(t, "t")
        squares = reduce_sum(square(values), axes, keepdims=True)
        nonzero = squares > 0  # the root of zero has no finite gradient
        norm = array.where_v2(nonzero, sqrt(masked(nonzero, squares, 1)), squares)
        scaled = _same_shape(values * clip_norm, values)
        return _like(t, realdiv(scaled, maximum(norm, clip_norm), scope))


def clip_by_average_norm(t: Any, clip_norm: Any, name: str | None = None) -> Tensor:
    """`t` scaled down so that its L2 norm, divided by its size, is at most `clip_norm`."""
    with name_scope(name, "clip_by_average_norm", [t, clip_norm]) as scope:
        t = convert_to_tensor(t, name="t")
        inverse = rsqrt(reduce_sum(square(t))) * cast(array.size(t), t.dtype)
        return multiply(t * clip_norm, minimum(inverse, realdiv(_one(t), clip_norm)), scope)


def _one(like: Tensor) -> Tensor:
    return convert_to_tensor(1, like.dtype.base_dtype)


def _listed(t_list: Any) -> list[Any]:
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError(f"t_list should be a sequence, such as a list, not {type(t_list)}.")
    return list(t_list)


def global_norm(t_list: Any, name: str | None = None) -> Tensor:
    """The L2 norm of all the tensors taken together. Entries of None are passed over."""
    t_list = _listed(t_list)
    with name_scope(name, "global_norm", t_list):
        sums = []
        for index, t in enumerate(t_list):
            if t is not None:
                values = _values(t, f"t_{index}")
                with colocate_with(values):
                    sums.append(reduce_sum(square(values)))
        return sqrt(add_n(sums) if sums else 0.0, "global_norm")


def clip_by_global_norm(
    t_list: Any, clip_norm: Any, use_norm: Any = None, name: str | None = None
) -> tuple[list[Any], Tensor]:
    """The tensors, all scaled so that their joint norm is at most `clip_norm`; and that norm.

    If the norm is not finite, every result is NaN.
    """
    t_list = _listed(t_list)
    if use_norm is None:
        use_norm = global_norm(t_list, name)
    with name_scope(name, "clip_by_global_norm", [*t_list, clip_norm]) as scope:
        norm = convert_to_tensor(use_norm)
        one = _one(norm)
        scale = minimum(one / norm, one / clip_norm) * clip_norm + (norm - norm)
        clipped: list[Any] = []
        for index, t in enumerate(t_list):
            if t is not None:
                values = _values(t, f"t_{index}")
                with colocate_with(values):
                    t = _like(t, multiply(values, scale, f"{scope}_{index}"))
            clipped.append(t)
    return clipped, use_norm
