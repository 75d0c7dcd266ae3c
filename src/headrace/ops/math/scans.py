"""Ops that walk along one axis: running totals, and the position of an extreme."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    convert_to_tensor,
    dims,
    lowerable,
    value_of,
)
from headrace.graph.batching import along_axes
from headrace.native import scans
from headrace.ops.common import either, snake_case, widened
from headrace.ops.math.arithmetic import masked
from headrace.ops.math.casts import cast
from headrace.ops.math.elementwise import is_integer, published
from headrace.ops.math.logic import equal
from headrace.ops.math.unary import exp, log
from headrace.ops.natively import natively


def _scan_shape(x: Fact, axis: Fact) -> Dims:
    value = value_of(axis)
    # TensorFlow builds a scan along an axis that does not exist, and fails only if it is run.
    if not isinstance(x, Tensor) and x.dims is not None:
        dims.with_rank(axis.dims, 0, "axis")
        dims.axis(value, len(x.dims), "scan axis")
    return x.dims


def _scan(name: str, types: str, neutral: float, accumulate: Callable[..., Array]) -> Op:
    op = Op(
        f"{name}(x: T, axis: Tidx, *, exclusive: bool = False, reverse: bool = False, "
        f"T: {types}, Tidx: indices = int32) -> out: T",
        static=("axis",),
    )
    op.shape(_scan_shape)
    op.batched(along_axes)

    @op.kernel
    def kernel(xp: Namespace, x: Array, axis: Array, *, exclusive: bool, reverse: bool) -> Array:
        return run(xp, x, dims.axis(axis, x.ndim), exclusive, reverse) if x.size else x

    @lowerable
    def run(xp: Namespace, x: Array, along: int, exclusive: bool, reverse: bool) -> Array:
        x = widened(xp.flip(x, along) if reverse else x)
        if exclusive:
            first = neutral if np.isfinite(neutral) else np.finfo(x.dtype).min
            rest, last = xp.split(x, [x.shape[along] - 1], along)
            x = xp.concatenate([xp.full_like(last, first), rest], along)
        result = accumulate(xp, x, along)
        return xp.flip(result, along) if reverse else result

    if neutral in (0, 1):
        natively(run, fuses=True)(lambda x, axis, *how: scans.running(x, axis, int(neutral), *how))
    return op


def _accumulate_logs(xp: Namespace, x: Array, axis: int) -> Array:
    return xp.lax.cumlogsumexp(x, axis) if xp.traced else np.logaddexp.accumulate(x, axis)


Cumsum = _scan("Cumsum", "numbers", 0, lambda xp, x, axis: xp.cumsum(x, axis, x.dtype))
Cumprod = _scan("Cumprod", "numbers", 1, lambda xp, x, axis: xp.cumprod(x, axis, x.dtype))
CumulativeLogsumexp = _scan("CumulativeLogsumexp", "floats", -np.inf, _accumulate_logs)


def _backwards(scan: Op, op: Operation, values: Any) -> Tensor:
    attrs = op.attrs
    return scan(values, op.inputs[1], exclusive=attrs["exclusive"], reverse=not attrs["reverse"])


Cumsum.gradient(lambda op, grad: (_backwards(Cumsum, op, grad), None))


@Cumprod.gradient
def _product_gradient(op: Operation, grad: Any) -> tuple[Tensor, None]:
    """The first zero counts as a one for its own gradient. What follows it has none."""
    x, axis = op.inputs
    exclusive, reverse = op.attrs["exclusive"], op.attrs["reverse"]
    is_zero = cast(equal(x, 0), dtypes.int32)
    is_first = cast(equal(is_zero * Cumsum(is_zero, axis, reverse=reverse), 1), x.dtype)
    without_it = Cumprod(x + is_first, axis, exclusive=exclusive, reverse=reverse)
    others = _backwards(Cumsum, op, op.outputs[0] * grad) / (x + cast(is_zero, x.dtype))
    return others + is_first * _backwards(Cumsum, op, without_it * grad), None


@CumulativeLogsumexp.gradient
def _logsumexp_gradient(op: Operation, grad: Any) -> tuple[Tensor, None]:
    def share(weights: Tensor) -> Tensor:
        """The gradient under the positive `weights` alone, summed as logarithms."""
        positive = weights > 0
        terms = log(masked(positive, weights, 1)) - op.outputs[0]
        terms = masked(positive, terms, weights.dtype.min)
        return exp(_backwards(CumulativeLogsumexp, op, terms) + op.inputs[0])

    grad = convert_to_tensor(grad)
    return share(grad) - share(-grad), None


class Scan(Protocol):
    def __call__(
        self,
        x: Any,
        axis: Any = 0,
        exclusive: bool = False,
        reverse: bool = False,
        name: str | None = None,
    ) -> Tensor: ...


def _scan_function(op: Op, public_name: str, what: str) -> Scan:
    def function(
        x: Any,
        axis: Any = 0,
        exclusive: bool = False,
        reverse: bool = False,
        name: str | None = None,
    ) -> Tensor:
        return op(x, axis, exclusive=exclusive, reverse=reverse, name=name)

    doc = f"The running {what}. With `exclusive`, each element is left out of its own."
    return published(function, public_name, doc)


cumsum = _scan_function(Cumsum, "cumsum", "sum")
cumprod = _scan_function(Cumprod, "cumprod", "product")
cumulative_logsumexp = _scan_function(
    CumulativeLogsumexp, "cumulative_logsumexp", "`log(sum(exp(x)))`"
)


def _position_shape(input: Fact, dimension: Fact) -> Dims:
    dims.with_rank(dimension.dims, 0, "The axis")
    if input.dims is None:
        return None
    value = value_of(dimension)
    if value is None or (isinstance(input, Tensor) and len(input.dims) <= 1):
        return dims.unknown(max(len(input.dims) - 1, 0))
    axis = dims.axis(value, len(input.dims), "dimension")
    if input.dims[axis] == 0 and not isinstance(input, Tensor):
        raise ValueError(f"Reduction axis {value} is empty in shape {dims.show(input.dims)}")
    return input.dims[:axis] + input.dims[axis + 1 :]


def _position(name: str, function: str, worst: float) -> Op:
    op = Op(
        f"{name}(input: T, dimension: Tidx, *, T: reals, Tidx: indices = int32, "
        "output_type: indices = int64) -> output: output_type",
        static=("dimension",),
    )
    op.shape(_position_shape)
    op.batched(along_axes)

    @op.kernel
    def kernel(xp: Namespace, input: Array, dimension: Array) -> Array:
        if not is_integer(input):
            skip_nan = xp.fmax if worst < 0 else xp.fmin
            input = skip_nan(widened(input), worst)
        return getattr(xp, function)(input, int(dimension))

    return op


ArgMax = _position("ArgMax", "argmax", -np.inf)
ArgMin = _position("ArgMin", "argmin", np.inf)


def _position_functions(op: Op, extreme: str) -> tuple[Callable[..., Tensor], ...]:
    """The op's function under its first name, and under today's."""

    def first(
        input: Any, dimension: Any, output_type: Any = dtypes.int64, name: str | None = None
    ) -> Tensor:
        return op(input, dimension, output_type=output_type, name=name)

    def current(
        input: Any,
        axis: Any = None,
        name: str | None = None,
        dimension: Any = None,
        output_type: Any = dtypes.int64,
    ) -> Tensor:
        axis = either("axis", axis, "dimension", dimension)
        return first(input, 0 if axis is None else axis, output_type, name)

    doc = f"The index of the first {extreme} value along `axis` (0 by default), passing over NaN."
    return (
        published(first, snake_case(op.name), f"`{op.name.lower()}`, by its first name."),
        published(current, op.name.lower(), doc),
    )


arg_max, argmax = _position_functions(ArgMax, "greatest")
arg_min, argmin = _position_functions(ArgMin, "least")
