"""`headrace inspect` on models and event files."""

import json
import shutil

import pytest
from headrace import tf
from headrace.cli.commands import app
from typer.testing import CliRunner


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)])


def report(path):
    result = inspect(path, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    "name", ["v2", "v2.index", "v2.data-00000-of-00001", "v1", "sharded", "sharded/checkpoint"]
)
def test_a_checkpoint_by_any_of_its_names(from_tensorflow, name):
    found = report(from_tensorflow / "convolutional" / name)
    assert {"name": "dense/kernel", "dtype": "float32", "shape": [8, 2]} in found["variables"]
    assert found["parameters"] == 64 and found["can_run"] and found["graph"]["can_run"]


@pytest.mark.parametrize("name", ["frozen.pb", "frozen.pbtxt"])
def test_a_graph_under_any_name(from_tensorflow, tmp_path, name):
    found = report(shutil.copy(from_tensorflow / "convolutional" / name, tmp_path / "model"))
    assert [tensor["name"] for tensor in found["inputs"]] == ["x:0", "training:0"]
    assert found["outputs"] == [{"name": "y:0", "dtype": "float32", "shape": [None, 2]}]


def test_a_saved_model(from_tensorflow):
    path = from_tensorflow / "recurrent/served"
    (graph,) = report(path / "saved_model.pb")["graphs"]
    signature = graph["signatures"]["serving_default"]
    assert (graph["tags"], graph["assets"]) == (["serve"], ["words.txt"])
    assert [tensor["key"] for tensor in signature["outputs"]] == ["ids", "y"]
    assert "Signature serving_default" in inspect(path).stdout


def test_says_which_signatures_cannot_run(tmp_path):
    x = tf.placeholder(tf.float32)
    outputs = {"plain": -x, "python": tf.py_func(abs, [x], tf.float32)}
    signatures = {
        k: tf.saved_model.predict_signature_def({"x": x}, {"y": y}) for k, y in outputs.items()
    }
    builder = tf.saved_model.Builder(tmp_path / "12")
    builder.add_meta_graph_and_variables(tf.Session(), ["[red]serve"], signatures)
    builder.save()
    found = report(tmp_path)
    assert not found["can_run"]
    assert [s["can_run"] for s in found["graphs"][0]["signatures"].values()] == [True, False]
    text = inspect(tmp_path).stdout
    assert "which needs PyFunc" in text and "[red]serve" in text


def test_scalars_survive_a_cut_event_file(tmp_path):
    with tf.summary.FileWriter(str(tmp_path)) as writer:
        for step, loss in enumerate([3, 1, float("nan"), 9]):
            writer.add_summary(tf.Summary(value=[{"tag": "loss", "simple_value": loss}]), step)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-3])
    result = inspect(tmp_path, "--json")
    (loss,) = json.loads(result.stdout)["scalars"]
    assert result.exit_code == 1 and "loss" in inspect(path).stdout
    assert [loss[key] for key in ("steps", "first", "last", "min", "max")] == [
        [0, 2],
        3,
        "nan",
        1,
        3,
    ]


@pytest.mark.parametrize(
    "name",
    ["v2.data-00000-of-00001", "v2.index", "v2.meta", "v1", "frozen.pb", "served/saved_model.pb"],
)
def test_a_damaged_file_is_named(from_tensorflow, tmp_path, name):
    path = shutil.copytree(from_tensorflow / "recurrent", tmp_path / "m") / name
    path.write_bytes(path.read_bytes()[:-7])
    result = inspect(path)
    assert result.exit_code == 1 and path.name in result.stderr
