"""Queues that give the rows of a tensor, epoch after epoch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.base import dtypes
from headrace.base.compat import as_text
from headrace.graph import (
    GraphKeys,
    Tensor,
    constant,
    control_dependencies,
    convert_to_tensor,
    name_scope,
    value_of,
)
from headrace.lib.summary.recording import scalar
from headrace.lib.train.input.runners import QueueRunner, add_queue_runner
from headrace.lib.variables import Variable
from headrace.ops import array, basics, debugging, io, math, random
from headrace.ops.queues import FIFOQueue, QueueBase, diagnosis

_NO_STRINGS = "string_input_producer requires a non-null input tensor"


def _local_variable(value: Tensor, name: str | None, validate_shape: bool = True) -> Variable:
    return Variable(
        value,
        name=name,
        trainable=False,
        validate_shape=validate_shape,
        collections=[GraphKeys.LOCAL_VARIABLES],
    )


def match_filenames_once(pattern: Any, name: str | None = None) -> Variable:
    """A local variable that is initialised to the paths that match `pattern`."""
    with name_scope(name, "matching_filenames", [pattern]) as scope:
        return _local_variable(io.matching_files(pattern), scope, validate_shape=False)


def limit_epochs(tensor: Any, num_epochs: int | None = None, name: str | None = None) -> Any:
    """`tensor`, `num_epochs` times, and then OutOfRangeError. The count is a local variable."""
    if num_epochs is None:
        return tensor
    if num_epochs <= 0:
        raise ValueError(f"num_epochs must be > 0 not {num_epochs}. None repeats for ever.")
    with name_scope(name, "limit_epochs", [tensor]) as scope:
        epochs = _local_variable(constant(0, dtypes.int64), "epochs")
        with control_dependencies([epochs.count_up_to(num_epochs)]):
            return basics.identity(tensor, name=scope)


def report_fullness(queue: QueueBase, capacity: int, name: str | None, reserve: Any = None) -> None:
    """Add a summary of how much of the queue, beyond its `reserve`, is in use."""
    size = queue.size()
    if reserve is None:
        name = name or f"fraction_of_{int(capacity)}_full"
    else:
        size, capacity = math.maximum(0, size - int(reserve)), capacity - reserve
        name = f"fraction_over_{int(reserve)}_of_{int(capacity)}_full"
    scalar(name, math.cast(size, dtypes.float32) * (1.0 / capacity))


def input_producer(
    input_tensor: Any,
    element_shape: Any = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    summary_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    """A queue of the rows of `input_tensor`, reshuffled for each epoch, and its runner."""
    with name_scope(name, "input_producer", [input_tensor]) as scope:
        rows = convert_to_tensor(input_tensor, name="input_tensor")
        shape = rows.shape[1:].merge_with(element_shape)
        if not shape.is_fully_defined():
            raise ValueError(
                "Either `input_tensor` must have a fully defined shape or `element_shape` must be "
                "specified"
            )
        rows = limit_epochs(random.random_shuffle(rows, seed) if shuffle else rows, num_epochs)
        dtype = rows.dtype.base_dtype
        queue = FIFOQueue(capacity, [dtype], [shape], shared_name=shared_name, name=scope)
        add_queue_runner(QueueRunner(queue, [queue.enqueue_many([rows])], cancel_op=cancel_op))
        if summary_name is not None:
            report_fullness(queue, capacity, summary_name)
        return queue


def _why_no_strings(strings: Any) -> str:
    source = getattr(strings, "initial_value", strings)
    ops = diagnosis.upstream([source.op] if isinstance(source, Tensor) else [])
    for pattern in (value_of(op.inputs[0]) for op in ops if op.type == "MatchingFiles"):
        shown = "the pattern" if pattern is None else " or ".join(map(as_text, pattern.flat))
        return f"{_NO_STRINGS}: no file matches {shown}"
    return f"{_NO_STRINGS}: the list of files is empty. Does its pattern match anything?"


def string_input_producer(
    string_tensor: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    """A queue of strings, usually the names of files for a reader."""
    if isinstance(string_tensor, str | bytes):
        raise ValueError(
            f"string_input_producer takes a list of strings: pass [{string_tensor!r}]."
        )
    if isinstance(string_tensor, Sequence) and not string_tensor:
        raise ValueError(_why_no_strings(string_tensor))
    with name_scope(name, "input_producer", [string_tensor]) as scope:
        strings = convert_to_tensor(string_tensor, dtypes.string)
        has_any = math.greater(array.size(strings), 0)
        with control_dependencies([debugging.Assert(has_any, [_why_no_strings(string_tensor)])]):
            strings = basics.identity(strings)
        summary = f"fraction_of_{int(capacity)}_full"
        return input_producer(
            strings, [], num_epochs, shuffle, seed, capacity, shared_name, summary, scope, cancel_op
        )


def range_input_producer(
    limit: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> FIFOQueue:
    """A queue of the integers from 0 to `limit` - 1."""
    with name_scope(name, "input_producer", [limit]) as scope:
        summary = f"fraction_of_{int(capacity)}_full"
        return input_producer(
            math.range(limit), [], num_epochs, shuffle, seed, capacity, shared_name, summary, scope
        )


def slice_input_producer(
    tensor_list: Sequence[Any],
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """On each run, the same row of each tensor."""
    with name_scope(name, "input_producer", tensor_list):
        tensors = [convert_to_tensor(tensor) for tensor in tensor_list]
        if not tensors:
            raise ValueError("Expected at least one tensor in slice_input_producer().")
        count = array.shape(tensors[0])[0]
        queue = range_input_producer(count, num_epochs, shuffle, seed, capacity, shared_name)
        index = queue.dequeue()
        return [array.gather(tensor, index) for tensor in tensors]
