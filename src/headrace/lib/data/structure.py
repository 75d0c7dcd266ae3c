"""Between an element's structure of values, its specs, and the flat tensors that ops take."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from headrace.base import dtypes
from headrace.graph import SparseTensor, Tensor, name_scope
from headrace.lib.data import nest
from headrace.lib.data.specs import SparseTensorSpec, TensorSpec, TypeSpec, as_value


def normalize_element(element: Any) -> Any:
    """The structure, with tensors in place of Python and NumPy values."""
    leaves = nest.flatten(element)
    with name_scope(None, "normalize_element", leaves):
        values = [as_value(leaf, f"component_{index}") for index, leaf in enumerate(leaves)]
    return nest.pack_sequence_as(element, values)


def to_tensor_list(element_spec: Any, element: Any) -> list[Tensor]:
    pairs = zip(nest.flatten(element_spec), nest.flatten(element), strict=True)
    return [tensor for spec, value in pairs for tensor in spec._to_tensors(value)]


def from_tensor_list(element_spec: Any, tensor_list: Sequence[Tensor]) -> Any:
    tensors = iter(tensor_list)
    return nest.map_structure(
        lambda spec: spec._from_tensors([next(tensors) for _ in spec._carriers()]), element_spec
    )


def element_attrs(element_spec: Any) -> dict[str, Any]:
    """The attributes by which an op knows the tensors of an element."""
    carriers = [carrier for spec in nest.flatten(element_spec) for carrier in spec._carriers()]
    return {
        "output_types": [dtype for dtype, _ in carriers],
        "output_shapes": [shape for _, shape in carriers],
    }


def widths(element_spec: Any) -> list[int]:
    """How many tensors each leaf takes."""
    return [len(spec._carriers()) for spec in nest.flatten(element_spec)]


def sparse_positions(element_spec: Any) -> list[int]:
    """Where each sparse tensor begins among the flat tensors."""
    starts = itertools.accumulate(widths(element_spec), initial=0)
    pairs = zip(nest.flatten(element_spec), starts, strict=False)
    return [start for spec, start in pairs if isinstance(spec, SparseTensorSpec)]


def batched(element_spec: Any, size: int | None) -> Any:
    return nest.map_structure(lambda spec: spec._batch(size), element_spec)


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


def common_spec(datasets: Sequence[HasElements], opening: str) -> Any:
    """The spec that describes the elements of all."""
    spec = datasets[0].element_spec
    for other in datasets[1:]:
        try:
            spec = nest.map_structure(
                TypeSpec.most_specific_compatible_type, spec, get_structure(other)
            )
        except (TypeError, ValueError):
            types, classes = (
                [getattr(dataset, name) for dataset in (datasets[0], other)]
                for name in ("output_types", "output_classes")
            )
            noun, pair = ("classes", classes) if types[0] == types[1] else ("types", types)
            raise TypeError(f"{opening} {noun} {pair[0]} and {pair[1]}") from None
    return spec


def first_sizes(element_spec: Any) -> list[int]:
    shapes = [spec._shape.as_tuple() for spec in nest.flatten(element_spec)]
    return list({shape[0]: None for shape in shapes if shape and shape[0] is not None})


def unbatched(element_spec: Any) -> Any:
    return nest.map_structure(lambda spec: spec._unbatch(), element_spec)
