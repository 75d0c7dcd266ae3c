"""Following the hypotheses of a beam search back to their start."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace import native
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


@native.python_kernel
def _follow(ids: Any, parents: Any, lengths: Any, width: Any, end: Any, beams: Any) -> Any:
    """It gives the place of a parent that is out of range, or -1."""
    pitch = len(lengths) * width
    for column in range(pitch):
        example, followed = divmod(column, width)
        for step in range(min(lengths[example], len(ids) // pitch) - 1, -1, -1):
            at = step * pitch + example * width + followed
            beams[step * pitch + column], followed = ids[at], parents[at]
            if step and not 0 <= followed < width:
                return at
        for place in range(column + pitch, len(ids), pitch):
            if beams[place - pitch] == end:
                beams[place] = end
    return -1


@GatherTree.numpy
def _follow_parents(xp: Namespace, ids: Array, parents: Array, lengths: Array, end: Array) -> Array:
    beams = np.full(ids.shape, end)
    at = _follow(ids.ravel(), parents.ravel(), lengths.ravel(), ids.shape[2], int(end), beams)
    if at >= 0:
        message = f"Saw invalid parent id {parents.flat[at]} at time {at // ids[0].size}."
        raise InvalidArgumentError.of(message)
    return beams


def gather_tree(
    step_ids: Any, parent_ids: Any, max_sequence_lengths: Any, end_token: Any, name: Any = None
) -> Tensor:
    """Whole hypotheses, `[time, batch, beam]`, with only `end_token` after the first one."""
    return GatherTree(step_ids, parent_ids, max_sequence_lengths, end_token, name=name)
