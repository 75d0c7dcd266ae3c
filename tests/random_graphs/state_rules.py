"""Variables: ordered reads and writes within a run, and an update between runs."""

from random_graphs.writer import FLOATS, WIDE_FLOATS, rule

# Adam and its like divide by the gradient's size, so a large epsilon keeps rounding small.
_OPTIMIZERS = (
    "GradientDescentOptimizer(0.05)",
    "MomentumOptimizer(0.05, 0.9, use_nesterov=True)",
    "AdamOptimizer(0.05, epsilon=0.1)",
    "AdagradOptimizer(0.05)",
    "RMSPropOptimizer(0.05, momentum=0.5, epsilon=0.1, centered=True)",
    "AdadeltaOptimizer(0.5, epsilon=0.1)",
    "FtrlOptimizer(0.05)",
)


@rule(2)
def ordered_writes(g):
    """Resets a variable that nothing else uses, changes it, and reads it."""
    if len(g.scopes) > 1:
        return
    dtype, shape = g.one_of(*WIDE_FLOATS, "int32"), [g.between(1, 4), g.between(1, 3)]
    first, second = g.shaped(dtype, shape), g.shaped(dtype, shape)
    rows = g.indices(shape[0], shape[:1])
    state, function = g.name("s"), g.name("f")
    write = g.one_of(
        f"{state}.assign_add({second})",
        f"{state}.assign({state}.read_value() * 2 - {second})",
        f"tf.scatter_{g.one_of('add', 'sub')}({state}, {rows}, {second})",
        f"tf.scatter_nd_add({state}, {rows}[:, None], {second})",
        f"{state}[-1].assign({second}[0])",
    )
    step = f"after({write}, lambda: i + 1)"
    change = g.one_of(
        write,
        f"tf.cond(n > 2, lambda: after({write}, lambda: n + 1), lambda: n)",
        f"tf.while_loop(lambda i: i < n, lambda i: after(i, lambda: {step}), [0])",
    )
    g.line(f"{state} = tf.Variable(tf.zeros({shape}, tf.{dtype}), False, use_resource=True)")
    g.line(f"{function} = lambda: after({change}, {state}.read_value)")
    text = f"tf.stop_gradient(after({state}.assign({first}), {function}))"
    g.add(text, dtype, shape, rounds="scatter" in write)


@rule()
def reshaped_variable(g):
    """A variable takes a value whose length depends on data, and is then used."""
    if len(g.scopes) > 1:
        return
    x, state = g.pick((*WIDE_FLOATS, "int32"), range(1, 2), exact=True), g.name("s")
    count = f"tf.reduce_sum(tf.cast({x} > 0, tf.int32))"
    grow = f"lambda i, rows: (i + 1, tf.concat([rows, {x}[:1]], 0))"
    shapes = "[tf.TensorShape([]), tf.TensorShape([None])]"
    value = g.one_of(
        f"tf.while_loop(lambda i, _: i < {count}, {grow}, [0, {x} + 0], {shapes})[1]",
        f"tf.cond({count} > 1, lambda: {x}[1:], lambda: tf.tile({x}, [2]))",
        f"tf.boolean_mask({x}, {x} > 0)",
    )
    g.line(f"{state} = tf.Variable(tf.zeros([1], tf.{x.dtype}), False, validate_shape=False)")
    g.line(f"{state} = tf.stop_gradient(tf.assign({state}, {value}, validate_shape=False))")
    use = g.one_of("{0} + tf.cast(tf.size({0}), {0}.dtype)", "tf.ones_like({0})", "{0}[::-1]")
    result = g.add(f"tf.reshape({use.format(state)}, [-1])", x.dtype, [None])
    g.values[result.name] = g.scopes[0][-1] = result._replace(sources=x.sources | {x.name})


@rule(2)
def lookup(g):
    """Rows of tables, so that an update must tell those that were read from the rest."""
    dtype, width = g.one_of(*WIDE_FLOATS), g.between(1, 2)
    first, second = (g.variable(dtype, [3, width]) for _ in range(2))
    ids = g.indices(6, [g.size()], "int32")
    part = g.one_of("{}", "tf.identity_n([{}])[0]", "tf.tuple([{}])[0]", "{}[::-1]", "{} * 2")
    text = g.one_of(
        f"tf.gather(tf.concat([{part.format(first)}, {second}], 0), {ids})",
        f"tf.gather(tf.concat([{first}, {second}], 1), {ids} % 3)[:, :{width}]",
        f"tf.nn.embedding_lookup([{first}, {second}], {ids}, '{g.one_of('mod', 'div')}')",
    )
    g.add(text, dtype, [*ids.shape, width])


def update(g):
    """A training step, which is run after each run of the fetches."""
    names = {variable.name for variable in g.trainable}
    losses = [y for y in g.visible() if y.dtype in FLOATS and y.sources & names]
    if losses:
        g.update, loss = g.name("u"), f"tf.reduce_sum(tf.tanh({g.recent(losses)}))"
        g.finish(g.update, f"tf.train.{g.one_of(*_OPTIMIZERS)}.minimize({loss})")
