"""Arithmetic, reductions, products and linear algebra.

Tame inputs are kept away from poles, and what is discontinuous takes only exact values, so that a
difference is a fault and not rounding.
"""

from random_graphs.writer import (
    COMPLEXES,
    FLOATS,
    INDICES,
    INEXACT,
    INTEGERS,
    NUMBERS,
    REALS,
    WIDE_FLOATS,
    listed,
    rule,
)

_WHOLE_LINE = (
    "tanh sigmoid sin cos atan asinh erf erfc math.softplus nn.softsign math.log_sigmoid "
    "math.bessel_i0e"
)
_POSITIVE = "log log1p sqrt rsqrt reciprocal lgamma digamma acosh"
_NEAR_ZERO = "exp expm1 sinh cosh tan asin acos atanh square"
_KINKED = "abs sign floor ceil round rint nn.relu nn.relu6 negative"


@rule(8)
def smooth(g):
    x = g.pick(FLOATS)
    names, argument = g.one_of(
        (_WHOLE_LINE, f"{x}"),
        (_WHOLE_LINE, f"{x}"),
        (_POSITIVE, f"{x} * {x} + 1.5"),
        (_NEAR_ZERO, f"tf.tanh({x}) * 0.75"),
        ("nn.relu nn.elu nn.selu nn.leaky_relu abs", f"{x} + 0.0371"),
    )
    g.add(f"tf.{g.one_of(*names.split())}({argument})", x.dtype, x.shape, rounds=True)


@rule(3)
def kinked(g):
    x = g.pick(REALS, exact=True)
    g.add(f"tf.{g.one_of(*_KINKED.split())}({x})", x.dtype, x.shape)


@rule()
def outside_the_domain(g):
    x = g.pick(WIDE_FLOATS, exact=True)
    name = g.one_of("log", "log1p", "sqrt", "rsqrt", "reciprocal", "asin", "acosh", "atanh")
    test = g.one_of("tf.is_nan", "tf.is_inf", "tf.is_finite", "")
    g.add(f"{test}(tf.{name}({x} + 0.125))", "bool" if test else x.dtype, rounds=True)


@rule(8)
def arithmetic(g):
    x = g.pick(NUMBERS)
    y, shape = g.broadcasting(x)
    x, y = g.one_of((x, y), (y, x))
    text = g.one_of(f"{x} + {y}", f"{x} - {y}", f"{x} * {y}", f"tf.squared_difference({x}, {y})")
    g.add(text, x.dtype, shape, rounds=x.dtype in COMPLEXES or "squared" in text)


@rule(2)
def with_a_number(g):
    x = g.pick(NUMBERS)
    text = g.one_of(
        "{} * 1", "{} * 0", "{} + 0", "0 - {}", "2 * {}", "1 - {}", "{0} - {0}", "-(-{})"
    )
    g.add(text.format(x), x.dtype, x.shape)


@rule(3)
def quotient_or_power(g):
    x = g.pick(FLOATS)
    y, shape = g.broadcasting(x)
    positive = f"({y} * {y} + 0.5)"
    text = g.one_of(
        f"{x} / {positive}",
        f"{positive} ** tf.tanh({x})",
        f"tf.atan2({x}, {positive})",
        f"tf.math.xlogy({x} + 0.0371, {positive})",
        f"tf.math.xdivy({x} + 0.0371, {positive})",
        f"tf.tanh({x}) ** {g.one_of(0, 1, 2, 3)} + {y}",
        f"{positive} ** {g.one_of(-1, 0.5, -0.5)} * {x}",
    )
    g.add(text, x.dtype, shape, rounds=True)


@rule(3)
def discontinuous_pair(g):
    x = g.pick(REALS, exact=True)
    y, shape = g.broadcasting(x, exact=True)
    name = g.one_of(
        "maximum", "minimum", "floordiv", "floormod", "truncatemod", "div", "div_no_nan"
    )
    is_total = name in ("maximum", "minimum", "div_no_nan")
    second = y if is_total else f"{y} + 2 * tf.cast(tf.equal({y}, 0), '{y.dtype}')"
    g.add(f"tf.{name}({x}, {second})", x.dtype, shape, rounds=name.startswith("div"))


@rule(2)
def comparison(g):
    x = g.pick((*REALS, "uint8"), exact=True)
    y, shape = g.broadcasting(x, exact=True)
    name = g.one_of("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
    g.add(f"tf.{name}({x}, {y})", "bool", shape)


@rule()
def logic(g):
    x = g.pick(("bool", *INTEGERS))
    y, shape = g.broadcasting(x)
    if x.dtype == "bool":
        text = g.one_of(f"{x} & {y}", f"{x} | ~{y}", f"{x} ^ {y}")
    else:
        name = g.one_of("bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift")
        text = f"tf.bitwise.{name}({x}, {y})"
    g.add(text, x.dtype, shape)


@rule(3)
def cast(g):
    dtype = g.one_of(*INEXACT, *INDICES, "bool")
    x = g.pick((*NUMBERS, "bool"), exact=dtype not in INEXACT)
    g.add(f"tf.cast({x}, tf.{dtype})", dtype, x.shape, rounds=dtype == "float16")


@rule()
def narrow(g):
    x, dtype = g.pick(INTEGERS), g.one_of(*INTEGERS)
    g.add(f"tf.{g.one_of('cast', 'saturate_cast')}({x} * 20, tf.{dtype})", dtype)


@rule(2)
def complex_numbers(g):
    if g.chance():
        x = g.pick(WIDE_FLOATS)
        y, shape = g.broadcasting(x)
        g.add(f"tf.complex({x}, {y})", COMPLEXES[x.dtype == "float64"], shape)
        return
    z = g.pick(COMPLEXES)
    name = g.one_of("real", "imag", "abs", "angle", "conj", "square", "exp", "reciprocal", "sqrt")
    is_real = name in ("real", "imag", "abs", "angle")
    dtype = ("float32", "float64")[z.dtype == "complex128"] if is_real else z.dtype
    g.add(f"tf.{name}({z} * 0.25 + (1.37 + 0.113j))", dtype, z.shape, rounds=True)


@rule(2)
def clip(g):
    x = g.pick(FLOATS, exact=True)
    text = g.one_of(
        f"tf.clip_by_value({x}, -1, {g.one_of(0.5, 1)})",
        f"tf.clip_by_value({x}, -1, {g.shaped(x.dtype, x.shape, exact=True)})",
        f"tf.clip_by_norm({x} + 0.0371, 1.3)",
        f"tf.clip_by_global_norm([{x} + 0.0371, {x}], 1.3)[0][1]",
    )
    g.add(text, x.dtype, x.shape, rounds=True)


@rule()
def add_n(g):
    x = g.pick(NUMBERS)
    terms = [x] + [g.shaped(x.dtype, x.shape) for _ in range(g.between(0, 3))]
    g.add(f"tf.add_n({listed(terms)})", x.dtype, x.shape, rounds=len(terms) > 2)


@rule(7)
def reduction(g):
    name, dtypes = g.one_of(
        *[("sum", NUMBERS), ("mean", REALS)] * 3,
        ("max", REALS),
        ("min", REALS),
        ("prod", REALS),
        ("logsumexp", FLOATS),
        ("variance", FLOATS),
        ("any", ("bool",)),
        ("all", ("bool",)),
    )
    x = g.pick(dtypes, exact=name in ("max", "min"))
    rank, keep = len(x.shape), g.chance(0.3)
    axes = g.random.sample(range(rank), g.between(0, rank))
    axis = g.hidden([each - rank * g.chance(0.3) for each in axes])
    if g.chance(0.25):
        axes, axis = range(rank), None
    shape = [1 if i in axes else s for i, s in enumerate(x.shape) if keep or i not in axes]
    argument = f"tf.tanh({x})" if name == "prod" and x.dtype in FLOATS else x
    text = f"tf.math.reduce_{name}({argument}, {axis}, keepdims={keep})"
    # The maximum of nothing is infinite, and its mean is NaN.
    may_be_empty = name not in ("sum", "prod", "any", "all") and 0 in x.shape
    g.add(text, x.dtype, None if may_be_empty else shape, rounds=name not in ("max", "min"))


@rule(2)
def along_an_axis(g):
    x = g.pick(REALS, range(1, 5), exact=True)
    axis = g.axis(len(x.shape))
    rest = [size for i, size in enumerate(x.shape) if i != axis % len(x.shape)]
    dtype, direction = g.one_of(*INDICES), g.one_of("ASCENDING", "DESCENDING")
    g.add(
        *g.one_of(
            (f"tf.argmax({x}, {g.hidden(axis)}, output_type=tf.{dtype})", dtype, rest),
            (f"tf.argmin({x}, {axis})", "int64", rest),
            (f"tf.count_nonzero({x}, {axis})", "int64", rest),
            (f"tf.sort({x}, {axis}, '{direction}')", x.dtype, x.shape),
            (f"tf.argsort({x}, {axis}, '{direction}', stable=True)", "int32", x.shape),
            (
                f"tf.nn.top_k({x}, {g.hidden(g.between(0, 2))}).values",
                x.dtype,
                [*x.shape[:-1], None],
            ),
            (f"tf.nn.top_k({x}).indices", "int32", [*x.shape[:-1], 1]),
        )
    )


@rule(2)
def cumulative(g):
    x = g.pick(REALS, range(1, 5))
    is_product = x.dtype in FLOATS and g.chance(0.3)
    call = f"cumprod(tf.sigmoid({x}) + 0.5" if is_product else f"cumsum({x}"
    text = f"tf.{call}, {g.hidden(g.axis(len(x.shape)))}, {g.chance()}, {g.chance()})"
    g.add(text, x.dtype, x.shape, rounds=True)


@rule()
def norm(g):
    x = g.pick(FLOATS, range(1, 5))
    axis, order = g.axis(len(x.shape)), g.one_of(1, 2, 3)
    shape = [1 if i == axis % len(x.shape) else size for i, size in enumerate(x.shape)]
    text, shape = g.one_of(
        (f"tf.norm({x} + 0.0371, {order}, {axis}, keepdims=True)", shape),
        (f"tf.nn.l2_normalize({x} + 0.37, {axis})", x.shape),
        (f"tf.nn.l2_loss({x})", []),
        (f"tf.nn.moments({x}, [{axis}], keep_dims=True)[{g.between(0, 1)}]", shape),
    )
    g.add(text, x.dtype, shape, rounds=True)


@rule(3)
def segments(g):
    name = g.one_of("sum", "sum", "mean", "max", "min", "prod", "sqrt_n")
    x = g.pick(WIDE_FLOATS, range(1, 4), exact=name in ("max", "min", "prod"))
    count = g.one_of(2, 3, "n")
    ids, rest = g.indices(count, x.shape[:1], "int32"), x.shape[1:]
    if g.chance():
        text = f"tf.math.unsorted_segment_{name}({x}, {ids} - {g.one_of(0, 0, 1)}, {count})"
        # An empty segment's maximum is the lowest number that there is.
        g.add(text, x.dtype, None if name in ("max", "min") else [count, *rest], rounds=True)
    elif name in ("sum", "mean", "sqrt_n") and g.chance():
        rows = g.indices(x.shape[0], x.shape[:1], "int32")
        text = f"tf.sparse.segment_{name}({x}, {rows}, tf.sort({ids}))"
        g.add(text, x.dtype, [None, *rest], rounds=True)
    elif name != "sqrt_n":
        g.add(f"tf.segment_{name}({x}, tf.sort({ids}))", x.dtype, [None, *rest], rounds=True)


@rule(5)
def matmul(g):
    x = g.pick((*INEXACT, "int32"), range(2, 5))
    word, first, second = g.one_of("transpose", "adjoint"), g.chance(0.3), g.chance(0.3)
    rows, inner = x.shape[-2:][:: -1 if first else 1]
    columns = g.size()
    batch = x.shape[:-2] if g.chance(0.7) else ()
    y = g.shaped(x.dtype, [*batch, *[inner, columns][:: -1 if second else 1]])
    text = f"tf.matmul({x}, {y}, {word}_a={first}, {word}_b={second})"
    g.add(text, x.dtype, [*x.shape[:-2], rows, columns], rounds=True)


@rule(2)
def contraction(g):
    x = g.pick(FLOATS, range(1, 4))
    axis, new = g.between(0, len(x.shape) - 1), g.size()
    y = g.shaped(x.dtype, [new, x.shape[axis]])
    letters = "ijk"[: len(x.shape)]
    kept = letters.replace(letters[axis], "")
    text = g.one_of(
        f"tf.tensordot({x}, {y}, [[{axis}], [1]])",
        f"tf.einsum('{letters},z{letters[axis]}->{kept}z', {x}, {y})",
    )
    g.add(text, x.dtype, [*x.shape[:axis], *x.shape[axis + 1 :], new], rounds=True)


@rule(2)
def linear_algebra(g):
    x = g.pick(WIDE_FLOATS, range(2, 4))
    *batch, rows, _ = x.shape
    gram = f"tf.matmul(tf.tanh({x}), tf.tanh({x}), adjoint_b=True)"
    square = g.add(
        f"{gram} + tf.eye({rows}, dtype='{x.dtype}')", x.dtype, [*batch, rows, rows], True
    )
    text, shape = g.one_of(
        (f"inv({square})", square.shape),
        (f"cholesky({square})", square.shape),
        (f"det({square})", batch),
        (f"logdet({square})", batch),
        (f"trace({square})", batch),
        (f"solve({square}, {x}, adjoint={g.chance()})", x.shape),
        (f"triangular_solve({square}, {x}, {g.chance()}, {g.chance()})", x.shape),
        (f"cholesky_solve(tf.cholesky({square}), {x})", x.shape),
        (f"eigvalsh({square})", None),
        (f"svd({x}, compute_uv=False)", None),
    )
    g.add(f"tf.linalg.{text}", x.dtype, shape, rounds=True)


@rule()
def fourier(g):
    z = g.pick(("complex64",), range(1, 4))
    g.add(f"tf.signal.{g.one_of('fft', 'ifft')}({z})", z.dtype, z.shape, rounds=True)


@rule()
def counting(g):
    x = g.pick(("int32",), range(1, 2))
    other = g.shaped("int32", x.shape)
    g.add(
        *g.one_of(
            (f"tf.bincount({x} % 5, minlength={g.between(0, 6)})", "int32", [None]),
            (f"tf.confusion_matrix({x} % 3, {other} % 3, 3)", "int32", [3, 3]),
            (f"tf.searchsorted(tf.sort({x}), {other}, 'right')", "int32", x.shape),
            (f"tf.unique({x}).y", "int32", [None]),
            (f"tf.unique_with_counts({x})[{g.between(1, 2)}]", "int32", [None]),
            (f"tf.setdiff1d({x}, {other})[{g.between(0, 1)}]", "int32", [None]),
            (f"tf.invert_permutation(tf.argsort({x}, stable=True))", "int32", x.shape),
            (f"tf.sequence_mask({x} % 4, {g.one_of(None, 3, 'n')})", "bool", [*x.shape, None]),
        )
    )
