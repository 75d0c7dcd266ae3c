"""Recurrent networks as a `while_loop`, whose number of steps may differ from run to run."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.base import dtypes, nest
from headrace.base.dtypes import DType
from headrace.graph import Tensor, constant, control_dependencies, convert_to_tensor
from headrace.lib.recurrence import steps
from headrace.lib.recurrence.sizes import assert_like_rnncell, batch_shape, known_shape
from headrace.lib.variables import variable_scope
from headrace.ops import array, basics, debugging, math
from headrace.ops.control import TensorArray, while_loop


def _tensors(structure: Any) -> Any:
    return nest.map_structure(
        lambda x: x if isinstance(x, TensorArray) else convert_to_tensor(x), structure
    )


def state_dtype(explicit_dtype: Any, state: Any) -> DType:
    """The dtype of a cell's outputs: the one given, or else that of its state."""
    if explicit_dtype is not None:
        return dtypes.as_dtype(explicit_dtype)
    found = {part.dtype.base_dtype for part in nest.flatten(state)}
    if len(found) != 1:
        what = "State has tensors of different dtypes" if found else "The state is empty"
        raise ValueError(f"{what}, so it does not tell the dtype of the outputs. Pass `dtype`.")
    return found.pop()


def _one_for_each_row(lengths: Tensor, batch_size: Any) -> Tensor:
    found = array.shape(lengths)
    fits = math.reduce_all(math.equal(found, [batch_size]))
    words = [f"Expected shape for Tensor {lengths.name} is ", [batch_size], " but saw shape: "]
    with control_dependencies([debugging.Assert(fits, [*words, found])]):
        return basics.identity(lengths, name="CheckSeqLen")


def run_over_time(cell: Any, inputs: Any, state: Any, lengths: Tensor | None, dtype: Any) -> Any:
    """The outputs and the last state, for inputs and outputs whose first axis is time."""
    sequences = nest.flatten(inputs)
    known_steps = steps.size_along(sequences, 0, "Time steps")
    known_batch = steps.size_along(sequences, 1, "Batch_size")
    count = array.shape(sequences[0])[0] if known_steps is None else known_steps
    needed = count if lengths is None else math.maximum(1, math.reduce_max(lengths))
    state = _tensors(state)
    dtype = state_dtype(dtype, state)
    empty = [
        TensorArray(dtype, count, element_shape=known_shape(known_batch, size))
        for size in nest.flatten(cell.output_size)
    ]
    rows = [TensorArray(x.dtype, count).unstack(x) for x in sequences]

    def body(time: Tensor, written: list[TensorArray], state: Any) -> Any:
        now = nest.pack_sequence_as(inputs, [row.read(time) for row in rows])
        output, state = steps.step(cell, now, state, time, lengths)
        if len(outputs := nest.flatten(output)) != len(written):
            raise ValueError(
                f"The cell's output_size is {cell.output_size}, but its output is {output}."
            )
        return time + 1, [a.write(time, x) for a, x in zip(written, outputs, strict=True)], state

    _, written, state = while_loop(
        lambda time, *_: time < needed,
        body,
        (constant(0, name="time"), empty, state),
        maximum_iterations=count,
    )
    outputs = [elements.stack() for elements in written]
    for output in outputs:
        if output.dims:
            output.set_shape((known_steps, *output.dims[1:]))
    return nest.pack_sequence_as(cell.output_size, outputs), state


def dynamic_rnn(
    cell: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    """Run a cell over `[batch, time, ...]` inputs. Gives all its outputs and its last state.

    Past its `sequence_length`, a row's outputs are zeros and its state stays as it was.
    `parallel_iterations` and `swap_memory` are only hints.
    """
    assert_like_rnncell("cell", cell)
    with variable_scope(scope or "rnn"):
        inputs = nest.map_structure(convert_to_tensor, inputs)
        layout = "[time, batch, features]" if time_major else "[batch, time, features]"
        for sequence in nest.flatten(inputs):
            steps.check_features(sequence, 2, layout)
        if not time_major:
            inputs = nest.map_structure(steps.transpose_batch_time, inputs)
        batch_size = steps.best_effort_input_batch_size(nest.flatten(inputs))
        state = steps.first_state(cell, initial_state, batch_size, dtype)
        lengths = None
        if sequence_length is not None:
            lengths = basics.identity(steps.lengths_of(sequence_length), name="sequence_length")
            lengths = _one_for_each_row(lengths, batch_size)
        outputs, state = run_over_time(cell, inputs, state, lengths, dtype)
        if not time_major:
            outputs = nest.map_structure(steps.transpose_batch_time, outputs)
        return outputs, state


def bidirectional_dynamic_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """`dynamic_rnn` forwards and backwards: a pair of outputs, and a pair of last states."""
    assert_like_rnncell("cell_fw", cell_fw)
    assert_like_rnncell("cell_bw", cell_bw)
    time_axis = 0 if time_major else 1

    def run(cell: Any, inputs: Any, state: Any, scope: Any) -> tuple[Any, Any]:
        return dynamic_rnn(
            cell, inputs, sequence_length, state, dtype, time_major=time_major, scope=scope
        )

    with variable_scope(scope or "bidirectional_rnn"):
        with variable_scope("fw") as inner:
            forward, state_fw = run(cell_fw, inputs, initial_state_fw, inner)
        with variable_scope("bw") as inner:
            flipped = steps.reversed_in_time(inputs, sequence_length, time_axis)
            backward, state_bw = run(cell_bw, flipped, initial_state_bw, inner)
    backward = steps.reversed_in_time(backward, sequence_length, time_axis)
    return (forward, backward), (state_fw, state_bw)


def raw_rnn(
    cell: Any,
    loop_fn: Callable[[Any, Any, Any, Any], Any],
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    """Run a cell on inputs that `loop_fn` chooses, until it says that every row has finished.

    `loop_fn(time, output, state, loop_state)` gives `(finished, next_input, next_state, emitted,
    loop_state)`. Its first call, at time 0, has None for the rest; `emitted` is then None, to emit
    what the cell outputs, or an example of one row. The result is the TensorArrays of what was
    emitted, the last state and the last loop state.
    """
    assert_like_rnncell("cell", cell)
    if not callable(loop_fn):
        raise TypeError("loop_fn must be a callable")
    with variable_scope(scope or "rnn"):
        time = constant(0)
        finished, inputs, state, example, carried = loop_fn(time, None, None, None)
        inputs, state = _tensors(inputs), _tensors(state)
        known_batch = steps.size_along(nest.flatten(inputs), 0, "Batch_size")
        batch_size = known_batch or array.shape(nest.flatten(inputs)[0])[0]
        if example is None:
            example, dtype = cell.output_size, nest.flatten(state)[0].dtype
            kinds = [(size, dtype) for size in nest.flatten(example)]
        else:
            kinds = [
                (x.shape if x.shape.is_fully_defined() else array.shape(x), x.dtype)
                for x in nest.flatten(_tensors(example))
            ]
        empty = [
            TensorArray(dtype, 0, True, element_shape=known_shape(known_batch, size))
            for size, dtype in kinds
        ]
        zeros = [array.zeros(batch_shape(batch_size, size), dtype) for size, dtype in kinds]

        def body(time: Any, ended: Any, inputs: Any, written: Any, state: Any, carried: Any) -> Any:
            output, following = cell(inputs, state)
            ending, inputs, following, emitted, update = loop_fn(
                time + 1, output, following, carried[0] if carried else None
            )
            nest.assert_same_structure(example, emitted, check_types=False)
            emitted = steps.unless_ended(ended, zeros, nest.flatten(emitted))
            written = [a.write(time, x) for a, x in zip(written, emitted, strict=True)]
            state = steps.unless_ended(ended, state, following)
            if carried and update is not None:
                carried = [update]
            return time + 1, math.logical_or(ended, ending), inputs, written, state, carried

        *_, written, state, carried = while_loop(
            lambda _, ended, *rest: math.logical_not(math.reduce_all(ended)),
            body,
            (time, finished, inputs, empty, state, [] if carried is None else [carried]),
        )
        return nest.pack_sequence_as(example, written), state, carried[0] if carried else None
