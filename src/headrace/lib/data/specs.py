"""Descriptions of the values that an element may hold, and of the tensors that carry them."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.base.shapes import Dims, TensorShape, as_shape
from headrace.graph import SparseTensor, Tensor, constant, convert_to_tensor
from headrace.graph.composite import SparseTensorValue
from headrace.lib.data import nest
from headrace.ops import array


class TypeSpec(abc.ABC):
    """What is known of a value before the graph runs."""

    _shape: TensorShape

    @property
    @abc.abstractmethod
    def value_type(self) -> type: ...

    @abc.abstractmethod
    def _kind(self) -> Any:
        """All that it says besides its shape."""

    @abc.abstractmethod
    def _with_shape(self, shape: TensorShape) -> TypeSpec: ...

    @abc.abstractmethod
    def _carriers(self) -> list[tuple[DType, Dims]]:
        """The type and shape of each tensor that carries such a value."""

    @abc.abstractmethod
    def _to_tensors(self, value: Any) -> list[Tensor]: ...

    @abc.abstractmethod
    def _from_tensors(self, tensors: Sequence[Tensor]) -> Any: ...

    def _legacy(self) -> tuple[Any, Any, Any]:
        """Its entries in `output_types`, `output_shapes` and `output_classes`."""
        return self._kind(), self._shape, self.value_type

    def _batch(self, batch_size: int | None) -> TypeSpec:
        return self._with_shape(TensorShape([batch_size]).concatenate(self._shape))

    def _unbatch(self) -> TypeSpec:
        if self._shape.ndims == 0:
            raise ValueError("Unbatching a tensor is only supported for rank >= 1")
        return self._with_shape(self._shape[1:])

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        other = spec_or_value if isinstance(spec_or_value, TypeSpec) else spec_of(spec_or_value)
        return self._is_like(other) and self._shape.is_compatible_with(other._shape)

    def _is_like(self, other: Any) -> bool:
        return type(other) is type(self) and other._kind() == self._kind()

    def most_specific_compatible_type(self, other: TypeSpec) -> TypeSpec:
        if not self._is_like(other):
            raise ValueError(f"No TypeSpec is compatible with both {self!r} and {other!r}")
        return self._with_shape(self._shape.most_specific_compatible_shape(other._shape))

    def __eq__(self, other: Any) -> bool:
        return self._is_like(other) and self._shape.as_tuple() == other._shape.as_tuple()

    def __hash__(self) -> int:
        return hash((type(self), self._shape.as_tuple()))


class _Typed(TypeSpec):
    def __init__(self, shape: Any = None, dtype: Any = dtypes.float32) -> None:
        self._shape, self._dtype = as_shape(shape), dtypes.as_dtype(dtype)

    @property
    def shape(self) -> TensorShape:
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._dtype

    def _kind(self) -> DType:
        return self._dtype

    def _with_shape(self, shape: TensorShape) -> TypeSpec:
        return type(self)(shape, self._dtype)


class TensorSpec(_Typed):
    """The shape and type of a tensor."""

    value_type = Tensor

    def __init__(self, shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> None:
        super().__init__(shape, dtype)
        self.name = name

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        return cls(spec.shape, spec.dtype, name or spec.name)

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> TensorSpec:
        if not isinstance(tensor, Tensor):
            raise ValueError(f"`tensor` should be a tf.Tensor, not {tensor!r}.")
        return cls(tensor.shape, tensor.dtype, name or tensor.op.name)

    def _carriers(self) -> list[tuple[DType, Dims]]:
        return [(self._dtype, self._shape.as_tuple())]

    def _to_tensors(self, value: Any) -> list[Tensor]:
        return [value]

    def _from_tensors(self, tensors: Sequence[Tensor]) -> Tensor:
        return tensors[0]

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self._shape}, dtype={self._dtype!r}, name={self.name!r})"


class SparseTensorSpec(_Typed):
    """The dense shape and type of a sparse tensor."""

    value_type = SparseTensor

    @classmethod
    def from_value(cls, value: Any) -> SparseTensorSpec:
        if isinstance(value, SparseTensorValue):
            value = SparseTensor.from_value(value)
        if not isinstance(value, SparseTensor):
            raise TypeError(f"Expected SparseTensor or SparseTensorValue, not {value!r}.")
        return cls(value.shape, value.dtype.base_dtype)

    def _carriers(self) -> list[tuple[DType, Dims]]:
        rank = self._shape.ndims
        return [(dtypes.int64, (None, rank)), (self._dtype, (None,)), (dtypes.int64, (rank,))]

    def _to_tensors(self, value: Any) -> list[Tensor]:
        return value.parts()

    def _from_tensors(self, tensors: Sequence[Tensor]) -> SparseTensor:
        indices, values, dense_shape = tensors
        sizes = self._shape.as_tuple()
        if sizes and any(size is not None for size in sizes):  # so that its `shape` shows them
            pairs = zip(sizes, array.unstack(dense_shape), strict=True)
            dense_shape = array.stack(
                [found if size is None else constant(size, dtypes.int64) for size, found in pairs]
            )
        return SparseTensor(indices, values, dense_shape)

    def __repr__(self) -> str:
        return f"SparseTensorSpec({self._shape!r}, {self._dtype!r})"


class VariantSpec(TypeSpec):
    """Of a value that is one variant tensor, and holds values of `_inner` specs."""

    def __init__(self, inner: Any, shape: Any = ()) -> None:
        self._inner, self._shape = inner, as_shape(shape)

    def _kind(self) -> Any:
        return self._inner

    def _is_like(self, other: Any) -> bool:
        return type(other) is type(self) and are_compatible(self._inner, other._inner)

    def __eq__(self, other: Any) -> bool:
        return super().__eq__(other) and self._inner == other._inner

    __hash__ = TypeSpec.__hash__

    def _carriers(self) -> list[tuple[DType, Dims]]:
        return [(dtypes.variant, self._shape.as_tuple())]

    def _to_tensors(self, value: Any) -> list[Tensor]:
        return [value._variant_tensor]

    def _legacy(self) -> tuple[Any, Any, Any]:
        return self, self, self


def as_value(value: Any, name: str | None = None) -> Any:
    """A tensor, unless it is a sparse value, a dataset or an optional."""
    if isinstance(value, SparseTensorValue):
        return SparseTensor.from_value(value)
    if isinstance(value, SparseTensor) or hasattr(value, "_type_spec"):
        return value
    return convert_to_tensor(value, name=name)


def spec_of(value: Any) -> Any:
    """The specs of a structure of values."""

    def of_leaf(leaf: Any) -> TypeSpec:
        if isinstance(leaf, Tensor):
            return TensorSpec(leaf.shape, leaf.dtype.base_dtype)
        return (
            SparseTensorSpec.from_value(leaf) if isinstance(leaf, SparseTensor) else leaf._type_spec
        )

    return nest.map_structure(lambda leaf: of_leaf(as_value(leaf)), value)


def are_compatible(spec1: Any, spec2: Any) -> bool:
    """Whether two structures of specs could describe one value."""
    try:
        nest.assert_same_structure(spec1, spec2)
    except (TypeError, ValueError):
        return False
    pairs = zip(nest.flatten(spec1), nest.flatten(spec2), strict=True)
    return all(first.is_compatible_with(second) for first, second in pairs)


def TensorStructure(dtype: Any, shape: Any) -> TensorSpec:
    """`TensorSpec`, with its earlier name and order."""
    return TensorSpec(shape, dtype)


def SparseTensorStructure(dtype: Any, shape: Any) -> SparseTensorSpec:
    """`SparseTensorSpec`, with its earlier name and order."""
    return SparseTensorSpec(shape, dtype)
