"""Following the hypotheses of a beam search back to their start."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.base.errors import InvalidArgumentError
from headrace.base.shapes import as_shape
from headrace.graph import Array, Dims, Fact, Namespace, Op, Tensor

GatherTree = Op(
    "GatherTree(step_ids: T, parent_ids: T, max_sequence_lengths: int32, end_token: T, *,"
    " T: int32) -> beams: T"
).no_gradient()


@GatherTree.shape
def _tree_shape(ids: Fact, parents: Fact, lengths: Fact, end_token: Fact) -> Dims:
    shape = as_shape(ids.dims).with_rank(3).merge_with(parents.dims)
    batch = as_shape(lengths.dims).with_rank(1).merge_with(shape[1:2])
    as_shape(end_token.dims).assert_has_rank(0)
    return shape[0].value, batch[0].value, shape[2].value


@GatherTree.numpy
def _follow_parents(xp: Namespace, ids: Array, parents: Array, lengths: Array, end: Array) -> Array:
    steps, batch, width = ids.shape
    beams = np.full_like(ids, end)
    followed = np.broadcast_to(np.arange(width), (batch, width))
    for step in reversed(range(steps)):
        is_live = (step < lengths)[:, None]
        if (is_wrong := (followed < 0) | (followed >= width)).any():
            raise InvalidArgumentError(
                None, None, f"Saw invalid parent id {followed[is_wrong][0]} at time {step + 1}."
            )
        beams[step] = np.where(is_live, np.take_along_axis(ids[step], followed, 1), end)
        followed = np.where(is_live, np.take_along_axis(parents[step], followed, 1), followed)
    return np.where(np.logical_or.accumulate(beams == end), end, beams)


def gather_tree(
    step_ids: Any, parent_ids: Any, max_sequence_lengths: Any, end_token: Any, name: Any = None
) -> Tensor:
    """Whole hypotheses, `[time, batch, beam]`, with only `end_token` after the first one."""
    return GatherTree(step_ids, parent_ids, max_sequence_lengths, end_token, name=name)
