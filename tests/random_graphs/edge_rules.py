"""Formulas that a compiler would like to simplify, and checks that it must not drop."""

from random_graphs.writer import FLOATS, INDICES, REALS, WIDE_FLOATS, listed, rule

_GUARDS = ("1e-8", "1e-7", "1e-10", "1e-20", "1e-3", "41.0", "0.1", "1e20")


@rule(6)
def rounded_once_each(g):
    """Every step is correctly rounded, so the result has one right value."""
    x = g.pick(WIDE_FLOATS, exact=True)
    y, shape = g.broadcasting(x, exact=True)
    first, second = g.one_of(*_GUARDS), g.one_of(*_GUARDS)
    text = g.one_of(
        f"(1 - {x} + {first}) * {y}",
        f"{x} + {first} - {second} + {y}",
        f"{x} * {x} - {y} * {y}",
        f"tf.square({x}) - tf.square({y})",
        f"{x} * {first} + {y}",
        f"{x} * {first} * {second} * {y}",
        f"{x} / {first} / ({y} + {second})",
        f"({x} / {first}) / ({y} / {second} + 0.37)",
        f"{x} * tf.cast({y} > 0, '{x.dtype}')",
        f"{x} * 0 + {y} * 1",
    )
    g.add(text, x.dtype, shape)


@rule(3)
def guarded(g):
    """The guards of real losses, which hold only if nothing is regrouped."""
    x, guard = g.pick(WIDE_FLOATS, exact=True), g.one_of(*_GUARDS[:4])
    share = f"tf.clip_by_value({x}, 0, 1)"
    text = g.one_of(
        f"tf.log(1 - {share} + {guard})",
        f"{share} * tf.log({share} + {guard})",
        f"tf.sqrt({x} * {x} - {g.add(f'{x} * 1', x.dtype, x.shape)} * {x} + {guard})",
        f"{x} / (tf.sqrt({x} * {x}) + {guard})",
        f"tf.log(tf.exp({x}) + {guard})",
    )
    g.add(text, x.dtype, x.shape, rounds=True)


@rule()
def mean_of_equals(g):
    x = g.pick(FLOATS, range(3), exact=True)
    ones = f"tf.tile(tf.cast({x} > 0, '{x.dtype}')[None], {listed([41] + [1] * len(x.shape))})"
    g.add(f"tf.reduce_mean({ones}, 0)", x.dtype, x.shape)


@rule()
def integer_power(g):
    x = g.pick(INDICES)
    y, shape = g.broadcasting(x)
    g.add(f"tf.pow({x}, tf.abs({y} % 100))", x.dtype, shape)


@rule(3)
def stray_position(g):
    """It fails on the run where `k` is out of range, and on no other."""
    x = g.pick(REALS, range(1, 4))
    first, *rest = x.shape
    begin = listed(["k"] + [0] * len(rest))
    text, shape = g.one_of(
        (f"tf.slice({x}, {begin}, tf.shape({x}))", x.shape),
        (f"tf.slice({x}, {begin}, {listed([1, *rest])})", [1, *rest]),
        (f"tf.slice({x}, {begin}, {[-1] * len(x.shape)})", [None, *rest]),
        (f"{x}[k]", rest),
        (f"tf.gather({x}, [0, k])", [2, *rest]),
        (f"tf.gather_nd({x}, [[k]])", [1, *rest]),
        (f"tf.scatter_nd([[k]], {x}[:1], tf.shape({x}))", x.shape),
        (f"tf.TensorArray(tf.{x.dtype}, {first}).unstack({x}).read(k)", rest),
        (f"tf.reshape({x}[tf.abs(k):], tf.shape({x}))", x.shape),
        (f"tf.ensure_shape({x}[tf.abs(k):], {x}.shape)", [None, *rest]),
        (f"tf.add_n([{x}[tf.abs(k):], {x}])", x.shape),
        (f"{x} * tf.cast(1 // (1 - tf.abs(tf.sign(k))), '{x.dtype}')", x.shape),
        (f"after(tf.assert_equal(k, 0), lambda: tf.identity({x}))", x.shape),
    )
    g.add(text, x.dtype, shape)
