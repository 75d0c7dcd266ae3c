"""`Optional`: a value that may be absent, such as the next element of an iterator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.base.shapes import TensorShape
from headrace.graph import Tensor
from headrace.lib.data import structure
from headrace.lib.data.iterator import Iterator
from headrace.lib.data.ops import iterators
from headrace.lib.data.specs import TypeSpec, VariantSpec, spec_of


class Optional:
    """Test `has_value()` before running `get_value()`, as with `tf.cond`."""

    def __init__(self, variant_tensor: Tensor, value_structure: Any) -> None:
        self._variant_tensor, self.value_structure = variant_tensor, value_structure

    @staticmethod
    def from_value(value: Any) -> Optional:
        element = structure.normalize_element(value)
        spec = spec_of(element)
        return Optional(iterators.OptionalFromValue(structure.to_tensor_list(spec, element)), spec)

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


class OptionalSpec(VariantSpec):
    """Of an `Optional` whose value has these specs."""

    value_type = Optional

    def __init__(self, value_structure: Any) -> None:
        super().__init__(value_structure)

    def _with_shape(self, shape: TensorShape) -> TypeSpec:
        if shape.ndims:
            raise TypeError("Optionals cannot be batched.")
        return self

    def _from_tensors(self, tensors: Sequence[Tensor]) -> Optional:
        return Optional(tensors[0], self._inner)

    def __repr__(self) -> str:
        return f"OptionalSpec({self._inner!r})"


def get_next_as_optional(iterator: Iterator) -> Optional:
    """The next element, or an absent value at the end, where `get_next` would raise."""
    attrs = structure.element_attrs(iterator.element_spec)
    variant = iterators.IteratorGetNextAsOptional(iterator._iterator_resource, **attrs)
    return Optional(variant, iterator.element_spec)
