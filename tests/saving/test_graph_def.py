"""The form of exported graphs. test_exchange.py has TensorFlow run them."""

import functools

import pytest
from headrace import tf
from saving import exchange


@pytest.mark.parametrize("build", exchange.GRAPHS)
def test_every_edge_stays_within_its_frame(build):
    result = build(tf, tf.placeholder(tf.float32, [3, 2]), tf.placeholder(tf.int32, []))
    graph_def = tf.get_default_graph().as_graph_def()
    nodes = {node.name: node for node in graph_def.node}
    assert len(nodes) == len(graph_def.node)
    assert {"Switch", "Merge"} <= {node.op for node in nodes.values()}

    def sources(node):
        return [nodes[name.lstrip("^").partition(":")[0]] for name in node.input]

    @functools.cache
    def frame_of_results(name):
        node = nodes[name]
        first = frame_of_results(sources(node)[0].name) if node.input else ()
        if node.op in ("Enter", "RefEnter"):
            return (*first, node.attr["frame_name"].s)
        return first[:-1] if node.op == "Exit" else first

    for node in nodes.values():
        assert len({frame_of_results(source.name) for source in sources(node)}) <= 1, node.name
    assert frame_of_results(result.op.name) == ()


def test_a_node_has_its_inputs_device_and_attributes():
    x = tf.placeholder(tf.float32, [None, 2], "x")
    with tf.control_dependencies([tf.no_op("first")]), tf.device("/cpu:0"):
        tf.matmul(x, x, transpose_b=True, name="y")
    tf.test.TestCase().assertProtoEquals(
        """name: "y" op: "MatMul" input: ["x", "x", "^first"] device: "/device:CPU:0"
        attr {key: "T" value {type: DT_FLOAT}}
        attr {key: "transpose_a" value {b: false}}
        attr {key: "transpose_b" value {b: true}}
        attr {key: "_output_shapes" value {list {shape {dim {size: -1} dim {size: -1}}}}}""",
        tf.get_default_graph().as_graph_def(add_shapes=True).node[2],
    )


def test_from_version_gives_the_rest():
    graph = tf.get_default_graph()
    exchange.nested_cond(tf, tf.ones([3, 2]), tf.constant(1))
    version, earlier = graph.version, graph.as_graph_def()
    exchange.nested_loops(tf, tf.ones([3, 2]), tf.constant(1))
    assert [*earlier.node, *graph.as_graph_def(version).node] == list(graph.as_graph_def().node)


@pytest.mark.parametrize("build", exchange.GRAPHS)
def test_an_imported_graph_has_the_gradients_of_the_original(build):
    def gradient():
        graph = tf.get_default_graph()
        (slope,) = tf.gradients(graph.get_tensor_by_name("y:0"), graph.get_tensor_by_name("x:0"))
        with tf.Session() as session:
            session.run("init")
            feeds = {"x:0": [[0.5, -1], [2, 0.25], [1, 3]], "count:0": 2}
            return None if slope is None else session.run(tf.identity(slope), feeds).tolist()

    x, count = tf.placeholder(tf.float32, [3, 2], "x"), tf.placeholder(tf.int32, [], "count")
    results = [r for r in tf.nest.flatten(build(tf, x, count)) if r.dtype.is_floating]
    tf.add_n([tf.reduce_sum(result * result) for result in results], name="y")
    tf.global_variables_initializer()
    graph_def, expected = tf.get_default_graph().as_graph_def(), gradient()
    with tf.Graph().as_default():
        tf.import_graph_def(graph_def, name="")
        assert gradient() == expected
