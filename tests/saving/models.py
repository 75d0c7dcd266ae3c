"""Two models in every kind of file, for Headrace and TensorFlow 1.15.5 to write and to read.

Each function is handed `tf`. `make exchange` runs both sides. With `tests` on the Python path,

    python -m saving.models write FOLDER        # or check, under either's interpreter
    python -m saving.models record tests/saving/from_tensorflow.zip
"""

import glob
import json
import os
import re
import sys
import tempfile
import zipfile

import numpy as np
from saving import programs

RANDOM = np.random.RandomState(0)
WORDS = ["dog", "?", "cat"]


def convolutional(tf):
    """Batch norm under a `training` placeholder."""
    x = tf.placeholder(tf.float32, [None, 5, 5, 1], "x")
    training = tf.placeholder(tf.bool, [], "training")
    net = tf.layers.conv2d(x, 2, 2, use_bias=False)
    net = tf.layers.batch_normalization(net, momentum=0.5, training=training)
    return tf.layers.dense(tf.layers.flatten(tf.layers.max_pooling2d(tf.nn.relu(net), 2, 2)), 2)


def recurrent(tf):
    """`dynamic_rnn` over sequences of several lengths, with resource variables."""
    x = tf.placeholder(tf.float32, [None, None, 2], "x")
    tf.placeholder(tf.bool, [], "training")
    with tf.variable_scope("model", use_resource=True):
        lengths = tf.range(tf.shape(x)[0]) + 2
        cell = tf.nn.rnn_cell.BasicRNNCell(2)
        outputs, state = tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32)
        return tf.reduce_mean(outputs, 1) + state


MODELS = {convolutional: RANDOM.randn(3, 5, 5, 1), recurrent: RANDOM.randn(3, 4, 2)}


def build(tf, model, trains=True):
    y = tf.identity(model(tf), "y")
    if trains:
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            step = tf.train.MomentumOptimizer(0.05, 0.9).minimize(tf.nn.l2_loss(y - 1))
        assert tf.get_collection("train_op") == [step]
    return y


def predict(session, model, scope=""):
    feeds = {scope + "x:0": MODELS[model]}
    if model is convolutional:
        feeds[scope + "training:0"] = False
    return session.run(scope + "y:0", feeds).tolist()


def train(session, model):
    for _ in range(2):
        session.run(
            session.graph.get_collection("train_op"), {"x:0": MODELS[model], "training:0": True}
        )
    return predict(session, model)


def new_session(tf):
    return tf.Session(graph=tf.Graph())


def write(tf, folder, model):
    def path(name):
        return os.path.join(folder, name)

    with new_session(tf) as session:
        y = build(tf, model)
        session.run(tf.global_variables_initializer())
        train(session, model)
        expected = {"now": predict(session, model)}
        graph_def = session.graph.as_graph_def()
        frozen = tf.graph_util.convert_variables_to_constants(session, graph_def, ["y"])
        tf.train.write_graph(frozen, folder, "frozen.pb", as_text=False)
        tf.train.write_graph(frozen, folder, "frozen.pbtxt")
        tf.train.Saver().save(session, path("v2"), write_state=False)
        old = tf.train.Saver(write_version=1)
        old.save(session, path("v1"), write_state=False)
        tf.train.Saver(write_version=1, sharded=True).save(session, path("sharded/v1"))
        inputs = {name: session.graph.get_tensor_by_name(name + ":0") for name in ("x", "training")}
        tf.saved_model.simple_save(session, path("trained"), inputs, {"y": y})
        with tf.summary.FileWriter(path("events")) as writer:
            summary = tf.summary.scalar("mean", tf.reduce_mean(expected["now"]))
            writer.add_summary(session.run(summary), 7)
        expected["later"] = train(session, model)
    with new_session(tf) as session:
        y = build(tf, model, trains=False)
        tf.train.Saver().restore(session, path("v2"))
        with open(path("words.txt"), "w") as words:
            words.write("cat\ndog\n")
        kinds = (
            tf.string,
            tf.lookup.TextFileIndex.WHOLE_LINE,
            tf.int64,
            tf.lookup.TextFileIndex.LINE_NUMBER,
        )
        table = tf.lookup.StaticHashTable(
            tf.lookup.TextFileInitializer(path("words.txt"), *kinds), -1
        )
        words = tf.placeholder(tf.string, [None], "words")
        outputs = {"y": y, "ids": table.lookup(words)}
        inputs = {
            name: session.graph.get_tensor_by_name(name + ":0")
            for name in ("x", "training", "words")
        }
        tf.saved_model.simple_save(
            session, path("served"), inputs, outputs, tf.tables_initializer()
        )
        os.remove(path("words.txt"))
    with open(path("expected.json"), "w") as stream:
        json.dump(expected, stream)


def assert_gives(found, folder, when):
    with open(os.path.join(folder, "expected.json")) as stream:
        np.testing.assert_allclose(found, json.load(stream)[when], rtol=1e-4, atol=1e-5)


def check_checkpoint(tf, folder, model, name):
    prefix = os.path.join(folder, name)
    with new_session(tf) as session:
        build(tf, model)
        tf.train.Saver().restore(
            session, tf.train.latest_checkpoint(prefix) if name == "sharded" else prefix
        )
        assert_gives(predict(session, model), folder, "now")
        assert_gives(train(session, model), folder, "later")


def check_meta_graph(tf, folder, model, name, trains=True):
    prefix = os.path.join(folder, name)
    with new_session(tf) as session:
        tf.train.import_meta_graph(prefix + ".meta").restore(session, prefix)
        assert_gives(predict(session, model), folder, "now")
        if trains:
            assert_gives(train(session, model), folder, "later")


def check_frozen(tf, folder, model, name):
    from google.protobuf import text_format

    with open(os.path.join(folder, name), "rb") as stream:
        content, graph_def = stream.read(), tf.GraphDef()
    if name.endswith("txt"):
        text_format.Merge(content.decode(), graph_def)
    else:
        graph_def.ParseFromString(content)
    with new_session(tf) as session:
        tf.import_graph_def(graph_def)
        assert_gives(predict(session, model, "import/"), folder, "now")


def check_saved_model(tf, folder, model, name):
    with new_session(tf) as session:
        loaded = tf.saved_model.loader.load(session, ["serve"], os.path.join(folder, name))
        signature = loaded.signature_def["serving_default"]
        feeds = {
            signature.inputs["x"].name: MODELS[model],
            signature.inputs["training"].name: False,
        }
        assert_gives(session.run(signature.outputs["y"].name, feeds), folder, "now")
        if name == "served":
            ids = session.run(
                signature.outputs["ids"].name, {signature.inputs["words"].name: WORDS}
            )
            assert ids.tolist() == [1, -1, 0]


def check_events(tf, folder, model, name):
    (path,) = (entry.path for entry in os.scandir(os.path.join(folder, name)))
    (event,) = [event for event in tf.train.summary_iterator(path) if event.summary.value]
    with open(os.path.join(folder, "expected.json")) as stream:
        mean = np.mean(json.load(stream)["now"])
    assert event.step == 7 and abs(event.summary.value[0].simple_value - mean) < 1e-5


FILES = [
    (check_checkpoint, "v2"), (check_checkpoint, "v1"), (check_checkpoint, "sharded"),
    (check_meta_graph, "v2"), (check_meta_graph, "v1"), (check_frozen, "frozen.pb"),
    (check_frozen, "frozen.pbtxt"), (check_saved_model, "served"), (check_saved_model, "trained"),
    (check_events, "events"),
]  # fmt: skip


def write_all(tf, root):
    for model in MODELS:
        os.makedirs(os.path.join(root, model.__name__, "sharded"))
        write(tf, os.path.join(root, model.__name__), model)
    for program in programs.PROGRAMS:
        programs.write(tf, root, program)


def check_all(tf, root):
    is_tensorflow = "headrace" not in tf.__git_version__
    reader = "TensorFlow" if is_tensorflow else "Headrace"
    for model in MODELS:
        for check, name in FILES:
            # Headrace's gradient of a loop holds ops of its own.
            stops = is_tensorflow and model is recurrent and check is check_meta_graph
            check(tf, os.path.join(root, model.__name__), model, name, *[False] * stops)
            print(f"{reader} read {model.__name__} {check.__name__[6:]} {name}")
    for program in programs.PROGRAMS:
        if not (is_tensorflow and program in programs.TRAINING):
            programs.check(tf, root, program)
            print(f"{reader} ran {program.__name__}")


def record(tf, archive):
    """Keep TensorFlow's files for the ordinary tests, with nothing in them of this machine."""
    archive = os.path.abspath(archive)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_all(tf, ".")
        programs.write_objects(tf, ".")
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_LZMA) as files:
            for path in sorted(glob.glob("**", recursive=True)):
                if os.path.isfile(path):
                    files.write(path, re.sub(r"tfevents\..*", "tfevents", path))


if __name__ == "__main__":
    import tensorflow

    tensorflow.logging.set_verbosity(tensorflow.logging.ERROR)
    {"write": write_all, "check": check_all, "record": record}[sys.argv[1]](tensorflow, sys.argv[2])
