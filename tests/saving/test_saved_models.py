"""Meta graphs, SavedModels, freezing and warm starts."""

import numpy as np
import pytest
from headrace import tf
from headrace.lib.train.saving.freezing import freeze_graph
from saving import models, programs


def test_two_scopes_hold_two_copies_of_a_model(from_tensorflow):
    folder, session = from_tensorflow / "recurrent", tf.Session()
    for scope in "ab":
        saver = tf.train.import_meta_graph(str(folder / "v2.meta"), import_scope=scope)
        saver.restore(session, folder / "v2")
    feeds = {"a/x:0": models.MODELS[models.recurrent]}
    session.run(tf.get_collection("train_op", "a"), feeds)
    models.assert_gives(models.predict(session, models.recurrent, "b/"), folder, "now")
    assert tf.trainable_variables("b")[0] is tf.global_variables("b")[0]


def test_collections_and_unbound_inputs():
    x = tf.placeholder(tf.float32, name="x")
    with tf.name_scope("part"):
        tf.add_to_collection("out", tf.Variable(2.0, name="w") * x)
    for key, value in {"number": 3, "real": 0.5, "text": "é"}.items():
        tf.add_to_collection(key, value)
    exported = tf.train.export_meta_graph(export_scope="part")
    with tf.Session(graph=tf.Graph()) as session:
        with pytest.raises(ValueError, match=r"unbound inputs: \$unbound_inputs_x"):
            tf.train.import_meta_graph(exported)
        tf.train.import_meta_graph(exported, input_map={"$unbound_inputs_x": tf.constant(4.0)})
        session.run(tf.global_variables_initializer())
        assert session.run(tf.get_collection("out")) == [8]
        found = [tf.get_collection(key) for key in ("number", "real", "text")]
        assert found == [[3], [0.5], ["é".encode()]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_meta_graph_as_an_editor_saves_it(tmp_path, encoding):
    tf.constant(7, name="seven")
    path = tmp_path / "graph.meta"
    tf.train.export_meta_graph(path, as_text=True)
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert tf.train.import_meta_graph(path, import_scope="again") is None
    assert tf.Session().run("again/seven:0") == 7


def test_a_file_that_is_no_meta_graph(from_tensorflow, tmp_path):
    whole = (from_tensorflow / "recurrent/v2.meta").read_bytes()
    pointer = b"version https://git-lfs.github.com/spec/v1\n"
    for content, words in {whole[:-9]: "cut short", b"": "empty", pointer: "git lfs pull"}.items():
        (tmp_path / "m.meta").write_bytes(content)
        with pytest.raises(OSError, match=words):
            tf.train.import_meta_graph(tmp_path / "m.meta")
    with pytest.raises(OSError, match=r"Pass .*m\.meta"):
        tf.train.import_meta_graph(tmp_path / "m")


def test_an_imported_saver_checks_every_shape_before_it_restores(from_tensorflow, tmp_path):
    prefix = str(from_tensorflow / "convolutional/v2")
    with tf.Session(graph=tf.Graph()) as session:
        for name, shape in tf.train.list_variables(prefix):
            tf.Variable(tf.zeros([9] if name.endswith("bias") else shape), name=name)
        session.run(tf.global_variables_initializer())
        wrong = tf.train.Saver().save(session, tmp_path / "m")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"dense/bias: .*\[2\].*\[9\]"):
        tf.train.import_meta_graph(prefix + ".meta").restore(tf.Session(), wrong)


def test_an_object_based_checkpoint_restores_by_variable_name(from_tensorflow):
    weights, session = tf.Variable(tf.zeros([3, 2]), name="layer/weights"), tf.Session()
    tf.train.Saver().restore(session, from_tensorflow / "objects")
    assert session.run(weights).tolist() == programs.X


def test_several_graphs_share_variables_and_assets(tmp_path):
    for folder, content in {"a": "one", "b": "two", "c": "one"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "words").write_text(content)
    builder = tf.saved_model.Builder(tmp_path / "model" / "1")
    with pytest.raises(AssertionError, match="has not been saved yet"):
        builder.add_meta_graph(["early"])
    with tf.Session(graph=tf.Graph()) as session:
        session.run(tf.Variable(5, name="w").initializer)
        builder.add_meta_graph_and_variables(session, ["train"])
    with tf.Graph().as_default():
        paths = [tf.constant(str(tmp_path / folder / "words")) for folder in "abc"]
        tf.Variable(0, name="w")
        text = tf.Variable(tf.add(*map(tf.read_file, paths[1:])), collections=[], name="text")
        builder.add_meta_graph(["serve", "gpu"], assets_collection=paths, main_op=text.initializer)
    assert not tf.saved_model.contains_saved_model(tmp_path / "model" / "1")
    builder.save(as_text=True)
    model = (tmp_path / "model").rename(tmp_path / "moved") / "1"
    assert sorted(path.name for path in (model / "assets").iterdir()) == ["words", "words_1"]
    (tmp_path / "b" / "words").unlink()
    with tf.Session() as session:
        tf.saved_model.load(session, ["gpu", "serve"], model, import_scope="m")
        assert session.run(["m/w:0", "m/text:0"]) == [5, b"twoone"]
        with pytest.raises(RuntimeError, match=r"It has: \['train'\], \['serve', 'gpu'\]"):
            tf.saved_model.load(session, ["serve"], model)
        with pytest.raises(OSError, match=r"There is one in .*moved/1"):
            tf.saved_model.load(session, ["train"], model.parent)
    with pytest.raises(AssertionError, match="already exists"):
        tf.saved_model.Builder(model)


def test_signatures():
    examples, scores = tf.placeholder(tf.string, [None]), tf.zeros([2])
    regress = tf.saved_model.regression_signature_def(examples, scores)
    classify = tf.saved_model.classification_signature_def(examples, None, scores)
    assert tf.saved_model.is_valid_signature(regress) and list(classify.outputs) == ["scores"]
    classify.method_name = regress.method_name
    assert not tf.saved_model.is_valid_signature(classify)
    with pytest.raises(ValueError, match="must be a string Tensor"):
        tf.saved_model.regression_signature_def(scores, scores)
    sparse = tf.sparse_placeholder(tf.int32)
    found = tf.saved_model.get_tensor_from_tensor_info(tf.saved_model.build_tensor_info(sparse))
    assert (found.indices, found.values) == (sparse.indices, sparse.values)


def test_a_predictor(from_tensorflow):
    predict = tf.contrib.predictor.from_saved_model(from_tensorflow / "recurrent/served")
    results = predict({"x": models.MODELS[models.recurrent], "words": models.WORDS})
    models.assert_gives(results["y"], from_tensorflow / "recurrent", "now")


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_frozen_graph_still_runs_its_training_branch(use_resource):
    table = tf.Variable([[1.0], [3.0]], use_resource=use_resource)
    kept, session = tf.Variable(1.0, name="kept"), tf.Session()
    rows = tf.layers.batch_normalization(tf.gather(table, [0, 1]), training=True, epsilon=0)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        tf.multiply(tf.check_numerics(rows, ""), kept, "y")
    session.run(tf.global_variables_initializer())
    frozen = tf.graph_util.convert_variables_to_constants(
        session, session.graph_def, ["y"], variable_names_blacklist=["kept"]
    )
    frozen = tf.graph_util.remove_training_nodes(frozen)
    assert [n.name for n in frozen.node if "Var" in n.op or "Check" in n.op] == ["kept"]
    assert "kept/read" not in {n.name for n in frozen.node}
    (y,) = tf.import_graph_def(frozen, {"kept": 2.0}, ["y:0"])
    assert tf.Session().run(y).tolist() == [[-2], [2]]
    with pytest.raises(AssertionError, match=r"y:0 is not in graph\. Name the node"):
        tf.graph_util.extract_sub_graph(frozen, ["y:0"])


def test_freeze_graph(from_tensorflow, tmp_path):
    folder = from_tensorflow / "recurrent"
    meta_graph = tf.MetaGraphDef.FromString((folder / "v2.meta").read_bytes())
    path = tf.train.write_graph(meta_graph.graph_def, tmp_path, "graph.pbtxt")
    freeze_graph(path, "", False, folder / "v2", "y", "", "", tmp_path / "frozen.pb", True, "")
    models.check_frozen(tf, str(folder), models.recurrent, str(tmp_path / "frozen.pb"))


def test_warm_start_renames_and_follows_a_vocabulary(tmp_path):
    (tmp_path / "old").write_text("a\nb\nc\n")
    (tmp_path / "new").write_bytes(b"\xef\xbb\xbfc\r\nnew\r\na\r\n")
    with tf.Session(graph=tf.Graph()) as session:
        tf.Variable(programs.X, name="words"), tf.Variable(7.0, name="old")
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, tmp_path / "m")
    words = tf.get_variable("words", [4, 2], partitioner=tf.fixed_size_partitioner(2))
    others = tf.Variable(0.0, name="new"), tf.Variable(1.0, name="cold")
    info = tf.train.VocabInfo(tmp_path / "new", 3, 1, tmp_path / "old", -1, tf.ones_initializer())
    with pytest.raises(ValueError, match="Tensor cold is not found"):
        tf.train.warm_start(tmp_path, ".*", {"words": info}, {"new": "old"})
    with pytest.raises(ValueError, match=r"not used: \['new'\]"):
        tf.train.warm_start(tmp_path, None, {"words": info}, {"new": "old"})
    tf.train.warm_start(tmp_path, ["words", "new"], {"words": info}, {"new": "old"})
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        expected = [programs.X[2], [1, 1], programs.X[0], [1, 1]]
        np.testing.assert_array_equal(words.as_tensor().eval(), expected)
        assert session.run(others) == (7, 1)
