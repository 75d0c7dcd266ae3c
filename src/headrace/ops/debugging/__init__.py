"""Assertions, numeric checks and printing."""

from headrace.ops.debugging.checks import (
    Assert,
    add_check_numerics_ops,
    check_numerics,
    verify_tensor_all_finite,
)
from headrace.ops.debugging.printing import Print, print_, timestamp
from headrace.ops.debugging.shape_assertions import (
    assert_rank,
    assert_rank_at_least,
    assert_rank_in,
    assert_scalar,
    assert_shapes,
)
from headrace.ops.debugging.type_assertions import (
    assert_integer,
    assert_proper_iterable,
    assert_same_float_dtype,
    assert_type,
    is_numeric_tensor,
)
from headrace.ops.debugging.value_assertions import (
    assert_equal,
    assert_greater,
    assert_greater_equal,
    assert_less,
    assert_less_equal,
    assert_near,
    assert_negative,
    assert_non_negative,
    assert_non_positive,
    assert_none_equal,
    assert_positive,
    is_non_decreasing,
    is_strictly_increasing,
)
