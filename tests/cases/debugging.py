"""Assertions, numeric checks, printing and calls to Python."""

import os
import tempfile

import numpy as np
from oracle import case, floats, freeform

BINARY = ["equal", "none_equal", "less", "less_equal", "greater", "greater_equal", "near"]
UNARY = ["negative", "non_positive", "positive", "non_negative"]


def outcome(tf, build, feeds=None):
    """Whether an assertion holds or, if not, when it fails and with what."""
    stage = "build"
    try:
        op = build()
        stage = "run"
        with tf.Session() as session:
            session.run(op, feeds)
    except (tf.errors.OpError, TypeError, ValueError) as error:
        return f"{stage}: {type(error).__name__}"
    return "holds"


@freeform("values")
def _(tf):
    x, results = tf.placeholder(tf.float32, [2]), {}
    ops = {name: getattr(tf, "assert_" + name)(x, [0.0, 0.0]) for name in BINARY}
    ops.update({name: getattr(tf.debugging, "assert_" + name)(x) for name in UNARY})
    with tf.Session() as session:
        for name, op in ops.items():
            results[name] = []
            for value in ([0, 0], [-1, 0], [1, 0], [1, 2], [-1, -2], [np.nan, np.nan]):
                try:
                    results[name].append(session.run(op, {x: value}) is None)
                except tf.errors.InvalidArgumentError:
                    results[name].append(False)
    return results


@freeform("constants")
def _(tf):
    builds = [
        lambda: tf.assert_equal([1, 2], [1, 2]),
        lambda: tf.assert_equal([1, 2], [1, 3]),
        lambda: tf.assert_equal([1, 2], [1, 2, 3]),
        lambda: tf.assert_equal("a", "b"),
        lambda: tf.assert_equal([], []),
        lambda: tf.assert_less(tf.constant(2.0), tf.constant(1)),
        lambda: tf.assert_less(tf.constant(2.0) * 2, 1.0),
        lambda: tf.assert_none_equal([1, 2], [3, 2]),
        lambda: tf.assert_positive([1, 0]),
        lambda: tf.assert_near(1.0, 1.1),
        lambda: tf.assert_near(1.0, 1.1, atol=0.2),
        lambda: tf.Assert(False, ["no"]),
        lambda: tf.assert_integer(1),
        lambda: tf.assert_integer(1.0),
        lambda: tf.assert_type(tf.constant(1), tf.int32),
        lambda: tf.assert_type(tf.constant(1), tf.int64),
        lambda: tf.assert_scalar(1),
        lambda: tf.assert_scalar([1]),
        lambda: tf.assert_proper_iterable("ab"),
        lambda: tf.assert_same_float_dtype([tf.constant(1.0)], tf.float64),
    ]
    return [outcome(tf, build) for build in builds]


@freeform("ranks_and_shapes")
def _(tf):
    results = []
    for shape in ([2, 3], None):
        x = tf.placeholder(tf.float32, shape)
        builds = [
            lambda x: tf.assert_rank(x, 2),
            lambda x: tf.assert_rank(x, 1),
            lambda x: tf.assert_rank(x, [2]),
            lambda x: tf.assert_rank_at_least(x, 3),
            lambda x: tf.assert_rank_in(x, [0, 2]),
            lambda x: tf.assert_rank_in(x, [1, 3]),
            lambda x: tf.debugging.assert_shapes([(x, ("N", 3)), (x[:, 0], ("N",))]),
            lambda x: tf.debugging.assert_shapes([(x, ("N", "N"))]),
            lambda x: tf.debugging.assert_shapes([(x, (..., 4))]),
        ]
        feeds = {x: np.ones((2, 3))}
        results.append([outcome(tf, lambda f=f, x=x: f(x), feeds) for f in builds])
    return results


@freeform("assert/message", floats(2, 3), [7, 8, 9, 10])
def _(tf, matrix, vector):
    x, n = tf.placeholder(tf.float32), tf.placeholder(tf.int32)
    messages = []
    with tf.Session() as session:
        for summarize in (None, 4, 100):
            op = tf.Assert(n[0] < 0, ["text", x, n, n[0] > 0, ["a", "b"]], summarize)
            try:
                session.run(op, {x: np.round(matrix * 4) / 4, n: vector})
            except tf.errors.InvalidArgumentError as error:
                messages.append(error.message.splitlines()[0])
    return messages


case("assert/vector", lambda tf, x: tf.Assert(x > 0, [x]), [1, 2], raises=True)
case("check_numerics", lambda tf, x: tf.check_numerics(x, "here") * x, floats(3), order=2)
case("all_finite", lambda tf, x: tf.debugging.assert_all_finite(x=x, message="here"), floats(3))
for found, values in [("NaN", [np.nan]), ("Inf", [-np.inf]), ("Inf and NaN", [np.inf, np.nan])]:
    case(
        f"check_numerics/{found}",
        lambda tf, x: tf.verify_tensor_all_finite(x, msg="here"),
        values,
        raises=f"here : Tensor had {found} values",
    )


@case("check_numerics/gradient", [0.0], raises="detected in gradient")
def _(tf, x):
    return tf.gradients(tf.sqrt(tf.check_numerics(x, "here")), x)


@case("add_check_numerics_ops", [0.0], raises="Log:0 : Tensor had Inf")
def _(tf, x):
    tf.sin(tf.log(x))
    return tf.add_check_numerics_ops()


@case("ordering", [[1, 2], [2, 3]], [1.0])
def _(tf, x, one):
    tests = tf.is_non_decreasing, tf.math.is_strictly_increasing
    return [tf.identity(test(y), f"order_{i}") for i, test in enumerate(tests) for y in (x, one)]


case("Print", lambda tf, x: tf.Print(x, [x], first_n=0), floats(2))


@freeform("print")
def _(tf):
    cube = tf.reshape(tf.range(42), [2, 3, 7])
    sparse = tf.SparseTensor([[0, 1]], [2.5], [2, 2])
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        path = os.path.join(folder, "printed")
        for inputs, options in [
            ([cube], {}),
            (["cut:", cube], {"summarize": 1}),
            ([tf.range(9)], {"summarize": -1}),
            ([tf.constant([0.1, 1e-9, 1 / 3, np.inf]), tf.constant(1 / 3, tf.float64)], {}),
            ([tf.constant("plain")], {"end": "!"}),
            ([tf.constant(["a", 'b"\n']), tf.constant("c"), "{}", 4], {"sep": "|"}),
            ([{"b": [tf.constant(True), 2], "a": (tf.zeros([0]), "s")}], {}),
            ([sparse], {}),
        ]:
            session.run(tf.print(*inputs, output_stream="file://" + path, **options))
        with open(path) as file:
            return file.read().splitlines()


@case("py_func", floats(3), "word", 2)
def _(tf, x, word, n):
    def describe(*values):
        return [type(value).__name__ for value in values]

    return [
        tf.py_func(np.sort, [x], tf.float32),
        tf.py_func(describe, [x, word, n], [tf.string] * 3, stateful=False),
        tf.numpy_function(lambda s, k: ([s * k, b"z"], 1.5), [word, n], [tf.string, tf.float64]),
        tf.py_func(lambda y: y[::-1], [x], [tf.float32], name="backwards"),
        tf.py_func(lambda: None, [], []),
    ]


def raising(error):
    def function():
        raise error("the reason")

    return lambda tf: tf.py_func(function, [], [])


for error in (ValueError, TypeError, StopIteration, MemoryError, NotImplementedError, KeyError):
    case(f"py_func/{error.__name__}", raising(error), raises="the reason")

case("py_func/type", lambda tf: tf.py_func(lambda: 1.0, [], tf.float32), raises="expects float")
case(
    "py_func/count", lambda tf: tf.py_func(lambda: [1, 2], [], tf.int64), raises="returns 2 values"
)
case("py_func/object", lambda tf: tf.py_func(dict, [], tf.string), raises="Unsupported object type")
