"""From a function's text to its address, through LLVM or the disk cache.

Threads take turns, but for LLVM's long last step, which several may be in at once.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from headrace.base import arithmetic, disk_cache, stopwatch
from headrace.native import target
from headrace.native.code import Function
from headrace.native.target import Target, llvm

_addresses: dict[str, int] = {}
_lock = threading.RLock()
_machine_returned = threading.Condition(_lock)
#: A machine serves one thread at a time.
_idle_machines: dict[Target, list[Any]] = {}
_busy_machines: list[Any] = []
#: Those of unfinished modules. After an interrupt, the collector could free one before its module.
_contexts: set[Any] = set()
_FORK_PATIENCE = 5.0  # seconds, since an interrupt may have left a machine busy


def _hold_still() -> None:
    _lock.acquire()
    _machine_returned.wait_for(lambda: not _busy_machines, _FORK_PATIENCE)


if hasattr(os, "register_at_fork"):  # or a child could inherit LLVM in the middle of its work
    os.register_at_fork(
        before=_hold_still, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@stopwatch.timed(stopwatch.COMPILING)
def compiled(write: Callable[[Function], Any]) -> int:
    """The address of the function whose body `write` emits. It stays valid for ever."""
    return arithmetic.quietly(_loaded)(write)


def _loaded(write: Callable[[Function], Any]) -> int:
    with _lock:
        text, chosen = Function.written_by(write), target.current()
        key = hashlib.sha256(f"{llvm().llvm_version_info}{chosen}{text}".encode()).hexdigest()
        if key in _addresses:
            return _addresses[key]
    name, cache = f"kernel_{key}", disk_cache.users_cache()
    if not (content := cache and cache.get(key)):
        content = assembled(text.replace("@main(", f"@{name}("), chosen)
        if cache:
            cache.put(key, content)
    with _lock:
        if key not in _addresses:
            engine = _engine()
            engine.add_object_file(llvm().ObjectFileRef.from_data(content))
            engine.finalize_object()
            _addresses[key] = engine.get_function_address(name)
        return _addresses[key]


def assembled(text: str, chosen: Target) -> bytes:
    """An object file."""
    with _borrowed(chosen) as machine:
        _contexts.add(context := llvm().create_context())
        with _simplified(llvm().parse_assembly(text, context), machine) as module:
            content = _emitted(module, machine)
        _contexts.remove(context)
        context.close()
        return content


def _simplified(module: Any, machine: Any) -> Any:
    """Vectors and unrolling are in the text, so a few passes are enough."""
    binding = llvm()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    module.verify()
    passes.run(
        module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options())
    )
    return module


def _emitted(module: Any, machine: Any) -> bytes:
    """`emit_object`, outside llvmlite's one lock. No other thread has this context or machine."""
    ffi = llvm().ffi
    emit = ffi.lib.LLVMPY_TargetMachineEmitToMemory
    with ffi.OutputString() as fault:
        if not (buffer := getattr(emit, "_cfn", emit)(machine, module, 1, fault)):
            raise RuntimeError(str(fault))
    start, size = ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer)
    content = ctypes.string_at(start, size)
    ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)
    return content


@contextlib.contextmanager
def _borrowed(chosen: Target) -> Iterator[Any]:
    with _lock:
        idle = _idle_machines.setdefault(chosen, [])
        _busy_machines.append(machine := idle.pop() if idle else _machine(chosen))
    try:
        yield machine
    finally:
        with _lock:
            _busy_machines.remove(machine)
            idle.append(machine)
            _machine_returned.notify_all()


def _machine(chosen: Target) -> Any:
    found = llvm().Target.from_triple(chosen.triple)
    return found.create_target_machine(chosen.cpu, chosen.features, opt=2, jit=True)


@functools.cache
def _engine() -> Any:
    return llvm().create_mcjit_compiler(llvm().parse_assembly(""), _machine(target.current()))
