"""Batch normalization, with renormalization and virtual batches."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from headrace.base import dtypes
from headrace.base.shapes import TensorShape, as_shape
from headrace.graph import (
    Tensor,
    constant,
    control_dependencies,
    convert_to_tensor,
    name_scope,
)
from headrace.lib.keras import backend
from headrace.lib.keras.base import Layer
from headrace.lib.keras.configs import declared
from headrace.lib.keras.input_spec import InputSpec, known_size
from headrace.lib.train.moving_averages import assign_moving_average
from headrace.lib.variables import VariableAggregation, VariableScope, VariableSynchronization
from headrace.ops import array, control, math, nn, state
from headrace.ops.basics import identity, stop_gradient

__all__ = ["BatchNormalization"]

#: A scale and an offset, either of which may be None.
Affine = tuple[Any, Any]


def _after(first: Affine, second: Affine) -> Affine:
    """The one scale and offset that have the effect of both."""
    (scale, offset), (then_scale, then_offset) = first, second
    if then_scale is not None:
        scale, offset = scale * then_scale, offset * then_scale
    return scale, offset if then_offset is None else offset + then_offset


def _only_in(training: Any, affine: Affine) -> Affine:
    scale, offset = map(convert_to_tensor, affine)
    return (
        control.smart_cond(training, lambda: scale, lambda: array.ones_like(scale)),
        control.smart_cond(training, lambda: offset, lambda: array.zeros_like(offset)),
    )


@declared
class BatchNormalization(Layer):
    """Normalizes by the batch's mean and variance in training, and by moving averages otherwise.

    The averages move only when its `updates` are run.
    """

    axis: Any = -1
    momentum: Any = 0.99
    epsilon: Any = 1e-3
    center: bool = True
    scale: bool = True
    beta_initializer: Any = "zeros"
    gamma_initializer: Any = "ones"
    moving_mean_initializer: Any = "zeros"
    moving_variance_initializer: Any = "ones"
    beta_regularizer: Any = None
    gamma_regularizer: Any = None
    beta_constraint: Any = None
    gamma_constraint: Any = None
    renorm: bool = False
    renorm_clipping: dict[str, Any] | None = None
    renorm_momentum: Any = 0.99
    fused: bool | None = None
    trainable: Any = True
    virtual_batch_size: int | None = None
    adjustment: Callable[[Tensor], Affine] | None = None
    name: Any = None

    supports_masking = _keeps_shape = True

    def _settle(self) -> None:
        if not isinstance(self.axis, int | list | tuple):
            raise TypeError(f"axis must be int or list, type given: {type(self.axis)}")
        if self.renorm and not set(limits := self.renorm_clipping or ()) <= {
            "rmax",
            "rmin",
            "dmax",
        }:
            raise ValueError(f"renorm_clipping {limits} may hold only rmax, rmin and dmax")

    def _axes(self, rank: int) -> list[int]:
        given = [self.axis] if isinstance(self.axis, int) else self.axis
        axes = [axis + rank if axis < 0 else axis for axis in given]
        if not all(0 <= axis < rank for axis in axes):
            raise ValueError(f"Invalid axis: {self.axis}, for inputs of rank {rank}")
        if len(set(axes)) != len(axes):
            raise ValueError(f"Duplicate axis: {self.axis}")
        if self.virtual_batch_size is not None:
            if self.virtual_batch_size <= 0:
                raise ValueError("virtual_batch_size must be a positive divisor of the batch size")
            if 0 in axes or self.adjustment is not None:
                raise ValueError("virtual_batch_size goes with neither axis 0 nor an adjustment")
        return axes

    def build(self, input_shape: Any) -> None:
        shape = as_shape(input_shape)
        if not shape.rank:
            raise ValueError(f"Input has undefined rank: {shape}. Give it one with set_shape.")
        self.axis = self._axes(shape.rank)
        sizes = {axis: known_size(shape, axis, self.name) for axis in self.axis}
        self.input_spec = InputSpec(ndim=shape.rank, axes=sizes)
        is_virtual = self.virtual_batch_size is not None
        self.fused = (
            self.fused is not False
            and shape.rank == 4
            and self.axis in ([1], [3])
            and self.dtype != "float64"
            and not (self.renorm or is_virtual or self.adjustment)
        )
        self._broadcast_shape = [1] * is_virtual + [sizes.get(i, 1) for i in range(shape.rank)]
        is_vector = len(sizes) == 1 and not is_virtual
        self._add_weights(list(sizes.values()) if is_vector else self._broadcast_shape)
        self.built = True

    def _add_weights(self, shape: list[int]) -> None:
        dtype = dtypes.float32 if self.dtype in (None, "float16", "bfloat16") else self.dtype

        def statistic(name: str, initializer: Any) -> Any:
            return self.add_weight(
                name,
                shape,
                dtype,
                initializer,
                trainable=False,
                synchronization=VariableSynchronization.ON_READ,
                aggregation=VariableAggregation.MEAN,
            )

        def stddev_initializer(shape: Any, dtype: Any = None) -> Tensor:
            return math.sqrt(self.moving_variance_initializer(shape, dtype=dtype))

        self.gamma = self._add_configured("gamma", shape, dtype=dtype) if self.scale else None
        self.beta = self._add_configured("beta", shape, dtype=dtype) if self.center else None
        with self._unpartitioned():
            self.moving_mean = statistic("moving_mean", self.moving_mean_initializer)
            self.moving_variance = statistic("moving_variance", self.moving_variance_initializer)
            if self.renorm:
                self.moving_stddev = statistic("moving_stddev", stddev_initializer)
                self.renorm_mean = statistic("renorm_mean", self.moving_mean_initializer)
                self.renorm_stddev = statistic("renorm_stddev", stddev_initializer)

    @contextlib.contextmanager
    def _unpartitioned(self) -> Iterator[None]:
        """The statistics are assigned whole, so they ignore the scope's partitioner."""
        scope = getattr(self, "_scope", None) or VariableScope(False)
        partitioner, scope.partitioner = scope.partitioner, None
        try:
            yield
        finally:
            scope.partitioner = partitioner

    def call(self, inputs: Any, training: Any = None) -> Tensor:  # type: ignore[override]
        training = backend.is_training(training)
        if self.fused:
            return self._fused(inputs, training)
        if self.virtual_batch_size is None:
            outputs = self._unfused(inputs, training)
        else:
            whole = array.shape(inputs)
            split = array.concat([[self.virtual_batch_size, -1], whole[1:]], 0)
            batches = array.reshape(inputs, split)
            batches.set_shape(TensorShape([None, None]).concatenate(inputs.shape[1:]))
            outputs = array.reshape(self._unfused(batches, training), whole)
        outputs.set_shape(inputs.shape)
        return outputs

    def _fused(self, inputs: Tensor, training: Any) -> Tensor:
        dtype, shape = self.moving_mean.dtype.base_dtype, self.moving_mean.shape
        gamma = self.gamma if self.scale else constant(1.0, dtype, shape)
        beta = self.beta if self.center else constant(0.0, dtype, shape)
        layout = "NCHW" if self.axis == [1] else "NHWC"

        def normalize(is_training: bool, mean: Any = None, variance: Any = None) -> Any:
            return nn.fused_batch_norm(
                inputs, gamma, beta, mean, variance, self.epsilon, layout, is_training
            )

        outputs, mean, variance = control.smart_cond(
            training,
            lambda: normalize(True),
            lambda: normalize(False, self.moving_mean, self.moving_variance),
        )
        if training is not False:
            self._update_fused(mean, variance, training)
        return outputs

    def _update_fused(self, mean: Tensor, variance: Tensor, training: Any) -> None:
        momentum = control.smart_cond(training, lambda: self.momentum, lambda: 1.0)
        self.add_update(self._move(self.moving_mean, mean, momentum), inputs=True)
        self.add_update(self._move(self.moving_variance, variance, momentum), inputs=True)

    def _move(self, average: Any, value: Tensor, momentum: Any) -> Tensor:
        value = math.cast(value, average.dtype.base_dtype)
        return assign_moving_average(average, value, momentum, self._debiases(average))

    def _debiases(self, average: Any) -> bool:
        return False

    def _batch_moments(self, inputs: Tensor, axes: list[int], keep_dims: bool) -> Any:
        return nn.moments(inputs, axes, keep_dims=keep_dims)

    def _broadcast(self, tensor: Any) -> Any:
        """A vector of statistics, shaped to lie along the normalized axis."""
        if tensor is None or tensor.shape.rank != 1 or self.axis == [self.input_spec.ndim - 1]:
            return tensor
        return array.reshape(tensor, self._broadcast_shape)

    def _unfused(self, inputs: Tensor, training: Any) -> Tensor:
        affine = self._broadcast(self.gamma), self._broadcast(self.beta)
        mean, variance = self.moving_mean, self.moving_variance
        if training is not False:
            if self.adjustment:
                affine = _after(_only_in(training, self.adjustment(array.shape(inputs))), affine)
            mean, variance = self._moments(inputs, training)
            averaged = [mean, variance]
            if self.virtual_batch_size is not None:
                averaged = [math.reduce_mean(moment, 1, keepdims=True) for moment in averaged]
            if self.renorm:
                (r, d), averaged = self._renormalize(averaged[0], averaged[1], training)
                affine = _after((self._broadcast(r), self._broadcast(d)), affine)
            self._update_averages(averaged[0], averaged[1], training)
        scale, offset, mean, variance = (
            None if x is None else math.cast(x, inputs.dtype.base_dtype)
            for x in (*affine, self._broadcast(mean), self._broadcast(variance))
        )
        return nn.batch_normalization(inputs, mean, variance, offset, scale, self.epsilon)

    def _moments(self, inputs: Tensor, training: Any) -> tuple[Tensor, Tensor]:
        kept = self.axis
        if self.virtual_batch_size is not None:
            kept = [1, *(axis + 1 for axis in self.axis)]
        mean, variance = self._batch_moments(
            math.cast(inputs, self.moving_mean.dtype.base_dtype),
            [axis for axis in range(len(self._broadcast_shape)) if axis not in kept],
            keep_dims=len(kept) > 1,
        )
        return (
            control.smart_cond(training, lambda: mean, lambda: identity(self.moving_mean)),
            control.smart_cond(training, lambda: variance, lambda: identity(self.moving_variance)),
        )

    def _update_averages(self, mean: Tensor, variance: Tensor, training: Any) -> None:
        def update_variance() -> Tensor:
            if not self.renorm:
                return self._move(self.moving_variance, variance, self.momentum)
            stddev = math.sqrt(variance + self.epsilon)
            stddev = self._move(self.moving_stddev, stddev, self.momentum)
            with name_scope("AssignNewValue") as scope:
                value = nn.relu(stddev * stddev - self.epsilon)
                return state.assign(self.moving_variance, value, name=scope)

        for average, update in (
            (self.moving_mean, lambda: self._move(self.moving_mean, mean, self.momentum)),
            (self.moving_variance, update_variance),
        ):
            self.add_update(control.smart_cond(training, update, average.value), inputs=True)

    def _renormalize(
        self, mean: Tensor, variance: Tensor, training: Any
    ) -> tuple[Affine, list[Tensor]]:
        """The correction from the batch's moments to the averaged ones, and the moments again.

        Using those moments updates the averages that the next correction is taken from.
        """
        stddev = math.sqrt(variance + self.epsilon)
        least = math.sqrt(math.cast(self.epsilon, stddev.dtype))
        averaged_stddev = math.maximum(self.renorm_stddev, least)
        r, d = stddev / averaged_stddev, (mean - self.renorm_mean) / averaged_stddev
        limits = self.renorm_clipping or {}
        if limits.get("rmin") is not None:
            r = math.maximum(r, limits["rmin"])
        if limits.get("rmax") is not None:
            r = math.minimum(r, limits["rmax"])
        if limits.get("dmax") is not None:
            d = math.minimum(math.maximum(d, -limits["dmax"]), limits["dmax"])
        r, d = _only_in(training, (r, d))

        def update() -> list[Tensor]:
            with control_dependencies([r, d]):
                updates = [
                    self._move(self.renorm_mean, mean, self.renorm_momentum),
                    self._move(self.renorm_stddev, stddev, self.renorm_momentum),
                ]
            with control_dependencies(updates):
                return [identity(mean), identity(variance)]

        moments = control.smart_cond(training, update, lambda: [mean, variance])
        return (stop_gradient(r, "renorm_r"), stop_gradient(d, "renorm_d")), moments
