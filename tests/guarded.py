"""Runs generated code on arrays that touch an unreadable page, so that a stray access crashes."""

import contextlib
import ctypes
import functools
import itertools
import math
import mmap
import operator

import numpy as np
import pytest

from headrace.native import kernels, pool
from headrace.native.lazy import layout, program
from headrace.runtime.tape import variants

_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def fenced_bytes(size, at_end):
    """Bytes between two such pages, against the second or the first."""
    room = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    whole = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
    for page in (0, room + mmap.PAGESIZE):
        assert _protect(whole.ctypes.data + page, mmap.PAGESIZE, 0) == 0
    return whole[mmap.PAGESIZE + (room - size) * at_end :][:size]


def fenced(array, at_end=True):
    copy = fenced_bytes(array.nbytes, at_end).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


_immortal = []


def fenced_strings(strings):
    """An array of strings that each end at such a page, but for the zero that Python adds."""
    made = []
    for string in strings:
        size = bytes.__basicsize__ + len(string)
        _immortal.append(copy := fenced_bytes(size, at_end=True))
        ctypes.memmove(copy.ctypes.data, id(string), size)
        ctypes.c_ssize_t.from_address(copy.ctypes.data).value = 1 << 30  # its count of references
        made.append(ctypes.cast(copy.ctypes.data, ctypes.py_object).value)
    return np.fromiter(made, object, len(made))


class _Words(bytes):
    """A kernel's arguments, which can carry a function."""


@contextlib.contextmanager
def guarding():
    """Each kernel gets such copies of its arrays, with the page after and before them in turns."""
    bound, run, turns = kernels.kernel.bound, pool.run, {}

    def with_copies(self, arguments, options):
        at_end = next(turns.setdefault(self, itertools.cycle([True, False])))
        arrays = {id(a): a for a in arguments if type(a) is np.ndarray and not a.dtype.hasobject}
        bound(self, arguments, options)  # for its refusals
        copies = {key: fenced(array, at_end) for key, array in arrays.items()}
        address, entry, words = bound(self, [copies.get(id(a), a) for a in arguments], options)

        def copying_back(function, *given):
            before = {key: copy.tobytes() for key, copy in copies.items()}
            result = function(*given)
            for key, array in arrays.items():
                if copies[key].tobytes() != before[key]:
                    array[...] = copies[key]
            return result

        words = _Words(words)
        words.around = copying_back
        return address, functools.partial(copying_back, entry), words

    def run_and_copy_back(address, words, *sizes):
        return getattr(words, "around", operator.call)(run, address, words, *sizes)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels.kernel, "bound", with_copies)
        patch.setattr(pool, "run", run_and_copy_back)
        patch.setattr(pool, "WORTH_SPREADING", math.inf)
        yield


@contextlib.contextmanager
def guarding_programs(any_size=True):
    """The same for the arrays of lazy programs, and for each of their intermediate results.

    With `any_size`, a program leaves all its sizes open. It gives the outcome of each call.
    """
    call, turns, held, calls = program.Program.call, itertools.cycle([True, False]), [], []

    def laid_out(sizes):
        held.append(pieces := [fenced_bytes(size, next(turns)) for size in sizes])
        return [*(piece.ctypes.data for piece in pieces), 0]

    def with_copies(self, binding, arrays, scratch):
        at_end = len(calls) % 2 == 0
        copies = [None if array is None else fenced(array, at_end) for array in arrays]
        calls.append(is_done := call(self, binding, tuple(copies), scratch))
        for array, copy in zip(arrays, copies, strict=True):
            if array is not None and copy.tobytes() != array.tobytes():
                array[...] = copy
        return is_done

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(program.Program, "call", with_copies)
        patch.setattr(layout, "laid_out", laid_out)
        patch.setattr(layout.Scratch, "take", lambda self, size: (None, 0, 0))
        patch.setattr(layout.Pieces, "give_back", lambda self, piece: None)
        if any_size:
            patch.setattr(variants, "varies", lambda history: True)
        yield calls


@contextlib.contextmanager
def counting_programs():
    """It gives a list of those that are made."""
    make, made = program.Program.__init__, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(program.Program, "__init__", lambda *given: made.append(make(*given)))
        yield made
