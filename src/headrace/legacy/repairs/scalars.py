"""What NumPy 2 has changed about single numbers, which only a patch of its classes restores."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

from headrace.legacy.own_code import is_own_namespace
from headrace.legacy.repairs import report

_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
_FLAGS_OFFSET = 21 * ctypes.sizeof(ctypes.c_void_p)  # of tp_flags in PyTypeObject
_OPERATORS = ("add", "sub", "mul", "floordiv", "mod", "pow", "lshift")


def _lenient(today: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def convert(array: Any) -> Any:
        if array.ndim and array.size == 1 and is_own_namespace(sys._getframe(1).f_globals):
            report("float(array)", "only an array without axes converts now; taking the element")
            array = array.__array__().reshape(())
        return today(array)

    return convert


def _widening(today: Callable[..., Any], wide: Any) -> Callable[..., Any]:
    def operate(number: Any, other: Any, *modulus: Any) -> Any:
        if type(other) is int and is_own_namespace(sys._getframe(1).f_globals):
            report("numpy.uint8 + int", "small integers wrap round now; computing in int64")
            return getattr(wide(number), today.__name__)(other, *modulus)
        return today(number, other, *modulus)

    return operate


def _patch(owner: type, methods: dict[str, Any]) -> None:
    """These methods are slots in C, which only `setattr` updates: the class is opened for it."""
    flags = ctypes.c_ulong.from_address(id(owner) + _FLAGS_OFFSET)
    if flags.value != owner.__flags__:  # an interpreter with another layout
        return
    flags.value &= ~_IMMUTABLE_TYPE
    try:
        for name, method in methods.items():
            setattr(owner, name, method)
    finally:
        flags.value |= _IMMUTABLE_TYPE


def restore(numpy: Any) -> None:
    # `sum(labels)` and `pixel * 255`, which were computed in int64.
    names = [f"__{side}{name}__" for name in _OPERATORS for side in ("", "r")]
    for kind in (numpy.int8, numpy.uint8, numpy.int16, numpy.uint16):
        _patch(kind, {name: _widening(getattr(kind, name), numpy.int64) for name in names})
    # `int(a)`, `float(a)` and `"%f" % a` for an array of one element.
    if numpy.lib.NumpyVersion(numpy.__version__) >= "2.4.0":
        owner = numpy.ndarray
        _patch(owner, {name: _lenient(getattr(owner, name)) for name in ("__int__", "__float__")})
