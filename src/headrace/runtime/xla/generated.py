"""Calling generated code from a CPU's XLA program; see `Namespace.generated`."""

from __future__ import annotations

import contextvars
import functools
import hashlib
import pickle
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from headrace.base import arithmetic, logging
from headrace.native import code
from headrace.native.lazy import arrays, handler, nodes
from headrace.native.lazy.program import Binding, Program
from headrace.native.lazy.sizes import Unsupported
from headrace.runtime.tape.namespace import LazyNamespace

_TARGET = "headrace_generated"
_entering = threading.Lock()


class _Slot(NamedTuple):
    """It stands for an array."""

    shape: tuple[int, ...]
    dtype: np.dtype


class Callee:
    """A function's code, for certain arguments. Its pickle has only the recipe for that."""

    def __init__(self, recipe: bytes) -> None:
        self._recipe = recipe
        function, arguments = pickle.loads(recipe)
        bindings: list[Binding] = []
        for is_direct in (False, True):
            context = contextvars.copy_context()
            context.run(nodes.trace.set, notes := nodes.Trace(is_direct=is_direct))
            binding, self.results = context.run(_traced, function, arguments)
            bindings.append(binding)
            if not notes.checks:
                break
        else:
            raise Unsupported("a check may fail")
        self.scratch = _Slot((handler.scratch_bytes(bindings),), code.BYTE)
        digest = hashlib.sha256(recipe + repr((self.results, self.scratch)).encode()).digest()
        #: It covers all that an XLA program has assumed of the code.
        self.key = int.from_bytes(digest[:8], signed=True)
        with _entering:
            handler.enter(self.key, bindings)

    def __reduce__(self) -> tuple[Any, ...]:
        return _made_again, (self._recipe, self.key)


def _traced(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """The program's binding, and a slot for each of its results."""
    xp = LazyNamespace()
    slots = [(at, each) for at, each in enumerate(arguments) if type(each) is _Slot]
    given = {at: nodes.Given(slot.dtype, slot.shape) for at, slot in slots}
    lazy = [arrays.Array(given[at].whole) if at in given else x for at, x in enumerate(arguments)]
    if (results := function(xp, *lazy)) is NotImplemented:
        raise Unsupported("the function declines")
    views = [arrays.view_of(result) for result in jax.tree.leaves(results)]
    binding = Program(list(given.values()), views, {}, xp.checks).bind(())
    assert binding is not None
    if [at for at, _ in binding.results] != list(range(len(given), len(given) + len(views))):
        raise Unsupported("a result needs no work")
    return binding, jax.tree.map(lambda result: _Slot(result.shape, result.dtype), results)


@functools.cache
def _is_registered() -> bool:
    capsule = jax.ffi.pycapsule(handler.address())
    try:
        jax.ffi.register_ffi_target(_TARGET, capsule, platform="cpu")
    except jax.errors.JaxRuntimeError as error:
        logging.warning("Compiling without generated code, which this JAX refuses: %s", error)
        return False
    return True


@functools.cache
def _callee(recipe: bytes) -> Callee | None:
    with _entering:
        if not _is_registered():
            return None
    try:
        return arithmetic.flushing(Callee)(recipe)
    except Unsupported:
        return None


def _made_again(recipe: bytes, key: int) -> Callee:
    callee = _callee(recipe)
    if callee is None or callee.key != key:
        raise LookupError("its generated code needs other memory here")
    return callee


def _is_array(argument: Any) -> bool:
    return isinstance(argument, jax.Array | np.ndarray)


def called(function: Callable[..., Any], arguments: Sequence[Any], callees: set[Callee]) -> Any:
    """The function's results, or NotImplemented. It adds to `callees`."""
    operands = list(filter(_is_array, arguments))
    if not all(code.is_supported(operand.dtype) for operand in operands):
        return NotImplemented
    described = [_Slot(x.shape, np.dtype(x.dtype)) if _is_array(x) else x for x in arguments]
    if (callee := _callee(pickle.dumps((function, described)))) is None:
        return NotImplemented
    callees.add(callee)
    slots, structure = jax.tree.flatten(callee.results, lambda part: type(part) is _Slot)
    shapes = [jax.ShapeDtypeStruct(*slot) for slot in (*slots, callee.scratch)]
    call = jax.ffi.ffi_call(_TARGET, shapes, vmap_method="sequential")
    *results, _ = call(*operands, key=np.int64(callee.key))
    return jax.tree.unflatten(structure, results)
