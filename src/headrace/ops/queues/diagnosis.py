"""What the graph tells of why a queue stays empty."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from headrace.base import errors, logging
from headrace.base.walking import reachable
from headrace.graph import GraphKeys, Operation

QUEUE_TYPES = {"FIFOQueueV2", "PaddingFIFOQueueV2", "PriorityQueueV2", "RandomShuffleQueueV2"}
_ENQUEUES = {"QueueEnqueueV2", "QueueEnqueueManyV2"}


def upstream(ops: Iterable[Operation], through_queues: bool = False) -> Iterator[Operation]:
    """These ops and all that they need: optionally, what fills the queues among them as well."""

    def earlier(op: Operation) -> list[Operation]:
        users = op.outputs[0].consumers() if through_queues and op.type in QUEUE_TYPES else ()
        fillers = (user for user in users if user.type in _ENQUEUES)
        return [*(tensor.op for tensor in op.inputs), *op.control_inputs, *fillers]

    return reachable(ops, earlier)


def queues_closed_by(close_op: Operation) -> list[Operation]:
    return [op for op in upstream([close_op]) if op.type in QUEUE_TYPES]


def check_needs_no_runner(queue: Operation, label: str) -> None:
    """For a queue that nothing has fed: raise if it counts on a queue runner."""
    for runner in queue.graph.get_collection(GraphKeys.QUEUE_RUNNERS):
        close_op = getattr(runner, "close_op", None)
        if isinstance(close_op, Operation) and queue in queues_closed_by(close_op):
            raise errors.FailedPreconditionError.of(
                f"{label} is empty and would stay so: its queue runners were never started in this "
                "session. Call tf.train.start_queue_runners(sess, coord) after building the input "
                "pipeline and before reading from it. No variable's initializer can read a queue "
                "until then."
            )


def no_first_batch(queue: Operation, records: int, batch_size: int) -> str:
    """More for the error of a queue that ends before it has given anything, if epochs are why."""
    counters = (op for op in upstream([queue], True) if op.type.endswith("CountUpTo"))
    epochs = min((op.attrs["limit"] for op in counters), default=None)
    if epochs is None:
        return ""
    if records:
        needed = -(-batch_size * epochs // records)
        fix = (
            f"Use a batch size of at most {records}, num_epochs of at least {needed} (None repeats "
            "for ever), or allow_smaller_final_batch=True."
        )
    else:
        fix = "The files are empty, or every record was skipped or filtered out."
    text = (
        f"The input ran out before a first batch: {records} records were read in {epochs} "
        f"epoch{'s' * (epochs != 1)} (num_epochs={epochs}), and the batch size is {batch_size}. "
        f"{fix}"
    )
    logging.warning("%s", text)  # training loops swallow the error, as the usual end of their data
    return f". {text}"
