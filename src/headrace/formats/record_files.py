"""`tf.python_io`: writing and reading TFRecord files outside any graph."""

from __future__ import annotations

import contextlib
import threading
import zlib
from collections.abc import Iterator
from typing import Any, ClassVar, Self

from headrace.base import errors, files, stores
from headrace.base.compat import as_bytes
from headrace.formats import compression, records


class TFRecordCompressionType:
    """How a record file is compressed."""

    NONE = 0
    ZLIB = 1
    GZIP = 2


class TFRecordOptions:
    """How a record file is compressed. All but the type are zlib's settings, or speed hints."""

    compression_type_map: ClassVar[dict[int, str]] = {
        TFRecordCompressionType.ZLIB: "ZLIB",
        TFRecordCompressionType.GZIP: "GZIP",
        TFRecordCompressionType.NONE: "",
    }

    def __init__(
        self,
        compression_type: Any = None,
        flush_mode: int | None = None,
        input_buffer_size: int | None = None,
        output_buffer_size: int | None = None,
        window_bits: int | None = None,
        compression_level: int | None = None,
        compression_method: int | None = None,
        mem_level: int | None = None,
        compression_strategy: int | None = None,
    ) -> None:
        self.get_compression_type_string(compression_type)
        self.compression_type, self.flush_mode = compression_type, flush_mode
        self.input_buffer_size, self.output_buffer_size = input_buffer_size, output_buffer_size
        self.window_bits, self.compression_level = window_bits, compression_level
        self.compression_method, self.mem_level = compression_method, mem_level
        self.compression_strategy = compression_strategy

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        """One of "GZIP", "ZLIB" and "", for options, a `TFRecordCompressionType` or a name."""
        if isinstance(options, TFRecordOptions):
            options = options.compression_type
        if not options:
            return ""
        for number, name in cls.compression_type_map.items():
            if options in (number, name):
                return name
        raise ValueError(f'Not a valid compression_type: "{options}". Use "GZIP", "ZLIB" or "".')


def _compressor(options: TFRecordOptions) -> Any:
    kind = options.get_compression_type_string(options)
    if not kind:
        return None
    window = (options.window_bits or zlib.MAX_WBITS) % compression.GZIP_OFFSET
    settings = {
        "level": options.compression_level,
        "method": options.compression_method,
        "wbits": window + compression.GZIP_OFFSET * (kind == "GZIP"),
        "memLevel": 9 if options.mem_level is None else options.mem_level,
        "strategy": options.compression_strategy,
    }
    given: dict[str, Any] = {key: value for key, value in settings.items() if value is not None}
    try:
        return zlib.compressobj(**given)
    except ValueError:
        raise errors.InvalidArgumentError.of(f"zlib refuses these options: {given}.") from None


class TFRecordWriter:
    """Writes records to a new file. Threads may share it."""

    def __init__(self, path: files.AnyPath, options: Any = None) -> None:
        if not isinstance(options, TFRecordOptions):
            options = TFRecordOptions(options)
        self._path, self._lock = path, threading.RLock()  # a signal handler may close it
        self._compressor, self._flush_mode = _compressor(options), options.flush_mode
        self._stream = files.open_file(path, "wb")
        if self._compressor and isinstance(self._stream, stores.SpooledFile):
            stores.close_at_exit(self)

    def write(self, record: bytes | str) -> None:
        if hasattr(record, "SerializeToString"):
            raise TypeError("A record is bytes: write example.SerializeToString().")
        data = records.frame(as_bytes(record))
        with self._lock:
            self._check_open()
            if self._compressor:
                data = self._compressor.compress(data)
                data += self._compressor.flush(self._flush_mode or zlib.Z_NO_FLUSH)
            try:
                self._stream.write(data)
            except OSError as error:
                raise files.as_op_error(error, self._path) from None

    def flush(self) -> None:
        """Make all that was written readable."""
        with self._lock, files.reporting_errors(self._path):
            self._check_open()
            if self._compressor:
                self._stream.write(self._compressor.flush(zlib.Z_SYNC_FLUSH))
            self._stream.flush()

    def close(self) -> None:
        with self._lock, files.reporting_errors(self._path):
            if not self._stream.closed:
                with self._stream:
                    self._stream.write(self._compressor.flush() if self._compressor else b"")

    def _check_open(self) -> None:
        if self._stream.closed:
            raise errors.FailedPreconditionError.of(
                f"Writer is closed: nothing more can be written to {files.as_path(self._path)}."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        files.note_failure(self._stream, error)
        self.close()

    def __del__(self) -> None:
        # Many programs never close their writer, and a compressed file needs its trailer.
        with contextlib.suppress(AttributeError):
            self.close()


def tf_record_iterator(path: files.AnyPath, options: Any = None) -> Iterator[bytes]:
    """The records of a file. Damage is a DataLossError, after the sound records before it."""
    yield from records.read_records(path, TFRecordOptions.get_compression_type_string(options))
