"""`get_variable`, variable scopes, partitioned variables and templates."""

from oracle import case, freeform


def names(variables):
    return [variable.name for variable in variables]


@freeform("names")
def _(tf):
    seen = []

    def note(name):
        scope = tf.get_variable_scope()
        variable = tf.get_variable(name, [1])
        op = tf.no_op()
        seen.append([variable.name, op.name, scope.name, scope.original_name_scope])

    note("root")
    with tf.name_scope("ops"), tf.variable_scope("a") as a:
        note("v")
        with tf.variable_scope("b/c") as inner:
            note("v")
    with tf.variable_scope("a"):
        note("w")
        with tf.variable_scope(inner):
            note("w")
        with tf.variable_scope(a, auxiliary_name_scope=False):
            note("x")
        with tf.variable_scope(""):
            note("y")
    with tf.variable_scope("ends/"):
        note("v")
    with tf.variable_scope(tf.get_variable_scope()):
        note("again")
    return seen, names(a.global_variables()), names(tf.trainable_variables("a/b"))


@freeform("default_names")
def _(tf):
    def layer():
        with tf.variable_scope(None, "layer") as scope:
            return scope.name, tf.no_op().name

    seen = [layer(), layer()]
    for _ in range(2):
        with tf.variable_scope("model") as model:
            seen += [layer(), layer()]
    for _ in range(2):
        with tf.variable_scope(model):
            seen.append(layer())
    with tf.variable_scope(tf.get_variable_scope(), reuse=True):
        seen.append(layer())
    return seen, layer()


@freeform("reuse")
def _(tf):
    seen = []
    with tf.variable_scope("a") as a:
        first = tf.get_variable("v", [2])
        a.reuse_variables()
        with tf.variable_scope("b", reuse=False) as b:
            seen += [a.reuse, b.reuse]
    with tf.variable_scope("a", reuse=tf.AUTO_REUSE) as auto:
        seen += [tf.get_variable("v") is first, tf.get_variable("w", []).name]
        with tf.variable_scope("c") as c:
            seen += [auto.reuse is tf.AUTO_REUSE, c.reuse is tf.AUTO_REUSE]
    with tf.variable_scope("fresh") as fresh:
        pass
    with tf.variable_scope("other", reuse=True), tf.variable_scope(fresh) as again:
        seen.append(again.reuse)
    return seen, tf.get_variable_scope().reuse


@case("defaults", order=0)
def _(tf):
    with tf.variable_scope("a", initializer=tf.ones_initializer(), dtype=tf.float64):
        with tf.variable_scope("b", use_resource=True, regularizer=tf.nn.l2_loss):
            made = [tf.get_variable("v", [2]), tf.get_variable("w", 3, tf.float32)]
            made.append(tf.get_variable("plain", [], regularizer=tf.no_regularizer))
        made.append(tf.get_variable("given", initializer=[1, 2]))
        made.append(tf.get_variable("tensor", initializer=tf.fill([2], 3.0)))
        made.append(tf.get_variable("called", initializer=lambda: tf.constant([4.0], tf.float64)))
        made.append(tf.get_local_variable("local", [1]))
    made += [tf.get_variable("counts", [2], tf.int32), tf.get_variable("flags", [2], tf.bool)]
    penalties = tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)
    return made, penalties, names(tf.trainable_variables()), names(tf.local_variables())


@freeform("custom_getters")
def _(tf):
    seen = []

    def spy(label):
        def getter(getter, name, *args, **kwargs):
            seen.append([label, name, sorted(kwargs), kwargs["trainable"], kwargs["dtype"]])
            return getter(f"{name}_{label}", *args, **kwargs)

        return getter

    with tf.variable_scope("a", custom_getter=spy("outer")):
        with tf.variable_scope("b", custom_getter=spy("inner")):
            made = [tf.get_variable("v", [1])]
        made.append(tf.get_variable("w", [1], trainable=False, custom_getter=spy("own")))
    return seen, names(made)


@case("partitioned", order=0, names=False)
def _(tf):
    partitioners = [
        tf.fixed_size_partitioner(3),
        tf.fixed_size_partitioner(2, axis=1),
        tf.variable_axis_size_partitioner(32),
        tf.variable_axis_size_partitioner(1, max_shards=2),
        tf.min_max_variable_partitioner(4, min_slice_size=30),
    ]
    results = []
    for index, partitioner in enumerate(partitioners):
        with tf.variable_scope(f"s{index}", partitioner=partitioner) as scope:
            initializer = tf.glorot_uniform_initializer(seed=1)
            whole = tf.get_variable("v", [7, 3], initializer=initializer)
            scope.reuse_variables()
            same = tf.get_variable("v", [7, 3]) is whole
        specs = [part._save_slice_info.spec for part in whole]
        results.append([tf.identity(whole), whole.name, whole.shape, names(whole), specs, same])
    cut = tf.get_variable("cut", initializer=tf.range(5), partitioner=partitioners[0])
    old = tf.create_partitioned_variables([4, 2], [2, 1], tf.ones([4, 2]))
    return results, list(cut), names(old), tf.nn.embedding_lookup(cut, [0, 1, 4])


@freeform("templates")
def _(tf):
    def scale(x, start):
        return x * tf.get_variable("w", initializer=start)

    first, second = (tf.make_template("scale", scale, start=2.0) for _ in range(2))
    with tf.variable_scope("early"):
        eager = tf.make_template("scale", scale, create_scope_now_=True, start=1.0)
    with tf.variable_scope("a"):
        results = [first(1.0), second(1.0), eager(1.0)]
    results += [first(2.0), eager(2.0)]
    return names(results), names(tf.global_variables()), names(first.variables), first.name


def fails(name, words, first, second, reuse=True):
    @case(name, raises=words)
    def _(tf):
        with tf.variable_scope("a"):
            tf.get_variable("v", **first)
        with tf.variable_scope("a", reuse=reuse):
            return tf.get_variable(**second)


PAIR = {"shape": [2]}
fails("exists", "Variable a/v already exists", PAIR, {"name": "v", **PAIR}, reuse=False)
fails("missing", "Variable a/w does not exist", PAIR, {"name": "w", **PAIR})
fails("other_shape", "Trying to share variable a/v", PAIR, {"name": "v", "shape": [3]})
fails("other_dtype", "Trying to share variable a/v", PAIR, {"name": "v", "dtype": "int32"})
fails("no_shape", True, PAIR, {"name": "w"}, reuse=False)
fails("shape_and_value", "do not specify shape", {"initializer": [1.0], **PAIR}, {})


@case("template_makes_variables", raises="Trainable variable created")
def _(tf):
    template = tf.make_template("t", lambda: tf.Variable(1.0))
    return template(), template()
