"""The top-level names for finding NaNs, printing and calls to Python."""

from headrace.ops.debugging import (
    Print,
    add_check_numerics_ops,
    timestamp,
    verify_tensor_all_finite,
)
from headrace.ops.debugging import print_ as print
from headrace.ops.python_call import numpy_function, py_func
