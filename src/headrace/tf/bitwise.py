"""Operations on the bits of integers."""

from headrace.ops.math import bitwise_and, bitwise_or, bitwise_xor, invert, left_shift, right_shift
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
