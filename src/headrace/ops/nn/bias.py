"""Adding a bias to each channel, alone or after a matrix product."""

from __future__ import annotations

from typing import Any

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
    name_scope,
)
from headrace.ops import array, math
from headrace.ops.nn.activations import relu
from headrace.ops.nn.precision import total

_ATTRS = "T: numbers, data_format: 'NHWC' | 'NCHW' = 'NHWC'"

BiasAdd = Op(f"BiasAdd(value: T, bias: T, *, {_ATTRS}) -> output: T", by_rows=True)
BiasAddV1 = Op("BiasAddV1(value: T, bias: T, *, T: numbers) -> output: T")
BiasAddGrad = Op(f"BiasAddGrad(out_backprop: T, *, {_ATTRS}) -> output: T")


def _channel_axis(rank: int, data_format: str) -> int:
    return 1 if data_format == "NCHW" else rank - 1


@BiasAdd.shape
@BiasAddV1.shape
def _shape(value: Fact, bias: Fact, *, data_format: str = "NHWC") -> Dims:
    sizes = dims.with_rank_at_least(value.dims, 2)
    (channels,) = dims.with_rank(bias.dims, 1)
    if sizes is None:
        return None
    axis = _channel_axis(len(sizes), data_format)
    return (*sizes[:axis], dims.merge_sizes(sizes[axis], channels), *sizes[axis + 1 :])


@BiasAdd.kernel
@BiasAddV1.kernel
def _add(xp: Namespace, value: Array, bias: Array, *, data_format: str = "NHWC") -> Array:
    trailing = value.ndim - 1 - _channel_axis(value.ndim, data_format)
    return value + bias.reshape(bias.shape + (1,) * trailing)


@BiasAdd.gradient
@BiasAddV1.gradient
def _gradient(op: Operation, grad: Tensor) -> tuple[Tensor, Tensor]:
    return grad, BiasAddGrad(grad, data_format=op.attrs.get("data_format"))


@BiasAddGrad.shape
def _sum_shape(grad: Fact, *, data_format: str) -> Dims:
    sizes = dims.with_rank_at_least(grad.dims, 2)
    return (None if sizes is None else sizes[_channel_axis(len(sizes), data_format)],)


@BiasAddGrad.kernel
def _sum(xp: Namespace, grad: Array, *, data_format: str) -> Array:
    channel = _channel_axis(grad.ndim, data_format)
    return total(xp, grad, tuple(axis for axis in range(grad.ndim) if axis != channel))


@BiasAddGrad.gradient
def _sum_gradient(op: Operation, grad: Tensor) -> Tensor:
    return BiasAdd(array.zeros_like(op.inputs[0]), grad, data_format=op.attrs["data_format"])


def bias_add(
    value: Any, bias: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """Add a vector along the last axis, or along the second if `data_format` is "NC..."."""
    if data_format is not None:
        if not data_format.startswith("NC") and data_format[:1] + data_format[-1:] != "NC":
            raise ValueError(
                f"data_format must be of the form `N...C` or `NC...`, not {data_format!r}."
            )
        data_format = "NCHW" if data_format.startswith("NC") else "NHWC"
    with name_scope(name, "BiasAdd", [value, bias]) as scope:
        value = convert_to_tensor(value, name="input")
        bias = convert_to_tensor(bias, value.dtype, name="bias")
        return BiasAdd(value, bias, data_format=data_format, name=scope)


def xw_plus_b(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    """`matmul(x, weights) + biases`."""
    with name_scope(name, "xw_plus_b", [x, weights, biases]) as scope:
        return bias_add(math.matmul(x, weights), biases, name=scope)


def relu_layer(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    """`relu(matmul(x, weights) + biases)`."""
    with name_scope(name, "relu_layer", [x, weights, biases]) as scope:
        return relu(bias_add(math.matmul(x, weights), biases), name=scope)
