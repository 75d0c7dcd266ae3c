"""Running queues, and prefetching through one."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from headrace.graph import name_scope
from headrace.lib.train.coordinator import Coordinator
from headrace.lib.train.input import QueueRunner, add_queue_runner, start_queue_runners
from headrace.lib.train.input.producers import report_fullness
from headrace.ops.queues import FIFOQueue, PaddingFIFOQueue

_running = threading.Lock()


class NestedQueueRunnerError(Exception):
    """`QueueRunners` was entered inside itself."""


@contextlib.contextmanager
def QueueRunners(session: Any) -> Iterator[Coordinator]:
    """Runs the graph's queue runners for the length of a `with` block."""
    if not _running.acquire(blocking=False):
        raise NestedQueueRunnerError("QueueRunners cannot be nested")
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(_running.release)
        coordinator = Coordinator()
        cleanup.callback(coordinator.join, start_queue_runners(session, coordinator))
        cleanup.callback(coordinator.request_stop)
        yield coordinator


def prefetch_queue(
    tensors: Any,
    capacity: int = 8,
    num_threads: int = 1,
    dynamic_pad: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """A queue that threads keep filled with a list or a dict of tensors."""
    names = list(tensors) if isinstance(tensors, dict) else None
    listed = list(tensors.values() if names else tensors)
    with name_scope(name, "prefetch_queue", listed) as scope:
        types, shapes = [x.dtype for x in listed], [x.shape for x in listed]
        kind = PaddingFIFOQueue if dynamic_pad else FIFOQueue
        queue = kind(capacity, types, shapes, names, shared_name)
        add_queue_runner(QueueRunner(queue, [queue.enqueue(tensors, name=scope)] * num_threads))
        report_fullness(queue, capacity, f"fraction_of_{capacity}_full")
        return queue
