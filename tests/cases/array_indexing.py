"""Slices, gathers, scatters, selections, sets and sorting."""

import numpy as np
from oracle import bools, case, floats, freeform, ints

WORDS = [["a", "b", "c"], ["d", "", "a"]]


@case("index", floats(3, 4, 2), order=2)
def _(tf, x):
    x = x * x
    single = [x[0], x[-1, 2], x[1, 2, 0], x[:, -1], x[..., 1], x[np.int64(1)], x[tf.Dimension(1)]]
    ranges = [x[1:], x[:, :-1], x[::2, 1:3], x[::-1], x[2:0:-1, ::-3], x[5:], x[-9:9], x[2:1]]
    grown = [x[None], x[:, tf.newaxis, 0], x[..., None], x[None, ..., 0, None], x[...], x[()]]
    return single, ranges, grown


@case("index/dynamic", floats(3, 4), fed_as="dims")
def _(tf, x):
    return x[-1], x[:, 1:], x[::-2], x[: tf.shape(x)[0] - 1], x[tf.shape(x)[0] // 2, :2]


@case("index/fed", floats(3, 4), 1, np.int64(-2))
def _(tf, x, i, wide):
    single = [x[i], x[:, i], x[i, i], x[-i], x[i, 1:3], x[None, i, ::-1], x[..., i + 1]]
    return single, x[i:], x[:i, i:], x[i : i + 2], x[:: i + 1], x[:, wide]


@case("index/variable", 1)
def _(tf, i):
    w = tf.Variable([[1.0, 2], [3, 4]])
    r = tf.Variable([[1.0, 2], [3, 4]], use_resource=True)
    return w[0], w[:, i], r[i], r[::-1, :1]


case("index/strings", lambda tf, x: [x[0], x[1, 2], x[:, ::-1], x[0][1]], WORDS)
case("index/mask", lambda tf, x: x[x > 0], floats(2, 3))
case("index/outside", lambda tf, x: x[3], floats(3), raises="slice index 3 of dimension 0 out of")
case("index/outside_fed", lambda tf, x, i: x[i], floats(3), -4, raises="of dimension 0 out of")
case("index/too_many", lambda tf, x: x[0, 0], floats(3), raises="Index out of range using input")
case("index/list", lambda tf, x: x[:, [0, 1]], floats(3, 2), raises="are valid indices")
case("index/float", lambda tf, x: x[1.0], floats(3), raises="are valid indices")
case("index/vector", lambda tf, x, i: x[i], floats(3), [0, 1], raises=True)
case("index/no_step", lambda tf, x: x[::0], floats(3), raises="must be non-zero")


@case("strided_slice", floats(3, 4), [0, 1])
def _(tf, x, begin):
    plain = tf.strided_slice(x, [0, 1], [2, -1]), tf.strided_slice(x, [2], [-9], [-1])
    masked = tf.strided_slice(x, [1, 9], [2, 2], [1, 1], begin_mask=2, shrink_axis_mask=1)
    return plain, masked, tf.strided_slice(x, begin, [3, 4], [2, 2])


@freeform("assign_slice")
def _(tf):
    results = []
    for use_resource in (False, True):
        w = tf.Variable(np.zeros((3, 4), "float32"), use_resource=use_resource)
        i = tf.placeholder(tf.int32, [])
        updates = [w[0].assign([1, 2, 3, 4]), w[::-2, 1:3].assign([[5, 6], [7, 8]])]
        updates += [w[i, -1].assign(9), tf.assign(w[None, :, i], [[-1, -2, -3]])]
        updates += [w[8:, 8:].assign([[]])]
        with tf.Session() as session:
            session.run(w.initializer)
            results += [session.run(update, {i: 1}).copy() for update in updates]
    return results


@case("slice", floats(3, 4), 1, order=2)
def _(tf, x, i):
    x = x * x
    known = [
        tf.slice(x, [1, 0], [2, 3]),
        tf.slice(x, [0, 2], [-1, -1]),
        tf.slice(x, [3, 0], [0, 1]),
    ]
    fed = [tf.slice(x, [0, i], [-1, 1]), tf.slice(x, [i, 1], [-1, 2]), tf.slice(x, [0, 0], [i, 2])]
    return known, fed, tf.slice(tf.shape(x), np.int64([1]), np.int64([1]))


case("slice/outside", lambda tf, x: tf.slice(x, [2], [2]), floats(3), raises=True)
case("slice/outside_fed", lambda tf, x, i: tf.slice(x, [i], [2]), floats(3), 2, raises=True)
case("slice/wrong_rank", lambda tf, x: tf.slice(x, [0], [1]), floats(3, 2), raises=True)

case("gather/rows", lambda tf, x, i: tf.gather(x, i), floats(4, 2), [[3, 0], [3, 1]], order=2)
case("gather/one", lambda tf, x, i: tf.gather(x, i), floats(4, 2), np.int64(2), fed_as="dims")
case("gather/nothing", lambda tf, x, i: tf.gather(x, i), floats(4, 2), ints(0))


@case("gather/axes", floats(2, 3, 4), [[2, 0], [2, 2]], 1)
def _(tf, x, i, axis):
    along = [tf.gather(x, i, axis=1), tf.gather(x, 3, axis=-1), tf.gather(x, [1], axis=-3)]
    return along, tf.gather(x, i, axis=axis)


@case("gather/batched", floats(2, 3, 4), [[2, 0], [2, 2]], names=False)
def _(tf, x, i):
    paired = tf.gather(x, i, batch_dims=1)
    return paired, tf.batch_gather(x, i), tf.gather_nd(x, i[..., None], batch_dims=1)


# TensorFlow's gradient of this is wrong. tests/ops/test_corrected_gradients.py checks ours.
case(
    "gather/batched_inner_axis",
    lambda tf, x, i: tf.gather(x, i, axis=2, batch_dims=1),
    floats(2, 3, 4),
    [[2, 0], [2, 2]],
    order=0,
)


@case("gather/variables", [2, 0, 2])
def _(tf, i):
    w, r = (tf.Variable(floats(3, 2), use_resource=kind) for kind in (False, True))
    return tf.gather(w, i), tf.gather(r, i), tf.gather_nd(r, i[:, None])


case("gather/strings", lambda tf, x: [tf.gather(x[0], 1), tf.gather_nd(x, [1, 0])], WORDS)
case(
    "gather/high",
    lambda tf, *x: tf.gather(*x),
    floats(3),
    [0, 3],
    raises="[1] = 3 is not in [0, 3)",
)
case("gather/negative", lambda tf, *x: tf.gather(*x), floats(3), -1, raises="-1 is not in [0, 3)")
case("gather/float_indices", lambda tf, *x: tf.gather(*x), floats(3), [0.0], raises=True)


@case("gather_nd", floats(2, 3, 2), [[1, 2], [0, 0], [1, 2]], order=2)
def _(tf, x, i):
    others = [[[[0, 1, 1]]], [[1], [0]], np.zeros((0, 2), "int32")]
    return tf.gather_nd(x * x, i), [tf.gather_nd(x, other) for other in others]


case("gather_nd/one", lambda tf, x: tf.gather_nd(x, [1, 0]), floats(2, 3, 2), order=0)
case("gather_nd/outside", lambda tf, *x: tf.gather_nd(*x), floats(2, 2), [[0, 2]], raises="[0, 2]")
case("unravel_index", lambda tf, i: [tf.unravel_index(j, [3, 4]) for j in (i, i[0])], [7, 0, 11])


@case("scatter_nd", floats(3, 2), floats(3, 2), [[2], [0], [2]])
def _(tf, x, rows, i):
    added = tf.tensor_scatter_add(x, i, rows), tf.tensor_scatter_nd_sub(x, i, rows)
    replaced = tf.tensor_scatter_update(x, [[0, 1], [2, 0]], rows[0])
    return tf.scatter_nd(i, rows, [4, 2]), tf.scatter_nd([[1, 0]], [5], [2, 2]), added, replaced


case("scatter_nd/outside", lambda tf, i: tf.scatter_nd(i, [1.0], [2]), [[2]], raises=True)
case("scatter_nd/misfit", lambda tf, x: tf.scatter_nd([[0]], x, [2]), floats(2), raises=True)


@freeform("scatter_variables", floats(4, 2), floats(3, 2))
def _(tf, start, rows):
    updates = []
    for use_resource in (False, True):

        def fresh(use_resource=use_resource):
            return tf.Variable(start, use_resource=use_resource)

        for name in ["add", "sub", "mul", "div", "min", "max"][: 2 if use_resource else 6]:
            updates.append(getattr(tf, "scatter_" + name)(fresh(), [3, 0, 3], rows))
        updates += [tf.scatter_update(fresh(), [2, 0, 1], rows), tf.scatter_add(fresh(), 1, 5.0)]
        for name in ["add", "sub", "update"]:
            updates.append(getattr(tf, "scatter_nd_" + name)(fresh(), [[3, 1], [0, 0]], rows[0]))
        updates.append(tf.batch_scatter_update(fresh(), [[1], [0], [1], [1]], start[:, :1] * 9))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(updates)


case(
    "scatter_variables/outside",
    lambda tf, i: tf.scatter_add(tf.Variable([1.0]), i, [1.0]),
    [1],
    raises="indices[0] = 1 is not in [0, 1)",
)


@case("where", bools(2, 3), floats(2, 3), floats(2, 3), order=2)
def _(tf, mask, x, y):
    picked = [tf.where(mask, x * x, y), tf.where(mask[:, 0], x, y), tf.where(mask[0, 0], x, y)]
    broadcast = tf.where_v2(mask[0], x, 0.0), tf.where_v2(mask, x[:, :1], y[0])
    return (
        picked,
        broadcast,
        tf.where(mask),
        tf.where(x),
        tf.where(True, "a", "b"),
    )


case("where/no_broadcast", lambda tf, x: tf.where(x > 0, x, 0.0), floats(2), raises=True)
case("where/half_given", lambda tf, x: tf.where(x > 0, x), floats(2), raises=True)


@case("boolean_mask", floats(2, 3, 2), [[True, False, True], [False, False, True]])
def _(tf, x, mask):
    along = tf.boolean_mask(x, mask[0], axis=1), tf.boolean_mask(x, np.array([False, False]))
    return tf.boolean_mask(x, mask), tf.boolean_mask(x, mask[:, 0]), along


case("boolean_mask/misfit", lambda tf, *x: tf.boolean_mask(*x), floats(2), bools(3), raises=True)


@case("partition", floats(4, 2), [2, 0, 2, 0])
def _(tf, x, labels):
    parts, places = (tf.dynamic_partition(data, labels, 3) for data in (x, tf.range(4)))
    last_wins = tf.dynamic_stitch([[1, 0], 1], [x[:2], x[3]])
    return parts, tf.dynamic_stitch(places, parts), last_wins


case("partition/outside", lambda tf, x: tf.dynamic_partition(x, x, 2), [2], raises="not in [0, 2)")


@case("sets", [3, 1, 3, 2, 1], ["b", "a", "b"])
def _(tf, x, words):
    distinct = tf.unique(x), tf.unique(words, tf.int64), tf.unique_with_counts(x), tf.unique(x[:0])
    return distinct, tf.setdiff1d(x, [1]), tf.setdiff1d(words, ["a"]), tf.unique(x).idx


@case("sort", floats(2, 3), [2, -1, 2, 0], names=False)
def _(tf, x, whole):
    values = tf.sort(x), tf.sort(x, 0, "DESCENDING"), tf.sort(whole)
    return values, tf.argsort(x, 0), tf.argsort(whole, direction="DESCENDING", stable=True)


@case("searchsorted", [[1.0, 3, 3], [0, 2, 9]], [[3.0, 0], [9, 10]], order=0)
def _(tf, rows, x):
    return tf.searchsorted(rows, x), tf.searchsorted(rows[0], x[0], "right", tf.int64)


@case("sparse_to_dense", floats(2), [[0, 1], [1, 0]])
def _(tf, x, i):
    sparse = tf.SparseTensor(tf.cast(i, tf.int64), x, [2, 3])
    words = tf.sparse_to_dense([0, 2], [3], ["a", "b"], "")
    dense = tf.sparse_to_dense(i, [2, 2], x, -1.0), tf.sparse_to_dense(1, [3], 5), words
    return (
        dense,
        tf.sparse_tensor_to_dense(sparse),
        tf.shape(sparse),
        tf.size(sparse),
        tf.rank(sparse),
    )


case(
    "sparse_to_dense/order", lambda tf, i: tf.sparse_to_dense(i, [3], 1), [2, 0], raises="of order"
)
case("sparse_to_dense/outside", lambda tf, i: tf.sparse_to_dense(i, [3], 1), [3], raises=True)
