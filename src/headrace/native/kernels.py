"""`kernel`: a Python function, run as machine code on NumPy's arrays."""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.native import compiler, memory
from headrace.native.code import DOUBLE, Function
from headrace.native.translator import routine

#: Where an array object keeps the address of its elements.
DATA_OFFSET = object.__basicsize__
_SIGNATURE = ctypes.c_int64, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64
#: The second holds Python's lock.
Entry, LockedEntry = ctypes.CFUNCTYPE(*_SIGNATURE), ctypes.PYFUNCTYPE(*_SIGNATURE)
_word_at = ctypes.c_int64.from_address
_DOUBLE, _WORD = struct.Struct("d"), struct.Struct("q")


def address_of(array: np.ndarray) -> int:
    return _word_at(id(array) + DATA_OFFSET).value


class kernel:
    """Its positional arguments are arrays, integers and floats, and it gives an integer.

    An array must be C-contiguous, and is seen flat, as a `Pointer` with a `len`. An object array
    holds int64 addresses. It is compiled for each set of dtypes and of keyword-only arguments. If
    it names `start` and `stop` first, it does that part of the work, for `pool.spread`.
    """

    def __init__(self, function: Callable[..., Any], holds_python: bool = False) -> None:
        functools.update_wrapper(self, function)
        self._body = routine(function)
        self._is_ranged = function.__code__.co_varnames[:2] == ("start", "stop")
        self._entry = LockedEntry if holds_python else Entry
        self._forms: dict[Any, tuple[int, Any]] = {}

    def __call__(self, *arguments: Any, **options: Any) -> int:
        _, entry, words = self.bound(arguments, options)
        return entry(words, 0, 0)

    def bound(self, arguments: Sequence[Any], options: dict[str, Any]) -> tuple[int, Any, bytes]:
        """Its address for these arguments, that as a function, and the words to call it with."""
        kinds: list[Any] = []
        words: list[int] = []
        for argument in arguments:
            if type(argument) is np.ndarray:
                if not argument.flags.c_contiguous:
                    raise TypeError("Generated code takes contiguous arrays.")
                kinds.append(argument.dtype)
                words += _word_at(id(argument) + DATA_OFFSET).value, argument.size
            elif isinstance(argument, float | np.floating):
                kinds.append(type(argument))
                words += _WORD.unpack(_DOUBLE.pack(argument))
            else:
                kinds.append(int)
                words.append(argument)
        if (form := self._forms.get(key := (*kinds, *options.items()))) is None:
            address = self.address(kinds, **options)
            form = self._forms[key] = address, self._entry(address)
        return form[0], form[1], struct.pack(f"{len(words)}q", *words)

    def address(self, kinds: Sequence[Any], **options: Any) -> int:
        """`kinds` has a dtype for each array, which takes two words, and each number's type."""
        return compiler.compiled(functools.partial(self.write, kinds, options))

    def write(self, kinds: Sequence[Any], options: dict[str, Any], function: Function) -> Any:
        words, given, place = memory.arguments(), [], 0
        for kind in kinds:
            word = words[place]
            if isinstance(kind, np.dtype):
                word = memory.at(word, np.intp if kind.hasobject else kind)
                word.length = words[place := place + 1]
            elif kind is not int:
                word = word.view(DOUBLE).to(kind)
            given.append(word)
            place += 1
        bounds = [function.start, function.stop] if self._is_ranged else []
        return self._body(*bounds, *given, **options)


def python_kernel(function: Callable[..., Any]) -> kernel:
    """One that holds Python's lock, and so may read and make objects."""
    return kernel(function, holds_python=True)
