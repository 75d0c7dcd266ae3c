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
    g.add(text, dtype, shape)


def update(g):
    """A training step, which is run after each run of the fetches."""
    names = {variable.name for variable in g.trainable}
    losses = [y for y in g.visible() if y.dtype in FLOATS and y.sources & names]
    if losses:
        g.update, loss = g.name("u"), f"tf.reduce_sum(tf.tanh({g.recent(losses)}))"
        g.finish(g.update, f"tf.train.{g.one_of(*_OPTIMIZERS)}.minimize({loss})")
