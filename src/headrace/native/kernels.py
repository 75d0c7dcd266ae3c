"""`kernel`: a Python function, run as machine code on NumPy's arrays."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.native import compiler, memory
from headrace.native.code import DOUBLE, INT, Function
from headrace.native.translator import routine

#: Where an array object keeps the address of its elements.
DATA_OFFSET = object.__basicsize__
BYTES_OFFSET = bytes.__basicsize__ - 1
_SIGNATURE = ctypes.c_int64, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64
#: The second holds Python's lock.
Entry, LockedEntry = ctypes.CFUNCTYPE(*_SIGNATURE), ctypes.PYFUNCTYPE(*_SIGNATURE)
_word_at = ctypes.c_int64.from_address
# The words of Python's objects and of NumPy's arrays, whose layouts are part of their C interfaces.
_DATA, _ITEMS, _BYTES = DATA_OFFSET // 8, tuple.__basicsize__ // 8, BYTES_OFFSET // 8
_TYPE, _LENGTH, _RANK, _SHAPE, _DTYPE, _FLAGS = (_DATA + word for word in (-1, 0, 1, 2, 5, 6))
_CONTIGUOUS = 1
_TYPES = np.array([id(kind) for kind in (np.ndarray, float, np.float64, np.float32)])


def address_of(array: np.ndarray) -> int:
    return _word_at(id(array) + DATA_OFFSET).value


@routine
def _pack(arguments: Any, types: Any) -> Any:
    """Bytes with two words of room for each item of a tuple, and then its dtype or type."""
    count = arguments[_LENGTH]
    packed = memory.external("PyBytes_FromStringAndSize", INT, 0, 24 * count)
    if not packed:
        return 0
    words = memory.at(packed, INT)[_BYTES:]
    kinds, used = words[2 * count :], 0
    for at in range(count):
        item = memory.at(arguments[_ITEMS + at], INT)
        kinds[at] = kind = item[_TYPE]
        if kind == types[0]:
            kinds[at] = item[_DTYPE] if item.view(np.int32)[2 * _FLAGS] & _CONTIGUOUS else 0
            words[used], words[used + 1] = item[_DATA], 1
            used += 1
            for axis in range(item.view(np.int32)[2 * _RANK]):
                words[used] *= memory.at(item[_SHAPE], INT)[axis]
        elif (kind == types[1]) | (kind == types[2]) | (kind == types[3]):
            words[used] = memory.external("PyFloat_AsDouble", DOUBLE, item).view(INT)
        else:
            words[used] = memory.external("PyLong_AsLongLong", INT, item)
        used += 1
    return packed


@functools.cache
def _packer() -> Callable[[tuple[Any, ...]], bytes]:
    """In Python, packing the arguments would take longer than most kernels do."""
    address = compiler.compiled(lambda f: _pack(memory.at(f.start, INT), memory.arguments()))
    entry = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_int64, ctypes.py_object)(address)
    types = ctypes.c_int64(address_of(_TYPES))
    return functools.partial(entry, types)


def _kind_of(argument: Any) -> Any:
    if type(argument) is not np.ndarray:
        return type(argument) if id(type(argument)) in _TYPES else int
    if not argument.flags.c_contiguous:
        raise TypeError("Generated code takes contiguous arrays.")
    return argument.dtype


def _is_lasting(argument: Any) -> bool:
    if type(argument) is np.ndarray:
        return argument.dtype is np.dtype(argument.dtype.char)
    return type(argument).__module__ in ("builtins", "numpy")


class Later(NamedTuple):
    """The address that `compile(*arguments)` will give. A program compiles all of its at once."""

    compile: Callable[..., int]
    arguments: tuple[Any, ...] = ()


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
        self.may_fail = function.__annotations__.get("return") != "None"
        self._entry = LockedEntry if holds_python else Entry
        self._forms: dict[Any, tuple[int, Any]] = {}

    def __call__(self, *arguments: Any, **options: Any) -> int:
        _, entry, words = self.bound(arguments, options)
        return entry(words, 0, 0)

    def bound(self, arguments: Sequence[Any], options: dict[str, Any]) -> tuple[int, Any, bytes]:
        """Its address for these arguments, that as a function, and the words to call it with."""
        words = _packer()(tuple(arguments))
        if (
            form := self._forms.get(key := (words[16 * len(arguments) :], *options.items()))
        ) is None:
            kinds = list(map(_kind_of, arguments))
            if (form := self._forms.get(plain := (*kinds, *options.items()))) is None:
                address = self.address(kinds, **options)
                form = self._forms[plain] = address, self._entry(address)
            # The key has the addresses of types and dtypes. Only NumPy's own are there for good.
            if all(map(_is_lasting, arguments)):
                self._forms[key] = form
        return form[0], form[1], words

    def address(self, kinds: Sequence[Any], **options: Any) -> int:
        """`kinds` has a dtype for each array, which takes two words, and each number's type."""
        return compiler.compiled(functools.partial(self.write, kinds, options))

    def entry(self, **options: Any) -> Later:
        """Its address, if all that it takes are integers."""
        return Later(self._with_integers, tuple(options.items()))

    def _with_integers(self, *options: tuple[str, Any]) -> int:
        count = self._body.function.__code__.co_argcount - 2 * self._is_ranged
        return self.address([int] * count, **dict(options))

    def write(
        self, kinds: Sequence[Any], options: dict[str, Any], function: Function, first: int = 0
    ) -> Any:
        """Its arguments begin at that word."""
        words, given, place = memory.arguments(), [], first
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
