"""The one function through which XLA calls programs, by its foreign function interface.

A call has a key as its only attribute, and scratch memory as its last result. No address is in it,
so it means the same in any process that has entered programs under that key. XLA's threads flush
denormals, as the pool's do.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.native import code, compiler, memory, pool, target
from headrace.native.code import INT
from headrace.native.kernels import address_of
from headrace.native.lazy import machine
from headrace.native.lazy.program import Binding
from headrace.native.translator import routine

#: The places below are those of this version of xla/ffi/api/c_api.h. An XLA that no longer keeps
#: to it refuses the handler.
_VERSION = 0, 3
# Words of XLA_FFI_CallFrame.
_EXTENSION, _API, _CONTEXT, _ARGUMENT_COUNT, _ARGUMENTS = 1, 2, 3, 7, 9
_RESULT_COUNT, _RESULTS, _ATTRIBUTES = 12, 14, 20
# Of XLA_FFI_Metadata_Extension, XLA_FFI_Metadata, XLA_FFI_Buffer and XLA_FFI_Scalar.
_KIND, _METADATA, _VERSIONS, _DATA, _VALUE = 1, 3, 3, 3, 1
# Of XLA_FFI_Api.
_CREATE_ERROR, _DESTROY_ERROR, _SCHEDULE = 6, 8, 17
_ASKS_FOR_METADATA, _RESOURCE_EXHAUSTED = 1, 8
_COMPLAINT = np.frombuffer(b"Out of memory in generated code.\0", np.uint8)

_ALIGNMENT = 64
_SYMBOL = "headrace_entries"
_CHAINS = 1024
#: The first entry of each chain, and then these addresses.
_table = np.zeros(_CHAINS + 3, INT)
_MESSAGE, _POOL, _VISIT = range(_CHAINS, len(_table))
# An entry's words. It goes on with the address of each binding's, and a zero.
_KEY, _NEXT, _WORK, _BINDINGS = range(4)
#: All that the table leads to. XLA's threads may outlive the interpreter, so it is never freed.
_kept: list[Any] = [_table, _COMPLAINT]
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_kept))


def _words(address: Any) -> memory.Pointer:
    return memory.at(address, INT)


@routine
def _place_of(frame: Any, index: Any) -> Any:
    """Results are counted after the arguments."""
    count = frame[_ARGUMENT_COUNT]
    listed = frame[_ARGUMENTS] if index < count else frame[_RESULTS] - 8 * count
    return _words(_words(listed)[index])[_DATA]


def _ask(frame: Any, function: int, *fields: Any) -> Any:
    """Calls one of XLA's. Each takes a struct that begins with its size and its extensions."""
    struct = memory.stack(2 + len(fields), INT)
    for place, word in enumerate((8 * struct.length, 0, *fields)):
        struct[place] = word
    return memory.invoke(_words(frame[_API])[function], struct)


@routine
def _send(frame: Any, table: Any, ticket: Any) -> Any:
    error = _ask(frame, _SCHEDULE, frame[_CONTEXT], table[_VISIT], ticket)
    if error:
        _ask(frame, _DESTROY_ERROR, error)
    return error == 0


@routine
def _run(frame: Any, bindings: Any) -> Any:
    """Whether any has run to its end."""
    room = _place_of(frame, frame[_ARGUMENT_COUNT] + frame[_RESULT_COUNT] - 1)
    at, place_of = 0, functools.partial(_place_of, frame)
    while bindings[at]:
        if not machine.run_bound(_words(bindings[at]), room + -room % _ALIGNMENT, place_of):
            break
        at += 1
    return bindings[at] != 0


@routine
def _handle(frame: Any, table: Any) -> Any:
    extension = _words(frame[_EXTENSION])
    if frame[_EXTENSION] and extension[_KIND:].view(np.int32)[0] == _ASKS_FOR_METADATA:
        version = _words(extension[_METADATA])[_VERSIONS:].view(np.int32)
        version[0], version[1] = _VERSION
        return 0
    key = _words(_words(_words(frame[_ATTRIBUTES])[0])[_VALUE])[0]
    entry, state = table[key % _CHAINS], _words(table[_POOL])
    while _words(entry)[_KEY] != key:
        entry = _words(entry)[_NEXT]
    pool.invite(state, _words(entry)[_WORK], functools.partial(_send, frame, table))
    has_run = _run(frame, _words(entry)[_BINDINGS:])
    pool.dismiss(state)
    return 0 if has_run else _ask(frame, _CREATE_ERROR, table[_MESSAGE], _RESOURCE_EXHAUSTED)


def _visit(ticket: memory.Pointer, table: memory.Pointer) -> None:
    pool.visit(_words(table[_POOL]), ticket.address)


def _compiled(body: Callable[[memory.Pointer, memory.Pointer], Any]) -> int:
    """`body(argument, table)` as a C function of one pointer. The cache keeps its code."""

    def write(function: code.Function) -> Any:
        function.declarations[f"@{_SYMBOL} = external global i64"] = None
        return body(memory.arguments(), memory.Pointer(f"@{_SYMBOL}", INT))

    return compiler.compiled(write)


def address() -> int:
    target.llvm().add_symbol(_SYMBOL, address_of(_table))
    _table[_MESSAGE:] = address_of(_COMPLAINT), pool.handle()[1], _compiled(_visit)
    return _compiled(_handle)


def scratch_bytes(bindings: Sequence[Binding]) -> int:
    return max(binding.scratch for binding in bindings) + _ALIGNMENT


def enter(key: int, bindings: Sequence[Binding]) -> None:
    """A call with that key runs them in turn, until one does not give up, as the last must not.

    One thread at a time may enter them.
    """
    bound = [np.frombuffer(binding.words, INT) for binding in bindings]
    entry = np.array([key, _table[key % _CHAINS], bindings[0].work, *map(address_of, bound), 0])
    _kept.append((entry, bound, bindings))
    _table[key % _CHAINS] = address_of(entry)
