"""`tf.sets`."""

from headrace.ops.sparse import set_difference, set_intersection, set_size, set_union
from headrace.tf._lazy import public_module

difference, intersection, size, union = set_difference, set_intersection, set_size, set_union

__getattr__ = public_module(__name__)
