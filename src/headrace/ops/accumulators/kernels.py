"""The ops that make accumulators and act on them."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.base import errors
from headrace.base.dtypes import DType
from headrace.graph import Array, Context, Fact, Namespace, Op, Operation
from headrace.graph.kernels import boxed
from headrace.ops.accumulators.state import Accumulator, DenseAccumulator, SparseAccumulator
from headrace.ops.queues.kernels import SHARING_ATTRS, resource_key


def _creating_op(name: str, kind: type[Accumulator]) -> Op:
    op = Op(
        f"{name}(*, dtype: numbers, shape: shape, {SHARING_ATTRS},"
        ' reduction_type: "MEAN" | "SUM" = "MEAN") -> handle: resource',
        host=True,
        stateful=True,
    )
    op.shape(lambda: ())

    @op.numpy
    def _find(xp: Namespace, *, op: Operation, context: Context) -> Array:
        settings = [op.attrs[key] for key in ("dtype", "shape", "reduction_type")]
        key = resource_key("accumulator", op)
        held, held_settings = context.resource(key, lambda: (kind(*settings), settings))
        if type(held) is not kind or held_settings != settings:
            raise errors.InvalidArgumentError.of(
                f"Shared accumulator '{key[-1]}' is a {type(held).__name__} with the dtype, shape "
                f"and reduction {held_settings}, but a {kind.__name__} with {settings} is wanted."
            )
        return boxed(held)

    return op.no_gradient()


def _using_op(signature: str, kernel: Any, shape_rule: Any = None) -> Op:
    op = Op(signature, host=True, waits=True)
    op.numpy(kernel)
    if shape_rule:
        op.shape(shape_rule)
    return op.no_gradient()


def _held(handle: Array, kind: type[Accumulator], dtype: DType | None = None) -> Accumulator:
    held = handle[()]
    if not isinstance(held, kind) or dtype not in (None, held.dtype):
        wanted = f"{kind.__name__} of {dtype.name}" if dtype else kind.__name__
        raise errors.InvalidArgumentError.of(f"This handle is not that of a {wanted}.")
    return held


def _takes_scalar(*results: Any) -> Any:
    """The shape rule of an op whose second input is a step or a count."""

    def rule(handle: Fact, number: Fact, *others: Fact) -> Any:
        if number.dims:
            raise ValueError(f"Shape must be rank 0 but is rank {len(number.dims)}")
        return list(results) if len(results) > 1 else results[0] if results else None

    return rule


def _apply(xp: Namespace, handle: Array, step: Array, gradient: Array, *, dtype: DType) -> None:
    _held(handle, DenseAccumulator, dtype).apply(int(step), gradient)


def _take(xp: Namespace, handle: Array, count: Array, *, dtype: DType, context: Context) -> Array:
    return _held(handle, DenseAccumulator, dtype).take(int(count), context)


def _count(xp: Namespace, handle: Array) -> Array:
    return np.int32(_held(handle, Accumulator).count)


def _set_step(xp: Namespace, handle: Array, step: Array) -> None:
    _held(handle, Accumulator).set_step(int(step))


def _dense_ops(prefix: str) -> list[Op]:
    """GraphDefs have these ops under two names."""
    start = f"{prefix}Accumulator"
    return [
        _creating_op(f"{prefix}ConditionalAccumulator", DenseAccumulator),
        _using_op(
            f"{start}ApplyGradient(handle: resource, local_step: int64, gradient: dtype)",
            _apply,
            _takes_scalar(),
        ),
        _using_op(
            f"{start}TakeGradient(handle: resource, num_required: int32) -> average: dtype",
            _take,
            _takes_scalar(None),
        ),
        _using_op(
            f"{start}NumAccumulated(handle: resource) -> num_accumulated: int32",
            _count,
            lambda handle: (),
        ),
        _using_op(
            f"{start}SetGlobalStep(handle: resource, new_global_step: int64)",
            _set_step,
            _takes_scalar(),
        ),
    ]


*_, AccumulatorNumAccumulated, AccumulatorSetGlobalStep = _dense_ops("")
(
    ResourceConditionalAccumulator,
    ResourceAccumulatorApplyGradient,
    ResourceAccumulatorTakeGradient,
    ResourceAccumulatorNumAccumulated,
    ResourceAccumulatorSetGlobalStep,
) = _dense_ops("Resource")


def _apply_sparse(
    xp: Namespace,
    handle: Array,
    step: Array,
    indices: Array,
    values: Array,
    shape: Array,
    *,
    dtype: DType,
    has_known_shape: bool,
) -> None:
    known = shape if has_known_shape else None
    _held(handle, SparseAccumulator, dtype).apply(int(step), indices, values, known)


def _take_sparse(
    xp: Namespace, handle: Array, count: Array, *, dtype: DType, context: Context
) -> tuple[Array, Array, Array]:
    return _held(handle, SparseAccumulator, dtype).take(int(count), context)


SparseConditionalAccumulator = _creating_op("SparseConditionalAccumulator", SparseAccumulator)
SparseAccumulatorApplyGradient = _using_op(
    "SparseAccumulatorApplyGradient(handle: resource, local_step: int64, gradient_indices: int64,"
    " gradient_values: dtype, gradient_shape: int64, *, has_known_shape: bool)",
    _apply_sparse,
    _takes_scalar(),
)
SparseAccumulatorTakeGradient = _using_op(
    "SparseAccumulatorTakeGradient(handle: resource, num_required: int32)"
    " -> indices: int64, values: dtype, shape: int64",
    _take_sparse,
    _takes_scalar((None,), None, (None,)),
)
