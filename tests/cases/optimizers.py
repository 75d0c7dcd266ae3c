"""The optimizers, their update ops and their slots."""

import importlib

import numpy as np
from oracle import case, floats, freeform, ints, positive

OPTIMIZERS = {
    "descent": lambda train: train.GradientDescentOptimizer(0.1),
    "proximal_descent": lambda train: train.ProximalGradientDescentOptimizer(0.1, 2.0, 0.5),
    "momentum": lambda train: train.MomentumOptimizer(0.1, 0.8),
    "nesterov": lambda train: train.MomentumOptimizer(lambda: 0.1, 0.8, use_nesterov=True),
    "adam": lambda train: train.AdamOptimizer(0.1, 0.7, 0.9, 0.01),
    "adagrad": lambda train: train.AdagradOptimizer(0.3, 0.2),
    "proximal_adagrad": lambda train: train.ProximalAdagradOptimizer(0.3, 0.2, 2.0, 0.5),
    "adagrad_da": lambda train: train.AdagradDAOptimizer(0.3, train.get_global_step(), 0.2, 0.5, 1),
    "adadelta": lambda train: train.AdadeltaOptimizer(0.7, 0.8, 0.1),
    "rmsprop": lambda train: train.RMSPropOptimizer(0.1, 0.8, 0.5, 0.01),
    "centered_rmsprop": lambda train: train.RMSPropOptimizer(0.1, 0.8, 0.5, 0.01, centered=True),
    "ftrl": lambda train: train.FtrlOptimizer(0.3, l1_regularization_strength=0.5),
    "ftrl_v2": lambda train: train.FtrlOptimizer(
        0.3, -0.7, 0.2, 0.5, 0.3, False, "F", "a", "b", 0.4
    ),
}


def training_ops(tf):
    if tf.__name__.startswith("headrace"):
        return importlib.import_module("headrace.ops.updates.raw")
    return importlib.import_module("tensorflow.python.training.training_ops")


def training(make):
    def train(tf, target, ids):
        step = tf.train.create_global_step()
        loss = 0
        for use_resource in (False, True):
            dense = tf.Variable(floats(3), name="dense", use_resource=use_resource)
            table = tf.Variable(floats(6, 3), name="table", use_resource=use_resource)
            loss += tf.reduce_sum(tf.square(tf.gather(table, ids) + dense - target))
        optimizer = make(tf.train)
        update = optimizer.minimize(loss * 0.3, step)
        owned = [variable.name for variable in optimizer.variables()]
        return update, update.name, tf.global_variables(), owned, optimizer.get_slot_names()

    return train


for name, make in OPTIMIZERS.items():
    case(name, training(make), floats(5, 3), [4, 1, 4, 2, 4], runs=3, rtol=1e-4, atol=1e-5)

for name in ["adam", "momentum"]:
    train = training(OPTIMIZERS[name])
    case(f"{name}/many_ids", train, floats(700, 3), ints(700, low=1, high=5), rtol=1e-3)
    case(f"{name}/no_ids", train, floats(0, 3), ints(0), fed_as="batch")


def sparse_step(optimizer, tf, ids):
    table = tf.Variable(tf.ones([4]))
    return optimizer.apply_gradients([(tf.IndexedSlices(tf.ones([3]), ids), table)]), table


for name in ["descent", "adam", "adagrad"]:
    for bad in (4, -1):
        case(
            f"{name}/id_{bad}",
            lambda tf, ids, name=name: sparse_step(OPTIMIZERS[name](tf.train), tf, ids),
            [1, bad, 1],
            raises=True,
        )

case(
    "ftrl/zero_rate",
    lambda tf, ids: sparse_step(tf.train.FtrlOptimizer(0.0), tf, ids),
    [0, 1, 2],
    raises="lr is not a positive scalar",
)


@case("dtypes", runs=2, rtol=5e-3)
def _(tf):
    weights = [tf.Variable(floats(*s, dtype=t)) for t in ("float16", "float64") for s in ([], [2])]
    pairs = [(weight * 2, weight) for weight in weights]
    return tf.train.AdamOptimizer(0.1, epsilon=1e-3).apply_gradients(pairs), weights


@case("constraint", runs=2)
def _(tf):
    weights = [
        tf.Variable([0.1, 2.0], constraint=tf.nn.relu, use_resource=kind) for kind in (False, True)
    ]
    optimizer = tf.train.GradientDescentOptimizer(0.5)
    return optimizer.minimize(tf.reduce_sum(weights), gate_gradients=optimizer.GATE_GRAPH), weights


@case("unknown_shape", runs=2)
def _(tf):
    initial = tf.placeholder_with_default([1.0, 2.0], [None])
    weight = tf.Variable(initial, validate_shape=False)
    return tf.train.RMSPropOptimizer(0.1).minimize(weight * weight), tf.global_variables()


@case("no_gradients", raises="No gradients provided for any variable")
def _(tf):
    tf.Variable(1.0)
    return tf.train.AdamOptimizer().minimize(tf.constant(1.0))


@freeform("slot_names")
def _(tf):
    with tf.variable_scope("model", partitioner=tf.fixed_size_partitioner(2)):
        loss = tf.reduce_sum(tf.get_variable("w", [5, 2]))
        tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
    with tf.name_scope("train"):
        first = tf.train.AdamOptimizer().minimize(loss)
    second = tf.train.AdamOptimizer().minimize(loss, tf.Variable(0, use_resource=True), name="go")
    parts = [(v.name, v._save_slice_info) for v in tf.global_variables()]
    return (
        [(name, part and (part.full_name, part.spec)) for name, part in parts],
        [first.name, second.name, second.type],
        len(tf.get_collection(tf.GraphKeys.TRAIN_OP)),
    )


def raw(function, tables, inputs, **flags):
    """Runs an op that no optimizer of tf.train uses. In `inputs`, None is the gradient."""

    def step(tf, grad):
        by_handle = function.startswith("resource")
        state = [tf.Variable(positive(3, 2), use_resource=by_handle) for _ in range(tables)]
        arguments = [variable.handle if by_handle else variable for variable in state]
        arguments += [grad if value is None else value for value in inputs]
        update = getattr(training_ops(tf), function)(*arguments, **flags)
        return tf.group(update), state

    case(f"ops/{function}", step, floats(3, 2), runs=2, rtol=1e-4)


raw("apply_ada_max", 3, [0.9, 0.1, 0.9, 0.8, 0.01, None])
raw("apply_adam", 3, [0.9, 0.8, 0.1, 0.9, 0.8, 0.01, None], use_nesterov=True)
raw("apply_adagrad_v2", 2, [0.1, 0.2, None], update_slots=False)
raw("apply_add_sign", 2, [0.1, 1.0, 0.5, 0.4, None])
raw("resource_apply_power_sign", 2, [0.1, 1.0, 0.5, 0.4, None])
raw("resource_apply_adam_with_amsgrad", 4, [0.9, 0.8, 0.1, 0.9, 0.8, 0.01, None])
raw("resource_apply_keras_momentum", 2, [0.1, None, 0.9], use_nesterov=True)
raw("sparse_apply_momentum", 2, [0.1, None, np.array([2, 0, 2]), 0.9])
raw("resource_sparse_apply_rms_prop", 3, [0.1, 0.8, 0.5, 0.01, None, [1, 1, 1]])
