"""Joining strings."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Tensor,
    convert_to_tensor,
    dims,
    is_tensor,
    name_scope,
    value_of,
)
from headrace.graph.batching import Site, along_axes
from headrace.native import ordering, texts
from headrace.ops import array, math
from headrace.ops.common import check_indices, either, reduced_dims, scalars_or_alike
from headrace.ops.debugging.printing import StringFormat
from headrace.ops.math.reductions import listed_axes
from headrace.ops.math.segments import segment_count

StringJoin = Op(
    "StringJoin(inputs: N * string, *, separator: str = '') -> output: string"
).no_gradient()
StringJoin.shape(scalars_or_alike)


@StringJoin.numpy
def _join(xp: Namespace, inputs: list[Array], *, separator: str) -> Array:
    rows = np.empty((*max((x.shape for x in inputs), key=len), len(inputs)), object)
    for place, x in enumerate(inputs):
        rows[..., place] = x
    return texts.join_rows(rows, separator.encode())


@StringJoin.batched
def _batched_join(site: Site, inputs: list[Array]) -> Any:
    rank = max(x.ndim for x in inputs)
    aligned = [x.reshape(x.shape + (1,) * (rank - x.ndim)) for x in inputs]
    return site.kernel(list(np.broadcast_arrays(*aligned)))


def string_join(inputs: Any, separator: str = "", name: str | None = None) -> Tensor:
    """The tensors joined element by element. Scalars go with every element."""
    return StringJoin(inputs, separator=separator, name=name)


ReduceJoin = Op(
    "ReduceJoin(inputs: string, reduction_indices: int32, *, keep_dims: bool = False,"
    " separator: str = '') -> output: string",
    shared=["reduction_indices"],
).no_gradient()


def _reduced_axes(axes: Array, rank: int) -> list[int]:
    chosen = listed_axes(axes, rank)
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"Duplicate reduction dimension in {axes.tolist()}")
    return chosen


@ReduceJoin.shape
def _reduced_shape(x: Fact, axes: Fact, *, keep_dims: bool) -> Dims:
    chosen = value_of(axes)
    if x.dims is None or chosen is None:
        return dims.unknown(len(x.dims)) if keep_dims and x.dims is not None else None
    return reduced_dims(x.dims, _reduced_axes(chosen, len(x.dims)), keep_dims)


@ReduceJoin.numpy
def _reduce_join(xp: Namespace, x: Array, axes: Array, *, keep_dims: bool, separator: str) -> Array:
    reduced = _reduced_axes(axes, x.ndim)
    kept = [axis for axis in range(x.ndim) if axis not in reduced]
    shape = tuple(x.shape[axis] for axis in kept)
    length = prod(x.shape[axis] for axis in reduced)
    rows = x.transpose(*kept, *reversed(reduced)).reshape(*shape, length)
    joined = texts.join_rows(rows, separator.encode())
    return np.expand_dims(joined, reduced) if keep_dims else joined


ReduceJoin.batched(along_axes)


def reduce_join(
    inputs: Any,
    axis: Any = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: str | None = None,
    reduction_indices: Any = None,
    keepdims: bool | None = None,
) -> Tensor:
    """The strings joined along each `axis` in turn; by default all, from the last to the first."""
    axis = either("axis", axis, "reduction_indices", reduction_indices)
    keepdims = either("keepdims", keepdims, "keep_dims", keep_dims)
    with name_scope(None, "ReduceJoin", [inputs, axis]):
        inputs = convert_to_tensor(inputs, dtypes.string)
        if axis is None:
            axis = math.range(array.rank(inputs) - 1, -1, -1)
        return ReduceJoin(inputs, axis, keep_dims=bool(keepdims), separator=separator, name=name)


UnsortedSegmentJoin = Op(
    "UnsortedSegmentJoin(inputs: string, segment_ids: Tindices, num_segments: Tnumsegments, *,"
    " separator: str = '', Tindices: indices, Tnumsegments: indices = int32) -> output: string"
).no_gradient()


@UnsortedSegmentJoin.shape
def _segments_shape(x: Fact, ids: Fact, num_segments: Fact) -> Dims:
    count = segment_count(num_segments)
    if x.dims is None or ids.dims is None:
        return None
    dims.merge(x.dims[: len(ids.dims)], ids.dims)
    return (count, *x.dims[len(ids.dims) :])


@UnsortedSegmentJoin.numpy
def _join_segments(xp: Namespace, x: Array, ids: Array, count: Array, *, separator: str) -> Array:
    check_indices(xp, ids, int(count), "segment_ids")
    row = x.shape[ids.ndim :]
    segments, width = int(count), prod(row)
    order, sizes = ordering.ascending_order(ids.ravel()), np.bincount(ids.ravel(), None, segments)
    bounds = np.concatenate([[0], np.tile(sizes, width).cumsum()])
    joined = texts.join_runs(x.reshape(ids.size, width)[order].T, bounds, separator.encode())
    return joined.reshape(width, segments).T.reshape(segments, *row)


def unsorted_segment_join(
    inputs: Any, segment_ids: Any, num_segments: Any, separator: str = "", name: str | None = None
) -> Tensor:
    """For each id, its rows joined in their order."""
    return UnsortedSegmentJoin(inputs, segment_ids, num_segments, separator=separator, name=name)


def string_format(
    template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: str | None = None
) -> Tensor:
    """`template` with a tensor at each placeholder, cut to `summarize` elements at either end."""
    inputs = [inputs] if is_tensor(inputs) else list(inputs)
    if template.count(placeholder) != len(inputs):
        raise ValueError(
            f"{template.count(placeholder)} placeholder(s) in template does not match "
            f"{len(inputs)} tensor(s) provided as input"
        )
    return StringFormat(
        inputs, template=template, placeholder=placeholder, summarize=summarize, name=name
    )


def ngrams(
    data: Any,
    ngram_width: Any,
    separator: str = " ",
    pad_values: Any = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> Tensor:
    """Each run of `ngram_width` neighbours along the last axis, joined; widths follow in turn.

    `pad_values`, one string or a left and a right one, extend each end by `padding_width`, at most
    and by default the width less one.
    """
    widths = list(ngram_width) if isinstance(ngram_width, list | tuple) else [ngram_width]
    if min(widths) < 1:
        raise ValueError(f"All ngram_widths must be greater than 0. Got {ngram_width}")
    if padding_width is not None and (padding_width < 1 or pad_values is None):
        raise ValueError("padding_width must be greater than 0, and needs pad_values.")
    left, right = pad_values if isinstance(pad_values, list | tuple) else (pad_values, pad_values)
    with name_scope(name, "StringNGrams", [data]):
        data = convert_to_tensor(data, dtypes.string, name="data")
        outer = array.shape(data)[:-1]

        def padded(margin: int) -> Tensor:
            if pad_values is None:
                return data
            shape = array.concat([outer, [margin]], 0)
            return array.concat([array.fill(shape, left), data, array.fill(shape, right)], -1)

        runs = []
        for width in widths:
            tokens = padded(min(width - 1, padding_width or width))
            count = math.maximum(array.shape(tokens)[-1] - width + 1, 0)
            runs.append(string_join([tokens[..., i : i + count] for i in range(width)], separator))
        result = array.concat(runs, -1)
        if preserve_short_sequences:
            whole = reduce_join(padded(padding_width or 0), -1, True, separator)
            is_short = math.equal(array.shape(result)[-1], 0) & (array.shape(data)[-1] > 0)
            result = array.concat([result, whole[..., : math.cast(is_short, dtypes.int32)]], -1)
        return result
