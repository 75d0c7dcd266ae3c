"""Declaring an op whose result is a dataset."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import Context, Namespace, Op, Operation, dims
from headrace.graph.kernels import boxed
from headrace.graph.registry import Rule
from headrace.graph.signature import Arg
from headrace.lib.data.ops.calls import Call, kept
from headrace.lib.data.ops.streams import Source, invalid

#: The attributes that describe the tensors of an element.
ELEMENT_ATTRS = "output_types: list[type], output_shapes: list[shape]"
#: For an op to which TensorFlow gives neither.
ELEMENT_NAMES = "output_types", "output_shapes"
_VECTORS = {"filenames", "patterns", "select_cols", "row_shape"}


def dataset_op(
    name: str, inputs: str, attrs: str = "", own: Sequence[str] = ()
) -> Callable[[Callable[..., Source]], Op]:
    """Makes the op of `make(*inputs, **attrs)`, which checks its arguments and gives a `Source`.

    Datasets arrive as sources and scalars as Python values. A function is kept in an `object`
    attribute, and `make` gets a `Call` in place of the input that holds its captures: `f` goes
    with `other_arguments`, and any other with the input that is named after it.
    """
    declared = ", ".join(filter(None, [inputs, "*", attrs, ELEMENT_ATTRS]))

    def define(make: Callable[..., Source]) -> Op:
        definition, rule = Op(f"{name}({declared}) -> handle: variant", own_attrs=own), Rule(make)
        definition.shape(lambda *inputs: ())

        @definition.numpy
        def kernel(xp: Namespace, *values: Any, op: Operation, context: Context) -> np.ndarray:
            source = rule(plain_inputs(op, values, context), op.attrs)
            source.op = source.op or op
            return boxed(source)

        return definition.no_gradient()

    return define


def plain_inputs(op: Operation, values: tuple[Any, ...], context: Context) -> list[Any]:
    args = op.definition.schema.inputs
    return [_plain(op, arg, value, context) for arg, value in zip(args, values, strict=True)]


def _plain(op: Operation, arg: Arg, value: Any, context: Context) -> Any:
    if arg.name.endswith("other_arguments"):
        function = arg.name.removesuffix("other_arguments").rstrip("_") or "f"
        return Call(op.attrs[function], value, context)
    if arg.is_list:
        return [item.item() if arg.dtype is dtypes.variant else kept(item) for item in value]
    if arg.name in _VECTORS:
        if value.ndim > 1:
            raise invalid(f"`{arg.name}` must be a scalar or a vector.")
        return value.ravel().tolist()
    if value.ndim:
        raise invalid(f"{arg.name} must be a scalar, but has shape {dims.show(value.shape)}.")
    return value.item()


def require_positive(value: int, what: str) -> None:
    if value <= 0:
        raise invalid(f"{what} must be greater than zero. It is {value}.")
