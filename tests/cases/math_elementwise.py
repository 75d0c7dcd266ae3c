"""Operators, casts, and functions that work element by element."""

import numpy as np
from oracle import bools, case, complexes, floats, ints, positive

NAN, INF = np.nan, np.inf


def each(names, module="math"):
    """A case that applies several functions to the same inputs."""
    return lambda tf, *inputs: {
        name: getattr(getattr(tf, module) if module else tf, name)(*inputs)
        for name in names.split()
    }


def f64(*shape, **bounds):
    return floats(*shape, dtype="float64", **bounds)


ANYWHERE = "exp expm1 square sin cos atan sinh cosh asinh tanh sigmoid negative abs"
POSITIVE = "log log1p sqrt rsqrt reciprocal"
BELOW_ONE = "asin acos atanh tan"
case("unary/anywhere", each(ANYWHERE + " sign log_sigmoid"), f64(2, 3), order=2)
case("unary/positive", each(POSITIVE + " reciprocal_no_nan"), f64(4, low=0.3), order=2)
case("unary/below_one", each(BELOW_ONE), f64(4, low=-0.9, high=0.9), order=2)
case("unary/acosh", each("acosh"), f64(4, low=1.2), order=2)
case("unary/float32", each(f"{ANYWHERE} {POSITIVE} {BELOW_ONE}"), positive(5, high=0.9))
case("unary/scalar", each(f"{ANYWHERE} {POSITIVE} {BELOW_ONE} sign round"), 0.5, order=0)
case("unary/half", each("exp tanh sigmoid sqrt rsqrt square erf"), positive(4, dtype="float16"))
case(
    "unary/complex",
    each(f"exp expm1 square sin cos tan sinh cosh tanh sigmoid negative abs sign {POSITIVE}"),
    complexes(3, dtype="complex128"),
)
case("unary/integers", each("abs sign negative square round"), ints(6, low=-4))
case("unary/rounding", each("floor ceil round rint"), [-2.5, -0.5, 0.5, 1.5, 2.5, 2.4, INF])
case(
    "unary/not_finite",
    each("is_nan is_inf is_finite sign sigmoid tanh log sqrt rsqrt"),
    [NAN, INF, -INF, 0.0, -1.0, 100.0, -100.0],
    order=0,
)
for name in ["sqrt", "rsqrt", "reciprocal", "log"]:
    case(
        f"unary/{name}_unused_at_zero",
        lambda tf, x, name=name: getattr(tf, name)(x) * [0.0, 1.0],
        [0.0, 4.0],
    )
case("unary/wrong_type", lambda tf, x: tf.sqrt(x), ints(2), raises="not in list of allowed")


@case("unary/sparse", floats(2))
def _(tf, x):
    sparse = tf.SparseTensor([[0, 1], [1, 0]], x, [2, 2])
    return each("abs negative square sign tanh erf")(tf, sparse), tf.cast(sparse, tf.float64)


SPECIAL = "erf erfc lgamma digamma bessel_i0e bessel_i1e bessel_i0 bessel_i1 lbeta"
case("special/unary", each(SPECIAL), f64(2, 3), order=2)
case("special/poles", each("lgamma digamma"), [0.0, -1.0, -0.5], order=0)
case("special/bessel_at_zero", each("bessel_i0e bessel_i1e"), [0.0, 1.0])
case("special/igamma", each("igamma igammac"), f64(3, 1, low=0.1, high=9), f64(4, low=0.1, high=9))
case("special/igamma_edges", each("igamma igammac"), [0.0, 1, -1, 1], [1.0, 0, 1, -1], order=0)
case("special/zeta", each("zeta"), f64(3, low=1.5, high=4), f64(2, 1, low=0.5), order=2)
case("special/zeta_edges", each("zeta"), [1.0, 0.5, 2, 2], [1.0, 1, 0, -0.5], order=0)
case("special/polygamma", each("polygamma"), [0.0, 1, 2, 3], positive(4), rtol=1e-4)
case("special/betainc", each("betainc"), positive(3), 2.0, positive(3, high=0.9), rtol=1e-4)

ARITHMETIC = "add subtract multiply divide truediv maximum minimum squared_difference pow"
case("binary/broadcast", each(ARITHMETIC), f64(2, 1, 3, low=0.3), f64(4, 1), order=2)
case("binary/dynamic", each(ARITHMETIC), positive(1, 3), floats(2, 3), fed_as="batch")
case("binary/no_rank", each("add multiply"), floats(3), floats(2, 1), fed_as="rank", order=2)
case("binary/atan2", each("atan2"), f64(3), f64(3), order=2)
case("binary/scalars", each(ARITHMETIC), 1.5, 2.0)
case("binary/empty", each("add multiply maximum divide"), floats(0, 3), floats(3))
case(
    "binary/complex",
    each("add subtract multiply divide pow squared_difference"),
    complexes(3, dtype="complex128"),
    complexes(2, 3, dtype="complex128"),
)
case("binary/half", each("add multiply divide maximum"), *positive(2, 3, dtype="float16"))
case("binary/ties", each("maximum minimum"), [1.0, 2, 3], [1.0, 3, 2])
case("binary/nan", each("maximum minimum"), [NAN, 1] * 8, [1, NAN] * 8, order=0)
case("binary/pow_edges", each("pow"), [0.0, -2, 0, 2], [2.0, 2, 0, -1])
case("binary/nextafter", each("nextafter"), [1.0, 2], [2.0, 0], rtol=0, atol=0)
case(
    "binary/guarded",
    each("divide_no_nan multiply_no_nan xlogy xdivy"),
    [0.0, 0, 1, 2],
    [0.0, 2, 3, 0.5],
)
case("binary/over_zero", each("divide_no_nan multiply_no_nan"), [NAN, INF], [0.0, 0], order=0)
case("binary/strings", lambda tf, x, y: [x + y, y + "!", tf.equal(x, y)], ["a", "b"], "b")
case("binary/mismatch", lambda tf, x, y: x + y, floats(2), floats(3), raises="must be equal")
case(
    "binary/mismatch_at_run_time",
    lambda tf, x, y: x * y,
    floats(2),
    floats(3),
    fed_as="dims",
    raises="Incompatible shapes: [2] vs. [3]",
)
case("binary/mixed_types", lambda tf, x, y: x + y, floats(2), ints(2), raises=True)
case("binary/mixed_quotient", lambda tf, x, y: x / y, floats(2), ints(2), raises=True)


@case("binary/bfloat16", positive(3), positive(3), order=0, rtol=2e-2)
def _(tf, x, y):
    x, y = tf.to_bfloat16(x), tf.to_bfloat16(y)
    return [tf.to_float(z) for z in (x + y, x * y, x / y, x - y, x < y, tf.reduce_sum(x))]


@case("operators/floats", positive(2, 2), positive(2, 2))
def _(tf, x, y):
    forward = [x + y, x - 1, x * 2, x / y, x // y, x % y, x**2, x @ y, -x, abs(x), x.__div__(2)]
    reflected = [1 + x, 1 - x, 2 * x, 2 / x, 2 // x, 2 % x, 2**x, np.eye(2) @ x, np.ones(2) * x]
    return forward, reflected, [x < y, x <= 1, x > y, x >= y, 1 < x]  # noqa: SIM300


@case("operators/variable", floats(2))
def _(tf, x):
    w = tf.Variable([1.0, 2.0])
    return [w + x, x * w, 2 / w, w / 2, -w, abs(w), w**2, w > 1, tf.cast(w, tf.int32)]


case(
    "operators/bools",
    lambda tf, x, y: [x & y, x | y, x ^ y, ~x, True & x, tf.logical_xor(x, y), tf.equal(x, y)],
    bools(2, 4),
    bools(4),
)
case("compare", each("equal not_equal less less_equal greater greater_equal"), [1, NAN, 2], 1.0)

QUOTIENTS = "div floordiv floor_div truediv divide floormod truncatemod"
for dtype in ["int32", "int64"]:
    case(
        f"division/{dtype}",
        each(QUOTIENTS + " truncatediv", None),
        np.array([7, -7, 7, -7, 6, 0], dtype),
        np.array([2, 2, -2, -2, -3, 5], dtype),
    )
case("division/uint8", each("truediv floordiv", None), *ints(2, 4, low=1, high=255, dtype="uint8"))
case("division/floats", each("div realdiv floordiv mod", None), [5.5, -5.5, 1], [2.0, 2, -0.3])
case("division/exact_multiples", lambda tf, x: [x // 41.0, x // 49.0], [41.0, 82, 49, 98])
case("division/by_zero", each("floordiv", None), [1, 2], [1, 0], raises="division by zero")
case("division/remainder_of_zero", each("mod", None), [1, 2], 0, raises="division by zero")
case("pow/integers", each("pow"), [2, -3, 0, 5], [10, 3, 0, 1])
case("pow/negative", each("pow"), [2], [-1], raises="negative integer powers")

BITWISE = "bitwise_and bitwise_or bitwise_xor left_shift right_shift"
case("bitwise/int32", each(BITWISE, "bitwise"), [-8, 1, 1, 77], [2, -1, 40, 3])
case("bitwise/uint8", each(BITWISE, "bitwise"), ints(4, high=255, dtype="uint8"), np.uint8(3))
case("bitwise/invert", each("invert", "bitwise"), ints(3, low=-5, dtype="int64"))

case("complex/parts", each("real imag angle conj abs"), complexes(3), order=2, rtol=1e-4)
case("complex/parts_of_reals", each("real imag angle conj"), floats(3))
case("complex/join", lambda tf, x, y: tf.complex(x, y), f64(2, 3), f64(3))


def casts(*names):
    return lambda tf, x: [tf.cast(x, name) for name in names]


case("cast/floats", casts("float64", "float16", "int32", "bool", "complex64"), [-1.7, 0, 2.5])
case("cast/overflow", casts("int32", "int64", "uint8"), [NAN, INF, 3e9, -1.7, 300, -129])
case("cast/integers", casts("float32", "int8", "uint8", "int64", "bool"), [-1, 0, 300])
case("cast/complex", casts("float32", "int32", "bool", "complex128"), np.complex64([1j, 2.5]))
case("cast/shorthands", each("to_float to_double to_int32 to_int64 to_complex64", None), bools(3))
case("cast/string", casts("float32"), ["1"], raises="Cast string to float")
case(
    "cast/saturate",
    lambda tf, x: [tf.saturate_cast(x, name) for name in ("uint8", "int8", "float16", "float64")],
    [-1e6, -3.5, 100.0, 1e6],
)


@case("cast/indexed_slices", floats(2, 3))
def _(tf, x):
    slices = tf.IndexedSlices(x, tf.constant([0, 2]), tf.constant([4, 3]))
    return tf.cast(slices, tf.float64), tf.scalar_mul(2, slices), tf.add_n([slices, slices])


@case("add_n", floats(2, 3), floats(2, 3))
def _(tf, x, y):
    return [tf.add_n([x, y, x]), tf.add_n([x], name="one"), tf.accumulate_n([x, y], [None, 3])]


case("add_n/mismatch", lambda tf, x, y: tf.add_n([x, y]), floats(2), floats(1), raises=True)
case("add_n/nothing", lambda tf: tf.add_n([]), raises="at least one")
case(
    "polyval", lambda tf, x, c: [tf.math.polyval(p, x) for p in ([2.0, c, 1.0], [])], floats(3), 2.0
)


@case("clip/value", [[-1.0, 0, 0.5], [1, 2, NAN]], [0.0, 0.1, 0.2])
def _(tf, x, low):
    return tf.clip_by_value(x, 0, 1), tf.clip_by_value(x, low, 1.5)


case("clip/value_grows", lambda tf, x: tf.clip_by_value(x, [[0.0], [1.0]], 2), [1.0], raises=True)


@case("clip/norm", [[3.0, 4], [0, 0], [0.1, 0.2]])
def _(tf, x):
    average = tf.clip_by_average_norm(x, 0.5)
    return tf.clip_by_norm(x, 2), tf.clip_by_norm(x, 1.0, [1]), tf.clip_by_norm(x, 9), average


@case("clip/global_norm", floats(2, 3), floats(2))
def _(tf, x, y):
    slices = tf.IndexedSlices(x, tf.constant([1, 1]), tf.constant([4, 3]))
    return [
        tf.clip_by_global_norm([slices, None, y], 1.0),
        tf.clip_by_global_norm((x, y), 100, name="loose"),
        tf.global_norm([x, y]),
        tf.clip_by_norm(slices, 1.0),
    ]


for name, values in [("zero", [0.0, 0]), ("infinite", [INF, 1])]:
    case(f"clip/{name}_norm", lambda tf, x: tf.clip_by_global_norm([x], 1.0), values, order=0)
