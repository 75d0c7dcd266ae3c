"""`tf.Variable`, of both kinds."""

import numpy as np
from oracle import case, floats, freeform

KINDS = {"ref": False, "resource": True}


def for_both_kinds(declare, name, *inputs, **options):
    def decorate(function):
        for kind, by_handle in KINDS.items():

            def run(tf, *tensors, by_handle=by_handle):
                with tf.variable_scope("", use_resource=by_handle):
                    return function(tf, *tensors)

            declare(f"{kind}/{name}", run, *inputs, **options)

    return decorate


@for_both_kinds(freeform, "description")
def _(tf):
    with tf.name_scope("outer"), tf.device("/cpu:0"):
        v = tf.Variable([[1, 2]], name="v", dtype=tf.int64)
    lazy = tf.Variable(lambda: tf.ones([2]), trainable=False, collections=["mine"])
    proto = v.to_proto()
    return (
        [v.name, v.op.name, v.op.type, v.dtype, v.shape, v.device, v.trainable, repr(v)],
        [v.initializer.name, v.initial_value.name, lazy.name, lazy.initial_value.name],
        [v.value().name, v.read_value().name, v.value().dtype, tf.convert_to_tensor(v).name],
        [proto.variable_name, proto.snapshot_name, proto.initializer_name, proto.is_resource],
        [[u.name for u in tf.get_collection(key)] for key in ("variables", "mine")],
        [u.name for u in tf.trainable_variables("outer")],
        [isinstance(v, tf.Variable), isinstance(v, tf.Tensor), tf.is_tensor(v)],
        tf.Variable(variable_def=proto).name,
    )


@for_both_kinds(case, "arithmetic", floats(2, 2), names=False)
def _(tf, x):
    v = tf.Variable(floats(2, 2))
    return v + x, 2 - v, np.float32(3) * v, v @ x, v[1], -abs(v), v**2, v > 0, tf.gather(v, [1, 1])


@for_both_kinds(case, "sparse_gradient", names=False)
def _(tf):
    return tf.gather(tf.Variable(floats(4, 2)), [3, 0, 3])


@for_both_kinds(case, "assignments", floats(2), runs=2, names=False)
def _(tf, x):
    a, b, c, d, e = (tf.Variable([1.0, 2.0]) for _ in range(5))
    return a.assign(x * a), b.assign_add(x), c.assign_sub(x), tf.assign(d, [3, 4]), e[1].assign(7.0)


@for_both_kinds(case, "scatters", floats(2, 2), runs=2, names=False)
def _(tf, x):
    rows = tf.IndexedSlices(x, tf.constant([2, 0]))
    methods = ["add", "sub", "mul", "div", "min", "max", "update"]
    by_row = [getattr(tf.Variable(tf.ones([3, 2])), "scatter_" + m)(rows) for m in methods]
    return by_row, [
        getattr(tf.Variable(tf.ones([3, 2])), "scatter_nd_" + method)([[1], [0]], x)
        for method in ("add", "sub", "update")
    ]


@for_both_kinds(case, "read_after_update", runs=2, names=False)
def _(tf):
    v = tf.Variable(1)
    with tf.control_dependencies([v.assign_add(1)]):
        return v.read_value() * 10


@for_both_kinds(case, "initialized_from_others", names=False, order=0)
def _(tf):
    a = tf.Variable([1.0, 2.0])
    b = tf.Variable(a.initialized_value() * 2)
    return b, tf.Variable(b.initialized_value() + 1)


@for_both_kinds(case, "made_in_a_branch", True, names=False, order=0)
def _(tf, flag):
    return tf.cond(flag, lambda: tf.Variable(lambda: tf.ones([2])) * 2, lambda: tf.zeros([2]))


@for_both_kinds(freeform, "initialization")
def _(tf):
    a, b = tf.Variable(1, name="a"), tf.Variable([2.0], name="b")
    local = tf.Variable(0, name="c", collections=[tf.GraphKeys.LOCAL_VARIABLES])
    report = tf.report_uninitialized_variables()
    with tf.Session() as session:
        seen = [session.run(report)]
        session.run(tf.variables_initializer([a]))
        seen += session.run([report, tf.is_variable_initialized(a), tf.is_variable_initialized(b)])
        b.load([5.0])
        tf.local_variables_initializer().run()
        return seen, report.eval(), b.eval(), local.eval(), tf.global_variables_initializer().name


@for_both_kinds(case, "initial_value_of_unknown_shape", names=False, order=0)
def _(tf):
    v = tf.Variable(tf.placeholder_with_default([1.0, 2.0], [None]), validate_shape=False)
    return v


@case("resource/open_shape", names=False)
def _(tf):
    return tf.Variable([1.0], shape=[None], use_resource=True).assign([1.0, 2.0, 3.0])


@for_both_kinds(freeform, "uninitialized", raises=True)
def _(tf):
    with tf.Session() as session:
        session.run(tf.Variable(1.0) + 1)


@for_both_kinds(case, "assign/shape", raises=True)
def _(tf):
    return tf.Variable([1.0, 2.0]).assign([1.0])


@for_both_kinds(case, "assign_add/late_shape", floats(3), fed_as="dims", raises=True)
def _(tf, x):
    return tf.Variable([1.0, 2.0]).assign_add(x)


@for_both_kinds(freeform, "count_up_to")
def _(tf):
    v = tf.Variable(1)
    count, seen = v.count_up_to(3), []
    with tf.Session() as session:
        session.run(v.initializer)
        try:
            while True:
                seen.append(session.run(count))
        except tf.errors.OutOfRangeError:
            return seen, session.run(v)


@freeform("reshaping_assign")
def _(tf):
    v = tf.Variable([1.0])
    with tf.Session() as session:
        session.run(tf.assign(v, [[1.0, 2.0]], validate_shape=False))
        return session.run(v)


@case("strings", names=False)
def _(tf):
    return tf.Variable(["a", "b"]).assign(["c", "d"]), tf.Variable("e", use_resource=True)


@freeform("creator")
def _(tf):
    def rename(next_creator, **arguments):
        return next_creator(**dict(arguments, name=arguments["name"] + "_made"))

    with tf.variable_creator_scope(rename):
        return tf.Variable(1, name="a").name, tf.get_variable("b", []).name


case("no_value", lambda tf: tf.Variable(None), raises="initial_value must be specified")
case("no_shape", lambda tf, x: tf.Variable(x), floats(2), fed_as="dims", raises="must have a shape")
case("assign/dtype", lambda tf: tf.Variable(1).assign(tf.constant(1.0)), raises=True)
case("assign/late_shape", lambda tf, x: tf.Variable([1.0]).assign(x), floats(2), fed_as="dims",
     raises="Assign requires shapes of both tensors to match")  # fmt: skip
