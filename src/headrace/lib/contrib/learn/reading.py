"""Input functions' helpers that read batches of records from files, through queues."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from headrace.base import files
from headrace.graph import name_scope
from headrace.lib.signatures import like
from headrace.lib.train import input as pipelines
from headrace.ops import io
from headrace.ops.io.readers import TFRecordReader


def _file_names(file_pattern: Any, randomize: bool) -> list[str]:
    patterns = file_pattern if isinstance(file_pattern, list | tuple) else [file_pattern]
    if not (names := [name for pattern in patterns for name in files.glob(pattern)]):
        raise ValueError(f"No files match {file_pattern}.")
    return names if randomize else sorted(names)


def read_keyed_batch_examples(
    file_pattern: Any,
    batch_size: Any,
    reader: Callable[[], Any],
    randomize_input: bool = True,
    num_epochs: int | None = None,
    queue_capacity: int = 10000,
    num_threads: int = 1,
    read_batch_size: int = 1,
    parse_fn: Callable[[Any], Any] | None = None,
    name: str | None = None,
    seed: int | None = None,
) -> tuple[Any, Any]:
    """A batch of keys, and one of records or of what `parse_fn` makes of them."""
    names = _file_names(file_pattern, randomize_input)
    if not queue_capacity or queue_capacity <= 0:
        raise ValueError(f"Invalid queue_capacity {queue_capacity}.")
    if batch_size is None or (isinstance(batch_size, int) and not 0 < batch_size < queue_capacity):
        raise ValueError(f"Invalid batch_size {batch_size}, with queue_capacity {queue_capacity}.")
    counts = {"read_batch_size": read_batch_size, "num_threads": num_threads}
    for what, count in {**counts, "num_epochs": 1 if num_epochs is None else num_epochs}.items():
        if count is None or count <= 0:
            raise ValueError(f"Invalid {what} {count}.")
    with name_scope(name, "read_batch_examples"):
        queue = pipelines.string_input_producer(names, num_epochs, randomize_input, seed)

        def read() -> dict[Any, Any]:
            own, is_many = reader(), read_batch_size > 1
            keys, records = own.read_up_to(queue, read_batch_size) if is_many else own.read(queue)
            parsed = parse_fn(records) if parse_fn else records
            return {"__key__": keys, **(parsed if isinstance(parsed, dict) else {"": parsed})}

        sources = [read() for _ in range(num_threads)]
        options: dict[str, Any] = {
            "capacity": queue_capacity,
            "enqueue_many": read_batch_size > 1,
            "allow_smaller_final_batch": num_epochs is not None,
        }
        if randomize_input:
            least = queue_capacity * 2 // 5
            if isinstance(batch_size, int):
                least = max(queue_capacity - 3 * batch_size, batch_size)
            batch = pipelines.shuffle_batch_join(
                sources, batch_size, min_after_dequeue=least, seed=seed, **options
            )
        else:
            batch = pipelines.batch_join(sources, batch_size, **options)
    return batch.pop("__key__"), batch.get("", batch)


@like(read_keyed_batch_examples)
def read_batch_examples(**given: Any) -> Any:
    """`read_keyed_batch_examples`, without the keys."""
    return read_keyed_batch_examples(**given)[1]


def read_keyed_batch_features(
    file_pattern: Any,
    batch_size: Any,
    features: Mapping[str, Any],
    reader: Callable[[], Any],
    randomize_input: bool = True,
    num_epochs: int | None = None,
    queue_capacity: int = 10000,
    reader_num_threads: int = 1,
    feature_queue_capacity: int = 100,
    num_enqueue_threads: int = 2,
    parse_fn: Callable[[Any], Any] | None = None,
    name: str | None = None,
    read_batch_size: int | None = None,
) -> tuple[Any, dict[str, Any]]:
    """A batch of keys, and the parsed `features` of their Examples.

    The batch is parsed as it is used, so the two arguments about a queue for that change nothing.
    """
    at_once = read_batch_size or (batch_size if isinstance(batch_size, int) else 1)
    order = randomize_input, num_epochs, queue_capacity, reader_num_threads, at_once
    keys, records = read_keyed_batch_examples(
        file_pattern, batch_size, reader, *order, parse_fn, name
    )
    return keys, io.parse_example(records, features)


def read_batch_features(
    file_pattern: Any,
    batch_size: Any,
    features: Mapping[str, Any],
    reader: Callable[[], Any],
    randomize_input: bool = True,
    num_epochs: int | None = None,
    queue_capacity: int = 10000,
    feature_queue_capacity: int = 100,
    reader_num_threads: int = 1,
    num_enqueue_threads: int = 2,
    parse_fn: Callable[[Any], Any] | None = None,
    name: str | None = None,
    read_batch_size: int | None = None,
) -> dict[str, Any]:
    """`read_keyed_batch_features`, without the keys."""
    source = file_pattern, batch_size, features, reader, randomize_input, num_epochs
    queues = queue_capacity, reader_num_threads, feature_queue_capacity, num_enqueue_threads
    return read_keyed_batch_features(*source, *queues, parse_fn, name, read_batch_size)[1]


def read_batch_record_features(
    file_pattern: Any,
    batch_size: Any,
    features: Mapping[str, Any],
    randomize_input: bool = True,
    num_epochs: int | None = None,
    queue_capacity: int = 10000,
    reader_num_threads: int = 1,
    name: str = "dequeue_record_examples",
) -> dict[str, Any]:
    """`read_batch_features`, from TFRecord files."""
    source = file_pattern, batch_size, features, TFRecordReader, randomize_input, num_epochs
    return read_keyed_batch_features(*source, queue_capacity, reader_num_threads, name=name)[1]
