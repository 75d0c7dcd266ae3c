"""`Tensor`: one output of an operation."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from headrace.base.dtypes import DType
from headrace.base.shapes import Dims, TensorShape, as_shape
from headrace.graph import defaults, dims

if TYPE_CHECKING:
    from headrace.graph.graph import Graph
    from headrace.graph.operation import Operation


class Operand:
    """The operators that tensors and variables share. The op families add them by `overload`."""

    __array_priority__ = 100  # so that `array + tensor` is left to the tensor

    if TYPE_CHECKING:

        def __add__(self, other: Any) -> Tensor: ...
        def __neg__(self) -> Tensor: ...
        def __getitem__(self, key: Any) -> Tensor: ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = __add__
        __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __add__
        __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __add__
        __matmul__ = __rmatmul__ = __lt__ = __le__ = __gt__ = __ge__ = __add__
        __abs__ = __invert__ = __neg__


def overload(operator: str, function: Callable[..., Any]) -> None:
    """Give tensors and variables an operator, such as `"__add__"`."""
    setattr(Operand, operator, function)


class Tensor(Operand):
    """A value that a graph computes. It holds no data: `Session.run` gives that."""

    #: The graph's `edits` when it was found that only a run can give its value.
    is_data_as_of = -1

    def __init__(self, op: Operation, value_index: int, dtype: DType) -> None:
        self.op = op
        self.value_index = value_index
        self.dtype = dtype
        self.dims: Dims = None
        self.folded: np.ndarray | None = None
        self._consumers: list[Operation] = []

    @property
    def graph(self) -> Graph:
        return self.op.graph

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.value_index}"

    @property
    def device(self) -> str:
        return self.op.device

    @property
    def shape(self) -> TensorShape:
        return TensorShape.of(self.dims)

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Add to what is known of the shape. Nothing is checked at run time."""
        wanted = as_shape(shape).as_tuple()
        try:
            self.dims = dims.merge(self.dims, wanted)
        except ValueError as error:
            raise ValueError(
                f"{error}. Shapes are {dims.show(self.dims)} and {dims.show(wanted)}."
            ) from None

    def consumers(self) -> list[Operation]:
        return list(self._consumers)

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        """The value, computed in `session` or the default one."""
        session = defaults.session_for(self.graph, session, "evaluate tensor using `eval()`")
        return session.run(self, feed_dict)

    def __repr__(self) -> str:
        return f"<tf.Tensor '{self.name}' shape={self.shape} dtype={self.dtype.name}>"

    def __str__(self) -> str:
        shape = "" if self.dims is None else f", shape={self.shape}"
        device = f", device={self.device}" if self.device else ""
        return f'Tensor("{self.name}"{shape}, dtype={self.dtype.name}{device})'

    def __copy__(self) -> Tensor:
        return self

    def __bool__(self) -> bool:
        raise TypeError(
            "Using a `tf.Tensor` as a Python `bool` is not allowed: it has no value until it is "
            "run. Write `if t is not None:` to test for a tensor, or branch with tf.cond."
        )

    def __iter__(self) -> Iterator[Tensor]:
        raise TypeError(
            "Tensor objects are only iterable when eager execution is enabled. Use tf.unstack "
            "or tf.map_fn."
        )

    def __len__(self) -> int:
        raise TypeError(
            f"len is not well defined for symbolic Tensors ({self.name}). Use `x.shape[0]`, or "
            "`tf.shape(x)[0]` for a size that is only known at run time."
        )

    def __array__(self, *args: Any, **kwargs: Any) -> np.ndarray:
        raise NotImplementedError(
            f"Cannot convert a symbolic Tensor ({self.name}) to a numpy array. Fetch its value "
            "with Session.run, or use the tf function in place of NumPy's."
        )
