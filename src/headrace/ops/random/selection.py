"""Random orders and windows of a tensor."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes
from headrace.graph import Array, Namespace, Op, Ref, Tensor, convert_to_tensor, name_scope
from headrace.ops import array, debugging, math
from headrace.ops.basics import with_dependencies
from headrace.ops.common import same_shape
from headrace.ops.random import sampling
from headrace.ops.random.distributions import random_uniform
from headrace.ops.random.philox import initial_state, reserve
from headrace.ops.random.seeds import SEED_ATTRS, seed_attrs

RandomShuffle = Op(f"RandomShuffle(value: T, *, {SEED_ATTRS}) -> output: T")
RandomShuffle.shape(same_shape)
RandomShuffle.state(initial_state)


@RandomShuffle.kernel
def _shuffle(xp: Namespace, value: Array, *, state: Ref) -> Array:
    if value.size <= 1 or len(value) == 1:
        return value
    swaps = len(value) - 1
    stream = reserve(xp, state, -(-swaps // 4))
    return array.partitions.rows_at(xp, value, sampling.permutation(stream, len(value)))


def random_shuffle(value: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """`value` with its first axis in a random order."""
    return RandomShuffle(value, **seed_attrs(seed), name=name)


def random_crop(value: Any, size: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """A window of the given size, which has an entry for every axis, at a random offset."""
    with name_scope(name, "random_crop", [value, size]) as scope:
        value = convert_to_tensor(value, name="value")
        size = convert_to_tensor(size, dtypes.int32, name="size")
        shape = array.shape(value)
        fits = debugging.Assert(
            math.reduce_all(shape >= size),
            ["Need value.shape >= size, got ", shape, size],
            summarize=16,
        )
        choices = with_dependencies([fits], shape) - size + 1
        draws = random_uniform(array.shape(shape), 0, dtypes.int32.max, dtypes.int32, seed)
        return array.slice(value, draws % choices, size, name=scope)
