"""A step that has run before relies on what it saw then, which must change nothing."""

import numpy as np
import pytest

from headrace import tf


@pytest.mark.parametrize("is_resource", [False, True])
def test_a_variable_that_the_step_reshapes(executor, is_resource):
    count = tf.placeholder(tf.int32, [])
    shapes = [tf.TensorShape([]), tf.TensorShape([None])]
    grow = lambda i, ones: (i + 1, tf.concat([ones, [1.0]], 0))  # noqa: E731
    _, ones = tf.while_loop(lambda i, _: i < count, grow, [0, tf.ones([0])], shapes)
    memory = tf.Variable([1.0], validate_shape=False, shape=[None], use_resource=is_resource)
    size = tf.size(tf.assign(memory, ones, validate_shape=False))
    session, counts = tf.Session(), [2, 2, 2, 2, 5, 5, 5, 5, 3]
    session.run(memory.initializer)
    assert [session.run(size, {count: n}) for n in counts] == counts


def test_a_variable_that_another_thread_reshapes_as_the_step_begins(executor, monkeypatch):
    memory, value = tf.Variable([1.0], validate_shape=False), tf.placeholder(tf.float32, [None])
    reshape = tf.assign(memory, value, validate_shape=False)
    mean = tf.reduce_sum(memory) / tf.to_float(tf.size(memory))
    session = tf.Session()
    session.run(memory.initializer)
    assert [session.run(mean) for _ in range(3)] == [1, 1, 1]
    (segment,) = session._plan([mean], [], []).runners

    def program_and_then_a_race(*arguments):
        monkeypatch.undo()
        program = segment._program(*arguments)
        session.run(reshape, {value: [1, 1, 1]})
        return program

    monkeypatch.setattr(segment, "_program", program_and_then_a_race)
    assert session.run(mean) == 1


@pytest.mark.parametrize(
    "build",
    [
        lambda x, k: tf.slice(x, [k], tf.shape(x)),
        lambda x, k: tf.slice(x, [k * 9], [2]),
        lambda x, k: x[k * 9],
        lambda x, k: tf.add_n([x, x[: 3 - 2 * k]]),
        lambda x, k: tf.ensure_shape(tf.cond(k > 0, lambda: x[1:], lambda: x), [3]),
        lambda x, k: tf.add_n([x, tf.cond(k > 0, lambda: x[:1], lambda: x)]),
    ],
)
@pytest.mark.parametrize("good_runs", [1, 4])
def test_checks_are_kept(executor, build, good_runs):
    x, k = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.int32, [])
    result, session = build(x, k), tf.Session()
    for _ in range(good_runs):
        session.run(result, {x: np.ones(3), k: 0})
    with pytest.raises(tf.errors.InvalidArgumentError):
        session.run(result, {x: np.ones(3), k: 1})
