"""Random ops. Seeded ones give TensorFlow's own numbers, run after run."""

import numpy as np
from oracle import case, floats, freeform, ints, positive

FLOATS = ["float16", "float32", "float64"]


@case("uniform", runs=2)
def _(tf):
    tf.set_random_seed(5)
    return [
        [tf.random_uniform([5], dtype=dtype, seed=1) for dtype in FLOATS],
        tf.random.uniform([2, 3], -1, [[2.0], [7.0]], seed=2),
        tf.random_uniform([5], -3, 9, tf.int32, seed=3),
        tf.random_uniform([5], -(2**62), 2**62 + 9, tf.int64, seed=3),
        tf.random_uniform([], seed=0),
        tf.random_uniform([0, 2], 1, 1, tf.int32, seed=4),
    ]


@case("normal", runs=2)
def _(tf):
    draws = [tf.random_normal([5], dtype=dtype, seed=1) for dtype in FLOATS]
    return draws, tf.random.normal(tf.constant([2, 2], tf.int64), 3.0, 0.5, seed=-7)


@case("truncated_normal", runs=2)
def _(tf):
    return [tf.truncated_normal([41], 1, 2, dtype, seed=8) for dtype in FLOATS]


@case("stateless", [3, -4], floats(2, 6))
def _(tf, seed, logits):
    return [
        tf.random.stateless_uniform([5], seed),
        tf.random.stateless_uniform([5], tf.cast(seed, tf.int64), 2, 9, tf.int64),
        tf.random.stateless_normal([3], seed, dtype=tf.float64),
        tf.contrib.stateless.stateless_random_normal([3], seed),
        tf.random.stateless_truncated_normal([21], seed),
        tf.random.stateless_categorical(logits, 5, seed),
        tf.random.stateless_multinomial(logits, 2, seed, tf.int32),
    ]


@case("categorical", floats(3, 7), runs=2)
def _(tf, logits):
    return [
        tf.multinomial(logits, 9, seed=1),
        tf.random.categorical(tf.cast(logits, tf.float64), 1, tf.int32, seed=2),
        tf.multinomial([[-np.inf, 0.0, -np.inf, 1.0]], 6, seed=3),
        tf.multinomial(logits, 0, seed=3),
    ]


@case("shuffle_and_crop", floats(9, 2), ints(4, 5, high=99), runs=3)
def _(tf, x, image):
    shuffled = [tf.random_shuffle(value, seed=1) for value in (x, tf.range(30), x[:1], x[0, 0])]
    return shuffled, tf.random_crop(image, [2, 3], seed=2)


case("shuffle/strings", lambda tf, x: tf.random.shuffle(x, seed=3), ["a", "b", "c", "d"])
case("shuffle/no_gradient", lambda tf, x: tf.random.shuffle(x, seed=3), floats(3))
case("gamma", lambda tf: tf.random_gamma([6], [0.3, 1.0, 7.5], 2.0, seed=1), runs=2)
case(
    "gamma/gradient",
    lambda tf, alpha, beta: tf.random.gamma([2], alpha, beta, seed=2),
    positive(3),
    positive(3),
    rtol=1e-3,
)
case("poisson", lambda tf: tf.random_poisson([0.0, 0.5, 4.0, 30.0, 900.0], [6], seed=1), runs=2)
case("poisson/integers", lambda tf, x: tf.random.poisson(x, [2, 2], tf.int32, seed=1), [3, 20])
case("shape/fed", lambda tf, x: tf.random_uniform(tf.shape(x), seed=1), floats(2, 3), fed_as="dims")
case("scaling/gradient", lambda tf, m, s: tf.random_normal([3], m, s, seed=1), floats(3), 2.0)

case("error/no_maxval", lambda tf: tf.random_uniform([1], dtype=tf.int32), raises="maxval")
case("error/dtype", lambda tf: tf.random_uniform([1], dtype=tf.bool), raises=True)
case("error/bounds", lambda tf, x: tf.random_uniform([1], 3, x, tf.int32), 3, raises="minval < max")
case("error/negative_size", lambda tf, x: tf.random_normal(x), [-2], raises=True)
case("error/seed_shape", lambda tf: tf.random.stateless_normal([1], [1, 2, 3]), raises=True)
case("error/logits_rank", lambda tf, x: tf.multinomial(x, 1), floats(3), raises="rank 2")
case("error/crop", lambda tf, x: tf.random_crop(x, [3]), floats(2), raises="Need value.shape >=")


@freeform("get_seed")
def _(tf):
    seeds = [tf.get_seed(None), tf.get_seed(2**40)]
    for graph_seed in (0, -1, 2**33):
        tf.set_random_seed(graph_seed)
        seeds += [tf.random.get_seed(0), tf.get_seed(-5), tf.get_seed(None)]
    return seeds
