"""Supervised training where it waits, recovers or spans workers. The rest is in tests/cases."""

import concurrent.futures
import json
import os
import socket

import numpy as np
import pytest

from headrace import tf
from headrace.lib.summary.timeline import Timeline


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("HEADRACE_TOKEN", "a token for these tests")
    made = tf.train.Server.create_local_server()
    yield made
    made.stop()


@pytest.fixture
def pool():
    threads = concurrent.futures.ThreadPoolExecutor()
    yield threads
    threads.shutdown(wait=False)


@pytest.fixture
def pauses(monkeypatch):
    """The pauses of this thread, which take no time but that of the clock which it is shown."""
    taken, clock = [], "headrace.lib.train.patience.time"
    fake = type("Clock", (), {"sleep": taken.append, "monotonic": lambda: sum(taken)})
    monkeypatch.setattr(clock, fake)
    return taken


def test_a_worker_checks_soon_and_then_at_most_every_recovery_wait_secs(pauses):
    tf.Variable(0, name="unset")
    manager = tf.train.SessionManager(ready_op=tf.report_uninitialized_variables())
    with pytest.raises(tf.errors.DeadlineExceededError, match=r"after waiting 600 secs.*unset"):
        manager.wait_for_session("", max_wait_secs=600)
    assert sum(pauses) == pytest.approx(600) and max(pauses) == 30
    assert max(pauses[:20]) < 0.2 and sum(pauses[:20]) > 1


def test_max_wait_secs_covers_a_parameter_server_that_never_starts(monkeypatch):
    monkeypatch.setenv("HEADRACE_TOKEN", "a token for these tests")
    monkeypatch.setattr("headrace.lib.train.supervised.manager._SHORTEST_CHECK_SECONDS", 0.1)
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        jobs = {"ps": [f"127.0.0.1:{unserved.getsockname()[1]}"], "worker": ["127.0.0.1:0"]}
        worker = tf.train.Server(jobs, "worker", 0)
        with tf.device("/job:ps"):
            tf.Variable(0)
        with pytest.raises(tf.errors.DeadlineExceededError, match=r"not ready.*job:ps"):
            tf.train.MonitoredTrainingSession(worker.target, False, max_wait_secs=0.2)
        worker.stop()
    assert not tf.get_default_graph().finalized


def test_a_worker_waits_for_the_chief_and_for_its_step(server, pool):
    def train(is_chief, hooks):
        with tf.Graph().as_default():
            step = tf.train.create_global_step()
            advance = tf.assign_add(step, 1)
            with tf.train.MonitoredTrainingSession(server.target, is_chief, hooks=hooks) as session:
                return [session.run(advance) for _ in range(5 if is_chief else 1)]

    worker = pool.submit(train, False, [tf.train.GlobalStepWaiterHook(5)])
    assert not concurrent.futures.wait([worker], 0.2).done
    assert train(True, []) == [1, 2, 3, 4, 5]
    assert worker.result(60) == [6]


def test_a_step_function_is_repeated_with_the_new_session():
    advance, seen = tf.assign_add(tf.train.create_global_step(), 1), []

    def step_fn(step_context):
        seen.append(step_context.session.run(advance))
        if len(seen) == 1:
            raise tf.errors.UnavailableError(None, None, "as planned")
        return step_context.run_with_hooks(advance)

    with tf.train.MonitoredSession() as session:
        assert (session.run_step_fn(step_fn), seen) == (2, [1, 1])


def test_a_task_lost_by_a_thread_is_recovered_from_in_any_graph():
    advance = tf.assign_add(tf.train.create_global_step(), 1)
    with tf.train.MonitoredSession() as session, tf.Graph().as_default():
        assert [session.run(advance), session.run(advance)] == [1, 2]
        session._coordinated_creator.coord.request_stop(tf.errors.AbortedError(None, None, "lost"))
        assert not session.should_stop()
        assert session.run(advance) == 1
    with pytest.raises(RuntimeError, match="closed Session"):
        session.run(advance)


def test_a_hook_leaves_the_callers_options_alone(tmp_path):
    advance, options = tf.assign_add(tf.train.create_global_step(), 1), tf.RunOptions()
    with tf.train.MonitoredSession(
        hooks=[tf.train.ProfilerHook(2, output_dir=tmp_path)]
    ) as session:
        for _ in range(2):
            session.run(advance, options=options)
    assert (tmp_path / "timeline-2.json").exists() and options == tf.RunOptions()


def test_missing_checkpoints_never_mean_a_fresh_start(tmp_path):
    advance = tf.assign_add(tf.train.create_global_step(), 1)

    def train():
        with tf.train.MonitoredTrainingSession(checkpoint_dir=tmp_path) as session:
            return session.run(advance)

    assert [train(), train()] == [1, 2]
    os.remove(tmp_path / "model.ckpt-2.index")
    assert train() == 2
    for index in tmp_path.glob("*.index"):
        index.unlink()
    with pytest.raises(ValueError, match="not a valid checkpoint"):
        train()


def test_an_initializer_that_needs_a_queue_runner_is_refused():
    tf.Variable(tf.train.batch([tf.constant(3.0)], 2))
    with pytest.raises(tf.errors.FailedPreconditionError, match="queue runners"):
        tf.train.MonitoredSession()


def test_a_timeline_joins_stages_that_share_a_tensor():
    made = tf.square(tf.random_uniform([2]), name="made")
    used, metadata = tf.py_func(np.sum, [made], tf.float32, name="used"), tf.RunMetadata()
    tf.Session().run(used, None, tf.RunOptions(trace_level="FULL_TRACE"), metadata)
    timeline = Timeline(metadata.step_stats, used.graph)

    def events(**options):
        trace = json.loads(timeline.generate_chrome_trace_format(**options))
        return [(event["ph"], event["name"]) for event in trace["traceEvents"][2:]]

    stages, ops = events(show_dataflow=False)[:2], events(show_dataflow=False)[2:]
    assert stages == [("X", "made"), ("X", "used")]
    assert ops[0] == ("X", "random_uniform/RandomUniform") and ops[-2:] == stages
    assert events()[-2:] == [("s", "made:0"), ("t", "made:0")]


def test_a_list_of_early_op_names_covers_their_successors():
    setter = tf.train.replica_device_setter(1, ps_ops=["Variable", "MutableHashTable"])
    with tf.device(setter):
        table = tf.contrib.lookup.MutableHashTable(tf.string, tf.int64, -1)
        state = [tf.Variable(0), tf.Variable(0, use_resource=True), table.resource_handle]
        queue = tf.FIFOQueue(1, tf.int32)
    assert {item.device for item in state} == {"/job:ps/task:0"}
    assert queue.queue_ref.device == "/job:worker"


def test_a_resource_variable_weighs_what_it_holds():
    variable = tf.Variable(np.zeros((3, 5)), use_resource=True)
    assert tf.contrib.training.byte_size_load_fn(variable.op) == 3 * 5 * 8


@pytest.mark.parametrize("seed", range(3))
def test_sparse_rows_may_repeat_and_come_in_any_order(seed):
    random, held = np.random.default_rng(seed), tf.SparseConditionalAccumulator(tf.float64)
    total, holders = np.zeros((6, 2)), np.zeros((6, 1))
    with tf.Session() as session:
        for size in (5, 0, 3):
            rows, values = random.integers(6, size=size), random.normal(size=(size, 2))
            session.run(held.apply_grad(rows, values))
            for row in set(rows):
                total[row] += values[rows == row].sum(0)
                holders[row] += 1
        rows, means, _ = session.run(held.take_grad(3))
    assert list(rows) == list(np.flatnonzero(holders))
    np.testing.assert_allclose(means, total[rows] / holders[rows])


def replica(server, index, gradient, total=2, steps=3):
    """Trains `w` with a constant gradient, and gives its value after each step."""
    with tf.Graph().as_default():
        step, w = tf.train.create_global_step(), tf.Variable(0.0, name="w")
        descent = tf.train.GradientDescentOptimizer(1.0)
        optimizer = tf.train.SyncReplicasOptimizer(descent, 2, total)
        with tf.name_scope(f"replica_{index}"):  # on one server, names tell local steps apart
            train = optimizer.apply_gradients([(gradient(w), w)], step)
        hook = optimizer.make_session_run_hook(index == 0, num_tokens=0)
        with tf.train.MonitoredTrainingSession(server.target, index == 0, hooks=[hook]) as session:
            return [session.run([train, w])[1] for _ in range(steps)]


def test_synchronous_replicas_apply_the_mean_and_close(server, pool):
    replicas = [
        pool.submit(replica, server, 0, lambda w: tf.constant(1.0), steps=1),
        pool.submit(replica, server, 1, lambda w: tf.constant(3.0), steps=2),
    ]
    # The second step of the other never comes about, but the chief's leaving releases it.
    assert [each.result(60) for each in replicas] == [[-2], [-2, -2]]


def test_a_failed_synchronous_update_reaches_the_chief(pool):
    step = tf.train.create_global_step()
    w = tf.Variable(1.0, constraint=lambda value: tf.check_numerics(value / 0, "the update"))
    optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(0.5), 1)
    train, graph = optimizer.minimize(w, step), step.graph

    def run():
        hooks = [optimizer.make_session_run_hook(True, 0)]
        with graph.as_default(), tf.train.MonitoredSession(hooks=hooks) as session:
            while not session.should_stop():
                session.run(train)

    with pytest.raises(tf.errors.InvalidArgumentError, match="the update"):
        pool.submit(run).result(60)


def test_synchronous_replicas_under_a_supervisor_keep_averages():
    step, w = tf.train.create_global_step(), tf.Variable(0.0)
    averages = tf.train.ExponentialMovingAverage(0.5)
    descent = tf.train.GradientDescentOptimizer(1.0)
    optimizer = tf.train.SyncReplicasOptimizer(descent, 1, 1, averages, [w])
    train, runner = optimizer.minimize(2 * w, step), optimizer.get_chief_queue_runner()
    supervisor = tf.train.Supervisor(
        local_init_op=optimizer.chief_init_op,
        ready_for_local_init_op=optimizer.ready_for_local_init_op,
    )
    with supervisor.managed_session() as session:
        (thread,) = supervisor.start_queue_runners(session, [runner])
        assert [session.run(train), session.run(train)] == [1, 2]
        assert session.run([w, averages.average(w)]) == [-4, -2.5]
    assert not thread.is_alive()
