import json
import os
import threading

import numpy as np
import pytest

from headrace import tf

X = np.float32([[-1], [0], [1], [2]])
Y = 3 * X + 1
stopping = tf.estimator.experimental


def batches(epochs=None, y=Y):
    return tf.estimator.inputs.numpy_input_fn({"x": X}, y, 4, epochs, shuffle=False)


def model_fn(features, labels, mode, params):
    hidden = features["x"]
    for units in params.get("layers", ()):
        hidden = tf.layers.dense(hidden, units)
    guess = tf.layers.dense(hidden, 1, name="out")
    if labels is None:
        return tf.estimator.EstimatorSpec(mode, {"y": guess})
    loss = tf.losses.mean_squared_error(labels, guess)
    optimizer = params.get("optimizer", tf.train.GradientDescentOptimizer)(0.1)
    step = optimizer.minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, {"y": guess}, loss, step)


def estimator(folder, every=None, **params):
    period = {} if every is None else {"save_checkpoints_steps": every}
    config = tf.estimator.RunConfig(folder, tf_random_seed=1, **period)
    return tf.estimator.Estimator(model_fn, config=config, params=params)


def receiver():
    inputs = {"x": tf.placeholder(tf.float32, [None, 1])}
    return tf.estimator.export.ServingInputReceiver(inputs, inputs)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_folder_of_another_model_lists_the_mismatches_and_is_left_alone(tmp_path):
    estimator(tmp_path, layers=[3]).train(batches(), steps=2)
    tf.summary.FileWriterCache.clear()
    before = contents(tmp_path)
    with pytest.raises(tf.errors.NotFoundError) as raised:
        estimator(tmp_path, layers=[4, 3]).train(batches(), steps=2)
    assert "Key dense_1/kernel not found" in raised.value.message
    assert "The model has [1, 4], and the checkpoint [1, 3]" in raised.value.message
    assert contents(tmp_path) == before


def test_a_checkpoint_keeps_the_variables_that_a_later_model_lacks(tmp_path):
    estimator(tmp_path, optimizer=tf.train.AdamOptimizer).train(batches(), steps=2)
    estimator(tmp_path).train(batches(), steps=1)
    assert "beta1_power" in dict(tf.train.list_variables(tmp_path / "model.ckpt-2"))


def test_a_failed_export_leaves_nothing(tmp_path):
    model = estimator(tmp_path / "model").train(batches(), steps=1)
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        model.export_saved_model(tmp_path / "out", receiver, {"notes": tmp_path / "absent"})
    assert not os.listdir(tmp_path / "out")
    first, second = (model.export_saved_model(tmp_path / "out", receiver) for _ in range(2))
    assert first < second and len(os.listdir(tmp_path / "out")) == 2


def test_every_mode_can_be_exported(tmp_path):
    model = estimator(tmp_path).train(batches(), steps=1)
    supervised = stopping.build_raw_supervised_input_receiver_fn(
        {"x": tf.constant(X)}, tf.constant(Y)
    )
    receivers = {"train": supervised, "eval": supervised, "infer": receiver}
    path = model.experimental_export_all_saved_models(tmp_path / "all", receivers)
    with tf.Session(graph=tf.Graph()) as session:
        signature = tf.saved_model.load(session, ["train"], path).signature_def["train"]
        feeds = {signature.inputs["x"].name: X, signature.inputs["label"].name: Y}
        loss = session.run(signature.outputs["loss"].name, feeds)
    assert loss == pytest.approx(model.evaluate(batches(1))["loss"])


def test_predictions_can_be_interleaved_and_abandoned(tmp_path):
    model, default = estimator(tmp_path).train(batches(), steps=1), tf.get_default_graph()
    threads = threading.active_count()
    first, second = model.predict(batches()), model.predict(batches(1))
    pairs = list(zip(second, first, strict=False))
    assert tf.get_default_graph() is default and not default.get_operations()
    assert len(pairs) == 4 and all(a["y"] == b["y"] for a, b in pairs)
    first.close()
    assert threading.active_count() <= threads


def test_early_stopping_still_makes_the_final_export_and_the_best_one(tmp_path):
    model = estimator(tmp_path, every=2)
    hook = stopping.stop_if_no_decrease_hook(
        model, "loss", 4, run_every_secs=None, run_every_steps=2
    )
    exporters = [
        tf.estimator.FinalExporter("final", receiver),
        tf.estimator.BestExporter("best", receiver),
    ]
    results, _ = tf.estimator.train_and_evaluate(
        model,
        tf.estimator.TrainSpec(batches(), 100, [hook]),
        tf.estimator.EvalSpec(batches(1, -Y), exporters=exporters, throttle_secs=0),
    )
    assert results["global_step"] == 7
    assert [len(os.listdir(tmp_path / "export" / name)) for name in ("final", "best")] == [1, 1]
    assert model.get_variable_value("signal_early_stopping/STOP")


def test_stopping_by_a_metric_that_does_not_exist_names_those_that_do(tmp_path):
    model = estimator(tmp_path)
    model.evaluate(batches(1))
    with pytest.raises(ValueError, match=r"no metric 'accuracy'.*\['loss'\]"):
        model.train(batches(), [stopping.stop_if_higher_hook(model, "accuracy", 0.9)], steps=1)


def test_evaluation_in_memory_matches_that_of_a_checkpoint(tmp_path):
    model = estimator(tmp_path)
    hook = stopping.InMemoryEvaluatorHook(model, batches(), 1, name="live", every_n_iter=2)
    loss = model.train(batches(), [hook], steps=3).evaluate(batches(1))["loss"]
    recorded = tf.contrib.estimator.read_eval_metrics(model.eval_dir("live"))
    assert list(recorded) == [0, 2, 3] and recorded[3]["loss"] == pytest.approx(loss)


def test_metrics_and_features_can_be_added_to_a_model(tmp_path):
    model = estimator(tmp_path).train(batches(), steps=1)
    measured = tf.estimator.add_metrics(model, lambda labels: {"mean": tf.metrics.mean(labels)})
    assert measured.evaluate(batches(1))["mean"] == Y.mean()
    forwarding = tf.contrib.estimator.forward_features(model, "x")
    assert [row["x"] for row in forwarding.predict(batches(1))] == list(X)


def test_a_tensor_from_outside_the_functions_is_explained(tmp_path):
    outside = tf.constant(1.0)
    model = tf.estimator.Estimator(
        lambda features, mode: tf.estimator.EstimatorSpec(mode, loss=outside), tmp_path
    )
    with pytest.raises(ValueError, match="make every tensor inside input_fn or model_fn"):
        model.evaluate(lambda: tf.constant(0), steps=1)


CLUSTER = {"chief": ["a:1"], "ps": ["b:1"]}


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("{'task': {}}", "not valid JSON.*character 2.*double quotes"),
        ([1], "must be a JSON object"),
        ({"cluster": ["a:1"]}, '"cluster" in TF_CONFIG must be an object'),
        ({"cluster": {"ps": "a:1,b:1"}}, '"cluster.ps" in TF_CONFIG must be a list'),
        ({"cluster": {"ps": ["a:1", 2222]}}, r'"cluster.ps\[1\]"'),
        ({"cluster": CLUSTER, "task": "ps"}, '"task" in TF_CONFIG must be an object'),
        ({"cluster": CLUSTER, "task": {"type": 1}}, '"task.type" in TF_CONFIG must be a string'),
        ({"cluster": CLUSTER, "task": {"type": "ps", "index": 0.5}}, '"task.index"'),
        ({"cluster": CLUSTER, "task": {"type": "ps", "index": -1}}, '"task.index"'),
        ({"cluster": CLUSTER, "task": {"type": "ps", "index": "1"}}, r'"task.index".*\[0\]'),
        ({"cluster": CLUSTER, "task": {"type": "wroker", "index": 0}}, 'wroker.*"task.type"'),
    ],
)
def test_a_malformed_tf_config_names_the_field(monkeypatch, config, words):
    monkeypatch.setenv("TF_CONFIG", config if isinstance(config, str) else json.dumps(config))
    for kind in (tf.estimator.RunConfig, tf.contrib.learn.RunConfig):
        with pytest.raises(ValueError, match=words):
            kind()


def test_distribution_strategies_are_refused_by_name():
    with pytest.raises(NotImplementedError, match="train_distribute"):
        tf.estimator.RunConfig(train_distribute=object())
