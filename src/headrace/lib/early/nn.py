"""The losses of `tf.nn`, which took the network's output before the labels."""

from typing import Any

from headrace.graph import SparseTensor
from headrace.lib.early.calls import also_takes, dtype_of
from headrace.ops import nn
from headrace.ops.nn import ctc, sampled_losses


def _is_positional(*args: Any, **kwargs: Any) -> bool:
    """1.15 takes these by keyword alone."""
    return bool(args) and args[0] is not None


def _labels_come_fourth(*args: Any, **kwargs: Any) -> bool:
    """The activations are never integers."""
    if len(args) == 3:
        return "labels" in kwargs
    dtype = dtype_of(args[3]) if len(args) > 3 else None
    return dtype is not None and dtype.is_integer


def _labels_come_second(*args: Any, **kwargs: Any) -> bool:
    if len(args) == 1:
        return "labels" in kwargs
    return len(args) > 1 and isinstance(args[1], SparseTensor)


_SAMPLED = (
    "weights biases inputs labels num_sampled num_classes num_true sampled_values"
    " remove_accidental_hits partition_strategy name"
)

softmax_cross_entropy_with_logits = also_takes(
    nn.softmax_cross_entropy_with_logits, "logits labels dim name", _is_positional
)
sparse_softmax_cross_entropy_with_logits = also_takes(
    nn.sparse_softmax_cross_entropy_with_logits, "logits labels name", _is_positional
)
sigmoid_cross_entropy_with_logits = also_takes(
    nn.sigmoid_cross_entropy_with_logits, "logits labels name", _is_positional, targets="labels"
)
nce_loss = also_takes(sampled_losses.nce_loss, _SAMPLED, _labels_come_fourth)
sampled_softmax_loss = also_takes(
    sampled_losses.sampled_softmax_loss, _SAMPLED, _labels_come_fourth
)
ctc_loss = also_takes(
    ctc.ctc_loss,
    "inputs labels sequence_length preprocess_collapse_repeated ctc_merge_repeated time_major",
    _labels_come_second,
)
