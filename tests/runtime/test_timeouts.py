"""A timeout counts the step's own work, and stops it."""

import signal
import threading
import time

import numpy as np
import pytest
from interrupting import Interrupt, handling, interrupt

from headrace import tf
from headrace.runtime.xla import options

TIMEOUT = tf.RunOptions(timeout_in_ms=300)


@pytest.fixture(autouse=True)
def compiled(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")


@pytest.fixture
def slow_compiler(monkeypatch):
    compile_program = options.compile_program
    monkeypatch.setattr(
        options, "compile_program", lambda *given: time.sleep(1.5) or compile_program(*given)
    )


def test_compiling_does_not_count_even_in_another_thread(slow_compiler):
    x, queue = tf.placeholder(tf.float32, []), tf.FIFOQueue(1, tf.float32)
    session, patience = tf.Session(), tf.RunOptions(timeout_in_ms=1000)
    assert session.run(tf.as_string(tf.to_int32(x * 2)), {x: 1}, patience) == b"2"
    threading.Thread(target=session.run, args=(queue.enqueue(tf.exp(x)), {x: 0})).start()
    assert session.run(queue.dequeue(), options=patience) == 1
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(queue.dequeue(), options=TIMEOUT)


def churn(x):
    return tf.tanh(x @ x + 1)


def repeat(count, body, start):
    return tf.while_loop(lambda i, _: i < count, lambda i, x: (i + 1, body(x)), (0, start))[1]


#: Each would take hours.
LOOPS = {
    "heavy": lambda x, n: repeat(9000, lambda y: churn(tf.tile(y, [30, 30]))[:200, :200], x),
    "nested": lambda x, n: repeat(9000, lambda y: repeat(9000, churn, y), x),
    "scan": lambda x, n: tf.scan(lambda y, _: repeat(9000, churn, y), tf.zeros(900), x)[-1],
    "region": lambda x, n: tf.xla.experimental.compile(lambda: repeat(10**9, churn, x))[0],
    "fed count": lambda x, n: tf.xla.experimental.compile(lambda: repeat(n, churn, x))[0],
    "replicas": lambda x, n: tf.tpu.replicate(
        lambda y: repeat(10**9, lambda z: tf.tpu.cross_replica_sum(churn(z)), y), [[x], [x]]
    )[0][0],
}


@pytest.mark.parametrize("name", LOOPS)
def test_it_stops_a_counted_loop_whose_result_is_then_not_written(name):
    weights, count = tf.Variable(tf.eye(200)), tf.placeholder(tf.int32, [])
    step, session = weights.assign(LOOPS[name](weights + 0, count)), tf.Session()
    session.run(weights.initializer)
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(step, {count: 10**9}, TIMEOUT)
    np.testing.assert_array_equal(session.run(weights), np.eye(200))


@pytest.mark.parametrize("by", ["signal", "close"])
def test_so_do_ctrl_c_and_close(by):
    first, second = tf.Variable(0.0), tf.Variable(0.0)

    def body(x):
        with tf.control_dependencies([first.assign_add(1), second.assign_add(1)]):
            return churn(x)

    step, session = (
        tf.xla.experimental.compile(lambda: repeat(10**9, body, tf.eye(200))),
        tf.Session(),
    )
    session.run(tf.global_variables_initializer())
    main = threading.main_thread().ident

    def stop():
        while not any(thread.name == "headrace-step" for thread in threading.enumerate()):
            time.sleep(0.01)
        session.close() if by == "close" else signal.pthread_kill(main, signal.SIGTERM)

    with handling(interrupt), pytest.raises((Interrupt, tf.errors.CancelledError)):
        threading.Thread(target=stop).start()
        session.run(step)
    if by == "signal":
        assert len(set(session.run([first, second]))) == 1


def test_a_loop_that_can_be_stopped_gives_the_same_gradient():
    x = tf.placeholder(tf.float32, [150, 150])
    rows = tf.scan(lambda y, scale: tf.tanh(y @ x * scale + y), tf.ones(1500) / 9000, x)
    fetches, feeds = [rows[-1], tf.gradients(rows[::100], x)[0]], {x: np.eye(150)}
    session = tf.Session()
    timed = session.run(fetches, feeds, tf.RunOptions(timeout_in_ms=300_000))
    np.testing.assert_allclose(timed, session.run(fetches, feeds), rtol=1e-4)
    (segment,) = session._plan(fetches, [], [x]).runners
    assert [program._outline.asks for program in segment._programs.values()] == [True, False]
