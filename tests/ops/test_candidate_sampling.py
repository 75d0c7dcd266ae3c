"""The samplers' distributions, against probabilities worked out here."""

import itertools

import numpy as np
import pytest
from scipy import stats

from headrace import tf

COUNTS = np.array([40, 1, 0, 25, 9, 16], float)
SIZE = len(COUNTS)
EVERY_CLASS = [list(range(SIZE))]
ZIPF = np.log(np.arange(2, SIZE + 2) / np.arange(1, SIZE + 1)) / np.log(SIZE + 1)


def fixed_unigram(*arguments, **keywords):
    return tf.nn.fixed_unigram_candidate_sampler(
        *arguments, unigrams=COUNTS.tolist(), distortion=0.5, **keywords
    )


each_sampler = pytest.mark.parametrize(
    ("sampler", "chances"),
    [
        pytest.param(tf.nn.uniform_candidate_sampler, np.full(SIZE, 1 / SIZE), id="uniform"),
        pytest.param(tf.nn.log_uniform_candidate_sampler, ZIPF, id="log_uniform"),
        pytest.param(fixed_unigram, COUNTS**0.5 / np.sum(COUNTS**0.5), id="fixed_unigram"),
        # It sees every class once a run, so it stays uniform.
        pytest.param(
            tf.nn.learned_unigram_candidate_sampler, np.full(SIZE, 1 / SIZE), id="learned"
        ),
    ],
)


def assert_fits(observed, chances):
    observed, chances = np.asarray(observed), np.asarray(chances)
    possible = chances > 0
    assert not observed[~possible].any()
    assert stats.chisquare(observed[possible], chances[possible] * observed.sum()).pvalue > 1e-3


@each_sampler
def test_draws_follow_the_distribution(sampler, chances, executor):
    draws = 20_000
    with tf.Session() as session:
        classes, true_counts, counts = session.run(
            sampler(EVERY_CLASS, SIZE, draws, False, SIZE, seed=1)
        )
    assert_fits(np.bincount(classes, minlength=SIZE), chances)
    np.testing.assert_allclose(true_counts[0], draws * chances, rtol=1e-5)
    np.testing.assert_allclose(counts, draws * chances[classes], rtol=1e-5)


@each_sampler
def test_unique_draws_are_made_without_replacement(sampler, chances, executor):
    sample = sampler(EVERY_CLASS, SIZE, 2, True, SIZE, seed=2)
    with tf.Session() as session:
        pairs = [tuple(session.run(sample.sampled_candidates)) for _ in range(600)]
    ordered = list(itertools.product(range(SIZE), repeat=2))
    assert_fits(
        [pairs.count(pair) for pair in ordered],
        [(a != b) * chances[a] * chances[b] / (1 - chances[a]) for a, b in ordered],
    )


def test_expected_counts_of_unique_draws_tell_how_often_a_class_is_in_the_sample(executor):
    classes = [0, 3, 20, 200]
    sample = tf.nn.log_uniform_candidate_sampler([classes], 4, 30, True, 1000, seed=3)
    with tf.Session() as session:
        runs = [session.run(sample) for _ in range(500)]
    assert all(len(set(run.sampled_candidates)) == 30 for run in runs)
    seen = np.mean([np.isin(classes, run.sampled_candidates) for run in runs], 0)
    expected = np.mean([run.true_expected_count[0] for run in runs], 0)
    assert (np.abs(seen - expected) < 4 * np.sqrt(expected * (1 - expected) / len(runs))).all()


def test_the_learned_sampler_follows_the_labels_that_it_has_seen(executor):
    sample = tf.nn.learned_unigram_candidate_sampler([[1], [4], [4]], 1, 5000, False, 5, seed=4)
    with tf.Session() as session:
        runs = [session.run(sample.sampled_candidates) for _ in range(4)]
    assert_fits(np.bincount(runs[-1]), np.array([1, 4, 1, 1, 7]) / 14)


@pytest.mark.parametrize("name", ["uniform", "log_uniform"])
def test_nothing_is_as_large_as_the_vocabulary(name, executor):
    sampler = getattr(tf.nn, f"{name}_candidate_sampler")
    with tf.Session() as session:
        classes = session.run(sampler([[0]], 1, 100, True, 10**15, seed=5).sampled_candidates)
    assert len(set(classes)) == 100
    assert 10**12 < classes.max() < 10**15


@pytest.mark.parametrize(
    ("sampler", "wanted", "message"),
    [
        (tf.nn.log_uniform_candidate_sampler, 7, "7 distinct classes from the 6"),
        (fixed_unigram, 6, "6 distinct classes from the 5 that have any weight"),
    ],
)
def test_too_many_distinct_classes_are_refused(sampler, wanted, message, executor):
    with tf.Session() as session, pytest.raises(tf.errors.InvalidArgumentError, match=message):
        session.run(sampler([[0]], 1, wanted, True, SIZE))


@each_sampler
@pytest.mark.parametrize("loss", [tf.nn.sampled_softmax_loss, tf.nn.nce_loss])
def test_a_sampled_loss_compiles_whole(sampler, chances, loss):
    rng = np.random.RandomState(0)
    weights, biases, inputs = (rng.randn(*s).astype("f") for s in [(SIZE, 3), (SIZE,), (2, 3)])

    def losses(labels):
        sample = sampler(labels, 1, 4, True, SIZE, seed=6)
        return loss(weights, biases, labels, inputs, 4, SIZE, 1, sample, True)

    labels = tf.placeholder(tf.int64, [2, 1])
    plain, (compiled,) = losses(labels), tf.xla.experimental.compile(losses, [labels])
    with tf.Session() as session:
        results = [session.run(each, {labels: [[0], [3]]}) for each in (plain, compiled)]
    np.testing.assert_allclose(*results, rtol=1e-5)
