"""From a function's text to its address, through LLVM or the disk cache."""

from __future__ import annotations

import functools
import hashlib
import os
import threading
from collections.abc import Callable
from typing import Any

from headrace.base import arithmetic, disk_cache, stopwatch
from headrace.native import target
from headrace.native.code import Function
from headrace.native.target import Target, llvm

_addresses: dict[str, int] = {}
_lock = threading.RLock()

if hasattr(os, "register_at_fork"):  # or a child could inherit LLVM in the middle of its work
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@stopwatch.timed(stopwatch.COMPILING)
def compiled(write: Callable[[Function], Any]) -> int:
    """The address of the function whose body `write` emits. It stays valid for ever."""
    with _lock:
        return arithmetic.quietly(_loaded)(write)


def _loaded(write: Callable[[Function], Any]) -> int:
    text, chosen = Function.written_by(write), target.current()
    key = hashlib.sha256(f"{llvm().llvm_version_info}{chosen}{text}".encode()).hexdigest()
    if key not in _addresses:
        name, cache = f"kernel_{key}", disk_cache.users_cache()
        if not (content := cache and cache.get(key)):
            content = assembled(text.replace("@main(", f"@{name}("), chosen)
            if cache:
                cache.put(key, content)
        engine = _engine()
        engine.add_object_file(llvm().ObjectFileRef.from_data(content))
        engine.finalize_object()
        _addresses[key] = engine.get_function_address(name)
    return _addresses[key]


def assembled(text: str, chosen: Target) -> bytes:
    """An object file."""
    return _machine(chosen).emit_object(_simplified(text, chosen))


def _simplified(text: str, chosen: Target) -> Any:
    """Vectors and unrolling are in the text, so a few passes are enough."""
    binding, machine = llvm(), _machine(chosen)
    module = binding.parse_assembly(text)
    module.triple, module.data_layout = chosen.triple, str(machine.target_data)
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    module.verify()
    passes.run(
        module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options())
    )
    return module


@functools.cache
def _machine(chosen: Target) -> Any:
    found = llvm().Target.from_triple(chosen.triple)
    return found.create_target_machine(chosen.cpu, chosen.features, opt=2, jit=True)


@functools.cache
def _engine() -> Any:
    machine = _machine.__wrapped__(target.current())  # an engine takes its machine over
    return llvm().create_mcjit_compiler(llvm().parse_assembly(""), machine)
