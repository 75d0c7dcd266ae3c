"""`tf.nn`."""

from headrace.ops.nn import (
    bias_add,
    compute_average_loss,
    crelu,
    dropout,
    elu,
    embedding_lookup,
    l2_loss,
    leaky_relu,
    log_poisson_loss,
    log_softmax,
    relu,
    relu6,
    relu_layer,
    scale_regularization_loss,
    selu,
    sigmoid_cross_entropy_with_logits,
    softmax,
    softmax_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2,
    softplus,
    softsign,
    sparse_softmax_cross_entropy_with_logits,
    swish,
    weighted_cross_entropy_with_logits,
    xw_plus_b,
)
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
