"""What the loops need of a cell, and the shapes of its state."""

from __future__ import annotations

from typing import Any

from headrace.base import nest
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph import Tensor, constant_value, convert_to_tensor, is_tensor
from headrace.ops import array

ASSERT_LIKE_RNNCELL_ERROR_REGEXP = "is not an RNNCell"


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
