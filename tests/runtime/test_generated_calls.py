"""On a CPU, an XLA program calls generated code for its convolutions and matrix products."""

import concurrent.futures
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import headrace
from headrace import tf
from headrace.runtime.xla import options

CALL = 'custom_call_target="headrace_generated"'


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(dtype)


@pytest.fixture
def programs(monkeypatch):
    """The text of each program that XLA compiles."""
    texts, compile_program = [], options.compile_program

    def noted(*arguments):
        program = compile_program(*arguments)
        texts.append(program.as_text())
        return program

    monkeypatch.setattr(options, "compile_program", noted)
    return texts


def on(executor, fetches, feeds):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEADRACE_EXECUTOR", executor)
        return tf.Session().run(fetches, feeds)


def assert_agrees(fetches, feeds, tolerance=1e-4):
    for ours, plain in zip(on("xla", fetches, feeds), on("numpy", fetches, feeds), strict=True):
        largest = np.abs(plain[np.isfinite(plain)]).max()
        np.testing.assert_allclose(ours, plain, atol=tolerance * largest, strict=True)


def same(x, filters):
    return tf.nn.conv2d(x, filters, 1, "SAME")


def channels_first(x, filters):
    return tf.nn.conv2d(x, filters, 2, "SAME", data_format="NCHW")


def dilated(x, filters):
    return tf.nn.conv1d(x, filters, 1, "VALID", dilations=3)


def solid(x, filters):
    return tf.nn.conv3d(x, filters, [1, 2, 1, 2, 1], "SAME")


def depthwise(x, filters):
    return tf.nn.depthwise_conv2d(x, filters, [1, 2, 2, 1], "SAME")


@pytest.mark.parametrize(
    "convolve, shape, taps, dtype",
    [
        (same, (4, 24, 24, 64), (3, 3, 64, 64), np.float32),
        (same, (2, 9, 7, 6), (2, 3, 2, 9), np.float64),
        (same, (2, 9, 7, 5), (3, 3, 5, 4), np.float16),
        (channels_first, (2, 3, 9, 8), (5, 4, 3, 7), np.float32),
        (dilated, (3, 20, 4), (3, 4, 5), np.float32),
        (solid, (2, 5, 4, 6, 3), (2, 3, 3, 3, 4), np.float32),
        (depthwise, (2, 9, 8, 5), (3, 3, 5, 2), np.float32),
    ],
)
def test_a_convolution_and_its_gradients(programs, convolve, shape, taps, dtype):
    x, filters = tf.placeholder(dtype, shape), tf.placeholder(dtype, taps)
    y = convolve(x, filters)
    fetches = [y, *tf.gradients(y, [x, filters], normal(*y.shape.as_list(), dtype=dtype))]
    feeds = {x: normal(*shape, dtype=dtype), filters: normal(*taps, dtype=dtype)}
    assert_agrees(fetches, feeds, max(1e-4, 2 * np.finfo(dtype).eps))
    (text,) = programs
    assert text.count(CALL) == 3 and " convolution(" not in text


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64, tf.float16, tf.bfloat16, tf.int32])
@pytest.mark.parametrize("left, right", [((70, 33), (33, 45)), ((3, 1, 20, 17), (2, 17, 9))])
def test_a_product_and_its_transposed_forms(programs, dtype, left, right):
    random = np.random.default_rng(0)
    x, y = (random.integers(-2, 3, shape).astype(dtype.as_numpy_dtype) for shape in (left, right))
    a, b = (tf.placeholder(dtype, side.shape) for side in (x, y))
    flipped = tf.matmul(b, a, transpose_a=True, transpose_b=True)
    plain, flipped = on("xla", [a @ b, flipped], {a: x, b: y})
    expected = x.astype(int) @ y.astype(int)
    assert plain.dtype == x.dtype and (plain == expected).all()
    assert (flipped.swapaxes(-1, -2) == expected).all()
    assert programs[0].count(CALL) == 2 * dtype.is_floating


@pytest.mark.parametrize("number", [np.inf, np.nan])
def test_what_is_not_finite_reaches_only_the_windows_that_see_it(number):
    x, filters = tf.placeholder(tf.float32, [4, 26, 26, 64]), tf.constant(normal(3, 3, 64, 64))
    y, value = tf.nn.conv2d(x, filters, 1, "VALID"), normal(4, 26, 26, 64)
    value[1, 10, 10, 3] = number
    assert_agrees([y, *tf.gradients(y, filters, normal(4, 24, 24, 64))], {x: value})
    assert (~np.isfinite(on("xla", y, {x: value}))).sum() == 9 * 64


@pytest.mark.parametrize("size", [4, 200])
def test_a_denormal_counts_as_zero(size):
    x = tf.placeholder(tf.float32, [4, size, size, 4])
    y = same(x, np.full([2, 2, 4, 4], 1e30, np.float32))
    assert not on("xla", y, {x: np.full(x.shape, 1e-40, np.float32)}).any()


def test_in_branches_and_nested_loops(programs):
    x, filters = tf.placeholder(tf.float32, [2, 6, 6, 4]), tf.constant(normal(3, 3, 4, 4) / 6)

    def twice(step):
        return lambda y: tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, step(y)), (0, y))[1]

    def step(y):
        return tf.cond(y[0, 0, 0, 0] < 100, lambda: tf.tanh(same(y, filters)), lambda: y)

    y = twice(twice(step))(x)
    assert_agrees([y, *tf.gradients(y, [x, filters])], {x: normal(2, 6, 6, 4)})
    assert any(CALL in text for text in programs)
    assert not any(" convolution(" in text for text in programs)


def test_calls_at_the_same_time_keep_to_their_own_memory(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    x, filters = tf.placeholder(tf.float32, [8, 32, 32, 32]), normal(3, 3, 32, 32)
    towers, session = [same(x + shift, filters) for shift in range(3)], tf.Session()
    feeds = [{x: normal(8, 32, 32, 32) * scale} for scale in range(8)]
    expected = [session.run(towers, feed) for feed in feeds]
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda feed: session.run(towers, feed), feeds * 4))
    np.testing.assert_array_equal(found, expected * 4)


def test_to_jax_holds_none_and_can_be_differentiated_and_exported():
    x, filters, value = (
        tf.placeholder(tf.float32, [2, 6, 6, 4]),
        normal(3, 3, 4, 4),
        normal(2, 6, 6, 4),
    )
    y = tf.reduce_sum(tf.sin(same(x, filters)))
    function, state = headrace.to_jax(y, x, tf.Session(), "cpu")
    exported = jax.export.export(jax.jit(jax.grad(lambda x: function(state, x)[0])))(value)
    assert "headrace_generated" not in exported.mlir_module()
    expected = on("numpy", tf.gradients(y, x)[0], {x: value})
    np.testing.assert_allclose(exported.call(value), expected, atol=1e-3)


STEP = """
import os
import numpy as np
from headrace import tf
from headrace.runtime.xla import options

options.compile_program = lambda *a, plain=options.compile_program: print("compiled") or plain(*a)
x = tf.placeholder(tf.float32, [4, 26, 26, 64])
y = tf.nn.conv2d(x, np.ones([3, 3, 64, 64], np.float32), 1, "VALID")
np.testing.assert_allclose(tf.Session().run(y, {x: np.ones(x.shape)}), 9 * 64, rtol=1e-4)
"""


def test_a_later_process_loads_the_program_unless_its_kernels_need_other_memory(tmp_path):
    def printed(**settings):
        settings |= {"HEADRACE_CACHE_DIR": str(tmp_path), "HEADRACE_CACHE_MB": "64"}
        environment = {**os.environ, "HEADRACE_EXECUTOR": "xla", **settings}
        return subprocess.check_output([sys.executable, "-c", STEP], env=environment, text=True)

    assert printed() == "compiled\n"
    assert printed() == ""
    assert printed(HEADRACE_WINOGRAD="0") == "compiled\n"
