"""Slots: variables that accompany another, and take their name, kind and device from it."""

from __future__ import annotations

import contextlib
from typing import Any

from headrace.base.shapes import as_shape
from headrace.graph import colocate_with
from headrace.lib import variables
from headrace.ops import array


def is_resource_variable(value: Any) -> bool:
    return isinstance(value, variables.Variable) and not value.dtype.is_ref


def create_slot(primary: Any, val: Any, name: str, colocate_with_primary: bool = True) -> Any:
    """A slot of `primary` that starts as the tensor `val`."""
    known = val.shape.is_fully_defined()
    return _create(primary, name, colocate_with_primary, initializer=val, validate_shape=known)


def create_slot_with_initializer(
    primary: Any,
    initializer: Any,
    shape: Any,
    dtype: Any,
    name: str,
    colocate_with_primary: bool = True,
) -> Any:
    """A slot of `primary` that `initializer` fills."""
    shape = as_shape(shape)
    return _create(
        primary,
        name,
        colocate_with_primary,
        initializer=initializer,
        shape=shape if callable(initializer) else None,
        dtype=dtype,
        validate_shape=shape.is_fully_defined(),
    )


def create_zeros_slot(
    primary: Any, name: str, dtype: Any = None, colocate_with_primary: bool = True
) -> Any:
    """A slot of zeros, shaped like `primary`."""
    dtype = primary.dtype.base_dtype if dtype is None else dtype
    zeros = filler(primary, 0, dtype)
    return create_slot_with_initializer(
        primary, zeros, primary.shape, dtype, name, colocate_with_primary
    )


def filler(primary: Any, value: float, dtype: Any) -> Any:
    """An initializer that puts `value` throughout a slot shaped like `primary`."""

    def fill(shape: Any, dtype: Any = dtype, partition_info: Any = None) -> Any:
        return array.zeros(shape, dtype) if value == 0 else array.ones(shape, dtype) * value

    if primary.shape.is_fully_defined():
        return fill
    is_variable = isinstance(primary, variables.Variable)
    return fill(array.shape(primary.initialized_value() if is_variable else primary))


def _create(primary: Any, name: str, colocate: bool, **options: Any) -> Any:
    if isinstance(primary, variables.Variable):
        options["use_resource"] = is_resource_variable(primary)
    with (
        variables.variable_scope(None, f"{primary.op.name}/{name}") as scope,
        colocate_with(primary) if colocate else contextlib.nullcontext(),
    ):
        scope.set_partitioner(None)  # the primary is already one part
        slot = variables.get_variable("", trainable=False, **options)
    if part := getattr(primary, "_save_slice_info", None):
        # A checkpoint holds the slots of all the parts as one tensor too.
        suffix = slot.op.name[len(primary.op.name) + 1 :]
        slot._set_save_slice_info(
            type(part)(
                f"{part.full_name}/{suffix}", part.full_shape[:], part.var_offset[:],
                part.var_shape[:],
            )
        )  # fmt: skip
    return slot
