"""The ops that fail a run: `Assert` and `CheckNumerics`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.graph import (
    Array,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    colocate_with,
    control_dependencies,
    convert_to_tensor,
    dims,
    get_default_graph,
    name_scope,
)
from headrace.ops.basics import group, with_dependencies
from headrace.ops.common import either, same_shape
from headrace.ops.debugging import summaries

_COMPILED_DETAILS = 56  # how many numbers compiled code can report for a failed check


def _shows_too_much(op: Operation) -> bool:
    limit = op.attrs["summarize"] if op.attrs["summarize"] >= 0 else np.inf
    sizes = [dims.product(t.dims) for t in op.inputs[1:] if t.dtype.name != "string"]
    return sum(limit if size is None else min(size, limit) for size in sizes) > _COMPILED_DETAILS


AssertOp = Op(
    "Assert(condition: bool, data: T, *, T: list[type], summarize: int = 3)",
    stateful=True,
    host=_shows_too_much,
    any_order=True,
).no_gradient()


@AssertOp.shape
def _assert_shape(condition: Fact, data: Sequence[Fact]) -> None:
    if not isinstance(condition, Tensor) and dims.product(condition.dims) != 1:
        raise ValueError(
            f"In[0] should be a scalar: {dims.show(condition.dims)}. Combine the conditions with "
            "tf.reduce_all"
        )


@AssertOp.kernel
def _assert(xp: Namespace, condition: Array, data: Sequence[Array], *, summarize: int) -> None:
    heads = [item.reshape(-1)[: summarize if summarize >= 0 else None] for item in data]
    # The message may be made after tracing has ended, so it must hold no traced array.
    shapes = [item.shape for item in data]
    strings = [head if head.dtype == object else None for head in heads]

    def describe(*numbers: Array) -> str:
        remaining = iter(numbers)
        values = [next(remaining) if text is None else text for text in strings]
        shown = (f"[{summaries.leading(*pair)}]" for pair in zip(values, shapes, strict=True))
        return "assertion failed: " + " ".join(shown)

    xp.check(condition.reshape(()), describe, *(head for head in heads if head.dtype != object))


AssertOp.batched(lambda site, condition, data: None if condition.all() else NotImplemented)


def Assert(
    condition: Any, data: Sequence[Any], summarize: int | None = None, name: str | None = None
) -> Operation:
    """An op that fails unless `condition` holds, showing `summarize` entries of each of `data`."""
    with name_scope(name, "Assert", [condition, *data]):
        return AssertOp(condition, list(data), summarize=summarize)


CheckNumerics = Op(
    "CheckNumerics(tensor: T, *, T: floats, message: str) -> output: T", elementwise=True
)
CheckNumerics.shape(same_shape)


@CheckNumerics.kernel
def _check_numerics(xp: Namespace, tensor: Array, *, message: str) -> Array:
    def describe(has_inf: Array, has_nan: Array) -> str:
        found = [name for name, has in (("Inf", has_inf), ("NaN", has_nan)) if has]
        return f"{message} : Tensor had {' and '.join(found)} values"

    has_inf, has_nan = xp.any(xp.isinf(tensor)), xp.any(xp.isnan(tensor))
    xp.check(~(has_inf | has_nan), describe, has_inf, has_nan)
    return tensor


@CheckNumerics.gradient
def _check_gradient(op: Operation, grad: Tensor) -> Tensor:
    opening = "Not a number (NaN) or infinity (Inf) values detected in gradient."
    return check_numerics(grad, f"{opening} {op.attrs['message']}")


def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    """`tensor`, failing with `message` if it or its gradient holds a NaN or an infinity."""
    return CheckNumerics(tensor, message=message, name=name)


def verify_tensor_all_finite(
    t: Any = None,
    msg: str | None = None,
    name: str | None = None,
    x: Any = None,
    message: str | None = None,
) -> Tensor:
    """The tensor, failing with the message if it holds a NaN or an infinity."""
    x, message = either("x", x, "t", t), either("message", message, "msg", msg)
    with name_scope(name, "VerifyFinite", [x]):
        x = convert_to_tensor(x, name="x")
        with colocate_with(x):
            return with_dependencies([CheckNumerics(x, message=message)], x)


def add_check_numerics_ops() -> Operation:
    """An op that checks every float tensor made so far, in order, so the first bad one is named."""
    operations = get_default_graph().get_operations()
    floats = [t for op in operations for t in op.outputs if t.dtype.is_floating]
    if any(tensor.op.region is not None for tensor in floats):
        raise ValueError(
            "`tf.add_check_numerics_ops() is not compatible with TensorFlow control flow "
            "operations. Use tf.check_numerics inside the cond or loop."
        )
    latest: list[Tensor] = []
    for tensor in floats:
        if not tensor.dtype.is_ref:
            with control_dependencies(latest):
                latest = [check_numerics(tensor, tensor.name)]
    return group(*latest)
