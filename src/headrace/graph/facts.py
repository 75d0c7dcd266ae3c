"""What is known of a tensor before it is computed: its shape and, at times, its value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from headrace.base import errors, limits
from headrace.base.dtypes import DType
from headrace.base.shapes import Dims, TensorShape
from headrace.graph import dims as dims_
from headrace.graph import registry
from headrace.graph.kernels import NUMPY
from headrace.graph.tensor import Tensor

if TYPE_CHECKING:
    from headrace.graph.operation import Operation

#: Stands for an element of a shape vector that is not known.
UNKNOWN = -(2**31) + 1
_FOLD_LIMIT = 1024  # elements


class Known(NamedTuple):
    """An input as a shape rule sees it at run time."""

    dims: Dims
    dtype: DType
    value: Any


#: What a shape rule receives for an input: `.dims`, `.dtype`, `value_of()` and `as_dims()`.
Fact = Tensor | Known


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


def infer_shapes(op: Operation, inputs: Sequence[Fact]) -> list[Dims]:
    """Run the op's shape rule. ValueError if the inputs do not fit."""
    rule, schema = op.definition.shape_rule, op.definition.schema
    if rule is None:
        return [None] * len(op.outputs)
    try:
        result = rule(registry.group(schema.inputs, inputs, op.attrs), op.attrs)
    except ValueError as error:
        shapes = ", ".join(dims_.show(fact.dims) for fact in inputs)
        raise ValueError(
            f"{error} for '{op.name}' (op: '{op.type}') with input shapes: {shapes}."
        ) from None
    return registry.ungroup(schema.outputs, result) if op.outputs else []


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
        elif _is_foldable(op):
            waiting = [t.op for t in op.inputs if t.folded is None and t.op not in partial]
            if waiting:
                pending.extend(waiting)
                continue
            results = _run(op, [known(tensor) for tensor in op.inputs])
        partial[op] = _remember(op, results)
    return known(target)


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
    definition = op.definition
    movable = registry.positions(op, [definition.rearranges] if definition.rearranges else [])
    for index, tensor in enumerate(op.inputs):
        if tensor.folded is not None:
            continue
        # A shape vector may hold a placeholder of unknown rank, which can only be a scalar.
        shape = () if op.type == "Pack" and op.outputs[0].shape.ndims == 1 else tensor.dims
        size = dims_.product(shape)
        if index not in movable or size is None or size > _FOLD_LIMIT:
            return None
        if any(t.dtype.base_dtype.name not in ("int32", "int64") for t in (tensor, *op.outputs)):
            return None
        if values[index] is None:
            sizes: list[int] = [size or 0 for size in shape or ()]
            values[index] = np.full(sizes, UNKNOWN, tensor.dtype.numpy)
    assert definition.numpy_kernel is not None
    arguments = registry.group(definition.schema.inputs, values, op.attrs)
    try:
        result = definition.as_in_a_step(definition.numpy_kernel)([NUMPY, *arguments], op.attrs)
    except (errors.OpError, ValueError):
        return None  # It fails again, with its place in the program, if it is ever run.
    return registry.ungroup(definition.schema.outputs, result)


def _remember(op: Operation, results: list[Any] | None) -> list[Any]:
    values: list[Any] = [None] * len(op.outputs)
    for index, result in enumerate(results or ()):
        if result is not None:
            output = op.outputs[index]
            value = values[index] = np.asarray(result, output.dtype.numpy)
            if value.dtype.kind != "i" or value.itemsize < 4 or not (value == UNKNOWN).any():
                output.folded = value
    return values
