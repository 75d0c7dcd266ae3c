"""What is known of a tensor before it is computed: its shape and, at times, its value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from headrace.base import errors, limits
from headrace.base.shapes import Dims, TensorShape
from headrace.graph import dims as dims_
from headrace.graph import registry
from headrace.graph.evaluation import Evaluator, Fact, Known
from headrace.graph.tensor import Tensor

if TYPE_CHECKING:
    from headrace.graph.operation import Operation

#: Stands for an element of a shape vector that is not known.
UNKNOWN = -(2**31) + 1
_FOLD_LIMIT = 1024  # elements


def value_of(fact: Fact) -> Any:
    """The value as a NumPy array, or None if it is not wholly known."""
    if isinstance(fact, Known):
        return fact.value
    _evaluate(fact)
    return fact.folded


def as_dims(fact: Fact) -> Dims:
    """An integer vector read as a shape. Negative sizes are kept, unknown ones are None."""
    if fact.dims and (fact.dims[0] or 0) > limits.RANK:
        raise ValueError(
            f"Shapes cannot have more than {limits.RANK} dimensions: got {fact.dims[0]}"
        )
    return as_sizes(fact)


def as_sizes(fact: Fact) -> Dims:
    """The same for a vector that is not a shape, and so may be of any length."""
    value = fact.value if isinstance(fact, Known) else _evaluate(fact)
    if value is None:
        return dims_.unknown(fact.dims[0]) if fact.dims else None
    return tuple(None if size == UNKNOWN else size for size in value.ravel().tolist())


def constant_value(tensor: Any, partial: bool = False) -> Any:
    """The value of `tensor` if it can be worked out now, otherwise None.

    The caller may act on the answer, so the tensor can no longer be fed. With `partial`, unknown
    elements of a shape vector are None.
    """
    if not isinstance(tensor, Tensor):
        return None if hasattr(tensor, "graph") else tensor
    value = _evaluate(tensor)
    if value is None or (tensor.folded is None and not partial):
        return None
    tensor.graph.prevent_feeding(tensor)
    blank = np.array(None)
    return value if tensor.folded is not None else np.where(value == UNKNOWN, blank, value)


def constant_value_as_shape(tensor: Tensor) -> TensorShape:
    sizes = as_dims(tensor)
    return TensorShape(sizes and [None if size is None or size < 0 else size for size in sizes])


def _evaluate(target: Tensor) -> np.ndarray | None:
    """The value, possibly with UNKNOWN elements. Whole values are remembered in `folded`."""
    if target.folded is not None:
        return target.folded
    partial: dict[Operation, list[Any]] = {}

    def known(tensor: Tensor) -> Any:
        if tensor.folded is not None:
            return tensor.folded
        return partial[tensor.op][tensor.value_index]

    pending = [target.op]
    while pending:
        op = pending[-1]
        if op in partial:
            pending.pop()
            continue
        results = None
        if op.definition.fold_rule:
            schema = op.definition.schema
            result = op.definition.fold_rule(
                registry.group(schema.inputs, op.inputs, op.attrs), op.attrs
            )
            results = None if result is None else registry.ungroup(schema.outputs, result)
        elif not _takes_data(op) and _is_foldable(op):
            waiting = [t.op for t in op.inputs if t.folded is None and t.op not in partial]
            if waiting:
                pending.extend(waiting)
                continue
            results = _run(op, [known(tensor) for tensor in op.inputs])
        partial[op] = _remember(op, results)
        if _is_data(op):
            for output in op.outputs:
                output.is_data_as_of = op.graph.edits
    return known(target)


def _is_data(op: Operation) -> bool:
    """Whether no shape that is set later could tell its values. So a chain is walked only once."""
    definition = op.definition
    if definition.fold_rule or any(output.folded is not None for output in op.outputs):
        return False
    if definition.stateful or definition.is_placeholder or _takes_data(op):
        return True
    moved = [op.inputs[p] for p in registry.positions(op, [definition.rearranges or ""])]
    has_elements = all(dims_.product(output.dims) for output in op.outputs)
    return bool(moved) and has_elements and all(map(_was_data, moved))


def _takes_data(op: Operation) -> bool:
    movable = registry.positions(op, [op.definition.rearranges or ""])
    return any(_was_data(t) and p not in movable for p, t in enumerate(op.inputs))


def _was_data(tensor: Tensor) -> bool:
    return tensor.is_data_as_of == tensor.graph.edits and tensor.folded is None


def _is_foldable(op: Operation) -> bool:
    definition = op.definition
    if definition.stateful or definition.numpy_kernel is None or op.construct or not op.inputs:
        return False
    if any(output.dtype.name == "variant" for output in op.outputs):
        return False
    sizes = [dims_.product(output.dims) for output in op.outputs]
    return not definition.numpy_kernel.keywords.count("context") and all(
        size is not None and size <= _FOLD_LIMIT for size in sizes
    )


def _run(op: Operation, values: list[Any]) -> list[Any] | None:
    movable = registry.positions(op, [op.definition.rearranges or ""])
    for index, tensor in enumerate(op.inputs):
        if tensor.folded is not None:
            continue
        # A shape vector may hold a placeholder of unknown rank, which can only be a scalar.
        shape = () if tensor.dims is None else tensor.dims
        size = dims_.product(shape)
        if index not in movable or size is None or size > _FOLD_LIMIT:
            return None
        if any(t.dtype.base_dtype.name not in ("int32", "int64") for t in (tensor, *op.outputs)):
            return None
        if values[index] is None:
            sizes: list[int] = [size or 0 for size in shape]
            values[index] = np.full(sizes, UNKNOWN, tensor.dtype.numpy)
    evaluator = Evaluator(op)
    try:
        results = evaluator.as_in_a_step(evaluator.evaluate)(values)
    except errors.OpError:
        return None  # It fails again, with its place in the program, if it is ever run.
    fits = all(tensor.dims is not None for tensor in op.inputs) or all(
        result.shape == output.dims for result, output in zip(results, op.outputs, strict=True)
    )
    return results if fits else None


def _remember(op: Operation, results: list[Any] | None) -> list[Any]:
    values: list[Any] = [None] * len(op.outputs)
    for index, result in enumerate(results or ()):
        if result is not None:
            output = op.outputs[index]
            value = values[index] = np.asarray(result, output.dtype.numpy)
            if value.dtype.kind != "i" or value.itemsize < 4 or not (value == UNKNOWN).any():
                output.folded = value
    return values
