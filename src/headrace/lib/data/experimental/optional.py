"""`Optional`: a value that may be absent, such as the next element of an iterator."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor
from headrace.graph.specs import Composite, TensorSpec, TypeSpec
from headrace.lib.data import structure
from headrace.lib.data.iterator import Iterator
from headrace.lib.data.ops import iterators


class Optional(Composite):
    """Test `has_value()` before running `get_value()`, as with `tf.cond`."""

    def __init__(self, variant_tensor: Tensor, value_structure: Any) -> None:
        self._variant_tensor, self.value_structure = variant_tensor, value_structure

    @staticmethod
    def from_value(value: Any) -> Optional:
        tensors, spec = structure.flattened(value)
        return Optional(iterators.OptionalFromValue(tensors), spec)

    @staticmethod
    def none_from_structure(value_structure: Any) -> Optional:
        return Optional(iterators.OptionalNone(), value_structure)

    @property
    def _type_spec(self) -> OptionalSpec:
        return OptionalSpec(self.value_structure)

    def has_value(self, name: str | None = None) -> Tensor:
        return iterators.OptionalHasValue(self._variant_tensor, name=name)

    def get_value(self, name: str | None = None) -> Any:
        attrs = structure.element_attrs(self.value_structure)
        tensors = iterators.OptionalGetValue(self._variant_tensor, name=name, **attrs)
        return structure.from_tensor_list(self.value_structure, tensors)


class OptionalSpec(TypeSpec):
    """Of an `Optional` whose value has these specs."""

    value_type = Optional
    _component_specs = TensorSpec([], dtypes.variant)

    def __init__(self, value_structure: Any) -> None:
        self._inner = value_structure

    @staticmethod
    def from_value(value: Optional) -> OptionalSpec:
        return value._type_spec

    def _serialize(self) -> tuple[Any, ...]:
        return (self._inner,)

    def _to_components(self, value: Optional) -> Tensor:
        return value._variant_tensor

    def _from_components(self, components: Tensor) -> Optional:
        return Optional(components, self._inner)


def get_next_as_optional(iterator: Iterator) -> Optional:
    """The next element, or an absent value at the end, where `get_next` would raise."""
    attrs = structure.element_attrs(iterator.element_spec)
    variant = iterators.IteratorGetNextAsOptional(iterator._iterator_resource, **attrs)
    return Optional(variant, iterator.element_spec)
