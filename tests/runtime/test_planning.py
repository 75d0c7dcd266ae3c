"""What is compiled, when, and in how many pieces."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tracing import executors

from headrace import tf


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")


def started():
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session


def test_a_step_moves_to_xla_once_hot_and_a_rare_shape_does_not(monkeypatch):
    monkeypatch.delenv("HEADRACE_EXECUTOR", raising=False)
    x = tf.placeholder(tf.float16, [None, 4, 4, 2])  # which generated code lacks
    step = tf.train.AdamOptimizer().minimize(tf.reduce_mean(tf.layers.conv2d(x, 2, 3) ** 2))
    session, usual = started(), {x: np.ones((8, 4, 4, 2))}
    assert executors(session, step, usual) == ["numpy"]
    for _ in range(1000):
        session.run(step, usual)
    assert executors(session, step, usual) == ["xla"]
    assert executors(session, step, {x: np.ones((3, 4, 4, 2))}) == ["numpy"]


def test_batch_norm_dropout_assertions_and_summaries_leave_a_step_whole(compiled):
    x, training = tf.placeholder(tf.float32, [None, 4]), tf.placeholder(tf.bool, [])
    hidden = tf.layers.batch_normalization(tf.layers.dense(x, 3), training=training)
    loss = tf.reduce_mean(tf.layers.dropout(hidden, training=training) ** 2)
    with tf.control_dependencies([tf.assert_less(loss, 1e6), *tf.get_collection("update_ops")]):
        step = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
    fetches = [step, tf.summary.scalar("loss", loss)]
    assert executors(started(), fetches, {x: np.ones((8, 4)), training: True}) == ["xla", "host"]


def test_a_host_op_cuts_only_what_it_must(compiled):
    x = tf.placeholder(tf.float32, [2])
    doubled = tf.py_func(lambda value: value * 2, [x + 1], tf.float32)
    fetches = [doubled - 1, tf.exp(x), tf.sin(x)]
    assert executors(tf.Session(), fetches, {x: [1, 2]}) == ["xla", "host", "xla"]


def test_a_differentiated_loop_is_part_of_its_step(compiled):
    x, weight = tf.placeholder(tf.float32, [None, 3]), tf.Variable(tf.ones([3]))
    states = tf.scan(lambda state, row: tf.tanh(state * weight + row), x)
    step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(states))
    assert executors(started(), step, {x: np.ones((5, 3))}) == ["xla"]


def test_the_host_programs_jax_settings_are_left_alone(compiled):
    import jax

    x = tf.placeholder(tf.float64)
    assert tf.Session().run(x + 1e-12, {x: 1.0}) == 1.0 + 1e-12
    assert jax.numpy.ones(1).dtype == np.float32


def test_an_unknown_executor_is_refused(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "fast")
    with pytest.raises(ValueError, match="auto, numpy, native or xla"):
        tf.Session()


_STATEMENTS = st.recursive(
    st.tuples(st.sampled_from(["add", "store", "load", "python"]), st.integers(-3, 3)),
    lambda inner: (
        st.tuples(st.just("if"), st.lists(inner, max_size=2), st.lists(inner, max_size=2))
        | st.tuples(st.just("for"), st.integers(0, 3), st.lists(inner, max_size=2))
    ),
    max_leaves=6,
)


def _interpreted(program, x, memory):
    for kind, *parts in program:
        if kind == "if":
            x, memory = _interpreted(parts[x % 2], x, memory)
        elif kind == "for":
            for _ in range(parts[0]):
                x, memory = _interpreted(parts[1], x, memory)
        elif kind == "store":
            memory += x
        else:
            x += memory if kind == "load" else parts[0]
    return x, memory


def _built(program, x, memory):
    for kind, *parts in program:
        with tf.control_dependencies([x]):
            x = _statement(kind, parts, x, memory)
    return x


def _statement(kind, parts, x, memory):
    if kind == "if":
        even, odd = (lambda part=part: _built(part, x, memory) for part in parts)
        return tf.cond(tf.equal(x % 2, 0), even, odd)
    if kind == "for":
        return tf.while_loop(
            lambda i, x: i < parts[0], lambda i, x: (i + 1, _built(parts[1], x, memory)), [0, x]
        )[1]
    if kind == "store":
        with tf.control_dependencies([memory.assign_add(x)]):
            return tf.identity(x)
    if kind == "python":
        return tf.reshape(tf.py_func(lambda value: value + parts[0], [x], tf.int64), [])
    return x + (memory.read_value() if kind == "load" else parts[0])


@pytest.mark.parametrize("name", ["numpy", "xla"])
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(program=st.lists(_STATEMENTS, min_size=1, max_size=3), start=st.integers(0, 3))
def test_random_programs_do_what_python_does(name, program, start):
    with pytest.MonkeyPatch.context() as patch, tf.Graph().as_default():
        patch.setenv("HEADRACE_EXECUTOR", name)
        x, memory = tf.placeholder(tf.int64, []), tf.Variable(1, dtype=tf.int64, use_resource=True)
        result, session = _built(program, x, memory), started()
        observed = session.run(result, {x: start}), session.run(memory)
    assert observed == _interpreted(program, start, 1)


@pytest.mark.parametrize("link", [tf.identity, tf.negative])
def test_a_graph_rewired_into_a_cycle_is_refused(link):
    first = link(tf.constant(1.0))
    second = link(first)
    first.op._update_input(0, second)
    with pytest.raises(tf.errors.InvalidArgumentError, match="has a cycle"):
        tf.Session().run(second)


def ops_run(session, fetches, feeds):
    metadata = tf.RunMetadata()
    options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
    results = session.run(fetches, feeds, options, metadata)
    labels = (
        node.timeline_label for each in metadata.step_stats.dev_stats for node in each.node_stats
    )
    return results, "\n".join(labels)


def test_a_repeated_op_runs_once():
    x = tf.placeholder(tf.float32, [None])
    kept = [tf.boolean_mask(values, x > 1) for values in (x, -x)]
    results, labels = ops_run(tf.Session(), kept, {x: [1, 2, 3]})
    assert [result.tolist() for result in results] == [[2, 3], [-2, -3]]
    assert "boolean_mask/Where" in labels and "boolean_mask_1/Where" not in labels


def test_ops_that_only_look_alike_each_run(executor):
    x, total = tf.placeholder(tf.float32, [2]), tf.Variable(1.0)
    before = total * 2
    with tf.control_dependencies([before]), tf.control_dependencies([total.assign_add(1)]):
        after = total.read_value() * 2
    first, second, two = x * 2, x * 2, tf.constant(2.0)
    fetches = {
        "attributes": [tf.cumsum(x), tf.cumsum(x, reverse=True)],
        "zeros": [1 / (x * 0.0), 1 / (x * -0.0)],
        "variables": [before, after],
        "fed": [first + 1, second + 1, x * two],
        "draws": tf.equal(*(tf.random_uniform([], x[0], x[1]) for _ in range(2))),
    }
    expected = {
        "attributes": [[1, 3], [3, 2]],
        "zeros": [[np.inf] * 2, [-np.inf] * 2],
        "variables": [2, 4],
        "fed": [[8, 8], [3, 5], [5, 10]],
        "draws": False,
    }
    np.testing.assert_equal(started().run(fetches, {x: [1, 2], first: [7, 7], two: 5}), expected)


def test_the_results_of_repeated_ops_are_separate_arrays(executor):
    x = tf.placeholder(tf.float32, [2])
    first, second = tf.Session().run([x * 2, x * 2], {x: [1, 2]})
    first[0] = 9
    assert second.tolist() == [2, 4]
