"""What docs/limits.md promises."""

import gc
import struct
import subprocess
import sys
import threading
import weakref

import numpy as np
import psutil
import pytest

from headrace import tf
from headrace.base import allocator
from headrace.formats.crc import masked_crc

ESCAPE = "\x1b[2J[bold]x"


def nested(depth, x):
    return x + 1 if not depth else tf.cond(x > 0, lambda: nested(depth - 1, x), lambda: x)


def test_conds_nest_to_the_limit_and_no_further():
    x = tf.placeholder(tf.float32, [])
    y = nested(64, x)
    assert tf.Session().run([y, *tf.gradients(y, x)], {x: 2}) == [3, 1]
    with pytest.raises(ValueError, match="may nest 64 deep"):
        nested(65, x)


def test_a_long_chain_of_ops_needs_no_recursion():
    x = y = tf.placeholder(tf.float32, [])
    for _ in range(3 * sys.getrecursionlimit()):
        y = y + 1
    assert tf.Session().run(tf.gradients(y, x), {x: 0}) == [1]


def test_a_record_that_claims_too_much_is_refused_before_it_is_read(tmp_path):
    length = struct.pack("<Q", 2**40)
    (tmp_path / "huge").write_bytes(length + struct.pack("<I", masked_crc(length)) + bytes(99))
    with pytest.raises(tf.errors.DataLossError, match="past the limit of 2147483647"):
        list(tf.io.tf_record_iterator(str(tmp_path / "huge")))


def test_an_allocation_that_cannot_fit_leaves_the_variables_whole(executor):
    size, total = tf.placeholder(tf.int64, []), tf.Variable(1.0)
    table = tf.fill([size, size], total.read_value())
    with tf.control_dependencies([table]):
        step = total.assign_add(1)
    session = tf.Session()
    session.run(total.initializer)
    with pytest.raises(tf.errors.ResourceExhaustedError, match="OOM when allocating"):
        session.run([table, step], {size: 2**24})
    assert session.run(step, {size: 2}) == 2


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: tf.split(x, 2**30), "past the limit of 131072"),
        (lambda x: tf.fill(tf.placeholder(tf.int32, [2**40]), x), "more than 254 dimensions"),
    ],
)
def test_an_absurd_count_is_refused_while_building(build, message):
    with pytest.raises(ValueError, match=message):
        build(tf.placeholder(tf.float32))


def held():
    gc.collect()
    for thread in threading.enumerate():
        if thread.name == "headrace-watch":  # it ends a moment after the last run
            thread.join(10)
    process = psutil.Process()
    return np.array([process.memory_info().rss >> 20, threading.active_count(), process.num_fds()])


def small_model():
    x = tf.placeholder(tf.float32, [None, 8])
    loss = tf.reduce_mean(tf.layers.dense(x, 8) ** 2)
    return x, tf.train.MomentumOptimizer(0.01, 0.5).minimize(loss)


def test_memory_is_flat_over_many_steps_and_batch_sizes(monkeypatch):
    """In a process of its own, since the heap that other tests leave drifts by more than this."""
    monkeypatch.delenv("HEADRACE_EXECUTOR", raising=False)
    program = f"import runpy; runpy.run_path({__file__!r})['check_steps_and_batch_sizes']()"
    subprocess.run([sys.executable, "-c", program], check=True)


def check_steps_and_batch_sizes():
    (x, step), session = small_model(), tf.Session()
    session.run(tf.global_variables_initializer())
    usual = np.ones((4, 8), np.float32)
    for _ in range(2000):
        session.run(step, {x: usual})
    before = held()
    for _ in range(100_000):
        session.run(step, {x: usual})
    assert (held() - before <= [4, 0, 0]).all()
    for size in [*range(1, 500)] * 2:
        session.run(step, {x: np.ones((size, 8), np.float32)})
    assert (held() - before <= [40, 0, 0]).all()


def test_closed_sessions_leave_no_memory_thread_or_file(tmp_path):
    path = tmp_path / "lines"
    path.write_text("line\n" * 100_000)
    lines = tf.data.TextLineDataset(str(path)).map(tf.strings.length, 2).prefetch(2)
    queued = tf.TextLineReader().read(tf.train.string_input_producer([str(path)]))
    fetches = tf.data.make_one_shot_iterator(lines).get_next(), tf.train.batch(queued, 2)
    table = tf.Variable(tf.random_uniform([2**18]))

    def use():
        with tf.Session() as session:
            coordinator = tf.train.Coordinator()
            threads = tf.train.start_queue_runners(session, coordinator)
            session.run([table.initializer, fetches])
            coordinator.request_stop()
            coordinator.join(threads)
        return session

    closed = [use() for _ in range(10)]
    before = held()
    closed += [use() for _ in range(200)]
    assert (held() - before <= [40, 0, 0]).all()


def test_an_error_spells_out_the_escapes_in_a_file():
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        tf.Session().run(tf.strings.to_number(ESCAPE))
    assert "\x1b" not in str(caught.value)
    assert r"\x1b[2J[bold]x" in str(caught.value)


def write_records(path):
    feature = {ESCAPE: {"bytes_list": {"value": [ESCAPE.encode()]}}}
    with tf.io.TFRecordWriter(path) as writer:
        writer.write(tf.train.Example(features={"feature": feature}).SerializeToString())


def write_checkpoint(path):
    variable, session = tf.Variable(ESCAPE), tf.Session()
    session.run(variable.initializer)
    tf.train.Saver({ESCAPE: variable}).save(session, path, write_meta_graph=False)


def write_graph(path):
    with open(path, "wb") as file:
        file.write(tf.GraphDef(node=[{"name": ESCAPE, "op": "Placeholder"}]).SerializeToString())


@pytest.mark.parametrize("write", [write_records, write_checkpoint, write_graph])
def test_inspect_shows_names_from_a_file_as_text(write, tmp_path):
    write(str(tmp_path / "file"))
    command = [sys.executable, "-m", "headrace", "inspect", tmp_path / "file"]
    finished = subprocess.run(command, capture_output=True, text=True)
    shown = finished.stdout + finished.stderr
    assert "\x1b" not in shown
    assert r"\x1b[2J[bold]x" in shown


def test_a_dropped_session_frees_its_variables_without_a_collection(executor):
    weights = tf.Variable(tf.ones([1000, 1000]))
    loop = tf.while_loop(lambda i, _: i < 2, lambda i, x: (i + 1, x + weights), (0, weights + 0))
    step, session = weights.assign(loop[1]).op, tf.Session()
    with allocator.collection_paused():
        session.run(weights.initializer)
        for _ in range(3):
            session.run(step)
        value = weakref.ref(session._runtime.store.variable(weights._storage).value)
        assert value() is not None
        del session
        assert value() is None


UNDER_A_LIMIT = """
import os, resource, numpy as np, psutil, pytest
from headrace import tf

total, column = tf.Variable(tf.ones([1000])), tf.placeholder(tf.float32, [None, 1])
step = total.assign_add(tf.sign(tf.cumsum(column * total)[-1])).op
session, feeds = tf.Session(), {column: np.ones((30000, 1))}
larger = {column: np.ones((30000 + 30000 * (os.environ["HEADRACE_EXECUTOR"] == "native"), 1))}
for op in (total.initializer, step, step):
    session.run(op, feeds)
taken = [np.empty(110 << 20, np.uint8) for _ in range(4)]  # or a freed block might serve
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (60 << 20), -1))
with pytest.raises(tf.errors.ResourceExhaustedError):
    session.run(step, larger)  # generated code keeps the memory that it has needed
assert (session.run(total) == 3).all()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems may ignore the limit")
def test_a_step_that_a_process_limit_refuses_leaves_the_variables_whole(executor):
    subprocess.run([sys.executable, "-c", UNDER_A_LIMIT], check=True, timeout=120)
