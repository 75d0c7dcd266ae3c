"""`py_func`: calling a Python function in the middle of a graph."""

from __future__ import annotations

import itertools
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.base import errors
from headrace.base.dtypes import DType
from headrace.graph import Array, Namespace, Op
from headrace.graph.building import apply
from headrace.graph.kernels import Context
from headrace.graph.values import to_strings

_SIGNATURE = (
    "(input: Tin, *, token: str, Tin: list[type], Tout: list[type], func: object = None)"
    " -> output: Tout"
)
PyFunc = Op("PyFunc" + _SIGNATURE, host=True, stateful=True, calls_python=True)
PyFuncStateless = Op("PyFuncStateless" + _SIGNATURE, host=True, calls_python=True)

_ERROR_CLASSES: dict[type[Exception], type[errors.OpError]] = {
    ValueError: errors.InvalidArgumentError,
    TypeError: errors.InvalidArgumentError,
    StopIteration: errors.OutOfRangeError,
    MemoryError: errors.ResourceExhaustedError,
    NotImplementedError: errors.UnimplementedError,
    Exception: errors.UnknownError,
}
_C_NAMES = {"float16": "half", "float32": "float", "float64": "double", "object": "string"}
_token_numbers = itertools.count()


def _call(
    xp: Namespace,
    inputs: Sequence[Array],
    *,
    token: str,
    Tout: list[DType],
    context: Context,
    func: Any = None,
) -> list[np.ndarray]:
    if func is None:
        raise errors.InvalidArgumentError.of(
            f"ValueError: callback {token} is not found. A GraphDef does not hold the Python "
            "function of a py_func: build this part of the graph again in this program."
        )
    # The function may change or keep its arguments, so it gets copies.
    arguments = [np.array(value)[()] if not np.ndim(value) else np.array(value) for value in inputs]
    try:
        returned = context.call_program(func, *arguments)
        if returned is None:
            returned = []
        results = [
            _as_array(value)
            for value in (returned if isinstance(returned, list | tuple) else [returned])
        ]
    except Exception as error:
        raise as_op_error(error) from None
    if len(results) != len(Tout):
        raise errors.InvalidArgumentError.of(
            f"{token} returns {len(results)} values, but expects to see {len(Tout)} values. A "
            "list or tuple counts as one value for each item; return an array to give one value."
        )
    return [
        _checked(result, dtype, f"{index}-th value returned by {token}")
        for index, (result, dtype) in enumerate(zip(results, Tout, strict=True))
    ]


def _as_array(value: Any) -> np.ndarray:
    array = np.array(value, order="C")  # a copy: a variable may keep it, and so may the function
    if array.dtype.kind in "SU":
        return np.array(value, dtype=object)  # NumPy's own strings lose trailing NULs
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def as_op_error(error: Exception) -> errors.OpError:
    """What the program's own Python code raised, as the failure of an op."""
    kind = next(ours for theirs, ours in _ERROR_CLASSES.items() if isinstance(error, theirs))
    below_us = error.__traceback__.tb_next if error.__traceback__ else None
    trace = "".join(traceback.format_exception(type(error), error, below_us))
    return kind.of(f"{type(error).__name__}: {error}\n{trace.rstrip()}")


def _checked(result: np.ndarray, dtype: DType, what: str) -> np.ndarray:
    if result.dtype.names or result.dtype.kind in "mM":
        raise errors.InternalError.of(
            f"Unsupported numpy data type {result.dtype} in the {what}. Return plain numbers."
        )
    if not result.size:  # an empty list has no type of its own
        return np.empty(result.shape, dtype.numpy)
    if result.dtype == object:
        for item in result.flat:
            if not isinstance(item, bytes | str):
                raise errors.InternalError.of(
                    f"Unsupported object type {type(item).__name__} in the {what}. Return "
                    "numbers, strings or arrays of them."
                )
        result = to_strings(result)
    if result.dtype != dtype.numpy:
        found, wanted = (_C_NAMES.get(t.name, t.name) for t in (result.dtype, dtype.numpy))
        raise errors.InvalidArgumentError.of(
            f"{what} is {found}, but expects {wanted}. Convert it in the function, as with "
            f"np.asarray(value, {dtype.numpy.name!r}), or change Tout."
        )
    return result


for _op in (PyFunc, PyFuncStateless):
    _op.numpy(_call)
    _op.no_gradient()


def py_func(
    func: Callable[..., Any],
    inp: Sequence[Any],
    Tout: Any,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """Call `func` on the NumPy values of `inp`. Its results have the types in `Tout`.

    A list of types gives a list of tensors, and one type gives one. Their shapes are unknown.
    An empty list gives the operation, if it is stateful.
    """
    if not callable(func):
        raise ValueError(f"Expected func to be callable, got func of type {type(func)}")
    several = isinstance(Tout, list | tuple)
    op = PyFunc if stateful else PyFuncStateless
    token = f"pyfunc_{next(_token_numbers)}"
    attrs = {"token": token, "Tout": Tout if several else [Tout], "func": func}
    call = apply(op, [inp], attrs, name)
    if stateful and not call.outputs:
        return call
    return list(call.outputs) if several else call.outputs[0]


def numpy_function(
    func: Callable[..., Any], inp: Sequence[Any], Tout: Any, name: str | None = None
) -> Any:
    """`py_func`, under its later name."""
    return py_func(func, inp, Tout, name=name)
