"""`tf.contrib.seq2seq`."""

from headrace.lib.contrib.seq2seq.attention import (
    AttentionMechanism,
    BahdanauAttention,
    BahdanauMonotonicAttention,
    LuongAttention,
    LuongMonotonicAttention,
)
from headrace.lib.contrib.seq2seq.beam_search import (
    BeamSearchDecoder,
    BeamSearchDecoderOutput,
    BeamSearchDecoderState,
    FinalBeamSearchDecoderOutput,
    tile_batch,
)
from headrace.lib.contrib.seq2seq.decoding import (
    BasicDecoder,
    BasicDecoderOutput,
    Decoder,
    dynamic_decode,
)
from headrace.lib.contrib.seq2seq.helpers import (
    CustomHelper,
    GreedyEmbeddingHelper,
    Helper,
    InferenceHelper,
    SampleEmbeddingHelper,
    ScheduledEmbeddingTrainingHelper,
    ScheduledOutputTrainingHelper,
    TrainingHelper,
)
from headrace.lib.contrib.seq2seq.loss import sequence_loss
from headrace.lib.contrib.seq2seq.weighting import hardmax, monotonic_attention, safe_cumprod
from headrace.lib.contrib.seq2seq.wrapper import AttentionWrapper, AttentionWrapperState
from headrace.ops.nn.beams import gather_tree
from headrace.tf._lazy import public_module

_OF_1_0 = [
    "attention_decoder_fn_inference", "attention_decoder_fn_train", "dynamic_rnn_decoder",
    "prepare_attention", "simple_decoder_fn_inference", "simple_decoder_fn_train",
]  # fmt: skip

__getattr__ = public_module(
    __name__, dict.fromkeys(_OF_1_0, "headrace.lib.early.decoder_functions")
)
