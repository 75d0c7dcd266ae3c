"""Single ops that programs call through TensorFlow's `gen_nn_ops`, mostly in gradient rules."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from headrace.base import errors
from headrace.graph import Tensor, convert_to_tensor, name_scope
from headrace.graph.registry import lookup
from headrace.graph.signature import REQUIRED
from headrace.ops import array


def _function(op_type: str) -> Callable[..., Any]:
    """The function that takes an op's inputs, then its attributes but the types, then `name`."""
    op = lookup(op_type)

    def function(*args: Any, **kwargs: Any) -> Any:
        kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
        inputs = [arg.name for arg in op.schema.inputs]
        attrs = [attr for attr in op.schema.attrs.values() if attr.kind != "type"]
        defaults = dict.fromkeys(inputs, REQUIRED) | {a.name: a.default for a in attrs}
        parameters = [
            inspect.Parameter(key, kind, default=empty if default is REQUIRED else default)
            for key, default in (defaults | {"name": None}).items()
        ]
        given = inspect.Signature(parameters).bind(*args, **kwargs).arguments
        return op(*[given.pop(key) for key in inputs], **given)

    return function


avg_pool3d_grad = _function("AvgPool3DGrad")
avg_pool_grad = _function("AvgPoolGrad")
bias_add_grad = _function("BiasAddGrad")
bias_add_v1 = _function("BiasAddV1")
conv3d_backprop_input_v2 = _function("Conv3DBackpropInputV2")
dilation2d_backprop_filter = _function("Dilation2DBackpropFilter")
dilation2d_backprop_input = _function("Dilation2DBackpropInput")
elu_grad = _function("EluGrad")
fractional_avg_pool_grad = _function("FractionalAvgPoolGrad")
fractional_max_pool_grad = _function("FractionalMaxPoolGrad")
fused_batch_norm_grad = _function("FusedBatchNormGrad")
fused_batch_norm_grad_v2 = _function("FusedBatchNormGradV2")
fused_batch_norm_grad_v3 = _function("FusedBatchNormGradV3")
fused_batch_norm_v2 = _function("FusedBatchNormV2")
fused_batch_norm_v3 = _function("FusedBatchNormV3")
in_top_kv2 = _function("InTopKV2")
leaky_relu_grad = _function("LeakyReluGrad")
lrn_grad = _function("LRNGrad")
max_pool3d_grad = _function("MaxPool3DGrad")
max_pool3d_grad_grad = _function("MaxPool3DGradGrad")
max_pool_grad = _function("MaxPoolGrad")
max_pool_grad_grad = _function("MaxPoolGradGrad")
max_pool_grad_grad_v2 = _function("MaxPoolGradGradV2")
max_pool_grad_v2 = _function("MaxPoolGradV2")
max_pool_grad_with_argmax = _function("MaxPoolGradWithArgmax")
max_pool_v2 = _function("MaxPoolV2")
relu6_grad = _function("Relu6Grad")
relu_grad = _function("ReluGrad")
selu_grad = _function("SeluGrad")
softmax_cross_entropy_with_logits = _function("SoftmaxCrossEntropyWithLogits")
softplus_grad = _function("SoftplusGrad")
softsign_grad = _function("SoftsignGrad")
sparse_softmax_cross_entropy_with_logits = _function("SparseSoftmaxCrossEntropyWithLogits")
top_kv2 = _function("TopKV2")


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
