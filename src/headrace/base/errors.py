"""The errors that running a graph raises: `tf.errors`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, ClassVar, Self

from headrace.base.escaping import escape_controls

OK = 0
CANCELLED = 1
UNKNOWN = 2
INVALID_ARGUMENT = 3
DEADLINE_EXCEEDED = 4
NOT_FOUND = 5
ALREADY_EXISTS = 6
PERMISSION_DENIED = 7
RESOURCE_EXHAUSTED = 8
FAILED_PRECONDITION = 9
ABORTED = 10
OUT_OF_RANGE = 11
UNIMPLEMENTED = 12
INTERNAL = 13
UNAVAILABLE = 14
DATA_LOSS = 15
UNAUTHENTICATED = 16


class OpError(Exception):
    """A failure at run time. Once it has an op, it says where the program made that op."""

    _code: ClassVar[int] = UNKNOWN

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int | None = None) -> None:
        super().__init__(message)
        self._node_def = node_def
        self._op = op
        self._message = message
        self._error_code = self._code if error_code is None else error_code
        self._location = ""  # stands in for the op after pickling

    @classmethod
    def of(cls, message: str) -> Self:
        """An error with no op yet. The message may quote a file, so its controls are escaped."""
        return cls(None, None, escape_controls(message))

    def attach(self, op: Any) -> Self:
        """Blames `op`, unless an op is blamed already."""
        if self._op is None:
            self._op = op
        return self

    @property
    def message(self) -> str:
        return self._message

    @property
    def op(self) -> Any:
        return self._op

    @property
    def error_code(self) -> int:
        return self._error_code

    @property
    def node_def(self) -> Any:
        if self._node_def is None:
            return getattr(self._op, "node_def", None)
        return self._node_def

    def _where(self) -> str:
        if self._location or not hasattr(self._op, "origin"):
            return self._location
        heading = f"\n  in op {self._op.name!r} ({self._op.type})"
        origin = self._op.origin().rstrip()
        return f"{heading}, made at\n{origin}" if origin else heading

    def __str__(self) -> str:
        return f"{self._message}{escape_controls(self._where())}"

    def __reduce__(self) -> tuple[Any, ...]:
        # An op would drag its whole graph along, so only its description travels.
        state = {**vars(self), "_op": None, "_location": self._where()}
        return _blank_error, (type(self), *self.args), state


def _blank_error(error_type: type[OpError], *args: Any) -> OpError:
    return error_type.__new__(error_type, *args)


class CancelledError(OpError):
    """The run was cancelled, as when its queue or session is closed."""

    _code = CANCELLED


class UnknownError(OpError):
    """A failure that fits no other class."""

    _code = UNKNOWN


class InvalidArgumentError(OpError):
    """An op was given a value that it cannot take."""

    _code = INVALID_ARGUMENT


class DeadlineExceededError(OpError):
    """The run outlasted its timeout."""

    _code = DEADLINE_EXCEEDED


class NotFoundError(OpError):
    """A file, or an entry in one, does not exist."""

    _code = NOT_FOUND


class AlreadyExistsError(OpError):
    """What was to be created exists already."""

    _code = ALREADY_EXISTS


class PermissionDeniedError(OpError):
    """The caller may not do this."""

    _code = PERMISSION_DENIED


class ResourceExhaustedError(OpError):
    """Memory, disk or a quota ran out."""

    _code = RESOURCE_EXHAUSTED


class FailedPreconditionError(OpError):
    """The state is not ready, as when a variable is read before it is initialised."""

    _code = FAILED_PRECONDITION


class AbortedError(OpError):
    """A concurrent action, such as a task restarting, ended the run."""

    _code = ABORTED


class OutOfRangeError(OpError):
    """An input has no more elements."""

    _code = OUT_OF_RANGE


class UnimplementedError(OpError):
    """The op does not support this combination of arguments."""

    _code = UNIMPLEMENTED


class InternalError(OpError):
    """An invariant of the runtime was broken."""

    _code = INTERNAL


class UnavailableError(OpError):
    """A task cannot be reached for now."""

    _code = UNAVAILABLE


class DataLossError(OpError):
    """Stored data is truncated or corrupt."""

    _code = DATA_LOSS


class UnauthenticatedError(OpError):
    """The caller's credentials are missing or wrong."""

    _code = UNAUTHENTICATED


_TYPE_BY_CODE = {error_type._code: error_type for error_type in OpError.__subclasses__()}


def exception_type_from_error_code(error_code: int) -> type[OpError]:
    """The class of error for a status code."""
    return _TYPE_BY_CODE[error_code]


def error_code_from_exception_type(cls: type[OpError]) -> int:
    """The status code that errors of this class carry."""
    return getattr(cls, "_code", UNKNOWN)


@contextlib.contextmanager
def raise_exception_on_not_ok_status() -> Iterator[Any]:
    """Gives a status with a `code` and a `message`, and raises afterwards if the code was set."""
    status = SimpleNamespace(code=OK, message="")
    yield status
    if status.code != OK:
        raise exception_type_from_error_code(status.code).of(status.message)
