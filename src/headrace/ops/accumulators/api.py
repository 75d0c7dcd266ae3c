"""`tf.ConditionalAccumulator` and `tf.SparseConditionalAccumulator`."""

from __future__ import annotations

from typing import Any, NamedTuple

from headrace.base import dtypes
from headrace.base.dtypes import DType
from headrace.base.shapes import as_shape
from headrace.graph import (
    IndexedSlices,
    Op,
    Operation,
    Tensor,
    convert_to_tensor,
    get_default_graph,
)
from headrace.ops import math
from headrace.ops.accumulators import kernels


class SparseGradient(NamedTuple):
    indices: Tensor
    values: Tensor
    shape: Tensor


def _int64(value: Any) -> Tensor:
    return math.cast(convert_to_tensor(value, preferred_dtype=dtypes.int64), dtypes.int64)


def _handle(op: Op, **attrs: Any) -> Tensor:
    return op(container=get_default_graph().scopes.container, **attrs)


class ConditionalAccumulatorBase:
    """Sums gradients until they are taken. Each take moves it on to the next global step.

    A gradient whose `local_step` is before that step is stale, and is dropped.
    """

    _counting_op = kernels.ResourceAccumulatorNumAccumulated
    _stepping_op = kernels.ResourceAccumulatorSetGlobalStep

    def __init__(self, dtype: Any, shape: Any, accumulator_ref: Tensor) -> None:
        self._dtype, self._shape = dtypes.as_dtype(dtype), as_shape(shape)
        self._accumulator_ref = accumulator_ref

    @property
    def accumulator_ref(self) -> Tensor:
        return self._accumulator_ref

    @property
    def name(self) -> str:
        return self._accumulator_ref.op.name.rpartition("/")[2]

    @property
    def dtype(self) -> DType:
        return self._dtype

    def _apply(self, op: Op, *inputs: Any, **attrs: Any) -> Any:
        handle = self._accumulator_ref
        with handle.graph.colocate_with(handle, ignore_existing=True):
            return op(handle, *inputs, **attrs)

    def num_accumulated(self, name: str | None = None) -> Tensor:
        """How many gradients it holds."""
        return self._apply(self._counting_op, name=name or f"{self.name}_NumAccumulated")

    def set_global_step(self, new_global_step: Any, name: str | None = None) -> Operation:
        return self._apply(self._stepping_op, _int64(new_global_step), name=name)


class ConditionalAccumulator(ConditionalAccumulatorBase):
    """Gives the mean of dense gradients or, with `reduction_type="SUM"`, their sum."""

    def __init__(
        self,
        dtype: Any,
        shape: Any = None,
        shared_name: str | None = None,
        name: str = "conditional_accumulator",
        reduction_type: str = "MEAN",
    ) -> None:
        attrs = {"shared_name": shared_name, "name": name, "reduction_type": reduction_type}
        handle = _handle(kernels.ResourceConditionalAccumulator, dtype=dtype, shape=shape, **attrs)
        super().__init__(dtype, shape, handle)

    def apply_grad(self, grad: Any, local_step: Any = 0, name: str | None = None) -> Operation:
        """Add a gradient that was computed at `local_step`."""
        grad = convert_to_tensor(grad, self._dtype)
        grad.shape.assert_is_compatible_with(self._shape)
        op = kernels.ResourceAccumulatorApplyGradient
        return self._apply(op, _int64(local_step), grad, name=name)

    def take_grad(self, num_required: Any, name: str | None = None) -> Tensor:
        """Wait for at least `num_required` gradients, and take all that there are."""
        op = kernels.ResourceAccumulatorTakeGradient
        taken = self._apply(op, num_required, dtype=self._dtype, name=name)
        taken.set_shape(self._shape)
        return taken


class SparseConditionalAccumulator(ConditionalAccumulatorBase):
    """Accumulates rows. The mean of a row is over those gradients that have it."""

    _counting_op = kernels.AccumulatorNumAccumulated
    _stepping_op = kernels.AccumulatorSetGlobalStep

    def __init__(
        self,
        dtype: Any,
        shape: Any = None,
        shared_name: str | None = None,
        name: str = "sparse_conditional_accumulator",
        reduction_type: str = "MEAN",
    ) -> None:
        attrs = {"shared_name": shared_name, "name": name, "reduction_type": reduction_type}
        handle = _handle(kernels.SparseConditionalAccumulator, dtype=dtype, shape=shape, **attrs)
        super().__init__(dtype, shape, handle)

    def apply_indexed_slices_grad(
        self, grad: Any, local_step: Any = 0, name: str | None = None
    ) -> Operation:
        return self.apply_grad(grad.indices, grad.values, grad.dense_shape, local_step, name)

    def apply_grad(
        self,
        grad_indices: Any,
        grad_values: Any,
        grad_shape: Any = None,
        local_step: Any = 0,
        name: str | None = None,
    ) -> Operation:
        """Add the rows `grad_indices`, in any order, of a gradient computed at `local_step`."""
        return self._apply(
            kernels.SparseAccumulatorApplyGradient,
            _int64(local_step),
            _int64(grad_indices),
            convert_to_tensor(grad_values, preferred_dtype=self._dtype),
            _int64([] if grad_shape is None else grad_shape),
            has_known_shape=grad_shape is not None,
            name=name,
        )

    def take_grad(self, num_required: Any, name: str | None = None) -> SparseGradient:
        """Wait for at least `num_required` gradients, and take all, with the rows in order."""
        op = kernels.SparseAccumulatorTakeGradient
        return SparseGradient(*self._apply(op, num_required, dtype=self._dtype, name=name))

    def take_indexed_slices_grad(self, num_required: Any, name: str | None = None) -> IndexedSlices:
        indices, values, shape = self.take_grad(num_required, name)
        return IndexedSlices(values, indices, shape)
