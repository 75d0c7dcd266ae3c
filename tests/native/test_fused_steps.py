"""A step of generated code gives what NumPy's kernels do, at any sizes and inside its buffers."""

import math

import guarded
import numpy as np
import pytest
import scipy.special

from headrace import tf

#: Around the widths of vectors, of tiles, and of the work that threads share.
SIZES = [0, 1, 2, 3, 5, 7, 8, 15, 16, 17, 31, 33, 63, 65, 100]


def as_type(x, like):
    return tf.cast(x, like.dtype)


def rows(x):
    return tf.shape(x)[0]


def places(x):
    return (tf.range(2 * rows(x)) * 7) % tf.maximum(rows(x), 1)


def pairs(x):
    return tf.stack([places(x), places(x) % tf.maximum(tf.shape(x)[1], 1)], 1)


def with_gradients(y, *xs):
    return [y, *map(tf.convert_to_tensor, tf.gradients(y * y, xs))]


def attention(x, y):
    scores = tf.matmul(x, y, transpose_b=True) / 8
    mask = tf.sequence_mask(tf.range(rows(x)) + 1, tf.shape(x)[1], x.dtype)
    return with_gradients(tf.nn.softmax(scores + mask[:, None] * 3) @ y, x, y)


def normalised(x, y):
    mean, variance = tf.nn.moments(x, [2], keep_dims=True)
    return with_gradients((x - mean) * tf.rsqrt(variance + 1) * y, x, y)


def classified(x, y):
    logits = tf.concat([x, y, tf.ones([rows(x), tf.shape(x)[1], 1], x.dtype)], 2)
    labels = tf.argmax(logits[..., ::-1], 2)
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    return with_gradients(loss, x, y)


def convolved(x, y):
    filters = tf.transpose(y[0] * 0.5)[None, None]
    return with_gradients(tf.nn.conv2d(x[None], filters, [1] * 4, "SAME"), x, y)


def batch_normalised(x, y):
    image, scale = tf.to_float(x[None]), tf.to_float(y[0, 0])
    normal, mean, variance = tf.nn.fused_batch_norm(image, scale, scale)
    return [mean, variance, *with_gradients(normal + tf.to_float(y), x, y)]


def at_a_place_from_data(x, y):
    place = tf.argmax(y[0, :, 0], output_type=tf.int32)
    return with_gradients(x[:, place] + x[::-1, -1 - place], x)


def by_coordinates(x, y):
    pairs = tf.stack([places(x), places(x) % tf.shape(x)[1]], 1)
    return with_gradients(tf.gather_nd(x, pairs), x)


def mirrored(x, y):
    thick = tf.concat([x, y, x], 1)
    padded = [tf.pad(thick, [[0, 0], [2, 1], [0, 0]], mode) for mode in ("REFLECT", "SYMMETRIC")]
    return with_gradients(tf.roll(tf.add_n(padded), [2, -1], [1, 0]), x, y)


def by_lengths(x, y):
    lengths = tf.range(rows(x)) % (tf.shape(x)[1] + 1)
    picked = tf.batch_gather(x, tf.stack([lengths // 2, lengths * 0], 1))
    return [tf.reverse_sequence(x, lengths, 1, 0), picked]


ANY_NUMBERS = {
    "arithmetic": lambda x, y: [x * y - x, -x + 3, tf.maximum(x, y), tf.abs(x), tf.square(y)],
    "broadcast": lambda x, y: [x + y[:1], x * y[:, :1], x - y[..., :1], x[:1] * y[:, :1]],
    "choice": lambda x, y: [tf.where(x > y, x, y * 2), tf.equal(x, y) | (x < 0), tf.sign(x)],
    "casts": lambda x, y: [tf.cast(x, t) for t in (tf.bool, tf.int64, tf.float32, tf.float64)],
    "sums": lambda x, y: [tf.reduce_sum(x * y, a) for a in (None, 0, 1, 2, [0, 2], [1, 2])],
    "extremes": lambda x, y: [tf.reduce_max(x, 0), tf.reduce_min(x, 2), tf.reduce_any(x > y, 1)],
    "views": lambda x, y: [tf.transpose(x, [2, 0, 1]), x[::-2, 1:, ::3], tf.reverse(y, [1]) + x],
    "joins": lambda x, y: [*(tf.concat([x, y * 2], a) for a in range(3)), tf.stack([x, y], 2)],
    "tiles": lambda x, y: [tf.tile(x, [2, 1, 3]), tf.pad(y, [[1, 0], [0, 2], [3, 1]])],
    "sizes": lambda x, y: [tf.fill(tf.shape(x) + 1, 2), x + as_type(tf.size(y), x)],
    "rows": lambda x, y: [tf.gather(x, places(x)), tf.one_hot(places(x), rows(x) + 1)],
    "rows_of_parts": lambda x, y: [
        tf.gather(part, places(x)) for part in (x[:, 1:], x[::-1], (x * y)[..., ::2])
    ],
    "segments": lambda x, y: tf.unsorted_segment_sum(x, tf.range(rows(x)) % 3 - 1, 2),
}
FLOATS = {
    "functions": lambda x, y: [
        f(x) for f in (tf.exp, tf.tanh, tf.sigmoid, tf.nn.softplus, tf.nn.elu, tf.erf, tf.floor)
    ],
    "roots": lambda x, y: [f(x * x + 1) for f in (tf.log, tf.sqrt, tf.rsqrt, tf.reciprocal)],
    "means": lambda x, y: with_gradients(tf.reduce_mean(x, 1, keepdims=True) + y, x, y),
    "lookup": lambda x, y: with_gradients(tf.gather(x, places(x)), x),
    "attention": attention,
    "normalised": normalised,
    "classified": classified,
    "angles": lambda x, y: [tf.atan2(x, y), tf.asinh(x), tf.cosh(x), tf.acos(tf.tanh(x) / 2)],
    "convolved": convolved,
    "batch_normalised": batch_normalised,
    "at_a_place_from_data": at_a_place_from_data,
    "by_coordinates": by_coordinates,
    "mirrored": mirrored,
    "by_lengths": by_lengths,
}


TAKES_A_ROW = "convolved", "batch_normalised", "at_a_place_from_data"


def results(monkeypatch, executor, fetches, feeds):
    monkeypatch.setenv("HEADRACE_EXECUTOR", executor)
    with tf.Session() as session:
        return [tf.nest.flatten(session.run(fetches, feed)) for feed in feeds]


def compare(monkeypatch, fetches, feeds, tolerance):
    plain = results(monkeypatch, "numpy", fetches, feeds)
    with guarded.guarding_programs() as calls:
        fused = results(monkeypatch, "native", fetches, feeds)
    assert len(calls) >= len(feeds) // 2 and all(calls)
    for ours, theirs in zip(fused, plain, strict=True):
        for a, b in zip(ours, theirs, strict=True):
            scale = np.abs(b[np.isfinite(b)].astype(float)).max(initial=1)
            np.testing.assert_allclose(a, b, tolerance, tolerance * scale, strict=True)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, t) for name in ANY_NUMBERS for t in ("float32", "int64")),
        *((name, "float32") for name in FLOATS),
        *(("functions", "float64"), ("attention", "float64"), ("sums", "int32")),
    ],
)
def test_random_shapes(monkeypatch, name, dtype):
    rng = np.random.default_rng(list(name.encode()))
    x, y = (tf.placeholder(dtype, [None] * 3) for _ in range(2))
    shapes = [(5, 7, 3), (9, 33, 130), (0, 3, 2), (3, 2, 1), *rng.choice(SIZES[1:], (6, 3))]
    shapes = [shape for shape in shapes if shape[0] or name not in TAKES_A_ROW]
    shapes += [(2, 0, 3), (2, 3, 0)] if name in ANY_NUMBERS else []
    feeds = [{p: (rng.normal(size=shape) * 3).astype(dtype) for p in (x, y)} for shape in shapes]
    tolerance = {"float32": 1e-4, "float64": 1e-11}.get(dtype, 0)
    tolerance = 1e-3 if name == "batch_normalised" else tolerance  # which is always float32
    compare(monkeypatch, (ANY_NUMBERS | FLOATS)[name](x, y), feeds, tolerance)


@pytest.mark.parametrize("columns", [2, 3, 4])
@pytest.mark.parametrize("name", ["broadcast", "sums", "extremes", "joins", "classified"])
def test_many_rows_of_a_few_columns(monkeypatch, name, columns):
    rng = np.random.default_rng(columns)
    x, y = (tf.placeholder(tf.float32, [None, None, columns]) for _ in range(2))
    shapes = [(3, 70), (2, 4001), (5, 33), (4, 2), (2, 64)]
    feeds = [{p: rng.normal(size=(*shape, columns)) for p in (x, y)} for shape in shapes]
    compare(monkeypatch, (ANY_NUMBERS | FLOATS)[name](x, y), feeds, 1e-4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("transposes", [(a, b) for a in (False, True) for b in (False, True)])
@pytest.mark.parametrize("batch", [(), (3,)])
def test_products(monkeypatch, dtype, transposes, batch):
    rng = np.random.default_rng([*transposes, *batch])
    a, b = (tf.placeholder(dtype, [None] * (2 + len(batch))) for _ in range(2))
    sizes = [*rng.choice(SIZES[1:], (12, 3)), (210, 300, 37), (1, 530, 70), (70, 530, 1), (4, 0, 5)]
    feeds = [
        {
            a: rng.normal(size=(*batch, *((k, m) if transposes[0] else (m, k)))),
            b: rng.normal(size=(*batch, *((n, k) if transposes[1] else (k, n)))),
        }
        for m, k, n in sizes
    ]
    compare(monkeypatch, tf.matmul(a, b, *transposes), feeds, np.finfo(dtype).eps * 100)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(
    ("taps", "dilation"), [((1, 2), 1), ((1, 5), 1), ((3, 1), 2), ((4, 6), 1)], ids=str
)
def test_convolutions_along_one_axis(monkeypatch, taps, dilation, padding):
    rng = np.random.default_rng([*taps, dilation])
    x, filters = tf.placeholder(tf.float32, [None, None, 6, 3]), rng.normal(size=(*taps, 3, 5))
    filters = tf.constant(filters, tf.float32)
    y = tf.nn.conv2d(x, filters, [1] * 4, padding, dilations=[1, dilation, 1, 1])
    feeds = [{x: rng.normal(size=(*size, 6, 3))} for size in [(2, 5), (3, 17), (1, 40), (4, 6)]]
    compare(monkeypatch, with_gradients(y, x, filters), feeds, 1e-5)


def test_special_values(monkeypatch):
    x = tf.placeholder(tf.float32, [None])
    values = [0, -0.0, 1e-30, 1, -1, 88, 89, -104, 1e30, -1e30, np.inf, -np.inf, np.nan]
    functions = tf.exp, tf.log, tf.tanh, tf.sigmoid, tf.sqrt, tf.erf, tf.round, tf.nn.softplus
    (plain,), (fused,) = (
        results(monkeypatch, executor, [f(x) for f in functions], [{x: values}])
        for executor in ("numpy", "native")
    )
    np.testing.assert_allclose(fused, plain, 1e-6, 1e-37)


def trigamma(x):
    return tf.polygamma(tf.constant(1, x.dtype), x)


def remainder(x):
    return tf.floormod(x, 0.7)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("function", "exact"),
    [
        *((f, getattr(np, f.__name__)) for f in (tf.exp, tf.log, tf.log1p, tf.expm1, tf.tanh)),
        *((f, getattr(np, f.__name__)) for f in (tf.tan, tf.sinh, tf.cosh, tf.asinh, tf.acosh)),
        *((f, getattr(np, f.__name__)) for f in (tf.atanh, tf.asin, tf.acos, tf.atan)),
        (tf.erfc, np.vectorize(math.erfc)),
        (tf.lgamma, scipy.special.gammaln),
        (tf.digamma, scipy.special.digamma),
        (trigamma, lambda x: scipy.special.polygamma(1, x)),
        (remainder, None),
    ],
)
def test_functions_are_right_in_all_but_their_last_digit(monkeypatch, function, exact, dtype):
    rng, x = np.random.default_rng(7), tf.placeholder(dtype, [None])
    sizes = np.exp(rng.uniform(-30, 30, 3000))
    values = np.r_[sizes, rng.uniform(-9, 9, 3000), rng.uniform(0, 700, 999)].astype(dtype)
    edges = [0, 1, 2, -1, -3, 1e30, np.inf, -np.inf, np.nan]
    with guarded.guarding_programs() as calls:
        (found,), (at_edges,) = results(
            monkeypatch, "native", [function(x)], [{x: values}, {x: edges}]
        )
    assert calls == [True, True]
    with np.errstate(all="ignore"):
        expected = exact(values.astype("d")) if exact else np.mod(values, values.dtype.type(0.7))
        expected = expected.astype(dtype)
    info, cancels = np.finfo(dtype), function in (tf.digamma, trigamma)
    least = 1e-13 if cancels or function is tf.lgamma else 10 * info.tiny
    np.testing.assert_allclose(found, expected, max(4 * info.eps, 1e-11 * cancels), least)
    (plain,) = results(monkeypatch, "numpy", [function(x)], [{x: edges}])[0]
    np.testing.assert_allclose(at_edges, plain, 1e-5)


def test_the_angle_of_a_point_has_its_quadrant_and_its_sign(monkeypatch):
    edges = [0.0, -0.0, 1, -1, 1e-30, 1e30, np.inf, -np.inf, np.nan]
    numbers = np.r_[edges, np.random.default_rng(3).normal(size=90)].astype("f")
    x = tf.placeholder(tf.float32, [None])
    ((found,),) = results(monkeypatch, "native", [tf.atan2(x[:, None], x)], [{x: numbers}])
    expected = np.arctan2(numbers[:, None].astype("d"), numbers).astype("f")
    np.testing.assert_allclose(found, expected, 4 * np.finfo("f").eps)
    is_number = ~np.isnan(expected)
    assert (np.signbit(found) == np.signbit(expected))[is_number].all()


def test_one_program_takes_every_size(monkeypatch):
    x = tf.placeholder(tf.float32, [None, None, 8])
    fetches = attention(x, tf.tanh(x))
    feeds = [{x: np.ones((2 + n % 5, 2 + n, 8))} for n in range(40)]
    with guarded.guarding_programs(any_size=False) as calls, guarded.counting_programs() as made:
        results(monkeypatch, "native", fetches, feeds)
    assert len(calls) == len(feeds) and len(made) <= 4


@pytest.mark.parametrize("optimizer", ["GradientDescent", "Adagrad", "Adam"])
def test_a_failed_step_changes_no_variable(monkeypatch, optimizer):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "native")
    ids, table = tf.placeholder(tf.int32, [None]), tf.Variable(tf.ones([9, 4]))
    loss = tf.reduce_sum(tf.gather(table, ids) ** 2 * tf.Variable(2.0))
    step = getattr(tf.train, f"{optimizer}Optimizer")(0.1).minimize(loss)
    with tf.Session() as session, guarded.guarding_programs() as calls:
        session.run(tf.global_variables_initializer())
        session.run(step, {ids: [1, 2, 2]})
        before = session.run(tf.global_variables())
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"indices\[1\] = 9 is not in"):
            session.run(step, {ids: [1, 9, 2]})
        assert not all(calls)
        np.testing.assert_equal(session.run(tf.global_variables()), before)
