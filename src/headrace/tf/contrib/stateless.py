"""`tf.contrib.stateless`."""

from headrace.ops.random import stateless_multinomial, stateless_truncated_normal
from headrace.ops.random import stateless_normal as stateless_random_normal
from headrace.ops.random import stateless_uniform as stateless_random_uniform
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
