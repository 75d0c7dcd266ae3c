"""`tf.losses`."""

from oracle import case, floats, ints, positive

ROW_WEIGHTS = [2.0, 0.0, 0.5]
COLUMN_WEIGHTS = [[2.0], [0.0], [0.5]]
ELEMENTWISE = {
    "absolute_difference": {},
    "mean_squared_error": {},
    "huber_loss": {"delta": 0.2},
    "log_loss": {"epsilon": 0.01},
    "hinge_loss": {},
    "cosine_distance": {"dim": 1},
    "sigmoid_cross_entropy": {"label_smoothing": 0.2},
}


def fractions():
    return positive(3, 4, low=0.05, high=0.95)


for name, options in ELEMENTWISE.items():

    @case(name, fractions(), fractions())
    def _(tf, labels, predictions, name=name, options=options):
        loss = getattr(tf.losses, name)
        return loss(labels, predictions, **options), loss(
            labels, predictions, weights=COLUMN_WEIGHTS, **options
        )


@case("pairwise", floats(3, 4), floats(3, 4), names=False)
def _(tf, labels, predictions):
    loss = tf.losses.mean_pairwise_squared_error
    return [loss(labels, predictions, weights) for weights in (1.0, 0.0, COLUMN_WEIGHTS)]


@case("softmax", fractions(), floats(3, 4))
def _(tf, labels, logits):
    loss = tf.losses.softmax_cross_entropy
    return loss(labels, logits), loss(labels, logits, ROW_WEIGHTS, 0.1)


for form in ["known", "rank"]:

    @case(f"sparse_softmax/{form}", ints(3, 1, high=4), floats(3, 4), COLUMN_WEIGHTS, fed_as=form)
    def _(tf, labels, logits, weights):
        loss = tf.losses.sparse_softmax_cross_entropy
        return loss(labels, logits, weights), loss(labels[:, 0], logits)


@case(
    "reductions", floats(3, 2, dtype="float64"), COLUMN_WEIGHTS, names=False, rtol=1e-5, atol=1e-6
)
def _(tf, losses, weights):
    return [
        tf.losses.compute_weighted_loss(losses, each, reduction=reduction)
        for reduction in tf.losses.Reduction.all()
        for each in (weights, 3.0, 0.0)
    ]


case("empty", lambda tf, x: tf.losses.mean_squared_error(x, x + 1), floats(0, 2), fed_as="batch")
case("integers", lambda tf, x, y: tf.losses.mean_squared_error(x, y), ints(3), ints(3))


@case("total", floats(3), names=False)
def _(tf, x):
    none = tf.losses.get_regularization_loss()
    tf.losses.compute_weighted_loss(x, scope="kept")
    tf.losses.compute_weighted_loss(x, loss_collection=None)
    tf.losses.add_loss(tf.reduce_max(x))
    tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, tf.reduce_sum(x * x))
    total = tf.losses.get_total_loss
    return none, total(), total(False), total(scope="kept"), tf.losses.get_regularization_loss()


def weighted(tf, losses, weights):
    return tf.losses.compute_weighted_loss(losses, weights)


case("weights/rank", weighted, floats(3, 3), floats(3), raises="can not be broadcast")
case("weights/size", weighted, floats(1, 3), floats(2, 3), fed_as="batch", raises=True)
case("weights/late_rank", weighted, floats(3, 3), floats(3), fed_as="rank", raises=True)
case("weights/late_scalar", weighted, floats(3, 3), floats(), fed_as="rank")
case(
    "shapes",
    lambda tf, x, y: tf.losses.mean_squared_error(x, y),
    floats(3),
    floats(3, 1),
    raises="are incompatible",
)
