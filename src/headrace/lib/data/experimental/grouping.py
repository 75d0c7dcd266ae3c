"""Transformations for `Dataset.apply` that gather elements into batches, windows and groups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.shapes import as_shape
from headrace.graph import Tensor, constant
from headrace.graph.sparse import SparseTensorSpec
from headrace.graph.specs import TensorSpec, batched
from headrace.lib.data import arguments, functions, nest, structure
from headrace.lib.data.arguments import int64
from headrace.lib.data.dataset import Dataset, DatasetSpec, Function, build
from headrace.lib.data.experimental.transformations import Transformation, get_single_element
from headrace.lib.data.functions import SCALAR_INT64
from headrace.lib.data.ops import batches, nesting
from headrace.ops import array, debugging, math
from headrace.ops.basics import with_dependencies


def map_and_batch(
    map_func: Function,
    batch_size: Any,
    num_parallel_batches: Any = None,
    drop_remainder: Any = False,
    num_parallel_calls: Any = None,
) -> Transformation:
    """`map` and then `batch`."""
    if num_parallel_batches is not None and num_parallel_calls is not None:
        raise ValueError(
            "The `num_parallel_batches` and `num_parallel_calls` arguments are mutually exclusive."
        )
    calls = num_parallel_batches if num_parallel_calls is None else num_parallel_calls
    return lambda dataset: dataset.map(map_func, calls).batch(batch_size, drop_remainder)


def unbatch() -> Transformation:
    """`Dataset.unbatch`."""
    return Dataset.unbatch


def batch_and_drop_remainder(batch_size: Any) -> Transformation:
    """`Dataset.batch`, with whole batches only."""
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


def padded_batch_and_drop_remainder(
    batch_size: Any, padded_shapes: Any, padding_values: Any = None
) -> Transformation:
    """`Dataset.padded_batch`, with whole batches only."""
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, True)


def dense_to_sparse_batch(batch_size: Any, row_shape: Any) -> Transformation:
    """Batches tensors that are no larger than `row_shape` into a `SparseTensor`."""

    def apply(dataset: Dataset) -> Dataset:
        if not isinstance(dataset.element_spec, TensorSpec):
            raise TypeError(
                "DenseToSparseDataset requires an input whose elements have a single component, "
                f"whereas the input has {dataset.output_types!r}."
            )
        shape, known = arguments.partial_shape(row_shape)
        spec = SparseTensorSpec(known, dataset.output_types)._batch(None)
        inputs = [dataset, int64(batch_size, "batch_size"), shape]
        return build(batches.DenseToSparseBatchDataset, inputs, spec)

    return apply


def sliding_window_batch(
    window_size: Any, stride: Any = None, window_shift: Any = None, window_stride: Any = 1
) -> Transformation:
    """Whole windows, each as a batch. `stride` is the older name of `window_shift`."""
    if stride is not None and window_shift is not None:
        raise ValueError("Cannot specify both `stride` and `window_shift`")

    def apply(dataset: Dataset) -> Dataset:
        shift = int64(window_shift if stride is None else stride, "window_shift", 1)
        inputs = [dataset, int64(window_size, "size"), shift, int64(window_stride, "stride")]
        spec = batched(dataset.element_spec, None)
        sparse = structure.sparse_positions(spec)
        return build(nesting.SlidingWindowDataset, inputs, spec, sparse=sparse)

    return apply


def group_by_window(
    key_func: Function,
    reduce_func: Function,
    window_size: Any = None,
    window_size_func: Function | None = None,
) -> Transformation:
    """Gathers elements by key, and gives those of `reduce_func(key, window)` for each window."""
    if (window_size is None) == (window_size_func is None):
        raise ValueError("Must pass either window_size or window_size_func.")
    size_func = window_size_func or (lambda key: int64(window_size, "window_size"))

    def apply(dataset: Dataset) -> Dataset:
        spec, beside = dataset.element_spec, dataset._variant_tensor
        key = functions.trace_count(key_func, spec, "key_func", beside)
        reduce = functions.trace(
            reduce_func, (SCALAR_INT64, DatasetSpec(spec)), "group_by_window()", beside
        )
        size = functions.trace_count(size_func, SCALAR_INT64, "window_size_func", beside)
        if not isinstance(reduce.result, DatasetSpec):
            raise TypeError("`reduce_func` must return a `Dataset` object.")
        return build(
            nesting.GroupByWindowDataset,
            [dataset, key.captured, reduce.captured, size.captured],
            reduce.result._inner,
            key_func=key.body,
            reduce_func=reduce.body,
            window_size_func=size.body,
        )

    return apply


class Reducer:
    """A fold: `init_func(key)`, `reduce_func(state, element)` and `finalize_func(state)`."""

    def __init__(self, init_func: Function, reduce_func: Function, finalize_func: Function) -> None:
        self.init_func, self.reduce_func, self.finalize_func = init_func, reduce_func, finalize_func


def group_by_reducer(key_func: Function, reducer: Reducer) -> Transformation:
    """One element for each key, in their order: the fold of the elements that have it."""

    def apply(dataset: Dataset) -> Dataset:
        spec, beside, user = dataset.element_spec, dataset._variant_tensor, "group_by_reducer()"
        key = functions.trace_count(key_func, spec, "key_func", beside)
        initial = functions.trace(reducer.init_func, SCALAR_INT64, user, beside)
        reduce, state = functions.trace_fold(
            reducer.reduce_func, initial.result, spec, user, beside
        )
        finalize = functions.trace(reducer.finalize_func, state, user, beside)
        return build(
            nesting.GroupByReducerDataset,
            [dataset, key.captured, initial.captured, reduce.captured, finalize.captured],
            finalize.result,
            key_func=key.body,
            init_func=initial.body,
            reduce_func=reduce.body,
            finalize_func=finalize.body,
        )

    return apply


def reduce_dataset(dataset: Dataset, reducer: Reducer) -> Any:
    """The fold of a whole dataset, as tensors."""
    structure.get_structure(dataset)
    state = dataset.reduce(reducer.init_func(constant(0, dtypes.int64)), reducer.reduce_func)
    return get_single_element(Dataset.from_tensors(state).map(reducer.finalize_func))


def bucket_by_sequence_length(
    element_length_func: Function,
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: bool = False,
) -> Transformation:
    """Padded batches of elements of like length. Each boundary begins a new bucket."""
    if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
        raise ValueError("len(bucket_batch_sizes) must equal len(bucket_boundaries) + 1")
    boundaries = np.array(bucket_boundaries, np.int64)

    def bucket_of(*element: Any) -> Tensor:
        length = math.cast(element_length_func(*element), dtypes.int64)
        return math.reduce_sum(math.cast(length >= boundaries, dtypes.int64))

    def size_of(bucket: Tensor) -> Tensor:
        return array.gather(np.array(bucket_batch_sizes, np.int64), bucket)

    def longest(bucket: Tensor) -> Tensor:
        message = (
            "When pad_to_bucket_boundary=True, elements must have length < max(bucket_boundaries)."
        )
        fits = debugging.assert_less(bucket, np.int64(len(boundaries)), message=message)
        return array.gather(boundaries, with_dependencies([fits], bucket)) - 1

    def batched(bucket: Tensor, window: Dataset) -> Dataset:
        if no_padding:
            return window.batch(size_of(bucket), drop_remainder)
        shapes = window.output_shapes if padded_shapes is None else padded_shapes
        if pad_to_bucket_boundary:
            limit = longest(bucket)
            shapes = nest.map_structure_up_to(
                window.element_spec,
                lambda shape: [limit if n is None else n for n in as_shape(shape).as_list()],
                shapes,
            )
        return window.padded_batch(size_of(bucket), shapes, padding_values, drop_remainder)

    return group_by_window(bucket_of, batched, window_size_func=size_of)
