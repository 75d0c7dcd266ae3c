"""What a session keeps between runs: the values of variables, and other resources."""

from __future__ import annotations

import _thread
import contextvars
import functools
import itertools
import sys
import threading
import weakref
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from headrace.base import alignment, allocator, errors
from headrace.base.dtypes import DType, as_dtype
from headrace.graph import GraphKeys, Operation
from headrace.graph.kernels import Array, SharedKey, scatter_in_place
from headrace.graph.storage import Storage
from headrace.runtime.state import loans
from headrace.runtime.state.devices import Backing

_creation_order, _epochs = itertools.count(), itertools.count(1)
_acquire, _release = _thread.RLock.acquire, _thread.RLock.release
#: The cells whose writes may have to be taken back, each with the calls that would do so.
_undoing: contextvars.ContextVar[dict[Cell, list[Callable[[], None]]]]
_undoing = contextvars.ContextVar("undoing")
_NO_CELLS: dict[Cell, Any] = {}


class Reshaped(Exception):
    """Another thread gave a variable a new shape after code was chosen for the old one.

    Nothing has been written yet, so the segment can start again.
    """


class Cell:
    """The buffer of one variable, or of one op's own state. It is the `Ref` of NumPy kernels.

    The value is a NumPy array, or a JAX array that the next compiled step may take over. So it
    is only touched under `lock`, and several locks are taken in the order of `rank`.
    """

    def __init__(self, store: Store, op: Operation, dtype: DType, private: bool = False) -> None:
        self.store, self.op, self.dtype = store, op, dtype
        self.private = private
        self.value: Array = None
        self.shape: tuple[int, ...] | None = None
        #: The JAX sharding of the value; None for NumPy.
        self.device: Any = None
        #: Where it belongs, if there are several devices. A program that only reads it on another
        #: gets a copy.
        self.home: Backing | None = None
        #: The compiled programs that read the value, and may still be at it after their call.
        self.readers: weakref.WeakSet[Any] = weakref.WeakSet()
        #: Gives the latest value that was found fit to be changed in place.
        self._checked: Callable[[], Any] = object
        self.lock = threading.RLock()
        self.rank = next(_creation_order)

    @property
    def initialized(self) -> bool:
        return self.shape is not None

    @property
    def is_on_accelerator(self) -> bool:
        return self.device is not None and self.home is not None and self.home.is_accelerator

    def read(self) -> Array:
        if self.shape is None:
            raise self.uninitialized_error()
        # A view of a JAX array keeps that buffer from being reused while the view lives.
        return np.asarray(self.value)

    def write(self, value: Array) -> None:
        array = np.asarray(value, self.dtype.numpy)
        if (undo := _undoing.get(_NO_CELLS).get(self)) is not None and self.initialized:
            undo.append(functools.partial(self.hold, self.value, self.device))
        # Views may be of memory that is not ours: feeds arrive as views for that reason.
        self.hold(array if alignment.owns_memory(array) else array.copy(), None)

    def writable(self) -> np.ndarray:
        """The value, C-contiguous and seen by nobody else, to be changed in place under `lock`.

        It is copied only if somebody holds it, so drop the result before asking again.
        """
        if (undo := _undoing.get(_NO_CELLS).get(self)) is not None and self.initialized:
            undo.append(functools.partial(self.hold, self.value, self.device))
        if self._checked() is not self.value or not self._is_unshared():
            self._make_writable()
            self._checked = weakref.ref(self.value)
        value: np.ndarray = self.value
        return value

    def scatter(self, index: Any, updates: Array, mode: str = "set") -> None:
        self._make_writable()
        if (undo := _undoing.get(_NO_CELLS).get(self)) is not None and self.value.size:
            axes = zip(
                index if isinstance(index, tuple) else [index], self.value.shape, strict=False
            )
            rows = tuple(np.minimum(positions, size - 1) for positions, size in axes)
            undo.append(functools.partial(self.scatter, rows, self.value[rows].copy()))
        scatter_in_place(self.value, index, updates, mode)

    def _make_writable(self) -> None:
        if self.shape is not None and self._is_unshared():
            if self.device is None:
                if self.value.flags.carray and loans.is_whole(self.value):
                    return
            elif (borrowed := loans.borrow(self.value, self.device)) is not None:
                for program in self.readers:
                    program.finish()
                self.hold(borrowed, None)
                return
        self.hold(self.read().copy(), None)

    def end_loan(self) -> None:
        """If NumPy has been writing into a JAX array, make that the value again."""
        if self.device is None and (lender := loans.lender(self.value)) and self._is_unshared():
            self.hold(*lender)

    def _is_unshared(self) -> bool:
        return sys.getrefcount(self.value) == 2  # the attribute and the argument; a view adds one

    def hold(self, value: Array, device: Any) -> None:
        """Each of its statements is one change, which no interrupt can divide."""
        if (shape := value.shape) == self.shape:
            self.value, self.device = value, device
        else:
            epoch = next(_epochs)
            self.value, self.device, self.shape, self.store.epoch = value, device, shape, epoch

    def release(self) -> None:
        """Plans hold cells in cycles, and the value must not wait for a collection."""
        self.value, self.device, self.shape, self.store.epoch = None, None, None, next(_epochs)

    def uninitialized_error(self) -> errors.OpError:
        local = self.op.graph.get_collection(GraphKeys.LOCAL_VARIABLES)
        if any(getattr(variable, "op", None) is self.op for variable in local):
            fix = (
                "It is a local variable, as those of metrics and epoch counters are: run "
                "sess.run(tf.local_variables_initializer()) first."
            )
        else:
            fix = (
                "Run sess.run(tf.global_variables_initializer()) first, in this session and "
                "after making all variables (optimizers make their own), or restore a checkpoint."
            )
        message = f"Attempting to use uninitialized value {self.op.name}. {fix}"
        return errors.FailedPreconditionError.of(message).attach(self.op)


def locks_of(cells: Iterable[Cell]) -> list[Any]:
    return [cell.lock for cell in sorted(cells, key=lambda cell: cell.rank)]


def holding(locks: list[Any], function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls `function` under the locks. No interrupt, wherever it comes, leaves one held."""
    held: list[Any] = []
    releases = map(_release, held)
    try:
        held.extend(filter(_acquire, locks))
        result = function(*arguments)
        any(releases)
    except BaseException:
        any(releases)
        raise
    return result


def written_whole(cells: list[Cell], function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` writes each cell more than once. If this is interrupted, they are as before."""
    return functools.partial(_undoably, cells, function) if cells else function


def _undoably(cells: list[Cell], function: Callable[..., Any], *arguments: Any) -> Any:
    undoing: dict[Cell, list[Callable[[], None]]] = {cell: [] for cell in cells}
    context = contextvars.copy_context()
    context.run(_undoing.set, undoing)
    try:
        return context.run(function, *arguments)
    except errors.OpError as error:
        if isinstance(error, errors.ResourceExhaustedError):
            _undo(undoing)
        raise  # what precedes a failed check stays written, as in compiled code
    except BaseException:
        _undo(undoing)
        raise


def is_written(cell: Cell) -> None:
    """Its last write is done, so its old value need not be kept any longer."""
    _undoing.get(_NO_CELLS).pop(cell, None)


def _undo(undoing: dict[Cell, list[Callable[[], None]]]) -> None:
    for cell, calls in undoing.items():
        for call in reversed(calls):
            holding([cell.lock], call)


class Store:
    """The cells and resources of one session. On a server, the named ones are in `shared`."""

    def __init__(self, shared: Store | None = None) -> None:
        allocator.keep_freed_memory()
        self.shared = shared or self
        #: Moves whenever a cell gets its first value or another shape.
        self.epoch = 0
        self._resources: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def resource(self, key: Any, create: Callable[[], Any]) -> Any:
        if type(key) is SharedKey and self.shared is not self:
            return self.shared.resource(key, create)
        with self._lock:
            if key not in self._resources:
                self._resources[key] = create()
            return self._resources[key]

    def variable(self, storage: Storage) -> Cell:
        op, name, dtype = storage.op, storage.name, storage.dtype
        key = SharedKey("variable", storage.container, name)
        cell = self.resource(key, lambda: Cell(self.shared, op, dtype))
        if cell.dtype is not dtype:
            raise errors.InvalidArgumentError.of(
                f"Two variables share the name '{name}', but one is {cell.dtype.name} and the "
                f"other {dtype.name}."
            ).attach(op)
        return cell

    def own_state(self, op: Operation) -> Cell | None:
        """The private cell of an op that has state, such as a position in a random stream."""
        rule = op.definition.state_rule
        if rule is None:
            return None

        def create() -> Cell:
            value = np.asarray(rule((), op.attrs))
            cell = Cell(self, op, as_dtype(value.dtype), private=True)
            cell.value, cell.shape = value, value.shape
            return cell

        return self.resource(op.attrs.get("_state_of", op), create)

    def close(self, containers: Collection[str] | None = None) -> None:
        """Drop all resources, or those of some containers. One with threads has a `release`."""
        with self._lock:
            keys = [k for k in self._resources if containers is None or k.container in containers]
            resources = [self._resources.pop(key) for key in keys]
        for resource in resources:
            if hasattr(resource, "release"):
                resource.release()
