"""Feature columns, of `tf.feature_column` and of `tf.contrib.layers`, and `optimize_loss`."""

import os
import tempfile
import zlib

import numpy as np
from oracle import case, floats, freeform

# Each has an example with no value, and "tees" is in no vocabulary.
RIVERS = [["wye", "aire"], ["", ""], ["tees", ""], ["wye", "wye"]]
GATES = ["open", "shut", "", "open"]
LOCKS = np.array([[3, -1], [0, 2], [-1, -1], [1, 1]], np.int64)
FLOWS = [[0.5, 2.0], [0.0, 0.0], [1.5, 0.0], [-1.0, 3.0]]
DEPTHS = [[0.2, 1.0], [1.5, 0.7], [2.5, -1.0], [0.5, 0.5]]
INPUTS = RIVERS, GATES, LOCKS, FLOWS, DEPTHS


def vocabulary(text="aire\nwye\n"):
    path = os.path.join(tempfile.mkdtemp(), "vocabulary.txt")
    with open(path, "w") as file:
        file.write(text)
    return path


def by_name(getter, name, shape=None, **options):
    """Gives each variable values that follow from its name, so a wrong name shows."""
    values = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, list(map(int, shape)))
    options["initializer"] = lambda *args, **kwargs: values.astype(np.float32)
    return getter(name, shape=shape, **options)


def listed(tf, dense, present):
    places = tf.where(present)
    return tf.SparseTensor(places, tf.gather_nd(dense, places), tf.shape(dense, out_type=tf.int64))


def features(tf, is_sparse, river, gate, lock, flow, depth):
    tf.get_variable_scope().set_custom_getter(by_name)
    if is_sparse:
        present = tf.not_equal(river, "")
        river, flow = listed(tf, river, present), listed(tf, flow, present)
        lock = listed(tf, lock, lock >= 0)
    gate = tf.reshape(gate, [-1, 1])
    return {"river": river, "gate": gate, "lock": lock, "flow": flow, "depth": depth}


def variables(tf):
    return sorted(
        f"{v.op.name} {v.shape} {v in tf.model_variables()}" for v in tf.global_variables()
    )


def both(name, build):
    """Declares `build(tf, features)` on dense features and on sparse ones."""
    for is_sparse in (False, True):

        def run(tf, *inputs, is_sparse=is_sparse):
            return build(tf, features(tf, is_sparse, *inputs)), variables(tf)

        case(f"{name}/{'sparse' if is_sparse else 'dense'}", run, *INPUTS, names=False, order=0)


def core_columns(fc):
    river = fc.categorical_column_with_vocabulary_list("river", ["aire", "wye"])
    gate = fc.categorical_column_with_hash_bucket("gate", 5)
    lock = fc.categorical_column_with_identity("lock", 3, default_value=1)
    level = fc.bucketized_column(fc.numeric_column("depth", 2), [0.5, 1.5])
    weighted = fc.weighted_categorical_column(
        fc.categorical_column_with_vocabulary_file("river", vocabulary(), num_oov_buckets=2), "flow"
    )
    inner = fc.crossed_column(["gate", river], 11)
    return [
        river,
        gate,
        lock,
        level,
        weighted,
        inner,
        fc.crossed_column([level, inner, lock], 13, 7),
    ]


def core_input(tf, given):
    fc = tf.feature_column
    ids = core_columns(fc)
    combiners = ["mean", "sqrtn", "sum", "mean", "sqrtn", "mean", "sum"]
    columns = [fc.embedding_column(c, 2, k, max_norm=0.8) for c, k in zip(ids, combiners)]
    columns += [fc.indicator_column(column) for column in ids if column is not ids[4]]
    columns += [ids[3], fc.numeric_column("depth", 2, normalizer_fn=lambda x: x * 2)]
    return fc.input_layer(given, columns)


def core_linear(tf, given):
    fc, found = tf.feature_column, {}
    ids = core_columns(fc)
    dense = [fc.numeric_column("depth", 2), fc.embedding_column(ids[0], 2)]
    first = fc.linear_model(given, ids + dense, units=2, cols_to_vars=found)
    second = fc.linear_model(given, [ids[2], ids[4]], sparse_combiner="mean")
    return first, second, sorted(v.op.name for group in found.values() for v in group)


def core_shared(tf, given):
    fc = tf.feature_column
    ids = [fc.categorical_column_with_hash_bucket(key, 7) for key in ("river", "gate")]
    shared = fc.shared_embedding_columns(ids, 3)
    return fc.input_layer(given, shared), fc.linear_model(given, shared), [c.name for c in shared]


def weighted_indicator(tf, given):
    fc = tf.feature_column
    weighted = fc.weighted_categorical_column(
        fc.categorical_column_with_hash_bucket("river", 4), "flow"
    )
    return fc.input_layer(given, [fc.indicator_column(weighted)])


def sequences(tf, given):
    fc = tf.feature_column
    river = fc.sequence_categorical_column_with_vocabulary_list("river", ["aire", "wye"])
    columns = [fc.embedding_column(river, 2), fc.indicator_column(river)]
    if isinstance(given["flow"], tf.SparseTensor):
        columns.append(tf.contrib.feature_column.sequence_numeric_column("flow", default_value=9.0))
    return tf.contrib.feature_column.sequence_input_layer(given, columns)


def sparse_tensors(tf, given):
    layers = tf.contrib.layers
    columns = [
        column for column in contrib_columns(layers) if column.name != "river_weighted_by_flow"
    ]
    return {c.name: x for c, x in layers.transform_features(given, columns).items()}


def contrib_columns(layers):
    river = layers.sparse_column_with_keys("river", ["aire", "wye"], combiner="sqrtn")
    gate = layers.sparse_column_with_hash_bucket("gate", 5)
    lock = layers.sparse_column_with_integerized_feature("lock", 3)
    level = layers.bucketized_column(layers.real_valued_column("depth", 2), [0.5, 1.5])
    in_file = layers.sparse_column_with_vocabulary_file("river", vocabulary(), 2, 2)
    inner = layers.crossed_column(
        [river, gate], 11, hash_key=layers.SPARSE_FEATURE_CROSS_DEFAULT_HASH_KEY
    )
    outer = layers.crossed_column([level, inner, lock], 13, "mean")
    return [river, gate, lock, level, layers.weighted_sparse_column(in_file, "flow"), inner, outer]


def contrib_input(tf, given):
    layers = tf.contrib.layers
    ids = contrib_columns(layers)
    level = ids.pop(3)
    columns = [layers.embedding_column(column, 2) for column in ids]
    columns += [layers.one_hot_column(column) for column in ids[:3]]
    columns += [level, layers.real_valued_column("depth")]  # of the wrong dimension
    hashed = [layers.sparse_column_with_hash_bucket(key, 7) for key in ("river", "gate")]
    columns += layers.shared_embedding_columns(hashed, 2)
    return layers.input_from_feature_columns(given, columns)


def contrib_linear(tf, given):
    layers = tf.contrib.layers
    ids = contrib_columns(layers)
    given[""] = given["depth"]
    columns = [*ids, layers.real_valued_column("", 2)]
    total, found, bias = layers.weighted_sum_from_feature_columns(given, columns, 2)
    joint = layers.joint_weighted_sum_from_feature_columns(given, ids[1:3], 1)[0]
    return total, joint, {c.name: [v.op.name for v in found[c]] for c in columns}, bias.op.name


def contrib_in_core(tf, given):
    layers, fc = tf.contrib.layers, tf.feature_column
    ids = contrib_columns(layers)
    dense = [layers.embedding_column(ids[0], 2), layers.one_hot_column(ids[1]), ids[3]]
    return fc.input_layer(given, dense), fc.linear_model(given, ids)


both("input_layer", core_input)
both("linear_model", core_linear)
both("shared", core_shared)
both("weighted_indicator", weighted_indicator)
both("sequences", sequences)
both("contrib/input", contrib_input)
both("contrib/linear", contrib_linear)
both("contrib/transformed", sparse_tensors)
both("contrib/in_core", contrib_in_core)


@case("contrib/hashes", *INPUTS, names=False, order=0)
def _(tf, *inputs):
    layers, given = tf.contrib.layers, features(tf, True, *inputs)
    keyed = layers.sparse_column_with_hash_bucket("river", 9, hash_keys=[[1, 2], [3, 4]])
    scattered = layers.scattered_embedding_column("river", 10, 3, 5)
    columns = [layers.one_hot_column(keyed), scattered]
    return layers.input_from_feature_columns(given, columns), variables(tf)


@case("contrib/sequences", [[["a"], ["b"]], [["c"], [""]]], floats(2, 2, 3), names=False, order=0)
def _(tf, word, number):
    layers = tf.contrib.layers
    tf.get_variable_scope().set_custom_getter(by_name)
    ids = layers.sparse_column_with_hash_bucket("word", 5)
    columns = [layers.embedding_column(ids, 2), layers.real_valued_column("number", 3)]
    given = {"word": word, "number": number}
    return layers.sequence_input_from_feature_columns(given, columns), variables(tf)


for is_sparse in (False, True):

    @case(f"training/{'sparse' if is_sparse else 'dense'}", *INPUTS, names=False, runs=2)
    def _(tf, *inputs, is_sparse=is_sparse):
        # Momentum moves every row that is read, and clipping sees whether a row is named twice.
        fc, given = tf.feature_column, features(tf, is_sparse, *inputs)
        river, _, lock, _, weighted, *_ = core_columns(fc)
        deep = fc.input_layer(given, [fc.embedding_column(c, 2) for c in (river, lock)])
        loss = tf.reduce_sum(deep**2) + tf.reduce_sum(fc.linear_model(given, [weighted]) ** 2)
        tf.get_variable_scope().set_custom_getter(None)
        step = tf.contrib.layers.optimize_loss(loss, None, 0.1, "Momentum", clip_gradients=1.0)
        return step.op, {v.op.name: v for v in tf.trainable_variables()}


@case("gradient_of_weights", *INPUTS, names=False)
def _(tf, *inputs):
    fc, given = tf.feature_column, features(tf, True, *inputs)
    return fc.linear_model(given, [core_columns(fc)[4]])


@case("partitioned", *INPUTS, names=False, order=0)
def _(tf, *inputs):
    fc, given = tf.feature_column, features(tf, False, *inputs)
    tf.get_variable_scope().set_custom_getter(None)
    rows = np.arange(14.0).reshape(7, 2)

    def numbered(shape, dtype=None, partition_info=None):
        return tf.constant(rows[partition_info.var_offset[0] :][: shape[0]], tf.float32)

    column = fc.embedding_column(
        fc.categorical_column_with_hash_bucket("river", 7), 2, "sum", numbered
    )
    with tf.variable_scope("split", partitioner=tf.fixed_size_partitioner(3)):
        return fc.input_layer(given, [column]), variables(tf)


@freeform("from_checkpoint")
def _(tf):
    fc, folder = tf.feature_column, tempfile.mkdtemp()
    with tf.Graph().as_default(), tf.Session() as session:
        session.run(tf.Variable([[1.0], [2.0], [3.0]], name="old").initializer)
        tf.train.Saver().save(session, os.path.join(folder, "model"))
    ids = fc.categorical_column_with_identity("lock", 3)
    column = fc.embedding_column(ids, 1, ckpt_to_load_from=folder, tensor_name_in_ckpt="old")
    output = fc.input_layer({"lock": [2, 0]}, [column])
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(output)


@freeform("parsing_specs")
def _(tf):
    fc, layers = tf.feature_column, tf.contrib.layers
    numbers = [fc.numeric_column("n", [2, 1], [[1], [2]], tf.int64), fc.numeric_column("m", 2, 0.5)]
    older = [*contrib_columns(layers), layers.real_valued_column("n", 2, 1.0)]
    specs = (
        fc.make_parse_example_spec(core_columns(fc) + numbers),
        layers.create_feature_spec_for_parsing(older),
    )
    return [{key: repr(tuple(feature)) for key, feature in spec.items()} for spec in specs]


@case("optimize_loss", floats(3), runs=3, names=False)
def _(tf, x):
    w, b = tf.Variable([1.0, 2.0, 3.0], name="w"), tf.Variable(0.5, name="b")
    step = tf.contrib.layers.optimize_loss(
        tf.reduce_sum((w * x - b) ** 2),
        tf.train.create_global_step(),
        0.1,
        "Adagrad",
        gradient_multipliers={b: 3.0},
        clip_gradients=2.0,
        learning_rate_decay_fn=lambda rate, step: rate * 0.5,
        summaries=tf.contrib.layers.OPTIMIZER_SUMMARIES,
    )
    tags = sorted(summary.op.name for summary in tf.get_collection("summaries"))
    return step.op, {v.op.name: v for v in tf.global_variables()}, tags


def fault(name, make, given, words):
    def run(tf):
        fc = tf.feature_column
        return fc.linear_model({"lock": tf.constant(given)}, [make(fc)])

    case(f"faults/{name}", run, raises=words)


fault("missing", lambda fc: fc.numeric_column("depth"), [1.0], "depth is not in features")
fault("floats", lambda fc: fc.categorical_column_with_hash_bucket("lock", 3), [1.0], "lock")
fault("integers", lambda fc: fc.categorical_column_with_hash_bucket("lock", 3), [1], "key: lock")
fault("words", lambda fc: fc.categorical_column_with_identity("lock", 3), ["a"], "key: lock")
fault("rank", lambda fc: fc.numeric_column("lock"), 1.0, "cannot have rank 0")
fault("size", lambda fc: fc.numeric_column("lock", 2), [[1.0, 2.0, 3.0]], "Cannot reshape a tensor")
fault("range", lambda fc: fc.categorical_column_with_identity("lock", 3), [3], True)
