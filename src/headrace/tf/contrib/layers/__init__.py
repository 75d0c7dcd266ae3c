"""`tf.contrib.layers`."""

from headrace.contrib.layers import (
    apply_regularization,
    flatten,
    fully_connected,
    l1_l2_regularizer,
    l1_regularizer,
    l2_regularizer,
    sum_regularizer,
    variance_scaling_initializer,
    xavier_initializer,
    xavier_initializer_conv2d,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
