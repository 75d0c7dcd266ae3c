"""The ops that hold, read and assign variables, both ref and resource.

A kernel is given the variable itself: the planner finds it from the reference or the handle.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.base import dtypes, errors
from headrace.graph import Array, Dims, Fact, Namespace, Op, Ref, Tensor, dims
from headrace.graph.storage import candidates

_SHARING = "container: str = '', shared_name: str = ''"

VariableV2 = Op(
    f"VariableV2(*, shape: shape, dtype: type, {_SHARING}) -> ref: Ref[dtype]", holds_variable=True
)
VariableV2.shape(lambda *, shape: shape)

VarHandleOp = Op(
    f"VarHandleOp(*, dtype: type, shape: shape, {_SHARING}) -> resource: resource",
    holds_variable=True,
)
VarHandleOp.shape(lambda: ())


def variable_dims(variable: Fact) -> Dims:
    """For shape rules: the shape of the variable behind a reference or a handle."""
    if isinstance(variable, Tensor) and variable.dtype is dtypes.resource:
        shapes = [storage.dims for storage in candidates(variable)]
        return functools.reduce(dims.common, shapes) if shapes else None
    return variable.dims


def read_handle(handle: Tensor) -> Tensor:
    """The value of the variable behind a handle."""
    types = {storage.dtype for storage in candidates(handle)}
    if len(types) != 1:
        raise TypeError(f"'{handle.name}' must be the handle of variables of one dtype.")
    return ReadVariableOp(handle, dtype=types.pop())


ReadVariableOp = Op(
    "ReadVariableOp(resource: resource, *, dtype: type) -> value: dtype",
    reads=["resource"],
    gives_variable=True,
)
ReadVariableOp.shape(variable_dims)
ReadVariableOp.kernel(lambda xp, variable: variable.read())
ReadVariableOp.gradient(lambda op, grad: grad)

IsVariableInitialized = Op(
    "IsVariableInitialized(ref: Ref[dtype]) -> is_initialized: bool", reads=["ref"]
)
VarIsInitializedOp = Op(
    "VarIsInitializedOp(resource: resource) -> is_initialized: bool", reads=["resource"]
)
for _op in (IsVariableInitialized, VarIsInitializedOp):
    _op.shape(lambda variable: ())
    _op.kernel(lambda xp, variable: np.bool_(variable.initialized))

Assign = Op(
    "Assign(ref: Ref[T], value: T, *, validate_shape: bool = True, use_locking: bool = True)"
    " -> output_ref: Ref[T]",
    writes=["ref"],
    overwrites=True,
).no_gradient()
Assign.kernel(lambda xp, variable, value: variable.write(value))


@Assign.shape
def _assign_shape(ref: Fact, value: Fact, *, validate_shape: bool) -> Dims:
    if not validate_shape:
        return value.dims
    try:
        return dims.merge(ref.dims, value.dims)
    except ValueError as error:
        raise ValueError(f"Assign requires shapes of both tensors to match. {error}") from None


AssignVariableOp = Op(
    "AssignVariableOp(resource: resource, value: dtype)", writes=["resource"], overwrites=True
)
AssignVariableOp.kernel(lambda xp, variable, value: variable.write(value))


@AssignVariableOp.shape
def _assign_variable_shape(variable: Fact, value: Fact) -> None:
    if isinstance(variable, Tensor):  # at run time a resource variable may take any shape
        dims.merge(variable_dims(variable), value.dims)


def _updates(name: str, combine: Callable[[Array, Array], Array]) -> tuple[Op, Op]:
    by_ref = Op(
        f"{name}(ref: Ref[T], value: T, *, T: numbers, use_locking: bool = False)"
        " -> output_ref: Ref[T]",
        writes=["ref"],
    )
    by_handle = Op(f"{name}VariableOp(resource: resource, value: dtype)", writes=["resource"])
    for op in (by_ref, by_handle):
        op.no_gradient()
        op.shape(lambda variable, value: dims.merge(variable_dims(variable), value.dims))
        op.kernel(lambda xp, variable, value: variable.write(combine(variable.read(), value)))
    return by_ref, by_handle


AssignAdd, AssignAddVariableOp = _updates("AssignAdd", lambda old, value: old + value)
AssignSub, AssignSubVariableOp = _updates("AssignSub", lambda old, value: old - value)

CountUpTo = Op("CountUpTo(ref: Ref[T], *, limit: int, T: indices) -> output: T", writes=["ref"])
ResourceCountUpTo = Op(
    "ResourceCountUpTo(resource: resource, *, limit: int, T: indices) -> output: T",
    writes=["resource"],
)


def _count_up(xp: Namespace, variable: Ref, *, limit: int) -> Array:
    count = variable.read()
    if count >= limit:
        raise errors.OutOfRangeError.of(f"Reached limit of {limit}")
    variable.write(count + 1)
    return count


for _op in (CountUpTo, ResourceCountUpTo):
    _op.shape(lambda variable: dims.with_rank(variable_dims(variable), 0))
    _op.numpy(_count_up)


def is_ref(variable: Any) -> bool:
    """Whether `variable` is a ref variable or its reference, and not a resource variable."""
    if not hasattr(variable, "dtype") or not (
        getattr(variable.dtype, "is_ref", False) or hasattr(variable, "handle")
    ):
        raise TypeError(f"Only a tf.Variable can be assigned to, and {variable!r} is not one.")
    return variable.dtype.is_ref


def assign(
    ref: Any,
    value: Any,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Set a variable, and give its new value."""
    is_slice = isinstance(ref, Tensor) and hasattr(ref, "assign")
    if not is_slice and is_ref(ref):
        return Assign(ref, value, validate_shape=validate_shape, use_locking=use_locking, name=name)
    return ref.assign(value, name=name)


def assign_add(
    ref: Any, value: Any, use_locking: bool | None = None, name: str | None = None
) -> Tensor:
    """Add to a variable, and give its new value."""
    if is_ref(ref):
        return AssignAdd(ref, value, use_locking=use_locking, name=name)
    return ref.assign_add(value, name=name)


def assign_sub(
    ref: Any, value: Any, use_locking: bool | None = None, name: str | None = None
) -> Tensor:
    """Subtract from a variable, and give its new value."""
    if is_ref(ref):
        return AssignSub(ref, value, use_locking=use_locking, name=name)
    return ref.assign_sub(value, name=name)


def count_up_to(ref: Any, limit: int, name: str | None = None) -> Tensor:
    """Give a counter's value and add one to it; OutOfRangeError once it has reached `limit`."""
    if is_ref(ref):
        return CountUpTo(ref, limit=limit, name=name)
    return ResourceCountUpTo(ref.handle, limit=limit, T=ref.dtype, name=name)
