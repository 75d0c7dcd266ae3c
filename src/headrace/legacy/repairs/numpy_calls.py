"""NumPy's functions as of 1.16. Each calls today's, and steps in only where that raises."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from headrace.legacy.repairs import report
from headrace.legacy.repairs.scalars import argument

NINF, NZERO, PZERO = -np.inf, -0.0, 0.0
cast: dict[Any, Any] = {
    kind: lambda x, kind=kind: np.asarray(x).astype(kind) for kind in np.sctypeDict.values()
}
cast |= {code: cast[np.dtype(code).type] for code in np.typecodes["All"]}
cast |= {name: cast[kind] for name, kind in np.sctypeDict.items()}

_array = np.array  # bound now, since a program's patch may call the function that it replaces
_Function = Callable[..., Any]


def alen(a: Any) -> int:
    return len(np.atleast_1d(a))


def asfarray(a: Any, dtype: Any = np.float64) -> Any:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def asscalar(a: Any) -> Any:
    return a.item()


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> Any:
    return np.isin(ar1, ar2, assume_unique, invert).ravel()


def msort(a: Any) -> Any:
    return np.sort(a, axis=0)


def _on_failure(name: str, today: _Function, retry: _Function) -> _Function:
    """`today`, or else `retry(today, error, ...)`, which gives NotImplemented if it cannot help."""

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return today(*args, **kwargs)
        except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
            result = retry(today, error, *args, **kwargs)
            if result is NotImplemented:
                raise
            return result

    call.__name__, call.__qualname__, call.__doc__ = today.__name__, name, today.__doc__
    return call


def _is_ragged(error: Exception) -> bool:
    return "inhomogeneous shape" in str(error) or "Cannot convert a symbolic" in str(error)


def _is_nested(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _objects(value: Any) -> np.ndarray:
    """An array of objects, with as many axes as all of `value` agrees on."""
    report("numpy.array", "ragged lists and tensors are refused now; making an array of objects")
    sizes, items = [], [value]
    while items and all(map(_is_nested, items)) and len({len(item) for item in items}) == 1:
        sizes.append(len(items[0]))
        items = [part for item in items for part in item]
    return np.fromiter(items, object, len(items)).reshape(sizes)


def _convert(today: _Function, error: Exception, *args: Any, **kwargs: Any) -> Any:
    if not args:
        return NotImplemented
    value, dtype = args[0], args[1] if len(args) > 1 else kwargs.get("dtype")
    if "Unable to avoid copy" in str(error):
        report("numpy.array(copy=False)", "it forbids a copy now; copying where one is needed")
        return today(*args, **kwargs | {"copy": None})
    if isinstance(error, OverflowError) and "out of bounds for" in str(error):
        report("numpy.array(dtype=)", "integers out of range are refused now; wrapping them")
        return today(_array(value).astype(dtype), *args[1:], **kwargs)
    if _is_ragged(error) and _is_nested(value) and (dtype is None or np.dtype(dtype) == object):
        return today(_objects(value), *args[1:], **kwargs)
    return NotImplemented


def _as_array(value: Any) -> Any:
    return asanyarray(value) if isinstance(value, list | tuple) else value


def _convert_all(today: _Function, error: Exception, *args: Any, **kwargs: Any) -> Any:
    if not _is_ragged(error):
        return NotImplemented
    return today(*map(_as_array, args), **{key: _as_array(item) for key, item in kwargs.items()})


def _join(today: _Function, error: Exception, *args: Any, **kwargs: Any) -> Any:
    if not args or not isinstance(args[0], Iterable):
        return NotImplemented
    if _is_ragged(error) and _is_nested(args[0]):
        return today([_as_array(part) for part in args[0]], *args[1:], **kwargs)
    if 'must be passed as a "sequence"' in str(error):
        report(f"numpy.{today.__name__}", "it refuses iterators now; making a list")
        return today(list(args[0]), *args[1:], **kwargs)
    return NotImplemented


def _reshape(today: _Function, error: Exception, *args: Any, **kwargs: Any) -> Any:
    if _is_ragged(error) and args and _is_nested(args[0]):
        return today(_as_array(args[0]), *args[1:], **kwargs)
    if "newshape" not in kwargs and "a" not in kwargs:
        return NotImplemented
    report("numpy.reshape(newshape=)", "the keyword was removed; passing it by position")
    given = [kwargs.pop(name) for name in ("a", "newshape") if name in kwargs]
    return today(*args, *given, **kwargs)


def _sum(today: _Function, error: Exception, *args: Any, **kwargs: Any) -> Any:
    if "np.sum(generator)" in str(error):
        report("numpy.sum", "it refuses generators now; using Python's sum")
        return sum(args[0])
    if _is_ragged(error) and args and _is_nested(args[0]):
        return today(_as_array(args[0]), *args[1:], **kwargs)
    return NotImplemented


def _linspace(today: _Function, error: Exception, *args: Any, **kwargs: Any) -> Any:
    count = args[2] if len(args) > 2 else kwargs.pop("num", None)
    if not isinstance(count, float | np.floating):
        return NotImplemented
    report("numpy.linspace", "it refuses a float as the count now; truncating it")
    return today(*args[:2], int(count), *args[3:], **kwargs)


def _arange(today: _Function, error: Exception, *args: Any, **kwargs: Any) -> Any:
    return today(*(argument(bound, float) for bound in args), **kwargs)


def _fromstring(
    today: _Function,
    error: Exception,
    string: Any,
    dtype: Any = float,
    count: int = -1,
    sep: str = "",
) -> Any:
    if sep:
        return NotImplemented
    report("numpy.fromstring", "its binary mode was removed; using numpy.frombuffer")
    data = string.encode("latin-1") if isinstance(string, str) else string
    return np.frombuffer(data, dtype, count).copy()


def _print_options(today: _Function, error: Exception, *args: Any, **kwargs: Any) -> Any:
    if str(kwargs.get("threshold")) != "nan":
        return NotImplemented
    report("numpy.set_printoptions", "it refuses a threshold of nan now; using no threshold")
    return today(*args, **kwargs | {"threshold": np.inf})


def _saving(today: _Function) -> _Function:
    """Converts first: a save that fails halfway has already written to the file."""

    def save(file: Any, *args: Any, **kwargs: Any) -> None:
        today(file, *map(_as_array, args), **{key: _as_array(v) for key, v in kwargs.items()})

    save.__name__ = save.__qualname__ = today.__name__
    return save


arange = _on_failure("arange", np.arange, _arange)
array = _on_failure("array", np.array, _convert)
asanyarray = _on_failure("asanyarray", np.asanyarray, _convert)
asarray = _on_failure("asarray", np.asarray, _convert)
choice = _on_failure("choice", np.random.choice, _convert_all)
column_stack = _on_failure("column_stack", np.column_stack, _join)
concatenate = _on_failure("concatenate", np.concatenate, _join)
dstack = _on_failure("dstack", np.dstack, _join)
fromstring = _on_failure("fromstring", np.fromstring, _fromstring)
hstack = _on_failure("hstack", np.hstack, _join)
linspace = _on_failure("linspace", np.linspace, _linspace)
permutation = _on_failure("permutation", np.random.permutation, _convert_all)
reshape = _on_failure("reshape", np.reshape, _reshape)
save, savez, savez_compressed = map(_saving, (np.save, np.savez, np.savez_compressed))
set_printoptions = _on_failure("set_printoptions", np.set_printoptions, _print_options)
shape = _on_failure("shape", np.shape, _convert_all)
stack = _on_failure("stack", np.stack, _join)
sum_ = _on_failure("sum_", np.sum, _sum)
vstack = _on_failure("vstack", np.vstack, _join)
