"""The generated code of CTC, beams and edit distances, against plain forms."""

import collections
import functools
import itertools

import guarded
import numpy as np
import pytest

from headrace import tf
from headrace.native import demand


@pytest.fixture(autouse=True)
def guard_pages():
    with guarded.guarding(), tf.Graph().as_default():
        yield


def run(tensors):
    with tf.Session() as session:
        return session.run(tensors)


def sparse(rows, dtype=np.int32):
    indices = [(row, place) for row, items in enumerate(rows) for place in range(len(items))]
    values = np.array([item for items in rows for item in items], dtype)
    return tf.SparseTensor(np.reshape(indices, (-1, 2)), values, [len(rows), 1])


def rows_of(found):
    return [found.values[found.indices[:, 0] == n].tolist() for n in range(found.dense_shape[0])]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_loss_is_the_plain_one(dtype, monkeypatch):
    rng, outcomes = np.random.default_rng(0), collections.Counter()
    monkeypatch.setattr(demand, "add", lambda elements: False)
    for _ in range(40):
        frames, batch, classes = (
            rng.choice([1, 7, 45]),
            rng.choice([1, 3, 9]),
            rng.choice([2, 5, 37]),
        )
        logits = tf.constant((4 * rng.normal(size=(frames, batch, classes))).astype(dtype))
        rows = [rng.integers(classes - 1, size=rng.integers(frames // 2 + 2)) for _ in range(batch)]
        rows[0] = [
            *rows[0],
            *[[], [classes], [classes, 0], [-1]][rng.choice(4, p=[0.7, 0.2, 0.05, 0.05])],
        ]
        lengths = rng.integers(frames // 3, frames + 1 + (rng.random() < 0.1), batch, np.int32)
        options = (rng.random(3) < [0.3, 0.7, 0.8]).tolist()
        results = []
        for is_native in (False, True):
            monkeypatch.setattr(demand, "is_met", is_native)
            try:
                results.append(
                    run(tf.nn.ctc_loss(sparse(rows), logits, lengths, *options).op.outputs)
                )
            except tf.errors.InvalidArgumentError:
                results.append([])
        outcomes[len(results[0])] += 1
        for plain, found in zip(*results, strict=True):
            np.testing.assert_allclose(found, plain, *[2000 * np.finfo(dtype).eps] * 2)
    assert outcomes[0] > 2 and outcomes[2] > 20


def beam_search(frames, width):
    """Each prefix has the log probabilities of its paths that end in a blank and in a label."""
    beam = {(): np.array([0, -np.inf])}
    for frame in frames:
        following = collections.defaultdict(lambda: np.full(2, -np.inf))
        for prefix, (by_blank, by_label) in beam.items():
            total = np.logaddexp(by_blank, by_label)
            moves = [(prefix, [total + frame[-1], by_label + frame[(prefix or [-1])[-1]]])]
            for label, emission in enumerate(frame[:-1]):
                before = by_blank if prefix[-1:] == (label,) else total
                moves.append(((*prefix, label), [-np.inf, before + emission]))
            for reached, scores in moves:
                following[reached] = np.logaddexp(following[reached], scores)
        ranked = sorted(following.items(), key=lambda item: -np.logaddexp(*item[1]))
        beam = {prefix: scores for prefix, scores in ranked[:width] if scores.max() > -np.inf}
    return [(prefix, np.logaddexp(*scores)) for prefix, scores in beam.items()]


@pytest.mark.parametrize("merges", [False, True])
@pytest.mark.parametrize(
    ("frames", "batch", "classes", "width", "paths"),
    [(1, 1, 1, 1, 1), (4, 0, 3, 2, 2), (6, 11, 3, 1, 1), (30, 3, 3, 6, 4), (8, 2, 17, 25, 3)],
)
def test_decoders(frames, batch, classes, width, paths, merges):
    rng = np.random.default_rng(frames)
    logits = 2 * rng.normal(size=(frames, batch, classes))
    lengths = rng.integers(min(paths - 1, frames), frames + 1, batch, np.int32)
    logs = logits - np.log(np.exp(logits).sum(2, keepdims=True))

    def merged(labels):
        return [label for label, _ in itertools.groupby(labels)] if merges else list(labels)

    (best,), sums = run(tf.nn.ctc_greedy_decoder(logits, lengths, merges))
    found, scores = run(tf.nn.ctc_beam_search_decoder(logits, lengths, width, paths, merges))
    assert scores.shape == (batch, paths)
    for example, length in enumerate(lengths):
        own = logits[:length, example]
        assert rows_of(best)[example] == [n for n in merged(own.argmax(1)) if n < classes - 1]
        assert sums[example, 0] == pytest.approx(-own.max(1).sum())
        for path, (prefix, score) in enumerate(beam_search(logs[:length, example], width)[:paths]):
            assert rows_of(found[path])[example] == merged(prefix)
            assert scores[example, path] == pytest.approx(score)


@pytest.mark.parametrize("shape", [(0, 2, 3), (4, 0, 3), (1, 1, 1), (9, 5, 4)])
def test_beams_follow_their_parents(shape):
    rng, (steps, batch, width) = np.random.default_rng(1), shape
    ids, parents = (
        rng.integers(9, size=shape, dtype="i4"),
        rng.integers(width, size=shape, dtype="i4"),
    )
    lengths, expected = rng.integers(-1, steps + 2, batch, "i4"), np.zeros(shape)
    for example, beam in np.ndindex(batch, width):
        followed = beam
        for step in reversed(range(min(steps, lengths[example]))):
            expected[step, example, beam] = ids[step, example, followed]
            followed = parents[step, example, followed]
    expected *= np.logical_and.accumulate(expected > 0)
    assert (run(tf.contrib.seq2seq.gather_tree(ids, parents, lengths, 0)) == expected).all()
    if steps > 1 and batch:
        with pytest.raises(tf.errors.InvalidArgumentError, match="invalid parent id"):
            run(tf.contrib.seq2seq.gather_tree(ids, parents + width, lengths + 3, 0))


@functools.cache
def distance(a, b):
    if not (a and b):
        return len(a + b)
    return min(
        distance(a[1:], b[1:]) + (a[0] != b[0]), distance(a[1:], b) + 1, distance(a, b[1:]) + 1
    )


@pytest.mark.parametrize("dtype", [np.int32, np.float16, object])
def test_edit_distances(dtype):
    rng = np.random.default_rng(2)
    letters = np.array([b"a", b"b", b""] if dtype is object else [1, 2, 3], dtype)
    guesses, truths = (
        [tuple(rng.choice(letters, rng.choice([0, 1, 5, 20]))) for _ in range(n)] for n in (40, 37)
    )
    found = run(tf.edit_distance(sparse(guesses, dtype), sparse(truths, dtype), normalize=False))
    pairs = itertools.zip_longest(guesses, truths, fillvalue=())
    assert found.tolist() == list(itertools.starmap(distance, pairs))
