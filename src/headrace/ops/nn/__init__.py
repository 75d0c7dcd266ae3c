"""Neural-network ops: activations, losses, embeddings, convolution, pooling, normalisation."""

from headrace.ops.nn.activations import (
    crelu,
    elu,
    leaky_relu,
    relu,
    relu6,
    selu,
    softplus,
    softsign,
    swish,
)
from headrace.ops.nn.bias import bias_add, relu_layer, xw_plus_b
from headrace.ops.nn.dropouts import dropout
from headrace.ops.nn.embeddings import embedding_lookup
from headrace.ops.nn.losses import (
    compute_average_loss,
    l2_loss,
    log_poisson_loss,
    scale_regularization_loss,
    sigmoid_cross_entropy_with_logits,
    weighted_cross_entropy_with_logits,
)
from headrace.ops.nn.softmaxes import (
    log_softmax,
    softmax,
    softmax_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2,
    sparse_softmax_cross_entropy_with_logits,
)

__all__ = [
    "bias_add", "compute_average_loss", "crelu", "dropout", "elu", "embedding_lookup", "l2_loss",
    "leaky_relu", "log_poisson_loss", "log_softmax", "relu", "relu6", "relu_layer",
    "scale_regularization_loss", "selu", "sigmoid_cross_entropy_with_logits", "softmax",
    "softmax_cross_entropy_with_logits", "softmax_cross_entropy_with_logits_v2", "softplus",
    "softsign", "sparse_softmax_cross_entropy_with_logits", "swish",
    "weighted_cross_entropy_with_logits", "xw_plus_b",
]  # fmt: skip
