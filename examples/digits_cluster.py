"""Trains the network of digits.py on parameter servers and workers.

This is a plain TensorFlow 1.x program. Every task runs it, and finds its part in TF_CONFIG:

    headrace launch --ps 2 --workers 2 examples/digits_cluster.py

Each worker builds the graph for itself, with the variables on the parameter servers, and updates
them without waiting for the others; with --sync, each step averages a gradient from every worker.
Worker 0 is the chief: it initializes the model and saves checkpoints, and restores the last one
if a parameter server restarts. Kill any task, and the training goes on.
"""

import argparse
import json
import os

import digits
import numpy as np
import tensorflow as tf


class AccuracyHook(tf.train.SessionRunHook):
    """Tests the model when training is over."""

    def __init__(self, model, test_set):
        self._model, self._test_set = model, test_set

    def end(self, session):
        result = digits.accuracy(session, self._model, self._test_set)
        print(f"Test accuracy: {result:.2%} at step {session.run(self._model.step)}", flush=True)


def work(server, cluster, index, options):
    training_set, test_set = (
        digits.load_mnist(options.mnist) if options.mnist else digits.load_small_digits()
    )
    is_chief, me = index == 0, f"/job:worker/task:{index}"
    optimizer = tf.train.AdamOptimizer(digits.LEARNING_RATE)
    hooks = [tf.train.StopAtStepHook(last_step=options.steps)]
    if options.sync:
        optimizer = tf.train.SyncReplicasOptimizer(optimizer, cluster.num_tasks("worker"))
        hooks.append(optimizer.make_session_run_hook(is_chief))
    with tf.device(tf.train.replica_device_setter(cluster=cluster, worker_device=me)):
        model = digits.build_model(training_set.images.shape[1], optimizer)

    random, own_steps = np.random.default_rng(), 0
    with tf.train.MonitoredTrainingSession(
        server.target,
        is_chief,
        checkpoint_dir=options.folder,
        hooks=hooks,
        chief_only_hooks=[AccuracyHook(model, test_set)],
        save_checkpoint_steps=options.save_every,
    ) as session:
        while not session.should_stop():
            chosen = random.integers(len(training_set.labels), size=digits.BATCH_SIZE)
            images, labels = training_set.images[chosen], training_set.labels[chosen]
            feeds = {model.images: images, model.labels: labels, model.training: True}
            _, loss, step = session.run([model.train, model.loss, model.step], feeds)
            own_steps += 1
            if own_steps % digits.REPORT_EVERY == 0:
                print(f"step {step:5d}  loss {loss:.4f}", flush=True)
    print(f"Done, after {own_steps} steps of its own", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mnist", metavar="FOLDER", help="train on the MNIST files in this folder")
    parser.add_argument("--steps", type=int, default=2000, help="train up to this global step")
    parser.add_argument("--sync", action="store_true", help="average the workers' gradients")
    parser.add_argument("--save-every", type=int, default=200, help="steps between checkpoints")
    parser.add_argument(
        "--folder",
        default=os.path.join("runs", "digits_cluster"),
        help="where checkpoints and summaries go; the chief and the parameter servers share it",
    )
    options = parser.parse_args()
    if "TF_CONFIG" not in os.environ:
        parser.error("TF_CONFIG is not set. Start this program with `headrace launch`.")

    config = json.loads(os.environ["TF_CONFIG"])
    cluster, task = tf.train.ClusterSpec(config["cluster"]), config["task"]
    server = tf.train.Server(cluster, job_name=task["type"], task_index=task["index"])
    print(f"Serving, as process {os.getpid()}", flush=True)
    if task["type"] == "ps":
        server.join()
    else:
        work(server, cluster, task["index"], options)


if __name__ == "__main__":
    main()
