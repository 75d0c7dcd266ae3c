"""Readers: they take file names from a queue, and give the records of those files."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from headrace.formats.record_files import TFRecordOptions
from headrace.graph import Array, Context, Fact, Namespace, Op, Operation, Tensor, dims
from headrace.graph.kernels import boxed, resource_key
from headrace.ops.io.reader_state import Reader
from headrace.ops.queues.kernels import SHARING_ATTRS

_SMALLEST = {
    "skip_header_lines": 0, "header_bytes": 0, "record_bytes": 1, "footer_bytes": 0, "hop_bytes": 0,
}  # fmt: skip


def _find_reader(xp: Namespace, *, op: Operation, context: Context) -> Array:
    def create() -> Reader:
        for name, least in _SMALLEST.items():
            if op.attrs.get(name, least) < least:
                raise ValueError(f"{name} must be >= {least} not {op.attrs[name]}")
        return Reader(op)

    return boxed(context.resource(resource_key("reader", op), create))


def _reader_op(name: str, attrs: str = "") -> Op:
    signature = f"{name}(*, {attrs}{SHARING_ATTRS}) -> reader_handle: resource"
    op = Op(signature, host=True, stateful=True).no_gradient()
    op.shape(lambda: ())
    op.numpy(_find_reader)
    return op


TFRecordReaderV2 = _reader_op("TFRecordReaderV2", 'compression_type: str = "", ')
TextLineReaderV2 = _reader_op("TextLineReaderV2", "skip_header_lines: int = 0, ")
WholeFileReaderV2 = _reader_op("WholeFileReaderV2")
IdentityReaderV2 = _reader_op("IdentityReaderV2")
FixedLengthRecordReaderV2 = _reader_op(
    "FixedLengthRecordReaderV2",
    "header_bytes: int = 0, record_bytes: int, footer_bytes: int = 0, hop_bytes: int = 0,"
    ' encoding: str = "", ',
)


def _method(name: str, inputs: str = "", outputs: str = "", shape: Any = ()) -> Op:
    op = Op(f"{name}(reader_handle: resource{inputs}){outputs}", host=True, waits=True)
    op.shape(lambda *facts: shape)
    return op.no_gradient()


ReaderReadV2 = _method(
    "ReaderReadV2", ", queue_handle: resource", " -> key: string, value: string", [(), ()]
)
ReaderReadUpToV2 = _method(
    "ReaderReadUpToV2",
    ", queue_handle: resource, num_records: int64",
    " -> keys: string, values: string",
)
ReaderNumRecordsProducedV2 = _method(
    "ReaderNumRecordsProducedV2", outputs=" -> records_produced: int64"
)
ReaderNumWorkUnitsCompletedV2 = _method(
    "ReaderNumWorkUnitsCompletedV2", outputs=" -> units_completed: int64"
)
ReaderSerializeStateV2 = _method("ReaderSerializeStateV2", outputs=" -> state: string")
ReaderRestoreStateV2 = _method("ReaderRestoreStateV2", ", state: string")
ReaderResetV2 = _method("ReaderResetV2")

ReaderNumRecordsProducedV2.numpy(lambda xp, reader: reader.item().records_produced)
ReaderNumWorkUnitsCompletedV2.numpy(lambda xp, reader: reader.item().files_finished)


@ReaderReadV2.numpy
def _read(xp: Namespace, reader: Array, names: Array, *, context: Context) -> list[Array]:
    (key,), (value,) = reader.item().read(names.item(), 1, context.wait)
    return [np.array(key, object), np.array(value, object)]


@ReaderReadUpToV2.shape
def _many_shapes(reader: Fact, names: Fact, most: Fact) -> Any:
    dims.with_rank(most.dims, 0, "num_records")
    return [(None,), (None,)]


@ReaderReadUpToV2.numpy
def _read_many(
    xp: Namespace, reader: Array, names: Array, most: Array, *, context: Context
) -> list[Array]:
    parts = reader.item().read(names.item(), int(most), context.wait)
    return [np.array(part, object) for part in parts]


@ReaderSerializeStateV2.numpy
def _serialize(xp: Namespace, reader: Array, *, context: Context) -> Array:
    return np.array(reader.item().serialize(context.wait), object)


@ReaderRestoreStateV2.numpy
def _restore(xp: Namespace, reader: Array, state: Array, *, context: Context) -> None:
    reader.item().restore(state.item(), context.wait)


@ReaderResetV2.numpy
def _reset(xp: Namespace, reader: Array, *, context: Context) -> None:
    reader.item().reset(context.wait)


class Record(NamedTuple):
    key: Tensor
    value: Tensor


class Records(NamedTuple):
    keys: Tensor
    values: Tensor


def _queue_ref(queue: Any) -> Tensor:
    handle = getattr(queue, "queue_ref", queue)
    if not isinstance(handle, Tensor):
        raise TypeError(
            f"A reader takes a queue of file names, not {queue!r}. Make one with "
            "tf.train.string_input_producer([path])."
        )
    return handle


class ReaderBase:
    """Gives (key, value) pairs. A key names the file, and the record's place in it."""

    def __init__(self, reader_ref: Tensor, supports_serialize: bool = False) -> None:
        self._reader_ref, self._supports_serialize = reader_ref, supports_serialize

    @property
    def reader_ref(self) -> Tensor:
        return self._reader_ref

    @property
    def supports_serialize(self) -> bool:
        return self._supports_serialize

    def _apply(self, op: Op, *inputs: Any, name: str | None) -> Any:
        with self._reader_ref.graph.colocate_with(self._reader_ref):
            return op(self._reader_ref, *inputs, name=name)

    def read(self, queue: Any, name: str | None = None) -> Record:
        """The next record. At the end of a file, the name of another is taken from `queue`."""
        return Record(*self._apply(ReaderReadV2, _queue_ref(queue), name=name))

    def read_up_to(self, queue: Any, num_records: Any, name: str | None = None) -> Records:
        """Vectors of up to `num_records` records, all from one file."""
        return Records(*self._apply(ReaderReadUpToV2, _queue_ref(queue), num_records, name=name))

    def num_records_produced(self, name: str | None = None) -> Tensor:
        return self._apply(ReaderNumRecordsProducedV2, name=name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        """How many files have been read to their end."""
        return self._apply(ReaderNumWorkUnitsCompletedV2, name=name)

    def serialize_state(self, name: str | None = None) -> Tensor:
        return self._apply(ReaderSerializeStateV2, name=name)

    def restore_state(self, state: Any, name: str | None = None) -> Operation:
        return self._apply(ReaderRestoreStateV2, state, name=name)

    def reset(self, name: str | None = None) -> Operation:
        """Forget the current file and the counts."""
        return self._apply(ReaderResetV2, name=name)


class TFRecordReader(ReaderBase):
    """The records of TFRecord files."""

    def __init__(self, name: str | None = None, options: Any = None) -> None:
        compression = TFRecordOptions.get_compression_type_string(options)
        super().__init__(TFRecordReaderV2(compression_type=compression, name=name))


class TextLineReader(ReaderBase):
    """The lines of text files, blank ones included."""

    def __init__(self, skip_header_lines: int | None = None, name: str | None = None) -> None:
        super().__init__(TextLineReaderV2(skip_header_lines=skip_header_lines, name=name))


class FixedLengthRecordReader(ReaderBase):
    """Records of `record_bytes` each. `encoding` is a compression type."""

    def __init__(
        self,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        hop_bytes: int | None = None,
        name: str | None = None,
        encoding: str | None = None,
    ) -> None:
        handle = FixedLengthRecordReaderV2(
            record_bytes=record_bytes,
            header_bytes=header_bytes,
            footer_bytes=footer_bytes,
            hop_bytes=hop_bytes,
            encoding=encoding,
            name=name,
        )
        super().__init__(handle)


class WholeFileReader(ReaderBase):
    """Each file as one record."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(WholeFileReaderV2(name=name), supports_serialize=True)


class IdentityReader(ReaderBase):
    """Each string of the queue, as both key and value."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(IdentityReaderV2(name=name), supports_serialize=True)
