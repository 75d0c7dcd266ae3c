"""What the recurrent loops share: the batch size, the first state, and sequences that end early."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace.base import dtypes, nest
from headrace.graph import Tensor, convert_to_tensor, dims
from headrace.ops import array, math
from headrace.ops.control import TensorArray


def transpose_batch_time(x: Any) -> Tensor:
    """Swaps the first two axes, if there are two."""
    x = convert_to_tensor(x)
    if x.dims is None:
        return array.transpose(x, array.concat([[1, 0], math.range(2, array.rank(x))], 0))
    return x if len(x.dims) < 2 else array.transpose(x, [1, 0, *range(2, len(x.dims))])


def size_along(tensors: Sequence[Tensor], axis: int, what: str) -> int | None:
    """The size that the tensors have along an axis, if any of them knows it."""
    sizes = {x.dims[axis] for x in tensors if x.dims is not None} - {None}
    if len(sizes) > 1:
        shapes = ", ".join(str(x.shape) for x in tensors)
        raise ValueError(f"{what} is not the same for all the elements in the input: {shapes}.")
    return sizes.pop() if sizes else None


def best_effort_input_batch_size(flat_input: Sequence[Tensor]) -> Any:
    """The batch size of time-major tensors: a number if it is known now, otherwise a tensor."""
    for x in flat_input:
        if x.dims is not None and len(x.dims) < 2:
            raise ValueError(f"Expected input tensor {x} to have rank at least 2")
    size = size_along(flat_input, 1, "Batch_size")
    return array.shape(flat_input[0])[1] if size is None else size


def first_state(cell: Any, given: Any, batch_size: Any, dtype: Any) -> Any:
    if given is not None:
        return given
    if not dtype:
        raise ValueError(
            "If there is no initial_state, you must give a dtype. Usually that is dtype=tf.float32."
        )
    if hasattr(cell, "get_initial_state"):
        return cell.get_initial_state(inputs=None, batch_size=batch_size, dtype=dtype)
    return cell.zero_state(batch_size, dtype)


def lengths_of(sequence_length: Any) -> Tensor:
    lengths = math.cast(convert_to_tensor(sequence_length, name="lengths"), dtypes.int32)
    if lengths.shape.rank not in (None, 1):
        raise ValueError(
            f"sequence_length must be a vector of length batch_size, but saw shape: {lengths.shape}"
        )
    return lengths


def unless_ended(ended: Tensor, before: Any, after: Any) -> Any:
    """The rows of `after`, but those of `before` for the sequences that have ended."""

    def choose(old: Any, new: Any) -> Any:
        if isinstance(new, TensorArray) or (new := convert_to_tensor(new)).dims == ():
            return new  # it belongs to no row
        chosen = array.where(ended, old, new)
        chosen.set_shape(new.shape)
        return chosen

    nest.assert_same_structure(before, after, check_types=False)
    chosen = map(choose, nest.flatten(before), nest.flatten(after))
    return nest.pack_sequence_as(after, list(chosen))


def step(cell: Any, inputs: Any, state: Any, time: Any, lengths: Tensor | None) -> tuple[Any, Any]:
    """Run a cell. A sequence that has ended keeps its state, and its output is zeros."""
    output, following = cell(inputs, state)
    if lengths is None:
        return output, following
    ended = math.greater_equal(time, lengths)
    output = unless_ended(ended, nest.map_structure(array.zeros_like, output), output)
    return output, unless_ended(ended, state, following)


def reversed_in_time(x: Any, lengths: Any, time_axis: int = 0) -> Any:
    """Each sequence backwards, with its padding still at the end."""

    def reverse(tensor: Any) -> Tensor:
        if lengths is None:
            return array.reverse(tensor, [time_axis])
        return array.reverse_sequence(tensor, lengths, seq_axis=time_axis, batch_axis=1 - time_axis)

    return nest.map_structure(reverse, x)


def check_features(x: Tensor, leading: int, layout: str) -> None:
    """A cell's weights are sized from the static shape of its inputs."""
    if x.dims is not None and len(x.dims) <= leading:
        raise ValueError(
            f"Shape {x.shape} must have rank at least {leading + 1}: the inputs are {layout}. "
            "For a single feature, add an axis with tf.expand_dims(inputs, -1)."
        )
    if x.dims is None or None in x.dims[leading:]:
        raise ValueError(
            "Input size (depth of inputs) must be accessible via shape inference, but the shape "
            f"of {x.name} is {dims.show(x.dims)}. Give it with set_shape or tf.reshape."
        )
