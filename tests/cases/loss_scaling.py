"""Loss scales and their optimizers, in `tf.train.experimental` and `tf.contrib.mixed_precision`."""

import numpy as np
from oracle import case, floats, freeform

FACTORS = [1, 1, 1, np.inf, 1, 1, np.nan, 1] + [np.inf] * 7 + [1, np.nan, 1, 1, 1]


def core(tf, inner, scale):
    return tf.train.experimental.MixedPrecisionLossScaleOptimizer(inner, scale)


def contrib(tf, inner, manager, *arguments):
    module = tf.contrib.mixed_precision
    return module.LossScaleOptimizer(inner, getattr(module, manager)(*arguments))


def dynamic(*arguments):
    return lambda tf, inner: core(tf, inner, tf.train.experimental.DynamicLossScale(*arguments))


EXPONENTIAL = "ExponentialUpdateLossScaleManager"
WRAPPERS = {
    "default": lambda tf, inner: core(tf, inner, "dynamic"),
    "dynamic": dynamic(6, 2, 3),
    "at_the_limit": dynamic(2.0**127, 1),
    "fixed": lambda tf, inner: core(tf, inner, 128),
    "contrib/fixed": lambda tf, inner: contrib(tf, inner, "FixedLossScaleManager", 128),
    "contrib/exponential": lambda tf, inner: contrib(tf, inner, EXPONENTIAL, 3, 2, 2, 3, 0.5),
    "contrib/at_the_limit": lambda tf, inner: contrib(tf, inner, EXPONENTIAL, 2.0**127, 1),
}


def training(name, use_resource):
    def train(tf):
        factor, step = tf.placeholder(tf.float32, []), tf.train.create_global_step()
        dense = tf.Variable(floats(3), name="dense", use_resource=use_resource)
        table = tf.Variable(floats(4, 3), name="table", use_resource=use_resource)
        loss = tf.reduce_mean(tf.square(tf.gather(table, [2, 0, 2]) + dense)) * factor / 8
        with tf.variable_scope("train"):
            update = WRAPPERS[name](tf, tf.train.AdamOptimizer(0.1)).minimize(loss, step)
            later = tf.cond(factor > 0, lambda: factor, lambda: -factor).name.split("/")[:2]
        states = []
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            for value in FACTORS[:3] if name == "fixed" else FACTORS:
                session.run(update, {factor: value})
                states.append(session.run(tf.global_variables()))
        kinds = [(v.name, v.dtype.name, v.trainable) for v in tf.global_variables()]
        return kinds, later, [np.array(history) for history in zip(*states)]

    return train


for name in WRAPPERS:
    for kind in ("ref", "resource"):
        freeform(f"{name}/{kind}", rtol=1e-4, atol=1e-5)(training(name, kind == "resource"))


@case("gradients_are_unscaled", floats(3), order=0, names=False)
def _(tf, x):
    used, unused = tf.Variable(floats(5, 3)), tf.Variable(1.0)
    optimizer = core(tf, tf.train.GradientDescentOptimizer(1), "dynamic")
    loss = tf.reduce_sum(tf.gather(used, [1, 3]) * x)
    return [grad for grad, _ in optimizer.compute_gradients(loss, [used, unused])]


@freeform("names_and_configs")
def _(tf):
    module, w = tf.train.experimental, tf.Variable(1.0)
    scales = [module.FixedLossScale(8), module.DynamicLossScale(4, 5, 6)]
    copies = [type(scale).from_config(scale.get_config()) for scale in scales]
    optimizers = [core(tf, tf.train.MomentumOptimizer(1, 1), scale) for scale in scales]
    steps = [each.minimize(w * w, name=name).name for each in optimizers for name in (None, "n")]
    return [repr(scale) for scale in copies], steps, [each.get_name() for each in optimizers]


@freeform("own_scale")
def _(tf):
    class Doubling(tf.train.experimental.LossScale):
        def __init__(self):
            super().__init__()
            self.scale = self._add_weight("scale", 1.0)

        def __call__(self):
            return tf.convert_to_tensor(self.scale)

        def update(self, grads):
            with tf.control_dependencies(grads):
                return self.scale.assign(self.scale * 2), True

        def get_config(self):
            return {}

    w = tf.Variable(3.0)
    update = core(tf, tf.train.GradientDescentOptimizer(0.25), Doubling()).minimize(w * w)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(update)
        return session.run({v.name: v for v in tf.global_variables()})


def enabled(tf, inner):
    return tf.train.experimental.enable_mixed_precision_graph_rewrite(inner)


def descent(tf):
    return tf.train.GradientDescentOptimizer(1)


for name, make, words in [
    ("small", lambda tf: core(tf, descent(tf), 0.5), "must be at least 1"),
    ("word", lambda tf: core(tf, descent(tf), "auto"), "Could not interpret loss scale"),
    ("none", lambda tf: core(tf, descent(tf), None), True),
    ("text", lambda tf: tf.train.experimental.FixedLossScale("2"), "Python int or float"),
    ("abstract", lambda tf: tf.train.experimental.LossScale(), "abstract"),
    ("no_optimizer", lambda tf: enabled(tf, 3), '"opt" must be an instance of'),
    ("twice", lambda tf: enabled(tf, core(tf, descent(tf), 2)), "must not already be"),
    ("contrib", lambda tf: contrib(tf, descent(tf), "FixedLossScaleManager", 0), "at least 1"),
]:
    freeform(f"refused/{name}", raises=words)(make)
