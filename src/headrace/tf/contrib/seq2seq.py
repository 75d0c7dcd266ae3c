"""`tf.contrib.seq2seq`."""

from headrace.lib.contrib.seq2seq import *
from headrace.tf._lazy import public_module

_OF_1_0 = [
    "attention_decoder_fn_inference", "attention_decoder_fn_train", "dynamic_rnn_decoder",
    "prepare_attention", "simple_decoder_fn_inference", "simple_decoder_fn_train",
]  # fmt: skip

__getattr__ = public_module(
    __name__, dict.fromkeys(_OF_1_0, "headrace.lib.early.decoder_functions")
)
