"""Python shape functions, which early programs register and TensorFlow 1.15 no longer calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.base.shapes import TensorShape
from headrace.graph import Operation
from headrace.graph.evaluation import infer_shapes


def RegisterShape(op_type: str) -> Callable[[Any], Any]:
    """A decorator that leaves its function as it is: every op has a shape rule of its own."""
    if not isinstance(op_type, str):
        raise TypeError("op_type must be a string")
    return lambda function: function


def set_shapes_for_outputs(op: Operation) -> None:
    """Infer the shapes of the op's outputs again, after those of its inputs were refined."""
    for output, dims in zip(op.outputs, infer_shapes(op, op.inputs), strict=True):
        output.set_shape(dims)


def unknown_shape(op: Operation) -> list[TensorShape]:
    return [TensorShape(None) for _ in op.outputs]


def unchanged_shape(op: Operation) -> list[TensorShape]:
    return [op.inputs[0].shape]


def scalar_shape(op: Operation) -> list[TensorShape]:
    return [TensorShape([])]
