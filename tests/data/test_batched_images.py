"""Functions with conds, draws and large records give what they do on each record alone."""

import threading

import numpy as np
import pytest

from headrace import tf
from headrace.ops.batching import BatchedFunction, phases

COUNT = 45


def pictures(low, high):
    rng = np.random.default_rng(low)
    return [
        rng.integers(256, size=(*rng.integers(low, high, 2), 3), dtype="B") for _ in range(COUNT)
    ]


def distorted(x):
    x = tf.image.convert_image_dtype(x, tf.float32)
    box = tf.image.sample_distorted_bounding_box(
        tf.shape(x), [[[0, 0, 1, 1.0]]], min_object_covered=0.7
    )
    x = tf.image.random_flip_left_right(tf.slice(x, box.begin, box.size))
    x = tf.image.random_hue(tf.image.resize_images(x, [80, 81]), 0.2)
    return tf.image.per_image_standardization(tf.image.random_contrast(x, 0.5, 1.5))


def padded(x):
    x = tf.image.random_brightness(tf.cast(x, tf.float32) / 127.5 - 1, 0.2)
    margin = tf.image.pad_to_bounding_box(x, 1, 2, 170, 170)
    return tf.random_crop(margin, [150, 151, 3]), tf.reduce_max(x), x[::2], tf.zeros_like(x)


def branching(x):
    x = tf.sqrt(tf.cast(x, tf.float32))

    def rare():
        noisy = x + tf.random_normal([3]) + tf.truncated_normal([])
        return tf.cond(tf.reduce_mean(x) > 10.6, lambda: noisy, lambda: tf.image.flip_up_down(x))

    y = tf.cond(tf.random_uniform([], dtype=tf.float64) < 0.6, rare, lambda: x[1:])
    turns = tf.random_uniform([], 0, 4, tf.int32)
    return (
        tf.image.rot90(y, turns),
        tf.random_uniform([5], 0, 99, tf.int64),
        tf.random_shuffle([1, 2, 3]),
    )


def failing(x):
    x = tf.cast(x, tf.float32) * tf.random_uniform([])

    def checked():
        with tf.control_dependencies([tf.assert_greater(x[0, 0, 0], 9.0)]):
            return tf.check_numerics(tf.log(x + 1), "log")

    return tf.cond(x[0, 0, 1] > 40, checked, lambda: x)


def noted(x):
    return x, tf.random_uniform([])


@pytest.fixture
def both_ways(read, monkeypatch):
    """Compares a pipeline's elements, and gives how many records were done in batches."""
    monkeypatch.setenv("HEADRACE_EXECUTOR", "numpy")
    sizes, call = [], BatchedFunction.__call__

    def spy(self, size, *inputs):
        results = call(self, size, *inputs)
        sizes.append(size if results is not None else 0)
        return results

    def compare(make, run=read):
        found = []
        for name, stand_in in ("__call__", spy), ("of", lambda *given: None):
            with tf.Graph().as_default(), monkeypatch.context() as patch:
                tf.set_random_seed(7)
                patch.setattr(BatchedFunction, name, stand_in)
                found.append(run(make()))
        for ours, theirs in zip(*found, strict=True):
            assert isinstance(ours, Exception) == isinstance(theirs, Exception)
            if not isinstance(theirs, Exception):
                for a, b in zip(tf.nest.flatten(ours), tf.nest.flatten(theirs), strict=True):
                    np.testing.assert_allclose(a, b, 1e-5, 1e-5, strict=True)
        return sum(sizes)

    return compare


@pytest.mark.parametrize("sides", [(9, 10), (8, 12), (140, 160)], ids=str)
@pytest.mark.parametrize("function", [distorted, padded, branching, failing])
def test_seeded_functions(both_ways, function, sides):
    def make():
        source = tf.data.Dataset.from_generator(lambda: pictures(*sides), tf.uint8, [None, None, 3])
        return source.shuffle(COUNT + 1, seed=1).map(function, 2)

    assert both_ways(make) > COUNT // 2


@pytest.mark.parametrize(
    "use",
    [
        lambda numbers: numbers.take(5).repeat(3),
        lambda numbers: numbers.batch(4).take(3).repeat(3),
        lambda numbers: tf.data.Dataset.zip((numbers, numbers.skip(2))),
        lambda numbers: numbers.take(11).concatenate(numbers).batch(6),
        lambda numbers: tf.data.Dataset.range(3).interleave(lambda _: numbers, 2, 3),
    ],
)
def test_no_number_is_drawn_for_an_element_that_is_never_taken(both_ways, use):
    assert both_ways(lambda: use(tf.data.Dataset.range(COUNT).map(noted)))


def test_a_queue_runner_draws_in_the_order_of_its_records(both_ways):
    def make():
        (x,) = tf.train.slice_input_producer([np.array(pictures(9, 10))], 2, shuffle=False)
        return tf.train.batch([distorted(x), *branching(x)[1:]], 9, capacity=64)

    def run(batch):
        with tf.train.MonitoredSession() as session:
            return [session.run(batch) for _ in range(10)]

    assert both_ways(make, run) == 2 * COUNT


def test_threads_share_large_records(read, monkeypatch):
    monkeypatch.setattr("headrace.native.pool.thread_count", lambda: 2)
    compute, threads, both = phases.OnRecords._compute, set(), threading.Event()

    def watched(*given):
        threads.add(threading.get_ident())
        if len(threads) == 2:
            both.set()
        assert both.wait(20)
        compute(*given)

    monkeypatch.setattr(phases.OnRecords, "_compute", watched)
    found = read(tf.data.Dataset.range(20).map(lambda n: tf.fill([70_000], n)))
    assert [row[-1] for row in found] == list(range(20)) and both.is_set()
