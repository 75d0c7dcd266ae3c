"""Moments, and the normalisations that are written with them or across channels."""

from __future__ import annotations

from typing import Any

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
    constant_value,
    convert_to_tensor,
    dims,
    lowerable,
    name_scope,
)
from headrace.native import responses
from headrace.native.responses import Response
from headrace.ops import array, basics, math
from headrace.ops.common import either, widened
from headrace.ops.natively import natively
from headrace.ops.nn.pool_kernels import sum_pool
from headrace.ops.nn.windows import Window


def _finished(
    mean: Tensor, variance: Tensor, axes: Any, keep: bool | None, dtype: dtypes.DType
) -> tuple[Tensor, Tensor]:
    """Moments that were worked out with their axes kept, and perhaps in a wider type."""
    if not keep:
        known = constant_value(convert_to_tensor(axes, dtypes.int32, name="axes"))
        if known is None:  # Squeeze needs its axes now, but a sum over one element does not
            mean, variance = math.reduce_sum(mean, axes), math.reduce_sum(variance, axes)
        else:
            squeezed = known.ravel().tolist()
            mean, variance = array.squeeze(mean, squeezed), array.squeeze(variance, squeezed)
    return math.cast(mean, dtype), math.cast(variance, dtype)


def _without_half(x: Tensor) -> Tensor:
    return math.cast(x, dtypes.float32) if x.dtype.base_dtype == dtypes.float16 else x


def moments(
    x: Any,
    axes: Any,
    shift: Any = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and the biased variance over `axes`. Two passes make a `shift` needless."""
    keepdims = either("keepdims", keepdims, "keep_dims", keep_dims)
    with name_scope(name, "moments", [x, axes]):
        x = convert_to_tensor(x, name="x")
        wide = _without_half(x)
        mean = math.reduce_mean(wide, axes, keepdims=True, name="mean")
        squares = math.squared_difference(wide, basics.stop_gradient(mean))
        variance = math.reduce_mean(squares, axes, keepdims=True, name="variance")
        if axes is None:
            axes = math.range(array.rank(x))
        return _finished(mean, variance, axes, keepdims, x.dtype.base_dtype)


def weighted_moments(
    x: Any,
    axes: Any,
    frequency_weights: Any,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """`moments`, with each element counted as often as its weight says."""
    keepdims = either("keepdims", keepdims, "keep_dims", keep_dims)
    with name_scope(name, "weighted_moments", [x, frequency_weights, axes]):
        x = convert_to_tensor(x, name="x")
        wide = _without_half(x)
        weights = math.cast(frequency_weights, wide.dtype) + array.zeros_like(wide)
        share = math.reciprocal(math.reduce_sum(weights, axes, keepdims=True))

        def average(values: Tensor) -> Tensor:
            weighted = math.reduce_sum(math.multiply(weights, values), axes, keepdims=True)
            return math.multiply(weighted, share)

        mean = average(wide)
        variance = average(math.squared_difference(wide, mean))
        return _finished(mean, variance, axes, keepdims, x.dtype.base_dtype)


def sufficient_statistics(
    x: Any,
    axes: Any,
    shift: Any = None,
    keep_dims: bool | None = None,
    name: str | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The count, the sum and the sum of squares of `x - shift` over `axes`, and the shift."""
    keepdims = bool(either("keepdims", keepdims, "keep_dims", keep_dims))
    axes = list(dict.fromkeys(axes))
    with name_scope(name, "sufficient_statistics", [x, shift]):
        x = convert_to_tensor(x, name="x")
        known = None if x.dims is None else dims.product(x.dims[axis] for axis in axes)
        if known is None:
            sizes = math.cast([array.shape(x)[axis] for axis in axes], x.dtype)
            count = math.reduce_prod(sizes, name="count")
        else:
            count = constant(known, x.dtype)
        if shift is not None:
            shift = convert_to_tensor(shift, x.dtype, name="shift")
            x = x - shift
        sums = math.reduce_sum(x, axes, keepdims=keepdims, name="mean_ss")
        squares = math.reduce_sum(math.square(x), axes, keepdims=keepdims, name="var_ss")
        return count, sums, squares, shift


def normalize_moments(
    counts: Any, mean_ss: Any, variance_ss: Any, shift: Any, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and the variance, from `sufficient_statistics`."""
    with name_scope(name, "normalize", [counts, mean_ss, variance_ss, shift]):
        share = math.reciprocal(counts, name="divisor")
        centred = math.multiply(mean_ss, share, name="mean" if shift is None else "shifted_mean")
        mean = centred if shift is None else math.add(centred, shift, name="mean")
        squares = math.multiply(variance_ss, share)
        return mean, math.subtract(squares, math.square(centred), name="variance")


def batch_normalization(
    x: Any,
    mean: Any,
    variance: Any,
    offset: Any,
    scale: Any,
    variance_epsilon: Any,
    name: str | None = None,
) -> Tensor:
    """`scale * (x - mean) / sqrt(variance + variance_epsilon) + offset`.

    `scale` and `offset` may be None.
    """
    with name_scope(name, "batchnorm", [x, mean, variance, scale, offset]):
        x = convert_to_tensor(x, name="x")
        factor = math.rsqrt(convert_to_tensor(variance, preferred_dtype=x.dtype) + variance_epsilon)
        if scale is not None:
            factor = factor * scale
        bias = -(factor * mean) if offset is None else offset - factor * mean
        return math.add(x * math.cast(factor, x.dtype), math.cast(bias, x.dtype), name="add_1")


def batch_norm_with_global_normalization(
    t: Any = None,
    m: Any = None,
    v: Any = None,
    beta: Any = None,
    gamma: Any = None,
    variance_epsilon: Any = None,
    scale_after_normalization: bool | None = None,
    name: str | None = None,
    input: Any = None,
    mean: Any = None,
    variance: Any = None,
) -> Tensor:
    """`batch_normalization`, with its earlier arguments."""
    return batch_normalization(
        either("input", input, "t", t),
        either("mean", mean, "m", m),
        either("variance", variance, "v", v),
        beta,
        gamma if scale_after_normalization else None,
        variance_epsilon,
        name,
    )


_RESPONSE = (
    "depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5,"
    " T: floats = float32"
)
LRN = Op(f"LRN(input: T, *, {_RESPONSE}) -> output: T")
LRNGrad = Op(
    f"LRNGrad(input_grads: T, input_image: T, output_image: T, *, {_RESPONSE}) -> output: T"
)


@LRN.shape
@LRNGrad.shape
def _response_shape(*images: Fact, depth_radius: int) -> Dims:
    if depth_radius < 0:
        raise ValueError(f"depth_radius must not be negative, but is {depth_radius}")
    return dims.with_rank(dims.merge(*(image.dims for image in images)), 4)


def _nearby_sum(xp: Namespace, x: Array, radius: int) -> Array:
    """The sum over each channel and those within `radius` of it."""
    size = (1, 1, 1, 2 * min(radius, x.shape[-1]) + 1)
    return _window_sums(xp, x, Window.of(x.shape, size, (1, 1, 1, 1), "SAME"))


_window_sums = lowerable(sum_pool)
# Shifted sums fuse and vectorise there.
_window_sums.on("cpu")(lambda xp, x, window: sum(window.taps(xp, x)))


def _inverse_power(xp: Namespace, x: Array, beta: float) -> Array:
    """`x ** -beta`. The usual powers need only square roots."""
    if beta not in (0.5, 0.75):
        return x**-beta
    root = 1 / xp.sqrt(x)
    return root if beta == 0.5 else root * xp.sqrt(root)


@lowerable
def _normalised(xp: Namespace, x: Array, response: Response) -> Array:
    radius, bias, alpha, beta = response
    return x * _inverse_power(xp, bias + alpha * _nearby_sum(xp, x * x, radius), beta)


@lowerable
def _normalised_back(xp: Namespace, x: Array, response: Response, y: Array, grad: Array) -> Array:
    radius, bias, alpha, beta = response
    norm = bias + alpha * _nearby_sum(xp, x * x, radius)
    through_norms = _nearby_sum(xp, grad * y / norm, radius)
    return grad * _inverse_power(xp, norm, beta) - 2 * alpha * beta * x * through_norms


natively(_normalised, fuses=True)(responses.normalised)
natively(_normalised_back, fuses=True)(responses.normalised)


def _response_of(op: Operation) -> Response:
    return Response(*(op.attrs[key] for key in ("depth_radius", "bias", "alpha", "beta")))


@LRN.kernel
def _response(xp: Namespace, x: Array, *, op: Operation) -> Array:
    return _normalised(xp, widened(x), _response_of(op))


@LRNGrad.kernel
def _response_backward(xp: Namespace, grad: Array, x: Array, y: Array, *, op: Operation) -> Array:
    return _normalised_back(xp, widened(x), _response_of(op), widened(y), widened(grad))


@LRN.gradient
def _response_gradient(op: Operation, grad: Tensor) -> Tensor:
    settings = {key: op.attrs[key] for key in LRN.schema.attrs}
    return LRNGrad(grad, op.inputs[0], op.outputs[0], **settings)


def local_response_normalization(
    input: Any,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: str | None = None,
) -> Tensor:
    """Divide by `(bias + alpha * s) ** beta`, where `s` sums the squares of nearby channels."""
    return LRN(input, depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta, name=name)


lrn = local_response_normalization
