"""One segment, compiled for one signature."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

import jax
import numpy as np

from headrace.base import dtypes, errors, hardware, stopwatch
from headrace.runtime import calls, dispatch, exiting
from headrace.runtime.fingerprint import fingerprint
from headrace.runtime.ir import Value, walk
from headrace.runtime.run import Event, Run
from headrace.runtime.segment import Segment, Untraceable
from headrace.runtime.state import Cell
from headrace.runtime.xla import backends, options
from headrace.runtime.xla.namespace import Check, is_concrete
from headrace.runtime.xla.stored import Slot
from headrace.runtime.xla.tracer import FOLD_LIMIT, Tracer, tensorflow_semantics

_LARGE = 64 << 20  # bytes
#: XLA has another thread copy an input of this many bytes, unless it is aligned.
_COPIED_ASIDE, _ALIGNMENT = 100 << 10, 64


class _Outline(NamedTuple):
    """What tracing finds out, and a call needs. It is stored with the program."""

    structure: Any
    #: The leaves of the outputs, with None for those at the places in `computed`.
    known: list[Any]
    computed: list[int]
    #: Whether the leaves are the outputs themselves.
    is_plain: bool
    #: Which of the segment's cells the first results are for.
    written: list[int]
    has_checks: bool


class Executable:
    """Takes the segment's variables, updates them in place, and gives its outputs.

    The program's arguments are the written variables, the other variables, the inputs that are
    not built in, and the large constants. Its results are the written variables, the outputs that
    were not known while tracing, and the report of the checks, if there are any.
    """

    _outline: _Outline

    def __init__(self, segment: Segment, arguments: list[Any]) -> None:
        self._segment = segment
        self._sharding = sharding = backends.sharding(segment.device, segment.replicas)
        written = {cell: None for node in segment.nodes for cell in node.written}
        self._updated = updated = [cell for cell in written if cell.initialized]
        self._cells = updated + [c for c in segment.cells if c.initialized and c not in written]
        self._fresh = [cell for cell in written if not cell.initialized]
        self._locks = [cell.lock for cell in sorted(segment.cells, key=lambda cell: cell.rank)]
        self._passed = [
            index
            for index, argument in enumerate(arguments)
            if argument is not None and index not in segment.by_value
        ]
        self._realigned = [
            index
            for index in self._passed
            if isinstance(arguments[index], np.ndarray)
            and _COPIED_ASIDE <= arguments[index].nbytes <= _LARGE
            and segment.device.platform == "cpu"
            and dispatch.is_inline()
        ]
        # A value that is built into the program must not change with the array that was fed.
        self._built_in = [
            argument.copy() if argument is not None and index in segment.by_value else None
            for index, argument in enumerate(arguments)
        ]
        self._large = _large_constants(segment)
        self._checks: list[Check] | None = None
        with tensorflow_semantics():
            self._constants = [jax.device_put(segment.constants[v], sharding) for v in self._large]
            arrays = [*(arguments[index] for index in self._passed), *self._constants]
            leaves, self._structure = jax.tree.flatten([*self._cells, *arrays])
            self._shapes = [(cell.shape, cell.dtype.numpy) for cell in self._cells]
            self._shapes += [(leaf.shape, leaf.dtype) for leaf in leaves[len(self._cells) :]]
            layout = self._shapes, str(self._structure)
            details = segment.inputs, segment.outputs, layout, self._built_in
            slot = Slot(
                fingerprint(segment.nodes, details, segment.constants, self._large), sharding
            )
            stored = slot.load()
            self.is_from_disk = stored is not None
            if stored is None:
                stored = self._compile(), self._outline
                slot.save(*stored)
        self._program, self._outline = stored
        self._is_large = segment.device.platform == "cpu" and _checked_size(self._program) > _LARGE
        self._written = [segment.cells[index] for index in self._outline.written]

    def _compile(self) -> Any:
        segment, traced = self._segment, self._traced()
        try:
            return options.compile_program(
                traced, segment.nodes, self._sizes, segment.device.platform
            )
        except Exception as error:
            raise _translated(error) from None

    def _traced(self) -> Any:
        function = jax.jit(
            lambda *values: self._trace(values),
            donate_argnums=range(len(self._updated)),
            keep_unused=True,
            out_shardings=self._sharding,
        )
        abstract = [jax.ShapeDtypeStruct(*s, sharding=self._sharding) for s in self._shapes]
        return function.trace(*jax.tree.unflatten(self._structure, abstract))

    def _trace(self, values: tuple[Any, ...]) -> list[Any]:
        segment = self._segment
        mesh = getattr(self._sharding, "mesh", None)
        tracer = Tracer(segment.constants, segment.device.platform, mesh=mesh)
        xp, tracer.updated = tracer.xp, set(self._updated)
        xp.variables = dict(zip(self._cells, values, strict=False))
        tracer.values.update(zip(segment.inputs, self._built_in, strict=True))
        passed = [segment.inputs[index] for index in self._passed] + self._large
        tracer.values.update(zip(passed, values[len(self._cells) :], strict=True))
        tracer.run(segment.nodes)

        outputs = [tracer.get(value) for value in segment.outputs]
        leaves, structure = jax.tree.flatten(outputs)
        known = [leaf if is_concrete(leaf) else None for leaf in leaves]
        computed = [index for index, leaf in enumerate(known) if leaf is None]
        is_plain = all(
            output is not None and value.dtype is not dtypes.variant
            for output, value in zip(outputs, segment.outputs, strict=True)
        )
        written = self._updated + [cell for cell in self._fresh if cell in xp.variables]
        numbers = {cell: index for index, cell in enumerate(segment.cells)}
        self._outline = _Outline(
            structure, known, computed, is_plain, [numbers[c] for c in written], bool(xp.checks)
        )
        self._checks, self._sizes = xp.checks, xp.sizes
        results = [leaves[index] for index in computed]
        if xp.checks or not results:  # a run waits on a result that no other thread can take
            results.append(xp.status.report)
        return [xp.variables[cell] for cell in written] + results

    @exiting.finished_first
    @stopwatch.timed(stopwatch.COMPILED)
    def __call__(self, arguments: list[Any], run: Run) -> list[Any]:
        start = time.time() if run.events is not None else 0.0
        structure, known, computed, is_plain, _, has_checks = self._outline
        try:
            pending = self._dispatch(arguments)
            if self._is_large:  # if an allocation fails while NumPy waits, XLA aborts the process
                jax.block_until_ready(pending)
            is_awaited = run.awaits_updates or has_checks or computed
            results = [np.asarray(result) for result in pending] if is_awaited else []
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            raise _translated(error) from None
        if has_checks and results[-1][0]:
            raise self._failure(results[-1])
        outputs = known.copy()
        for index, result in zip(computed, results, strict=False):
            outputs[index] = result
        if run.events is not None:
            run.events.append(Event("xla", self._segment.nodes, start, time.time()))
        if is_plain:
            return outputs
        return [_on_host(output) for output in jax.tree.unflatten(structure, outputs)]

    def _failure(self, report: np.ndarray) -> errors.OpError:
        if self._checks is None:  # they hold ops and functions, and so are not stored
            with tensorflow_semantics():
                self._traced()
        assert self._checks is not None
        return self._checks[report[0] - 1].error(report[1:])

    def _dispatch(self, arguments: list[Any]) -> list[Any]:
        device, held = self._sharding, 0
        if self._realigned:
            arguments = list(arguments)
            for index in self._realigned:
                arguments[index] = _aligned(arguments[index])
        try:
            for lock in self._locks:
                lock.acquire()
                held += 1
            with jax.enable_x64(True):
                values = [
                    cell.value if cell.device is device else _moved(cell, device)
                    for cell in self._cells
                ]
                results = self._program(
                    *values, *[arguments[index] for index in self._passed], *self._constants
                )
                if self._fresh:
                    for cell, value in zip(self._written, results, strict=False):
                        cell.hold(value, device)
                else:
                    for cell, value in zip(self._written, results, strict=False):
                        cell.value = value
        finally:
            for lock in self._locks[:held]:
                lock.release()
        return results[len(self._written) :]


def _checked_size(program: Any) -> int:
    """The bytes that a call allocates. One that failed would lose the variables that it took."""
    sizes = program.memory_analysis()
    needed = sizes.temp_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    if not 0 <= needed <= hardware.host_capacity():
        raise calls.out_of_memory(RuntimeError(f"this step needs {needed % 2**64} bytes"))
    return needed


def _aligned(array: np.ndarray) -> np.ndarray:
    if not array.flags.c_contiguous or not array.ctypes.data % _ALIGNMENT:
        return array
    room = np.empty(array.nbytes + _ALIGNMENT, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, room, -room.ctypes.data % _ALIGNMENT)
    copy[...] = array
    return copy


def _moved(cell: Cell, device: Any) -> Any:
    # The program may overwrite this buffer, so it must be a copy that nothing else sees.
    cell.hold(jax.device_put(np.array(cell.value), device), device)
    return cell.value


def _on_host(output: Any) -> Any:
    return output.on_host() if hasattr(output, "on_host") else output


def _large_constants(segment: Segment) -> list[Value]:
    used = {value: None for node in walk(segment.nodes) for value in node.inputs}
    arrays = {value: segment.constants[value] for value in used if value in segment.constants}
    return [
        value
        for value, array in arrays.items()
        if array.size > FOLD_LIMIT and any(array.strides) and array.dtype != object
    ]


def _translated(error: Exception) -> Exception:
    if isinstance(error, errors.OpError | Untraceable):
        return error
    text = str(error).strip()
    if "RESOURCE_EXHAUSTED" in text or "out of memory" in text.lower():
        return calls.out_of_memory(RuntimeError(text.splitlines()[0]))
    return errors.InternalError.of(f"XLA failed: {text}")
