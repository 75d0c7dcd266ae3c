"""What a kernel is given: an array namespace, references to variables, and the current run.

A kernel is `kernel(xp, *inputs, **attrs)`. It returns one array for each output (a tuple when
there are several), never changes an input, and may leave casting to the declared dtype to the
executor. While it is traced, any input may be a NumPy array, and static ones always are.
Besides attributes it may name the keywords `op` (its `Operation`), `state` and `context`.
"""

from __future__ import annotations

import contextvars
import functools
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from headrace.base import arithmetic, errors
from headrace.base.dtypes import DType

#: A NumPy array or, while tracing, a JAX one.
Array = Any

_COMBINE = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


class Namespace:
    """`xp`: NumPy's functions and a few more. The tracer's subclass gives `jax.numpy`'s.

    That one also has `xp.lax` and `xp.jax`.
    """

    traced = False
    #: "cpu", "gpu", "tpu" or "native" while tracing. Kernels leave it to `lowerable` to look.
    platform = "numpy"
    #: Whether it traces into generated code, in which a `Launcher` works and sizes may be symbols.
    is_lazy = False
    module: Any = np
    #: In a replicated computation, the number of this replica, as a traced scalar.
    replica: Array = None
    replica_count = 1

    def __getattr__(self, name: str) -> Any:
        value = self.__dict__[name] = getattr(self.module, name)
        return value

    @property
    def special(self) -> Any:
        """`scipy.special`, or JAX's."""
        return arithmetic.library("scipy.special")

    def known(self, sizes: Any, dtype: Any) -> Array:
        """An array of sizes, which in generated code may be symbols."""
        return np.array(sizes, dtype)

    def is_known(self, array: Array) -> bool:
        """Whether `array.tolist()` works."""
        return isinstance(array, np.ndarray)

    def for_sizes(self, *sizes: Any) -> Namespace:
        """For a table that follows from these sizes: NumPy, unless XLA has one as a symbol."""
        return NUMPY

    def counts_up(self, indices: Array) -> bool:
        """Whether they are known to be 0, 1, 2 and so on."""
        is_known = isinstance(indices, np.ndarray)
        return is_known and np.array_equal(indices, np.arange(indices.size))

    def transposed(self, matrices: Array) -> Array:
        """With the last two axes swapped. In a compiled loop, a weight's is made once."""
        return self.swapaxes(matrices, -1, -2)

    def kept(self, array: Array) -> Array:
        """`array`, which compiled code works out once and stores, and not again at each use."""
        return array

    def generated(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(lazy_xp, *arguments)` as a call of generated code from a CPU's XLA program.

        Anywhere else, or if the function needs what generated code lacks, it is NotImplemented.
        The function gives an array or a tuple of them. It and the arguments that are not arrays
        must pickle. If it adds a check, it is traced again with the trace's `is_direct` set, for
        the runs in which that fails.
        """
        return NotImplemented

    def check(self, ok: Array, describe: str | Callable[..., str], *details: Array) -> None:
        """Fail the run with InvalidArgumentError unless the scalar `ok` holds.

        The message is `describe(*details)`, called with NumPy values. Compiled code goes on to
        its end, writing no more variables, so what follows must be safe on bad data. It keeps
        the first 60 or so numbers of `details`.
        """
        if not ok:
            message = describe if isinstance(describe, str) else describe(*details)
            raise errors.InvalidArgumentError.of(message)

    def note_within(self, indices: Array, limit: int) -> None:
        """Say that `indices` lie in [0, limit), by construction or by a check just made."""

    def is_within(self, indices: Array, limit: int) -> bool:
        """Whether that is known already. Each compiled check costs several kernels."""
        return False

    def scatter(self, array: Array, index: Any, updates: Array, mode: str = "set") -> Array:
        """A copy of `array` with `updates` combined into `array[index]`.

        `index` is an integer array or a tuple of them, for the leading axes. Positions past the
        end are dropped. `mode` is "set", "add", "mul", "min" or "max".
        """
        result = np.array(array)
        scatter_in_place(result, index, updates, mode)
        return result


def scatter_in_place(array: np.ndarray, index: Any, updates: Array, mode: str) -> None:
    axes = np.broadcast_arrays(*index) if isinstance(index, tuple) else [np.asarray(index)]
    inside = np.logical_and.reduce([i < size for i, size in zip(axes, array.shape, strict=False)])
    if not inside.all():
        updates = np.broadcast_to(updates, axes[0].shape + array.shape[len(axes) :])[inside]
        axes = [i[inside] for i in axes]
    if mode == "set":
        array[tuple(axes)] = updates
    elif array.ndim > 1 and array.size and array.flags.c_contiguous:
        # NumPy is several times faster with the single elements of a vector.
        rows = np.ravel_multi_index(axes, array.shape[: len(axes)], "wrap")
        row = array.shape[len(axes) :]
        places = np.add.outer(rows * math.prod(row), np.arange(math.prod(row)))
        given = np.broadcast_to(updates, axes[0].shape + row)
        _COMBINE[mode].at(array.reshape(-1), places.ravel(), given.ravel())
    else:
        _COMBINE[mode].at(array, tuple(axes), updates)


NUMPY = Namespace()


class lowerable:
    """Marks a kernel, or a part of one, for which a platform may have a faster form.

    That takes the same arguments, and gives the same result, or NotImplemented to leave them to
    the plain one.
    """

    def __init__(self, plain: Callable[..., Any]) -> None:
        functools.update_wrapper(self, plain)
        self._plain = plain
        self._lowerings: dict[str, list[Callable[..., Any]]] = {}

    def on(self, *platforms: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        """Registers a lowering. A platform's are tried in the order of their registration."""

        def register(lowering: Callable[..., Any]) -> Callable[..., Any]:
            for platform in platforms:
                self._lowerings.setdefault(platform, []).append(lowering)
            return lowering

        return register

    def __call__(self, xp: Namespace, *arguments: Any, **attrs: Any) -> Any:
        for lowering in self._lowerings.get(xp.platform, ()):
            if (result := lowering(xp, *arguments, **attrs)) is not NotImplemented:
                return result
        return self._plain(xp, *arguments, **attrs)


class Ref(Protocol):
    """A variable, or an op's own state, as a kernel sees it."""

    @property
    def dtype(self) -> DType: ...

    @property
    def shape(self) -> tuple[int, ...] | None: ...

    @property
    def initialized(self) -> bool: ...

    def read(self) -> Array:
        """The value. FailedPreconditionError if there is none yet."""

    def write(self, value: Array) -> None: ...

    def scatter(self, index: Any, updates: Array, mode: str = "set") -> None:
        """`xp.scatter` in place, at a cost that grows with `updates` alone.

        On NumPy that holds only while the kernel keeps no result of `read()`.
        """


class SharedKey(NamedTuple):
    """The key of a resource that all the sessions of a server share, and that outlives them."""

    kind: str
    container: str
    name: str


def boxed(value: Any) -> np.ndarray:
    """Any object as a variant or resource scalar."""
    box = np.empty((), object)
    box[()] = value
    return box


def resource_key(kind: str, op: Any) -> Any:
    """The key of the queue, table or other resource that `op` makes. Naming one shares it."""
    name = op.attrs["shared_name"] or (op.attrs.get("use_node_name_sharing") and op.name)
    return SharedKey(kind, op.attrs["container"], name) if name else (kind, op)


class Context(Protocol):
    """The current run. A host kernel receives it by naming the keyword `context`."""

    #: The context variables of the code that started the run, `np.errstate` among them.
    caller: contextvars.Context

    def resource(self, key: Any, create: Callable[[], Any]) -> Any:
        """The session's object of that key, made on first use."""

    def check_alive(self) -> None:
        """Raise if the run has timed out or its session was closed."""

    def call_program(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call the program's own code, in the caller's context and open to its signals."""

    def wait(self, condition: threading.Condition, is_over: Callable[[], Any]) -> None:
        """Wait, holding `condition`, until `is_over()`, while the rest of the run goes on.

        A timeout, Ctrl-C or `close` raises instead. `is_over` is called on every notification,
        and a few times a second. The op must declare `waits`.
        """

    def expect(self, given: Sequence[Array], peek: Callable[[], Sequence[Array] | None]) -> None:
        """Say that `peek()` shows what may follow `given` in the next run, once that is ready.

        It is a hint, for an accelerator to copy those arrays while it works on these.
        """

    def function(self, body: Any) -> Callable[..., list[Array]]:
        """A `FunctionGraph`, planned: `call(arguments, context=None)` gives its results.

        `arguments` are arrays for the body's, and then for its `captured_values`. Without a
        context the call has no timeout, so it may outlive this run, in any thread.
        """
