"""Single ops that programs call through TensorFlow's `gen_math_ops`, mostly in gradient rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace.graph import Tensor
from headrace.graph.registry import lookup
from headrace.ops.math.arithmetic import AddV2
from headrace.ops.math.elementwise import binary_function
from headrace.ops.math.products import MatMul


def _from_result(op_type: str) -> Callable[..., Tensor]:
    def function(y: Any, dy: Any, name: str | None = None) -> Tensor:
        """The gradient of an op's input, from its result `y` and that result's gradient."""
        return lookup(op_type)(y, dy, name=name)

    return function


add_v2 = binary_function(AddV2, "add_v2", "`x + y`, for numbers only.")
reciprocal_grad = _from_result("ReciprocalGrad")
rsqrt_grad = _from_result("RsqrtGrad")
sigmoid_grad = _from_result("SigmoidGrad")
sqrt_grad = _from_result("SqrtGrad")
tanh_grad = _from_result("TanhGrad")


def mat_mul(
    a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False, name: str | None = None
) -> Tensor:
    """The product of two matrices, with no batch axes."""
    return MatMul(a, b, transpose_a=transpose_a, transpose_b=transpose_b, name=name)
