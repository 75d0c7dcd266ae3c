"""Cells made of other cells: a stack, dropout, a residual connection, a device."""

from __future__ import annotations

import hashlib
import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from headrace.base import nest
from headrace.graph import Tensor, constant_value, convert_to_tensor, get_default_graph, name_scope
from headrace.lib.layers.recurrent.base import LSTMStateTuple, RNNCell
from headrace.lib.recurrence.sizes import assert_like_rnncell, batch_shape
from headrace.lib.variables import variable_scope
from headrace.ops import array, math, nn, random
from headrace.ops.control import TensorArray


class MultiRNNCell(RNNCell):
    """A stack of cells, each of which takes the output of the one before."""

    def __init__(self, cells: Sequence[Any], state_is_tuple: bool = True) -> None:
        super().__init__()
        if not cells:
            raise ValueError("Must specify at least one cell for MultiRNNCell.")
        if not nest.is_nested(cells):
            raise TypeError(f"cells must be a list or tuple, but saw: {cells}.")
        if len({id(cell) for cell in cells}) < len(cells):
            warnings.warn(
                "MultiRNNCell was given one cell several times, so those layers share their "
                "weights. For separate weights, make a cell for each layer.",
                stacklevel=2,
            )
        self._cells, self._state_is_tuple = cells, state_is_tuple
        if not state_is_tuple and any(nest.is_nested(cell.state_size) for cell in cells):
            raise ValueError(
                "Some cells return tuples of states, but the flag state_is_tuple is not set. "
                f"Their state sizes are {[cell.state_size for cell in cells]}."
            )

    @property
    def state_size(self) -> Any:
        sizes = tuple(cell.state_size for cell in self._cells)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Any:
        return self._cells[-1].output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        with name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            if self._state_is_tuple:
                return tuple(cell.zero_state(batch_size, dtype) for cell in self._cells)
            return super().zero_state(batch_size, dtype)

    def call(self, inputs: Any, state: Any) -> Any:  # type: ignore[override]
        if not self._state_is_tuple:
            state = array.split(state, [cell.state_size for cell in self._cells], 1)
        elif not nest.is_nested(state) or len(state) < len(self._cells):
            raise ValueError(
                f"Expected state to be a tuple of length {len(self._cells)}, but received: {state}"
            )
        states = []
        for index, cell in enumerate(self._cells):
            with variable_scope(f"cell_{index}"):
                inputs, following = cell(inputs, state[index])
            states.append(following)
        return inputs, tuple(states) if self._state_is_tuple else array.concat(states, 1)


class CellWrapper(RNNCell):
    """A cell that hands its work to another, and opens no variable scope of its own."""

    def __init__(self, cell: Any) -> None:
        super().__init__()
        assert_like_rnncell("cell", cell)
        self.cell = self._cell = cell

    @property
    def state_size(self) -> Any:
        return self.cell.state_size

    @property
    def output_size(self) -> Any:
        return self.cell.output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        with name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            return self.cell.zero_state(batch_size, dtype)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        return self.cell(inputs, state) if scope is None else self.cell(inputs, state, scope=scope)


def combine_alike(function: Callable[[Any, Any], Any], inputs: Any, outputs: Any) -> Any:
    """`function` of each input of a cell and the output in the same place."""

    def combine(before: Any, after: Any) -> Any:
        if not before.shape.is_compatible_with(after.shape):
            raise ValueError(
                f"Shapes {before.shape} and {after.shape} are incompatible: a connection around "
                "a cell needs inputs of the size of its outputs. Project the inputs first."
            )
        return function(before, after)

    return nest.map_structure(combine, inputs, outputs)


class ResidualWrapper(CellWrapper):
    """Adds a cell's inputs to its outputs, or gives `residual_fn(inputs, outputs)`."""

    def __init__(self, cell: Any, residual_fn: Callable[[Any, Any], Any] | None = None) -> None:
        super().__init__(cell)
        self._residual_fn = residual_fn

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        outputs, state = super().__call__(inputs, state, scope)
        if self._residual_fn is None:
            return combine_alike(lambda before, after: before + after, inputs, outputs), state
        return self._residual_fn(inputs, outputs), state


class DeviceWrapper(CellWrapper):
    """Places a cell's ops on a device."""

    def __init__(self, cell: Any, device: Any) -> None:
        super().__init__(cell)
        self._device = device

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        with get_default_graph().device(self._device):
            return super().zero_state(batch_size, dtype)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        with get_default_graph().device(self._device):
            return super().__call__(inputs, state, scope)


def _droppable(state: Any) -> Any:
    """An LSTM's memory is spared, and so are TensorArrays."""
    if isinstance(state, LSTMStateTuple):
        return LSTMStateTuple(c=False, h=True)
    return not isinstance(state, TensorArray)


def _probability(name: str, value: Any) -> float | Tensor:
    tensor = convert_to_tensor(value)
    if (known := constant_value(tensor)) is None:
        return tensor
    if not 0 <= known <= 1:
        raise ValueError(f"Parameter {name} must be between 0 and 1: {known}")
    return float(known)


class DropoutWrapper(CellWrapper):
    """Applies dropout to a cell's inputs, outputs and state.

    With `variational_recurrent`, one mask serves every step and the whole batch (Gal and
    Ghahramani, 2016). `dropout_state_filter_visitor(state)` says which parts of the state to drop.
    """

    def __init__(
        self,
        cell: Any,
        input_keep_prob: Any = 1.0,
        output_keep_prob: Any = 1.0,
        state_keep_prob: Any = 1.0,
        variational_recurrent: bool = False,
        input_size: Any = None,
        dtype: Any = None,
        seed: int | None = None,
        dropout_state_filter_visitor: Callable[[Any], Any] | None = None,
    ) -> None:
        super().__init__(cell)
        self._state_filter = dropout_state_filter_visitor or _droppable
        if not callable(self._state_filter):
            raise TypeError("dropout_state_filter_visitor must be callable")
        with name_scope("DropoutWrapperInit"):
            self._input_keep_prob = _probability("input_keep_prob", input_keep_prob)
            self._state_keep_prob = _probability("state_keep_prob", state_keep_prob)
            self._output_keep_prob = _probability("output_keep_prob", output_keep_prob)
        self._seed = seed
        self._noise: dict[str, Any] = {}
        if variational_recurrent:
            self._draw_noise(input_size, dtype)

    @property
    def wrapped_cell(self) -> Any:
        return self.cell

    def _keep_prob(self, role: str) -> Any:
        """The share of the "input", "state" or "output" to keep. None if that is all of it."""
        keep = getattr(self, f"_{role}_keep_prob")
        return None if isinstance(keep, float) and keep >= 1 else keep

    def _seed_for(self, role: str, index: int) -> int | None:
        if self._seed is None:
            return None
        digest = hashlib.md5(f"{self._seed}{role}_{index}".encode(), usedforsecurity=False)
        return int.from_bytes(digest.digest()[:4]) & 0x7FFFFFFF

    def _draw_noise(self, input_size: Any, dtype: Any) -> None:
        if dtype is None:
            raise ValueError("When variational_recurrent=True, dtype must be provided")
        sizes = {"input": input_size, "state": self.state_size, "output": self.output_size}
        if self._keep_prob("input") is None:
            del sizes["input"]
        elif input_size is None:
            raise ValueError(
                "When variational_recurrent=True and input_keep_prob < 1.0 or is unknown, "
                "input_size must be provided"
            )
        for role, size in sizes.items():
            draws = [
                random.random_uniform(batch_shape(1, s), dtype=dtype, seed=self._seed_for(role, i))
                for i, s in enumerate(nest.flatten(size))
            ]
            self._noise[role] = nest.pack_sequence_as(size, draws)

    def _dropped(self, role: str, values: Any) -> Any:
        if (keep := self._keep_prob(role)) is None:
            return values
        visit = self._state_filter if role == "state" else lambda _: True
        chosen = nest.get_traverse_shallow_structure(visit, values)
        noises = nest.flatten_up_to(chosen, self._noise[role]) if self._noise else None
        positions = itertools.count()

        def drop(is_chosen: bool, value: Any) -> Any:
            index = next(positions)
            if not is_chosen:
                return value
            if noises is None:
                return nn.dropout(value, keep, seed=self._seed_for(role, index))
            result = value / keep * math.floor(keep + noises[index])
            result.set_shape(value.shape)
            return result

        return nest.map_structure_up_to(chosen, drop, chosen, values)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        outputs, state = super().__call__(self._dropped("input", inputs), state, scope)
        state = self._dropped("state", state)
        return self._dropped("output", outputs), state
