import os
import subprocess
import sys

import numpy as np
import pytest

from headrace import tf

tpu = tf.contrib.tpu
Pipeline = tpu.InputPipelineConfig
X = np.random.default_rng(0).normal(size=(24, 3)).astype(np.float32)
Y = X @ np.float32([1, -2, 0.5])


def rows(params):
    return (
        tf.data.Dataset.from_tensor_slices(({"x": X}, Y)).repeat().batch(params["batch_size"], True)
    )


def line_model(seen=None, cross_shard=True):
    def model_fn(features, labels, mode, params):
        guess = tf.tensordot(features["x"], tf.Variable([0.0, 0.0, 0.0], name="w"), 1)
        if mode == tf.estimator.ModeKeys.PREDICT:
            return tpu.TPUEstimatorSpec(mode, {"y": guess})
        assert guess.shape == [params["batch_size"]]
        loss, optimizer = tf.losses.mean_squared_error(labels, guess), tf.train.AdamOptimizer(0.1)
        optimizer = tpu.CrossShardOptimizer(optimizer) if cross_shard else optimizer
        step = optimizer.minimize(loss, tf.train.get_global_step())
        measure = (lambda y, got: {"mae": tf.metrics.mean_absolute_error(y, got)}, [labels, guess])
        report = (lambda y: tf.py_func(seen.append, [y], []), {"y": labels})
        return tpu.TPUEstimatorSpec(
            mode,
            loss=loss,
            train_op=step,
            eval_metrics=measure,
            host_call=None if seen is None else report,
        )

    return model_fn


def estimator(folder, model_fn, use_tpu=True, batch=8, **settings):
    config = tpu.RunConfig(
        tpu.TPUConfig(**settings),
        cluster=tf.contrib.cluster_resolver.TPUClusterResolver("my-tpu", "zone", "project"),
        model_dir=folder,
        tf_random_seed=0,
    )
    sizes = dict.fromkeys(["train_batch_size", "eval_batch_size", "predict_batch_size"], batch)
    return tpu.TPUEstimator(model_fn, config=config, use_tpu=use_tpu, **sizes)


class RunCounter(tf.train.SessionRunHook):
    runs = 0

    def after_run(self, run_context, run_values):
        self.runs += 1


@pytest.mark.parametrize("pipeline", [Pipeline.PER_HOST_V1, Pipeline.PER_HOST_V2])
def test_sharded_loops_give_what_single_steps_give(tmp_path, pipeline):
    seen, seen_plainly, counter = [], [], RunCounter()
    plain = estimator(tmp_path / "plain", line_model(seen_plainly), use_tpu=False).train(
        rows, steps=7
    )
    settings = {"iterations_per_loop": 3, "num_shards": 2, "per_host_input_for_training": pipeline}
    sharded = estimator(tmp_path / "sharded", line_model(seen), **settings)
    sharded.train(rows, [counter], max_steps=7)

    assert counter.runs == 3
    assert sharded.get_variable_names() == plain.get_variable_names()
    np.testing.assert_allclose(sharded.get_variable_value("w"), plain.get_variable_value("w"), 1e-4)
    np.testing.assert_array_equal(seen, seen_plainly)
    assert sharded.evaluate(rows, 2) == pytest.approx(plain.evaluate(rows, 2), rel=1e-4)


def test_a_last_short_batch_is_padded_for_prediction_and_exports_are_plain(tmp_path):
    model = estimator(tmp_path, line_model(), num_shards=4).train(rows, steps=2)
    wanted = X[:11] @ model.get_variable_value("w")

    def eleven(params):
        return tf.data.Dataset.from_tensor_slices({"x": X[:11]}).batch(params["batch_size"])

    np.testing.assert_allclose([p["y"] for p in model.predict(eleven)], wanted, 1e-5)
    receiver = tf.estimator.export.build_raw_serving_input_receiver_fn({"x": tf.constant(X)})
    served = tf.contrib.predictor.from_saved_model(model.export_saved_model(tmp_path, receiver))
    np.testing.assert_allclose(served({"x": X[:11]})["y"], wanted, 1e-5)


def test_each_shard_can_have_an_input_of_its_own(tmp_path):
    def own_rows(params):
        _, shard, shards, _ = params["context"].current_input_fn_deployment()
        data = tf.data.Dataset.from_tensor_slices(({"x": X}, Y)).shard(shards, shard)
        return data.batch(params["batch_size"], True)

    seen = []
    settings = {"iterations_per_loop": 5, "num_shards": 2, "per_host_input_for_training": False}
    model = estimator(tmp_path, line_model(seen), **settings).train(own_rows, steps=100)
    assert model.get_variable_value("global_step") == 3
    np.testing.assert_array_equal(seen[0], Y[[0, 2, 4, 6, 1, 3, 5, 7]])


def test_what_cannot_be_sharded_says_why(tmp_path):
    with pytest.raises(ValueError, match="size 8 must be divisible by number of replicas 3"):
        estimator(tmp_path, line_model(), num_shards=3).train(rows, steps=1)
    with pytest.raises(ValueError, match="CrossShardOptimizer must be used"):
        estimator(tmp_path, line_model(cross_shard=False), num_shards=2).train(rows, steps=1)
    with pytest.raises(TypeError, match="dense tensors of numbers"):
        estimator(tmp_path, line_model()).train(lambda params: tf.constant(["a"] * 8), steps=1)
    with pytest.raises(NotImplementedError, match="num_cores_per_replica"):
        tpu.TPUConfig(num_cores_per_replica=2)


WORDS = 40


def word_pairs(params):
    pairs = tf.data.Dataset.range(WORDS).repeat().map(lambda word: (word, [(word + 1) % WORDS]))
    return pairs.batch(params["batch_size"], drop_remainder=True)


def word2vec(features, labels, mode, params):
    hidden = tf.nn.embedding_lookup(tf.get_variable("vectors", [WORDS, 16]), features)
    weights, biases = tf.get_variable("weights", [WORDS, 16]), tf.get_variable("biases", [WORDS])
    loss = tf.reduce_mean(tf.nn.sampled_softmax_loss(weights, biases, labels, hidden, 8, WORDS))
    optimizer = tpu.CrossShardOptimizer(tf.train.AdamOptimizer(0.05))
    guess = tf.argmax(tf.matmul(hidden, weights, transpose_b=True) + biases, 1)
    hits = (lambda want, got: {"hits": tf.metrics.accuracy(want, got)}, [labels[:, 0], guess])
    step = optimizer.minimize(loss, tf.train.get_global_step())
    return tpu.TPUEstimatorSpec(mode, loss=loss, train_op=step, eval_metrics=hits)


def test_word2vec_trains_on_four_host_devices(tmp_path):
    dump = tmp_path / "programs"
    devices = {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu", "JAX_DUMP_IR_TO": str(dump)}
    finished = subprocess.run(
        [sys.executable, __file__, tmp_path / "model"],
        env={**os.environ, **devices},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert finished.returncode == 0, finished.stderr
    step, hits, runs = map(float, finished.stdout.split())
    assert (step, runs) == (200, 4) and hits > 0.9
    assert finished.stderr.count("No TPU was found. TPUEstimator runs on 4 CPU") == 1
    programs = [path.read_text(errors="replace") for path in dump.glob("*.mlir")]
    marks = ["num_partitions = 4", "stablehlo.while", "all_reduce"]
    assert any(all(mark in program for mark in marks) for program in programs)


if __name__ == "__main__":
    model, counter = (
        estimator(sys.argv[1], word2vec, batch=WORDS, iterations_per_loop=50),
        RunCounter(),
    )
    scores = model.train(word_pairs, [counter], steps=200).evaluate(word_pairs, steps=1)
    print(scores["global_step"], scores["hits"], counter.runs)


@pytest.mark.parametrize("shards", [1, 2])
def test_a_loop_writes_the_scalar_summaries_of_its_last_step(tmp_path, shards):
    def model_fn(features, labels, mode, params):
        tf.summary.scalar("first_label", labels[0])
        tf.summary.histogram("labels", labels)
        return line_model()(features, labels, mode, params)

    estimator(tmp_path, model_fn, iterations_per_loop=3, num_shards=shards).train(rows, steps=3)
    events = (e for f in tmp_path.glob("events*") for e in tf.train.summary_iterator(str(f)))
    written = {value.tag: value.simple_value for event in events for value in event.summary.value}
    assert written["first_label"] == Y[16]
