"""Converts a CSV file to TFRecords, and trains a classifier from them through a shuffled queue.

This is a plain TensorFlow 1.x program. The last column is the class; each other column is used as
a number if it always holds one, and otherwise as a category.

    headrace run examples/csv_records.py                    # the irises that scikit-learn ships
    headrace run examples/csv_records.py adult.data         # the UCI census data, as published
    headrace run examples/csv_records.py iris.csv --skip 1  # a file with a header row

Every fifth row is held out. `headrace inspect` shows what the record files hold.
"""

import argparse
import codecs
import csv
import os
import sys
from typing import NamedTuple

import numpy as np
import tensorflow as tf

BATCH_SIZE = 32
HOLD_OUT_EVERY = 5
MISSING = {"", "?", "NA"}


class Schema(NamedTuple):
    numbers: dict  # column -> (mean, deviation)
    categories: dict  # (column, text) -> id
    classes: dict  # text -> id


def read_rows(path, skip):
    with open(path, "rb") as stream:
        is_utf16 = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    encoding = "utf-16" if is_utf16 else "utf-8-sig"
    with open(path, newline="", encoding=encoding, errors="replace") as stream:
        reader = csv.reader(stream, skipinitialspace=True)
        numbered = [(reader.line_num, [field.strip() for field in row]) for row in reader]
    numbered = [(line, row) for line, row in numbered[skip:] if any(row)]
    if len(numbered) < HOLD_OUT_EVERY:
        sys.exit(f"{path} has too few rows to train on.")
    width = len(numbered[len(numbered) // 2][1])
    for line, row in numbered:
        if len(row) != width or width < 2:
            sys.exit(
                f"Line {line} of {path} does not have the fields of the others: {','.join(row)!r}. "
                "Separate fields with commas, and leave out a title with --skip."
            )
    rows = [row for _, row in numbered]
    if numeric_columns(rows[1:]) != numeric_columns(rows):
        sys.exit(f"{','.join(rows[0])!r} looks like a header row: pass --skip {numbered[0][0]}.")
    return rows


def is_number(text):
    try:
        return np.isfinite(float(text))
    except ValueError:
        return False


def numeric_columns(rows):
    columns = ({row[index] for row in rows} - MISSING for index in range(len(rows[0])))
    return [index for index, texts in enumerate(columns) if texts and all(map(is_number, texts))]


def infer_schema(rows):
    inputs, numbers = [row[:-1] for row in rows], {}
    for index in numeric_columns(inputs):
        values = [float(row[index]) for row in inputs if row[index] not in MISSING]
        numbers[index] = np.mean(values), np.std(values) or 1.0
    categories = {(i, text) for row in inputs for i, text in enumerate(row) if i not in numbers}
    return Schema(numbers, numbered(categories), numbered({row[-1] for row in rows}))


def numbered(items):
    return {item: number for number, item in enumerate(sorted(items))}


def to_example(row, schema):
    numbers = [
        0.0 if row[index] in MISSING else (float(row[index]) - mean) / deviation
        for index, (mean, deviation) in schema.numbers.items()
    ]
    ids = [schema.categories[pair] for pair in enumerate(row[:-1]) if pair in schema.categories]
    feature = {
        "numbers": tf.train.Feature(float_list=tf.train.FloatList(value=numbers)),
        "categories": tf.train.Feature(int64_list=tf.train.Int64List(value=ids)),
        "label": tf.train.Feature(int64_list=tf.train.Int64List(value=[schema.classes[row[-1]]])),
    }
    return tf.train.Example(features=tf.train.Features(feature=feature))


def write_records(path, rows, schema):
    with tf.python_io.TFRecordWriter(path) as writer:
        for row in rows:
            writer.write(to_example(row, schema).SerializeToString())
    print(f"Wrote {len(rows)} records to {path}")


def read_example(path, schema, epochs):
    _, record = tf.TFRecordReader().read(tf.train.string_input_producer([path], num_epochs=epochs))
    category_columns = {index for index, _ in schema.categories}
    features = {
        "numbers": tf.FixedLenFeature([len(schema.numbers)], tf.float32),
        "categories": tf.FixedLenFeature([len(category_columns)], tf.int64),
        "label": tf.FixedLenFeature([], tf.int64),
    }
    return tf.parse_single_example(record, features)


def logits_for(batch, schema):
    inputs = batch["numbers"]
    if schema.categories:
        present = tf.reduce_sum(tf.one_hot(batch["categories"], len(schema.categories)), 1)
        inputs = tf.concat([inputs, present], 1)
    with tf.variable_scope("model", reuse=tf.AUTO_REUSE):
        hidden = tf.layers.dense(inputs, 32, tf.nn.relu, name="hidden")
        return tf.layers.dense(hidden, len(schema.classes), name="logits")


def until_the_end(session, fetches):
    try:
        while True:
            yield session.run(fetches)
    except tf.errors.OutOfRangeError:
        return


def train(training_path, test_path, schema, epochs):
    tf.set_random_seed(0)
    batch = tf.train.shuffle_batch(
        read_example(training_path, schema, epochs),
        BATCH_SIZE,
        capacity=4000,
        min_after_dequeue=2000,
        allow_smaller_final_batch=True,
    )
    loss = tf.losses.sparse_softmax_cross_entropy(batch["label"], logits_for(batch, schema))
    step = tf.train.AdamOptimizer(0.005).minimize(loss)
    held_out = tf.train.batch(
        read_example(test_path, schema, 1), 256, allow_smaller_final_batch=True
    )
    correct = tf.equal(tf.argmax(logits_for(held_out, schema), 1), held_out["label"])

    with tf.Session() as session:
        # The epoch counters are local variables.
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        coordinator = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(session, coordinator)
        try:
            losses = [value for _, value in until_the_end(session, [step, loss])]
            print(f"Trained for {len(losses)} steps, to a loss of {np.mean(losses[-20:]):.3f}")
            return np.concatenate(list(until_the_end(session, correct)))
        finally:
            coordinator.request_stop()
            coordinator.join(threads)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("csv", nargs="?", help="the file to learn from")
    parser.add_argument("--skip", type=int, default=0, help="how many header rows it has")
    parser.add_argument("--epochs", type=int, help="by default, enough for about 2000 steps")
    parser.add_argument("--folder", default=os.path.join("runs", "records"), help="for the records")
    options = parser.parse_args()
    if options.csv is None:
        import sklearn.datasets

        options.csv = os.path.join(os.path.dirname(sklearn.datasets.__file__), "data", "iris.csv")
        options.skip = 1

    rows = read_rows(options.csv, options.skip)
    schema = infer_schema(rows)
    training_rows = [row for number, row in enumerate(rows) if number % HOLD_OUT_EVERY]
    os.makedirs(options.folder, exist_ok=True)
    paths = [os.path.join(options.folder, f"{part}.tfrecord") for part in ("train", "test")]
    write_records(paths[0], training_rows, schema)
    write_records(paths[1], rows[::HOLD_OUT_EVERY], schema)
    epochs = options.epochs or -(-2000 * BATCH_SIZE // len(training_rows))
    correct = train(*paths, schema, epochs)
    print(f"Test accuracy: {correct.mean():.2%} on {len(correct)} rows, after {epochs} epochs")


if __name__ == "__main__":
    main()
