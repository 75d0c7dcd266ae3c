"""`xla.compile`, `jit_scope` and the training loops of `contrib.tpu`."""

import pytest
from tracing import executors

from headrace import tf

compile_region, tpu = tf.xla.experimental.compile, tf.contrib.tpu


@pytest.fixture(autouse=True)
def default_executor(monkeypatch):
    monkeypatch.delenv("HEADRACE_EXECUTOR", raising=False)


def test_results_take_tensorflows_forms():
    x, session = tf.constant(2), tf.Session()
    assert session.run(compile_region(lambda x: x, [x])) == [2]
    assert session.run(compile_region(lambda x: (x, 3, tf.no_op()), [x])) == [2, 3]
    assert session.run(compile_region(lambda x: {"a": [x]}, [x])) == {"a": [2]}
    assert isinstance(compile_region(lambda: None), tf.Operation)
    with pytest.raises(ValueError, match="Tensor values followed by"):
        compile_region(lambda x: (tf.no_op(), x), [x])
    with pytest.raises(TypeError, match="cannot be called with the specified inputs: 2"):
        compile_region(lambda x: x, [x, x])


def test_a_training_loop_is_one_program_from_its_first_run():
    def step(_):
        weight = tf.get_variable("weight", initializer=8.0)
        loss = weight * weight
        return loss, tf.train.GradientDescentOptimizer(0.25).minimize(loss)

    count = tf.placeholder(tf.int32, [])
    (loss,) = compile_region(lambda: tpu.repeat(count, step, [0.0]))
    (weight,) = tf.global_variables()
    session = tf.Session()
    session.run([tpu.initialize_system(), weight.initializer])
    assert hasattr(weight, "handle")
    assert executors(session, loss, {count: 2}) == ["xla"]
    assert session.run(loss, {count: 1}) == 4 and session.run(weight) == 1


def test_loops_without_values_still_update():
    counter = tf.Variable(0)
    five_more = tpu.repeat(5, lambda: counter.assign_add(1).op)
    to_twelve = tpu.while_loop(lambda: counter.read_value() < 12, lambda: counter.assign_add(1).op)
    session = tf.Session()
    session.run(counter.initializer)
    session.run(five_more)
    assert session.run(counter) == 5
    session.run(to_twelve)
    assert session.run(counter) == 12


def test_every_offender_is_listed_with_its_line():
    def computation(x):
        called = tf.py_func(abs, [x], tf.float32, name="call")
        return tf.unique(called, name="distinct")[0]

    result = compile_region(computation, [tf.ones(1)])
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        tf.Session().run(result)
    first = computation.__code__.co_firstlineno
    for name, line in (("call", first + 1), ("distinct", first + 2)):
        assert any(name in row and f".py:{line}" in row for row in str(caught.value).splitlines())


def test_a_shape_that_changes_in_a_loop_is_refused():
    def grow(x):
        shapes = [tf.TensorShape([]), tf.TensorShape([None])]
        return tf.while_loop(
            lambda i, x: i < 3, lambda i, x: (i + 1, tf.concat([x, x], 0)), [0, x], shapes
        )

    with pytest.raises(tf.errors.InvalidArgumentError, match="whose shape changes"):
        tf.Session().run(compile_region(grow, [tf.ones(1)]))


def test_jit_scope_compiles_at_once_and_refuses_nothing():
    x = tf.placeholder(tf.float32)
    with tf.xla.experimental.jit_scope():
        inside = tf.py_func(abs, [x * 2], tf.float32)
        with tf.contrib.compiler.jit.experimental_jit_scope(False):
            excluded = x * 3
    with tf.xla.experimental.jit_scope(lambda node: node.op == "Exp"):
        chosen, passed_over = tf.exp(x), tf.sin(x)
    session = tf.Session()
    found = [executors(session, fetch, {x: 1}) for fetch in (inside, excluded, chosen, passed_over)]
    assert found == [["xla", "host"], ["numpy"], ["xla"], ["numpy"]]
