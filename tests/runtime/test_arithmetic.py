"""Compiled code means the same: every operation is rounded, in the order written."""

import random
import re
import sys

import jax
import numpy as np
import pytest

import headrace
from headrace import tf

GUARDS = (0.0, 1.0, -1.0, 2.0, 0.5, 3.0, 41.0, 1e-8, 1e-3, 0.9, 1e30)


def edge_values(dtype):
    facts = np.finfo(dtype)
    sizes = [0, 1, 0.1, 3, 41, 1e-3, 1 - facts.epsneg, facts.max / 3, facts.tiny * 3, np.inf]
    return np.array([*sizes, *np.negative(sizes), np.nan], dtype)


def operands(dtype, count=2000):
    """Three columns of ordinary and extreme values, which are often equal."""
    rng = np.random.default_rng(0)
    extreme = rng.choice(edge_values(dtype), (3, count))
    columns = np.where(rng.random((3, count)) < 0.3, extreme, rng.normal(size=(3, count)))
    return np.where(rng.random((3, count)) < 0.3, columns[0], columns).astype(dtype)


def expression(rng, depth):
    """Python text of correctly rounded operations on `a`, `b`, `c` and the scalar `s`."""
    if not depth:
        return rng.choice("aabbccs")
    x, y, k = expression(rng, depth - 1), expression(rng, rng.randrange(depth)), rng.choice(GUARDS)
    sign = rng.choice("+-*/")
    forms = [f"{x} {sign} {y}", f"{x} {sign} {k}", f"{k} {sign} {x}"] * 4 + [
        f"{x} * {x} - {y} * {y}",
        f"1.0 - {x} + 1e-8",
        f"{x} * mask({y} > {k})",
        f"{x} * tf.where_v2({y} > {k}, tf.ones_like({x}), 0)",
        f"{x} {sign} tf.ones_like({x}) * {k}",
        f"{x} + tf.zeros_like({x})",
        f"tf.broadcast_to(s, tf.shape(a)) {sign} {x}",
        f"tf.sqrt({x})",
        f"tf.square({x})",
        f"tf.abs({x})",
        f"-{x}",
        f"tf.floor({x})",
        f"tf.reciprocal({x})",
        f"tf.squared_difference({x}, {y})",
        f"tf.div_no_nan({x}, {y})",
        f"{x} ** 2",
        f"{x} ** 0.5",
        f"tf.reshape(tf.reverse(tf.reshape({x}, [-1]), [0]), tf.shape({x}))",
    ]
    return f"({rng.choice(forms)})"


def build(texts, a, b, c, s):
    scope = {"tf": tf, "a": a, "b": b, "c": c, "s": s, "mask": lambda x: tf.cast(x, a.dtype)}
    with np.errstate(over="ignore"):
        return [eval(text, scope) for text in texts]


def in_a_loop(function, trips):
    shapes = function()
    _, results = tf.while_loop(
        lambda i, _: i < trips,
        lambda i, _: (i + 1, function()),
        (0, [tf.zeros_like(result) for result in shapes]),
    )
    return results


def assert_same_bits(texts, results, expected):
    for text, ours, theirs in zip(texts, results, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, text, strict=True)
        assert (np.isnan(theirs) | (np.signbit(ours) == np.signbit(theirs))).all(), text


@pytest.mark.parametrize(
    ("dtype", "form"),
    [
        *[(dtype, "plain") for dtype in ("float32", "float64", "float16")],
        *[("float32", form) for form in ("loop", "cond", "replicas", "to_jax", "for_gpu")],
    ],
)
def test_random_formulas_give_the_same_bits_when_compiled(monkeypatch, dtype, form):
    rng = random.Random(dtype + form)
    texts = [expression(rng, rng.randint(1, 4)) for _ in range(120)]
    a, b, c = operands(dtype).reshape(3, 40, 50)
    values = [a, b, c[0] if form == "plain" else c, np.asarray(41, dtype)]
    fed = [tf.placeholder(dtype, value.shape) for value in values]
    feeds, plain = dict(zip(fed, values, strict=True)), build(texts, *fed)
    monkeypatch.setenv("HEADRACE_EXECUTOR", "numpy")
    expected = tf.Session().run(plain, feeds)
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    if form in ("to_jax", "for_gpu"):
        platform = "gpu" if form == "for_gpu" else None
        function, state = headrace.to_jax(plain, fed, tf.Session(), platform)
        results = jax.device_get(jax.jit(function)(state, *values)[0])
    else:
        forms = {
            "plain": lambda: plain,
            "loop": lambda: in_a_loop(lambda: build(texts, *fed), 3),
            "cond": lambda: tf.cond(
                fed[3] > 0, lambda: build(texts, *fed), lambda: list(map(tf.zeros_like, plain))
            ),
            "replicas": lambda: tf.tpu.replicate(lambda *x: build(texts, *x), [fed, fed])[1],
        }
        results = tf.Session().run(forms[form](), feeds)
    assert_same_bits(texts, results, expected)


@pytest.mark.parametrize("dtype", [tf.float32, tf.float16, tf.bfloat16])
def test_a_gpu_is_given_no_quotient_or_root_that_it_would_approximate(dtype):
    def formulas():
        return [x / x[0], 1 / x, x**0.5, tf.sqrt(x), tf.reciprocal(x), tf.reduce_mean(x)]

    x = tf.placeholder(dtype, [41])
    function, state = headrace.to_jax([formulas(), in_a_loop(formulas, 3)], x, tf.Session(), "gpu")
    traced = jax.jit(function).trace(state, np.ones(41, dtype.as_numpy_dtype))
    text = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert set(re.findall(r"stablehlo\.(divide|sqrt) .*[<x](b?f\d+)>", text)) == {
        ("divide", "f64"),
        ("sqrt", "f64"),
    }


def fetched(function, *values):
    """The result on each of four runs, which on NumPy reach the tape."""
    fed = [tf.placeholder(np.asarray(value).dtype, np.shape(value)) for value in values]
    session, result = tf.Session(), function(*fed)
    results = [session.run(result, dict(zip(fed, values, strict=True))) for _ in range(4)]
    for later in results[1:]:
        np.testing.assert_array_equal(later, results[0])
    return results[0]


ONES = np.ones(64, np.float32)
RANDOM = np.random.default_rng(0).random(4096, np.float32) + 1


@pytest.mark.parametrize(
    ("function", "values", "expected"),
    [
        (lambda p: 1 - p + 1e-8, [ONES], np.float32(1e-8)),
        (lambda a, b: a * a - b * b, [RANDOM, RANDOM], 0),
        (lambda a, b: tf.tanh(a) * 3 - tf.tanh(b) * 3, [RANDOM, RANDOM], 0),
        (lambda a, b: a[:, None] @ a[None] - b[:, None] * b, [RANDOM[:64], RANDOM[:64]], 0),
        (lambda a, b: a / b / b, [ONES * 2.0**100, ONES * 2.0**80], 2.0**-60),
        (lambda x: tf.reduce_mean(x, 1), [np.ones((8, 41), np.float32)], 1),
        (lambda x: tf.nn.moments(x, [1])[1], [np.ones((8, 41), np.float32)], 0),
        (
            lambda x: tf.nn.avg_pool(x, [1, 41, 1, 1], [1] * 4, "VALID"),
            [np.ones((1, 50, 3, 2), np.float32)],
            1,
        ),
        (lambda x: x / tf.reduce_max(x, 1, True), [np.tile(RANDOM[:, None], 3)], 1),
        (lambda x, keep: x * tf.to_float(keep), [ONES * np.nan, ONES < 0], np.nan),
        (lambda x: tf.log(tf.exp(x)), [ONES * 100], np.inf),
        (lambda x: tf.exp(x) / tf.exp(x + 1), [ONES * 100], np.nan),
        (lambda x: tf.sqrt(x * x), [ONES * 1e30], np.inf),
        (lambda x: tf.to_float(tf.cast(x, tf.bfloat16) + 2**-10), [ONES], 1),
        (lambda x: tf.to_float(tf.cast(x + 2**-12, tf.float16)), [ONES], 1),
        (lambda x: x * 1e-30 * 1e-10 * 1e30, [ONES], 0),
        (lambda x: x > 0, [ONES * 1e-40], False),
        (lambda x: x + tf.constant(1e-30) * 1e-10 * 1e30, [ONES * 0], 0),
        (tf.pow, [np.int32([3, 2, -1]), np.int32([64, 64, 65])], [pow(3, 64, 2**32), 0, -1]),
        (lambda x: x**70, [np.int64([3])], pow(3, 70, 2**64) - 2**64 * (pow(3, 70, 2**64) >> 63)),
        (lambda x: 1 / (x % 1), [-ONES], -np.inf),
        (tf.lgamma, [np.float32([1, 2, -np.inf])], [0, 0, np.inf]),
    ],
)
def test_formulas_that_a_compiler_would_change(executor, function, values, expected):
    np.testing.assert_array_equal(fetched(function, *values), expected)


@pytest.mark.parametrize("shape", [(40,), (1, 40), (40, 1), (5, 8), (5, 1, 8), (2, 4, 5), (1, 1)])
def test_a_repeated_divisor_is_never_inverted(monkeypatch, shape):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    forms = []
    for kept in {(), shape, shape[-1:], (shape[0], *[1] * (len(shape) - 1))}:
        value = np.full(kept, 41, np.float32)
        for tensor in (tf.constant(value), tf.Variable(value).read_value()):
            forms += [tensor, tf.broadcast_to(tensor, shape)]
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    for quotient in session.run([x / y for x in forms for y in forms]):
        np.testing.assert_array_equal(quotient, 1)


def test_the_derivative_of_digamma_far_below_zero(executor):
    x = np.array([-87.5, -20.25, -0.5])
    terms = 1 / (x[:, None] + np.arange(10**6)) ** 2
    np.testing.assert_allclose(
        fetched(lambda x: tf.polygamma(1.0 + 0 * x, x), x), terms.sum(1), 1e-6
    )


def test_a_stored_zero_of_a_sparse_matrix_times_nan_is_nan(executor):
    def product(values, dense):
        return tf.sparse.sparse_dense_matmul(tf.SparseTensor([[0, 0]], values, [2, 1]), dense)

    actual = fetched(product, np.zeros(1), np.array([[np.nan, 1.0]]))
    np.testing.assert_array_equal(actual, [[np.nan, 0], [0, 0]])


@pytest.mark.parametrize(
    "build",
    [
        lambda x: tf.TensorArray(tf.float32, tf.shape(x)[0]).unstack(x).stack(),
        lambda x: tf.map_fn(tf.square, x),
    ],
)
def test_no_executor_stacks_an_empty_list_of_unknown_shape(executor, build):
    x = tf.placeholder(tf.float32, [None, None])
    with pytest.raises(tf.errors.UnimplementedError, match="TensorArray has size zero"):
        tf.Session().run(build(x), {x: np.zeros((0, 3))})


def test_an_empty_batch_does_not_move_the_scale_of_batch_norm(executor):
    def gradients(images, scale):
        normal = tf.nn.fused_batch_norm(images, scale, tf.zeros(2))[0]
        return tf.gradients(normal, scale)[0]

    actual = fetched(gradients, np.zeros((0, 3, 3, 2), np.float32), np.ones(2, np.float32))
    np.testing.assert_array_equal(actual, [0, 0])


def test_only_kernels_flush_denormals(executor):
    seen = []
    x = tf.placeholder(tf.float32, [])
    spy = tf.py_func(lambda _: seen.append(sys.float_info.min / 2), [x * 2], [])
    session = tf.Session()
    session.run(spy, {x: 1})
    with pytest.raises(tf.errors.InvalidArgumentError):
        session.run(tf.gather([1.0], tf.to_int32(x)), {x: 5})
    assert [value.hex() for value in (*seen, sys.float_info.min / 2)] == [
        "0x0.8000000000000p-1022"
    ] * 2


def test_a_refused_speed_hint_is_dropped_alone(monkeypatch, caplog):
    from headrace.runtime.xla import options

    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    monkeypatch.setattr(options, "_CPU_HINTS", {"xla_cpu_no_such_option": 1})
    np.testing.assert_array_equal(fetched(lambda a, b: a * a - b * b, RANDOM, RANDOM), 0)
    assert "xla_cpu_no_such_option" in caplog.text


def test_a_step_is_never_compiled_without_an_option_that_keeps_it_right(monkeypatch):
    from headrace.runtime.xla import options

    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    monkeypatch.setattr(options, "_for_results", lambda _: {"xla_cpu_no_such_option": 1})
    with pytest.raises(tf.errors.InternalError, match="xla_cpu_no_such_option"):
        fetched(tf.square, RANDOM)
