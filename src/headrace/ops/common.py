"""Small things that ops of every family need."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from inspect import Parameter, Signature
from typing import Any

import numpy as np

from headrace.graph import Array, Dims, Fact, Namespace, Op, Tensor, dims
from headrace.graph.signature import REQUIRED

#: In a sparse gradient whose length must be fixed, the index of a row that is only padding.
NO_ROW = -(2**31) + 2
#: Marks the `where` that puts 0 for `NO_ROW`, before a gather whose gradient is to keep it.
PADDED_ROWS_ATTR = "_padded_rows"


def same_shape(first: Fact, *others: Any) -> Dims:
    """The shape rule of an op whose result is shaped like its first input."""
    return first.dims


def merge_inputs(first: Fact, shapes: Iterable[Dims], opening: str) -> Dims:
    """`dims.merge` for a shape rule. A misfit that only a run reveals begins with `opening`."""
    try:
        return dims.merge(*shapes)
    except ValueError as error:
        if isinstance(first, Tensor):
            raise
        raise ValueError(f"{opening}. {error}") from None


def either(new_name: str, new: Any, old_name: str, old: Any) -> Any:
    """The value of an argument that goes by two names."""
    if old is None:
        return new
    if new is not None:
        raise ValueError(f"Cannot specify both '{old_name}' and '{new_name}'")
    return old


def updated_rows(xp: Namespace, indices: Array, limit: int) -> Array:
    """`indices`, checked. Any `NO_ROW` becomes `limit`, which a scatter drops."""
    if not indices.size or xp.is_within(indices, limit):
        return indices
    is_absent = indices == NO_ROW
    if not xp.traced and not is_absent.any():
        check_indices(xp, indices, limit)
        return indices
    check_indices(xp, xp.where(is_absent, 0, indices), limit)
    return xp.where(is_absent, limit, indices)


def check_indices(xp: Namespace, indices: Array, limit: int, name: str = "indices") -> None:
    """Fail the run, naming the first offender, unless every index is in [0, limit)."""
    if not indices.size or xp.is_within(indices, limit):
        return
    flat = xp.ravel(indices)
    outside = (flat < 0) | (flat >= min(limit, np.iinfo(indices.dtype).max))
    first, shape = xp.argmax(outside), indices.shape

    def describe(position: Array, index: Array) -> str:
        where = ",".join(str(i) for i in np.unravel_index(position, shape))
        return f"{name}{f'[{where}]' if shape else ''} = {index} is not in [0, {limit})"

    xp.check(~outside[first], describe, first, flat[first])
    xp.note_within(indices, limit)


def raw_function(op: Op) -> Callable[..., Any]:
    """It takes the op's inputs, and then the attributes that do not follow from them."""
    inputs = [arg.name for arg in op.schema.inputs]
    implied = {name for a in op.schema.inputs for name in (a.type_attr, a.types_attr, a.count_attr)}
    attrs = {a.name: a.default for a in op.schema.attrs.values() if a.name not in implied}
    required = inputs + [name for name, default in attrs.items() if default is REQUIRED]
    optional = {name: value for name, value in attrs.items() if name not in required}
    defaults = {**dict.fromkeys(required, Parameter.empty), **optional, "name": None}
    signature = Signature(
        [Parameter(key, Parameter.POSITIONAL_OR_KEYWORD, default=d) for key, d in defaults.items()]
    )

    def function(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        return op(*[given.pop(key) for key in inputs], **given)

    vars(function)["__signature__"] = signature
    return function
