"""Small things that ops of every family need."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from inspect import Parameter, Signature
from typing import Any, TypeVar

import numpy as np

from headrace.graph import Array, Dims, Fact, Namespace, Op, Tensor, dims, lowerable, value_of
from headrace.graph.signature import REQUIRED

Function = TypeVar("Function", bound=Callable[..., Any])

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


def scalars_or_alike(inputs: Iterable[Fact]) -> Dims:
    """The shape that all the inputs have, but for those that are scalars."""
    shapes = [fact.dims for fact in inputs if fact.dims != ()]
    return dims.merge(*shapes) if shapes else ()


def reduced_dims(sizes: dims.Ranked, axes: Collection[int], keep_dims: bool) -> dims.Ranked:
    """What a reduction leaves of a shape. `axes` are counted from the front."""
    if keep_dims:
        return tuple(1 if axis in axes else size for axis, size in enumerate(sizes))
    return tuple(size for axis, size in enumerate(sizes) if axis not in axes)


def known_int(scalar: Fact, what: str = "Shape") -> int | None:
    """For shape rules: the value of an input that must be a scalar, if it is known."""
    dims.with_rank(scalar.dims, 0, what)
    value = value_of(scalar)
    return None if value is None else value.item()


def widened(x: Array) -> Array:
    """16-bit floats as float32: they are too short to accumulate in, and BLAS lacks them."""
    return x.astype(np.float32) if x.dtype.itemsize == 2 and x.dtype.kind not in "iu" else x


def require(xp: Namespace, ok: Any, message: str) -> None:
    """Fail at once, even while tracing, on a fault that shapes and static values show."""
    Namespace.check(xp, ok, message)


def named(function: Function, name: str, doc: str) -> Function:
    """A function that a factory made, under its public name and docstring."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def snake_case(op_type: str) -> str:
    """The name of an op's own function: `lrn_grad` for LRNGrad."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z])", "_", op_type).lower()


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


@lowerable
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


@check_indices.on("numpy")
def _check_the_greatest(xp: Namespace, indices: Array, limit: int, *_: str) -> Any:
    """Read as unsigned, a negative index is greater than any that is valid."""
    greatest = int(indices.view(f"u{indices.itemsize}").max(initial=0))
    return None if greatest < min(limit, 2 ** (8 * indices.itemsize - 1) - 1) else NotImplemented


@check_indices.on("native")
def _check_all(xp: Namespace, indices: Array, limit: int, name: str = "indices") -> None:
    xp.check(xp.all((indices >= 0) & (indices < min(limit, np.iinfo(indices.dtype).max))), name)


def raw_function(op: Op, doc: str = "") -> Callable[..., Any]:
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
    return named(function, snake_case(op.name), doc)
