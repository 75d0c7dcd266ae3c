"""Reading graphs: TensorFlow's, our own, and ones that are wrong."""

import json

import numpy as np
import pytest
from google.protobuf import text_format
from headrace import tf
from headrace.ops.importing import Importer
from saving import exchange, models, programs
from tracing import executors


def graph_def(text):
    return text_format.Merge(text, tf.GraphDef())


def node(name, op, *inputs, **types):
    attrs = "".join(f'attr {{key: "{key}" value {{type: {t}}}}}' for key, t in types.items())
    return f'node {{name: "{name}" op: "{op}" input: {list(inputs)} {attrs}}}'


X = node("x", "Placeholder", dtype="DT_FLOAT")


@pytest.mark.parametrize("model", models.MODELS)
@pytest.mark.parametrize(("check", "name"), models.FILES)
def test_reads_tensorflows_files(from_tensorflow, model, check, name):
    check(tf, str(from_tensorflow / model.__name__), model, name)


@pytest.mark.parametrize("program", programs.PROGRAMS)
def test_runs_tensorflows_graphs(from_tensorflow, program):
    programs.check(tf, str(from_tensorflow), program)


@pytest.mark.parametrize("model", models.MODELS)
def test_an_imported_training_step_is_one_compiled_program(from_tensorflow, model, monkeypatch):
    monkeypatch.setenv("HEADRACE_EXECUTOR", "xla")
    folder, feeds = (
        from_tensorflow / model.__name__,
        {"x:0": models.MODELS[model], "training:0": True},
    )
    with tf.Session() as session:
        tf.train.import_meta_graph(folder / "v2.meta").restore(session, folder / "v2")
        for _ in range(2):
            assert executors(session, tf.get_collection("train_op"), feeds) == ["xla"]
        models.assert_gives(models.predict(session, model), folder, "later")


def test_reads_all_that_it_writes(tmp_path):
    models.write_all(tf, str(tmp_path))
    models.check_all(tf, str(tmp_path))


def test_reads_its_own_control_flow(tmp_path):
    exchange.write_graphs(tf, str(tmp_path))
    exchange.check_graphs(tf, str(tmp_path))


def test_what_was_imported_can_be_exported_again(from_tensorflow, tmp_path):
    for program in programs.PROGRAMS:
        name = program.__name__
        with tf.Graph().as_default():
            tf.train.import_meta_graph(str(from_tensorflow / f"{name}.meta"))
            tf.train.export_meta_graph(tmp_path / f"{name}.meta")
        (tmp_path / f"{name}.json").write_bytes((from_tensorflow / f"{name}.json").read_bytes())
        programs.check(tf, str(tmp_path), program)


def test_a_frozen_loop_has_gradients_and_can_be_used_twice(from_tensorflow):
    frozen = tf.GraphDef.FromString((from_tensorflow / "recurrent/frozen.pb").read_bytes())
    x = tf.constant(models.MODELS[models.recurrent], tf.float32)
    step = 1e-2 * tf.ones_like(x)
    y, higher, lower = (
        tf.reduce_sum(tf.import_graph_def(frozen, {"x": value}, ["y:0"])[0])
        for value in (x, x + step, x - step)
    )
    slope, difference = tf.Session().run([tf.gradients(y, x)[0] * step, (higher - lower) / 2])
    np.testing.assert_allclose(slope.sum(), difference, rtol=1e-2)


def test_a_graph_may_arrive_in_pieces(from_tensorflow):
    """As it does from a client that runs a loop, and only then builds its gradient."""
    path = from_tensorflow / "loop_in_a_loop_in_a_cond.meta"
    meta_graph = tf.MetaGraphDef.FromString(path.read_bytes())
    nodes, names = meta_graph.graph_def.node, meta_graph.collection_def["results"].node_list.value
    split = next(i for i, item in enumerate(nodes) if item.name.startswith("gradients"))
    importer, session, found = Importer(tf.get_default_graph()), tf.Session(), []
    for piece, name in zip((nodes[:split], nodes[split:]), names, strict=True):
        importer.add(tf.GraphDef(node=piece))
        found.append(session.run(importer.element(name), {"x:0": programs.X, "n:0": 2}))
    expected = json.loads(path.with_suffix(".json").read_text())[-2:]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_names_input_maps_and_return_elements():
    given = graph_def(node("y", "Neg", "x", "^first", T="DT_FLOAT") + X + node("first", "NoOp"))
    counter = tf.Variable(0)
    mapping = {"x:0": 2.0, "^first": counter.assign_add(1).op}
    y, op = tf.import_graph_def(given, mapping, ["y:0", b"y"])
    again = [tf.import_graph_def(given, None, ["y"], name)[0].name for name in (None, "", "")]
    assert (y.op, [op.name, *again]) == (op, ["import/y", "import_1/y", "y", "y_1"])
    with tf.Session() as session:
        session.run(counter.initializer)
        assert session.run([y, counter]) == [-2, 1]


def test_conds_on_one_predicate_follow_each_other_inside_another():
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [], "x")
        outer, inner = (tf.placeholder(tf.bool, [], name) for name in ("outer", "inner"))

        def twice():
            first = tf.cond(inner, lambda: x * x, lambda: x * 3) + 1
            return tf.cond(inner, lambda: first * first, lambda: first * x)

        y = tf.cond(outer, twice, lambda: -x)
        (slope,) = tf.gradients(y, x)
        tf.stack([y, slope, *tf.gradients(slope, x)], name="all")
    tf.import_graph_def(graph.as_graph_def(), name="")
    expected = {(True, True): [25, 40, 52], (True, False): [14, 13, 6], (False, True): [-2, -1, 0]}
    for (a, b), values in expected.items():
        assert list(tf.Session().run("all:0", {"x:0": 2, "outer:0": a, "inner:0": b})) == values


def test_the_output_of_a_switch_can_be_asked_for():
    given = X + node("p", "Placeholder", dtype="DT_BOOL") + node("s", "Switch", "x", "p")
    (taken,) = tf.import_graph_def(graph_def(given), return_elements=["s:1"], name="")
    assert tf.Session().run(taken, {"x:0": 3, "p:0": True}) == 3


def test_a_functional_conditional_computes_only_the_outputs_that_are_used():
    def argument(role, name):
        return f'{role}_arg {{name: "{name}" type: DT_FLOAT}}'

    signature = argument("input", "x") + argument("output", "safe") + argument("output", "checked")
    check = node("check", "CheckNumerics", "x", T="DT_FLOAT").replace("node", "node_def", 1)
    library = f"""library {{function {{signature {{name: "f" {signature}}}
        {check[:-1]} attr {{key: "message" value {{s: "unasked"}}}}}}
        ret {{key: "safe" value: "x"}} ret {{key: "checked" value: "check:output:0"}}}}}}"""
    branches = "".join(
        f'attr {{key: "{key}_branch" value {{func {{name: "f"}}}}}}' for key in ("then", "else")
    )
    given = X + node("both", "If", "x", "x")[:-1] + branches + "}" + library
    given += node("first", "Neg", "both", T="DT_FLOAT") + node(
        "last", "Neg", "both:1", T="DT_FLOAT"
    )
    tf.import_graph_def(graph_def(given), name="")
    session = tf.Session()
    assert session.run("first:0", {"x:0": np.inf}) == -np.inf
    assert session.run(["both:1", "last:0"], {"x:0": 2}) == [2, -2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="unasked"):
        session.run("last:0", {"x:0": np.inf})


def test_unknown_ops_are_listed_together_and_stop_only_what_needs_them(caplog):
    given = X + node("a", "Mystery", "x") + node("b", "Enigma", "x") + node("c", "Enigma")
    given += node("fine", "Neg", "x", T="DT_FLOAT") + node("after", "Neg", "a:1", T="DT_INT32")
    tf.import_graph_def(graph_def(given), name="")
    session = tf.Session()
    assert session.run(["fine:0", "after:0"], {"x:0": 1, "a:1": 5}) == [-1, -5]
    with pytest.raises(tf.errors.NotFoundError, match=r"(?s)'Mystery'.*Enigma: 'b' and 1 more"):
        session.run("after:0", {"x:0": 1})
    assert {"Mystery", "Enigma"} < {item.op for item in session.graph_def.node}


def test_an_attribute_that_would_change_a_result_is_not_dropped():
    def product(attribute):
        text = node("y", "MatMul", "x", "x", T="DT_FLOAT")[:-1]
        given = graph_def(f'{X} {text} attr {{key: "{attribute}" value {{b: true}}}}}}')
        return tf.Session().run(tf.import_graph_def(given, {"x": [[3.0]]}, ["y:0"]))

    assert product("grad_a") == [9]
    with pytest.raises(tf.errors.NotFoundError, match="with the attribute backwards"):
        product("backwards")


def test_an_early_release_s_ops():
    shape = 'attr {key: "shape" value {shape {}}}}'
    axis = 'attr {key: "value" value {tensor {dtype: DT_INT32 int_val: 0}}}}'
    given = X[:-1] + shape + node("axis", "Const", dtype="DT_INT32")[:-1] + axis
    given += node("v", "Variable", dtype="DT_FLOAT")[:-1] + shape
    given += node("set", "Assign", "v", "x", T="DT_FLOAT") + node("y", "Concat", "axis", "set", "x")
    tf.import_graph_def(graph_def(given), name="")
    assert tf.Session().run("y:0", {"x:0": [1, 2]}).tolist() == [1, 2, 1, 2]


def test_a_file_cannot_name_a_function_to_call():
    tf.py_func(lambda: np.float32(1), [], tf.float32, name="call")
    given = tf.get_default_graph().as_graph_def()
    given.node[0].attr["func"].s = b"print"
    with pytest.raises(tf.errors.OpError, match="PyFunc"):
        tf.Session().run(tf.import_graph_def(given, return_elements=["call:0"]))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (X + X, "not unique"),
        (node("a b", "NoOp"), "invalid characters"),
        (node("y", "Neg", "x", T="DT_FLOAT"), "Unknown input node 'x'"),
        (X + node("y", "Neg", "x:1", T="DT_FLOAT"), "invalid output 1"),
        (X + node("y", "Neg", "x"), "missing attr 'T'"),
        (X + node("y", "Neg", "x", T="DT_INT32"), "incompatible with expected int32"),
        (X + node("y", "Neg", "x", "x", T="DT_FLOAT"), "do not match 2 inputs"),
        (X + node("y", "Neg", "^x", "x", T="DT_FLOAT"), "must come after"),
        (node("a", "NoOp", "^b") + node("b", "NoOp", "^a"), "cycle"),
        (X + node("y", "Exit", "x"), "is in none"),
        (X + node("y", "Switch", "x"), "needs more inputs"),
        (X + node("y", "Concat"), "inputs"),
        ("versions {min_consumer: 135}", "later release"),
    ],
)
def test_a_faulty_graph_is_refused(text, words):
    with pytest.raises(ValueError, match=words):
        tf.import_graph_def(graph_def(text))


def test_faulty_arguments_are_refused():
    with pytest.raises(ValueError, match=r"not found in graph_def: \[z:0\]"):
        tf.import_graph_def(graph_def(X), {"z:0": 1.0})
    with pytest.raises(ValueError, match="Requested return tensor 'x:1'"):
        tf.import_graph_def(graph_def(X), return_elements=["x:1"])
    with pytest.raises(TypeError, match="FromString"):
        tf.import_graph_def(b"")
