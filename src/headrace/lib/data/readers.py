"""Datasets of the records in files."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.base import dtypes
from headrace.graph import Tensor, constant_value, convert_to_tensor
from headrace.graph.specs import TensorSpec
from headrace.lib.data.arguments import file_names, int64
from headrace.lib.data.dataset import Dataset, build
from headrace.lib.data.ops import files
from headrace.lib.data.ops.mapping import AUTOTUNE
from headrace.ops import array

_STRING = TensorSpec([], dtypes.string)


def compression(compression_type: Any) -> Tensor:
    given = "" if compression_type is None else compression_type
    return convert_to_tensor(given, dtypes.string, "compression_type")


def _reading(filenames: Any, read: Callable[[Tensor], Dataset], parallel: Any) -> Dataset:
    """Files in turn or, with `parallel`, a record from each of that many at a time."""
    if isinstance(filenames, Dataset):
        if filenames.output_types is not dtypes.string:
            raise TypeError("`filenames` must be a `tf.data.Dataset` of `tf.string` elements.")
        if not _STRING.is_compatible_with(filenames.element_spec):
            raise TypeError(
                "`filenames` must be a `tf.data.Dataset` of scalar `tf.string` elements."
            )
    else:
        names = array.reshape(file_names(filenames, "filenames"), [-1], name="flat_filenames")
        if parallel is None:
            return read(names)
        filenames = Dataset.from_tensor_slices(names)
    # How many cores a machine has must not decide the order of the records.
    if parallel is None or constant_value(parallel) == AUTOTUNE:
        return filenames.flat_map(read)
    return filenames.interleave(read, parallel)


class TFRecordDataset(Dataset):
    """The records of TFRecord files. `compression_type` is "GZIP", "ZLIB" or none."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
    ) -> None:
        def read(names: Tensor) -> Dataset:
            inputs = [names, compression(compression_type), int64(buffer_size, "buffer_size", 0)]
            return build(files.TFRecordDataset, inputs, _STRING)

        self._become(_reading(filenames, read, num_parallel_reads))


class TextLineDataset(Dataset):
    """The lines of text files, blank ones included, without their line ends."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
    ) -> None:
        def read(names: Tensor) -> Dataset:
            inputs = [names, compression(compression_type), int64(buffer_size, "buffer_size", 0)]
            return build(files.TextLineDataset, inputs, _STRING)

        self._become(_reading(filenames, read, num_parallel_reads))


class FixedLengthRecordDataset(Dataset):
    """The records, of `record_bytes` each, between the header and the footer of binary files."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: Any,
        header_bytes: Any = None,
        footer_bytes: Any = None,
        buffer_size: Any = None,
        compression_type: Any = None,
        num_parallel_reads: Any = None,
    ) -> None:
        def read(names: Tensor) -> Dataset:
            sizes = [
                int64(header_bytes, "header_bytes", 0),
                int64(record_bytes, "record_bytes"),
                int64(footer_bytes, "footer_bytes", 0),
                int64(buffer_size, "buffer_size", 0),
            ]
            inputs = [names, *sizes, compression(compression_type)]
            return build(files.FixedLengthRecordDataset, inputs, _STRING)

        self._become(_reading(filenames, read, num_parallel_reads))
