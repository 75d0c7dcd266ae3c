"""A few numbers that follow from sizes, such as a shape, while a step is traced for any sizes.

They are worked out as generated code's are, on lazy arrays whose elements are symbols. They become
JAX's arrays where they meet data, or where a result is not such a number.
"""

from __future__ import annotations

import contextlib
import functools
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive

from headrace.native.lazy import arrays, nodes, sizes, views
from headrace.native.lazy.sizes import Size
from headrace.runtime.tape.tracer import settled

#: The value of a size.
_size_p = Primitive("size")
_SIZE = jax.core.ShapedArray((), np.int64, weak_type=True)
_size_p.def_abstract_eval(lambda *, size: _SIZE)


@functools.cache
def _introduce_sizes() -> None:
    """Lets a size stand where a Python integer can, as JAX does for its own symbols.

    JAX has no public way to. If it changes, a trace that needs this fails, and is not padded.
    """
    with contextlib.suppress(AttributeError, ImportError):
        from jax._src import core, dtypes

        core.pytype_aval_mappings[Size] = lambda size: _SIZE
        dtypes.register_weak_scalar_type(Size)
        dtypes.python_scalar_types.add(Size)
        dtypes.python_scalar_types_to_dtypes[Size] = dtypes.python_scalar_types_to_dtypes[int]
        dtypes.register_canonicalize_value_handler(Size, None)


class JaxSymbols(sizes.Symbols):
    def __init__(self) -> None:
        super().__init__()
        _introduce_sizes()
        self._are_numbers = False

    def traced(self, size: Size) -> Any:
        return _size_p.bind(size=size)

    def compared(self, size: Size, relation: str, other: Any, result: bool) -> bool:
        """JAX's caches keep sizes, and compare them with whatever lies near in their tables.

        So outside its own trace a size equals nothing else. For JAX it equals a number above one
        only if that is known already. Nor is it a condition that JAX has found two sizes unequal,
        since JAX writes for symbols that may turn out equal.
        """
        if relation in ("==", "!="):
            unequal = result if relation == "!=" else not result
            notes = nodes.trace.get(None)
            if not (notes and notes.symbols is self is getattr(other, "symbols", self)):
                return unequal
            if sys._getframe(2).f_globals["__name__"].startswith("jax."):
                is_known = f"{size}=={other}" in self.conditions
                if relation == "!=" or not (is_known or type(other) is Size or other < 2):
                    return unequal
        return result if self._are_numbers else super().compared(size, relation, other, result)

    def become(self, value_of: Callable[[str], int]) -> None:
        """After the trace: each size is now a number, for the message of a check that failed."""
        self._are_numbers = True
        for text, size in self._sizes.items():
            size.example = value_of(text)

    def number(self, size: Size) -> int:
        is_fixed = self._are_numbers or f"{size.text}=={size.example}" in self.conditions
        return size.example if is_fixed else super().number(size)

    def shown(self, size: Size) -> str:
        return str(size.example) if self._are_numbers else size.text


def told(result: Any, dtype: Any) -> Any:
    """A lazy array as NumPy's or as a `Symbolic`. Unsupported if it is not known."""
    result = settled(result, np.dtype(dtype))
    return result if isinstance(result, np.ndarray) else Symbolic(result)


def lazily(value: Any) -> Any:
    return value.lazy if type(value) is Symbolic else value


def computed(value: Any) -> Any:
    if type(value) is Size:
        return value.dimension_as_value()
    return traced(value)


def traced(value: Any) -> Any:
    """As `computed`, but a lone size stays, since it may be a dimension."""
    if type(value) is not Symbolic:
        return value
    parts = [jnp.asarray(computed(item)).astype(value.dtype) for item in value.items.flat]
    return jnp.stack(parts).reshape(value.shape)


def _applied(
    known: Callable[..., Any], on_data: Callable[..., Any], *given: Any, **options: Any
) -> Any:
    if not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(given)):
        with contextlib.suppress(sizes.Unsupported, KeyError):
            result = known(*jax.tree.map(lazily, given), **options)
            return told(result, result.dtype) if isinstance(result, arrays.Array) else result
    return on_data(*jax.tree.map(computed, given), **options)


def _operator(function: Callable[..., Any]) -> tuple[Any, Any]:
    return (
        lambda x, *others: _applied(function, function, x, *others),
        lambda y, x: _applied(function, function, x, y),
    )


def _method(name: str) -> Any:
    def call(x: Any, *arguments: Any, **options: Any) -> Any:
        return getattr(x, name)(*arguments, **options)

    return lambda *arguments, **options: _applied(call, call, *arguments, **options)


class Symbolic:
    is_known = True

    def __init__(self, lazy: arrays.Array) -> None:
        self.lazy, self.items = lazy, views.known_items(lazy.view_)
        self.shape, self.dtype, self.ndim, self.size = lazy.shape, lazy.dtype, lazy.ndim, lazy.size
        self.tolist, self.item = self.items.tolist, self.items.item

    def __repr__(self) -> str:
        return str(self.tolist())

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.lazy, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        return _applied(getattr(ufunc, method), getattr(jnp, ufunc.__name__), *given, **options)

    def __array_function__(self, called: Any, types: Any, given: Any, options: Any) -> Any:
        return _applied(called, getattr(jnp, called.__name__), *given, **options)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __index__(self) -> int:
        return operator.index(self.item())

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    __add__, __radd__ = _operator(operator.add)
    __sub__, __rsub__ = _operator(operator.sub)
    __mul__, __rmul__ = _operator(operator.mul)
    __truediv__, __rtruediv__ = _operator(operator.truediv)
    __floordiv__, __rfloordiv__ = _operator(operator.floordiv)
    __mod__, __rmod__ = _operator(operator.mod)
    __lt__, __gt__ = _operator(operator.lt)
    __le__, __ge__ = _operator(operator.le)
    __eq__, __ne__ = _operator(operator.eq)[0], _operator(operator.ne)[0]
    __neg__, __getitem__ = _operator(operator.neg)[0], _operator(operator.getitem)[0]
    astype, reshape, ravel = map(_method, ("astype", "reshape", "ravel"))
    sum, prod, max, min, all, any = map(_method, ("sum", "prod", "max", "min", "all", "any"))
