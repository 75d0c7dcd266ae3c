"""How pipelines end, wait, use threads and memory, and keep caches."""

import contextlib
import itertools
import signal
import sqlite3
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest

from headrace import tf

Dataset, experimental = tf.data.Dataset, tf.data.experimental


def next_of(dataset):
    return dataset.make_one_shot_iterator().get_next()


def first_error(dataset):
    with tf.Session() as session, pytest.raises(tf.errors.OpError) as caught:
        session.run(next_of(dataset))
    return caught.value


def write_records(path, records):
    with tf.python_io.TFRecordWriter(str(path)) as writer:
        for record in records:
            writer.write(record)
    return path


def test_running_out_before_a_first_batch_gives_the_figures(tmp_path):
    records = tf.data.TFRecordDataset(write_records(tmp_path / "a", [b"r"] * 5))
    error = first_error(records.shuffle(9).repeat(3).batch(64, drop_remainder=True))
    assert isinstance(error, tf.errors.OutOfRangeError)
    assert "15 records were read in 3 epochs" in error.message
    assert "batch of size 64" in error.message


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Dataset.range(4).filter(lambda n: n < 0).repeat(), "filter() rejected all 4"),
        (lambda: Dataset.range(4).skip(9).batch(2), "skip(9) took all 4"),
        (lambda: tf.data.TFRecordDataset([]), "the list of files is empty"),
        (
            lambda: tf.data.TextLineDataset("absent").apply(experimental.ignore_errors()).repeat(),
            "absent",
        ),
    ],
)
def test_an_empty_pipeline_names_its_cause(make, cause):
    assert cause in first_error(make()).message


def test_missing_files_are_not_an_end(tmp_path):
    assert isinstance(first_error(tf.data.TextLineDataset(tmp_path / "a")), tf.errors.NotFoundError)
    assert "list_files" in first_error(tf.data.TextLineDataset(tmp_path / "*.txt")).message
    assert "No files matched" in first_error(Dataset.list_files(tmp_path / "*.txt")).message


def test_a_cut_file_fails_after_its_sound_records(tmp_path, read):
    cut = write_records(tmp_path / "cut", [b"1", b"2", b"3"])
    cut.write_bytes(cut.read_bytes()[:-2])
    files = Dataset.from_tensor_slices([str(cut), str(write_records(tmp_path / "b", [b"4"]))])
    *sound, error, last = read(tf.data.TFRecordDataset(files).map(tf.string_to_number).prefetch(1))
    assert (sound, last) == ([1, 2], 4)
    assert isinstance(error, tf.errors.DataLossError)
    assert f"at 34 in {cut}" in error.message


def test_an_error_in_a_batch_keeps_zipped_inputs_aligned(read):
    parsed = Dataset.from_tensor_slices(["0", "x", "2"]).map(tf.string_to_number)
    pairs = Dataset.zip((parsed, Dataset.range(3))).apply(experimental.ignore_errors())
    assert read(pairs) == [(0, 0), (2, 2)]


def test_fed_arrays_are_copied():
    fed, values = tf.placeholder(tf.int64, [None]), np.arange(3)
    iterator = Dataset.from_tensor_slices(fed).make_initializable_iterator()
    with tf.Session() as session:
        session.run(iterator.initializer, {fed: values})
        values[:] = 9
        assert session.run(iterator.get_next()) == 0


def test_a_one_shot_iterator_refuses_state():
    variable = tf.Variable(1, dtype=tf.int64)
    with pytest.raises(ValueError, match="make_initializable_iterator"):
        next_of(Dataset.range(3).map(lambda n: n + variable))


def test_threads_share_an_iterator_without_loss():
    element, found = next_of(Dataset.range(600).batch(2).prefetch(2)), []
    with tf.Session() as session:

        def consume():
            with contextlib.suppress(tf.errors.OutOfRangeError):
                while True:
                    found.extend(session.run(element))

        threads = [threading.Thread(target=consume) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert sorted(found) == list(range(600))


def test_parallel_calls_overlap_and_keep_their_order(read):
    barrier = threading.Barrier(3, timeout=10)

    def meet(n):
        barrier.wait()
        return n

    assert read(Dataset.range(6).map(lambda n: tf.py_func(meet, [n], tf.int64), 3)) == [*range(6)]


def test_a_timeout_leaves_the_iterator_usable():
    gate = threading.Event()
    slow = Dataset.from_generator(lambda: (n for n in range(3) if gate.wait(10)), tf.int32)
    batch, never = (
        next_of(slow.prefetch(1).batch(3)),
        Dataset.range(9).repeat().filter(lambda n: n < 0),
    )
    with tf.Session() as session:
        for stuck in (batch, next_of(never)):
            with pytest.raises(tf.errors.DeadlineExceededError):
                session.run(stuck, options=tf.RunOptions(timeout_in_ms=20))
        gate.set()
        assert session.run(batch).tolist() == [0, 1, 2]


def test_ctrl_c_does_not_end_the_data():
    def interrupted():
        yield 0
        signal.raise_signal(signal.SIGINT)
        yield from (1, 2)

    element = next_of(Dataset.from_generator(interrupted, tf.int32).batch(2))
    with tf.Session() as session:
        with pytest.raises(KeyboardInterrupt):
            session.run(element)
        assert [session.run(element).tolist() for _ in range(2)] == [[0, 1], [2]]


def test_a_crash_is_not_taken_for_the_end():
    def exiting():
        yield sys.exit()

    element = next_of(Dataset.from_generator(exiting, tf.int32))
    with tf.Session() as session:
        with pytest.raises(SystemExit):
            session.run(element)
        with pytest.raises(tf.errors.FailedPreconditionError, match="lost its place"):
            session.run(element)


def test_prefetching_ends_with_its_session():
    finished = threading.Event()

    def endless():
        try:
            yield from itertools.count()
        finally:
            finished.set()

    before = set(threading.enumerate())
    with tf.Session() as session:
        session.run(next_of(Dataset.from_generator(endless, tf.int64).prefetch(2).prefetch(2)))
        started = [t for t in set(threading.enumerate()) - before if "prefetch" in t.name]
    assert finished.wait(10)
    for thread in started:
        thread.join(10)
        assert not thread.is_alive()


def test_a_stuck_prefetch_does_not_keep_the_process_alive():
    program = """if True:
        import time
        from headrace import tf
        naps = (time.sleep(n) or n for n in (0, 999))
        stuck = tf.data.Dataset.from_generator(lambda: naps, tf.int32)
        tf.Session().run(stuck.prefetch(2).make_one_shot_iterator().get_next())
    """
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(count):
        path = write_records(tmp_path / str(count), [bytes(4096)] * count)
        records = tf.data.TFRecordDataset(path).map(lambda r: tf.decode_raw(r, tf.int32))
        total = records.shuffle(100).batch(32).reduce(0, lambda n, batch: n + tf.shape(batch)[0])
        with tf.Session() as session:
            tracemalloc.start()
            try:
                assert session.run(total) == count
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    assert peak(6000) < 1.2 * peak(1500)


def test_a_file_cache_is_kept_only_when_whole(tmp_path, read):
    passes = []

    def rows():
        passes.append(None)
        return [([b"ab"] * size, size) for size in (2, 0, 1)]

    def cached():
        dataset = Dataset.from_generator(rows, (tf.string, tf.int32)).shuffle(9, 1)
        return dataset.cache(tmp_path / "cache")

    assert len(read(cached().take(1))) == 1
    assert not list(tmp_path.iterdir())
    for _ in range(2):
        found = sorted((size, words.tolist()) for words, size in read(cached()))
        assert found == [(0, []), (1, [b"ab"]), (2, [b"ab", b"ab"])]
    assert len(passes) == 2
    assert "another dataset" in first_error(Dataset.range(2).cache(tmp_path / "cache")).message


def test_records_are_written_and_read_compressed(tmp_path, read):
    writer = experimental.TFRecordWriter(tmp_path / "a.gz", "GZIP")
    with tf.Session() as session:
        session.run(writer.write(Dataset.range(3).map(tf.as_string)))
    assert read(tf.data.TFRecordDataset(tmp_path / "a.gz", "GZIP")) == [b"0", b"1", b"2"]
    assert "GZIP" in first_error(tf.data.TFRecordDataset(tmp_path / "a.gz")).message


def test_sql(tmp_path, read):
    with contextlib.closing(sqlite3.connect(tmp_path / "db")) as connection:
        connection.executescript("create table t (a, b); insert into t values ('x', 1.5), (2, 3);")
    rows = experimental.SqlDataset(
        "sqlite", tmp_path / "db", "select * from t", (tf.string, tf.float64)
    )
    assert read(rows) == [(b"x", 1.5), (b"2", 3.0)]


@pytest.mark.parametrize("initial", [None, [0.9, 0.1]])
def test_rejection_resampling_reaches_its_target(read, initial):
    skewed = Dataset.range(800).map(lambda n: tf.cast(tf.equal(n % 10, 0), tf.int32))
    resample = experimental.rejection_resample(lambda label: label, [0.5, 0.5], initial, seed=1)
    ((labels, _),) = read(skewed.apply(resample).batch(800))
    assert 0.4 < labels.mean() < 0.6


def test_options_merge_along_a_pipeline():
    first, second = tf.data.Options(), tf.data.Options()
    first.experimental_optimization.autotune, second.experimental_deterministic = False, False
    options = Dataset.range(1).with_options(first).repeat().with_options(second).options()
    assert options == first.merge(second) != first
    second.experimental_optimization.autotune = True
    with pytest.raises(ValueError, match="Cannot merge incompatible values"):
        first.merge(second)
    with pytest.raises(AttributeError, match="experimental_deterministic"):
        first.deterministic = True


def test_a_loop_trains_on_an_iterator_and_its_graph_can_be_saved(executor, tmp_path):
    iterator = Dataset.range(20).map(tf.to_float).batch(2).make_one_shot_iterator()
    total = tf.Variable(0.0)

    def step(count):
        with tf.control_dependencies([total.assign_add(tf.reduce_sum(iterator.get_next()))]):
            return count + 1

    loop = tf.while_loop(lambda count: count < 3, step, [0])
    with tf.Session() as session:
        session.run(total.initializer)
        session.run(loop)
        assert session.run(total) == sum(range(6))
        tf.train.Saver().save(session, str(tmp_path / "model"))
    assert "OneShotIterator" in {node.op for node in session.graph_def.node}
