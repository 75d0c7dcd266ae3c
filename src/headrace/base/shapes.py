"""Static shapes: what is known of a tensor's shape before it runs."""

from __future__ import annotations

import importlib
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, overload

from headrace.base.dtypes import DType

Dims = tuple[int | None, ...] | None
"""A shape as plain data: None for an unknown rank, and None for each unknown size."""


def _size(value: Any) -> int | None:
    """Validates one dimension, and gives it as plain data."""
    if value is None:
        return None
    if type(value) is int:
        size = value
    elif isinstance(value, Dimension):
        return value._value
    elif isinstance(value, DType):
        raise TypeError(f"Cannot convert {value} to Dimension")
    else:
        size = int(value)
        if not isinstance(value, (str, bytes)) and size != value:
            raise ValueError(f"Ambiguous dimension: {value}")
    if size < 0:
        raise ValueError(f"Dimension {size} must be >= 0")
    return size


def _arithmetic(function: Callable[[int, int], int]) -> Callable[[Dimension, Any], Dimension]:
    def method(self: Dimension, other: Any) -> Dimension:
        try:
            size = _size(other)
        except (TypeError, ValueError):
            return NotImplemented  # lets a tensor or a list answer instead
        if self._value is None or size is None:
            return Dimension(None)
        return Dimension(function(self._value, size))

    return method


def _ordering(function: Callable[[int, int], bool]) -> Callable[[Dimension, Any], bool | None]:
    def method(self: Dimension, other: Any) -> bool | None:
        size = _size(other)
        return None if self._value is None or size is None else function(self._value, size)

    return method


class Dimension:
    """The size of one axis. Arithmetic on an unknown size is unknown, and comparisons give None."""

    __slots__ = ("_value",)

    def __init__(self, value: Any) -> None:
        self._value = _size(value)

    @property
    def value(self) -> int | None:
        return self._value

    def is_compatible_with(self, other: Any) -> bool:
        size = _size(other)
        return self._value is None or size is None or self._value == size

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Dimensions {self} and {other} are not compatible")

    def merge_with(self, other: Any) -> Dimension:
        self.assert_is_compatible_with(other)
        return Dimension(other if self._value is None else self._value)

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __rsub__ = _arithmetic(lambda right, left: left - right)
    __floordiv__ = __div__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(lambda right, left: left // right)
    __mod__ = _arithmetic(operator.mod)
    __rmod__ = _arithmetic(lambda right, left: left % right)
    __lt__ = _ordering(operator.lt)
    __le__ = _ordering(operator.le)
    __gt__ = _ordering(operator.gt)
    __ge__ = _ordering(operator.ge)

    def __truediv__(self, other: Any) -> Dimension:
        raise _no_true_division(self, other)

    def __rtruediv__(self, other: Any) -> Dimension:
        raise _no_true_division(other, self)

    def __eq__(self, other: object) -> Any:
        try:
            size = _size(other)
        except (TypeError, ValueError):
            return NotImplemented
        return None if self._value is None or size is None else self._value == size

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        return equal if equal is None or equal is NotImplemented else not equal

    def __index__(self) -> int:
        if self._value is None:
            raise TypeError(
                "__int__ returned non-int (type NoneType): this dimension is not known until the "
                "graph runs. Use tf.shape(tensor)[axis] for its size at run time."
            )
        return self._value

    __int__ = __index__

    def __reduce__(self) -> tuple[Any, ...]:
        return Dimension, (self._value,)

    def __repr__(self) -> str:
        return f"Dimension({self._value})"

    def __str__(self) -> str:
        return "?" if self._value is None else str(self._value)


def _no_true_division(left: Any, right: Any) -> TypeError:
    return TypeError(
        f"unsupported operand type(s) for /: '{type(left).__name__}' and "
        f"'{type(right).__name__}', please use // instead"
    )


def _dims(value: Any) -> Dims:
    """Validates a shape, and gives it as plain data."""
    if value is None:
        return None
    if isinstance(value, TensorShape):
        return value._sizes
    if not isinstance(value, (tuple, list)):
        if hasattr(value, "unknown_rank"):  # a TensorShapeProto
            if value.unknown_rank:
                return None
            return tuple(None if dim.size == -1 else _size(dim.size) for dim in value.dim)
        try:
            value = iter(value)
        except TypeError:
            return (_size(value),)
    return tuple([_size(size) for size in value])


class TensorShape:
    """A shape whose rank, or any of whose sizes, may be unknown."""

    __slots__ = ("_sizes",)

    def __init__(self, dims: Any) -> None:
        self._sizes = _dims(dims)

    @staticmethod
    def of(dims: Dims) -> TensorShape:
        """Wraps plain data that is known to be valid."""
        shape = object.__new__(TensorShape)
        shape._sizes = dims
        return shape

    def as_tuple(self) -> Dims:
        return self._sizes

    def as_list(self) -> list[int | None]:
        if self._sizes is None:
            raise ValueError(
                "as_list() is not defined on an unknown TensorShape. Give the tensor a shape with "
                "set_shape, or use tf.shape for its shape at run time."
            )
        return list(self._sizes)

    def as_proto(self) -> Any:
        # The schemas are a layer above this one, and cost a protobuf import.
        proto = importlib.import_module("headrace.formats.protos").TensorShapeProto()
        if self._sizes is None:
            proto.unknown_rank = True
        for size in self._sizes or ():
            proto.dim.add(size=-1 if size is None else size)
        return proto

    @property
    def rank(self) -> int | None:
        return None if self._sizes is None else len(self._sizes)

    ndims = rank

    @property
    def dims(self) -> list[Dimension] | None:
        return None if self._sizes is None else [Dimension(size) for size in self._sizes]

    _dims = dims  # programs read this private name

    def is_fully_defined(self) -> bool:
        return self._sizes is not None and None not in self._sizes

    def num_elements(self) -> int | None:
        sizes: Any = self._sizes
        return math.prod(sizes) if self.is_fully_defined() else None

    def is_compatible_with(self, other: Any) -> bool:
        mine, theirs = self._sizes, _dims(other)
        if mine is None or theirs is None:
            return True
        return len(mine) == len(theirs) and all(
            a is None or b is None or a == b for a, b in zip(mine, theirs, strict=True)
        )

    def merge_with(self, other: Any) -> TensorShape:
        """Combines what two descriptions of one shape know."""
        other = as_shape(other)
        if self._sizes is None:
            return other
        if other._sizes is None:
            return self
        if not self.is_compatible_with(other):
            raise ValueError(f"Shapes {self} and {other} are not compatible")
        pairs = zip(self._sizes, other._sizes, strict=True)
        return TensorShape.of(tuple(b if a is None else a for a, b in pairs))

    def most_specific_compatible_shape(self, other: Any) -> TensorShape:
        """Keeps only what two shapes agree on."""
        mine, theirs = self._sizes, _dims(other)
        if mine is None or theirs is None or len(mine) != len(theirs):
            return TensorShape.of(None)
        pairs = zip(mine, theirs, strict=True)
        return TensorShape.of(tuple(a if a == b else None for a, b in pairs))

    def concatenate(self, other: Any) -> TensorShape:
        mine, theirs = self._sizes, _dims(other)
        return TensorShape.of(None if mine is None or theirs is None else mine + theirs)

    __add__ = concatenate

    def __radd__(self, other: Any) -> TensorShape:
        return as_shape(other).concatenate(self)

    def with_rank(self, rank: int | None) -> TensorShape:
        if rank is not None:
            self.assert_has_rank(rank)
        return unknown_shape(rank) if self._sizes is None else self

    def with_rank_at_least(self, rank: int) -> TensorShape:
        if self._sizes is not None and len(self._sizes) < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        if self._sizes is not None and len(self._sizes) > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}")
        return self

    def assert_has_rank(self, rank: int) -> None:
        if self.rank not in (None, rank):
            raise ValueError(f"Shape {self} must have rank {rank}")

    def assert_same_rank(self, other: Any) -> None:
        other = as_shape(other)
        if self.rank is not None and other.rank not in (None, self.rank):
            raise ValueError(f"Shapes {self} and {other} must have the same rank")

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Shapes {self} and {other} are incompatible")

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined")

    def __bool__(self) -> bool:
        return self._sizes is not None

    def __len__(self) -> int:
        if self._sizes is None:
            raise ValueError("Cannot take the length of shape with unknown rank.")
        return len(self._sizes)

    def __iter__(self) -> Iterator[Dimension]:
        if self._sizes is None:
            raise ValueError("Cannot iterate over a shape with unknown rank.")
        return map(Dimension, self._sizes)

    @overload
    def __getitem__(self, key: int) -> Dimension: ...
    @overload
    def __getitem__(self, key: slice) -> TensorShape: ...
    def __getitem__(self, key: int | slice) -> Dimension | TensorShape:
        if not isinstance(key, slice):
            try:
                return Dimension(None if self._sizes is None else self._sizes[key])
            except IndexError:
                raise IndexError(
                    f"list index out of range: shape {self} has no axis {key}"
                ) from None
        if self._sizes is not None:
            return TensorShape.of(self._sizes[key])
        if key.step is not None:
            raise ValueError("Steps are not yet handled in a slice of a shape with unknown rank")
        start = key.start or 0
        if key.stop is None or start < 0 or key.stop < 0:
            return unknown_shape()
        return unknown_shape(key.stop - start)

    def __eq__(self, other: object) -> bool:
        try:
            theirs = _dims(other)
        except (TypeError, ValueError):
            return NotImplemented
        # An unknown size equals only itself: two shapes that each have one may differ.
        return self._sizes is theirs or (self._sizes == theirs and self.is_fully_defined())

    def __ne__(self, other: object) -> bool:
        try:
            theirs = _dims(other)
        except (TypeError, ValueError):
            return NotImplemented
        if self._sizes is None or theirs is None:
            raise ValueError("The inequality of unknown TensorShapes is undefined.")
        return not self.__eq__(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (self._sizes,)

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"

    def __str__(self) -> str:
        if self._sizes is None:
            return "<unknown>"
        return str(self._sizes).replace("None", "?")


def as_shape(shape: Any) -> TensorShape:
    return shape if isinstance(shape, TensorShape) else TensorShape(shape)


def as_dimension(value: Any) -> Dimension:
    return value if isinstance(value, Dimension) else Dimension(value)


def dimension_value(dimension: Any) -> int | None:
    """An int or None, from either of them or from a `Dimension`."""
    return dimension.value if isinstance(dimension, Dimension) else dimension


def dimension_at_index(shape: TensorShape, index: int) -> Dimension:
    """The `Dimension` of an axis, which is unknown if the rank is."""
    return shape[index]


def unknown_shape(rank: int | None = None, *, ndims: int | None = None) -> TensorShape:
    """A shape with no known size. `ndims` is the old name of `rank`."""
    if rank is None:
        rank = ndims
    return TensorShape.of(None if rank is None else (None,) * rank)


def scalar() -> TensorShape:
    return TensorShape.of(())


def vector(length: Any) -> TensorShape:
    return TensorShape([length])


def matrix(rows: Any, cols: Any) -> TensorShape:
    return TensorShape([rows, cols])
