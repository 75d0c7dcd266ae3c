"""Single ops that programs call through TensorFlow's `gen_math_ops`, mostly in gradient rules."""

from __future__ import annotations

from headrace.graph.registry import OPS
from headrace.ops.common import raw_function
from headrace.ops.math.arithmetic import AddV2
from headrace.ops.math.elementwise import binary_function
from headrace.ops.math.products import MatMul

_FROM_RESULT = "The gradient of an op's input, from its result `y` and that result's gradient."

add_v2 = binary_function(AddV2, "add_v2", "`x + y`, for numbers only.")
reciprocal_grad = raw_function(OPS["ReciprocalGrad"], _FROM_RESULT)
rsqrt_grad = raw_function(OPS["RsqrtGrad"], _FROM_RESULT)
sigmoid_grad = raw_function(OPS["SigmoidGrad"], _FROM_RESULT)
sqrt_grad = raw_function(OPS["SqrtGrad"], _FROM_RESULT)
tanh_grad = raw_function(OPS["TanhGrad"], _FROM_RESULT)
mat_mul = raw_function(MatMul, "The product of two matrices, with no batch axes.")
