"""One segment, compiled for one signature."""

from __future__ import annotations

import contextlib
import functools
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from headrace.base import alignment, allocator, dtypes, errors, hardware, stopwatch
from headrace.graph import origin
from headrace.graph.evaluation import out_of_memory
from headrace.runtime.planning.ir import Untraceable
from headrace.runtime.planning.stages import Stage
from headrace.runtime.state import compile_time, dispatch, exiting
from headrace.runtime.state.cells import Cell, Reshaped, holding, locks_of
from headrace.runtime.state.devices import HOST
from headrace.runtime.state.resident import Resident
from headrace.runtime.state.run import Event, Run
from headrace.runtime.xla import backends, constants, donation, fences, options, stopping, timing
from headrace.runtime.xla.fingerprint import fingerprint
from headrace.runtime.xla.namespace import Check
from headrace.runtime.xla.stored import Slot
from headrace.runtime.xla.tracer import Tracer

_WORTH_TRYING, _LARGE = 1 << 20, 64 << 20  # bytes
#: XLA has another thread copy an input of this many bytes, unless it is aligned.
_COPIED_ASIDE = 100 << 10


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
    #: Whether a loop asks the host if it should go on.
    asks: bool
    #: What a padded program has found out about its sizes.
    sizes: Any = None


class Executable:
    """Takes the segment's variables, updates them in place, and gives its outputs.

    The program's arguments are the written variables, the other variables, the inputs that are
    not built in, the large constants and, if it has loops, the number of a `Watch`. Its results are
    the written variables, the outputs that were not known while tracing, and the report of the
    checks, if there are any.
    """

    _outline: _Outline

    def __init__(self, stage: Stage, arguments: list[Any], is_timed: bool) -> None:
        self._stage, self._is_timed = stage, is_timed
        device = stage.device or HOST
        self._platform = device.platform
        self._sharding = sharding = backends.sharding(device, stage.replicas)
        written = {cell: None for node in stage.nodes for cell in node.written}
        self._updated = updated = [cell for cell in written if cell.initialized]
        self._cells = updated + [c for c in stage.cells if c.initialized and c not in written]
        self._unset = [cell for cell in written if not cell.initialized]
        away = {cell for cell in self._cells if cell.home not in (None, device)}
        guests = away - written.keys() if stage.replicas == 1 else set()
        #: For each variable, what gives its value on this device, should it be elsewhere.
        self._movers = [(cell, _copied if cell in guests else _moved) for cell in self._cells]
        self._locks = locks_of(stage.cells)
        self._writes_variables = any(node.writes_variables for node in stage.nodes)
        self._passed = [
            index
            for index, argument in enumerate(arguments)
            if argument is not None and index not in stage.by_value
        ]
        self._realigned = [
            index
            for index in self._passed
            if isinstance(arguments[index], np.ndarray)
            and _COPIED_ASIDE <= arguments[index].nbytes <= _LARGE
            and self._platform == "cpu"
            and dispatch.is_inline()
        ]
        # A value that is built into the program must not change with the array that was fed.
        self._built_in = [
            _copy(argument) if index in stage.by_value else None
            for index, argument in enumerate(arguments)
        ]
        self._large = constants.large(stage)
        self._checks: list[Check] | None = None
        with options.tensorflow_semantics(self._platform):
            self._placed = [_placed(stage.constants[value], sharding) for value in self._large]
            self._constants = [constant.array for constant in self._placed]
            self._no_watch = [constants.put(np.int32(-1), sharding)] * stage.has_loops
            arrays = [arguments[index] for index in self._passed]
            arrays += self._extras() + self._constants + self._no_watch
            leaves, self._structure = jax.tree.flatten([*self._cells, *arrays])
            self._shapes = [(cell.shape, cell.dtype.numpy) for cell in self._cells]
            self._shapes += [(leaf.shape, leaf.dtype) for leaf in leaves[len(self._cells) :]]
            layout = self._shapes, str(self._structure)
            details = stage.inputs, stage.outputs, layout, self._built_in, is_timed
            slot, stored = self._stored(details)
            self.is_from_disk = stored is not None
            if stored is None:
                with compile_time.announced(self._announcement):
                    stored = self._compile(), self._outline
                slot.save(*stored, self._callees)
        self._program, self._outline = stored
        needed = _checked_size(self._program, self._capacity())
        self._scratch = needed if self._platform == "cpu" else 0
        allocator.keep_blocks_of(self._scratch)
        self._fresh = [stage.cells[index] for index in self._outline.written[len(updated) :]]
        #: For each thread, a result of its last call, until it has been waited for.
        self._in_flight: dict[int, Any] = {}
        for cell in self._cells[len(updated) :]:
            with cell.lock:
                cell.readers.add(self)

    def _stored(self, details: Any) -> tuple[Slot, Any]:
        """Its place in the disk cache, and the program and outline that are there, or None."""
        stage = self._stage
        slot = Slot(fingerprint(stage.nodes, details, stage.constants, self._large), self._sharding)
        return slot, slot.load()

    def _extras(self) -> list[Any]:
        """What else `_given` gives."""
        return []

    def _capacity(self) -> int:
        return hardware.host_capacity()

    def finish(self) -> None:
        """Wait for the calls that have begun, which read their variables after giving up locks."""
        for result in list(self._in_flight.values()):
            with contextlib.suppress(jax.errors.JaxRuntimeError):  # its own run reports that
                result.block_until_ready()

    def _announcement(self) -> str:
        nodes = self._stage.working
        return (
            f"Still compiling the step of {len(nodes):,} ops that ends at '{nodes[-1].op.name}' "
            f"({origin.brief(nodes[-1].op.frames)}). It will then run faster. "
            "HEADRACE_EXECUTOR=numpy runs without compiling."
        )

    def _compile(self) -> Any:
        traced = self._traced()
        try:
            return options.compile_program(traced, self._platform)
        except Exception as error:
            raise _translated(error) from None

    def _traced(self) -> Any:
        return self._jitted(self._step).trace(*self._abstract())

    def _abstract(self) -> list[Any]:
        leaves = [jax.ShapeDtypeStruct(*s, sharding=self._sharding) for s in self._shapes]
        return jax.tree.unflatten(self._structure, leaves)

    def _jitted(self, step: Callable[..., list[Any]]) -> Any:
        donated = range(len(self._updated))
        return jax.jit(step, donate_argnums=donated, keep_unused=True, out_shardings=self._sharding)

    def _step(self, *values: Any) -> list[Any]:
        zero = fences.hidden_zero()
        return fences.fenced(functools.partial(self._trace, zero), zero, self._platform)(values)

    def _tracer(self, zero: Any) -> Tracer:
        mesh = getattr(self._sharding, "mesh", None)
        return Tracer(self._stage.constants, self._platform, zero, mesh=mesh)

    def _trace(self, zero: Any, values: tuple[Any, ...]) -> list[Any]:
        stage, tracer = self._stage, self._tracer(zero)
        xp, tracer.updated = tracer.xp, set(self._updated)
        tracer.numbers = {node: number for number, node in enumerate(stage.working)}
        if stage.has_loops:
            tracer.watch, tracer.patience = values[-1], stopping.PATIENCE[self._is_timed]
            values = values[:-1]
        xp.variables = dict(zip(self._cells, values, strict=False))
        tracer.values.update(zip(stage.inputs, self._built_in, strict=True))
        passed = [stage.inputs[index] for index in self._passed] + self._large
        tracer.values.update(zip(passed, values[len(self._cells) :], strict=True))
        tracer.run(stage.nodes)

        outputs = [tracer.output(value) for value in stage.outputs]
        leaves, structure = jax.tree.flatten(outputs)
        known = [leaf if xp.is_settled(leaf) else None for leaf in leaves]
        computed = [index for index, leaf in enumerate(known) if leaf is None]
        is_plain = all(
            output is not None and value.dtype is not dtypes.variant
            for output, value in zip(outputs, stage.outputs, strict=True)
        )
        written = self._updated + [cell for cell in self._unset if cell in xp.variables]
        numbers = {cell: index for index, cell in enumerate(stage.cells)}
        places = [numbers[cell] for cell in written]
        self._outline = _Outline(
            structure, known, computed, is_plain, places, bool(xp.checks), tracer.asks
        )
        self._checks, self._callees = xp.checks, xp.callees
        results = [leaves[index] for index in computed]
        if xp.checks or not results:  # a run waits on a result that no other thread can take
            results.append(xp.status.report)
        return [xp.variables[cell] for cell in written] + results

    @exiting.finished_first
    @stopwatch.timed(stopwatch.COMPILED)
    def __call__(self, arguments: list[Any], run: Run) -> list[Any]:
        start = time.time() if run.events is not None else 0.0
        return self._outputs(arguments, run, self._begin(arguments, run), start)

    @exiting.finished_first
    def start(self, arguments: list[Any], run: Run) -> Callable[[], list[Any]]:
        """A call in two halves, between which the device is at work."""
        start, outputs = time.time(), exiting.finished_first(self._outputs)
        return functools.partial(outputs, arguments, run, self._begin(arguments, run), start)

    def _begin(self, arguments: list[Any], run: Run) -> list[Any]:
        if self._writes_variables:
            run.signals.is_writing = True
        thread = threading.get_ident()
        try:
            if self._outline.asks or (self._updated and not donation.is_native(self._program)):
                return self._sheltered(arguments, run, thread)
            return holding(self._locks, self._dispatch, arguments, self._no_watch, thread)
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            raise _translated(error) from None

    def _outputs(self, arguments: list[Any], run: Run, pending: list[Any], start: float) -> Any:
        structure, _, computed, is_plain, _, has_checks, _, _ = self._outline
        is_awaited = run.awaits_updates or has_checks or computed
        try:
            outputs, results = self._collected(arguments, run, pending if is_awaited else [])
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            raise _translated(error) from None
        if is_awaited:
            self._in_flight.pop(threading.get_ident(), None)
        if has_checks and results[-1][0]:
            raise self._failure(results[-1], arguments)
        for index, result in zip(computed, results, strict=False):
            outputs[index] = result
        if run.events is not None:
            run.events.append(Event("xla", self._stage.nodes, start, time.time()))
        if is_plain:
            return outputs
        return list(map(self._unpacked, jax.tree.unflatten(structure, outputs)))

    def _collected(
        self, arguments: list[Any], run: Run, pending: list[Any]
    ) -> tuple[list[Any], list[Any]]:
        """A new list of the outline's `known`, and the results, once they are ready."""
        if self._scratch > _LARGE:  # if an allocation fails while NumPy waits, XLA aborts
            jax.block_until_ready(pending)
        return self._outline.known.copy(), [np.asarray(result) for result in pending]

    def _unpacked(self, output: Any) -> Any:
        return output.on_host() if hasattr(output, "on_host") else output

    def sampled(
        self, arguments: list[Any], run: Run, seconds: dict[tuple[int, ...], float]
    ) -> list[Any]:
        """A call that adds to `seconds`, by the places of nodes in the stage's `working`."""

        def call() -> list[Any]:
            results = self(arguments, run)
            self.finish()
            return results

        return timing.sampled(self._program, call, seconds)

    def _failure(self, report: np.ndarray, arguments: list[Any]) -> errors.OpError:
        self._trace_checks()
        assert self._checks is not None
        return self._checks[report[0] - 1].error(report[1:])

    def _trace_checks(self) -> None:
        if self._checks is None:  # they hold ops and functions, and so are not stored
            with options.tensorflow_semantics(self._platform):
                self._traced()

    def _sheltered(self, arguments: list[Any], run: Run, thread: int) -> list[Any]:
        watch = stopping.Watch(run)
        number = [constants.put(watch.number, self._sharding) for _ in self._no_watch]

        def call() -> list[Any]:
            pending = holding(self._locks, self._dispatch, arguments, number, thread)
            return jax.block_until_ready(pending)

        if any(lock._is_owned() for lock in self._locks):  # by what a signal has interrupted
            results = call()
        else:
            if not self._outline.asks:
                allocator.give_back_freed_memory()
            results = donation.shelter(call, run.signals.deliver_overdue, watch.stop)
        if watch.reason:
            raise watch.reason
        return results

    def _given(self, arguments: list[Any]) -> list[Any]:
        if self._realigned:
            arguments = list(arguments)
            for index in self._realigned:
                arguments[index] = _aligned(arguments[index])
        return [arguments[index] for index in self._passed]

    def _dispatch(self, arguments: list[Any], watch: list[Any], thread: int) -> list[Any]:
        device = self._sharding
        with jax.enable_x64(True):
            values = [
                c.value if c.device is device else move(c, device) for c, move in self._movers
            ]
            values += self._given(arguments) + self._constants + watch
            if self._scratch > _WORTH_TRYING:
                np.empty(self._scratch, np.uint8)  # fails under `ulimit -v`, as XLA would too late
            try:
                results = donation.call_and_store(self._program, values, self._updated)
            except TypeError:
                if any(c.shape != s for c, (s, _) in zip(self._cells, self._shapes, strict=False)):
                    raise Reshaped from None
                raise
        self._in_flight[thread] = results[-1]
        for cell in self._fresh:
            cell.hold(results.pop(0), device)
        return results


def _checked_size(program: Any, capacity: int) -> int:
    """The bytes that a call allocates. One that failed would lose the variables that it took."""
    if (sizes := program.memory_analysis()) is None:
        return 0
    needed = sizes.temp_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    if not 0 <= needed <= capacity:
        raise out_of_memory(RuntimeError(f"this step needs {needed % 2**64} bytes"))
    return needed


def _aligned(array: np.ndarray) -> np.ndarray:
    is_fit = not array.flags.c_contiguous or alignment.is_aligned(array)
    return array if is_fit else alignment.aligned_copy(array)


def _placed(constant: np.ndarray, sharding: Any) -> constants.Placed:
    try:
        return constants.placed(constant, sharding)
    except jax.errors.JaxRuntimeError as error:
        raise _translated(error) from None


def _copy(argument: Any) -> Any:
    return np.array(argument) if isinstance(argument, np.ndarray | Resident) else argument


def _moved(cell: Cell, device: Any) -> Any:
    cell.end_loan()
    if cell.device is not device:
        # The program may overwrite this buffer, so it must be a copy that nothing else sees.
        cell.hold(constants.put(np.array(cell.value), device).block_until_ready(), device)
    return cell.value


def _copied(cell: Cell, device: Any) -> Any:
    return constants.put(cell.value, device) if cell.is_on_accelerator else cell.read()


def _translated(error: Exception) -> Exception:
    if isinstance(error, errors.OpError | Untraceable):
        return error
    text = str(error).strip()
    if "RESOURCE_EXHAUSTED" in text or "out of memory" in text.lower():
        return out_of_memory(RuntimeError(text.splitlines()[0]))
    return errors.InternalError.of(f"XLA failed: {text}")
