"""A wide-and-deep model that predicts from the 1994 census who earns over $50,000 a year.

This is a plain TensorFlow 1.x program, on `tf.contrib.learn`. FOLDER holds adult.data and
adult.test as the UCI Machine Learning Repository publishes them (Becker and Kohavi, 1996).

    headrace run examples/census.py FOLDER
    headrace launch --master --workers 2 --ps 2 examples/census.py FOLDER

It also trains on servers that are already running, with no TF_CONFIG. Start one copy for each
worker; task 0 initializes the model, saves it, and evaluates it at the end:

    headrace run examples/census.py FOLDER --master grpc://WORKER --num-ps 2 --task 0
"""

import argparse
import os

import tensorflow as tf
from tensorflow.contrib import layers, learn

BATCH_SIZE = 128
TEST_BATCH_SIZE = 4096
# The files' fields, each with a value of its type.
FIELDS = {
    "age": 0.0, "workclass": "", "fnlwgt": 0.0, "education": "", "education_num": 0.0,
    "marital_status": "", "occupation": "", "relationship": "", "race": "", "sex": "",
    "capital_gain": 0.0, "capital_loss": 0.0, "hours_per_week": 0.0, "native_country": "",
    "income": "",
}  # fmt: skip


def parse(line):
    line = tf.regex_replace(line, ", ", ",")
    fields = tf.decode_csv(line, [[value] for value in FIELDS.values()])
    features = {name: fields[place][None] for place, name in enumerate(FIELDS)}
    income = features.pop("income")
    # In the test file it ends with a full stop.
    labels = tf.equal(income, ">50K") | tf.equal(income, ">50K.")
    return features, tf.cast(labels, tf.int32)


def read(path, is_training):
    # Both files end with a blank line, and the test file begins with a comment.
    lines = tf.data.TextLineDataset(path).filter(lambda x: tf.strings.regex_full_match(x, r"\d.*"))
    if is_training:
        lines = lines.cache().shuffle(10000).repeat()
    batches = lines.map(parse).batch(BATCH_SIZE if is_training else TEST_BATCH_SIZE)
    return batches.make_one_shot_iterator().get_next()


def number(name, middle, spread):
    return layers.real_valued_column(name, normalizer=lambda x: (x - middle) / spread)


def buckets(name, boundaries):
    return layers.bucketized_column(layers.real_valued_column(name), boundaries)


def build_columns():
    """The wide part remembers categories and their crosses; the deep part generalizes."""
    sex = layers.sparse_column_with_keys("sex", ["Female", "Male"])
    workclass, education, marital_status, occupation, relationship, country = (
        layers.sparse_column_with_hash_bucket(name, 1000)
        for name in [
            "workclass",
            "education",
            "marital_status",
            "occupation",
            "relationship",
            "native_country",
        ]
    )
    age = buckets("age", [18, 25, 30, 35, 40, 45, 50, 55, 60, 65])
    wide = [
        sex, workclass, education, marital_status, occupation, relationship, country, age,
        buckets("capital_gain", [1, 3000, 5000, 7000, 10000]),
        layers.crossed_column([education, occupation], 10000),
        layers.crossed_column([age, education, occupation], 100000),
    ]  # fmt: skip
    deep = [
        layers.one_hot_column(sex),
        *(layers.embedding_column(c, 8) for c in [workclass, education, occupation, relationship]),
        number("age", 38, 14),
        number("education_num", 10, 2.5),
        number("capital_gain", 1000, 7000),
        number("capital_loss", 90, 400),
        number("hours_per_week", 40, 12),
    ]
    return wide, deep


def build_experiment(config, options):
    wide, deep = build_columns()
    model = learn.DNNLinearCombinedClassifier(
        linear_feature_columns=wide,
        dnn_feature_columns=deep,
        dnn_hidden_units=[100, 50],
        fix_global_step_increment_bug=True,
        config=config,
    )
    return learn.Experiment(
        model,
        train_input_fn=lambda: read(os.path.join(options.data, "adult.data"), is_training=True),
        eval_input_fn=lambda: read(os.path.join(options.data, "adult.test"), is_training=False),
        train_steps=options.steps,
        eval_steps=None,
        min_eval_frequency=0,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", metavar="FOLDER", help="where adult.data and adult.test are")
    parser.add_argument("--steps", type=int, default=5000, help="train up to this global step")
    parser.add_argument(
        "--folder",
        default=os.path.join("runs", "census"),
        help="where checkpoints and summaries go; in a cluster, every task shares it",
    )
    parser.add_argument("--master", metavar="URL", help="a running server, as this worker's task")
    parser.add_argument("--num-ps", type=int, default=0, help="with --master: parameter servers")
    parser.add_argument("--task", type=int, default=0, help="with --master: this worker's number")
    options = parser.parse_args()
    tf.logging.set_verbosity(tf.logging.INFO)

    schedule = None
    if options.master:
        config = learn.RunConfig(
            master=options.master,
            num_ps_replicas=options.num_ps,
            task=options.task,
            model_dir=options.folder,
        )
        schedule = "train" if options.task else "train_and_evaluate"
    else:
        config = learn.RunConfig(model_dir=options.folder)
    result = learn.learn_runner.run(
        lambda config, hparams: build_experiment(config, options),
        schedule=schedule,
        run_config=config,
    )
    if isinstance(result, tuple):
        accuracy, auc, step = (result[0][key] for key in ("accuracy", "auc", "global_step"))
        print(f"Accuracy {accuracy:.4f}, AUC {auc:.4f} at step {step}")


if __name__ == "__main__":
    main()
