"""Static shapes as plain tuples, and the checks that shape rules make on them.

`None` is an unknown size or, in place of the tuple, an unknown rank. Checks raise ValueError.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import SupportsIndex

from headrace.base.shapes import Dims

Size = int | None
Ranked = tuple[Size, ...]


def show(dims: Dims) -> str:
    if dims is None:
        return "<unknown>"
    return "[" + ",".join("?" if size is None else str(size) for size in dims) + "]"


def unknown(rank: int | None) -> Dims:
    return None if rank is None else (None,) * rank


def is_full(dims: Dims) -> bool:
    return dims is not None and None not in dims


def product(sizes: Iterable[Size] | None) -> Size:
    """The number of elements."""
    if sizes is None:
        return None
    sizes = list(sizes)
    known = [size for size in sizes if size is not None]
    return math.prod(known) if len(known) == len(sizes) else None


def with_rank(dims: Dims, rank: int, what: str = "Shape") -> Ranked:
    if dims is None:
        return (None,) * rank
    if len(dims) != rank:
        raise ValueError(f"{what} must be rank {rank} but is rank {len(dims)}")
    return dims


def with_rank_at_least(dims: Dims, rank: int, what: str = "Shape") -> Dims:
    if dims is not None and len(dims) < rank:
        raise ValueError(f"{what} must be at least rank {rank} but is rank {len(dims)}")
    return dims


def merge_sizes(a: Size, b: Size) -> Size:
    if a is not None and b is not None and a != b:
        raise ValueError(f"Dimensions must be equal, but are {a} and {b}")
    return b if a is None else a


def merge(*shapes: Dims) -> Dims:
    """All that the shapes, which must be compatible, tell together."""
    merged = None
    for dims in shapes:
        if merged is None:
            merged = dims
        elif dims is not None and dims != merged:
            if len(dims) != len(merged):
                raise ValueError(
                    f"Shapes must be equal rank, but are {len(merged)} and {len(dims)}"
                )
            for index, (a, b) in enumerate(zip(merged, dims, strict=True)):
                if a is not None and b is not None and a != b:
                    raise ValueError(
                        f"Dimension {index} in both shapes must be equal, but are {a} and {b}. "
                        f"Shapes are {show(merged)} and {show(dims)}"
                    )
            merged = tuple(map(merge_sizes, merged, dims))
    return merged


def common(a: Dims, b: Dims) -> Dims:
    """The most precise shape that covers both."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else None for x, y in zip(a, b, strict=True))


def broadcast(a: Dims, b: Dims) -> Dims:
    if a is None or b is None:
        return None
    if a == b or not b:
        return a
    rank = max(len(a), len(b))
    a, b = (1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b
    return tuple(
        y if x == 1 else x if y == 1 else merge_sizes(x, y) for x, y in zip(a, b, strict=True)
    )


def axis(index: SupportsIndex, rank: int, what: str = "axis") -> int:
    """`index` counted from the front."""
    index = index.__index__()
    if not -rank <= index < rank:
        raise ValueError(f"Expected {what} in the range [{-rank}, {rank}), but got {index}")
    return index % rank
