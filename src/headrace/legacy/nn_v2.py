"""The `_v2` functions of 1.15's internal `nn` modules: ours, with the arguments in a new order."""

from collections.abc import Callable
from typing import Any

from headrace.ops import nn
from headrace.ops.nn import sampled_losses, sparse_embeddings


def _reordered(function: Callable[..., Any], order: str, **defaults: Any) -> Callable[..., Any]:
    names = order.split()

    def reordered(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(names) or not kwargs.keys() <= set(names[len(args) :]):
            raise TypeError(f"{function.__name__}_v2() takes {', '.join(names)}, once each.")
        return function(**defaults | dict(zip(names, args, strict=False)) | kwargs)

    return reordered


_CONV = "input filters strides padding data_format dilations name"
_TRANSPOSE = "input filters output_shape strides padding data_format dilations name"
_SAMPLED = (
    "weights biases labels inputs num_sampled num_classes num_true sampled_values"
    " remove_accidental_hits"
)

conv1d_v2 = _reordered(nn.conv1d, _CONV.replace("strides", "stride"))
conv2d_v2 = _reordered(nn.conv2d, _CONV)
conv3d_v2 = _reordered(nn.conv3d, _CONV)
convolution_v2 = _reordered(nn.convolution, _CONV, filter=None, padding="VALID")
conv2d_transpose_v2 = _reordered(nn.conv2d_transpose, _TRANSPOSE)
conv3d_transpose_v2 = _reordered(nn.conv3d_transpose, _TRANSPOSE, value=None)
crelu_v2 = _reordered(nn.crelu, "features axis name")
dropout_v2 = _reordered(nn.dropout, "x rate noise_shape seed name")
moments_v2 = _reordered(nn.moments, "x axes shift keepdims name")
embedding_lookup_v2 = _reordered(
    nn.embedding_lookup, "params ids max_norm name", partition_strategy="div"
)
embedding_lookup_sparse_v2 = _reordered(
    sparse_embeddings.embedding_lookup_sparse,
    "params sp_ids sp_weights combiner max_norm name",
    partition_strategy="div",
)
safe_embedding_lookup_sparse_v2 = _reordered(
    sparse_embeddings.safe_embedding_lookup_sparse,
    "embedding_weights sparse_ids sparse_weights combiner default_id max_norm name",
)
nce_loss_v2 = _reordered(sampled_losses.nce_loss, f"{_SAMPLED} name", partition_strategy="div")
sampled_softmax_loss_v2 = _reordered(
    sampled_losses.sampled_softmax_loss, f"{_SAMPLED} seed name", partition_strategy="div"
)
