"""`tf.nn`."""

from headrace.lib.early.nn import (
    ctc_loss,
    nce_loss,
    sampled_softmax_loss,
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
    sparse_softmax_cross_entropy_with_logits,
)
from headrace.lib.layers.recurrent import (
    bidirectional_dynamic_rnn,
    dynamic_rnn,
    raw_rnn,
    static_bidirectional_rnn,
    static_rnn,
    static_state_saving_rnn,
)
from headrace.ops.array import depth_to_space, space_to_batch, space_to_depth
from headrace.ops.math import l2_normalize, sigmoid, tanh, zero_fraction
from headrace.ops.nn import (
    atrous_conv2d,
    atrous_conv2d_transpose,
    avg_pool,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    avg_pool_v2,
    batch_norm_with_global_normalization,
    batch_normalization,
    bias_add,
    compute_average_loss,
    conv1d,
    conv1d_transpose,
    conv2d,
    conv2d_backprop_filter,
    conv2d_backprop_input,
    conv2d_transpose,
    conv3d,
    conv3d_backprop_filter,
    conv3d_backprop_filter_v2,
    conv3d_transpose,
    conv_transpose,
    convolution,
    crelu,
    depthwise_conv2d,
    depthwise_conv2d_backprop_filter,
    depthwise_conv2d_backprop_input,
    depthwise_conv2d_native,
    depthwise_conv2d_native_backprop_filter,
    depthwise_conv2d_native_backprop_input,
    dilation2d,
    dropout,
    elu,
    embedding_lookup,
    erosion2d,
    fractional_avg_pool,
    fractional_max_pool,
    fused_batch_norm,
    in_top_k,
    l2_loss,
    leaky_relu,
    local_response_normalization,
    log_poisson_loss,
    log_softmax,
    lrn,
    max_pool,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    max_pool_v2,
    max_pool_with_argmax,
    moments,
    normalize_moments,
    pool,
    relu,
    relu6,
    relu_layer,
    scale_regularization_loss,
    selu,
    separable_conv2d,
    softmax,
    softmax_cross_entropy_with_logits_v2,
    softplus,
    softsign,
    sufficient_statistics,
    swish,
    top_k,
    weighted_cross_entropy_with_logits,
    weighted_moments,
    with_space_to_batch,
    xw_plus_b,
)
from headrace.ops.nn.ctc import ctc_loss_v2
from headrace.ops.nn.ctc_decoders import (
    collapse_repeated,
    ctc_beam_search_decoder,
    ctc_beam_search_decoder_v2,
    ctc_greedy_decoder,
    ctc_unique_labels,
)
from headrace.ops.nn.sparse_embeddings import embedding_lookup_sparse, safe_embedding_lookup_sparse
from headrace.ops.random import (
    all_candidate_sampler,
    compute_accidental_hits,
    fixed_unigram_candidate_sampler,
    learned_unigram_candidate_sampler,
    log_uniform_candidate_sampler,
    uniform_candidate_sampler,
)
from headrace.tf._lazy import public_module

# The names of 0.x.
rnn, bidirectional_rnn = static_rnn, static_bidirectional_rnn
state_saving_rnn, deconv2d = static_state_saving_rnn, conv2d_transpose

__getattr__ = public_module(__name__)
