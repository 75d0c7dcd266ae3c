"""The convolution ops: 2-D, 3-D and depthwise, each with the two ops of its gradient."""

from __future__ import annotations

import math
from collections.abc import Sequence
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
    lowerable,
)
from headrace.graph.dims import Ranked
from headrace.ops import array
from headrace.ops.common import widened
from headrace.ops.nn import layouts, windows
from headrace.ops.nn.conv_methods import Dense, Depthwise
from headrace.ops.nn.layouts import FORMAT_2D, FORMAT_3D
from headrace.ops.nn.windows import PADDING, Pads, Window

_NUMPY_CALL = 30e-6
_NUMPY_FLOPS = 2e10


class _Geometry:
    """A convolution's attributes, in channels-last order."""

    def __init__(
        self,
        strides: Sequence[int],
        padding: str,
        dilations: Sequence[int],
        data_format: str,
        explicit_paddings: Sequence[int],
    ) -> None:
        rank = self.rank = len(data_format)
        windows.check_length(strides, rank, "strides")
        windows.check_length(dilations, rank, "dilations")
        wanted = 2 * rank if padding == "EXPLICIT" else 0
        windows.check_length(explicit_paddings, wanted, "explicit_paddings")
        if min(dilations) < 1:
            raise ValueError(f"Dilation rate must be >= 1, but got {list(dilations)}")
        if min(explicit_paddings, default=0) < 0:
            raise ValueError("All elements of explicit_paddings must be nonnegative")
        flat = explicit_paddings or [0] * (2 * rank)
        self.padding, self.data_format = padding, data_format
        self.strides, self.dilations = self.last(strides), self.last(dilations)
        self.pads: Pads = self.last(list(zip(flat[::2], flat[1::2], strict=True)))

    def last(self, items: Sequence[Any]) -> tuple[Any, ...]:
        return layouts.channels_last(items, self.data_format)

    def output_dims(self, x: Dims, filters: Dims, depthwise: bool, running: bool) -> Ranked:
        batch, *space, channels = self.last(dims.with_rank(x, self.rank))
        *taps, depth, made = dims.with_rank(filters, self.rank)
        if depthwise:
            made = dims.product([dims.merge_sizes(channels, depth), made])
        elif channels and depth is not None:
            _check_groups(channels, depth, made)
        if running:
            self._check_only_spatial()
        sizes = [
            windows.output_size(n, k and (k - 1) * d + 1, s, self.padding, sum(pad), running)
            for n, k, s, d, pad in zip(
                space, taps, self.strides[1:-1], self.dilations[1:-1], self.pads[1:-1], strict=True
            )
        ]
        return layouts.in_format([batch, *sizes, made], self.data_format)

    def _check_only_spatial(self) -> None:
        for what, values, neutral in (
            ("strides", self.strides, 1),
            ("dilations", self.dilations, 1),
            ("padding", self.pads, (0, 0)),
        ):
            if values[0] != neutral or values[-1] != neutral:
                raise ValueError(
                    f"A convolution does not support {what} in the batch and depth dimensions. "
                    f"Give them in the order of data_format, {self.data_format}"
                )

    def window(self, x_shape: Sequence[int], filter_shape: Sequence[int]) -> Window:
        padding = self.pads if self.padding == "EXPLICIT" else self.padding
        size = (1, *filter_shape[:-2], 1)
        return Window.of(self.last(x_shape), size, self.strides, padding, self.dilations)

    def enter(self, x: Array) -> Array:
        """`x` with its channels last."""
        return x.transpose(self.last(range(self.rank)))

    def leave(self, x: Array) -> Array:
        return x.transpose(layouts.in_format(range(self.rank), self.data_format))


def _check_groups(channels: int, depth: int, made: int | None) -> None:
    if not depth or channels % depth:
        raise ValueError(
            f"Depth of input ({channels}) is not a multiple of input depth of filter ({depth})"
        )
    if made is not None and made % (channels // depth):
        raise ValueError(
            f"Depth of output ({made}) is not a multiple of the number of groups "
            f"({channels // depth})"
        )


@lowerable
def _prepared(xp: Namespace, *arrays: Array) -> list[Array]:
    return [widened(x) for x in arrays]


# An accelerator accumulates 16-bit products in float32 by itself.
_prepared.on("gpu", "tpu")(lambda xp, *arrays: arrays)


def _with_geometry(rule: Any) -> Any:
    """Adapt `rule(geometry, *inputs)` to be called with the op's attributes."""

    def adapted(
        *inputs: Any,
        strides: list[int],
        padding: str,
        dilations: list[int],
        data_format: str,
        explicit_paddings: Sequence[int] = (),
    ) -> Any:
        return rule(_Geometry(strides, padding, dilations, data_format, explicit_paddings), *inputs)

    return adapted


class _Family:
    """A convolution and the two ops of its gradient. Each is linear in both of its arrays."""

    def __init__(self, name: str, suffix: str, attrs: str, method: Dense, sizes: str = "int32"):
        self.method = method
        attrs = f"T: floats, strides: list[int], {attrs}"
        sizes_attr = "" if sizes == "int32" else f", {sizes}: indices = int32"
        self.forward = Op(f"{name}(input: T, filter: T, *, {attrs}) -> output: T")
        self.to_input = Op(
            f"{name}BackpropInput{suffix}(input_sizes: {sizes}, filter: T, out_backprop: T, *,"
            f" {attrs}{sizes_attr}) -> output: T",
            static=["input_sizes"],
        )
        self.to_filter = Op(
            f"{name}BackpropFilter{suffix}(input: T, filter_sizes: int32, out_backprop: T, *,"
            f" {attrs}) -> output: T",
            static=["filter_sizes"],
        )
        for op, shape, kernel, gradient in (
            (self.forward, self._shape, self._kernel, self._gradient),
            (self.to_input, self._input_shape, self._input_kernel, self._input_gradient),
            (self.to_filter, self._filter_shape, self._filter_kernel, self._filter_gradient),
        ):
            op.shape(_with_geometry(shape))
            op.kernel(_with_geometry(kernel))
            op.gradient(gradient)
        self.forward.cost(_with_geometry(self._cost))
        self.to_input.cost(_with_geometry(self._input_cost))
        self.to_filter.cost(_with_geometry(self._filter_cost))

    def _shape(self, geometry: _Geometry, x: Fact, filters: Fact) -> Dims:
        running = windows.is_running(x)
        return geometry.output_dims(x.dims, filters.dims, self.method.depthwise, running)

    def _input_shape(self, geometry: _Geometry, sizes: Fact, filters: Fact, grad: Fact) -> Dims:
        shape = _asked_shape(sizes, geometry.rank)
        self._check_gradient(geometry, shape, filters.dims, grad)
        return shape

    def _filter_shape(self, geometry: _Geometry, x: Fact, sizes: Fact, grad: Fact) -> Dims:
        shape = _asked_shape(sizes, geometry.rank)
        self._check_gradient(geometry, x.dims, shape, grad)
        return shape

    def _check_gradient(self, geometry: _Geometry, x: Dims, filters: Dims, grad: Fact) -> None:
        if not windows.is_running(grad):
            return
        expected = geometry.output_dims(x, filters, self.method.depthwise, True)
        if expected != tuple(grad.dims or ()):
            raise ValueError(
                f"Size of out_backprop doesn't match computed: convolving {dims.show(x)} with a "
                f"filter of {dims.show(filters)} gives {dims.show(expected)}, not "
                f"{dims.show(grad.dims)}. In a transposed convolution, check output_shape, and "
                "that the filter ends with the output channels and then the input channels"
            )

    def _kernel(self, geometry: _Geometry, xp: Namespace, x: Array, filters: Array) -> Array:
        shape: Any = geometry.output_dims(x.shape, filters.shape, self.method.depthwise, True)
        if not (x.size and filters.size and all(shape)):
            return xp.zeros(shape, x.dtype)
        window = geometry.window(x.shape, filters.shape)
        x, filters = _prepared(xp, geometry.enter(x), filters)
        return geometry.leave(self.method.forward(xp, x, filters, window))

    def _input_kernel(
        self, geometry: _Geometry, xp: Namespace, sizes: Array, filters: Array, grad: Array
    ) -> Array:
        if not (grad.size and all(sizes.tolist())):
            return xp.zeros(sizes.tolist(), grad.dtype)
        window = geometry.window(sizes.tolist(), filters.shape)
        filters, grad = _prepared(xp, filters, geometry.enter(grad))
        return geometry.leave(self.method.input_gradient(xp, filters, grad, window))

    def _filter_kernel(
        self, geometry: _Geometry, xp: Namespace, x: Array, sizes: Array, grad: Array
    ) -> Array:
        shape = sizes.tolist()
        if not (grad.size and x.size):
            return xp.zeros(shape, grad.dtype)
        window = geometry.window(x.shape, shape)
        x, grad = _prepared(xp, geometry.enter(x), geometry.enter(grad))
        return self.method.filter_gradient(xp, x, grad, window, shape)

    def _cost(self, geometry: _Geometry, x: Array, filters: Array) -> float:
        places = math.prod(geometry.last(x.shape)[:-1]) / math.prod(geometry.strides)
        return self._seconds(places, filters.shape)

    def _input_cost(self, geometry: _Geometry, sizes: Array, filters: Array, grad: Array) -> float:
        return self._seconds(math.prod(geometry.last(grad.shape)[:-1]), filters.shape)

    def _filter_cost(self, geometry: _Geometry, x: Array, sizes: Array, grad: Array) -> float:
        return self._seconds(math.prod(geometry.last(grad.shape)[:-1]), sizes.tolist())

    def _seconds(self, places: float, filter_shape: Sequence[int]) -> float:
        # Copying an element of a patch takes about as long as twenty products with it.
        products = places * math.prod(filter_shape[:-1]) * (filter_shape[-1] + 20)
        return _NUMPY_CALL + 2 * products / _NUMPY_FLOPS

    def _settings(self, op: Operation) -> dict[str, Any]:
        return {key: op.attrs[key] for key in self.forward.schema.attrs}

    def _gradient(self, op: Operation, grad: Tensor) -> tuple[Tensor, Tensor]:
        (x, filters), settings = op.inputs, self._settings(op)
        return (
            self.to_input(array.shape(x), filters, grad, **settings),
            self.to_filter(x, array.shape(filters), grad, **settings),
        )

    def _input_gradient(self, op: Operation, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        (_, filters, backprop), settings = op.inputs, self._settings(op)
        return (
            None,
            self.to_filter(grad, array.shape(filters), backprop, **settings),
            self.forward(grad, filters, **settings),
        )

    def _filter_gradient(self, op: Operation, grad: Tensor) -> tuple[Tensor, None, Tensor]:
        (x, _, backprop), settings = op.inputs, self._settings(op)
        return (
            self.to_input(array.shape(x), grad, backprop, **settings),
            None,
            self.forward(x, grad, **settings),
        )


def _asked_shape(sizes: Fact, rank: int) -> Ranked:
    dims.with_rank(sizes.dims, 1)
    shape = dims.with_rank(as_dims(sizes), rank)
    smallest = min((size or 0 for size in shape), default=0)
    if smallest < 0 and windows.is_running(sizes):
        raise ValueError(
            f"Dimension {smallest} must be >= 0. For a batch of any size, put tf.shape(x)[0] in "
            "output_shape"
        )
    return tuple(None if size is None or size < 0 else size for size in shape)


_PLANE = f"{FORMAT_2D}, dilations: list[int] = [1, 1, 1, 1]"
CONV_2D = _Family(
    "Conv2D",
    "",
    f"use_cudnn_on_gpu: bool = True, {PADDING} | 'EXPLICIT', explicit_paddings: list[int] = [],"
    f" {_PLANE}",
    Dense(),
)


CONV_3D = _Family(
    "Conv3D",
    "V2",
    f"{PADDING}, {FORMAT_3D}, dilations: list[int] = [1, 1, 1, 1, 1]",
    Dense(),
    sizes="Tshape",
)
DEPTHWISE = _Family("DepthwiseConv2dNative", "", f"{PADDING}, {_PLANE}", Depthwise())
