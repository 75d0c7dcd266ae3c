"""Convolutions in generated code, by every method, against sums written out in float64."""

import itertools
import math

import numpy as np
import pytest
from guarded import guarding_programs

from headrace import tf
from headrace.native import pool
from headrace.native.lazy import tiling
from headrace.ops.nn.windows import Window


@pytest.fixture(autouse=True)
def generated(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "native")


@pytest.fixture
def tiled(monkeypatch):
    """Lists the convolutions that use Winograd's method."""
    used, planes = [], tiling.Tiling._planes
    monkeypatch.setattr(tiling.Tiling, "_planes", lambda *given: used.append(1) or planes(*given))
    return used


def written_out(x, w, grad, strides, dilations, padding):
    """The result, and the gradients for the input and the filter."""
    groups, pads = x.shape[-1] // w.shape[-2], []
    for size, taps, stride, gap, places in zip(
        x.shape[1:], w.shape, strides, dilations, grad.shape[1:], strict=False
    ):
        missing = max((places - 1) * stride + (taps - 1) * gap + 1 - size, 0)
        pads.append((missing // 2, missing - missing // 2))
    pads = [(0, 0), *pads, (0, 0)] if isinstance(padding, str) else padding
    wide = np.pad(x.astype(float), pads)
    y, to_wide, to_w = np.zeros(grad.shape), np.zeros(wide.shape), np.zeros(w.shape)
    slopes = grad.reshape(-1, groups, w.shape[-1] // groups).swapaxes(0, 1).astype(float)
    for tap in itertools.product(*map(range, w.shape[:-2])):
        axes = zip(tap, strides, dilations, grad.shape[1:], strict=False)
        seen = (slice(None), *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, s, d, n in axes))
        rows = wide[seen].reshape(-1, groups, w.shape[-2]).swapaxes(0, 1)
        weights = w[tap].reshape(w.shape[-2], groups, -1).swapaxes(0, 1).astype(float)
        y += (rows @ weights).swapaxes(0, 1).reshape(y.shape)
        to_wide[seen] += (slopes @ weights.mT).swapaxes(0, 1).reshape(wide[seen].shape)
        to_w[tap] = (rows.mT @ slopes).swapaxes(0, 1).reshape(w[tap].shape)
    inside = tuple(slice(low, low + size) for (low, _), size in zip(pads, x.shape, strict=True))
    return y, to_wide[inside], to_w


def assert_close(actual, wanted):
    """To a few roundings of a typical element."""
    tolerance = 2e-5 if actual.dtype == np.float32 else 1e-12
    np.testing.assert_allclose(actual, wanted, tolerance, tolerance * np.sqrt(np.mean(wanted**2)))


def check(shapes, filter_shape, strides=None, dilations=None, padding="SAME", **options):
    """One graph, fed each of the shapes."""
    rank, dtype = len(filter_shape) - 2, options.get("dtype", np.float32)
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    rng = np.random.default_rng(sum(filter_shape))
    x, grad = (tf.placeholder(dtype, [None] * (rank + 2)) for _ in "xg")
    w = tf.placeholder(dtype, filter_shape)
    if options.get("is_first"):
        settings = [1, 1, *strides], padding, True, "NCHW", [1, 1, *dilations]
        y = tf.transpose(tf.nn.conv2d(tf.transpose(x, [0, 3, 1, 2]), w, *settings), [0, 2, 3, 1])
    elif options.get("is_depthwise"):
        each = tf.reshape(w, [*filter_shape[:2], shapes[0][-1], -1])
        y = tf.nn.depthwise_conv2d_native(
            x, each, [1, *strides, 1], padding, dilations=[1, *dilations, 1]
        )
    else:
        convolve = tf.nn.conv2d if rank == 2 else tf.nn.conv3d
        y = convolve(x, w, [1, *strides, 1], padding, dilations=[1, *dilations, 1])
    fetches, session = [y, *tf.gradients(y, [x, w], grad)], tf.Session()
    for shape in shapes:
        feeds = {x: rng.normal(size=shape).astype(dtype), w: rng.normal(size=w.shape).astype(dtype)}
        feeds[grad] = rng.normal(size=session.run(y, feeds).shape).astype(dtype)
        wanted = written_out(*feeds.values(), strides, dilations, padding)
        with pytest.MonkeyPatch.context() as patch:
            patch.delattr(Window, "pad")  # which every form on NumPy uses
            patch.delattr(Window, "spread")
            results = session.run(fetches, feeds)
        for actual, expected in zip(results, wanted, strict=True):
            assert_close(actual, expected)


def check_random(seed):
    rng = np.random.default_rng(seed)
    rank = int(rng.choice([2, 2, 2, 3]))
    taps = rng.choice([1, 2, 3, 3, 4, 5, 7] if rank == 2 else [1, 2, 3], rank).tolist()
    strides, dilations = (rng.choice([1, 1, 1, 2, 2, 3], rank).tolist() for _ in "sd")
    groups = int(rng.choice([1, 1, 1, 1, 1, 3, 19, 32])) if rank == 2 else 1
    depth, columns = rng.choice([1, 3, 8, 16, 19, 40, 70], 2).tolist()
    if groups > 3:
        depth, columns = 1, int(rng.choice([1, 1, 2]))
    spans = [(k - 1) * d + 1 for k, d in zip(taps, dilations, strict=True)]
    padding = ["SAME", "VALID", None][rng.integers(3 if rank == 2 and groups <= 3 else 2)]
    padding = padding or [
        [0, 0],
        *(rng.integers(span + 2, size=2).tolist() for span in spans),
        [0, 0],
    ]
    least = [1 if padding == "SAME" else span for span in spans]
    sizes = [[n + int(rng.integers(40 // rank**2 * 2)) for n in least] for _ in range(2)]
    check(
        [(int(rng.choice([1, 2, 7])), *each, depth * groups) for each in sizes],
        (*taps, depth, columns * groups),
        strides,
        dilations,
        padding,
        dtype=rng.choice([np.float32] * 5 + [np.float64]),
        is_depthwise=groups > 3 and strides[0] == strides[1],
        is_first=rank == 2 and isinstance(padding, str) and rng.random() < 0.2,
    )


@pytest.mark.parametrize("seed", range(60))
def test_any_convolution_is_right_and_stays_in_its_arrays(seed, monkeypatch):
    """Half use one of Winograd's schemes, if they can, whatever that costs."""
    if seed % 2:
        rng, estimate = np.random.default_rng(seed), tiling.Tiling._estimate
        monkeypatch.setattr(tiling, "_WORTHWHILE", 0)
        monkeypatch.setattr(tiling.Tiling, "_estimate", lambda t: estimate(t) * rng.random() / 1e9)
    with guarding_programs(any_size=seed % 4 < 2) as calls:
        check_random(seed)
    assert calls and all(calls)


LARGE = {
    "plain": ((9, 30, 29, 48), (3, 3, 48, 80)),
    "few tiles": ((1, 14, 14, 160), (3, 3, 160, 150)),
    "five": ((4, 21, 21, 32), (5, 5, 32, 48)),
    "strided": ((16, 16, 16, 64), (5, 5, 64, 64), [2, 2]),
    "dilated": ((2, 33, 33, 96), (3, 3, 96, 96), None, [2, 2]),
    "text": ((32, 50, 1, 128), (4, 1, 128, 128)),
    "volume": ((1, 6, 20, 20, 32), (3, 3, 3, 32, 48)),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_convolutions_multiply_less(name, tiled):
    shape, *others = LARGE[name]
    check([shape], *others)
    assert len(tiled) >= 3


@pytest.mark.parametrize("threads", [1, 3, 16])
def test_work_is_divided_for_any_number_of_threads(threads, monkeypatch):
    pool.handle()  # the pool keeps its own number
    monkeypatch.setattr(pool, "thread_count", lambda: threads)
    with guarding_programs(any_size=False):
        for name in ("plain", "few tiles"):
            check([LARGE[name][0]], LARGE[name][1])
        check([(5, 70, 61, 3)], (7, 7, 3, 40), [2, 2])
        check([(3, 40, 40, 300)], (1, 1, 300, 530))
        check([(3, 70, 50, 72)], (3, 3, 1, 72), is_depthwise=True)


def test_winograds_method_can_be_turned_off(tiled, monkeypatch):
    monkeypatch.setenv("HEADRACE_WINOGRAD", "0")
    rng = np.random.default_rng(0)
    x, w = (rng.integers(9, size=shape).astype("f") for shape in LARGE["plain"])
    y = tf.Session().run(tf.nn.conv2d(fed := tf.placeholder("float"), w, 1, "SAME"), {fed: x})
    assert not tiled
    np.testing.assert_array_equal(y, written_out(x, w, y, [1, 1], [1, 1], "SAME")[0])


@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize("place", [(0, 0), (6, 5), (7, 8), (29, 28)])
def test_a_bad_pixel_reaches_only_what_sees_it(bad, place, tiled):
    shape, filter_shape = LARGE["plain"]
    x, pixels = tf.placeholder(tf.float32, shape), np.ones(shape, "f")
    pixels[(3, *place, 5)] = bad
    y = tf.Session().run(tf.nn.relu(tf.nn.conv2d(x, tf.ones(filter_shape), 1, "SAME")), {x: pixels})
    with np.errstate(invalid="ignore"):
        wanted = written_out(pixels, np.ones(filter_shape), y, [1, 1], [1, 1], "SAME")
    assert tiled
    np.testing.assert_array_equal(y, wanted[0])


@pytest.mark.parametrize("taps", [1, 3])
def test_what_follows_a_convolution_means_the_same(taps, monkeypatch):
    """Its result is overwritten block by block, and so is a variable that it reads."""
    rng, results = np.random.default_rng(0), []
    pixels, weights = rng.normal(size=(6, 20, 20, 48)), rng.normal(size=(taps, taps, 48, 48)) / 9
    x, w = tf.Variable(pixels.astype("f")), tf.Variable(weights.astype("f"))
    h = tf.nn.relu(tf.nn.conv2d(x, w, 1, "SAME") + tf.range(48.0) / 48) * x
    kept = tf.nn.conv2d(h, w, 1, "SAME")
    mixed = tf.tanh(kept) + h + tf.reverse(kept, [1]) * tf.sigmoid(kept[:1])
    with tf.control_dependencies([mixed]):
        update = x.assign_add(tf.nn.conv2d(x, w, 1, "SAME"))
    for executor in ("native", "numpy"):
        monkeypatch.setenv("HEADRACE_EXECUTOR", executor)
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            results.append([*session.run([mixed, update]), *session.run([mixed, update])])
    for actual, wanted in zip(*results, strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-4, 1e-4 * wanted.std())
