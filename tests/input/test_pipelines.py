import threading
import time

import numpy as np
import pytest

from headrace import tf
from headrace.formats import examples
from headrace.formats.records import frame
from headrace.ops.queues import state

SPEC = {"n": tf.FixedLenFeature([], tf.int64)}


def record(*numbers):
    feature = tf.train.Feature(int64_list={"value": numbers})
    return frame(tf.train.Example(features={"feature": {"n": feature}}).SerializeToString())


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data").write_bytes(b"".join(map(record, range(300))))
    return tmp_path / "data"


def numbers_in(paths, epochs=1):
    names = tf.train.string_input_producer(paths, epochs, shuffle=False)
    return tf.parse_single_example(tf.TFRecordReader().read(names)[1], SPEC)["n"]


def drain(batch, coordinated=True, initialize=True):
    """The values that come, and the error that ends them."""
    seen = []
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=60_000)) as session:
        if initialize:
            session.run(tf.local_variables_initializer())
        coordinator = tf.train.Coordinator() if coordinated else None
        threads = tf.train.start_queue_runners(session, coordinator)
        with pytest.raises(tf.errors.OpError) as caught:
            while True:
                seen += session.run(batch).tolist()
    for thread in threads:
        thread.join(30)
        assert not thread.is_alive()
    return seen, caught.value


@pytest.mark.parametrize("threads", [1, 3])
def test_stateless_work_is_done_in_batches_and_in_order(path, threads, monkeypatch):
    calls, parse = [], examples.parse_examples
    monkeypatch.setattr(examples, "parse_examples", lambda *a: calls.append(1) or parse(*a))
    doubled = numbers_in([str(path)], 2) * 2
    seen, error = drain(tf.train.batch([doubled], 50, threads, capacity=200))
    assert seen == list(range(0, 600, 2)) * 2 and type(error) is tf.errors.OutOfRangeError
    assert len(calls) < 200


def test_stateful_work_is_done_for_each_record(path):
    noisy = tf.cast(numbers_in([str(path)]), tf.float64) + tf.random_uniform([], dtype=tf.float64)
    seen, _ = drain(tf.train.batch([noisy], 10))
    assert list(map(int, seen)) == list(range(300))
    assert len({round(value % 1, 9) for value in seen}) > 290


def test_no_more_is_read_than_the_queue_has_room_for(path):
    reader = tf.TFRecordReader()
    tf.train.batch([reader.read(tf.train.string_input_producer([str(path)]))[1]], 4, capacity=20)
    with tf.Session() as session:
        tf.train.start_queue_runners(session)
        while session.run(reader.num_records_produced()) <= 20:
            time.sleep(0.01)
        time.sleep(0.1)
        assert session.run(reader.num_records_produced()) == 21


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("ending", "kind", "words"),
    [
        (record(1, 2) + record(7), tf.errors.InvalidArgumentError, "Key: n, Index: 0"),
        (record(7)[:-2], tf.errors.DataLossError, "truncated record at"),
    ],
    ids=["misshapen", "cut"],
)
def test_an_error_comes_after_the_sound_records(path, threads, ending, kind, words):
    path.write_bytes(path.read_bytes() + ending)
    batch = tf.train.batch(
        [numbers_in([str(path)], None)], 7, threads, 100, allow_smaller_final_batch=True
    )
    seen, error = drain(batch, coordinated=False)
    assert seen == list(range(300))
    assert type(error) is kind and words in error.message


@pytest.mark.parametrize("coordinated", [True, False])
@pytest.mark.parametrize(
    ("names", "kind", "words"),
    [
        (lambda folder: [f"{folder}/absent"], tf.errors.NotFoundError, "absent"),
        (lambda folder: [f"{folder}/empty"], tf.errors.InvalidArgumentError, "no record"),
        (
            lambda folder: tf.train.match_filenames_once(f"{folder}/*.x"),
            tf.errors.InvalidArgumentError,
            "*.x",
        ),
    ],
    ids=["missing", "empty", "unmatched"],
)
def test_missing_input_is_not_an_end_of_data(tmp_path, coordinated, names, kind, words):
    (tmp_path / "empty").touch()
    _, error = drain(
        tf.train.shuffle_batch([numbers_in(names(tmp_path), None)], 4, 20, 8), coordinated
    )
    assert type(error) is kind and words in error.message


@pytest.mark.parametrize("coordinated", [True, False])
def test_an_uninitialised_epoch_counter_is_named(path, coordinated):
    _, error = drain(tf.train.batch([numbers_in([str(path)])], 4), coordinated, initialize=False)
    assert type(error) is tf.errors.FailedPreconditionError
    assert "epochs" in error.message and "local_variables_initializer" in error.message


def test_running_out_before_a_first_batch_gives_the_sums(path):
    _, error = drain(tf.train.shuffle_batch([numbers_in([str(path)], 2)], 1000, 2000, 10))
    assert type(error) is tf.errors.OutOfRangeError
    for words in ["600 records", "2 epochs", "batch size is 1000", "num_epochs of at least 4"]:
        assert words in error.message


def test_runners_that_were_never_started_are_named(monkeypatch):
    monkeypatch.setattr(state, "PATIENCE_SECONDS", 0.05)
    batch, by_hand = tf.train.batch([tf.constant(3)], 2), tf.FIFOQueue(1, tf.int32)
    with tf.Session() as session:
        with pytest.raises(tf.errors.FailedPreconditionError, match="start_queue_runners"):
            session.run(batch)
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(by_hand.dequeue(), options=tf.RunOptions(timeout_in_ms=200))


def test_a_dequeue_that_times_out_loses_nothing():
    queue = tf.FIFOQueue(5, tf.int32, [[]])
    with tf.Session() as session:
        session.run(queue.enqueue_many([[1, 2]]))
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(queue.dequeue_many(3), options=tf.RunOptions(timeout_in_ms=20))
        assert session.run(queue.dequeue_many(2)).tolist() == [1, 2]


def test_requests_may_exceed_the_capacity_and_outlast_a_close():
    queue, fed = tf.FIFOQueue(2, tf.int32, [[1]]), np.arange(9, dtype=np.int32)[:, None]
    fill, size = queue.enqueue_many([fed]), queue.size()
    with tf.Session() as session:
        thread = threading.Thread(target=session.run, args=[fill])
        thread.start()
        while not session.run(size):
            time.sleep(0.01)
        session.run(queue.close())
        assert session.run(queue.dequeue_up_to(20)).tolist() == fed.tolist()
        thread.join()


def test_a_fed_array_is_copied():
    queue, value, fed = tf.FIFOQueue(1, tf.float32), tf.placeholder(tf.float32), np.ones(2, "f")
    with tf.Session() as session:
        session.run(queue.enqueue(value), {value: fed})
        fed[:] = 0
        assert session.run(queue.dequeue()).tolist() == [1, 1]


def test_a_runner_survives_its_proto():
    tf.train.batch([tf.constant(3)], 2, num_threads=2)
    (runner,) = tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS)
    (stored,) = tf.train.export_meta_graph().collection_def["queue_runners"].bytes_list.value
    copy = tf.train.QueueRunner.from_proto(type(runner.to_proto()).FromString(stored))
    assert (copy.enqueue_ops, copy.cancel_op) == (runner.enqueue_ops, runner.cancel_op)
