"""`tf.debugging`."""

from headrace.ops.debugging import assert_shapes
from headrace.ops.debugging import verify_tensor_all_finite as assert_all_finite
from headrace.ops.math import is_finite, is_inf, is_nan
from headrace.tf._lazy import public_module
from headrace.tf._names.assertions import *

__getattr__ = public_module(__name__)
