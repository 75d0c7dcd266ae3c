"""Convolution and its two gradients as XLA's own op, for accelerators and for `to_jax`.

The arguments are those of `conv_numpy`. An input with more channels than the filter is grouped.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from headrace.graph import Array, Namespace
from headrace.ops.nn.windows import Window


def forward(xp: Namespace, x: Array, filters: Array, window: Window) -> Array:
    space = "DHW"[5 - x.ndim :]
    return xp.lax.conv_general_dilated(
        x,
        filters,
        window.strides[1:-1],
        padding=window.pads[1:-1],
        rhs_dilation=window.dilations[1:-1],
        dimension_numbers=(f"N{space}C", f"{space}IO", f"N{space}C"),
        feature_group_count=x.shape[-1] // filters.shape[-2],
    )


def _transposed(
    xp: Namespace, linear: Callable[[Array], Array], shape: Sequence[int], grad: Array
) -> Array:
    primal = xp.jax.ShapeDtypeStruct(shape, grad.dtype)
    return xp.jax.linear_transpose(linear, primal)(xp.asarray(grad))[0]


def input_gradient(
    xp: Namespace, filters: Array, grad: Array, window: Window, shape: Sequence[int]
) -> Array:
    return _transposed(xp, lambda x: forward(xp, x, filters, window), shape, grad)


def filter_gradient(xp: Namespace, x: Array, grad: Array, window: Window, groups: int) -> Array:
    shape = (*window.size[1:-1], x.shape[-1] // groups, grad.shape[-1])
    return _transposed(xp, lambda filters: forward(xp, x, filters, window), shape, grad)
