"""`tf.QueueBase` and the four kinds of queue."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from headrace.base import dtypes as dtypes_
from headrace.base.compat import as_bytes
from headrace.base.dtypes import DType
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph import (
    Op,
    Operation,
    Tensor,
    convert_to_tensor,
    dims,
    get_default_graph,
    name_scope,
    value_of,
)
from headrace.ops import array
from headrace.ops.queues import kernels
from headrace.ops.random import seeds


def as_types(dtypes: Any) -> list[DType]:
    return [dtypes_.as_dtype(d) for d in (dtypes if isinstance(dtypes, list | tuple) else [dtypes])]


def as_names(names: Any, count: int) -> list[Any] | None:
    if names is None:
        return None
    names = list(names) if isinstance(names, list | tuple) else [names]
    if len(names) != count:
        raise ValueError(f"Queue names must have the same length as dtypes: {names} for {count}.")
    return names


def _as_shapes(shapes: Any, may_vary: bool = False) -> list[TensorShape] | None:
    """A list of sizes, or a single shape, is the shape of the only component."""
    if may_vary and (not isinstance(shapes, Sequence) or any(map(_is_size, shapes or [None]))):
        raise ValueError("A padding queue needs a list of shapes, one for each component.")
    if shapes is None:
        return None
    if isinstance(shapes, TensorShape):
        shapes = [shapes]
    if not isinstance(shapes, list | tuple):
        raise TypeError("shapes must be a TensorShape or a list or tuple of TensorShapes.")
    found = [as_shape(shape) for shape in ([shapes] if all(map(_is_size, shapes)) else shapes)]
    if not (may_vary or all(shape.is_fully_defined() for shape in found)):
        raise ValueError(
            f"All shapes must be fully defined: {found}. Use set_shape or tf.reshape, or pad with "
            "dynamic_pad=True or a PaddingFIFOQueue."
        )
    if any(shape.ndims is None for shape in found):
        raise ValueError(f"All shapes must have a defined rank: {found}")
    return found


def _is_size(value: Any) -> bool:
    return value is None or isinstance(value, int)


def in_order(values: Any, names: Sequence[Any] | None, kind: str = "Queue") -> list[Any]:
    """The components of an element, which is a dictionary if and only if there are names."""
    if not isinstance(values, Mapping):
        if names:
            raise ValueError(f"You must enqueue a dictionary in a {kind} with names")
        return list(values) if isinstance(values, list | tuple) else [values]
    if not names:
        raise ValueError(f"{kind} must have names to enqueue a dictionary")
    if set(names) != set(values):
        raise ValueError(
            f"Keys in dictionary to enqueue do not match names of {kind}. Dictionary: "
            f"{list(values)}, {kind}: {list(names)}"
        )
    return [values[name] for name in names]


class QueueBase:
    """Holds tuples of tensors between runs. Enqueues wait for room, and dequeues for elements."""

    def __init__(self, dtypes: Any, shapes: Any, names: Any, queue_ref: Tensor) -> None:
        if shapes is not None and len(shapes) != len(dtypes):
            raise ValueError("Queue shapes must have the same length as dtypes")
        self._dtypes, self._names, self._queue_ref = dtypes, as_names(names, len(dtypes)), queue_ref
        self._shapes = [as_shape(shape) for shape in shapes or [None] * len(dtypes)]
        self._name = queue_ref.op.name.rpartition("/")[2]

    @staticmethod
    def from_list(index: Any, queues: Any) -> QueueBase:
        """The queue at `index`, which may be a tensor."""
        is_list = isinstance(queues, list) and queues
        if not is_list or not all(isinstance(queue, QueueBase) for queue in queues):
            raise TypeError("A list of queues expected")
        first = queues[0]
        if any(queue.dtypes != first.dtypes for queue in queues):
            raise TypeError("Queues do not have matching component dtypes.")
        if any(queue.names != first.names for queue in queues):
            raise TypeError("Queues do not have matching component names.")
        shapes = [
            functools.reduce(dims.common, (shape.as_tuple() for shape in options))
            for options in zip(*(queue.shapes for queue in queues), strict=True)
        ]
        chosen = array.gather(array.stack([queue.queue_ref for queue in queues]), index)
        return QueueBase(first.dtypes, shapes, first.names, chosen)

    @property
    def queue_ref(self) -> Tensor:
        return self._queue_ref

    @property
    def name(self) -> str:
        return self._queue_ref.op.name

    @property
    def dtypes(self) -> list[DType]:
        return self._dtypes

    @property
    def shapes(self) -> list[TensorShape]:
        return self._shapes

    @property
    def names(self) -> list[Any] | None:
        return self._names

    def _components(self, vals: Any) -> list[Tensor]:
        values = in_order(vals, self._names)
        if len(values) < len(self._dtypes):
            raise ValueError(f"The queue has {len(self._dtypes)} components, not {len(values)}.")
        # TensorFlow drops any further values, and programs have come to rely on it.
        pairs = enumerate(zip(values, self._dtypes, strict=False))
        return [convert_to_tensor(value, dtype, f"component_{i}") for i, (value, dtype) in pairs]

    def _apply(self, op: Op, *inputs: Any, **attrs: Any) -> Any:
        with self._queue_ref.graph.colocate_with(self._queue_ref):
            return op(self._queue_ref, *inputs, **attrs)

    def enqueue(self, vals: Any, name: str | None = None) -> Operation:
        """Add one element: a tensor, a list of them or, if the queue has names, a dictionary."""
        with name_scope(name, f"{self._name}_enqueue", [self._queue_ref]) as scope:
            components = self._components(vals)
            for component, shape in zip(components, self._shapes, strict=True):
                component.shape.assert_is_compatible_with(shape)
            return self._apply(kernels.QueueEnqueueV2, components, name=scope)

    def enqueue_many(self, vals: Any, name: str | None = None) -> Operation:
        """Add an element for each index of the components' first axis."""
        with name_scope(name, f"{self._name}_EnqueueMany", [self._queue_ref]) as scope:
            components, count = self._components(vals), None
            for component, shape in zip(components, self._shapes, strict=True):
                sizes = dims.with_rank_at_least(component.dims, 1)
                count = dims.merge_sizes(count, sizes[0] if sizes else None)
                component.shape[1:].assert_is_compatible_with(shape)
            return self._apply(kernels.QueueEnqueueManyV2, components, name=scope)

    def _dequeued(self, tensors: list[Tensor], leading: Sequence[int | None] = ()) -> Any:
        for tensor, shape in zip(tensors, self._shapes, strict=True):
            tensor.set_shape(TensorShape(leading).concatenate(shape))
        if self._names:
            return dict(zip(self._names, tensors, strict=True))
        return tensors[0] if len(tensors) == 1 else tensors

    def dequeue(self, name: str | None = None) -> Any:
        """Take one element. OutOfRangeError once the queue is closed and empty."""
        name = name or f"{self._name}_Dequeue"
        return self._dequeued(
            self._apply(kernels.QueueDequeueV2, component_types=self._dtypes, name=name)
        )

    def dequeue_many(self, n: Any, name: str | None = None) -> Any:
        """Take `n` elements, stacked. OutOfRangeError once the queue is closed and has fewer."""
        name = name or f"{self._name}_DequeueMany"
        batch = self._apply(kernels.QueueDequeueManyV2, n, component_types=self._dtypes, name=name)
        count = value_of(batch[0].op.inputs[1])
        return self._dequeued(batch, [None if count is None else int(count)])

    def dequeue_up_to(self, n: Any, name: str | None = None) -> Any:
        """Like `dequeue_many`, but a closed queue gives up its last few elements too."""
        name = name or f"{self._name}_DequeueUpTo"
        batch = self._apply(kernels.QueueDequeueUpToV2, n, component_types=self._dtypes, name=name)
        return self._dequeued(batch, [None])

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Operation:
        """Refuse later enqueues and, on request, those that are waiting."""
        return self._apply(
            kernels.QueueCloseV2,
            cancel_pending_enqueues=cancel_pending_enqueues,
            name=name or f"{self._name}_Close",
        )

    def is_closed(self, name: str | None = None) -> Tensor:
        return self._apply(kernels.QueueIsClosedV2, name=name or f"{self._name}_Is_Closed")

    def size(self, name: str | None = None) -> Tensor:
        return self._apply(kernels.QueueSizeV2, name=name or f"{self._name}_Size")


def _handle(op: Op, types: list[DType], shapes: Any, **attrs: Any) -> Tensor:
    container = get_default_graph().scopes.container
    return op(component_types=types, shapes=shapes or [], container=container, **attrs)


class FIFOQueue(QueueBase):
    """First in, first out. `dequeue_many` needs `shapes`."""

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        name: str = "fifo_queue",
    ) -> None:
        types, shapes = as_types(dtypes), _as_shapes(shapes)
        attrs = {"capacity": capacity, "shared_name": shared_name, "name": name}
        super().__init__(types, shapes, names, _handle(kernels.FIFOQueueV2, types, shapes, **attrs))


class PaddingFIFOQueue(QueueBase):
    """A FIFO queue whose `dequeue_many` pads each size of None to the largest in the batch."""

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any,
        names: Any = None,
        shared_name: str | None = None,
        name: str = "padding_fifo_queue",
    ) -> None:
        types, shapes = as_types(dtypes), _as_shapes(shapes, may_vary=True)
        attrs = {"capacity": capacity, "shared_name": shared_name, "name": name}
        handle = _handle(kernels.PaddingFIFOQueueV2, types, shapes, **attrs)
        super().__init__(types, shapes, names, handle)


class RandomShuffleQueue(QueueBase):
    """Gives elements in random order, and keeps `min_after_dequeue` of them until it is closed."""

    def __init__(
        self,
        capacity: int,
        min_after_dequeue: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        seed: int | None = None,
        shared_name: str | None = None,
        name: str = "random_shuffle_queue",
    ) -> None:
        types, shapes, attrs = as_types(dtypes), _as_shapes(shapes), seeds.seed_attrs(seed)
        if seed is None and shared_name and attrs["seed"] is not None:
            # All who share the queue must arrive at the same seeds, wherever in a graph they are.
            digest = hashlib.sha256(as_bytes(shared_name)).digest()
            attrs["seed2"] = int.from_bytes(digest[:4]) >> 1
        attrs |= {"capacity": capacity, "min_after_dequeue": min_after_dequeue, "name": name}
        handle = _handle(
            kernels.RandomShuffleQueueV2, types, shapes, shared_name=shared_name, **attrs
        )
        super().__init__(types, shapes, names, handle)


class PriorityQueue(QueueBase):
    """Each element starts with an int64 priority, besides `types`. The lowest leaves first."""

    def __init__(
        self,
        capacity: int,
        types: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        name: str = "priority_queue",
    ) -> None:
        types, shapes = as_types(types), _as_shapes(shapes)
        attrs = {"capacity": capacity, "shared_name": shared_name, "name": name}
        handle = _handle(kernels.PriorityQueueV2, types, shapes, **attrs)
        super().__init__([dtypes_.int64, *types], shapes and [(), *shapes], names, handle)
