"""The ops that make queues and act on them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.base import dtypes, errors
from headrace.graph import Array, Context, Fact, Namespace, Op, Operation, dims
from headrace.graph.kernels import boxed, resource_key
from headrace.ops.queues import buffers
from headrace.ops.queues.elements import Layout
from headrace.ops.queues.state import Queue
from headrace.ops.random.seeds import SEED_ATTRS

SHARING_ATTRS = 'container: str = "", shared_name: str = ""'
_SETTINGS = {
    "capacity": "capacity",
    "min_after_dequeue": "min_after_dequeue",
    "component_types": "component types",
    "shapes": "component shapes",
    "seed": "random seeds",
    "seed2": "random seeds",
}


def _queue_op(name: str, attrs: str = "") -> Op:
    op = Op(
        f"{name}(*, component_types: list[type], shapes: list[shape] = [], capacity: int = -1,"
        f" {attrs}{SHARING_ATTRS}) -> handle: resource",
        host=True,
        stateful=True,
    )
    op.shape(lambda: ())
    op.numpy(_find_queue)
    return op.no_gradient()


def _find_queue(xp: Namespace, *, op: Operation, context: Context) -> Array:
    queue = context.resource(resource_key("queue", op), lambda: _create(op))
    if queue.op is not op:
        _check_same(queue, op)
    return boxed(queue)


def _create(op: Operation) -> Queue:
    attrs = op.attrs
    types, shapes = attrs["component_types"], attrs["shapes"]
    reserve, buffer = attrs.get("min_after_dequeue", 0), buffers.InOrder()
    pads = op.type == "PaddingFIFOQueueV2"
    if not all(shape is not None and (pads or None not in shape) for shape in shapes):
        raise ValueError(f"A {op.type} cannot take the shapes {list(map(dims.show, shapes))}.")
    if op.type == "PriorityQueueV2":
        layout = Layout([dtypes.int64, *types], [(), *shapes] if shapes or not types else [])
        return Queue(op, layout, buffers.ByPriority(), attrs["capacity"])
    if op.type != "RandomShuffleQueueV2":
        return Queue(op, Layout(types, shapes), buffer, attrs["capacity"])
    if reserve < 0 or 0 <= attrs["capacity"] <= reserve:
        raise ValueError(
            f"min_after_dequeue {reserve} must be >= 0 and < capacity {attrs['capacity']}."
        )
    shuffled = buffers.Shuffled(attrs["seed"], attrs["seed2"])
    return Queue(op, Layout(types, shapes), shuffled, attrs["capacity"], reserve)


def _check_same(queue: Queue, op: Operation) -> None:
    name, first = op.attrs["shared_name"], queue.op
    if first.type != op.type:
        raise ValueError(f"Shared queue '{name}' is a {first.type}, but a {op.type} is requested.")
    for attr, label in _SETTINGS.items():
        held, wanted = first.attrs.get(attr), op.attrs.get(attr)
        is_unseeded = "seed" in attr and not (op.attrs.get("seed") or op.attrs.get("seed2"))
        if held != wanted and not is_unseeded:
            raise ValueError(
                f"Shared queue '{name}' has {label} {held} but requested {label} {wanted}."
            )


FIFOQueueV2 = _queue_op("FIFOQueueV2")
PaddingFIFOQueueV2 = _queue_op("PaddingFIFOQueueV2")
PriorityQueueV2 = _queue_op("PriorityQueueV2")
RandomShuffleQueueV2 = _queue_op(
    "RandomShuffleQueueV2", f"min_after_dequeue: int = 0, {SEED_ATTRS}, "
)


def _waiting_op(signature: str) -> Op:
    return Op(signature, host=True, waits=True).no_gradient()


_ENQUEUE = (
    "(handle: resource, components: Tcomponents, *, Tcomponents: list[type], timeout_ms: int = -1)"
)
_DEQUEUE = "*, component_types: list[type], timeout_ms: int = -1) -> components: component_types"
QueueEnqueueV2 = _waiting_op(f"QueueEnqueueV2{_ENQUEUE}")
QueueEnqueueManyV2 = _waiting_op(f"QueueEnqueueManyV2{_ENQUEUE}")
QueueDequeueV2 = _waiting_op(f"QueueDequeueV2(handle: resource, {_DEQUEUE}")
QueueDequeueManyV2 = _waiting_op(f"QueueDequeueManyV2(handle: resource, n: int32, {_DEQUEUE}")
QueueDequeueUpToV2 = _waiting_op(f"QueueDequeueUpToV2(handle: resource, n: int32, {_DEQUEUE}")
QueueCloseV2 = _waiting_op(
    "QueueCloseV2(handle: resource, *, cancel_pending_enqueues: bool = False)"
)
QueueIsClosedV2 = Op(
    "QueueIsClosedV2(handle: resource) -> is_closed: bool", host=True, stateful=True
)
QueueSizeV2 = Op("QueueSizeV2(handle: resource) -> size: int32", host=True, stateful=True)


def _checked(handle: Array, op: Operation) -> Queue:
    queue: Queue = handle.item()
    queue.layout.check_types(op.attrs.get("Tcomponents") or op.attrs["component_types"])
    if op.attrs["timeout_ms"] != -1:
        raise errors.UnimplementedError.of("timeout_ms is not supported: use tf.RunOptions.")
    return queue


@QueueEnqueueV2.numpy
def _enqueue(
    xp: Namespace, handle: Array, components: Sequence[Array], *, op: Operation, context: Context
) -> None:
    queue = _checked(handle, op)
    queue.put([queue.layout.element(components)], context.wait)


@QueueEnqueueManyV2.numpy
def _enqueue_many(
    xp: Namespace, handle: Array, components: Sequence[Array], *, op: Operation, context: Context
) -> None:
    queue = _checked(handle, op)
    queue.put(queue.layout.elements(components), context.wait)


@QueueDequeueV2.numpy
def _dequeue(xp: Namespace, handle: Array, *, op: Operation, context: Context) -> Sequence[Array]:
    return _checked(handle, op).take(1, 1, context.wait)[0]


@QueueDequeueManyV2.shape
@QueueDequeueUpToV2.shape
def _batch_shapes(handle: Fact, count: Fact, *, component_types: Sequence[Any]) -> Any:
    dims.with_rank(count.dims, 0, "n")
    return [None] * len(component_types)


@QueueDequeueManyV2.numpy
@QueueDequeueUpToV2.numpy
def _dequeue_many(
    xp: Namespace, handle: Array, n: Array, *, op: Operation, context: Context
) -> Sequence[Array]:
    queue, count = _checked(handle, op), int(n)
    if count < 0:
        raise ValueError(f"DequeueManyOp requested {count} < 0 elements")
    if not queue.layout.shapes:
        raise ValueError(
            f"DequeueMany and DequeueUpTo require the components to have specified shapes: pass "
            f"`shapes` when making {queue}."
        )
    fewest = count if op.type == "QueueDequeueManyV2" else 1
    return queue.layout.batches(queue.take(count, fewest, context.wait) if count else [])


@QueueCloseV2.numpy
def _close(xp: Namespace, handle: Array, *, cancel_pending_enqueues: bool) -> None:
    handle.item().close(cancel_pending_enqueues)


QueueIsClosedV2.shape(lambda handle: ())
QueueIsClosedV2.numpy(lambda xp, handle: handle.item().is_closed)
QueueSizeV2.shape(lambda handle: ())
QueueSizeV2.numpy(lambda xp, handle: handle.item().size)
