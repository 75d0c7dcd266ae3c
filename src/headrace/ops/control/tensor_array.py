"""`TensorArray`."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph import (
    Dims,
    Operation,
    Tensor,
    constant,
    convert_to_tensor,
    dims,
    name_scope,
    value_of,
)
from headrace.graph.specs import TensorSpec, TypeSpec
from headrace.ops import array, basics, math
from headrace.ops.control import lists


class TensorArray:
    """A list of tensors that loops can fill and read. Each element is written once.

    A method that writes returns the array that holds the result, and leaves this one as it was.
    Elements can always be read again, so `clear_after_read` is only a hint, as is
    `colocate_with_first_write_call`.
    """

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Tensor | None = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if handle is None and size is None:
            raise ValueError("Size must be provided if handle is not provided")
        if handle is not None and (size is not None or flow is None):
            raise ValueError("A TensorArray made from a handle takes its flow, and no size.")
        self._dtype = dtypes.as_dtype(dtype).base_dtype
        self._dynamic_size = bool(dynamic_size)
        self._infer_shape = infer_shape
        # Shared with the arrays made from this one, so that a write in a loop informs them all.
        self._element_dims: list[Dims] = [as_shape(element_shape).as_tuple()]
        self._size: Tensor | None = None
        if flow is None or handle is None:
            with name_scope(name or tensor_array_name, "TensorArray", [size]) as scope:
                size = convert_to_tensor(size, dtypes.int32, "size")
                self._size = None if dynamic_size else size
                flow = handle = lists.TensorListReserve(
                    self._shape_input(),
                    size,
                    element_dtype=self._dtype,
                    dynamic_size=self._dynamic_size,
                    name=scope,
                )
        self._handle, self._flow = handle, flow

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def flow(self) -> Tensor:
        """The tensor that carries the elements."""
        return self._flow

    @property
    def handle(self) -> Tensor:
        return self._handle

    @property
    def dynamic_size(self) -> bool:
        return self._dynamic_size

    @property
    def element_shape(self) -> TensorShape:
        return TensorShape.of(self._element_dims[0])

    @property
    def _type_spec(self) -> TensorArraySpec:
        return TensorArraySpec(self.element_shape, self.dtype, self.dynamic_size, self._infer_shape)

    def _with_flow(self, flow: Tensor) -> TensorArray:
        """An array like this one, whose elements are those of `flow`."""
        result = copy.copy(self)
        result._flow = flow
        region = None if self._size is None else self._size.op.region
        if region is not None and flow.op.region is region.parent:  # it has left its branch or loop
            result._size = None
        return result

    def mark_used(self) -> None:
        """Says that a result is dropped on purpose. Headrace does not warn of that anyway."""

    def _shape_input(self) -> Tensor:
        sizes = self._element_dims[0]
        value = -1 if sizes is None else [-1 if size is None else size for size in sizes]
        return constant(np.array(value, np.int32), name="element_shape")

    def _learn(self, element: Dims) -> None:
        try:
            merged = dims.merge(self._element_dims[0], element)
        except ValueError:
            raise ValueError(
                f"Inconsistent shapes: saw {TensorShape.of(element)} but expected "
                f"{self.element_shape}. For elements that differ, pass infer_shape=False."
            ) from None
        if self._infer_shape:
            self._element_dims[0] = merged

    def _value(self, value: Any) -> Tensor:
        tensor = convert_to_tensor(value, name="value", preferred_dtype=self._dtype)
        if tensor.dtype.base_dtype is not self._dtype:
            raise TypeError(
                f"TensorArray dtype is {self._dtype.name} but Op is trying to write dtype "
                f"{tensor.dtype.name}. Convert the value with tf.cast."
            )
        return tensor

    def identity(self) -> TensorArray:
        """The same elements, under the current control dependencies."""
        return self._with_flow(basics.identity(self._flow))

    def size(self, name: str | None = None) -> Tensor:
        if self._size is None:
            return lists.TensorListLength(self._flow, name=name or "TensorArraySizeV3")
        return basics.identity(self._size, name or "TensorArraySizeV3")

    def read(self, index: Any, name: str | None = None) -> Tensor:
        """One element. An unwritten one is zeros, if its shape is known."""
        with name_scope(name, "TensorArrayReadV3", [self._flow, index]) as scope:
            return lists.TensorListGetItem(
                self._flow, index, self._shape_input(), element_dtype=self._dtype, name=scope
            )

    def write(self, index: Any, value: Any, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayWrite", [self._flow, index, value]):
            value = self._value(value)
            self._learn(value.dims)
            return self._with_flow(lists.TensorListSetItem(self._flow, index, value))

    def gather(self, indices: Any, name: str | None = None) -> Tensor:
        """The chosen elements, stacked."""
        with name_scope(name, "TensorArrayGatherV3", [self._flow, indices]) as scope:
            return lists.TensorListGather(
                self._flow, indices, self._shape_input(), element_dtype=self._dtype, name=scope
            )

    def scatter(self, indices: Any, value: Any, name: str | None = None) -> TensorArray:
        """Write the rows of `value` at `indices`."""
        with name_scope(name, "TensorArrayScatter", [self._flow, indices, value]):
            value = self._value(value)
            self._learn(value.dims[1:] if value.dims else None)
            return self._with_flow(lists.TensorListScatter(self._flow, value, indices))

    def stack(self, name: str | None = None) -> Tensor:
        with name_scope(name, "TensorArrayStack", [self._flow]):
            stacked = lists.TensorListStack(
                self._flow,
                self._shape_input(),
                element_dtype=self._dtype,
                name="TensorArrayGatherV3",
            )
        size = None if self._size is None else value_of(self._size)
        if size is not None and stacked.dims:
            stacked.set_shape((int(size), *stacked.dims[1:]))
        return stacked

    def unstack(self, value: Any, name: str | None = None) -> TensorArray:
        """Write the rows of `value` as elements 0, 1, ..."""
        with name_scope(name, "TensorArrayUnstack", [self._flow, value]):
            value = self._value(value)
            dims.with_rank_at_least(value.dims, 1, "The value to unstack")
            return self.scatter(math.range(array.shape(value)[0]), value)

    def concat(self, name: str | None = None) -> Tensor:
        """All the elements, joined along their first axis."""
        return lists.TensorListConcat(
            self._flow,
            element_dtype=self._dtype,
            element_shape=self.element_shape,
            name=name or "TensorArrayConcatV3",
        )[0]

    def split(self, value: Any, lengths: Any, name: str | None = None) -> TensorArray:
        """Write consecutive pieces of `value`, of these lengths, as elements 0, 1, ..."""
        with name_scope(name, "TensorArraySplit", [self._flow, value, lengths]):
            value, lengths = self._value(value), math.cast(lengths, dtypes.int64)
            known = value_of(lengths)
            if value.dims and known is not None and len(np.unique(known)) == 1:
                self._learn((int(known.flat[0]), *value.dims[1:]))
            return self._with_flow(lists.ListSplit(self._flow, value, lengths))

    def close(self, name: str | None = None) -> Operation:
        """An op with nothing to do: elements are freed after their last use."""
        return basics.no_op(name or "TensorArrayCloseV3")


class TensorArraySpec(TypeSpec):
    """The type and shape of a `TensorArray`'s elements, and how it behaves."""

    value_type = TensorArray
    _component_specs = (TensorSpec([], dtypes.variant),)

    def __init__(
        self,
        element_shape: Any = None,
        dtype: Any = dtypes.float32,
        dynamic_size: bool = False,
        infer_shape: bool = True,
    ) -> None:
        self._arguments = as_shape(element_shape), dtypes.as_dtype(dtype), dynamic_size, infer_shape

    @staticmethod
    def from_value(value: TensorArray) -> TensorArraySpec:
        return value._type_spec

    def _serialize(self) -> tuple[Any, ...]:
        return self._arguments

    def _to_components(self, value: TensorArray) -> list[Tensor]:
        return [value.flow]

    def _from_components(self, components: Sequence[Tensor]) -> TensorArray:
        (shape, dtype, dynamic, infers), (flow,) = self._arguments, components
        return TensorArray(
            dtype, None, dynamic, handle=flow, flow=flow, infer_shape=infers, element_shape=shape
        )

    def _rebuilt(self, like: TensorArray, parts: Sequence[Tensor]) -> TensorArray:
        """Within a graph, the arrays of one line share what they know."""
        is_near = like.flow.graph is parts[0].graph
        return like._with_flow(parts[0]) if is_near else like._type_spec._from_components(parts)

    def _or(self, other: TypeSpec) -> TypeSpec:
        return self

    def _invariant(self, shape: TensorShape | None) -> TypeSpec:
        return self

    def _to_stored(self, value: TensorArray) -> list[Tensor]:
        return [lists.ListBox(value.flow)]

    def _from_stored(self, stored: Iterator[Tensor]) -> TensorArray:
        return self._from_components([lists.ListUnbox(next(stored))])
