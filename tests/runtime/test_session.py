import collections
import multiprocessing
import signal
import threading

import numpy as np
import pytest

from headrace import tf
from headrace.runtime.session.fetches import register_session_run_conversion_functions


def started():
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session


def test_fetches_keep_their_form(executor):
    Pair = collections.namedtuple("Pair", "first second")
    x = tf.placeholder(tf.float32, [], "x")
    fetches = {"a": [x + 1, (tf.no_op(),)], "b": Pair("x:0", x * 2)}
    result = tf.Session().run(fetches, {"x:0": 3})
    assert result == {"a": [4, (None,)], "b": Pair(3, 6)}
    assert type(result["b"]) is Pair and type(result["a"][0]) is np.float32


def test_any_tensor_can_be_fed(executor):
    hidden = tf.placeholder(tf.float32) * 2
    assert tf.Session().run(hidden + 1, {hidden: 5}) == 6


def test_a_sparse_placeholders_constant_shape_is_fed_with_it():
    sparse, session = tf.sparse_placeholder(tf.float32, [1, 2]), tf.Session()
    dense = tf.sparse.to_dense(sparse)
    assert tf.get_static_value(sparse.dense_shape).tolist() == [1, 2]
    assert session.run(dense, {sparse: ([[0, 1]], [5], [1, 2])}).tolist() == [[0, 5]]
    with pytest.raises(ValueError, match=r"built for \[1 2\]"):
        session.run(dense, {sparse: ([[0, 1]], [5], [2, 2])})


def test_a_programs_own_class_can_be_fetched_and_fed():
    class Halved:
        twice = tf.constant(8.0)

    register_session_run_conversion_functions(
        Halved,
        lambda x: ([x.twice], lambda values: values[0] / 2),
        lambda x, value: [(x.twice, value * 2)],
        lambda x: [x.twice],
    )
    session, x = tf.Session(), Halved()
    assert [session.run(x), session.run(x.twice, {x: 3})] == [4, 6]


def test_make_callable(executor):
    x, y = tf.placeholder(tf.int64), tf.placeholder(tf.int64)
    multiply = tf.Session().make_callable(x * y, [x, y])
    assert multiply(2**31, 4) == 2**33
    with pytest.raises(TypeError, match="Expected 2 fed values"):
        multiply(1)


def test_partial_run_computes_nothing_twice():
    a, b = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    first = a + tf.random_uniform([])
    second = first * b
    session = tf.Session()
    handle = session.partial_run_setup([first, second], [a, b])
    value = session.partial_run(handle, first, {a: 1})
    assert session.partial_run(handle, second, {b: 2}) == 2 * value


def test_arrays_are_not_shared_with_the_caller(executor):
    variable, x = tf.Variable([0.0, 0.0]), tf.placeholder(tf.float32, [2])
    session, fed = started(), np.ones(2, np.float32)
    session.run(variable.assign(x), {x: fed})[:] = 7
    fed[:] = 9
    before = session.run(variable)
    session.run(variable.assign_add([1, 1]))
    assert before.tolist() == [1, 1] and session.run(variable).tolist() == [2, 2]


def test_unordered_reads_precede_writes_and_a_fetched_variable_follows_them(executor):
    variable = tf.Variable(1)
    update = variable.assign_add(1)
    assert started().run([update, variable * 10, variable]) == [2, 10, 2]


def test_a_failed_check_leaves_the_variables_alone(executor):
    table, ids = tf.Variable(tf.ones([4, 2])), tf.placeholder(tf.int32, [2])
    step = tf.train.GradientDescentOptimizer(1).minimize(tf.reduce_sum(tf.gather(table, ids)))
    session = started()
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"indices\[1\] = 4 is not in"):
        session.run([step, tf.gather(table, ids)], {ids: [0, 4]})
    assert (session.run(table) == 1).all()


def test_threads_lose_no_update(executor):
    counter = tf.Variable(0)
    step, session = counter.assign_add(1), started()
    threads = [
        threading.Thread(target=lambda: [session.run(step) for _ in range(200)]) for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert session.run(counter) == 800


def test_py_func_may_run_the_session(executor):
    counter = tf.Variable(0)
    step, session = counter.assign_add(1), started()
    with tf.control_dependencies([counter.assign_add(10)]):
        inner = tf.py_func(lambda: session.run(step), [], tf.int32)
    assert session.run(inner) == 11


def test_py_funcs_of_one_run_may_wait_for_each_other():
    barrier = threading.Barrier(3, timeout=30)
    places = [tf.py_func(barrier.wait, [], tf.int64) for _ in range(3)]
    assert tf.Session().run(tf.add_n(places)) == 0 + 1 + 2


def test_a_failure_is_reported_while_another_py_func_is_stuck():
    release = threading.Event()
    stuck = tf.py_func(lambda: release.wait(2), [], tf.bool)
    with pytest.raises(tf.errors.InvalidArgumentError, match="invalid literal"):
        tf.Session().run([stuck, tf.py_func(lambda: int("x"), [], tf.int64)])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_run(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    counter = tf.Variable(0)
    step, session = counter.assign_add(1), started()
    session.run(step)
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    child = context.Process(target=lambda: results.put(session.run(step)), daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0 and results.get() == 2


class TestEndlessLoop:
    @pytest.fixture(params=["plain", "region"])
    def loop(self, request, executor):
        stride = tf.placeholder(tf.int32, [])

        def build():
            return tf.while_loop(lambda n: n < 10, lambda n: n + stride, [0])

        result = build() if request.param == "plain" else tf.xla.experimental.compile(build)[0]
        session = tf.Session()
        yield session, lambda **options: session.run(result, {stride: 0}, **options)
        assert session._closed or session.run(result, {stride: 3}) == 12

    def test_timeout(self, loop):
        with pytest.raises(tf.errors.DeadlineExceededError, match="300 ms"):
            loop[1](options=tf.RunOptions(timeout_in_ms=300))

    def test_close(self, loop):
        threading.Timer(0.3, loop[0].close).start()
        with pytest.raises(tf.errors.CancelledError):
            loop[1]()

    def test_ctrl_c(self, loop):
        previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 1.5)
                loop[1]()
        finally:
            signal.signal(signal.SIGALRM, previous)


class TestBeginnersErrors:
    def test_uninitialised_variable(self, executor):
        weights = tf.Variable(1.0, name="weights")
        with pytest.raises(tf.errors.FailedPreconditionError, match=r"weights.*global_variables_"):
            tf.Session().run(weights * 2)

    def test_uninitialised_local_variable(self, executor):
        _, update = tf.metrics.mean([1.0])
        with pytest.raises(tf.errors.FailedPreconditionError, match="local_variables_initializer"):
            started().run(update)

    def test_wrong_feed_shape(self):
        images = tf.placeholder(tf.float32, [None, 784])
        with pytest.raises(ValueError, match=r"\(5, 28, 28\).*\(\?, 784\).*reshape.*-1, 784"):
            tf.Session().run(images, {images: np.zeros((5, 28, 28))})

    def test_missing_feed(self, executor):
        labels = tf.placeholder(tf.float32, name="labels")
        with pytest.raises(tf.errors.InvalidArgumentError) as caught:
            tf.Session().run(labels + 1)
        assert "placeholder tensor 'labels'" in str(caught.value)
        assert 'labels = tf.placeholder(tf.float32, name="labels")' in str(caught.value)

    def test_shapes_that_clash_only_when_run(self, executor):
        x = tf.placeholder(tf.float32)
        with pytest.raises(tf.errors.InvalidArgumentError) as caught:
            tf.Session().run(tf.matmul(x, x), {x: np.ones((2, 3))})
        assert "tf.matmul(x, x)" in str(caught.value)
        assert not any("jax" in str(entry.path) for entry in caught.traceback)

    def test_closed_session(self):
        with tf.Session() as session:
            one = tf.constant(1)
            session.run(one)
        with pytest.raises(RuntimeError, match="closed Session"):
            session.run(one)


def test_a_large_result_is_the_callers_alone(executor):
    size, kept = 50_000, []
    fed, variable = tf.placeholder(tf.float32, [size]), tf.Variable(tf.ones([size]))
    fresh = fed + 1
    stashed = tf.py_func(lambda x: kept.append(x + 1) or kept[-1], [fed], tf.float32)
    sources = [fed, variable, variable.assign(fresh), tf.constant(np.full(size, 2, "f")), stashed]
    fetches = [*sources, *(tf.reshape(x, [2, -1]) for x in sources), fresh, fresh, fresh[None]]
    session, ones = tf.Session(), np.ones(size, "f")
    session.run(variable.initializer)
    for each in [fetches, *([fetch] for fetch in fetches)]:
        results = session.run(each, {fed: ones})
        for number, result in enumerate(results):
            result[...] = -number
        assert [result.max() for result in results] == [-n for n in range(len(results))]
        later = session.run(sources[1:2] + sources[3:4], {fed: ones})
        assert min(array.min() for array in (ones, *kept, *later)) >= 1
