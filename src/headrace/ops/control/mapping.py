"""Loops over the first axis of tensors: `map_fn`, `scan`, `foldl` and `foldr`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from headrace.base import nest
from headrace.graph import Tensor, dims, name_scope, specs
from headrace.graph.specs import TensorSpec, TypeSpec, spec_of
from headrace.ops import array
from headrace.ops.control.loops import while_loop
from headrace.ops.control.tensor_array import TensorArray


class _Rows:
    """A nest of tensors, and of composites of dense tensors, read row by row."""

    def __init__(self, fn: Any, elems: Any) -> None:
        if not callable(fn):
            raise TypeError("fn must be callable.")
        elems = nest.map_structure(lambda item: specs.as_batchable(item, "elem"), elems)
        whole = nest.map_structure(spec_of, elems)
        tensors = specs.to_stored(whole, nest.flatten(elems))
        if not all(isinstance(tensor, Tensor) for tensor in tensors):
            raise TypeError("To map over a SparseTensor's values, pass its `.values`.")
        if not tensors or any(tensor.dims == () for tensor in tensors):
            raise ValueError("elems must be a 1+ dimensional Tensor, not a scalar")
        sizes = [tensor.dims[0] for tensor in tensors if tensor.dims]
        self._static_count = functools.reduce(dims.merge_sizes, sizes, None)
        self.count: Any = self._static_count or array.shape(tensors[0])[0]
        self.specs = specs.unbatched(whole)
        self._arrays = [TensorArray(t.dtype, self.count).unstack(t) for t in tensors]

    def __getitem__(self, index: Any) -> Any:
        return specs.from_stored(self.specs, (rows.read(index) for rows in self._arrays))

    def stacked(self, row_specs: Any, arrays: list[TensorArray]) -> Any:
        results = [rows.stack() for rows in arrays]
        for result in results:
            if result.dims:
                result.set_shape((self._static_count, *result.dims[1:]))
        return specs.from_stored(specs.batched(row_specs, self._static_count), iter(results))


def _written(arrays: list[TensorArray], index: Any, like: Any, values: Any) -> list[TensorArray]:
    pairs = zip(arrays, specs.to_stored(like, nest.flatten(values)), strict=True)
    return [rows.write(index, value) for rows, value in pairs]


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
) -> Any:
    """The results of `fn` on each row, stacked. `dtype` is theirs, if unlike that of `elems`."""
    with name_scope(name, "map", nest.flatten(elems)):
        rows = _Rows(fn, elems)
        wanted = nest.map_structure(
            lambda given: given if isinstance(given, TypeSpec) else TensorSpec(None, given),
            rows.specs if dtype is None else dtype,
        )

        def body(index: Tensor, arrays: list[TensorArray]) -> Any:
            result = fn(rows[index])
            try:
                nest.assert_same_structure(wanted, result)
                return index + 1, _written(arrays, index, wanted, result)
            except (TypeError, ValueError) as error:
                raise type(error)(
                    f"{error} When the results of fn differ from elems in type or structure, "
                    "describe them in map_fn's `dtype`."
                ) from None

        empty = [
            TensorArray(s.dtype, rows.count, infer_shape=infer_shape)
            for s in specs.stored_specs(wanted)
        ]
        _, arrays = while_loop(
            lambda index, _: index < rows.count, body, (0, empty), back_prop=back_prop
        )
        return rows.stacked(wanted, arrays)


def _accumulate(
    fn: Callable[[Any, Any], Any],
    rows: _Rows,
    initializer: Any,
    reverse: bool,
    back_prop: bool,
    keep: Callable[[TensorSpec], TensorArray] | None,
) -> Any:
    """The last accumulator or, with `keep` to make arrays for them, all of them."""

    def position(index: Any) -> Any:
        return rows.count - 1 - index if reverse else index

    start = int(initializer is None)
    first = rows[position(0)] if start else nest.map_structure(specs.as_batchable, initializer)
    like = nest.map_structure(spec_of, first)
    arrays = list(map(keep, specs.stored_specs(like))) if keep else []
    if keep and start:
        arrays = _written(arrays, position(0), like, first)

    def body(index: Tensor, total: Any, arrays: list[TensorArray]) -> Any:
        at = position(index)
        total = fn(total, rows[at])
        nest.assert_same_structure(first, total)
        return index + 1, total, _written(arrays, at, like, total) if keep else []

    _, total, arrays = while_loop(
        lambda index, *_: index < rows.count, body, (start, first, arrays), back_prop=back_prop
    )
    return rows.stacked(like, arrays) if keep else total


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Every value of `total = fn(total, row)`, stacked. It starts as `initializer`, or a row."""
    with name_scope(name, "scan", nest.flatten(elems)):
        rows = _Rows(fn, elems)

        def keep(total: TensorSpec) -> TensorArray:
            shape = total.shape if infer_shape else None
            return TensorArray(
                total.dtype, rows.count, element_shape=shape, infer_shape=infer_shape
            )

        return _accumulate(fn, rows, initializer, reverse, back_prop, keep)


def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The last value of `total = fn(total, row)`, from the first row to the last."""
    with name_scope(name, "foldl", nest.flatten(elems)):
        return _accumulate(fn, _Rows(fn, elems), initializer, False, back_prop, None)


def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The last value of `total = fn(total, row)`, from the last row to the first."""
    with name_scope(name, "foldr", nest.flatten(elems)):
        return _accumulate(fn, _Rows(fn, elems), initializer, True, back_prop, None)
