"""The canned models that test_exchange.py passes between Headrace and TensorFlow 1.15.5.

Each function is handed `tf`. As a program, this file runs TensorFlow's side on a folder.
"""

import os
import sys

import numpy as np

RIVERS = [["wye", "aire"], [], ["tees"], ["wye", "wye"], ["aire"], ["tees", "wye"]]
DEPTHS = [0.2, 1.5, 2.5, 0.7, 1.2, 0.1]
LABELS = [0, 1, 1, 0, 1, 0]
STEPS = 5


def examples(tf):
    for rivers, depth in zip(RIVERS, DEPTHS):
        example = tf.train.Example()
        example.features.feature["river"].bytes_list.value.extend(r.encode() for r in rivers)
        example.features.feature["depth"].float_list.value.append(depth)
        yield example.SerializeToString()


def spec(tf):
    return {"river": tf.VarLenFeature(tf.string), "depth": tf.FixedLenFeature([1], tf.float32)}


def core_model(tf, folder):
    fc = tf.feature_column
    river = fc.categorical_column_with_vocabulary_list("river", ["aire", "wye"], num_oov_buckets=1)
    depth = fc.numeric_column("depth")
    level = fc.bucketized_column(depth, [1.0])
    return tf.estimator.DNNLinearCombinedClassifier(
        folder,
        [river, level, fc.crossed_column(["river", level], 20)],
        dnn_feature_columns=[fc.embedding_column(river, 2), fc.indicator_column(river), depth],
        dnn_hidden_units=[4],
    )


def contrib_model(tf, folder):
    layers = tf.contrib.layers
    river, depth = (
        layers.sparse_column_with_hash_bucket("river", 9),
        layers.real_valued_column("depth"),
    )
    level = layers.bucketized_column(depth, [1.0])
    return tf.contrib.learn.DNNLinearCombinedClassifier(
        folder,
        linear_feature_columns=[river, level, layers.crossed_column([river, level], 20)],
        dnn_feature_columns=[
            layers.embedding_column(river, 2),
            layers.one_hot_column(river),
            depth,
        ],
        dnn_hidden_units=[4],
        fix_global_step_increment_bug=True,
    )


MODELS = {"core": core_model, "contrib": contrib_model}


def train(tf, kind, folder):
    """Takes `STEPS` more steps, and gives the model and its probabilities."""

    def input_fn():
        return tf.parse_example(list(examples(tf)), spec(tf)), tf.constant(LABELS)

    model = MODELS[kind](tf, folder)
    if kind == "contrib":
        model.fit(input_fn=input_fn, steps=STEPS)
        return model, model.predict_proba(input_fn=input_fn, as_iterable=False)
    model.train(input_fn, steps=STEPS)
    return model, next(model.predict(input_fn, yield_single_examples=False))["probabilities"]


def export(tf, kind, model, folder):
    receiver = tf.estimator.export.build_parsing_serving_input_receiver_fn
    build = tf.contrib.learn.build_parsing_serving_input_fn if kind == "contrib" else receiver
    model.export_savedmodel(folder, build(spec(tf)))


def serve(tf, folder):
    (newest,) = os.listdir(folder)
    predict = tf.contrib.predictor.from_saved_model(os.path.join(folder, newest))
    return predict({"inputs": list(examples(tf))})["scores"]


if __name__ == "__main__":
    import shutil

    import tensorflow

    os.chdir(sys.argv[2])
    for name in MODELS:
        if sys.argv[1] == "begin":
            train(tensorflow, name, f"{name}/theirs")
            shutil.copytree(f"{name}/theirs", f"{name}/ours")
            np.save(f"{name}/trained", train(tensorflow, name, f"{name}/theirs")[1])
        else:
            np.save(f"{name}/served", serve(tensorflow, f"{name}/export"))
            np.save(f"{name}/resumed", train(tensorflow, name, f"{name}/ours")[1])
