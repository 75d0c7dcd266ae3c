"""The pooling ops, and those of their gradients."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from headrace.graph import (
    Array,
    Dims,
    Fact,
    Namespace,
    Op,
    Operation,
    Tensor,
    as_dims,
    dims,
    value_of,
)
from headrace.ops import array
from headrace.ops.common import check_indices
from headrace.ops.nn import pool_kernels, windows
from headrace.ops.nn.layouts import FORMAT_2D, FORMAT_3D
from headrace.ops.nn.windows import PADDING, Window

_WINDOW = f"ksize: list[int], strides: list[int], {PADDING}"
_PLANE, _VOLUME = f"{_WINDOW}, {FORMAT_2D}", f"{_WINDOW}, {FORMAT_3D}"
_NUMPY_SECONDS_PER_ELEMENT = 2e-9


class _Pooling:
    """A pooling op's attributes."""

    def __init__(self, ksize: Sequence[int], strides: Sequence[int], padding: str, rank: int):
        windows.check_length(ksize, rank, "ksize")
        windows.check_length(strides, rank, "strides")
        if min(ksize) < 1:
            raise ValueError(f"ksize cannot be zero or negative, but is {list(ksize)}")
        self.ksize, self.strides, self.padding, self.rank = ksize, strides, padding, rank

    def output_dims(self, x: Dims, running: bool) -> Dims:
        axes = zip(dims.with_rank(x, self.rank), self.ksize, self.strides, strict=True)
        return tuple(windows.output_size(n, k, s, self.padding, 0, running) for n, k, s in axes)

    def window(self, shape: Sequence[int]) -> Window:
        return Window.of(shape, self.ksize, self.strides, self.padding)


def _with_attrs(rule: Callable[..., Any]) -> Callable[..., Any]:
    """Adapt `rule(pooling, *inputs)` to an op whose window is given by attributes."""

    def adapted(
        *inputs: Any, ksize: list[int], strides: list[int], padding: str, data_format: str = "NHWC"
    ) -> Any:
        return rule(_Pooling(ksize, strides, padding, len(data_format)), *inputs)

    return adapted


def _pooled_shape(pooling: _Pooling, x: Fact) -> Dims:
    return pooling.output_dims(x.dims, windows.is_running(x))


def _check_pooled(pooling: _Pooling, x: Dims, pooled: Fact) -> None:
    if windows.is_running(pooled):
        dims.merge(pooling.output_dims(x, True), pooled.dims)


def _unpooled_shape(pooling: _Pooling, x: Fact, *pooled: Fact) -> Dims:
    for fact in pooled:
        _check_pooled(pooling, x.dims, fact)
    return dims.with_rank(x.dims, pooling.rank)


def _repooled_shape(pooling: _Pooling, x: Fact, y: Fact, grad: Fact) -> Dims:
    dims.merge(x.dims, grad.dims)
    return dims.merge(_pooled_shape(pooling, x), y.dims)


def _cost(pooling: _Pooling, x: Array, *others: Array) -> float:
    overlap = math.prod(pooling.ksize) / math.prod(pooling.strides)
    return x.size * min(overlap, 100) * (1 + len(others)) * _NUMPY_SECONDS_PER_ELEMENT


def _max(pooling: _Pooling, xp: Namespace, x: Array) -> Array:
    return pool_kernels.max_pool(xp, x, pooling.window(x.shape))


def _to_first(pooling: _Pooling, xp: Namespace, x: Array, y: Array, grad: Array) -> Array:
    return pool_kernels.max_pool_gradient(xp, x, grad, pooling.window(x.shape))


def _to_all(pooling: _Pooling, xp: Namespace, x: Array, y: Array, grad: Array) -> Array:
    return pool_kernels.tied_max_pool_gradient(xp, x, y, grad, pooling.window(x.shape))


def _from_first(pooling: _Pooling, xp: Namespace, x: Array, y: Array, grad: Array) -> Array:
    return xp.ravel(grad)[pool_kernels.argmax(xp, x, pooling.window(x.shape))]


def _settings(op: Operation) -> dict[str, Any]:
    keys = ("ksize", "strides", "padding", "data_format", "include_batch_in_index")
    return {key: op.attrs[key] for key in keys if key in op.attrs}


def _chain_max_gradients(forward: Op, backward: Op, again: Op) -> None:
    """Pooling picks elements and its gradient puts them back: each is the other's gradient."""

    def opposite(other: Op) -> Callable[[Operation, Tensor], list[Tensor | None]]:
        def rule(op: Operation, grad: Tensor) -> list[Tensor | None]:
            x, y, _, *window = op.inputs
            moved = other(x, y, grad, *window, **_settings(op))
            return [array.zeros_like(x), array.zeros_like(y), moved, *[None] * len(window)]

        return rule

    @forward.gradient
    def _first(op: Operation, grad: Tensor) -> list[Tensor | None]:
        x, *window = op.inputs
        return [backward(x, op.outputs[0], grad, *window, **_settings(op)), *[None] * len(window)]

    backward.gradient(opposite(again))
    again.gradient(opposite(backward))


_SEEN = "orig_input: T, orig_output: T, grad: T"
MaxPool = Op(f"MaxPool(input: T, *, T: reals = float32, {_PLANE}) -> output: T")
MaxPoolGrad = Op(f"MaxPoolGrad({_SEEN}, *, T: reals = float32, {_PLANE}) -> output: T")
MaxPoolGradGrad = Op(f"MaxPoolGradGrad({_SEEN}, *, T: reals, {_PLANE}) -> output: T")
MaxPool3D = Op(f"MaxPool3D(input: T, *, T: floats, {_VOLUME}) -> output: T")
MaxPool3DGrad = Op(
    "MaxPool3DGrad(orig_input: TInput, orig_output: TInput, grad: T, *, T: floats = float32,"
    f" TInput: floats = float32, {_VOLUME}) -> output: T"
)
MaxPool3DGradGrad = Op(f"MaxPool3DGradGrad({_SEEN}, *, T: reals, {_VOLUME}) -> output: T")
_chain_max_gradients(MaxPool, MaxPoolGrad, MaxPoolGradGrad)
_chain_max_gradients(MaxPool3D, MaxPool3DGrad, MaxPool3DGradGrad)


def _with_window_inputs(name: str, inputs: str, shape: Any, kernel: Any) -> Op:
    """The form of a 2-D op that takes `ksize` and `strides` as tensors."""
    op = Op(
        f"{name}V2({inputs}, ksize: int32, strides: int32, *, T: reals = float32, {PADDING},"
        f" {FORMAT_2D}) -> output: T",
        static=["ksize", "strides"],
    )

    @op.shape
    def _shape(*facts: Fact, padding: str) -> Dims:
        ksize, strides = value_of(facts[-2]), value_of(facts[-1])
        if ksize is None or strides is None:
            return dims.unknown(4)
        return shape(_Pooling(ksize.tolist(), strides.tolist(), padding, 4), *facts[:-2])

    @op.kernel
    def _kernel(*arguments: Any, padding: str) -> Array:
        *others, ksize, strides = arguments
        return kernel(_Pooling(ksize.tolist(), strides.tolist(), padding, 4), *others)

    return op


MaxPoolV2 = _with_window_inputs("MaxPool", "input: T", _pooled_shape, _max)
_chain_max_gradients(
    MaxPoolV2,
    _with_window_inputs("MaxPoolGrad", _SEEN, _unpooled_shape, _to_first),
    _with_window_inputs("MaxPoolGradGrad", _SEEN, _repooled_shape, _from_first),
)


def _average(pooling: _Pooling, xp: Namespace, x: Array) -> Array:
    return pool_kernels.avg_pool(xp, x, pooling.window(x.shape))


def _unaveraged_shape(pooling: _Pooling, sizes: Fact, grad: Fact) -> Dims:
    shape = dims.with_rank(as_dims(sizes), pooling.rank)
    _check_pooled(pooling, shape, grad)
    return shape


def _unaverage(pooling: _Pooling, xp: Namespace, sizes: Array, grad: Array) -> Array:
    return pool_kernels.avg_pool_gradient(xp, grad, pooling.window(sizes.tolist()))


def _average_ops(name: str, input_name: str, attrs: str) -> Op:
    forward = Op(f"{name}({input_name}: T, *, T: floats, {attrs}) -> output: T")
    backward = Op(
        f"{name}Grad(orig_input_shape: int32, grad: T, *, T: floats, {attrs}) -> output: T",
        static=["orig_input_shape"],
    )
    backward.shape(_with_attrs(_unaveraged_shape))
    backward.kernel(_with_attrs(_unaverage))
    forward.gradient(lambda op, grad: backward(array.shape(op.inputs[0]), grad, **_settings(op)))
    backward.gradient(lambda op, grad: (None, forward(grad, **_settings(op))))
    return forward


AvgPool = _average_ops("AvgPool", "value", _PLANE)
AvgPool3D = _average_ops("AvgPool3D", "input", _VOLUME)

for _op, _shape_rule, _kernel_rule in (
    (MaxPool, _pooled_shape, _max),
    (MaxPool3D, _pooled_shape, _max),
    (AvgPool, _pooled_shape, _average),
    (AvgPool3D, _pooled_shape, _average),
    (MaxPoolGrad, _unpooled_shape, _to_first),
    (MaxPool3DGrad, _unpooled_shape, _to_all),  # TensorFlow treats ties differently in 3-D
    (MaxPoolGradGrad, _repooled_shape, _from_first),
    (MaxPool3DGradGrad, _repooled_shape, _from_first),
):
    _op.shape(_with_attrs(_shape_rule))
    _op.kernel(_with_attrs(_kernel_rule))
    _op.cost(_with_attrs(_cost))

_INDEXED = f"T: reals, {_WINDOW}, include_batch_in_index: bool = False"
MaxPoolWithArgmax = Op(
    f"MaxPoolWithArgmax(input: T, *, Targmax: indices = int64, {_INDEXED})"
    " -> output: T, argmax: Targmax"
)
MaxPoolGradWithArgmax = Op(
    f"MaxPoolGradWithArgmax(input: T, grad: T, argmax: Targmax, *, Targmax: indices, {_INDEXED})"
    " -> output: T",
    shape_only=["input"],
)
MaxPoolWithArgmax.shape(_with_attrs(lambda pooling, x: [_pooled_shape(pooling, x)] * 2))
MaxPoolGradWithArgmax.shape(_with_attrs(_unpooled_shape))


def _image_starts(xp: Namespace, shape: Sequence[int]) -> Array:
    return xp.arange(shape[0]).reshape(-1, 1, 1, 1) * math.prod(shape[1:])


@MaxPoolWithArgmax.kernel
def _max_and_position(
    xp: Namespace,
    x: Array,
    *,
    ksize: list[int],
    strides: list[int],
    padding: str,
    include_batch_in_index: bool,
) -> tuple[Array, Array]:
    window = Window.of(x.shape, ksize, strides, padding)
    position = pool_kernels.argmax(xp, x, window)
    if not include_batch_in_index:
        position %= max(math.prod(x.shape[1:]), 1)
    return pool_kernels.max_pool(xp, x, window), position


@MaxPoolGradWithArgmax.kernel
def _to_positions(
    xp: Namespace, x: Array, grad: Array, position: Array, *, include_batch_in_index: bool
) -> Array:
    size = math.prod(x.shape)
    if not include_batch_in_index:
        position = position + _image_starts(xp, x.shape)
    check_indices(xp, position, size, "argmax")
    flat = xp.scatter(xp.zeros(size, grad.dtype), xp.ravel(position), xp.ravel(grad), "add")
    return flat.reshape(x.shape)


@MaxPoolWithArgmax.gradient
def _indexed_gradient(op: Operation, grad: Tensor, _: None) -> Tensor:
    return MaxPoolGradWithArgmax(op.inputs[0], grad, op.outputs[1], **_settings(op))
