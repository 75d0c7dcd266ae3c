"""`tf.contrib.framework`."""

from headrace.base import nest
from headrace.graph import is_tensor
from headrace.graph.sparse import convert_to_tensor_or_sparse_tensor
from headrace.graph.specs import TensorSpec
from headrace.lib.contrib.framework import *
from headrace.ops.array import argsort, sort
from headrace.ops.control import smart_cond, smart_constant_value
from headrace.ops.debugging import assert_same_float_dtype, assert_scalar
from headrace.tf._lazy import public_module

_KERNELS = "headrace.lib.variables.orthogonal_kernels"
_LAZY = {
    "convolutional_delta_orthogonal": f"{_KERNELS}:ConvolutionDeltaOrthogonal",
    **{
        f"convolutional_orthogonal_{n}d": f"{_KERNELS}:ConvolutionOrthogonal{n}D" for n in (1, 2, 3)
    },
}

__getattr__ = public_module(__name__, _LAZY)
