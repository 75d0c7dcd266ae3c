"""Branches, loops, tensor arrays and gradients, with random ops inside them."""

from random_graphs.writer import FLOATS, INDICES, INEXACT, WIDE_FLOATS, listed, rule

_CARRIED = (*WIDE_FLOATS, *WIDE_FLOATS, *INDICES)
_MAX_DEPTH = 2


def _control(weight):
    """A rule that opens a function, unless it is nested too deeply."""

    def register(function):
        return rule(weight)(lambda g: len(g.scopes) > _MAX_DEPTH or function(g))

    return register


def _body(g, *likes):
    """Writes some steps. Gives expressions that use them, with the types and shapes of `likes`."""
    for _ in range(g.between(1, 3)):
        g.step()
    return [_result(g, like) for like in likes]


def _result(g, like):
    is_float = like.dtype in FLOATS
    inner = [x for x in g.scopes[-1] if x.dtype in (FLOATS if is_float else INDICES)]
    if not inner or g.chance(0.1):
        return f"tf.identity({like})"
    x = g.recent(inner)
    # Bounded, so that a loop does not magnify rounding.
    term = f"tf.cast({f'tf.tanh({x})' if is_float else f'{x} % 5'}, tf.{like.dtype})"
    if x.shape != like.shape:
        term = f"tf.reduce_sum({term})" + " * 0.125" * is_float
    return f"tf.reshape({like} + {term}, tf.shape({like}))"


def _fixed(text, like):
    """A loop refuses a result whose static shape says less than its input's."""
    return f"tf.ensure_shape({text}, {like}.shape)"


def _predicate(g):
    if g.chance(0.4):
        return g.shaped("bool", [])
    # Of signs, since the order of a sum of huge numbers would choose the branch.
    total = f"tf.reduce_sum(tf.sign({g.pick(_CARRIED, exact=True)}))"
    return g.one_of("n > 2", "m < n", f"{total} > 0")


def _branches(g, like, count):
    names = []
    for _ in range(count):
        with g.function() as (name,):
            g.line(f"return {_body(g, like)[0]}")
        names.append(name)
    return names


@_control(5)
def cond(g):
    x, first, second = g.pick(_CARRIED), _predicate(g), _predicate(g)
    form = g.one_of(
        *[f"tf.cond({first}, {{}}, {{}})"] * 4,
        f"tf.case([({first}, {{}}), ({second}, {{}})], {{}})",
        "tf.switch_case(n - 2, [{}, {}, {}])",
    )
    g.add(form.format(*_branches(g, x, form.count("{}"))), x.dtype, x.shape, rounds=True)


@_control(1)
def cond_of_two_shapes(g):
    x, predicate = g.pick(ranks=range(1, 4)), _predicate(g)
    text = f"tf.cond({predicate}, lambda: {x}[1:], lambda: tf.concat([{x}, {x}], 0))"
    g.add(text, x.dtype, [None, *x.shape[1:]])


def _counter(g):
    return g.add("tf.constant(0)", "int32", [])


@_control(5)
def while_loop(g):
    start, carried = _counter(g), [g.pick(_CARRIED) for _ in range(g.between(1, 2))]
    limit = g.one_of(0, 1, 3, 3, "n", "m", f"{g.shaped('int32', [])} % 4")
    options = g.one_of("", "", ", maximum_iterations=2", ", parallel_iterations=1")
    condition = f"lambda i, *_: {g.one_of('i', 'i', 'i * i')} < {limit}"
    with g.function(start, *[x._replace(exact=x.dtype in INDICES) for x in carried]) as function:
        body, index, *state = function
        results = map(_fixed, _body(g, *state), state)
        g.line(f"return {index} + 1, {', '.join(results)}")
    x = g.one_of(*carried)
    loop = f"tf.while_loop({condition}, {body}, {listed([start, *carried])}{options})"
    g.add(f"{loop}[{carried.index(x) + 1}]", x.dtype, x.shape, rounds=True)


@_control(1)
def growing_loop(g):
    x = g.pick(_CARRIED, range(1, 3))
    body = "lambda i, rows: (i + 1, tf.concat([rows, rows[-1:] * 2], 0))"
    invariants = f"[tf.TensorShape([]), tf.TensorShape({[None] * len(x.shape)})]"
    text = f"tf.while_loop(lambda i, _: i < n, {body}, [0, {x} + 0], {invariants})[1]"
    g.add(text, x.dtype, [None, *x.shape[1:]])


@_control(3)
def map_fn(g):
    x = g.pick(_CARRIED, range(1, 4))
    with g.function(x._replace(shape=x.shape[1:])) as (body, row):
        g.line(f"return {_body(g, row)[0]}")
    g.add(f"tf.map_fn({body}, {x})", x.dtype, x.shape, rounds=True)


@_control(3)
def scan(g):
    x, start = g.pick(_CARRIED, range(1, 4)), g.pick(_CARRIED, range(3))
    parameters = start._replace(exact=start.dtype in INDICES), x._replace(shape=x.shape[1:])
    with g.function(*parameters) as (body, total, _):
        g.line(f"return {_fixed(_body(g, total)[0], total)}")
    name = g.one_of("scan", "scan", "foldl", "foldr")
    option = f", reverse={g.chance(0.3)}" * (name == "scan")
    shape = [x.shape[0], *start.shape] if name == "scan" else start.shape
    g.add(f"tf.{name}({body}, {x}, {start}{option})", start.dtype, shape, rounds=True)


def _array(g, dtype, size, dynamic=False):
    # TensorFlow adds the gradients of an element in any order, so each is read at most once.
    return f"tf.TensorArray(tf.{dtype}, {size}, {dynamic}, clear_after_read={g.chance()})"


@_control(2)
def array_in_a_loop(g):
    start, x, count = _counter(g), g.pick(_CARRIED, range(3)), g.one_of(1, 3, "n")
    array = _array(g, x.dtype, *g.one_of((count, False), (0, True)))
    with g.function(start) as (element, _):
        g.line(f"return {_body(g, x)[0]}")
    body = f"lambda i, array: (i + 1, array.write(i, {element}(i)))"
    loop = f"tf.while_loop(lambda i, _: i < {count}, {body}, [{start}, {array}])[1]"
    ending, shape = g.one_of(("stack()", [count, *x.shape]), ("read(0)", x.shape))
    g.add(f"{loop}.{ending}", x.dtype, shape, rounds=True)


@rule(2)
def tensor_array(g):
    x = g.pick(_CARRIED, range(2, 4))
    count, *row = x.shape
    array = _array(g, x.dtype, count)
    filled = g.one_of(f"{array}.unstack({x})", f"{array}.scatter(tf.range({count})[::-1], {x})")
    halves = f"{_array(g, x.dtype, 2)}.split(tf.concat([{x}, {x} * 2], 0), [{count}, {count}])"
    text, shape = g.one_of(
        (f"{filled}.stack()", x.shape),
        (f"{filled}.read({count} - 1)", row),
        (f"{filled}.concat()", [None, *row[1:]]),
        (f"{filled}.gather(tf.range(0, {count}, 2))", [None, *row]),
        (f"{halves}.read(1)", x.shape),
    )
    g.add(text, x.dtype, shape)


@rule(4)
def gradient(g):
    """Of a recent value with respect to an ancestor in the same scope, and perhaps once more."""
    scope = [x for x in g.scopes[-1] if x.dtype in INEXACT]
    pairs = [(y, [x for x in scope if x.name in y.sources]) for y in scope]
    pairs = [pair for pair in pairs if pair[1]]
    if not pairs:
        return
    y, ancestors = g.one_of(*pairs[-6:])
    for _ in range(g.one_of(1, 1, 2)):
        # What a gradient owes to a value between is a matter of which formula was chosen.
        is_second = g.gradients & {y.name, *y.sources}
        x = g.one_of(*[x for x in ancestors if not (is_second and x.sources)] or [None])
        if x is None:
            return
        weights = g.source(y.dtype, y.shape, exact=True)
        target = g.one_of(f"{y} * {weights}", f"{y} * {y} * 0.125 + {y} * {weights}")
        text = f"tf.gradients({target}, {x}, unconnected_gradients='zero')[0]"
        y = g.add(f"tf.convert_to_tensor({text})", x.dtype, x.shape, rounds=True)
        g.gradients.add(y.name)
