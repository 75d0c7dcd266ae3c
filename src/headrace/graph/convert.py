"""Constants, and turning other things into tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.graph import values
from headrace.graph.defaults import get_default_graph
from headrace.graph.registry import Op
from headrace.graph.tensor import Tensor

Const = Op("Const(*, value: tensor, dtype: type) -> output: dtype")
Const.shape(lambda *, value: value.shape)
Const.kernel(lambda xp, *, value: value)

_CONVERTERS: list[tuple[int, Any, Callable[..., Any]]] = []


def constant(
    value: Any,
    dtype: Any = None,
    shape: Any = None,
    name: str | None = "Const",
    verify_shape: bool = False,
) -> Tensor:
    """A tensor with a fixed value. One too short for `shape` is padded with its last element."""
    wanted = None if dtype is None else dtypes.as_dtype(dtype).base_dtype
    try:
        array = values.to_array(value, wanted)
    except NotImplementedError:
        raise TypeError(
            "List of Tensors when single Tensor expected: tf.constant takes plain values. Use "
            "tf.convert_to_tensor, tf.stack or tf.fill."
        ) from None
    if shape is not None:
        array = values.fitted(array, shape, verify_shape)
    array.flags.writeable = False
    graph = get_default_graph()
    attrs = {"value": array, "dtype": wanted or dtypes.as_dtype(array.dtype)}
    tensor = graph.add_op(Const, graph.scope_name(name or "Const"), (), attrs).outputs[0]
    tensor.folded = array
    return tensor


def register_tensor_conversion_function(
    base_type: Any, conversion_func: Callable[..., Any], priority: int = 100
) -> None:
    """Let `conversion_func(value, dtype, name, as_ref)` convert instances of `base_type`.

    Lower priorities go first. It may decline by returning NotImplemented.
    """
    kinds = base_type if isinstance(base_type, tuple) else (base_type,)
    if not all(isinstance(kind, type) for kind in kinds):
        raise TypeError("base_type must be a type or a tuple of types.")
    if not callable(conversion_func):
        raise TypeError("conversion_func must be callable.")
    _CONVERTERS.append((priority, base_type, conversion_func))
    _CONVERTERS.sort(key=lambda entry: entry[0])


def convert_to_tensor(
    value: Any,
    dtype: Any = None,
    name: str | None = None,
    preferred_dtype: Any = None,
    dtype_hint: Any = None,
) -> Tensor:
    """`value` as a tensor. It must have `dtype`; the two hints apply only where they can."""
    return convert(value, dtype, name, preferred_dtype or dtype_hint)


def convert(
    value: Any,
    dtype: Any = None,
    name: str | None = None,
    preferred: Any = None,
    as_ref: bool = False,
) -> Tensor:
    wanted = None if dtype is None else dtypes.as_dtype(dtype)
    if isinstance(value, Tensor):
        tensor = value
    elif wanted is None and preferred is not None:
        try:
            return convert(value, preferred, name, as_ref=as_ref)
        except (TypeError, ValueError):
            return convert(value, None, name, as_ref=as_ref)
    else:
        tensor = _converted(value, wanted, name, as_ref)
    if wanted is not None and wanted.base_dtype is not tensor.dtype.base_dtype:
        raise ValueError(
            f"Tensor conversion requested dtype {wanted.name} for Tensor with dtype "
            f"{tensor.dtype.name}: {tensor!r}. Convert it with tf.cast."
        )
    return tensor


def _converted(value: Any, dtype: DType | None, name: str | None, as_ref: bool) -> Tensor:
    if type(value) not in (int, float, np.ndarray):
        for _, base_type, function in _CONVERTERS:
            if isinstance(value, base_type):
                tensor = function(value, dtype=dtype, name=name, as_ref=as_ref)
                if tensor is not NotImplemented:
                    return tensor
    return constant(value, dtype, name=name)


def convert_n_to_tensor(
    values: Sequence[Any], dtype: Any = None, name: str | None = None, preferred_dtype: Any = None
) -> list[Tensor]:
    return [
        convert(value, dtype, name and f"{name}_{index}", preferred_dtype)
        for index, value in enumerate(values)
    ]


def is_tensor(x: Any) -> bool:
    """Whether `x` is a tensor, or a variable or sparse value made of them."""
    return isinstance(getattr(x, "dtype", None), DType) and hasattr(x, "graph")
