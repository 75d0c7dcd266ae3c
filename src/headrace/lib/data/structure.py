"""Between an element's structure of values, its specs, and the flat tensors that ops take."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from headrace.base import dtypes
from headrace.graph import SparseTensor, Tensor, constant, name_scope, specs
from headrace.graph.sparse import SparseTensorSpec
from headrace.graph.specs import TensorSpec, TypeSpec, as_value, stored_specs
from headrace.lib.data import nest
from headrace.ops import array
from headrace.ops.control import TensorArraySpec


def normalize_element(element: Any) -> Any:
    """The structure, with tensors in place of Python and NumPy values."""
    leaves = nest.flatten(element)
    with name_scope(None, "normalize_element", leaves):
        values = [as_value(leaf, name=f"component_{index}") for index, leaf in enumerate(leaves)]
    return nest.pack_sequence_as(element, values)


def spec_of(element: Any) -> Any:
    return nest.map_structure(specs.spec_of, element)


def flattened(element: Any) -> tuple[list[Tensor], Any]:
    """The tensors and the specs of a structure of values, which may be Python's or NumPy's."""
    element = normalize_element(element)
    spec = spec_of(element)
    return to_tensor_list(spec, element), spec


def to_tensor_list(element_spec: Any, element: Any) -> list[Tensor]:
    stored = specs.to_stored(element_spec, nest.flatten(element))
    pairs = zip(stored_specs(element_spec), stored, strict=True)
    return [tensor for spec, value in pairs for tensor in spec._parts(value)]


def from_tensor_list(element_spec: Any, tensor_list: Sequence[Tensor]) -> Any:
    tensors = iter(tensor_list)

    def rebuilt(spec: specs.StoredSpec) -> Any:
        parts = [next(tensors) for _ in spec._part_specs()]
        if len(parts) == 1:
            return parts[0]
        sizes = spec.shape.as_tuple() or ()
        if any(size is not None for size in sizes):  # so that a sparse tensor's `shape` shows them
            pairs = zip(sizes, array.unstack(parts[2]), strict=True)
            parts[2] = array.stack([t if n is None else constant(n, t.dtype) for n, t in pairs])
        return spec._from_components(parts)

    return specs.from_stored(element_spec, map(rebuilt, stored_specs(element_spec)))


def tensor_specs(element_spec: Any) -> list[TensorSpec]:
    return [part for spec in stored_specs(element_spec) for part in spec._part_specs()]


def element_attrs(element_spec: Any) -> dict[str, Any]:
    """The attributes by which an op knows the tensors of an element."""
    parts = tensor_specs(element_spec)
    return {
        "output_types": [part.dtype for part in parts],
        "output_shapes": [part.shape.as_tuple() for part in parts],
    }


def sparse_positions(element_spec: Any) -> list[int]:
    """Where each sparse tensor begins among the flat tensors."""
    widths = [len(spec._part_specs()) for spec in stored_specs(element_spec)]
    starts = itertools.accumulate(widths, initial=0)
    return [start for width, start in zip(widths, starts, strict=False) if width > 1]


def convert_legacy_structure(
    output_types: Any, output_shapes: Any = None, output_classes: Any = None
) -> Any:
    """The specs for three parallel structures. Shapes default to unknown, classes to `Tensor`."""
    types = nest.flatten(output_types)
    shapes, classes = (
        [default] * len(types) if given is None else nest.flatten_up_to(output_types, given)
        for given, default in ((output_shapes, None), (output_classes, Tensor))
    )
    return nest.pack_sequence_as(output_types, list(map(_from_legacy, types, shapes, classes)))


def _from_legacy(dtype: Any, shape: Any, kind: Any) -> TypeSpec:
    if isinstance(given := dtype if isinstance(dtype, TypeSpec) else kind, TypeSpec):
        return given
    if isinstance(dtype, list):
        raise TypeError(f"Cannot convert value {dtype} to a DType. Use a tuple, not a list.")
    if kind not in (Tensor, SparseTensor):
        raise TypeError(f"Could not build a structure for output class {kind!r}.")
    return (TensorSpec if kind is Tensor else SparseTensorSpec)(shape, dtypes.as_dtype(dtype))


class HasElements:
    """The older views of an `element_spec`."""

    @property
    def element_spec(self) -> Any:
        raise NotImplementedError

    @property
    def output_types(self) -> Any:
        return get_output_types(self)

    @property
    def output_shapes(self) -> Any:
        return get_output_shapes(self)

    @property
    def output_classes(self) -> Any:
        return get_output_classes(self)


def get_structure(dataset_or_iterator: Any) -> Any:
    """The specs of its elements."""
    if not isinstance(dataset_or_iterator, HasElements):
        raise TypeError(
            "`dataset_or_iterator` must be a Dataset or Iterator object, but got "
            f"{type(dataset_or_iterator)}."
        )
    return dataset_or_iterator.element_spec


def legacy(element_spec: Any, which: int) -> Any:
    """The types (0), shapes (1) or classes (2)."""
    return nest.map_structure(lambda spec: spec._legacy()[which], element_spec)


def get_output_types(dataset_or_iterator: Any) -> Any:
    """The dtype of each component of an element."""
    return legacy(get_structure(dataset_or_iterator), 0)


def get_output_shapes(dataset_or_iterator: Any) -> Any:
    """The static shape of each component of an element."""
    return legacy(get_structure(dataset_or_iterator), 1)


def get_output_classes(dataset_or_iterator: Any) -> Any:
    """The class of each component of an element, such as `SparseTensor`."""
    return legacy(get_structure(dataset_or_iterator), 2)


def difference(first: Any, second: Any) -> tuple[str, Any, Any] | None:
    """What keeps any specs from describing the elements of both, and what each has of that."""
    ours, theirs = nest.flatten(first), nest.flatten(second)
    if list(map(type, ours)) != list(map(type, theirs)):
        return "classes", legacy(first, 2), legacy(second, 2)
    try:
        for own, other in zip(ours, theirs, strict=True):
            own.most_specific_compatible_type(other)
    except ValueError:
        return "types", legacy(first, 0), legacy(second, 0)
    return None


def common_spec(datasets: Sequence[HasElements], opening: str) -> Any:
    """The spec that describes the elements of all."""
    spec, *others = map(get_structure, datasets)
    for other in others:
        try:
            spec = nest.map_structure(lambda a, b: a.most_specific_compatible_type(b), spec, other)
        except (TypeError, ValueError):
            noun, which = ("classes", 2) if legacy(spec, 0) == legacy(other, 0) else ("types", 0)
            ours, theirs = legacy(spec, which), legacy(other, which)
            raise TypeError(f"{opening} {noun} {ours} and {theirs}") from None
    return spec


def first_sizes(element_spec: Any) -> list[int]:
    shapes = [spec.shape.as_tuple() for spec in stored_specs(element_spec)]
    return list({shape[0]: None for shape in shapes if shape and shape[0] is not None})


def TensorStructure(dtype: Any, shape: Any) -> TensorSpec:
    """`TensorSpec`, with its earlier name and order."""
    return TensorSpec(shape, dtype)


def SparseTensorStructure(dtype: Any, shape: Any) -> SparseTensorSpec:
    """`SparseTensorSpec`, with its earlier name and order."""
    return SparseTensorSpec(shape, dtype)


def TensorArrayStructure(
    dtype: Any, element_shape: Any, dynamic_size: Any, infer_shape: Any
) -> Any:
    """`TensorArraySpec`, with its earlier name and order."""
    return TensorArraySpec(element_shape, dtype, dynamic_size, infer_shape)
