"""`tf.nest`."""

from headrace.base.nest import (
    assert_same_structure,
    flatten,
    is_nested,
    map_structure,
    pack_sequence_as,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
