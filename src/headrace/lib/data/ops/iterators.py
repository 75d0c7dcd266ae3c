"""Iterators, and the other ops that get tensors out of a dataset."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.base.device_spec import merge_devices
from headrace.base.dtypes import DType
from headrace.base.shapes import Dims, TensorShape
from headrace.formats.record_files import TFRecordWriter
from headrace.graph import Array, Context, Namespace, Op, Operation, Tensor, dims
from headrace.graph.kernels import boxed, resource_key
from headrace.lib.data.ops.define import ELEMENT_ATTRS, plain_inputs
from headrace.lib.data.ops.interrupts import held_back
from headrace.lib.data.ops.streams import (
    Consumer,
    Cursor,
    Element,
    Reading,
    Source,
    drained,
    invalid,
    one_by_one,
)

_NAMED = f"shared_name: str = '', container: str = '', {ELEMENT_ATTRS}"
_DEFAULT_DEVICE = "/job:localhost/replica:0/task:0/device:CPU:0"


class IteratorState:
    """A position in a dataset. Several threads may take elements from it."""

    def __init__(self, op: Operation) -> None:
        self.op = op
        device = merge_devices(_DEFAULT_DEVICE, op.device)
        self.handle = f"{device}\0{op.attrs['container']}\0{_name(op)}".encode()
        self._pass: _Pass | None = None
        self._starting = threading.Lock()

    def start(self, source: Source, context: Context) -> None:
        self._pass = _Pass(source, context)

    def start_once(self, factory: Any, context: Context) -> None:
        with self._starting:
            if self._pass is None:
                self.start(context.function(factory)([], context)[0].item(), context)

    def release(self) -> None:
        self._pass = None  # which closes its generators, and so its files and threads

    def next(self, context: Context) -> Element:
        current = self._pass
        if current is None:
            raise errors.FailedPreconditionError.of(
                "GetNext() failed because the iterator has not been initialized. Run "
                "sess.run(iterator.initializer), or the op from make_initializer(), in this "
                "session first."
            )
        element = current.next(context)
        if current.has_more_in_sight:
            context.expect(element, current.peek)
        return element

    def check(self, types: Sequence[DType], shapes: Sequence[Dims]) -> None:
        """Raise unless its elements can be taken for these."""
        own_types, own_shapes = self.op.attrs["output_types"], self.op.attrs["output_shapes"]
        if len(types) != len(own_types):
            raise invalid(
                f"Number of components does not match: expected {len(types)} types but got "
                f"{len(own_types)}."
            )
        for index, (wanted, found) in enumerate(zip(types, own_types, strict=True)):
            if wanted is not found:
                raise invalid(
                    f"Data type mismatch at component {index}: expected {wanted.name} but got "
                    f"{found.name}."
                )
            if not TensorShape.of(shapes[index]).is_compatible_with(own_shapes[index]):
                raise invalid(
                    f"Incompatible shapes at component {index}: expected "
                    f"{dims.show(shapes[index])} but got {dims.show(own_shapes[index])}."
                )


class _Pass:
    def __init__(self, source: Source, context: Context) -> None:
        self._reading = Reading(Consumer(context.caller))
        self._cursor = Cursor(source.open(self._reading))
        self._turn, self._is_busy = threading.Condition(), False
        self._has_given = False
        self._broken_by = ""

    def next(self, context: Context) -> Element:
        with self._turn:
            context.wait(self._turn, lambda: not self._is_busy)
            if self._cursor.held:
                return self._cursor.take_one()
            self._is_busy = True
        try:
            self._reading.consumer.run, self._reading.consumer.caller = context, context.caller
            self._fill(context)
            self._has_given = True
            return self._cursor.take_one()
        finally:
            self._reading.consumer.run = None
            with self._turn:
                self._is_busy = False
                self._turn.notify()

    @property
    def has_more_in_sight(self) -> bool:
        return bool(self._cursor.held or self._reading.consumer.peek)

    def peek(self) -> Element | None:
        upstream = self._reading.consumer.peek
        return self._cursor.peek() or (upstream() if upstream else None)

    def _fill(self, context: Context) -> None:
        if self._broken_by:
            raise errors.FailedPreconditionError.of(
                f"The iterator lost its place to {self._broken_by}. Run its initializer again, or "
                "make a new one."
            )
        filling = self._cursor.fill()
        while True:
            with held_back():
                try:
                    pause = next(filling)
                except StopIteration as finished:
                    error = finished.value
                    break
                except (
                    BaseException
                ) as crash:  # its stages are gone, which must not look like an end
                    self._broken_by = f"an earlier {type(crash).__name__}"
                    raise
            pause.sit_out(context)
        if error:
            self._has_given = True
            raise error
        if not self._cursor.held:
            raise errors.OutOfRangeError.of(self._ending())

    def _ending(self) -> str:
        if self._has_given:
            return "End of sequence"
        history = self._reading.history
        epochs = f"{history.epochs} epoch{'s' * (history.epochs != 1)}"
        message = (
            f"End of sequence before a first element: {max(history.records, 0)} records were read "
            f"in {epochs}{history.starved and ', and '}{history.starved}."
        )
        if history.records > 0 and "drop_remainder" in history.starved:
            return f"{message} Use a smaller batch, or repeat() for more epochs before batch()."
        return message


def _name(op: Operation) -> str:
    return op.attrs["shared_name"] or op.name


def _handles(context: Context) -> dict[bytes, IteratorState]:
    return context.resource("iterator handles", dict)


def _state(op: Operation, context: Context) -> IteratorState:
    state = context.resource(resource_key("iterator", op), lambda: IteratorState(op))
    if state.op is not op:
        state.check(op.attrs["output_types"], op.attrs["output_shapes"])
    return state


def _scalar_op(signature: str, **options: Any) -> Op:
    op = Op(signature, **options).no_gradient()
    op.shape(lambda *inputs: ())
    return op


def _element_op(signature: str, **options: Any) -> Op:
    op = Op(f"{signature} -> components: output_types", **options).no_gradient()
    op.shape(lambda *inputs, output_shapes: output_shapes)
    return op


Iterator = _scalar_op(f"IteratorV2(*, {_NAMED}) -> handle: resource", stateful=True)
Iterator.numpy(lambda xp, *, op, context: boxed(_state(op, context)))


@dataclass(eq=False)
class Factory:
    """The part of a graph that makes a dataset, in the form of a function's body."""

    results: list[Tensor]
    arguments: list[Tensor] = field(default_factory=list)
    captured_values: list[Tensor] = field(default_factory=list)
    effects: list[Operation] = field(default_factory=list)


OneShotIterator = _scalar_op(
    f"OneShotIterator(*, dataset_factory: object, {_NAMED}) -> handle: resource", stateful=True
)


@OneShotIterator.numpy
def _one_shot(xp: Namespace, *, dataset_factory: Factory, op: Operation, context: Context) -> Array:
    state = _state(op, context)
    state.start_once(dataset_factory, context)
    return boxed(state)


MakeIterator = Op("MakeIterator(dataset: variant, iterator: resource)", stateful=True)
MakeIterator.numpy(
    lambda xp, dataset, iterator, *, context: iterator.item().start(dataset.item(), context)
)

IteratorGetNext = _element_op(
    f"IteratorGetNext(iterator: resource, *, {ELEMENT_ATTRS})", waits=True
)
IteratorGetNext.numpy(lambda xp, iterator, *, context: iterator.item().next(context))

IteratorToStringHandle = _scalar_op(
    "IteratorToStringHandle(resource_handle: resource) -> string_handle: string", stateful=True
)


@IteratorToStringHandle.numpy
def _to_handle(xp: Namespace, iterator: Array, *, context: Context) -> Array:
    state = iterator.item()
    _handles(context)[state.handle] = state
    return boxed(state.handle)


IteratorFromStringHandle = _scalar_op(
    f"IteratorFromStringHandleV2(string_handle: string, *, {ELEMENT_ATTRS})"
    " -> resource_handle: resource",
    stateful=True,
)


@IteratorFromStringHandle.numpy
def _from_handle(
    xp: Namespace,
    handle: Array,
    *,
    output_types: list[DType],
    output_shapes: list[Dims],
    context: Context,
) -> Array:
    if handle.ndim:
        raise invalid(f"string_handle must be a scalar, but has shape {dims.show(handle.shape)}.")
    text, fix = handle.item(), "Feed what sess.run(iterator.string_handle()) gives in this session."
    if text.count(b"\0") != 2:
        raise invalid(
            f"Could not parse string_handle as a valid ResourceHandle: {text[:80]!r}. {fix}"
        )
    if text not in _handles(context):
        name = text.rpartition(b"\0")[2].decode(errors="replace")
        raise errors.NotFoundError.of(f"The iterator {name} does not exist here. {fix}")
    state = _handles(context)[text]
    state.check(output_types, output_shapes)
    return boxed(state)


IteratorGetNextAsOptional = _scalar_op(
    f"IteratorGetNextAsOptional(iterator: resource, *, {ELEMENT_ATTRS}) -> optional: variant",
    waits=True,
)


@IteratorGetNextAsOptional.numpy
def _next_or_none(xp: Namespace, iterator: Array, *, context: Context) -> Array:
    try:
        return boxed(iterator.item().next(context))
    except errors.OutOfRangeError:
        return boxed(None)


OptionalFromValue = _scalar_op(
    "OptionalFromValue(components: Toutput_types, *, Toutput_types: list[type])"
    " -> optional: variant"
)
OptionalFromValue.numpy(lambda xp, components: boxed(list(components)))
OptionalNone = _scalar_op("OptionalNone() -> optional: variant")
OptionalNone.numpy(lambda xp: boxed(None))
OptionalHasValue = _scalar_op("OptionalHasValue(optional: variant) -> has_value: bool")
OptionalHasValue.numpy(lambda xp, optional: optional.item() is not None)
OptionalGetValue = _element_op(f"OptionalGetValue(optional: variant, *, {ELEMENT_ATTRS})")


@OptionalGetValue.numpy
def _get_value(xp: Namespace, optional: Array) -> Element:
    if optional.item() is None:
        raise invalid("The given optional does not have a value. Test has_value() first.")
    return optional.item()


DatasetCardinality = _scalar_op("DatasetCardinality(input_dataset: variant) -> cardinality: int64")
DatasetCardinality.numpy(lambda xp, dataset: np.int64(min(dataset.item().cardinality, 2**63 - 1)))

DatasetToSingleElement = _element_op(
    f"DatasetToSingleElement(dataset: variant, *, {ELEMENT_ATTRS})", waits=True
)


@DatasetToSingleElement.numpy
def _single_element(xp: Namespace, dataset: Array, *, context: Context) -> Element:
    chunks = drained(dataset.item(), context)
    first = next(chunks, None)
    if first is None:
        raise invalid("Dataset was empty.")
    if first.size > 1 or next(chunks, None):
        raise invalid("Dataset had more than one element. Batch them, or use an iterator.")
    return first.element(0)


ReduceDataset = _element_op(
    "ReduceDataset(input_dataset: variant, initial_state: Tstate, other_arguments: Targuments, *,"
    f" f: object, Tstate: list[type], Targuments: list[type], {ELEMENT_ATTRS})",
    waits=True,
)


@ReduceDataset.numpy
def _reduce(xp: Namespace, *inputs: Any, op: Operation, context: Context) -> Element:
    source, state, function = plain_inputs(op, inputs, context)
    reading = Reading(Consumer(context.caller, context))
    for element in one_by_one(drained(source, context)):
        state = function(reading, state + element)
    return state


DatasetToTFRecord = Op(
    "DatasetToTFRecord(input_dataset: variant, filename: string, compression_type: string)",
    waits=True,
)


@DatasetToTFRecord.numpy
def _write(xp: Namespace, *inputs: Any, op: Operation, context: Context) -> None:
    source, filename, compression = plain_inputs(op, inputs, context)
    with TFRecordWriter(filename, compression.decode()) as writer:
        for chunk in drained(source, context):
            for (record,) in chunk.elements():
                writer.write(record.item())
