"""Sequence-to-sequence models, attention, beam search and conditional random fields."""

import numpy as np
from oracle import case, floats, freeform, ints, positive

SUMS = {"atol": 1e-4, "rtol": 1e-4, "names": False}
LENGTHS = np.array([3, 1], np.int32)


def model(name, *inputs, **options):
    """A case whose variables start at the same values everywhere, and are compared by name."""

    def declare(function):
        @case(name, *inputs, **SUMS, **options)
        def _(tf, *tensors):
            def initializer(shape, dtype, partition_info=None):
                size = int(np.prod(shape))
                return tf.constant(np.sin(np.arange(size) ** 2 + size).reshape(shape), dtype)

            with tf.variable_scope("model", initializer=initializer):
                result = function(tf, *tensors)
            return result, [(v.name, v.shape.as_list()) for v in tf.global_variables()]

    return declare


def unrolled(name, build, **options):
    @model("unrolled/" + name, **options)
    def _(tf):
        ids = [tf.constant([1, 2]), tf.constant([0, 1])]
        return build(tf.contrib.legacy_seq2seq, ids, tf.nn.rnn_cell.BasicRNNCell(2), tf)


def vectors(tf, ids):
    return [tf.one_hot(step, 3) for step in ids]


unrolled(
    "basic", lambda s, x, c, tf: s.basic_rnn_seq2seq(vectors(tf, x), vectors(tf, x), c), order=0
)
unrolled("embedding", lambda s, x, c, tf: s.embedding_rnn_seq2seq(x, x, c, 3, 4, 2, None, True))
unrolled("tied", lambda s, x, c, tf: s.embedding_tied_rnn_seq2seq(x, x, c, 4, 2, 3), order=0)
unrolled(
    "attention",
    lambda s, x, c, tf: s.embedding_attention_seq2seq(
        x, x, c, 3, 4, 2, 2, feed_previous=tf.placeholder_with_default(True, [])
    ),
    order=0,
)
unrolled(
    "one_to_many",
    lambda s, x, c, tf: s.one2many_rnn_seq2seq(x, {"a": x}, c, {"a": type(c)(2)}, 3, {"a": 4}, 2),
    order=0,
)


@model("unrolled/buckets", order=0)
def _(tf):
    s = tf.contrib.legacy_seq2seq
    ids, weights = [tf.constant([1, 2])] * 2, [tf.constant([1.0, 0.5])] * 2

    def build(x, y):
        cell = tf.nn.rnn_cell.BasicLSTMCell(2)
        return s.embedding_attention_seq2seq(x, y, cell, 3, 3, 2, initial_state_attention=True)

    return s.model_with_buckets(ids, ids, ids, weights, [(1, 1), (2, 2)], build)


@case("sequence_loss", floats(2, 3, 4), ints(2, 3, high=4), **SUMS)
def _(tf, logits, targets):
    weights = tf.constant([[1.0, 0.5, 0.0], [2.0, 0.0, 0.0]])
    choices = [(1, 1), (1, 0), (0, 1), (0, 0), (0, 0, 1, 1), (0, 0, 1, 0), (0, 0, 0, 1)]
    return [tf.contrib.seq2seq.sequence_loss(logits, targets, weights, *c) for c in choices]


def attending(name, make, **options):
    @model("attention/" + name, floats(2, 3, 2), **options)
    def _(tf, x):
        s = tf.contrib.seq2seq
        cell = make(s, tf.nn.rnn_cell.BasicRNNCell(2), x)
        helper = s.TrainingHelper(x, LENGTHS)
        decoder = s.BasicDecoder(cell, helper, cell.zero_state(2, x.dtype), tf.layers.Dense(3))
        outputs, state, lengths = s.dynamic_decode(decoder, impute_finished=True)
        history = [steps.stack() for steps in tf.nest.flatten(state.alignment_history)]
        return outputs, state._replace(alignment_history=history), lengths


attending(
    "luong", lambda s, c, x: s.AttentionWrapper(c, s.LuongAttention(2, x, LENGTHS, True), 3, True)
)
attending(
    "several",
    lambda s, c, x: s.AttentionWrapper(
        c,
        [
            s.BahdanauAttention(3, x, LENGTHS, True),
            s.LuongMonotonicAttention(2, x, score_bias_init=0.5, mode="recursive"),
            s.BahdanauMonotonicAttention(2, x, LENGTHS),
        ],
        output_attention=False,
    ),
    order=0,
)


@case("attention/hard", positive(2, 3, high=1.0), order=0, **SUMS)
def _(tf, x):
    s = tf.contrib.seq2seq
    return s.hardmax(x), s.monotonic_attention(tf.round(x), s.hardmax(-x), "hard")


def helped(name, make):
    @model("helper/" + name, floats(2, 3, 3), order=0)
    def _(tf, x):
        s, cell = tf.contrib.seq2seq, tf.nn.rnn_cell.BasicRNNCell(3)
        decoder = s.BasicDecoder(cell, make(s, x, tf), cell.zero_state(2, x.dtype))
        return s.dynamic_decode(decoder, True, maximum_iterations=3)


helped("greedy", lambda s, x, tf: s.GreedyEmbeddingHelper(x[0], [0, 1], 2))
helped("sample", lambda s, x, tf: s.SampleEmbeddingHelper(x[0], [0, 1], 2, 1e-4))
helped("scheduled", lambda s, x, tf: s.ScheduledEmbeddingTrainingHelper(x, LENGTHS, x[0], 0.0))
helped(
    "scheduled_output",
    lambda s, x, tf: s.ScheduledOutputTrainingHelper(x, LENGTHS, 1.0, auxiliary_inputs=-x),
)
helped(
    "inference",
    lambda s, x, tf: s.InferenceHelper(tf.abs, [3], x.dtype, x[:, 0], lambda y: y[:, 0] > 0.9),
)


@model("beam_search", floats(2, 3, 2), floats(5, 2), order=0)
def _(tf, memory, table):
    s = tf.contrib.seq2seq
    memory = tf.placeholder_with_default(memory, [None, None, 2])
    mechanism = s.LuongAttention(2, *s.tile_batch([memory, tf.constant([3, 2])], 3))
    cell = s.AttentionWrapper(tf.nn.rnn_cell.GRUCell(2), mechanism, 2, True)
    state, layer = cell.zero_state(6, tf.float32), tf.layers.Dense(5)
    decoder = s.BeamSearchDecoder(cell, table, [0, 1], 3, state, 3, layer, 0.7, 0.2)
    return s.dynamic_decode(decoder, maximum_iterations=5)


@case("gather_tree", ints(4, 3, 2, high=4), ints(4, 3, 2, high=2))
def _(tf, ids, parents):
    return tf.contrib.seq2seq.gather_tree(ids, parents, [4, 2, 9], 3)


@model("crf", floats(3, 4, 3), ints(3, 4, high=3))
def _(tf, scores, tags):
    return tf.contrib.crf.crf_log_likelihood(scores, tags, tf.constant([4, 2, 0]))[0]


@case("crf/decode", floats(3, 4, 3), floats(3, 3), order=0, **SUMS)
def _(tf, scores, transitions):
    crf, lengths = tf.contrib.crf, tf.constant([4, 2, 1])
    some = crf.crf_multitag_sequence_score(scores, scores > -1.0, lengths, transitions)
    return crf.crf_decode(scores, transitions, lengths), some


@freeform("crf/viterbi", floats(5, 3), floats(3, 3))
def _(tf, scores, transitions):
    tags, score = tf.contrib.crf.viterbi_decode(scores, transitions)
    return [int(tag) for tag in tags], score
