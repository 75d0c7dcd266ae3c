"""What TensorFlow cannot say: how steps compile, and the errors that Headrace words itself."""

import numpy as np
import pytest
from headrace import tf
from headrace.runtime.xla import executable

fc, layers = tf.feature_column, tf.contrib.layers


def bags(random, count):
    """So many ids, spread over eight examples."""
    rows = np.sort(random.integers(8, size=count))
    places = np.arange(count) - np.searchsorted(rows, rows)
    words = random.choice([b"aire", b"wye", b"tees"], count).astype(object)
    return tf.SparseTensorValue(np.stack([rows, places], 1), words, [8, places.max() + 1])


def test_a_step_compiles_once_however_many_ids_there_are(monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    compiled, make = [], executable.Executable

    def counting(stage, *others, **options):
        compiled.extend(node for node in stage.nodes if node.op.type == "Unique")
        return make(stage, *others, **options)

    monkeypatch.setattr(executable, "Executable", counting)
    with tf.Graph().as_default(), tf.Session() as session:
        rivers = tf.sparse_placeholder(tf.string, [None, None])
        column = fc.categorical_column_with_hash_bucket("river", 7)
        total = fc.linear_model({"river": rivers}, [column])
        counts = fc.input_layer({"river": rivers}, [fc.indicator_column(column)])
        step = tf.train.AdagradOptimizer(0.1).minimize(tf.reduce_sum((total - 1) ** 2))
        session.run(tf.global_variables_initializer())
        random = np.random.default_rng(0)
        for count in (9, 20, 33, 60):
            assert session.run([counts, step], {rivers: bags(random, count)})[0].sum() == count
    assert len(compiled) == 1


@pytest.mark.parametrize(
    ("column", "feature", "words"),
    [
        (fc.numeric_column("depth"), ["deep"], "'depth' holds strings"),
        (fc.numeric_column("depth", 3), [[1.0, 2.0]], "2 elements.*column 'depth'"),
        (fc.bucketized_column(fc.numeric_column("width"), [1]), [1.0], "has: 'depth'.*'width_buck"),
        (layers.real_valued_column("depth"), ["deep"], "'depth' holds strings"),
        (layers.sparse_column_with_keys("depth", ["deep"]), [1], "key: depth"),
    ],
)
def test_a_bad_feature_names_its_column(column, feature, words):
    with tf.Graph().as_default(), pytest.raises(ValueError, match=words):
        fc.linear_model({"depth": feature}, [column])


def test_an_id_out_of_range_names_its_column(executor):
    with tf.Graph().as_default(), tf.Session() as session:
        locks = tf.placeholder(tf.int64, [None])
        column = fc.indicator_column(fc.categorical_column_with_identity("lock", 3))
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"'lock' has an id outside"):
            session.run(fc.input_layer({"lock": locks}, [column]), {locks: [0, 3]})


def test_a_feature_may_have_a_name_that_a_scope_cannot():
    with tf.Graph().as_default():
        fc.linear_model({"depth (m)": [1.0]}, [fc.numeric_column("depth (m)")])
        assert tf.global_variables()[0].op.name == "linear_model/depth__m_/weights"
