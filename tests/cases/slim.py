"""Slim's loops, input and networks; contrib's losses, optimizers and exporters."""

import importlib
import operator
import os
import tempfile
import zlib

import numpy as np
from oracle import case, floats, freeform, ints, positive

SUMS = {"atol": 1e-4, "rtol": 1e-4}


def imported(tf, path):
    """A module of contrib that TensorFlow offers only once it has been imported."""
    if "headrace" not in tf.__name__:
        return importlib.import_module("tensorflow.contrib." + path)
    return operator.attrgetter(path)(tf.contrib)


@case("losses", floats(3, 2), positive(3, 2), ints(3, 1, high=2), names=False, order=0, **SUMS)
def _(tf, x, y, classes):
    losses, weights = tf.contrib.losses, tf.constant([1.0, 0.0, 2.0])
    chances = tf.sigmoid(y)
    return [
        losses.absolute_difference(x, y, weights),
        losses.mean_squared_error(x, y, weights[:, None]),
        losses.log_loss(chances, y),
        losses.hinge_loss(x, tf.round(chances)),
        losses.cosine_distance(x, y, 1, weights),
        losses.sigmoid_cross_entropy(x, chances, label_smoothing=0.1),
        losses.softmax_cross_entropy(x, tf.nn.softmax(y), weights, 0.1),
        losses.sparse_softmax_cross_entropy(x, classes, weights),
        losses.mean_pairwise_squared_error(x, y, weights),
        losses.get_total_loss(),
        len(losses.get_losses()),
    ]


OPTIMIZERS = {
    "lazy_adam": lambda tf, opt, _: opt.LazyAdamOptimizer(0.1),
    "nadam": lambda tf, opt, _: opt.NadamOptimizer(0.1),
    "adamax": lambda tf, opt, _: opt.AdaMaxOptimizer(0.1),
    "add_sign": lambda tf, opt, _: opt.AddSignOptimizer(alpha=2.0),
    "power_sign": lambda tf, opt, _: opt.PowerSignOptimizer(sign_decay_fn=lambda step: 0.5),
    "adamw": lambda tf, opt, _: opt.AdamWOptimizer(0.2, 0.1),
    "momentumw": lambda tf, opt, _: opt.MomentumWOptimizer(0.2, 0.1, 0.5),
    "lars": lambda tf, opt, _: opt.LARSOptimizer(0.1, eeta=0.5, weight_decay=0.1),
    "extended": lambda tf, opt, _: opt.extend_with_decoupled_weight_decay(
        tf.train.AdagradOptimizer
    )(0.2, learning_rate=0.1),
    "averaged": lambda tf, opt, _: opt.MovingAverageOptimizer(
        tf.train.GradientDescentOptimizer(0.1), 0.5
    ),
    "clipped": lambda tf, opt, table: opt.VariableClippingOptimizer(
        tf.train.GradientDescentOptimizer(0.1), {table: [1]}, 0.5
    ),
}
for name, make in OPTIMIZERS.items():

    @case("opt/" + name, floats(2), runs=3, names=False, **SUMS)
    def _(tf, x, make=make, name=name):
        step = tf.train.get_or_create_global_step()
        w, table = tf.Variable([1.0, -2.0], name="w"), tf.Variable(floats(4, 2), name="table")
        rows = tf.gather(table, tf.stack([step % 2, 3 if name == "clipped" else step % 2, 2]))
        # Linear, since TensorFlow lets weight decay race with the reads of a gradient.
        loss = tf.reduce_sum((rows + w) * (x + tf.cast(step, tf.float32)))
        train = make(tf, tf.contrib.opt, table).minimize(loss, step)
        return train, {var.name: var for var in tf.global_variables()}


@freeform("opt/scipy", atol=1e-3)
def _(tf):
    interface = tf.contrib.opt.ScipyOptimizerInterface
    v, unused = tf.Variable([7.0, 7.0]), tf.Variable(1.0, use_resource=True)
    target = tf.placeholder(tf.float32, [])
    loss = tf.reduce_sum(tf.square(v - target))
    results, seen = [], []
    with tf.Session() as session:
        for optimizer in (
            interface(loss, options={"maxiter": 50}),
            interface(loss, [v], var_to_bounds={v: ([2, 0], np.inf)}),
            interface(loss, [v], [v[1] - 3.0], [v[0] - 4.0], method="SLSQP"),
        ):
            session.run(tf.global_variables_initializer())
            optimizer.minimize(session, {target: 1.0}, [loss], loss_callback=seen.append)
            results.append(session.run([v, unused]))
    return results, seen[0]


@freeform("opt/swapping_saver")
def _(tf):
    w = tf.Variable(1.0, name="w")
    optimizer = tf.contrib.opt.MovingAverageOptimizer(tf.train.GradientDescentOptimizer(1.0), 0.75)
    train = optimizer.minimize(w)
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(train)
        path = optimizer.swapping_saver().save(session, os.path.join(folder, "model"))
        return [tf.train.load_variable(path, name) for name in ("w", "w/ExponentialMovingAverage")]


def model(tf):
    slim, x = tf.contrib.slim, tf.constant([[1.0, 2.0], [3.0, 0.0], [0.0, 1.0]])
    ones = tf.ones_initializer()
    y = slim.fully_connected(slim.batch_norm(x, 0.5), 1, None, weights_initializer=ones)
    return slim.losses.mean_squared_error(y, tf.constant([[1.0], [0.0], [2.0]]))


@freeform("train_and_evaluate", **SUMS)
def _(tf):
    slim, training = tf.contrib.slim, tf.contrib.training
    with tempfile.TemporaryDirectory() as folder:
        step = slim.learning.create_train_op(
            model(tf),
            tf.train.GradientDescentOptimizer(0.1),
            clip_gradient_norm=0.5,
            gradient_multipliers={"fully_connected/biases": 0.1},
        )
        results = [slim.learning.train(step, folder, number_of_steps=4)]
        with tf.Graph().as_default():
            step = training.create_train_op(model(tf), tf.train.GradientDescentOptimizer(0.1))
            results.append(training.train(step, folder, hooks=[tf.train.StopAtStepHook(2)]))
        path = tf.train.latest_checkpoint(folder)
        for evaluate, source, options in (
            (slim.evaluation.evaluate_once, path, {}),
            (slim.evaluation.evaluation_loop, folder, {"max_number_of_evaluations": 1}),
        ):
            with tf.Graph().as_default():
                mean, update = slim.metrics.streaming_mean(model(tf))
                tf.summary.scalar("mean", mean)
                final = [mean, training.get_or_create_eval_step(), tf.global_variables()]
                logs = os.path.join(folder, "eval")
                results.append(
                    evaluate("", source, logs, 3, eval_op=update, final_op=final, **options)
                )
        (events,) = tf.gfile.Glob(os.path.join(logs, "events*"))
        written = tf.train.summary_iterator(events)
        return results, [(e.step, v.tag, v.simple_value) for e in written for v in e.summary.value]


@freeform("data_provider")
def _(tf):
    slim, decoders = tf.contrib.slim, tf.contrib.slim.tfexample_decoder
    pixels = np.arange(6, dtype=np.uint8).reshape(2, 3, 1)

    def example(encoded, kind, label):
        made = tf.train.Example()
        features = made.features.feature
        features["image/encoded"].bytes_list.value.append(encoded)
        features["image/format"].bytes_list.value.append(kind)
        features["indices"].int64_list.value.extend([0, label])
        features["values"].float_list.value.extend([0.5, label])
        return made.SerializeToString()

    decoder = decoders.TFExampleDecoder(
        {
            "image/encoded": tf.FixedLenFeature((), tf.string),
            "image/format": tf.FixedLenFeature((), tf.string),
            "indices": tf.VarLenFeature(tf.int64),
            "values": tf.VarLenFeature(tf.float32),
            "absent": tf.VarLenFeature(tf.float32),
        },
        {
            "image": decoders.Image(shape=[2, 3, 1], channels=1),
            "column": decoders.Tensor("values", shape=[2, 1]),
            "boxes": decoders.BoundingBox(["values"] * 4),
            "spread": decoders.SparseTensor(shape=[4], densify=True),
            "either": decoders.BackupHandler(decoders.Tensor("absent"), decoders.Tensor("values")),
            "called": decoders.ItemHandlerCallback("values", lambda x: x["values"].values * 2),
        },
    )
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        with tf.io.TFRecordWriter(os.path.join(folder, "part-0")) as writer:
            writer.write(example(session.run(tf.image.encode_png(pixels)), b"png", 1))
            writer.write(example(pixels[::-1].tobytes(), b"raw", 3))
        dataset = slim.dataset.Dataset(folder + "/part-*", tf.TFRecordReader, decoder, 2, {})
        provider = slim.dataset_data_provider.DatasetDataProvider(dataset, shuffle=False)
        items = provider.get(sorted(decoder.list_items()))
        ahead = slim.prefetch_queue.prefetch_queue({"x": tf.ones([2])}).dequeue()
        with slim.queues.QueueRunners(session):
            return [session.run([items, ahead]) for _ in range(3)], sorted(provider.list_items())


def digest(lines):
    return len(lines), zlib.crc32("\n".join(lines).encode())


for family, network, scope, options in [
    ("resnet_v1", "resnet_v1_50", "resnet_arg_scope", {"output_stride": 16}),
    ("resnet_v2", "resnet_v2_50", "resnet_arg_scope", {}),
    ("inception", "inception_v3", "inception_v3_arg_scope", {}),
    ("vgg", "vgg_16", "vgg_arg_scope", {}),
]:

    @freeform("nets/" + network)
    def _(tf, family=family, network=network, scope=scope, options=options):
        slim = tf.contrib.slim
        size = 299 if family == "inception" else 224
        nets = imported(tf, "slim.nets")
        module, images = getattr(nets, family), tf.placeholder(tf.float32, [1, size, size, 3])
        with slim.arg_scope(getattr(module, scope)()):
            logits, ends = getattr(module, network)(images, 10, is_training=False, **options)
        return [
            logits.name,
            digest([f"{var.name} {var.shape}" for var in tf.global_variables()]),
            digest([f"{name} {end.shape}" for name, end in ends.items()]),
            len(tf.losses.get_regularization_losses()),
            slim.model_analyzer.analyze_vars(tf.trainable_variables()),
        ]


@freeform("summaries")
def _(tf):
    summaries, x = tf.contrib.slim.summaries, tf.constant([0.0, 1.0], name="x")
    summaries.add_scalar_summaries([tf.reduce_sum(x)], "all")
    summaries.add_zero_fraction_summaries([x])
    summaries.add_histogram_summary(x, "spread", "all")
    tf.contrib.training.add_gradients_summaries([(x, tf.Variable([1.0, 1.0], name="w"))])
    with tf.Session() as session:
        values = tf.Summary.FromString(session.run(tf.summary.merge_all())).value
    return [(value.tag, value.simple_value) for value in values]


@freeform("projector")
def _(tf):
    projector = imported(tf, "tensorboard.plugins.projector")
    config = projector.ProjectorConfig()
    embedding = config.embeddings.add(tensor_name="words:0", metadata_path="words.tsv")
    embedding.sprite.single_image_dim.extend([28, 28])
    with tempfile.TemporaryDirectory() as folder, tf.summary.FileWriter(folder) as writer:
        projector.visualize_embeddings(writer, config)
        with open(os.path.join(folder, "projector_config.pbtxt")) as file:
            return file.read(), config.SerializeToString()


@freeform("session_bundle")
def _(tf):
    exporter = imported(tf, "session_bundle.exporter")
    gc = imported(tf, "session_bundle.gc")
    x = tf.placeholder(tf.float32, name="x")
    y = x * tf.Variable(2.0)
    bundle = exporter.Exporter(tf.train.Saver())
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        session.run(tf.global_variables_initializer())
        bundle.init(
            session.graph.as_graph_def(),
            default_graph_signature=exporter.classification_signature(x, scores_tensor=y),
            named_graph_signatures={"inputs": exporter.generic_signature({"x": x})},
        )
        for version in (1, 2):
            path = bundle.export(
                folder, tf.constant(version), session, gc.largest_export_versions(1)
            )
        with open(os.path.join(path, b"export.meta"), "rb") as file:
            collections = tf.MetaGraphDef.FromString(file.read()).collection_def
        signatures = collections["serving_signatures"].SerializeToString()
        return os.listdir(folder), sorted(os.listdir(path)), sorted(collections), signatures


@case("metrics", floats(12), ints(12, high=2), positive(12), runs=2, names=False, **SUMS)
def _(tf, x, labels, weights):
    metrics, chances, truths = tf.contrib.metrics, tf.sigmoid(x), labels > 0
    pairs = [
        metrics.streaming_false_positive_rate(x > 0, truths, weights),
        metrics.streaming_false_negative_rate(x > 0, truths),
        metrics.streaming_false_positive_rate_at_thresholds(chances, truths, [0.3, 0.6]),
        metrics.streaming_false_negative_rate_at_thresholds(chances, truths, [0.3], weights),
        metrics.f1_score(truths, chances, num_thresholds=9),
        metrics.precision_at_recall(truths, chances, 0.5, num_thresholds=9),
        metrics.recall_at_precision(truths, chances, 0.55, num_thresholds=9),
        metrics.recall_at_precision(truths, chances, 0.55, num_thresholds=9, strict_mode=True),
        metrics.streaming_curve_points(truths, chances, num_thresholds=4),
        metrics.streaming_curve_points(truths, chances, num_thresholds=4, curve="PR"),
        metrics.count(x, weights),
        metrics.cohen_kappa(labels, tf.cast(x > 0, tf.int32), 2),
    ]
    values, updates = metrics.aggregate_metrics(*pairs)
    return tf.group(*updates), values


@freeform("predictor_of_estimator")
def _(tf):
    def model_fn(features, mode):
        y = features["x"] * tf.get_variable("w", initializer=2.0)
        train = tf.train.GradientDescentOptimizer(0.5).minimize(y, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, {"y": y}, tf.reduce_sum(y), train)

    def receiver():
        inputs = {"x": tf.placeholder(tf.float32, [None])}
        return tf.estimator.export.ServingInputReceiver(inputs, inputs)

    with tempfile.TemporaryDirectory() as folder:
        estimator = tf.estimator.Estimator(model_fn, folder)
        estimator.train(lambda: {"x": tf.ones([1])}, steps=1)
        return tf.contrib.predictor.from_estimator(estimator, receiver)({"x": [1.0, 2.0]})
