"""Learning-rate schedules, moving averages and the global step."""

import importlib

from oracle import case, floats, freeform, positive

SCHEDULES = {
    "exponential_decay": [(10, 0.5), (10, 0.5, True)],
    "natural_exp_decay": [(10, 0.5), (10, 0.5, True, "named")],
    "inverse_time_decay": [(10, 0.5), (10, 0.5, True)],
    "polynomial_decay": [(10,), (10, 0.01, 2.0, True)],
    "cosine_decay": [(10,), (20, 0.2)],
    "cosine_decay_restarts": [(7,), (7, 1.0, 0.5, 0.1), (6, 1.5, 0.9)],
    "linear_cosine_decay": [(10,), (20, 2.0, 0.1, 0.05)],
    "noisy_linear_cosine_decay": [(20, 0.0, 0.55, 2.0, 0.1, 0.05)],
}

for name, variants in SCHEDULES.items():

    @case(name, [0, 3, 10, 11, 25], order=0, names=name != "cosine_decay", atol=1e-6)
    def _(tf, steps, name=name, variants=variants):
        schedule = getattr(tf.train, name)
        return [schedule(0.4, steps[i], *settings) for i in range(5) for settings in variants]


@case("schedule_follows_step", runs=4, names=False)
def _(tf):
    step = tf.train.get_or_create_global_step()
    return (
        tf.assign_add(step, 1).op,
        tf.train.piecewise_constant(step, [1, 3], [1.0, 0.5, 0.1]),
        tf.train.exponential_decay(tf.constant(0.1, tf.float64), step, 2, 0.5),
    )


case("no_step", lambda tf: tf.train.exponential_decay(0.1, None, 2, 0.5), raises=True)
case("piecewise/lengths", lambda tf, x: tf.train.piecewise_constant(x, [1], [1.0]), 1, raises=True)
case(
    "piecewise/dtypes",
    lambda tf, x: tf.train.piecewise_constant(x, [1.5], [1.0, 2.0]),
    1,
    raises="must have the same dtype as x",
)


@case("average", floats(2), runs=3, rtol=1e-4)
def _(tf, x):
    weights = [tf.Variable([1.0, 2.0], use_resource=kind) for kind in (False, True)]
    count = tf.Variable(0, trainable=False)
    plain = tf.train.ExponentialMovingAverage(0.8, zero_debias=True)
    warming = tf.train.ExponentialMovingAverage(0.25, count, name="warm")
    moved = [weight.assign_add(x) for weight in weights] + [count.assign_add(1)]
    with tf.control_dependencies(moved), tf.variable_scope("scope"):
        update = plain.apply([weights[1], tf.reshape(x, [2])])
        other = warming.apply([weights[1]])
    return update, other, update.name, tf.global_variables(), plain.average(count)


@freeform("variables_to_restore")
def _(tf):
    a, b = tf.Variable(1.0, name="a"), tf.Variable(2.0, name="b")
    tf.Variable(3.0, name="c", trainable=False)
    average = tf.train.ExponentialMovingAverage(0.9)
    maps = [average.variables_to_restore()]
    average.apply([a])
    maps += [average.variables_to_restore(), average.variables_to_restore([b])]
    return [{key: variable.name for key, variable in names.items()} for names in maps]


@case("moving_averages", floats(2), positive(2), runs=3, rtol=1e-4, names=False)
def _(tf, x, weight):
    ours = tf.__name__.startswith("headrace")
    package = "headrace.lib.train" if ours else "tensorflow.python.training"
    averages = importlib.import_module(package + ".moving_averages")
    a, b = tf.Variable([0.0, 0.0], name="a"), tf.Variable([1.0, 1.0], name="b")
    updates = [
        averages.assign_moving_average(a, x, 0.9),
        averages.assign_moving_average(b, x, 0.9, zero_debias=False),
        averages.weighted_moving_average(tf.reshape(x, [2]), 0.5, tf.reshape(weight, [2])),
    ]
    averages.assign_moving_average(a, x, 0.5)
    return updates, [variable.name for variable in tf.global_variables()]


@freeform("global_step")
def _(tf):
    before = tf.train.get_global_step()
    with tf.name_scope("ignored"):
        step = tf.train.get_or_create_global_step()
    with tf.Session() as session:
        session.run(step.initializer)
        value = tf.train.global_step(session, step)
    return before, step.name, step.dtype, step.trainable, value, tf.train.get_global_step() is step


@case("global_step/float", raises="does not have integer type")
def _(tf):
    tf.Variable(0.0, name="global_step")
    return tf.train.get_global_step()


@case("global_step/twice", raises="already exists")
def _(tf):
    return tf.train.create_global_step(), tf.train.create_global_step()
