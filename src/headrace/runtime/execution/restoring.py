"""The parts of a restore that change all the variables or none, and never hold the model twice.

`check` proves that every tensor can be read, and leaves the large ones in files that it holds open.
`commit` then gives every variable its tensor at once, which frees the old values, and only after
that reads them. A variable whose tensor is still unread has a value all the same.
"""

from __future__ import annotations

import functools
import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from headrace.base import files
from headrace.formats import checkpoint
from headrace.graph import Operation
from headrace.graph.kernels import boxed
from headrace.ops import checkpoints
from headrace.runtime.state.cells import Cell, holding, locks_of
from headrace.runtime.state.run import Run

#: One run holds this many bytes beside the old values, since reading them twice would cost more.
_HELD_TWICE = 16 << 20
#: The `device` of a cell whose value is `_Unread`.
_ON_DISK = object()


class _Unread:
    def __init__(self, shape: Any, read: Callable[[], np.ndarray], lock: threading.RLock) -> None:
        self.shape, self._read, self._lock = tuple(shape), read, lock

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(holding([self._lock], self._read), dtype)


class Checked:
    """A tensor that is ready to be committed, or sent to the task that will. It is taken once."""

    def __init__(self, value: np.ndarray | _Unread) -> None:
        self._value = [value]

    def take(self) -> Any:
        return self._value.pop()


class _Files:
    """What one run has open. Graphs from before TensorFlow 1.6 have an op for each variable."""

    def __init__(self) -> None:
        self.reader = functools.cache(checkpoint.open_reader)
        self.lock, self._room = threading.RLock(), _HELD_TWICE

    def may_hold(self, size: int) -> bool:
        fits = size <= self._room
        self._room -= size * fits
        return fits

    @functools.cached_property
    def spool(self) -> Any:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


_of_runs: weakref.WeakKeyDictionary[Run, _Files] = weakref.WeakKeyDictionary()


def _boxed(value: np.ndarray | _Unread) -> np.ndarray:
    return boxed(Checked(value))


def check(
    op: Operation, targets: Mapping[int, Cell | None], run: Run, *listing: np.ndarray
) -> list[Any]:
    """The results of a RestoreV2, and then its prefix with the digest of that save.

    Those in `targets` are `Checked`. Each has its variable, unless that is on another task.
    """
    opened, (prefix, names, slices) = _of_runs.setdefault(run, _Files()), listing
    reader, results = opened.reader(prefix.item()), []
    requests = checkpoints.requests(op, reader, names, slices)
    sizes = zip(requests, op.outputs, strict=True)
    is_small = opened.may_hold(sum(math.prod(r.shape) * output.dtype.size for r, output in sizes))
    for index, request in enumerate(requests):
        run.check_alive()
        if index not in targets:
            results.append(request.read())
        elif is_small or ((target := targets[index]) and not target.initialized):
            results.append(_boxed(request.read()))
        else:
            reader.verify(request.name, request.offsets, request.shape)
            results.append(_boxed(_Unread(request.shape, request.read, opened.lock)))
    return [*results, np.array([prefix.item(), reader.digest.encode()], object)]


def send(run: Run, checked: np.ndarray) -> list[Any]:
    return [np.asarray(checked.item().take())]


def receive(target: Cell, run: Run, value: np.ndarray) -> list[Any]:
    """Keeps what another task has read until the commit, on disk if there is an old value."""
    opened = _of_runs.setdefault(run, _Files())
    if not target.initialized or value.dtype == object:
        return [_boxed(value.copy())]
    with files.reporting_errors(tempfile.gettempdir()):
        start = opened.spool.seek(0, 2)
        opened.spool.write(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
        opened.spool.flush()
    read = functools.partial(_unspooled, opened, start, value.shape, value.dtype)
    return [_boxed(_Unread(value.shape, read, opened.lock))]


def _unspooled(opened: _Files, start: int, shape: Any, dtype: np.dtype) -> np.ndarray:
    value = np.empty(shape, dtype)
    opened.spool.seek(start)
    opened.spool.readinto(value.reshape(-1).view(np.uint8))
    return value


def commit(targets: list[Cell], run: Run, *checked: np.ndarray) -> list[Any]:
    def install() -> None:
        for cell, value in zip(targets, [each.item().take() for each in checked], strict=True):
            cell.hold(value, _ON_DISK if isinstance(value, _Unread) else None)

    def read(cell: Cell) -> None:
        if cell.device is _ON_DISK:
            cell.hold(cell.read(), None)

    holding(locks_of(targets), install)
    for cell in targets:
        holding([cell.lock], read, cell)
    return []
