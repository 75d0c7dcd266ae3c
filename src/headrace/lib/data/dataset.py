"""`Dataset`: a sequence of elements, and the transformations of one."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from headrace.base import dtypes
from headrace.base.shapes import as_shape
from headrace.graph import Op, SparseTensor, Tensor, convert_to_tensor
from headrace.graph.scopes import graph_of
from headrace.graph.sparse import as_sparse
from headrace.graph.specs import (
    BatchableTypeSpec,
    Composite,
    TensorSpec,
    batched,
    unbatched,
)
from headrace.lib.data import arguments, functions, iterator, nest, structure
from headrace.lib.data.arguments import file_names, int64, size_and_drop
from headrace.lib.data.iterator import Iterator
from headrace.lib.data.ops import (
    batches,
    caching,
    files,
    iterators,
    mapping,
    nesting,
    prefetching,
    sequences,
    shuffling,
    sources,
)
from headrace.lib.data.ops.mapping import AUTOTUNE
from headrace.lib.data.options import Options

Function = Callable[..., Any]
_LARGEST_INT64 = 2**63 - 1


class DatasetSpec(BatchableTypeSpec):
    """Of a dataset that is itself an element, as those of `window` are."""

    def __init__(self, element_spec: Any, dataset_shape: Any = ()) -> None:
        self._inner, self._shape = element_spec, as_shape(dataset_shape)

    @property
    def value_type(self) -> type:
        return Dataset

    @staticmethod
    def from_value(value: Dataset) -> DatasetSpec:
        return value._type_spec

    def _serialize(self) -> tuple[Any, ...]:
        return self._inner, self._shape

    @property
    def _component_specs(self) -> TensorSpec:
        return TensorSpec(self._shape, dtypes.variant)

    def _to_components(self, value: Dataset) -> Tensor:
        return value._variant_tensor

    def _from_components(self, components: Tensor) -> Dataset:
        return Dataset(components, self._inner)

    def _batch(self, batch_size: int | None) -> DatasetSpec:
        return DatasetSpec(self._inner, self._component_specs._batch(batch_size).shape)

    def _unbatch(self) -> DatasetSpec:
        return DatasetSpec(self._inner, self._component_specs._unbatch().shape)


def build(op: Op, inputs: Sequence[Any], element_spec: Any, **attrs: Any) -> Dataset:
    """The dataset that an op makes. Among `inputs`, datasets may stand for their tensors."""
    parents: list[Dataset] = []

    def plain(value: Any) -> Any:
        if isinstance(value, Dataset):
            parents.append(value)
            return value._variant_tensor
        return [plain(item) for item in value] if isinstance(value, list) else value

    variant = op(*plain(list(inputs)), **structure.element_attrs(element_spec), **attrs)
    dataset = Dataset(variant, element_spec)
    given = [parent._options for parent in parents if parent._options]
    dataset._options = functools.reduce(Options.merge, given) if given else None
    return dataset


def _in_own_graph(method: Function) -> Any:
    """A transformation's constants go into its dataset's graph, whichever is the default."""

    @functools.wraps(method)
    def wrapper(self: Dataset, *args: Any, **kwargs: Any) -> Any:
        with graph_of([self._variant_tensor]).as_default():
            return method(self, *args, **kwargs)

    return wrapper


class Dataset(structure.HasElements, Composite):
    """A sequence of elements, each a tensor or a nest of tuples and dicts of them.

    Make one with a `from_*` method or a reader, transform it, and read it through an iterator.
    """

    def __init__(self, variant_tensor: Tensor, element_spec: Any) -> None:
        self._variant_tensor, self._element_spec = variant_tensor, element_spec
        self._options: Options | None = None

    def _become(self, other: Dataset) -> None:
        """For subclasses whose constructors build a pipeline."""
        vars(self).update(vars(other))

    @property
    def element_spec(self) -> Any:
        return self._element_spec

    @property
    def _type_spec(self) -> DatasetSpec:
        return DatasetSpec(self._element_spec, self._variant_tensor.shape)

    def __repr__(self) -> str:
        shapes = nest.map_structure(str, self.output_shapes)
        shown = [
            str(part).replace("'", "")
            for part in (shapes, nest.map_structure(repr, self.output_types))
        ]
        return f"<{type(self).__name__} shapes: {shown[0]}, types: {shown[1]}>"

    def __iter__(self) -> NoReturn:
        raise RuntimeError(
            "__iter__() is only supported inside of tf.function or when eager execution is "
            "enabled. Run tf.data.make_one_shot_iterator(dataset).get_next() in a session."
        )

    # Sources

    @staticmethod
    def from_tensors(tensors: Any) -> Dataset:
        """One element."""
        components, spec = structure.flattened(tensors)
        return build(sources.TensorDataset, [components], spec)

    @staticmethod
    def from_tensor_slices(tensors: Any) -> Dataset:
        """An element for each index along the first axis, which all the tensors share."""
        components, spec = structure.flattened(tensors)
        for tensor in components:
            if tensor.dims == ():
                raise ValueError(f"Value {tensor} has insufficient rank for batching: no rows.")
        if len(sizes := structure.first_sizes(spec)) > 1:
            raise ValueError(
                f"Dimensions {sizes[0]} and {sizes[1]} are not compatible: all tensors need the "
                "same number of rows."
            )
        sparse = structure.sparse_positions(spec)
        return build(sources.TensorSliceDataset, [components], unbatched(spec), sparse=sparse)

    @staticmethod
    def from_sparse_tensor_slices(sparse_tensor: SparseTensor) -> Dataset:
        """The indices, values and dense shape of each row."""
        whole = as_sparse(sparse_tensor, "`sparse_tensor` must be a `tf.SparseTensor` object.")
        spec = tuple(whole._type_spec._unbatch()._component_specs)
        return build(sources.SparseTensorSliceDataset, [whole.parts()], spec)

    @staticmethod
    def from_generator(
        generator: Function, output_types: Any, output_shapes: Any = None, args: Any = None
    ) -> Dataset:
        """What `generator(*args)` yields. It is called anew for each pass over the dataset."""
        if not callable(generator):
            raise TypeError("`generator` must be callable. Pass the function, not its result.")
        spec = structure.convert_legacy_structure(output_types, output_shapes)
        given = [convert_to_tensor(arg, name="args") for arg in (() if args is None else args)]
        check = arguments.generated_element(spec)
        return build(sources.GeneratorDataset, [given], spec, generator=generator, to_element=check)

    @staticmethod
    def range(*args: Any) -> Dataset:
        """int64 numbers, for arguments like those of Python's `range`."""
        if not 1 <= len(args) <= 3:
            raise ValueError(f"Invalid arguments to RangeDataset: {args}. It takes one to three.")
        bounds = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        inputs = list(map(int64, bounds, ("start", "stop", "step")))
        return build(sources.RangeDataset, inputs, functions.SCALAR_INT64)

    @staticmethod
    def zip(datasets: Any) -> Dataset:
        """Elements shaped like `datasets`, a nest of them, until the shortest ends."""
        for dataset in nest.flatten(datasets):
            if not isinstance(dataset, Dataset):
                raise TypeError(
                    "The argument to `Dataset.zip()` must be a nested structure of `Dataset` "
                    f"objects, not {dataset!r}. Python lists do not count as one: use a tuple."
                )
        spec = nest.map_structure(structure.get_structure, datasets)
        return build(sequences.ZipDataset, [nest.flatten(datasets)], spec)

    @staticmethod
    def list_files(file_pattern: Any, shuffle: bool | None = None, seed: Any = None) -> Dataset:
        """The names that match one or more patterns, shuffled unless `shuffle` is False."""
        patterns = file_names(file_pattern, "file_pattern")
        names = build(files.MatchingFilesDataset, [patterns], TensorSpec([], dtypes.string))
        return names.shuffle(_LARGEST_INT64, seed) if shuffle or shuffle is None else names

    # Order and number

    def _then(self, op: Op, *inputs: Any, **attrs: Any) -> Dataset:
        return build(op, [self, *inputs], self.element_spec, **attrs)

    @_in_own_graph
    def repeat(self, count: Any = None) -> Dataset:
        """`count` passes, or no end of them."""
        return self._then(sequences.RepeatDataset, int64(count, "count", -1))

    @_in_own_graph
    def take(self, count: Any) -> Dataset:
        """The first `count` elements; all for -1."""
        return self._then(sequences.TakeDataset, int64(count, "count"))

    @_in_own_graph
    def skip(self, count: Any) -> Dataset:
        """All but the first `count` elements; none for -1."""
        return self._then(sequences.SkipDataset, int64(count, "count"))

    @_in_own_graph
    def shard(self, num_shards: Any, index: Any) -> Dataset:
        """Every `num_shards`th element, from the one at `index`."""
        shards = int64(num_shards, "num_shards")
        return self._then(sequences.ShardDataset, shards, int64(index, "index"))

    @_in_own_graph
    def shuffle(
        self, buffer_size: Any, seed: Any = None, reshuffle_each_iteration: bool | None = None
    ) -> Dataset:
        """Each element is drawn from a buffer of the next `buffer_size`."""
        return self._then(
            shuffling.ShuffleDataset,
            int64(buffer_size, "buffer_size"),
            *arguments.seeds(seed),
            reshuffle_each_iteration=reshuffle_each_iteration,
        )

    def concatenate(self, dataset: Dataset) -> Dataset:
        """These elements, and then those of `dataset`."""
        spec = structure.common_spec([self, dataset], "Two datasets to concatenate have different")
        return build(sequences.ConcatenateDataset, [self, dataset], spec)

    @_in_own_graph
    def enumerate(self, start: Any = 0) -> Dataset:
        """Pairs of an int64 index and an element."""
        return Dataset.zip((Dataset.range(start, _LARGEST_INT64), self))

    @_in_own_graph
    def prefetch(self, buffer_size: Any) -> Dataset:
        """A thread prepares up to `buffer_size` elements while the program does other work."""
        return self._then(prefetching.PrefetchDataset, int64(buffer_size, "buffer_size", AUTOTUNE))

    @_in_own_graph
    def cache(self, filename: Any = "") -> Dataset:
        """Later passes read what the first whole one kept, in memory or in a file so named."""
        return self._then(caching.CacheDataset, file_names(filename, "filename"))

    # Batches

    @_in_own_graph
    def batch(self, batch_size: Any, drop_remainder: Any = False) -> Dataset:
        """Consecutive elements, stacked. The last batch may be smaller unless it is dropped."""
        size, drop = size_and_drop(batch_size, drop_remainder)
        spec = batched(self.element_spec, arguments.static_batch_size(size, drop))
        sparse = structure.sparse_positions(spec)
        return build(batches.BatchDataset, [self, size, drop], spec, sparse=sparse)

    @_in_own_graph
    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any,
        padding_values: Any = None,
        drop_remainder: Any = False,
    ) -> Dataset:
        """`batch`, after padding. A size of None or -1 means the largest in each batch."""
        size, drop = size_and_drop(batch_size, drop_remainder)
        like, specs = self.element_spec, nest.flatten(self.element_spec)
        given = (
            [None] * len(specs)
            if padding_values is None
            else nest.flatten_up_to(like, padding_values)
        )
        parts = map(arguments.padding, specs, nest.flatten_up_to(like, padded_shapes), given)
        shapes, fillers, padded_specs = builtins.zip(*parts, strict=True)
        padded = nest.pack_sequence_as(like, list(padded_specs))
        spec = batched(padded, arguments.static_batch_size(size, drop))
        return build(batches.PaddedBatchDataset, [self, size, shapes, fillers, drop], spec)

    def unbatch(self) -> Dataset:
        """The rows of each element."""
        if len(structure.first_sizes(self.element_spec)) > 1:
            raise ValueError("Cannot unbatch an input whose components have different batch sizes.")
        spec = unbatched(self.element_spec)
        return build(batches.UnbatchDataset, [self], spec, sparse=structure.sparse_positions(spec))

    @_in_own_graph
    def window(
        self, size: Any, shift: Any = None, stride: Any = 1, drop_remainder: Any = False
    ) -> Dataset:
        """For every `shift` elements, small datasets of `size` that lie `stride` apart."""
        size, drop = size_and_drop(size, drop_remainder)
        steps = size if shift is None else int64(shift, "shift"), int64(stride, "stride")
        spec = nest.map_structure(DatasetSpec, self.element_spec)
        widths = [len(structure.tensor_specs(leaf)) for leaf in nest.flatten(self.element_spec)]
        return build(nesting.WindowDataset, [self, size, *steps, drop], spec, widths=widths)

    # Functions

    def _trace(self, func: Function, user: str) -> functions.Traced:
        return functions.trace(func, self.element_spec, user, self._variant_tensor)

    def map(self, map_func: Function, num_parallel_calls: Any = None) -> Dataset:
        """`map_func` of each element. If it is free of state it runs on many at once."""
        f = self._trace(map_func, "Dataset.map()")
        if num_parallel_calls is None:
            return build(mapping.MapDataset, [self, f.captured], f.result, f=f.body)
        inputs = [self, f.captured, num_parallel_calls]
        return build(mapping.ParallelMapDataset, inputs, f.result, f=f.body)

    def filter(self, predicate: Function) -> Dataset:
        """The elements for which `predicate` holds."""
        user, beside = "Dataset.filter()", self._variant_tensor
        f = functions.trace_predicate(predicate, self.element_spec, user, beside)
        return self._then(mapping.FilterDataset, f.captured, f=f.body)

    map_with_legacy_function, filter_with_legacy_function = map, filter

    def _nested(self, op: Op, map_func: Function, user: str, *counts: Tensor) -> Dataset:
        f = self._trace(map_func, user)
        if not isinstance(f.result, DatasetSpec):
            raise TypeError(f"`map_func` must return a `Dataset` object. Got {f.result}.")
        return build(op, [self, f.captured, *counts], f.result._inner, f=f.body)

    def flat_map(self, map_func: Function) -> Dataset:
        """The elements of the datasets that `map_func` returns, one dataset after another."""
        return self._nested(nesting.FlatMapDataset, map_func, "Dataset.flat_map()")

    @_in_own_graph
    def interleave(
        self,
        map_func: Function,
        cycle_length: Any = AUTOTUNE,
        block_length: Any = 1,
        num_parallel_calls: Any = None,
    ) -> Dataset:
        """Like `flat_map`, but takes a block from each of `cycle_length` datasets in turn."""
        op, counts = nesting.InterleaveDataset, [cycle_length, block_length]
        if num_parallel_calls is not None:
            op, counts = nesting.ParallelInterleaveDataset, [*counts, num_parallel_calls]
        tensors = builtins.map(
            int64, counts, ("cycle_length", "block_length", "num_parallel_calls")
        )
        return self._nested(op, map_func, "Dataset.interleave()", *tensors)

    @_in_own_graph
    def reduce(self, initial_state: Any, reduce_func: Function) -> Any:
        """The state after `reduce_func(state, element)` has replaced it for every element."""
        (state, spec), variant = structure.flattened(initial_state), self._variant_tensor
        f, spec = functions.trace_fold(reduce_func, spec, self.element_spec, "reduce()", variant)
        attrs = structure.element_attrs(spec)
        results = iterators.ReduceDataset(variant, state, f.captured, f=f.body, **attrs)
        return structure.from_tensor_list(spec, results)

    @_in_own_graph
    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`transformation_func(self)`, for chaining."""
        dataset = transformation_func(self)
        if not isinstance(dataset, Dataset):
            raise TypeError(f"`transformation_func` must return a Dataset. Got {dataset}.")
        return dataset

    # Options and iterators

    def options(self) -> Options:
        """Those of this dataset and of all that it is made from."""
        return Options().merge(self._options or Options())

    def with_options(self, options: Options) -> Dataset:
        dataset = Dataset(self._variant_tensor, self.element_spec)
        dataset._options = self.options().merge(options)
        return dataset

    def make_one_shot_iterator(self) -> Iterator:
        """An iterator that needs no initializer, and so cannot depend on feeds or variables."""
        return iterator.make_one_shot_iterator(self)

    def make_initializable_iterator(self, shared_name: str | None = None) -> Iterator:
        """An iterator that starts again whenever its `initializer` is run."""
        return iterator.make_initializable_iterator(self, shared_name)
