"""Where work runs when there is a GPU, and how many bytes go to it and come back."""

import jax
import numpy as np
import pytest
from tracing import stages

from headrace import tf
from headrace.runtime.xla import donation
from headrace.runtime.xla.accelerated import DeviceExecutable

KIB = 1 << 10
RANDOM = np.random.RandomState(0)


def started(**options):
    session = tf.Session(**options)
    session.run(tf.global_variables_initializer())
    return session


def convolutions(x, count=4):
    for _ in range(count):
        x = tf.layers.conv2d(x, 64, 3, padding="same", activation=tf.nn.relu)
    return x


def test_heavy_work_goes_to_the_gpu_at_once_and_light_work_does_not(gpu, traffic):
    x = tf.placeholder(tf.float32, [None, None, 32, 64])
    score = tf.reduce_mean(convolutions(x))
    session = started()
    session.run(tf.reduce_sum(x) + 1, {x: np.ones([1, 2, 32, 64])})
    assert (traffic.programs, traffic.on_numpy) == (0, 2)
    for height in range(65, 71):
        session.run(score, {x: np.ones([2, height, 32, 64])})
    assert (traffic.programs, traffic.calls, traffic.on_numpy) == (2, 6, 2)


def test_a_heavy_loop_goes_at_once(gpu, traffic):
    x = tf.placeholder(tf.float32, [None, None, 8])
    _, state = tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicRNNCell(256), x, dtype=tf.float32)
    session = started()
    assert session.run(state, {x: np.ones([2, 3, 8])}).any() and traffic.programs == 0
    assert stages(session, state, {x: np.ones([64, 300, 8])}) == [("xla", "GPU:0")]


def test_a_light_step_follows_its_variables(gpu, traffic):
    table = tf.Variable(tf.zeros([1 << 16, 64]))
    with tf.device("/gpu:0"):
        filled = table.assign_add(tf.ones([1 << 16, 64]))
    session, row = started(), table[7] * 2
    session.run(filled.op)
    for _ in range(600):
        session.run(row)
    traffic.reset()
    assert session.run(row).tolist() == [2] * 64 and traffic.fetched == 256


def test_saving_and_restoring_compile_nothing(gpu, traffic, tmp_path):
    with tf.device("/gpu:0"):
        weights = tf.Variable(tf.zeros([1 << 12, 1 << 13]), use_resource=True)
        step, saver = weights.assign_add(weights + 1).op, tf.train.Saver()
    session = started()
    session.run(step)
    path = saver.save(session, str(tmp_path / "model"))
    session.run(step)
    saver.restore(session, path)
    assert session.run(weights)[5, 5] == 1 and traffic.programs == 1


@pytest.mark.parametrize("is_recurrent", [False, True])
def test_a_py_func_on_the_logits_leaves_the_activations(gpu, traffic, is_recurrent):
    x = tf.placeholder(tf.float32, [8, 16, 16, 64])
    with tf.device("/gpu:0"):
        if is_recurrent:
            sequences = tf.reshape(x, [8, 256, 64])
            _, logits = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(64), sequences, dtype=tf.float32)
        else:
            logits = tf.reduce_mean(convolutions(x), [1, 2])
        targets = tf.reshape(tf.py_func(np.sign, [logits], tf.float32), [8, 64])
        step = tf.train.AdamOptimizer().minimize(tf.reduce_sum((logits - targets) ** 2))
    session, feed = started(), {x: RANDOM.randn(8, 16, 16, 64)}
    for _ in range(3):
        traffic.reset()
        session.run(step, feed)
    assert traffic.on_numpy == 0 and 2 * KIB <= traffic.fetched < 16 * KIB


def test_a_growing_cache_stays_there_and_needs_few_programs(gpu, traffic):
    def decoded(device):
        def body(i, cache):
            scores = tf.nn.softmax(tf.matmul(cache[-1:], cache, transpose_b=True) / 64)
            return i + 1, tf.concat([cache, tf.cos(tf.matmul(scores, cache)) - cache[-3:-2] / 2], 0)

        with tf.device(device):
            start, shapes = tf.placeholder(tf.float32, [17, 512]), [[], [None, 512]]
            shapes = list(map(tf.TensorShape, shapes))
            _, cache = tf.while_loop(lambda i, _: i < 40, body, [0, start], shapes)
            return tf.Session().run(cache[-1], {start: np.random.RandomState(0).randn(17, 512)})

    found = decoded("/gpu:0")
    assert traffic.programs <= 8 and traffic.fetched < 8 * KIB and traffic.sent < 128 * KIB
    np.testing.assert_allclose(found, decoded("/cpu:0"), atol=1e-4)


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_cpus_variable_is_sent_once_a_step_and_updated_at_home(gpu, traffic, use_resource):
    with tf.device("/cpu:0"):
        weights = tf.Variable(np.ones([512, 512], np.float32), use_resource=use_resource)
    x = tf.placeholder(tf.float32, [2, 512])
    with tf.device("/gpu:0"):
        loss = tf.reduce_mean(tf.matmul(tf.matmul(x, weights), weights))
        step = tf.train.MomentumOptimizer(1e-3, 0.9).minimize(loss)
    session = started()
    for _ in range(5):
        traffic.reset()
        session.run(step, {x: np.ones([2, 512])})
    # The weights go, and their gradient comes back.
    assert (traffic.calls, traffic.sent // KIB, traffic.fetched // KIB) == (1, 1024 + 4, 1024)


@pytest.mark.parametrize("use_resource", [False, True])
def test_only_the_rows_of_a_cpus_table_travel(gpu, traffic, use_resource):
    with tf.device("/cpu:0"):
        table = tf.Variable(np.zeros([8192, 64], np.float32), use_resource=use_resource)
    ids = tf.placeholder(tf.int32, [32])
    with tf.device("/gpu:0"):
        update = tf.scatter_update(table, ids, tf.tanh(tf.gather(table, ids)) + 1).op
        loss = tf.reduce_sum(tf.layers.dense(tf.nn.embedding_lookup(table, ids), 1) ** 2)
        step = tf.train.AdagradOptimizer(0.1).minimize(loss)
    session = started()
    for target in update, step:
        for _ in range(3):
            traffic.reset()
            session.run(target, {ids: range(32)})
        assert traffic.calls == 1 and max(traffic.sent, traffic.fetched) < 10 * KIB


@pytest.mark.parametrize(("rows", "calls"), [(100, 1), (1 << 21, 5)])
def test_a_loop_over_a_cpus_table_is_whole_unless_that_is_large(gpu, traffic, rows, calls):
    with tf.device("/cpu:0"):
        table = tf.Variable(tf.ones([rows, 16]))

    def body(i, state):
        row = tf.nn.embedding_lookup(table, [i])
        with tf.device("/gpu:0"):
            return i + 1, tf.matmul(state + row, tf.eye(16))

    final = tf.while_loop(lambda i, _: i < 5, body, [0, tf.zeros([1, 16])])[1]
    assert started().run(final).tolist() == [[5] * 16]
    assert traffic.calls == calls and traffic.sent < 16 * KIB


def test_a_constant_is_sent_once(gpu, traffic):
    with tf.device("/gpu:0"):
        ids, table = tf.placeholder(tf.int32, [None]), tf.constant(np.ones([4096, 64], "f"))
        total, peak = tf.reduce_sum(tf.gather(table, ids)), tf.reduce_max(tf.gather(table, ids))
    session = tf.Session()
    for count in range(1, 9):
        assert session.run(total, {ids: range(count)}) == 64 * count
    assert session.run(peak, {ids: [3]}) == 1
    assert traffic.programs > 2 and 1024 * KIB < traffic.sent < 1100 * KIB


@pytest.mark.parametrize("device", ["", "/gpu:0"])
def test_the_function_of_a_map_stays_on_the_cpu(gpu, traffic, device):
    def augmented(number):
        image = tf.py_func(lambda n: np.full([900, 900], n, "f"), [number], tf.float32)
        return tf.reduce_mean(tf.matmul(image, image))

    with tf.device(device):
        batch = tf.data.Dataset.range(4).map(augmented).batch(4).make_one_shot_iterator().get_next()
    np.testing.assert_allclose(tf.Session().run(batch), 900 * np.arange(4) ** 2, rtol=1e-5)
    assert traffic.programs == 0


@pytest.mark.parametrize("is_prefetched", [False, True])
def test_the_next_batch_is_copied_during_the_step(gpu, monkeypatch, is_prefetched):
    rows = np.arange(8 * 32768, dtype=np.float32).reshape(8, -1) % 1001
    dataset = tf.data.Dataset.from_tensor_slices(rows)
    batch = (dataset.prefetch(8) if is_prefetched else dataset).make_one_shot_iterator().get_next()
    with tf.device("/gpu:0"):
        peak = tf.reduce_max(batch[:100])
    given, call = [], donation.call_and_store

    def watched(program, arguments, updated):
        given.append(isinstance(arguments[0], jax.Array))
        return call(program, arguments, updated)

    monkeypatch.setattr(donation, "call_and_store", watched)
    session = tf.Session()
    assert [session.run(peak) for _ in rows] == rows[:, :100].max(1).tolist()
    assert given == [False] + [True] * 7


def test_towers_are_all_started_before_any_is_waited_for(two_gpus, monkeypatch):
    with tf.device("/cpu:0"):
        table = tf.Variable(tf.ones([10, 4]))
        queue = tf.FIFOQueue(8, tf.int32, [[3]])
    gradients = []
    for index in range(2):
        with tf.device(f"/gpu:{index}"), tf.variable_scope("tower", reuse=tf.AUTO_REUSE):
            with tf.device("/cpu:0"):
                weights = tf.get_variable("weights", initializer=tf.eye(4))
            rows = tf.nn.dropout(tf.nn.embedding_lookup(table, queue.dequeue()), rate=1e-9)
            picked = tf.gather(tf.matmul(rows, weights), tf.argmax(rows[0]))  # which is checked
            gradients += tf.gradients(tf.reduce_sum(picked), weights)
    with tf.device("/cpu:0"):
        step = weights.assign_sub(tf.add_n(gradients))
    session, events = started(), []
    session.run(queue.enqueue_many([np.ones([2, 3], np.int32)]))
    for name in "_begin", "_collected":
        original = getattr(DeviceExecutable, name)
        noted = lambda *given, f=original, name=name: events.append(name) or f(*given)  # noqa: E731
        monkeypatch.setattr(DeviceExecutable, name, noted)
    np.testing.assert_allclose(session.run(step), np.eye(4) - 2, rtol=1e-6)
    assert events == ["_begin", "_begin", "_collected", "_collected"]


def test_a_failed_check_in_one_tower_stops_the_update(two_gpus):
    with tf.device("/cpu:0"):
        total = tf.Variable(0.0)
    index, parts = tf.placeholder(tf.int32, [2]), []
    for tower in range(2):
        with tf.device(f"/gpu:{tower}"):
            parts.append(tf.gather([1.0, 2.0], index[tower]))
    session = started()
    for bad in [5, 0], [0, 5]:
        with pytest.raises(tf.errors.InvalidArgumentError, match="= 5 is not in"):
            session.run(total.assign_add(tf.add_n(parts)), {index: bad})
    assert session.run(total) == 0


def test_a_value_that_was_read_outlives_its_variables_update(gpu):
    with tf.device("/gpu:0"):
        weights = tf.Variable(np.ones(5000, np.float32), use_resource=True)
        before = weights.read_value()
        total = tf.py_func(lambda x: x, [tf.reduce_sum(before)], tf.float32)
        with tf.control_dependencies([weights.assign_add(tf.fill([5000], total))]):
            after = tf.py_func(lambda x: x, [weights[0]], tf.float32) - before
    session = started()
    assert [session.run(after)[0] for _ in range(2)] == [5000, 5001 * 5000]


def test_a_batch_that_was_copied_ahead_is_not_used_once_its_array_has_changed(gpu):
    rows, given = np.ones([2, 32768], np.float32), tf.placeholder(tf.float32, [2, 32768])
    dataset = tf.data.Dataset.from_tensor_slices(given).repeat().prefetch(4)
    iterator = dataset.make_initializable_iterator()
    with tf.device("/gpu:0"):
        peak, session = tf.reduce_max(iterator.get_next()), tf.Session()
    for value in range(6):
        rows[:] = value
        session.run(iterator.initializer, {given: rows})
        assert [session.run(peak) for _ in range(4)] == [value] * 4
