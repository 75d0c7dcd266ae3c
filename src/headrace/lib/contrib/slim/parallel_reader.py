"""Reading files with several readers at once."""

from __future__ import annotations

from typing import Any

from headrace.base import dtypes as types
from headrace.base import gfile
from headrace.graph import Tensor, name_scope
from headrace.lib.train.input import QueueRunner, add_queue_runner, string_input_producer
from headrace.lib.train.input.producers import report_fullness
from headrace.ops import math
from headrace.ops.io.readers import ReaderBase
from headrace.ops.queues import FIFOQueue, RandomShuffleQueue


class ParallelReader(ReaderBase):
    """Several readers that feed one queue, behind the interface of one reader."""

    def __init__(
        self, reader_class: Any, common_queue: Any, num_readers: int = 4, reader_kwargs: Any = None
    ) -> None:
        if list(common_queue.dtypes) != [types.string] * 2:
            raise TypeError("common_queue.dtypes must be [tf.string, tf.string]")
        self._readers = [reader_class(**reader_kwargs or {}) for _ in range(num_readers)]
        self.common_queue, self.num_readers = common_queue, num_readers

    def _fill_from(self, queue: Any) -> None:
        fills = [self.common_queue.enqueue(reader.read(queue)) for reader in self._readers]
        add_queue_runner(QueueRunner(self.common_queue, fills))

    def read(self, queue: Any, name: str | None = None) -> Any:
        self._fill_from(queue)
        return self.common_queue.dequeue(name=name)

    def read_up_to(self, queue: Any, num_records: Any, name: str | None = None) -> Any:
        self._fill_from(queue)
        return self.common_queue.dequeue_up_to(num_records, name)

    def num_records_produced(self, name: str | None = None) -> Tensor:
        return math.add_n([reader.num_records_produced() for reader in self._readers], name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        return math.add_n([reader.num_work_units_completed() for reader in self._readers], name)


def get_data_files(data_sources: Any) -> list[str]:
    """The files that a path, a pattern or a list of them names."""
    if isinstance(data_sources, list | tuple):
        files = [path for source in data_sources for path in get_data_files(source)]
    else:
        is_pattern = any(mark in data_sources for mark in "*?[")
        files = gfile.Glob(data_sources) if is_pattern else [data_sources]
    if not files:
        raise ValueError(f"No data files found in {data_sources}")
    return files


def parallel_read(
    data_sources: Any,
    reader_class: Any,
    num_epochs: int | None = None,
    num_readers: int = 4,
    reader_kwargs: Any = None,
    shuffle: bool = True,
    dtypes: Any = None,
    capacity: int = 256,
    min_after_dequeue: int = 128,
    seed: int | None = None,
    scope: str | None = None,
) -> Any:
    """The key and the value of the next record from any of `num_readers` readers."""
    files, dtypes = get_data_files(data_sources), dtypes or [types.string] * 2
    with name_scope(scope, "parallel_read"):
        names = string_input_producer(files, num_epochs, shuffle, seed, name="filenames")
        common: Any = (
            RandomShuffleQueue(capacity, min_after_dequeue, dtypes, seed=seed, name="common_queue")
            if shuffle
            else FIFOQueue(capacity, dtypes, name="common_queue")
        )
        report_fullness(common, capacity, f"fraction_of_{capacity}_full")
        return ParallelReader(reader_class, common, num_readers, reader_kwargs).read(names)


def single_pass_read(
    data_sources: Any, reader_class: Any, reader_kwargs: Any = None, scope: str | None = None
) -> Any:
    """The key and the value of each record once, in order."""
    files = get_data_files(data_sources)
    with name_scope(scope, "single_pass_read"):
        names = string_input_producer(files, 1, shuffle=False, capacity=1, name="filenames")
        return reader_class(**reader_kwargs or {}).read(names)
