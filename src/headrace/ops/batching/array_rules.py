"""Batching rules for the ops that move elements about."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from headrace.graph import Array, dims
from headrace.ops.array.strided import Masks
from headrace.ops.batching.rules import Shared, Site, rule, shifted, unchanged


def _led_by(first: Any, vector: Array) -> Array:
    return np.concatenate([np.array([first], vector.dtype), vector])


rule("Shape")(lambda site, x: Shared(np.array(x.shape[1:])))
rule("ShapeN")(lambda site, xs: [Shared(np.array(x.shape[1:])) for x in xs])
rule("Size")(lambda site, x: Shared(np.array(math.prod(x.shape[1:]))))
rule("Rank")(lambda site, x: Shared(np.array(x.ndim - 1)))
rule("EnsureShape")(lambda site, x: x)
rule("Bitcast Select")(unchanged)


@rule("Reshape ExpandDims Squeeze", shared="shape dim")
def _reshape(site: Site, x: Array, *_: Array) -> Any:
    (shape,) = site.shapes
    return (
        x.reshape(site.size, *shape)
        if shape is not None and dims.is_full(shape)
        else NotImplemented
    )


@rule("Transpose", shared="perm")
def _transpose(site: Site, x: Array, perm: Array) -> Any:
    return site.kernel(x, _led_by(0, shifted(perm)))


@rule("Pack Unpack")
def _pack(site: Site, values: Any) -> Any:
    return site.kernel(values, axis=shifted(site.op.attrs["axis"]))


@rule("ConcatV2", shared="axis")
def _concat(site: Site, values: list[Array], axis: Array) -> Any:
    return site.kernel(values, np.asarray(shifted(axis))) if values[0].ndim > 1 else NotImplemented


@rule("Split", shared="split_dim")
def _split(site: Site, axis: Array, x: Array) -> Any:
    return site.kernel(np.asarray(shifted(axis)), x)


@rule("SplitV", shared="size_splits split_dim")
def _split_unevenly(site: Site, x: Array, sizes: Array, axis: Array) -> Any:
    return site.kernel(x, sizes, np.asarray(shifted(axis)))


@rule("Slice", shared="begin size")
def _slice(site: Site, x: Array, begin: Array, size: Array) -> Any:
    return site.kernel(x, _led_by(0, begin), _led_by(site.size, size))


@rule("StridedSlice", shared="begin end strides")
def _strided_slice(site: Site, x: Array, begin: Array, end: Array, strides: Array) -> Any:
    masks = {name: mask << 1 for name, mask in Masks.of(site.op)._asdict().items()}
    return site.kernel(x, _led_by(0, begin), _led_by(site.size, end), _led_by(1, strides), **masks)


@rule("Tile", shared="multiples")
def _tile(site: Site, x: Array, multiples: Array) -> Any:
    return site.kernel(x, _led_by(1, multiples))


@rule("Pad PadV2 MirrorPad", shared="paddings constant_values")
def _pad(site: Site, x: Array, paddings: Array, *filler: Array) -> Any:
    return site.kernel(x, _led_by([0, 0], paddings), *filler)


@rule("Fill", shared="dims")
def _fill(site: Site, shape: Array, value: Array) -> Any:
    return np.broadcast_to(value.reshape(-1, *[1] * shape.size), (site.size, *shape.ravel()))


@rule("OneHot", shared="depth on_value off_value")
def _one_hot(site: Site, *inputs: Array) -> Any:
    return site.kernel(*inputs, axis=shifted(site.op.attrs["axis"]))


@rule("GatherV2", shared="axis")
def _gather(site: Site, params: Array, indices: Array, axis: Array) -> Any:
    if site.op.attrs["batch_dims"]:
        return NotImplemented
    if not params.strides[0] and axis == 0:  # one table, repeated
        return site.kernel(params[0], indices, axis)
    if not indices.strides[0]:
        return site.kernel(params, indices[0, ...], np.asarray(shifted(axis)))
    return site.kernel(params, indices, np.asarray(shifted(axis)), batch_dims=1)


@rule("SparseToDense", shared="output_shape default_value")
def _to_dense(site: Site, indices: Array, shape: Array, values: Array, default: Array) -> Any:
    if indices.ndim != 3 or values.ndim != 2:
        return NotImplemented
    records = np.repeat(np.arange(site.size, dtype=indices.dtype), indices.shape[1])
    joined = np.column_stack([records, indices.reshape(len(records), indices.shape[2])])
    return site.kernel(joined, _led_by(site.size, shape), values.ravel(), default)
