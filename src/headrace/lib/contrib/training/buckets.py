"""Batching like examples together, through a queue for each bucket."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from headrace.base import dtypes, errors
from headrace.base.shapes import TensorShape
from headrace.graph import Tensor, constant, convert_to_tensor, name_scope, value_of
from headrace.lib.summary.recording import scalar
from headrace.lib.train.input import QueueRunner, add_queue_runner
from headrace.lib.train.input.components import Components, as_original_type, as_tensor_list
from headrace.lib.train.input.producers import report_fullness
from headrace.ops import basics, control, math
from headrace.ops.queues import FIFOQueue, PaddingFIFOQueue

_ENDINGS = (errors.OutOfRangeError, errors.CancelledError)


def _per_bucket(value: Any, count: int, name: str) -> list[Any]:
    if not isinstance(value, list | tuple):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"The list {name} must have exactly num_buckets ({count}) elements.")
    return list(value)


def bucket(
    tensors: Any,
    which_bucket: Any,
    batch_size: Any,
    num_buckets: int,
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: Any = None,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: Any = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Any]:
    """The number of a bucket, and a batch of the examples that `which_bucket` sent to it."""
    sizes = _per_bucket(batch_size, num_buckets, "batch_size")
    capacities = _per_bucket(bucket_capacities or capacity, num_buckets, "bucket_capacities")
    with name_scope(name, "bucket", as_tensor_list(tensors)):
        components = Components([tensors], False, shapes, dynamic_pad)
        which = convert_to_tensor(which_bucket)
        sizes = [convert_to_tensor(size, dtypes.int32, "batch_size") for size in sizes]
        known = {None if (value := value_of(size)) is None else int(value) for size in sizes}
        static_size = known.pop() if len(known) == 1 and not allow_smaller_final_batch else None

        def queue(kind: Any, room: int, types: Any, layout: Any, label: str) -> Any:
            shared = shared_name and f"{shared_name}_{label}"
            return kind(room, types, layout, shared_name=shared, name=label)

        kind = PaddingFIFOQueue if dynamic_pad else FIFOQueue
        buckets = [
            queue(kind, room, components.dtypes, components.shapes, f"bucket_queue_{index}")
            for index, room in enumerate(capacities)
        ]
        batched = [TensorShape([static_size]).concatenate(shape) for shape in buckets[0].shapes]
        types = [dtypes.int32, *components.dtypes]
        top = queue(PaddingFIFOQueue, capacity, types, [[], *batched], "top_queue")

        def sort() -> Any:
            adds = [functools.partial(each.enqueue, components.sources[0]) for each in buckets]
            chosen = [
                control.cond(math.equal(which, index), add, basics.no_op)
                for index, add in enumerate(adds)
            ]
            return basics.group(*chosen, name="group_enqueues")

        sorter = control.smart_cond(convert_to_tensor(keep_input), sort, basics.no_op)
        movers = []
        for index, (each, size) in enumerate(zip(buckets, sizes, strict=True)):
            take = each.dequeue_up_to if allow_smaller_final_batch else each.dequeue_many
            batch = take(size, name=f"read_bucket_{index}")
            element = [constant(index), *(batch if isinstance(batch, list) else [batch])]
            movers.append(top.enqueue(element, name=f"enqueue_from_bucket_{index}"))
        close, cancel = (basics.group(*(q.close(flag) for q in buckets)) for flag in (False, True))
        add_queue_runner(QueueRunner(buckets[0], [sorter] * num_threads, close, cancel, _ENDINGS))
        add_queue_runner(QueueRunner(top, movers, queue_closed_exception_types=_ENDINGS))
        for each in buckets:
            scalar(f"bucket/{each.name}/size", math.cast(each.size(), dtypes.float32))
        report_fullness(top, capacity, f"bucket/{top.name}/fraction_of_{capacity}_full")
        number, *batch = top.dequeue(name="dequeue_top")
        restored = components.restored(batch)
        is_bare = len(batch) == 1 and not isinstance(restored, dict)
        return number, [restored] if is_bare else restored


def bucket_by_sequence_length(
    input_length: Any,
    tensors: Any,
    batch_size: Any,
    bucket_boundaries: Sequence[int],
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: Any = None,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: Any = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Any]:
    """The lengths and the tensors of a batch whose lengths all lie between two boundaries."""
    if not isinstance(bucket_boundaries, list | tuple):
        raise TypeError(f"bucket_boundaries must be a list or tuple, not {bucket_boundaries}.")
    if not bucket_boundaries:
        raise ValueError("bucket_boundaries must not be empty")
    if not all(isinstance(boundary, int) for boundary in bucket_boundaries):
        raise TypeError(f"bucket boundaries must be integers, not {bucket_boundaries}.")
    if any(a >= b for a, b in itertools.pairwise(bucket_boundaries)):
        raise ValueError(f"Buckets must contain sequential increasing lengths: {bucket_boundaries}")
    listed = as_tensor_list(tensors)
    with name_scope(name, "bucket_by_sequence_length", [input_length, *listed]):
        length = convert_to_tensor(input_length)
        passed = math.cast(math.less_equal(bucket_boundaries, length), dtypes.int32)
        _, (lengths, *batch) = bucket(
            [length, *listed],
            math.reduce_sum(passed),
            batch_size,
            len(bucket_boundaries) + 1,
            num_threads,
            capacity,
            bucket_capacities,
            None if shapes is None else [[], *shapes],
            dynamic_pad,
            allow_smaller_final_batch,
            keep_input,
            shared_name,
        )
        is_one_key = isinstance(tensors, dict) and len(batch) == 1
        return lengths, as_original_type(tensors, batch[0] if is_one_key else batch)
