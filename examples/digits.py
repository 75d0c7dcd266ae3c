"""Trains a small convolutional network to read handwritten digits.

This is a plain TensorFlow 1.x program:

    headrace run examples/digits.py                  # the 8x8 digits that scikit-learn ships
    headrace run examples/digits.py --mnist FOLDER   # MNIST, from its four files in FOLDER

Ctrl-C saves a checkpoint, and the next run goes on from it. To follow the curves, point
TensorBoard at the folder that the run names.

The 8x8 digits are from E. Alpaydin and C. Kaynak (UCI Machine Learning Repository), and MNIST is
from Y. LeCun, C. Cortes and C. Burges.
"""

import argparse
import os
import sys
import time
from typing import NamedTuple

import numpy as np
import tensorflow as tf

BATCH_SIZE = 100
LEARNING_RATE = 2e-3
REPORT_EVERY = 100
CLASSES = 10


class Digits(NamedTuple):
    images: np.ndarray  # [count, side, side], from 0 to 1
    labels: np.ndarray


class Model(NamedTuple):
    images: tf.Tensor
    labels: tf.Tensor
    training: tf.Tensor
    loss: tf.Tensor
    correct: tf.Tensor
    step: tf.Variable
    train: tf.Operation
    summaries: tf.Tensor


def load_small_digits():
    from sklearn.datasets import load_digits

    digits = load_digits()
    images, held_out = digits.images / 16, np.arange(len(digits.target)) % 5 == 0
    return [Digits(images[part], digits.target[part]) for part in (~held_out, held_out)]


def load_mnist(folder):
    from tensorflow.examples.tutorials.mnist import input_data

    mnist = input_data.read_data_sets(folder, validation_size=0)
    return [Digits(p.images.reshape(-1, 28, 28), p.labels) for p in (mnist.train, mnist.test)]


def build_model(side, optimizer=None):
    """Adds the network for `side` x `side` images, and its training step, to the default graph."""
    images = tf.placeholder(tf.float32, [None, side, side], name="images")
    labels = tf.placeholder(tf.int64, [None], name="labels")
    training = tf.placeholder_with_default(False, [], name="training")

    net = tf.expand_dims(images, -1)
    for filters in (16, 32):
        net = tf.layers.conv2d(net, filters, 3, padding="same", activation=tf.nn.relu)
        net = tf.layers.max_pooling2d(net, 2, 2)
    net = tf.layers.dense(tf.layers.flatten(net), 128, activation=tf.nn.relu)
    net = tf.layers.dropout(net, 0.25, training=training)
    logits = tf.layers.dense(net, CLASSES, name="logits")

    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    correct = tf.count_nonzero(tf.equal(tf.argmax(logits, 1), labels))
    step = tf.train.get_or_create_global_step()
    train = (optimizer or tf.train.AdamOptimizer(LEARNING_RATE)).minimize(loss, step)
    tf.summary.scalar("loss", loss)
    tf.summary.histogram("logits", logits)
    return Model(images, labels, training, loss, correct, step, train, tf.summary.merge_all())


def batch_for(step, digits):
    """Depends on the step alone, so a resumed run sees the batches that an unbroken one would."""
    chosen = np.random.RandomState(step).randint(len(digits.labels), size=BATCH_SIZE)
    return digits.images[chosen], digits.labels[chosen]


def accuracy(session, model, digits):
    correct = 0
    for start in range(0, len(digits.labels), 500):
        images, labels = (array[start : start + 500] for array in digits)
        correct += session.run(model.correct, {model.images: images, model.labels: labels})
    return correct / len(digits.labels)


def train(training_set, test_set, steps, folder):
    """Trains up to step `steps`. Gives the test accuracy, or None if Ctrl-C came first."""
    tf.set_random_seed(1)
    model = build_model(training_set.images.shape[1])
    saver, prefix = tf.train.Saver(max_to_keep=2), os.path.join(folder, "model")

    with tf.Session() as session, tf.summary.FileWriter(folder, session.graph) as writer:
        state = tf.train.get_checkpoint_state(folder)
        if state:
            saver.restore(session, state.model_checkpoint_path)
            saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
            print(f"Resuming from {state.model_checkpoint_path}", flush=True)
        else:
            session.run(tf.global_variables_initializer())

        step, start = session.run(model.step), time.time()
        if step >= steps:
            print(f"It has had {step} steps. Raise --steps to go on, or name another --folder.")
        try:
            while step < steps:
                images, labels = batch_for(step, training_set)
                feeds = {model.images: images, model.labels: labels, model.training: True}
                _, loss, summaries = session.run([model.train, model.loss, model.summaries], feeds)
                step += 1
                if step % REPORT_EVERY == 0:
                    writer.add_summary(summaries, step)
                    seconds = time.time() - start
                    print(f"step {step:5d}  loss {loss:.4f}  {seconds:5.1f} s", flush=True)
        except KeyboardInterrupt:
            print("Saved", saver.save(session, prefix, model.step))
            return None

        print("Saved", saver.save(session, prefix, model.step))
        return accuracy(session, model, test_set)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mnist", metavar="FOLDER", help="train on the MNIST files in this folder")
    parser.add_argument("--steps", type=int, default=1000, help="train up to this step")
    parser.add_argument("--folder", help="where checkpoints and summaries go")
    options = parser.parse_args()

    name = "mnist" if options.mnist else "digits"
    folder = options.folder or os.path.join("runs", name)
    training_set, test_set = load_mnist(options.mnist) if options.mnist else load_small_digits()
    print(f"Training on {len(training_set.labels)} images, in {folder}", flush=True)
    result = train(training_set, test_set, options.steps, folder)
    if result is None:
        print("Interrupted. Run the same command again to go on.")
        sys.exit(130)
    print(f"Test accuracy: {result:.2%} on {len(test_set.labels)} images")


if __name__ == "__main__":
    main()
