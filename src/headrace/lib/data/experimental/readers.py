"""Datasets of CSV rows and of queries, whole pipelines from files, and writing records."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

from headrace.base import dtypes, files
from headrace.base.compat import as_bytes, as_text
from headrace.base.dtypes import DType
from headrace.formats.csv import Dialect
from headrace.graph import Operation, constant, convert_to_tensor
from headrace.graph.specs import TensorSpec, are_compatible
from headrace.lib.data import structure
from headrace.lib.data.arguments import file_names, int64
from headrace.lib.data.dataset import Dataset, build
from headrace.lib.data.experimental import transformations
from headrace.lib.data.experimental.csv_layout import Sampler
from headrace.lib.data.nest import map_structure
from headrace.lib.data.ops import files as file_ops
from headrace.lib.data.ops import iterators, tables
from headrace.lib.data.readers import TFRecordDataset, compression
from headrace.ops.io import parse_example

_STRING = TensorSpec([], dtypes.string)


class CsvDataset(Dataset):
    """A tuple of scalars for each row. A default that is a type, or empty, marks a required column.

    It reads UTF-8 and UTF-16, any line ends, and quoted fields that span lines, and skips blank
    lines.
    """

    def __init__(
        self,
        filenames: Any,
        record_defaults: Sequence[Any],
        compression_type: Any = None,
        buffer_size: Any = None,
        header: Any = False,
        field_delim: Any = ",",
        use_quote_delim: Any = True,
        na_value: Any = "",
        select_cols: Any = None,
    ) -> None:
        defaults = [
            constant([], given) if isinstance(given, DType) else convert_to_tensor(given)
            for given in record_defaults
        ]
        inputs = [
            file_names(filenames, "filenames"),
            compression(compression_type),
            int64(buffer_size, "buffer_size", 0),
            *(header, field_delim, use_quote_delim, na_value),
            convert_to_tensor([] if select_cols is None else select_cols, dtypes.int64),
            defaults,
        ]
        spec = tuple(TensorSpec([], default.dtype.base_dtype) for default in defaults)
        self._become(build(tables.CSVDataset, inputs, spec))


class SqlDataset(Dataset):
    """The rows that a query gives. The only driver is "sqlite"."""

    def __init__(
        self, driver_name: Any, data_source_name: Any, query: Any, output_types: Any
    ) -> None:
        inputs = [driver_name, file_names(data_source_name, "data_source_name"), query]
        spec = map_structure(lambda dtype: TensorSpec([], dtype), output_types)
        self._become(build(file_ops.SqlDataset, inputs, spec))


class TFRecordWriter:
    """Writes datasets of strings to a TFRecord file."""

    def __init__(self, filename: Any, compression_type: Any = None) -> None:
        self._settings = file_names(filename, "filename"), compression(compression_type)

    def write(self, dataset: Dataset) -> Operation:
        variant = transformations.to_variant(dataset)
        if not are_compatible(_STRING, dataset.element_spec):
            raise TypeError(
                "`dataset` must produce scalar `DT_STRING` tensors whereas it produces shape "
                f"{dataset.output_shapes} and types {dataset.output_types}"
            )
        return iterators.DatasetToTFRecord(variant, *self._settings)


def parse_example_dataset(
    features: dict[str, Any], num_parallel_calls: Any = 1
) -> Callable[[Dataset], Dataset]:
    """Parses each batch of `Example` records into a dict."""
    if features is None:
        raise ValueError("Missing: features was None.")

    def apply(dataset: Dataset) -> Dataset:
        if not are_compatible(TensorSpec([None], dtypes.string), structure.get_structure(dataset)):
            raise TypeError("Input dataset should be a dataset of vectors of strings: batch it.")
        return dataset.map(lambda batch: parse_example(batch, features), num_parallel_calls)

    return apply


def _matching(file_pattern: Any) -> list[str]:
    patterns = file_pattern if isinstance(file_pattern, list | tuple) else [file_pattern]
    if not patterns:
        raise ValueError("File pattern is empty.")
    if not (names := [name for pattern in patterns for name in files.glob(pattern)]):
        raise ValueError(f"No files match {file_pattern}.")
    return names


def _batched_epochs(
    dataset: Dataset, size: Any, epochs: Any, buffer_size: Any, seed: Any, drop: bool = False
) -> Dataset:
    """`buffer_size` is None for no shuffling."""
    if buffer_size is not None:
        dataset = dataset.shuffle(buffer_size, seed)
    if epochs != 1:
        dataset = dataset.repeat(epochs)
    return dataset.batch(size, drop_remainder=drop or epochs is None)


def _chosen_columns(select_columns: Sequence[Any], names: list[str]) -> list[int]:
    for column in select_columns:
        if isinstance(column, int) and not 0 <= column < len(names):
            raise ValueError(
                f"Column index {column} specified in select_columns out of valid range."
            )
        if not isinstance(column, int) and column not in names:
            raise ValueError(
                f"Value '{column}' specified in select_columns not a valid column index or name. "
                f"The columns are {names}."
            )
    chosen = {c if isinstance(c, int) else names.index(c) for c in select_columns}
    if len(chosen) != len(select_columns):
        raise ValueError("select_columns contains duplicate columns")
    return sorted(chosen)


def make_csv_dataset(
    file_pattern: Any,
    batch_size: Any,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Any] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[Any] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
) -> Dataset:
    """Batches of CSV rows: a dict of columns or, with `label_name`, that and the labels.

    Names come from the header and types from the first rows, unless they are given.
    """
    paths = _matching(file_pattern)
    if len(as_bytes(field_delim)) != 1:
        raise ValueError(f"field_delim should be only 1 char, not {field_delim!r}.")
    dialect = Dialect(as_bytes(field_delim), use_quote_delim, as_bytes(na_value))
    if column_names is None or column_defaults is None:
        sampler = Sampler(paths, dialect, as_text(compression_type or ""), header)
    if column_names is None:
        if not header:
            raise ValueError("Cannot infer column names without a header line: pass column_names.")
        mentioned = [label_name, *(select_columns or ())]
        column_names = [name if name in mentioned else name.strip() for name in sampler.header()]
    names = list(column_names)
    if len(set(names)) != len(names):
        raise ValueError(f"Cannot have duplicate column names: {names}. Pass column_names.")
    chosen = None if select_columns is None else _chosen_columns(select_columns, names)
    positions = range(len(names)) if chosen is None else chosen
    if column_defaults is None:
        types = sampler.types(names, positions, num_rows_for_inference)
        column_defaults = [constant(["" if t is dtypes.string else 0], t) for t in types]
    names = [names[position] for position in positions]
    if len(column_defaults) != len(names):
        raise ValueError(
            f"There are {len(column_defaults)} column_defaults for {len(names)} columns: {names}."
        )
    if label_name is not None and label_name not in names:
        raise ValueError(f"`label_name` provided must be one of the columns: {names}.")

    def rows_of(path: Any) -> Dataset:
        rows = CsvDataset(
            path, column_defaults, compression_type, None, header, field_delim, use_quote_delim,
            na_value, chosen,
        )  # fmt: skip
        return rows.apply(transformations.ignore_errors()) if ignore_errors else rows

    def named(*columns: Any) -> Any:
        features = OrderedDict(zip(names, columns, strict=True))
        return features if label_name is None else (features, features.pop(label_name))

    dataset = Dataset.from_tensor_slices(paths)
    if shuffle:
        dataset = dataset.shuffle(len(paths), shuffle_seed)
    dataset = dataset.interleave(rows_of, max(num_parallel_reads or 1, 1))
    buffer_size = shuffle_buffer_size if shuffle else None
    dataset = _batched_epochs(dataset, batch_size, num_epochs, buffer_size, shuffle_seed)
    return dataset.map(named).prefetch(prefetch_buffer_size)


def make_batched_features_dataset(
    file_pattern: Any,
    batch_size: Any,
    features: dict[str, Any],
    reader: Callable[..., Dataset] = TFRecordDataset,
    label_key: str | None = None,
    reader_args: Sequence[Any] | None = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    reader_num_threads: int | None = None,
    parser_num_threads: int | None = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    """Batches of parsed `Example` records: a dict or, with `label_key`, that and the labels."""
    if isinstance(reader, type) and not issubclass(reader, Dataset):
        raise TypeError(
            "The `reader` argument must return a `Dataset` object. `tf.ReaderBase` subclasses are "
            "not supported: pass tf.data.TFRecordDataset, not tf.TFRecordReader."
        )
    if label_key and label_key not in features:
        raise ValueError(f"The `label_key` provided ({label_key!r}) must be one of the `features`.")
    dataset = Dataset.list_files(file_pattern, shuffle, shuffle_seed).interleave(
        lambda path: reader(path, *(reader_args or ())), max(reader_num_threads or 1, 1)
    )
    if dataset.output_types == (dtypes.string, dtypes.string):  # keys and records
        dataset = dataset.map(lambda _, record: record)
    buffer_size = shuffle_buffer_size if shuffle else None
    dataset = _batched_epochs(
        dataset, batch_size, num_epochs, buffer_size, shuffle_seed, drop_final_batch
    )
    dataset = dataset.apply(parse_example_dataset(features, parser_num_threads))
    if label_key:
        dataset = dataset.map(lambda parsed: (parsed, parsed.pop(label_key)))
    return dataset.prefetch(prefetch_buffer_size)


def read_batch_features(
    file_pattern: Any,
    batch_size: Any,
    features: dict[str, Any],
    reader: Callable[..., Dataset] = TFRecordDataset,
    reader_args: Sequence[Any] | None = None,
    randomize_input: bool = True,
    num_epochs: int | None = None,
    capacity: int = 10000,
) -> Any:
    """The next batch of `make_batched_features_dataset`, as tensors."""
    dataset = make_batched_features_dataset(
        file_pattern, batch_size, features, reader, None, reader_args, num_epochs, randomize_input,
        capacity,
    )  # fmt: skip
    return dataset.make_one_shot_iterator().get_next()
