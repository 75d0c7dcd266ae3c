import numpy as np
import pandas as pd
import pytest

from headrace import tf
from headrace.lib.contrib.learn import feeding

inputs = tf.estimator.inputs


def drained(input_fn, seed=None):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(seed)
        batch, seen = input_fn(), []
        while True:
            try:
                seen.append(session.run(batch))
            except tf.errors.OutOfRangeError:
                return seen


@pytest.mark.parametrize(("rows", "size", "epochs"), [(7, 3, 2), (2, 5, 4), (6, 6, 1), (0, 2, 3)])
def test_each_shuffled_epoch_has_every_row_once_and_a_seed_repeats_it(rows, size, epochs):
    input_fn = inputs.numpy_input_fn(np.arange(rows), -np.arange(rows), size, epochs, shuffle=True)
    seen = drained(input_fn, seed=3)
    order = [int(x) for batch, _ in seen for x in batch]
    assert all(len(x) == size for x, _ in seen[:-1]) and all((x == -y).all() for x, y in seen)
    each_epoch = [sorted(order[epoch * rows :][:rows]) for epoch in range(epochs)]
    assert each_epoch == [list(range(rows))] * epochs and len(order) == rows * epochs
    assert order == [int(x) for batch, _ in drained(input_fn, seed=3) for x in batch]


@pytest.mark.parametrize("module", [inputs, feeding])
def test_shuffled_input_has_its_epochs_for_each_thread(module):
    def rows(make, x, shuffle):
        input_fn = make(x, num_epochs=2, shuffle=shuffle, num_threads=3)
        return [int(row) for batch in drained(input_fn) for row in batch["x"]]

    columns = {"x": np.arange(2)}
    for make, x in (
        (module.numpy_input_fn, columns),
        (module.pandas_input_fn, pd.DataFrame(columns)),
    ):
        assert sorted(rows(make, x, True)) == [0] * 6 + [1] * 6  # as TensorFlow 1.15.5 gives
        assert rows(make, x, False) == [0, 1, 0, 1]


def test_the_data_stays_out_of_the_graph():
    inputs.numpy_input_fn(np.ones((1000, 100)), shuffle=False)()
    assert tf.get_default_graph().as_graph_def().ByteSize() < 1000


def test_a_table_gives_its_columns_and_a_missing_string_names_its_column():
    table = pd.DataFrame(
        {"job": ["nurse", "é"], "age": [31, 4], "kind": pd.Categorical(["a", "b"])}
    )
    [(features, labels)] = drained(inputs.pandas_input_fn(table, table[["age"]], shuffle=False))
    assert features["job"].tolist() == [b"nurse", "é".encode()]
    assert features["kind"].tolist() == [b"a", b"b"] and labels["age"].tolist() == [31, 4]
    with pytest.raises(TypeError, match=r"'job' must hold only strings.*row 1 has nan"):
        inputs.pandas_input_fn(table.assign(job=["nurse", np.nan]), shuffle=False)()
    with pytest.raises(ValueError, match="Index for x and y are mismatched"):
        inputs.pandas_input_fn(table, table["age"][::-1], shuffle=False)


def test_arrays_that_do_not_line_up_are_shown():
    with pytest.raises(ValueError, match=r"(?s)mismatched.*'a': \(2,\), 'b': \(3,\)"):
        inputs.numpy_input_fn({"a": np.ones(2), "b": np.ones(3)}, shuffle=False)()
    with pytest.raises(ValueError, match="rows of 'a' differ in length"):
        inputs.numpy_input_fn({"a": [[1], [1, 2]]}, shuffle=False)()


IRISES = "2,2,setosa,virginica\n6.5,2.5,1\n5.0,3.0,0\n"


@pytest.mark.parametrize(
    "content",
    [
        IRISES.encode(),
        IRISES.replace("\n", "\r\n").encode("utf-8-sig") + b"\r\n",
        IRISES.replace("\n", "\r").encode(),
        IRISES.replace(",", ", ").strip().encode("utf-16"),
    ],
)
def test_a_csv_file_reads_as_users_save_it(tmp_path, content):
    (path := tmp_path / "iris.csv").write_bytes(content)
    data, target = tf.contrib.learn.datasets.base.load_csv_with_header(path, int, np.float32)
    assert data.tolist() == [[6.5, 2.5], [5, 3]] and data.dtype == np.float32
    assert target.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a,b,c\n1,2,3\n", "load_csv_without_header"),
        ("3,2\n1,2,3\n", "has 1 rows, but its first line says 3"),
        ("1,2\n1;2;3\n", "line 2: expected 3 fields"),
        ("1,2\n\n1,?,3\n", r"line 3.*\?"),
        ("<!DOCTYPE html>", "web page"),
    ],
)
def test_a_bad_csv_file_says_where(tmp_path, content, words):
    (path := tmp_path / "iris.csv").write_text(content)
    with pytest.raises(ValueError, match=words):
        tf.contrib.learn.datasets.base.load_csv_with_header(path, int, float)


def test_a_vocabulary_is_saved_and_restored(tmp_path):
    words = tf.contrib.learn.preprocessing.VocabularyProcessor(3).fit(["to be or not to be"])
    words.save(tmp_path / "vocab")
    [ids] = type(words).restore(tmp_path / "vocab").transform(["not here be"])
    assert ids.tolist() == [4, 0, 2]


def test_hparams_take_overrides_by_type_and_all_or_none():
    hparams = tf.contrib.training.HParams(rate=0.1, layers=[8, 4], cell="gru", tied=False)
    hparams.parse(" rate = 1, layers[1]=2,tied=true\n")
    wanted = {"rate": 1.0, "layers": [8, 2], "cell": "gru", "tied": True}
    assert hparams.values() == wanted and type(hparams.rate) is float
    for text, words in [("cell=lstm,layers=3", "Must pass a list"), ("rat=1", "Known:.*'rate'")]:
        with pytest.raises(ValueError, match=words):
            hparams.parse(text)
    assert type(hparams).from_proto(hparams.to_proto()).values() == wanted
