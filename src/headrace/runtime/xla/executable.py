"""One segment, compiled for one signature."""

from __future__ import annotations

import time
from typing import Any

import jax
import numpy as np

from headrace.base import dtypes, errors
from headrace.runtime import calls
from headrace.runtime.ir import Value, walk
from headrace.runtime.run import Event, Run
from headrace.runtime.segment import Segment, Untraceable
from headrace.runtime.state import Cell
from headrace.runtime.xla import backends, options
from headrace.runtime.xla.namespace import Check, is_concrete
from headrace.runtime.xla.tracer import FOLD_LIMIT, Tracer, tensorflow_semantics


class Executable:
    """Takes the segment's variables, updates them in place, and gives its outputs.

    The program's arguments are the written variables, the other variables, the inputs that are
    not built in, and the large constants. Its results are the written variables, the outputs that
    were not known while tracing, and the report of the checks, if there are any.
    """

    def __init__(self, segment: Segment, arguments: list[Any]) -> None:
        self._segment = segment
        self._sharding = sharding = backends.sharding(segment.device, segment.replicas)
        written = {cell: None for node in segment.nodes for cell in node.written}
        updated = [cell for cell in written if cell.initialized]
        self._cells = updated + [c for c in segment.cells if c.initialized and c not in written]
        self._written = list(written)
        self._locks = [cell.lock for cell in sorted(segment.cells, key=lambda cell: cell.rank)]
        self._passed = [
            index
            for index, argument in enumerate(arguments)
            if argument is not None and index not in segment.by_value
        ]
        self._checks: list[Check] = []
        large = _large_constants(segment)
        with tensorflow_semantics():
            self._constants = [jax.device_put(segment.constants[v], sharding) for v in large]
            shapes = [(cell.shape, cell.dtype.numpy) for cell in self._cells]
            shapes += [(arguments[i].shape, arguments[i].dtype) for i in self._passed]
            shapes += [(constant.shape, constant.dtype) for constant in self._constants]
            abstract = [jax.ShapeDtypeStruct(*shape, sharding=sharding) for shape in shapes]
            function = jax.jit(
                lambda *values: self._trace(values, arguments, large),
                donate_argnums=range(len(updated)),
                keep_unused=True,
                out_shardings=sharding,
            )
            traced = function.trace(*abstract)
            try:
                self._program = options.compile_program(
                    traced, segment.nodes, self._largest, segment.device.platform
                )
            except Exception as error:
                raise _translated(error) from None

    def _trace(
        self, values: tuple[Any, ...], arguments: list[Any], large: list[Value]
    ) -> list[Any]:
        segment = self._segment
        mesh = getattr(self._sharding, "mesh", None)
        tracer = Tracer(segment.constants, segment.device.platform, mesh=mesh)
        xp = tracer.xp
        xp.variables = dict(zip(self._cells, values, strict=False))
        tracer.values.update(zip(segment.inputs, map(_copy, arguments), strict=True))
        passed = [segment.inputs[index] for index in self._passed] + large
        tracer.values.update(zip(passed, values[len(self._cells) :], strict=True))
        tracer.run(segment.nodes)

        outputs = [tracer.get(value) for value in segment.outputs]
        leaves, self._structure = jax.tree.flatten(outputs)
        self._known = [leaf if is_concrete(leaf) else None for leaf in leaves]
        self._computed = [index for index, leaf in enumerate(self._known) if leaf is None]
        self._is_plain = all(
            output is not None and value.dtype is not dtypes.variant
            for output, value in zip(outputs, segment.outputs, strict=True)
        )
        self._written = [cell for cell in self._written if cell in xp.variables]
        self._written.sort(key=lambda cell: not cell.initialized)
        self._initializes = any(not cell.initialized for cell in self._written)
        self._checks, self._largest = xp.checks, xp.largest_array
        results = [leaves[index] for index in self._computed]
        if self._checks or not results:  # a run waits on a result that no other thread can take
            results.append(xp.status.report)
        return [xp.variables[cell] for cell in self._written] + results

    def __call__(self, arguments: list[Any], run: Run) -> list[Any]:
        start = time.time() if run.events is not None else 0.0
        try:
            pending = self._dispatch(arguments)
            is_awaited = run.awaits_updates or self._checks or self._computed
            results = [np.asarray(result) for result in pending] if is_awaited else []
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            raise _translated(error) from None
        if self._checks and (failed := results[-1][0]):
            raise self._checks[failed - 1].error(results[-1][1:])
        outputs = self._known.copy()
        for index, result in zip(self._computed, results, strict=False):
            outputs[index] = result
        if run.events is not None:
            run.events.append(Event("xla", self._segment.nodes, start, time.time()))
        if self._is_plain:
            return outputs
        return [_on_host(output) for output in jax.tree.unflatten(self._structure, outputs)]

    def _dispatch(self, arguments: list[Any]) -> list[Any]:
        device, held = self._sharding, 0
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
                if self._initializes:
                    for cell, value in zip(self._written, results, strict=False):
                        cell.hold(value, device)
                else:
                    for cell, value in zip(self._written, results, strict=False):
                        cell.value = value
        finally:
            for lock in self._locks[:held]:
                lock.release()
        return results[len(self._written) :]


def _copy(argument: Any) -> Any:
    """A value that is built into the program must not change with the array that was fed."""
    return argument.copy() if argument is not None and argument.size <= FOLD_LIMIT else argument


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
