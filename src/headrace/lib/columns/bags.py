"""The values of a sparse feature, held so that a step's shapes do not follow the data.

A feature that arrives dense stays dense, with a mask (`Grid`). One that arrives sparse (`Listed`)
is padded on the host to a power of two. So a step compiles once, or a few times, however many
values each batch has.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Array, Dims, Fact, Namespace, Op, Operation, SparseTensor, Tensor, dims
from headrace.ops import array, math, sparse
from headrace.ops.nn.sparse_embeddings import distinct_rows, safe_embedding_lookup_sparse, shards_of

_SHORTEST = 64

# Takes a dense shape, indices, ids and perhaps weights. Adds entries whose id is -1, and widens
# the last axis to match.
PadEntries = Op("PadEntries(input: T, *, T: list[type]) -> output: T", host=True)


@PadEntries.shape
def _padded_shape(inputs: Sequence[Fact]) -> list[Dims]:
    shape, indices, *values = inputs
    return [shape.dims, (None, indices.dims[1] if indices.dims else None), *[(None,)] * len(values)]


@PadEntries.numpy
def _pad(xp: Namespace, inputs: Sequence[Array]) -> list[Array]:
    shape, *entries = inputs
    count = len(entries[0])
    xp.check(
        all(len(part) == count for part in entries),
        f"The column has {count} ids but {len(entries[-1])} weights. Give a weight for each id.",
    )
    length = max(_SHORTEST, 1 << (count - 1).bit_length())
    padded = [
        np.concatenate([part, np.full((length - count, *part.shape[1:]), filler, part.dtype)])
        for part, filler in zip(entries, (0, -1, 0), strict=False)
    ]
    return [np.append(shape[:-1], 2**31), *padded]


# Padding changes no result, so TensorFlow can do without it.
PadEntries.portable(lambda op, *inputs: list(inputs))


@PadEntries.gradient
def _unpadded(op: Operation, *grads: Any) -> list[Tensor | None]:
    return [None, None, None, *(grad[: array.size(op.inputs[-1])] for grad in grads[3:])]


class Bags(abc.ABC):
    """A bag of values, perhaps weighted, for each example. They lie along the last axis."""

    values: Tensor
    weights: Tensor | None

    def map(self, function: Callable[[Tensor], Tensor]) -> Any:
        """With `function` applied to the values, element by element."""
        return replace(self, values=function(self.values))  # type: ignore[type-var]

    @abc.abstractmethod
    def listed(self) -> Listed: ...

    @abc.abstractmethod
    def joined(self, rank: int = 2) -> Bags:
        """With the axes from `rank - 1` on made into one."""

    @abc.abstractmethod
    def combine(self, table: Any, combiner: str, max_norm: Any = None) -> Tensor:
        """For each bag, the rows of `table` that it names, combined. Negative ids are left out."""

    @abc.abstractmethod
    def tally(self, depth: int) -> Tensor:
        """For each bag, the weight that it gives to each of `depth` ids."""

    def weighted(self, weights: Tensor | SparseTensor) -> Bags:
        listed = self.listed()
        if isinstance(weights, Tensor):
            return replace(listed, weights=array.gather_nd(weights, listed.indices))
        return replace(listed, weights=weights.values)


def _joined_shape(shape: Tensor, rank: int) -> Tensor:
    return array.concat([shape[: rank - 1], math.reduce_prod(shape[rank - 1 :], keepdims=True)], 0)


def joined(tensor: Tensor, rank: int = 2) -> Tensor:
    """`tensor`, with the axes from `rank - 1` on made into one, which is added if there is none."""
    if tensor.dims is not None and len(tensor.dims) == rank:
        return tensor
    result = array.reshape(tensor, _joined_shape(array.shape(tensor), rank))
    known = tensor.dims and (*tensor.dims[: rank - 1], dims.product(tensor.dims[rank - 1 :]))
    result.set_shape(known or [None] * rank)
    return result


@dataclass(frozen=True)
class Grid(Bags):
    values: Tensor
    #: Which of the values count; None if all do.
    present: Tensor | None = None
    weights: Tensor | None = None

    def listed(self) -> Listed:
        mask = array.ones_like(self.values, dtypes.bool) if self.present is None else self.present
        indices = array.where(mask)
        weights = None if self.weights is None else array.gather_nd(self.weights, indices)
        shape = array.shape(self.values, out_type=dtypes.int64)
        return Listed(indices, array.gather_nd(self.values, indices), shape, weights)

    def joined(self, rank: int = 2) -> Bags:
        present, weights = (
            x if x is None else joined(x, rank) for x in (self.present, self.weights)
        )
        return Grid(joined(self.values, rank), present, weights)

    def weighted(self, weights: Tensor | SparseTensor) -> Bags:
        if isinstance(weights, SparseTensor):
            return super().weighted(weights)
        return replace(self, weights=array.reshape(weights, array.shape(self.values)))

    def _shares(self, kept: Tensor | None, dtype: Any) -> Tensor | None:
        """How much each value counts; None if each counts once."""
        if self.present is not None:
            kept = self.present if kept is None else kept & self.present
        if self.weights is None:
            return None if kept is None else math.cast(kept, dtype)
        weights = math.cast(self.weights, dtype)
        return weights if kept is None else array.where_v2(kept, weights, array.zeros([], dtype))

    def combine(self, table: Any, combiner: str, max_norm: Any = None) -> Tensor:
        ids, shards = self.values, shards_of(table)
        kept = ids >= 0
        if self.present is not None:
            kept &= self.present
        if self.weights is not None and combiner != "sum":
            kept &= self.weights > 0
        is_single = ids.dims is not None and ids.dims[-1] == 1
        wanted = ids * math.cast(kept, ids.dtype)
        if not is_single:
            # What is left out reads a row that is read anyway, so that an optimizer steps no
            # other. An empty bag reads the first, as in TensorFlow.
            none_empty = math.cast(math.reduce_all(math.reduce_any(kept, -1)), ids.dtype)
            wanted = array.where_v2(kept, ids, math.reduce_max(wanted) * none_empty)
        rows, places = distinct_rows(shards, array.reshape(wanted, [-1]), "div", max_norm)
        shares: Any = Grid(ids, weights=self.weights)._shares(kept, rows.dtype)
        if combiner != "sum" and not (is_single and self.weights is None):
            total = math.reduce_sum(shares if combiner == "mean" else shares * shares, -1, True)
            total += math.cast(math.equal(total, 0), total.dtype)
            shares /= total if combiner == "mean" else math.sqrt(total)
        if is_single and len(ids.dims or ()) == 2:
            return array.gather(rows, places) * shares
        terms = array.gather(rows, array.reshape(places, array.shape(ids)))
        return math.reduce_sum(terms * array.expand_dims(shares, -1), -2)

    def tally(self, depth: int) -> Tensor:
        hot, shares = array.one_hot(self.values, depth), self._shares(None, dtypes.float32)
        return math.reduce_sum(hot if shares is None else hot * array.expand_dims(shares, -1), -2)


@dataclass(frozen=True)
class Listed(Bags):
    indices: Tensor
    values: Tensor
    shape: Tensor
    weights: Tensor | None = None

    @classmethod
    def of(cls, values: SparseTensor, weights: SparseTensor | None = None) -> Listed:
        return cls(*values.parts(), None if weights is None else weights.values)  # type: ignore

    def tensors(self) -> tuple[SparseTensor, SparseTensor | None]:
        """The values and the weights."""
        values, weights = self.values, self.weights
        return (
            SparseTensor(self.indices, values, self.shape),
            None if weights is None else SparseTensor(self.indices, weights, self.shape),
        )

    def listed(self) -> Listed:
        return self

    def joined(self, rank: int = 2) -> Bags:
        if self.shape.dims == (rank,):
            return self
        shape = _joined_shape(self.shape, rank)
        shape.set_shape([rank])
        moved = sparse.sparse_reshape(self.tensors()[0], shape)
        return replace(self, indices=moved.indices, shape=shape)

    def _padded(self) -> Listed:
        entries = [self.indices, self.values, *([] if self.weights is None else [self.weights])]
        shape, indices, values, *weights = PadEntries([self.shape, *entries], name="Padded")
        return Listed(indices, values, shape, *weights)

    def _shaped(self, result: Tensor) -> Tensor:
        result.set_shape(self.tensors()[0].shape[:-1].concatenate([None]))
        return result

    def combine(self, table: Any, combiner: str, max_norm: Any = None) -> Tensor:
        ids, weights = self._padded().tensors()
        rows = safe_embedding_lookup_sparse(table, ids, weights, combiner, max_norm=max_norm)
        return self._shaped(rows)

    def tally(self, depth: int) -> Tensor:
        padded = self._padded()
        ids, outer = math.cast(padded.values, dtypes.int64), padded.shape[:-1]
        steps = math.cumprod(outer, exclusive=True, reverse=True)
        places = math.reduce_sum(padded.indices[:, :-1] * steps, 1) * depth + ids
        weights = array.ones_like(ids) if padded.weights is None else padded.weights
        totals = math.unsorted_segment_sum(
            math.cast(weights, dtypes.float32),
            array.where_v2((ids >= 0) & (ids < depth), places, -1),
            math.reduce_prod(outer) * depth,
        )
        return self._shaped(array.reshape(totals, array.concat([outer, [depth]], 0)))

    def lengths(self) -> Tensor:
        """For each example, one more than its last position along the second axis."""
        last = math.unsorted_segment_max(self.indices[:, 1], self.indices[:, 0], self.shape[0])
        return math.maximum(last, -1) + 1


def bags_of(feature: Tensor | SparseTensor) -> Bags:
    """A feature's values. In a dense one, "" and -1 stand for none."""
    if isinstance(feature, SparseTensor):
        return Listed.of(feature)
    dtype = feature.dtype.base_dtype
    absent = "" if dtype is dtypes.string else -1 if dtype.is_integer else 0
    return Grid(feature, math.not_equal(feature, absent))


def crossed(inputs: Sequence[Bags | Tensor], cross: Callable[[list[Any]], SparseTensor]) -> Bags:
    """`cross` of bags and of dense features, which are hashed last and with nothing left out."""
    bags = [x.joined() for x in inputs if isinstance(x, Bags)]
    dense = [joined(x) for x in inputs if isinstance(x, Tensor)]
    grids = [x for x in bags if isinstance(x, Grid)]
    if len(grids) < len(bags):
        return Listed.of(cross([*(x.listed().tensors()[0] for x in bags), *dense]))
    grids += map(Grid, dense)
    widths = [array.size_along(grid.values, 1) for grid in grids]
    known = dims.product([grid.values.dims[1] for grid in grids])  # type: ignore[index]
    shape = [array.shape(grids[0].values)[0], known or math.reduce_prod(array.stack(widths))]
    values = array.reshape(cross([grid.values for grid in grids]).values, shape)
    masks = [(axis, grid.present) for axis, grid in enumerate(grids) if grid.present is not None]
    present = None
    for axis, mask in masks:
        if known != 1:
            spread = [slice(None) if other == axis else None for other in range(len(grids))]
            mask = array.broadcast_to(mask[(slice(None), *spread)], [shape[0], *widths])
            mask = array.reshape(mask, shape)
        present = mask if present is None else present & mask
    return Grid(values, present)
