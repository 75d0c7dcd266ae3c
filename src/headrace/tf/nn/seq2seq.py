"""`tf.nn.seq2seq`, of 0.x."""

from headrace.lib.early.seq2seq import model_with_buckets, sequence_loss, sequence_loss_by_example
from headrace.tf._lazy import public_module
from headrace.tf.contrib.legacy_seq2seq import (
    attention_decoder,
    basic_rnn_seq2seq,
    embedding_attention_decoder,
    embedding_attention_seq2seq,
    embedding_rnn_decoder,
    embedding_rnn_seq2seq,
    embedding_tied_rnn_seq2seq,
    one2many_rnn_seq2seq,
    rnn_decoder,
    tied_rnn_seq2seq,
)

__getattr__ = public_module(__name__)
