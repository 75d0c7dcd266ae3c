"""Stacks of bidirectional layers, each of which sees both directions of the one before."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from headrace.lib.layers.recurrent import bidirectional_dynamic_rnn, static_bidirectional_rnn
from headrace.lib.variables import get_variable_scope, variable_scope
from headrace.ops import array

Result = tuple[Any, tuple[Any, ...], tuple[Any, ...]]


def _stack(layer: Callable[..., Any], inputs: Any, scope: Any, **lists: Any) -> Result:
    """`lists` holds the cells and the first states, forward then backward."""
    depth = len(lists["cells_fw"]) if isinstance(lists["cells_fw"], list | tuple) else 0
    for name, items in lists.items():
        if items is None and name.startswith("initial"):
            lists[name] = [None] * depth
        elif not depth or not isinstance(items, list | tuple) or len(items) != depth:
            raise ValueError(
                f"{name} must be a list with an item for each layer, of which there must be at "
                f"least one, but saw: {items}"
            )
    states = []
    with variable_scope(scope or "stack_bidirectional_rnn"):
        for index, arguments in enumerate(zip(*lists.values(), strict=True)):
            with variable_scope(f"cell_{index}"):
                inputs, *last = layer(inputs, *arguments)
            states.append(last)
    states_fw, states_bw = zip(*states, strict=True)
    return inputs, states_fw, states_bw


def stack_bidirectional_rnn(
    cells_fw: Sequence[Any],
    cells_bw: Sequence[Any],
    inputs: Sequence[Any],
    initial_states_fw: Sequence[Any] | None = None,
    initial_states_bw: Sequence[Any] | None = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> Result:
    """The last layer's list of outputs, and each layer's last forward and backward states."""

    def layer(inputs: Any, forward: Any, backward: Any, state_fw: Any, state_bw: Any) -> Any:
        return static_bidirectional_rnn(
            forward, backward, inputs, state_fw, state_bw, dtype, sequence_length,
            get_variable_scope(),
        )  # fmt: skip

    return _stack(
        layer, inputs, scope, cells_fw=cells_fw, cells_bw=cells_bw,
        initial_states_fw=initial_states_fw, initial_states_bw=initial_states_bw,
    )  # fmt: skip


def stack_bidirectional_dynamic_rnn(
    cells_fw: Sequence[Any],
    cells_bw: Sequence[Any],
    inputs: Any,
    initial_states_fw: Sequence[Any] | None = None,
    initial_states_bw: Sequence[Any] | None = None,
    dtype: Any = None,
    sequence_length: Any = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: Any = None,
    swap_memory: bool = False,
) -> Result:
    """The last layer's outputs, and each layer's last forward and backward states."""

    def layer(inputs: Any, forward: Any, backward: Any, state_fw: Any, state_bw: Any) -> Any:
        outputs, states = bidirectional_dynamic_rnn(
            forward, backward, inputs, sequence_length, state_fw, state_bw, dtype,
            time_major=time_major,
        )  # fmt: skip
        return array.concat(outputs, 2), *states

    return _stack(
        layer, inputs, scope, cells_fw=cells_fw, cells_bw=cells_bw,
        initial_states_fw=initial_states_fw, initial_states_bw=initial_states_bw,
    )  # fmt: skip
