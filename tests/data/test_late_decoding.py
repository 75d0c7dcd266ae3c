"""Files that are decoded only when their pixels are used give what they do one at a time."""

import io

import numpy as np
import pytest
from PIL import Image

from headrace import tf
from headrace.native import demand, sources
from headrace.ops.batching import BatchedFunction

COUNT = 40


def files(kind, sides):
    rng = np.random.default_rng(sides)
    for _ in range(COUNT):
        pixels = rng.integers(256, size=(*rng.integers(*sides, 2), 3), dtype="B")
        Image.fromarray(pixels).save(stream := io.BytesIO(), kind)
        yield stream.getvalue()


def resized(x):
    return tf.image.resize_images(tf.image.convert_image_dtype(x, tf.float32), [20, 33])


USES = {
    "nothing": lambda x: x,
    "only_the_shape": tf.shape,
    "one_pass": lambda x: tf.image.random_flip_left_right(resized(x)),
    "sometimes": lambda x: tf.cond(tf.shape(x)[0] % 2 > 0, lambda: x[:2, :3], lambda: x[-2:, -3:]),
    "twice": lambda x: (resized(x), tf.reduce_max(x), x[::2]),
    "another_op": lambda x: tf.pad(x, [[1, 0], [0, 2], [0, 0]]),
}


@pytest.fixture
def compare(read, monkeypatch):
    """It gives how many files were decoded late."""
    monkeypatch.setenv("HEADRACE_EXECUTOR", "numpy")
    monkeypatch.setattr(demand, "is_met", True)
    pixels, decoded = sources.Source.pixels, []
    monkeypatch.setattr(sources.Source, "pixels", lambda s: decoded.append(s) or pixels(s))

    def both(contents, function):
        found = []
        for of in BatchedFunction.of, lambda *given: None:
            with tf.Graph().as_default(), monkeypatch.context() as patch:
                tf.set_random_seed(3)
                patch.setattr(BatchedFunction, "of", of)
                found.append(read(tf.data.Dataset.from_tensor_slices(contents).map(function)))
        for ours, theirs in zip(*found, strict=True):
            if isinstance(theirs, Exception):
                assert (type(ours), ours.message[:12]) == (type(theirs), theirs.message[:12])
            else:
                np.testing.assert_equal(ours, theirs)
        return len(decoded), sum(isinstance(each, Exception) for each in found[0])

    return both


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    ("kind", "channels", "sides"),
    [("JPEG", 3, (5, 150)), ("JPEG", 1, (30, 31)), ("PNG", 4, (9, 40))],
)
def test_each_use(compare, use, kind, channels, sides):
    decode = tf.image.decode_jpeg if kind == "JPEG" else tf.image.decode_png
    count, failures = compare(list(files(kind, sides)), lambda s: USES[use](decode(s, channels)))
    assert not failures and (0 < count < 3 * COUNT if use == "twice" else count == COUNT)


@pytest.mark.parametrize("use", ["only_the_shape", "one_pass"])
def test_a_damaged_file_fails_alone_whether_or_not_it_is_looked_at(compare, use):
    contents = list(files("PNG", (20, 30)))
    contents[7], contents[19], contents[31] = contents[7][:-200], b"no image", contents[31][:20]
    contents[25] = next(files("JPEG", (20, 30)))
    count, failures = compare(contents, lambda s: USES[use](tf.image.decode_png(s, 3)))
    assert count and failures == 3
