"""What a release stored opens in every later one. write.py made the archive."""

import functools
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from headrace import tf
from numpy.testing import assert_allclose

IDS = [2, 0, 2]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with zipfile.ZipFile(Path(__file__).with_name("0d9df60.zip")) as archive:
        archive.extractall(folder)
    return folder


def loss_of(table, weights, scales):
    state, loss = np.zeros(2), scales[0] + np.sum(scales[1:] ** 2)
    for i, row in enumerate(IDS):
        state = (np.sin if i == 1 else np.tanh)(state * weights + table[row] * scales[i])
        loss += np.sum(state**2 + state)
    return loss


def gradient_of(name, values):
    """By a complex step, which is exact to rounding."""
    value = values[name]
    nudges = np.eye(value.size).reshape(-1, *value.shape) * 1e-30j
    slopes = [loss_of(**{**values, name: value + nudge}).imag / 1e-30 for nudge in nudges]
    return np.reshape(slopes, value.shape)


def trained(steps):
    """The variables and slots of write.py's model, by the optimizers' formulas."""
    values = {"table": np.linspace(-1, 1, 8).reshape(4, 2), "weights": np.array([0.5, -0.3])}
    values["scales"] = np.array([1.0, 0.8, 0.6])
    slots = dict.fromkeys(["table/Adam", "table/Adam_1", "weights/Momentum", "scales/Momentum"], 0)
    for step in range(1, steps + 1):
        gradients = {name: gradient_of(name, values) for name in values}
        mean = slots["table/Adam"] = 0.9 * slots["table/Adam"] + 0.1 * gradients["table"]
        square = 0.999 * slots["table/Adam_1"] + 0.001 * gradients["table"] ** 2
        slots["table/Adam_1"], rate = square, 0.1 * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        values["table"] = values["table"] - rate * mean / (square**0.5 + 1e-8)
        for name in ("weights", "scales"):
            slots[f"{name}/Momentum"] = 0.9 * slots[f"{name}/Momentum"] + gradients[name]
            values[name] = values[name] - 0.1 * slots[f"{name}/Momentum"]
    return {**values, **slots, "global_step": steps, "beta1_power": 0.9 ** (steps + 1)}


def assert_trained(checkpoint, steps):
    for name, expected in trained(steps).items():
        assert_allclose(tf.train.load_variable(checkpoint, name), expected, 1e-4, err_msg=name)


def test_a_checkpoint(stored):
    assert_trained(tf.train.latest_checkpoint(stored / "own"), 2)


@pytest.mark.parametrize("model", ["own", "imported", "imported_v2"])
def test_a_meta_graph_with_a_loops_gradient_trains_on(stored, model, executor, tmp_path):
    checkpoint = tf.train.latest_checkpoint(stored / model)
    saver, session = tf.train.import_meta_graph(checkpoint + ".meta"), tf.Session()
    saver.restore(session, checkpoint)
    for _ in range(2):
        session.run("train", {"ids:0": IDS})
    assert_trained(saver.save(session, str(tmp_path / "model")), 4)


@pytest.mark.parametrize("model", ["own", "imported", "imported_v2"])
def test_a_graph_def_trains(stored, model, tmp_path):
    """Here Headrace's own ops stand under their own names, and not as `PyFunc`."""
    tf.import_graph_def(tf.GraphDef.FromString((stored / model / "graph.pb").read_bytes()), name="")
    session = tf.Session()
    session.run("init")
    session.run("train", {"ids:0": IDS})
    assert_trained(session.run("save/control_dependency:0", {"save/Const:0": f"{tmp_path}/m"}), 1)


def test_a_saved_model(stored):
    session = tf.Session()
    loaded = tf.saved_model.loader.load(session, ["serve"], str(stored / "saved_model"))
    signature = loaded.signature_def["serving_default"]
    fetches = {key: info.name for key, info in signature.outputs.items()}
    for doubles, totals in ((False, [2, 6, 7]), (True, [4, 12, 14])):
        feeds = {"words": ["sluice", "mill", "weir"], "doubles": doubles}
        found = session.run(fetches, {signature.inputs[k].name: v for k, v in feeds.items()})
        assert found["totals"].tolist() == totals
        assert found["embedded"].tolist() == [[7], [0], [9]]
    datasets = {
        "mapped": [[20, 30, 40]],
        "sparse": [[0, 5], [6, 0]],
        "slices": [[5], [6]],
        "padded": [[[0, 0], [0, 1]]],
        "windows": [[0, 1], [2, 3]],
        "sliding": [[0, 1], [1, 2]],
        "single": [[b"a", b"b"]],
        "lines": [b"1,2", b"3,4"],
        "csv": [3, 7],
        "fixed": [b"1,2\n", b"3,4\n"],
        "records": [b"one"],
    }
    for name, elements in datasets.items():
        session.run(f"start_{name}", {"path:0": str(stored)})
        assert [np.array(session.run(f"next_{name}:0")).tolist() for _ in elements] == elements
        with pytest.raises(tf.errors.OutOfRangeError):
            session.run(f"next_{name}:0")


def test_a_dataset_cache(stored):
    def element(n):
        sparse = tf.SparseTensor([[n]], [0.0], [3])
        return {"word": "", "range": tf.range(n), "sparse": sparse, "n": n}

    dataset = tf.data.Dataset.range(0).map(element).cache(str(stored / "elements"))
    following, session = tf.data.make_one_shot_iterator(dataset).get_next(), tf.Session()
    for n in range(3):
        found = session.run(following)
        assert (found["n"], found["word"].decode()) == (n, f"{n}é")
        assert found["range"].tolist() == list(range(n))
        assert [part.tolist() for part in found["sparse"]] == [[[n]], [n / 2], [3]]
    with pytest.raises(tf.errors.OutOfRangeError):
        session.run(following)


def test_a_vocabulary_processor(stored):
    processor = tf.contrib.learn.preprocessing.VocabularyProcessor.restore(stored / "vocabulary")
    assert next(processor.transform(["sluice the mill"])).tolist() == [3, 1, 0]


class TestPickles:
    @pytest.fixture
    def load(self, stored):
        pickles = pickle.loads((stored / "values.pickle").read_bytes())
        return lambda name: pickle.loads(pickles[name])

    def test_values(self, load):
        assert load("hparams").parse("rate=2").values() == {"rate": 2, "sizes": [1, 2], "name": "x"}
        assert load("shape").as_list() == [1, None] and load("dtype") is tf.float16
        assert load("spec") == tf.TensorSpec([2], tf.int32)
        assert type(load("sparse")) is tf.SparseTensorValue and load("sparse").dense_shape == [2]
        assert load("slices").indices.tolist() == [3]
        assert type(load("state")) is tf.nn.rnn_cell.LSTMStateTuple and load("state").h == 2
        features = {"a": tf.FixedLenFeature([], tf.int64), "b": tf.VarLenFeature(tf.string)}
        assert load("features") == features
        images, labels = load("mnist").train.next_batch(2, shuffle=False)
        assert images.tolist() == [[1] * 4] * 2 and labels.tolist() == [3, 4]
        config, value = load("protos")
        assert config.gpu_options.allow_growth and value == tf.Summary.Value(tag="a")
        assert load("cluster").job_tasks("ps") == ["localhost:1"]
        assert type(load("error")) is tf.errors.NotFoundError and load("error").message == "gone"
        assert load("reuse") is tf.AUTO_REUSE

    def test_run_configs(self, load):
        kinds = tf.estimator.RunConfig, tf.contrib.learn.RunConfig, tf.contrib.tpu.RunConfig
        for config, kind in zip(load("configs"), kinds, strict=True):
            config = config.replace(save_summary_steps=3)
            assert (type(config), config.model_dir, config.tf_random_seed) == (kind, "model", 7)

    def test_feature_columns(self, load):
        features = {"size": [[0.5], [2.0]], "word": [["b"], ["a"]]}
        dense = tf.feature_column.input_layer(features, load("columns"))
        old = tf.contrib.layers.input_from_feature_columns(
            {name: tf.constant(value) for name, value in features.items()}, load("old_columns")
        )
        wide, session = tf.feature_column.linear_model(features, load("wide_columns")), tf.Session()
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        assert session.run(dense).tolist() == [[1, 0, 9, 0, 1], [0, 1, 7, 1, 0]]
        assert session.run(old).tolist() == [[0, 1, 0.5], [1, 0, 2]]
        for weights in tf.trainable_variables("linear_model"):
            weights.load(np.ones(weights.shape), session)
        assert session.run(wide).tolist() == [[3.5], [5]]

    def test_an_optimizer_and_a_regularizer(self, load):
        variable, session = tf.Variable(3.0), tf.Session()
        step = load("optimizer").minimize(load("regularizer")(variable))
        session.run(tf.global_variables_initializer())
        session.run(step)
        assert session.run(variable) == 1.5

    def test_every_public_class_and_function(self, stored):
        """For a module that has gone, see legacy/moved.py. One that stays must keep the name."""
        lost = []
        for place, public in json.loads((stored / "names.json").read_text()).items():
            if public in ("tf.Session", "tf.InteractiveSession"):
                continue  # a session cannot be pickled
            try:
                found = pickle.loads("c{}\n{}\n.".format(*place.split()).encode())
            except (ImportError, AttributeError):
                found = None
            if found is not functools.reduce(getattr, public.split(".")[1:], tf):
                lost.append(f"{public}, once {place}, gives {found}")
        assert not lost, "\n".join(lost)

    def test_a_pickle_may_be_what_imports_headrace(self, stored):
        program = "import pickle, sys; print(pickle.loads(pickle.load(sys.stdin.buffer)['state']))"
        given = (stored / "values.pickle").read_bytes()
        printed = subprocess.check_output([sys.executable, "-c", program], input=given)
        assert printed.strip() == b"LSTMStateTuple(c=1, h=2)"
