"""Type specs: what is known of a value before the graph runs, and which tensors carry it.

Control flow, functions, datasets, queues and sessions know values only through their specs. So a
new kind of value needs just a `Composite` and its spec. The abstract methods have TensorFlow's
names, which libraries' own composites define.
"""

from __future__ import annotations

import abc
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from headrace.base import dtypes, nest
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph.convert import convert
from headrace.graph.tensor import Tensor

#: What a session fetches or feeds in place of a value, and a function between the two forms.
Exchange = tuple[Sequence[Any], Callable[[Any], Any]]


class Composite:
    """A value made of tensors, which its `_type_spec` takes apart and puts together again."""

    @property
    def _type_spec(self) -> TypeSpec:
        raise NotImplementedError(f"{type(self).__name__} must define _type_spec.")

    def parts(self) -> list[Tensor]:
        return self._type_spec._parts(self)

    def with_parts(self, parts: Sequence[Any]) -> Any:
        return self._type_spec._rebuilt(self, parts)


class TypeSpec(abc.ABC):
    """What is known of a value before the graph runs."""

    @property
    @abc.abstractmethod
    def value_type(self) -> type: ...

    @abc.abstractmethod
    def _serialize(self) -> tuple[Any, ...]:
        """The constructor's arguments. The shapes and specs among them may be known in part."""

    @property
    @abc.abstractmethod
    def _component_specs(self) -> Any: ...

    @abc.abstractmethod
    def _to_components(self, value: Any) -> Any:
        """The nest of tensors and composites that `_component_specs` describes."""

    @abc.abstractmethod
    def _from_components(self, components: Any) -> Any: ...

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        other = spec_or_value if isinstance(spec_or_value, TypeSpec) else spec_of(spec_or_value)
        return type(other) is type(self) and are_compatible(self._serialize(), other._serialize())

    def most_specific_compatible_type(self, other: TypeSpec) -> TypeSpec:
        try:
            if type(other) is type(self):
                return type(self)(
                    *nest.map_structure(_common, self._serialize(), other._serialize())
                )
        except (TypeError, ValueError):
            pass
        raise ValueError(f"No TypeSpec is compatible with both {self!r} and {other!r}")

    def _key(self) -> tuple[Any, ...]:
        found = nest.flatten_with_tuple_paths(self._serialize())
        return tuple((at, x.as_tuple() if isinstance(x, TensorShape) else x) for at, x in found)

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self._serialize()!r}"

    # Conds, loops and functions pass a value's parts: all the tensors among its components.

    def _part_specs(self) -> list[TensorSpec]:
        return [part for spec in nest.flatten(self._component_specs) for part in spec._part_specs()]

    def _parts(self, value: Any) -> list[Tensor]:
        return nest.flatten(self._to_components(value), expand_composites=True)

    def _rebuilt(self, like: Any, parts: Sequence[Tensor]) -> Any:
        return self._from_components(nest.pack_sequence_as(self._to_components(like), parts, True))

    def _or(self, other: TypeSpec) -> TypeSpec:
        """The spec by which to rebuild what may be a value of either."""
        return self.most_specific_compatible_type(other)

    def _invariant(self, shape: TensorShape | None) -> TypeSpec:
        """The spec of a loop variable that starts as such a value, given its shape invariant."""
        if shape is not None:
            raise TypeError(f"The shape invariant of a {self.value_type.__name__} is a TypeSpec.")
        return self

    #: The parts that hold indices, which may be int32 in one branch of a cond and int64 in another.
    _index_parts: tuple[int, ...] = ()

    # Datasets and queues store dense and sparse tensors. By default those are the components.

    def _stored_specs(self) -> list[Any]:
        return stored_specs(self._component_specs)

    def _to_stored(self, value: Any) -> list[Any]:
        return to_stored(self._component_specs, nest.flatten(self._to_components(value)))

    def _from_stored(self, stored: Iterator[Any]) -> Any:
        return self._from_components(from_stored(self._component_specs, stored))

    def _legacy(self) -> tuple[Any, Any, Any]:
        """Its entries in a dataset's `output_types`, `output_shapes` and `output_classes`."""
        return self, self, self

    # By default a session gives and takes a nest of arrays like the components.

    def _fetch(self, value: Any) -> Exchange:
        return [self._to_components(value)], operator.itemgetter(0)

    def _feed(self, key: Any) -> Exchange:
        components = self._to_components(key)
        return nest.flatten(components), lambda fed: nest.flatten_up_to(components, fed, False)


class BatchableTypeSpec(TypeSpec):
    """Of values that are batched by giving all that is stored for them a new first axis."""

    @abc.abstractmethod
    def _batch(self, batch_size: int | None) -> TypeSpec: ...

    @abc.abstractmethod
    def _unbatch(self) -> TypeSpec: ...


class StoredSpec(BatchableTypeSpec):
    """Of a dense or sparse tensor, which is stored as it is."""

    def __init__(self, shape: Any = None, dtype: Any = dtypes.float32) -> None:
        self._shape, self._dtype = as_shape(shape), dtypes.as_dtype(dtype)

    @property
    def shape(self) -> TensorShape:
        return self._shape

    @property
    def dtype(self) -> dtypes.DType:
        return self._dtype

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype

    def _stored_specs(self) -> list[Any]:
        return [self]

    def _to_stored(self, value: Any) -> list[Any]:
        return [value]

    def _from_stored(self, stored: Iterator[Any]) -> Any:
        return next(stored)

    def _legacy(self) -> tuple[Any, Any, Any]:
        return self.dtype, self.shape, self.value_type

    def _batch(self, batch_size: int | None) -> StoredSpec:
        return type(self)(TensorShape([batch_size]).concatenate(self.shape), self.dtype)

    def _unbatch(self) -> StoredSpec:
        if self.shape.ndims == 0:
            raise ValueError("Unbatching a tensor is only supported for rank >= 1")
        return type(self)(self.shape[1:], self.dtype)


class TensorSpec(StoredSpec):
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

    @property
    def _component_specs(self) -> TensorSpec:
        return self

    def _to_components(self, value: Any) -> Any:
        return value

    def _from_components(self, components: Any) -> Any:
        return components

    def _part_specs(self) -> list[TensorSpec]:
        return [self]

    def _or(self, other: TypeSpec) -> TypeSpec:
        return self

    def _invariant(self, shape: TensorShape | None) -> TypeSpec:
        return self if shape is None else TensorSpec(shape, self.dtype)

    def _key(self) -> tuple[Any, ...]:
        return super()._key(), self.name

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"


def has_spec(value: Any) -> bool:
    return hasattr(type(value), "_type_spec")


def as_value(value: Any, dtype: Any = None, name: str | None = None) -> Any:
    """A tensor, unless `value` has a spec of its own or is the fetched form of what has one."""
    if hasattr(value, "_as_composite"):
        value = value._as_composite()
    if not has_spec(value):
        return convert(value, dtype, name)
    if dtype is not None:
        as_value(value.values, dtype)
    return value


def spec_of(value: Any) -> Any:
    value = as_value(value)
    return value._type_spec if has_spec(value) else TensorSpec(value.shape, value.dtype.base_dtype)


def as_batchable(value: Any, name: str | None = None) -> Any:
    """`as_value`, but a composite that has no rows, as `IndexedSlices` has none, is made dense."""
    value = as_value(value, name=name)
    return value if isinstance(spec_of(value), BatchableTypeSpec) else convert(value, name=name)


def are_compatible(spec1: Any, spec2: Any) -> bool:
    """Whether two nests of specs, or of their arguments, could describe one value."""
    try:
        nest.assert_same_structure(spec1, spec2)
    except (TypeError, ValueError):
        return False
    return all(
        a.is_compatible_with(b) if isinstance(a, TypeSpec | TensorShape) else a == b
        for a, b in zip(nest.flatten(spec1), nest.flatten(spec2), strict=True)
    )


def _common(a: Any, b: Any) -> Any:
    if isinstance(a, TypeSpec):
        return a.most_specific_compatible_type(b)
    if isinstance(a, TensorShape):
        return a.most_specific_compatible_shape(b)
    if a != b:
        raise ValueError
    return a


def with_parts(specs: Sequence[TypeSpec], likes: Sequence[Any], parts: Iterable[Tensor]) -> Any:
    """Values like `likes`, each made of as many of `parts` as its spec has."""
    rest, pairs = iter(parts), zip(specs, likes, strict=True)
    return [spec._rebuilt(like, [next(rest) for _ in spec._part_specs()]) for spec, like in pairs]


def stored_specs(specs: Any) -> list[Any]:
    return [stored for spec in nest.flatten(specs) for stored in spec._stored_specs()]


def to_stored(specs: Any, values: Sequence[Any]) -> list[Any]:
    """The dense and sparse tensors for `values`, which has one for each spec of the nest."""
    pairs = zip(nest.flatten(specs), values, strict=True)
    return [stored for spec, value in pairs for stored in spec._to_stored(value)]


def from_stored(specs: Any, stored: Iterator[Any]) -> Any:
    return nest.map_structure(lambda spec: spec._from_stored(stored), specs)


def batched(specs: Any, size: int | None) -> Any:
    return nest.map_structure(lambda spec: _batchable(spec)._batch(size), specs)


def unbatched(specs: Any) -> Any:
    return nest.map_structure(lambda spec: _batchable(spec)._unbatch(), specs)


def _batchable(spec: TypeSpec) -> BatchableTypeSpec:
    if not isinstance(spec, BatchableTypeSpec):
        raise TypeError(f"Values of type {spec.value_type.__name__} cannot be batched.")
    return spec
