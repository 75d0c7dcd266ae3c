"""Tasks that start late, die, or are sent what they must refuse."""

import functools
import itertools
import os
import pickle
import shutil
import signal
import socket
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import psutil
import pytest

from headrace import tf
from headrace.cluster import security, wire


def counter():
    with tf.device("/job:ps"):
        return tf.Variable(0, name="counter")


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_step_says_which_task_it_waits_for_and_goes_on_when_that_starts(make_cluster, caplog):
    cluster = make_cluster(ps=1, worker=2)
    variable, session = counter(), tf.Session(cluster.serve("worker").target)
    with pytest.raises(tf.errors.DeadlineExceededError, match="/job:ps/replica:0/task:0 to start"):
        session.run(variable.initializer, options=tf.RunOptions(timeout_in_ms=100))
    with ThreadPoolExecutor() as pool:
        step = pool.submit(session.run, variable.initializer)
        try:
            eventually(lambda: "Waiting for /job:ps/replica:0/task:0" in caplog.text)
        finally:
            cluster.spawn("ps")
        step.result(60)
    assert session.run(variable) == 0


def test_a_lost_task_is_unavailable_and_a_restarted_one_aborts(make_cluster):
    cluster = make_cluster(ps=1, worker=1)
    ps, variable = cluster.spawn("ps"), counter()
    with tf.device("/job:ps"):
        blocked = tf.FIFOQueue(1, tf.int32).dequeue()
    session = tf.Session(cluster.serve("worker").target)
    session.run(variable.initializer)
    threading.Timer(0.3, ps.kill).start()
    with pytest.raises(tf.errors.UnavailableError, match="Lost /job:ps"):
        session.run(blocked)
    cluster.spawn("ps")

    def is_aborted():
        with pytest.raises((tf.errors.UnavailableError, tf.errors.AbortedError)) as caught:
            session.run(variable)
        return "has restarted" in caught.value.message

    eventually(is_aborted)


def test_a_dead_clients_session_is_freed(make_cluster):
    server = make_cluster(ps=1).serve("ps")
    program = f"""if True:
        from headrace import tf
        queue, session = tf.FIFOQueue(1, tf.int32, shared_name="q"), tf.Session({server.target})
        print(session.run(queue.size()), flush=True)
        session.run(queue.dequeue())
    """
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as client:
        assert client.stdout.readline() == b"0\n" and len(server._task.sessions) == 1
        client.kill()
    eventually(lambda: not server._task.sessions)


def test_ctrl_c_ends_a_server_that_has_a_blocked_step(make_cluster):
    cluster = make_cluster(ps=1)
    ps, queue = cluster.spawn("ps"), tf.FIFOQueue(1, tf.int32)
    session = tf.Session(cluster.target("ps"))
    session.run(queue.size())
    threading.Timer(0.3, ps.send_signal, [signal.SIGINT]).start()
    with pytest.raises(tf.errors.UnavailableError):
        session.run(queue.dequeue())
    assert ps.wait(30) == 0


def test_a_port_in_use_is_named_and_stop_frees_it(make_cluster):
    cluster = make_cluster(ps=1)
    server, port = cluster.serve("ps"), cluster.jobs["ps"][0].split(":")[1]
    session = tf.Session(server.target)
    assert session.run(tf.negative(1)) == -1
    with pytest.raises(tf.errors.UnknownError, match=f"port {port} on 127.0.0.1 is in use"):
        cluster.serve("ps")
    server.stop()
    server.join()
    with pytest.raises(tf.errors.UnavailableError, match="has stopped"):
        session.run(tf.negative(1))
    assert tf.Session(cluster.serve("ps").target).run(tf.negative(2)) == -2


def test_a_server_listens_only_on_its_own_address(make_cluster):
    cluster = make_cluster(ps=1)
    port = int(cluster.serve("ps").target.split(b":")[-1])
    socket.create_connection(("127.0.0.1", port)).close()
    with socket.create_server(("127.0.0.2", port)):  # which a wider listener would prevent
        pass


def test_the_wrong_server_at_an_address_is_noticed(make_cluster):
    cluster = make_cluster(ps=1, worker=1)
    other = tf.train.Server({"chief": cluster.jobs["ps"]})
    try:
        with pytest.raises(tf.errors.InvalidArgumentError, match="server there is /job:chief"):
            tf.Session(cluster.serve("worker").target).run(counter().initializer)
    finally:
        other.stop()


class LeavesATrace:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_bad_calls_are_refused_and_the_server_keeps_serving(make_cluster, monkeypatch, tmp_path):
    cluster = make_cluster(ps=1)
    cluster.spawn("ps")
    right = [(security.TOKEN_HEADER, security.token_digest()), (wire.VERSION_HEADER, wire.VERSION)]
    pickled = pickle.dumps(LeavesATrace(str(tmp_path / "unpickled")))
    trace = wire.encode({None: ["pickle", pickled]})
    calls = [
        (trace, [], grpc.StatusCode.UNAUTHENTICATED),
        (trace, [(security.TOKEN_HEADER, "0" * 64)], grpc.StatusCode.UNAUTHENTICATED),
        (trace, right[:1], grpc.StatusCode.INVALID_ARGUMENT),
        (trace, right, grpc.StatusCode.INVALID_ARGUMENT),
        (wire.encode("not a config"), right, grpc.StatusCode.INVALID_ARGUMENT),
        (b"", right, grpc.StatusCode.INVALID_ARGUMENT),
        (b"w\xff\xff\xff\xffnonsense", right, grpc.StatusCode.INVALID_ARGUMENT),
        (pickle.dumps(None), right, grpc.StatusCode.INVALID_ARGUMENT),
        (wire.encode(None)[:-1], right, grpc.StatusCode.INVALID_ARGUMENT),
        (bytes(2 * wire.CHUNK), right, grpc.StatusCode.RESOURCE_EXHAUSTED),
    ]
    with grpc.insecure_channel(cluster.jobs["ps"][0], [("grpc.enable_http_proxy", 0)]) as channel:
        for message, headers, code in calls:
            with pytest.raises(grpc.RpcError) as caught:
                next(channel.unary_stream(f"/{wire.SERVICE}/Open")(message, metadata=headers))
            assert caught.value.code() is code
        with pytest.raises(grpc.RpcError, match="HEADRACE_STOCK_CLIENTS"):
            channel.unary_unary("/tensorflow.MasterService/ListDevices")(b"")
    with socket.create_connection(cluster.jobs["ps"][0].split(":")) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
    with monkeypatch.context() as patch:
        patch.setenv("HEADRACE_TOKEN", "another")
        with pytest.raises(tf.errors.UnauthenticatedError, match="Set HEADRACE_TOKEN to the same"):
            tf.Session(cluster.target("ps")).run(tf.negative(1))
    assert not (tmp_path / "unpickled").exists()
    assert tf.Session(cluster.target("ps")).run(tf.negative(1)) == -1


@pytest.mark.skipif(sys.platform != "linux", reason="the folder is set through XDG_CONFIG_HOME")
def test_one_user_needs_no_set_up(make_cluster, monkeypatch, tmp_path):
    monkeypatch.delenv("HEADRACE_TOKEN")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    cluster = make_cluster(ps=1)
    cluster.spawn("ps", waits=False)
    assert tf.Session(cluster.target("ps")).run(tf.negative(1)) == -1
    path = tmp_path / "headrace" / "token"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o644)
    with pytest.raises(tf.errors.PermissionDeniedError, match="other users"):
        tf.train.Server.create_local_server()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls(make_cluster, monkeypatch, tmp_path):
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "certificate.pem")
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=test",
        "-addext",
    ]
    command += ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    cluster, result = make_cluster(ps=1), tf.negative(1)
    with monkeypatch.context() as patch:
        patch.setenv("HEADRACE_TLS_CERT", certificate)
        patch.setenv("HEADRACE_TLS_KEY", key)
        cluster.spawn("ps")
        assert tf.Session(cluster.target("ps")).run(result) == -1
    with pytest.raises(tf.errors.DeadlineExceededError):
        tf.Session(cluster.target("ps")).run(result, options=tf.RunOptions(timeout_in_ms=500))


@pytest.mark.skipif(not os.environ.get("HEADRACE_SLOW_TESTS"), reason="needs 12 GiB of memory")
def test_a_tensor_above_2_gib_crosses_between_tasks(make_cluster):
    cluster, size = make_cluster(ps=2, worker=1), 2**28 + 2**20
    for index in range(2):
        cluster.spawn("ps", index)
    with tf.device("/job:ps/task:0"):
        numbers = tf.range(size, dtype=tf.int64)
    with tf.device("/job:ps/task:1"):
        total = tf.reduce_sum(numbers)
    assert tf.Session(cluster.serve("worker").target).run(total) == size * (size - 1) // 2


def test_a_task_keeps_nothing_of_a_call_that_timed_out(make_cluster, monkeypatch):
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "1000000")  # so that what is freed is given back
    cluster = make_cluster(ps=1)
    server = psutil.Process(cluster.spawn("ps").pid)
    table, fed = tf.Variable(tf.zeros([12 << 20])), np.ones(12 << 20, np.float32)  # 48 MB
    load, session = table.initializer, tf.Session(cluster.target("ps"))
    session.run(load)
    calls = [(table, None), (load, {table.initial_value: fed})]
    for call in calls * 2:
        session.run(*call)
    before, timeouts = server.memory_info().rss, 0
    for milliseconds, call in itertools.product(range(2, 40, 3), calls):
        try:
            session.run(*call, tf.RunOptions(timeout_in_ms=milliseconds))
        except tf.errors.DeadlineExceededError:
            timeouts += 1
        session.run(table)
    assert timeouts > 8
    assert server.memory_info().rss - before < 150 << 20


def test_what_a_task_spends_compiling_does_not_count_and_its_loops_stop(make_cluster, monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    cluster = make_cluster(ps=1)
    cluster.spawn("ps")
    weights = tf.Variable(np.eye(100, dtype=np.float32))
    session = tf.Session(cluster.target("ps"))
    session.run(weights.initializer)
    deep = functools.reduce(lambda x, n: tf.tanh(x[1:] * n) @ weights, range(2, 99), weights)
    session.run(deep, options=tf.RunOptions(timeout_in_ms=1000))
    endless = lambda: tf.while_loop(  # noqa: E731
        lambda i, _: i < 10**9, lambda i, x: (i + 1, tf.tanh(x @ x)), (0, weights + 0)
    )
    step = weights.assign(tf.xla.experimental.compile(endless)[1])
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(step, options=tf.RunOptions(timeout_in_ms=500))
    np.testing.assert_array_equal(session.run(weights), np.eye(100))


def test_a_queue_runner_feeds_a_queue_on_another_task(make_cluster):
    cluster = make_cluster(ps=1, worker=1)
    cluster.spawn("ps")
    with tf.device("/job:ps"):
        batch = tf.train.batch([tf.range(5)], 2, enqueue_many=True)
    session, coordinator = tf.Session(cluster.serve("worker").target), tf.train.Coordinator()
    threads = tf.train.start_queue_runners(session, coordinator)
    assert [session.run(batch).tolist() for _ in range(3)] == [[0, 1], [2, 3], [4, 0]]
    coordinator.request_stop()
    coordinator.join(threads)
