"""`tf.logging`: the standard logger named `tensorflow`, which is the one programs configure."""

import collections
import functools
import logging
import sys
from typing import Any

from headrace.base.escaping import escape_controls

DEBUG = logging.DEBUG
INFO = logging.INFO
WARN = logging.WARNING
ERROR = logging.ERROR
FATAL = logging.CRITICAL

_calls_by_line: collections.Counter[tuple[str, int]] = collections.Counter()


class _CurrentStreamHandler(logging.StreamHandler[Any]):
    """Writes to the stream of that name in `sys`, wherever that has been redirected by now."""

    def __init__(self, stream_name: str) -> None:
        super().__init__(getattr(sys, stream_name))
        self._stream_name = stream_name
        self._followed = self.stream

    def emit(self, record: logging.LogRecord) -> None:
        if self.stream is self._followed:  # unless the program gave this handler a stream
            self.stream = self._followed = getattr(sys, self._stream_name)
        super().emit(record)

    def flush(self) -> None:
        if not getattr(self.stream, "closed", False):
            super().flush()


@functools.cache
def get_logger() -> logging.Logger:
    """The logger. It gets a handler of its own unless the program has set up logging already."""
    logger = logging.getLogger("tensorflow")
    if not logging.getLogger().handlers:
        interactive = hasattr(sys, "ps1") or sys.flags.interactive
        handler = _CurrentStreamHandler("stdout" if interactive else "stderr")
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
        logger.addHandler(handler)
        if interactive:
            logger.setLevel(INFO)
    return logger


def _log_for_caller(level: int, msg: Any, args: tuple[Any, ...], **kwargs: Any) -> None:
    if sys._getframe(2).f_globals.get("__name__", "").startswith("headrace."):
        # Our own messages quote files. Those of the program may be coloured on purpose.
        msg, args = _as_shown(msg), tuple(map(_as_shown, args))
    kwargs["stacklevel"] = kwargs.get("stacklevel", 1) + 2
    get_logger().log(level, msg, *args, **kwargs)


def _as_shown(value: Any) -> Any:
    return escape_controls(str(value)) if isinstance(value, str | Exception) else value


def _earlier_calls() -> int:
    """How often the line that called our caller has done so before."""
    frame = sys._getframe(2)
    line = (frame.f_code.co_filename, frame.f_lineno)
    _calls_by_line[line] += 1
    return _calls_by_line[line] - 1


def log(level: int, msg: Any, *args: Any, **kwargs: Any) -> None:
    """Logs `msg % args` at a level."""
    _log_for_caller(level, msg, args, **kwargs)


def debug(msg: Any, *args: Any, **kwargs: Any) -> None:
    """Logs `msg % args` at the level DEBUG."""
    _log_for_caller(DEBUG, msg, args, **kwargs)


def info(msg: Any, *args: Any, **kwargs: Any) -> None:
    """Logs `msg % args` at the level INFO."""
    _log_for_caller(INFO, msg, args, **kwargs)


def warning(msg: Any, *args: Any, **kwargs: Any) -> None:
    """Logs `msg % args` at the level WARN."""
    _log_for_caller(WARN, msg, args, **kwargs)


def error(msg: Any, *args: Any, **kwargs: Any) -> None:
    """Logs `msg % args` at the level ERROR."""
    _log_for_caller(ERROR, msg, args, **kwargs)


def fatal(msg: Any, *args: Any, **kwargs: Any) -> None:
    """Log at the highest level. The program goes on."""
    _log_for_caller(FATAL, msg, args, **kwargs)


vlog = log
warn = warning


def TaskLevelStatusMessage(msg: Any) -> None:
    """Logs a message as an error."""
    _log_for_caller(ERROR, msg, ())


def log_if(level: int, msg: Any, condition: Any, *args: Any) -> None:
    """Logs only if `condition` is true."""
    if condition:
        _log_for_caller(level, msg, args)


def log_every_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Log on the first call from a line, and on every `n`th after it."""
    if _earlier_calls() % n == 0:
        _log_for_caller(level, msg, args)


def log_first_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Log on the first `n` calls from a line."""
    if _earlier_calls() < n:
        _log_for_caller(level, msg, args)


def flush() -> None:
    """Writes out what the handlers still hold."""
    for handler in get_logger().handlers:
        handler.flush()


def get_verbosity() -> int:
    """The lowest level that is shown."""
    return get_logger().getEffectiveLevel()


def set_verbosity(v: int | str) -> None:
    """Sets the lowest level that is shown."""
    get_logger().setLevel(v)
