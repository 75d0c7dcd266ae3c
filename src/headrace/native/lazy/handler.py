"""The one function through which XLA calls programs, by its foreign function interface.

A call has a key as its only attribute, and scratch memory as its last result. No address is in it,
so it means the same in any process that has entered programs under that key. XLA's threads flush
denormals, as the pool's do.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.native import code, compiler, memory, target
from headrace.native.code import INT
from headrace.native.kernels import address_of
from headrace.native.lazy import machine
from headrace.native.lazy.program import Binding
from headrace.native.translator import routine

#: The places below are those of this version of xla/ffi/api/c_api.h. An XLA that no longer keeps
#: to it refuses the handler.
_VERSION = 0, 3
# Words of XLA_FFI_CallFrame.
_EXTENSION, _API, _ARGUMENT_COUNT, _ARGUMENTS = 1, 2, 7, 9
_RESULT_COUNT, _RESULTS, _ATTRIBUTES = 12, 14, 20
# Of XLA_FFI_Metadata_Extension, XLA_FFI_Metadata, XLA_FFI_Buffer, XLA_FFI_Scalar and XLA_FFI_Api.
_KIND, _METADATA, _VERSIONS, _DATA, _VALUE, _CREATE_ERROR = 1, 3, 3, 3, 1, 6
_ASKS_FOR_METADATA, _RESOURCE_EXHAUSTED = 1, 8
_COMPLAINT = np.frombuffer(b"Out of memory in generated code.\0", np.uint8)

_ALIGNMENT = 64
_SYMBOL = "headrace_entries"
_CHAINS = 1024
#: The first entry of each chain, and then the complaint's address.
_table = np.array([0] * _CHAINS + [address_of(_COMPLAINT)])
# An entry's words. It goes on with the address of each binding's, and a zero.
_KEY, _NEXT, _BINDINGS = range(3)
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


@routine
def _handle(frame: Any, table: Any) -> Any:
    extension = _words(frame[_EXTENSION])
    if frame[_EXTENSION] and extension[_KIND:].view(np.int32)[0] == _ASKS_FOR_METADATA:
        version = _words(extension[_METADATA])[_VERSIONS:].view(np.int32)
        version[0], version[1] = _VERSION
        return 0
    key = _words(_words(_words(frame[_ATTRIBUTES])[0])[_VALUE])[0]
    entry = table[key % _CHAINS]
    while _words(entry)[_KEY] != key:
        entry = _words(entry)[_NEXT]
    room = _place_of(frame, frame[_ARGUMENT_COUNT] + frame[_RESULT_COUNT] - 1)
    at, place_of = _BINDINGS, functools.partial(_place_of, frame)
    while _words(entry)[at]:
        bound = _words(_words(entry)[at])
        if not machine.run_bound(bound, room + -room % _ALIGNMENT, place_of):
            return 0
        at += 1
    error = memory.stack(4, INT)
    error[0], error[1], error[2], error[3] = 32, 0, table[_CHAINS], _RESOURCE_EXHAUSTED
    return memory.invoke(_words(frame[_API])[_CREATE_ERROR], error)


def _write(function: code.Function) -> Any:
    function.declarations[f"@{_SYMBOL} = external global i64"] = None
    return _handle(memory.arguments(), memory.Pointer(f"@{_SYMBOL}", INT))


def address() -> int:
    target.llvm().add_symbol(_SYMBOL, address_of(_table))
    return compiler.compiled(_write)


def scratch_bytes(bindings: Sequence[Binding]) -> int:
    return max(binding.scratch for binding in bindings) + _ALIGNMENT


def enter(key: int, bindings: Sequence[Binding]) -> None:
    """A call with that key runs them in turn, until one does not give up, as the last must not.

    One thread at a time may enter them.
    """
    bound = [np.frombuffer(binding.words, INT) for binding in bindings]
    entry = np.array([key, _table[key % _CHAINS], *map(address_of, bound), 0])
    _kept.append((entry, bound, bindings))
    _table[key % _CHAINS] = address_of(entry)
