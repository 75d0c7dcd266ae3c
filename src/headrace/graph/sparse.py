"""Tensors given by some of their entries: `IndexedSlices` and `SparseTensor`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph import defaults, dims, facts
from headrace.graph.convert import convert
from headrace.graph.graph import Graph
from headrace.graph.operation import Operation
from headrace.graph.scopes import name_scope
from headrace.graph.specs import Composite, Exchange, StoredSpec, TensorSpec, TypeSpec, as_value
from headrace.graph.tensor import Tensor


class Entries(Composite):
    """Values and their positions. All that is known of the whole is known of these tensors."""

    values: Tensor
    indices: Tensor
    dense_shape: Any
    #: The tuple that fetching one gives. Its fields name the parts, in order.
    _fetched: Any

    def parts(self) -> list[Tensor]:
        parts = (getattr(self, name) for name in self._fetched._fields)
        return [part for part in parts if part is not None]

    def with_parts(self, parts: Sequence[Any]) -> Any:
        return type(self)(*parts)

    def with_values(self, values: Tensor) -> Any:
        """Other values at the same positions."""
        return self.with_parts(self._fetched(*self.parts())._replace(values=values))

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


class _EntriesSpec(TypeSpec):
    def _to_components(self, value: Entries) -> list[Tensor]:
        return value.parts()

    def _from_components(self, components: Sequence[Tensor]) -> Any:
        return self.value_type(*components)

    def _rebuilt(self, like: Entries, parts: Sequence[Tensor]) -> Any:
        return like.with_parts(parts)

    def _or(self, other: TypeSpec) -> TypeSpec:
        return self

    def _fetch(self, value: Entries) -> Exchange:
        return value.parts(), lambda parts: value._fetched(*parts)

    def _feed(self, key: Entries) -> Exchange:
        return key.parts(), iter


class IndexedSlicesValue(NamedTuple):
    values: Any
    indices: Any
    dense_shape: Any = None


class IndexedSlices(Entries):
    """Some rows of a larger tensor, as the gradient of a gather is. Repeated rows add up."""

    _fetched = IndexedSlicesValue
    #: If set, it builds the whole tensor in a better way than by adding up these rows.
    as_dense: Callable[[], Tensor] | None = None

    def __init__(self, values: Tensor, indices: Tensor, dense_shape: Tensor | None = None) -> None:
        self.values, self.indices, self.dense_shape = values, indices, dense_shape

    @property
    def _type_spec(self) -> IndexedSlicesSpec:
        values, whole = self.values.shape, self.dense_shape
        known = facts.constant_value_as_shape(whole) if isinstance(whole, Tensor) else None
        shape = TensorShape([known[0] if known else None]).concatenate(values[1:])
        types = self.dtype, self.indices.dtype, None if whole is None else whole.dtype
        return IndexedSlicesSpec(shape, *types, values[:1])

    @property
    def name(self) -> str:
        return self.values.name

    @property
    def device(self) -> str:
        return self.values.device

    def __neg__(self) -> IndexedSlices:
        return self.with_values(-self.values)

    def __str__(self) -> str:
        shape = "" if self.dense_shape is None else f", dense_shape={self.dense_shape}"
        return f"IndexedSlices(indices={self.indices}, values={self.values}{shape})"


class IndexedSlicesSpec(_EntriesSpec):
    """The dense shape of an `IndexedSlices`, the types of its parts, and how many rows it has."""

    value_type = IndexedSlices
    _index_parts = 1, 2

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        indices_dtype: Any = dtypes.int64,
        dense_shape_dtype: Any = None,
        indices_shape: Any = None,
    ) -> None:
        self._shape, self._rows = as_shape(shape), as_shape(indices_shape).with_rank(1)
        types = dtype, indices_dtype, dense_shape_dtype
        self._types = [None if t is None else dtypes.as_dtype(t).base_dtype for t in types]

    def _serialize(self) -> tuple[Any, ...]:
        return self._shape, *self._types, self._rows

    @property
    def _component_specs(self) -> list[TensorSpec]:
        shapes = self._rows.concatenate(self._shape[1:]), self._rows, [self._shape.ndims]
        pairs = zip(shapes, self._types, strict=True)
        return [TensorSpec(shape, dtype) for shape, dtype in pairs if dtype is not None]

    def _invariant(self, shape: TensorShape | None) -> TypeSpec:
        """A shape invariant is that of the values."""
        values = self._component_specs[0].shape if shape is None else shape
        whole = TensorShape([None]).concatenate(values[1:])
        return IndexedSlicesSpec(whole, *self._types, indices_shape=values[:1])  # type: ignore[misc]


class SparseTensorValue(NamedTuple):
    indices: Any
    values: Any
    dense_shape: Any

    def _as_composite(self) -> SparseTensor:
        return SparseTensor(*self)


class SparseTensor(Entries):
    """A tensor given by the positions and values of its non-zero elements."""

    _fetched = SparseTensorValue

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
        if not is_sparse(value):
            raise TypeError(f"Neither a SparseTensor nor SparseTensorValue: {value}.")
        return cls(value.indices, value.values, value.dense_shape)

    @property
    def _type_spec(self) -> SparseTensorSpec:
        return SparseTensorSpec(self.shape, self.dtype.base_dtype)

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


class SparseTensorSpec(_EntriesSpec, StoredSpec):
    """The dense shape and type of a sparse tensor."""

    value_type = SparseTensor

    @classmethod
    def from_value(cls, value: Any) -> SparseTensorSpec:
        return as_sparse(value)._type_spec

    @property
    def _component_specs(self) -> list[TensorSpec]:
        rank, types = self.shape.ndims, (dtypes.int64, self.dtype, dtypes.int64)
        return list(map(TensorSpec, ([None, rank], [None], [rank]), types))

    def _invariant(self, shape: TensorShape | None) -> TypeSpec:
        """A shape invariant is that of `dense_shape`. Even with none, only the rank is fixed."""
        rank = self.shape.ndims if shape is None else (shape.as_tuple() or [None])[0]
        return SparseTensorSpec(dims.unknown(rank), self.dtype)


def is_sparse(value: Any) -> bool:
    return isinstance(value, SparseTensor | SparseTensorValue)


def as_sparse(value: Any, complaint: str = "") -> SparseTensor:
    """For what takes nothing but a sparse tensor, or the value of one."""
    if not is_sparse(value):
        raise TypeError(
            complaint
            or f"Input must be a SparseTensor. Convert this {type(value).__name__} with "
            "tf.sparse.from_dense, or use the dense op."
        )
    return as_value(value)


def values_of(x: Any) -> Any:
    """What to compute on, element by element, whether `x` is dense or sparse."""
    return x.values if is_sparse(x) else x


def with_values(x: Any, values: Tensor) -> Any:
    """The result of computing on `values_of(x)`, dense or sparse as `x` is."""
    return as_value(x).with_values(values) if is_sparse(x) else values


def convert_to_tensor_or_indexed_slices(
    value: Any, dtype: Any = None, name: str | None = None
) -> Any:
    """Like `convert_to_tensor`, but leaves `IndexedSlices` and other composites as they are."""
    return as_value(value, dtype, name)


def convert_to_tensor_or_sparse_tensor(
    value: Any, dtype: Any = None, name: str | None = None
) -> Any:
    """Like `convert_to_tensor`, but a sparse value gives a `SparseTensor`."""
    return (as_value if is_sparse(value) else convert)(value, dtype, name)
