"""`int(a)`, `float(a)` and `"%f" % a` for an array of one element, which NumPy 2.4 refuses."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

from headrace.legacy.own_code import is_own_namespace
from headrace.legacy.repairs import report

_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
_FLAGS_OFFSET = 21 * ctypes.sizeof(ctypes.c_void_p)  # of tp_flags in PyTypeObject


def _lenient(today: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def convert(array: Any) -> Any:
        if array.ndim and array.size == 1 and is_own_namespace(sys._getframe(1).f_globals):
            report("float(array)", "only an array without axes converts now; taking the element")
            array = array.__array__().reshape(())
        return today(array)

    return convert


def restore(numpy: Any) -> None:
    """These methods are slots in C, which only `setattr` updates: the class is opened for it."""
    if numpy.lib.NumpyVersion(numpy.__version__) < "2.4.0":
        return
    owner = numpy.ndarray
    flags = ctypes.c_ulong.from_address(id(owner) + _FLAGS_OFFSET)
    if flags.value != owner.__flags__:  # an interpreter with another layout
        return
    flags.value &= ~_IMMUTABLE_TYPE
    try:
        for name in ("__int__", "__float__"):
            setattr(owner, name, _lenient(getattr(owner, name)))
    finally:
        flags.value |= _IMMUTABLE_TYPE
