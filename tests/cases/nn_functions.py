"""Activations, softmax, losses, normalisation, dropout, embeddings and rankings."""

import numpy as np
from oracle import case, floats, freeform, ints, positive

NAN, INF = np.nan, np.inf
SMOOTH = "relu relu6 leaky_relu crelu elu selu softplus softsign"
KINKS = [-100.0, -1, 0, 0.5, 6, 100]


def each(names, *args, **kwargs):
    return lambda tf, *inputs: {
        name: getattr(tf.nn, name)(*inputs, *args, **kwargs) for name in names.split()
    }


def scaled(names):
    """Each activation of its own column, so that no gradient hides in a sum with the others."""
    count = len(names.split())
    return lambda tf, x: {
        name: getattr(tf.nn, name)(row) for name, row in zip(names.split(), tf.unstack(x, count))
    }


# TensorFlow has no second derivative of softsign to compare with.
TWICE = SMOOTH.replace(" softsign", "")
case("activations", scaled(TWICE), floats(7, 4, dtype="float64"), order=2)
case("activations/kinks", scaled(SMOOTH), [KINKS] * 8)
case("activations/half", each(SMOOTH), floats(3, dtype="float16"), order=0)
case("activations/integers", each("relu relu6 leaky_relu crelu"), [-3, 2, 9])
case("activations/infinite", each("relu relu6 elu selu softplus"), [-INF, INF], order=0)
case("activations/infinite_gradient", lambda tf, x: tf.sqrt(tf.nn.relu(x)), [-1.0, 0, 4])
case("swish", each("swish"), floats(4), names=False)
case("leaky_relu/slopes", lambda tf, x: [tf.nn.leaky_relu(x, a) for a in (0, 2.0)], KINKS)
case("crelu/axis", each("crelu", axis=0, name="named"), floats(2, 2))

case("bias_add", each("bias_add"), floats(2, 3, 2), floats(2), order=2)
case("bias_add/first", each("bias_add", "NCHW"), floats(2, 3, 1, 2), floats(3), order=2)
case("bias_add/mismatch", each("bias_add"), floats(2, 3), floats(2), raises="must be equal")
case("bias_add/vector", each("bias_add"), floats(2), floats(2), raises="at least rank 2")
case("affine", each("xw_plus_b relu_layer"), floats(2, 3), floats(3, 2), floats(2))
case("l2_loss", each("l2_loss"), floats(2, 3), order=2)

SOFT = "softmax log_softmax"
case("softmax", each(SOFT), floats(2, 3), order=2)
case("softmax/axis", each(SOFT, 0), floats(2, 3, 2))
case("softmax/dim", each(SOFT, dim=-2, name="named"), floats(2, 3, 2), fed_as="dims")
case("softmax/extreme", each(SOFT), [[1e4, 0, -1e4], [-INF, 0, 0]], order=0)
case("softmax/empty", each(SOFT), floats(0, 3))
case("softmax/bad_axis", each("softmax", 2), floats(2, 3), raises=True)


def losses(names, **kwargs):
    return lambda tf, labels, logits: {
        name: getattr(tf.nn, name)(labels=labels, logits=logits, **kwargs) for name in names.split()
    }


DENSE = "softmax_cross_entropy_with_logits softmax_cross_entropy_with_logits_v2"
SPARSE, SIGMOID = "sparse_softmax_cross_entropy_with_logits", "sigmoid_cross_entropy_with_logits"
case("dense_loss", losses(DENSE), positive(2, 3), floats(2, 3))
case("dense_loss/second", losses(DENSE.split()[0]), [[0.2, 0.8], [1, 0]], floats(2, 2), order=2)
case("dense_loss/axis", losses(DENSE, dim=1), positive(2, 3, 2), floats(2, 3, 2), fed_as="batch")
case("dense_loss/vector", losses(DENSE), [0, 1, 0], floats(3))
case("dense_loss/no_rank", losses(DENSE), positive(2, 1, 2), floats(2, 1, 2), fed_as="rank")
case("dense_loss/half", losses(DENSE), positive(2, 2, dtype="f2"), floats(2, 2, dtype="f2"))
case("dense_loss/mismatch", losses(DENSE), floats(3, 2), floats(2, 2), fed_as="batch", raises=True)
case("sparse_loss", losses(SPARSE), [2, 0], floats(2, 3))
case(
    "sparse_loss/steps",
    losses(SPARSE),
    ints(2, 2, high=3, dtype="i8"),
    floats(2, 2, 3),
    fed_as="dims",
)
case("sparse_loss/one", losses(SPARSE), 1, floats(3))
case("sparse_loss/half", losses(SPARSE), [1], floats(1, 3, dtype="float16"))
case(
    "sparse_loss/label", losses(SPARSE), [3, 0], floats(2, 3), raises="Received a label value of 3"
)
case("sparse_loss/one_hot", losses(SPARSE), [[1, 0]], floats(1, 2), raises="Rank mismatch")
case("sparse_loss/rows", losses(SPARSE), [1], floats(2, 2), fed_as="batch", raises="same first dim")
case("sigmoid_loss", losses(SIGMOID), positive(6, high=1), KINKS)
case("sigmoid_loss/second", losses(SIGMOID), positive(3, high=1), floats(3), order=2)
case("sigmoid_loss/shapes", losses(SIGMOID), floats(2), floats(2, 1), raises="same shape")
case("weighted_loss", each("weighted_cross_entropy_with_logits"), positive(6, high=1), KINKS, 3.0)


@case("poisson_loss", [0.5, 1, 4], floats(3))
def _(tf, targets, x):
    return tf.nn.log_poisson_loss(targets, x), tf.nn.log_poisson_loss(targets, x, True)


@case("average_loss", floats(3), positive(3), names=False)
def _(tf, x, weights):
    average = tf.nn.compute_average_loss
    return average(x), average(x, weights, 8), tf.nn.scale_regularization_loss([x[0], x[1]])


@case("moments", floats(2, 3, 2), positive(3, 1), order=2, rtol=2e-4, atol=1e-4)
def _(tf, x, weights):
    return [
        tf.nn.moments(x, [0, 1]),
        tf.nn.moments(x, -1, keep_dims=True),
        tf.nn.weighted_moments(x, [0, 1], weights),
        tf.nn.weighted_moments(x, [1], weights, keepdims=True),
    ]


case("moments/half", each("moments", [0]), floats(3, 2, dtype="float16"))
case("moments/no_axes", each("moments", []), floats(3, 1))


@case("sufficient_statistics", floats(3, 2), floats(2), fed_as="batch")
def _(tf, x, shift):
    plain, shifted = tf.nn.sufficient_statistics(x, [1]), tf.nn.sufficient_statistics(x, [0], shift)
    return plain, shifted, tf.nn.normalize_moments(*plain), tf.nn.normalize_moments(*shifted)


@case("batch_normalization", floats(3, 2), floats(2), positive(2), floats(2), floats(2))
def _(tf, x, mean, variance, beta, gamma):
    return [
        tf.nn.batch_normalization(x, mean, variance, beta, gamma, 0.01),
        tf.nn.batch_normalization(x, mean, variance, None, None, 0.01),
        tf.nn.batch_norm_with_global_normalization(x, mean, variance, beta, gamma, 0.01, False),
    ]


def inference(tf, *inputs):
    """TensorFlow leaves the other outputs unset."""
    return tf.nn.fused_batch_norm(*inputs, is_training=False)[0]


FUSED = floats(2, 2, 2, 2), positive(2), floats(2)
case("fused", each("fused_batch_norm"), *FUSED, order=2, rtol=2e-4, atol=1e-4)
case("fused/given", inference, *FUSED, floats(2), positive(2), order=2)
case(
    "fused/half",
    each("fused_batch_norm"),
    floats(2, 1, 2, 2, dtype="float16"),
    *FUSED[1:],
    atol=0.02,
)
case(
    "fused/one_value",
    each("fused_batch_norm", epsilon=0),
    floats(1, 1, 1, 2),
    *FUSED[1:],
    atol=1e-4,
)
case("fused/both", each("fused_batch_norm"), *FUSED, floats(2), positive(2), raises=True)


@case("dropout", floats(3, 4), 0.7, runs=2, order=1, fed_as="batch")
def _(tf, x, keep):
    tf.set_random_seed(1)
    return [
        tf.nn.dropout(x, keep, seed=2),
        tf.nn.dropout(x, 0.5, [1, 4], seed=3, name="named"),
        tf.nn.dropout(x, rate=0.25, noise_shape=[tf.shape(x)[0], 1], seed=4),
        tf.nn.dropout(x, 1),
    ]


case("dropout/keep_none", each("dropout", 0.0), floats(2), raises="range")
case("dropout/integers", each("dropout", 0.5), ints(2), raises="floating point")
case("dropout/vector", each("dropout"), floats(2), [0.5, 0.5], raises=True)


@case("embedding", floats(5, 2), [[4, 0], [4, 1]])
def _(tf, table, ids):
    return tf.nn.embedding_lookup(table, ids), tf.nn.embedding_lookup([table], ids, max_norm=1.5)


@case("embedding/shards", floats(3, 2), floats(2, 2), floats(2, 2), [[6, 0, 3], [2, 2, 5]])
def _(tf, first, second, third, ids):
    shards = [first, second, third]
    return [
        tf.nn.embedding_lookup(shards, ids),
        tf.nn.embedding_lookup(shards, tf.to_int64(ids), "div", "named", max_norm=1.0),
    ]


@case("embedding/variables", [4, 1, 4], runs=2)
def _(tf, ids):
    start = tf.constant_initializer(floats(5, 2))
    parts = tf.get_variable(
        "parts", [5, 2], initializer=tf.ones_initializer, partitioner=tf.fixed_size_partitioner(2)
    )
    whole = tf.get_variable("whole", [5, 2], initializer=start, use_resource=True)
    rows = tf.nn.embedding_lookup(parts, ids, "div") * tf.nn.embedding_lookup(whole, ids)
    return tf.train.MomentumOptimizer(0.1, 0.5).minimize(rows), list(parts), whole


case("embedding/outside", each("embedding_lookup"), floats(3, 2), [3], raises="is not in [0, 3)")


@case("embedding/outside_shards", floats(2, 2), [4], raises="is not in")
def _(tf, shard, ids):
    return tf.nn.embedding_lookup([shard, shard], ids)


@freeform("embedding/idle_shard")
def _(tf):
    """A shard that owns none of a step's ids is left alone, even by an optimizer with momentum."""
    shards = [tf.Variable(tf.ones([2, 1])) for _ in range(2)]
    ids = tf.placeholder(tf.int32, [1])
    step = tf.train.MomentumOptimizer(0.1, 0.5).minimize(tf.nn.embedding_lookup(shards, ids))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for batch in ([0], [3], [1], [2]):
            session.run(step, {ids: batch})
        return session.run(shards)


@case("top_k", ints(2, 20, high=5, dtype="float32"), 3, order=2)
def _(tf, x, k):
    return [tuple(tf.nn.top_k(x, count)) for count in (1, 2, k)], tf.math.top_k(x[0], 0).indices


case(
    "top_k/integers", lambda tf, x: tuple(tf.nn.top_k(x, 2, name="top")), ints(2, 2, 3, dtype="i8")
)
case("top_k/too_many", each("top_k", 3), floats(2), raises=True)


@case("in_top_k", [[1.0, 2, 2], [3, 2, 1], [NAN, 0, 1], [0, 1, INF], [1, 2, 3]], [1, 1, 2, 2, 3])
def _(tf, x, targets):
    return tf.nn.in_top_k(x, targets, 1), tf.math.in_top_k(x, tf.to_int64(targets), 2, "named")
