"""Steps across real processes."""

import sys
import textwrap
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

from headrace import tf

PS0, PS1, FAR = "/job:ps/task:0", "/job:ps/task:1", "/job:worker/task:1"


@pytest.fixture
def connect(running_cluster):
    """Opens sessions whose variables are their own, unless a config says otherwise."""
    sessions = []

    def open_session(job="worker", index=0, **options):
        config = tf.ConfigProto(**{"isolate_session_state": True, **options})
        sessions.append(tf.Session(running_cluster.target(job, index), config=config))
        return sessions[-1]

    yield open_session
    for session in sessions:
        session.close()


def traffic(session, fetches, feeds=None):
    """The calls to other processes that a step makes, and their bytes."""

    def totals():
        links = {once.value for once in session._engine._links.values()}
        return np.sum([(getattr(k, "calls", 0), getattr(k, "bytes", 0)) for k in links], 0)

    session.run(fetches, feeds)
    before = totals()
    session.run(fetches, feeds)
    return totals() - before


def recurrent_model(use_resource):
    tf.set_random_seed(1)
    ids = tf.placeholder(tf.int32, [4, 3], "ids")
    training = tf.placeholder_with_default(True, [])
    with tf.variable_scope("model", use_resource=use_resource):
        embedded = tf.nn.embedding_lookup(tf.get_variable("table", [9, 5]), ids)
        outputs, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(5), embedded, dtype=tf.float32)
        hidden = tf.layers.batch_normalization(outputs[:, -1], training=training)
        loss = tf.reduce_mean((tf.layers.dense(tf.nn.dropout(hidden, 0.9), 1) - 1) ** 2)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        return tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss, tf.train.create_global_step())


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("worker", [0, 1], ids=["own worker", "far worker"])
def test_training_on_a_cluster_equals_training_alone(connect, worker, use_resource):
    def trained(session, device):
        with tf.device(device):
            step = recurrent_model(use_resource)
        session = session()
        session.run(tf.global_variables_initializer())
        for _ in range(3):
            session.run(step, {"ids:0": np.arange(12).reshape(4, 3) % 9})
        return session.run(tf.global_variables())

    spread = trained(lambda: connect("worker", worker), tf.train.replica_device_setter(2))
    with tf.Graph().as_default():
        alone = trained(tf.Session, None)
    for ours, expected in zip(spread, alone, strict=True):
        assert_allclose(ours, expected, rtol=1e-4, atol=1e-6)


def test_a_dense_step_is_two_calls_and_each_variable_crosses_once(connect):
    with tf.device(tf.train.replica_device_setter(1)):
        hidden = tf.ones([2, 100])
        for _ in range(3):
            hidden = tf.layers.dense(hidden, 100, tf.tanh)
        step = tf.train.AdamOptimizer().minimize(hidden, tf.train.create_global_step())
    session = connect()
    session.run(tf.global_variables_initializer())
    calls, size = traffic(session, step)
    model = 3 * 101 * 100 * 4
    assert calls == 2 and 2 * model < size < 2.05 * model


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("look_up", [tf.gather, tf.nn.embedding_lookup])
def test_sparse_reads_and_updates_move_only_their_rows(connect, look_up, use_resource):
    with tf.device(tf.train.replica_device_setter(1)):
        table = tf.get_variable("table", [100_000, 16], use_resource=use_resource)
        ids = tf.placeholder(tf.int32, [None])
        step = tf.train.AdagradOptimizer(1.0).minimize(tf.exp(look_up(table, ids * 2)))
    session = connect()
    assert traffic(session, tf.global_variables_initializer())[1] < 1000
    calls, size = traffic(session, step, {ids: [1, 5, 1]})
    assert calls == 2 and size < 3000


def test_state_is_shared_by_name_until_its_container_is_reset(connect, running_cluster):
    def build():
        with tf.device(PS1), tf.container("kept"):
            named, private = (tf.FIFOQueue(3, tf.int32, shared_name=n) for n in ("line", None))
            return tf.Variable(1, name="count"), named, private

    count, named, private = build()
    first = connect(isolate_session_state=False)
    first.run([count.initializer, named.enqueue(7), private.enqueue(8)])
    first.close()
    with tf.Graph().as_default():
        count, named, private = build()
        second = connect("ps", 0, isolate_session_state=False)
        assert second.run([count, named.dequeue(), private.size()]) == [1, 7, 0]
        config = tf.ConfigProto(device_filters=["/job:ps"])
        tf.Session.reset(running_cluster.target("ps"), ["kept"], config)
        with pytest.raises(tf.errors.AbortedError, match="was reset"):
            second.run(count)
        with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized value count"):
            connect(isolate_session_state=False).run(count)


def test_a_loop_and_a_queue_may_span_tasks(connect):
    with tf.device(PS0):
        total, queue = tf.Variable(0), tf.FIFOQueue(1, tf.int32, [])

    def body(i):
        with tf.device(FAR):
            doubled = i * 2
        with tf.control_dependencies([total.assign_add(doubled)]):
            return i + 1

    with tf.control_dependencies([tf.while_loop(lambda i: i < 4, body, [0])]):
        dequeued = queue.dequeue() + 1
        enqueue = queue.enqueue(total.read_value() * 10)
    session = connect()
    session.run(total.initializer)
    assert session.run([dequeued, enqueue]) == [121, None]


def test_a_dataset_runs_on_another_task(connect):
    with tf.device(FAR):
        scale = tf.Variable(10, dtype=tf.int64, use_resource=True)
        dataset = tf.data.Dataset.range(5).filter(lambda n: n > 0)
        dataset = dataset.map(lambda n: tf.cond(n < 4, lambda: n * scale, lambda: n)).batch(2)
        iterator = tf.data.make_initializable_iterator(dataset)
        batch = iterator.get_next()
    session = connect()
    session.run(scale.initializer)
    session.run(iterator.initializer)
    assert [session.run(batch).tolist() for _ in range(2)] == [[10, 20], [30, 4]]
    with pytest.raises(tf.errors.OutOfRangeError):
        session.run(batch)


def test_a_one_shot_iterator_runs_on_another_task(connect):
    with tf.device(FAR):
        scale = tf.constant(5, tf.int64) * 2
        dataset = tf.data.Dataset.range(1, 5).map(lambda n: n * scale).batch(3)
        batch = tf.data.make_one_shot_iterator(dataset).get_next()
    assert connect().run(batch).tolist() == [10, 20, 30]


@pytest.mark.parametrize("sharded", [False, True])
def test_saving(connect, tmp_path, sharded):
    with tf.device(tf.train.replica_device_setter(2)):
        variables = [tf.Variable(1.0), tf.Variable([2, 3])]
        saver = tf.train.Saver(sharded=sharded)
    first, second = connect(), connect()
    first.run(tf.global_variables_initializer())
    saver.restore(second, saver.save(first, str(tmp_path / "model")))
    assert second.run(variables[0]) == 1 and second.run(variables[1]).tolist() == [2, 3]
    assert len(list(tmp_path.glob("model.data-*"))) == 1 + sharded


@pytest.mark.parametrize("shared_memory", ["0", "1"])
def test_tensors_of_any_length_cross_both_ways(connect, monkeypatch, shared_memory):
    monkeypatch.setenv("HEADRACE_SHARED_MEMORY", shared_memory)
    x, session = tf.placeholder(tf.float64), connect()
    with tf.device(PS0):
        y = -x
    inputs = [np.arange(size * 1.0) for size in (0, 100_000, 5_000_000, 2**21 - 30, 50_000)]
    results = [session.run(y, {x: data}) for data in inputs]
    assert all(np.array_equal(result, -data) for result, data in zip(results, inputs, strict=True))


def test_an_error_names_its_task_and_the_line_that_made_the_op(connect):
    with tf.device(PS1):
        row = tf.gather([1, 2], tf.placeholder_with_default(5, []))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"task:1 at(.|\n)*row = tf\.gather"):
        connect().run(row)


def test_devices_and_filters(connect):
    session = connect(device_filters=["/job:ps/task:1"])
    assert [device.name for device in session.list_devices()] == [
        "/job:ps/replica:0/task:1/device:CPU:0",
        "/job:worker/replica:0/task:0/device:CPU:0",
    ]
    with tf.device(PS0):
        hidden = tf.no_op()
    with tf.device(PS1 + "/gpu:63"):
        missing = tf.negative(1)
    for op, cause in ((hidden, "device_filters"), (missing, "soft-placement")):
        with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
            session.run(op)


def test_a_wait_ends_by_timeout_or_close_and_takes_nothing(connect):
    with tf.device(PS0):
        queue = tf.FIFOQueue(1, tf.int32)
    item, session = queue.dequeue(), connect()
    session.run(queue.size())
    with pytest.raises(tf.errors.DeadlineExceededError, match="job:ps"):
        session.run(item, options=tf.RunOptions(timeout_in_ms=200))
    session.run(queue.enqueue(3))
    assert session.run(item, options=tf.RunOptions(timeout_in_ms=20_000)) == 3
    threading.Timer(0.3, session.close).start()
    with pytest.raises(tf.errors.CancelledError):
        session.run(item)


class TestPyFunc:
    def test_its_closure_travels_and_keeps_its_state(self, connect):
        seen = []
        with tf.device(FAR):
            count = tf.py_func(lambda: seen.append(1) or len(seen), [], tf.int64)
        session = connect()
        assert [session.run(count), session.run(count + 0), seen] == [1, 2, []]

    def test_on_the_clients_own_task_it_is_not_pickled(self, connect):
        lock = threading.Lock()
        assert connect().run(tf.py_func(lock.acquire, [], tf.bool)) and lock.locked()

    def test_the_programs_modules_and_flags_travel(self, connect, tmp_path, monkeypatch):
        source = """
            from headrace import tf
            tf.flags.DEFINE_integer("weir_height", 1, "")
            FLAGS = tf.flags.FLAGS
            def heights():
                return FLAGS.weir_height, tf.flags.FLAGS.weir_height
        """
        (tmp_path / "weirs.py").write_text(textwrap.dedent(source))
        monkeypatch.syspath_prepend(tmp_path)
        import weirs

        try:
            weirs.FLAGS(["program", "--weir_height=7"])
            with tf.device(FAR):
                heights = tf.py_func(lambda: weirs.heights(), [], [tf.int64] * 2)
            assert connect().run(heights) == [7, 7]
        finally:
            del weirs.FLAGS.weir_height, sys.modules["weirs"]

    def test_its_exception_has_the_remote_traceback(self, connect):
        def divide():
            return 1 / 0

        with tf.device(FAR):
            result = tf.py_func(divide, [], tf.float64)
        with pytest.raises(tf.errors.UnknownError, match=r"ZeroDivisionError(.|\n)*in divide"):
            connect().run(result)

    def test_what_cannot_be_sent_is_named(self, connect):
        settings = {"guard": threading.Lock()}
        with tf.device(FAR):
            result = tf.py_func(lambda: len(settings), [], tf.int64)
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"settings -> \['guard'\].*lock"):
            connect().run(result)
