"""Twenty more workloads, of the kinds that public programs hold. It is run as workloads.py is.

Headrace was not tuned to these. Those named `cold_` change their shapes on most steps.
"""

import functools
import os
import sys
from typing import Callable, Dict, List, Tuple

import numpy as np

import workloads as base
from workloads import (
    POOL,
    Feed,
    Tensor,
    Workload,
    conv,
    cross_entropy,
    dense,
    labelled_inputs,
    tf,
    training,
    vector,
    weight,
)


def norm(h: Tensor, name: str, updates: List[Tensor]) -> Tensor:
    channels = int(h.shape[-1])
    h, mean, variance = tf.nn.fused_batch_norm(
        h, vector(name + "_g", channels, 1.0), vector(name + "_b", channels)
    )
    for suffix, value in (("_mean", mean), ("_var", variance)):
        average = vector(name + suffix, channels, trainable=False)
        updates.append(tf.assign_sub(average, 0.01 * (average - value)))
    return h


def layer_norm(h: Tensor, name: str) -> Tensor:
    mean, variance = tf.nn.moments(h, [-1], keep_dims=True)
    width = int(h.shape[-1])
    return (h - mean) * tf.rsqrt(variance + 1e-6) * vector(name + "_g", width, 1.0) + vector(
        name + "_b", width
    )


def inference(output: Tensor, feeds: List[Feed], **options: int) -> Workload:
    return Workload(
        lambda session, i, exact: float(np.abs(session.run(output, feeds[i % len(feeds)])).mean()),
        **options,
    )


def cifar_lrn() -> Workload:
    h, y, feeds = labelled_inputs(64, 24, 24, 3)
    for name in ("c1", "c2"):
        h = tf.nn.relu(conv(h, name, 5, 64) + vector(name + "_b", 64))
        h = tf.nn.lrn(
            tf.nn.max_pool(h, [1, 3, 3, 1], [1, 2, 2, 1], "SAME"), 4, 1.0, 0.001 / 9, 0.75
        )
    h = tf.nn.relu(dense(tf.nn.relu(dense(tf.reshape(h, [-1, 6 * 6 * 64]), "f1", 384)), "f2", 192))
    loss = cross_entropy(dense(h, "out", 10), y)
    return training(
        tf.train.GradientDescentOptimizer(0.01).minimize(loss), loss, feeds, batch=64, check_steps=3
    )


def bottleneck() -> Workload:
    x, y, feeds = labelled_inputs(8, 96, 96, 3)
    updates = []
    h = tf.nn.max_pool(
        tf.nn.relu(norm(conv(x, "stem", 7, 64, 2), "stem", updates)),
        [1, 3, 3, 1],
        [1, 2, 2, 1],
        "SAME",
    )
    for i, (width, stride) in enumerate(((64, 1), (64, 1), (128, 2), (128, 1), (256, 2), (256, 1))):
        n = f"b{i}"
        b = tf.nn.relu(norm(conv(h, n + "a", 1, width), n + "a", updates))
        b = tf.nn.relu(norm(conv(b, n + "b", 3, width, stride), n + "b", updates))
        b = norm(conv(b, n + "c", 1, 4 * width), n + "c", updates)
        h = tf.nn.relu(
            b + (h if int(h.shape[-1]) == 4 * width else conv(h, n + "s", 1, 4 * width, stride))
        )
    loss = cross_entropy(dense(tf.reduce_mean(h, [1, 2]), "out", 10), y)
    with tf.control_dependencies(updates):
        train = tf.train.MomentumOptimizer(1e-4, 0.9).minimize(loss)
    return training(train, loss, feeds, batch=8, check_steps=2)


def separable(x: Tensor) -> Tensor:
    h = tf.nn.relu6(conv(x, "stem", 3, 32, 2))
    for i, (width, stride) in enumerate(
        ((64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1))
    ):
        kernel = weight(f"d{i}", 3, 3, int(h.shape[-1]), 1)
        h = tf.nn.depthwise_conv2d(h, kernel * 8, [1, stride, stride, 1], "SAME")
        h = tf.nn.relu6(h + vector(f"d{i}_b", int(h.shape[-1]), 0.1))
        h = tf.nn.relu6(conv(h, f"p{i}", 1, width) + vector(f"p{i}_b", width, 0.1))
    return dense(tf.reduce_mean(h, [1, 2]), "out", 10)


def mobilenet_serve() -> Workload:
    x, _, feeds = labelled_inputs(1, 192, 192, 3)
    return inference(separable(x), [{x: feed[x]} for feed in feeds], batch=1)


def mobilenet_train() -> Workload:
    x, y, feeds = labelled_inputs(16, 64, 64, 3)
    loss = cross_entropy(separable(x), y)
    return training(
        tf.train.RMSPropOptimizer(1e-3).minimize(loss), loss, feeds, batch=16, check_steps=3
    )


def dcgan() -> Workload:
    batch = 32
    real, z = (
        tf.placeholder(tf.float32, [batch, 32, 32, 3]),
        tf.placeholder(tf.float32, [batch, 100]),
    )
    with tf.variable_scope("g"):
        h = tf.nn.relu(tf.reshape(dense(z, "in", 4 * 4 * 128), [batch, 4, 4, 128]))
        for size, width in ((8, 64), (16, 32), (32, 3)):
            kernel = weight(f"t{size}", 5, 5, width, int(h.shape[-1]))
            h = tf.nn.conv2d_transpose(h, kernel, [batch, size, size, width], [1, 2, 2, 1])
            h = tf.tanh(h) if width == 3 else tf.nn.relu(h)

    def judge(image, label):
        with tf.variable_scope("d", reuse=tf.AUTO_REUSE):
            for width in (32, 64, 128):
                image = tf.nn.leaky_relu(conv(image, f"c{width}", 5, width, 2))
            logit = dense(tf.reshape(image, [batch, -1]), "out", 1)
        return tf.reduce_mean(
            tf.nn.sigmoid_cross_entropy_with_logits(
                labels=label * tf.ones_like(logit), logits=logit
            )
        )

    losses = {"d": judge(real, 1.0) + judge(h, 0.0), "g": judge(h, 1.0)}
    runs = [
        (tf.train.AdamOptimizer(2e-4, 0.5).minimize(v, var_list=tf.trainable_variables(k)), v)
        for k, v in sorted(losses.items())
    ]
    rng = np.random.RandomState(1)
    feeds = [{real: rng.rand(batch, 32, 32, 3), z: rng.randn(batch, 100)} for _ in range(POOL)]
    return Workload(
        lambda s, i, exact: sum(s.run(run, feeds[i % POOL])[1] for run in runs),
        batch,
        check_steps=2,
    )


def unet() -> Workload:
    x, y = tf.placeholder(tf.float32, [None, 96, 96, 1]), tf.placeholder(tf.int32, [None, 96, 96])
    h, skips = x, []
    for width in (16, 32, 64):
        h = tf.nn.relu(conv(tf.nn.relu(conv(h, f"a{width}", 3, width)), f"b{width}", 3, width))
        skips.append(h)
        h = tf.nn.max_pool(h, [1, 2, 2, 1], [1, 2, 2, 1], "VALID")
    for skip in reversed(skips):
        h = tf.concat([tf.image.resize_bilinear(h, skip.shape[1:3]), skip], 3)
        h = tf.nn.relu(conv(h, f"u{int(skip.shape[-1])}", 3, int(skip.shape[-1])))
    loss = cross_entropy(conv(h, "out", 1, 3), y)
    rng = np.random.RandomState(1)
    feeds = [
        {x: rng.rand(4, 96, 96, 1).astype("f"), y: rng.randint(3, size=(4, 96, 96))}
        for _ in range(POOL)
    ]
    return training(
        tf.train.AdamOptimizer(1e-4).minimize(loss), loss, feeds, batch=4, check_steps=3
    )


def wavenet() -> Workload:
    x, y, feeds = base.token_inputs(2, [2048] * POOL, 256)
    h, skips = tf.nn.conv1d(tf.one_hot(x, 256), weight("in", 1, 256, 32), 1, "SAME"), 0
    for i in range(8):
        padded = tf.pad(h, [[0, 0], [2**i, 0], [0, 0]])
        f, g = [
            tf.nn.convolution(padded, weight(f"{n}{i}", 2, 32, 32), "VALID", dilation_rate=[2**i])
            for n in "fg"
        ]
        gated = tf.tanh(f) * tf.sigmoid(g)
        skips += tf.nn.conv1d(gated, weight(f"s{i}", 1, 32, 128), 1, "SAME")
        h += tf.nn.conv1d(gated, weight(f"r{i}", 1, 32, 32), 1, "SAME")
    loss = cross_entropy(tf.nn.conv1d(tf.nn.relu(skips), weight("out", 1, 128, 256), 1, "SAME"), y)
    return training(
        tf.train.AdamOptimizer(1e-3).minimize(loss), loss, feeds, batch=2, check_steps=3
    )


def attend(q: Tensor, k: Tensor, v: Tensor, heads: int) -> Tensor:
    def split(h):
        return tf.transpose(
            tf.reshape(h, [tf.shape(h)[0], -1, heads, int(h.shape[-1]) // heads]), [0, 2, 1, 3]
        )

    scores = tf.nn.softmax(tf.matmul(split(q), split(k), transpose_b=True) / 8)
    return tf.reshape(tf.transpose(tf.matmul(scores, split(v)), [0, 2, 1, 3]), tf.shape(q))


def project(h: Tensor, name: str, width: int) -> Tensor:
    return tf.tensordot(h, weight(name, int(h.shape[-1]), width), 1) + vector(name + "_b", width)


def encoder(lengths: List[int], batch: int, width: int, layers: int, **options: int) -> Workload:
    x, y, feeds = base.token_inputs(batch, lengths, 8000)
    h = tf.nn.embedding_lookup(weight("embedding", 8000, width), x)
    for i in range(layers):
        n = f"l{i}"
        mixed = attend(*[project(h, n + part, width) for part in "qkv"], heads=4)
        mixed.set_shape(h.shape)
        h = layer_norm(h + project(mixed, n + "o", width), n + "n1")
        inner = project(h, n + "f1", 4 * width)
        inner = 0.5 * inner * (1 + tf.tanh(0.7978845608 * (inner + 0.044715 * tf.pow(inner, 3))))
        h = layer_norm(h + project(inner, n + "f2", width), n + "n2")
    loss = cross_entropy(project(h, "out", 9), y % 9)
    variables = tf.trainable_variables()
    gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, variables), 1.0)
    train = tf.train.AdamOptimizer(1e-4).apply_gradients(zip(gradients, variables))
    return training(train, loss, feeds, batch=batch, **options)


def bert() -> Workload:
    return encoder([128] * POOL, 8, 256, 4, check_steps=3)


def varied(count: int = 100) -> List[int]:
    return (8 + np.random.RandomState(2).permutation(count) % 50).tolist()


def cold_tagger() -> Workload:
    return encoder(varied(), 16, 128, 2, check_steps=150, window_steps=10)


def cold_attention_gru() -> Workload:
    width = 96
    x, y, feeds = base.token_inputs(32, varied(), 500)
    memory = tf.nn.embedding_lookup(weight("embedding", 500, width), x)
    keys = project(memory, "keys", width)
    gates, candidate, query = (
        weight("gates", 3 * width, 2 * width),
        weight("new", 3 * width, width),
        weight("query", width, width),
    )

    def step(h, word):
        scores = tf.nn.softmax(tf.reduce_sum(tf.tanh(keys + tf.matmul(h, query)[:, None]), 2))
        inputs = tf.concat([word, tf.reduce_sum(memory * scores[..., None], 1)], 1)
        r, u = tf.split(tf.sigmoid(tf.matmul(tf.concat([inputs, h], 1), gates)), 2, 1)
        return u * h + (1 - u) * tf.tanh(tf.matmul(tf.concat([inputs, r * h], 1), candidate))

    states = tf.scan(step, tf.transpose(memory, [1, 0, 2]), tf.zeros([32, width]))
    loss = cross_entropy(project(states, "out", 500), tf.transpose(y))
    return training(
        tf.train.AdamOptimizer(1e-3).minimize(loss),
        loss,
        feeds,
        batch=32,
        check_steps=150,
        window_steps=10,
    )


def cold_molecules() -> Workload:
    """A batch of small graphs: the numbers of nodes and edges differ on every step."""
    nodes, graph_of = tf.placeholder(tf.float32, [None, 32]), tf.placeholder(tf.int32, [None])
    senders, receivers, y = (
        tf.placeholder(tf.int32, [None]),
        tf.placeholder(tf.int32, [None]),
        tf.placeholder(tf.float32, [32]),
    )
    h = dense(nodes, "in", 64)
    for i in range(4):
        messages = tf.nn.relu(
            dense(tf.concat([tf.gather(h, senders), tf.gather(h, receivers)], 1), f"m{i}", 64)
        )
        h = layer_norm(
            h
            + tf.tanh(
                dense(tf.unsorted_segment_sum(messages, receivers, tf.shape(h)[0]), f"u{i}", 64)
            ),
            f"n{i}",
        )
    loss = tf.reduce_mean(
        tf.square(dense(tf.unsorted_segment_sum(h, graph_of, 32) / 20, "out", 1)[:, 0] - y)
    )
    rng, feeds = np.random.RandomState(1), []
    for _ in range(600):
        n, e = rng.randint(500, 900), rng.randint(1200, 2000)
        feeds.append(
            {
                nodes: rng.rand(n, 32).astype("f"),
                graph_of: np.sort(rng.randint(32, size=n)),
                y: rng.rand(32),
                senders: rng.randint(n, size=e),
                receivers: rng.randint(n, size=e),
            }
        )
    return training(
        tf.train.GradientDescentOptimizer(1e-4).minimize(loss),
        loss,
        feeds,
        batch=32,
        check_steps=600,
        window_steps=10,
    )


def generate() -> Workload:
    """Greedy decoding with a cache of keys and values that grows on each pass."""
    width, layers = 256, 3
    table = weight("embedding", 4000, width)
    first = tf.placeholder(tf.int32, [1, 1])

    def body(tokens, past, total):
        h, present = tf.gather(table, tokens[:, -1:]) * 30, []
        for i in range(layers):
            with tf.variable_scope(f"l{i}", reuse=tf.AUTO_REUSE):
                q, k, v = tf.split(project(layer_norm(h, "n1"), "qkv", 3 * width), 3, 2)
                present.append(tf.concat([past[i], tf.concat([k, v], 2)], 1))
                h += tf.reshape(attend(q, *tf.split(present[-1], 2, 2), heads=4), [1, 1, width])
                h += project(tf.nn.relu(project(layer_norm(h, "n2"), "f1", 4 * width)), "f2", width)
        logits = tf.matmul(h[:, 0], table, transpose_b=True)
        return (
            tf.concat([tokens, tf.argmax(logits, 1, output_type=tf.int32)[:, None]], 1),
            present,
            total + tf.reduce_max(logits),
        )

    shapes = (
        tf.TensorShape([1, None]),
        [tf.TensorShape([1, None, 2 * width])] * layers,
        tf.TensorShape([]),
    )
    start = (first, [tf.zeros([1, 0, 2 * width])] * layers, tf.constant(0.0))
    total = tf.while_loop(
        lambda *_: True, body, start, shapes, back_prop=False, maximum_iterations=100
    )[2]
    return inference(total, [{first: [[i]]} for i in range(POOL)], batch=1, check_steps=2)


def gcn() -> Workload:
    n, rng = 2708, np.random.RandomState(1)

    def random_sparse(columns, count):
        at = np.unique(rng.randint(n * columns, size=count))
        return tf.SparseTensorValue(
            np.c_[at // columns, at % columns], rng.rand(len(at)).astype("f"), (n, columns)
        )

    edges, features, y = (
        tf.sparse_placeholder(tf.float32),
        tf.sparse_placeholder(tf.float32),
        tf.placeholder(tf.int64, [n]),
    )
    h = tf.nn.relu(
        tf.sparse_tensor_dense_matmul(
            edges, tf.sparse_tensor_dense_matmul(features, weight("w1", 1433, 64))
        )
    )
    loss = cross_entropy(tf.sparse_tensor_dense_matmul(edges, tf.matmul(h, weight("w2", 64, 7))), y)
    feeds = [
        {
            edges: random_sparse(n, 13000),
            features: random_sparse(1433, 49000),
            y: rng.randint(7, size=n),
        }
    ]
    return training(tf.train.AdamOptimizer(1e-2).minimize(loss), loss, feeds, batch=n)


def dqn() -> Workload:
    """Four actions chosen one at a time, then one update from a replay batch."""
    x, y, feeds = labelled_inputs(32, 84, 84, 4)
    h = x
    for i, (size, width, stride) in enumerate(((8, 32, 4), (4, 64, 2), (3, 64, 1))):
        h = tf.nn.relu(conv(h, f"c{i}", size, width, stride) + vector(f"c{i}_b", width))
    q = dense(tf.nn.relu(dense(tf.reshape(h, [-1, 11 * 11 * 64]), "fc", 256)), "out", 10)
    loss = tf.losses.huber_loss(tf.ones([32]), tf.reduce_sum(q * tf.one_hot(y, 10), 1))
    train = tf.train.RMSPropOptimizer(1e-4).minimize(loss)

    def step(session, index, exact):
        feed = feeds[index % POOL]
        for i in range(4):
            session.run(q, {x: feed[x][i : i + 1]})
        return session.run([train, loss], feed)[1]

    return Workload(step, 32, check_steps=3)


def textcnn() -> Workload:
    x, y, feeds = base.token_inputs(64, [56] * POOL, 18000)
    h = tf.nn.embedding_lookup(weight("embedding", 18000, 128), x)[..., None]
    pooled = [
        tf.nn.max_pool(
            tf.nn.relu(tf.nn.conv2d(h, weight(f"w{n}", n, 128, 1, 128), [1] * 4, "VALID")),
            [1, 57 - n, 1, 1],
            [1] * 4,
            "VALID",
        )
        for n in (3, 4, 5)
    ]
    loss = cross_entropy(dense(tf.reshape(tf.concat(pooled, 3), [-1, 384]), "out", 2), y[:, 0] % 2)
    return training(
        tf.train.AdamOptimizer(1e-3).minimize(loss), loss, feeds, batch=64, check_steps=3
    )


def hashed_ctr() -> Workload:
    """Examples with strings and lists of any length, parsed, hashed and embedded in the step."""
    rng, names = np.random.RandomState(1), [f"f{i}" for i in range(12)]

    def example():
        words = {n: [b"%d" % (1e6 ** rng.rand()) for _ in range(rng.randint(1, 5))] for n in names}
        feature = {
            n: tf.train.Feature(bytes_list=tf.train.BytesList(value=v)) for n, v in words.items()
        }
        feature["y"] = tf.train.Feature(float_list=tf.train.FloatList(value=[rng.randint(2)]))
        return tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString()

    records = tf.placeholder(tf.string, [None])
    parsed = tf.parse_example(
        records,
        dict(
            {n: tf.VarLenFeature(tf.string) for n in names}, y=tf.FixedLenFeature([1], tf.float32)
        ),
    )
    parts = []
    for n in names:
        ids = tf.SparseTensor(
            parsed[n].indices,
            tf.string_to_hash_bucket_fast(parsed[n].values, 50000),
            parsed[n].dense_shape,
        )
        parts.append(tf.nn.safe_embedding_lookup_sparse(weight(n, 50000, 16), ids))
    h = tf.nn.relu(dense(tf.nn.relu(dense(tf.concat(parts, 1), "h1", 256)), "h2", 128))
    loss = tf.losses.sigmoid_cross_entropy(parsed["y"], dense(h, "out", 1))
    pool = [example() for _ in range(2048)]
    feeds = [{records: [pool[i] for i in rng.randint(2048, size=256)]} for _ in range(400)]
    return training(tf.train.AdagradOptimizer(0.05).minimize(loss), loss, feeds, batch=256)


def detect() -> Workload:
    """Boxes above a threshold, suppressed class by class."""
    corners, scores = tf.placeholder(tf.float32, [None, 4]), tf.placeholder(tf.float32, [None, 20])
    boxes, kept = tf.concat([corners[:, :2], corners[:, :2] + corners[:, 2:] / 4], 1), []
    for c in range(20):
        likely = scores[:, c] > 0.9
        some = tf.boolean_mask(boxes, likely)
        kept.append(
            tf.gather(
                some,
                tf.image.non_max_suppression(some, tf.boolean_mask(scores[:, c], likely), 50, 0.45),
            )
        )
    rng = np.random.RandomState(1)
    return inference(
        tf.concat(kept, 0),
        [
            {corners: rng.rand(5000, 4).astype("f"), scores: rng.rand(5000, 20).astype("f")}
            for _ in range(64)
        ],
        batch=1,
    )


def pictures() -> List[str]:
    from PIL import Image

    rng, paths = np.random.RandomState(1), []
    for i in range(128):
        paths.append(os.path.join(base.scratch().name, f"{i}.jpg"))
        size = tuple(int(n) for n in rng.randint(240, 400, 2))
        Image.fromarray(rng.randint(256, size=(24, 24, 3)).astype("B")).resize(
            size, Image.BICUBIC
        ).save(paths[-1], quality=90)
    return paths


def augment(path: Tensor, random: bool) -> Tuple[Tensor]:
    image = tf.image.decode_jpeg(tf.read_file(path), 3, dct_method="INTEGER_ACCURATE")
    image = tf.image.resize_images(tf.image.convert_image_dtype(image, tf.float32), [144, 144])
    if not random:
        return (image,)
    image = tf.image.random_flip_left_right(tf.random_crop(image, [128, 128, 3]))
    image = tf.image.random_saturation(tf.image.random_brightness(image, 0.1), 0.5, 1.5)
    return (tf.image.per_image_standardization(image),)


def jpeg_dataset() -> Workload:
    files = tf.data.Dataset.from_tensor_slices(pictures()).repeat()
    made = [
        files.map(functools.partial(augment, random=random), num_parallel_calls=2)
        .batch(32)
        .prefetch(1)
        for random in (True, False)
    ]
    return base.reading(*[tf.data.make_one_shot_iterator(d).get_next() for d in made])


def cifar_queue() -> Workload:
    path = os.path.join(base.scratch().name, "images.bin")
    np.random.RandomState(1).randint(256, size=(2048, 3073)).astype("B").tofile(path)

    def image():
        record = tf.decode_raw(
            tf.FixedLengthRecordReader(3073).read(tf.train.string_input_producer([path]))[1],
            tf.uint8,
        )
        return tf.cast(tf.transpose(tf.reshape(record[1:], [3, 32, 32]), [1, 2, 0]), tf.float32)

    h = tf.image.random_flip_left_right(tf.random_crop(image(), [24, 24, 3]))
    h = tf.image.per_image_standardization(
        tf.image.random_contrast(tf.image.random_brightness(h, 63), 0.2, 1.8)
    )
    return base.reading(
        [tf.train.shuffle_batch([h], 128, 1024, 512, num_threads=2)],
        [tf.train.batch([image()], 128)],
    )


def text_dataset() -> Workload:
    path, rng = os.path.join(base.scratch().name, "text"), np.random.RandomState(1)
    with open(path, "w") as out:
        out.writelines(
            " ".join(f"w{int(9000 ** rng.rand())}" for _ in range(rng.randint(3, 50))) + "\n"
            for _ in range(4096)
        )
    lines = (
        tf.data.TextLineDataset(path)
        .map(lambda line: tf.string_split([line]).values)
        .filter(lambda w: tf.size(w) > 4)
    )
    ids = lines.map(lambda w: tf.concat([[1], tf.string_to_hash_bucket_fast(w[:40], 9000)], 0)).map(
        lambda w: (w, tf.size(w))
    )
    buckets = tf.data.experimental.bucket_by_sequence_length(
        lambda w, n: n, [10, 20, 30], [128] * 4
    )
    return base.reading(
        *[
            tf.data.make_one_shot_iterator(d.apply(buckets)).get_next()
            for d in (ids.shuffle(512).repeat(), ids)
        ]
    )


WORKLOADS: Dict[str, Callable[[], Workload]] = {
    "cifar_lrn": cifar_lrn,
    "bottleneck": bottleneck,
    "mobilenet_serve": mobilenet_serve,
    "mobilenet_train": mobilenet_train,
    "dcgan": dcgan,
    "unet": unet,
    "wavenet": wavenet,
    "textcnn": textcnn,
    "dqn": dqn,
    "bert": bert,
    "generate": generate,
    "gcn": gcn,
    "hashed_ctr": hashed_ctr,
    "detect": detect,
    "cold_tagger": cold_tagger,
    "cold_attention_gru": cold_attention_gru,
    "cold_molecules": cold_molecules,
    "jpeg_dataset": jpeg_dataset,
    "cifar_queue": cifar_queue,
    "text_dataset": text_dataset,
}

if __name__ == "__main__":
    sys.exit(base.main(WORKLOADS))
