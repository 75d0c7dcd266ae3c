"""Values made of several tensors: `IndexedSlices` and `SparseTensor`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.base.shapes import TensorShape
from headrace.graph import defaults, dims, facts
from headrace.graph.convert import convert
from headrace.graph.graph import Graph
from headrace.graph.operation import Operation
from headrace.graph.scopes import name_scope
from headrace.graph.tensor import Tensor


class Composite:
    """Sessions, conds and loops take a composite apart into tensors and put it together again."""

    values: Tensor
    indices: Tensor
    dense_shape: Any
    #: The tuple that fetching one gives. Its fields name the parts, in order.
    value_type: Any

    def parts(self) -> list[Tensor]:
        parts = (getattr(self, name) for name in self.value_type._fields)
        return [part for part in parts if part is not None]

    def with_parts(self, parts: Sequence[Any]) -> Any:
        return type(self)(*parts)

    @property
    def op(self) -> Operation:
        return self.values.op

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def graph(self) -> Graph:
        return self.values.graph

    def consumers(self) -> list[Operation]:
        return list(dict.fromkeys(op for part in self.parts() for op in part.consumers()))


class IndexedSlicesValue(NamedTuple):
    values: Any
    indices: Any
    dense_shape: Any = None


class IndexedSlices(Composite):
    """Some rows of a larger tensor, as the gradient of a gather is. Repeated rows add up."""

    value_type = IndexedSlicesValue
    #: If set, it builds the whole tensor in a better way than by adding up these rows.
    as_dense: Callable[[], Tensor] | None = None

    def __init__(self, values: Tensor, indices: Tensor, dense_shape: Tensor | None = None) -> None:
        self.values, self.indices, self.dense_shape = values, indices, dense_shape

    @property
    def name(self) -> str:
        return self.values.name

    @property
    def device(self) -> str:
        return self.values.device

    def __neg__(self) -> IndexedSlices:
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def __str__(self) -> str:
        shape = "" if self.dense_shape is None else f", dense_shape={self.dense_shape}"
        return f"IndexedSlices(indices={self.indices}, values={self.values}{shape})"


class SparseTensorValue(NamedTuple):
    indices: Any
    values: Any
    dense_shape: Any


class SparseTensor(Composite):
    """A tensor given by the positions and values of its non-zero elements."""

    value_type = SparseTensorValue

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        with name_scope(None, "SparseTensor", [indices, values, dense_shape]):
            self.indices = convert(indices, dtypes.int64, "indices")
            self.values = convert(values, name="values")
            self.dense_shape = convert(dense_shape, dtypes.int64, "dense_shape")
        count, rank = dims.with_rank(self.indices.dims, 2, "indices")
        dims.merge((count,), self.values.dims)
        dims.merge((rank,), self.dense_shape.dims)

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        value = sparse_tensor_value
        if not isinstance(value, SparseTensor | SparseTensorValue):
            raise TypeError(f"Neither a SparseTensor nor SparseTensorValue: {value}.")
        return cls(value.indices, value.values, value.dense_shape)

    @property
    def shape(self) -> TensorShape:
        return facts.constant_value_as_shape(self.dense_shape)

    def get_shape(self) -> TensorShape:
        return self.shape

    def eval(self, feed_dict: Any = None, session: Any = None) -> SparseTensorValue:
        session = defaults.session_for(self.graph, session, "evaluate tensor using `eval()`")
        return session.run(self, feed_dict)

    def __str__(self) -> str:
        return (
            f"SparseTensor(indices={self.indices}, values={self.values}, "
            f"dense_shape={self.dense_shape})"
        )


def convert_to_tensor_or_indexed_slices(
    value: Any, dtype: Any = None, name: str | None = None
) -> Any:
    """Like `convert_to_tensor`, but leaves `IndexedSlices` and sparse tensors as they are."""
    if not isinstance(value, Composite):
        return convert(value, dtype, name)
    convert(value.values, dtype)
    return value


def convert_to_tensor_or_sparse_tensor(
    value: Any, dtype: Any = None, name: str | None = None
) -> Any:
    """Like `convert_to_tensor`, but a sparse value gives a `SparseTensor`."""
    if isinstance(value, SparseTensorValue):
        value = SparseTensor.from_value(value)
    if not isinstance(value, SparseTensor):
        return convert(value, dtype, name)
    convert(value.values, dtype)
    return value
