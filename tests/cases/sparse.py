"""Sparse tensors, sets, edit distances and sparse embedding lookups."""

import numpy as np
from oracle import case, complexes, floats, freeform, ints, positive

ORDERED = np.int64([[0, 0], [0, 3], [1, 1], [3, 0], [3, 2], [3, 3]])
SHUFFLED = ORDERED[[4, 0, 5, 2, 1, 3]]
OTHER = np.int64([[0, 1], [0, 3], [2, 2], [3, 3]])
CUBE = np.int64([[0, 0, 1], [0, 2, 0], [0, 2, 3], [1, 0, 0], [1, 1, 2], [1, 1, 3]])
NONE = np.zeros((0, 2), "int64")
WORDS = ["a", "b", "c", "d", "e", "f"]


def on(name, function, *more, indices=ORDERED, values=None, shape=(5, 4), **options):
    """A case of `function(tf, sparse, *more)`, with all three parts fed."""
    values = floats(len(indices)) if values is None else values
    options.setdefault("names", False)

    def build(tf, indices, values, shape, *more):
        return function(tf, tf.SparseTensor(indices, values, shape), *more)

    case(name, build, indices, values, np.int64(shape), *more, **options)


def on_cube(name, function, *more, **options):
    on(name, function, *more, indices=CUBE, shape=(2, 3, 4), **options)


def other(tf, values, shape=(5, 4)):
    return tf.SparseTensor(OTHER, values, shape)


on("reorder", lambda tf, x: tf.sparse_reorder(x), indices=SHUFFLED, order=2)
on("reorder/strings", lambda tf, x: tf.sparse.reorder(x), indices=SHUFFLED, values=WORDS)
on("reshape", lambda tf, x: [tf.sparse_reshape(x, s) for s in ([2, -1, 5], [20], [5, 4])])
on("reshape/misfit", lambda tf, x: tf.sparse_reshape(x, [3, -1]), raises="requires a multiple")
on_cube("transpose", lambda tf, x: [tf.sparse_transpose(x), tf.sparse_transpose(x, [1, 2, 0])])
on("expand_dims", lambda tf, x: [tf.sparse.expand_dims(x, axis) for axis in (None, 0, 1, -2)])
on("reset_shape", lambda tf, x: [tf.sparse_reset_shape(x), tf.sparse_reset_shape(x, [6, 7])])
on("reset_shape/small", lambda tf, x: tf.sparse_reset_shape(x, [2, 7]), raises="x <= y")
on("reset_shape/empty", lambda tf, x: tf.sparse_reset_shape(x), indices=NONE)


@case("static_shapes", floats(6), names=False)
def _(tf, values):
    x = tf.SparseTensor(ORDERED, values, [5, 4])
    moved = [tf.sparse_reorder(x), tf.sparse_reshape(x, [-1, 2])]
    return [result.shape for result in [*moved, tf.sparse_add(x, x), x * 2.0]]


for axis in 0, -1:
    on(
        f"concat/{axis}",
        lambda tf, x, y, axis=axis: tf.sparse_concat(axis, [x, other(tf, y)]),
        floats(4),
        order=0,
    )
on(
    "concat/expand",
    lambda tf, x, y: tf.sparse_concat(1, [x, other(tf, y, (7, 6))], expand_nonconcat_dim=True),
    floats(4),
    order=0,
)
on(
    "concat/misfit",
    lambda tf, x, y: tf.sparse_concat(1, [x, other(tf, y, (7, 6))]),
    floats(4),
    raises="Input shapes must match",
)
on("slice", lambda tf, x: [tf.sparse_slice(x, [0, 1], [4, 2]), tf.sparse_slice(x, [3, 2], [9, 9])])
on("split", lambda tf, x: tf.sparse_split(sp_input=x, num_split=3, axis=0), order=0)
on("split/too_many", lambda tf, x: tf.sparse_split(sp_input=x, num_split=5, axis=1), raises=True)

on("retain", lambda tf, x: tf.sparse_retain(x, x.values > 0))
on("fill_empty_rows", lambda tf, x, fill: tf.sparse_fill_empty_rows(x, fill), floats())
on(
    "fill_empty_rows/strings",
    lambda tf, x: tf.sparse_fill_empty_rows(x, ""),
    indices=SHUFFLED,
    values=WORDS,
)
on("fill_empty_rows/empty", lambda tf, x: tf.sparse_fill_empty_rows(x, 7.0), indices=NONE)
IDS = np.int64([7, 2, 5, 0, 9, 2])
on("to_indicator", lambda tf, x: tf.sparse_to_indicator(x, 10), values=IDS)
on(
    "merge",
    lambda tf, x, y: tf.sparse_merge(x, tf.SparseTensor(x.indices, y, x.dense_shape), 10),
    floats(6),
    values=IDS,
)
case("from_dense", lambda tf, x: tf.sparse.from_dense(x), ints(3, 4, high=3), names=False)
case("eye", lambda tf: [tf.sparse.eye(3), tf.sparse.eye(2, 4, tf.int32)], names=False)
case(
    "mask",
    lambda tf, x: tf.sparse_mask(tf.IndexedSlices(x, tf.constant([12, 26, 37])), [26, 5]),
    floats(3, 2),
    names=False,
)

on("add", lambda tf, x, y: tf.sparse_add(x, other(tf, y)), floats(4))
on(
    "add/threshold",
    lambda tf, x, y: tf.sparse_add(x, other(tf, y), 0.5),
    [0.1, -1.9, 3.0, 1.0],
    values=[0.2, 2.0, 3.0, 4.0, 5.0, 6.0],
)
on("add/dense", lambda tf, x, y: [tf.sparse_add(x, y), tf.sparse_add(y, x)], floats(5, 4))
on("add/dense_misfit", lambda tf, x, y: tf.sparse_add(x, y), floats(4, 4), raises=True)
for name in "maximum", "minimum":
    on(name, lambda tf, x, y, n=name: getattr(tf.sparse, n)(x, other(tf, y)), floats(4), order=0)
for label, sizes in {"same": (5, 4), "row": (4,), "column": (5, 1), "scalar": ()}.items():
    on(f"times/{label}", lambda tf, x, y: [x * y, x / y], positive(*sizes), order=int(bool(sizes)))
on("times/reflected", lambda tf, x, y: y * x, floats(5, 4))
on("times/integers", lambda tf, x, y: [x * y, x / y], ints(4, low=1), values=ints(6))
on("times/misfit", lambda tf, x, y: x * y, floats(2, 5, 4), raises="broadcasts dense to sparse")

for label, axis in {"all": None, "one": 1, "two": [0, -1]}.items():
    on_cube(
        f"reduce_sum/{label}",
        lambda tf, x, axis=axis: [tf.sparse_reduce_sum(x, axis, keep) for keep in (False, True)],
    )
    on_cube(
        f"reduce/{label}",
        lambda tf, x, axis=axis: [
            tf.sparse_reduce_max(x, axis),
            tf.sparse_reduce_sum_sparse(x, axis, keepdims=True),
            tf.sparse_reduce_max_sparse(x, axis),
        ],
        order=0,
    )
on("reduce/empty", lambda tf, x: tf.sparse_reduce_max(x, 1), indices=NONE, order=0)
on("reduce/bad_axis", lambda tf, x: tf.sparse_reduce_sum(x, 2), raises="Invalid reduction dim")
on_cube("softmax", lambda tf, x: tf.sparse_softmax(x))

for a, b, sizes in (0, 0, (4, 3)), (1, 0, (5, 3)), (0, 1, (3, 4)), (1, 1, (3, 5)):
    on(
        f"matmul/{a}{b}",
        lambda tf, x, y, a=a, b=b: tf.sparse_tensor_dense_matmul(x, y, bool(a), bool(b)),
        floats(*sizes),
        indices=SHUFFLED,
        names=True,
    )
on(
    "matmul/complex",
    lambda tf, x, y: tf.sparse.matmul(x, y, adjoint_b=True),
    complexes(3, 4),
    values=complexes(6),
    order=0,
)
on("matmul/empty", lambda tf, x, y: tf.sparse.matmul(x, y), floats(4, 2), indices=NONE, order=0)
on("matmul/misfit", lambda tf, x, y: tf.sparse.matmul(x, y), floats(3, 2), raises="inner dimension")
on(
    "matmul/outside",
    lambda tf, x, y: tf.sparse.matmul(x, y),
    floats(3, 2),
    shape=(5, 3),
    raises=True,
)

on(
    "serialize",
    lambda tf, x: tf.deserialize_many_sparse([tf.serialize_sparse(x)] * 2, x.dtype),
    order=0,
)
on(
    "serialize/many",
    lambda tf, x: tf.deserialize_many_sparse(tf.serialize_many_sparse(x), tf.string, 2),
    values=WORDS,
)
on("serialize/bytes", lambda tf, x: tf.serialize_sparse(x), order=0)
on(
    "serialize/wrong_type",
    lambda tf, x: tf.deserialize_many_sparse(tf.serialize_many_sparse(x), tf.int32),
    raises="Requested SparseTensor of type int32",
)

SMALL = np.int32([1, 2, 2, 0, 1, 1])
for name in "intersection", "union", "difference":
    on(
        f"sets/{name}",
        lambda tf, x, y, z, name=name: [
            getattr(tf.sets, name)(a, b) for a, b in [(y, y[:, 1:]), (y, x), (x, other(tf, z))]
        ],
        ints(5, 3, high=4),
        ints(4, high=3),
        values=SMALL,
    )
on("sets/strings", lambda tf, x: tf.sets.union([["z", "a"]] * 5, x), values=WORDS)
on("sets/size", lambda tf, x: tf.sets.size(x), values=SMALL)
on("sets/unordered", lambda tf, x: tf.sets.size(x), indices=SHUFFLED, values=SMALL, raises=True)
on(
    "edit_distance",
    lambda tf, x, y: [tf.edit_distance(x, other(tf, y), flag) for flag in (False, True)],
    ints(4, high=3),
    values=SMALL,
)
on("edit_distance/narrow", lambda tf, x: tf.edit_distance(x, x), values=WORDS, shape=(5, 1))
case(
    "edit_distance/long",
    lambda tf, x, y: tf.edit_distance(tf.sparse.from_dense(x), tf.sparse.from_dense(y), False),
    ints(2, 9, 90, high=4),
    ints(2, 9, 70, high=4),
    names=False,
)


def weighted(tf, ids, weights):
    return tf.SparseTensor(ids.indices, weights, ids.dense_shape)


FULL = np.int64([[0, 0], [0, 1], [1, 0], [2, 0], [2, 1], [2, 2]])
for combiner in "sum", "mean", "sqrtn":
    on(
        f"lookup/{combiner}",
        lambda tf, x, table, c=combiner: tf.nn.embedding_lookup_sparse(table, x, None, combiner=c),
        floats(10, 3),
        values=IDS,
        names=True,
    )
    on(
        f"lookup/weighted_{combiner}",
        lambda tf, x, table, weights, c=combiner: tf.nn.embedding_lookup_sparse(
            table, x, weighted(tf, x, weights), combiner=c, max_norm=2.0
        ),
        floats(10, 3),
        positive(6),
        indices=FULL,
        values=IDS,
    )
    on_cube(
        f"safe_lookup/{combiner}",
        lambda tf, x, table, weights, c=combiner: [
            tf.nn.safe_embedding_lookup_sparse(table, x, None, c),
            tf.nn.safe_embedding_lookup_sparse(
                table, x, weighted(tf, x, 1 * weights), c, default_id=3
            ),
        ],
        floats(10, 3),
        [1.0, 2.0, 0.5, -1.0, 3.0, 0.25],
        values=np.int64([-1, 2, 5, 4, -1, 2]),
    )
on(
    "lookup/shards",
    lambda tf, x, a, b: tf.nn.embedding_lookup_sparse([a, b], x, None, "div", combiner="sum"),
    floats(5, 2, 2),
    floats(5, 2, 2),
    values=IDS,
)
on(
    "lookup/outside",
    lambda tf, x, table: tf.nn.embedding_lookup_sparse(table, x, None, combiner="sum"),
    floats(8, 2),
    values=IDS,
    raises="is not in [0, 8)",
)


def train(tf, ids, optimizer, look_up):
    table = tf.Variable(floats(10, 3))
    (gradient,) = tf.gradients(tf.reduce_sum(tf.square(look_up(table, ids, None))), [table])
    clipped, _ = tf.clip_by_global_norm([gradient], 1.0)
    return optimizer.apply_gradients(zip(clipped, [table])), table


for name in "Ftrl", "Adam", "GradientDescent", "RMSProp":
    on(
        f"training/{name}",
        lambda tf, x, name=name: train(
            tf, x, getattr(tf.train, name + "Optimizer")(0.1), tf.nn.embedding_lookup_sparse
        ),
        values=np.int64([2, 7, 2, 2, 9, 7]),
        runs=2,
    )
on(
    "training/safe",
    lambda tf, x: train(tf, x, tf.train.FtrlOptimizer(0.1), tf.nn.safe_embedding_lookup_sparse),
    values=np.int64([2, -1, 2, 2, 9, 7]),
    runs=2,
)


@freeform("feeding")
def _(tf):
    x = tf.sparse_placeholder(tf.float32, [None, 4])
    with tf.Session() as session:
        return list(session.run(tf.sparse_transpose(x), {x: (ORDERED, np.arange(6), (5, 4))}))
