"""How a graph's seed and an op's own combine."""

from __future__ import annotations

import operator
from typing import Any

from headrace.graph import get_default_graph

#: The attributes of a stateful random op. Two zeros mean that it is not seeded.
SEED_ATTRS = "seed: int = 0, seed2: int = 0"

_DEFAULT_GRAPH_SEED = 87654321
_MODULUS = 2**31 - 1


def set_random_seed(seed: int | None) -> None:
    """Make the random ops added to the default graph from now on repeat in every session."""
    get_default_graph().seed = seed


def get_seed(op_seed: Any) -> tuple[int | None, int | None]:
    """The two seeds for an op made now, or two Nones if neither it nor its graph has one."""
    graph = get_default_graph()
    if graph.seed is None and op_seed is None:
        return None, None
    first = _reduced(_DEFAULT_GRAPH_SEED if graph.seed is None else graph.seed)
    second = _reduced(graph.version if op_seed is None else op_seed)
    return (0, _MODULUS) if first == second == 0 else (first, second)


def seed_attrs(op_seed: Any) -> dict[str, Any]:
    """`get_seed`, as keywords for an op that has `SEED_ATTRS`."""
    return dict(zip(("seed", "seed2"), get_seed(op_seed), strict=True))


def _reduced(seed: Any) -> int:
    try:
        return (int(seed) if isinstance(seed, float) else operator.index(seed)) % _MODULUS
    except TypeError:
        raise TypeError(
            f"A seed must be a Python integer, not {seed!r}. The tf.random.stateless_* functions "
            "take their seeds as a tensor."
        ) from None
