"""What a recurrent cell is."""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import Any

from headrace.base.dtypes import DType
from headrace.base.shapes import Dimension
from headrace.graph import constant_value, convert_to_tensor, is_tensor, name_scope
from headrace.lib.layers.scoped import Layer
from headrace.lib.recurrence.sizes import zeros_of_sizes
from headrace.lib.variables import VariableScope, get_variable_scope, variable_scope
from headrace.lib.variables.partitioned import parts
from headrace.ops import array


class LSTMStateTuple(collections.namedtuple("LSTMStateTuple", ["c", "h"])):
    """An LSTM's state: its memory `c` and its last output `h`."""

    __slots__ = ()

    @property
    def dtype(self) -> DType:
        if self.c.dtype != self.h.dtype:
            raise TypeError(f"Inconsistent internal state: {self.c.dtype} vs {self.h.dtype}")
        return self.c.dtype


class RNNCell(Layer):
    """One step of a recurrent network: `output, new_state = cell(inputs, state)`.

    A subclass gives `state_size`, `output_size` and `call`, which may use `get_variable`.
    """

    _is_tf_rnn_cell = True  # it takes a lone state bare, where Keras's cells take a list
    _first_scope: VariableScope | None = None

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        if scope is not None:
            with variable_scope(scope, custom_getter=self._keep_variable) as scope:
                return super().__call__(inputs, state, scope=scope)
        self._first_scope = self._first_scope or get_variable_scope()
        with variable_scope(self._first_scope, custom_getter=self._keep_variable):
            return super().__call__(inputs, state)

    def _inner_layers(self) -> list[Any]:
        return self._held(RNNCell)

    def get_config(self) -> dict[str, Any]:
        """As in TensorFlow, a cell that does not list its arguments gives a config without them."""
        return super().get_config()

    def _keep_variable(self, getter: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """A custom getter by which whatever `call` asks for counts among the cell's weights."""
        variable = getter(*args, **kwargs)
        for part in parts(variable):
            self._own_weights.setdefault(part, getattr(part, "trainable", False))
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
