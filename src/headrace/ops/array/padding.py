"""Adding a border: constant, reflected or symmetric."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    as_dims,
    dims,
    is_tensor,
    lowerable,
)
from headrace.graph.batching import Site, led_by
from headrace.native import resampling
from headrace.ops.array import filling, shapes, slicing

_INPUTS = "input: T, paddings: Tpaddings"
_ATTRS = "Tpaddings: indices = int32"
_MIRROR = f"({_INPUTS}, *, {_ATTRS}, mode: 'REFLECT' | 'SYMMETRIC') -> output: T"

Pad = Op(
    f"Pad({_INPUTS}, *, {_ATTRS}) -> output: T",
    static=["paddings"],
    rearranges="input",
    idle_in_same_shape=True,
)
PadV2 = Op(
    f"PadV2({_INPUTS}, constant_values: T, *, {_ATTRS}) -> output: T",
    static=["paddings"],
    shared=["constant_values"],
)
MirrorPad = Op(f"MirrorPad{_MIRROR}", static=["paddings"])
MirrorPadGrad = Op(f"MirrorPadGrad{_MIRROR}", static=["paddings"])


def _borders(x: Fact, paddings: Fact) -> list[tuple[Any, Any, Any]] | None:
    """For each axis its size, and the widths before and after it."""
    rank, _ = dims.with_rank(dims.merge(dims.with_rank(paddings.dims, 2), (None, 2)), 2)
    sizes = x.dims if rank is None else dims.with_rank(x.dims, rank)
    if sizes is None:
        return None
    widths = (None if rank is None else as_dims(paddings)) or ()
    if len(widths) != 2 * len(sizes):
        widths = (None, None) * len(sizes)
    if any(width is not None and width < 0 for width in widths):
        raise ValueError(f"Paddings must be non-negative, but are {dims.show(widths)}")
    return list(zip(sizes, widths[::2], widths[1::2], strict=True))


@Pad.shape
@PadV2.shape
@MirrorPad.shape
def _padded_shape(x: Fact, paddings: Fact, value: Fact | None = None) -> Dims:
    if value is not None:
        dims.with_rank(value.dims, 0, "constant_values")
    borders = _borders(x, paddings)
    return None if borders is None else tuple(None if None in b else sum(b) for b in borders)


@PadV2.kernel
def pad_array(xp: Namespace, x: Array, paddings: Any, value: Array) -> Array:
    """For kernels: `x` inside a border of `value`."""
    widths = paddings.tolist() if hasattr(paddings, "tolist") else paddings
    pairs = list(zip(x.shape, widths, strict=True))
    inside = [slice(before, before + size) for size, (before, _) in pairs]
    return _framed(xp, x, [size + sum(pair) for size, pair in pairs], inside, value)


@lowerable
def _framed(xp: Namespace, x: Array, shape: list[int], inside: list[Any], value: Array) -> Array:
    if xp.traced:
        edges = [
            (part.start, size - part.stop, 0) for part, size in zip(inside, shape, strict=True)
        ]
        return xp.lax.pad(x, xp.asarray(value, x.dtype), edges)
    result = np.full(shape, value, x.dtype)
    result[(*inside, ...)] = x
    return result


_framed.on("native")(lambda xp, *arguments: xp.embedded(*arguments))


Pad.kernel(lambda xp, x, paddings, *, T: pad_array(xp, x, paddings, filling.zero_of(T)))


@Pad.gradient
@PadV2.gradient
def _pad_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    x, paddings = op.inputs[:2]
    inner = slicing.slice(grad, paddings[:, 0], shapes.shape(x, out_type=paddings.dtype))
    return [inner] + [None] * (len(op.inputs) - 1)


@MirrorPad.kernel
def _mirror(xp: Namespace, x: Array, paddings: Array, *, mode: str) -> Array:
    pairs, skip = zip(x.shape, paddings.tolist(), strict=True), int(mode == "REFLECT")
    fits = np.bool_(all(max(pair) <= max(size - skip, 0) for size, pair in pairs))
    relation = "less than" if mode == "REFLECT" else "no greater than"
    xp.check(
        fits,
        f"paddings must be {relation} the dimension size, but {paddings.tolist()} pads the shape "
        f"{dims.show(x.shape)}",
    )
    if not fits or not x.size:
        return pad_array(xp, x, paddings, np.zeros((), x.dtype))
    return _mirrored(xp, x, paddings.tolist(), mode) if x.ndim else x


@lowerable
def _mirrored(xp: Namespace, x: Array, widths: list[Any], mode: str) -> Array:
    return xp.pad(x, widths, mode.lower())


def _pads_pixels(x: Array, widths: list[Any]) -> bool:
    return x.ndim == 4 and x.shape[3] > 1 and not any(widths[0] + widths[3])


def _mirror_places(xp: Namespace, size: int, pair: list[int], mode: str) -> Array:
    """Along one axis, the element that each of the result's is."""
    places, repeats = xp.arange(size + sum(pair), dtype=np.int32) - pair[0], int(mode != "REFLECT")
    places = xp.maximum(places, -repeats - places)
    return xp.minimum(places, 2 * size - 2 + repeats - places)


@_mirrored.on("native")
def _mirrored_in_one_pass(xp: Namespace, x: Array, widths: list[Any], mode: str) -> Array:
    if not _pads_pixels(x, widths):
        return NotImplemented
    places = (_mirror_places(xp, x.shape[axis], widths[axis], mode) for axis in (1, 2))
    return resampling.picked(xp.asarray(x), *places)


@Pad.batched
@PadV2.batched
@MirrorPad.batched
def _batched_pad(site: Site, x: Array, paddings: Array, *filler: Array) -> Any:
    return site.kernel(x, led_by([0, 0], paddings), *filler)


@MirrorPadGrad.shape
def _unmirrored_shape(x: Fact, paddings: Fact) -> Dims:
    borders = _borders(x, paddings)
    if borders is None:
        return None
    return tuple(None if None in b else b[0] - b[1] - b[2] for b in borders)


@lowerable
def _fold_borders(xp: Namespace, grad: Array, paddings: list[Any], mode: str) -> Array:
    skip = int(mode == "REFLECT")
    for axis, (before, after) in enumerate(paddings):
        if before or after:
            head, grad, tail = xp.split(grad, [before, grad.shape[axis] - after], axis)
            room = grad.shape[axis] - skip
            for border, widths in ((head, (skip, room - before)), (tail, (room - after, skip))):
                edges = [widths if other == axis else (0, 0) for other in range(grad.ndim)]
                grad = grad + xp.pad(xp.flip(border, axis), edges)
    return grad


@_fold_borders.on("native")
def _folded_in_one_pass(xp: Namespace, grad: Array, paddings: list[Any], mode: str) -> Array:
    if not _pads_pixels(grad, paddings) or grad.dtype.kind != "f" or not grad.size:
        return NotImplemented
    blends = []
    for padded, pair in zip(grad.shape[1:3], paddings[1:3], strict=True):
        size = padded - sum(pair)
        if min(pair) < 0 or size <= 0 or max(pair) > size - int(mode == "REFLECT"):
            return NotImplemented
        places, ones = _mirror_places(xp, size, pair, mode), xp.ones(padded, np.float32)
        blends.append(
            resampling.transposed(resampling.Blends(xp.arange(padded + 1), places, ones), size)
        )
    return resampling.collected(xp.asarray(grad), *blends)


MirrorPadGrad.kernel(
    lambda xp, grad, paddings, *, mode: _fold_borders(xp, grad, paddings.tolist(), mode)
)
MirrorPad.gradient(lambda op, g: (MirrorPadGrad(g, op.inputs[1], mode=op.attrs["mode"]), None))
MirrorPadGrad.gradient(lambda op, g: (MirrorPad(g, op.inputs[1], mode=op.attrs["mode"]), None))


def pad(
    tensor: Any,
    paddings: Any,
    mode: str = "CONSTANT",
    name: str | None = None,
    constant_values: Any = 0,
) -> Tensor:
    """`tensor` with `paddings[i]` places before and after axis `i`.

    They hold `constant_values`, or mirror the tensor without ("REFLECT") or with ("SYMMETRIC")
    its edge.
    """
    mode = mode.upper()
    if mode in ("REFLECT", "SYMMETRIC"):
        return MirrorPad(tensor, paddings, mode=mode, name=name)
    if mode != "CONSTANT":
        raise ValueError(f"Unknown padding mode: {mode}. Use CONSTANT, REFLECT or SYMMETRIC.")
    if not is_tensor(constant_values) and constant_values == 0:
        return Pad(tensor, paddings, name=name)
    return PadV2(tensor, paddings, constant_values, name=name)
