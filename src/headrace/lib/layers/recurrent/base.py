"""What a recurrent cell is, and the shapes of its state."""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import Any

from headrace.base import nest
from headrace.base.dtypes import DType
from headrace.base.shapes import Dimension, TensorShape, as_shape
from headrace.graph import Tensor, constant_value, convert_to_tensor, is_tensor, name_scope
from headrace.lib.layers.base import BaseLayer, parts
from headrace.lib.layers.scoped import Layer
from headrace.lib.variables import VariableScope, get_variable_scope, variable_scope
from headrace.ops import array

ASSERT_LIKE_RNNCELL_ERROR_REGEXP = "is not an RNNCell"


class LSTMStateTuple(collections.namedtuple("LSTMStateTuple", ["c", "h"])):
    """An LSTM's state: its memory `c` and its last output `h`."""

    __slots__ = ()

    @property
    def dtype(self) -> DType:
        if self.c.dtype != self.h.dtype:
            raise TypeError(f"Inconsistent internal state: {self.c.dtype} vs {self.h.dtype}")
        return self.c.dtype


def assert_like_rnncell(cell_name: str, cell: Any) -> None:
    """Raise TypeError unless `cell` has all that the loops use. It need not be an `RNNCell`."""

    def has(name: str) -> bool:
        return hasattr(type(cell), name) or hasattr(cell, name)  # a property may not work yet

    faults = [f"it has no '{name}'" for name in ("output_size", "state_size") if not has(name)]
    if not has("zero_state") and not has("get_initial_state"):
        faults.append("it has no 'zero_state'")
    if not callable(cell):
        faults.append("it is not callable")
    if isinstance(cell, type):
        faults = ["it is a class: make an instance of it"]
    if faults:
        hint = " Stack several cells with MultiRNNCell." if isinstance(cell, list | tuple) else ""
        raise TypeError(
            f"The argument {cell_name!r} ({cell}) is not an RNNCell: {', '.join(faults)}.{hint}"
        )


def _known_sizes(sizes: Any) -> TensorShape:
    if not is_tensor(sizes):
        return as_shape(sizes)
    if sizes.shape.rank not in (0, 1):
        raise ValueError(f"A size must be a scalar or a vector, but saw tensor: {sizes}")
    value = constant_value(sizes)
    if value is None:
        return TensorShape([None] * (sizes.shape.num_elements() or 0) or None)
    return TensorShape(value.reshape(-1).tolist())


def known_shape(batch_size: Any, size: Any) -> TensorShape:
    """What is known now of the shape `[batch_size, *size]`."""
    batch = [None] if batch_size is None else batch_size
    return _known_sizes(batch).concatenate(_known_sizes(size))


def batch_shape(prefix: Any, suffix: Any, static: bool = False) -> Any:
    """The shape `[*prefix, *suffix]`: a tensor or, if `static`, a list of what is known now.

    Each part is a number, a `TensorShape`, or a tensor that is a scalar or a vector.
    """
    if static:
        shape = known_shape(prefix, suffix)
        return None if shape.rank is None else shape.as_list()

    def vector(sizes: Any) -> Any:
        if is_tensor(sizes):
            return array.expand_dims(sizes, 0) if sizes.shape.rank == 0 else sizes
        if not as_shape(sizes).is_fully_defined():
            raise ValueError(
                f"Provided a prefix or suffix of None: {prefix} and {suffix}. For a batch size "
                "that is not known yet, pass tf.shape(inputs)[0]."
            )
        return convert_to_tensor(as_shape(sizes).as_list(), "int32", name="Const")

    return array.concat([vector(prefix), vector(suffix)], 0)


def zeros_of_sizes(state_size: Any, batch_size: Any, dtype: Any) -> Any:
    """A batch of zeros for each size in a nest of them."""

    def zeros(size: Any) -> Tensor:
        result = array.zeros(batch_shape(batch_size, size), dtype)
        result.set_shape(known_shape(batch_size, size))
        return result

    return nest.map_structure(zeros, state_size)


class RNNCell(Layer):
    """One step of a recurrent network: `output, new_state = cell(inputs, state)`.

    A subclass gives `state_size`, `output_size` and `call`, which may use `get_variable`.
    """

    _first_scope: VariableScope | None = None

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        if scope is not None:
            with variable_scope(scope, custom_getter=self._keep_variable) as scope:
                return super().__call__(inputs, state, scope=scope)
        self._first_scope = self._first_scope or get_variable_scope()
        with variable_scope(self._first_scope, custom_getter=self._keep_variable):
            return super().__call__(inputs, state)

    def _inner_layers(self) -> list[BaseLayer]:
        return self._held(RNNCell)

    def _keep_variable(self, getter: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """A custom getter by which whatever `call` asks for counts among the cell's weights."""
        variable = getter(*args, **kwargs)
        for part in parts(variable):
            self._weights.setdefault(part, getattr(part, "trainable", False))
        return variable

    @property
    def state_size(self) -> Any:
        """The size of the state, without the batch: a number, a `TensorShape`, or a nest."""
        raise NotImplementedError(f"{type(self).__name__} must define state_size.")

    @property
    def output_size(self) -> Any:
        """The size of the output, without the batch."""
        raise NotImplementedError(f"{type(self).__name__} must define output_size.")

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        """Zeros, nested like `state_size`."""
        with name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            return zeros_of_sizes(self.state_size, batch_size, dtype)

    def get_initial_state(
        self, inputs: Any = None, batch_size: Any = None, dtype: Any = None
    ) -> Any:
        """`zero_state`, for the batch size and dtype of `inputs` if they are given."""
        if inputs is not None:
            inputs = convert_to_tensor(inputs, name="inputs")
            found = inputs.shape[0].value
            given = constant_value(batch_size) if is_tensor(batch_size) else batch_size
            if given is not None and not Dimension(found).is_compatible_with(int(given)):
                raise ValueError(
                    "batch size from input tensor is different from the input param: "
                    f"{found} and {given}."
                )
            if dtype is not None and inputs.dtype != dtype:
                raise ValueError(
                    "dtype from input tensor is different from the input param: "
                    f"{inputs.dtype.name} and {dtype}."
                )
            batch_size, dtype = found or array.shape(inputs)[0], inputs.dtype
        if batch_size is None or dtype is None:
            raise ValueError(
                "batch_size and dtype cannot be None while constructing initial state: pass "
                "both, or `inputs`."
            )
        return self.zero_state(batch_size, dtype)


class LayerRNNCell(RNNCell):
    """A cell that makes its weights in `build`, as other layers do."""

    def __call__(
        self, inputs: Any, state: Any, scope: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        return Layer.__call__(self, inputs, state, *args, scope=scope, **kwargs)
