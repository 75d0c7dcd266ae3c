"""Candidate samplers, which draw TensorFlow's own classes when seeded, and the sampled losses."""

import os
import tempfile

from oracle import case, floats, freeform, ints

LABELS = ints(3, 2, high=12, dtype="int64")
COUNTS = [9, 1, 0, 30, 4, 4, 2, 17, 1, 8, 5, 3]

for kind in ["uniform", "log_uniform", "learned_unigram"]:

    @case(kind, LABELS, runs=3)
    def _(tf, labels, kind=kind):
        sample = getattr(tf.nn, kind + "_candidate_sampler")
        return [
            sample(labels, 2, 5, False, 1000, seed=1),
            sample(labels, 2, 4, True, 5000, seed=2),
            sample(labels, 2, 12, True, 12, seed=3),
        ]


@case("fixed_unigram", LABELS, runs=2)
def _(tf, labels):
    sample = tf.random.fixed_unigram_candidate_sampler
    return [
        sample(labels, 2, 9, True, 12, unigrams=COUNTS, seed=1),
        sample(labels, 2, 9, False, 14, "", 0.75, 2, unigrams=COUNTS, seed=2),
        sample(labels, 2, 4, False, 5, "", 1.0, 3, 3, 1, COUNTS, seed=3),
    ]


@freeform("fixed_unigram/file")
def _(tf):
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        path = os.path.join(folder, "vocabulary.csv")
        with open(path, "w") as file:
            file.write("the,40\na,b,2.5\n\n7\n")
        sample = tf.nn.fixed_unigram_candidate_sampler([[1]], 1, 6, False, 3, path, 0.5, seed=1)
        return list(session.run(sample))


case("huge_range", lambda tf: tf.nn.uniform_candidate_sampler([[0]], 1, 3, True, 2**62, seed=1))
case("all", lambda tf, labels: tf.nn.all_candidate_sampler(labels, 2, 4, True), LABELS)
case(
    "accidental_hits",
    lambda tf: tf.nn.compute_accidental_hits([[1, 3], [3, 3], [0, 0]], [3, 1, 3, 2], 2),
)

TABLES = floats(12, 3), floats(12), floats(3, 3)


@case("sampled_softmax", *TABLES, LABELS)
def _(tf, weights, biases, inputs, labels):
    return tf.nn.sampled_softmax_loss(weights, biases, labels, inputs, 7, 12, 2, seed=1)


@case("sampled_softmax/repeated_samples", *TABLES, [[1], [4], [2]], fed_as="batch")
def _(tf, weights, biases, inputs, labels):
    sample = tf.nn.log_uniform_candidate_sampler(tf.cast(labels, tf.int64), 1, 20, False, 12, 1)
    return [
        tf.nn.sampled_softmax_loss(weights, biases, labels, inputs, 20, 12, 1, sample, remove)
        for remove in (True, False)
    ]


@case("nce", *TABLES, LABELS, names=False)
def _(tf, weights, biases, inputs, labels):
    sample = tf.nn.uniform_candidate_sampler(labels, 2, 7, True, 12, seed=1)
    return [
        tf.nn.nce_loss(weights, biases, labels, inputs, 7, 12, 2, sample, remove)
        for remove in (True, False)
    ]


@case("sharded_tables", *TABLES, LABELS, order=0)
def _(tf, weights, biases, inputs, labels):
    shards = tf.split(weights, 3), tf.split(biases, 3)
    return [
        tf.nn.sampled_softmax_loss(*shards, labels, inputs, 4, 12, 2, None, True, way, seed=1)
        for way in ("mod", "div")
    ]


def uniform(*arguments):
    return lambda tf: tf.nn.uniform_candidate_sampler(*arguments)


case("error/too_many", uniform([[1]], 1, 9, True, 5), raises="Sampler's range is too small")
case("error/no_samples", uniform([[1]], 1, 0, True, 5), raises="num_sampled")
case("error/label_rank", uniform([1], 1, 2, True, 5), raises="must be rank 2")
case("error/label_columns", uniform([[1, 2]], 1, 2, True, 5), raises="num_true columns")
case(
    "error/no_counts",
    lambda tf: tf.nn.fixed_unigram_candidate_sampler([[1]], 1, 2, False, 3),
    raises="either vocab_file or unigrams",
)


@case("error/bias_matrix", *TABLES, LABELS, raises="must be rank 1")
def _(tf, weights, biases, inputs, labels):
    return tf.nn.nce_loss(weights, biases[:, None], labels, inputs, 3, 12, 2)
