"""Fused batch normalisation, in its three versions, which differ only in types and outputs."""

from __future__ import annotations

import math as arithmetic
from typing import Any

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
    constant,
    convert_to_tensor,
    dims,
    lowerable,
)
from headrace.native.launching import launcher
from headrace.ops import array, math
from headrace.ops.common import widened
from headrace.ops.nn.layouts import FORMAT_2D
from headrace.ops.nn.precision import total

_SMALLEST_EPSILON = 1.001e-5  # TensorFlow raises smaller ones to what cuDNN takes


def _axes(data_format: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The axes that statistics are taken over, and the shape in which those broadcast."""
    return ((0, 2, 3), (-1, 1, 1)) if data_format == "NCHW" else ((0, 1, 2), (-1,))


def _with_channels(x: Dims, vectors: tuple[Fact, ...], data_format: str) -> tuple[Dims, Dims]:
    """The shapes of the images and of a vector with an element for each channel."""
    sizes, axis = dims.with_rank(x, 4), data_format.index("C")
    (channels,) = dims.with_rank(dims.merge((sizes[axis],), *(v.dims for v in vectors)), 1)
    return (*sizes[:axis], channels, *sizes[axis + 1 :]), (channels,)


@lowerable
def _totals(xp: Namespace, arrays: list[Array], axes: tuple[int, ...]) -> list[Array]:
    return [total(xp, x, axes) for x in arrays]


@_totals.on("native")
def _totals_together(xp: Namespace, arrays: list[Array], axes: tuple[int, ...]) -> list[Array]:
    """Sums that are needed at the same moment share a loop."""
    return xp.unstack(xp.stack([xp.sum(x, axes) for x in arrays]))


@lowerable
def _moments(xp: Namespace, x: Array, axes: tuple[int, ...], count: Array) -> tuple[Array, Array]:
    """The mean and the biased variance of each channel."""
    mean = total(xp, x, axes) / count
    centred = x - xp.expand_dims(mean, axes)
    return mean, total(xp, centred * centred, axes) / count


@_moments.on("native")
def _in_one_pass(xp: Namespace, x: Array, axes: tuple[int, ...], count: Array) -> Any:
    """In float64, and about one of the channel's own values, so that what cancels is too little
    to show in float32.
    """
    if not x.size:
        return NotImplemented
    first = x[tuple(slice(1 if axis in axes else None) for axis in range(x.ndim))]
    origin = xp.where(xp.isfinite(first), first, 0).astype(np.float64)
    away, count = x.astype(np.float64) - origin, x.size // origin.size
    mean, square = (sums / count for sums in _totals(xp, [away, away * away], axes))
    variance = xp.maximum(square - mean * mean, 0)
    return (origin.ravel() + mean).astype(x.dtype), variance.astype(x.dtype)


@lowerable
def _centred(xp: Namespace, x: Array, mean: Array) -> Array:
    return x - mean


@_centred.on("native")
def _centred_again(xp: Namespace, x: Array, mean: Array) -> Array:
    """Each pass subtracts for itself, which is quicker than storing the difference for the next."""
    return x - launcher(x).distinct(mean)


def _forward(
    xp: Namespace, inputs: tuple[Array, ...], epsilon: float, data_format: str, is_training: bool
) -> list[Array]:
    x, scale, offset, mean, variance = inputs
    x, (axes, shape) = widened(x), _axes(data_format)
    count = xp.known(arithmetic.prod(x.shape[axis] for axis in axes), np.int64).astype(np.float32)
    if is_training:
        mean, variance = _moments(xp, x, axes, count)
    centred = _centred(xp, x, mean.reshape(shape))
    y = centred * (scale / xp.sqrt(variance + epsilon)).reshape(shape) + offset.reshape(shape)
    unbiased = (
        variance * (count / xp.maximum(count - 1, np.float32(1))) if is_training else variance
    )
    return [y, mean, unbiased, mean, variance]


def _backward(
    xp: Namespace, inputs: tuple[Array, ...], epsilon: float, data_format: str, is_training: bool
) -> list[Array]:
    grad, x, scale, mean, variance = inputs[:5]
    grad, (axes, shape) = widened(grad), _axes(data_format)
    x, mean = widened(x), mean.reshape(shape)
    # An empty batch has NaN for its variance, and must move nothing.
    inverse = 1 / xp.sqrt(variance + epsilon) if x.size else xp.zeros_like(variance)
    to_offset, to_scale = _totals(xp, [grad, grad * _centred(xp, x, mean)], axes)
    to_scale = to_scale * inverse
    if is_training:
        count = max(arithmetic.prod(x.shape[axis] for axis in axes), 1)
        slope, centred = to_scale * inverse / count, _centred(xp, x, mean)
        grad = grad - (to_offset / count).reshape(shape) - centred * slope.reshape(shape)
    spare = np.zeros(0, np.float32) if is_training else xp.zeros_like(scale)
    return [grad * (scale * inverse).reshape(shape), to_scale, to_offset, spare, spare]


def _second_gradient(op: Operation, *grads: Tensor) -> list[Tensor | None]:
    """The gradient of `_backward`, worked out by hand and written in plain ops."""
    axes, shape = _axes(op.attrs["data_format"])
    dy, x, of_dx = (math.cast(t, dtypes.float32) for t in (*op.inputs[:2], grads[0]))
    scale, of_scale, of_offset = (array.reshape(t, shape) for t in (op.inputs[2], *grads[1:3]))
    training = op.attrs["is_training"]

    def mean(values: Tensor) -> Tensor:
        return math.reduce_mean(values, axes, keepdims=True)

    centred = x - (mean(x) if training else array.reshape(op.inputs[3], shape))
    variance = mean(math.square(centred)) if training else array.reshape(op.inputs[4], shape)
    inverse = math.rsqrt(variance + op.attrs["epsilon"])
    normal = centred * inverse

    def projected(values: Tensor) -> Tensor:
        """What is left of a gradient once it has passed through the batch's statistics."""
        return values - mean(values) - normal * mean(values * normal) if training else values

    to_dy = scale * inverse * projected(of_dx) + of_scale * normal + of_offset
    agreement = of_dx * projected(dy)
    to_x = inverse * projected(of_scale * dy)
    if training:
        cross = projected(of_dx * mean(dy * normal) + dy * mean(of_dx * normal))
        to_x -= scale * math.square(inverse) * (cross + normal * mean(agreement))
    found = [math.cast(to_dy, op.attrs["T"]), math.cast(to_x, op.attrs["T"])]
    return [*found, math.reduce_sum(agreement * inverse, axes), *[None] * (len(op.inputs) - 3)]


def _version(suffix: str, types: str, stats: str, reserves: int) -> Op:
    attrs = f"{types}, epsilon: float = 0.0001, {FORMAT_2D}, is_training: bool = True"
    saved = ", ".join(f"reserve_space_{number + 1}: {stats}" for number in range(reserves))
    spares = ", ".join(f"reserve_space_{reserves + number}: {stats}" for number in (1, 2))
    forward = Op(
        f"FusedBatchNorm{suffix}(x: T, scale: {stats}, offset: {stats}, mean: {stats},"
        f" variance: {stats}, *, {attrs}) -> y: T, batch_mean: {stats}, batch_variance: {stats},"
        f" {saved}"
    )
    backward = Op(
        f"FusedBatchNormGrad{suffix}(y_backprop: T, x: T, scale: float32, {saved}, *, {attrs})"
        f" -> x_backprop: T, scale_backprop: {stats}, offset_backprop: {stats}, {spares}"
    )

    @forward.shape
    def _shape(x: Fact, *vectors: Fact, data_format: str, is_training: bool) -> list[Dims]:
        images, vector = _with_channels(x.dims, vectors[: 2 if is_training else 4], data_format)
        return [images, *[vector] * 4, *[()] * (reserves - 2)]

    @forward.kernel
    def _kernel(
        xp: Namespace, *inputs: Array, epsilon: float, data_format: str, is_training: bool
    ) -> list[Array]:
        outputs = _forward(xp, inputs, epsilon, data_format, is_training)
        return outputs + [np.zeros((), np.float32)] * (reserves - 2)

    @forward.gradient
    def _gradient(op: Operation, grad: Tensor, *unused: Tensor) -> list[Tensor | None]:
        settings = {key: op.attrs[key] for key in ("epsilon", "data_format", "is_training")}
        statistics = op.outputs[3:5] if op.attrs["is_training"] else op.inputs[3:5]
        grads = backward(grad, *op.inputs[:2], *statistics, *op.outputs[5:], **settings)
        return [*grads[:3], None, None]

    @backward.shape
    def _grad_shape(
        grad: Fact, x: Fact, *vectors: Fact, data_format: str, is_training: bool
    ) -> list[Dims]:
        images, vector = _with_channels(dims.merge(grad.dims, x.dims), vectors[:3], data_format)
        spare = (0,) if is_training else vector
        return [images, vector, vector, spare, spare]

    @backward.kernel
    def _grad_kernel(
        xp: Namespace, *inputs: Array, epsilon: float, data_format: str, is_training: bool
    ) -> list[Array]:
        return _backward(xp, inputs, epsilon, data_format, is_training)

    backward.gradient(_second_gradient)
    return forward


_MIXED = "T: float16 | bfloat16 | float32, U: float32"
FusedBatchNorm = _version("", "T: float32", "T", 2)
FusedBatchNormV2 = _version("V2", _MIXED, "U", 2)
FusedBatchNormV3 = _version("V3", _MIXED, "U", 3)


def fused_batch_norm(
    x: Any,
    scale: Any,
    offset: Any,
    mean: Any = None,
    variance: Any = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Normalise each channel of a batch of images, and give the mean and the variance too.

    In training they are the batch's own, the variance unbiased; otherwise they are those given.
    """
    if is_training and (mean is not None or variance is not None):
        raise ValueError("Both 'mean' and 'variance' must be None if is_training is True.")
    if not is_training and (mean is None or variance is None):
        raise ValueError("Both 'mean' and 'variance' are needed if is_training is False.")
    x = convert_to_tensor(x, name="input")
    if is_training:
        mean, variance = constant([]), constant([])
    y, batch_mean, batch_variance, *_ = FusedBatchNormV3(
        x,
        scale,
        offset,
        mean,
        variance,
        U=dtypes.float32,
        epsilon=max(epsilon, _SMALLEST_EPSILON),
        data_format=data_format,
        is_training=is_training,
        name=name,
    )
    return y, batch_mean, batch_variance
