"""What stands between convolutions is one piece of generated code, and gives what NumPy does."""

import functools

import guarded
import numpy as np
import pytest

from headrace import tf
from headrace.native import code, compiler, demand, target
from headrace.native.lazy import launches, routines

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
    "tiles": ((3, 8, 6, 6), lambda x: tf.nn.max_pool(x, 2, 2, "SAME")),
    "mean tiles": ((3, 9, 7, 6), lambda x: tf.nn.avg_pool(x, 3, 3, "VALID")),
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


@pytest.mark.parametrize("channels", CHANNELS)
def test_local_responses(agree, channels):
    x = tf.placeholder(tf.float32, [None, None, None, channels])
    settings = [(2, 1.0, 1e-2, 0.75), (5, 2.0, 1.0, 0.5), (0, 1.0, 0.5, 1.0), (99, 0.5, 0.1, 0.3)]
    shapes = [(*size, channels) for size in [(0, 2, 2), (2, 3, 1), (3, 41, 30)]]
    agree([with_gradients(tf.nn.lrn(x, *each), x) for each in settings], images(x, *shapes))


def classified(x):
    labels = tf.range(tf.shape(x)[0]) * 7 % tf.shape(x)[1]
    shares = tf.abs(tf.cos(tf.where(tf.is_finite(x), x, tf.ones_like(x))))
    return [
        tf.nn.softmax(x),
        tf.nn.log_softmax(x),
        with_gradients(tf.nn.softmax_cross_entropy_with_logits(labels=shares, logits=x), x),
        with_gradients(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=x), x),
    ]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("float64", 1e-12)])
def test_softmaxes(agree, dtype, tolerance):
    x = tf.placeholder(dtype, [None, None])
    classes = [2, 3, 8, 21, 32, 33, 48, 49, 1001]
    shapes = [(rows, count) for count in classes for rows in (2, 9, 35)]
    feeds = images(x, *shapes, (9001, 5), (2, 300_001))
    assert agree(classified(x), feeds, tolerance, any_size=True) <= 2


@pytest.mark.parametrize("classes", [1, 3, 43, 301])
def test_softmaxes_of_odd_values(agree, classes):
    x, rng = tf.placeholder(tf.float32, [None, classes]), np.random.default_rng(0)
    logits = rng.normal(size=(200, classes)) * 50
    logits[np.arange(200), rng.integers(classes, size=200)] = [np.nan, np.inf, -np.inf, 0] * 50
    agree(classified(x), [{x: logits}, {x: logits[:1]}, {x: logits[:0]}])


@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
@pytest.mark.parametrize("is_training", [True, False])
def test_batch_norm(agree, data_format, is_training):
    x = tf.placeholder(tf.float32, [None] * 4)
    scale = tf.cos(tf.to_float(tf.range(tf.shape(x)[data_format.index("C")])))
    given = [None] * 2 if is_training else [scale / 2, scale * scale]
    y, *statistics = tf.nn.fused_batch_norm(x, scale, -scale, *given, 0.1, data_format, is_training)
    feeds = images(x, (2, 3, 4, 5), (9, 20, 20, 33), (1, 1, 1, 1))
    agree([statistics, with_gradients(y, x, scale)], feeds, 1e-4, any_size=True)


def test_a_batchs_variance_survives_a_large_mean_and_an_outlier(monkeypatch):
    values = np.random.default_rng(0).normal([0, 1e4, -1e6, 0], 1, (50, 40, 40, 4)).astype("f")
    values[0, 0, 0, 3] = 1e4
    x, ones = tf.placeholder(tf.float32, values.shape), np.ones(4, "f")
    fetches = tf.nn.fused_batch_norm(x, ones, ones)[1:]
    ((mean, variance),) = results(monkeypatch, "native", fetches, [{x: values}])
    np.testing.assert_allclose(mean, values.mean((0, 1, 2), float), 2e-7)
    np.testing.assert_allclose(variance, values.var((0, 1, 2), float, ddof=1), 3e-7)


RESIZES = [tf.image.resize_bilinear, tf.image.resize_nearest_neighbor, tf.image.resize_bicubic]


@pytest.mark.parametrize("channels", CHANNELS)
def test_resizing(agree, channels):
    x, fetches = tf.placeholder(tf.float32, [None, 9, 14, channels]), []
    for resize in RESIZES:
        fetches += [with_gradients(resize(x, size), x) for size in [(18, 28), (4, 1), (70, 5)]]
    fetches.append(tf.image.resize_area(x, (4, 5)))
    agree(fetches, images(x, *[(batch, 9, 14, channels) for batch in (1, 2, 7)]))


@pytest.mark.parametrize("alignment", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
@pytest.mark.parametrize("resize", RESIZES)
def test_one_program_resizes_images_of_every_size(agree, resize, alignment):
    x = tf.placeholder(tf.float32, [None, None, None, 5])
    y = resize(x, tf.shape(x)[1:3] * [2, 3] - [0, 7], **alignment)
    shapes = [(2 + n % 3, 20 + n, 50 - n, 5) for n in range(8)]
    assert agree(with_gradients(y, x), images(x, *shapes)) <= 2


@pytest.mark.parametrize("channels", [1, 3, 20, 64])
def test_crops(agree, channels):
    x, rng = tf.placeholder(tf.float32, [None, None, None, channels]), np.random.default_rng(0)
    boxes = tf.constant(rng.uniform(-0.2, 1.2, (9, 4)), tf.float32)
    crops = tf.image.crop_and_resize(x, boxes, tf.range(9) % tf.shape(x)[0], (7, 5))
    shapes = [(*size, channels) for size in [(2, 5, 7), (3, 40, 31), (1, 2, 2)]]
    agree(with_gradients(crops, x, boxes), images(x, *shapes), any_size=True)


def test_a_fused_crop_from_an_image_that_is_not_there(monkeypatch):
    x, sources = tf.placeholder(tf.float32, [None, 4, 4, 3]), tf.placeholder(tf.int32, [1])
    crops = tf.image.crop_and_resize(x, [[0, 0, 1, 1]], sources, (2, 2))
    for batch, source in (2, 2**30), (2, -1), (0, 0):
        feed = {x: np.ones((batch, 4, 4, 3)), sources: [source]}
        with guarded.guarding_programs(), pytest.raises(tf.errors.OpError, match="box_index"):
            results(monkeypatch, "native", crops, [feed])


OTHERS = {
    "loss for each pixel": lambda x: tf.losses.sparse_softmax_cross_entropy(tf.argmax(x, 3), x),
    "crop or pad": lambda x: tf.image.resize_image_with_crop_or_pad(x, 7, 20),
    "slice from data": lambda x: tf.slice(x, [0, tf.argmax(x[0, 0, 0, :3]), 1, 0], [-1, 3, 2, -1]),
    "standardized": tf.image.per_image_standardization,
    "contrast": lambda x: tf.image.adjust_contrast(x, 1.5),
    "blocks": lambda x: tf.depth_to_space(tf.space_to_batch_nd(x, [2, 2], [[2, 2], [0, 2]]), 2),
    "mirrored": lambda x: tf.nn.leaky_relu(tf.pad(x, [[0, 0], [2, 1], [1, 2], [0, 0]], "REFLECT")),
    "symmetric": lambda x: tf.pad(x, [[0, 0], [6, 0], [3, 10], [0, 0]], "SYMMETRIC"),
    "instance norm": lambda x: tf.nn.batch_normalization(
        x, *tf.nn.moments(x, [1, 2], keepdims=True), 1, 2, 0.1
    ),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_ops_of_networks(agree, name):
    x = tf.placeholder(tf.float32, [None, None, None, 8])
    y = OTHERS[name](x)
    fetches = y if name in ("contrast", "slice from data") else with_gradients(y, x)
    agree(fetches, images(x, (2, 6, 10, 8), (3, 12, 14, 8)), 1e-4, any_size=True)


def test_a_fused_assertion_gives_its_message(monkeypatch):
    x = tf.placeholder(tf.float32, [None])
    with tf.control_dependencies([tf.assert_positive(x, message="too low")]):
        y = x * 2
    with pytest.raises(tf.errors.InvalidArgumentError, match="too low"):
        results(monkeypatch, "native", y, [{x: [1, 2]}, {x: [1, -2]}])


def network(x):
    scale = tf.ones(tf.shape(x)[3:])
    y = tf.nn.fused_batch_norm(tf.nn.lrn(x, 2, beta=0.75), scale, scale)[0]
    y = tf.nn.avg_pool(tf.nn.max_pool(x, 3, 2, "SAME"), 2, 2, "VALID") + y[:, :2, :2]
    y = tf.image.resize_bilinear(tf.image.resize_nearest_neighbor(y, (3, 5)), (7, 6))
    return with_gradients(tf.nn.log_softmax(y), x), classified(y[:, 0, 0])


@pytest.mark.parametrize("channels", [3, 21, 33, 270])
@pytest.mark.parametrize("vector_bytes", [16, 64])
def test_other_widths_of_vector(agree, monkeypatch, vector_bytes, channels):
    """LLVM splits a vector that is too wide for this processor."""
    monkeypatch.setattr(target.Target, "vector_bytes", vector_bytes)
    monkeypatch.setattr(launches, "_addresses", {})
    x = tf.placeholder(tf.float32, [None, 8, 8, channels])
    agree(network(x), images(x, (19, 8, 8, channels)), 1e-4)


@pytest.mark.parametrize(("name", "machine"), [("avx512", 62), ("neon", 183)])
def test_they_are_assembled_for_other_processors(monkeypatch, name, machine):
    target.llvm().initialize_all_targets()
    target.llvm().initialize_all_asmprinters()
    task, used, objects = routines._task, [], []
    monkeypatch.setattr(routines, "_task", lambda *given: used.append(given) or task(*given))
    x = tf.placeholder(tf.float32, [2, 8, 8, 21])
    results(monkeypatch, "native", network(x), images(x, x.shape))
    monkeypatch.setattr(target, "current", lambda: target.KNOWN[name])
    for kernel, kinds, options in used:
        text = code.Function.written_by(functools.partial(kernel.write, kinds, dict(options)))
        objects.append(compiler.assembled(text, target.KNOWN[name]))
    assert len(objects) > 10 and {content[18] for content in objects} == {machine}  # ELF's field
