"""The rewrite to float16, on a posed GPU."""

import importlib
import pkgutil
import re

import jax
import numpy as np
import pytest

from headrace import ops, tf
from headrace.graph.registry import OPS
from headrace.legacy.internal_modules import find_module
from headrace.runtime.planning.precision_policy import is_product
from headrace.runtime.xla import backends

PREFIX = "TF_AUTO_MIXED_PRECISION_GRAPH_REWRITE_"
#: float16 rounds this to 1, so a product with it tells in which type it was computed.
FINE = 1 + 2.0**-12
experimental = tf.train.experimental


@pytest.fixture(autouse=True)
def switched_off_afterwards(gpu):
    yield
    experimental.disable_mixed_precision_graph_rewrite()


@pytest.fixture
def programs(monkeypatch):
    """The text of each program. Everything is compiled."""
    texts, compile_lowered = [], jax.stages.Lowered.compile

    def noted(lowered, **options):
        texts.append(lowered.as_text())
        return compile_lowered(lowered, **options)

    monkeypatch.setattr(jax.stages.Lowered, "compile", noted)
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    return texts


def config(toggle="ON", **options):
    return tf.ConfigProto(
        graph_options={"rewrite_options": {"auto_mixed_precision": toggle, **options}}
    )


def opened(*arguments, **options):
    session = tf.Session(*arguments, **options)
    session.run(tf.global_variables_initializer())
    return session


def fine(use_resource=False):
    return tf.Variable([[FINE]], use_resource=use_resource)


def is_rounded(*arguments, **options):
    y = tf.matmul(fine(), [[3.0]])
    return {3: True, 3 * FINE: False}[opened(*arguments, **options).run(y).item()]


def test_the_products_are_these():
    for module in pkgutil.walk_packages(ops.__path__, f"{ops.__name__}."):
        importlib.import_module(module.name)
    convolutions = {name for name in OPS if re.match("(Depthwise|Spaced)?Conv(?!ert)", name)}
    products = {name for name, op in OPS.items() if is_product(op)}
    assert len(convolutions) >= 12
    assert products == {"MatMul", "BatchMatMul", "BatchMatMulV2", *convolutions}


def test_the_switches(monkeypatch):
    earlier, y = tf.Session(), tf.matmul([[FINE]], [[3.0]])
    assert not is_rounded() and is_rounded(config=config())
    assert not is_rounded(config=config(disable_meta_optimizer=True))
    experimental.enable_mixed_precision_graph_rewrite(tf.train.AdamOptimizer())
    state = find_module("tensorflow.python.training.experimental.mixed_precision_global_state")
    assert state.mixed_precision_graph_rewrite_is_enabled
    own = tf.ConfigProto(allow_soft_placement=True)
    assert is_rounded() and is_rounded(config=own) and not own.HasField("graph_options")
    assert not is_rounded(config=config("OFF")) and earlier.run(y) == 3 * FINE
    assert not is_rounded(config=tf.ConfigProto(device_count={"GPU": 0}))
    experimental.disable_mixed_precision_graph_rewrite()
    monkeypatch.setenv("TF_ENABLE_AUTO_MIXED_PRECISION", "1")
    assert not is_rounded()
    monkeypatch.setenv("TF_ENABLE_AUTO_MIXED_PRECISION_GRAPH_REWRITE", "1")
    assert is_rounded()


def test_the_environment_moves_ops_and_admits_old_cards(monkeypatch):
    monkeypatch.setattr(
        backends, "describe", lambda p: [(0, "compute capability: 6.1")] * (p == "gpu")
    )
    assert not is_rounded(config=config())
    monkeypatch.setenv(f"{PREFIX}IGNORE_PERFORMANCE", "1")
    assert is_rounded(config=config())
    monkeypatch.setenv(f"{PREFIX}WHITELIST_REMOVE", "Conv2D,MatMul")
    monkeypatch.setenv(f"{PREFIX}WHITELIST_ADD", "Mul")
    y = fine() * 3
    assert not is_rounded(config=config()) and opened(config=config()).run(y) == 3
    monkeypatch.setenv(f"{PREFIX}LEVEL", "UNSAFE_FORCE_ALL")
    with pytest.raises(tf.errors.UnimplementedError, match="UNSAFE_FORCE_ALL"):
        tf.Session(config=config())


@pytest.mark.parametrize("use_resource", [False, True])
def test_only_products_on_a_gpu_are_rounded_wherever_they_stand(executor, use_resource):
    w, x = fine(use_resource), tf.placeholder(tf.float32, [None, 1])
    outside = w * 1

    def repeated(body):
        return tf.while_loop(lambda _: True, body, [x], maximum_iterations=2)

    with tf.device("/cpu:0"):
        on_cpu = tf.matmul(x, w)
    rounded = [
        tf.matmul(x, w),
        tf.cond(x[0, 0] > 0, lambda: tf.matmul(x, w), lambda: x * 0),
        repeated(lambda y: tf.matmul(y, w)),
        repeated(lambda y: tf.matmul(y, outside)),
        repeated(lambda _: repeated(lambda y: tf.matmul(tf.matmul(y, w), outside))),
        tf.gradients(repeated(lambda y: tf.matmul(y, w)) * 3, x)[0],
        tf.nn.conv2d(x[None, None], w[None, None], [1, 1, 1, 1], "SAME"),
    ]
    exact = [on_cpu, x * w, tf.matmul(tf.to_double(x), tf.to_double(w))]
    session = opened(config=config())
    for _ in range(3):
        results = session.run([rounded, exact, w], {x: [[3]]})
        assert [y.item() for y in results[0]] == [3] * 7 and results[0][0].dtype == np.float32
        assert [y.item() for y in results[1]] == [3 * FINE] * 3 and results[2] == FINE


def test_a_weight_that_a_loop_writes_is_cast_on_each_pass(executor):
    w = tf.Variable([[1.0]], use_resource=True)

    def body(y):
        with tf.control_dependencies([y]), tf.control_dependencies([w.assign_add([[1.0]])]):
            return tf.matmul(y, w.read_value())

    y = tf.while_loop(lambda _: True, body, [tf.ones([1, 1])], maximum_iterations=3)
    assert opened(config=config()).run(y) == 2 * 3 * 4


@pytest.mark.parametrize(
    ("user", "is_narrow"), [(lambda h: h, True), (tf.exp, False), (None, False)]
)
def test_an_activation_is_float16_unless_a_user_needs_more(executor, user, is_narrow):
    x = tf.placeholder(tf.float32, [1, 1])
    hidden = tf.matmul(x, x) * FINE
    lost = tf.matmul(hidden, x) - hidden  # zero only if both users see the rounded value
    y = tf.matmul(lost * 2**12, x)
    other = tf.matmul(user(hidden), x) if user else hidden
    assert opened(config=config()).run([y, other], {x: [[1]]})[0] == (0 if is_narrow else -1)


def convnet():
    images = np.random.default_rng(0).normal(size=(16, 8, 8, 2)).astype(np.float32)
    x = tf.placeholder_with_default(images, images.shape)
    hidden = tf.layers.conv2d(x, 8, 3, padding="same")
    hidden = tf.nn.relu(tf.layers.batch_normalization(hidden, training=True))
    hidden += tf.layers.separable_conv2d(hidden, 8, 3, padding="same", dilation_rate=2)
    hidden = tf.layers.conv2d(tf.layers.max_pooling2d(hidden, 2, 2), 8, 3, activation=tf.nn.relu)
    return tf.layers.dense(tf.reduce_max(hidden, [1, 2]), 4)


def lstm():
    words = np.random.default_rng(0).integers(20, size=(16, 5))
    embedded = tf.nn.embedding_lookup(tf.get_variable("table", [20, 7]), words)
    _, state = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(10), embedded, dtype=tf.float32)
    return tf.layers.dense(state.h, 4)


def training(model, wrap):
    tf.reset_default_graph()
    tf.set_random_seed(1)
    loss = tf.losses.sparse_softmax_cross_entropy(np.arange(16) % 4, model())
    return loss, wrap(tf.train.AdamOptimizer(0.02)).minimize(loss)


def losses(loss, step, session, count=40):
    return np.array([session.run([loss, step])[0] for _ in range(count)])


def mixed(optimizer):
    return experimental.enable_mixed_precision_graph_rewrite(optimizer, "dynamic")


@pytest.mark.parametrize("model", [convnet, lstm])
def test_a_model_trains_as_in_float32_in_one_program(programs, monkeypatch, model):
    plain = losses(*training(model, lambda optimizer: optimizer), opened())
    loss, step = training(model, mixed)
    session = opened()
    programs.clear()
    compiled = losses(loss, step, session)
    (text,) = programs
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).* : (.*)", text)
    assert len(products) >= 6 and not any("f32" in types for types in products)
    assert compiled[-1] < compiled[0] / 10 and (compiled != plain).any()
    np.testing.assert_allclose(compiled[:5], plain[:5], rtol=0.02)
    assert {v.dtype.base_dtype for v in tf.trainable_variables()} == {tf.float32}
    monkeypatch.setenv("HEADRACE_EXECUTOR", "numpy")
    np.testing.assert_allclose(losses(loss, step, opened(), 3), compiled[:3], rtol=0.005)


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_loop_does_not_cast_its_weights_on_each_pass(programs, use_resource):
    with tf.variable_scope("model", use_resource=use_resource):
        loss = tf.reduce_sum(lstm())
    opened(config=config()).run(tf.gradients(loss, tf.trainable_variables()[1]))
    main = programs[-1].partition("func.func private")[0]
    outside_loops = "".join(re.findall(r"^ {4}\S.*", main, re.MULTILINE))
    cast = "(tensor<17x40xf32>) -> tensor<17x40xf16>"
    assert outside_loops.count("stablehlo.while") == 2
    assert outside_loops.count(cast) == programs[-1].count(cast) > 0


def test_an_overflow_skips_the_step_and_halves_the_scale(executor):
    w, count = tf.Variable([[1.0]]), tf.train.create_global_step()
    optimizer = mixed(tf.train.GradientDescentOptimizer(0.125))
    step = optimizer.minimize(tf.matmul([[4.0]], w), count)
    scale = tf.get_default_graph().get_tensor_by_name("current_loss_scale/Read/ReadVariableOp:0")
    session, seen = opened(), []
    for _ in range(3):  # four times the scale must be below 65,520
        session.run(step)
        seen.append([value.item() for value in session.run([w, count, scale])])
    assert seen == [[1, 0, 2**14], [1, 0, 2**13], [0.5, 1, 2**13]]


def test_a_stored_float32_program_is_not_used(programs, monkeypatch, tmp_path):
    monkeypatch.setenv("HEADRACE_CACHE_MB", "10")
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path))
    w = fine()
    y = tf.matmul(w, w)
    results = [opened(config=config(toggle)).run(y).item() for toggle in ["OFF", "ON"] * 2]
    assert [result == 1 for result in results] == [False, True] * 2
    assert sum("f16" in text for text in programs) == 1


def test_the_tasks_of_a_cluster_use_it():
    workers, _ = tf.test.create_local_cluster(2, 1)
    with tf.device(tf.train.replica_device_setter(1, worker_device="/job:worker/task:1")):
        assert not is_rounded(workers[0].target)
        loss = tf.losses.sparse_softmax_cross_entropy(np.arange(16) % 4, lstm())
        step = mixed(tf.train.AdamOptimizer(0.02)).minimize(loss)
        assert is_rounded(workers[0].target)
    history = losses(loss, step, opened(workers[0].target))
    assert history[-1] < history[0] / 10
