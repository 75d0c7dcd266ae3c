"""Batching rules for elementwise ops, reductions and random draws."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace.graph import Array
from headrace.ops.batching.rules import Site, rule, shifted, unchanged

_ELEMENTWISE = """
    Abs Acos Acosh Add AddV2 Angle ApproximateEqual Asin Asinh Atan Atan2 Atanh BitwiseAnd BitwiseOr
    BitwiseXor Bucketize Cast Ceil CheckNumerics ClipByValue Complex ComplexAbs Conj Cos Cosh
    Digamma Div DivNoNan Elu Equal Erf Erfc Exp Expm1 Floor FloorDiv FloorMod Greater
    GreaterEqual GuaranteeConst Identity Imag Inv Invert IsFinite IsInf IsNan LeakyRelu LeftShift
    Less LessEqual Lgamma Log Log1p LogicalAnd LogicalNot LogicalOr Maximum Minimum Mod Mul MulNoNan
    Neg NotEqual OnesLike Pow PreventGradient Real RealDiv Reciprocal Relu Relu6 RightShift Rint
    Round Rsqrt SelectV2 Selu Sigmoid Sign Sin Sinh Snapshot Softplus Softsign Sqrt Square
    SquaredDifference StopGradient Sub Tan Tanh TruncateDiv TruncateMod Xdivy Xlogy ZerosLike
"""
RANDOM_OPS = {"RandomStandardNormal", "RandomUniform", "RandomUniformInt", "TruncatedNormal"}


def aligned(inputs: tuple[Array, ...]) -> list[Array]:
    """The inputs with one rank, so that they broadcast as one record's do."""
    rank = max(x.ndim for x in inputs)
    return [x.reshape(x.shape[:1] + (1,) * (rank - x.ndim) + x.shape[1:]) for x in inputs]


@rule(_ELEMENTWISE, broadcasts=True)
def elementwise(site: Site, *inputs: Array) -> Any:
    if not site.op.attrs.get("incompatible_shape_error", True):
        return NotImplemented
    return site.kernel(*aligned(inputs))


rule("AddN IdentityN Softmax LogSoftmax")(unchanged)


@rule("Sum Mean Prod Max Min All Any EuclideanNorm", shared="reduction_indices")
@rule("ArgMax ArgMin", shared="dimension")
@rule("Cumsum Cumprod ReverseV2", shared="axis")
def along_axes(site: Site, x: Array, axes: Array) -> Any:
    return site.kernel(x, np.asarray(shifted(axes))) if x.ndim > 1 else NotImplemented


@rule(" ".join(RANDOM_OPS), shared="shape minval maxval")
def _draw(site: Site, shape: Array, *bounds: Array) -> Any:
    return site.kernel(np.array([site.size, *shape], shape.dtype), *bounds)


@rule("Assert")
def _assert(site: Site, condition: Array, data: list[Array]) -> Any:
    return None if condition.all() else NotImplemented
