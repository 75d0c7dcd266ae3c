"""Convolution and its two gradients as XLA's own op, for accelerators and for `to_jax`.

The arguments are those of `conv_numpy`. An input with more channels than the filter is grouped.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from headrace.graph import Array, Namespace, lowerable
from headrace.ops.nn.windows import Window


def _convolve(xp: Namespace, x: Array, filters: Array, strides: object, **options: object) -> Array:
    space = "DHW"[5 - x.ndim :]
    layouts = (f"N{space}C", f"{space}IO", f"N{space}C")
    return xp.lax.conv_general_dilated(x, filters, strides, dimension_numbers=layouts, **options)


def forward(xp: Namespace, x: Array, filters: Array, window: Window) -> Array:
    pads = list(window.pads)
    for axis, left in enumerate(_leftovers(window), 1):
        if xp.for_sizes(*pads[axis], left) is xp:  # XLA's padding and its gradient's must be fixed
            (low, high), widths = pads[axis], [(0, 0, 0)] * x.ndim
            widths[axis], pads[axis] = (low, high - left, 0), (0, 0)
            x = xp.lax.pad(x, x.dtype.type(0), widths)
    return _convolve(
        xp,
        x,
        filters,
        window.strides[1:-1],
        padding=pads[1:-1],
        rhs_dilation=window.dilations[1:-1],
        feature_group_count=x.shape[-1] // filters.shape[-2],
    )


def _transposed(
    xp: Namespace, linear: Callable[[Array], Array], shape: Sequence[int], grad: Array
) -> Array:
    primal = xp.jax.ShapeDtypeStruct(shape, grad.dtype)
    return xp.jax.linear_transpose(linear, primal)(xp.asarray(grad))[0]


def _leftovers(window: Window) -> list[int]:
    """How much of each padded spatial axis lies past the last window."""
    axes = zip(window.padded, window.spans, window.strides, strict=True)
    return [(n - span) % stride for n, span, stride in axes][1:-1]


@lowerable
def input_gradient(
    xp: Namespace, filters: Array, grad: Array, window: Window, shape: Sequence[int]
) -> Array:
    return _transposed(xp, lambda x: forward(xp, x, filters, window), shape, grad)


@input_gradient.on("cpu")
def _input_channels_last(
    xp: Namespace, filters: Array, grad: Array, window: Window, shape: Sequence[int]
) -> Array:
    """Within a cond or a loop, the CPU runs any other layout ten times slower."""
    if not xp.nested or filters.shape[-2] != shape[-1]:
        return NotImplemented
    space = tuple(range(filters.ndim - 2))
    axes = zip(window.spans[1:-1], window.pads[1:-1], _leftovers(window), strict=True)
    return _convolve(
        xp,
        grad,
        xp.swapaxes(xp.flip(filters, space), -1, -2),
        (1,) * len(space),
        padding=[(span - 1 - low, span - 1 - high + left) for span, (low, high), left in axes],
        lhs_dilation=window.strides[1:-1],
        rhs_dilation=window.dilations[1:-1],
    )


@lowerable
def filter_gradient(xp: Namespace, x: Array, grad: Array, window: Window, groups: int) -> Array:
    shape = (*window.size[1:-1], x.shape[-1] // groups, grad.shape[-1])
    return _transposed(xp, lambda filters: forward(xp, x, filters, window), shape, grad)


@filter_gradient.on("cpu")
def _filter_channels_last(
    xp: Namespace, x: Array, grad: Array, window: Window, groups: int
) -> Array:
    if groups > 1 or not xp.nested:
        return NotImplemented
    # Channels become the batch, and the batch the channels that are summed over.
    axes = zip(window.pads[1:-1], _leftovers(window), strict=True)
    result = _convolve(
        xp,
        xp.swapaxes(x, 0, -1),
        xp.moveaxis(grad, 0, -2),
        window.dilations[1:-1],
        padding=[(low, high - left) for (low, high), left in axes],
        rhs_dilation=window.strides[1:-1],
    )
    return xp.moveaxis(result, 0, -2)
