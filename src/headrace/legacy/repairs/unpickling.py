"""Unpickles arrays and plain containers, and nothing that could run code.

A list of allowed names is not enough. `ndarray(shape, object, buffer)` and a dtype's `__setstate__`
each let a file pass its bytes off as pointers, and any object's state can be set. So dtypes are
made by their public constructor, and state is set only on what is known to take it safely.
"""

import argparse
import builtins
import collections
import datetime
import math
import pickle
import types
from typing import Any, ClassVar, NamedTuple, NoReturn

import numpy as np


def _refuse(what: str) -> NoReturn:
    raise ValueError(
        f"np.load reads only arrays and plain containers from a pickle, and this one holds {what}. "
        "Unpickling that can run any code, so pass allow_pickle=True only if you trust the file."
    )


def _text(value: Any) -> Any:
    return value.decode("latin-1") if isinstance(value, bytes) else value


def _data(value: Any, encoding: str = "latin1") -> bytes | bytearray:
    """Bytes, which protocols before 3 spell as text."""
    if encoding != "latin1" or not isinstance(value, str | bytes | bytearray):
        _refuse(f"data given as {type(value).__name__} in {encoding!r}")
    return value.encode("latin-1") if isinstance(value, str) else value


class _ArrayClass(NamedTuple):
    """Names the class, and cannot be called."""

    kind: Any


class _PendingDtype:
    """Stands for a dtype until its state comes."""

    made: Any = None

    def __init__(self, code: Any, align: bool = False, copy: bool = True) -> None:
        self._code = code if isinstance(code, type) else _text(code)

    def finish(self, state: Any) -> Any:
        _, order, subarray, names, fields, size, _, _, *extra = state
        if names is not None:
            types_, offsets = ([fields[name][index] for name in names] for index in (0, 1))
            titles = [fields[name][2] if len(fields[name]) > 2 else None for name in names]
            layout: Any = {"names": list(map(_text, names)), "formats": types_, "offsets": offsets}
            self.made = np.dtype(layout | {"titles": titles, "itemsize": size})
            if self._code is np.record:
                self.made = np.dtype((np.record, self.made))
        elif subarray is not None:
            self.made = np.dtype(subarray)
        elif self._code in ("M8", "m8"):
            unit, count = extra[0][1][:2]
            self.made = np.dtype(f"{_text(order)}{self._code}[{count}{_text(unit)}]")
        else:
            native = np.dtype("O" if self._code in ("O4", "O8") else self._code)
            is_native = native.str.startswith(_text(order))
            self.made = native if is_native else native.newbyteorder(_text(order))
        return self.made


class _Memo(dict[int, Any]):
    def __getitem__(self, key: int) -> Any:
        value = super().__getitem__(key)
        return value.made if isinstance(value, _PendingDtype) else value


def _from_buffer(data: Any, dtype: Any, shape: Any, order: str, axes: Any = None) -> Any:
    flat = np.frombuffer(_data(data), dtype)  # which refuses objects
    return flat.reshape(shape).transpose(axes) if axes else flat.reshape(shape, order=order)  # type: ignore[call-overload]


def _scalar(dtype: Any, data: Any) -> Any:
    if dtype.hasobject:
        _refuse("a record with objects in it")
    return np.frombuffer(_data(data), dtype).copy()[0] if dtype.itemsize else dtype.type()


def _named(module: types.ModuleType, names: str) -> dict[str, Any]:
    return {f"{module.__name__}.{name}": getattr(module, name) for name in names.split()}


_SCALAR_TYPES = {np.record, *np.sctypeDict.values()} - {np.object_}
# The keys are Python 3's and NumPy 2's names. `_canonical` turns the older ones into these.
_ALLOWED: dict[str, Any] = {
    **_named(builtins, "bool bytearray bytes complex float int object range slice str"),
    **_named(builtins, "dict frozenset list set tuple"),
    "builtins.long": int,
    "builtins.unicode": str,
    "builtins.xrange": range,
    **{f"numpy.{kind.__name__}": kind for kind in _SCALAR_TYPES},
    **{
        f"numpy.{kind.__name__}": _ArrayClass(kind) for kind in (np.matrix, np.ndarray, np.recarray)
    },
    **_named(collections, "Counter OrderedDict defaultdict deque"),
    **_named(datetime, "date datetime time timedelta timezone"),
    "_codecs.encode": _data,
    "argparse.Namespace": argparse.Namespace,
    "numpy.MaskedArray": _ArrayClass(np.ma.MaskedArray),
    "numpy._frombuffer": _from_buffer,
    "numpy.dtype": _PendingDtype,
    "numpy.memmap": _ArrayClass(np.ndarray),
    "numpy.scalar": _scalar,
    "types.SimpleNamespace": types.SimpleNamespace,
}
_WITH_ATTRIBUTES = (argparse.Namespace, collections.OrderedDict, types.SimpleNamespace)


def _canonical(module: str, name: str) -> str:
    """Nothing is imported, so which of NumPy's inner modules held a name does not matter."""
    package = module.partition(".")[0]
    return f"{'numpy' if package == 'numpy' else module.replace('__builtin__', 'builtins')}.{name}"


class Unpickler(pickle._Unpickler):
    """The one written in Python, since the other sets any object's state without asking."""

    stack: list[Any]

    def __init__(self, file: Any, encoding: str) -> None:
        super().__init__(file, encoding=encoding)
        self.memo = _Memo()
        self._blank_arrays: dict[int, Any] = {}

    def find_class(self, module: str, name: str) -> Any:
        key = _canonical(module, name)
        if key in ("numpy._reconstruct", "numpy._mareconstruct"):
            return self._blank_array
        if key in ("copy_reg._reconstructor", "copyreg._reconstructor"):
            return self._blank_object
        if key not in _ALLOWED:
            _refuse(f"{module}.{name}")
        return _ALLOWED[key]

    def _blank_array(self, array_class: _ArrayClass, *shape_and_type: Any) -> Any:
        array = np.empty(0, np.int8).view(array_class.kind).copy()
        if np.ma.isMaskedArray(array):
            array.mask = False  # its state fills a mask in, and makes none
        self._blank_arrays[id(array)] = array
        return array

    def _blank_object(self, kind: Any, base: Any, state: Any) -> Any:
        if kind is not argparse.Namespace:
            _refuse(f"an object of {kind}")
        return kind()

    def _set_state(self) -> None:
        state, target = self.stack.pop(), self.stack[-1]
        if isinstance(target, _PendingDtype):
            self.stack[-1] = target.finish(state)
        elif self._blank_arrays.pop(id(target), None) is not None:
            _, shape, dtype, _, items, *_ = state
            if dtype.hasobject and len(items) != math.prod(shape):
                raise pickle.UnpicklingError(f"{len(items)} objects do not fill the shape {shape}.")
            target.__setstate__(state)
        elif type(target) in _WITH_ATTRIBUTES:
            vars(target).update(state)
        else:
            _refuse(f"state for a {type(target).__name__}")

    dispatch: ClassVar[Any] = {**pickle._Unpickler.dispatch, pickle.BUILD[0]: _set_state}
