"""Writes the files that test_files.py opens. A release's archive is written once, by that release.

    git worktree add RELEASE 0d9df60
    PYTHONPATH=RELEASE/src python -m headrace run write.py 0d9df60.zip PYTHON_WITH_TENSORFLOW

TensorFlow 1.15.5 builds two of the graphs, since importing its gradients makes ops of their own.
"""

import importlib
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile

import numpy as np
import tensorflow as tf


def recurrent_model():
    """`loss_of` in test_files.py is the same in NumPy."""
    ids = tf.placeholder(tf.int32, [None], "ids")
    table = tf.Variable(np.linspace(-1, 1, 8).reshape(4, 2), name="table")
    weights = tf.Variable(np.array([0.5, -0.3]), name="weights", use_resource=True)
    scales = tf.Variable(np.array([1.0, 0.8, 0.6]), name="scales", use_resource=True)
    inputs = tf.TensorArray(tf.float64, 3, clear_after_read=False).unstack(scales)
    factors = weights.read_value() if tf.control_flow_v2_enabled() else weights

    def body(i, state, states):
        mixed = state * factors + tf.gather(table, ids[i]) * inputs.read(i)
        state = tf.cond(tf.equal(i, 1), lambda: tf.sin(mixed), lambda: tf.tanh(mixed))
        return i + 1, state, states.write(i, state)

    start = 0, tf.zeros([2], tf.float64), tf.TensorArray(tf.float64, 0, dynamic_size=True)
    _, _, states = tf.while_loop(lambda i, *_: i < tf.size(ids), body, start)
    pieces = tf.TensorArray(tf.float64, 2, infer_shape=False).split(scales, [1, 2])
    loss = tf.reduce_sum(states.stack() ** 2) + tf.reduce_sum(states.concat())
    loss = tf.add(loss, tf.reduce_sum(pieces.read(0)) + tf.reduce_sum(pieces.read(1) ** 2), "loss")
    gradients = tf.gradients(loss, [table, weights, scales])
    adam = tf.train.AdamOptimizer(0.1).apply_gradients([(gradients[0], table)])
    with tf.control_dependencies([tf.convert_to_tensor(g) for g in gradients]):
        momentum = tf.train.MomentumOptimizer(0.1, 0.9).apply_gradients(
            zip(gradients[1:], [weights, scales]), tf.train.create_global_step()
        )
    tf.group(adam, momentum, name="train")
    return tf.train.Saver(save_relative_paths=True)


def write_trained(name, saver):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(2):
            session.run("train", {"ids:0": [2, 0, 2]})
        saver.save(session, name + "/model", 2)
        tf.train.write_graph(session.graph, name, "graph.pb", as_text=False)


def datasets():
    """Each op whose export has an attribute of Headrace's own, and those that hold functions."""
    data, scale = tf.data.Dataset, tf.Variable(np.int64(10), name="scale", use_resource=True)
    sparse = tf.SparseTensor([[0, 1], [1, 0]], [5, 6], [2, 2])
    path = tf.placeholder(tf.string, [], "path")
    return {
        "mapped": data.range(5).filter(lambda n: n > 1).map(lambda n: n * scale).batch(3),
        "sparse": data.from_tensor_slices(sparse).batch(2).unbatch().map(tf.sparse.to_dense),
        "slices": data.from_sparse_tensor_slices(sparse).map(lambda at, values, shape: values),
        "padded": data.range(1, 3).map(tf.range).padded_batch(2, [None]),
        "windows": data.range(4).window(2).flat_map(lambda window: window.batch(2)),
        "sliding": data.range(3).apply(tf.contrib.data.sliding_window_batch(2)),
        "single": data.from_tensors(["a", "b"]),
        "lines": tf.data.TextLineDataset(path + "/rows.csv"),
        "csv": tf.data.experimental.CsvDataset(path + "/rows.csv", [0, 0]).map(tf.add),
        "fixed": tf.data.FixedLengthRecordDataset(path + "/rows.csv", 4),
        "records": tf.data.TFRecordDataset(path + "/rows.tfrecord"),
    }


def write_saved_model():
    with open("words.txt", "w") as file:
        file.write("weir\nsluice\n")
    with open("rows.csv", "w") as file:
        file.write("1,2\n3,4\n")
    with tf.python_io.TFRecordWriter("rows.tfrecord") as writer:
        writer.write(b"one")
    words, doubles = tf.placeholder(tf.string, [None]), tf.placeholder(tf.bool, [])
    ids = tf.contrib.lookup.index_table_from_file("words.txt", default_value=2).lookup(words)
    prices = tf.gather(tf.Variable([1.0, 2.0, 4.0]), ids)
    factor = tf.Variable(2.0, use_resource=True)
    totals = tf.scan(tf.add, tf.cond(doubles, lambda: prices * factor, lambda: prices))
    column = tf.feature_column.embedding_column(
        tf.feature_column.categorical_column_with_vocabulary_list("words", ["sluice", "weir"]),
        1,
        initializer=tf.constant_initializer([[7.0], [9.0]]),
    )
    embedded = tf.feature_column.input_layer({"words": words}, [column])
    for name, dataset in datasets().items():
        iterator = tf.data.make_initializable_iterator(dataset)
        tf.group(iterator.initializer, name="start_" + name)
        tf.identity(iterator.get_next(), "next_" + name)
    signature = tf.saved_model.predict_signature_def(
        {"words": words, "doubles": doubles}, {"totals": totals, "embedded": embedded}
    )
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        builder = tf.saved_model.Builder("saved_model")
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": signature},
            tf.get_collection(tf.GraphKeys.ASSET_FILEPATHS),
            main_op=tf.tables_initializer(),
        )
        builder.save()
    os.remove("words.txt")


def write_cache():
    def element(n):
        sparse = tf.SparseTensor([[n]], [tf.cast(n, tf.float32) / 2], [3])
        return {"word": tf.as_string(n) + "é", "range": tf.range(n), "sparse": sparse, "n": n}

    dataset = tf.data.Dataset.range(3).map(element).cache("elements")
    tf.Session().run(dataset.reduce(0, lambda count, _: count + 1))


def values():
    columns, old_columns = tf.feature_column, tf.contrib.layers
    word = columns.categorical_column_with_vocabulary_list("word", ["a", "b"])
    bucket = columns.bucketized_column(columns.numeric_column("size"), [1.0])
    mnist = importlib.import_module("tensorflow.contrib.learn.python.learn.datasets.mnist")
    base = importlib.import_module("tensorflow.contrib.learn.python.learn.datasets.base")
    digits = mnist.DataSet(np.full((2, 2, 2, 1), 255, np.uint8), np.array([3, 4]))
    return {
        "hparams": tf.contrib.training.HParams(rate=0.5, sizes=[1, 2], name="x"),
        "shape": tf.TensorShape([1, None]),
        "dtype": tf.float16,
        "spec": tf.TensorSpec([2], tf.int32),
        "sparse": tf.SparseTensorValue([[0]], [1], [2]),
        "slices": tf.Session().run(tf.IndexedSlices(tf.ones([1]), tf.constant([3]))),
        "state": tf.nn.rnn_cell.LSTMStateTuple(1, 2),
        "configs": [
            tf.estimator.RunConfig("model", 7),
            tf.contrib.learn.RunConfig(model_dir="model", tf_random_seed=7),
            tf.contrib.tpu.RunConfig(model_dir="model", tf_random_seed=7),
        ],
        "columns": [
            bucket,
            columns.indicator_column(word),
            columns.embedding_column(word, 1, initializer=tf.constant_initializer([[7.0], [9.0]])),
        ],
        "wide_columns": [
            columns.crossed_column([word, bucket], 5),
            columns.weighted_categorical_column(word, "size"),
            columns.categorical_column_with_hash_bucket("word", 3),
        ],
        "old_columns": [
            old_columns.real_valued_column("size"),
            old_columns.one_hot_column(old_columns.sparse_column_with_keys("word", ["a", "b"])),
        ],
        "features": {"a": tf.FixedLenFeature([], tf.int64), "b": tf.VarLenFeature(tf.string)},
        "mnist": base.Datasets(digits, None, None),
        "protos": [tf.ConfigProto(gpu_options={"allow_growth": True}), tf.Summary.Value(tag="a")],
        "cluster": tf.train.ClusterSpec({"ps": ["localhost:1"]}),
        "error": tf.errors.NotFoundError(None, None, "gone"),
        "optimizer": tf.train.MomentumOptimizer(0.5, 0.9),
        "regularizer": tf.keras.regularizers.l2(0.5),
        "reuse": tf.AUTO_REUSE,
    }


def public_names():
    """A public name of each class and function, with what a pickle of it says."""
    found, modules = {}, [("tf", tf)]
    for path, module in modules:
        for name in getattr(module, "__all__", ()):
            value = getattr(module, name)
            if isinstance(value, type(tf)):
                is_new = all(value is not seen for _, seen in modules)
                if is_new and value.__name__.startswith("headrace."):
                    modules.append((path + "." + name, value))
            elif str(getattr(value, "__module__", "")).startswith("headrace."):
                place = value.__module__, getattr(value, "__qualname__", "")
                if getattr(sys.modules.get(place[0]), place[1], None) is value:
                    found.setdefault(" ".join(place), path + "." + name)
    return found


def write_all(tensorflow_python, script):
    for name in ("imported", "imported_v2"):
        subprocess.run([tensorflow_python, script, name], check=True)
        with tf.Graph().as_default():
            write_trained(name, tf.train.import_meta_graph("theirs.meta"))
        os.remove("theirs.meta")
    for write in (lambda: write_trained("own", recurrent_model()), write_saved_model, write_cache):
        with tf.Graph().as_default():
            write()
    processor = tf.contrib.learn.preprocessing.VocabularyProcessor(3)
    processor.fit(["the weir", "the sluice"]).save("vocabulary")
    with open("values.pickle", "wb") as file:
        pickle.dump({name: pickle.dumps(value) for name, value in values().items()}, file)
    with open("names.json", "w") as file:
        json.dump(public_names(), file)


if sys.argv[1].endswith(".zip"):
    archive, script = os.path.abspath(sys.argv[1][:-4]), os.path.abspath(__file__)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_all(sys.argv[2], script)
        shutil.make_archive(archive, "zip")
else:
    if sys.argv[1].endswith("v2"):
        tf.enable_control_flow_v2()
    recurrent_model().export_meta_graph("theirs.meta")
