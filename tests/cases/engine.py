"""Estimators of both APIs, from training to export."""

import glob
import json
import os
import tempfile
from unittest import mock

import numpy as np
from oracle import freeform

X = np.float32([[-1, 2], [0, 1], [1, 1], [2, -1], [3, 0]])
Y = np.float32([0, 1, 2, 2, 5])


def in_folder(name, **options):
    def register(function):
        def run(tf):
            with tempfile.TemporaryDirectory() as folder:
                try:
                    return function(tf, folder)
                finally:
                    tf.summary.FileWriterCache.clear()

        return freeform(name, **options)(run)

    return register


def line(tf, x, labels):
    weights = tf.get_variable("w", initializer=[0.5, -0.5])
    guess = tf.tensordot(x, weights, 1)
    if labels is None:
        return guess, None, None
    loss = tf.reduce_mean(tf.square(guess - labels))
    return (
        guess,
        loss,
        tf.train.MomentumOptimizer(0.05, 0.5).minimize(loss, tf.train.get_global_step()),
    )


def core(tf, folder, **settings):
    def model_fn(features, labels, mode):
        guess, loss, step = line(tf, features["x"], labels)
        metrics = {} if labels is None else {"mae": tf.metrics.mean_absolute_error(labels, guess)}
        predictions = {"y": guess, "twice": 2 * guess}
        return tf.estimator.EstimatorSpec(mode, predictions, loss, step, metrics)

    return tf.estimator.Estimator(model_fn, folder, tf.estimator.RunConfig(**settings))


def early(tf, folder, **settings):
    def model_fn(features, labels):
        guess, loss, step = line(tf, features, labels)
        return {"y": guess}, loss, step

    config = tf.contrib.learn.RunConfig(model_dir=folder, **settings)
    return tf.contrib.learn.Estimator(model_fn, config=config)


def batches(tf, size=2, epochs=1):
    return tf.estimator.inputs.numpy_input_fn({"x": X}, Y, size, epochs, shuffle=False)


def saved_steps(tf, folder):
    paths = tf.train.get_checkpoint_state(folder).all_model_checkpoint_paths
    return [os.path.basename(path) for path in paths]


def scalars(tf, folder, tag):
    events = [
        event
        for path in sorted(glob.glob(folder + "/events.*"))
        for event in tf.train.summary_iterator(path)
    ]
    return [[e.step, v.simple_value] for e in events for v in e.summary.value if v.tag == tag]


def signatures(tf, export):
    with tf.Graph().as_default(), tf.Session() as session:
        found = tf.saved_model.load(session, ["serve"], export).signature_def
        return {k: [s.method_name, sorted(s.inputs), sorted(s.outputs)] for k, s in found.items()}


@in_folder("life")
def _(tf, folder):
    model = core(tf, folder, save_checkpoints_steps=3, save_summary_steps=4, keep_checkpoint_max=3)
    model.train(batches(tf, epochs=None), steps=7).train(batches(tf, epochs=None), max_steps=10)
    model.train(batches(tf), max_steps=10).train(batches(tf))
    return {
        "names": model.get_variable_names(),
        "w": model.get_variable_value("w"),
        "saved": saved_steps(tf, folder),
        "all": model.evaluate(batches(tf)),
        "some": model.evaluate(batches(tf), steps=2, name="some"),
        "recorded": scalars(tf, folder + "/eval_some", "mae"),
        "summarised": scalars(tf, folder, "loss")[0],
        "each": list(model.predict(batches(tf), ["twice"])),
        "batches": list(model.predict(batches(tf), yield_single_examples=False)),
    }


@in_folder("untrained_and_warm_started")
def _(tf, folder):
    model = core(tf, folder + "/first")
    before = model.evaluate(batches(tf))
    model.train(batches(tf))
    second = tf.estimator.Estimator(
        model.model_fn, folder + "/second", warm_start_from=folder + "/first"
    )
    return (
        before,
        second.evaluate(batches(tf)),
        second.train(batches(tf), steps=1).evaluate(batches(tf)),
    )


@in_folder("export")
def _(tf, folder):
    def model_fn(features, labels, mode):
        guess, loss, step = line(tf, features["x"], labels)
        outputs = {
            "serving_default": tf.estimator.export.RegressionOutput(guess),
            "classes": tf.estimator.export.ClassificationOutput(scores=guess),
            "plain": tf.estimator.export.PredictOutput(guess),
        }
        return tf.estimator.EstimatorSpec(mode, guess, loss, step, export_outputs=outputs)

    model = tf.estimator.Estimator(model_fn, folder).train(batches(tf))
    export = tf.estimator.export
    parsing = export.build_parsing_serving_input_receiver_fn(
        {"x": tf.FixedLenFeature([2], tf.float32)}
    )
    raw = export.build_raw_serving_input_receiver_fn({"x": tf.placeholder(tf.float32, [1, 2], "x")})
    paths = [
        model.export_saved_model(folder + "/" + str(n), f) for n, f in enumerate([parsing, raw])
    ]
    with tf.Graph().as_default(), tf.Session() as session:
        plain = tf.saved_model.load(session, ["serve"], paths[1]).signature_def["plain"]
        served = session.run(plain.outputs["output"].name, {"x:0": X})
    return [signatures(tf, path) for path in paths], served, type(paths[0]).__name__


@in_folder("train_and_evaluate")
def _(tf, folder):
    receiver = tf.estimator.export.build_raw_serving_input_receiver_fn(
        {"x": tf.placeholder(tf.float32, [None, 2])}
    )
    exporters = [
        tf.estimator.LatestExporter("latest", receiver, exports_to_keep=2),
        tf.estimator.FinalExporter("final", receiver),
    ]
    results, exports = tf.estimator.train_and_evaluate(
        core(tf, folder, save_checkpoints_steps=2),
        tf.estimator.TrainSpec(batches(tf, epochs=None), 5),
        tf.estimator.EvalSpec(batches(tf), exporters=exporters, throttle_secs=0),
    )
    kept = [len(os.listdir(folder + "/export/" + name)) for name in ("latest", "final")]
    return results, len(exports), kept, scalars(tf, folder + "/eval", "loss")


@freeform("numpy_input_fn")
def _(tf):
    x = {"word": np.array(["a", "bé", ""]), "n": np.arange(3.0)}
    features, labels = tf.estimator.inputs.numpy_input_fn(x, {"y": X[:3]}, 4, 2, False)()
    endless = tf.estimator.inputs.numpy_input_fn(X, None, 4, None, False)()
    seen = []
    with tf.train.MonitoredSession() as session:
        while not session.should_stop():
            seen.append(session.run([features, labels]))
    return seen, labels["y"].shape.as_list(), endless.shape.as_list()


CLUSTER = {"chief": ["a:1"], "worker": ["b:1", "b:2"], "ps": ["c:1"], "extra": ["d:1"]}
for _job, _index in [("chief", 0), ("worker", 1), ("ps", 0), ("evaluator", 0)]:

    @freeform("run_config/" + _job)
    def _(tf, task={"type": _job, "index": _index}):  # noqa: B006
        with mock.patch.dict(os.environ, TF_CONFIG=json.dumps({"cluster": CLUSTER, "task": task})):
            config = tf.estimator.RunConfig(save_checkpoints_steps=5).replace(
                save_checkpoints_secs=3
            )
        names = (
            "master evaluation_master is_chief task_type task_id global_id_in_cluster "
            "num_ps_replicas num_worker_replicas save_checkpoints_steps save_checkpoints_secs"
        )
        filters = config.session_config and list(config.session_config.device_filters)
        return {name: getattr(config, name) for name in names.split()}, filters


@in_folder("learn/arrays")
def _(tf, folder):
    learn = tf.contrib.learn
    model = early(tf, folder).fit(X, Y[:, None], steps=3).partial_fit(X, Y)
    error = learn.MetricSpec(tf.metrics.mean_absolute_error, prediction_key="y")
    return {
        "scores": model.evaluate(X, Y, batch_size=2, metrics={"mae": error}),
        "each": list(model.predict(X, batch_size=2)),
        "whole": model.predict(X, batch_size=2, as_iterable=False),
        "constant": list(model.predict(input_fn=lambda: tf.constant(X))),
        "stream": list(model.predict(iter(X), batch_size=3)),
        "sklearn": learn.SKCompat(model).score(X, Y),
        "saved": saved_steps(tf, folder),
    }


@in_folder("learn/monitors")
def _(tf, folder):
    monitors = tf.contrib.learn.monitors
    capture = monitors.CaptureVariable("global_step", every_n=3, first_n=2)
    validation = monitors.ValidationMonitor(
        X, -Y, every_n_steps=2, early_stopping_rounds=5, check_interval_secs=0
    )
    model = early(tf, folder, save_checkpoints_steps=1)
    model.fit(X, Y, steps=50, monitors=[capture, validation])
    step = model.get_variable_value("global_step")
    return np.sort(list(capture.values)), validation.early_stopped, int(validation.best_step), step


@in_folder("learn/experiment")
def _(tf, folder):
    learn = tf.contrib.learn

    def serve():
        x = tf.placeholder(tf.float32, [None, 2])
        return learn.InputFnOps({"x": x}, None, {"x": x})

    def model_fn(features, labels, mode):
        guess, loss, step = line(tf, features["x"], labels)
        ways = {"line": (learn.ProblemType.UNSPECIFIED, {"scores": guess})}
        return learn.ModelFnOps(mode, guess, loss, step, output_alternatives=ways)

    experiment = learn.Experiment(
        learn.Estimator(model_fn, folder),
        batches(tf, epochs=None),
        batches(tf),
        train_steps=6,
        train_steps_per_iteration=2,
        eval_delay_secs=0,
        continuous_eval_throttle_secs=0,
        export_strategies=learn.make_export_strategy(serve, exports_to_keep=1),
    )
    first = experiment.test()
    last, exports = experiment.continuous_train_and_eval()
    served = signatures(tf, exports[0])
    experiment.continuous_eval()
    folders = sorted(n for n in os.listdir(folder) if os.path.isdir(os.path.join(folder, n)))
    return first, last, folders, served, experiment.train_and_evaluate()[0]


@freeform("learn/preprocessing")
def _(tf):
    tools = tf.contrib.learn.preprocessing
    texts = ["a b c NASA CamelCase don't x-ray", "a b a naïve", "a, c."]
    words = tools.VocabularyProcessor(5, min_frequency=1)
    ids = list(words.fit_transform(texts))
    rows = [["0", 1], [1, float("nan")], ["0", 1], ["Male", 2]]
    return {
        "tokens": list(tools.tokenizer(texts)),
        "ids": ids,
        "size": len(words.vocabulary_),
        "reversed": list(words.reverse(ids)),
        "untrimmed": list(tools.VocabularyProcessor(9).fit_transform(texts)),
        "bytes": list(tools.ByteProcessor(10).transform(texts)),
        "categories": list(tools.CategoricalProcessor(min_frequency=1).fit_transform(rows)),
    }


@in_folder("learn/read_batch_features")
def _(tf, folder):
    with tf.io.TFRecordWriter(folder + "/data") as writer:
        for number in range(5):
            feature = {"n": tf.train.Feature(int64_list=tf.train.Int64List(value=[number]))}
            example = tf.train.Example(features=tf.train.Features(feature=feature))
            writer.write(example.SerializeToString())
    spec, seen = {"n": tf.FixedLenFeature([], tf.int64)}, []
    batch = tf.contrib.learn.read_batch_record_features(folder + "/d*", 2, spec, False, 1)
    with tf.train.MonitoredSession() as session:
        while not session.should_stop():
            seen.extend(session.run(batch)["n"])
    return sorted(seen)
