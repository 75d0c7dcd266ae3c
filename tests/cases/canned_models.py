"""The canned models of `tf.estimator` and `tf.contrib.learn`.

Each trains for three steps from known weights. Its checkpoint, metrics, predictions, summaries and
exported signatures are then compared.
"""

import tempfile
import zlib

import numpy as np
from oracle import freeform

FEATURES = {
    "river": [["wye", "aire"], ["", ""], ["tees", ""], ["wye", "wye"]],
    "depth": [[0.2], [1.5], [2.5], [-0.5]],
    "weight": [1.0, 2.0, 0.5, 3.0],
}
BINARY, CLASSES, VALUES = [0, 1, 1, 0], [[2], [0], [1], [2]], [0.5, 2.0, 1.0, 0.0]
NAMES, SETS = ["low", "high", "mid", "low"], [[0, 1, 1], [1, 0, 0], [0, 0, 0], [1, 1, 0]]


def by_name(getter, name, shape=None, trainable=None, **options):
    """Gives each weight values that follow from its name."""
    if trainable is not False and shape is not None:
        values = np.random.RandomState(zlib.crc32(name.encode())).randn(*map(int, shape)) / 2
        options["initializer"] = lambda *args, **kwargs: values.astype(np.float32)
    return getter(name, shape=shape, trainable=trainable, **options)


def observe(tf, model, labels):
    is_older, tags = hasattr(model, "fit"), []

    def input_fn():
        tf.get_variable_scope().set_custom_getter(by_name)
        targets = (
            {k: tf.constant(v) for k, v in labels.items()}
            if isinstance(labels, dict)
            else tf.constant(labels)
        )
        return {key: tf.constant(value) for key, value in FEATURES.items()}, targets

    class Tags(tf.train.SessionRunHook):
        def begin(self):
            tags.extend(sorted(summary.op.name for summary in tf.get_collection("summaries")))

    spec = {"river": tf.VarLenFeature(tf.string), "depth": tf.FixedLenFeature([1], tf.float32)}
    if is_older:
        model.fit(input_fn=input_fn, steps=3, monitors=[Tags()])
        predictions = tf.contrib.learn.Estimator.predict(
            model, input_fn=input_fn, as_iterable=False
        )
        serving = tf.contrib.learn.build_parsing_serving_input_fn(spec)
        options = {"default_output_alternative_key": "one"} if isinstance(labels, dict) else {}
    else:
        model.train(input_fn, steps=3, hooks=[Tags()])
        predictions = next(model.predict(input_fn, yield_single_examples=False))
        serving, options = tf.estimator.export.build_parsing_serving_input_receiver_fn(spec), {}
    folder = model.export_savedmodel(tempfile.mkdtemp(), serving, **options)
    with tf.Session(graph=tf.Graph()) as session:
        signatures = tf.saved_model.load(session, ["serve"], folder).signature_def
    return {
        "checkpoint": {name: model.get_variable_value(name) for name in model.get_variable_names()},
        "metrics": {k: float(v) for k, v in model.evaluate(input_fn=input_fn, steps=1).items()},
        "predictions": {str(key): value for key, value in predictions.items()},
        "signatures": {k: [v.method_name, *sorted(v.outputs)] for k, v in signatures.items()},
        "summaries": [tag for tag in tags if tag != "loss" or not is_older],
    }


def canned(name, labels, make):
    def run(tf):
        fc, layers = tf.feature_column, tf.contrib.layers
        if name.startswith("learn/") and "core_columns" not in name:
            river, depth = (
                layers.sparse_column_with_hash_bucket("river", 5),
                layers.real_valued_column("depth"),
            )
            embedded = layers.embedding_column(river, 2)
        else:
            river, depth = (
                fc.categorical_column_with_hash_bucket("river", 5),
                fc.numeric_column("depth"),
            )
            embedded = fc.embedding_column(river, 2)
        return observe(tf, make(tf, [river, depth], [embedded, depth]), labels)

    freeform(name, run, rtol=1e-4, atol=1e-5)


def several_heads(tf, wide, deep):
    heads = tf.contrib.estimator
    one = heads.multi_label_head(
        3, "weight", [0.3], classes_for_class_based_metrics=[1], name="one"
    )
    two, three = (
        heads.poisson_regression_head(name="two"),
        heads.binary_classification_head(thresholds=[0.4], name="three"),
    )
    return tf.estimator.DNNEstimator(
        heads.multi_head([one, two, three], [1.0, 0.5, 2.0]), [2], deep
    )


def several_older_heads(tf, wide, deep):
    learn = tf.contrib.learn
    one = learn.multi_label_head(3, "one", "weight", head_name="one")
    two = learn.poisson_regression_head("two", head_name="two")
    return learn.LinearEstimator(wide, learn.multi_head([one, two], [1.0, 0.5]), optimizer="Adam")


canned(
    "combined",
    BINARY,
    lambda tf, wide, deep: tf.estimator.DNNLinearCombinedClassifier(
        None, wide, "Ftrl", deep, "Adagrad", [3], weight_column="weight"
    ),
)
canned(
    "dnn",
    NAMES,
    lambda tf, wide, deep: tf.estimator.DNNClassifier(
        [3], deep, n_classes=3, label_vocabulary=["low", "mid", "high"], batch_norm=True
    ),
)
canned(
    "linear",
    VALUES,
    lambda tf, wide, deep: tf.estimator.LinearRegressor(
        wide, weight_column="weight", loss_reduction="weighted_mean", sparse_combiner="sqrtn"
    ),
)
canned("baseline", CLASSES, lambda tf, wide, deep: tf.estimator.BaselineClassifier(n_classes=3))
canned("heads", {"one": SETS, "two": VALUES, "three": BINARY}, several_heads)
canned(
    "learn/combined",
    [[label] for label in BINARY],
    lambda tf, wide, deep: tf.contrib.learn.DNNLinearCombinedClassifier(
        None,
        2,
        "weight",
        wide,
        dnn_feature_columns=deep,
        dnn_hidden_units=[3],
        gradient_clip_norm=0.5,
        embedding_lr_multipliers={deep[0]: 0.1},
        fix_global_step_increment_bug=True,
    ),
)
canned(
    "learn/dnn",
    CLASSES,
    lambda tf, wide, deep: tf.contrib.learn.DNNClassifier([3], deep, n_classes=3),
)
canned(
    "learn/linear",
    VALUES,
    lambda tf, wide, deep: tf.contrib.learn.LinearRegressor(wide, gradient_clip_norm=0.5),
)
canned(
    "learn/core_columns",
    VALUES,
    lambda tf, wide, deep: tf.contrib.learn.DNNLinearCombinedRegressor(
        None, None, wide, dnn_feature_columns=deep, dnn_hidden_units=[2]
    ),
)
canned("learn/heads", {"one": SETS, "two": VALUES}, several_older_heads)


@freeform("learn/centered_bias")
def _(tf):
    # Two optimizers race on the bias, so only the names are compared.
    model = tf.contrib.learn.DNNClassifier(
        [2], [tf.contrib.layers.real_valued_column("")], enable_centered_bias=True
    )
    x = np.float32(FEATURES["depth"])
    model.fit(x, np.array(BINARY), steps=1)
    return (
        model.get_variable_names(),
        np.shape(list(model.predict(x))),
        np.shape(list(model.predict_proba(x))),
    )


def fault(name, labels, words, **options):
    def run(tf):
        model = tf.estimator.LinearClassifier(
            [tf.feature_column.numeric_column("depth")], **options
        )
        model.train(
            lambda: ({"depth": tf.constant(FEATURES["depth"])}, tf.constant(labels)), steps=1
        )

    freeform(f"faults/{name}", run, raises=words)


fault("one_hot", SETS, "Mismatched label shape", n_classes=3)
fault("range", CLASSES, "Labels must")
fault("floats", VALUES, "Labels dtype should be integer", n_classes=3)
