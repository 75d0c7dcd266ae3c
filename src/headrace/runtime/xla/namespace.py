"""What kernels are given while they are traced: `jax.numpy`, checks, and variables."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from headrace.base import errors
from headrace.graph import Namespace, Operation
from headrace.graph.kernels import Array
from headrace.runtime.planning.ir import Untraceable
from headrace.runtime.state.cells import Cell

if TYPE_CHECKING:
    from headrace.runtime.xla.generated import Callee

#: A failure is reported in one vector: the number of the check, and its details as int64s.
REPORT_SIZE = 64
_LARGE = 2**14  # elements


def is_concrete(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic | bool | int | float | bytes | str)


class Status(NamedTuple):
    """Whether every check so far has held, and the report of the first that has not."""

    ok: Array
    report: Array

    def padded(self) -> Status:
        """In the fixed form that can cross a cond or a loop."""
        return Status(self.ok, _padded(self.report, REPORT_SIZE))


def _padded(vector: Array, size: int) -> Array:
    pad = np.pad if is_concrete(vector) else jnp.pad
    return vector if len(vector) == size else pad(vector, (0, size - len(vector)))


@dataclass
class Check:
    op: Operation
    describe: str | Callable[..., str]
    #: Each is a value, or the shape and dtype of one that is in the report.
    details: list[Any]

    def error(self, numbers: np.ndarray) -> errors.OpError:
        if isinstance(self.describe, str):
            return errors.InvalidArgumentError.of(self.describe).attach(self.op)
        details = []
        for detail in self.details:
            if isinstance(detail, jax.ShapeDtypeStruct):
                wide = _wide(detail.dtype)
                count = math.prod(detail.shape) * wide.itemsize // 8
                words, numbers = _padded(numbers[:count], count), numbers[count:]
                detail = words.copy().view(wide).astype(detail.dtype).reshape(detail.shape)
            details.append(detail)
        return errors.InvalidArgumentError.of(self.describe(*details)).attach(self.op)


def _wide(dtype: Any) -> np.dtype:
    return np.dtype({"c": "complex128", "f": "float64", "V": "float64"}.get(dtype.kind, "int64"))


def _as_words(detail: Array) -> Array:
    flat = jnp.ravel(detail)[:REPORT_SIZE].astype(_wide(detail.dtype))
    if flat.dtype.kind == "c":
        flat = jnp.stack([flat.real, flat.imag], -1).ravel()
    return lax.bitcast_convert_type(flat, np.int64)


def _place_of(search: Callable[..., Array], array: Array, axis: int | None) -> Array:
    array, axis = (jnp.ravel(array), 0) if axis is None else (jnp.asarray(array), int(axis))
    if not array.shape[axis]:
        raise errors.InvalidArgumentError.of(f"Reduction axis {axis} is empty.")
    index_type = np.int32 if array.shape[axis] < 2**31 else np.int64
    return search(array, axis % array.ndim, index_type).astype(np.int64)


class TracingNamespace(Namespace):
    traced = True
    module = jnp

    def __init__(self, platform: str, is_exported: bool) -> None:
        self.jax, self.lax, self.platform = jax, lax, platform
        #: Whether the code leaves Headrace, to be run or transformed by someone else.
        self._is_exported = is_exported
        #: The generated code that the program calls.
        self.callees: set[Callee] = set()
        #: Whether this is inside a traced cond or loop, where XLA compiles some things worse.
        self.nested = False
        self.op: Any = None
        self.checks: list[Check] = []
        self.status = Status(np.True_, np.zeros(1, np.int64))
        #: The current value of each variable that has one.
        self.variables: dict[Cell, Array] = {}
        self._transposes: dict[int, tuple[Array, Array]] = {}
        self._limits: dict[int, tuple[Array, int]] = {}

    @property
    def special(self) -> Any:
        import jax.scipy.special

        return jax.scipy.special

    def is_settled(self, value: Any) -> bool:
        """Whether the host can tell it without running the program."""
        return is_concrete(value)

    def settled(self, result: Any, dtype: Any) -> Any:
        """A kernel's result that is not JAX's, as an array of that type."""
        return np.asarray(result, dtype)

    def computed(self, value: Any) -> Any:
        """As an array that compiled code can work on."""
        return value

    @contextlib.contextmanager
    def transposing_once(self, arrays: Iterable[Array]) -> Iterator[None]:
        """Around a loop: a product with a transposed matrix takes half as long again on a CPU.

        These are transposed beforehand, and XLA drops those that nothing uses.
        """
        outer = dict(self._transposes)
        for array in arrays:
            if self.platform == "cpu" and np.ndim(array) == 2 and array.dtype == np.float32:
                self._transposes[id(array)] = array, jnp.transpose(array)
        try:
            yield
        finally:
            self._transposes = outer

    def transposed(self, matrices: Array) -> Array:
        prepared = self._transposes.get(id(matrices))
        return super().transposed(matrices) if prepared is None else prepared[1]

    def kept(self, array: Array) -> Array:
        return lax.optimization_barrier(array) if self.platform == "cpu" else array

    def generated(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self.platform != "cpu" or self._is_exported:
            return NotImplemented
        from headrace.runtime.xla import generated  # most programs need no LLVM of ours

        return generated.called(function, arguments, self.callees)

    def sum(self, array: Array, axis: Any = None, dtype: Any = None, **options: Any) -> Array:
        """On a CPU, a product with ones adds up many narrow rows several times faster."""
        leading = tuple(range(np.ndim(array) - 1))
        if (
            self.platform == "cpu"
            and axis == leading
            and len(leading) > 1
            and array.size >= _LARGE
            and array.dtype == dtype == np.float32
        ):
            rows = array.reshape(-1, array.shape[-1])
            total = jnp.ones(len(rows), dtype) @ rows
            return jnp.expand_dims(total, axis) if options.get("keepdims") else total
        return jnp.sum(array, axis, dtype, **options)

    # XLA copies a variable unless every use of the old value is certain to precede the update.

    def is_worth_ordering(self, variable: Array) -> bool:
        return self.platform == "cpu" and not self.nested and variable.size >= _LARGE

    def used_first(self, cell: Cell, result: Array) -> Array:
        """`result`, which is from the cell's value. No later write of the cell overtakes it."""
        result, self.variables[cell] = lax.optimization_barrier((result, self.variables[cell]))
        return result

    def check(self, ok: Array, describe: str | Callable[..., str], *details: Array) -> None:
        if is_concrete(ok) and ok:
            return
        layout = [d if is_concrete(d) else jax.ShapeDtypeStruct(d.shape, d.dtype) for d in details]
        self.checks.append(Check(self.op, describe, layout))
        words = [_as_words(detail) for detail in details if not is_concrete(detail)]
        report = jnp.concatenate([np.array([len(self.checks)]), *words])[:REPORT_SIZE]
        ok, (so_far, earlier) = jnp.reshape(ok, ()), self.status
        size = max(len(report), len(earlier))
        report = jnp.where(so_far & ~ok, _padded(report, size), _padded(earlier, size))
        self.status = Status(so_far & ok, report)

    def note_within(self, indices: Array, limit: int) -> None:
        if not self.nested:  # a check in a branch or a loop may never run
            self._limits[id(indices)] = indices, limit

    def is_within(self, indices: Array, limit: int) -> bool:
        return id(indices) in self._limits and self._limits[id(indices)][1] <= limit

    # JAX lowers these two later, when a caller of `to_jax` may have 64-bit types turned off.

    def argmax(self, array: Array, axis: int | None = None) -> Array:
        return _place_of(lax.argmax, array, axis)

    def argmin(self, array: Array, axis: int | None = None) -> Array:
        return _place_of(lax.argmin, array, axis)

    def untraceable(self, reason: str) -> Exception:
        """What a kernel raises to have its op, for these inputs, run on the host."""
        return Untraceable(reason)

    def scatter(self, array: Array, index: Any, updates: Array, mode: str = "set") -> Array:
        array = jnp.asarray(array)
        combine = getattr(array.at[index], {"mul": "multiply"}.get(mode, mode))
        return combine(jnp.asarray(updates, array.dtype), mode="drop", wrap_negative_indices=False)


class TracedRef:
    """A variable in a trace. Once a check has failed, writes leave it as it is."""

    def __init__(self, xp: TracingNamespace, cell: Cell) -> None:
        self._xp, self._cell, self.dtype = xp, cell, cell.dtype

    @property
    def initialized(self) -> bool:
        return self._cell in self._xp.variables

    @property
    def shape(self) -> tuple[int, ...] | None:
        return self.read().shape if self.initialized else None

    def read(self) -> Array:
        if not self.initialized:
            raise self._cell.uninitialized_error()
        return self._xp.variables[self._cell]

    def _guard(self) -> Array:
        """The condition for writing, or None if it always holds."""
        ok = self._xp.status.ok
        return None if self._cell.private or is_concrete(ok) else ok

    def write(self, value: Array) -> None:
        value, ok = lax.convert_element_type(value, self._cell.dtype.numpy), self._guard()
        if value.shape != self.shape and (self.initialized or self._xp.nested or ok is not None):
            raise Untraceable("gives a variable its first value, or another shape", is_benign=True)
        self._xp.variables[self._cell] = value if ok is None else jnp.where(ok, value, self.read())

    def precede(self, others: Iterable[TracedRef]) -> None:
        """Let no later write of the `others` overtake the last write of this one."""
        for other in others:
            self._xp.variables[self._cell] = self._xp.used_first(other._cell, self.read())

    def scatter(self, index: Any, updates: Array, mode: str = "set") -> None:
        table, ok = self.read(), self._guard()
        first, *rest = index if isinstance(index, tuple) else (index,)
        if ok is not None:
            first = jnp.where(ok, first, len(table))  # masking the table would copy all of it
        self._xp.variables[self._cell] = self._xp.scatter(table, (first, *rest), updates, mode)
