"""Changing some rows or elements of a variable in place, at a cost set by the updates alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Ref,
    convert_to_tensor,
    dims,
    name_scope,
)
from headrace.ops import state
from headrace.ops.array import gathering, reshaping, scattering
from headrace.ops.common import named, snake_case, updated_rows

#: `combine(xp, variable, index, updates)` changes `variable[index]`.
Combine = Callable[[Namespace, Ref, Any, Array], None]


def read_after(variable: Any, update: Operation) -> Any:
    """A resource variable as it is once `update` has run."""
    return variable._lazy_read(update)


def _by(mode: str) -> Combine:
    return lambda xp, variable, index, updates: variable.scatter(index, updates, mode)


def _subtract(xp: Namespace, variable: Ref, index: Any, updates: Array) -> None:
    variable.scatter(index, -updates, "add")


def _divide(xp: Namespace, variable: Ref, index: Any, updates: Array) -> None:
    whole_numbers = updates.dtype.kind in "iu"
    if whole_numbers:
        xp.check(xp.all(updates != 0), "Integer division by zero")
    old = xp.take(variable.read(), index, 0, mode="clip")
    # The rows themselves collect the product of the divisors of a repeated index.
    variable.scatter(index, xp.ones_like(old))
    variable.scatter(index, updates, "mul")
    divisor = xp.take(variable.read(), index, 0, mode="clip")
    quotient = (old - xp.fmod(old, divisor)) // divisor if whole_numbers else old / divisor
    variable.scatter(index, quotient)


def _rows_shape(variable: Fact, indices: Fact, updates: Fact) -> Dims:
    whole = dims.with_rank_at_least(state.variable_dims(variable), 1, "The variable")
    if whole is not None and indices.dims is not None and updates.dims:
        try:
            dims.merge(indices.dims + whole[1:], updates.dims)
        except ValueError:
            raise ValueError(
                "Must have updates.shape = indices.shape + params.shape[1:] or updates.shape = []"
            ) from None
    return whole


def _rows_kernel(combine: Combine) -> Callable[..., None]:
    def kernel(xp: Namespace, variable: Ref, indices: Array, updates: Array) -> None:
        shape = variable.read().shape
        indices = updated_rows(xp, indices, shape[0])
        if indices.size and 0 not in shape:
            rows = xp.broadcast_to(updates, indices.shape + shape[1:])
            combine(xp, variable, xp.ravel(indices), rows.reshape((indices.size, *shape[1:])))

    return kernel


def _elements_shape(variable: Fact, indices: Fact, updates: Fact) -> Dims:
    return scattering.checked_target(state.variable_dims(variable), indices.dims, updates.dims)


def _elements_kernel(combine: Combine) -> Callable[..., None]:
    def kernel(xp: Namespace, variable: Ref, indices: Array, updates: Array) -> None:
        shape = variable.read().shape
        index, updates = scattering.located(xp, indices, updates, shape)
        if updates.size and np.all(shape):
            combine(xp, variable, index, updates)

    return kernel


def _define(name: str, combine: Combine, doc: str) -> Callable[..., Any]:
    """Register the op for both kinds of variable, and give the public function."""
    by_coordinates, assigns = name.startswith("ScatterNd"), name.endswith("Update")
    inputs = "indices: Tindices, updates: T, *, Tindices: indices"
    inputs += "" if assigns else ", T: numbers"
    by_ref = Op(
        f"{name}(ref: Ref[T], {inputs}, use_locking: bool = {assigns}) -> output_ref: Ref[T]",
        writes=["ref"],
    )
    if by_coordinates:
        signature = f"(ref: resource, {inputs}, use_locking: bool = True)"
    else:
        signature = "(resource: resource, indices: Tindices, updates: dtype, *, Tindices: indices)"
    by_handle = Op(f"Resource{name}{signature}", writes=["ref" if by_coordinates else "resource"])
    for op in (by_ref, by_handle):
        op.no_gradient().writes_again = combine is _divide
        op.shape(_elements_shape if by_coordinates else _rows_shape)
        op.kernel((_elements_kernel if by_coordinates else _rows_kernel)(combine))

    def scatter(
        ref: Any, indices: Any, updates: Any, use_locking: bool = assigns, name: str | None = None
    ) -> Any:
        if state.is_ref(ref):
            return by_ref(ref, indices, updates, use_locking=use_locking, name=name)
        with ref.graph.as_default():
            updates = convert_to_tensor(updates, ref.dtype)
            return read_after(ref, by_handle(ref.handle, indices, updates, name=name))

    return named(scatter, snake_case(name), f"{doc} Gives the variable's new value.")


scatter_update = _define("ScatterUpdate", _by("set"), "Set the rows `ref[indices]`.")
scatter_add = _define("ScatterAdd", _by("add"), "Add to the rows `ref[indices]`.")
scatter_sub = _define("ScatterSub", _subtract, "Subtract from the rows `ref[indices]`.")
scatter_mul = _define("ScatterMul", _by("mul"), "Multiply the rows `ref[indices]`.")
scatter_div = _define("ScatterDiv", _divide, "Divide the rows `ref[indices]`.")
scatter_min = _define("ScatterMin", _by("min"), "Lower `ref[indices]` to at most `updates`.")
scatter_max = _define("ScatterMax", _by("max"), "Raise `ref[indices]` to at least `updates`.")
scatter_nd_update = _define("ScatterNdUpdate", _by("set"), "Set `ref` at some coordinates.")
scatter_nd_add = _define("ScatterNdAdd", _by("add"), "Add to `ref` at some coordinates.")
scatter_nd_sub = _define("ScatterNdSub", _subtract, "Subtract from `ref` at some coordinates.")


def batch_scatter_update(
    ref: Any, indices: Any, updates: Any, use_locking: bool = True, name: str | None = None
) -> Any:
    """Set what `batch_gather(ref, indices)` would read. Gives the variable's new value."""
    with name_scope(name):
        indices = convert_to_tensor(indices, name="indices")
        if indices.dims is None:
            raise ValueError("batch_scatter_update does not allow indices with unknown shape.")
        full = gathering.with_batch_coordinates(
            reshaping.expand_dims(indices, -1), len(indices.dims) - 1
        )
        return scatter_nd_update(ref, full, updates, use_locking)
