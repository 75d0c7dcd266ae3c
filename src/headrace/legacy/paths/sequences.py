"""Sequence-to-sequence models and conditional random fields."""

_OURS = "headrace.lib.contrib.seq2seq"
_PUBLIC = "headrace.tf.contrib.seq2seq"
_SEQ2SEQ = "tensorflow.contrib.seq2seq.python.ops"

PATHS = {
    "tensorflow.contrib.crf.python.ops.crf": "headrace.lib.contrib.crf",
    "tensorflow.contrib.legacy_seq2seq.python.ops.seq2seq": [
        "headrace.tf.contrib.legacy_seq2seq",
        "headrace.lib.contrib.legacy_seq2seq.decoders:_extract_argmax_and_embed=embed_best_guess",
        "headrace.lib.contrib.rnn.linear:Linear",
    ],
    f"{_SEQ2SEQ}.attention_wrapper": [
        f"{_PUBLIC}:*Attention* hardmax monotonic_attention safe_cumprod",
        f"{_OURS}.attention:_BaseAttentionMechanism=BaseAttentionMechanism",
        f"{_OURS}.attention:_BaseMonotonicAttentionMechanism=BaseMonotonicAttentionMechanism",
        f"{_OURS}.attention:_luong_score=luong_score _bahdanau_score=bahdanau_score",
        f"{_OURS}.wrapper:_compute_attention=compute_attention",
    ],
    f"{_SEQ2SEQ}.basic_decoder": f"{_PUBLIC}:BasicDecoder*",
    f"{_SEQ2SEQ}.beam_search_decoder": f"{_PUBLIC}:*BeamSearch* tile_batch",
    f"{_SEQ2SEQ}.beam_search_ops": f"{_PUBLIC}:gather_tree",
    f"{_SEQ2SEQ}.decoder": [
        f"{_PUBLIC}:Decoder dynamic_decode",
        "headrace.lib.recurrence.steps:_transpose_batch_time=transpose_batch_time",
    ],
    f"{_SEQ2SEQ}.helper": [
        f"{_PUBLIC}:*Helper",
        f"{_OURS}.helpers:_unstack_ta=unstacked",
        "headrace.lib.recurrence.steps:_transpose_batch_time=transpose_batch_time",
    ],
    f"{_SEQ2SEQ}.loss": f"{_PUBLIC}:sequence_loss",
}
