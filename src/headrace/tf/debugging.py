"""`tf.debugging`."""

from headrace.ops.debugging import (
    Assert,
    assert_equal,
    assert_greater,
    assert_greater_equal,
    assert_integer,
    assert_less,
    assert_less_equal,
    assert_near,
    assert_negative,
    assert_non_negative,
    assert_non_positive,
    assert_none_equal,
    assert_positive,
    assert_proper_iterable,
    assert_rank,
    assert_rank_at_least,
    assert_rank_in,
    assert_same_float_dtype,
    assert_scalar,
    assert_shapes,
    assert_type,
    check_numerics,
    is_non_decreasing,
    is_numeric_tensor,
    is_strictly_increasing,
)
from headrace.ops.debugging import verify_tensor_all_finite as assert_all_finite
from headrace.ops.math import is_finite, is_inf, is_nan
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
