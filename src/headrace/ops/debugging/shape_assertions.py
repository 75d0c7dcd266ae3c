"""Assertions about ranks and sizes. What static shapes decide is decided while building."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from headrace.base import dtypes
from headrace.base.shapes import Dimension, TensorShape
from headrace.graph import (
    Operation,
    Tensor,
    constant_value,
    control_dependencies,
    convert_to_tensor,
    name_scope,
)
from headrace.ops import array, math
from headrace.ops.basics import group, no_op
from headrace.ops.debugging.checks import Assert
from headrace.ops.debugging.type_assertions import assert_type, prefix
from headrace.ops.debugging.value_assertions import Data, with_message

_ALL_OK = "static_checks_determined_all_ok"


def _rank_tensor(rank: Any) -> Tensor:
    rank = convert_to_tensor(rank, name="rank")
    if rank.dtype != dtypes.int32:
        assert_type(rank, dtypes.int32)
    if rank.dims:
        raise ValueError("Rank must be a scalar.")
    return rank


def _assert_rank(
    x: Any, claim: str, ranks: Sequence[Any], data: Data, summarize: int | None, message: Any
) -> Operation:
    """`claim` is "rank", "rank in" or "rank at least"."""
    at_least = claim.endswith("least")
    x = convert_to_tensor(x, name="x")
    ranks = [_rank_tensor(rank) for rank in ranks]
    known = [constant_value(rank) for rank in ranks]
    if x.dims is not None and all(rank is not None for rank in known):
        test: Callable[[Any, Any], Any] = operator.ge if at_least else operator.eq
        if not any(test(len(x.dims), rank) for rank in known):
            wanted = tuple(map(int, known)) if claim == "rank in" else known[0]
            raise ValueError(
                f"{prefix(message)}Tensor {x.name} must have {claim} {wanted}.  Received rank "
                f"{len(x.dims)}, shape {x.shape}"
            )
        return no_op(_ALL_OK)
    if data is None:
        data = [f"Tensor {x.name} must have {claim}", *ranks, "Received shape: ", array.shape(x)]
        data = with_message(message, data)
    compare = math.greater_equal if at_least else math.equal
    holds = functools.reduce(math.logical_or, [compare(array.rank(x), rank) for rank in ranks])
    return Assert(holds, data, summarize)


def assert_rank(
    x: Any,
    rank: Any,
    data: Data = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    """An op that fails unless `x` has this rank."""
    with name_scope(name, "assert_rank", [x, rank]):
        return _assert_rank(x, "rank", [rank], data, summarize, message)


def assert_rank_at_least(
    x: Any,
    rank: Any,
    data: Data = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    """An op that fails unless `x` has this rank or more."""
    with name_scope(name, "assert_rank_at_least", [x, rank]):
        return _assert_rank(x, "rank at least", [rank], data, summarize, message)


def assert_rank_in(
    x: Any,
    ranks: Sequence[Any],
    data: Data = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    """An op that fails unless `x` has one of these ranks."""
    with name_scope(name, "assert_rank_in", [x, *ranks]):
        return _assert_rank(x, "rank in", ranks, data, summarize, message)


def assert_scalar(tensor: Any, name: str | None = None, message: Any = None) -> Tensor:
    """`tensor`; ValueError unless its static shape is that of a scalar."""
    with name_scope(name, "assert_scalar", [tensor]) as scope:
        tensor = convert_to_tensor(tensor, name=scope)
        if tensor.dims != ():
            raise ValueError(
                f"{prefix(message)}Expected scalar shape for {tensor.name}, saw shape: "
                f"{tensor.shape}."
            )
        return tensor


def assert_shapes(
    shapes: Any,
    data: Data = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    """An op that fails unless each of the (tensor, sizes) pairs in `shapes` fits.

    A size is a number, None or "." for any, or a symbol, which must be one size wherever it
    stands. A leading `...` or "*" allows more axes in front. A scalar counts as shape [1].
    """
    pairs = list(shapes.items() if isinstance(shapes, dict) else shapes)
    with name_scope(name, "assert_shapes", [x for x, _ in pairs]):
        assertions: list[Operation] = []
        symbols: dict[Any, tuple[Any, str]] = {}
        for x, sizes in pairs:
            if sizes is None:
                continue
            x = convert_to_tensor(x)
            wanted = _specified_sizes(x, sizes)
            if wanted[:1] in ([...], ["*"]):
                wanted = wanted[1:]
                claim, ranks = "rank at least", [len(wanted) if len(wanted) > 1 else 0]
            else:
                claim, ranks = ("rank", [len(wanted)]) if len(wanted) > 1 else ("rank in", [0, 1])
                wanted = wanted or [1]
            assertions.append(_assert_rank(x, claim, ranks, data, summarize, message))
            with control_dependencies(assertions[-1:]):
                found = list(_last_sizes(x, len(wanted)))
            for (axis, size), symbol in zip(found, wanted, strict=True):
                if symbol is None or symbol == ".":
                    continue
                here = f"tensor {x.name} dimension {axis}"
                if isinstance(symbol, int):
                    expected, source = symbol, "Specified explicitly"
                else:
                    expected, source = symbols.setdefault(symbol, (size, f"Specified by {here}"))
                claim = f"{source}.  Tensor {x.name} dimension {axis} must have size"
                if isinstance(size, int) and isinstance(expected, int):
                    if size != expected:
                        raise ValueError(
                            f"{prefix(message)}{claim} {expected}.  Received size {size}, shape "
                            f"{x.shape}"
                        )
                elif size is not expected:
                    details = [claim, expected, "Received shape: ", array.shape(x)]
                    shown = with_message(message, details) if data is None else data
                    assertions.append(Assert(math.equal(size, expected), shown, summarize))
        return group(*assertions)


def _specified_sizes(x: Tensor, sizes: Any) -> list[Any]:
    if not isinstance(sizes, TensorShape) and not hasattr(sizes, "__iter__"):
        raise ValueError(f"Tensor {x.name}.  Specified shape must be an iterable, not {sizes!r}.")
    items = [size.value if isinstance(size, Dimension) else size for size in sizes]
    if any(item is ... or item == "*" for item in items[1:]):
        raise ValueError(f"Tensor {x.name}.  `...` or `*` may only stand first in {sizes!r}.")
    return [int(str(item)) if str(item).isdecimal() else item for item in items]


def _last_sizes(x: Tensor, count: int) -> Iterator[tuple[int, Any]]:
    """The last `count` axes, each with its size as a number or a tensor."""
    for axis in range(-count, 0):
        if x.dims is None:
            yield axis, array.concat([[1], array.shape(x)], 0)[axis]
        else:
            sizes = x.dims or (1,)
            yield axis + len(sizes), array.shape(x)[axis] if sizes[axis] is None else sizes[axis]
