"""Neural-network ops: activations, losses, embeddings, convolution, pooling, normalisation."""

from headrace.ops.nn import conv_portable, conv_spaced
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
from headrace.ops.nn.batch_norm import fused_batch_norm
from headrace.ops.nn.bias import bias_add, relu_layer, xw_plus_b
from headrace.ops.nn.convolutions import (
    atrous_conv2d,
    conv1d,
    conv2d,
    conv2d_backprop_filter,
    conv2d_backprop_input,
    conv3d,
    conv3d_backprop_filter,
    conv3d_backprop_filter_v2,
    convolution,
    depthwise_conv2d,
    depthwise_conv2d_backprop_filter,
    depthwise_conv2d_backprop_input,
    depthwise_conv2d_native,
    depthwise_conv2d_native_backprop_filter,
    depthwise_conv2d_native_backprop_input,
    separable_conv2d,
)
from headrace.ops.nn.dilated import with_space_to_batch
from headrace.ops.nn.dropouts import dropout
from headrace.ops.nn.embeddings import embedding_lookup
from headrace.ops.nn.fractional import fractional_avg_pool, fractional_max_pool
from headrace.ops.nn.losses import (
    compute_average_loss,
    l2_loss,
    log_poisson_loss,
    scale_regularization_loss,
    sigmoid_cross_entropy_with_logits,
    weighted_cross_entropy_with_logits,
)
from headrace.ops.nn.morphology import dilation2d, erosion2d
from headrace.ops.nn.normalization import (
    batch_norm_with_global_normalization,
    batch_normalization,
    local_response_normalization,
    lrn,
    moments,
    normalize_moments,
    sufficient_statistics,
    weighted_moments,
)
from headrace.ops.nn.pooling import (
    avg_pool,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    avg_pool_v2,
    max_pool,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    max_pool_v2,
    max_pool_with_argmax,
    pool,
)
from headrace.ops.nn.ranking import in_top_k, nth_element, top_k
from headrace.ops.nn.softmaxes import (
    log_softmax,
    softmax,
    softmax_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2,
    sparse_softmax_cross_entropy_with_logits,
)
from headrace.ops.nn.transposed import (
    atrous_conv2d_transpose,
    conv1d_transpose,
    conv2d_transpose,
    conv3d_transpose,
    conv_transpose,
)
