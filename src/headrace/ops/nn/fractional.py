"""Fractional pooling (Graham, 2014): cells of two sizes, in a random order, tile the image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Ref,
    Tensor,
    as_dims,
    dims,
)
from headrace.graph.kernels import scatter_in_place
from headrace.ops import array
from headrace.ops.common import named
from headrace.ops.random import philox
from headrace.ops.random.seeds import SEED_ATTRS

_TYPES = "T: float32 | float64 | int32 | int64, overlapping: bool = False"
_EDGES = "row_pooling_sequence: int64, col_pooling_sequence: int64"
_FORWARD = (
    f"(value: T, *, pooling_ratio: list[float], pseudo_random: bool = False, {_TYPES},"
    f" deterministic: bool = False, {SEED_ATTRS}) -> output: T, {_EDGES}"
)
FractionalMaxPool = Op(f"FractionalMaxPool{_FORWARD}")
FractionalAvgPool = Op(f"FractionalAvgPool{_FORWARD}")
FractionalMaxPoolGrad = Op(
    f"FractionalMaxPoolGrad(orig_input: T, orig_output: T, out_backprop: T, {_EDGES}, *, {_TYPES})"
    " -> output: T"
)
FractionalAvgPoolGrad = Op(
    f"FractionalAvgPoolGrad(orig_input_tensor_shape: int64, out_backprop: T, {_EDGES}, *, {_TYPES})"
    " -> output: T"
)
FractionalMaxPoolGrad.shape(lambda x, *others: dims.with_rank(x.dims, 4))
FractionalAvgPoolGrad.shape(lambda sizes, *others: dims.with_rank(as_dims(sizes), 4))


def _cell_count(size: int, ratio: float) -> int:
    count = math.floor(np.float32(size) / np.float32(ratio))
    if count < 1:
        raise ValueError(f"A pooling_ratio of {ratio} leaves nothing of an axis of size {size}")
    return count


def _pooled_shape(x: Fact, *, pooling_ratio: list[float]) -> list[Dims]:
    if len(pooling_ratio) != 4 or min(pooling_ratio) < 1 or max(pooling_ratio[::3]) != 1:
        raise ValueError(
            "pooling_ratio must be [1, rows, columns, 1], with no ratio below 1, but is "
            f"{list(pooling_ratio)}"
        )
    batch, *plane, channels = dims.with_rank(x.dims, 4)
    counts = [n and _cell_count(n, r) for n, r in zip(plane, pooling_ratio[1:3], strict=True)]
    return [(batch, *counts, channels), *[(count and count + 1,) for count in counts]]


def _shuffled_edges(size: int, count: int, words: Array) -> Array:
    widths = size // count + (np.arange(count) < size % count)
    for place in range(count - 1):
        other = place + int(words[place]) % (count - place)
        widths[[place, other]] = widths[[other, place]]
    return np.concatenate([[0], np.cumsum(widths)])


def _even_edges(size: int, count: int, words: Array) -> Array:
    """Edges a constant step apart, rounded up, from a random start."""
    step, narrow = size / count, size // count
    fraction = ((int(words[0]) & 0xFFFFF) << 32 | int(words[1])) / 2**52
    start = fraction * min((narrow + 2) / step - 1, (size + 1 - narrow) / step - (count - 1))
    inner = np.ceil(step * (np.arange(1, count) + start)).astype(np.int64) - 1
    return np.concatenate([[0], inner, [size]])


def _draw_edges(xp: Namespace, shape: Sequence[int], state: Ref, op: Operation) -> list[Array]:
    is_even, position, edges = op.attrs["pseudo_random"], state.read(), []
    for size, ratio in zip(shape[1:3], op.attrs["pooling_ratio"][1:3], strict=True):
        count = _cell_count(size, ratio)
        if size % count == 0:
            edges.append(np.arange(0, size + 1, size // count))
            continue
        draws = 2 if is_even else count
        words = philox.reserve(xp, state, -(-draws // 4)).words(draws)
        edges.append((_even_edges if is_even else _shuffled_edges)(size, count, words))
    if op.attrs["deterministic"]:
        state.write(position)
    return edges


def _cells(shape: Sequence[int], rows: Array, columns: Array, overlapping: bool) -> Any:
    """For each cell and each of its taps: the place in the flat image, and whether it counts.

    A narrow cell repeats its last row or column, so that all have as many taps.
    """

    def along(edges: Array, size: int) -> tuple[Array, Array]:
        first, last = edges[:-1, None], np.minimum(edges[1:, None] - (not overlapping), size - 1)
        places = first + np.arange(np.max(last - first) + 1)
        return np.minimum(places, last), places <= last

    (row, row_counts), (column, column_counts) = along(rows, shape[1]), along(columns, shape[2])
    places = row[:, None, :, None] * shape[2] + column[:, None, :]
    counts = row_counts[:, None, :, None] & column_counts[:, None, :]
    return places.reshape(*places.shape[:2], -1), counts.reshape(*places.shape[:2], -1, 1)


def _seen(x: Array, places: Array) -> Array:
    return x.reshape(x.shape[0], x.shape[1] * x.shape[2], x.shape[3])[:, places]


def _spread(shape: Sequence[int], places: Array, shares: Array) -> Array:
    area = shape[1] * shape[2]
    rows = np.add.outer(np.arange(shape[0]) * area, places).ravel()
    flat = np.zeros((shape[0] * area, shape[3]), shares.dtype)
    scatter_in_place(flat, rows, shares.reshape(len(rows), shape[3]), "add")
    return flat.reshape(shape)


@FractionalMaxPool.numpy
def _max(xp: Namespace, x: Array, *, state: Ref, op: Operation) -> list[Array]:
    edges = _draw_edges(xp, x.shape, state, op)
    places, _ = _cells(x.shape, edges[0], edges[1], op.attrs["overlapping"])
    return [_seen(x, places).max(3), *edges]


@FractionalAvgPool.numpy
def _average(xp: Namespace, x: Array, *, state: Ref, op: Operation) -> list[Array]:
    edges = _draw_edges(xp, x.shape, state, op)
    places, counts = _cells(x.shape, edges[0], edges[1], op.attrs["overlapping"])
    return [np.where(counts, _seen(x, places), 0).sum(3) / counts.sum(2), *edges]


@FractionalMaxPoolGrad.numpy
def _to_first_maximum(
    xp: Namespace, x: Array, y: Array, grad: Array, rows: Array, cols: Array, *, overlapping: bool
) -> Array:
    places, _ = _cells(x.shape, rows, cols, overlapping)
    won = _seen(x, places).argmax(3, keepdims=True) == np.arange(places.shape[2])[:, None]
    return _spread(x.shape, places, np.where(won, grad[:, :, :, None], 0))


@FractionalAvgPoolGrad.numpy
def _to_all(
    xp: Namespace, shape: Array, grad: Array, rows: Array, cols: Array, *, overlapping: bool
) -> Array:
    places, counts = _cells(shape, rows, cols, overlapping)
    shares = grad[:, :, :, None] * counts / counts.sum(2, keepdims=True)
    return _spread(shape.tolist(), places, shares)


@FractionalMaxPool.gradient
def _max_gradient(op: Operation, grad: Tensor, *unused: None) -> Tensor:
    y, *edges = op.outputs
    return FractionalMaxPoolGrad(op.inputs[0], y, grad, *edges, overlapping=op.attrs["overlapping"])


@FractionalAvgPool.gradient
def _average_gradient(op: Operation, grad: Tensor, *unused: None) -> Tensor:
    shape = array.shape(op.inputs[0], out_type=dtypes.int64)
    return FractionalAvgPoolGrad(shape, grad, *op.outputs[1:], overlapping=op.attrs["overlapping"])


class _Pooled(NamedTuple):
    output: Tensor
    row_pooling_sequence: Tensor
    col_pooling_sequence: Tensor


def _function(op: Op, name: str, what: str) -> Any:
    op.shape(_pooled_shape)
    op.state(philox.initial_state)

    def pool(
        value: Any,
        pooling_ratio: Sequence[float],
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
        name: str | None = None,
    ) -> _Pooled:
        if (seed or seed2) and not deterministic:
            raise ValueError("Both seed and seed2 should be 0 if deterministic is false.")
        outputs = op(
            value,
            pooling_ratio=pooling_ratio,
            pseudo_random=pseudo_random,
            overlapping=overlapping,
            deterministic=deterministic,
            seed=seed,
            seed2=seed2,
            name=name,
        )
        return _Pooled(*outputs)

    doc = f"The {what} of each cell of a random grid, and the grid's rows and columns."
    return named(pool, name, doc)


fractional_max_pool = _function(FractionalMaxPool, "fractional_max_pool", "maximum")
fractional_avg_pool = _function(FractionalAvgPool, "fractional_avg_pool", "mean")
