"""Single ops that programs call through TensorFlow's `gen_nn_ops`, mostly in gradient rules."""

from __future__ import annotations

from typing import Any

from headrace.base import errors
from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.graph.registry import OPS
from headrace.ops import array
from headrace.ops.common import raw_function

avg_pool3d_grad = raw_function(OPS["AvgPool3DGrad"])
avg_pool_grad = raw_function(OPS["AvgPoolGrad"])
bias_add_grad = raw_function(OPS["BiasAddGrad"])
bias_add_v1 = raw_function(OPS["BiasAddV1"])
conv3d_backprop_input_v2 = raw_function(OPS["Conv3DBackpropInputV2"])
dilation2d_backprop_filter = raw_function(OPS["Dilation2DBackpropFilter"])
dilation2d_backprop_input = raw_function(OPS["Dilation2DBackpropInput"])
elu_grad = raw_function(OPS["EluGrad"])
fractional_avg_pool_grad = raw_function(OPS["FractionalAvgPoolGrad"])
fractional_max_pool_grad = raw_function(OPS["FractionalMaxPoolGrad"])
fused_batch_norm_grad = raw_function(OPS["FusedBatchNormGrad"])
fused_batch_norm_grad_v2 = raw_function(OPS["FusedBatchNormGradV2"])
fused_batch_norm_grad_v3 = raw_function(OPS["FusedBatchNormGradV3"])
fused_batch_norm_v2 = raw_function(OPS["FusedBatchNormV2"])
fused_batch_norm_v3 = raw_function(OPS["FusedBatchNormV3"])
in_top_kv2 = raw_function(OPS["InTopKV2"])
leaky_relu_grad = raw_function(OPS["LeakyReluGrad"])
lrn_grad = raw_function(OPS["LRNGrad"])
max_pool3d_grad = raw_function(OPS["MaxPool3DGrad"])
max_pool3d_grad_grad = raw_function(OPS["MaxPool3DGradGrad"])
max_pool_grad = raw_function(OPS["MaxPoolGrad"])
max_pool_grad_grad = raw_function(OPS["MaxPoolGradGrad"])
max_pool_grad_grad_v2 = raw_function(OPS["MaxPoolGradGradV2"])
max_pool_grad_v2 = raw_function(OPS["MaxPoolGradV2"])
max_pool_grad_with_argmax = raw_function(OPS["MaxPoolGradWithArgmax"])
max_pool_v2 = raw_function(OPS["MaxPoolV2"])
relu6_grad = raw_function(OPS["Relu6Grad"])
relu_grad = raw_function(OPS["ReluGrad"])
selu_grad = raw_function(OPS["SeluGrad"])
softmax_cross_entropy_with_logits = raw_function(OPS["SoftmaxCrossEntropyWithLogits"])
softplus_grad = raw_function(OPS["SoftplusGrad"])
softsign_grad = raw_function(OPS["SoftsignGrad"])
sparse_softmax_cross_entropy_with_logits = raw_function(OPS["SparseSoftmaxCrossEntropyWithLogits"])
top_kv2 = raw_function(OPS["TopKV2"])


def _places(letters: str, within: str) -> list[int]:
    if len(letters) not in (4, 5):
        raise errors.InvalidArgumentError.of(f"Source format must be of length 4 or 5: {letters}")
    if sorted(letters) != sorted(within) or len(set(letters)) != len(letters):
        raise errors.InvalidArgumentError.of(
            f"Destination and source format must determine a permutation: {letters}, {within}"
        )
    return [within.index(letter) for letter in letters]


def data_format_dim_map(
    x: Any, src_format: str = "NHWC", dst_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Where the axes `x` of one data format stand in another."""
    with name_scope(name, "DataFormatDimMap", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        places = convert_to_tensor(_places(src_format, dst_format), x.dtype)
        return array.gather(places, x % len(src_format), name=scope)


def data_format_vec_permute(
    x: Any, src_format: str = "NHWC", dst_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """The rows of `x`, one for each axis of a data format, in the order of another."""
    return array.gather(x, _places(dst_format, src_format), name=name or "DataFormatVecPermute")
