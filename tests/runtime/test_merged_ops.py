"""The space-to-batch form of a dilated convolution runs as one op, and gives the same."""

import numpy as np
import pytest

from headrace import tf

MOVES = {"SpaceToBatchND", "BatchToSpaceND"}


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def run_types(session, fetches, feeds=None):
    """The types, in the graph, of the ops that a run evaluates."""
    metadata = tf.RunMetadata()
    session.run(fetches, feeds, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), metadata)
    stages = [node for device in metadata.step_stats.dev_stats for node in device.node_stats]
    listed = (stage.timeline_label.partition("(")[2].rstrip(")") for stage in stages)
    names = [name for each in listed for name in each.split(", ") if name]
    return {session.graph.get_operation_by_name(name).type for name in names}


def dense(x, filters, layout=None):
    return tf.nn.convolution(x, filters, "VALID", data_format=layout)


def depthwise(x, filters, layout=None):
    return tf.nn.depthwise_conv2d_native(x, filters, [1] * 4, "VALID", layout or "NHWC")


def apart(convolve):
    """The same, in a form that is not merged."""
    return lambda *arguments: convolve(*arguments) * 1.0


def with_gradients(y, x, filters):
    return [y, *tf.gradients(tf.sin(y), [x, filters])]


def assert_same(ours, reference):
    for a, b in zip(ours, reference, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=2e-4, strict=True)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(
    "convolve, shape, taps, rates, layout",
    [
        (dense, (2, 9, 11, 3), (3, 2, 3, 4), [2, 3], None),
        (dense, (2, 3, 9, 11), (2, 3, 3, 4), [4, 2], "NCHW"),
        (dense, (1, 5, 7, 6, 2), (2, 3, 2, 2, 3), [2, 1, 3], None),
        (depthwise, (2, 9, 10, 3), (3, 3, 3, 2), [2, 2], None),
    ],
)
def test_a_dilated_convolution_and_its_gradients_move_nothing_to_the_batch(
    executor, convolve, shape, taps, rates, layout, padding
):
    x, filters = tf.placeholder(tf.float32, shape), tf.Variable(normal(*taps))

    def built(op):
        y = tf.nn.with_space_to_batch(
            x, rates, padding, lambda z, *_: op(z, filters, layout), taps, data_format=layout
        )
        return with_gradients(y, x, filters)

    ours, reference, feeds = built(convolve), built(apart(convolve)), {x: normal(*shape)}
    session = tf.Session()
    session.run(filters.initializer)
    assert_same(session.run(ours, feeds), session.run(reference, feeds))
    assert not MOVES & run_types(session, ours, feeds)
    assert run_types(session, reference, feeds) >= MOVES


def test_paddings_may_follow_from_shapes_that_change(executor):
    x, filters = tf.placeholder(tf.float32, [None, None, None, 3]), tf.constant(normal(3, 3, 3, 1))
    ours = with_gradients(tf.nn.depthwise_conv2d(x, filters, [1] * 4, "SAME", [3, 2]), x, filters)
    direct = tf.nn.depthwise_conv2d_native(x, filters, [1] * 4, "SAME", dilations=[1, 3, 2, 1])
    reference, session = with_gradients(direct, x, filters), tf.Session()
    for shape in [(2, 7, 8), (3, 9, 5), (2, 1, 2), (0, 4, 4)]:
        feeds = {x: normal(*shape, 3)}
        assert_same(session.run(ours, feeds), session.run(reference, feeds))
    assert not MOVES & run_types(session, ours[0], feeds)
    assert "BatchToSpaceND" not in run_types(session, ours, feeds)


def chain(x, filters, block, paddings, crops, convolve=dense, back=None):
    batched = tf.space_to_batch_nd(x, block, paddings)
    convolved = convolve(batched, filters)
    return batched, convolved, tf.batch_to_space_nd(convolved, back or block, crops)


def strided(x, filters):
    return tf.nn.conv2d(x, filters, [1, 2, 1, 1], "VALID")


def padded(x, filters):
    return tf.nn.conv2d(x, filters, [1] * 4, "SAME")


@pytest.mark.parametrize(
    "block, paddings, crops, convolve, back",
    [
        ([2, 2], [[0, 0], [7, 1]], [[1, 2], [0, 3]], dense, None),  # more is cropped than padded
        ([2, 2], [[9, 7], [0, 0]], [[0, 0], [0, 0]], dense, None),  # some windows see only zeros
        ([2], [[1, 1]], [[0, 1]], dense, None),
        ([2, 2, 1], [[0, 0], [0, 0], [2, 2]], [[0, 0], [0, 0], [1, 0]], dense, None),
        ([2, 2, 2], [[0, 0], [0, 0], [2, 2]], [[0, 0], [0, 0], [0, 0]], dense, None),
        ([2, 1], [[0, 0], [0, 0]], [[0, 0], [0, 0]], dense, [1, 2]),
        ([2, 2], [[0, 0], [0, 0]], [[0, 0], [0, 0]], strided, None),
        ([2, 2], [[0, 0], [0, 0]], [[0, 0], [0, 0]], padded, None),
    ],
)
def test_other_blocks_and_borders_keep_their_meaning(
    executor, block, paddings, crops, convolve, back
):
    x = tf.placeholder(tf.float32, [2, 8, 6, 4])
    depth = (4 + sum(paddings[2])) // block[2] if len(block) > 2 else 4
    filters, results = tf.constant(normal(2, 2, depth, 3)), []
    for op in (convolve, apart(convolve)):
        y = chain(x, filters, block, paddings, crops, op, back)[2]
        results.append(tf.Session().run(with_gradients(y, x, filters), {x: normal(2, 8, 6, 4)}))
    assert_same(*results)


def test_the_values_between_can_be_fetched_fed_and_used(executor):
    x, filters, none = tf.constant(normal(1, 6, 6, 2)), normal(2, 2, 2, 3), [[0, 0], [0, 0]]
    batched, convolved, y = chain(x, filters, [2, 2], none, none)
    session = tf.Session()
    first, second, expected = session.run([batched, convolved, y])
    assert_same([session.run(y)], [expected])
    assert_same(session.run([batched, y]), [first, expected])
    assert_same(session.run([-convolved, y]), [-second, expected])
    assert_same([session.run(y, {batched: 2 * first})], [2 * expected])
    assert_same([session.run(y, {convolved: 3 * second})], [3 * expected])
    assert {node.op for node in session.graph.as_graph_def().node} >= MOVES


def test_the_filter_is_read_before_a_write_that_waits_for_the_convolution(executor):
    x, filters = tf.constant(normal(1, 6, 6, 2)), tf.Variable(normal(2, 2, 2, 3))
    none = [[0, 0], [0, 0]]
    convolved = dense(tf.space_to_batch_nd(x, [2, 2], none), filters)
    with tf.control_dependencies([convolved]):
        update = filters.assign_add(np.ones(filters.shape, np.float32))
    with tf.control_dependencies([update]):
        y = tf.batch_to_space_nd(convolved, [2, 2], none)
    session = tf.Session()
    session.run(filters.initializer)
    for _ in range(2):
        expected = session.run(tf.nn.atrous_conv2d(x, filters, 2, "VALID"))
        assert_same([session.run(y)], [expected])


def test_a_fed_block_is_obeyed(executor):
    x, filters, none = tf.constant(normal(1, 6, 6, 2)), normal(2, 2, 2, 3), [[0, 0], [0, 0]]
    block = tf.constant([2, 2])
    y = chain(x, filters, block, none, none)[2]
    expected = tf.nn.atrous_conv2d(x, filters, 3, "VALID")
    assert_same([tf.Session().run(y, {block: [3, 3]})], [tf.Session().run(expected)])


def test_paddings_that_do_not_fit_are_refused(executor):
    x, none = tf.placeholder(tf.float32, [1, None, 6, 2]), [[0, 0], [0, 0]]
    y = chain(x, normal(2, 2, 2, 3), [2, 2], none, none)[2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="evenly divisible by 2 but is 7"):
        tf.Session().run(y, {x: normal(1, 7, 6, 2)})


@pytest.mark.parametrize("is_remote", [False, True])
def test_it_is_merged_in_branches_and_loops_and_on_a_server(executor, is_remote):
    x, filters = tf.placeholder(tf.float32, [1, 7, 7, 2]), tf.Variable(normal(3, 3, 2, 1) / 3)

    def built(step):
        looped = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, step(y)), (0, step(x)))[1]
        y = tf.cond(x[0, 0, 0, 0] < 100, lambda: step(looped), lambda: looped)
        return with_gradients(y, x, filters)

    ones, spread = [1] * 4, [1, 2, 2, 1]
    ours = built(lambda y: tf.nn.depthwise_conv2d(y, filters, ones, "SAME", [2, 2]))
    reference = built(
        lambda y: tf.nn.depthwise_conv2d_native(y, filters, ones, "SAME", "NHWC", spread)
    )
    server = tf.train.Server.create_local_server() if is_remote else None
    with tf.Session(server.target if server else "") as session:
        feeds = {x: normal(1, 7, 7, 2)}
        session.run(filters.initializer)
        assert_same(session.run(ours, feeds), session.run(reference, feeds))
        assert not MOVES & run_types(session, ours[0], feeds)
