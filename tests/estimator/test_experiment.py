"""Estimators on clusters. Run as a program, this file is one task of a launched cluster."""

import json
import subprocess
import sys

import numpy as np
import pytest

from headrace import tf

learn = tf.contrib.learn
X = np.float32([[-1], [0], [1], [2]])
forever = tf.estimator.inputs.numpy_input_fn(X, 3 * X + 1, 4, None, shuffle=False)


def line(features, labels):
    guess = tf.layers.dense(features, 1, name="line")
    loss = tf.losses.mean_squared_error(labels, guess)
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    return guess, loss, step


def experiment_fn(run_config, hparams):
    estimator = learn.Estimator(line, config=run_config)
    return learn.Experiment(estimator, forever, forever, train_steps=hparams.steps, eval_steps=1)


def test_alone_the_runner_trains_then_evaluates_with_the_config_that_it_was_given(tmp_path):
    config, hparams = learn.RunConfig(model_dir=tmp_path), tf.contrib.training.HParams(steps=60)
    scores, _ = learn.learn_runner.run(experiment_fn, run_config=config, hparams=hparams)
    assert scores["global_step"] == 60 and scores["loss"] < 1e-3
    with pytest.raises(RuntimeError, match="expected to be used by the `Estimator`"):
        other = config.replace(model_dir=tmp_path / "other")
        learn.learn_runner.run(lambda _, h: experiment_fn(other, h), None, None, config, hparams)
    with pytest.raises(ValueError, match="model_dir are set both"):
        learn.Estimator(line, tmp_path / "other", config)


@pytest.mark.parametrize(("job", "schedule"), [("master", 0), ("worker", 1), ("ps", 2)])
def test_the_runner_picks_a_schedule_from_the_task(tmp_path, monkeypatch, job, schedule):
    cluster = {"master": ["a:1"], "worker": ["b:1"], "ps": ["c:1"]}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": job}}))
    for number, name in enumerate(["train_and_evaluate", "train", "run_std_server"]):
        monkeypatch.setattr(learn.Experiment, name, lambda self, number=number: number)
    config, hparams = learn.RunConfig(model_dir=tmp_path), tf.contrib.training.HParams(steps=1)
    assert learn.learn_runner.run(experiment_fn, run_config=config, hparams=hparams) == schedule


def test_a_config_of_arguments_trains_on_servers_that_run_already(tmp_path):
    servers = tf.test.create_local_cluster(num_workers=2, num_ps=2)[0]
    devices = {}

    def model_fn(features, labels):
        table = tf.contrib.lookup.MutableHashTable(tf.int64, tf.int64, 0)
        parts = line(features, labels)
        devices.update({v.op.name: v.device for v in tf.global_variables()})
        devices["table"] = table.resource_handle.device
        return parts

    def task(index):
        config = learn.RunConfig(master=servers[index].target, num_ps_replicas=2, task=index)
        return learn.Estimator(model_fn, tmp_path, config)

    task(0).fit(input_fn=forever, steps=3)
    task(1).fit(input_fn=forever, steps=2)
    assert devices == {
        "global_step": "/job:ps/task:0",
        "table": "/job:ps/task:1",
        "line/kernel": "/job:ps/task:0",
        "line/bias": "/job:ps/task:1",
    }
    assert task(0).get_variable_value("global_step") == 3  # only the chief saves
    with tf.device("/job:ps/task:0"):
        assert tf.Session(servers[0].target).run(tf.train.create_global_step()) == 5


def test_train_and_evaluate_gives_each_launched_task_its_part(tmp_path):
    launch = ["launch", "--chief", "--workers=1", "--ps=1", "--evaluator", __file__, tmp_path]
    finished = subprocess.run(
        [sys.executable, "-m", "headrace", *launch], capture_output=True, text=True, timeout=300
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    step, scores = max(tf.contrib.estimator.read_eval_metrics(tmp_path / "eval").items())
    assert step >= 60 and scores["loss"] < 1e-3
    assert len(list((tmp_path / "export" / "final").iterdir())) == 1


if __name__ == "__main__":

    def core_line(features, labels, mode):
        if labels is None:
            return tf.estimator.EstimatorSpec(mode, tf.layers.dense(features, 1, name="line"))
        return tf.estimator.EstimatorSpec(mode, *line(features, labels))

    def receiver():
        rows = tf.placeholder(tf.float32, [None, 1])
        return tf.estimator.export.TensorServingInputReceiver(rows, rows)

    settings = tf.estimator.RunConfig(sys.argv[1], experimental_max_worker_delay_secs=0)
    final = tf.estimator.FinalExporter("final", receiver)
    tf.estimator.train_and_evaluate(
        tf.estimator.Estimator(core_line, config=settings),
        tf.estimator.TrainSpec(forever, 60),
        tf.estimator.EvalSpec(forever, 1, exporters=final, start_delay_secs=0),
    )
