import contextlib
import functools
import gzip
import struct
import tempfile
import zlib
from collections import namedtuple
from pathlib import Path
from unittest import mock

import numpy as np
from google.protobuf.message import DecodeError

from fuzzing.mutation import mutate_bytes, mutating
from headrace import tf
from headrace.cluster import wire
from headrace.cluster.records import Malformed
from headrace.formats import table

Target = namedtuple("Target", "run seeds mutate")
TARGETS = {}
#: Enough rows or records for the parsers that work on a whole batch.
BATCH = 64


def target(seeds, mutate=mutate_bytes):
    def register(run):
        TARGETS[run.__name__] = Target(run, seeds, mutate)
        return run

    return register


def or_error(function, *arguments):
    try:
        return function(*arguments)
    except tf.errors.InternalError:
        raise
    except tf.errors.OpError:
        return None


def assert_one_like_many(run, item, may_skip_damage=False):
    """A batch takes a faster route than one item does, and must come to the same."""
    one, many = or_error(run, [item]), or_error(run, [item] * BATCH)
    if one is None and may_skip_damage:
        return
    assert (one is None) == (many is None)
    for alone, together in zip(one or (), many or (), strict=True):
        np.testing.assert_array_equal(alone, together[: len(alone)], strict=True)


@functools.cache
def checkpoint_files(version):
    with tempfile.TemporaryDirectory() as folder, tf.Graph().as_default():
        tf.Variable([b"one", b""], name="words")
        tf.Variable(7, name="step")
        parts = tf.fixed_size_partitioner(2)
        tf.get_variable("table", [4, 2], initializer=tf.ones_initializer(), partitioner=parts)
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            saver = tf.train.Saver(write_version=version)
            saver.save(session, f"{folder}/model", write_meta_graph=False, write_state=False)
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def read_checkpoint(version, name, data, folder):
    for each, content in (checkpoint_files(version) | {name: data}).items():
        (folder / each).write_bytes(content)

    def read():
        reader = tf.train.NewCheckpointReader(str(folder / "model"))
        reader.debug_string()
        for key in reader.get_variable_to_shape_map():
            or_error(reader.get_tensor, key)

    with mock.patch.object(table, "masked_crc", lambda _: mock.ANY):  # or nothing would get past it
        or_error(read)


@target(lambda: [checkpoint_files(2)["model.index"]])
def checkpoint(data, folder):
    read_checkpoint(2, "model.index", data, folder)


@target(lambda: [checkpoint_files(1)["model"]])
def checkpoint_v1(data, folder):
    read_checkpoint(1, "model", data, folder)


def record_files():
    with tempfile.TemporaryDirectory() as folder:
        with tf.io.TFRecordWriter(f"{folder}/records") as writer:
            for record in b"one", b"", b"three" * 40:
                writer.write(record)
        content = Path(folder, "records").read_bytes()
    return [content, gzip.compress(content, mtime=0), zlib.compress(content)]


@target(record_files)
def records(data, folder):
    (folder / "records").write_bytes(data)
    for compression in "", "GZIP", "ZLIB":
        options = tf.io.TFRecordOptions(compression)
        or_error(list, tf.io.tf_record_iterator(str(folder / "records"), options))


def features():
    return {
        "words": tf.train.Feature(bytes_list={"value": [b"a", b"bc"]}),
        "floats": tf.train.Feature(float_list={"value": [1.5, -2]}),
        "ids": tf.train.Feature(int64_list={"value": [1, -1, 300]}),
    }


@functools.cache
def example_parsers():
    with tf.Graph().as_default():
        given = tf.placeholder(tf.string, [None])
        spec = {
            "words": tf.VarLenFeature(tf.string),
            "floats": tf.FixedLenFeature([2], tf.float32, [0, 0]),
            "ids": tf.FixedLenSequenceFeature([], tf.int64, allow_missing=True),
        }
        found = tf.parse_example(given, spec)
        steps = tf.parse_single_sequence_example(
            given[0], {"floats": spec["floats"]}, {key: spec[key] for key in ("words", "ids")}
        )
        flat = [found["words"].indices, found["words"].values, found["floats"], found["ids"]]
        return [tf.Session().make_callable(fetches, [given]) for fetches in (flat, steps)]


@target(lambda: [tf.train.Example(features={"feature": features()}).SerializeToString()])
def example(data, folder):
    """Like TensorFlow's, the parser of a batch does not look inside the features that it skips."""
    assert_one_like_many(example_parsers()[0], data, may_skip_damage=True)


def sequence_examples():
    lists = {key: {"feature": [feature] * 2} for key, feature in features().items()}
    message = tf.train.SequenceExample(
        context={"feature": features()}, feature_lists={"feature_list": lists}
    )
    return [message.SerializeToString()]


@target(sequence_examples)
def sequence_example(data, folder):
    or_error(example_parsers()[1], [data])


@functools.cache
def csv_parsers():
    with tf.Graph().as_default():
        rows, path = tf.placeholder(tf.string, [None]), tf.placeholder(tf.string, [])
        session, kinds = tf.Session(), ([[0.0], [0], [""]], [[0.0], [0], np.zeros(1, np.int64)])
        dataset = tf.data.experimental.CsvDataset(path, kinds[0], header=True).batch(1 << 20)
        return (
            [session.make_callable(tf.decode_csv(rows, kind), [rows]) for kind in kinds],
            session.make_callable(dataset.reduce(0, lambda count, _: count + 1), [path]),
        )


@target(
    lambda: [b"1.5,2,3", b'-1e3,+4,"a ""b"""', b'a,b,c\r\n1,2,"x\ny"\r\n', "1,2,3".encode("utf16")]
)
def csv(data, folder):
    row_parsers, file_parser = csv_parsers()
    for parser in row_parsers:
        assert_one_like_many(parser, data)
    (folder / "rows.csv").write_bytes(data)
    or_error(file_parser, str(folder / "rows.csv"))


def graph_defs():
    def dense(x):
        tf.train.AdamOptimizer().minimize(tf.reduce_sum(tf.layers.dense(x, 2)))

    def control(x):
        y = tf.scan(lambda a, b: tf.cond(a[0] > 0, lambda: a * b, lambda: b), x)
        tf.reduce_sum(y)

    def images(x):
        y = tf.nn.conv2d(tf.reshape(x, [-1, 2, 2, 1]), tf.ones([1, 1, 1, 2]), [1] * 4, "SAME")
        y = tf.pad(tf.nn.max_pool(y, [1, 2, 2, 1], [1] * 4, "VALID")[:, 0], [[0, 1]] * 3)
        tf.concat(tf.split(tf.transpose(y, [2, 0, 1]), 3), 1)

    def functions(x):
        dataset = tf.data.Dataset.from_tensor_slices(x).map(lambda row: row + 1).batch(2)
        tf.data.make_initializable_iterator(dataset).get_next()
        tf.FIFOQueue(2, [tf.string], [()]).enqueue(tf.as_string(x[0, 0]))

    for build in dense, control, images, functions:
        with tf.Graph().as_default() as graph:
            build(tf.placeholder(tf.float32, [None, 4]))
        yield graph.as_graph_def().SerializeToString(deterministic=True)


@target(graph_defs, mutating(tf.GraphDef))
def graph_def(data, folder):
    """The graph is never run: it might write anywhere."""
    with tf.Graph().as_default(), contextlib.suppress(DecodeError, ValueError):
        or_error(tf.import_graph_def, tf.GraphDef.FromString(data))


def cluster_messages():
    yield wire.encode(["run", 0, [np.arange(3), np.ones((2, 9)).T, np.array([b"a"], object)], True])
    yield wire.encode([(tf.int32, np.float32(1)), tf.ConfigProto(), {"text": None}])
    yield b"w" + struct.pack("<I", 0)


@target(cluster_messages)
def cluster_message(data, folder):
    with contextlib.suppress(Malformed):
        parts = wire.split(data)
        assert parts
        assert sum(map(len, parts)) < len(data)
        wire.decode(data)
