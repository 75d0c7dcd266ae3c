"""Gives NumPy back the aliases that it had in TensorFlow 1's time."""

from __future__ import annotations

import importlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Each removed name, and the name that the same thing has today.
_REMOVED = {
    "complex": "builtins.complex",
    "float": "builtins.float",
    "int": "builtins.int",
    "object": "builtins.object",
    "str": "builtins.str",
    "unicode": "builtins.str",
    "bool8": "numpy.bool_",
    "cfloat": "numpy.complex128",
    "complex_": "numpy.complex128",
    "float_": "numpy.float64",
    "int0": "numpy.intp",
    "longfloat": "numpy.longdouble",
    "singlecomplex": "numpy.complex64",
    "string_": "numpy.bytes_",
    "uint0": "numpy.uintp",
    "unicode_": "numpy.str_",
    "Inf": "numpy.inf",
    "Infinity": "numpy.inf",
    "infty": "numpy.inf",
    "PINF": "numpy.inf",
    "NAN": "numpy.nan",
    "NaN": "numpy.nan",
    "alltrue": "numpy.all",
    "cumproduct": "numpy.cumprod",
    "mat": "numpy.asmatrix",
    "product": "numpy.prod",
    "round_": "numpy.round",
    "row_stack": "numpy.vstack",
    "sometrue": "numpy.any",
    "trapz": "numpy.trapezoid",
    "typeDict": "numpy.sctypeDict",
}
_REMOVED_VALUES: dict[str, Any] = {
    "NINF": float("-inf"),
    "NZERO": -0.0,
    "PZERO": 0.0,
    "asscalar": lambda a: a.item(),
}


def restore_removed_names(numpy: Any) -> None:
    """Answer for the names on request only, so `from numpy import *` and `dir` stay as they are."""
    numpy_getattr = numpy.__getattr__

    def get_attribute(name: str) -> Any:
        if name in _REMOVED:
            module, _, current_name = _REMOVED[name].partition(".")
            return getattr(importlib.import_module(module), current_name)
        if name in _REMOVED_VALUES:
            return _REMOVED_VALUES[name]
        if name == "math":
            return importlib.import_module("math")
        return numpy_getattr(name)

    numpy.__getattr__ = get_attribute
