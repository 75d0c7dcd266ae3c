"""`tf.metrics`."""

import numpy as np
from oracle import bools, case, floats, ints, positive

COUNTS = ["true_positives", "true_negatives", "false_positives", "false_negatives"]
CUTS = [0.2, 0.5, 0.9]


def measured(tf, metrics):
    """The updates, the values and the local variables behind them."""
    values, updates = zip(*metrics)
    return tf.group(*updates), values, tf.local_variables()


def with_and_without(tf, weights, calls):
    return measured(
        tf,
        [
            getattr(tf.metrics, name)(*arguments, weights=each)
            for name, *arguments in calls
            for each in (None, weights)
        ],
    )


def scores(*shape):
    return floats(*shape, low=0, high=1)


@case("means", floats(4, 3), floats(4, 3), positive(4, 1), runs=2, names=False)
def _(tf, x, y, weights):
    return with_and_without(
        tf,
        weights,
        [
            ("mean", x),
            ("mean_tensor", tf.reshape(x, [4, 3])),
            ("percentage_below", x, 0.5),
            ("mean_absolute_error", x, y),
            ("mean_squared_error", x, y),
            ("root_mean_squared_error", x, y),
            ("mean_relative_error", x, y, tf.nn.relu(x)),
            ("mean_cosine_distance", x, y, 1),
        ],
    )


for form in ["known", "rank"]:

    @case(f"accuracy/{form}", ints(9, 1, high=2), ints(9, high=2), positive(9, 1), fed_as=form)
    def _(tf, labels, predictions, weights):
        calls = [("accuracy", labels, tf.to_int64(predictions)), ("accuracy", predictions, labels)]
        calls += [("mean", labels)]
        return with_and_without(tf, weights[:, 0], calls), with_and_without(tf, weights, calls)


@case("updates", ints(12, high=3), ints(12, high=3), runs=2, names=False)
def _(tf, labels, predictions):
    metrics = [
        tf.metrics.accuracy(labels, predictions, 2, ["values"], ["updates"]),
        tf.metrics.precision(labels, predictions),
        tf.metrics.true_positives(labels, predictions),
        tf.metrics.auc(labels, predictions / 2),
        tf.metrics.mean_iou(labels, predictions, 3),
        tf.metrics.mean_per_class_accuracy(labels, predictions, 4),
    ]
    collected = [len(tf.get_collection(key)) for key in ("values", "updates", "metric_variables")]
    return [update for _, update in metrics], collected


@case("before_any_batch", bools(4), scores(4), order=0)
def _(tf, labels, predictions):
    metrics = tf.metrics.accuracy, tf.metrics.precision, tf.metrics.recall, tf.metrics.auc
    return [metric(labels, predictions)[0] for metric in metrics]


@case("binary", bools(10, 2), bools(10, 2), positive(10), runs=2)
def _(tf, labels, predictions, weights):
    calls = [(name, labels, predictions) for name in [*COUNTS, "precision", "recall"]]
    return with_and_without(tf, weights, calls)


@case("thresholds", bools(20), scores(20), positive(20), runs=2)
def _(tf, labels, predictions, weights):
    names = [*COUNTS, "precision", "recall"]
    calls = [(f"{name}_at_thresholds", labels, predictions, CUTS) for name in names]
    calls += [("sensitivity_at_specificity", labels, predictions, 0.6)]
    calls += [("specificity_at_sensitivity", labels, predictions, 0.6)]
    return with_and_without(tf, weights, calls)


@case("auc", bools(30), scores(30), positive(30), rtol=1e-4)
def _(tf, labels, predictions, weights):
    metrics = [
        tf.metrics.auc(labels, predictions, weights, 9, curve=curve, summation_method=method)
        for curve in ("ROC", "PR")
        for method in ("trapezoidal", "careful_interpolation", "minoring", "majoring")
    ]
    return measured(tf, [*metrics, tf.metrics.auc(labels, predictions, thresholds=[0.7, 0.2])])


case("auc/logits", lambda tf, x: tf.metrics.auc(x, x)[1].op, [0.0, 1.5], raises="[0, 1]")
case("auc/unchecked", lambda tf, x: tf.metrics.auc(x > 0, x)[1], [0.0, 1.5], order=0)
case("shapes", lambda tf, x, y: tf.metrics.accuracy(x, y), ints(3), ints(3, 2), raises=True)
case("iou/class", lambda tf, x: tf.metrics.mean_iou(x, x, 2)[1].op, [0, 2], raises=True)


@case("classes", ints(4, 5, high=3), ints(4, 5, high=4), positive(4, 5), runs=2, names=False)
def _(tf, labels, predictions, weights):
    calls = [(name, labels, predictions, 5) for name in ("mean_iou", "mean_per_class_accuracy")]
    return with_and_without(tf, weights, calls)


def rankings(tf, labels, predictions, weights):
    top = tf.nn.top_k(predictions, 3)[1] // 2  # with repeats
    calls = [("average_precision_at_k", labels, predictions, 3)]
    for name in ("precision", "recall"):
        calls += [(f"{name}_at_k", labels, predictions, 3, each) for each in (None, 1)]
        calls += [(f"{name}_at_top_k", labels, top)]
    return measured(
        tf, [getattr(tf.metrics, name)(*rest, weights=weights) for name, *rest in calls]
    )


def labels(*shape):
    return ints(*shape, low=-1, high=7, dtype="int64")


case("rankings/single", lambda tf, *x: rankings(tf, *x, None), labels(9) % 5, floats(9, 5))
case("rankings/dense", rankings, labels(3, 4, 4), floats(3, 4, 5), positive(3, 1), runs=2)


@case("rankings/sparse", labels(16), floats(6, 5), positive(6))
def _(tf, values, predictions, weights):
    indices = np.argwhere(np.arange(4) < np.array([[4], [1], [2], [4], [2], [3]]))
    return rankings(tf, tf.SparseTensor(indices, values, [6, 4]), predictions, weights)
