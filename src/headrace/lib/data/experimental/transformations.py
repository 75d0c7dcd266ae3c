"""Transformations for `Dataset.apply` that work element by element."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.base import dtypes
from headrace.base.shapes import as_shape
from headrace.graph import Tensor
from headrace.lib.data import arguments, functions, nest, structure
from headrace.lib.data.arguments import int64
from headrace.lib.data.dataset import Dataset, Function, build
from headrace.lib.data.ops import iterators, mapping, sequences, shuffling
from headrace.ops import array

Transformation = Callable[[Dataset], Dataset]


def ignore_errors() -> Transformation:
    """Drops the elements that fail."""
    return lambda dataset: dataset._then(sequences.IgnoreErrorsDataset)


def enumerate_dataset(start: Any = 0) -> Transformation:
    """`Dataset.enumerate`."""
    return lambda dataset: dataset.enumerate(start)


def shuffle_and_repeat(buffer_size: Any, count: Any = None, seed: Any = None) -> Transformation:
    """`count` passes, each in a new order."""
    return lambda dataset: dataset._then(
        shuffling.ShuffleAndRepeatDataset,
        int64(buffer_size, "buffer_size"),
        *arguments.seeds(seed),
        int64(count, "count", -1),
    )


def unique() -> Transformation:
    """Drops each element that has come before."""

    def apply(dataset: Dataset) -> Dataset:
        if not any(dataset.output_types is t for t in (dtypes.int32, dtypes.int64, dtypes.string)):
            raise TypeError(
                "`tf.data.experimental.unique()` only supports inputs with a single `tf.int32`, "
                "`tf.int64`, or `tf.string` component."
            )
        return dataset._then(sequences.UniqueDataset)

    return apply


def take_while(predicate: Function) -> Transformation:
    """Ends at the first element for which `predicate` fails."""

    def apply(dataset: Dataset) -> Dataset:
        spec, beside = dataset.element_spec, dataset._variant_tensor
        f = functions.trace_predicate(predicate, spec, "take_while()", beside)
        return dataset._then(mapping.TakeWhileDataset, f.captured, f=f.body)

    return apply


def scan(initial_state: Any, scan_func: Function) -> Transformation:
    """A `map` with a state: `scan_func(state, element)` gives the new state and the output."""

    def new_state(result: Any) -> Any:
        if not isinstance(result, tuple) or len(result) != 2:
            raise TypeError(
                "The scan function must return a pair comprising the new state and the output "
                "value."
            )
        return result[0]

    def apply(dataset: Dataset) -> Dataset:
        (state, spec), beside = structure.flattened(initial_state), dataset._variant_tensor
        f, spec = functions.trace_fold(
            scan_func, spec, dataset.element_spec, "scan()", beside, new_state
        )
        inputs = [dataset, state, f.captured]
        return build(mapping.ScanDataset, inputs, f.result[1], f=f.body)

    return apply


def parallel_interleave(
    map_func: Function,
    cycle_length: Any,
    block_length: Any = 1,
    sloppy: Any = False,
    buffer_output_elements: Any = None,
    prefetch_input_elements: Any = None,
) -> Transformation:
    """`Dataset.interleave`. The last three are speed hints, and the order is always exact."""
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length)


def sloppy_interleave(
    map_func: Function, cycle_length: Any, block_length: Any = 1
) -> Transformation:
    """`Dataset.interleave`, whose order is one of those that sloppiness allows."""
    return parallel_interleave(map_func, cycle_length, block_length)


def prefetch_to_device(device: str, buffer_size: Any = None) -> Transformation:
    """`Dataset.prefetch`. Elements wait on the host, and the next one moves while a step runs."""
    return lambda dataset: dataset.prefetch(buffer_size)


def copy_to_device(target_device: str, source_device: str = "/cpu:0") -> Transformation:
    """A speed hint that changes nothing: elements move to the step that takes them."""
    return lambda dataset: dataset


def assert_element_shape(expected_shapes: Any) -> Transformation:
    """Checks each element against these shapes, which then show in `output_shapes`."""

    def apply(dataset: Dataset) -> Dataset:
        spec = dataset.element_spec
        shapes = [as_shape(shape) for shape in nest.flatten_up_to(spec, expected_shapes)]

        def checked(*parts: Any) -> Any:
            tensors = list(map(array.ensure_shape, nest.flatten(parts), shapes))
            return nest.pack_sequence_as(spec, tensors)

        return dataset.map(checked)

    return apply


def to_variant(dataset: Dataset) -> Tensor:
    """The tensor that stands for a dataset."""
    if not isinstance(dataset, Dataset):
        raise TypeError("`dataset` must be a `tf.data.Dataset` object.")
    return dataset._variant_tensor


def cardinality(dataset: Dataset) -> Tensor:
    """The number of elements, INFINITE_CARDINALITY, or UNKNOWN_CARDINALITY."""
    return iterators.DatasetCardinality(to_variant(dataset))


def get_single_element(dataset: Dataset) -> Any:
    """The one element of a dataset, as tensors, with no iterator."""
    variant, spec = to_variant(dataset), dataset.element_spec
    tensors = iterators.DatasetToSingleElement(variant, **structure.element_attrs(spec))
    return structure.from_tensor_list(spec, tensors)


def from_variant(variant: Tensor, structure: Any) -> Dataset:
    """The dataset of such a tensor, given the specs of its elements."""
    return Dataset(variant, structure)
