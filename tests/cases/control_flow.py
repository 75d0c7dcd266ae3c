"""Conds, loops and TensorArrays."""

import collections

import numpy as np
from oracle import case, floats, freeform, ints

Pair = collections.namedtuple("Pair", "first second")


def counted(tf, count, body, *start, **options):
    step = lambda i, *state: [i + 1, *body(i, *state)]  # noqa: E731
    return tf.while_loop(lambda i, *_: i < count, step, [0, *start], **options)[1:]


for flag in (False, True):

    @case(f"cond/{flag}", floats(3), floats(3), flag, order=2)
    def _(tf, x, y, flag):
        return tf.cond(flag, lambda: (x * x * y, x), lambda: (tf.sin(y), y * y))


@case("cond/nested_on_data", floats(3), floats(3), order=2)
def _(tf, x, y):
    def inner():
        return tf.cond(y[0] > y[1], lambda: x * y * y, lambda: tf.exp(x))

    return [tf.cond(x[0] * sign > 0, inner, lambda: -y) for sign in (1, -1)]


@case("cond/shapes_differ", floats(3))
def _(tf, x):
    return tf.cond(x[0] > 0, lambda: x[:2] * 2, lambda: x * x)


@case("cond/sparse_gradient", floats(5, 2), ints(3, high=5))
def _(tf, table, ids):
    rows = tf.cond(table[0, 0] > -9, lambda: tf.gather(table, ids), lambda: tf.zeros([3, 2]))
    return tf.square(rows)


@case("cond/updates", floats(2), runs=4)
def _(tf, x):
    step, total = tf.Variable(0), tf.Variable([0.0, 0.0])
    even = tf.equal(step % 2, 0)
    update = tf.cond(even, lambda: tf.assign_add(total, x), lambda: tf.identity(total))
    with tf.control_dependencies([update]):
        return tf.assign_add(step, 1).op, total


@case("case", floats(2), 1, names=False)
def _(tf, x, n):
    pairs = [(n < 1, lambda: x), (n < 2, lambda: x * x), (n < 3, lambda: -x)]
    chosen = tf.switch_case(n + 5, [lambda: x, lambda: 3 * x])
    return tf.case(pairs, lambda: x + 1), tf.case(pairs[:1], lambda: x + 1, exclusive=True), chosen


case(
    "case/exclusive",
    lambda tf, n: tf.case([(n > 0, lambda: n), (n > 1, lambda: -n)], lambda: n, exclusive=True),
    2,
    raises=True,
)
case(
    "while/counted",
    lambda tf, x, w: counted(tf, 4, lambda i, x: [tf.tanh(x * w)], x),
    *floats(2, 3),
)
case("while/never", lambda tf, x, w: counted(tf, 0, lambda i, x: [x * w], x), *floats(2, 3))
case("while/fed_count", lambda tf, x, n: counted(tf, n, lambda i, y: [y * x], x), floats(2), 3)
case("while/on_data", lambda tf, x: tf.while_loop(lambda v: v < 50, lambda v: v * x, [x]), 2.5)
case(
    "while/no_back_prop",
    lambda tf, x: counted(tf, 2, lambda i, y: [y * x], x, back_prop=False),
    2.5,
)


@case("while/bounded", 1.5)
def _(tf, x):
    return [
        tf.while_loop(lambda v: v < 9, lambda v: v * x, [x], maximum_iterations=most)
        for most in (2, 20)
    ]


@case("while/structures", floats(2), floats(2))
def _(tf, x, y):
    def body(i, pair, table):
        return i + 1, Pair(pair.second, pair.first * table["a"]), {"a": table["a"] + pair.first}

    return tf.while_loop(lambda i, *_: i < 3, body, (0, Pair(x, y), {"a": x}))


@case("while/growing", floats(1, 2))
def _(tf, x):
    shapes = [tf.TensorShape([]), tf.TensorShape([None, 2])]
    return counted(tf, 3, lambda i, y: [tf.concat([y, y * x], 0)], x, shape_invariants=shapes)


@case("while/nested", floats(2), floats(2))
def _(tf, x, w):
    def fixed(i, y):
        return counted(tf, 2, lambda j, z: [tf.sin(z * w) + y], y)

    def triangular(i, y):
        return counted(tf, i, lambda j, z: [tf.sin(z * w) + y], y)

    return counted(tf, 3, fixed, x), counted(tf, 3, triangular, x)


@case("while/cond_inside", floats(2), floats(2))
def _(tf, x, w):
    def body(i, y):
        return [tf.cond(tf.equal(i % 2, 0), lambda: tf.tanh(y * w), lambda: y * y)]

    return counted(tf, 4, body, x)


@case("while/inside_cond", floats(2), floats(2))
def _(tf, x, w):
    def loop():
        return counted(tf, 3, lambda i, y: [tf.tanh(y * w)], x)[0]

    return [tf.cond(x[0] * sign > 0, loop, lambda: x * w) for sign in (1, -1)]


@case("while/embedding", floats(6, 2), ints(3, 2, high=6))
def _(tf, table, ids):
    def body(i, y):
        return [tf.tanh(y + tf.gather(table, tf.gather(ids, i)))]

    return counted(tf, 3, body, tf.zeros([2, 2]))


@case("while/test_is_shared", 1.5, order=0)
def _(tf, x):
    made = []

    def test(v):
        made.append(v * x)
        return made[0] < 20

    return tf.while_loop(test, lambda v: made[0] + 1, [x])


@case("while/gradient_inside", floats(2))
def _(tf, x):
    def descend(i, y):
        return [y - 0.1 * tf.gradients(tf.reduce_sum(y**4), y)[0]]

    return counted(tf, 3, descend, x)


for resource in (False, True):

    @case(f"while/trains/{resource}", floats(3, 2), runs=2)
    def _(tf, x, resource=resource):
        w = tf.get_variable("w", initializer=[0.5, -0.5], use_resource=resource)
        (y,) = counted(tf, 3, lambda i, y: [tf.tanh(y * w + x[i])], tf.ones([2]))
        return tf.train.MomentumOptimizer(0.1, 0.5).minimize(tf.reduce_sum(y)), w


@case("while/updates", runs=2)
def _(tf):
    total = tf.Variable(0, use_resource=True)

    def body(i):
        total.assign_add(100)  # nothing waits for this
        with tf.control_dependencies([total.assign_add(i)]):
            return i + 1

    return tf.while_loop(lambda i: i < 4, body, [0], parallel_iterations=1).op, total


@case("while/assertion", 5, raises="too far")
def _(tf, n):
    def body(i):
        with tf.control_dependencies([tf.Assert(i < 3, ["too far", i])]):
            return i + 1

    return tf.while_loop(lambda i: i < n, body, [0], maximum_iterations=9)


@case("while/py_func", floats(2))
def _(tf, x):
    def body(i, y):
        return [y * tf.reshape(tf.py_func(lambda i: np.float32(i + 1), [i], tf.float32), [])]

    return counted(tf, 3, body, x)


case(
    "while/shape_changes",
    lambda tf, x: counted(tf, 2, lambda i, y: [y[1:]], x),
    floats(3),
    raises=True,
)
case("while/too_many", lambda tf, x: counted(tf, 2, lambda i, y: [y, y], x), floats(3), raises=True)


@case("while/leak", floats(2), raises="is in a while loop")
def _(tf, x):
    inner = []
    counted(tf, 2, lambda i, y: [inner.append(y * 2) or y], x)
    return inner[0] + 1


@case("array/methods", floats(4, 2), floats(2))
def _(tf, x, y):
    rows = tf.TensorArray(tf.float32, 5, clear_after_read=False).unstack(x * x).write(4, y * y)
    return rows.read(1), rows.gather([4, 0, 0]), rows.stack(), rows.concat()


@case("array/scatter_and_gaps", floats(2, 3), [3, 1])
def _(tf, x, indices):
    return tf.TensorArray(tf.float32, 4, element_shape=[3]).scatter(indices, x).stack()


@case("array/split", floats(6, 2))
def _(tf, x):
    def pieces(lengths):
        return tf.TensorArray(tf.float32, 3, infer_shape=False, clear_after_read=False).split(
            x, lengths
        )

    return pieces([1, 3, 2]).read(1), pieces([1, 3, 2]).concat(), pieces([2, 2, 2]).stack()


@case("array/growing", 1.5)
def _(tf, x):
    def body(i, value, seen):
        return i + 1, value * x, seen.write(i, value)

    start = [0, x, tf.TensorArray(tf.float32, 0, dynamic_size=True)]
    seen = tf.while_loop(lambda i, value, _: value < 9, body, start)[2]
    return seen.stack(), seen.size()


@case("array/reads_its_own", floats(2))
def _(tf, x):
    start = tf.TensorArray(tf.float32, 4, clear_after_read=False).write(0, x)
    return counted(tf, 3, lambda i, a: [a.write(i + 1, tf.sin(a.read(i)) * x)], start)[0].stack()


@case("array/through_cond", floats(2))
def _(tf, x):
    empty = tf.TensorArray(tf.float32, 1)
    return tf.cond(x[0] > 0, lambda: empty.write(0, x * x), lambda: empty.write(0, -x)).stack()


def three(tf):
    return tf.TensorArray(tf.float32, 3).write(0, 1.0)


case("array/read_outside", lambda tf, i: three(tf).read(i), 3, raises="Tried to read from index 3")
case("array/write_outside", lambda tf, i: three(tf).write(i, 2.0).stack(), 3, raises="index 3")
case("array/rewritten", lambda tf, i: three(tf).write(i, 2.0).stack(), 0, raises="already been")
case("array/shapes_differ", lambda tf: three(tf).write(1, [1.0]), raises="Inconsistent shapes")
case("array/strings", lambda tf, x: tf.map_fn(tf.identity, x), ["a", "b"])

case("map_fn", lambda tf, x, w: tf.map_fn(lambda r: tf.sin(r * w), x), floats(4, 2), floats(2))
case("map_fn/batch", lambda tf, x: tf.map_fn(tf.reduce_max, x), floats(4, 2), fed_as="batch")
case("map_fn/empty", lambda tf, x: tf.map_fn(tf.square, x), floats(0, 2), order=0)
case("map_fn/nested", lambda tf, x: tf.map_fn(lambda r: tf.map_fn(tf.exp, r), x), floats(3, 2))


@case("map_fn/structures", floats(3, 2), ints(3, high=2))
def _(tf, x, i):
    return tf.map_fn(lambda p: (p[0][p[1]], p[1] + 1), (x, i), dtype=(tf.float32, tf.int32))


@case("scan", floats(4, 2), floats(2))
def _(tf, x, w):
    def step(total, row):
        return tf.tanh(total * w + row)

    pairs = tf.scan(lambda t, row: (t[1], t[0] * row), x, (w, w))
    return tf.scan(step, x), tf.scan(step, x, w, reverse=True), pairs


@case("folds", floats(4, 2), floats(2), names=False)
def _(tf, x, w):
    def step(total, row):
        return total * w + row

    return tf.foldl(step, x), tf.foldr(step, x), tf.foldr(step, x, w)


case(
    "hessians",
    lambda tf, x: tf.hessians(tf.reduce_sum(x**3) * x[0], x),
    floats(3),
    order=0,
    names=False,
)


@freeform("while/names")
def _(tf):
    tf.while_loop(lambda i: i < 3, lambda i: tf.add(i, 1, name="step"), [0])
    return tf.get_default_graph().get_tensor_by_name("while/step:0").op.type


@freeform("type_specs")
def _(tf):
    scalar = tf.TensorSpec([])
    specs = [
        tf.TensorSpec([None, 2], tf.int32, "x"),
        tf.SparseTensorSpec([2, 3]),
        tf.IndexedSlicesSpec([5, 3], tf.float64, tf.int32, tf.int32, [2]),
        tf.TensorArraySpec([2], dynamic_size=True),
        tf.data.experimental.TensorArrayStructure(tf.int32, [2], False, True),
        tf.data.DatasetSpec(scalar),
        tf.OptionalSpec(scalar),
    ]
    pairs = [
        (tf.TensorSpec([1], name="a"), tf.TensorSpec([1], name="b")),
        (tf.SparseTensorSpec([2, 3]), tf.SparseTensorSpec([2, None])),
        (tf.IndexedSlicesSpec([5, 3]), tf.IndexedSlicesSpec([6, 3])),
        (tf.data.DatasetSpec(tf.TensorSpec([1])), tf.data.DatasetSpec(tf.TensorSpec([2]))),
        (tf.OptionalSpec({"a": scalar}), tf.OptionalSpec({"a": scalar})),
    ]
    return [repr(spec) for spec in specs], [
        [a == b, a.is_compatible_with(b), repr(a.most_specific_compatible_type(b))]
        for a, b in pairs
    ]
