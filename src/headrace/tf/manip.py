"""`tf.manip`: an older home of some array functions."""

from headrace.lib.early.arrays import reverse
from headrace.ops.array import (
    batch_to_space_nd,
    gather_nd,
    reshape,
    roll,
    scatter_nd,
    space_to_batch_nd,
    tile,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
