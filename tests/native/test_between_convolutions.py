"""What stands between convolutions is one piece of generated code, and gives what NumPy does."""

import guarded
import numpy as np
import pytest

from headrace import tf
from headrace.native import demand

#: Around the widths of vectors, and of the blocks of them.
CHANNELS = [1, 3, 6, 8, 20, 33, 72]


def with_gradients(y, *xs):
    slopes = tf.sin(tf.cast(tf.reshape(tf.range(tf.size(y)), tf.shape(y)), y.dtype))
    return [y, *tf.gradients(y, xs, slopes)]


def results(monkeypatch, executor, fetches, feeds):
    monkeypatch.setenv("HEADRACE_EXECUTOR", executor)
    with tf.Session() as session:
        return [tf.nest.flatten(session.run(fetches, feed)) for feed in feeds]


@pytest.fixture
def agree(monkeypatch):
    """Each run must be one call. It gives the number of programs that were made."""

    def compare(fetches, feeds, tolerance=1e-5, any_size=False):
        with monkeypatch.context() as patch:
            patch.setattr(demand, "is_met", False)
            patch.setattr(demand, "add", lambda elements: False)
            plain = results(monkeypatch, "numpy", fetches, feeds)
        with monkeypatch.context() as patch:
            patch.setattr("headrace.runtime.execution.steps.Kernel.step", None)
            with guarded.guarding_programs(any_size) as calls, guarded.counting_programs() as made:
                fused = results(monkeypatch, "native", fetches, feeds)
        assert calls == [True] * len(feeds)
        for ours, theirs in zip(fused, plain, strict=True):
            for a, b in zip(ours, theirs, strict=True):
                scale = np.abs(b[np.isfinite(b)].astype(float)).max(initial=1)
                np.testing.assert_allclose(a, b, tolerance, tolerance * scale, strict=True)
        return len(made)

    return compare


def images(x, *shapes, seed=0):
    """Feeds with ties."""
    rng = np.random.default_rng(seed)
    return [{x: rng.integers(-20, 20, shape) / 8} for shape in shapes]


@pytest.mark.parametrize("channels", CHANNELS)
@pytest.mark.parametrize("pool", [tf.nn.max_pool, tf.nn.avg_pool])
def test_pooling(agree, pool, channels):
    rng = np.random.default_rng(channels)
    x = tf.placeholder(tf.float32, [None, None, None, channels])
    windows = [(2, 2), (3, 2), rng.integers(1, 5, (2, 2)).tolist()]
    pooled = [pool(x, *window, rng.choice(["SAME", "VALID"]).item()) for window in windows]
    shapes = [(*size, channels) for size in [(2, 5, 7), (3, 8, 4), (1, 61, 50), (4, 4, 9)]]
    agree([with_gradients(y, x) for y in pooled], images(x, *shapes))


POOLS = {
    "sequences": ((3, 40, 12), lambda x: tf.nn.max_pool1d(x, 5, 2, "SAME")),
    "volumes": ((2, 5, 6, 7, 9), lambda x: tf.nn.max_pool3d(x, 3, 2, "SAME")),
    "mean volumes": ((2, 5, 6, 7, 9), lambda x: tf.nn.avg_pool3d(x, 2, [1, 2, 3], "SAME")),
    "channels first": ((2, 9, 6, 7), lambda x: tf.nn.max_pool(x, 3, 2, "SAME", "NCHW")),
    "mean channels first": ((2, 9, 6, 7), lambda x: tf.nn.avg_pool(x, 3, 1, "SAME", "NCHW")),
    "across channels": ((2, 3, 4, 12), lambda x: tf.nn.max_pool(x, *[[1, 1, 1, 3]] * 2, "VALID")),
    "global": ((3, 7, 7, 40), lambda x: tf.nn.max_pool(x, 7, 1, "VALID")),
    "global mean": ((3, 7, 7, 40), lambda x: tf.nn.avg_pool(x, 7, 1, "VALID")),
    "larger than the image": ((3, 2, 3, 5), lambda x: tf.nn.avg_pool(x, 6, 4, "SAME")),
    "with places": (
        (2, 6, 7, 11),
        lambda x: tf.nn.max_pool_with_argmax(x, [1, 3, 3, 1], [1, 2, 2, 1], "SAME")[0],
    ),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", POOLS)
def test_other_windows(agree, name, dtype):
    shape, pool = POOLS[name]
    x = tf.placeholder(dtype, [None] * len(shape))
    agree(with_gradients(pool(x), x), images(x, shape), any_size=dtype == "float32")


def test_one_program_pools_images_of_every_size(agree):
    x = tf.placeholder(tf.float32, [None, None, None, 8])
    y = tf.nn.avg_pool(tf.nn.max_pool(tf.nn.max_pool(x, 3, 2, "SAME"), 2, 2, "VALID"), 3, 1, "SAME")
    shapes = [(2 + n % 3, 20 + n, 50 - n, 8) for n in range(16)]
    assert agree(with_gradients(y, x), images(x, *shapes)) <= 3
