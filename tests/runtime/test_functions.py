import numpy as np
import pytest
from tracing import executors

from headrace import tf
from headrace.legacy.internal_modules import find_module

function = find_module("tensorflow.python.framework.function")
functional_ops = find_module("tensorflow.python.ops.functional_ops")


def started(**options):
    session = tf.Session(config=tf.ConfigProto(**options))
    session.run(tf.global_variables_initializer())
    return session


def test_the_body_is_built_once_for_each_type_and_serves_any_graph(executor):
    seen = []

    @function.Defun()
    def twice(x):
        seen.append(x.dtype)
        return x + x

    for _ in range(2):
        with tf.Graph().as_default():
            assert tf.Session().run([twice(1), twice(2), twice(0.25)]) == [2, 4, 0.5]
    assert seen == [tf.int32, tf.float32]


def test_control_flow_and_nested_calls_are_differentiable(executor):
    scale = tf.placeholder(tf.float32, [])

    @function.Defun(tf.float32)
    def step(x):
        return tf.cond(x > 0, lambda: x * scale, lambda: -x)

    @function.Defun(tf.float32)
    def thrice(x):
        return tf.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, step(x)), [0, x])[1]

    x = tf.placeholder(tf.float32, [])
    y = thrice(x)
    assert thrice.captured_inputs == [scale]
    fetches, feeds, session = [y, *tf.gradients(y, [x, scale])], {x: -2, scale: 3}, tf.Session()
    assert session.run(fetches, feeds) == [18, -9, 12]
    assert executor != "xla" or executors(session, fetches, feeds) == ["xla"]


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_gradient_and_an_update_inside_the_body(executor, use_resource):
    weight = tf.Variable(3.0, use_resource=use_resource)

    @function.Defun(tf.float32)
    def train(x):
        x.set_shape([])
        loss = tf.foldl(lambda total, _: total + weight * x, tf.zeros(2), 0.0)
        tf.train.GradientDescentOptimizer(0.5).minimize(loss)
        return loss

    loss, session = train(1.0), started()
    assert [session.run(loss), session.run(loss), session.run(weight)] == [6, 4, 1]


def test_variables_made_inside_belong_to_the_callers_graph(executor):
    @function.Defun(tf.float32)
    def layer(x):
        weight = tf.get_variable("w", initializer=tf.ones([]) * 4, use_resource=True)
        assert not function.get_extra_vars()
        result = x * weight
        assert function.get_extra_vars() == [weight]
        return result

    y = layer(layer(1.0))
    assert [variable.name for variable in tf.global_variables()] == ["w:0"]
    assert started().run([y, tf.gradients(y, tf.global_variables())[0]]) == [16, 8]


def test_each_call_draws_its_own_random_numbers(executor):
    draw = function.Defun()(lambda: tf.random_uniform([], seed=1))
    assert len(set(tf.Session().run([draw(), draw(), draw()]))) == 3


@pytest.mark.parametrize(
    "option",
    [
        {"grad_func": function.Defun(tf.float32, tf.float32)(lambda x, dy: x * dy * 10)},
        {"python_grad_func": lambda op, dy: op.outputs[0] * dy * 10 / op.inputs[0]},
    ],
)
def test_a_given_gradient_replaces_the_bodys(option):
    square, x = function.Defun(tf.float32, **option)(lambda x: x * x), tf.constant(3.0)
    assert tf.Session().run([square(x), tf.gradients(square(x), x)[0]]) == [9, 30]


def test_partitioned_call_takes_other_variables_for_the_captures(executor):
    variables = []
    for index in range(2):
        with tf.device(f"/cpu:{index}"):
            variables.append(tf.Variable(index * 10.0, use_resource=True))

    @function.Defun()
    def grow():
        variables[0].assign_add(1.0)

    own = functional_ops.partitioned_call(grow.captured_inputs, grow)
    other = functional_ops.partitioned_call([variables[1].handle], grow)
    session = started(device_count={"CPU": 2})
    session.run([own, other])
    session.run(other)
    assert isinstance(own, tf.Operation) and session.run(variables) == [1, 12]


def test_a_bodys_ops_keep_their_devices():
    @function.Defun(tf.float32)
    def elsewhere(x):
        with tf.device("/cpu:1"):
            return x + 1

    with tf.device("/cpu:0"):
        y = elsewhere(1.0)
    assert started(device_count={"CPU": 2}).run(y) == 2
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"CPU:1.*device_count"):
        tf.Session().run(y)


def test_an_unknown_executor_fails_only_its_own_call():
    same = function.Defun(tf.int32)(lambda x: x)
    bad = functional_ops.partitioned_call([1], same, executor_type="STEAM")
    session = tf.Session()
    with pytest.raises(tf.errors.NotFoundError, match="STEAM"):
        session.run(bad)
    assert session.run(functional_ops.partitioned_call([1], same)) == [1]


def test_if_while_for_and_gradient(executor):
    unary, binary = function.Defun(tf.int32), function.Defun(tf.int32, tf.int32)
    n = tf.placeholder(tf.int32)
    fetches = [
        functional_ops.If(n, [n], unary(lambda x: x * 2), unary(lambda x: x - 1)),
        functional_ops.While([n, 0], binary(lambda i, s: i), binary(lambda i, s: (i - 1, s + i))),
        functional_ops.For(n, 0, -2, [0], binary(lambda i, s: s + i)),
        functional_ops.Gradient([3.0, 2.0], function.Defun(tf.float32)(lambda x: x * x)),
    ]
    session = tf.Session()
    assert session.run(fetches, {n: 5}) == [[10], [0, 15], [9], [12]]
    assert session.run(fetches, {n: 0}) == [[-1], [0, 0], [0], [12]]


def test_misuse_is_named():
    same = function.Defun(tf.float32)(lambda x: x)
    with pytest.raises(ValueError, match="Expected number of arguments: 1, received: 2"):
        same(1.0, 2.0)
    with pytest.raises(TypeError, match="has type int32"):
        same(tf.constant(np.int32(1)))
    with pytest.raises(ValueError, match="inline_me"):
        function.Defun(inline_me=True)
    with pytest.raises(ValueError, match="it takes 2, and 1 types"):
        function.Defun(tf.float32)(lambda x, y: x)


def test_a_remote_call_runs_on_its_target():
    (result,) = functional_ops.remote_call(
        "/cpu:1", [2], [tf.int32], function.Defun()(lambda x: x * x)
    )
    assert result.op.device == "/device:CPU:1"
    assert tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})).run(result) == 4
