"""Loops over the first axis of tensors: `map_fn`, `scan`, `foldl` and `foldr`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.base import nest
from headrace.graph import SparseTensor, Tensor, convert_to_tensor, dims, name_scope
from headrace.ops import array
from headrace.ops.control.loops import while_loop
from headrace.ops.control.tensor_array import TensorArray


class _Rows:
    """A nest of tensors, read row by row."""

    def __init__(self, fn: Any, elems: Any) -> None:
        if not callable(fn):
            raise TypeError("fn must be callable.")
        if isinstance(elems, SparseTensor):
            raise TypeError("To map over a SparseTensor's values, pass its `.values`.")
        self._nest = elems
        self.tensors = [convert_to_tensor(item, name="elem") for item in nest.flatten(elems)]
        if not self.tensors or any(tensor.dims == () for tensor in self.tensors):
            raise ValueError("elems must be a 1+ dimensional Tensor, not a scalar")
        self._static_count = None
        for tensor in self.tensors:
            size = tensor.dims[0] if tensor.dims else None
            self._static_count = dims.merge_sizes(self._static_count, size)
        self.count: Any = self._static_count or array.shape(self.tensors[0])[0]
        self._arrays = [TensorArray(t.dtype, self.count).unstack(t) for t in self.tensors]

    def __getitem__(self, index: Any) -> Any:
        return nest.pack_sequence_as(self._nest, [rows.read(index) for rows in self._arrays])

    def stacked(self, like: Any, arrays: list[TensorArray]) -> Any:
        results = [rows.stack() for rows in arrays]
        for result in results:
            if result.dims:
                result.set_shape((self._static_count, *result.dims[1:]))
        return nest.pack_sequence_as(like, results)


def _written(arrays: list[TensorArray], index: Any, values: Any) -> list[TensorArray]:
    pairs = zip(arrays, nest.flatten(values), strict=True)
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
        if dtype is None:
            dtype = nest.pack_sequence_as(elems, [tensor.dtype for tensor in rows.tensors])

        def body(index: Tensor, arrays: list[TensorArray]) -> Any:
            result = fn(rows[index])
            try:
                nest.assert_same_structure(dtype, result)
                return index + 1, _written(arrays, index, result)
            except (TypeError, ValueError) as error:
                raise type(error)(
                    f"{error} When the results of fn differ from elems in type or structure, "
                    "describe them in map_fn's `dtype`."
                ) from None

        empty = [TensorArray(t, rows.count, infer_shape=infer_shape) for t in nest.flatten(dtype)]
        _, arrays = while_loop(
            lambda index, _: index < rows.count, body, (0, empty), back_prop=back_prop
        )
        return rows.stacked(dtype, arrays)


def _accumulate(
    fn: Callable[[Any, Any], Any],
    rows: _Rows,
    initializer: Any,
    reverse: bool,
    back_prop: bool,
    keep: Callable[[Tensor], TensorArray] | None,
) -> tuple[Any, list[TensorArray]]:
    """The last accumulator and, with `keep`, arrays of all of them."""

    def position(index: Any) -> Any:
        return rows.count - 1 - index if reverse else index

    start = int(initializer is None)
    first = rows[position(0)] if start else nest.map_structure(convert_to_tensor, initializer)
    arrays = [keep(tensor) for tensor in nest.flatten(first)] if keep else []
    if keep and start:
        arrays = _written(arrays, position(0), first)

    def body(index: Tensor, total: Any, arrays: list[TensorArray]) -> Any:
        at = position(index)
        total = fn(total, rows[at])
        nest.assert_same_structure(first, total)
        return index + 1, total, _written(arrays, at, total) if keep else []

    _, total, arrays = while_loop(
        lambda index, *_: index < rows.count, body, (start, first, arrays), back_prop=back_prop
    )
    return total, arrays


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

        def keep(total: Tensor) -> TensorArray:
            shape = total.shape if infer_shape else None
            return TensorArray(
                total.dtype, rows.count, element_shape=shape, infer_shape=infer_shape
            )

        return rows.stacked(*_accumulate(fn, rows, initializer, reverse, back_prop, keep))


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
        return _accumulate(fn, _Rows(fn, elems), initializer, False, back_prop, None)[0]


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
        return _accumulate(fn, _Rows(fn, elems), initializer, True, back_prop, None)[0]
