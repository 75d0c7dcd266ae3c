from oracle import bools, case, floats, ints, positive


def after_updating(metric):
    value, update = metric
    return update.op, value


def streaming(name, *inputs, **options):
    def run(tf, *tensors):
        metric = getattr(tf.contrib.metrics, "streaming_" + name)
        return after_updating(metric(*tensors, **options))

    case(name, run, *inputs, runs=2, names=False)


SCORES = positive(6) / 10
for name in ["accuracy", "precision", "recall", "false_positives"]:
    streaming(name, bools(6), bools(6), positive(6))
for name in ["mean_squared_error", "covariance", "pearson_correlation"]:
    streaming(name, floats(6), floats(6), positive(6) + 1)
streaming("auc", SCORES, bools(6), curve="PR")
streaming("recall_at_thresholds", SCORES, bools(6), thresholds=[0.05, 0.1])
streaming("mean", floats(2, 3))
streaming("percentage_less", floats(6), threshold=0.1)
streaming("recall_at_k", floats(6, 4), ints(6) % 4, k=2)
streaming("concat", floats(2, 3), axis=1, max_size=5)

case(
    "batch_accuracy",
    lambda tf, *x: tf.contrib.metrics.accuracy(*x),
    bools(6),
    bools(6),
    names=False,
)
