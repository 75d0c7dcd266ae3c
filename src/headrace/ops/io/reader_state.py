"""A reader as a session holds it: the file that it is in, and the records read ahead."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Iterator
from typing import Any

from headrace.base import errors, files
from headrace.formats import fixed_length, lines, protos, records
from headrace.graph import Operation
from headrace.ops.queues.state import Queue, Wait

#: Keys, and the records that they name.
Batch = tuple[list[bytes], list[bytes]]

_ONE_RECORD_A_FILE = {"WholeFileReaderV2", "IdentityReaderV2"}
# So many passes over files without a record, and the reader would spin for ever.
_MOST_EMPTY_PASSES = 100


def _numbered(
    name: bytes, batches: Iterator[list[bytes]], first: int, skip: int
) -> Iterator[Batch]:
    for batch in batches:
        numbers = range(first, first := first + len(batch))
        yield [b"%s:%d" % (name, number) for number in numbers[skip:]], batch[skip:]
        skip = max(skip - len(batch), 0)


def _by_offset(name: bytes, batches: Iterator[list[bytes]]) -> Iterator[Batch]:
    offset = 0
    for batch in batches:
        sizes = (len(record) + records.FRAME_BYTES for record in batch)
        *starts, offset = itertools.accumulate(sizes, initial=offset)
        yield [b"%s:%d" % (name, start) for start in starts], batch


def _read(op: Operation, name: bytes) -> Iterator[Batch]:
    attrs = op.attrs
    if op.type == "TFRecordReaderV2":
        yield from _by_offset(name, records.read_batches(name, attrs["compression_type"]))
    elif op.type == "TextLineReaderV2":
        batches = lines.read_batches(name, keep_inner_cr=True)
        yield from _numbered(name, batches, 1, attrs["skip_header_lines"])
    elif op.type == "FixedLengthRecordReaderV2":
        layout = ("record_bytes", "header_bytes", "footer_bytes", "hop_bytes", "encoding")
        yield from _numbered(
            name, fixed_length.read_batches(name, *map(attrs.__getitem__, layout)), 0, 0
        )
    else:
        yield [name], [files.read_bytes(name) if op.type == "WholeFileReaderV2" else name]


class Reader:
    """After an error in a file, the next read goes on to the next file."""

    def __init__(self, op: Operation) -> None:
        self.op = op
        self._is_busy, self._changed = False, threading.Condition()
        self._clear()

    def _clear(self) -> None:
        self.records_produced = self.files_started = self.files_finished = 0
        self._name = b""
        self._batches: Iterator[Batch] | None = None
        self._ahead: Batch = [], []
        self._position = 0
        self._error: errors.OpError | None = None
        self._empty_files: set[bytes] = set()
        self._files_at_last_record = 0

    @contextlib.contextmanager
    def _turn(self, wait: Wait) -> Iterator[None]:
        """Not a plain lock, which no timeout could end: its holder may wait for a file name."""
        with self._changed:
            wait(self._changed, lambda: not self._is_busy)
            self._is_busy = True
        try:
            yield
        finally:
            with self._changed:
                self._is_busy = False
                self._changed.notify()

    def read(self, names: Queue, most: int, wait: Wait, across_files: bool = False) -> Batch:
        """At least one record. An error that follows some records is kept for the next call."""
        keys: list[bytes] = []
        values: list[bytes] = []
        with self._turn(wait):
            if self._error:
                error, self._error = self._error, None
                raise error
            while len(keys) < most:
                if self._batches is None:
                    if not keys:
                        self._start(names.take(1, 1, wait)[0])
                    elif across_files and (ready := names.take_ready(1)):
                        self._start(ready[0])
                    else:
                        break
                try:
                    self._advance(keys, values, most)
                except errors.OpError as error:
                    self._finish()
                    if not keys:
                        raise
                    self._error = error
                    break
            self.records_produced += len(keys)
        return keys, values

    def _start(self, element: tuple[Any, ...]) -> None:
        name = element[0]
        if getattr(name, "size", 0) == 1:
            name = name.item()
        if len(element) != 1 or not isinstance(name, bytes):
            raise errors.InvalidArgumentError.of(
                "Expected to dequeue a one-element string tensor: a reader takes a queue of file "
                "names, such as tf.train.string_input_producer makes."
            )
        self._name, self._batches = name, _read(self.op, name)
        self.files_started += 1

    def _finish(self) -> None:
        self._batches = None
        self.files_finished = self.files_started

    def _advance(self, keys: list[bytes], values: list[bytes], most: int) -> None:
        assert self._batches is not None
        if self._position >= len(self._ahead[0]):
            batch = next(self._batches, None)
            if batch is None:
                self._finish()
                self._check_progress()
                return
            self._ahead, self._position = batch, 0
        span = slice(self._position, self._position + most - len(keys))
        keys += self._ahead[0][span]
        values += self._ahead[1][span]
        self._position = span.stop
        if self._ahead[0]:
            self._files_at_last_record, self._empty_files = self.files_started, set()
        if self.op.type in _ONE_RECORD_A_FILE:
            self._finish()

    def _check_progress(self) -> None:
        self._empty_files.add(self._name)
        in_vain = self.files_started - self._files_at_last_record
        if in_vain > _MOST_EMPTY_PASSES * len(self._empty_files):
            shown = ", ".join(map(files.as_path, sorted(self._empty_files)[:5]))
            raise errors.InvalidArgumentError.of(
                f"The reader finds no record in any of its files, however often it is given them: "
                f"{shown}. Check that they were written and closed, and any header that is skipped."
            )

    def reset(self, wait: Wait) -> None:
        with self._turn(wait):
            self._clear()

    def _check_serializable(self, action: str) -> None:
        if self.op.type not in _ONE_RECORD_A_FILE:
            raise errors.UnimplementedError.of(
                f"Reader {action} is only for WholeFileReader and IdentityReader."
            )

    def serialize(self, wait: Wait) -> bytes:
        self._check_serializable("SerializeState")
        with self._turn(wait):
            return protos.ReaderBaseState(
                work_started=self.files_started,
                work_finished=self.files_finished,
                num_records_produced=self.records_produced,
                current_work=self._name,
            ).SerializeToString()

    def restore(self, content: bytes, wait: Wait) -> None:
        from google.protobuf.message import DecodeError

        self._check_serializable("RestoreState")
        with self._turn(wait):
            self._clear()
            try:
                state = protos.ReaderBaseState.FromString(content)
            except DecodeError:
                raise errors.InvalidArgumentError.of(
                    f"Could not parse state for {self.op.type.removesuffix('V2')} "
                    f"'{self.op.name}': {content[:60]!r}"
                ) from None
            self.files_started, self.files_finished = state.work_started, state.work_finished
            self.records_produced, self._name = state.num_records_produced, state.current_work
