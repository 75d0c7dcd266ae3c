"""Queues, readers, input producers and batches."""

import os
import tempfile

import numpy as np
from oracle import freeform


def outcome(tf, session, fetches):
    try:
        return session.run(fetches, options=tf.RunOptions(timeout_in_ms=50))
    except tf.errors.OpError as error:
        return type(error).__name__


def described(tf, tensors):
    return [(t.name, str(t.shape), t.dtype.name) for t in tf.nest.flatten(tensors)]


def drained(tf, fetches):
    """All that a pipeline gives, and the names that its runners and summaries have."""
    results = []
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        coordinator = tf.train.Coordinator()
        tf.train.start_queue_runners(session, coordinator)
        try:
            while True:
                results.append(session.run(fetches))
        except tf.errors.OutOfRangeError:
            coordinator.request_stop()
            coordinator.join()
    keys = ["queue_runners", "summaries", "local_variables"]
    return results, [[item.name for item in tf.get_collection(key)] for key in keys]


@freeform("fifo")
def _(tf):
    queue = tf.FIFOQueue(4, [tf.int32, tf.string], [[2], []], names=["n", "s"])
    fill = queue.enqueue_many({"n": [[1, 2], [3, 4], [5, 6]], "s": ["a", "b", "c"]})
    one = queue.enqueue({"n": [7, 8], "s": "d"})
    taking = [queue.dequeue(), queue.dequeue_many(2), queue.dequeue_up_to(2), queue.dequeue_many(0)]
    steps = [fill, one, one, queue.size(), taking[0], queue.is_closed(), queue.close(), one]
    steps += [queue.is_closed(), taking[1], taking[1], taking[2], taking[2], taking[0], taking[3]]
    with tf.Session() as session:
        return described(tf, taking), [outcome(tf, session, step) for step in steps]


@freeform("shuffle/seeded")
def _(tf):
    queue = tf.RandomShuffleQueue(20, 3, tf.int32, [[]], seed=5)
    steps = [queue.enqueue_many([np.arange(10)]), queue.dequeue_many(6), queue.dequeue()]
    steps += [queue.dequeue(), queue.close(), queue.dequeue_up_to(5)]
    with tf.Session() as session:
        return [outcome(tf, session, step) for step in steps]


@freeform("priority")
def _(tf):
    queue = tf.PriorityQueue(9, [tf.string], [[]])
    with tf.Session() as session:
        session.run(queue.enqueue_many([[3, -1, 2], ["c", "a", "b"]]))
        return session.run(queue.dequeue()), session.run(queue.dequeue_many(2))


@freeform("padding")
def _(tf):
    queue = tf.PaddingFIFOQueue(9, [tf.float32, tf.string], [[None, 2], [None]])
    loose = tf.placeholder_with_default([[1.0]], None)
    steps = [queue.enqueue([np.ones((n, 2), "f"), ["a"] * (3 - n)]) for n in (1, 2)]
    steps += [queue.enqueue([loose, ["b"]]), queue.dequeue_many(2), queue.dequeue_many(0)]
    with tf.Session() as session:
        return [outcome(tf, session, step) for step in steps]


@freeform("shared_and_selected")
def _(tf):
    first, same, larger = (tf.FIFOQueue(n, tf.int32, shared_name="q") for n in (2, 2, 3))
    chosen = tf.QueueBase.from_list(1, [tf.FIFOQueue(1, tf.int32), same])
    steps = [first.enqueue(4), same.size(), larger.size(), chosen.dequeue(), same.dequeue_many(1)]
    with tf.Session() as session:
        return [outcome(tf, session, step) for step in steps]


@freeform("staging")
def _(tf):
    area = tf.contrib.staging.StagingArea([tf.int32], [[]])
    steps = [
        area.put([tf.constant(1)]),
        area.put([tf.constant(2)]),
        area.peek(1),
        area.get(),
        area.size(),
        area.clear(),
    ]
    with tf.Session() as session:
        return [outcome(tf, session, step) for step in [*steps, area.size()]]


@freeform("readers")
def _(tf):
    seen = []
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        text, packed = os.path.join(folder, "text"), os.path.join(folder, "packed")
        session.run(tf.write_file(text, "head\r\na\n\nb\rc\nend"))
        options = tf.io.TFRecordOptions("GZIP")
        with tf.io.TFRecordWriter(packed, options) as writer:
            for record in [b"x", b"", b"yz"]:
                writer.write(record)
        for reader, path in [
            (tf.TextLineReader(1), text),
            (tf.FixedLengthRecordReader(3, 2, 2), text),
            (tf.FixedLengthRecordReader(4, 1, 0, 5), text),
            (tf.WholeFileReader(), text),
            (tf.TFRecordReader(options=options), packed),
        ]:
            names = tf.FIFOQueue(2, tf.string)
            session.run(names.enqueue_many([[path, path]]))
            session.run(names.close())
            counts = [reader.num_records_produced(), reader.num_work_units_completed()]
            for read in [reader.read(names), *[reader.read_up_to(names, 9)] * 3]:
                got = outcome(tf, session, list(read))
                if not isinstance(got, str):
                    got = [key[len(folder) :] for key in np.ravel(got[0])], got[1]
                seen.append((got, session.run(counts)))
    return seen


@freeform("producers")
def _(tf):
    words = tf.train.string_input_producer(["a", "b", "c"], 2, seed=3).dequeue()
    number = tf.train.range_input_producer(3, 2, shuffle=False).dequeue()
    row = tf.train.slice_input_producer([np.eye(3), [4, 5, 6]], 2, seed=1)
    return described(tf, [words, number, row]), drained(tf, [words, number, row])


def counted(tf, limit=7):
    return tf.train.range_input_producer(limit, 1, shuffle=False).dequeue()


@freeform("batch/dictionary")
def _(tf):
    n = counted(tf)
    batch = tf.train.batch({"n": n, "square": [n * n]}, 3)
    return described(tf, batch), drained(tf, batch)


@freeform("batch/padded")
def _(tf):
    batch = tf.train.batch(
        [tf.range(counted(tf))], 3, dynamic_pad=True, allow_smaller_final_batch=True
    )
    return described(tf, batch), drained(tf, batch)


@freeform("batch/sparse")
def _(tf):
    n = tf.cast(counted(tf, 4), tf.int64)
    batch = tf.train.batch([n, tf.SparseTensor([[n]], [1.5], [n + 1])], 2)
    return drained(tf, [batch[0], batch[1].indices, batch[1].values, batch[1].dense_shape])


@freeform("batch/filtered")
def _(tf):
    n, rows = counted(tf), counted(tf, 3) + tf.range(4)
    odd = tf.train.maybe_batch([n], tf.equal(n % 2, 1), 1)
    return drained(tf, [odd, tf.train.maybe_batch([rows], rows > 1, 3, enqueue_many=True)])


@freeform("batch/shuffled_join")
def _(tf):
    sources = [[counted(tf)], [counted(tf) + 10]]
    batch = tf.train.shuffle_batch_join(sources, 4, 9, 4, allow_smaller_final_batch=True)
    results, names = drained(tf, batch)
    return described(tf, batch), np.sort(np.concatenate(results)), names


@freeform("buckets")
def _(tf):
    n = counted(tf)
    batch = tf.contrib.training.bucket_by_sequence_length(
        n, [tf.range(n)], 2, [3], dynamic_pad=True, allow_smaller_final_batch=True
    )
    return sorted(drained(tf, batch)[0], key=lambda result: result[0][0])
