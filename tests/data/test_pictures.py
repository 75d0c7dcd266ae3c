"""Images that are made in one pass are what the ops give one at a time, bit for bit."""

import guarded
import numpy as np
import pytest

from headrace import tf
from headrace.graph.kernels import Namespace
from headrace.native import demand, rendering
from headrace.ops.batching import BatchedFunction, steps

SIDES = [1, 2, 3, 15, 16, 17, 40]
COUNT = 12


def floats(x):
    return tf.cast(x, tf.float32)


def cropped(x, numbers):
    begin = numbers[:2] % tf.shape(x)[:2]
    size = 1 + numbers[2:] % (tf.shape(x)[:2] - begin)
    return tf.slice(x, tf.concat([begin, [0]], 0), tf.concat([size, [-1]], 0))


def resized(x, numbers, **alignment):
    return tf.image.resize_bilinear(x[None], 1 + numbers[:2], **alignment)[0]


def sometimes(x, numbers, change):
    return tf.cond(numbers[3] % 2 > 0, lambda: change(x), lambda: x)


def by_channel(x, n):
    parts = tf.split(resized(x, n) * 0.5, x.shape[-1], 2)
    return tf.concat([part - floats(n[at]) for at, part in enumerate(parts)][::-1], -1)


def colored(x, n):
    x = tf.concat([floats(x[..., :1]) / 255, floats(x[..., -1:]) / 99, floats(x[:, :, :1])], 2)
    x = tf.image.adjust_saturation(resized(tf.image.adjust_hue(x, floats(n[0]) / 50), n), 1.5)
    return tf.clip_by_value(2 - x * [1, 2, -3], 0.25, 1.0), 3 / tf.maximum(0.5, tf.minimum(x, 9))


def lengthy(x, n):
    for _ in range(45):
        x = floats(x) * 0.9
    return x


FUNCTIONS = {
    "views": lambda x, n: sometimes(cropped(x, n), n, tf.image.flip_left_right)[::-2, :, ::-1],
    "ranges": lambda x, n: (x[n[0] % 3 :, -n[1] :: 2], tf.reverse(x, [0, -1]), x[:, 0], x[None]),
    "resize": lambda x, n: sometimes(
        cropped(resized(floats(tf.reverse(cropped(x, n), [1])) / 255, n), n[::-1]),
        n,
        tf.image.flip_left_right,
    ),
    "twice": lambda x, n: resized(
        resized(x, n, align_corners=True), n[2:], half_pixel_centers=True
    ),
    "branches": lambda x, n: sometimes(floats(x), n, lambda y: y + 1) * floats(x),
    "shapes": lambda x, n: (tf.squeeze(tf.reshape(x[None], tf.shape(x))[None]), tf.rank(x)),
    "too_far": lambda x, n: tf.slice(floats(x), [n[0] % 3, 0, 0], [2, 2, 1]),
    "turns": lambda x, n: cropped(tf.image.rot90(cropped(x, n), n[0]), n[::-1]),
    "turned_resize": lambda x, n: resized(tf.transpose(resized(x, n), [1, 0, 2]), n[1:]),
    "bytes": lambda x, n: tuple(
        [floats(tf.cast(floats(x) * scale - 99.5, tf.uint8)) for scale in (1.7, -3e4, 1e8, np.nan)]
        + [tf.cast(resized(x, n), tf.uint8)]
    ),
    "by_channel": by_channel,
    "colored": colored,
    "lengthy": lengthy,
}


@pytest.fixture
def compare(read, monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "numpy")
    monkeypatch.setattr(demand, "is_met", True)
    monkeypatch.setattr(steps, "_LEAST_PICTURE", 0)
    render, forms = rendering.render, []
    monkeypatch.setattr(
        rendering, "render", lambda *given: render(*given) or forms.append(given[0])
    )
    call = BatchedFunction.__call__

    def fenced(self, size, arguments, *others):
        copies = [[guarded.fenced(x, n % 2) for n, x in enumerate(c)] for c in arguments[:1]]
        return call(self, size, [*copies, *arguments[1:]], *others)

    def both(function, dtype, depth, tolerance=0, sides=SIDES):
        rng = np.random.default_rng(depth)
        sizes = [rng.choice(sides, 2) for _ in range(COUNT - 1)] + [(0, 3)]
        images = [(rng.random((*size, depth)) * 256).astype(dtype) for size in sizes]
        records = list(zip(images, rng.integers(50, size=(COUNT, 4)), strict=True))
        shapes = [None, None, depth], [4]
        source = tf.data.Dataset.from_generator(lambda: records, (dtype, tf.int32), shapes)
        dataset = source.shuffle(COUNT + 1, 1, False).map(function)
        with guarded.guarding(), monkeypatch.context() as patch:
            patch.setattr(BatchedFunction, "__call__", fenced)
            fused = read(dataset)
        assert forms or function is FUNCTIONS["too_far"]  # whose bad records stop the batch
        with monkeypatch.context() as patch:
            patch.setattr(BatchedFunction, "of", lambda *given: None)
            patch.setattr(Namespace, "platform", "none")
            plain = read(dataset)
        for ours, theirs in zip(fused, plain, strict=True):
            if isinstance(theirs, Exception):
                assert type(ours) is type(theirs)
                continue
            for a, b in zip(tf.nest.flatten(ours), tf.nest.flatten(theirs), strict=True):
                np.testing.assert_allclose(a, b, 0, tolerance, strict=True)

    return both


@pytest.mark.parametrize("name", FUNCTIONS)
def test_photographs(compare, name):
    compare(FUNCTIONS[name], "uint8", 3)


@pytest.mark.parametrize(("dtype", "depth"), [("float32", 1), ("uint8", 2), ("float32", 4)])
@pytest.mark.parametrize("name", ["views", "resize", "by_channel"])
def test_other_pixels(compare, name, dtype, depth):
    compare(FUNCTIONS[name], dtype, depth)


@pytest.mark.parametrize("depth", [1, 3, 4])
@pytest.mark.parametrize("half_pixel_centers", [False, True])
def test_wide_rows_of_bytes(compare, depth, half_pixel_centers):
    def function(x, n):
        x = sometimes(floats(x) / 255, n, tf.image.flip_left_right)
        x = resized(x, n + 17, half_pixel_centers=half_pixel_centers)
        return sometimes(x[:, 1:], n[::-1], tf.image.flip_left_right) - 0.5

    compare(function, "uint8", depth, sides=[8, 9, 16, 31, 70])


def test_what_needs_a_whole_image(compare):
    def function(x, n):
        x = tf.image.adjust_contrast(resized(x, n + 5), floats(n[0] + 5) / 30)
        return tf.image.per_image_standardization(x[1:])

    compare(function, "uint8", 3, 1e-4)
