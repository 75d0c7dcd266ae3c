"""`Array`: a view that acts as NumPy's arrays do, in as much as generated code can."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from headrace.native import elementwise
from headrace.native.lazy import building, views
from headrace.native.lazy.nodes import Shape, View
from headrace.native.lazy.sizes import Size, Unsupported, same

#: The functions that it has besides the elementwise ones, by NumPy's names.
FUNCTIONS: dict[str, Callable[..., Any]] = {}
_INDEX = np.dtype("int64")


def function(implementation: Callable[..., Any]) -> Callable[..., Any]:
    FUNCTIONS[implementation.__name__.strip("_")] = implementation
    return implementation


def view_of(operand: Any, dtype: Any = None) -> View:
    dtype = None if dtype is None else np.dtype(dtype)
    if isinstance(operand, Array):
        view = operand.view_
        return (
            view
            if dtype is None or dtype == operand.dtype
            else building.apply("cast", dtype, [view])
        )
    if type(operand) in (int, float) and dtype is not None:
        return building.constant(np.asarray(operand, dtype))
    array = np.asarray(operand)
    if array.dtype.hasobject:
        return view_of(Array(building.constant(array, _INDEX)), dtype)
    return building.constant(array if dtype is None else array.astype(dtype, copy=False))


def _promotable(operand: Any) -> Any:
    if type(operand) in (int, float, Size):
        return float if type(operand) is float else int
    dtype = operand.dtype if isinstance(operand, Array) else np.asarray(operand).dtype
    return _INDEX if dtype.hasobject else dtype


def common_type(*operands: Any) -> np.dtype:
    kinds = map(_promotable, operands)
    return np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds))


def applied(ufunc: np.ufunc, *operands: Any) -> Array:
    name = ufunc.__name__
    if name in FUNCTIONS:
        return FUNCTIONS[name](*operands)
    *taken, result = ufunc.resolve_dtypes((*map(_promotable, operands), None))
    if len(set(taken)) > 1 or not elementwise.takes(name, taken[0]):
        raise Unsupported(f"there is no {name} of {taken}")
    inputs = [view_of(operand, taken[0]) for operand in operands]
    exponent = views.items(inputs[1]) if name == "power" else None
    if exponent is not None and not exponent.ndim and exponent in (1, 2, 3, 4):
        return functools.reduce(operator.mul, [Array(inputs[0])] * int(exponent))
    return Array(building.apply(name, result, inputs))


def number(operand: Any) -> Any:
    """An integer or a size."""
    if isinstance(operand, Array | np.ndarray):
        operand = operand.item()
    return operand if type(operand) is Size else operator.index(operand)


def shape_of(sizes: Any) -> Shape:
    if isinstance(sizes, Array | np.ndarray):
        sizes = sizes.tolist()
    return tuple(map(number, sizes if isinstance(sizes, Sequence) else [sizes]))


def _operator(ufunc: np.ufunc) -> tuple[Any, Any]:
    return lambda x, y: applied(ufunc, x, y), lambda y, x: applied(ufunc, x, y)


def _method(name: str) -> Any:
    return lambda *arguments, **options: FUNCTIONS[name](*arguments, **options)


class Array:
    __slots__ = "dtype", "shape", "view_"

    def __init__(self, view: View) -> None:
        self.view_, self.shape, self.dtype = view, view.shape, view.node.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def real(self) -> Array:
        return self

    @property
    def T(self) -> Array:
        return self.transpose()

    @property
    def is_known(self) -> bool:
        """Whether it is a few numbers that follow from sizes."""
        return views.items(self.view_) is not None

    def tolist(self) -> Any:
        return views.known_items(self.view_).tolist()

    def item(self) -> Any:
        return views.known_items(self.view_).item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __index__(self) -> int:
        return operator.index(self.item())

    def __len__(self) -> int:
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return views.known_items(self.view_).astype(self.dtype).astype(dtype or self.dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        return applied(ufunc, *operands) if method == "__call__" and not options else NotImplemented

    def __array_function__(self, called: Any, types: Any, arguments: Any, options: Any) -> Any:
        return FUNCTIONS[called.__name__](*arguments, **options)

    __add__, __radd__ = _operator(np.add)
    __sub__, __rsub__ = _operator(np.subtract)
    __mul__, __rmul__ = _operator(np.multiply)
    __truediv__, __rtruediv__ = _operator(np.divide)
    __floordiv__, __rfloordiv__ = _operator(np.floor_divide)
    __mod__, __rmod__ = _operator(np.remainder)
    __pow__, __rpow__ = _operator(np.power)
    __matmul__, __rmatmul__ = _operator(np.matmul)
    __and__, __rand__ = _operator(np.bitwise_and)
    __or__, __ror__ = _operator(np.bitwise_or)
    __xor__, __rxor__ = _operator(np.bitwise_xor)
    __lshift__, __rlshift__ = _operator(np.left_shift)
    __rshift__, __rrshift__ = _operator(np.right_shift)
    __lt__, __gt__ = _operator(np.less)
    __le__, __ge__ = _operator(np.less_equal)
    __eq__, __ne__ = _operator(np.equal)[0], _operator(np.not_equal)[0]

    def __neg__(self) -> Array:
        return applied(np.negative, self)

    def __abs__(self) -> Array:
        return applied(np.absolute, self)

    def __invert__(self) -> Array:
        return applied(np.invert, self)

    sum, prod, max, min = map(_method, ("sum", "prod", "max", "min"))
    all, any, argmax, argmin = map(_method, ("all", "any", "argmax", "argmin"))
    ravel, swapaxes, clip, launcher = map(_method, ("ravel", "swapaxes", "clip", "launcher"))

    def astype(self, dtype: Any) -> Array:
        return Array(view_of(self, dtype))

    def conj(self) -> Array:
        return self

    def transpose(self, *axes: Any) -> Array:
        order = shape_of(axes[0] if len(axes) == 1 else axes) or range(self.ndim)[::-1]
        return Array(views.transposed(self.view_, order))

    def reshape(self, *sizes: Any) -> Array:
        shape = shape_of(sizes[0] if len(sizes) == 1 else sizes)
        given = math.prod(size for size in shape if size != -1)
        shape = tuple(self.size // given if size == -1 else size for size in shape)
        if math.prod(shape) != self.size:
            raise ValueError("The shape has another number of elements.")
        if same(self.size, 0):
            return Array(View(view_of(0, self.dtype).node, shape, (0,) * len(shape)))
        return Array(building.reshaped(self.view_, shape))

    def __getitem__(self, key: Any) -> Array:
        key = [_key_item(item) for item in (key if isinstance(key, tuple) else [key])]
        listed = [place for place, item in enumerate(key) if isinstance(item, Array)]
        if not listed:
            return Array(views.indexed(self.view_, key))
        first, count = listed[0], len(listed)
        others = key[:first] + key[first + count :]
        if not all(isinstance(item, slice) for item in others):
            raise Unsupported("arrays are mixed with other indices")
        rest = Array(
            views.indexed(self.view_, [*key[:first], *[slice(None)] * count, *key[first + count :]])
        )
        sizes = rest.shape[first : first + count]
        within = [
            FUNCTIONS["where"](i < 0, i + n, i) for i, n in zip(key[first:], sizes, strict=False)
        ]
        merged = rest.reshape([*rest.shape[:first], math.prod(sizes), *rest.shape[first + count :]])
        return Array(building.taken(merged.view_, flat_index(within, sizes).view_, first))


def flat_index(positions: Sequence[Any], sizes: Shape) -> Array:
    total = Array(view_of(positions[0], _INDEX if len(positions) > 1 else None))
    for position, size in zip(positions[1:], sizes[1:], strict=True):
        total = total * size + position
    return total


def _key_item(item: Any) -> Any:
    if isinstance(item, slice):
        return slice(*(x if x is None else number(x) for x in (item.start, item.stop, item.step)))
    if item is None or item is ...:
        return item
    if isinstance(item, Array | np.ndarray | list):
        item = Array(view_of(item))
        if item.dtype.kind not in "iu":
            raise Unsupported("an index is a mask")
        if item.ndim or not item.is_known:
            return item
    return number(item)
