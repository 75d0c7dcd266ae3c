"""Recurrent networks unrolled in the graph, with the cell's ops repeated for each step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.base import nest
from headrace.graph import control_dependencies, convert_to_tensor
from headrace.lib.recurrence import steps
from headrace.lib.recurrence.sizes import assert_like_rnncell
from headrace.lib.variables import variable_scope
from headrace.ops import array, basics


def _check_steps(inputs: Any) -> None:
    if not nest.is_nested(inputs):
        raise TypeError(
            "inputs must be a sequence, with a [batch, features] tensor for each step. Cut a "
            "[batch, time, features] tensor with tf.unstack(inputs, axis=1), or use dynamic_rnn."
        )
    if not inputs:
        raise ValueError("inputs must not be empty")


def static_rnn(
    cell: Any,
    inputs: Sequence[Any],
    initial_state: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """Run a cell over a list of `[batch, ...]` inputs. Gives a list of outputs and the last state.

    Past its `sequence_length`, a row's outputs are zeros and its state stays as it was.
    """
    assert_like_rnncell("cell", cell)
    _check_steps(inputs)
    with variable_scope(scope or "rnn") as opened:
        first = [convert_to_tensor(x) for x in nest.flatten(inputs[0])]
        if first[0].shape.rank != 1:  # a vector holds ids, for a cell that embeds them
            for x in first:
                steps.check_features(x, 1, "[batch, features]")
        batch_size = steps.size_along(first, 0, "Batch_size") or array.shape(first[0])[0]
        state = steps.first_state(cell, initial_state, batch_size, dtype)
        lengths = None if sequence_length is None else steps.lengths_of(sequence_length)
        outputs = []
        for time, now in enumerate(inputs):
            output, state = steps.step(cell, now, state, time, lengths)
            outputs.append(output)
            opened.reuse_variables()
        return outputs, state


def static_state_saving_rnn(
    cell: Any,
    inputs: Sequence[Any],
    state_saver: Any,
    state_name: Any,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """`static_rnn` from `state_saver.state(name)`. Its last step runs `state_saver.save_state`."""
    names, sizes = nest.flatten(state_name), nest.flatten(cell.state_size)
    if nest.is_nested(state_name) != nest.is_nested(cell.state_size) or len(names) != len(sizes):
        raise ValueError(
            "state_name should be the same type as cell.state_size, with a name for each size: "
            f"{state_name} and {cell.state_size}."
        )
    state = nest.pack_sequence_as(cell.state_size, [state_saver.state(name) for name in names])
    outputs, state = static_rnn(cell, inputs, state, None, sequence_length, scope)
    saves = list(map(state_saver.save_state, names, nest.flatten(state)))
    with control_dependencies(saves):
        outputs[-1], state = nest.map_structure(basics.identity, (outputs[-1], state))
    return outputs, state


def reversed_steps(inputs: Sequence[Any], lengths: Any) -> list[Any]:
    """The steps of each sequence backwards, with its padding still at the end."""
    if lengths is None:
        return list(reversed(inputs))
    columns = [
        array.unstack(steps.reversed_in_time(array.stack(column), lengths), len(inputs))
        for column in zip(*map(nest.flatten, inputs), strict=True)
    ]
    return [nest.pack_sequence_as(inputs[0], list(row)) for row in zip(*columns, strict=True)]


def static_bidirectional_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Sequence[Any],
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any, Any]:
    """`static_rnn` forwards and backwards: the outputs, joined in depth, and both last states."""
    assert_like_rnncell("cell_fw", cell_fw)
    assert_like_rnncell("cell_bw", cell_bw)
    _check_steps(inputs)
    lengths = sequence_length
    with variable_scope(scope or "bidirectional_rnn"):
        with variable_scope("fw") as inner:
            forward, state_fw = static_rnn(cell_fw, inputs, initial_state_fw, dtype, lengths, inner)
        with variable_scope("bw") as inner:
            flipped = reversed_steps(inputs, lengths)
            flipped, state_bw = static_rnn(
                cell_bw, flipped, initial_state_bw, dtype, lengths, inner
            )
    backward = reversed_steps(flipped, lengths)
    outputs = nest.map_structure(lambda *pair: array.concat(pair, -1), forward, backward)
    return outputs, state_fw, state_bw
