"""Batches, in order or shuffled, from a queue that runners fill with single examples."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from headrace.graph import name_scope
from headrace.lib.signatures import taking
from headrace.lib.train.input.components import Components, as_tensor_list, checked_keep_input
from headrace.lib.train.input.producers import report_fullness
from headrace.lib.train.input.runners import QueueRunner, add_queue_runner
from headrace.ops.queues import FIFOQueue, PaddingFIFOQueue, QueueBase, RandomShuffleQueue


class _Settings(NamedTuple):
    batch_size: Any
    capacity: int
    enqueue_many: bool
    shapes: Any
    allow_smaller_final_batch: bool
    shared_name: str | None
    num_threads: int = 1
    dynamic_pad: bool = False
    min_after_dequeue: int | None = None
    seed: int | None = None

    def queue(self, components: Components) -> QueueBase:
        layout: dict[str, Any] = {"dtypes": components.dtypes, "shapes": components.shapes}
        if self.min_after_dequeue is None:
            kind = PaddingFIFOQueue if self.dynamic_pad else FIFOQueue
            return kind(self.capacity, shared_name=self.shared_name, **layout)
        if self.capacity <= self.min_after_dequeue:
            raise ValueError(
                f"capacity {self.capacity} must be bigger than min_after_dequeue "
                f"{self.min_after_dequeue}. Leave room for a few batches more."
            )
        return RandomShuffleQueue(
            self.capacity,
            self.min_after_dequeue,
            seed=self.seed,
            shared_name=self.shared_name,
            **layout,
        )


def _batch(
    sources: Sequence[Any], keep_input: Any, settings: _Settings, name: str | None, default: str
) -> Any:
    if not sources:
        raise ValueError("Expected at least one input in batch_join().")
    lists = [as_tensor_list(source) for source in sources]
    values = [item for items in lists if isinstance(items, Sequence) for item in items]
    with name_scope(name, default, values) as scope:
        components = Components(
            sources, settings.enqueue_many, settings.shapes, settings.dynamic_pad
        )
        keep = checked_keep_input(keep_input, settings.enqueue_many)
        queue = settings.queue(components)
        enqueues = [components.enqueue(queue, tensors, keep) for tensors in components.sources]
        add_queue_runner(QueueRunner(queue, enqueues * settings.num_threads))
        report_fullness(queue, settings.capacity, None, settings.min_after_dequeue)
        take = queue.dequeue_up_to if settings.allow_smaller_final_batch else queue.dequeue_many
        return components.restored(take(settings.batch_size, name=scope))


def maybe_batch(
    tensors: Any,
    keep_input: Any,
    batch_size: Any,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Batches of `tensors`, a list or dictionary that gives one example on each run.

    The input ends with OutOfRangeError. A last batch that is not full is dropped, unless
    `allow_smaller_final_batch`. Examples for which `keep_input` is false are left out.
    """
    layout = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    settings = _Settings(*layout, num_threads=num_threads, dynamic_pad=dynamic_pad)
    return _batch([tensors], keep_input, settings, name, "batch")


def maybe_batch_join(
    tensors_list: Sequence[Any],
    keep_input: Any,
    batch_size: Any,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`maybe_batch`, from several sources, each with its own thread."""
    layout = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    settings = _Settings(*layout, dynamic_pad=dynamic_pad)
    return _batch(tensors_list, keep_input, settings, name, "batch_join")


def maybe_shuffle_batch(
    tensors: Any,
    batch_size: Any,
    capacity: int,
    min_after_dequeue: int,
    keep_input: Any,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`maybe_batch`, drawn at random from among at least `min_after_dequeue` examples."""
    layout = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    settings = _Settings(
        *layout, num_threads=num_threads, min_after_dequeue=min_after_dequeue, seed=seed
    )
    return _batch([tensors], keep_input, settings, name, "shuffle_batch")


def maybe_shuffle_batch_join(
    tensors_list: Sequence[Any],
    batch_size: Any,
    capacity: int,
    min_after_dequeue: int,
    keep_input: Any,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """`maybe_shuffle_batch`, from several sources, each with its own thread."""
    layout = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    settings = _Settings(*layout, min_after_dequeue=min_after_dequeue, seed=seed)
    return _batch(tensors_list, keep_input, settings, name, "shuffle_batch_join")


def _keeping_all(maybe: Callable[..., Any]) -> Callable[..., Any]:
    kept = [p for p in inspect.signature(maybe).parameters.values() if p.name != "keep_input"]
    always = taking(kept, partial(maybe, keep_input=True), maybe.__name__.removeprefix("maybe_"))
    always.__doc__ = f"`{maybe.__name__}` with no `keep_input`: every example is kept."
    return always


batch, batch_join = _keeping_all(maybe_batch), _keeping_all(maybe_batch_join)
shuffle_batch = _keeping_all(maybe_shuffle_batch)
shuffle_batch_join = _keeping_all(maybe_shuffle_batch_join)
