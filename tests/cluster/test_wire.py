"""What crosses between tasks: plain records, of one version."""

import collections
import pickle
import re
import zlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import jax
import msgpack
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import headrace
from headrace import tf
from headrace.cluster import addresses, functions, lines, security, service, task, wire
from headrace.graph import Op, regions
from headrace.ops.control.history import HostHistory
from headrace.ops.handles import read_variable_op as read
from headrace.runtime.planning import ir
from headrace.runtime.state import devices
from headrace.runtime.state.run import Run

PS, OURS = "/job:ps", re.escape(f"Headrace {headrace.__version__} (wire format 2)")
FIRST, FIX = re.escape("Headrace 0.1.0 (wire format 1)"), "Install the same version"
Scale = collections.namedtuple("Scale", "by")
Scaled = Op("ScaledOnATask(x: float32, *, scale: object) -> y: float32")
Scaled.numpy(lambda xp, x, *, scale: x * scale.by)


@pytest.fixture
def target(make_cluster, monkeypatch):
    """The worker of two tasks in this process, which are reached through gRPC all the same."""
    monkeypatch.setattr(addresses, "served_here", lambda address: None)
    cluster = make_cluster(ps=1, worker=1)
    cluster.serve("ps")
    return cluster.serve("worker").target


@pytest.fixture
def pickled(monkeypatch):
    values, dump = [], functions.Pickler.dump
    monkeypatch.setattr(functions.Pickler, "dump", lambda p, v: values.append(v) or dump(p, v))
    return values


def test_only_the_programs_callables_are_pickled(target, pickled, tmp_path, executor):
    with tf.device(PS):
        weight = tf.Variable(2.0, use_resource=True)
        powers = tf.scan(lambda x, _: x * weight, tf.zeros([3]), 1.0)
    (gradient,) = tf.gradients(powers, weight)  # its loop is on the worker, and reads a history

    def slope(n):
        x = tf.cast(n, tf.float32)
        return tf.gradients(tf.while_loop(lambda y: y < 9, lambda y: y * x, [x]), x)

    slopes = tf.data.make_one_shot_iterator(tf.data.Dataset.range(2, 4).map(slope).batch(2))
    saver, session = tf.train.Saver(), tf.Session(target)
    session.run(weight.initializer)
    saver.restore(session, saver.save(session, str(tmp_path / "model")))
    assert session.run(gradient) == 1 + 2 * 2 + 3 * 4
    assert np.ravel(session.run(slopes.get_next())).tolist() == [4 * 2**3, 2 * 3]
    assert pickled == []
    assert session.run(tf.py_func(np.negative, [gradient], tf.float32)) == -17
    assert pickled == [np.negative]


def test_callables_share_their_closure_which_may_hold_tensors(target):
    seen, named = [], tf.placeholder(tf.float32, [3], "named")
    with tf.control_dependencies([tf.py_func(lambda: seen.append(named.name), [], [])]):
        read = tf.py_func(lambda: f"{seen[0]} {named.shape}", [], tf.string)
    assert tf.Session(target).run(read) == b"named:0 (3,)" and seen == []


def test_a_programs_own_op_takes_its_object_along(target, pickled):
    assert tf.Session(target).run(Scaled(2.0, scale=Scale(3))) == 6
    assert pickled == [Scale(3)]


def test_a_function_finds_the_variable_behind_a_handle(target):
    first, second = (tf.Variable(value, use_resource=True) for value in (1.0, 2.0))
    _, handle, _ = tf.while_loop(
        lambda i, *_: i < 1, lambda i, a, b: (i + 1, b, a), [0, first.handle, second.handle]
    )
    dataset = tf.data.Dataset.from_tensors(10.0).map(lambda x: x + read(handle, tf.float32))
    session = tf.Session(target)
    session.run(tf.global_variables_initializer())
    assert session.run(read(handle, tf.float32)) == 2
    assert session.run(tf.data.experimental.get_single_element(dataset)) == 12


def test_tensors_of_every_type_and_layout_cross(target):
    grid, session = np.arange(12).reshape(3, 4), tf.Session(target)
    types = [tf.bool, tf.uint8, tf.uint64, tf.half, tf.bfloat16, tf.complex128, tf.qint16]
    values = [grid.astype(dtype.as_numpy_dtype) for dtype in types]
    values += [grid.T, grid[::-2, 1::2], grid[:0], np.array(5), np.broadcast_to(grid[0], (2, 4))]
    values += [np.array([[b"a\0", b""], [b"\xff", b"b"]], object).T, np.array(b"", object)]
    fed = {tf.placeholder(tf.as_dtype(value.dtype)): value for value in values}
    with tf.device(PS):
        echoed = [tf.reshape(x, tf.shape(x)) for x in fed]
    for found, value in zip(session.run(echoed, fed), values, strict=True):
        assert_array_equal(np.asarray(found, value.dtype), value, strict=True)


def test_a_tensor_array_crosses_and_a_dataset_is_refused(target):
    with tf.device(PS):
        written = tf.TensorArray(tf.int32, 3, colocate_with_first_write_call=False)
        written, dataset = written.write(2, [1, 2]), tf.data.Dataset.range(3)
    session = tf.Session(target)
    assert session.run(written.write(0, [3, 4]).stack()).tolist() == [[3, 4], [0, 0], [1, 2]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="its iterator on one task"):
        session.run(tf.data.make_initializable_iterator(dataset).initializer)


def test_an_array_is_sent_once_and_never_copied_to_be_encoded():
    array = np.ones((20, 30), np.float32).T
    message = wire.encode([array, array])
    record, buffer = wire.split(message)
    assert (
        msgpack.unpackb(record, strict_map_key=False)
        == [{None: ["array", "float32", [30, 20], "F", 0]}] * 2
    )
    assert np.shares_memory(wire.parts_of(array)[-1], array)
    assert np.shares_memory(wire.decode(message)[0], buffer)


def test_what_compiled_code_gives_is_sent_in_its_host_form():
    history = HostHistory(np.arange(6).reshape(3, 2)).padded(4, is_steady=False).on_host()
    rows, array = wire.decode(wire.encode([history, jax.numpy.arange(2)]))
    assert type(rows) is HostHistory and np.array(rows).tolist() == [[0, 1], [2, 3], [4, 5]]
    assert type(array) is np.ndarray and array.tolist() == [0, 1]


@pytest.mark.parametrize(
    "request_",
    [
        "run",
        ["run", 99, [], False],
        ["run", 0, [], False],
        ["launch"],
        ["register", 1, [b"\xc1"], [], []],
        ["register", 1, [msgpack.packb(5), msgpack.packb({})], [], []],
        ["reset", [{None: ["array", "int8", [1], "C", 0]}]],
        ["reset", [{None: ["fields", "os:system", {}]}]],
        ["reset", [{None: ["fields", "headrace.cluster.task:Piece", {}]}]],
        ["reset", [{None: ["fields", "headrace.cluster.task:Task", {}]}]],
        ["reset", [{None: ["pickle", pickle.dumps(None)]}]],
    ],
)
def test_a_malformed_request_is_refused_and_the_session_goes_on(target, request_):
    x, session = tf.placeholder(tf.int32), tf.Session(target)
    assert session.run(-x, {x: 1}) == -1
    link, run = session._engine._links[""].value, Run(session._engine.runtime)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"malformed.*{OURS}"):
        link._request(request_, run, {})
    assert session.run(-x, {x: 2}) == -2


def test_a_malformed_reply_names_its_task(target, monkeypatch):
    monkeypatch.setattr(service._Client, "answer", lambda *_: {None: ["novelty"]})
    with pytest.raises(tf.errors.DataLossError, match=r"malformed.*novelty(.|\n)*From .*127\.0"):
        tf.Session(target).run(tf.negative(tf.placeholder_with_default(1, [])))


def test_a_task_of_another_release_says_so_and_is_not_tried_again(make_cluster, monkeypatch):
    cluster = make_cluster(ps=1)
    cluster.spawn("ps")
    monkeypatch.setattr(wire, "VERSION", "Headrace 9.0 (wire format 2)")
    tf.train.create_global_step()
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"Headrace 9.0.*{OURS}. {FIX}"):
        tf.train.MonitoredTrainingSession(cluster.target("ps"))


def test_a_client_of_the_first_format_is_told(target):
    """It sends no version. With any other code it would take the task for lost, and try again."""
    address, token = target.decode().removeprefix("grpc://"), security.token_digest()
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        opening = channel.unary_stream("/headrace.Task/Open")
        with pytest.raises(grpc.RpcError, match=f"{FIRST}.*{OURS}. {FIX}") as caught:
            next(opening(pickle.dumps(None), metadata=[("headrace-token", token)]))
    assert caught.value.code() is grpc.StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize("config", [None, tf.ConfigProto(allow_soft_placement=True)])
def test_a_task_of_the_first_format_is_recognised(config):
    def open_as_0d9df60_does(request, context):
        with pytest.raises(pickle.UnpicklingError):
            pickle.loads(wire.split(request)[0])
        context.abort(
            grpc.StatusCode.INVALID_ARGUMENT,
            "The message is malformed (UnpicklingError). Do the client and the server run the "
            "same version of Headrace?",
        )

    methods = {"Open": grpc.unary_stream_rpc_method_handler(open_as_0d9df60_does)}
    handler = grpc.method_handlers_generic_handler("headrace.Task", methods)
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    session = tf.Session(
        f"grpc://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}", None, config
    )
    server.start()
    try:
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"{OURS}.*{FIRST}. {FIX}"):
            session.run(tf.negative(1))
    finally:
        server.stop(None)


def test_a_dequeue_that_timed_out_takes_nothing_however_late_the_task_hears(target, monkeypatch):
    monkeypatch.setattr(lines.Line, "_cancel", lambda line: None)
    queue = tf.FIFOQueue(2, tf.int32)
    put, take = queue.enqueue([7]), queue.dequeue()
    with tf.Session(target) as session:
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(take, options=tf.RunOptions(timeout_in_ms=300))
        session.run(put)
        assert session.run(take, options=tf.RunOptions(timeout_in_ms=10_000)) == 7


def test_the_format_changes_with_the_fields_that_cross():
    """If this fails, raise `wire.FORMAT`, and then give the new digest here."""
    modules = ir, regions, devices, task, service
    kinds = {kind for m in modules for kind in vars(m).values() if isinstance(kind, type)}
    fields = sorted(
        (kind.__module__, kind.__name__, [*names])
        for kind in kinds
        if (names := getattr(kind, "__dataclass_fields__", None) or getattr(kind, "_fields", None))
    )
    assert (wire.FORMAT, zlib.crc32(repr(fields).encode())) == (2, 1751714018)
