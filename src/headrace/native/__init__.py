"""Machine code generated from Python. It knows arrays, and no graph."""

from headrace.native import functions, memory
from headrace.native.code import is_supported, select
from headrace.native.kernels import kernel, python_kernel
from headrace.native.pool import spread
from headrace.native.translator import routine
