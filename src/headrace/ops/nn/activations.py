"""Element-wise activations, each with the op that computes its gradient."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.base import dtypes
from headrace.graph import (
    Array,
    Namespace,
    Op,
    Operation,
    Tensor,
    constant_value,
    convert_to_tensor,
    dims,
    name_scope,
)
from headrace.ops import array, math
from headrace.ops.common import same_shape, widened

_SELU_SCALE = 1.0507009873554805
_SELU_FLOOR = 1.7580993408473768  # the scale times alpha


def _activation(
    name: str,
    attrs: str,
    forward: Callable[..., Array],
    backward: Callable[..., Array],
    *,
    from_output: bool = False,
    curvature: Callable[[Tensor], Tensor] | None = None,
) -> tuple[Op, Op]:
    """An activation and its `Grad` op, which multiplies a gradient by the slope.

    The slope is a function of the input or, with `from_output`, of the output. `curvature` is that
    function's derivative, where it is not zero.
    """
    op = Op(f"{name}(features: T, *, {attrs}) -> activations: T", elementwise=True)
    op.shape(same_shape)
    op.kernel(forward)
    grad_op = Op(f"{name}Grad(gradients: T, features: T, *, {attrs}) -> backprops: T")
    grad_op.shape(lambda gradients, features: dims.merge(gradients.dims, features.dims))
    grad_op.kernel(backward)

    def settings(op: Operation) -> dict[str, Any]:
        return {"alpha": op.attrs["alpha"]} if "alpha" in op.attrs else {}

    @op.gradient
    def _first(op: Operation, grad: Tensor) -> Tensor:
        return grad_op(grad, op.outputs[0] if from_output else op.inputs[0], **settings(op))

    @grad_op.gradient
    def _second(op: Operation, grad: Tensor) -> tuple[Tensor, Tensor]:
        gradients, features = op.inputs
        bend = grad * gradients * curvature(features) if curvature else array.zeros_like(features)
        return grad_op(grad, features, **settings(op)), bend

    return op, grad_op


def _is_negative(y: Tensor) -> Tensor:
    return math.cast(y < 0, y.dtype)


def _softplus_curvature(x: Tensor) -> Tensor:
    return math.sigmoid(x) * math.sigmoid(-x)


def _softsign_curvature(x: Tensor) -> Tensor:
    return -2 * math.sign(x) / (1 + math.abs(x)) ** 3


def _masked(xp: Namespace, grad: Array, passes: Array) -> Array:
    """`grad * passes`. XLA would make that a select, and hide a gradient that is not finite."""
    return xp.where(passes, grad, grad * grad.dtype.type(0)) if xp.traced else grad * passes


Relu, ReluGrad = _activation(
    "Relu",
    "T: reals",
    lambda xp, x: xp.maximum(x, x.dtype.type(0)),
    lambda xp, grad, y: _masked(xp, grad, y > 0),
    from_output=True,
)
Relu6, Relu6Grad = _activation(
    "Relu6",
    "T: reals",
    lambda xp, x: xp.clip(x, x.dtype.type(0), x.dtype.type(6)),
    lambda xp, grad, y: _masked(xp, grad, (y > 0) & (y < 6)),
    from_output=True,
)
LeakyRelu, LeakyReluGrad = _activation(
    "LeakyRelu",
    "alpha: float = 0.2, T: floats = float32",
    lambda xp, x, *, alpha: xp.where(x > 0, x, x * _single(alpha)),
    lambda xp, grad, x, *, alpha: xp.where(x > 0, grad, grad * _single(alpha)),
)
Elu, EluGrad = _activation(
    "Elu",
    "T: floats",
    lambda xp, x: xp.where(x < 0, xp.expm1(x), x),
    lambda xp, grad, y: xp.where(y < 0, grad * (y + 1), grad),
    from_output=True,
    curvature=_is_negative,
)
Selu, SeluGrad = _activation(
    "Selu",
    "T: floats",
    lambda xp, x: xp.where(x < 0, _SELU_FLOOR * xp.expm1(x), _SELU_SCALE * x),
    lambda xp, grad, y: grad * xp.where(y < 0, y + _SELU_FLOOR, _SELU_SCALE),
    from_output=True,
    curvature=_is_negative,
)
Softplus, SoftplusGrad = _activation(
    "Softplus",
    "T: floats",
    lambda xp, x: _softplus(xp, widened(x)),
    lambda xp, grad, x: grad / (1 + xp.exp(-widened(x))),
    curvature=_softplus_curvature,
)
Elu.is_costly = Selu.is_costly = Softplus.is_costly = True
Softsign, SoftsignGrad = _activation(
    "Softsign",
    "T: floats",
    lambda xp, x: x / (1 + xp.abs(x)),
    lambda xp, grad, x: grad / xp.square(1 + xp.abs(x)),
    curvature=_softsign_curvature,
)


def _single(value: float) -> float:
    """A float attribute as a GraphDef holds it."""
    return float(np.float32(value))


def _softplus(xp: Namespace, x: Array) -> Array:
    return xp.maximum(x, 0) + xp.log1p(xp.exp(-xp.abs(x)))


def relu(features: Any, name: str | None = None) -> Tensor:
    """`max(features, 0)`."""
    return Relu(features, name=name)


def relu6(features: Any, name: str | None = None) -> Tensor:
    """`features` clipped to [0, 6]."""
    return Relu6(features, name=name)


def leaky_relu(features: Any, alpha: Any = 0.2, name: str | None = None) -> Tensor:
    """`features` where positive, and `alpha` times it elsewhere."""
    with name_scope(name, "LeakyRelu", [features, alpha]) as scope:
        features = convert_to_tensor(features, name="features")
        if features.dtype.is_integer:
            features = math.cast(features, dtypes.float32)
        slope = constant_value(alpha)
        if slope is None:
            return array.where_v2(features > 0, features, features * alpha, name=scope)
        return LeakyRelu(features, alpha=slope, name=scope)


def crelu(features: Any, name: str | None = None, axis: Any = -1) -> Tensor:
    """The ReLUs of `features` and of its negation, joined along `axis`."""
    with name_scope(name, "CRelu", [features]) as scope:
        features = convert_to_tensor(features, name="features")
        return relu(array.concat([features, -features], axis, name=scope))


def elu(features: Any, name: str | None = None) -> Tensor:
    """`exp(features) - 1` where negative, and `features` elsewhere."""
    return Elu(features, name=name)


def selu(features: Any, name: str | None = None) -> Tensor:
    """The ELU, scaled so that a deep network keeps its activations normalised."""
    return Selu(features, name=name)


def softplus(features: Any, name: str | None = None) -> Tensor:
    """`log(1 + exp(features))`."""
    return Softplus(features, name=name)


def softsign(features: Any, name: str | None = None) -> Tensor:
    """`features / (1 + abs(features))`."""
    return Softsign(features, name=name)


def swish(features: Any) -> Tensor:
    """`features * sigmoid(features)`."""
    with name_scope(None, "swish_f32", [features]) as scope:
        features = convert_to_tensor(features, name="features")
        return math.multiply(features, math.sigmoid(features), name=scope)
