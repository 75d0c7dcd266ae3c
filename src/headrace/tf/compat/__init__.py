"""`tf.compat`."""

from headrace import tf as v1
from headrace.base.compat import (
    as_bytes,
    as_str,
    as_str_any,
    as_text,
    bytes_or_text_types,
    complex_types,
    forward_compatibility_horizon,
    forward_compatible,
    integral_types,
    path_to_str,
    real_types,
)
from headrace.base.shapes import dimension_at_index, dimension_value
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
